"""Roughly how long lowered code takes. That decides how many threads a loop is worth, and `explain` shows it."""

from __future__ import annotations

import math
from collections.abc import Iterable

from aliquot.arith.cycles import lane_bytes, operation_cycles
from aliquot.arith.facts import Facts
from aliquot.arith.ranges import range_of
from aliquot.ir.dtype import FLOAT64, INDEX, INT64
from aliquot.ir.expr import ZERO, Expr, Load, Reduce, Var
from aliquot.ir.ops import cast, const, maximum
from aliquot.ir.stmt import For, If, PrimFunc, Stmt, Store
from aliquot.ir.vector import (
    Column,
    Dot,
    Gather,
    Interleaved,
    Packed,
    Permute,
    Prefetching,
    Run,
    Shuffle,
    Splice,
    VectorLoop,
    stored_parts,
)
from aliquot.ir.visit import buffers_read, buffers_written, child_statements, substitute, walk
from aliquot.target import CHUNK_BYTES, MAX_LANES, Target

_CYCLES_PER_NANOSECOND = 3
_BYTES_PER_NANOSECOND = 25
_LONGEST_SHARE = MAX_LANES**2


def nanoseconds(loop: For, func: PrimFunc, target: Target) -> Expr:
    """A static expression: the time to compute, or to pass once over the arrays if that is longer."""
    touched, moved = buffers_read(loop) | buffers_written(loop), _number(0)
    for param in func.params:
        if param in touched and any(loop is nest for nest in (func.body, *child_statements(func.body))):
            moved += _product(param.shape) * param.dtype.bytes
    time = maximum(_cycles(loop, target) / _CYCLES_PER_NANOSECOND, moved / _BYTES_PER_NANOSECOND)
    return cast(cast(time, INT64), INDEX)


def _number(value: float) -> Expr:
    return const(float(value), FLOAT64)


def _product(extents: Iterable[Expr]) -> Expr:
    """An extent that varies counts as it is at first, or as 1 if data decides it."""
    result = _number(1)
    for extent in extents:
        first = substitute(
            extent, {var: ZERO for var in extent.variables if var.kind == "local" and var.dtype is INDEX}
        )
        result = result * cast(first, FLOAT64) if first.is_static else result
    return result


def _cycles(stmt: Stmt, target: Target) -> Expr:
    if loop := VectorLoop.of(stmt):
        return store_cycles(loop.store, target, loop.lane, loop.width)
    match stmt:
        case Store():
            return store_cycles(stmt, target)
        case For(_, extent, body):
            # Any other extent that varies is mostly that of a ring, of whose rows few are new.
            is_known = extent.is_static or range_of(Facts(), extent).high <= _LONGEST_SHARE
            return _product([extent] * is_known) * _cycles(body, target)
        case If(_, body):
            return _cycles(body, target)
    return sum((_cycles(child, target) for child in child_statements(stmt)), _number(0))


def store_cycles(store: Store, target: Target, lane: Var | None = None, width: int = 1) -> Expr:
    """A static expression for one run of a store, which is that of a vector loop if it has a `lane`."""

    def cost(node: Expr) -> float:
        return _node_cycles(node, target, width) if lane in node.variables else _scalar_cycles(node, target)

    def evaluating(values: Iterable[Expr], bound: tuple[Var, ...]) -> Expr:
        """What does not use the variables `bound` by a loop is hoisted out of it."""
        nodes = [node for node in walk(*values) if not bound or not node.variables.isdisjoint(bound)]
        folds = dict.fromkeys(node.picking(0) for node in nodes if isinstance(node, Reduce))
        inner = {var for fold in folds for var in fold.axes + fold.accumulators}
        total = _number(sum(cost(node) for node in nodes if node.variables.isdisjoint(inner)))
        for fold in (each for each in folds if each.variables.isdisjoint(inner)):
            total += _product(fold.extents) * evaluating(fold.updates, fold.axes + fold.accumulators)
        return total

    writes = zip(store.targets, store.values, strict=True)
    registers = (
        target.registers(width * len(stored_parts(value)), value.dtype.bytes) if isinstance(place, Run) else width
        for place, value in writes
    )
    return evaluating(store.values, ()) + sum(registers) * target.cycles.store


def _scalar_cycles(node: Expr, target: Target) -> float:
    if node.dtype is INDEX or node.is_static:  # Other units compute addresses meanwhile.
        return 0
    return target.cycles.load if isinstance(node, Load) else operation_cycles(node, target.cycles)


def _node_cycles(node: Expr, target: Target, width: int) -> float:
    cycles, registers = target.cycles, target.registers(width, lane_bytes(node))
    match node:
        case Run():
            return registers * cycles.load
        case Shuffle(_, _, pattern):
            return registers * (cycles.load + cycles.shuffle * math.ceil((max(pattern) + 1) / len(pattern)))
        case Permute(_, _, starts, windows):
            return windows * (len(set(starts)) * cycles.load + registers * cycles.shuffle)
        case Splice(_, _, starts):
            return len(starts) * cycles.lane
        case Column(_, _, count) if count > 1:
            return width * cycles.load / count + registers * cycles.shuffle * math.log2(CHUNK_BYTES / node.dtype.bytes)
        case Load() | Gather() | Column():
            return width * cycles.lane * (1.3 if isinstance(node, Column) or target.can_gather(node.dtype.bytes) else 3)
        case Dot():
            return registers * 2 * cycles.simple
        case Packed() | Interleaved():
            return registers * cycles.shuffle * (len(node.parts) if isinstance(node, Interleaved) else 0.5)
    return 0 if node.dtype is INDEX or isinstance(node, Prefetching) else registers * operation_cycles(node, cycles)
