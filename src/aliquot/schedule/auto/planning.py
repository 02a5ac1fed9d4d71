"""Weighs, for each stage from the outputs backwards, its rewrites, its tilings and its places."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from aliquot.arith.access import Kind
from aliquot.ir.expr import TRUE
from aliquot.ir.ops import all_of, product
from aliquot.schedule.auto.choices import Choices
from aliquot.schedule.auto.cost import ratio_of, stage_cycles
from aliquot.schedule.auto.placement import Move, Plan, places
from aliquot.schedule.auto.regrouping import regrouping_rewrites
from aliquot.schedule.auto.sizes import Sizes
from aliquot.schedule.auto.stages import Graph, Rewrite, Stage
from aliquot.schedule.auto.strips import strip_rewrites
from aliquot.schedule.auto.tilings import Tiling, tilings
from aliquot.schedule.auto.work import Work
from aliquot.target import Target

_RATIOS = (0.7, 1.4, 2.8, 5.6, 11, 22)
"""Where a call's sizes decide how much a stage shrinks its rows, it is weighed at each of these ratios."""

_WORTH_A_VARIANT = 1.2
"""How much dearer one candidate must be at some ratio for a second to be compiled."""

_SHORTLIST = 6
_FEW_ROWS = 0.4
_COST_OF_A_DOUBLING = 0.05

_SYMBOLIC_RING = 10
"""How much dearer a ring along a row is whose ends take divisions, and whose length is no constant."""


