"""Specialising a function for the sizes of one call.

A variant stage picks between two tensors by a condition on sizes, such as which axis a library resizes first.
Once the condition is decided it becomes an assumption, and only the chosen chain of stages is left.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from aliquot.compiler.short_reductions import fix_short_reductions
from aliquot.ir.expr import Buffer, Expr, Load, Select
from aliquot.ir.ops import invert
from aliquot.ir.stmt import Block, PrimFunc, Stmt, sequence, statements_of
from aliquot.ir.visit import (
    blocks_in,
    buffers_read,
    buffers_written,
    map_expressions,
    map_statements,
    rewriter,
)


def specialise(func: PrimFunc, holds: Callable[[Expr], bool]) -> PrimFunc:
    """An unscheduled `func` without its variant stages. `holds` decides their conditions."""
    # Going from the last stage backwards, no question is asked about a chain that is then dropped.
    while found := next(filter(None, map(_as_variant, reversed(blocks_in(func.body)))), None):
        block, choice = found
        taken = holds(choice.condition)
        assumption = choice.condition if taken else invert(choice.condition)
        copy = replace(block, body=replace(block.body, values=(choice.if_true if taken else choice.if_false,)))
        assumptions = tuple(dict.fromkeys([*func.assumptions, assumption]))
        func = replace(func, body=_replace_block(func.body, block, copy), assumptions=assumptions)
        func = _drop_copy(_drop_dead_stages(func), copy)
    return fix_short_reductions(func, holds)


def _as_variant(block: Block) -> tuple[Block, Select] | None:
    match block.body.values:
        case (Select(condition, Load(), Load()) as choice,) if condition.is_static and block.init is None:
            return block, choice
    return None


def _replace_block(stmt: Stmt, old: Block, new: Block) -> Stmt:
    return new if stmt is old else map_statements(stmt, lambda child: _replace_block(child, old, new))


def _with_stages(func: PrimFunc, stages: Sequence[Stmt]) -> PrimFunc:
    body = sequence(stages)
    written = buffers_written(body)
    return replace(func, body=body, buffers=tuple(buffer for buffer in func.buffers if buffer in written))


def _drop_dead_stages(func: PrimFunc) -> PrimFunc:
    needed, live = set(func.params), []
    for stage in reversed(statements_of(func.body)):
        if not needed.isdisjoint(buffers_written(stage)):
            needed |= buffers_read(stage)
            live.append(stage)
    return _with_stages(func, live[::-1])


def _drop_copy(func: PrimFunc, copy: Block) -> PrimFunc:
    """Where `copy` is a whole intermediate's only reader, the stage that fills that takes its place and its name."""
    (target,), (source,) = copy.body.targets, copy.body.values
    assert isinstance(source, Load)
    stages = [stage for stage in statements_of(func.body) if copy not in blocks_in(stage)]
    producers = [block for stage in stages for block in blocks_in(stage) if source.buffer in block.outputs]
    if (
        source.buffer not in func.buffers
        or not _identical((*source.indices, *source.buffer.shape), (*target.indices, *target.buffer.shape))
        or any(source.buffer in buffers_read(stage) - buffers_written(stage) for stage in stages)
    ):
        return func
    stages = [_replace_block(stage, producers[0], replace(producers[0], name=copy.name)) for stage in stages]
    merged = target.buffer
    if merged not in func.params:
        merged = replace(merged, value_range=source.buffer.value_range)  # The tighter of the two.
    func = replace(func, buffers=tuple(merged if each is target.buffer else each for each in func.buffers))
    rename = _renamer({source.buffer: merged, target.buffer: merged})
    return _with_stages(func, [map_expressions(stage, rename) for stage in stages])


def _identical(a: Sequence[Expr], b: Sequence[Expr]) -> bool:
    return len(a) == len(b) and all(x is y for x, y in zip(a, b, strict=True))


def _renamer(buffers: dict[Buffer, Buffer]) -> Callable[[Expr], Expr]:
    return rewriter(
        lambda node: (
            Load(buffers[node.buffer], node.indices) if isinstance(node, Load) and node.buffer in buffers else None
        )
    )
