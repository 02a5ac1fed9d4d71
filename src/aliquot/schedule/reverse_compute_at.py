"""reverse_compute_at: each iteration of a producer's loop also computes the outputs that it has made possible.

An output belongs to the iteration that finishes the last element which it reads. The tiles of a producer partition
its domain, so every output is computed exactly once.
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.intervals import interval_without_loads
from aliquot.arith.inverse import first_reaching
from aliquot.ir.expr import ZERO, Expr, Var
from aliquot.ir.ops import clamp, maximum
from aliquot.ir.stmt import Block, For, Span, Stmt, sequence
from aliquot.schedule.checks import require_movable, require_not_vectorized, require_plain_layout
from aliquot.schedule.one_to_one import Inverse, point_reading
from aliquot.schedule.placing import nest_over
from aliquot.schedule.program import Program, RefusalError, map_blocks, spatial_axes
from aliquot.schedule.regions import LoopLevel, accesses, bounds, capacity_for, highest, lowest, whole
from aliquot.schedule.tiles import comes_in_order, tile_of


def reverse_compute_at(program: Program, block: Block, loop: For, *, keep_unit_loops: bool) -> Program:
    """Moves `block` into a producer's `loop`. The stages between the two come along."""
    require_not_vectorized(program, loop)
    inside = program.blocks_under(loop)
    if block in inside:
        raise RefusalError(f"'{block.name}' is inside it already", "choose a loop of a producer")
    between = (program.downstream(_last_writers(program, inside)) & program.upstream([block])).difference(inside)
    if not between:
        raise RefusalError(f"nothing in it is read by '{block.name}'", "choose a loop of a producer")
    moving = [each for each in program.blocks.values() if each in between]
    for each in moving:
        require_movable(program, each)
    for each in moving:
        program = _follow(program.replacing(each, None), each, loop.var, keep_unit_loops)
    return program.sorted()


def _follow(program: Program, block: Block, var: Var, keep_unit_loops: bool) -> Program:
    loops = program.down_to(program.loops[var])
    sources = []
    for source in _last_writers(program, program.producers(block)):
        if loops[-1] in program.around(source):
            for writer in program.writers(source.outputs[0]):
                require_plain_layout(writer)
            sources.append(source)
        elif loops[0] in program.around(source):
            raise RefusalError(
                f"'{block.name}' also reads '{source.name}', which is in the same nest but outside the loop",
                "choose a loop around both",
            )
    placed = replace(block, region=None, rolling_axis=None)
    try:
        plans = [ready_box(LoopLevel.of(program, loops, [source]), block, source) for source in sources]
    except RefusalError:
        if len(sources) > 1 or (inverse := point_reading(program, block, sources[0])) is None:
            raise
        nest = _over_tile(LoopLevel.of(program, loops, sources), placed, sources[0], inverse, keep_unit_loops)
        return program.replacing(loops[-1], replace(loops[-1], body=sequence([loops[-1].body, nest])))
    level, box, _ = plans[0]
    if len({_key(other, other_box) for other, other_box, _ in plans}) > 1:
        raise RefusalError(
            f"the producers of '{block.name}' finish what it reads in different iterations",
            "choose a loop further out, or use compute_at on the producers",
        )
    nest = nest_over(level, placed, box, keep_unit_loops=keep_unit_loops)
    program = program.replacing(loops[-1], replace(loops[-1], body=sequence([loops[-1].body, nest])))
    return keep_in_order(program, var, frozenset().union(*(carriers for _, _, carriers in plans)))


def _over_tile(level: LoopLevel, block: Block, source: Block, inverse: Inverse, keep_unit_loops: bool) -> Stmt:
    """`block` in loops through the producer's tile. Behind a reshape, what that makes ready is no box of its own."""
    axes, tile = spatial_axes(source), tile_of(level, source)
    box = [whole(axis.extent) for axis in axes]
    for dim, cut in tile.items():
        count = level.facts.simplify(maximum(cut.end - cut.start, 0))
        box[dim] = Span(cut.start, count, capacity_for(level.facts, count, axes[dim].extent))
    stand_in = replace(block, axes=(*axes, *(axis for axis in block.axes if axis.reduces)))

    def bound(placed: Block) -> Block:
        bindings = (*inverse(placed.bindings[: len(axes)]), *placed.bindings[len(axes) :])
        return replace(placed, axes=block.axes, bindings=bindings)

    return map_blocks(nest_over(level, stand_in, box, keep_unit_loops=keep_unit_loops), bound)


