"""The ways in which a stage's loops may be arranged: which axes fill the lanes, and which run side by side."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from aliquot.arith.access import Kind, dimension_of
from aliquot.ir.ops import constant_value
from aliquot.schedule.auto.work import FEW_CHANNELS, Work
from aliquot.target import CHUNK_BYTES, LINE_BYTES, MAX_LANES, MOST_CHANNELS, Target

_LONGEST_FUSED = 64
"""A longer last axis fills its vectors well enough alone."""

_MOST_PIECES = 5
_JAMS = (2, 3, 4, 6)


class Tiling(NamedTuple):
    """Axes are given by their numbers."""

    order: tuple[int, ...]
    """The loops, outermost first. That over vectors goes by the first of `lanes`, and a whole jam has none."""
    lanes: tuple[int, ...] = ()
    """These are fused, and cut into vectors."""
    width: int = 1
    jams: tuple[tuple[int, int], ...] = ()
    """Axes, and how many positions along each are computed side by side."""
    in_strips: bool = False
    """Whether its last two loops go through the plane a tile at a time."""

    def __str__(self) -> str:
        lanes = f"{self.width} lanes along {list(self.lanes)}" if self.lanes else "scalars"
        return ", ".join([lanes, *(f"{count} of {axis}" for axis, count in self.jams), f"loops {list(self.order)}"])

    def group(self, axis: int) -> int:
        """How many positions along `axis` one iteration of its loop computes."""
        return self.width if self.lanes and self.lanes[0] == axis else dict(self.jams).get(axis, 1)

    @property
    def family(self) -> tuple[tuple[int, ...], bool]:
        """What decides how its reads are fetched: the lanes' axes, and whether its width is one of whole periods."""
        return self.lanes, self.width.bit_count() > 1

    @property
    def rows(self) -> tuple[int, ...]:
        """The loops in which other stages can be computed: all but an innermost one over vectors."""
        return self.order[:-1] if self.lanes and self.order[-1] == self.lanes[0] else self.order


def tilings(work: Work, target: Target) -> Iterator[Tiling]:
    stage = work.stage
    in_order = _memory_order(work)
    yield Tiling(in_order)
    if work.scattered_axes and work.ragged_axes.isdisjoint(stage.axes):
        yield _scattered_tiling(work, target)
        return
    for lanes, channels in _lane_axes(work):
        rows = tuple(axis for axis in in_order if axis not in (*lanes, *channels))
        whole = tuple((axis, int(stage.extent(axis))) for axis in channels)
        orders = [(*rows, lanes[0])]
        if rows and _only_rereads(work, rows[-1], lanes):
            orders.append((*rows[:-1], lanes[0], rows[-1]))
        jams = [(), *((jam,) for jam in _jams(work, rows, lanes))]
        for order, width, jam in itertools.product(orders, _widths(work, lanes, target), jams):
            if len(lanes) == 1 or work.length(lanes[1:]) % width:  # Else the last axes alone are as good.
                yield Tiling(order, lanes, width, jam + whole)


def _scattered_tiling(work: Work, target: Target) -> Tiling:
    """The lanes are pixels, and the channels share their places. Tiles keep a slanted row's reads in the cache."""
    stage, (*rows, along) = work.stage, work.scattered_axes
    channels = [axis for axis in stage.axes if axis not in work.scattered_axes]
    few = [axis for axis in channels if (constant_value(stage.extent(axis)) or math.inf) <= FEW_CHANNELS][-1:]
    jams = [(axis, int(stage.extent(axis))) for axis in few] or [(axis, FEW_CHANNELS) for axis in channels[-1:]]
    order = (*(axis for axis in stage.axes if axis not in (*few, along)), along)
    width = min(target.vector_bytes // 4, 1 << (work.length((along,)) - 1).bit_length())
    return Tiling(order, (along,), width, tuple(jams), in_strips=bool(rows) and order[-2] == rows[-1])


def _only_rereads(work: Work, axis: int, lanes: tuple[int, ...]) -> bool:
    """Whether the rows along `axis` all load the same vectors in their reductions, as in a product."""
    vectors = [read for read in work.reads if read.steps and not read.axes.isdisjoint(lanes)]
    return bool(vectors) and all(work.is_reused_along(read, axis, lanes) for read in vectors)


def _memory_order(work: Work) -> tuple[int, ...]:
    """The axes in the order of the dimensions that they index in the main read, so that it is passed over once."""
    stage, read = work.stage, work.main_read
    if read is None:
        return tuple(stage.axes)
    dimensions = {axis: dimension_of(stage.var(axis), read) for axis in stage.axes}
    return tuple(
        sorted(stage.axes, key=lambda axis: len(read.indices) if (found := dimensions[axis]) is None else found)
    )


def _lane_axes(work: Work) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The axes of the lanes, and the short ones after them that are computed side by side. Stores stay contiguous."""
    stage, inner = work.stage, 1.0
    for first in reversed(range(len(stage.axes))):
        tail = tuple(stage.axes[first:])
        if inner > _LONGEST_FUSED or tail[0] in work.ragged_axes or not work.is_dense(tail):
            return
        yield tail, ()
        if 1 < inner <= MOST_CHANNELS:
            yield tail[:1], tail[1:]
        inner *= constant_value(stage.extent(tail[0])) or math.inf


def _widths(work: Work, lanes: tuple[int, ...], target: Target) -> list[int]:
    """From a register of the widest values up to two of the narrowest, and those widths that hold whole periods."""
    narrowest, widest = work.element_bytes(lanes)
    least = min(target.vector_bytes // widest, 1 << (work.length(lanes) - 1).bit_length())
    most = min(max(2 * target.vector_bytes // narrowest, least * (16 if work.stage.reductions else 1)), MAX_LANES)
    widths = [
        1 << bits for bits in range(least.bit_length() - 1, most.bit_length()) if 1 << bits < 2 * work.length(lanes)
    ]
    periods = {work.period(read, lanes) for read in work.reads}
    whole = [math.lcm(width, *periods) for width in widths]
    whole += [length for length in [work.length(lanes)] if length % least == 0 and length <= MAX_LANES]
    return sorted(
        {*widths, *(each for each in whole if each // (each & -each) <= _MOST_PIECES and each & -each <= MAX_LANES)}
    )


def _jams(work: Work, rows: tuple[int, ...], lanes: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    """Rows that can share a load, a table or a transposed tile, or hide the latency of each other's totals."""
    stage = work.stage
    for axis in set(rows[-2:]) - work.ragged_axes:
        counts = set(_JAMS) if stage.reductions and axis == rows[-1] else set()
        for read in work.reads:
            kind = work.fetch(read, lanes).kind
            is_dear = bool(read.steps) or kind is not Kind.CONSECUTIVE
            if kind is Kind.STRIDE and (step := work.step_within_row(read, axis, lanes)):
                takes_lines = step == 1 and read.load.buffer in work.graph.params and work.is_tall(lanes)
                counts.add(CHUNK_BYTES // read.load.dtype.bytes // step)
                counts.update([LINE_BYTES // read.load.dtype.bytes] * takes_lines)
            elif kind is Kind.WINDOW or (is_dear and work.is_reused_along(read, axis, lanes)):
                counts.update(_JAMS)
        length = work.length((axis,))
        yield from ((axis, count) for count in sorted({min(each, length) for each in counts}) if count > 1)
