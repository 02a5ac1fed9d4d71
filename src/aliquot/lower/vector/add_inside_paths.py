"""Gives a vector of scattered reads two more versions: for when all its taps lie inside the array, and all outside.

Inside, no index is clamped and no tap is tested, so the taps and channels that lie side by side come in one load for
each lane. Outside, nothing is loaded. Only a vector across the border loads each tap by itself.

Before:
    t0 = min(max(cast(index, x_places[i]), 0), 7)
    y[i] = x[t0, cast(index, x_places_1[i]) % 8]

After:
    ...
    if every((cast(uint32, run(x_places[0])) < t2) & t3):
      for i in lanes(8):
        y[i] = words(x[0, cast(index, x_places_2[i])], 0 of 1, float32)
    else:
      ...
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping
from dataclasses import replace

from aliquot.arith.access import Access, Kind
from aliquot.arith.facts import Facts
from aliquot.arith.places import scattered_reads
from aliquot.arith.polynomial import polynomial_of
from aliquot.ir.dtype import BOOL, INDEX, INT32, INT64, UINT32, DType, integer_type
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Buffer, Cast, Expr, Load, Select, Var
from aliquot.ir.ops import (
    all_of,
    as_index,
    cast,
    const,
    constant_value,
    flat_position,
    invert,
    maximum,
    minimum,
    product,
    reinterpret,
    select,
)
from aliquot.ir.stmt import For, If, PrimFunc, Stmt
from aliquot.ir.vector import Every, LaneLoads, Run, VectorLoop, Words
from aliquot.ir.visit import loads_in, rewriter, substituter, walk
from aliquot.lower.vector.offsets import Offsets, stored_offsets, with_offsets
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.lower.vector.select_loads.neighbours import find_neighbours
from aliquot.target import CHUNK_BYTES, Target

_TYPICAL_SIZE = 1000
_LEAST_LANES = 4
_NO_OVERFLOW = 1 << 28
"""Only shorter axes have an inside. A few times their length fits int32, in which a reflection may be written."""

Reads = Mapping[Load, Mapping[int, Expr]]


def add_inside_paths(func: PrimFunc, target: Target) -> PrimFunc:
    offsets = stored_offsets(func)

    def rewrite(loop: VectorLoop, scope: VectorScope) -> Stmt:
        reads = scattered_reads(walk(*loop.store.values), loop.lane)
        places = [place for each in reads.values() for place in each.values()]
        if not reads or loop.width < _LEAST_LANES or not all(_are_ahead(each, scope) for each in places):
            return loop.statement()
        whole = replace(loop, count=as_index(loop.width))
        result: Stmt = _across(whole, reads, scope).statement()
        for version in (_outside, functools.partial(_inside, offsets)):
            if (found := version(whole, reads, scope)) and (test := _in_every_lane(found[0], loop, scope)) is not None:
                result = If(test, found[1].statement(), result)
        return result if loop.is_full else If(loop.count >= loop.width, result, For(loop.lane, loop.count, loop.store))

    return rewrite_vector_loops(func, rewrite)


def _are_ahead(place: Expr, scope: VectorScope) -> bool:
    return isinstance(place, Load) and place.dtype in (INT32, INT64) and place.buffer not in scope.params


def _in_every_lane(condition: Expr, loop: VectorLoop, scope: VectorScope) -> Expr | None:
    """None unless all that it reads are consecutive elements."""
    runs: dict[Expr, Expr] = {}
    for load in loads_in(condition):
        if loop.lane in load.variables:
            access = Access.of(load, loop.lane, loop.width, scope.inside(loop))
            if access.kind is not Kind.CONSECUTIVE:
                return None
            runs[load] = Run(load.buffer, (*access.row, access.uniform), loop.lane)
    return Every(rewriter(runs.get)(condition), loop.lane, loop.width)


def _across(loop: VectorLoop, reads: Reads, scope: VectorScope) -> VectorLoop:
    """The version for any places. Each lane finds each tap in scalars, and the channels of a tap share a word."""
    loads = [load for load in reads if load.buffer not in scope.outputs]
    found: dict[Expr, Expr] = {}
    for load, tap in find_neighbours(loads, loop.lane, UINT32.bytes, scope.inside(loop)).items():
        if tap.count == 1:
            found[load] = _from_bits(Words(load.buffer, load.indices, 1, 0, _unsigned(load.dtype)), load.dtype)
        else:
            found[load] = _field(LaneLoads(load.buffer, tap.indices, UINT32), tap.place * load.dtype.bytes, load.dtype)
    return loop.map_values(rewriter(found.get)).map_values(rewriter(_without_round_trip))


def _outside(loop: VectorLoop, reads: Reads, scope: VectorScope) -> tuple[Expr, VectorLoop] | None:
    """The version in which each select takes its arm that has no scattered read, and the condition for that."""
    conditions: dict[Expr, None] = {}

    @functools.cache
    def reads_any(expr: Expr) -> bool:
        return expr in reads or any(map(reads_any, expr.children()))

    @functools.cache
    def visit(expr: Expr) -> Expr:
        if isinstance(expr, Select) and reads_any(expr.if_true) != reads_any(expr.if_false):
            takes_first = reads_any(expr.if_false)
            conditions[expr.condition if takes_first else invert(expr.condition)] = None
            return expr.if_true if takes_first else expr.if_false
        return expr.map_children(visit) if reads_any(expr) else expr

    version, condition = loop.map_values(visit), all_of(conditions)
    return None if any(map(reads_any, (condition, *version.store.values))) else (condition, version)


def _inside(offsets: Offsets, loop: VectorLoop, reads: Reads, scope: VectorScope) -> tuple[Expr, VectorLoop] | None:
    """The version for places at which no tap leaves its axis, and the condition for that.

    Each place becomes a variable that counts from the first such value. The range is only a guess: the simplifier then
    drops what it can prove idle there, so a wrong guess costs speed alone.
    """
    counters = {place: Var("place") for places in reads.values() for place in places.values()}
    taps = {place: list(_taps(place, reads)) for place in counters}
    if not all(taps.values()):
        return None
    firsts = {place: -min(offset for offset, _ in each) for place, each in taps.items()}
    counts = {
        place: functools.reduce(minimum, dict.fromkeys(n - offset - firsts[place] for offset, n in each))
        for place, each in taps.items()
    }
    lengths = {counters[place]: scope.around.facts.simplify(count) for place, count in counts.items()}
    counted = {place: cast(counters[place] + firsts[place], place.dtype) for place in counters}
    loop = loop.map_values(rewriter(counted.get))
    sizes = dict.fromkeys(n for each in taps.values() for _, n in each)
    is_modest = scope.around.facts.simplify(all_of(n < _NO_OVERFLOW for n in sizes))
    facts = scope.inside(loop).assuming(is_modest)
    loop = loop.map_values(_Settler(lengths, _within(facts, lengths)).visit)

    words = _as_words(loop, lengths, facts, scope.outputs)
    loop = loop.map_values(rewriter(words.get)).map_values(rewriter(_without_round_trip))
    places = {counters[place]: (place, firsts[place]) for place in counters}
    loop, are_near = with_offsets(loop, places, offsets, facts)
    is_modest &= are_near
    loop = loop.map_values(substituter({var: cast(place, INDEX) - first for var, (place, first) in places.items()}))
    limits = {place: select(is_modest, lengths[counters[place]], 0) for place in counters}
    return all_of(_is_below(place - firsts[place], limits[place]) for place in counters), loop


def _taps(place: Expr, reads: Reads) -> Iterator[tuple[int, Expr]]:
    """How far from `place` each read is in the middle of its axis, and the length of that axis."""
    position = Var("position", place.dtype)
    for load, places in reads.items():
        for dim in (dim for dim, each in places.items() if each is place):
            index, length = rewriter({place: position}.get)(load.indices[dim]), load.buffer.shape[dim]
            sizes = {var: _TYPICAL_SIZE for var in index.variables | length.variables if var.kind == "size"}
            if not index.buffers and index.variables <= {position, *sizes} and length.variables <= sizes.keys():
                middle = int(evaluate(length, sizes)) // 2
                yield int(evaluate(index, sizes | {position: middle})) - middle, length


def _within(facts: Facts, lengths: Mapping[Var, Expr]) -> Facts:
    return functools.reduce(lambda outer, pair: outer.within(*pair), lengths.items(), facts)


class _Settler:
    """Simplifies the formulas of places alone. The clamps that `guard_loads` put around data must stay."""

    def __init__(self, counters: Mapping[Var, Expr], facts: Facts) -> None:
        self._counters, self._facts, self.visit = counters, facts, functools.cache(self._visit)

    def _visit(self, expr: Expr) -> Expr:
        if expr.variables.isdisjoint(self._counters):
            return expr
        if not expr.buffers:
            return self._facts.simplify(expr)
        node = expr.map_children(self.visit)
        return select(node.condition, node.if_true, node.if_false) if isinstance(node, Select) else node


def _as_words(loop: VectorLoop, lengths: dict[Var, Expr], facts: Facts, outputs: frozenset[Buffer]) -> dict[Expr, Expr]:
    """Each scattered read as a part of the words that one load fetches.

    Where that load is longer than its taps, this shortens the place's range in `lengths`, so that it stays in its row.
    """
    rows: dict[Load, dict[Load, int]] = {}
    for load in loads_in(*loop.store.values):
        moving = [dim for dim, index in enumerate(load.indices) if not index.variables.isdisjoint(lengths)]
        is_plain = not any(index.buffers or loop.lane in index.variables for index in load.indices)
        if moving and is_plain and load.buffer not in outputs:
            offset = polynomial_of(flat_position(load.indices[moving[-1] :], load.buffer.shape[moving[-1] :]))
            row = Load(load.buffer, (*load.indices[: moving[-1]], (offset - offset.constant).expr))
            rows.setdefault(row, {})[load] = offset.constant

    found: dict[Expr, Expr] = {}
    for row, distances in rows.items():
        buffer, base = row.buffer, row.indices
        size, pending = buffer.dtype.bytes, sorted(set(distances.values()))
        word = UINT32 if size < UINT32.bytes else buffer.dtype
        while pending:
            group = [each for each in pending if (each - pending[0]) * size < CHUNK_BYTES]
            pending, first = pending[len(group) :], group[0]
            loaded = max(1 << ((group[-1] - first + 1) * size - 1).bit_length(), word.bytes)
            if not _keep_in_row(buffer, base, first + loaded // size, lengths, facts):
                continue
            indices = (*base[:-1], base[-1] + first)
            for load, distance in distances.items():
                if distance in group:
                    place, byte = divmod((distance - first) * size, word.bytes)
                    found[load] = _field(Words(buffer, indices, loaded // word.bytes, place, word), byte, load.dtype)
    return found


def _keep_in_row(buffer: Buffer, base: tuple[Expr, ...], reach: int, lengths: dict[Var, Expr], facts: Facts) -> bool:
    """Whether the elements up to `reach` from `base` lie in its row, if need be once its place has a shorter range."""
    length, pixel = product(buffer.shape[len(base) - 1 :]), constant_value(product(buffer.shape[len(base) :]))
    counters = [var for var in lengths if var in base[-1].variables]
    for cut in range(CHUNK_BYTES if pixel and len(counters) == 1 else 1):
        shorter = lengths | {counters[0]: facts.simplify(lengths[counters[0]] - cut)}
        if _within(facts, shorter).proves(base[-1] + reach <= length):
            lengths.update(shorter)
            return True
    return False


def _field(word: Expr, byte: int, dtype: DType) -> Expr:
    if word.dtype is dtype:
        return word
    return _from_bits(cast(word >> const(8 * byte, UINT32), _unsigned(dtype)), dtype)


def _unsigned(dtype: DType) -> DType:
    return integer_type(8 * dtype.bytes, signed=False)


def _from_bits(bits: Expr, dtype: DType) -> Expr:
    return cast(bits, BOOL) if dtype is BOOL else reinterpret(bits, dtype)


def _without_round_trip(node: Expr) -> Expr | None:
    """A field that is widened again never leaves its 32-bit lane."""
    match node:
        case Cast(dtype, Cast(narrow, word)) if word.dtype is UINT32 and dtype.bits >= 32 > narrow.bits:
            if narrow.is_integer and not narrow.is_signed:
                return cast(cast(word & const(narrow.limits[1], UINT32), INT32), dtype)
    return None


def _is_below(value: Expr, length: Expr) -> Expr:
    """`0 <= value < length` as one comparison."""
    unsigned = _unsigned(value.dtype)
    return cast(value, unsigned) < cast(maximum(length, 0), unsigned)
