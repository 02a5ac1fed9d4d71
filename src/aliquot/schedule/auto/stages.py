"""A function as a graph of stages, each of which computes every element of its buffers by one formula."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import ONE, TRUE, Buffer, Expr, Load, Reduce, Var
from aliquot.ir.names import unused_name
from aliquot.ir.ops import constant_value
from aliquot.ir.stmt import Axis, Block, PrimFunc, Store, loop_nest, sequence
from aliquot.ir.visit import blocks_in, walk
from aliquot.locks import cached_property
from aliquot.schedule.auto.sizes import Sizes
from aliquot.target import MOST_CHANNELS

_LARGEST_SMALL_TABLE = 1 << 16
_TABLES_IN_AN_ARRAY = 8


@dataclass(frozen=True, eq=False)
class Stage:
    block: Block
    data_reads: tuple[Load, ...]
    """What it reads of the parameters, and of the stages that are no tables."""
    is_output: bool
    is_table: bool
    """Whether it depends on no array, and is small or weighs the steps of a reduction."""

    @property
    def name(self) -> str:
        return self.block.name

    @property
    def values(self) -> tuple[Expr, ...]:
        return self.block.body.values

    @cached_property
    def nodes(self) -> list[Expr]:
        return walk(*self.values)

    @cached_property
    def reductions(self) -> list[Reduce]:
        return list(dict.fromkeys(node.picking(0) for node in self.nodes if isinstance(node, Reduce)))

    @cached_property
    def axes(self) -> list[int]:
        """The numbers of the axes that are longer than 1."""
        return [number for number, axis in enumerate(self.block.axes) if axis.extent is not ONE]

    @cached_property
    def long_axes(self) -> list[int]:
        """Those that are longer than a pixel's channels. The last of them mostly has the lanes."""
        return [axis for axis in self.axes if (constant_value(self.extent(axis)) or math.inf) > MOST_CHANNELS]

    def var(self, axis: int) -> Var:
        return self.block.axes[axis].var

    def extent(self, axis: int) -> Expr:
        return self.block.axes[axis].extent

    @cached_property
    def shape(self) -> tuple[Expr, ...]:
        return tuple(axis.extent for axis in self.block.axes)

    def points(self, sizes: Sizes) -> int:
        return sizes.product(self.shape)

    def reads_of(self, producer: Stage) -> list[Load]:
        return [read for read in self.data_reads if read.buffer in producer.block.outputs]

    def with_values(self, values: Iterable[Expr]) -> Block:
        return replace(self.block, body=Store(self.block.body.targets, tuple(values)))


@dataclass(frozen=True, eq=False)
class Rewrite:
    """Stages that together compute what one did. The last of them has its buffers."""

    description: str
    stages: list[Stage]
    wants: Expr = TRUE
    """A condition on sizes without which it is slow."""
    needs: Expr = TRUE
    """A condition on sizes without which it is wrong."""

    def __str__(self) -> str:
        return self.description


class Graph:
    """The stages of a function, producers first. The scheduler rewrites it in place."""

    def __init__(self, func: PrimFunc) -> None:
        self._func, self.facts, self.sizes = func, Facts.of(func), Sizes()
        self.params, self.fast_math = frozenset(func.params), func.fast_math
        self.assumptions = list(func.assumptions)
        self._data = set(func.params)
        self._names = {each.name for each in (*func.params, *func.buffers)} | {
            each.name for each in blocks_in(func.body)
        }
        largest = max(math.prod(map(self.sizes, param.shape)) for param in func.params)
        self._largest_table = max(_LARGEST_SMALL_TABLE, largest // _TABLES_IN_AN_ARRAY)
        self._weights = {buffer for block in blocks_in(func.body) for buffer in _read_by_steps(block)}
        self.stages = list(map(self.stage_of, blocks_in(func.body)))

    def stage_of(self, block: Block) -> Stage:
        """`block` as a stage, which need not ever become part of the graph. Its producers must have been seen."""
        reads = tuple(node for node in walk(*block.body.values) if isinstance(node, Load) and node.buffer in self._data)
        is_output = any(buffer in self._func.params for buffer in block.outputs)
        points = math.prod(self.sizes(axis.extent) for axis in block.axes if not axis.reduces)
        is_worth_keeping = points <= self._largest_table or not self._weights.isdisjoint(block.outputs)
        is_table = not reads and not is_output and is_worth_keeping
        self._data.update(() if is_table else block.outputs)
        return Stage(block, reads, is_output, is_table)

    def is_data(self, expr: Expr) -> bool:
        return not expr.buffers.isdisjoint(self._data)

    def consumers(self, producer: Stage) -> list[Stage]:
        return [stage for stage in self.stages if not stage.block.inputs.isdisjoint(producer.block.outputs)]

    def producers(self, consumer: Stage) -> list[Stage]:
        return [stage for stage in self.stages if not consumer.block.inputs.isdisjoint(stage.block.outputs)]

    def replace(self, old: Stage, new: Iterable[Stage | Block]) -> list[Stage]:
        stages = [each if isinstance(each, Stage) else self.stage_of(each) for each in new]
        self._names.update(each.name for each in stages)
        position = self.stages.index(old)
        self.stages[position : position + 1] = stages
        return stages

    def facts_in(self, axes: Iterable[Axis]) -> Facts:
        return functools.reduce(lambda facts, axis: facts.within(axis.var, axis.extent), axes, self.facts)

    def new_block(self, name: str, axes: Sequence[Axis], values: Sequence[Expr], like: Sequence[Buffer] = ()) -> Block:
        """A stage with a new buffer for each of `values`. They keep the ranges of the buffers `like`."""
        name, shape = unused_name(name, self._names), tuple(a.extent for a in axes)
        ranges = [buffer.value_range for buffer in like] or [None] * len(values)
        buffers = [
            Buffer(f"{name}_v{number}" if len(values) > 1 else name, shape, value.dtype, "local", ranges[number])
            for number, value in enumerate(values)
        ]
        place = tuple(axis.var for axis in axes)
        return Block(name, tuple(axes), place, Store(tuple(buffer[place] for buffer in buffers), tuple(values)))

    def function(self) -> PrimFunc:
        """Each stage in loops of its own."""
        nests = []
        for stage in self.stages:
            loops = [(Var(axis.var.name), axis.extent) for axis in stage.block.axes]
            nests.append(loop_nest(loops, replace(stage.block, bindings=tuple(var for var, _ in loops))))
        written = (buffer for stage in self.stages for buffer in stage.block.outputs)
        buffers = tuple(buffer for buffer in written if buffer not in self._func.params)
        return replace(self._func, body=sequence(nests), buffers=buffers, assumptions=tuple(self.assumptions))


def _read_by_steps(block: Block) -> set[Buffer]:
    nodes = walk(*block.body.values)
    steps = {axis for node in nodes if isinstance(node, Reduce) for axis in node.axes}
    return {node.buffer for node in nodes if isinstance(node, Load) and not steps.isdisjoint(node.variables)}
