"""How a stage fills its vectors: which axes become the lanes, and how many lanes there are."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Literal

from aliquot.arith.access import Access, Kind, reads_each_once
from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.expr import Load
from aliquot.ir.ops import constant_value
from aliquot.schedule.auto.stages import Stage
from aliquot.target import MAX_LANES, Target

_MAX_CHANNELS = 15
"""An innermost axis up to this long is too short to be a vector by itself."""
_MAX_JAMMED_CHANNELS = 8
_JAMMED_ROWS = 4
_REGISTERS_PER_VALUE = 4


@dataclass(frozen=True)
class Vectors:
    axes: tuple[int, ...]
    """Fused, and cut into vectors."""
    lanes: int
    channel: int | None = None
    """A short axis after them, of which all elements are computed side by side."""
    uses_tables: bool = False
    """Whether the lanes pick their inputs through tables."""
    rows: int = 1
    """How many rows are computed side by side, to share those tables or their reads."""
    lanes_are: Literal["columns", "rows", "channels"] = "columns"
    """With the last two, the first of `axes` is walked in order, and a vector spans `rows` or the other axes."""

    @property
    def covered(self) -> tuple[int, ...]:
        return self.axes if self.channel is None else (*self.axes, self.channel)


def choose_vectors(stage: Stage, target: Target) -> Vectors:
    if not stage.axes:
        return Vectors((), 1)
    axes, channel = lane_axes(stage)
    along = [(stage.var(axis), stage.extent(axis)) for axis in axes]
    uses_tables = any(Access.along(read, along, 16).kind in (Kind.WINDOW, Kind.GATHER) for read in stage.data_reads)
    is_jammed = channel is None and (uses_tables or _rows_share_reads(stage, axes))
    # With no table or total to share, more than two rows would only scatter the stores.
    rows = 1 if not is_jammed else _JAMMED_ROWS if uses_tables or stage.reductions else 2
    vectors = Vectors(tuple(axes), 1, channel, uses_tables, rows)
    return replace(vectors, lanes=_lanes(stage, vectors, target))


def lane_axes(stage: Stage) -> tuple[list[int], int | None]:
    """The axes that are fused into lanes, and the channel axis after them if there is one."""
    axes = stage.axes[-1:]
    while len(axes) < len(stage.axes) and (length := _length(stage, axes)) <= _MAX_CHANNELS:
        wider = stage.axes[-len(axes) - 1 :]
        if not all(_stays_in_row(read, stage, wider) for read in stage.data_reads):
            if len(axes) == 1 and length <= _MAX_JAMMED_CHANNELS and _length(stage, wider[:1]) > _MAX_CHANNELS:
                return wider[:1], axes[0]
            break
        axes = wider
    return axes, None


def _length(stage: Stage, axes: list[int]) -> float:
    return math.prod(constant_value(stage.extent(axis)) or math.inf for axis in axes)


def _stays_in_row(read: Load, stage: Stage, axes: list[int]) -> bool:
    """Whether `axes` walk the end of the buffer in their own order: only short dimensions follow the first's."""
    variables = {stage.var(axis) for axis in axes}
    moving = [number for number, index in enumerate(read.indices) if not variables.isdisjoint(index.variables)]
    if not moving:
        return True
    following = math.prod(constant_value(extent) or math.inf for extent in read.buffer.shape[moving[0] + 1 :])
    return following <= _MAX_CHANNELS and (len(moving) > 1 or stage.var(axes[-1]) in read.variables)


def _rows_share_reads(stage: Stage, axes: list[int]) -> bool:
    """Whether neighbouring rows read the same rows: to copy them, or to reduce across planes as a convolution does."""
    outer = [stage.var(axis) for axis in stage.axes if axis not in axes]
    if len(stage.data_reads) == 1 and not stage.reductions:
        return bool(outer) and not reads_each_once(outer[-1], list(stage.data_reads))
    steps = {axis for reduction in stage.reductions for axis in reduction.axes}
    across_planes = [read for read in stage.data_reads if any(index in steps for index in read.indices)]
    return bool(across_planes) and not all(reads_each_once(var, across_planes) for var in outer)


def _lanes(stage: Stage, vectors: Vectors, target: Target) -> int:
    buffers = (*stage.block.outputs, *(read.buffer for read in stage.data_reads))
    narrowest = min(buffer.dtype.bytes for buffer in buffers)
    along = stage.var(vectors.axes[0])
    computed = (node for node in stage.nodes if node.dtype not in (INDEX, BOOL) and along in node.variables)
    widest = max([narrowest, *(node.dtype.bytes for node in computed)])
    totals = max((reduction.accumulators for reduction in stage.reductions), key=len, default=())
    if vectors.uses_tables:  # A permute fills one register, and rows give the CPU enough to overlap.
        lanes = target.vector_bytes // min(widest, 4)
    elif vectors.rows > 1 and totals:  # The totals may take half of the registers.
        room = target.vector_registers // 2 * target.vector_bytes
        lanes = max(room // vectors.rows // sum(total.dtype.bytes for total in totals), target.vector_bytes // 4)
    elif totals and vectors.channel is None:
        lanes = _REGISTERS_PER_VALUE * target.vector_bytes // widest
    else:
        lanes = min(target.vector_bytes // narrowest, _REGISTERS_PER_VALUE * target.vector_bytes // widest)
    most = min(1 << lanes.bit_length() - 1, MAX_LANES)
    return 1 << (int(min(_length(stage, list(vectors.axes)), most)) - 1).bit_length()
