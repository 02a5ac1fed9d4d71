"""A filter along the rows that shrinks them a lot reads too far apart for a permute. Its rows become the lanes.

A strip of the source is copied so that each element lies next to those below it. The filter then loads
consecutive elements and broadcasts its weights, at any ratio.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from aliquot.ir.expr import ONE, Expr, Load
from aliquot.ir.ops import product
from aliquot.schedule.auto.stages import Holds, Stage, dimension_of, reads_each_once
from aliquot.schedule.auto.vectors import Vectors, choose_vectors
from aliquot.schedule.program import buffers_read_by
from aliquot.schedule.schedule import Schedule
from aliquot.target import Target

_MAX_PERMUTED_STEP_BYTES = 14
"""Between neighbouring outputs' sources. Each 4 take another register of window."""


@dataclass(frozen=True)
class Strip:
    copy: str
    """The stage that fills it."""
    row_dimension: int
    rows: int
    vectors: dict[str, Vectors]
    """For the copy and for the filter."""

    def lay_out(self, sch: Schedule) -> None:
        def place(*indices: Expr) -> tuple[Expr, ...]:
            before, (row, *after) = indices[: self.row_dimension], indices[self.row_dimension :]
            return (*before, row // self.rows, *after, row % self.rows)

        sch.transform_layout(self.copy, ("write", 0), place)


def add_strip(sch: Schedule, stage: Stage, target: Target, holds: Holds) -> Strip | None:
    vectors = choose_vectors(stage, target)
    outer = [axis for axis in stage.axes if axis not in vectors.covered]
    if not vectors.uses_tables or vectors.channel is not None or len(stage.data_reads) != 1 or not outer:
        return None
    (read,), rows = stage.data_reads, target.vector_bytes // 4
    row, column = (dimension_of(stage.var(axis), read) for axis in (outer[-1], vectors.axes[0]))
    if row is None or column != row + 1 or read.indices[row] is not stage.var(outer[-1]):
        return None
    n, m, taps = read.buffer.shape[column], stage.extent(vectors.axes[0]), _taps(stage, read, column)
    if taps is None or not all(reads_each_once(stage.var(axis), [read]) for axis in vectors.axes[1:]):
        return None
    is_long = n * min(read.dtype.bytes, 4) > m * _MAX_PERMUTED_STEP_BYTES
    if not holds(is_long & (n <= m * taps) & (stage.extent(outer[-1]) * 2 >= rows)):
        return None

    copy = sch.cache_read(stage.name, list(buffers_read_by(stage.block)).index(read.buffer), "local").name
    along = tuple(dim for dim in range(column, len(read.indices)) if read.buffer.shape[dim] is not ONE)
    filling = Vectors(along, target.vector_bytes // read.dtype.bytes, rows=rows)
    return Strip(copy, row, rows, {copy: filling, stage.name: replace(vectors, rows=rows, rows_are_lanes=True)})


def _taps(stage: Stage, read: Load, dimension: int) -> Expr | None:
    used = read.indices[dimension].variables
    extents = [n for each in stage.reductions for axis, n in zip(each.axes, each.extents, strict=True) if axis in used]
    return product(extents) if extents and all(extent.is_static for extent in extents) else None
