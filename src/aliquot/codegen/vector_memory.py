"""Reading and writing vectors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from aliquot.codegen.builder import Builder
from aliquot.codegen.isa import InstructionSet
from aliquot.codegen.values import Value, bytes_of, literal, vector_literal
from aliquot.codegen.views import View
from aliquot.ir.expr import Var
from aliquot.target import CHUNK_BYTES, PermuteUnit


@dataclass(frozen=True)
class Lanes:
    """One vector loop. Only its first `count` lanes are valid; None means all."""

    b: Builder
    isa: InstructionSet
    var: Var
    width: int
    count: Value | None

    @property
    def is_full(self) -> bool:
        return self.count is None

    @property
    def valid(self) -> Value:
        return literal(self.width) if self.count is None else self.b.intrinsic("smin", self.count, self.width)

    def _mask(self, lanes: Sequence[int]) -> Value:
        """Whether each of `lanes` is valid."""
        return self.b.compare("ult", vector_literal(lanes, "i8"), self.b.convert("trunc", self.valid, "i8"))

    def _masked_read(self, name: str, view: View, pointer: Value) -> Value:
        zeros = Value("zeroinitializer", view.element, self.width)
        name = f"llvm.masked.{name}.{zeros.suffix}.{pointer.suffix}"
        return self.b.call(
            name, view.element, self.width, pointer, literal(1, "i32"), self._mask(range(self.width)), zeros
        )

    def read_run(self, view: View, pointer: Value) -> Value:
        if self.is_full or view.is_padded:
            return self.b.load(pointer, view.element, self.width, view.tag)
        if self.isa.can_mask(view.element):
            return self._masked_read("load", view, pointer)
        return self._one_by_one(view, lambda lane: self.b.offset(pointer, lane, view.element))

    def shuffle(self, view: View, pointer: Value, pattern: Sequence[int]) -> Value:
        """Each register of the result is shuffled from a load of its own, which keeps LLVM's task small."""
        size = bytes_of(view.element)
        step, pieces = self.isa.target.vector_bytes // size, []
        for first in range(0, len(pattern), step):
            picks = pattern[first : first + step]
            if (by_chunks := self._shuffled_by_chunks(view, pointer, picks)) is not None:
                pieces.append(by_chunks)
                continue
            least = min(picks)
            span = max(1 << (max(picks) - least).bit_length(), CHUNK_BYTES // size)
            window = self.b.load(self.b.offset(pointer, least, view.element), view.element, span, view.tag)
            pieces.append(self.b.shuffle(window, [pick - least for pick in picks]))
        return self.b.join(pieces)

    def _shuffled_by_chunks(self, view: View, pointer: Value, picks: Sequence[int]) -> Value | None:
        """AVX2 shuffles cheaply only within a chunk, so each of the two is loaded from where its elements lie."""
        b, side = self.b, CHUNK_BYTES // bytes_of(view.element)
        if self.isa.target.vector_bytes != 2 * CHUNK_BYTES or len(picks) != 2 * side:
            return None
        halves = picks[:side], picks[side:]
        firsts = [min(picks if max(picks) - min(picks) < side else half) for half in halves]
        if any(max(half) - first >= side for half, first in zip(halves, firsts, strict=True)):
            return None
        starts = (b.offset(pointer, first, view.element) for first in firsts)
        loaded = b.opaque(b.join([b.load(start, view.element, side, view.tag) for start in starts]))
        return b.shuffle(loaded, [pick - firsts[at // side] + at // side * side for at, pick in enumerate(picks)])

    def splice(self, view: View, pointers: Sequence[Value], pattern: Sequence[tuple[int, int]]) -> Value:
        """See `ir.vector.Splice`. Each chunk is shuffled from loads of its own, so nothing crosses to another."""
        side = CHUNK_BYTES // bytes_of(view.element)
        chunks = (pattern[first : first + side] for first in range(0, len(pattern), side))
        return self.b.join([self._spliced_chunk(view, pointers, chunk) for chunk in chunks])

    def _spliced_chunk(self, view: View, pointers: Sequence[Value], pattern: Sequence[tuple[int, int]]) -> Value:
        b, size, side = self.b, bytes_of(view.element), len(pattern)
        slot = max(1 << max(distance % side for _, distance in pattern).bit_length(), 4 // size)
        loads = list(dict.fromkeys((number, distance // side) for number, distance in pattern))
        addresses = [b.offset(pointers[number], CHUNK_BYTES * chunk) for number, chunk in loads]
        if slot == side:
            sources = [b.load(each, view.element, side, view.tag) for each in addresses]
        else:  # Short loads share a register.
            words = [b.load(each, "float" if slot * size == 4 else "double", tag=view.tag) for each in addresses]
            filled = (b.collect(words[first : first + side // slot]) for first in range(0, len(words), side // slot))
            sources = [b.regroup(b.resized(each, side // slot), view.element) for each in filled]
        picks = [loads.index((number, distance // side)) * slot + distance % side for number, distance in pattern]
        return b.shuffle(b.join(list(map(b.opaque, sources))), picks)

    def permute(self, view: View, pointers: Sequence[Value], windows: int, control: Value, unit: PermuteUnit) -> Value:
        """See `ir.vector.Permute`. A register holds as many pieces as it has room for."""
        b, register = self.b, self.isa.target.vector_bytes
        granule, granules, together = f"i{8 * unit.granule}", unit.bytes // unit.granule, register // unit.bytes
        results = []
        for number, picks in enumerate(b.split(b.regroup(b.spread(control, self.width), granule), register)):
            starts = pointers[number * together : (number + 1) * together]
            loaded = [
                b.join([b.load(b.offset(start, window * unit.bytes), granule, granules, view.tag) for start in starts])
                for window in range(windows)
            ]
            results.append(b.resized(self.isa.permute(loaded, b.resized(picks, loaded[0].lanes)), picks.lanes))
        return b.join(results)

    def columns(self, view: View, pointers: Sequence[Value], count: int) -> Callable[[int], Value]:
        """The vectors of the `count` elements that follow each lane's pointer. Each is finished when it is asked for.

        A tile fills all registers, so it spills least if each column is stored before the next is begun.
        """
        b, size = self.b, bytes_of(view.element)
        if count == 1:
            return lambda _: b.collect([b.load(pointer, view.element, tag=view.tag) for pointer in pointers])
        side = CHUNK_BYTES // size
        step = max(min(self.isa.target.vector_bytes // size, self.width), side)

        def row(first: int, number: int) -> Value:
            places = [pointers[min(lane, self.width - 1)] for lane in range(first + number, first + step, side)]
            return b.join([b.load(pointer, view.element, side, view.tag) for pointer in places])

        tiles = [
            self._transposed(map(functools.partial(row, first), range(side)), side, size)
            for first in range(0, self.width, step)
        ]
        return lambda place: b.resized(b.regroup(b.join([tile(place) for tile in tiles]), view.element), self.width)

    def words(self, view: View, pointers: Sequence[Value], count: int) -> Callable[[int], Value]:
        """As `columns`, but it loads no more than the `count` elements."""
        b = self.b
        if count != 2 or bytes_of(view.element) != 4:
            return self.columns(view, pointers, count)
        # Each chunk takes two lanes. In this order, one shuffle within the chunks then takes a word from each lane.
        halves = [
            b.regroup(b.collect([b.load(each, "double", tag=view.tag) for each in pairs]), "float")
            for pairs in ([each for lane, each in enumerate(pointers) if lane & 2 == side] for side in (0, 2))
        ]
        picks = [lane // 4 * 4 + lane % 2 * 2 + (self.width if lane & 2 else 0) for lane in range(self.width)]
        first, second = map(b.opaque, halves)
        return lambda place: b.regroup(b.shuffle(first, [pick + place for pick in picks], second), view.element)

    def _transposed(self, rows: Iterable[Value], count: int, granule: int) -> Callable[[int], Value]:
        """The columns of the square that `count` rows have in each chunk. LLVM drops what no column needs."""

        @functools.cache
        def halves() -> list[Callable[[int], Value]]:
            following = iter(rows)
            pairs = [
                [self.b.unpack(a, b, granule, side) for side in (0, 1)]
                for a, b in zip(following, following, strict=True)
            ]
            return [self._transposed(half, count // 2, 2 * granule) for half in zip(*pairs, strict=True)]

        return lambda place: next(iter(rows)) if count == 1 else halves()[2 * place // count](place % (count // 2))

    def gather(self, view: View, pointers: Value) -> Value:
        if self.isa.can_gather(view.element):
            return self._masked_read("gather", view, pointers)
        if self.is_full:
            places = (self.b.extract(pointers, lane) for lane in range(self.width))
            return self.b.collect([self.b.load(pointer, view.element, tag=view.tag) for pointer in places])
        return self._one_by_one(view, self._lane_of(pointers))

    def _lane_of(self, vector: Value) -> Callable[[Value], Value]:
        spilled = self.b.on_stack(vector.bytes)
        self.b.store(vector, spilled)
        return lambda lane: self.b.load(self.b.offset(spilled, lane, vector.element), vector.element)

    def _one_by_one(self, view: View, pointer_of: Callable[[Value], Value]) -> Value:
        b, element = self.b, view.element
        collected = b.on_stack(self.width * bytes_of(element))
        b.store(Value("zeroinitializer", element, self.width), collected)

        def copy(lane: Value, _: object) -> None:
            b.store(b.load(pointer_of(lane), element, tag=view.tag), b.offset(collected, lane, element))

        b.loop(literal(0), self.valid, copy)
        return b.load(collected, element, self.width)

    def write(self, writes: Sequence[tuple[View, Value, Value]]) -> None:
        """Stores each value at its pointer, or at its vector of pointers."""
        b = self.b
        runs: list[tuple[View, Value, list[Value]]] = []
        scatters: list[tuple[View, Value, list[Value]]] = []
        for view, pointer, value in writes:
            value = b.spread(value, value.lanes or self.width)
            # Cut up here, since LLVM carries a vector of an odd length across a branch one lane at a time.
            pieces = b.split(value, value.bytes & -value.bytes)
            (scatters if pointer.lanes else runs).append((view, pointer, pieces))

        def whole() -> None:
            for view, pointer, pieces in runs:
                self._write_whole(view, pointer, pieces)

        def partly() -> None:
            for view, pointer, pieces in runs:
                self._write_valid(view, pointer, pieces)

        if self.count is None:
            whole()
        elif runs:
            b.branch(b.compare("sge", self.count, self.width), whole, partly, likely=True)
        for view, pointers, pieces in scatters:
            self._scatter(view, pointers, pieces)

    def _write_whole(self, view: View, pointer: Value, pieces: Sequence[Value]) -> None:
        for number, piece in enumerate(pieces):
            self.b.store(piece, self.b.offset(pointer, number * piece.bytes), view.tag)

    def _spill(self, view: View, pieces: Sequence[Value]) -> tuple[Value, int]:
        """A copy on the stack, and the bytes that each lane has in it."""
        size = len(pieces) * pieces[0].bytes
        spilled = self.b.on_stack(size)
        self._write_whole(view, spilled, pieces)
        return spilled, size // self.width

    def _write_valid(self, view: View, pointer: Value, pieces: Sequence[Value]) -> None:
        b = self.b
        if not self.isa.can_mask(view.element):
            spilled, size = self._spill(view, pieces)
            return b.copy(pointer, spilled, b.op("mul", self.valid, size), view.tag)
        per_lane = len(pieces) * pieces[0].lanes // self.width
        for number, piece in enumerate(pieces):
            mask = self._mask([(number * piece.lanes + each) // per_lane for each in range(piece.lanes)])
            arguments = piece, b.offset(pointer, number * piece.bytes), literal(1, "i32"), mask
            b.call(f"llvm.masked.store.{piece.suffix}.p0", "void", 0, *arguments, tag=view.tag)

    def _scatter(self, view: View, pointers: Value, pieces: Sequence[Value]) -> None:
        b, pointer_of = self.b, self._lane_of(pointers)
        spilled, size = self._spill(view, pieces)

        def copy(lane: Value, _: object) -> None:
            b.copy(pointer_of(lane), b.offset(spilled, b.op("mul", lane, size)), literal(size), view.tag)

        b.loop(literal(0), self.valid, copy)
