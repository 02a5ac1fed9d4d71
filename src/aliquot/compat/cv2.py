"""Drop-ins for OpenCV's resize and warps, which give the values of version 5 with IPP off. They do not need OpenCV."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aliquot.compat.cv2_images import fitting, size_of, without_single_channel
from aliquot.compat.cv2_warps import (
    BORDER_CONSTANT,
    BORDER_DEFAULT,
    BORDER_REFLECT,
    BORDER_REFLECT101,
    BORDER_REFLECT_101,
    BORDER_REPLICATE,
    BORDER_WRAP,
    WARP_FILL_OUTLIERS,
    WARP_INVERSE_MAP,
    WARP_RELATIVE_MAP,
    remap,
    warpAffine,
    warpPerspective,
)
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.resize.arrays import resize as resize_array
from aliquot.resample.arguments import as_scale, checked_scaled_length
from aliquot.runtime.torch_breaks import breaks_graphs

__all__ = [
    "BORDER_CONSTANT",
    "BORDER_DEFAULT",
    "BORDER_REFLECT",
    "BORDER_REFLECT101",
    "BORDER_REFLECT_101",
    "BORDER_REPLICATE",
    "BORDER_WRAP",
    "INTER_AREA",
    "INTER_CUBIC",
    "INTER_LANCZOS4",
    "INTER_LINEAR",
    "INTER_LINEAR_EXACT",
    "INTER_NEAREST",
    "INTER_NEAREST_EXACT",
    "WARP_FILL_OUTLIERS",
    "WARP_INVERSE_MAP",
    "WARP_RELATIVE_MAP",
    "remap",
    "resize",
    "warpAffine",
    "warpPerspective",
]

INTER_NEAREST = 0
INTER_LINEAR = 1
INTER_CUBIC = 2
INTER_AREA = 3
INTER_LANCZOS4 = 4
INTER_LINEAR_EXACT = 5
INTER_NEAREST_EXACT = 6

_METHODS = {
    INTER_NEAREST: "nearest",
    INTER_LINEAR: "bilinear",
    INTER_CUBIC: "bicubic",
    INTER_AREA: "area",
    INTER_LANCZOS4: "lanczos",
    INTER_LINEAR_EXACT: "bilinear-exact",
    INTER_NEAREST_EXACT: "nearest-exact",
}


@breaks_graphs
def resize(
    src: NDArray[Any],
    dsize: Sequence[int] | None,
    dst: NDArray[Any] | float | tuple[float, ...] | None = None,
    fx: float = 0,
    fy: float = 0,
    interpolation: int | None = INTER_LINEAR,
) -> NDArray[Any]:
    """`cv2.resize`: `dsize` is (width, height), and where it is None or has a 0, `fx` and `fy` set the size.

    As in OpenCV, a single channel loses its axis, and `dst` is filled only if it has the result's shape and dtype.
    So `resize(x, size, INTER_AREA)`, whose third argument is `dst`, is bilinear. None stands for any default.
    """
    if (
        dst is None
        and type(src) is np.ndarray
        and type(interpolation) is int
        and type(dsize) is tuple
        and len(dsize) == 2
    ):
        (width, height), method = dsize, _METHODS.get(interpolation)
        is_image = src.size and (src.ndim == 2 or (src.ndim == 3 and src.shape[2] > 1))
        if is_image and method and type(width) is int is type(height) and width > 0 < height:  # The usual call.
            usual: NDArray[Any] = resize_array(src, (height, width), method, like="opencv", layout="HWC"[: src.ndim])
            return usual
    if not isinstance(src, np.ndarray):
        raise ArgumentTypeError(f"src: got {type(src).__name__}, expected a NumPy array")
    if interpolation is None:
        interpolation = INTER_LINEAR
    if not 1 <= src.ndim <= 3 or src.size == 0:
        raise ArgumentValueError(f"src: got the shape {src.shape}, expected (height, width[, channels]) with no 0")
    if not isinstance(interpolation, numbers.Integral) or interpolation not in _METHODS:
        known = ", ".join(name for name in __all__ if name.startswith("INTER_"))
        raise ArgumentValueError(f"interpolation: got {interpolation!r}, expected one of {known}")

    pixels = without_single_channel(np.atleast_2d(np.asarray(src)))  # OpenCV ignores a mask.
    size, scale = size_of(dsize), None
    if size is None:
        scale = (fy, fx)
        size = (_scaled(pixels.shape[0], fy, "fy"), _scaled(pixels.shape[1], fx, "fx"))
    target = fitting(dst, (*size, *pixels.shape[2:]), src.dtype)
    resized: NDArray[Any] = resize_array(
        pixels,
        None if scale else size,
        _METHODS[interpolation],
        scale=scale,
        like="opencv",
        layout="HWC"[: pixels.ndim],
        out=target,
    )
    return dst if target is not None and isinstance(dst, np.ndarray) else resized


def _scaled(length: int, factor: float, argument: str) -> int:
    if factor is None or (isinstance(factor, numbers.Real) and factor == 0):
        raise ArgumentValueError(
            f"{argument}: got {factor}, and no dsize; give a width and a height, or both fx and fy"
        )
    as_scale(factor, argument)
    return checked_scaled_length(round(length * float(factor)), length, factor, argument)
