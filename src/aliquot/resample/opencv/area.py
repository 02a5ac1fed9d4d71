"""OpenCV's area where no axis grows: means of blocks if both steps are whole, and otherwise weights by overlap."""

from __future__ import annotations

import sys
from functools import partial

from aliquot import te
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT16, INT32, UINT8, DType
from aliquot.ir.expr import FALSE, TRUE, Expr, Reduce, Var
from aliquot.ir.ops import all_of, any_of, cast, ceil_div, clamp, const, maximum, minimum, round_div, rounded, select
from aliquot.resample.emulation import double, scaled_centres, single
from aliquot.resample.opencv.image import Image, step
from aliquot.resample.request import Axis
from aliquot.resample.resampler import Arithmetic, filter_axis, from_float, place_windows, separable
from aliquot.te import Tensor
from aliquot.te.variants import choose

_LEAST_OVERLAP = 1e-3
_MOST_BYTES_IN_INT16 = 128
_MOST_SUMMED_EXACTLY = 256
"""How many 16-bit pixels a float32 can sum without rounding."""


def has_whole_steps(image: Image) -> Expr:
    """Whether both steps are whole, as OpenCV decides it: in floats, where the step of 49 pixels to 1 is not."""
    return all_of(abs(step(axis) - rounded("round", step(axis))) < sys.float_info.epsilon for axis in image.axes)


def halves(image: Image) -> Expr:
    return all_of(axis.n.equal(2 * axis.m) if axis.scale is None else step(axis).equal(2) for axis in image.axes)


def halving_ties_up(image: Image) -> Expr:
    """Whether 2x2 blocks of integers take OpenCV's special loop, which rounds a half up rather than to even."""
    return any_of(image.channels.equal(count) for count in (1, 3, 4))


def halved(image: Image, name: str) -> Tensor:
    """The mean of each 2x2 block, for axes that are exactly twice as long as their results."""
    dtype = image.pixels.dtype

    def mean(*indices: Expr) -> Expr:
        def pixel(*offsets: int) -> Expr:
            source = list(indices)
            for axis, offset in zip(image.axes, offsets, strict=True):
                source[axis.dim] = minimum(indices[axis.dim] * 2 + offset, axis.n - 1)
            return cast(image.pixels[source], dtype if dtype.is_float else INT32)

        total = (pixel(0, 0) + pixel(0, 1)) + (pixel(1, 0) + pixel(1, 1))
        if dtype.is_float:
            return total * 0.25
        return cast((total + select(halving_ties_up(image), 2, 1 + (total >> 2 & 1))) >> 2, dtype)

    return te.compute(image.output_shape, mean, name)


def block_means(image: Image, name: str) -> Tensor:
    """The mean of each block of pixels, for whole steps. Only a scale can leave blocks that the edge cuts."""
    dtype = image.pixels.dtype
    count = _side(image.height) * _side(image.width)

    def mean(total: Expr, indices: tuple[Expr, ...]) -> Expr:
        rows, columns = (_inside(axis, indices[axis.dim]) for axis in image.axes)
        total_as_float = total if total.dtype.is_float else single(total)
        whole = from_float(total_as_float * (1 / single(count)), dtype)
        if total.dtype is INT32:
            whole = select(halves(image) & halving_ties_up(image), cast((total + 2) >> 2, dtype), whole)
        return select(_is_cut(image, indices), from_float(single(total) / single(rows * columns), dtype), whole)

    def by_axes(stored: DType, name: str) -> Tensor:
        total = dtype if dtype.is_float else INT32
        sums = _block_sums(image, total, stored, f"{name}_sums")
        return te.compute(sums.shape, lambda *indices: mean(cast(sums[indices], total), indices), name)

    def in_order(name: str) -> Tensor:
        return te.compute(image.output_shape, lambda *indices: mean(_sum_in_order(image, indices), indices), name)

    wide = partial(by_axes, dtype if dtype.is_float else INT32)
    if dtype is UINT8:
        return choose(count <= _MOST_BYTES_IN_INT16, partial(by_axes, INT16), wide, name)
    return choose(FALSE if dtype is FLOAT64 else count > _MOST_SUMMED_EXACTLY, in_order, wide, name)


