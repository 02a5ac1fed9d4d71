"""Reading and writing vectors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from aliquot.codegen.builder import Builder
from aliquot.codegen.isa import InstructionSet
from aliquot.codegen.values import Value, bytes_of, literal, vector_literal
from aliquot.codegen.views import View
from aliquot.ir.expr import Var
from aliquot.lower.capabilities import CHUNK_BYTES, permute_unit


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

    def _mask(self, per_lane: int = 1) -> Value:
        numbers = vector_literal([lane for lane in range(self.width) for _ in range(per_lane)], "i32")
        return self.b.compare("slt", numbers, self.b.convert("trunc", self.valid, "i32"))

    def _masked_read(self, name: str, view: View, pointer: Value) -> Value:
        zeros = Value("zeroinitializer", view.element, self.width)
        name = f"llvm.masked.{name}.{zeros.suffix}.{pointer.suffix}"
        return self.b.call(name, view.element, self.width, pointer, literal(1, "i32"), self._mask(), zeros)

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
            least = min(picks)
            span = max(1 << (max(picks) - least).bit_length(), CHUNK_BYTES // size)
            window = self.b.load(self.b.offset(pointer, least, view.element), view.element, span, view.tag)
            pieces.append(self.b.shuffle(window, [pick - least for pick in picks]))
        return self.b.join(pieces)

    def permute(self, view: View, pointers: Sequence[Value], windows: int, control: Value) -> Value:
        """See `vector_ir.Permute`. A register holds as many pieces as it has room for."""
        b, register = self.b, self.isa.target.vector_bytes
        unit = permute_unit(self.isa.target, bytes_of(view.element))
        assert unit is not None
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

    def gather(self, view: View, pointers: Value) -> Value:
        if self.isa.can_gather(view.element):
            return self._masked_read("gather", view, pointers)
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

    def interleave(self, parts: Sequence[Value]) -> Value:
        if len(parts) % 2 == 0:  # In rounds of two, each of which is one instruction for each register.
            even, odd = self.interleave(parts[::2]), self.interleave(parts[1::2])
            both = self.b.shuffle(even, [lane + side for lane in range(even.lanes) for side in (0, even.lanes)], odd)
            return self.b.opaque(both)
        joined = self.b.join([self.b.spread(part, self.width) for part in parts])
        return self.b.shuffle(
            joined, [part * self.width + lane for lane in range(self.width) for part in range(len(parts))]
        )

    def write(self, writes: Sequence[tuple[View, Value, Value]]) -> None:
        """Stores each value at its pointer, or at its vector of pointers."""
        b = self.b
        writes = [(view, pointer, b.spread(value, value.lanes or self.width)) for view, pointer, value in writes]
        runs = [each for each in writes if not each[1].lanes]

        def whole() -> None:
            for view, pointer, value in runs:
                b.store(value, pointer, view.tag)

        def partly() -> None:
            for view, pointer, value in runs:
                self._write_valid(view, pointer, value)

        if self.count is None:
            whole()
        elif runs:
            b.branch(b.compare("sge", self.count, self.width), whole, partly, likely=True)
        for view, pointers, value in writes:
            if pointers.lanes:
                self._scatter(view, pointers, value)

    def _write_valid(self, view: View, pointer: Value, value: Value) -> None:
        b = self.b
        if self.isa.can_mask(value.element):
            mask = self._mask(value.lanes // self.width)
            b.call(
                f"llvm.masked.store.{value.suffix}.p0", "void", 0, value, pointer, literal(1, "i32"), mask, tag=view.tag
            )
        else:
            spilled = b.on_stack(value.bytes)
            b.store(value, spilled, view.tag)
            b.copy(pointer, spilled, b.op("mul", self.valid, value.bytes // self.width), view.tag)

    def _scatter(self, view: View, pointers: Value, value: Value) -> None:
        b, size = self.b, value.bytes // self.width
        pointer_of, spilled = self._lane_of(pointers), b.on_stack(value.bytes)
        b.store(value, spilled, view.tag)

        def copy(lane: Value, _: object) -> None:
            b.copy(pointer_of(lane), b.offset(spilled, b.op("mul", lane, size)), literal(size), view.tag)

        b.loop(literal(0), self.valid, copy)
