"""The handles that a Schedule gives out, and what `Schedule.get` shows of a block."""

from __future__ import annotations

from dataclasses import dataclass

from aliquot.arith.facts import Facts
from aliquot.ir.expr import ZERO, Buffer, Expr, Load, Var
from aliquot.ir.stmt import Block
from aliquot.schedule.program import buffers_read_by
from aliquot.schedule.regions import Ranges, accesses, bounds, highest, lowest


@dataclass(frozen=True)
class BlockHandle:
    """A block of a schedule, or of its copies. It stays valid until the block is inlined."""

    name: str
    function: str = "main"


@dataclass(frozen=True, eq=False)
class LoopHandle:
    """A loop of a schedule, or of its copies. It stays valid until the loop is split or fused, or its block moves."""

    var: Var
    function: str = "main"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LoopHandle) and other.var is self.var and other.function == self.function

    def __hash__(self) -> int:
        return hash(self.var)


@dataclass(frozen=True, eq=False)
class Range:
    min: Expr
    extent: Expr


@dataclass(frozen=True, eq=False)
class BufferRegion:
    """What one point of a block touches of a buffer, in terms of the block's axes."""

    buffer: Buffer
    region: list[Range]


@dataclass(frozen=True, eq=False, repr=False)
class BlockView:
    block: Block
    reads: list[BufferRegion]
    writes: list[BufferRegion]

    @property
    def name_hint(self) -> str:
        return self.block.name

    def __repr__(self) -> str:
        return repr(self.block)


def view_of(block: Block, facts: Facts) -> BlockView:
    for axis in block.axes:
        facts = facts.within(axis.var, axis.extent)
    reads = [_touched(facts, list(accesses(block.values, [buffer]))) for buffer in buffers_read_by(block)]
    return BlockView(block, reads, [_touched(facts, [(target, {})]) for target in block.body.targets])


def _touched(facts: Facts, loads: list[tuple[Load, Ranges]]) -> BufferRegion:
    buffer, region = loads[0][0].buffer, []
    for dim, length in enumerate(buffer.shape):
        ends = [bounds(facts, load.indices[dim], reducing) for load, reducing in loads]
        low = lowest(facts, (ZERO if each is None else each for each, _ in ends))
        high = highest(facts, (length - 1 if each is None else each for _, each in ends))
        region.append(Range(low, facts.simplify(high + 1 - low)))
    return BufferRegion(buffer, region)
