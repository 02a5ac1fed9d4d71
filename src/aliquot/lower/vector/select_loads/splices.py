"""Lanes that read in runs, as the channels of a pixel do. One load serves each run, from wherever a table says."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aliquot.arith.access import first_varying_dimension, loads_for_a_chunk
from aliquot.arith.polynomial import polynomial_of, split_terms
from aliquot.ir.dtype import INDEX, INT64, DType
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Buffer, Const, Expr, Load, Var
from aliquot.ir.ops import as_index, cast, flat_position, minimum
from aliquot.ir.vector import OVERREAD, Splice, VectorLoop
from aliquot.ir.visit import rewriter, substitute, walk
from aliquot.lower.vector.select_loads.hoisting import Hoister
from aliquot.target import CHUNK_BYTES

_RUN = Var("run")


@dataclass(frozen=True, eq=False)
class _Runs:
    """Lane i reads `start + distances[i]` further on than `row`. `start` is a formula in its run, `numbers[i]`."""

    row: Load
    """The last of its indices is the part of the offset that all lanes share."""
    start: Expr
    quotient: Expr
    """The number of a lane's run, as a formula."""
    numbers: list[int]
    distances: list[int]


class Splicer:
    """Vectors that lie side by side share their table, and the load of a run that they each have a part of."""

    def __init__(self, loop: VectorLoop, loads: Iterable[Load]) -> None:
        self._loop = loop
        found = {load: runs for load in loads if (runs := _runs_of(load, loop))}
        least: dict[tuple[Load, Expr], dict[int, int]] = defaultdict(dict)
        for runs in found.values():
            own = least[runs.row, runs.start]
            for number, distance in zip(runs.numbers, runs.distances, strict=True):
                own[number] = min(own.get(number, distance), distance) if loop.is_full else own.get(number, distance)
        # Nothing may be read before a row, so each run is loaded from an element that some valid lane reads.
        self._runs: dict[Load, _Runs] = {}
        self._numbers: dict[Expr, set[int]] = defaultdict(set)
        for load, runs in found.items():
            base, *others = set(least[runs.row, runs.start].values())
            if not others and min(runs.distances) >= base:
                self._runs[load] = replace(runs, start=runs.start + base, distances=[d - base for d in runs.distances])
                self._numbers[runs.start + base].update(runs.numbers)

    def loads_for_a_chunk(self, load: Load, picks: Sequence[int], dtype: DType, hoister: Hoister) -> float | None:
        """What splicing would take, if it is possible."""
        if (runs := self._runs.get(load)) is None or self._loop.width * dtype.bytes % CHUNK_BYTES:
            return None
        is_near = (max(runs.distances) + max(picks)) * load.dtype.bytes < OVERREAD // 4
        if not is_near or not hoister.can_hoist(substitute(runs.start, {_RUN: runs.quotient})):
            return None
        return loads_for_a_chunk(max(map(runs.numbers.count, runs.numbers)), dtype.bytes)

    def splice(self, load: Load, picks: Sequence[int], dtype: DType, hoister: Hoister) -> Splice:
        """For each lane, the elements at the distances `picks` from `load` as one `dtype`."""
        loop, runs = self._loop, self._runs[load]
        numbers, own = sorted(self._numbers[runs.start]), sorted(set(runs.numbers))
        entry, count = Var("entry"), as_index(len(numbers))
        number = cast(_constants(*numbers)[entry], INDEX)
        if not loop.is_full:  # Lanes past the count repeat the last run.
            number = minimum(number, substitute(runs.quotient, {loop.lane: minimum(loop.count, loop.width) - 1}))
        domain, value = (*hoister.domain(runs.start), (entry, count)), substitute(runs.start, {_RUN: number})
        start = hoister.scope.tables.lookup(f"{load.buffer.name}_runs", domain, value, hoister.reached)
        *row, uniform = runs.row.indices
        starts = tuple(uniform + substitute(start, {entry: as_index(numbers.index(each))}) for each in own)
        lanes = zip(runs.numbers, runs.distances, strict=True)
        pattern = tuple((own.index(each), distance + pick) for each, distance in lanes for pick in picks)
        return Splice(load.buffer, tuple(row), starts, pattern, dtype, loop.lane)


@functools.lru_cache(maxsize=64)
def _constants(*numbers: int) -> Buffer:
    """The same buffer for the same numbers, so that equal tables are seen to be equal."""
    return Buffer("runs", (as_index(len(numbers)),), INT64, data=np.array(numbers, np.int64))


def _runs_of(load: Load, loop: VectorLoop) -> _Runs | None:
    """The offset must follow the lane through one quotient by a constant, but for terms that are known now."""
    lane, first = loop.lane, first_varying_dimension(load, loop.lane)

    def is_known(expr: Expr) -> bool:
        return expr.variables == {lane} and not expr.buffers

    varying, uniform = split_terms(flat_position(load.indices[first:], load.buffer.shape[first:]), {lane})
    rest, known = polynomial_of(varying).partition(lambda atom: not is_known(atom))
    quotients = [node for node in walk(rest.expr) if _is_quotient(node) and is_known(node)]
    if len(quotients) != 1:
        return None
    start = rewriter(lambda node: _RUN if node is quotients[0] else None)(rest.expr)
    lanes = {lane: np.arange(loop.width)}
    numbers, distances = (np.broadcast_to(evaluate(each, lanes), loop.width) for each in (quotients[0], known.expr))
    if lane in start.variables or 2 * len(set(numbers)) > loop.width or (np.diff(numbers) < 0).any():
        return None
    row = load.buffer[(*load.indices[:first], uniform)]
    return _Runs(row, start, quotients[0], numbers.tolist(), distances.tolist())


def _is_quotient(node: Expr) -> bool:
    return isinstance(node, Binary) and node.op == "//" and isinstance(node.b, Const)
