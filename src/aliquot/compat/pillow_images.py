"""Getting a Pillow image's pixels to a kernel, and the kernel's result into a new image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from aliquot.errors import ArgumentTypeError
from aliquot.models.pillow_memory import store_pixels, stored_pixels, view

PREMULTIPLIED = {"LA": "La", "RGBA": "RGBa"}
"""The modes with straight alpha, and those in which Pillow blends them."""
_LAB_SIGNS = np.array([0, 128, 128], np.uint8)
"""Pillow exports a and b as signed bytes, but filters them with these bits flipped."""


def require_image(image: object, for_arrays: str) -> None:
    if not isinstance(image, Image.Image):
        raise ArgumentTypeError(f"image: got {type(image).__name__}, expected a PIL image; {for_arrays} takes arrays")


def pixels_of(image: Image.Image, box: Sequence[int] | None = None) -> NDArray[Any]:
    """The pixels as Pillow stores them, or else band by band. Those outside `box` may be zeros."""
    pixels = stored_pixels(image, box)
    return copied_pixels(image) if pixels is None else pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def copied_pixels(image: Image.Image) -> NDArray[Any]:
    """A copy, for a Pillow that does not show its memory."""
    pixels = np.asarray(image)
    if image.mode == "1":
        return pixels.view(np.uint8)  # Its bools hold 0 or 255.
    return pixels ^ _LAB_SIGNS if image.mode == "LAB" else pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def fill_bands(image: Image.Image, pixels: NDArray[Any]) -> None:
    """The inverse of `copied_pixels`."""
    if image.mode == "LAB":
        pixels ^= _LAB_SIGNS
    elif image.mode in ("I;16", "I;16L", "I;16B"):
        pixels = pixels.astype(">u2" if image.mode == "I;16B" else "<u2", copy=False)
    image.frombytes(pixels.data, "raw", "1;8" if image.mode == "1" else image.mode)


def blank_like(original: Image.Image, size: tuple[int, int], mode: str | None = None) -> Image.Image:
    image = Image.new(mode or original.mode, size, None)
    if original.mode in ("P", "PA") and original.palette is not None:
        image.putpalette(original.getpalette(original.palette.mode) or [], original.palette.mode)
    image.info = {key: value.copy() if isinstance(value, list) else value for key, value in original.info.items()}
    return image


def filled(image: Image.Image, pixels: NDArray[Any], fill: Callable[[NDArray[Any]], object]) -> Image.Image:
    """A new `image`, once `fill` has had its memory as an array with the dtype and the channels of `pixels`."""
    if (memory := view(image, writable=True)) is not None and memory.dtype.isnative:
        fill(memory)
        return image
    made = np.empty((image.height, image.width, *pixels.shape[2:]), pixels.dtype)
    fill(made)
    is_shown = view(Image.new(image.mode, (1, 1))) is not None
    (store_pixels if is_shown else fill_bands)(image, made)
    return image