def _side(axis: Axis) -> Expr:
    if axis.scale is None:
        return maximum(axis.n // axis.m, 1)
    centres = axis.scale.centres
    return clamp(round_div(centres.slope, centres.denominator), 1, 2 * axis.n)  # A longer step leaves no output.


def _inside(axis: Axis, i: Expr) -> Expr:
    """How much of the side of block i lies inside the axis."""
    return _side(axis) if axis.scale is None else minimum(_side(axis), axis.n - i * _side(axis))


def _is_cut(image: Image, indices: tuple[Expr, ...]) -> Expr:
    return any_of(_inside(axis, indices[axis.dim]) < _side(axis) for axis in image.axes if axis.scale is not None)


def _block_sums(image: Image, total: DType, stored: DType, name: str) -> Tensor:
    def add(x: Tensor, axis: Axis, name: str, _: bool) -> Tensor:
        side = _side(axis)
        windows = place_windows(axis, lambda i: i * side, side)
        counts = windows.table(lambda i, j: cast(j >= i * side, INT16), f"in_block_{axis.name}")
        return filter_axis(x, windows, counts, _unfused(total, stored, has_nans=total.is_float), name)

    return separable(image.pixels, image.axes, add, outer_first=TRUE, name=name)


def _sum_in_order(image: Image, indices: tuple[Expr, ...]) -> Expr:
    """The float32 sum of a block in OpenCV's order, since a large block's sum shows its rounding errors.

    OpenCV adds a whole block's pixels four at a time.
    """
    offsets, total, pending = (Var("row"), Var("column")), Var("total", FLOAT32), Var("pending", FLOAT32)
    sides, source = tuple(map(_side, image.axes)), list(indices)
    inside: Expr = TRUE
    for axis, offset, side in zip(image.axes, offsets, sides, strict=True):
        source[axis.dim] = minimum(indices[axis.dim] * side + offset, axis.n - 1)
        inside &= TRUE if axis.scale is None else offset < _inside(axis, indices[axis.dim])
    number, group = offsets[0] * sides[1] + offsets[1], pending + select(inside, single(image.pixels[source]), 0)
    ends_group = (number % 4).equal(3) | (number >= sides[0] * sides[1] // 4 * 4) | _is_cut(image, indices)
    updates = (select(ends_group, total + group, total), select(ends_group, 0, group))
    return Reduce(offsets, sides, (total, pending), (single(0), single(0)), updates, 0)


def overlaps(image: Image, name: str) -> Tensor:
    dtype = image.pixels.dtype
    working = FLOAT64 if dtype is FLOAT64 else FLOAT32

    def blend(x: Tensor, axis: Axis, name: str, last: bool) -> Tensor:
        # Slivers have no weight, so the exact windows hold all that OpenCV reads.
        centres = scaled_centres(axis)
        windows = place_windows(axis, centres.leftmost, ceil_div(centres.slope, centres.denominator) + 1)
        weights = windows.table(lambda i, j: _overlap(axis, i, double(j)), f"overlaps_{axis.name}")
        arithmetic = _unfused(working, dtype if last else working, has_nans=dtype.is_float)
        return filter_axis(x, windows, weights, arithmetic, name)

    return separable(image.pixels, image.axes, blend, name=name)


def _overlap(axis: Axis, i: Expr, j: Expr) -> Expr:
    """The share of output i that input j covers."""
    left = double(i) * step(axis)
    right, width = left + step(axis), minimum(step(axis), double(axis.n) - left)
    last = minimum(rounded("floor", right), double(axis.n) - 1)
    first_whole = minimum(rounded("ceil", left), last)
    head = select(j.equal(first_whole - 1) & (first_whole - left > _LEAST_OVERLAP), first_whole - left, 0)
    tail = select(j.equal(last) & (right - last > _LEAST_OVERLAP), minimum(minimum(right - last, 1), width), 0)
    return single(select(j < first_whole, head, select(j < last, 1, tail)) / width)


def _unfused(working: DType, dtype: DType, *, has_nans: bool) -> Arithmetic:
    def add(total: Expr, value: Expr, weight: Expr) -> Expr:
        after = total + cast(value, working) * cast(weight, working)
        return select(weight.not_equal(0), after, total) if has_nans else after

    return Arithmetic(const(0, working), add, lambda total: from_float(total, dtype))
