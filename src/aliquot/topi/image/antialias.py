"""Resizes with antialiasing: where an axis shrinks, the filter is stretched by 1 / scale."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from aliquot import te
from aliquot.arith.facts import Facts
from aliquot.ir.dtype import FLOAT64, DType
from aliquot.ir.expr import TRUE, Expr
from aliquot.ir.ops import cast, ceil_div, maximum, select
from aliquot.resample.coordinates import Ratio
from aliquot.resample.edges import lumped
from aliquot.resample.request import Axis
from aliquot.resample.resampler import (
    Windows,
    filter_axis,
    floating_point,
    place_windows,
    row_sums,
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
        return filter_axis(source, *_build_filter(changing[axis], scales[axis], taps, working), arithmetic, name)

    blended = separable(x, list(changing), apply)
    if not any(each.may_extrapolate for each in samplings):
        return blended

    def element(*at: Expr) -> Expr:
        return select(any_outside(samplings, at), fill, blended[at])

    return te.compute(blended.shape, element, "extrapolate")


def _build_filter(sampling: Sampling, scale: Ratio, taps: Filter, working: DType) -> tuple[Windows, Tensor]:
    axis, coordinate = sampling.axis, sampling.coordinate
    unit = maximum(*scale)  # Over the scale's numerator, the filter's stretch.
    reach = Facts().simplify(ceil_div(len(taps.offsets) // 2 * unit, scale.numerator))
    fractions = te.compute((axis.m,), lambda i: coordinate.fraction(i, FLOAT64), f"fractions_{axis.name}")

    def first(i: Expr) -> Expr:
        return coordinate.floor(i) - reach + 1

    def raw(i: Expr, k: Expr) -> Expr:
        inputs_apart = abs(cast(k - reach + 1, FLOAT64) - fractions[i])
        weight = taps.at(inputs_apart * cast(scale.numerator, FLOAT64) / cast(unit, FLOAT64))
        return select((first(i) + k >= 0) & (first(i) + k < axis.n), weight, 0) if taps.drops_outside else weight

    apart = te.compute((axis.m, 2 * reach), raw, f"raw_{axis.name}")
    totals, weight = row_sums(apart, f"sums_{axis.name}"), lumped(axis, first, apart, axis.name)
    windows = place_windows(axis, first, 2 * reach)
    return windows, windows.table(lambda i, j: cast(weight(i, j) / totals[i], working), f"weights_{axis.name}")
