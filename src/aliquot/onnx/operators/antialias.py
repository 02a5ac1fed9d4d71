"""Resize with `antialias=1`: where an axis shrinks, the filter is stretched by 1 / scale."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from aliquot import te
from aliquot.arith.facts import Facts
from aliquot.ir.dtype import FLOAT64, DType
from aliquot.ir.expr import TRUE, Expr
from aliquot.ir.ops import cast, ceil_div, const, maximum, select
from aliquot.onnx.context import Ratio
from aliquot.resample.request import Axis
from aliquot.resample.resampler import (
    Windows,
    filter_axis,
    floating_point,
    fold,
    place_windows,
    separable,
    working_type,
)
from aliquot.te import Tensor
from aliquot.topi.image.interpolation import Filter
from aliquot.topi.image.modes import Sampling, any_outside


def antialiased(
    x: Tensor, samplings: Sequence[Sampling], scales: Mapping[Axis, Ratio], taps: Filter, fill: Expr
) -> Tensor:
    changing = {each.axis: each for each in samplings if each.copied is not TRUE}
    working = working_type(x.dtype)

    def apply(source: Tensor, axis: Axis, name: str, last: bool) -> Tensor:
        arithmetic = floating_point(working, x.dtype if last else working, may_be_nan=x.dtype.is_float)
        return filter_axis(source, *_lay_filter(changing[axis], scales[axis], taps, working), arithmetic, name)

    blended = separable(x, list(changing), apply)
    if not any(each.may_leave for each in samplings):
        return blended

    def element(*at: Expr) -> Expr:
        return select(any_outside(samplings, at), fill, blended[at])

    return te.compute(blended.shape, element, "extrapolate")


def _lay_filter(sampling: Sampling, scale: Ratio, taps: Filter, working: DType) -> tuple[Windows, Tensor]:
    """The windows lie inside the axis, so an edge that is repeated gathers the weights of all the taps beyond it."""
    axis, coordinate = sampling.axis, sampling.coordinate
    unit = maximum(*scale)  # Over the scale's numerator, the filter's stretch.
    reach = Facts().simplify(ceil_div(len(taps.offsets) // 2 * unit, scale.numerator))
    fractions = te.compute((axis.m,), lambda i: coordinate.fraction(i, FLOAT64), f"fractions_{axis.name}")

    def first(i: Expr) -> Expr:
        return coordinate.floor(i) - reach + 1

    def raw(i: Expr, j: Expr) -> Expr:
        inputs_apart = abs(cast(j - coordinate.floor(i), FLOAT64) - fractions[i])
        distance = inputs_apart * cast(scale.numerator, FLOAT64) / cast(unit, FLOAT64)
        return taps.at(distance)

    def sums(name: str, counts: Callable[[Expr], Expr]) -> Tensor:
        """For each output, the total weight of the inputs j that it `counts`."""

        def total(i: Expr) -> Expr:
            def step(so_far: Expr, k: Expr) -> Expr:
                return so_far + select(counts(first(i) + k), raw(i, first(i) + k), 0)

            return fold(2 * reach, const(0, FLOAT64), step)

        return te.compute((axis.m,), total, f"{name}_{axis.name}")

    totals = sums("sums", lambda j: (j >= 0) & (j < axis.n) if taps.drops_outside else TRUE)
    before, after = sums("before", lambda j: j < 0), sums("after", lambda j: j >= axis.n)

    def weight(i: Expr, j: Expr) -> Expr:
        beyond = select(j.equal(0), before[i], 0) + select(j.equal(axis.n - 1), after[i], 0)
        return cast((raw(i, j) if taps.drops_outside else raw(i, j) + beyond) / totals[i], working)

    windows = place_windows(axis, first, 2 * reach)
    return windows, windows.table(weight, f"weights_{axis.name}")
