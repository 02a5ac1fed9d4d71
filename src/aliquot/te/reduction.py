"""Reductions. Each is a Reduce expression, so it may stand anywhere inside a compute."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir import ops
from aliquot.ir.combiners import combine, recognise
from aliquot.ir.dtype import INT64, UINT64, DType
from aliquot.ir.expr import Binary, Combiner, Const, Expr, ExprLike, Reduce, Var
from aliquot.ir.visit import substitute, substituter
from aliquot.te.scalar import as_element, as_name, highest, lowest

_FAR = 2**40


class ReduceAxis(Var):
    """A variable that knows its domain. A reducer replaces it by a plain one that counts from 0."""

    start: Expr
    extent: Expr

    def __init__(self, name: str, start: Expr, extent: Expr) -> None:
        super().__init__(name)
        vars(self).update(start=start, extent=extent)


def reduce_axis(dom: Sequence[ExprLike], name: str = "rv") -> ReduceAxis:
    """A variable for a reducer to run from `dom[0]` up to, but without, `dom[1]`."""
    if not isinstance(dom, tuple | list) or len(dom) != 2:
        raise ArgumentTypeError(f"dom: got {dom!r}, expected a pair (start, stop)")
    start, stop = map(ops.as_index, dom)
    if any(bound.buffers and bound.dtype in (INT64, UINT64) for bound in map(ops.as_expr, dom)):
        # 64 bits of data leave an index no room to grow. Far outside any tensor, all places are as bad as each other.
        first, last = (ops.clamp(bound, -_FAR, _FAR) for bound in (start, stop))
        return ReduceAxis(as_name(name), first, ops.select(start < stop, ops.maximum(last - first, 1), 0))
    extent = stop - start
    if isinstance(extent, Const) and extent.value < 0:
        raise ArgumentValueError(f"dom: got ({start}, {stop}), expected a stop that is not before the start")
    return ReduceAxis(as_name(name), start, extent)


@dataclass(frozen=True)
class Reducer:
    """Folds a value over axes, as in `sum(x[k], axis=k)`, or combines its operands, as in `max(a, b)`."""

    combine: Callable[[Any, Any], Any]
    identity: Callable[..., Any]
    name: str
    combiner: Combiner = ()
    """How partial results merge. It is given only where it cannot be recognised from `combine`."""

    def __call__(self, expr: Any, *operands: Any, axis: Any = None, where: Any = None, init: Any = None) -> Any:
        """`expr` reduced over `axis`, or else combined with `operands`.

        A tuple of values gives a tuple. Steps are skipped unless `where` holds; `init` replaces the identity.
        """
        if axis is None and 1 <= len(operands) <= 3 and _is_axis_of(operands[0], expr):
            axis, where, init = (*operands, *(where, init)[len(operands) - 1 :])
        elif operands and axis is None and where is None and init is None:
            return functools.reduce(self.combine, operands, expr)
        elif operands or axis is None:
            raise ArgumentTypeError(
                f"{self.name} takes one value and axis=te.reduce_axis(...), or else several values and no keyword"
            )
        several = isinstance(expr, tuple | list)
        fold = self._fold(tuple(map(as_element, _as_tuple(expr))), several, _as_axes(axis), where, init)
        return tuple(map(fold.picking, range(len(fold.accumulators)))) if several else fold

    def _fold(self, values: tuple[Expr, ...], several: bool, axes: list[ReduceAxis], where: Any, init: Any) -> Reduce:
        dtypes = [value.dtype for value in values]
        states = tuple(Var("acc", dtype) for dtype in dtypes)
        if init is None:
            inits = _one_each(self.identity(*dtypes), dtypes, "fidentity")
        else:
            inits = _one_each(init, dtypes, "init")
        terms = tuple(Var("term", dtype) for dtype in dtypes)

        def combined(operands: tuple[Expr, ...]) -> tuple[Expr, ...]:
            result = self.combine(states, operands) if several else self.combine(states[0], operands[0])
            return tuple(map(_in_any_order, states, _one_each(result, dtypes, "fcombine")))

        updates, combiner = combined(values), self.combiner or recognise(states, combined(terms))
        if where is not None:
            updates = tuple(ops.select(where, new, old) for new, old in zip(updates, states, strict=True))

        counters = tuple(Var(axis.name) for axis in axes)
        positions: dict[Var, Expr] = {}
        extents = []
        for axis, counter in zip(axes, counters, strict=True):  # An axis's domain may use those before it.
            extents.append(substitute(axis.extent, positions))
            positions[axis] = counter + substitute(axis.start, positions)
        return Reduce(counters, tuple(extents), states, inits, tuple(map(substituter(positions), updates)), 0, combiner)


def _in_any_order(state: Var, update: Expr) -> Expr:
    """`update`, but a least or greatest float does not depend on which of two zeros came first."""
    if isinstance(update, Binary) and update.op in ("min", "max") and (update.a is state or update.b is state):
        return combine(update.op, update.a, update.b)
    return update


def _is_axis_of(operand: Any, expr: Any) -> bool:
    """Whether `operand`, given by position, is the axis to reduce `expr` over.

    TVM allows `max(x[k], k)` for `axis=k`. But `min(n - 1, k)`, whose value does not use k, is a clamp.
    """
    if isinstance(operand, ReduceAxis):
        return any(isinstance(value, Expr) and operand in value.variables for value in _as_tuple(expr))
    return isinstance(operand, list | tuple)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def _as_axes(axis: Any) -> list[ReduceAxis]:
    axes = list(_as_tuple(axis))
    if not all(isinstance(each, ReduceAxis) for each in axes):
        raise ArgumentTypeError(f"axis: got {axis!r}, expected what te.reduce_axis returns, or a list of such")
    if len(set(axes)) != len(axes):
        raise ArgumentValueError(f"axis: got {axis!r}, expected each axis once")
    return axes


def _one_each(result: Any, dtypes: list[DType], source: str) -> tuple[Expr, ...]:
    values = _as_tuple(result)
    if len(values) != len(dtypes):
        raise ArgumentValueError(f"{source}: got {len(values)} values, expected {len(dtypes)}, as many as are reduced")
    return tuple(ops.cast(value, dtype) for value, dtype in zip(values, dtypes, strict=True))


def comm_reducer(fcombine: Callable[[Any, Any], Any], fidentity: Callable[..., Any], name: str = "reduce") -> Reducer:
    """A reducer that starts at `fidentity(*dtypes)` and steps by `fcombine(state, value)`, in the axes' order."""
    for argument, function in (("fcombine", fcombine), ("fidentity", fidentity)):
        if not callable(function):
            raise ArgumentTypeError(f"{argument}: got {function!r}, expected a function")
    return Reducer(fcombine, fidentity, as_name(name))


sum = comm_reducer(lambda a, b: ops.operate("+", a, b), lambda dtype: ops.const(0, dtype), "sum")
min = comm_reducer(ops.minimum, highest, "min")
max = comm_reducer(ops.maximum, lowest, "max")
