"""Cutting a long reduction into parts that are independent, so that vectors and threads can take them.

The last of the reduced axes are taken as one *run*, and the others number its rows. Lane j of a part takes steps j,
j + lanes, j + 2*lanes... of one segment of the run, in a group of rows. The steps that do not fill a last round go to
the last lanes, whose reads then end where the run does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aliquot.ir.combiners import identity, merge
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import ONE, ZERO, Const, Expr, Reduce, Var
from aliquot.ir.ops import as_index, ceil_div, maximum, minimum, product, select, unflattened
from aliquot.ir.visit import substituter


@dataclass(frozen=True)
class Regrouping:
    """A way to cut `fold`, whose last `run_axes` axes have at least `lanes` steps between them."""

    fold: Reduce
    run_axes: int
    lanes: int
    rounds: int
    """The most rounds of the lanes in a segment."""
    rows: int
    """The most rows in a group."""

    @property
    def _run(self) -> Expr:
        return product(self.fold.extents[-self.run_axes :])

    @property
    def _row_count(self) -> Expr:
        return product(self.fold.extents[: -self.run_axes])

    @property
    def shape(self) -> tuple[Expr, Expr, Expr]:
        """The numbers of groups, of segments and of lanes."""
        segments = maximum(ceil_div(self._run // self.lanes, self.rounds), 1)
        return ceil_div(self._row_count, self.rows), segments, Const(self.lanes, INDEX)

    def part(self, group: Expr, segment: Expr, lane: Expr) -> tuple[Expr, ...]:
        """The accumulators of one part."""
        fold, run, lanes = self.fold, self._run, self.lanes
        group, segment = (ZERO if n is ONE else i for i, n in zip((group, segment), self.shape, strict=False))

        def step(row: Expr, position: Expr, totals: Sequence[Expr]) -> tuple[Expr, ...]:
            indices = unflattened(row, fold.extents[: -self.run_axes]) + unflattened(
                position, fold.extents[-self.run_axes :]
            )
            values = dict(zip((*fold.axes, *fold.accumulators), (*indices, *totals), strict=True))
            return tuple(map(substituter(values), fold.updates))

        def along_row(number: Expr, totals: Sequence[Expr]) -> tuple[Expr, ...]:
            row, first = group * self.rows + number, segment * self.rounds
            count = minimum(run // lanes - first, self.rounds)
            totals = self._loop("round", count, totals, lambda i, so_far: step(row, (first + i) * lanes + lane, so_far))
            # The clamps are idle, but for sizes that another variant takes.
            last = step(row, minimum(maximum(run - lanes, 0) + lane, run - 1), totals)
            is_left_over = segment.equal(self.shape[1] - 1) & (lane >= lanes - run % lanes)
            return (
                totals
                if run % lanes is ZERO
                else tuple(select(is_left_over, *pair) for pair in zip(last, totals, strict=True))
            )

        starts = [
            identity(operation, total.dtype) for operation, total in zip(fold.combiner, fold.accumulators, strict=True)
        ]
        return self._loop("row", minimum(self._row_count - group * self.rows, self.rows), starts, along_row)

    def merged(self, read: Callable[[Expr, Expr, Expr], Sequence[Expr]]) -> tuple[Expr, ...]:
        """The results, given how to `read` each part. One half of the lanes is merged into the other, repeatedly."""
        combiner, (groups, segments, _) = self.fold.combiner, self.shape

        def add(group: Expr, segment: Expr, totals: Sequence[Expr]) -> tuple[Expr, ...]:
            parts = [tuple(read(group, segment, as_index(lane))) for lane in range(self.lanes)]
            while half := len(parts) // 2:
                parts = [merge(combiner, *pair) for pair in zip(parts[:half], parts[half:], strict=True)]
            return merge(combiner, totals, parts[0])

        def along_group(group: Expr, totals: Sequence[Expr]) -> tuple[Expr, ...]:
            return self._loop("segment", segments, totals, lambda segment, so_far: add(group, segment, so_far))

        return self._loop("group", groups, self.fold.inits, along_group)

    def _loop(
        self, name: str, extent: Expr, inits: Sequence[Expr], step: Callable[[Expr, Sequence[Expr]], tuple[Expr, ...]]
    ) -> tuple[Expr, ...]:
        if extent is ONE:
            return step(ZERO, inits)
        axis, totals = Var(name), tuple(Var(total.name, total.dtype) for total in self.fold.accumulators)
        loop = Reduce((axis,), (extent,), totals, tuple(inits), step(axis, totals), 0)
        return tuple(map(loop.picking, range(len(totals))))
