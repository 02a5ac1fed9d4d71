"""Running scheduled or lowered statements in their own order, for the interpreter.

The iterations of a vectorized loop are independent, so they are run at once: its variable holds an array of lanes.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from aliquot.ir.evaluate import Array, Evaluator
from aliquot.ir.expr import Buffer, Expr, Load, Reduce, Select, Var
from aliquot.ir.stmt import Block, For, If, Let, Seq, Stmt, Store
from aliquot.ir.vector import Run, VectorLoop, stored_parts
from aliquot.ir.vector_values import VectorEvaluator
from aliquot.ir.visit import walk

Variables: TypeAlias = Mapping[Var, Any]
"""Each holds one number, or one for each lane that is running."""

_Key = TypeVar("_Key")


def step(stmt: Stmt, variables: Variables, memory: dict[Buffer, Array]) -> None:
    """Runs `stmt`. An access outside a buffer is an IndexError."""

    def values_of(*exprs: Expr) -> list[Array]:
        return StrictEvaluator.run(exprs, variables, memory)

    def step_where(condition: Array, body: Stmt | None, inner: Variables) -> None:
        if body is not None and condition.any():
            step(body, _only(condition, inner), memory)

    if (loop := VectorLoop.of(stmt)) and _has_vector_nodes(loop.store):
        lanes = np.arange(min(loop.width, int(values_of(loop.count)[0])))
        return _store_vectors(loop.store, {**variables, loop.lane: lanes}, lanes, memory)
    match stmt:
        case Seq(body):
            for each in body:
                step(each, variables, memory)
        case For(var, extent, body, "vectorized"):
            lanes = np.arange(int(values_of(extent)[0]))
            step_where(lanes >= 0, body, {**variables, var: lanes})
        case For(var, extent, body):
            (count,) = values_of(extent)
            for iteration in range(int(count.max())):
                step_where(iteration < count, body, {**variables, var: iteration})
        case If(condition, body, otherwise):
            (holds,) = values_of(condition)
            step_where(holds, body, variables)
            step_where(~holds, otherwise, variables)
        case Let(var, value, body):
            step(body, {**variables, var: values_of(value)[0].copy()}, memory)
        case Block() if (runs := values_of(stmt.predicate)[0]).any():
            variables = _only(runs, variables)
            point = dict(zip((axis.var for axis in stmt.axes), values_of(*stmt.bindings), strict=True))
            is_first = np.asarray(sum(point[axis.var] != 0 for axis in stmt.axes if axis.reduces) == 0)
            step_where(is_first, stmt.init, {**variables, **point})
            step(stmt.body, {**variables, **point}, memory)
        case Store(targets, values):
            places = [position_in(memory[each.buffer], values_of(*each.indices), each) for each in targets]
            for target, place, result in zip(
                targets, places, [each.copy() for each in values_of(*values)], strict=True
            ):
                *indices, result = np.broadcast_arrays(*place, result)
                memory[target.buffer][tuple(indices)] = result


def _only(lanes: Array, values: Mapping[_Key, Any]) -> dict[_Key, Any]:
    """The values in the lanes where the condition `lanes` holds."""
    if lanes.all():
        return dict(values)
    return {key: value[lanes] if np.ndim(value) else value for key, value in values.items()}


@functools.lru_cache(maxsize=256)
def _has_vector_nodes(store: Store) -> bool:
    return any(type(node).__module__ == Run.__module__ for node in walk(*store.targets, *store.values))


def _store_vectors(store: Store, variables: Variables, lanes: Array, memory: dict[Buffer, Array]) -> None:
    """As in generated code, both arms of a Select are evaluated, and a read may pass the end of its row."""
    if not lanes.size:
        return
    evaluator, writes = VectorEvaluator.over(variables, memory), []
    with np.errstate(all="ignore"):
        for target, value in zip(store.targets, store.values, strict=True):
            parts = stored_parts(value)
            first = evaluator.offset(target.buffer, target.indices) + lanes * len(parts) * isinstance(target, Run)
            writes += [(target.buffer, first + number, evaluator(part).copy()) for number, part in enumerate(parts)]
    for buffer, positions, values in writes:
        if positions.min() < 0 or positions.max() >= memory[buffer].size:
            raise IndexError(f"a vector is stored at {positions.min()}..{positions.max()}, outside {buffer.name}")
        memory[buffer].reshape(-1)[positions] = values


class StrictEvaluator(VectorEvaluator):
    """Evaluates an arm of a Select only in the lanes that choose it, so every read must be inside its buffer."""

    def compute(self, expr: Expr) -> Any:
        match expr:
            case Select(condition, if_true, if_false):
                holds = self(condition)
                if holds.all() or not holds.any():
                    return self(if_true if holds.all() else if_false)
                result = np.empty(holds.shape, expr.dtype.numpy)
                for lanes, arm in ((holds, if_true), (~holds, if_false)):
                    result[lanes] = StrictEvaluator(_only(lanes, self.known), self.memory)(arm)
                return result
            case Load(buffer, indices):
                array = self.contents(buffer)
                return array[position_in(array, list(map(self, indices)), expr)]
            case Reduce(_, extents) if any(np.ndim(self.known.get(var, 0)) for n in extents for var in n.variables):
                return Evaluator(dict(self.known), self.memory)(expr)  # Lanes that are done go on reading.
        return super().compute(expr)


def position_in(array: Array, indices: list[Array], access: Load) -> tuple[Array, ...]:
    for index, length in zip(indices, array.shape, strict=True):
        if index.min() < 0 or index.max() >= length:
            position = [each.tolist() for each in indices]
            raise IndexError(f"`{access}` is at {position}, outside the shape {list(array.shape)}")
    return tuple(indices)