def _last_writers(program: Program, blocks: list[Block]) -> list[Block]:
    """Those of `blocks` that write their buffers last: all but the first halves of decomposed reductions."""
    return [block for block in blocks if program.writers(block.outputs[0])[-1] is block]


def _key(level: LoopLevel, box: list[Span]) -> tuple[frozenset[int], tuple[tuple[int, int], ...]]:
    conditions = frozenset(condition.serial for condition in level.conditions)
    return conditions, tuple((span.start.serial, span.count.serial) for span in box)


def ready_box(level: LoopLevel, block: Block, source: Block) -> tuple[LoopLevel, list[Span], frozenset[Var]]:
    """When and where `block` can run, as far as `source` goes, and the loops whose earlier iterations it reads."""
    axes, facts = spatial_axes(block), level.facts
    starts: dict[Var, list[Expr]] = {axis.var: [] for axis in axes}
    ends: dict[Var, list[Expr]] = {axis.var: [] for axis in axes}
    conditions: list[Expr] = []
    carriers: frozenset[Var] = frozenset()
    for dim, cut in tile_of(level, source).items():
        last, is_only = last_read(level.program, block, source, dim)
        if not is_only:
            carriers |= cut.start.variables | cut.end.variables
        used = [axis for axis in axes if axis.var in last.variables]
        if not used:
            conditions += [cut.start <= last, last < cut.end]
            continue
        axis = used[0]
        start, end = (first_reaching(facts, last, axis.var, axis.extent, value) for value in (cut.start, cut.end))
        if len(used) > 1 or start is None or end is None:
            raise RefusalError(
                f"'{block.name}' reads '{source.name}' up to `{last}` on axis {dim}, which does not rise with one axis",
                f"choose a loop that does not cut that axis, or use compute_at on '{source.name}'",
            )
        starts[axis.var].append(start)
        ends[axis.var].append(end)
    box = []
    for axis in axes:
        if not starts[axis.var]:
            box.append(whole(axis.extent))
            continue
        start = highest(facts, starts[axis.var])
        count = facts.simplify(maximum(lowest(facts, ends[axis.var]) - start, 0))
        box.append(Span(start, count, capacity_for(facts, count, axis.extent)))
    return replace(level, conditions=(*level.conditions, *conditions)), box, carriers


def last_read(program: Program, block: Block, source: Block, dim: int) -> tuple[Expr, bool]:
    """A position in `source` past which an output reads nothing, and whether it reads nothing before it either."""
    facts, extent = program.facts, spatial_axes(source)[dim].extent
    for axis in spatial_axes(block):
        facts = facts.within(axis.var, axis.extent)
    known = {axis.var for axis in spatial_axes(block)}.union(program.func.scalars)
    steps = {axis.var: axis.extent for axis in block.axes if axis.reduces}
    reads = list(accesses(block.values, source.outputs))
    highs = []
    for load, reducing in reads:
        high = bounds(facts, load.indices[dim], {**steps, **reducing})[1]
        if high is not None and high.buffers:
            high = interval_without_loads(facts, high, set(high.buffers)).high
        highs.append(high if high is not None and high.variables <= known else extent - 1)
    last = facts.simplify(clamp(highest(facts, highs), ZERO, extent - 1))
    return last, all(facts.simplify(load.indices[dim]) is last for load, _ in reads)


def keep_in_order(program: Program, var: Var, carriers: frozenset[Var]) -> Program:
    """Checks that what a window reads has been computed by the time its last element is, and keeps it so."""
    loops = program.down_to(program.loops[var])
    if carriers.isdisjoint(loop.var for loop in loops):
        return program
    # The tiles of every other block are rising functions of those of the block whose loops these are.
    leader = next(each for each in _last_writers(program, program.blocks_under(loops[-1])) if each.region is None)
    level = LoopLevel.of(program, loops, [leader])
    for dim, cut in tile_of(level, leader).items():
        if any(loop.var in carriers & cut.start.variables for loop in loops) and not comes_in_order(level, cut.start):
            raise RefusalError(
                f"a window reads earlier tiles of '{leader.name}', whose axis {dim} is not known to be run in order",
                "keep the parts of a split loop in their order",
            )
    for loop in loops:
        if loop.var in carriers:
            if loop.kind == "parallel":
                raise RefusalError(
                    f"a window reads what other iterations of the parallel loop '{loop.var.name}' store",
                    "make a loop over another axis parallel, or use compute_at on the producer",
                )
            current = program.loops[loop.var]
            program = program.replacing(current, replace(current, ordered=True))
    return program
