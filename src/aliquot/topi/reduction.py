"""Reductions over some axes of a tensor. Each takes the elements in row-major order and keeps their type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir.combiners import beats
from aliquot.ir.dtype import INT32, MAX_SIZE, DType
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, clamp, const, flat_position, product, select
from aliquot.resample.arguments import as_flag
from aliquot.te import Tensor
from aliquot.te.elementwise import quotient
from aliquot.te.overriding import overridable
from aliquot.te.reduction import ReduceAxis, Reducer
from aliquot.te.scalar import lowest
from aliquot.te.tensor import as_tensor, map_elements, require
from aliquot.topi.arguments import as_axes
from aliquot.topi.summation import sum_along

Axes: TypeAlias = int | Sequence[int] | None

multiply_all = te.comm_reducer(lambda a, b: a * b, lambda dtype: const(1, dtype), "product")


@overridable
def sum(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The sum of the elements. Integers wrap, so cast narrow ones first."""
    return reduce(data, axis, keepdims, te.sum)


@overridable
def max(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The greatest element, or NaN if any element is."""
    return reduce(data, axis, keepdims, te.max)


@overridable
def min(data: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """The least element, or NaN if any element is."""
    return reduce(data, axis, keepdims, te.min)


def mean(data: Tensor, dims: Sequence[int], keepdims: bool, name: str, dtype: DType | None = None) -> Tensor:
    """The mean along `dims`, as a `dtype`, by the rule for long sums. That of integers is truncated."""
    count, shape = product(data.shape[dim] for dim in dims), data.buffer.shape

    def finish(total: Expr) -> Expr:
        return cast(quotient(total, cast(count, total.dtype)), dtype or data.dtype)

    return sum_along(shape, dims, data, finish, name, keepdims=keepdims)


@overridable
def argmin(data: Tensor, axis: Axes = None, keepdims: bool = False, select_last_index: bool = False) -> Tensor:
    """The int32 position of the first least element, flattened over several axes. NaN counts as least."""
    flipped = map_elements(as_tensor(data, "data"), lambda x: -x if x.dtype.is_float else ~x)  # -x of an int may wrap.
    return argmax(flipped, axis, keepdims, select_last_index)


@overridable
def argmax(data: Tensor, axis: Axes = None, keepdims: bool = False, select_last_index: bool = False) -> Tensor:
    """The int32 position of the first greatest element, flattened over several axes. NaN counts as greatest."""
    last = as_flag(select_last_index, "select_last_index")

    def better(best: tuple[Expr, Expr], candidate: tuple[Expr, Expr]) -> list[Expr]:
        old, new = best[1], candidate[1]
        wins = (new >= old) | new.not_equal(new) if last else beats(new, old)
        return [select(wins, taken, kept) for taken, kept in zip(candidate, best, strict=True)]

    def position(element: Expr, axes: list[ReduceAxis]) -> Expr:
        here = cast(flat_position(axes, [each.extent for each in axes]), INT32)
        reducer = Reducer(better, lambda _, dtype: (0, lowest(dtype)), "argmax", ("last" if last else "first", "max"))
        found, _ = reducer((here, element), axis=axes)
        # The clamp is idle, but proves that the result may index a table, such as a palette.
        return clamp(found, 0, product(each.extent for each in axes) - 1)

    result = reduce(data, axis, keepdims, position)
    if len(dims := _reduced_dims(data, axis)) > 1:
        count = product(data.shape[dim] for dim in dims)
        require(result, count <= MAX_SIZE, f"argmax: got {count} elements to choose from, expected at most {MAX_SIZE}")
    return result


def reduce(
    data: Tensor, axis: Axes, keepdims: bool, fold: Callable[[Expr, list[ReduceAxis]], Expr], name: str | None = None
) -> Tensor:
    """The stage whose elements are `fold(element, axes)`."""
    dims, keep = _reduced_dims(as_tensor(data, "data"), axis), as_flag(keepdims, "keepdims")
    counters = {dim: te.reduce_axis((0, data.shape[dim]), f"k{dim}") for dim in dims}
    kept = [dim for dim in range(data.ndim) if keep or dim not in counters]

    def element(*indices: Expr) -> Expr:
        at = {**dict(zip(kept, indices, strict=True)), **counters}
        return fold(data[[at[dim] for dim in range(data.ndim)]], list(counters.values()))

    shape = [1 if dim in counters else data.shape[dim] for dim in kept]
    return te.compute(shape, element, name or f"{data.name}_red")


def _reduced_dims(data: Tensor, axis: Axes) -> list[int]:
    if axis is None:
        return list(range(data.ndim))
    if not (dims := sorted(as_axes(axis, data))):
        raise ArgumentValueError(f"axis: got {axis!r}, expected at least one axis, or None for all")
    return dims
