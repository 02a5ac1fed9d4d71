"""Giving a block new loops that run through a box."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from aliquot.ir.expr import ONE, ZERO, Expr, Var
from aliquot.ir.ops import all_of, constant_value
from aliquot.ir.stmt import Block, Span, Stmt, loop_nest
from aliquot.schedule.regions import LoopLevel, whole


def nest_over(level: LoopLevel, block: Block, box: Sequence[Span], *, keep_unit_loops: bool) -> Stmt:
    """`block` in a loop for each axis, run where the conditions of `level` hold.

    A loop whose count varies under a constant bound runs up to the bound, so that it can be unrolled or vectorized.
    """
    facts, spans = level.facts, iter(box)
    loops: list[tuple[Var, Expr]] = []
    bindings, conditions = [], list(level.conditions)
    for number, axis in enumerate(block.axes):
        span = whole(axis.extent) if axis.reduces else next(spans)
        padded = constant_value(span.capacity) is not None and not span.count.is_static
        extent = span.capacity if padded else span.count
        position: Expr = ZERO
        inside = facts
        if extent is not ONE or keep_unit_loops or axis.reduces:
            position = var = Var(f"ax{number}")
            loops.append((var, extent))
            inside = facts.within(var, extent)
        bindings.append(span.start + position)
        limits = [position // span.group < facts.simplify(span.count // span.group)] if padded else []
        if facts.simplify(axis.extent % span.group) is not ZERO:
            limits.append(bindings[-1] < axis.extent)
        conditions += [limit for limit in limits if not inside.proves(limit)]
    return loop_nest(loops, replace(block, bindings=tuple(bindings), predicate=all_of(conditions)))
