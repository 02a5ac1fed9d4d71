"""The resampler that all profiles share: one pass for each axis, over a start and a row of weights for each output.

Every output reads the same number of inputs, all of them inside the axis. Edges are dealt with in the weights, so a
pass has no clamp on its taps, and its reads are a window that bounds analysis and vector lowering can see.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from aliquot import te
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT32, DType
from aliquot.ir.expr import FALSE, Const, Expr, ExprLike, Reduce, Var
from aliquot.ir.ops import as_index, cast, clamp, const, fma, minimum, rounded, select
from aliquot.resample.request import Axis
from aliquot.te import Tensor
from aliquot.te.variants import either

Index: TypeAlias = Callable[[Expr], Expr]
"""A map from an output's number to an input's."""

Pass: TypeAlias = Callable[[Tensor, Axis, str, bool], Tensor]
"""Resizes a tensor along an axis, given the new stage's name and whether it is the last pass."""


@dataclass(frozen=True, eq=False)
class Windows:
    """The inputs that each output reads: for output i, `taps` of them from `start(i)` on, all inside the axis."""

    axis: Axis
    start: Index
    taps: Expr

    def table(self, weight: Callable[[Expr, Expr], Expr], name: str) -> Tensor:
        """The [m, taps] table of `weight(i, j)`, which is that of input j in output i: zero outside the filter."""
        return te.compute((self.axis.m, self.taps), lambda i, k: weight(i, self.start(i) + k), name)


def place_windows(axis: Axis, first: Index, most_taps: ExprLike) -> Windows:
    """Windows that hold every input of the axis from `first(i)` up to `first(i) + most_taps`. The count is static."""
    taps = minimum(most_taps, axis.n)
    return Windows(axis, lambda i: clamp(first(i), 0, axis.n - taps), taps)


def looked_up(axis: Axis, index: Index, exact: Index, slack: ExprLike, name: str) -> Index:
    """A library's own `index`, kept in a table. It is within `slack` of `exact`, and the clamp lets analysis see so."""
    table = te.compute((axis.m,), lambda i: cast(index(i), INT32), name)
    return lambda i: clamp(as_index(table[i]), exact(i) - slack, exact(i) + slack)


def fold(extent: ExprLike, init: Expr, step: Callable[[Expr, Expr], Expr]) -> Expr:
    """`step(total, k)` applied in order for k from 0 up to `extent`."""
    k, total = Var("k"), Var("total", init.dtype)
    return Reduce((k,), (as_index(extent),), (total,), (init,), (step(total, k),), 0)


def row_sums(table: Tensor, name: str) -> Tensor:
    """The sum of each row of a table, in order."""
    rows, taps = table.shape
    return te.compute((rows,), lambda i: fold(taps, const(0, table.dtype), lambda total, k: total + table[i, k]), name)


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """How a pass combines its taps: `finish` of `step(total, value, weight)` applied in order from `init`."""

    init: Expr
    step: Callable[[Expr, Expr, Expr], Expr]
    finish: Callable[[Expr], Expr]


def fixed_point(shift: ExprLike, dtype: DType) -> Arithmetic:
    """int32 sums of products, shifted right with halves rounded up, and saturated to `dtype`."""
    bits = cast(shift, INT32)
    half = (const(1, INT32) << bits) >> 1
    return Arithmetic(
        half,
        lambda total, value, weight: total + cast(value, INT32) * cast(weight, INT32),
        lambda total: cast(clamp(total >> bits, *dtype.limits), dtype),
    )


def add_finite_tap(total: Expr, value: Expr, weight: Expr) -> Expr:
    """total + weight*value in the weight's type."""
    return fma(cast(value, weight.dtype), weight, total)


def add_tap(total: Expr, value: Expr, weight: Expr) -> Expr:
    """total + weight*value as in `add_finite_tap`, except that a weight of zero spreads no NaN or infinity."""
    return select(weight.not_equal(0), add_finite_tap(total, value, weight), total)


def from_float(value: Expr, dtype: DType) -> Expr:
    """`value` as a `dtype`. An integer is rounded, ties to even, and saturated."""
    return cast(value if dtype.is_float else rounded("round", value), dtype)


def working_type(dtype: DType) -> DType:
    """The narrowest float type that holds every value of `dtype`, or failing that the widest."""
    return FLOAT32 if dtype.bits <= 16 or dtype is FLOAT32 else FLOAT64


def floating_point(working: DType, dtype: DType, *, may_be_nan: bool = True) -> Arithmetic:
    """Fused sums in the `working` type, which is the weights'. They start from -0.0, so that one tap is a copy."""
    step = add_tap if may_be_nan else add_finite_tap
    return Arithmetic(const(-0.0, working), step, lambda total: from_float(total, dtype))


def resized_shape(x: Tensor, axes: Iterable[Axis]) -> list[Expr]:
    lengths = {axis.dim: axis.m for axis in axes}
    return [lengths.get(dim, n) for dim, n in enumerate(x.shape)]


def along(x: Tensor, axis: Axis, value: Callable[[Expr, Callable[[Expr], Expr]], Expr], name: str) -> Tensor:
    """The stage whose output i along `axis` is `value(i, read)`, where `read(j)` is input j of the same line."""
    dim = axis.dim

    def element(*indices: Expr) -> Expr:
        return value(indices[dim], lambda j: x[(*indices[:dim], j, *indices[dim + 1 :])])

    return te.compute(resized_shape(x, [axis]), element, name)


def filter_axis(x: Tensor, windows: Windows, weights: Tensor, arithmetic: Arithmetic, name: str) -> Tensor:
    """One pass of a separable filter."""

    def weighted_sum(i: Expr, read: Callable[[Expr], Expr]) -> Expr:
        start, step = windows.start(i), arithmetic.step
        total = fold(windows.taps, arithmetic.init, lambda total, k: step(total, read(start + k), weights[i, k]))
        return arithmetic.finish(total)

    return along(x, windows.axis, weighted_sum, name)


def copy_nearest(x: Tensor, sources: Sequence[tuple[Axis, Index]], name: str = "resize") -> Tensor:
    """The one stage that copies, along each of the axes, the input that its index names or else the edge."""

    def element(*indices: Expr) -> Expr:
        source = list(indices)
        for axis, index in sources:
            source[axis.dim] = clamp(index(indices[axis.dim]), 0, axis.n - 1)
        return x[tuple(source)]

    return te.compute(resized_shape(x, (axis for axis, _ in sources)), element, name)


def separable(
    x: Tensor, axes: Sequence[Axis], apply: Pass, *, outer_first: Expr = FALSE, name: str = "resize"
) -> Tensor:
    """`apply` along each of `axes` (given outermost first), from the innermost out unless `outer_first` holds.

    That is a condition on sizes. Where it is not a constant, each order becomes a variant of the kernel.
    """

    def chain(order: Sequence[Axis], last_name: str | None) -> Tensor:
        result, done = x, ""
        for axis in order:
            done += axis.name
            last = axis is order[-1]
            result = apply(result, axis, last_name if last and last_name else f"{name}_{done}", last)
        return result

    if not axes:
        return copy_nearest(x, (), name)
    if len(axes) == 1:
        return chain(axes, name)
    if isinstance(outer_first, Const):
        return chain(axes if outer_first else axes[::-1], name)
    return either(outer_first, chain(axes, None), chain(axes[::-1], None), name)
