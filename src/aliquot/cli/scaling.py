"""Resizing one picture, and what that does to the rest of its description."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError
from aliquot.frontend.resize.arrays import resize
from aliquot.ir.evaluate import Array
from aliquot.models.files.picture import Picture, without_palette
from aliquot.resample.profiles import profile_named

Size = tuple[int, int]
"""Height and width."""


def new_size(before: Size, height: int | None, width: int | None) -> Size:
    """A side that is not given keeps the aspect."""
    scale = Fraction(height, before[0]) if height else Fraction(width or before[1], before[1])
    return height or max(round(before[0] * scale), 1), width or max(round(before[1] * scale), 1)


def resized(picture: Picture, size: Size, options: Mapping[str, Any]) -> Picture:
    """`options` are keywords of `resize`."""
    method, like = options["method"], options["like"]
    copies = method.startswith("nearest")  # Then a label map keeps its palette and its numbers.
    picture = picture if copies else without_palette(picture)
    weighs_alpha = picture.alpha is not None and not copies and "alpha" in profile_named(like).options
    try:
        pixels = _weighted(picture, size, options) if weighs_alpha else _plain(picture.pixels, size, options)
    except ArgumentTypeError as error:  # Its remedy is in the terms of `aq.resize`.
        kind = f"{picture.pixels.dtype} pixels{' with alpha' * weighs_alpha}"
        if like is None or picture.pixels.dtype.kind == "c":
            raise ArgumentTypeError(f"it has {kind}, which cannot be resized; save it with real numbers") from error
        raise ArgumentTypeError(f"--like {like} has no {method} for {kind}; leave --like out") from error
    return replace(picture, pixels=pixels, dpi=_dpi(picture, size))


def _plain(pixels: Array, size: Size, options: Mapping[str, Any]) -> Array:
    if pixels.shape[2] == 1:
        return np.atleast_3d(resize(pixels[..., 0], size, **options))
    return np.asarray(resize(pixels, size, layout="HWC", **options))


def _weighted(picture: Picture, size: Size, options: Mapping[str, Any]) -> Array:
    """The colours are weighted by alpha, and other bands are not. `resize` weights one band at a time, or three."""
    options, pixels = {**options, "alpha": "straight"}, picture.pixels
    if picture.colour != "CMYK" and not picture.extra_bands:
        return _plain(pixels, size, options)
    result = _plain(pixels, size, {**options, "alpha": None})
    for band in picture.colour_bands:
        pair = np.array([band, picture.alpha])
        result[..., pair] = _plain(pixels[..., pair], size, options)
    return result


def _dpi(picture: Picture, size: Size) -> tuple[float, float] | None:
    """The resolution at which the result prints as large as the original."""
    if picture.dpi is None:
        return None
    down, across = size[0] / picture.size[0], size[1] / picture.size[1]
    if size == new_size(picture.size, None, size[1]):  # Rounding a side must not make square pixels oblong.
        down = across
    elif size == new_size(picture.size, size[0], None):
        across = down
    return picture.dpi[0] * across, picture.dpi[1] * down
