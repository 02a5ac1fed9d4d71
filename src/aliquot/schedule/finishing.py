"""In which iteration a block finishes each element, and so whether a consumer in the same loops runs late enough.

A consumer that stands where `reverse_compute_at` would put it is recognised at once. If the loops were split or fused
since, they are inverted: with the iteration as a formula in the element, each question is a claim for `holds`.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from aliquot.arith.intervals import interval_without_loads
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import ONE, TRUE, ZERO, Const, Expr, Var
from aliquot.ir.ops import all_of, conjuncts, flat_position, maximum, minimum, select
from aliquot.ir.stmt import Block, For, Span
from aliquot.ir.visit import substitute, substituter
from aliquot.schedule.boxes import Box, box_of, lies_in, untangled_loops
from aliquot.schedule.claims import MOST_POINTS_TRIED, TooManyPointsError, holds, points_of, ranges_of
from aliquot.schedule.program import Program, RefusalError, is_reduced_over, spatial_axes, spatial_bindings
from aliquot.schedule.regions import LoopLevel, accesses
from aliquot.schedule.reverse_compute_at import keep_in_order, last_read, ready_box
from aliquot.schedule.tiles import Cut


def spatial_cuts(block: Block, box: Box) -> list[Cut]:
    return [cut for axis, cut in zip(block.axes, box.cuts, strict=True) if not axis.reduces]


def sharing_producers(program: Program, block: Block) -> list[Block]:
    """The producers that share a loop with `block`, but for those that only start totals."""
    finishing = (each for each in program.producers(block) if program.writers(each.outputs[0])[-1] is each)
    return [each for each in finishing if program.common_loops([each, block])]


def _takes_steps(block: Block, loop: For) -> bool:
    """Whether the steps of one total may lie in several iterations of `loop`."""
    has_steps = any(axis.reduces and axis.extent is not ONE for axis in block.axes)
    return has_steps and loop.extent is not ONE and is_reduced_over(block, loop)


def finished_box(program: Program, block: Block, depth: int) -> Box | None:
    """The box of `block` at `depth`, if each reduction in it runs from its first step to its last."""
    if (box := box_of(program, block, depth)) is None:
        return None
    steps = ((axis, cut) for axis, cut in zip(block.axes, box.cuts, strict=True) if axis.reduces)
    is_whole = all_of((cut.start <= 0) & (axis.extent <= cut.end) for axis, cut in steps)
    outer = program.around(block)[:depth]
    if any(_takes_steps(block, loop) for loop in outer):
        return None
    return box if holds(program, is_whole, ranges_of(outer), box.conditions) else None


def covers_domain(program: Program, block: Block) -> bool:
    """Whether the block visits each point of its axes, which it is known not to leave, once."""
    if (box := box_of(program, block, 0)) is None:
        return _counts_one_visit_each(program, block) or _runs_adjoin(program, block)
    ends = ((cut.start <= 0) & (axis.extent <= cut.end) for axis, cut in zip(block.axes, box.cuts, strict=True))
    return holds(program, all_of([*box.conditions, *ends]), {})


def _counts_one_visit_each(program: Program, block: Block) -> bool:
    """Where loops are too tangled to undo, but short and of constant extents, their iterations are counted."""
    ranges, extents = ranges_of(program.around(block)), [axis.extent for axis in block.axes]
    formulas = (block.predicate, *block.bindings, *ranges.values())
    if any(each.buffers or not each.variables <= ranges.keys() for each in formulas):
        return False
    if not all(isinstance(each, Const) for each in extents) or math.prod(map(int, extents)) > MOST_POINTS_TRIED:
        return False
    place, visits = flat_position(block.bindings, extents), np.zeros(math.prod(map(int, extents)), np.int64)
    try:
        for points in points_of(ranges, list(conjuncts(block.predicate)), {}):
            np.add.at(visits, np.broadcast_arrays(evaluate(place, points), *points.values())[0], 1)
    except TooManyPointsError:
        return False
    return bool((visits == 1).all())


def _runs_adjoin(program: Program, block: Block) -> bool:
    """Whether each axis is run through in one piece, or in runs of which each begins where the one before it ends."""
    if (found := untangled_loops(program, block)) is None:
        return False
    ranges, bindings, conditions = found
    owners = [{var: extent for var, extent in ranges.items() if var in each.variables} for each in bindings]
    if sum(map(len, owners)) != len(ranges) or len({var for own in owners for var in own}) != len(ranges):
        return False
    if not all(any(each.variables & ranges.keys() <= own.keys() for own in owners) for each in conditions):
        return False
    for axis, binding, own in zip(block.axes, bindings, owners, strict=True):
        runs = all_of(each for each in conditions if each.variables & ranges.keys() <= own.keys())
        padded = [*own.items(), (Var("i"), ONE), (Var("j"), ONE)][: max(len(own), 2)]
        orders = (padded, padded[::-1]) if len(padded) == 2 else ()
        if not any(_adjoin(program, dict(each), binding, runs, axis.extent) for each in orders):
            return False
    return True


def _adjoin(program: Program, ranges: Mapping[Var, Expr], position: Expr, runs: Expr, total: Expr) -> bool:
    """Whether `position` takes each value below `total` once, in a run for each value of the outer of two variables."""
    (outer, count), (inner, most) = ranges.items()
    start = program.facts.simplify(position - inner) if most is not ONE else substitute(position, {inner: ZERO})
    if inner in start.variables:
        return False
    end = select(outer + 1 < count, substitute(start, {outer: outer + 1}), total)
    is_within = start + inner < end
    claims = [count >= 1, substitute(start, {outer: ZERO}).equal(0), start <= end, end <= start + most]
    return (
        holds(program, all_of(claims[:2]), {})
        and holds(program, all_of(claims[2:]), {outer: count})
        and holds(program, is_within, ranges, [runs])
        and holds(program, runs, ranges, [is_within])
    )


def follows(program: Program, block: Block, source: Block) -> bool:
    """Whether `block` visits each point once, in the iteration that finishes the last that it reads of `source`.

    The source is known to visit each of its own points once.
    """
    return _carriers(program, block, source) is not None or _iteration_after(program, block, source) is not None


def in_order(program: Program, block: Block, sources: Sequence[Block], *, is_complete: bool) -> Program | None:
    """`program` with those loops marked as ordered across which `block` reads `sources`.

    None unless the block visits each point once, and reads only what is finished by then.
    """
    carriers = [_carriers(program, block, each) for each in sources]
    with contextlib.suppress(RefusalError):
        if None not in carriers:
            kept = program
            for source, own in zip(sources, carriers, strict=True):
                kept = keep_in_order(kept, program.common_loops([source, block])[-1].var, own or frozenset())
            return kept
    if not is_complete and _iteration(program, block) is None:
        return None
    crossed = [_loops_crossed(program, block, each) for each in sources]
    for var in (var for each in crossed for var in each or ()):
        program = program.replacing(program.loops[var], replace(program.loops[var], ordered=True))
    return None if None in crossed else program


def _carriers(program: Program, block: Block, source: Block) -> frozenset[Var] | None:
    """Those that `ready_box` gives, if the block visits just that box."""
    try:
        level, spans, carriers = ready_box(
            LoopLevel.of(program, program.common_loops([source, block]), [source]), block, source
        )
    except RefusalError:
        return None
    return carriers if _is_box(program, block, level, spans) else None


def _is_box(program: Program, block: Block, level: LoopLevel, spans: Sequence[Span]) -> bool:
    """Whether `block` visits exactly `spans` in those iterations that meet the conditions of `level`, and no others."""
    if (box := finished_box(program, block, len(level.loops))) is None:
        return False
    wanted, points = [Cut(span.start, span.start + span.count) for span in spans], [Var("point") for _ in spans]
    ranges = ranges_of(level.loops) | {at: axis.extent for at, axis in zip(points, spatial_axes(block), strict=True)}
    ours, theirs = box.contains(points), all_of(level.conditions) & lies_in(points, wanted)
    sure = Program(program.func, program)
    sure.doubts = None  # A check would try each point in each iteration.
    return holds(sure, ours, ranges, [theirs]) and holds(sure, theirs, ranges, [ours])


def _iteration(program: Program, block: Block) -> Mapping[Var, Expr] | None:
    """The value of each loop at which a point is visited, in terms of the axes. None unless each is visited once."""
    if (box := box_of(program, block, 0)) is not None and covers_domain(program, block):
        return box.iteration
    found = (_iteration_after(program, block, each) for each in sharing_producers(program, block))
    return next((each for each in found if each is not None), None)


def _finishing(program: Program, source: Block, reader: Block, element: Sequence[Expr]) -> dict[Var, Expr] | None:
    """The iteration, of the loops that the two blocks share, in which `source` finishes an element."""
    shared = program.common_loops([source, reader])
    if any(_takes_steps(each, loop) for loop in shared for each in (source, reader)):
        return None
    if (iteration := _iteration(program, source)) is None:
        return None
    point: dict[Var, Expr] = {axis.var: ZERO for axis in source.axes}
    point.update(zip((axis.var for axis in spatial_axes(source)), element, strict=True))
    return {loop.var: substitute(iteration[loop.var], point) for loop in shared}


def _iteration_after(program: Program, block: Block, source: Block) -> Mapping[Var, Expr] | None:
    """`_iteration`, if a point is visited along with the last element that it reads of `source`."""
    last = [last_read(program, block, source, dim)[0] for dim in range(len(spatial_axes(source)))]
    if (outer := _finishing(program, source, block, last)) is None:
        return None
    if (box := finished_box(program, block, len(outer))) is None:
        return None
    domain = {axis.var: axis.extent for axis in spatial_axes(block)}
    then, bound = substituter(outer), substituter(dict(zip(domain, spatial_bindings(block), strict=True)))
    only_then = all_of(bound(value).equal(var) for var, value in outer.items())
    if not holds(program, only_then, ranges_of(program.around(block)), [block.predicate]):
        return None
    if not holds(program, then(box.contains(list(domain))), domain):
        return None
    return outer | {var: then(value) for var, value in box.iteration.items()}


def _loops_crossed(program: Program, block: Block, source: Block) -> list[Var] | None:
    """The loops of which `block` reads another iteration's elements of `source`. None if that may be a later one."""
    element = [Var("i") for _ in spatial_axes(source)]
    if (finishing := _finishing(program, source, block, element)) is None:
        return None
    bind = substituter({axis.var: binding for axis, binding in zip(block.axes, block.bindings, strict=True)})
    domain, crossed = [Cut(ZERO, axis.extent) for axis in spatial_axes(source)], []
    for load, steps in accesses(block.values, source.outputs):
        ranges = ranges_of(program.around(block)) | {var: bind(extent) for var, extent in steps.items()}
        indices = [
            without_loads(program, bind(index), cut, ranges) for index, cut in zip(load.indices, domain, strict=True)
        ]
        given, read = [block.predicate, lies_in(indices, domain)], substituter(dict(zip(element, indices, strict=True)))
        is_done: Expr = TRUE
        for var, value in reversed(finishing.items()):
            if not holds(program, read(value).equal(var), ranges, given):
                is_done = (read(value) < var) | (read(value).equal(var) & is_done)
                crossed.append(var)
        if not holds(program, is_done, ranges, given):
            return None
    return crossed


def without_loads(program: Program, index: Expr, axis: Cut, ranges: dict[Var, Expr]) -> Expr:
    """`index`. If it is looked up, a new variable of `ranges` stands for it, and runs through all that it may be."""
    if not index.buffers:
        return index
    facts = functools.reduce(lambda known, pair: known.within(*pair), ranges.items(), program.facts)
    ends, offset = interval_without_loads(facts, index, set(index.buffers)), Var("offset")
    low = axis.start if ends.low is None else maximum(ends.low, axis.start)
    ranges[offset] = (axis.end if ends.high is None else minimum(ends.high + 1, axis.end)) - low
    return low + offset
