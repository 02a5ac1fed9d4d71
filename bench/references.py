"""What results are checked against: the libraries' plainest calls, or a dense float64 weight matrix for each axis."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable

import numpy as np
from PIL import Image

from bench.model import Array

MEAN, STD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
GREY = 114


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


def bilinear(x: Array, height: int, width: int) -> Array:
    """The last two axes, enlarged with half-pixel centres."""
    down, across = (
        _half_pixel_weights(n, m, "bilinear", False) for n, m in zip(x.shape[-2:], (height, width), strict=True)
    )
    return down @ x.astype(np.float64) @ across.T


def greatest(planes: Iterable[Array]) -> Array:
    return functools.reduce(np.maximum, planes)


def scores_of_labels(logits: Array, labels: Array) -> Array:
    """For each pixel of `labels`, its own channel of the enlarged NCHW `logits`."""
    scores = np.full(labels.shape, np.nan)
    for label in range(logits.shape[1]):
        np.copyto(scores, bilinear(logits[:, label], *labels.shape[1:]), where=labels == label)
    return scores


def normalised(image: Array) -> Array:
    return ((image.astype(np.float32) / 255 - MEAN) / STD).transpose(2, 0, 1)


def vit_input(image: Array, size: tuple[int, int]) -> Array:
    return normalised(np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BILINEAR)))


def letterbox_geometry(frame: Array, side: int) -> tuple[int, int, int, int]:
    """The top, left, height and width of the picture in its square."""
    height, width = (round(length * (side / max(frame.shape[:2]))) for length in frame.shape[:2])
    return (side - height) // 2, (side - width) // 2, height, width


def letterbox(frame: Array, side: int) -> Array:
    top, left, height, width = letterbox_geometry(frame, side)
    square = np.full((side, side, 3), GREY, np.uint8)
    square[top : top + height, left : left + width] = _opencv_linear(frame, (width, height))
    return (square[..., ::-1].astype(np.float32) / 255).transpose(2, 0, 1)


def as_nv12(image: Array) -> Array:
    import cv2

    height, width = image.shape[:2]
    planar = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
    return np.vstack([planar[:height], planar[height:].reshape(2, -1).T.reshape(-1, width)])


def nv12_input(frame: Array, size: tuple[int, int]) -> Array:
    import cv2

    return normalised(_opencv_linear(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12), size))


def _opencv_linear(image: Array, size: tuple[int, int]) -> Array:
    """Without IPP, whose bytes differ."""
    import cv2

    used_ipp = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)
    resized = cv2.resize(image, size)
    cv2.ipp.setUseIPP(used_ipp)
    return resized


def decoder_step(deep: Array, skip: Array, weights: Array) -> Array:
    joined = np.pad(np.concatenate([nearest_doubled(deep), skip], 1).astype(np.float64), [(0, 0)] * 2 + [(1, 1)] * 2)
    height, width = skip.shape[2:]
    shifted = ((y, x, joined[..., y : y + height, x : x + width]) for y in range(3) for x in range(3))
    total = sum(np.einsum("oc,nchw->nohw", weights[..., y, x], part, optimize=True) for y, x, part in shifted)
    return np.maximum(total, 0)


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
