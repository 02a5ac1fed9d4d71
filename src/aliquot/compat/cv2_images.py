"""How OpenCV's Python functions read a size, and which arrays they take for one another."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aliquot.errors import ArgumentTypeError
from aliquot.resample.arguments import as_items


def without_single_channel(array: NDArray[Any]) -> NDArray[Any]:
    return array[..., 0] if array.shape[2:] == (1,) else array


def size_of(dsize: Any) -> tuple[int, int] | None:
    """The (height, width), unless `dsize` is empty."""
    if dsize is None:
        return None
    is_pair = type(dsize) is tuple and len(dsize) == 2
    width, height = dsize if is_pair else as_items(dsize, 2, "dsize", "None or (width, height)")
    if not (isinstance(width, (int, numbers.Integral)) and isinstance(height, (int, numbers.Integral))):
        raise ArgumentTypeError(f"dsize: got {dsize!r}, expected (width, height) in whole numbers")
    return (int(height), int(width)) if int(width) > 0 < int(height) else None


def fitting(dst: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any] | None:
    """The array to fill, if `dst` has the result's shape and dtype. Otherwise OpenCV makes a new one."""
    if dst is None or isinstance(dst, int | float | tuple):  # OpenCV reads these as a small matrix, which never fits.
        return None
    if not isinstance(dst, np.ndarray):
        raise ArgumentTypeError(f"dst: got {type(dst).__name__}, expected None or a NumPy array")
    target = without_single_channel(np.asarray(dst))
    return target if target.shape == shape and target.dtype == dtype else None
