"""Taking over loops that no Schedule made, as a script's are. They must be proved to compute what their blocks define.

The primitives and the lowering count on what is proved here, and on the regions that are found:

- A block visits each point of its domain once, or else of a box in each iteration of a consumer's loop.
- A reduction takes all its steps, after its init and before anything reads the total.
- What a block reads was stored in the same iteration of the loops that it shares with the producer. The exception is a
  block that stands where `reverse_compute_at` would put it.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from aliquot.ir.combiners import commutes
from aliquot.ir.dtype import MAX_RANK
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import FALSE, ONE, TRUE, ZERO, Const, Expr, Var
from aliquot.ir.interpreter import grid
from aliquot.ir.ops import all_of, ceil_div, conjuncts, flat_position
from aliquot.ir.stmt import Block, For, Span
from aliquot.ir.visit import buffers_written, own_expressions, substitute, substituter
from aliquot.schedule.boxes import Box, box_of, region_of
from aliquot.schedule.claims import MOST_POINTS_TRIED, holds
from aliquot.schedule.program import (
    Program,
    RefusalError,
    is_reduced_over,
    reducing_bindings,
    spatial_axes,
    spatial_bindings,
)
from aliquot.schedule.regions import LoopLevel, accesses, needed_region
from aliquot.schedule.reverse_compute_at import keep_in_order, ready_box
from aliquot.schedule.rolling import rolling_buffer
from aliquot.schedule.tiles import Cut, comes_in_order

_USE_A_SCHEDULE = "write each block in plain loops of its own, and arrange them with a Schedule"


class BlockRefusalError(RefusalError):
    """A refusal that is about one block."""

    def __init__(self, block: Block, cause: str, remedy: str = _USE_A_SCHEDULE) -> None:
        super().__init__(cause, remedy)
        self.name = block.name


def adopt(program: Program, rings: Mapping[str, tuple[int, int]]) -> Program:
    """`program`, whose loops are all serial, with its regions. `rings` has the axis and the group of rolling blocks.

    Each block stores at its spatial axes, after its producers, and is its buffers' only writer but for an init block.
    """
    for block in program.blocks.values():
        require_in_domain(program, block)
        if block.init is not None:
            _require_first_step_first(program, block)
        _require_finished_tables(program, block)
    results = [block for block in program.blocks.values() if program.writers(block.outputs[0])[-1] is block]
    complete = {block.name for block in results if _covers_domain(program, block)}
    for block in results:
        _require_started(program, block, is_complete=block.name in complete)
    plain, looking_back = program, set[str]()
    for block in reversed(results):
        late = {each.name for each in program.consumers(block) if not _reads_this_iteration(program, each, block.name)}
        looking_back |= late
        program = program if late else _with_region(program, block.name)
    # The loops around a block that follows its producers are theirs, so there a block that is whole has no region.
    unplaced = {each.name for each in results if program.blocks[each.name].region is None} - complete
    for name in (each for each in looking_back | unplaced if plain.around(plain.blocks[each])):
        for each in plain.blocks_under(plain.around(plain.blocks[name])[0]):
            if each.name in complete and each.name not in rings:
                program = _without_region(program, each.name)
    for name in plain.blocks:
        if name in looking_back or (name not in complete and plain.blocks[name] in results):
            program = _following_its_producers(program, name, complete, looking_back)
    for name in plain.blocks:
        program = _keeping_its_steps(program, program.blocks[name])
    for name, (axis, group) in rings.items():
        program = _with_ring(program, program.blocks[name], axis, group)
    return program


def _ranges(loops: Iterable[For]) -> dict[Var, Expr]:
    return {loop.var: loop.extent for loop in loops}


def _inside(points: Iterable[Expr], cuts: Iterable[Cut]) -> Expr:
    return all_of((cut.start <= point) & (point < cut.end) for point, cut in zip(points, cuts, strict=True))


def _spatial_cuts(block: Block, box: Box) -> list[Cut]:
    return [cut for axis, cut in zip(block.axes, box.cuts, strict=True) if not axis.reduces]


def require_in_domain(program: Program, block: Block) -> None:
    loops = program.around(block)
    for axis, binding in zip(block.axes, block.bindings, strict=True):
        if not holds(program, _inside([binding], [Cut(ZERO, axis.extent)]), _ranges(loops), [block.predicate]):
            raise BlockRefusalError(
                block,
                f"the axis {axis.var} of '{block.name}' has {axis.extent} values, and `{binding}` may be none of them",
                "correct the extent, or skip those iterations with T.where",
            )
    for loop in loops:
        is_spatial = any(loop.var in binding.variables for binding in spatial_bindings(block))
        if is_spatial and loop.extent is not ONE and is_reduced_over(block, loop):
            raise BlockRefusalError(
                block, f"loop '{loop.var}' moves both a spatial and a reducing axis", "give each kind its own loops"
            )


def _require_finished_tables(program: Program, block: Block) -> None:
    """Loops and conditions may be looked up in a table, but only in one that an earlier nest has filled."""
    names = list(program.blocks)
    read = {
        buffer for each in (*program.around(block), block) for expr in own_expressions(each) for buffer in expr.buffers
    }
    for writer in (each for each in program.blocks.values() if not read.isdisjoint(each.outputs)):
        if names.index(writer.name) >= names.index(block.name) or program.common_loops([writer, block]):
            raise BlockRefusalError(block, f"the loops of '{block.name}' depend on '{writer.name}' before it is done")


def _finished_box(program: Program, block: Block, depth: int) -> Box | None:
    """The box of `block` at `depth`, if each reduction in it runs from its first step to its last."""
    if (box := box_of(program, block, depth)) is None:
        return None
    steps = ((axis, cut) for axis, cut in zip(block.axes, box.cuts, strict=True) if axis.reduces)
    is_whole = all_of((cut.start <= 0) & (axis.extent <= cut.end) for axis, cut in steps)
    outer = program.around(block)[:depth]
    if any(loop.extent is not ONE and is_reduced_over(block, loop) for loop in outer):
        return None
    return box if holds(program, is_whole, _ranges(outer), box.conditions) else None


def _covers_domain(program: Program, block: Block) -> bool:
    if (box := box_of(program, block, 0)) is None:
        return _counts_one_visit_each(program.around(block), block)
    ends = ((cut.start <= 0) & (axis.extent <= cut.end) for axis, cut in zip(block.axes, box.cuts, strict=True))
    return holds(program, all_of([*box.conditions, *ends]), {})


def _counts_one_visit_each(loops: Sequence[For], block: Block) -> bool:
    """Where loops are too tangled to undo, but short and of constant extents, their iterations are counted."""
    extents = [loop.extent for loop in loops] + [axis.extent for axis in block.axes]
    formulas = (block.predicate, *block.bindings)
    if not all(isinstance(each, Const) and each.value >= 1 for each in extents):
        return False
    lengths, shape = {loop.var: int(loop.extent) for loop in loops}, [int(axis.extent) for axis in block.axes]
    if any(each.buffers or not each.variables <= lengths.keys() for each in formulas) or len(loops) > MAX_RANK:
        return False
    if not math.prod(shape) <= math.prod(lengths.values()) <= MOST_POINTS_TRIED:
        return False
    place = flat_position(block.bindings, [axis.extent for axis in block.axes])
    runs, places = (
        np.broadcast_to(evaluate(each, grid(lengths)), [*lengths.values()]) for each in (block.predicate, place)
    )
    return bool((np.bincount(places[runs], minlength=math.prod(shape)) == 1).all())


def _require_first_step_first(program: Program, block: Block) -> None:
    """The init runs where the reducing axes are 0, which must therefore be where the reducing loops begin."""
    loops = program.around(block)
    at_start = substituter({loop.var: ZERO for loop in loops if is_reduced_over(block, loop)})
    is_first = all_of(at_start(binding).equal(0) for binding in reducing_bindings(block))
    begins = (at_start(each) for each in conjuncts(block.predicate) if at_start(each) is not each)
    if not holds(program, is_first & all_of(begins), _ranges(loops), [block.predicate]):
        raise BlockRefusalError(block, f"the reducing loops of '{block.name}' do not begin with its first step")


def _require_started(program: Program, update: Block, *, is_complete: bool) -> None:
    """An init block must start exactly the totals that its update goes on to finish."""
    init = program.writers(update.outputs[0])[0]
    if init is update or (is_complete and _has_same_loops(program, init, update)):
        return
    depth = len(program.common_loops([init, update]))
    for one, other in ((init, update), (update, init)):
        box = _finished_box(program, one, depth)
        claim = (
            FALSE if box is None else _inside(spatial_bindings(other), _spatial_cuts(one, box)) & all_of(box.conditions)
        )
        if not holds(program, claim, _ranges(program.around(other)), [other.predicate]):
            raise BlockRefusalError(
                update,
                f"'{init.name}' is not known to start each total once, before '{update.name}' takes all its steps",
                "make them one block with T.init(), and call decompose_reduction",
            )


def _has_same_loops(program: Program, init: Block, update: Block) -> bool:
    """Whether `init` is `update` without its reducing loops, as `decompose_reduction` leaves it. It may fill no box."""
    depth, loops = len(program.common_loops([init, update])), program.around(update)
    units: dict[Var, Expr] = {loop.var: ZERO for loop in (*loops, *program.around(init)) if loop.extent is ONE}
    steps = {loop.var for loop in loops if loop.var not in units and is_reduced_over(update, loop)}
    others = {loop.var for loop in loops if loop.var not in units} - steps
    own, theirs = ([loop for loop in program.around(each)[depth:] if loop.var not in units] for each in (init, update))
    spatial = [loop for loop in theirs if loop.var in others]
    if len(own) != len(spatial) or len(theirs) != len(spatial) + len(steps):
        return False
    same = substituter(units | {a.var: b.var for a, b in zip(own, spatial, strict=True)})
    conditions = conjuncts(same(update.predicate))
    on_steps = [each for each in conditions if not each.variables.isdisjoint(steps)]
    if any(each.variables & others for each in (*on_steps, *(loop.extent for loop in theirs if loop.var in steps))):
        return False
    pairs = zip(
        (*(loop.extent for loop in own), *init.bindings),
        (*(loop.extent for loop in spatial), *spatial_bindings(update)),
        strict=True,
    )
    is_alike = all(program.facts.simplify(same(a) - same(b)) is ZERO for a, b in pairs)
    return is_alike and {TRUE, *conjuncts(same(init.predicate))} == {TRUE, *conditions}.difference(on_steps)


def _reads_this_iteration(program: Program, reader: Block, name: str) -> bool:
    """Whether each element that `reader` reads was finished in the same iteration of the loops that the two share."""
    writer = program.blocks[name]
    if not (shared := program.common_loops([writer, reader])):
        return True
    if (box := _finished_box(program, writer, len(shared))) is None:
        return False
    own, cuts = _ranges(program.around(reader)), _spatial_cuts(writer, box)
    bind = substituter({axis.var: binding for axis, binding in zip(reader.axes, reader.bindings, strict=True)})
    domain = [Cut(ZERO, axis.extent) for axis in spatial_axes(writer)]
    is_running = reader.predicate & _inside(reader.bindings, [Cut(ZERO, axis.extent) for axis in reader.axes])

    doubtful = set()
    for load, steps in accesses(reader.values, writer.outputs):
        indices, ranges = list(map(bind, load.indices)), own | {var: bind(extent) for var, extent in steps.items()}
        given = [is_running, _inside(indices, domain)]  # Each read that counts is proved or checked to be inside.
        if not holds(program, all_of(box.conditions), ranges, given):
            return False
        doubtful |= {
            dim for dim, cut in enumerate(cuts) if not holds(program, _inside([indices[dim]], [cut]), ranges, given)
        }
    if not doubtful:
        return True
    level = LoopLevel.of(program, shared, [reader])
    needed = needed_region(level, writer, [reader])
    return all(_holds_span(program, level, cuts[dim], needed[dim]) for dim in doubtful)


def _holds_span(program: Program, level: LoopLevel, cut: Cut, span: Span) -> bool:
    claim = (cut.start <= span.start) & (span.start + span.count <= cut.end)
    return holds(program, claim, _ranges(level.loops), [*level.conditions, span.count >= 1])


def _with_region(program: Program, name: str) -> Program:
    """Gives the block its region, if its results are of use in one iteration only."""
    block = program.blocks[name]
    consumers, init = program.consumers(block), program.writers(block.outputs[0])[0]
    home = program.common_loops([block, *consumers]) if consumers else ()
    kept_whole = program.region_tables().union(program.func.params)
    if not home or home[-1] not in program.around(init) or not kept_whole.isdisjoint(block.outputs):
        return program
    if (box := _finished_box(program, block, len(home))) is None:
        return program
    return program.replacing(block, replace(block, region=region_of(program.facts_within(home), block, box)))


def _without_region(program: Program, name: str) -> Program:
    return program.replacing(program.blocks[name], replace(program.blocks[name], region=None))


def _following_its_producers(program: Program, name: str, complete: set[str], looking_back: set[str]) -> Program:
    """Checks that a block computes what `reverse_compute_at` would give it, which adds it to `complete`."""
    block, must = program.blocks[name], name in looking_back
    sources = [
        each
        for each in program.producers(block)
        if program.writers(each.outputs[0])[-1] is each and program.common_loops([each, block])
    ]
    if block.region is not None and not must and all(each.region is not None for each in sources):
        return program
    shared = {program.common_loops([each, block]) for each in sources}
    with contextlib.suppress(RefusalError):
        if len(shared) == 1 and all(each.name in complete and each.region is None for each in sources):
            (loops,) = shared
            plans = [ready_box(LoopLevel.of(program, loops, [each]), block, each) for each in sources]
            if all(_is_box(program, block, level, spans) for level, spans, _ in plans):
                carriers = frozenset().union(*(each for _, _, each in plans))
                followed = keep_in_order(_without_region(program, name), loops[-1].var, carriers)
                complete.add(name)
                return followed
    if must:
        names = " or ".join(repr(each.name) for each in sources)
        raise BlockRefusalError(block, f"'{name}' may read an element of {names} that its iteration has not computed")
    # A consumer that looks back at it is refused next, with the better message.
    if block.region is None and not any(
        each.name in looking_back and program.common_loops([each, block]) for each in program.consumers(block)
    ):
        raise BlockRefusalError(block, f"the loops of '{name}' are not known to visit each point of its axes once")
    return program


def _is_box(program: Program, block: Block, level: LoopLevel, spans: Sequence[Span]) -> bool:
    """Whether `block` visits exactly `spans` in those iterations that meet the conditions of `level`, and no others."""
    if (box := _finished_box(program, block, len(level.loops))) is None:
        return False
    cuts, wanted = _spatial_cuts(block, box), [Cut(span.start, span.start + span.count) for span in spans]
    points = [Var("point") for _ in spans]
    ranges = _ranges(level.loops) | {
        point: axis.extent for point, axis in zip(points, spatial_axes(block), strict=True)
    }
    ours, theirs = all_of(box.conditions) & _inside(points, cuts), all_of(level.conditions) & _inside(points, wanted)
    return holds(program, ours, ranges, [theirs]) and holds(program, theirs, ranges, [ours])


def _keeping_its_steps(program: Program, block: Block) -> Program:
    """Marks the reducing loops as ordered if they take the steps in another order than the axes, and that matters."""
    loops = program.around(block)
    extents = [axis.extent for axis in block.axes if axis.reduces]
    if not extents or program.func.fast_math or commutes(block.combiner, [each.dtype for each in block.outputs]):
        return program
    units = {loop.var: ZERO for loop in loops if loop.extent is ONE}
    step = program.facts_within(loops).simplify(substitute(flat_position(reducing_bindings(block), extents), units))
    if not loops or comes_in_order(LoopLevel.of(program, loops, [block]), step):
        return program
    for var in [loop.var for loop in loops if loop.extent is not ONE and is_reduced_over(block, loop)]:
        program = program.replacing(program.loops[var], replace(program.loops[var], ordered=True))
    return program


def _with_ring(program: Program, block: Block, axis: int, group: int) -> Program:
    name, home = block.name, program.home(block)
    try:
        program = rolling_buffer(program, block, axis)
    except RefusalError as refusal:
        raise BlockRefusalError(block, refusal.cause, refusal.remedy) from None
    block = program.blocks[name]
    nest, box = program.nest_of(block, len(home)), box_of(program, block, len(home))
    assert block.region is not None and box is not None
    others = [
        each for each in program.blocks.values() if each is not block and each.outputs[0] in buffers_written(nest)
    ]
    if any(len(program.home(program.writers(each.outputs[0])[-1])) <= len(home) for each in others):
        raise BlockRefusalError(block, f"the loops of the rolling block '{name}' compute more than it needs")
    span, extent = block.region[axis], spatial_axes(block)[axis].extent
    is_aligned = (span.start % group).equal(0) & ((span.count % group).equal(0) | (extent <= span.start + span.count))
    if not holds(program, is_aligned, _ranges(home), box.conditions):
        raise BlockRefusalError(block, f"the rows of '{name}' are not known to come in whole groups of {group}")
    count, capacity = (ceil_div(each, group) * group for each in (span.count, span.capacity))
    region = (*block.region[:axis], Span(span.start, count, capacity, group=group), *block.region[axis + 1 :])
    # The ring goes by those conditions that have none of the block's own loops.
    predicate = all_of(dict.fromkeys([*conjuncts(block.predicate), *box.conditions, TRUE]))
    return program.replacing(block, replace(block, region=region, predicate=predicate))
