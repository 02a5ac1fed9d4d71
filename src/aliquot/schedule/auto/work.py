"""What one element of a stage takes: its operations and its reads, and how each read moves along the lanes."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from aliquot.arith.access import Access, Kind, dimension_of
from aliquot.arith.borders import interior
from aliquot.arith.cycles import lane_bytes, operation_cycles
from aliquot.arith.dot_forms import DotForm, dot_form
from aliquot.arith.places import scattered_reads
from aliquot.arith.polynomial import linear_in, polynomial_of
from aliquot.ir.combiners import split_step
from aliquot.ir.dtype import INDEX, INT32, UINT8
from aliquot.ir.expr import ZERO, Binary, Cast, Expr, Load, Reduce, Var
from aliquot.ir.ops import constant_value, flat_position
from aliquot.ir.visit import rewriter, walk
from aliquot.locks import cached_property
from aliquot.schedule.auto.stages import Graph, Stage
from aliquot.target import LINE_BYTES, Target

Steps = tuple[tuple[Var, Expr], ...]
"""The axes of the reductions around a node, with their extents."""

FEW_CHANNELS = 4
_LONGEST_PERIOD = 128


class Operations(NamedTuple):
    """What operations have in common that cost the same under every tiling."""

    axes: frozenset[int]
    element_bytes: int
    steps: Steps


@dataclass(eq=False)
class Read:
    """`count` loads that differ only by constants, as the taps of a stencil do."""

    load: Load
    axes: frozenset[int]
    steps: Steps
    count: int = 1


class Fetch(NamedTuple):
    """How a vector of a read is fetched."""

    kind: Kind
    stride: float = 1
    """How many elements apart the lanes are, on average, where that does not depend on sizes."""

    @property
    def shuffles(self) -> float:
        """Roughly how many each register takes."""
        return {Kind.PATTERN: 1 + 2 * max(self.stride - 1, 0), Kind.WINDOW: 3}.get(self.kind, 0)


class Work:
    def __init__(self, stage: Stage, graph: Graph, target: Target) -> None:
        self.stage, self.graph = stage, graph
        self.operations: dict[Operations, float] = defaultdict(float)
        """The cycles of each kind, for one register."""
        self.loops: list[tuple[Reduce, Steps]] = []
        """Each reduction, with its own steps and those around it."""
        self.dots: dict[Reduce, DotForm] = {}
        """The reductions that lowering will make dot products of."""
        self._target = target
        self._cycles, self._numbers = target.cycles, {stage.var(axis): axis for axis in stage.axes}
        self._reads: dict[tuple[object, ...], Read] = {}
        self._fetches: dict[tuple[Read, tuple[int, ...], int], Fetch] = {}
        self._periods: dict[tuple[Read, tuple[int, ...]], int] = {}
        self._steps: dict[tuple[Read, int, tuple[int, ...]], int] = {}
        self._seen: set[Expr] = set()
        for value in stage.values:
            self._visit(value, ())
        self.reads = list(self._reads.values())

    def _visit(self, node: Expr, around: tuple[Reduce, ...]) -> None:
        node = node.picking(0) if isinstance(node, Reduce) else node
        if node in self._seen or node.is_static or (node.dtype is INDEX and not self.graph.is_data(node)):
            return
        self._seen.add(node)
        while around and node.variables.isdisjoint(around[-1].axes + around[-1].accumulators):
            around = around[:-1]  # LLVM hoists it.
        steps = tuple(pair for each in around for pair in zip(each.axes, each.extents, strict=True))
        axes = self.axes_of(node)
        if isinstance(node, Reduce):
            self.loops.append((node, (*steps, *zip(node.axes, node.extents, strict=True))))
            around = (*around, node)
            if (factors := _factors(node)) and (form := self._dot_form(node, *factors)):
                self.dots[node] = form
                cycles = form.instructions(form.terms) * self._cycles.simple / form.terms
                self.operations[Operations(axes, 4, self.loops[-1][1])] += cycles
                for child in (*node.inits, *factors):
                    self._visit(child, around)
                return
        elif isinstance(node, Load):
            load = self._in_the_interior(node)
            key = (node.buffer, *((each := polynomial_of(index)) - each.constant for index in load.indices))
            self._reads.setdefault(key, Read(load, axes, steps, 0)).count += 1
        elif cycles := operation_cycles(node, self._cycles):
            self.operations[Operations(axes, min(lane_bytes(node), 4 if node.dtype is INDEX else 8), steps)] += cycles
        for child in node.children():
            self._visit(child, around)

    def _dot_form(self, fold: Reduce, data: Expr, weight: Expr) -> DotForm | None:
        if data.dtype.bytes > 2 or not isinstance(weight, Load):
            return None
        ranges, taps = [self.graph.facts.range(weight)], self.graph.sizes(fold.extents[0])
        is_picked = not weight.variables.isdisjoint(map(self.stage.var, self.stage.long_axes[-1:]))
        return dot_form(self._target, ranges, taps, are_bytes=data.dtype is UINT8, are_picked=is_picked)

    def _in_the_interior(self, load: Load) -> Load:
        inside: Expr = load
        for var in self._numbers:
            inside = interior(inside, var)
        assert isinstance(inside, Load)
        return inside

    def axes_of(self, node: Expr) -> frozenset[int]:
        return frozenset(self._numbers[var] for var in node.variables if var in self._numbers)

    def length(self, axes: tuple[int, ...]) -> int:
        """The typical number of positions along these axes together."""
        return math.prod(self.graph.sizes(self.stage.extent(axis)) for axis in axes)

    @cached_property
    def main_read(self) -> Load | None:
        """The read that the loops should follow: that of the most axes, and rather of a stage than of an input."""
        stages = {buffer for stage in self.graph.producers(self.stage) for buffer in stage.block.outputs}
        reads = (read for read in self.reads if self.graph.is_data(read.load))
        best = max(
            reads, key=lambda read: (len(read.axes), read.load.buffer in stages, len(read.load.indices)), default=None
        )
        return None if best is None else best.load

    def element_bytes(self, lanes: tuple[int, ...]) -> tuple[int, int]:
        """The narrowest that it loads or stores, and the widest that it computes in."""
        moving = [read.load for read in self.reads if not read.axes.isdisjoint(lanes) and self.graph.is_data(read.load)]
        narrowest = min(each.dtype.bytes for each in (*moving, *self.stage.block.body.targets))
        computed = (each.element_bytes for each in self.operations if not each.axes.isdisjoint(lanes))
        return narrowest, max(narrowest, *computed, *(each.dtype.bytes for each in moving), 1)

    def is_dense(self, axes: tuple[int, ...]) -> bool:
        """Whether the stores along `axes`, fused, are consecutive."""
        along = [(self.stage.var(axis), self.stage.extent(axis)) for axis in axes]
        target = self.stage.block.body.targets[0]
        is_plain = all(index is axis.var for index, axis in zip(target.indices, self.stage.block.axes, strict=False))
        return is_plain or Access.along(target, along, 1, self.graph.facts).kind is Kind.CONSECUTIVE

    def is_reused_along(self, read: Read, axis: int, lanes: tuple[int, ...]) -> bool:
        """Whether the rows along `axis` all load the same vectors."""
        return axis not in read.axes and not read.axes.isdisjoint(lanes)

    def is_tall(self, lanes: tuple[int, ...]) -> bool:
        """Whether a cache line for each position along the lanes would crowd the first cache."""
        return self.length(lanes[:1]) * LINE_BYTES > self._cycles.first_cache_bytes // 2

    def step_within_row(self, read: Read, axis: int, lanes: tuple[int, ...]) -> int:
        """How many elements apart two positions along `axis` read, if they are in the row of one lane; else 0."""
        if (key := (read, axis, lanes)) not in self._steps:
            var, load = self.stage.var(axis), read.load
            first = dimension_of(self.stage.var(lanes[0]), load)
            indices = [_without_remainder(index, var) for index in load.indices]
            line = None
            if first is not None and not any(var in index.variables for index in indices[:first]):
                line = linear_in(
                    self.graph.facts.simplify(flat_position(load.indices[first:], load.buffer.shape[first:])), var
                )
                line = line or linear_in(flat_position(indices[first:], load.buffer.shape[first:]), var)
            self._steps[key] = abs(constant_value(line[0]) or 0) if line else 0
        return self._steps[key]

    def fetch(self, read: Read, lanes: tuple[int, ...], width: int = 1) -> Fetch:
        """For vectors of `width` lanes. One of 1 stands for those that hold no whole periods."""
        if read.axes.isdisjoint(lanes):
            return Fetch(Kind.SAME)
        is_aligned = width > 1 and (period := self.period(read, lanes)) > 1 and width % period == 0
        if (key := (read, lanes, width if is_aligned else 1)) not in self._fetches:
            self._fetches[key] = self._fetch(*key)
        return self._fetches[key]

    def period(self, read: Read, lanes: tuple[int, ...]) -> int:
        """After how many lanes the divisions by constants in `read` repeat themselves, and make a pattern or runs."""
        if (key := (read, lanes)) not in self._periods:
            period = 1
            if self.fetch(read, lanes).kind in (Kind.WINDOW, Kind.GATHER):
                is_looked_up = any(each.buffers for each in read.load.indices)
                along = 1 if is_looked_up else _period(read.load, self.stage.var(lanes[0]))
                period = self.length(lanes[1:]) * along
            self._periods[key] = period if period <= _LONGEST_PERIOD else 1
        return self._periods[key]

    def _fetch(self, read: Read, lanes: tuple[int, ...], width: int) -> Fetch:
        along = [(self.stage.var(axis), self.stage.extent(axis)) for axis in lanes]
        variables, load = {var for var, _ in along}, read.load
        if any(self.graph.is_data(index) and not index.variables.isdisjoint(variables) for index in load.indices):
            return Fetch(Kind.GATHER)
        access = Access.along(load, along, width, self.graph.facts)
        if access.stride is not None:
            return Fetch(access.kind, abs(constant_value(access.stride) or math.inf))
        if access.kind is Kind.PATTERN and access.pattern:
            return Fetch(access.kind, (max(access.pattern) - min(access.pattern) + 1) / width)
        rows = {self.stage.var(axis) for axis in self.stage.axes if axis not in lanes}
        dims = [dim for var, _ in along if (dim := dimension_of(var, load)) is not None]
        return Fetch(Kind.WINDOW if access.varying.variables.isdisjoint(rows) and dims == sorted(dims) else Kind.GATHER)

    @cached_property
    def scattered_axes(self) -> list[int]:
        """Those that the places of its scattered reads move along, if only a pixel's few channels come after them."""
        stage = self.stage
        for axis in reversed(stage.axes):
            if reads := scattered_reads(stage.data_reads, stage.var(axis)):
                moving = {
                    each for places in reads.values() for place in places.values() for each in self.axes_of(place)
                }
                return sorted(moving)
            if any(stage.extent(each).variables for each in stage.axes if each >= axis):
                break
            if self.length(tuple(each for each in stage.axes if each >= axis)) > FEW_CHANNELS:
                break
        return []

    @cached_property
    def ragged_axes(self) -> frozenset[int]:
        """Those along which the length of a reduction varies, so that they can share neither lanes nor its loop."""
        return frozenset(axis for fold, _ in self.loops for extent in fold.extents for axis in self.axes_of(extent))


def _factors(fold: Reduce) -> tuple[Expr, Expr] | None:
    """The data and the weight of a sum of products in int32, without their casts."""
    if len(fold.axes) != 1 or len(fold.accumulators) != 1 or fold.dtype is not INT32:
        return None
    match split_step(*fold.accumulators, *fold.updates):
        case "+", Binary("*", a, b):
            weight, data = sorted(
                (each.value if isinstance(each, Cast) else each for each in (a, b)),
                key=lambda each: len(each.variables),
            )
            return data, weight
    return None


def _period(load: Load, var: Var) -> int:
    """After how many positions along `var` the divisions by constants repeat themselves."""
    divisions = (node for node in walk(*load.indices) if isinstance(node, Binary) and node.op in ("//", "%"))
    return math.lcm(*(constant_value(node.b) or 1 for node in divisions if var in node.variables))


def _without_remainder(offset: Expr, var: Var) -> Expr:
    """`offset` within one period of `var`, where its quotients stand still and its remainders move as it does."""

    def rule(node: Expr) -> Expr | None:
        if isinstance(node, Binary) and node.a is var and node.op in ("//", "%"):
            return var if node.op == "%" else ZERO
        return None

    return rewriter(rule)(offset)
