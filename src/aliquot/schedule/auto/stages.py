"""A function as a graph of stages, and the questions that the scheduler's rules ask of them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from aliquot.ir.expr import ONE, Buffer, Expr, Load, Reduce, Var
from aliquot.ir.stmt import Block, PrimFunc
from aliquot.ir.visit import blocks_in, walk

Holds: TypeAlias = Callable[[Expr], bool]
"""Whether a condition on sizes is true of the call at hand. The answer picks a strategy, never a value."""


@dataclass(frozen=True, eq=False)
class Stage:
    block: Block
    data_reads: tuple[Load, ...]
    """What it reads of the parameters, and of the stages computed from them."""
    is_output: bool

    @property
    def name(self) -> str:
        return self.block.name

    @property
    def is_table(self) -> bool:
        return not self.data_reads and not self.is_output

    @functools.cached_property
    def nodes(self) -> list[Expr]:
        return walk(*self.block.body.values)

    @functools.cached_property
    def reductions(self) -> list[Reduce]:
        return [node for node in self.nodes if isinstance(node, Reduce)]

    @functools.cached_property
    def axes(self) -> list[int]:
        """The numbers of the axes that are longer than 1."""
        return [number for number, axis in enumerate(self.block.axes) if axis.extent is not ONE]

    def var(self, axis: int) -> Var:
        return self.block.axes[axis].var

    def extent(self, axis: int) -> Expr:
        return self.block.axes[axis].extent

    def reads_of(self, producer: Stage) -> list[Load]:
        return [read for read in self.data_reads if read.buffer in producer.block.outputs]

    def having_absorbed(self, producer: Stage, block: Block) -> Stage:
        """This stage, of which inlining `producer` has made `block`."""
        data = {read.buffer for read in (*self.data_reads, *producer.data_reads)}
        return Stage(block, _reads_among(block, data), self.is_output)


def stages_of(func: PrimFunc) -> list[Stage]:
    """Producers before consumers."""
    data: set[Buffer] = set(func.params)
    stages = []
    for block in blocks_in(func.body):
        reads = _reads_among(block, data)
        stages.append(Stage(block, reads, any(buffer in func.params for buffer in block.outputs)))
        data.update(block.outputs if reads else ())
    return stages


def _reads_among(block: Block, buffers: set[Buffer]) -> tuple[Load, ...]:
    return tuple(node for node in walk(*block.body.values) if isinstance(node, Load) and node.buffer in buffers)


def consumers_of(producer: Stage, stages: list[Stage]) -> list[Stage]:
    return [stage for stage in stages if stage.reads_of(producer)]
