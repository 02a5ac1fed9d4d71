"""A Pillow image's own memory as an array. `np.asarray` copies it twice, which takes several times as long as a kernel.

Pillow offers the memory through the Arrow C data interface, from version 11.2 on, if it lies in one block. An image of
over 16 MB does not, so it is copied in bands of rows that do.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import PIL
from PIL import Image

from aliquot.ir.evaluate import Array

_CapsuleGetter = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_capsule_pointer = _CapsuleGetter(("PyCapsule_GetPointer", ctypes.pythonapi))

_ARROW_ARRAY, _POINTER = struct.Struct("5q2P"), struct.Struct("P")
"""The leading fields of the interface's struct: length, nulls, offset, two counts, the buffers and the children."""

_MEMORY = (ctypes.c_char * 2**62).from_address(0)
"""All addresses, for `struct` to read from, which is several times as fast as a ctypes Structure."""

_SINGLE_BANDS = {"1": "|u1", "L": "|u1", "P": "|u1", "I": "=i4", "F": "=f4"}
_SINGLE_BANDS |= {"I;16": "<u2", "I;16L": "<u2", "I;16B": ">u2", "I;16N": "=u2"}
"""A pixel of any other mode has four bytes. With two bands they are the first and the last."""

_CAN_EXPORT = hasattr(Image.Image, "__arrow_c_array__") and not PIL.__version__.startswith("11.2.")
"""Pillow 11.2 never frees an image that it has exported."""

_BAND_ROWS = 32
"""A band is still in the cache when it is read, and has a row for each lane of a strip."""


class _Loan:
    """What NumPy views. The capsule keeps the memory alive, even if the image is closed."""

    def __init__(self, capsule: object, interface: dict[str, object]) -> None:
        self._capsule, self.__array_interface__ = capsule, interface


def stored_pixels(image: Image.Image, box: Sequence[int] | None = None) -> Array | None:
    """The pixels as Pillow stores them: a view, or else a copy, in which those outside `box` may be zeros.

    None if this Pillow does not show them.
    """
    if (whole := view(image)) is not None:
        return whole
    left, top, right, bottom = np.clip(box or (0, 0, *image.size), 0, image.size * 2).tolist()
    pixels = None
    for first, stop in _bands(image, top, bottom):
        if (band := view(image.crop((left, first, right, stop)))) is None:
            return None
        pixels = np.zeros((image.height, image.width, *band.shape[2:]), band.dtype) if pixels is None else pixels
        pixels[first:stop, left:right] = band
    return pixels


def map_bands(image: Image.Image, width: int, fill: Callable[[Array, Array], object]) -> Array | None:
    """An array of `width` columns, of which `fill(band, out)` makes each band of rows from the image's."""
    pixels = None
    for top, bottom in _bands(image, 0, image.height):
        if (band := view(image.crop((0, top, image.width, bottom)))) is None:
            return None
        pixels = np.empty((image.height, width, *band.shape[2:]), band.dtype) if pixels is None else pixels
        fill(band, pixels[top:bottom])
    return pixels


def store_pixels(image: Image.Image, pixels: Array) -> None:
    """The inverse of `stored_pixels`, for an image that has no view."""
    for top, bottom in _bands(image, 0, image.height):
        band = Image.new(image.mode, (image.width, bottom - top), None)
        memory = view(band, writable=True)
        assert memory is not None
        memory[...] = pixels[top:bottom]
        image.paste(band, (0, top))


def _bands(image: Image.Image, top: int, bottom: int) -> Iterator[tuple[int, int]]:
    most = Image.core.get_block_size() // max(4 * image.width, 1)  # type: ignore[attr-defined]
    rows = max(min(_BAND_ROWS, most), 1)
    return ((first, min(first + rows, bottom)) for first in range(top, bottom, rows))


def load_in_one_block(image: Any) -> None:
    """Decodes a file that was just opened. An RGB JPEG, the usual large photo, goes to an array that `view` shows.

    That spares the copy in bands, and most page faults too, since NumPy asks for huge pages.
    """
    if image.format not in ("JPEG", "MPO") or image.mode != "RGB" or not _CAN_EXPORT:
        image.load()
        return
    pixels = np.zeros((image.height, image.width, 4), np.uint8)
    image.im = Image.core.map_buffer(pixels, image.size, "raw", 0, ("RGB", 0, 1))  # type: ignore[attr-defined]
    image.load()
    image.readonly, image._aliquot_memory = 1, (image.im, pixels)  # Pillow copies borrowed memory before a change.


def rgb_pixels(image: Image.Image) -> Array:
    """An RGB image as HWC, in which each pixel has a fourth, unused byte unless Pillow does not show them."""
    pixels = stored_pixels(image)
    return np.asarray(image) if pixels is None else pixels


def view(image: Image.Image, *, writable: bool = False) -> Array | None:
    """The memory of `image`, if it lies in one block. Only an image that nobody else has yet may be written."""
    image.load()
    owner, pixels = getattr(image, "_aliquot_memory", (None, None))
    if owner is image.im:
        return pixels
    width, height = image.size
    # Pillow's export is unsound for memory that it has borrowed, and for rows that it has padded.
    is_padded = Image.core.get_alignment() != 1  # type: ignore[attr-defined]
    if image.readonly or is_padded or width * height == 0 or not _CAN_EXPORT:
        return None
    try:
        _, capsule = image.__arrow_c_array__()
    except ValueError:
        return None
    dtype = _SINGLE_BANDS.get(image.mode)
    length, _, offset, _, children, buffers, first = _ARROW_ARRAY.unpack_from(
        _MEMORY, _capsule_pointer(capsule, b"arrow_array")
    )
    if (length, offset, children) != (height * width, 0, dtype is None):
        return None
    if children:
        length, _, offset, _, _, buffers, _ = _ARROW_ARRAY.unpack_from(_MEMORY, *_POINTER.unpack_from(_MEMORY, first))
        if (length, offset) != (height * width * 4, 0):
            return None
    data = *_POINTER.unpack_from(_MEMORY, buffers + _POINTER.size), not writable
    shape = (height, width) if dtype else (height, width, 4)
    return np.asarray(_Loan(capsule, {"version": 3, "typestr": dtype or "|u1", "shape": shape, "data": data}))
