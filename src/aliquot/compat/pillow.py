"""A drop-in for `PIL.Image.Image.resize`, which gives the bytes of the installed Pillow."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import PIL
from numpy.typing import NDArray
from PIL import Image

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.resize.arrays import resize as resize_array
from aliquot.models.pillow_memory import map_bands, store_pixels, stored_pixels, view
from aliquot.resample.arguments import as_items
from aliquot.resample.pillow.profile import is_width_first

__all__ = ["resize"]

_METHODS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming"}
"""By the values of `Image.Resampling`."""
_LAB_SIGNS = np.array([0, 128, 128], np.uint8)
"""Pillow exports a and b as signed bytes, but filters them with these bits flipped."""


def resize(
    image: Image.Image,
    size: Sequence[int],
    resample: int | None = None,
    box: Sequence[float] | None = None,
    reducing_gap: float | None = None,
) -> Image.Image:
    """`image.resize(size, resample, box, reducing_gap)`: `size` is (width, height), `box` (left, top, right, bottom).

    The MKS filters are refused, and so is a `reducing_gap` small enough to take effect.
    """
    if not isinstance(image, Image.Image):
        raise ArgumentTypeError(f"image: got {type(image).__name__}, expected a PIL image; aliquot.resize takes arrays")
    image.load()  # A file's mode and `info` may change with it.
    method = _method(image, resample)
    width, height = size if type(size) is tuple and len(size) == 2 else as_items(size, 2, "size", "(width, height)")
    if type(width) is not int or type(height) is not int:
        if not all(isinstance(length, numbers.Integral) for length in (width, height)):
            raise ArgumentTypeError(f"size: got {size!r}, expected (width, height) in whole numbers")
        width, height = int(width), int(height)
    left, top, right, bottom = edges = _edges(image, box)
    is_whole = box is None or edges == (0, 0, *image.size)
    if is_whole and (width, height) == image.size:
        return image.copy()
    if width < 1 or height < 1:
        raise ArgumentValueError(f"size: got {size!r}, expected a width and a height of at least 1")
    _refuse_reducing(reducing_gap, method, edges, width, height)

    profile, has_alpha = _profile_for(PIL.__version__), image.mode in ("LA", "RGBA") and method != "nearest"

    def resized(pixels: NDArray[Any], out: NDArray[Any] | None = None) -> Any:
        return resize_array(
            pixels,
            (height, width) if out is None else out.shape[:2],
            method,
            like=profile,
            layout="HWC"[: pixels.ndim],
            box=None if is_whole else ((top, bottom), (left, right)),
            alpha="straight" if has_alpha else None,
            out=out,
        )

    result = _blank_like(image, (width, height))
    if (source := view(image)) is None:
        # The pass along the rows can read each band as it comes, if it is Pillow's first.
        by_bands = (
            is_whole
            and not has_alpha
            and ";" not in image.mode
            and width < image.width
            and is_width_first(profile, image.size, (width, height))
        )
        source = map_bands(image, width, resized) if by_bands else stored_pixels(image, _reach(edges, width, height))
    if source is None:
        _fill(result, resized(_pixels_of(image)))
    elif (target := view(result, writable=True)) is None or not source.dtype.isnative:
        store_pixels(result, resized(source))
    elif method == "nearest" and source.ndim == 3:  # A pixel is copied as one number.
        resized(source.view(np.uint32)[..., 0], target.view(np.uint32)[..., 0])
    else:
        resized(source, target)
    return result


def _version(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")[:2]))


@functools.cache
def _profile_for(version: str) -> str:
    number = _version(version)
    return "pillow-13" if number >= (13, 0) else "pillow-12.2" if number >= (12, 2) else "pillow-12.1"


def _method(image: Image.Image, resample: object) -> str:
    if resample is None:  # Before version 11, Pillow had no filters for I;16.
        resample = 0 if ";" in image.mode and _version(PIL.__version__) < (11, 0) else 3
    if not isinstance(resample, (int, numbers.Integral)) or int(resample) not in _METHODS:
        known = ", ".join(name.upper() for name in _METHODS.values())
        raise ArgumentValueError(f"resample: got {resample!r}, expected one of Image.Resampling's {known}")
    return "nearest" if image.mode in ("1", "P") else _METHODS[int(resample)]


def _edges(image: Image.Image, box: object) -> tuple[float, ...]:
    whole = (0, 0, *image.size)
    if box is None:
        return whole
    edges = as_items(box, 4, "box", "(left, top, right, bottom)")
    if not all(isinstance(edge, numbers.Real) for edge in edges):
        raise ArgumentTypeError(f"box: got {box!r}, expected four numbers (left, top, right, bottom)")
    # Pillow checks the box in float32, which forgives an edge that arithmetic left a hair outside.
    left, top, right, bottom = (float(np.float32(edge)) for edge in edges)
    if not (0 <= left < right <= image.width and 0 <= top < bottom <= image.height):
        raise ArgumentValueError(f"box: got {box!r}, expected (left, top, right, bottom), not empty and inside {whole}")
    return tuple(min(max(float(edge), 0), limit) for edge, limit in zip(edges, image.size * 2, strict=True))


def _reach(edges: tuple[float, ...], width: int, height: int) -> tuple[int, ...]:
    """The box, widened by more than any filter reads around it."""
    left, top, right, bottom = edges
    across, down = (4 * max(ratio, 1) for ratio in ((right - left) / width, (bottom - top) / height))
    return tuple(map(round, (left - across, top - down, right + across, bottom + down)))


def _refuse_reducing(gap: object, method: str, edges: tuple[float, ...], width: int, height: int) -> None:
    if gap is None:
        return
    if not isinstance(gap, numbers.Real) or not float(gap) >= 1:
        raise ArgumentValueError(f"reducing_gap: got {gap!r}, expected None or a number of at least 1")
    left, top, right, bottom = edges
    if method != "nearest" and max((right - left) / width, (bottom - top) / height) / float(gap) >= 2:
        raise ArgumentValueError(
            f"reducing_gap: got {gap}, with which Pillow would first average whole blocks, and this drop-in cannot; "
            "pass None for the accurate resize that it approximates"
        )


def _pixels_of(image: Image.Image) -> NDArray[Any]:
    """A copy, for a Pillow that does not show its memory."""
    pixels = np.asarray(image)
    if image.mode == "1":
        return pixels.view(np.uint8)  # Its bools hold 0 or 255.
    return pixels ^ _LAB_SIGNS if image.mode == "LAB" else pixels.astype(pixels.dtype.newbyteorder("="), copy=False)


def _fill(image: Image.Image, pixels: NDArray[Any]) -> None:
    if image.mode == "LAB":
        pixels ^= _LAB_SIGNS
    elif image.mode in ("I;16", "I;16L", "I;16B"):
        pixels = pixels.astype(">u2" if image.mode == "I;16B" else "<u2", copy=False)
    image.frombytes(pixels.data, "raw", "1;8" if image.mode == "1" else image.mode)


def _blank_like(original: Image.Image, size: tuple[int, int]) -> Image.Image:
    image = Image.new(original.mode, size, None)
    if original.mode in ("P", "PA") and original.palette is not None:
        image.putpalette(original.getpalette(original.palette.mode) or [], original.palette.mode)
    image.info = {key: value.copy() if isinstance(value, list) else value for key, value in original.info.items()}
    return image
