"""How much memory each intermediate buffer needs, and where an element then lies in it.

A buffer that is written and read within one iteration of a loop holds only what that iteration touches.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import ONE, ZERO, Binary, Buffer, Const, Expr, Load, Unary
from aliquot.ir.ops import constant_value, minimum
from aliquot.ir.stmt import Block, For, Span
from aliquot.schedule.checks import require_plain_layout
from aliquot.schedule.program import Program, RefusalError, spatial_axes
from aliquot.schedule.regions import LoopLevel, most_groups, needed_region, visited_box
from aliquot.schedule.tiles import tile_of


@dataclass(frozen=True, eq=False)
class Dimension:
    """Position `i` lies at `i - origin`, or in a ring at `i & mask`."""

    length: Expr
    origin: Expr = ZERO
    mask: Expr | None = None

    def place(self, index: Expr) -> Expr:
        if self.length is ONE:
            return ZERO
        return index - self.origin if self.mask is None else index & self.mask


@dataclass(frozen=True, eq=False)
class Storage:
    buffer: Buffer
    dimensions: tuple[Dimension, ...]
    private: bool
    """Whether the loop that refills it is run by several threads."""

    def element(self, indices: tuple[Expr, ...]) -> Load:
        return self.buffer[tuple(each.place(index) for each, index in zip(self.dimensions, indices, strict=True))]


def plan_storage(program: Program) -> dict[Buffer, Storage]:
    """For each buffer that need not be kept whole."""
    plans = {}
    for block in program.blocks.values():
        loops, box = _lifetime(program, block)
        for target in block.body.targets if loops else ():
            lengths = zip(target.indices, target.buffer.shape, strict=True)
            dimensions = tuple(_dimension(program.facts, block, box, index, length) for index, length in lengths)
            buffer = replace(target.buffer, shape=tuple(each.length for each in dimensions))
            plans[target.buffer] = Storage(buffer, dimensions, is_threaded(loops))
    return plans


def is_threaded(loops: Sequence[For]) -> bool:
    return any(loop.kind == "parallel" and loop.extent is not ONE for loop in loops)


def _lifetime(program: Program, block: Block) -> tuple[tuple[For, ...], Sequence[Span]]:
    """The loops whose iterations do not share the block's results, and a box around those of one iteration."""
    if block.region is not None:
        return program.home(block), block.region
    consumers, writers = program.consumers(block), program.writers(block.outputs[0])
    kept_whole = program.region_tables().union(program.func.params)
    if not consumers or block is not writers[-1] or not kept_whole.isdisjoint(block.outputs):
        return (), ()
    # If its consumers share any loops with it, they came there by reverse_compute_at.
    loops = program.common_loops([*writers, *consumers])
    if any(loop.ordered for loop in loops) and not _is_read_tile_by_tile(LoopLevel.of(program, loops, [block]), block):
        loops = tuple(itertools.takewhile(lambda loop: not loop.ordered, loops))
    if not loops:
        return (), ()
    box = visited_box(LoopLevel.of(program, loops, [block]), block)
    return loops, [box[axis.var] for axis in spatial_axes(block)]


def _is_read_tile_by_tile(level: LoopLevel, block: Block) -> bool:
    """Whether the consumers read only what the same iteration wrote, though another stage may look further back."""
    consumers = level.program.consumers(block)
    try:
        require_plain_layout(block)
        tile = tile_of(level, block)
    except RefusalError:
        return False
    readers = LoopLevel.of(level.program, level.loops, consumers)
    needed = needed_region(readers, block, consumers)
    return set(level.conditions) <= set(readers.conditions) and all(
        level.facts.proves((cut.start <= needed[dim].start) & (needed[dim].start + needed[dim].count <= cut.end))
        for dim, cut in tile.items()
    )


def _dimension(facts: Facts, block: Block, box: Sequence[Span], index: Expr, length: Expr) -> Dimension:
    """A dimension shrinks if it is indexed by an axis, or by the number of a group of positions along one."""
    position, size = index, 1
    match index:
        case Binary("//", a, Const(value)):
            position, size = a, int(value)
    axis = next((number for number, each in enumerate(spatial_axes(block)) if each.var is position), None)
    if axis is None:
        return Dimension(length)
    span = box[axis]
    needed = most_groups(facts, span, size)
    rolls = axis == block.rolling_axis
    if rolls:
        rows = constant_value(needed)
        needed = (
            Unary("next_power_of_two", needed) if rows is None else Const(1 << (rows - 1).bit_length(), needed.dtype)
        )
    if facts.proves(length <= needed):
        return Dimension(length)
    kept = needed if isinstance(needed, Const) else facts.simplify(minimum(needed, length))
    return Dimension(kept, mask=needed - 1) if rolls else Dimension(kept, origin=span.start // size)
