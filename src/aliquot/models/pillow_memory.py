"""A Pillow image's own memory as an array. `np.asarray` copies it twice, which takes several times as long as a kernel.

Pillow offers the memory through the Arrow C data interface, from version 11.2 on.
"""

from __future__ import annotations

import ctypes

import numpy as np
from PIL import Image

from aliquot.ir.evaluate import Array

_CapsuleGetter = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
_capsule_pointer = _CapsuleGetter(("PyCapsule_GetPointer", ctypes.pythonapi))


class _ArrowArray(ctypes.Structure):
    """The leading fields of the interface's struct."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
        ("buffers", ctypes.POINTER(ctypes.c_void_p)),
        ("children", ctypes.POINTER(ctypes.c_void_p)),
    )


class _Loan:
    """What NumPy views. The capsule keeps the memory alive, even if the image is closed."""

    def __init__(self, capsule: object, address: int, shape: tuple[int, ...]) -> None:
        self._capsule = capsule
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": shape, "data": (address, True)}


def rgb_pixels(image: Image.Image) -> Array:
    """An RGB image as HWC: a view in which each pixel has a fourth, unused byte, or failing that a copy without."""
    image.load()
    view = _view(image)
    return np.asarray(image) if view is None else view


def _view(image: Image.Image) -> Array | None:
    width, height = image.size
    # Pillow's export is unsound for memory that it has borrowed, and for rows that it has padded.
    is_padded = Image.core.get_alignment() != 1  # type: ignore[attr-defined]
    if image.readonly or is_padded or width * height == 0 or not hasattr(image, "__arrow_c_array__"):
        return None
    try:
        _, capsule = image.__arrow_c_array__()
    except ValueError:  # Above 16 MB, the rows lie in several blocks.
        return None
    pixels = _ArrowArray.from_address(_capsule_pointer(capsule, b"arrow_array"))
    if (pixels.length, pixels.offset, pixels.n_children) != (height * width, 0, 1):
        return None
    values = _ArrowArray.from_address(pixels.children[0])
    if (values.length, values.offset, values.n_buffers) != (height * width * 4, 0, 2):
        return None
    return np.asarray(_Loan(capsule, values.buffers[1], (height, width, 4)))
