"""The stages of topi's resizes. They have no antialiasing, their taps are written out, and they repeat the edge."""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from dataclasses import dataclass

from aliquot import te
from aliquot.ir.dtype import BOOL, FLOAT32, FLOAT64, DType
from aliquot.ir.expr import TRUE, Expr
from aliquot.ir.ops import all_of, cast, clamp, const, maximum, minimum, select
from aliquot.resample import filters
from aliquot.resample.coordinates import Coordinate
from aliquot.resample.request import Axis
from aliquot.resample.resampler import add_finite_tap, add_tap, from_float, resized_shape, separable, working_type
from aliquot.te import Tensor
from aliquot.te.variants import choose
from aliquot.topi.image.modes import FloatCrop, Sampling, any_outside

METHODS = {
    "nearest_neighbor": "nearest_neighbor",
    "linear": "linear",
    "bilinear": "linear",
    "trilinear": "linear",
    "cubic": "cubic",
    "bicubic": "cubic",
}
"""The method that each spelling names."""


@dataclass(frozen=True)
class Filter:
    """Linear interpolation, or with an `alpha` cubic interpolation."""

    alpha: float | None = None
    drops_outside: bool = False
    """Whether taps beyond the edge get no weight, in place of repeating the edge."""

    @property
    def offsets(self) -> range:
        """The offsets of the taps from the input to the left of the coordinate."""
        return range(2) if self.alpha is None else range(-1, 3)

    def at(self, distance: Expr) -> Expr:
        return filters.triangle(distance) if self.alpha is None else filters.cubic(distance, self.alpha)

    def weight(self, coordinate: Coordinate | FloatCrop, n: Expr, i: Expr, offset: Expr | int) -> Expr:
        """The float64 weight of the tap at `offset` in output i, on an axis of n inputs."""

        def unnormalised(offset: Expr | int) -> Expr:
            distance = abs(coordinate.fraction(i, FLOAT64) - cast(offset, FLOAT64))
            weight = self.at(distance)
            source = coordinate.floor(i) + offset
            return select((source >= 0) & (source < n), weight, 0) if self.drops_outside else weight

        if not self.drops_outside:
            return unnormalised(offset)
        return unnormalised(offset) / functools.reduce(operator.add, map(unnormalised, self.offsets))

    def blend(self, values: Sequence[Expr], weights: Sequence[Expr], *, may_be_nan: bool) -> Expr:
        """The weighted sum in the weights' type. The first linear weight is never zero, so it needs no test."""
        working = weights[0].dtype
        taps = list(zip(values, weights, strict=True))
        total: Expr = const(-0.0, working)
        if self.alpha is None or not may_be_nan:
            value, weight = taps.pop(0)
            total = cast(value, working) * weight
        for value, weight in taps:
            total = add_tap(total, value, weight) if may_be_nan else add_finite_tap(total, value, weight)
        return total


def convert(value: Expr, dtype: DType) -> Expr:
    """`value` as a `dtype`, rounded and saturated if that is an integer type or bool."""
    if value.dtype is dtype or dtype.is_float:
        return cast(value, dtype)
    if dtype is BOOL:
        return value > (0.5 if value.dtype.is_float else 0)
    if value.dtype.is_float:
        return from_float(value, dtype)
    (low, high), (least, most) = dtype.limits, value.dtype.limits
    value = maximum(value, const(low, value.dtype)) if least < low else value
    return cast(minimum(value, const(high, value.dtype)) if most > high else value, dtype)


def common_working_type(source: DType, result: DType) -> DType:
    return FLOAT64 if FLOAT64 in (working_type(source), working_type(result)) else FLOAT32


def pick_nearest(data: Tensor, samplings: Sequence[Sampling], rounding: str, dtype: DType, fill: Expr) -> Tensor:
    def element(*indices: Expr) -> Expr:
        source = list(indices)
        for each in samplings:
            dim = each.axis.dim
            if each.copied is not TRUE:
                source[dim] = clamp(each.coordinate.rounded(indices[dim], rounding), 0, each.axis.n - 1)
        return select(any_outside(samplings, indices), fill, convert(data[tuple(source)], dtype))

    return te.compute(resized_shape(data, [each.axis for each in samplings]), element, "resize")


def interpolate(data: Tensor, samplings: Sequence[Sampling], taps: Filter, dtype: DType, fill: Expr) -> Tensor:
    """One stage for each axis that changes, the innermost first."""
    changing = {each.axis: each for each in samplings if each.copied is not TRUE}
    working = common_working_type(data.dtype, dtype)

    def apply(source: Tensor, axis: Axis, name: str, last: bool) -> Tensor:
        weights = _weight_table(changing[axis], taps, working)

        def element(*indices: Expr) -> Expr:
            before, i, after = indices[: axis.dim], indices[axis.dim], indices[axis.dim + 1 :]
            left = changing[axis].coordinate.floor(i)
            values = [source[(*before, clamp(left + offset, 0, axis.n - 1), *after)] for offset in taps.offsets]
            total = taps.blend(values, [weights[k, i] for k in range(len(values))], may_be_nan=data.dtype.is_float)
            return select(any_outside(samplings, indices), fill, convert(total, dtype)) if last else total

        return te.compute(resized_shape(source, [axis]), element, name)

    def copy(name: str) -> Tensor:
        """The stage for when no axis changes.

        Its reads are checked for all sizes, even those that take the other variant, so they are clamped.
        """

        def element(*indices: Expr) -> Expr:
            return convert(data[[minimum(i, n - 1) for i, n in zip(indices, data.shape, strict=True)]], dtype)

        return te.compute(resized_shape(data, [each.axis for each in samplings]), element, name)

    def blend(name: str) -> Tensor:
        return separable(data, list(changing), apply, name=name)

    if not changing:
        return copy("resize")
    if data.dtype.is_integer and data.dtype.bits == 64:  # float64 cannot carry these through unchanged.
        return choose(all_of(each.copied for each in samplings), copy, blend, "resize")
    return blend("resize")


def _weight_table(sampling: Sampling, taps: Filter, working: DType) -> Tensor:
    """The weights as a [taps, m] table, so that neighbouring outputs find theirs side by side."""
    axis = sampling.axis

    def weight(k: Expr, i: Expr) -> Expr:
        return cast(taps.weight(sampling.coordinate, axis.n, i, k + taps.offsets.start), working)

    return te.compute((len(taps.offsets), axis.m), weight, f"weights_{axis.name}")
