"""compute_at: each iteration of a consumer's loop computes just what it reads of a producer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import ZERO, Buffer, Expr
from aliquot.ir.ops import ceil_div, constant_value, minimum, select
from aliquot.ir.stmt import Block, For, Span, sequence, statements_of
from aliquot.schedule.checks import require_intermediate, require_movable, require_not_vectorized
from aliquot.schedule.placing import nest_over
from aliquot.schedule.program import Program, RefusalError, spatial_axes
from aliquot.schedule.regions import Level, needed_region


def compute_at(
    program: Program, block: Block, loop: For, align: Mapping[int, int], *, keep_unit_loops: bool
) -> tuple[Program, list[str]]:
    """Gives the names of the blocks that moved: `block`, and the stages between it and `loop`."""
    _check_alignment(block, align)
    require_not_vectorized(program, loop)
    moving = _stages_up_to(program, block, loop)
    for each in moving:
        require_intermediate(program, each)
        require_movable(program, each)
    arriving = [buffer for each in moving for buffer in each.outputs]
    for each in reversed(moving):
        program = _place(
            program, each, program.loops[loop.var], align if each is block else {}, arriving, keep_unit_loops
        )
    return program.sorted(), [each.name for each in moving]


def _check_alignment(block: Block, align: Mapping[int, int]) -> None:
    rank = len(spatial_axes(block))
    for dim, size in align.items():
        if not 0 <= dim < rank or not 1 <= size <= 1 << 16:
            raise RefusalError(
                f"align has {dim}: {size}", f"map axes from 0 to {rank - 1} to group sizes from 1 to {1 << 16}"
            )


def _stages_up_to(program: Program, block: Block, loop: For) -> list[Block]:
    """`block` and the stages through which it feeds `loop`, in program order."""
    inside = program.blocks_under(loop)
    if loop in program.around(block)[len(program.home(block)) :]:
        raise RefusalError(f"it is one of the loops of '{block.name}' itself", "choose a loop of a consumer")
    between = program.downstream([block]) & program.upstream(each for each in inside if each is not block)
    if not between:
        raise RefusalError(f"nothing in it reads '{block.name}'", "choose a loop of a consumer")
    moving = [each for each in program.blocks.values() if each is block or (each in between and each not in inside)]
    for each in moving:
        for consumer in program.consumers(each):
            if consumer not in inside and consumer not in moving:
                raise RefusalError(
                    f"'{consumer.name}' reads '{each.name}' outside the loop",
                    f"bring '{consumer.name}' into the loop first, or choose a loop around all the consumers",
                )
    return moving


def _place(
    program: Program, block: Block, loop: For, align: Mapping[int, int], arriving: list[Buffer], keep_unit_loops: bool
) -> Program:
    program = program.replacing(block, None)
    loop = program.loops[loop.var]
    consumers = program.consumers(block)
    level = Level.of(program, program.down_to(loop), consumers, arriving)
    region = needed_region(level, block, consumers)
    for dim, size in align.items():
        region[dim] = _in_groups(level.facts, region[dim], size, spatial_axes(block)[dim].extent)
    placed = replace(block, region=tuple(region), rolling_axis=None)
    nest = nest_over(level, placed, region, keep_unit_loops=keep_unit_loops)
    body = statements_of(loop.body)
    position = body.index(program.nest_of(consumers[0], len(level.loops)))
    return program.replacing(loop, replace(loop, body=sequence([*body[:position], nest, *body[position:]])))


def _in_groups(facts: Facts, span: Span, size: int, extent: Expr) -> Span:
    """The least span of whole groups that holds `span`. Its last group may pass the end of the axis."""
    first = facts.simplify(span.start // size)
    groups = ceil_div(span.start + span.count, size) - first
    if not facts.proves(span.count >= 1):
        groups = select(span.count >= 1, groups, 0)
    slack = 0 if facts.simplify(span.start % size) is ZERO else size - 1
    most = ceil_div(span.capacity + slack, size)
    if constant_value(most) is None or constant_value(extent) is not None:
        most = minimum(most, ceil_div(extent, size))
    return Span(first * size, facts.simplify(groups) * size, facts.simplify(most) * size, span.loose, size)
