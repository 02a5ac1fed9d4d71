"""Which part of a buffer one iteration of a loop touches: a box, found by pushing intervals through the indices."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from aliquot.arith.facts import Facts
from aliquot.ir.expr import ONE, ZERO, Buffer, Const, Expr, Load, Reduce, Var
from aliquot.ir.ops import ceil_div, conjuncts, constant_value, maximum, minimum
from aliquot.ir.stmt import Axis, Block, For, Span
from aliquot.ir.visit import buffers_written, substitute
from aliquot.schedule.program import Program, spatial_axes

Ranges: TypeAlias = Mapping[Var, Expr]
"""Variables with their extents, outermost first."""

_SMALL_CAPACITY = 1024

_SHORT_AXIS = 16
"""The length up to which a filter may well read all of an axis, so that such a region is not called loose."""


@dataclass(frozen=True)
class LoopLevel:
    """One iteration of the innermost of `loops`, in which all of `conditions` hold."""

    program: Program
    loops: tuple[For, ...]
    conditions: tuple[Expr, ...]
    facts: Facts
    variables: frozenset[Var]
    unfinished: frozenset[Buffer]

    @staticmethod
    def of(
        program: Program, loops: tuple[For, ...], blocks: Sequence[Block], arriving: Iterable[Buffer] = ()
    ) -> LoopLevel:
        """The level at which any of `blocks` may run. The `arriving` buffers are about to be computed in its nest."""
        variables = frozenset(loop.var for loop in loops).union(program.func.scalars)
        first, *others = (conjuncts(block.predicate) for block in blocks)
        conditions = tuple(
            each for each in first if each.variables <= variables and all(each in set(other) for other in others)
        )
        facts = functools.reduce(Facts.assuming, conditions, program.facts_within(loops))
        return LoopLevel(
            program, loops, conditions, facts, variables, frozenset(buffers_written(loops[0])).union(arriving)
        )

    def knows(self, expr: Expr) -> bool:
        """Whether `expr` can be evaluated when the iteration starts."""
        return expr.variables <= self.variables and expr.buffers.isdisjoint(self.unfinished)

    def inner_loops(self, block: Block) -> dict[Var, Expr]:
        return {loop.var: loop.extent for loop in self.program.around(block)[len(self.loops) :]}


def whole(extent: Expr, *, loose: bool = False) -> Span:
    return Span(ZERO, extent, extent, loose)


def is_whole(span: Span, extent: Expr) -> bool:
    return span.start is ZERO and span.count is extent


def accesses(roots: Iterable[Expr], buffers: Iterable[Buffer]) -> Iterator[tuple[Load, Ranges]]:
    """Each read of `buffers`, with the axes of the reductions around it."""
    wanted = frozenset(buffers)

    def visit(expr: Expr, reducing: Ranges, seen: set[Expr]) -> Iterator[tuple[Load, Ranges]]:
        if expr in seen or expr.buffers.isdisjoint(wanted):
            return
        seen.add(expr)
        if isinstance(expr, Load) and expr.buffer in wanted:
            yield expr, reducing
        if isinstance(expr, Reduce):
            reducing, seen = {**reducing, **dict(zip(expr.axes, expr.extents, strict=True))}, set()
        for child in expr.children():
            yield from visit(child, reducing, seen)

    visited: set[Expr] = set()
    for root in roots:
        yield from visit(root, {}, visited)


def bounds(facts: Facts, expr: Expr, ranges: Ranges) -> tuple[Expr | None, Expr | None]:
    """The least and the greatest value of `expr` over `ranges`, whose extents may depend on outer ranges."""
    used = {var: extent for var, extent in ranges.items() if var in expr.variables}
    if not used:
        return (facts.simplify(expr),) * 2
    if all(extent.variables.isdisjoint(ranges) for extent in used.values()):
        interval = facts.interval(expr, used)
        return interval.low, interval.high
    *outer, (var, extent) = ranges.items()
    inner_facts = functools.reduce(lambda known, pair: known.within(*pair), outer, facts)
    low, high = bounds(inner_facts, expr, {var: extent})
    return (
        None if low is None else bounds(facts, low, dict(outer))[0],
        None if high is None else bounds(facts, high, dict(outer))[1],
    )


def lowest(facts: Facts, values: Iterable[Expr]) -> Expr:
    return _extreme(values, lambda a, b: facts.proves(a <= b), minimum)


def highest(facts: Facts, values: Iterable[Expr]) -> Expr:
    return _extreme(values, lambda a, b: facts.proves(a >= b), maximum)


def _extreme(values: Iterable[Expr], beats: Callable[[Expr, Expr], bool], pick: Callable[[Expr, Expr], Expr]) -> Expr:
    best: list[Expr] = []
    for value in dict.fromkeys(values):
        if not any(beats(other, value) for other in best):
            best = [*(other for other in best if not beats(value, other)), value]
    return functools.reduce(pick, best)


def capacity_for(facts: Facts, count: Expr, extent: Expr) -> Expr:
    """A static bound on `count`, which is known not to pass `extent`."""
    bound = count if count.is_static else facts.static_upper(count)
    if bound is None:
        return extent
    if isinstance(bound, Const) and bound.value <= _SMALL_CAPACITY and not isinstance(extent, Const):
        return maximum(bound, ONE)  # A constant is worth more than the few rows that a tiny tensor would save.
    return facts.simplify(maximum(minimum(bound, extent), ONE))


def visited_box(level: LoopLevel, block: Block) -> dict[Var, Span]:
    """For each axis of `block`, a span that holds every value which it takes at `level`. A count may be negative."""
    regions = dict(zip((axis.var for axis in spatial_axes(block)), block.region or (), strict=False))
    return {
        axis.var: _visited_span(level, level.inner_loops(block), axis, binding, regions.get(axis.var))
        for axis, binding in zip(block.axes, block.bindings, strict=True)
    }


def _visited_span(level: LoopLevel, inner: Ranges, axis: Axis, binding: Expr, region: Span | None) -> Span:
    facts, ends = level.facts, [axis.extent]
    if binding.variables.isdisjoint(inner):
        return Span(facts.simplify(binding), ONE, ONE)
    own = binding.variables if region is None else binding.variables - region.start.variables
    if not any(loop.var in own for loop in level.loops):
        # The loops inside the level run through all that the block has to compute.
        if region is None or is_whole(region, axis.extent):
            return whole(axis.extent)
        if level.knows(region.start + region.count):
            return Span(region.start, lowest(facts, [region.count, axis.extent - region.start]), region.capacity)
        low, high = bounds(facts, region.start, inner)[0], bounds(facts, region.start + region.count - 1, inner)[1]
    else:
        low, high = bounds(facts, binding, inner)
        if region is not None and level.knows(region.start + region.count):
            ends.append(region.start + region.count)
    if low is None or high is None or not level.knows(high - low):
        return whole(axis.extent)
    start = highest(facts, [low, ZERO])
    count = facts.simplify(lowest(facts, [high + 1, *ends]) - start)
    return Span(start, count, capacity_for(facts, facts.simplify(high + 1 - low), axis.extent))


def needed_region(level: LoopLevel, producer: Block, consumers: Sequence[Block]) -> list[Span]:
    """A box inside the producer's domain that holds all which `consumers` read of it at `level`."""
    facts, counts = level.facts, {}
    reads: list[tuple[list[Expr], Ranges]] = []
    for consumer in consumers:
        points: dict[Var, Expr] = {}
        ranges: dict[Var, Expr] = {}
        for var, span in visited_box(level, consumer).items():
            points[var] = span.start
            if span.count is ONE:
                continue
            offset = Var(var.name)
            points[var], ranges[offset] = span.start + offset, span.count
            if not span.count.is_static:
                # A count that varies is a formula from which its bound is hard to find again, so a variable stands in.
                last = Var(f"{var.name}_last")
                facts, ranges[offset], counts[last] = facts.within(last, span.capacity), last + 1, span.count - 1
        for load, reducing in accesses(consumer.values, producer.outputs):
            steps = {var: substitute(extent, points) for var, extent in reducing.items()}
            reads.append(([substitute(index, points) for index in load.indices], ranges | steps))
    return [
        _needed_span(level, facts, counts, [(indices[dim], ranges) for indices, ranges in reads], axis.extent)
        for dim, axis in enumerate(spatial_axes(producer))
    ]


