"""torch's area: the plain mean of every input that an output touches. A scale sets only the length."""

from __future__ import annotations

from collections.abc import Sequence

from aliquot import te
from aliquot.ir.dtype import FLOAT32
from aliquot.ir.expr import FALSE, TRUE, Expr, Reduce, Var
from aliquot.ir.ops import all_of, any_of, cast, ceil_div, const, minimum, product, select
from aliquot.resample.request import Axis
from aliquot.resample.resampler import filter_axis, floating_point, place_windows, resized_shape, separable
from aliquot.te import Tensor
from aliquot.te.variants import choose

_MOST_SUMMED_CLOSELY = 128
"""The most inputs of which torch's float32 sum is still within 2e-6 of a sum in any other order."""


def area(x: Tensor, axes: Sequence[Axis]) -> Tensor:
    # A single output is torch's `mean`, which sums accurately.
    drifts = (product(map(_most_taps, axes)) > _MOST_SUMMED_CLOSELY) & any_of(axis.m > 1 for axis in axes)
    changed = [axis for axis in axes if not axis.surely_unchanged]
    return choose(
        drifts if x.dtype is FLOAT32 else FALSE,
        lambda name: _means_in_order(x, axes, name),
        lambda name: separable(x, changed, _means_along, outer_first=TRUE, name=name),
        "resize",
    )


def _first(axis: Axis, i: Expr) -> Expr:
    return i * axis.n // axis.m


def _count(axis: Axis, i: Expr) -> Expr:
    return ceil_div((i + 1) * axis.n, axis.m) - _first(axis, i)


def _most_taps(axis: Axis) -> Expr:
    return minimum(ceil_div(axis.n, axis.m) + minimum(axis.n % axis.m, 1), axis.n)


def _means_along(x: Tensor, axis: Axis, name: str, _: bool) -> Tensor:
    def weight(i: Expr, j: Expr) -> Expr:
        offset, count = j - _first(axis, i), _count(axis, i)
        return select((offset >= 0) & (offset < count), 1 / cast(count, x.dtype), 0)

    windows = place_windows(axis, lambda i: _first(axis, i), _most_taps(axis))
    weights = windows.table(weight, f"weights_{axis.name}")
    return filter_axis(x, windows, weights, floating_point(x.dtype, x.dtype), name)


def _means_in_order(x: Tensor, axes: Sequence[Axis], name: str) -> Tensor:
    """The means as torch adds them: one running sum over the window, whose errors reach 1e-3 on a flat image."""

    def mean(*indices: Expr) -> Expr:
        offsets, total = {axis: Var(f"k{axis.name}") for axis in axes}, Var("total", x.dtype)
        source = list(indices)
        for axis, offset in offsets.items():
            source[axis.dim] = minimum(_first(axis, indices[axis.dim]) + offset, axis.n - 1)
        inside = all_of(offset < _count(axis, indices[axis.dim]) for axis, offset in offsets.items())
        update, extents = select(inside, total + x[source], total), tuple(map(_most_taps, axes))
        result: Expr = Reduce(tuple(offsets.values()), extents, (total,), (const(0, x.dtype),), (update,), 0)
        for axis in axes:
            result /= cast(_count(axis, indices[axis.dim]), x.dtype)
        return result

    return te.compute(resized_shape(x, axes), mean, name)
