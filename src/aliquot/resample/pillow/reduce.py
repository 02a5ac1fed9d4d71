"""Pillow's `Image.reduce`, byte for byte: the mean of each block of pixels. Those at the far edges may be smaller."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from aliquot import te
from aliquot.ir.dtype import UINT8, UINT32
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, ceil_div, clamp, minimum, select
from aliquot.resample.emulation import double, round_half_away, single
from aliquot.te import Tensor

_SCALE_BITS = 24


def block_means(x: Tensor, factors: Sequence[Expr]) -> Tensor:
    """`x` is HW or HWC, in uint8, int32 or float32. The factors, for the height and the width, are positive."""
    (height, width, *channels), (tall, wide) = x.buffer.shape, factors
    shape = (ceil_div(height, tall), ceil_div(width, wide), *channels)

    def block(row: Expr, column: Expr) -> tuple[Expr, Expr]:
        return minimum(tall, height - row * tall), minimum(wide, width - column * wide)

    if x.dtype is UINT8:

        def down(row: Expr, *others: Expr) -> Expr:
            k = te.reduce_axis((0, minimum(tall, height - row * tall)), "k")
            total: Expr = te.sum(cast(x[(clamp(row * tall + k, 0, height - 1), *others)], UINT32), axis=k)
            return total

        columns = te.compute((shape[0], width, *channels), down, "column_sums")

        def mean_of_bytes(row: Expr, column: Expr, *channel: Expr) -> Expr:
            rows, length = block(row, column)
            k, count = te.reduce_axis((0, length), "k"), cast(rows, UINT32) * cast(length, UINT32)
            total = te.sum(columns[(row, clamp(column * wide + k, 0, width - 1), *channel)], axis=k)
            scale = cast(single(2**_SCALE_BITS) / single(count), UINT32)
            return cast((total + (count >> 1)) * scale >> _SCALE_BITS, UINT8)

        return te.compute(shape, mean_of_bytes, "reduce")

    def mean(row: Expr, column: Expr, *channel: Expr) -> Expr:
        def pixel(j: Expr, i: Expr) -> Expr:
            return x[(clamp(row * tall + j, 0, height - 1), clamp(column * wide + i, 0, width - 1), *channel)]

        rows, length = block(row, column)
        total = _sum_in_squares(pixel, rows, length, select(rows.equal(tall) & length.equal(wide), 2, 1))
        value = total * (1 / double(rows * length))
        return cast(value if x.dtype.is_float else round_half_away(value), x.dtype)

    return te.compute(shape, mean, "reduce")


def _sum_in_squares(pixel: Callable[[Expr, Expr], Expr], rows: Expr, columns: Expr, side: Expr) -> Expr:
    """A block's sum in float64. Each square of `side` pixels, which is 1 or 2, is first added in their own type."""
    j, i = te.reduce_axis((0, ceil_div(rows, side)), "j"), te.reduce_axis((0, ceil_div(columns, side)), "i")
    top, left = j * side, i * side
    has_lower, has_right = (side > 1) & (top + 1 < rows), (side > 1) & (left + 1 < columns)
    square = pixel(top, left)
    for down, right, exists in ((0, 1, has_right), (1, 0, has_lower), (1, 1, has_lower & has_right)):
        square = select(exists, square + pixel(top + down, left + right), square)
    total: Expr = te.sum(double(square), axis=[j, i])
    return total
