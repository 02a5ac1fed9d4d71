"""`transform` and `rotate` for `compat.pillow`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from aliquot import te
from aliquot.compat.pillow_images import PREMULTIPLIED, blank_like, filled, pixels_of, require_image
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.warp import kernels
from aliquot.frontend.warp.options import read_matrix
from aliquot.ir.dtype import MAX_SIZE
from aliquot.ir.stmt import PrimFunc
from aliquot.resample.arguments import as_items, is_sequence
from aliquot.resample.pillow.alpha import premultiplied, straightened
from aliquot.resample.pillow.rotation import rotation
from aliquot.resample.pillow.warp import PILLOW_WARP
from aliquot.resample.warp.matrices import Rows
from aliquot.resample.warp.request import Warp
from aliquot.resample.warp.source import Source
from aliquot.runtime.torch_breaks import breaks_graphs

_METHODS = {0: "nearest", 2: "bilinear", 3: "bicubic"}
"""By the values of `Image.Resampling`."""
_AFFINE, _EXTENT, _PERSPECTIVE = range(3)
"""The values of `Image.Transform`."""


@breaks_graphs
def transform(
    image: Image.Image,
    size: Sequence[int],
    method: Any,
    data: Sequence[Any] | None = None,
    resample: int = Image.Resampling.NEAREST,
    fill: int = 1,
    fillcolor: Any = None,
) -> Image.Image:
    """`image.transform(...)`, for the methods AFFINE, EXTENT and PERSPECTIVE. `size` is (width, height)."""
    require_image(image, "aliquot.warp")
    image.load()
    if hasattr(method, "getdata"):  # As the classes of `PIL.ImageTransform`, which do not pass the colour on.
        fillcolor = None if isinstance(method, Image.ImageTransformHandler) else fillcolor
        method, data = method.getdata()
    lengths = as_items(size, 2, "size", "(width, height)")
    if not all(isinstance(length, (int, numbers.Integral)) for length in lengths):
        raise ArgumentTypeError(f"size: got {size!r}, expected (width, height) in whole numbers")
    width, height = map(int, lengths)
    if not (0 <= width <= MAX_SIZE and 0 <= height <= MAX_SIZE):
        raise ArgumentValueError(f"size: got {size!r}, expected a width and a height in 0..{MAX_SIZE}")
    if not (width and height):
        return blank_like(image, (width, height))
    return _warp(
        image, (width, height), _coefficients(method, data, width, height), _method(image, resample), fillcolor
    )


@breaks_graphs
def rotate(
    image: Image.Image,
    angle: float,
    resample: int = Image.Resampling.NEAREST,
    expand: int | bool = False,
    center: Sequence[float] | None = None,
    translate: Sequence[float] | None = None,
    fillcolor: Any = None,
) -> Image.Image:
    """`image.rotate(...)`: `angle` is in degrees, anticlockwise."""
    require_image(image, "aliquot.warp")
    image.load()
    (degrees,) = _numbers([angle], 1, "angle", "a finite number of degrees")
    pivot, shift = _pair(center, "center"), _pair(translate, "translate")
    size, rows, is_copy = rotation(image.size, degrees, pivot, shift, expand=bool(expand))
    resample, fillcolor = (Image.Resampling.NEAREST, None) if is_copy else (resample, fillcolor)
    return transform(image, size, _AFFINE, (*rows[0], *rows[1]), resample, 1, fillcolor)


def _pair(given: Any, argument: str) -> list[float] | None:
    return None if given is None else _numbers(given, 2, argument, "(x, y)")


def _numbers(given: Any, count: int, argument: str, expected: str) -> list[float]:
    items = as_items(given, count, argument, expected)
    if not all(hasattr(each, "__float__") for each in items):
        raise ArgumentTypeError(f"{argument}: got {given if count > 1 else items[0]!r}, expected {expected}")
    if not all(map(math.isfinite, items)):
        raise ArgumentValueError(f"{argument}: got {given if count > 1 else items[0]!r}, expected no NaN or infinity")
    return list(map(float, items))


def _coefficients(method: Any, data: Any, width: int, height: int) -> Rows:
    count = {_AFFINE: 6, _EXTENT: 4, _PERSPECTIVE: 8}.get(method if isinstance(method, int) else -1)
    if count is None:
        raise ArgumentValueError(
            f"method: got {method!r}, expected Image.Transform's AFFINE, EXTENT or PERSPECTIVE; for QUAD and MESH, "
            "call Pillow"
        )
    given = data[:count] if is_sequence(data) and method != _EXTENT else data
    items = _numbers(given, count, "data", f"{count} numbers")
    if method == _EXTENT:
        left, top, right, bottom = items
        items = [(right - left) / width, 0, left, 0, (bottom - top) / height, top]
    return read_matrix(np.reshape([*items, 1.0][: 9 if method == _PERSPECTIVE else 6], (-1, 3)), "data")


def _method(image: Image.Image, resample: object) -> str:
    if not isinstance(resample, (int, numbers.Integral)) or int(resample) not in _METHODS:
        raise ArgumentValueError(
            f"resample: got {resample!r}, expected Image.Resampling's NEAREST, BILINEAR or BICUBIC"
        )
    if ";" in image.mode and resample:
        raise ArgumentValueError(
            f"resample: got {resample!r} for the mode {image.mode}, whose two bytes Pillow blends as if each were a "
            "pixel; convert the image to I or F, or use aliquot.warp"
        )
    return "nearest" if image.mode in ("1", "P") else _METHODS[int(resample)]


def _warp(image: Image.Image, size: tuple[int, int], coefficients: Rows, method: str, colour: Any) -> Image.Image:
    has_alpha = image.mode in PREMULTIPLIED and method != "nearest"
    fill = _colour(PREMULTIPLIED[image.mode] if has_alpha else image.mode, colour)
    pixels = pixels_of(image) if all(image.size) else fill
    # A pixel of four bytes is copied as one number.
    dtype = np.dtype(np.uint32) if method == "nearest" and pixels.shape[2:] == (4,) else pixels.dtype

    def typed(array: NDArray[Any]) -> NDArray[Any]:
        return array if dtype == pixels.dtype else array.view(dtype)[..., 0]

    algorithm = method, len(coefficients), PILLOW_WARP.case(coefficients, size[::-1], method), has_alpha
    kernel = kernels.kernel_for(f"transform ({method})", _function, dtype, typed(pixels).shape[2:], *algorithm)
    inputs: tuple[NDArray[Any], ...] = typed(pixels), np.array(coefficients), typed(fill).reshape(-1)
    return filled(blank_like(image, size), pixels, lambda out: kernel(*inputs, typed(out)))


def _colour(mode: str, colour: Any) -> NDArray[Any]:
    """An image of one pixel. With straight alpha, Pillow takes the colour as already multiplied by it."""
    try:
        return pixels_of(Image.new(mode, (1, 1), 0 if colour is None else colour))
    except (TypeError, ValueError, OverflowError) as error:
        kind = ArgumentTypeError if isinstance(error, TypeError) else ArgumentValueError
        raise kind(f"fillcolor: got {colour!r}, expected a colour of the mode {mode}: {error}") from None


def _function(
    dtype: np.dtype[Any], channels: tuple[int, ...], method: str, rows: int, case: str | None, has_alpha: bool
) -> PrimFunc:
    x, fill = kernels.symbolic(("H", "W", *channels), dtype, "x"), kernels.symbolic(channels or [1], dtype, "fill")
    coefficients, size = kernels.symbolic((rows, 3), "float64", "coefficients"), (te.var("OH"), te.var("OW"))
    source = Source(premultiplied(x, 2) if has_alpha else x, (0, 1), 2 if channels else None, fill=fill)
    result = PILLOW_WARP.warp(Warp(source, coefficients, size, method, case))
    return te.create_prim_func([x, coefficients, fill, straightened(result, 2) if has_alpha else result])
