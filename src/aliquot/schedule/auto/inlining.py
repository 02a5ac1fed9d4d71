"""Which stages to inline: those that cost no more when their consumers compute them, each time that they read them."""

from __future__ import annotations

import math
from collections.abc import Callable

from aliquot.arith.access import Kind, step_of
from aliquot.arith.polynomial import linear_in
from aliquot.ir.expr import Binary, Cast, Const, Load, Reinterpret, Select
from aliquot.ir.visit import walk
from aliquot.schedule.auto.choices import Choices
from aliquot.schedule.auto.padding import has_borders
from aliquot.schedule.auto.stages import Graph, Stage
from aliquot.schedule.auto.work import Read, Steps, Work
from aliquot.schedule.inline import inlined
from aliquot.target import Target

_MAX_INLINED_NODES = 600
"""Beyond this a consumer is left as it is, which bounds the depth of expressions and the time to compile."""

_MAX_CONSUMER_DEPTH = 100
"""Inlining rebuilds every node above the read, so a long chain of pointwise stages is cut into pieces."""

_UNKNOWN_ENLARGEMENT = 4
"""How often an element is taken to be read through a resize of symbolic sizes."""


def inline_stages(graph: Graph, target: Target, choices: Choices) -> None:
    """First the pointwise steps that are surely free, so that a chain of them is then weighed as one stage."""
    _inline_where(graph, lambda stage, consumers: _is_pointwise(stage) and _is_free(stage, consumers, graph))
    _inline_where(
        graph,
        lambda stage, consumers: (
            _is_free(stage, consumers, graph)
            or (_fits(stage, consumers) and _pays(stage, consumers, graph, target, choices))
        ),
    )


def _inline_where(graph: Graph, should: Callable[[Stage, list[Stage]], bool]) -> None:
    """From the outputs backwards, so that each stage is judged by how it is read in the end."""
    for number in reversed(range(len(graph.stages))):
        stage = graph.stages[number]
        if not stage.is_table and not stage.is_output and should(stage, consumers := graph.consumers(stage)):
            graph.replace(stage, [])
            for consumer in consumers:
                graph.replace(consumer, [inlined(stage.block, consumer.block, graph.facts)])


def _is_free(stage: Stage, consumers: list[Stage], graph: Graph) -> bool:
    if not consumers or _is_view(stage, graph):
        return True
    return len(consumers) == 1 and _fits(stage, consumers) and _is_element_for_element(stage, consumers[0])


def _is_pointwise(stage: Stage) -> bool:
    return not stage.reductions and len(stage.data_reads) == len({read.buffer for read in stage.data_reads})


def _is_view(stage: Stage, graph: Graph) -> bool:
    """Whether it only converts the elements of one buffer, or of a slice of it, in their order."""
    value, *others = stage.values
    while isinstance(value, Cast | Reinterpret):
        value = value.value
    if others or not isinstance(value, Load):
        return False
    if value.buffer not in graph.params and stage.values[0].dtype.bytes < value.dtype.bytes:
        return False  # Its producer had better store the narrow type.
    used = [axis for index in value.indices for axis in stage.axes if stage.var(axis) in index.variables]
    is_flipped = any(
        (step_of(stage.var(axis), index) or 0) < 0 for axis in stage.axes[-2:] for index in value.indices[-2:]
    )
    is_linear = all(linear_in(index, var) for index in value.indices for var in index.variables)
    return used == sorted(used) and is_linear and not is_flipped


def _fits(stage: Stage, consumers: list[Stage]) -> bool:
    return all(
        len(stage.nodes) * len(each.reads_of(stage)) // len(stage.values) + len(each.nodes) <= _MAX_INLINED_NODES
        and max(value.depth for value in each.values) <= _MAX_CONSUMER_DEPTH
        for each in consumers
    )


def _pays(stage: Stage, consumers: list[Stage], graph: Graph, target: Target, choices: Choices) -> bool:
    reads = [read for consumer in consumers for read in consumer.reads_of(stage)]
    steps = {axis for consumer in consumers for fold in consumer.reductions for axis in fold.axes}
    is_filtered = len(reads) > len(stage.values) or any(not steps.isdisjoint(read.variables) for read in reads)
    if is_filtered and any(
        has_borders(value, stage.var(axis)) for value in stage.values for axis in stage.long_axes[-1:]
    ):
        return False  # Each tap would have borders of its own.
    if stage.reductions and any(
        index not in steps and not steps.isdisjoint(index.variables) for read in reads for index in read.indices
    ):
        return False  # The taps of a filter would each be a loop, and the stage would lose its own choice of lanes.
    if stage.reductions and any(_is_optional(read, each) for each in consumers for read in each.reads_of(stage)):
        return False  # It would be compiled once more for each border.
    own = _Rates(Work(stage, graph, target), target)
    stored, repeated = _points_read(stage, consumers, graph) * (own.element() + own.store), 0.0
    for consumer in consumers:
        rates = _Rates(Work(consumer, graph, target), target)
        for read in rates.work.reads:
            if read.load.buffer in stage.block.outputs:
                times = rates.points * rates.steps(read.steps) * read.count / len(stage.values)
                if _is_resized(read.load, consumer):
                    times = max(times, _UNKNOWN_ENLARGEMENT * own.points * read.count)
                stored += times * rates.load(read)
                repeated += times * own.element(rates, read)
    return choices.pick(f"inline {stage.name}", [(repeated, True), (stored, False)])


