"""Roughly how long a loop takes, which decides how many threads it is worth."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from aliquot.ir.dtype import FLOAT64, INDEX, INT64
from aliquot.ir.expr import Expr, Reduce
from aliquot.ir.ops import cast, const, maximum
from aliquot.ir.stmt import For, If, PrimFunc, Stmt, Store
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import buffers_read, buffers_written, child_statements, walk
from aliquot.target import Target

_INSTRUCTIONS_PER_NANOSECOND = 6
_BYTES_PER_NANOSECOND = 25


def nanoseconds(loop: For, func: PrimFunc, target: Target) -> Expr:
    """A static expression: the time to compute, or to pass once over the arrays if that is longer."""
    touched, moved = buffers_read(loop) | buffers_written(loop), _number(0)
    for param in func.params:
        if param in touched and any(loop is nest for nest in (func.body, *child_statements(func.body))):
            moved += _product(param.shape) * param.dtype.bytes
    time = maximum(_instructions(loop, target) / _INSTRUCTIONS_PER_NANOSECOND, moved / _BYTES_PER_NANOSECOND)
    return cast(cast(time, INT64), INDEX)


def _number(value: float) -> Expr:
    return const(float(value), FLOAT64)


def _product(extents: Iterable[Expr]) -> Expr:
    """An extent that varies is mostly that of a ring's new rows, so it counts as 1."""
    result = _number(1)
    for extent in extents:
        result = result * cast(extent, FLOAT64) if extent.is_static else result
    return result


def _instructions(stmt: Stmt, target: Target) -> Expr:
    if loop := VectorLoop.of(stmt):

        def registers(node: Expr) -> float:
            return max(1, loop.width * node.dtype.bytes / target.vector_bytes) * (loop.lane in node.variables)

        return _evaluating(loop.store.values, registers)
    match stmt:
        case Store(_, values):
            return _evaluating(values, lambda node: 0.5)
        case For(_, extent, body):
            return _product([extent]) * _instructions(body, target)
        case If(_, body):
            return _instructions(body, target)
    return sum((_instructions(child, target) for child in child_statements(stmt)), _number(0))


def _evaluating(values: tuple[Expr, ...], cost: Callable[[Expr], float]) -> Expr:
    nodes = walk(*values)
    total = _number(1 + sum(map(cost, nodes)))
    for node in dict.fromkeys(node.picking(0) for node in nodes if isinstance(node, Reduce)):
        total += (_product(node.extents) - 1) * sum(map(cost, walk(*node.updates)))
    return total
