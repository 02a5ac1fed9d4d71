"""Giving a block new loops that run through a box, and a place among the statements of the loop around them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from aliquot.ir.expr import ONE, ZERO, Expr, Var
from aliquot.ir.ops import all_of, constant_value
from aliquot.ir.stmt import Block, For, Span, Stmt, loop_nest, sequence, statements_of
from aliquot.ir.visit import buffers_read, buffers_written
from aliquot.schedule.program import Program, RefusalError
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


def at_index(program: Program, block: Block, loop: For, index: int) -> Program:
    """Makes the block's nest statement number `index` of `loop`. -1 is the last place that is valid, -2 the first."""
    nest = program.nest_of(block, len(program.down_to(loop)))
    others = [each for each in statements_of(loop.body) if each is not nest]
    now, read, written = statements_of(loop.body).index(nest), buffers_read(nest), buffers_written(nest)
    first = max((at + 1 for at in range(now) if buffers_written(others[at]) & (read | written)), default=0)
    using = (at for at in range(now, len(others)) if (buffers_read(others[at]) | buffers_written(others[at])) & written)
    last = min(using, default=len(others))
    position = {-1: last, -2: first}.get(index, index)
    if not first <= position <= last:
        raise RefusalError(
            f"index {index} is not after its producers and before its consumers", f"give {first} to {last}, -1 or -2"
        )
    return program.replacing(loop, replace(loop, body=sequence([*others[:position], nest, *others[position:]])))