def _needed_span(
    level: LoopLevel, facts: Facts, counts: Mapping[Var, Expr], reads: Sequence[tuple[Expr, Ranges]], extent: Expr
) -> Span:
    def usable(bound: Expr | None, otherwise: Expr) -> Expr:
        return bound if bound is not None and level.knows(substitute(bound, counts)) else otherwise

    if extent is ONE:
        return whole(extent)
    intervals = [bounds(facts, index, ranges) for index, ranges in reads]
    low = lowest(facts, (usable(each, ZERO) for each, _ in intervals))
    high = highest(facts, (usable(each, extent - 1) for _, each in intervals))
    if facts.proves(low <= 0) and facts.proves(extent - 1 <= high):
        follows_loops = any(loop.var in index.variables for index, _ in reads for loop in level.loops)
        looked_up = any(index.buffers for index, _ in reads)
        is_long = (constant_value(extent) or _SHORT_AXIS + 1) > _SHORT_AXIS
        return whole(extent, loose=follows_loops and (is_long or looked_up))
    capacity = capacity_for(facts, facts.simplify(high + 1 - low), extent)
    start = highest(level.facts, [level.facts.simplify(substitute(low, counts)), ZERO])
    count = lowest(level.facts, [level.facts.simplify(substitute(high + 1, counts)), extent]) - start
    if not (low.variables | high.variables).isdisjoint(counts):
        count = minimum(count, capacity)  # The capacity was found for consumers that have something to compute.
    count = level.facts.simplify(maximum(count, 0))
    return Span(start, count, capacity)


def most_groups(facts: Facts, span: Span, size: int) -> Expr:
    """How many aligned groups of `size` positions `span` can touch."""
    slack = 0 if facts.simplify(span.start % size) is ZERO else size - 1
    return ceil_div(span.capacity + slack, size)
