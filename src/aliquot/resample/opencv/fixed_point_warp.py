"""OpenCV's older warps, which round each coordinate to 1/32 of a pixel.

Version 5 keeps them for the types and counts of channels that have no float32 kernel, and for maps of integers.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

from aliquot.errors import ArgumentTypeError
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT16, INT32, UINT8, UINT16
from aliquot.ir.expr import Expr
from aliquot.ir.ops import all_of, cast, clamp, minimum, select
from aliquot.resample.emulation import double, single
from aliquot.resample.warp.request import Warp, require_blendable
from aliquot.resample.warp.source import LINEAR_TAPS, Indices, Source, nearest_pixel, tamed, to_pixel
from aliquot.te import Tensor
from aliquot.te.tensor import require

Map: TypeAlias = Callable[[Expr, Expr], Sequence[Expr]]
"""The (y, x) in the input for a row and a column of the output."""

FRACTION_BITS = 5
PARTS = 1 << FRACTION_BITS
_AFFINE_BITS = 10
_BLOCK_ROWS, _BLOCK_PIXELS = 16, 1024


def warp(warp: Warp) -> Tensor:
    bits = 0 if warp.method == "nearest" else FRACTION_BITS
    rows, (height, width) = warp.rows(), warp.size

    def affine(row: Expr, column: Expr) -> list[Expr]:
        shift, one = _AFFINE_BITS - bits, float(1 << _AFFINE_BITS)
        terms = ((a * double(column) * one, (b * double(row) + c) * one) for a, b, c in reversed(rows))
        return [(nearest_pixel(across) + nearest_pixel(down) + (1 << shift - 1)) >> shift for across, down in terms]

    def perspective(row: Expr, column: Expr) -> list[Expr]:
        """Columns count from the left of a block, which shows in the rounding."""
        block = minimum(_BLOCK_PIXELS // minimum(height, _BLOCK_ROWS), width)
        left, x = double(column // block * block), double(column % block)
        u, v, w = (a * left + b * double(row) + c + a * x for a, b, c in rows)
        scale = select(w.equal(0), 0.0, float(1 << bits) / w)
        return [nearest_pixel(tamed(each * scale)) for each in (v, u)]

    return sample(warp.source, warp.size, perspective if warp.is_perspective else affine, warp.method, "warp")


def sample(
    source: Source, size: Sequence[Expr], coordinates: Map, method: str, name: str, *, is_relative: bool = False
) -> Tensor:
    """The coordinates are int32. They count whole pixels for "nearest", and else `PARTS` of a pixel."""
    require_blendable(source, method, "like='opencv'", (UINT8, UINT16, INT16, FLOAT32, FLOAT64))
    if method == "bicubic":
        raise ArgumentTypeError(
            "method: OpenCV's bicubic warp is matched only for uint8, uint16 and float32 with 1, 3 or 4 channels, "
            "by a matrix or float32 maps; convert the arrays, or warp each channel by itself"
        )

    def element(at: Indices) -> Expr:
        place = coordinates(*source.place(at))
        pixel = [clamp(each if method == "nearest" else each >> FRACTION_BITS, *INT16.limits) for each in place]
        if is_relative:
            pixel = [each + cast(i, INT32) for each, i in zip(pixel, source.place(at), strict=True)]
        if method == "nearest":
            return source.read(at, pixel)
        down, across = ((PARTS - (each & PARTS - 1), each & PARTS - 1) for each in place)
        taps = [(source.read(at, pixel, (j, i)), down[j] * across[i]) for j, i in itertools.product(*[LINEAR_TAPS] * 2)]
        if source.dtype is UINT8:
            total = functools.reduce(operator.add, (cast(value, INT32) * weight for value, weight in taps))
            return cast((total + PARTS**2 // 2) >> 2 * FRACTION_BITS, UINT8)
        convert = double if source.dtype is FLOAT64 else single
        total = functools.reduce(
            operator.add, (convert(value) * (convert(weight) / PARTS**2) for value, weight in taps)
        )
        value = to_pixel(total, source.dtype)
        if source.border != "constant":
            return value
        return select(source.reaches(pixel, [LINEAR_TAPS] * 2), value, source.fill_for(at))

    result, longest = source.compute(size, element, name), INT16.limits[1] - 1
    require(
        result,
        all_of(n <= longest for n in source.lengths),
        f"x: got a side of over {longest} pixels, which OpenCV cannot warp in this dtype, count of channels or kind "
        "of map; use aliquot.warp without `like`",
    )
    return result
