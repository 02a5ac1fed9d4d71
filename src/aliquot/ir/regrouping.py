"""Cutting a long reduction into parts that are independent, so that vectors and threads can take them.

The last of the reduced axes are taken as one *run*, and the others number its rows. Lane j of a part takes steps j,
j + lanes, j + 2*lanes... of one segment of the run, in a group of rows. The steps that do not fill a last round go to
the last lanes, whose reads then end where the run does.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from aliquot.ir.combiners import identity, merge, split_step
from aliquot.ir.dtype import INDEX, DType
from aliquot.ir.expr import FALSE, ONE, ZERO, Cast, Combiner, Const, Expr, Reduce, Var
from aliquot.ir.ops import as_index, cast, ceil_div, const, maximum, minimum, product, select, unflattened
from aliquot.ir.visit import substitute, substituter
from aliquot.locks import cached_property


class Narrowing(NamedTuple):
    """A sum takes so many `rounds` at a time in a narrower `dtype`, and adds that to its own total.

    Floats take whole blocks by pairs, so that equal terms add up exactly, and the rounds left over one by one.
    """

    dtype: DType
    rounds: int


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
    narrowing: Narrowing | None = None
    parts_dtype: DType | None = None
    """A type narrower than a sum's own that holds all the lanes of a part together."""

    @property
    def run(self) -> Expr:
        return product(self.fold.extents[-self.run_axes :])

    @property
    def _row_count(self) -> Expr:
        return product(self.fold.extents[: -self.run_axes])

    @property
    def shape(self) -> tuple[Expr, Expr, Expr]:
        """The numbers of groups, of segments and of lanes."""
        segments = maximum(ceil_div(self.run // self.lanes, self.rounds), 1)
        return ceil_div(self._row_count, self.rows), segments, Const(self.lanes, INDEX)

    @cached_property
    def _narrow(self) -> tuple[Narrowing, Expr]:
        """The narrowing, and the sum's term in its type."""
        step = split_step(*self.fold.accumulators, *self.fold.updates)
        assert self.narrowing and step
        term, dtype = step[1], self.narrowing.dtype
        if (
            isinstance(term, Cast)
            and term.value.dtype.is_float == dtype.is_float
            and term.value.dtype.bytes <= dtype.bytes
        ):
            term = term.value
        return self.narrowing, cast(term, dtype)

    def part(self, group: Expr, segment: Expr, lane: Expr) -> tuple[Expr, ...]:
        """The accumulators of one part."""
        fold, run, lanes = self.fold, self.run, self.lanes
        group, segment = (ZERO if n is ONE else i for i, n in zip((group, segment), self.shape, strict=False))
        first = segment * self.rounds
        count = minimum(run // lanes - first, self.rounds)
        # The clamps are idle, but for sizes that another variant takes.
        last = minimum(maximum(run - lanes, 0) + lane, run - 1)
        is_left_over = (
            FALSE if run % lanes is ZERO else segment.equal(self.shape[1] - 1) & (lane >= lanes - run % lanes)
        )

        def at(row: Expr, position: Expr) -> dict[Var, Expr]:
            rows, runs = fold.extents[: -self.run_axes], fold.extents[-self.run_axes :]
            return dict(zip(fold.axes, unflattened(row, rows) + unflattened(position, runs), strict=True))

        def step(row: Expr, position: Expr, totals: Sequence[Expr]) -> tuple[Expr, ...]:
            values = at(row, position) | dict(zip(fold.accumulators, totals, strict=True))
            return tuple(map(substituter(values), fold.updates))

        def along_row(row: Expr, totals: Sequence[Expr], skipped: Expr = ZERO, rest: Expr = count) -> tuple[Expr, ...]:
            totals = _loop(
                "round", rest, totals, lambda i, so_far: step(row, (first + skipped + i) * lanes + lane, so_far)
            )
            return tuple(select(is_left_over, *pair) for pair in zip(step(row, last, totals), totals, strict=True))

        def term(row: Expr, number: Expr) -> Expr:
            return substitute(self._narrow[1], at(row, (first + number) * lanes + lane))

        def by_pairs(row: Expr, totals: Sequence[Expr]) -> tuple[Expr, ...]:
            size = self._narrow[0].rounds

            def add_block(block: Expr, so_far: Sequence[Expr]) -> tuple[Expr, ...]:
                (partial,) = _halved(("+",), [(term(row, block * size + number),) for number in range(size)])
                return (so_far[0] + cast(partial, fold.dtype),)

            return along_row(row, _loop("block", count // size, totals, add_block), count // size * size, count % size)

        def in_blocks(row: Expr, totals: Sequence[Expr]) -> tuple[Expr, ...]:
            (dtype, size), value = self._narrow

            def add_block(block: Expr, so_far: Sequence[Expr]) -> tuple[Expr, ...]:
                start = select(is_left_over & block.equal(0), substitute(value, at(row, last)), const(0, dtype))
                rounds = minimum(count - block * size, size)
                (partial,) = _loop("round", rounds, [start], lambda i, own: (own[0] + term(row, block * size + i),))
                return (so_far[0] + cast(partial, so_far[0].dtype),)

            return _loop("block", ONE if size >= self.rounds else ceil_div(count, size), totals, add_block)

        starts: list[Expr] = [
            identity(operation, total.dtype) for operation, total in zip(fold.combiner, fold.accumulators, strict=True)
        ]
        rows = minimum(self._row_count - group * self.rows, self.rows)
        take: Callable[[Expr, Sequence[Expr]], tuple[Expr, ...]] = along_row
        if self.narrowing:
            take = by_pairs if fold.dtype.is_float else in_blocks
        starts = [cast(start, self.parts_dtype or start.dtype) for start in starts]
        return _loop("row", rows, starts, lambda number, totals: take(group * self.rows + number, totals))

    def merged(self, read: Callable[[Expr, Expr, Expr], Sequence[Expr]]) -> tuple[Expr, ...]:
        """The results, given how to `read` each part."""
        combiner, (groups, segments, _) = self.fold.combiner, self.shape

        def add(group: Expr, segment: Expr, totals: Sequence[Expr]) -> tuple[Expr, ...]:
            parts = _halved(combiner, [tuple(read(group, segment, as_index(lane))) for lane in range(self.lanes)])
            return merge(combiner, totals, [cast(each, total.dtype) for each, total in zip(parts, totals, strict=True)])

        def along_group(group: Expr, totals: Sequence[Expr]) -> tuple[Expr, ...]:
            return _loop("segment", segments, totals, lambda segment, so_far: add(group, segment, so_far))

        return _loop("group", groups, self.fold.inits, along_group)


def _loop(
    name: str, extent: Expr, inits: Sequence[Expr], step: Callable[[Expr, Sequence[Expr]], tuple[Expr, ...]]
) -> tuple[Expr, ...]:
    if extent is ZERO or extent is ONE:
        return step(ZERO, inits) if extent is ONE else tuple(inits)
    axis, totals = Var(name), tuple(Var("total", init.dtype) for init in inits)
    loop = Reduce((axis,), (extent,), totals, tuple(inits), step(axis, totals), 0)
    return tuple(map(loop.picking, range(len(totals))))


def _halved(combiner: Combiner, parts: list[tuple[Expr, ...]]) -> tuple[Expr, ...]:
    """One half of the parts merged into the other, until one is left."""
    while half := len(parts) // 2:
        parts = [merge(combiner, *pair) for pair in zip(parts[:half], parts[half:], strict=True)]
    return parts[0]