def _points_read(stage: Stage, consumers: list[Stage], graph: Graph) -> float:
    """How many of its elements lie in the box that is read, which a crop makes smaller."""
    points = 1.0
    for dim, axis in enumerate(stage.block.axes):
        ends = [
            end
            for each in consumers
            for read in each.reads_of(stage)
            for end in graph.facts_in(each.block.axes).range(read.indices[dim])
        ]
        points *= (
            min(graph.sizes(axis.extent), max(ends) - min(ends) + 1)
            if isinstance(axis.extent, Const)
            else graph.sizes(axis.extent)
        )
    return points


def _is_element_for_element(stage: Stage, consumer: Stage) -> bool:
    """Whether each element of `consumer` reads the one at its own place, whatever it tests."""
    reads = consumer.reads_of(stage)
    place = [consumer.var(axis) for axis in consumer.axes]
    same = ([index for index in read.indices if index.variables] for read in reads)
    is_own = all(len(each) == len(place) and all(a is b for a, b in zip(each, place, strict=True)) for each in same)
    is_own &= len({tuple(index.serial for index in read.indices) for read in reads}) == 1
    return is_own and not (stage.reductions and any(_is_optional(read, consumer) for read in reads))


def _is_optional(read: Load, consumer: Stage) -> bool:
    """Whether it is read only at some positions along a long axis."""
    along = {consumer.var(axis) for axis in consumer.long_axes}
    choices = (node for node in consumer.nodes if isinstance(node, Select) and not node.condition.buffers)
    return any(read.buffer in node.buffers and not along.isdisjoint(node.condition.variables) for node in choices)


def _is_resized(load: Load, consumer: Stage) -> bool:
    """Whether an index scales a position by a factor that only a call tells."""
    for index, length in zip(load.indices, load.buffer.shape, strict=True):
        nodes = [node for node in walk(index) if isinstance(node, Binary) and node.op in ("//", "%", "rounddiv")]
        for axis in consumer.axes:
            is_symbolic = length.variables or consumer.extent(axis).variables
            is_scaled = (
                index.buffers
                or any(node.b.variables for node in nodes)
                or any(node.a.depth > 1 and node.a.variables & length.variables for node in nodes)
            )
            if is_symbolic and is_scaled and consumer.var(axis) in index.variables:
                return True
    return False


class _Rates:
    """The cycles of one element of a stage, were its last axes its lanes."""

    def __init__(self, work: Work, target: Target) -> None:
        self.work, self.target, self.cycles = work, target, target.cycles
        stage = work.stage
        self.points = stage.points(work.graph.sizes)
        self.lanes = tuple(stage.axes[stage.axes.index(stage.long_axes[-1]) if stage.long_axes else 0 :])
        self.store = sum(self.cycles.store * self.share(each.dtype.bytes) for each in stage.block.outputs) * 2

    def share(self, element_bytes: int) -> float:
        """How much of a register one element is."""
        return max(element_bytes / self.target.vector_bytes, 1 / self.work.length(self.lanes))

    def steps(self, steps: Steps) -> int:
        return math.prod(self.work.graph.sizes(extent) for _, extent in steps)

    def load(self, read: Read, element_bytes: int | None = None) -> float:
        fetch = self.work.fetch(read, self.lanes, math.lcm(self.work.period(read, self.lanes), 16))
        if fetch.kind in (Kind.STRIDE, Kind.GATHER):
            return self.cycles.lane
        return (self.cycles.load + fetch.shuffles * self.cycles.shuffle) * self.share(
            element_bytes or read.load.dtype.bytes
        )

    def element(self, consumer: _Rates | None = None, through: Read | None = None) -> float:
        """By itself, or where `consumer` computes it in the place of the read `through`."""
        share = (consumer or self).share
        total = sum(
            cycles * share(each.element_bytes) * self.steps(each.steps) for each, cycles in self.work.operations.items()
        )
        for read in self.work.reads:
            there = (
                consumer.load(through, read.load.dtype.bytes)
                if consumer and through and self.work.graph.is_data(read.load)
                else 0
            )
            total += max(self.load(read), there) * read.count * self.steps(read.steps)
        return total
