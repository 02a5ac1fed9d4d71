"""compute_at: each iteration of a consumer's loop computes just what it reads of a producer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import ONE, Expr, Var
from aliquot.ir.ops import ceil_div, constant_value, minimum, select
from aliquot.ir.stmt import Block, For, Span, sequence
from aliquot.schedule.checks import require_intermediate, require_not_vectorized, require_relocatable
from aliquot.schedule.placing import nest_over
from aliquot.schedule.program import Program, RefusalError, spatial_axes
from aliquot.schedule.regions import LoopLevel, most_groups, needed_region


def compute_at(
    program: Program, block: Block, loop: For, align: Mapping[int, int], *, keep_unit_loops: bool
) -> tuple[Program, list[str]]:
    """Moves `block` into `loop`, and gives the names of the blocks that moved.

    These are `block`, the stages between it and `loop`, and their dependants.
    """
    _check_alignment(block, align)
    require_not_vectorized(program, loop)
    stages = _stages_up_to(program, block, loop)
    moving = _with_dependants(program, stages)
    for each in moving:
        require_intermediate(program, each)
        require_relocatable(program, each)
        _require_finished_producers(program, each, moving)
    arriving = [buffer for each in moving for buffer in each.outputs]
    homes = {each: {outer.var for outer in program.home(each)[-1:]} for each in moving if each not in stages}
    for each in moving:
        program = program.replacing(each, None)
    for each in reversed(moving):
        loops = program.down_to(program.loops[loop.var])
        if each in stages:
            fresh, groups = replace(each, rolling_axis=None), align if each is block else {}
        else:
            loops = _new_home(program, each, loops, homes[each])
            fresh, groups = each, {dim: span.group for dim, span in enumerate(each.region or ()) if span.group > 1}
        level = LoopLevel.of(program, loops, program.consumers(each), arriving)
        program = _place(level, fresh, groups, keep_unit_loops)
    return program.sorted(), [each.name for each in moving]


def _check_alignment(block: Block, align: Mapping[int, int]) -> None:
    rank = len(spatial_axes(block))
    for dim, size in align.items():
        if not 0 <= dim < rank or not 1 <= size <= 1 << 16:
            raise RefusalError(
                f"align has {dim}: {size}", f"map axes from 0 to {rank - 1} to group sizes from 1 to {1 << 16}"
            )


def _require_finished_producers(program: Program, block: Block, moving: list[Block]) -> None:
    """A script may put a block with a region in the loops of a producer that has none, and so does not move along."""
    for producer in program.producers(block):
        if producer not in moving and program.common_loops([producer, block]):
            raise RefusalError(
                f"'{block.name}' runs in step with '{producer.name}', which stays where it is",
                f"give '{producer.name}' loops of its own",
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


def _with_dependants(program: Program, stages: list[Block]) -> list[Block]:
    """`stages`, and the producers that compute only what those read where they are now, and so need new regions."""
    found = set(stages)
    for block in reversed(program.blocks.values()):
        if block in found:
            found.update(producer for producer in program.producers(block) if producer.region is not None)
    return [block for block in program.blocks.values() if block in found]


def _new_home(program: Program, block: Block, loops: tuple[For, ...], old: set[Var]) -> tuple[For, ...]:
    """The loops to put `block` in: down to its old one if that holds all its consumers, else all of `loops` that do."""
    shared = program.common_loops(program.consumers(block))[: len(loops)]
    if not shared:
        raise RefusalError(
            f"'{block.name}' is computed for this block and for others that stay behind",
            "place each consumer before its producers",
        )
    return next((shared[: depth + 1] for depth, loop in enumerate(shared) if loop.var in old), shared)


def _place(level: LoopLevel, block: Block, align: Mapping[int, int], keep_unit_loops: bool) -> Program:
    program = level.program
    consumers = program.consumers(block)
    region = needed_region(level, block, consumers)
    for dim, size in align.items():
        region[dim] = _aligned(level.facts, region[dim], size, spatial_axes(block)[dim].extent)
    nest = nest_over(level, replace(block, region=tuple(region)), region, keep_unit_loops=keep_unit_loops)
    first_reader = program.nest_of(consumers[0], len(level.loops))
    return program.replacing(first_reader, sequence([nest, first_reader]))


def _aligned(facts: Facts, span: Span, size: int, extent: Expr) -> Span:
    """The least span of whole groups that holds `span`. Its last group may pass the end of the axis."""
    first = facts.simplify(span.start // size)
    groups = ceil_div(span.start + span.count, size) - first
    if not facts.proves(span.count >= 1):
        groups = select(span.count >= 1, groups, 0)
    most = most_groups(facts, span, size)
    if constant_value(most) is None or constant_value(extent) is not None:
        most = minimum(most, ceil_div(extent, size))
    return Span(
        first * size, facts.simplify(groups) * size, facts.simplify(most) * size, span.loose and most is not ONE, size
    )
