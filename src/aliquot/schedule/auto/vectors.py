"""How a stage fills its vectors: which axes become the lanes, and how many lanes there are."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import split_terms
from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.expr import Expr, Load, Var
from aliquot.ir.ops import constant_value
from aliquot.ir.visit import substitute
from aliquot.schedule.auto.stages import Stage
from aliquot.target import Target

_MAX_CHANNELS = 15
"""An innermost axis up to this long is too short to be a vector by itself."""
_MAX_JAMMED_CHANNELS = 8
_JAMMED_ROWS = 4
_REGISTERS_PER_VALUE = 4
_MAX_LANES = 128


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
    """How many rows are computed side by side, to share those tables."""
    lanes_are: Literal["columns", "rows", "channels"] = "columns"
    """With the last two, the first of `axes` is walked in order, and a vector spans `rows` or the other axes."""

    @property
    def covered(self) -> tuple[int, ...]:
        return self.axes if self.channel is None else (*self.axes, self.channel)


def choose_vectors(stage: Stage, target: Target) -> Vectors:
    if not stage.axes:
        return Vectors((), 1)
    axes, channel = stage.axes[-1:], None
    while len(axes) < len(stage.axes) and (length := _length(stage, axes)) <= _MAX_CHANNELS:
        wider = stage.axes[-len(axes) - 1 :]
        if all(_stays_in_row(read, stage, wider) for read in stage.data_reads):
            axes = wider
        else:
            if len(axes) == 1 and length <= _MAX_JAMMED_CHANNELS and _length(stage, wider[:1]) > _MAX_CHANNELS:
                axes, channel = wider[:1], axes[0]
            break
    uses_tables = any(_is_irregular(index, stage, axes) for read in stage.data_reads for index in read.indices)
    rows = _JAMMED_ROWS if uses_tables and channel is None else 1
    return Vectors(tuple(axes), _lanes(stage, axes, channel, uses_tables, target), channel, uses_tables, rows)


def _length(stage: Stage, axes: list[int]) -> float:
    return math.prod(constant_value(stage.extent(axis)) or math.inf for axis in axes)


def _stays_in_row(read: Load, stage: Stage, axes: list[int]) -> bool:
    """Whether the elements that `axes` reach lie close together: only short dimensions follow the first they index."""
    variables = {stage.var(axis) for axis in axes}
    moving = [number for number, index in enumerate(read.indices) if not variables.isdisjoint(index.variables)]
    if not moving:
        return True
    following = math.prod(constant_value(extent) or math.inf for extent in read.buffer.shape[moving[0] + 1 :])
    return following <= _MAX_CHANNELS


def _is_irregular(index: Expr, stage: Stage, axes: list[int]) -> bool:
    """Whether the pattern that `index` makes across the lanes differs from one vector to the next."""
    var = stage.var(axes[0])
    if var not in index.variables:
        return False
    vector, lane = Var("vector"), Var("lane")
    varying, _ = split_terms(Facts().simplify(substitute(index, {var: vector * 16 + lane})), {lane})
    is_linear = varying is lane
    return not is_linear and (bool(varying.variables - {lane}) or _length(stage, axes[1:]) not in (1, 2, 4, 8))


def _lanes(stage: Stage, axes: list[int], channel: int | None, uses_tables: bool, target: Target) -> int:
    stored = [buffer.dtype.bytes for buffer in stage.block.outputs]
    narrowest = min(stored + [read.dtype.bytes for read in stage.data_reads])
    computed = (
        node for node in stage.nodes if node.dtype not in (INDEX, BOOL) and stage.var(axes[0]) in node.variables
    )
    widest = max([narrowest, *(node.dtype.bytes for node in computed)])
    if uses_tables or channel is not None:
        # A permute fills one register, and rows or channels give the CPU enough to overlap.
        lanes = target.vector_bytes // min(widest, 4) if uses_tables else target.vector_bytes // narrowest
    elif stage.reductions:
        lanes = _REGISTERS_PER_VALUE * target.vector_bytes // widest
    else:
        lanes = min(target.vector_bytes // narrowest, _REGISTERS_PER_VALUE * target.vector_bytes // widest)
    length = min(_length(stage, axes), lanes, _MAX_LANES)
    return 1 << (int(length) - 1).bit_length()
