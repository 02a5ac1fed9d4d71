"""Black images that are like an example in all but their size."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from aliquot.runtime.arrays import as_array, is_torch_tensor, to_torch
from aliquot.target import MOST_CHANNELS

Size: TypeAlias = tuple[int, int]
"""Height and width."""

_MOST_BYTES = 1 << 27


def is_image(value: Any) -> bool:
    return _is_pillow(value) or ((isinstance(value, np.ndarray) or is_torch_tensor(value)) and value.ndim > 0)


def _is_pillow(value: object) -> bool:
    return hasattr(value, "getbands")


def _channel_axis(shape: tuple[int, ...]) -> int | None:
    """The last axis if it is short, unless the one where channels come first is shorter; else that one."""
    if len(shape) < 3:
        return None
    first = int(len(shape) > 3)
    if shape[-1] <= MOST_CHANNELS and (shape[-1] <= 4 or shape[-1] <= shape[first]):
        return len(shape) - 1
    return first if first or shape[0] <= MOST_CHANNELS else None


def _other_axes(shape: tuple[int, ...]) -> list[int]:
    return [axis for axis in range(len(shape)) if axis != _channel_axis(shape)]


def size_of(image: Any) -> Size:
    return (image.height, image.width) if _is_pillow(image) else size_in(tuple(image.shape))


def size_in(shape: tuple[int, ...]) -> Size:
    """An array of one axis is one row."""
    *_, height, width = 1, 1, *(shape[axis] for axis in _other_axes(shape))
    return height, width


def blank_like(example: Any, size: Size, count: int) -> Any:
    """It has the example's type, dtype, channels and order in memory. A further axis, as a batch's, is `count`."""
    if _is_pillow(example):
        from PIL import Image

        if 4 * math.prod(size) > _MOST_BYTES:
            raise MemoryError
        return Image.new(example.mode, size[::-1])
    array = as_array(example, "examples")
    lengths = dict(zip(reversed(_other_axes(array.shape)), [*size[::-1], *[count] * array.ndim], strict=False))
    shape = [lengths.get(axis, length) for axis, length in enumerate(array.shape)]
    if array.itemsize * math.prod(shape) > _MOST_BYTES:
        raise MemoryError
    order = np.argsort([-abs(stride) for stride in array.strides], kind="stable")
    order = np.arange(array.ndim) if array.flags.c_contiguous else order
    blank = np.zeros([shape[axis] for axis in order], array.dtype).transpose(np.argsort(order))
    blank = np.flip(blank, tuple(axis for axis, stride in enumerate(array.strides) if stride < 0))
    return to_torch(blank) if is_torch_tensor(example) else blank


def other_forms(image: Any) -> Iterator[Any]:
    """The array for a Pillow image, and the Pillow image for an array, where there is one."""
    from PIL import Image

    if _is_pillow(image):
        yield np.asarray(image)
    elif isinstance(image, np.ndarray):
        with contextlib.suppress(TypeError, ValueError):
            yield Image.fromarray(image)
