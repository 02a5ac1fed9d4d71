"""A stage that shrinks its rows a lot reads too far apart for a permute, so it needs other lanes.

If it reads every element, as an antialiasing filter does, its rows become the lanes. A strip of the source is copied
so that each element lies next to those below it, and the filter loads consecutive elements at any ratio.
If it skips elements, it takes one pixel at a time with the channels as lanes, or else a shorter vector.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from aliquot.arith.access import dimension_of, reads_each_once
from aliquot.ir.expr import ONE, Expr, Load
from aliquot.ir.ops import product
from aliquot.schedule.auto.stages import Holds, Stage
from aliquot.schedule.auto.vectors import Vectors, choose_vectors
from aliquot.schedule.program import buffers_read_by
from aliquot.schedule.schedule import Schedule
from aliquot.target import CHUNK_BYTES, MAX_WINDOWS, PermuteUnit, Target

_MAX_PERMUTED_UNITS = MAX_WINDOWS - 0.5
"""Half a unit is left for the channels and the taps of the last lane."""


@dataclass
class LongSteps:
    sch: Schedule
    target: Target
    holds: Holds
    vectors: dict[str, Vectors] = field(default_factory=dict)
    """For the stages that do not get the usual ones."""
    _strips: dict[str, int] = field(default_factory=dict)
    """For each stage that fills a strip, the dimension of the rows."""

    @property
    def _rows(self) -> int:
        return self.target.vector_bytes // 4

    def consider(self, stage: Stage) -> None:
        vectors = choose_vectors(stage, self.target)
        outer = [axis for axis in stage.axes if axis not in vectors.covered]
        if not vectors.uses_tables or vectors.channel is not None or not outer:
            return
        along, *short = vectors.axes
        read = next((read for read in stage.data_reads if dimension_of(stage.var(along), read) is not None), None)
        if read is None:
            return
        column = dimension_of(stage.var(along), read) or 0
        n, m = read.buffer.shape[column], stage.extent(along)
        unit = self.target.permute_unit(read.dtype.bytes) or PermuteUnit(CHUNK_BYTES, 1)
        is_long = n * min(read.dtype.bytes, 4) * min(vectors.lanes, unit.bytes // 4) > m * int(
            _MAX_PERMUTED_UNITS * unit.bytes
        )
        taps = _taps(stage, read, column)
        is_separable = len(stage.data_reads) == 1 and all(reads_each_once(stage.var(axis), [read]) for axis in short)
        if taps is not None and is_separable and column and read.indices[column - 1] is stage.var(outer[-1]):
            if not self.holds(is_long & (stage.extent(outer[-1]) * 2 >= self._rows)):
                return
            if self.holds(n <= m * taps):
                return self._add_strip(stage, vectors, read, column)
        elif not self.holds(is_long):
            return
        if short:
            self.vectors[stage.name] = replace(vectors, rows=1, lanes_are="channels")
        else:
            self.vectors[stage.name] = replace(vectors, lanes=min(vectors.lanes, self._rows))

    def _add_strip(self, stage: Stage, vectors: Vectors, read: Load, column: int) -> None:
        copy = self.sch.cache_read(stage.name, list(buffers_read_by(stage.block)).index(read.buffer), "local").name
        along = tuple(dim for dim in range(column, len(read.indices)) if read.buffer.shape[dim] is not ONE)
        self.vectors[copy] = Vectors(along, self.target.vector_bytes // read.dtype.bytes, rows=self._rows)
        self.vectors[stage.name] = replace(vectors, rows=self._rows, lanes_are="rows")
        self._strips[copy] = column - 1

    def lay_out_strips(self) -> None:
        for copy, dimension in self._strips.items():

            def place(*indices: Expr, dimension: int = dimension) -> tuple[Expr, ...]:
                row, *after = indices[dimension:]
                return (*indices[:dimension], row // self._rows, *after, row % self._rows)

            self.sch.transform_layout(copy, ("write", 0), place)


def _taps(stage: Stage, read: Load, dimension: int) -> Expr | None:
    used = read.indices[dimension].variables
    extents = [n for each in stage.reductions for axis, n in zip(each.axes, each.extents, strict=True) if axis in used]
    return product(extents) if extents and all(extent.is_static for extent in extents) else None
