"""Drop-ins for the methods of a Pillow image that resize or warp it, which give the bytes of the installed Pillow."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import PIL
from numpy.typing import NDArray
from PIL import Image

from aliquot.compat.pillow_images import PREMULTIPLIED, blank_like, copied_pixels, fill_bands, require_image
from aliquot.compat.pillow_reduce import reduce, reduce_premultiplied, straighten
from aliquot.compat.pillow_warps import rotate, transform
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.resize.arrays import resize as resize_array
from aliquot.models.pillow_memory import map_bands, store_pixels, stored_pixels, view
from aliquot.resample.arguments import as_items
from aliquot.resample.pillow.profile import is_width_first
from aliquot.runtime.torch_breaks import breaks_graphs

__all__ = ["reduce", "resize", "rotate", "thumbnail", "transform"]

_METHODS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic", 4: "box", 5: "hamming"}
"""By the values of `Image.Resampling`."""
_RADII = {"box": 0.5, "bilinear": 1.0, "hamming": 1.0, "bicubic": 2.0, "lanczos": 3.0}
_ALPHA_HAS_GAP = (13, 0)
"""The first version that follows a `reducing_gap` in LA and RGBA."""


@breaks_graphs
def resize(
    image: Image.Image,
    size: Sequence[int],
    resample: int | None = None,
    box: Sequence[float] | None = None,
    reducing_gap: float | None = None,
) -> Image.Image:
    """`image.resize(size, resample, box, reducing_gap)`: `size` is (width, height), `box` (left, top, right, bottom).

    The MKS filters are refused.
    """
    require_image(image, "aliquot.resize")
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
    profile, has_alpha = _profile_for(PIL.__version__), image.mode in PREMULTIPLIED and method != "nearest"
    if reducing_gap is not None:
        factors = _reducing_factors(reducing_gap, edges, (width, height))
        ignores_gap = method == "nearest" or (has_alpha and _version(PIL.__version__) < _ALPHA_HAS_GAP)
        if factors != (1, 1) and not ignores_gap:
            return _reduce_and_resize(image, (width, height), resample, edges, factors)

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

    result = blank_like(image, (width, height))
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
        fill_bands(result, resized(copied_pixels(image)))
    elif (target := view(result, writable=True)) is None or not source.dtype.isnative:
        store_pixels(result, resized(source))
    elif method == "nearest" and source.ndim == 3:  # A pixel is copied as one number.
        resized(source.view(np.uint32)[..., 0], target.view(np.uint32)[..., 0])
    else:
        resized(source, target)
    return result


@breaks_graphs
def thumbnail(
    image: Image.Image,
    size: Sequence[float],
    resample: int = Image.Resampling.BICUBIC,
    reducing_gap: float | None = 2.0,
) -> None:
    """`image.thumbnail(...)`: shrinks `image` itself to fit `size`. A JPEG that is not yet loaded is decoded small."""
    require_image(image, "aliquot.resize")
    limits = as_items(size, 2, "size", "(width, height)")
    if not all(isinstance(limit, numbers.Real) and 1 <= float(limit) < math.inf for limit in limits):
        raise ArgumentValueError(f"size: got {size!r}, expected a width and a height of at least 1")
    if limits[0] >= image.width and limits[1] >= image.height:
        return
    _method(image, resample)  # Refusals come before the draft, which changes the image.
    fitted, box = _fitted(image.width / image.height, *map(math.floor, limits)), None
    if reducing_gap is not None:
        gap, least = _as_gap(reducing_gap), limits if _version(PIL.__version__) >= (10, 4) else fitted
        _, box = image.draft(None, (int(least[0] * gap), int(least[1] * gap))) or (None, None)
    if image.size != fitted:
        image.im, image._size = resize(image, fitted, resample, box, reducing_gap).im, fitted
    image.readonly = 0


def _fitted(aspect: float, width: int, height: int) -> tuple[int, int]:
    """The size inside these limits whose aspect is the nearest."""
    if width / height >= aspect:
        widths = math.floor(height * aspect), math.ceil(height * aspect)
        return max(min(widths, key=lambda n: abs(aspect - n / height)), 1), height
    heights = math.floor(width / aspect), math.ceil(width / aspect)
    return width, max(min(heights, key=lambda n: abs(aspect - width / n) if n else 0), 1)


def _as_gap(gap: object) -> float:
    if not isinstance(gap, numbers.Real) or not float(gap) >= 1:
        raise ArgumentValueError(f"reducing_gap: got {gap!r}, expected None or a number of at least 1")
    return float(gap)


def _steps(edges: Sequence[float], size: tuple[int, int]) -> tuple[float, float]:
    left, top, right, bottom = edges
    return (right - left) / size[0], (bottom - top) / size[1]


def _reducing_factors(gap: object, edges: Sequence[float], size: tuple[int, int]) -> tuple[int, ...]:
    return tuple(max(int(step / _as_gap(gap)), 1) for step in _steps(edges, size))


def _reduce_and_resize(
    image: Image.Image, size: tuple[int, int], resample: int | None, edges: Sequence[float], factors: tuple[int, ...]
) -> Image.Image:
    """Averages blocks of the box, with the margin that the filter will read, and resizes the result."""
    left, top, right, bottom = edges
    across, down = ((_RADII[_method(image, resample)] - 0.5) * step for step in _steps(edges, size))
    start = max(int(left - across), 0), max(int(top - down), 0)
    stop = min(math.ceil(right + across), image.width), min(math.ceil(bottom + down), image.height)
    box = [(edge - origin) / factor for edge, origin, factor in zip(edges, start * 2, factors * 2, strict=True)]
    result = resize(reduce_premultiplied(image, factors, start + stop), size, resample, box)
    return straighten(result, image) if image.mode in PREMULTIPLIED else result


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
    across, down = (4 * max(step, 1) for step in _steps(edges, (width, height)))
    return tuple(map(round, (left - across, top - down, right + across, bottom + down)))
