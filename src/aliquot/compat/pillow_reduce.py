"""`reduce` for `compat.pillow`, which is also the first step of a `resize` with a `reducing_gap`."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from aliquot import te
from aliquot.compat.pillow_images import PREMULTIPLIED, blank_like, filled, pixels_of, require_image
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.warp import kernels
from aliquot.ir.dtype import INT32, MAX_SIZE
from aliquot.ir.expr import Var
from aliquot.ir.ops import as_index, maximum
from aliquot.ir.stmt import PrimFunc
from aliquot.resample.arguments import as_items, is_sequence
from aliquot.resample.pillow.alpha import premultiplied, straightened
from aliquot.resample.pillow.reduce import block_means
from aliquot.runtime.torch_breaks import breaks_graphs


@breaks_graphs
def reduce(image: Image.Image, factor: int | Sequence[int], box: Sequence[int] | None = None) -> Image.Image:
    """`image.reduce(factor, box)`: the mean of each block. `factor` is one integer, or (across, down)."""
    require_image(image, "aliquot.resize")
    image.load()
    factors = as_items(factor, 2, "factor", "an integer, or (across, down)") if is_sequence(factor) else (factor,) * 2
    if not all(isinstance(each, numbers.Integral) for each in factors):
        raise ArgumentTypeError(f"factor: got {factor!r}, expected whole numbers")
    if not all(1 <= each <= MAX_SIZE for each in factors):
        raise ArgumentValueError(f"factor: got {factor!r}, expected factors in 1..{MAX_SIZE}")
    if factors == (1, 1):
        return image.crop(box)  # type: ignore[arg-type]
    result = reduce_premultiplied(image, tuple(map(int, factors)), _edges(image, box))
    return straighten(result, image) if image.mode in PREMULTIPLIED else result


def reduce_premultiplied(image: Image.Image, factors: Sequence[int], edges: Sequence[int]) -> Image.Image:
    """`reduce` for checked arguments, except that straight alpha comes out premultiplied."""
    if image.mode in ("1", "P") or ";" in image.mode:
        raise ArgumentValueError(f"image: got the mode {image.mode}, which Pillow cannot reduce; convert it first")
    (left, top, right, bottom), (across, down) = edges, factors
    pixels = pixels_of(image, edges)[top:bottom, left:right]
    kernel = kernels.kernel_for("reduce", _reduce, pixels.dtype, pixels.shape[2:], image.mode in PREMULTIPLIED)
    result = blank_like(image, (-((left - right) // across), -((top - bottom) // down)), PREMULTIPLIED.get(image.mode))
    return filled(result, pixels, lambda out: kernel(pixels, out, down=down, across=across))


def straighten(image: Image.Image, original: Image.Image) -> Image.Image:
    """A premultiplied image in the mode of the one that it was made from."""
    pixels = pixels_of(image)
    kernel = kernels.kernel_for("straight alpha", _straighten, pixels.shape[2])
    return filled(blank_like(original, image.size), pixels, lambda out: kernel(pixels, out))


def _edges(image: Image.Image, box: object) -> tuple[int, ...]:
    whole = (0, 0, *image.size)
    edges = whole if box is None else as_items(box, 4, "box", "(left, top, right, bottom)")
    if not all(isinstance(edge, numbers.Integral) for edge in edges):
        raise ArgumentTypeError(f"box: got {box!r}, expected four whole numbers (left, top, right, bottom)")
    left, top, right, bottom = map(int, edges)
    if not (0 <= left < right <= image.width and 0 <= top < bottom <= image.height):
        raise ArgumentValueError(f"box: got {edges}, expected (left, top, right, bottom), not empty and inside {whole}")
    return left, top, right, bottom


def _reduce(dtype: np.dtype[Any], channels: tuple[int, ...], has_alpha: bool) -> PrimFunc:
    x = kernels.symbolic(("H", "W", *channels), dtype, "x")
    scalars = Var("down", INT32, "scalar"), Var("across", INT32, "scalar")
    factors = [maximum(as_index(each), 1) for each in scalars]  # The maximum only tells the analyser the sign.
    return te.create_prim_func([x, block_means(premultiplied(x, 2) if has_alpha else x, factors), *scalars])


def _straighten(channels: int) -> PrimFunc:
    x = kernels.symbolic(("H", "W", channels), "uint8", "x")
    return te.create_prim_func([x, straightened(x, 2)])