class Planner:
    def __init__(self, graph: Graph, target: Target, choices: Choices) -> None:
        self.graph, self.target, self.choices = graph, target, choices
        self.plans: dict[Stage, Plan] = {}
        """Consumers before producers."""
        self._works: dict[Stage, tuple[Work, list[Tiling]]] = {}
        self._costs: dict[Stage, dict[Sizes, dict[Tiling, float]]] = defaultdict(dict)
        self._shares: dict[tuple[Stage, int], float] = {}
        for stage in [each for each in reversed(graph.stages) if not each.is_table]:
            rewrite, sizes = self._rewrite(stage)
            if rewrite.needs is not TRUE:
                graph.assumptions.append(rewrite.needs)
            for each in reversed(graph.replace(stage, rewrite.stages)):
                self._settle(each, sizes)

    def _work(self, stage: Stage) -> Work:
        if stage not in self._works:
            work = Work(stage, self.graph, self.target)
            self._works[stage] = work, list(tilings(work, self.target))
        return self._works[stage][0]

    def _tilings(self, stage: Stage, sizes: Sizes, *, roughly: bool) -> list[tuple[float, Tiling]]:
        """Cheapest first. `roughly` leaves out those that were not shortlisted at the sizes that came first."""
        work, by_sizes = self._work(stage), self._costs[stage]
        candidates = self._works[stage][1]
        if roughly and by_sizes:
            candidates = [tiling for _, tiling in _shortlist(_ranked(next(iter(by_sizes.values()))))]
        costs = by_sizes.setdefault(sizes, {})
        costs.update((each, stage_cycles(work, each, sizes, self.target)) for each in candidates if each not in costs)
        return _ranked({each: costs[each] for each in candidates})

    def _rewrite(self, stage: Stage) -> tuple[Rewrite, Sizes]:
        """The best form of `stage` for the call at hand, and the sizes for which to tile it."""
        work, plain = self._work(stage), Rewrite("as written", [stage])
        if work.scattered_axes:
            return plain, self.graph.sizes
        rewrites = [plain, *regrouping_rewrites(work, self.target), *strip_rewrites(work, self.target)]
        sizes = self._sizes(work, rewrites)
        while True:
            if len(rewrites) == 1:
                return plain, sizes
            best = self.choices.pick(
                f"form of {stage.name}", [(self._cycles(stage, each, sizes), each) for each in rewrites]
            )
            if self.choices.holds(self.graph.facts.simplify(best.wants & best.needs), usual=best.needs is TRUE):
                return best, sizes
            rewrites = [each for each in rewrites if self.graph.facts.simplify(each.wants & each.needs) is TRUE]

    def _cycles(self, original: Stage, rewrite: Rewrite, sizes: Sizes) -> float:
        """Those of all its stages, each under its cheapest plan."""
        plans: list[Plan] = []
        for stage in reversed(rewrite.stages):
            consumers = [each for each in plans if each.stage.reads_of(stage)] or self._consumers(original)
            plans.append(min(self._plans(stage, consumers, sizes), key=lambda each: each.cycles))
        return sum(plan.cycles for plan in plans)

    def _consumers(self, stage: Stage) -> list[Plan]:
        return [self.plans[each] for each in self.graph.consumers(stage)]

    def _spill(self, stage: Stage, sizes: Sizes, footprint: float) -> float:
        """The traffic of storing a stage and fetching it again.

        Beyond the second cache a smaller footprint still gains a little: a call's sizes may be far below typical ones.
        """
        cycles = self.target.cycles
        doublings = math.log2(max(footprint / cycles.second_cache_bytes, 1))
        return 2 * _bytes(stage, sizes) * cycles.per_byte(footprint) * (1 + _COST_OF_A_DOUBLING * doublings)

    def _sizes(self, work: Work, rewrites: list[Rewrite]) -> Sizes:
        """Typical sizes. If the best candidate depends on a ratio of them, the call is asked which range that is in."""
        stage, typical = work.stage, self.graph.sizes
        columns = tuple(stage.long_axes[-1:])
        windows = (
            read
            for read in work.reads
            if self.graph.is_data(read.load) and work.fetch(read, columns).kind is Kind.WINDOW
        )
        n, m = next((ratio_of(work, read, columns[0]) for read in windows), (TRUE, TRUE))
        if n.variables == m.variables:
            return typical
        rungs = [typical.with_ratio(n, m, ratio) for ratio in _RATIOS]
        costs = [self._families(stage, rewrites, sizes) for sizes in rungs]
        first, is_small = 0, ~all_of(dict.fromkeys(each.wants for each in rewrites))
        for stop in range(1, len(rungs) + 1):
            regrets = (
                max(each.get(family, math.inf) / min(each.values()) for each in costs[first : stop + 1])
                for family in costs[first]
            )
            if stop == len(rungs):
                break
            if min(regrets) > _WORTH_A_VARIANT:
                if self.choices.holds((n <= m * 2 ** (stop - 1)) | is_small, usual=True):
                    break
                first = stop
        regret = {
            family: max(each.get(family, math.inf) / min(each.values()) for each in costs[first:stop])
            for family in costs[first]
        }
        family = min(regret, key=regret.__getitem__)
        return rungs[
            min(
                range(first, stop),
                key=lambda rung: (costs[rung][family] / min(costs[rung].values()), abs(2 * rung - first - stop + 1)),
            )
        ]

    def _families(self, stage: Stage, rewrites: list[Rewrite], sizes: Sizes) -> dict[object, float]:
        """The least cycles of each rewrite, and of each family of tilings for the stage as written."""
        found: dict[object, float] = {each: self._cycles(stage, each, sizes) for each in rewrites[1:]}
        for plan in self._plans(stage, self._consumers(stage), sizes):
            found[plan.tiling.family] = min(plan.cycles, found.get(plan.tiling.family, math.inf))
        return found

    def _settle(self, stage: Stage, sizes: Sizes) -> None:
        plans = self._plans(stage, self._consumers(stage), sizes, roughly=False)
        plan = self.plans[stage] = self.choices.pick(f"loops of {stage.name}", [(each.cycles, each) for each in plans])
        if plan.place:
            plan.place[-1].host.guests.append(plan)

    def _plans(self, stage: Stage, consumers: list[Plan], sizes: Sizes, *, roughly: bool = True) -> Iterator[Plan]:
        """A few tilings for each place."""
        costs = self._tilings(stage, sizes, roughly=roughly)
        if stage.is_output:
            yield from (self._beside(Plan(stage, tiling, (), cycles)) for cycles, tiling in _shortlist(costs))
            return
        # The stages before it can be computed a part at a time only if it is.
        largest = max(self._upstream(stage), key=lambda each: _bytes(each, sizes))
        for place in places(stage, consumers):
            for cycles, tiling in _shortlist([pair for pair in costs if _may_run(pair[1], place)]):
                plan = Plan(stage, tiling, place, consumers=consumers)
                plan.cycles = self._placed(plan, cycles, largest, sizes)
                yield plan

    def _placed(self, plan: Plan, cycles: float, largest: Stage, sizes: Sizes) -> float:
        """`cycles`, with the rows that it skips, the loops that it starts and the traffic of its buffer."""
        stage, consumers, costs = plan.stage, plan.consumers, self.target.cycles
        latest = {move.axis: move for move in plan.place}.values()
        turns = math.prod(
            -(-sizes(each.host.stage.extent(each.loop)) // (each.host.tiling.group(each.loop) * each.block))
            for each in latest
        )
        parts = min(
            turns, math.prod(-(-sizes(stage.extent(each.axis)) // plan.tiling.group(each.axis)) for each in latest)
        )
        if plan.rolls and plan.tiling.group(plan.place[-1].axis) == 1 and len(consumers) == 1:
            cycles *= self._share_read(stage, plan.place[-1].axis, consumers[0].stage)
        footprints = (
            (stage, _bytes(stage, sizes) / parts * (2 if plan.rolls else 1)),
            (largest, _bytes(largest, sizes) / (parts if largest is stage else turns)),
        )
        traffic = max(self._spill(each, sizes, size) + size * costs.second_cache_byte for each, size in footprints)
        turn = costs.ring if plan.rolls else costs.iteration
        if plan.rolls and len(latest) > 1 and stage.extent(plan.place[-1].axis).variables:
            turn *= _SYMBOLIC_RING
        return cycles + turns * turn + traffic

    def _upstream(self, stage: Stage) -> list[Stage]:
        """`stage`, and the stages that it depends on, but for tables."""
        found, read = [stage], set(stage.block.inputs)
        for each in reversed(self.graph.stages):
            if not each.is_table and not read.isdisjoint(each.block.outputs):
                found.append(each)
                read |= each.block.inputs
        return found

    def _share_read(self, stage: Stage, axis: int, consumer: Stage) -> float:
        """How much of an axis is read at all: less than the whole where few taps take long steps."""
        if (key := (consumer, axis)) not in self._shares:
            reads = [each for each in self._work(consumer).reads if each.load.buffer in stage.block.outputs]
            index, length = reads[0].load.indices[axis], stage.extent(axis)
            extents = [each.extent for each in consumer.block.axes if each.var in index.variables]
            taps = product(n for var, n in reads[0].steps if var in index.variables)
            count = len({each.indices[axis] for each in consumer.reads_of(stage)})
            read = product(extents) * taps * count
            if read.variables == length.variables or not read.is_static:
                self._shares[key] = min(self.graph.sizes(read) / self.graph.sizes(length), 1)
            else:  # A number of taps that depends on sizes grows with the steps.
                is_sparse = not taps.variables and self.choices.holds(read * 3 < length * 2)
                self._shares[key] = _FEW_ROWS if is_sparse else 1
        return self._shares[key]

    def _beside(self, plan: Plan) -> Plan:
        """`plan` in the loops of an earlier output that reads the same stage, as far as their extents agree."""
        mine = set(self._upstream(plan.stage)[1:])
        for other in [each for each in self.plans.values() if each.stage.is_output and not each.beside]:
            if shared := mine.intersection(self._upstream(other.stage)):
                pairs = zip(plan.tiling.rows, other.tiling.rows, strict=False)
                same = itertools.takewhile(lambda pair: _are_alike(plan, other, *pair), pairs)  # noqa: B023
                if beside := tuple(Move(other, theirs, own, group=plan.tiling.group(own)) for own, theirs in same):
                    return replace(plan, beside=beside)
                plan.cycles += max(
                    self._spill(each, self.graph.sizes, _bytes(each, self.graph.sizes)) for each in shared
                )
        return plan


def _are_alike(plan: Plan, other: Plan, own: int, theirs: int) -> bool:
    is_row = own not in plan.tiling.lanes and theirs not in other.tiling.lanes
    return (
        is_row
        and plan.stage.extent(own) is other.stage.extent(theirs)
        and plan.tiling.group(own) == other.tiling.group(theirs)
    )


def _bytes(stage: Stage, sizes: Sizes) -> int:
    return stage.points(sizes) * sum(buffer.dtype.bytes for buffer in stage.block.outputs)


def _may_run(tiling: Tiling, place: tuple[Move, ...]) -> bool:
    """Only along the last axis that it moves along may it take several positions at once, and never as lanes."""
    moving = {move.axis for move in place}
    jammed = (axis for axis, _ in tiling.jams if axis in moving)
    inner = (*tiling.lanes, *tiling.order[tiling.order.index(tiling.lanes[0]) :]) if tiling.lanes else ()
    return moving.isdisjoint(inner) and all(axis == place[-1].axis and axis in tiling.order for axis in jammed)


def _ranked(costs: dict[Tiling, float]) -> list[tuple[float, Tiling]]:
    return sorted(((cycles, tiling) for tiling, cycles in costs.items()), key=lambda pair: pair[0])


def _shortlist(costs: list[tuple[float, Tiling]]) -> list[tuple[float, Tiling]]:
    """The cheapest few, and the cheapest of each kind, since a place may favour another."""
    kinds = {
        (tiling.family, tuple(axis for axis, _ in tiling.jams)): (cycles, tiling) for cycles, tiling in reversed(costs)
    }
    return list(dict.fromkeys([*costs[:_SHORTLIST], *kinds.values()]))
