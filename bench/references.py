"""What results are checked against where no library defines them: a dense float64 weight matrix for each axis."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from bench.model import Array


def _cubic(d: Array, b: float, c: float) -> Array:
    inner = (12 - 9 * b - 6 * c) * d**3 + (12 * b + 6 * c - 18) * d**2 + 6 - 2 * b
    outer = (-b - 6 * c) * d**3 + (6 * b + 30 * c) * d**2 - (12 * b + 48 * c) * d + 8 * b + 24 * c
    return np.where(d < 1, inner, outer) / 6


KERNELS: dict[str, tuple[int, Callable[[Array], Array]]] = {
    "bilinear": (1, lambda d: 1 - d),
    "bicubic": (2, lambda d: _cubic(d, 0, 1 / 2)),
    "mitchell": (2, lambda d: _cubic(d, 1 / 3, 1 / 3)),
    "lanczos": (3, lambda d: np.sinc(d) * np.sinc(d / 3)),
}
"""Each filter's radius, and its value at a distance below that."""


def filtered(image: Array, size: tuple[int, int], method: str, *, antialias: bool, clip_between: bool = False) -> Array:
    """A uint8 HWC image at `size` (width, height), saturated but not rounded. The width is resized first."""
    across = _half_pixel_weights(image.shape[1], size[0], method, antialias)
    down = _half_pixel_weights(image.shape[0], size[1], method, antialias)
    planes = []
    for channel in range(image.shape[2]):
        rows = image[..., channel].astype(np.float64) @ across.T
        planes.append(down @ (rows.clip(0, 255) if clip_between else rows))
    return np.dstack(planes).clip(0, 255)


def nearest_doubled(x: Array) -> Array:
    return x.repeat(2, axis=-2).repeat(2, axis=-1)


def bilinear_with_aligned_corners(x: Array, height: int, width: int) -> Array:
    def weights(n: int, m: int) -> Array:
        return _weights(np.arange(n) - np.linspace(0, n - 1, m)[:, None], "bilinear")

    return weights(x.shape[-2], height) @ x.astype(np.float64) @ weights(x.shape[-1], width).T


def _half_pixel_weights(n: int, m: int, method: str, antialias: bool) -> Array:
    centres = (np.arange(m) + 0.5) * n / m - 0.5
    stretch = max(n / m, 1) if antialias else 1
    return _weights((np.arange(n) - centres[:, None]) / stretch, method)


def _weights(offsets: Array, method: str) -> Array:
    radius, kernel = KERNELS[method]
    distances = np.abs(offsets)
    inside = distances < radius
    weights = np.zeros_like(distances)
    weights[inside] = kernel(distances[inside])
    return weights / weights.sum(axis=1, keepdims=True)
