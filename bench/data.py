"""Inputs: a real photo at any size, and seeded noise."""

from __future__ import annotations

from functools import cache
from importlib.resources import files

import numpy as np
from PIL import Image

from bench.model import Array, Shape, aligned_copy


@cache
def _coffee() -> Array:
    # Read as a file, since scikit-image's own loaders may try to download.
    with (files("skimage") / "data" / "coffee.png").open("rb") as file:
        return np.asarray(Image.open(file).convert("RGB"))


def photo(width: int, height: int, channels: int = 3, dtype: str = "uint8") -> Array:
    """An HWC image, mirrored rather than enlarged up to its size so that it stays sharp. Floats are in [0, 1]."""
    tile = _coffee()[:height, :width, [0, 1, 2, 1][:channels]]
    tile = (tile * (full_scale(dtype) / 255)).astype(dtype)
    return aligned_copy(np.pad(tile, [(0, height - tile.shape[0]), (0, width - tile.shape[1]), (0, 0)], "symmetric"))


def noise(shape: Shape, dtype: str) -> Array:
    generator = np.random.default_rng(shape)
    if dtype == "float32":
        return aligned_copy(generator.random(shape, np.float32))
    limits = np.iinfo(dtype)
    return aligned_copy(generator.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def full_scale(dtype: str) -> float:
    return 1.0 if np.dtype(dtype).kind == "f" else float(np.iinfo(dtype).max)
