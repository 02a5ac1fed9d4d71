"""Writes the text of one LLVM function."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from aliquot.codegen.flow import Flow
from aliquot.codegen.values import Value, bytes_of, literal, vector_literal, vector_type
from aliquot.ir.dtype import INT64
from aliquot.target import CHUNK_BYTES

_FOLDS = {"add": operator.add, "mul": operator.mul, "and": operator.and_, "or": operator.or_}
"""Strides that are constants must stay so, or a parallel loop's body would get them as arguments."""
_NEUTRAL = {"add": "0", "sub": "0", "or": "0", "xor": "0", "mul": "1"}


class Builder(Flow):
    """Element-wise instructions take scalars and vectors alike, and integers in place of constants."""

    def emit(self, text: str, element: str, lanes: int = 0, order: tuple[int, ...] | None = None) -> Value:
        """An instruction that has no effect and cannot trap."""
        return Value(self.pure(text), element, lanes, order)

    # Element-wise instructions

    def op(self, name: str, a: Value, b: Value | int) -> Value:
        a, b = self.align(a, b)
        if name in _FOLDS and a.element == "i64" and a.is_integer_literal and b.is_integer_literal:
            return literal(INT64.wrap(_FOLDS[name](int(a.text), int(b.text))))
        if b.text == _NEUTRAL.get(name):
            return a
        return self.emit(f"{name} {a}, {b.text}", a.element, a.lanes, a.order)

    def compare(self, predicate: str, a: Value, b: Value | int) -> Value:
        a, b = self.align(a, b)
        kind = "fcmp" if a.element in ("float", "double") else "icmp"
        return self.emit(f"{kind} {predicate} {a}, {b.text}", "i1", a.lanes, a.order)

    def select(self, condition: Value, a: Value, b: Value | int) -> Value:
        if not condition.lanes and a.lanes and a.element != "i1":  # LLVM may spread one bit a lane at a time.
            mask = self.convert("sext", condition, f"i{8 * bytes_of(a.element)}")
            condition = self.compare("slt", self.opaque(self.spread(mask, a.lanes, a.order)), 0)
        a, b, condition = self.align(a, b, condition)
        return self.emit(f"select {condition}, {a}, {b}", a.element, a.lanes, a.order)

    def convert(self, name: str, value: Value, element: str) -> Value:
        if value.element == element:
            return value
        return self.emit(f"{name} {value} to {vector_type(element, value.lanes)}", element, value.lanes, value.order)

    def intrinsic(self, name: str, *operands: Value | int) -> Value:
        """One of LLVM's generic intrinsics, whose operands and result have one type."""
        aligned = self.align(*operands)
        first = aligned[0]
        return self.call(f"llvm.{name}.{first.suffix}", first.element, first.lanes, *aligned).in_order(first.order)

    def call(self, name: str, element: str, lanes: int, *arguments: Value, tag: str = "") -> Value:
        result, listed = vector_type(element, lanes), ", ".join(map(str, arguments))
        if not name.startswith("aq."):
            self.module.declarations[name] = f"declare {result} @{name}({', '.join(each.type for each in arguments)})"
        text = f"call {result} @{name}({listed}){tag}"
        if element == "void":
            self.line(text)
            self.overwrite([tag] if tag else [])
            return Value("", element)
        is_pure = name.startswith("llvm.") and not name.startswith("llvm.masked")
        return Value(self.pure(text) if is_pure else self.in_place(text), element, lanes)

    # Lanes

    def align(self, *operands: Value | int) -> list[Value]:
        """The operands with the same lanes in the same order. An integer takes the type of the first."""
        first = operands[0]
        assert isinstance(first, Value)
        values = [each if isinstance(each, Value) else literal(each, first.element) for each in operands]
        leader = next((value for value in values if value.lanes), None)
        return [self.spread(value, leader.lanes, leader.order) for value in values] if leader else values

    def spread(self, value: Value, lanes: int, order: tuple[int, ...] | None = None) -> Value:
        """`value` as a vector in the given order."""
        if not value.lanes:
            if not value.text.startswith("%"):
                return Value(f"splat ({value})", value.element, lanes, order)
            alone = self.emit(f"insertelement <1 x {value.element}> poison, {value}, i32 0", value.element, 1)
            return self.shuffle(alone, [0] * lanes).in_order(order)
        if value.order == order:
            return value
        position = {lane: number for number, lane in enumerate(value.order or range(lanes))}
        return self.shuffle(value, [position[lane] for lane in order or range(lanes)]).in_order(order)

    def shuffle(self, a: Value, picks: Sequence[int], b: Value | None = None) -> Value:
        """The given positions of `a` followed by `b`."""
        if list(picks) == list(range(a.lanes)):
            return a.in_order(None)
        text = f"shufflevector {a}, {b or f'{a.type} poison'}, {vector_literal(picks, 'i32')}"
        return self.emit(text, a.element, len(picks))

    def unpack(self, a: Value, b: Value, granule: int, side: int) -> Value:
        """In each chunk, the granules of its lower or upper half, from `a` and `b` in turn. That is one instruction."""
        a, b = (self.regroup(each, f"i{8 * granule}") for each in (a, b))
        half = CHUNK_BYTES // granule // 2
        taken = (first + each for first in range(side * half, a.lanes, 2 * half) for each in range(half))
        return self.opaque(self.shuffle(a, [lane + other for lane in taken for other in (0, a.lanes)], b))

    def extract(self, vector: Value, position: int) -> Value:
        return self.emit(f"extractelement {vector}, i32 {position}", vector.element)

    def collect(self, scalars: Sequence[Value]) -> Value:
        vector = Value("poison", scalars[0].element, len(scalars))
        for position, scalar in enumerate(scalars):
            vector = self.emit(f"insertelement {vector}, {scalar}, i32 {position}", vector.element, vector.lanes)
        return vector

    def split(self, value: Value, most_bytes: int) -> list[Value]:
        lanes = min(value.lanes, most_bytes // max(bytes_of(value.element), 1))  # A bool counts as a byte.
        return [
            self.shuffle(value, range(first, min(first + lanes, value.lanes))) for first in range(0, value.lanes, lanes)
        ]

    def resized(self, value: Value, lanes: int) -> Value:
        """`value` cut to `lanes`, or repeated to fill them."""
        return self.shuffle(value, [lane % value.lanes for lane in range(lanes)])

    def join(self, pieces: Sequence[Value]) -> Value:
        if len(pieces) == 1:
            return pieces[0]
        half = 1 << (len(pieces) - 1).bit_length() - 1
        front, back = self.join(pieces[:half]), self.join(pieces[half:])
        return self.shuffle(front, range(front.lanes + back.lanes), self.resized(back, front.lanes))

    def regroup(self, value: Value, element: str) -> Value:
        """The same bytes as a vector of other elements."""
        lanes = value.bytes // bytes_of(element)
        if element == value.element and value.lanes:
            return value.in_order(None)
        return self.emit(f"bitcast {value} to {vector_type(element, lanes)}", element, lanes)

    def opaque(self, value: Value) -> Value:
        """The same vector, but LLVM will not merge the shuffles on its two sides into a longer sequence."""
        if value.bytes < 8:
            return value
        fenced = self.intrinsic("arithmetic.fence", self.regroup(value, "float"))
        return self.regroup(fenced, value.element).in_order(value.order)

    # Memory

    def offset(self, pointer: Value, index: Value | int, element: str = "i8") -> Value:
        index = index if isinstance(index, Value) else literal(index)
        if index.text == "0":
            return pointer
        return self.emit(f"getelementptr {element}, {pointer}, {index}", "ptr", index.lanes or pointer.lanes)

    def load(self, pointer: Value, element: str, lanes: int = 0, tag: str = "", *, is_safe: bool = False) -> Value:
        text = f"load {vector_type(element, lanes)}, {pointer}, align 1{tag}"
        return Value(self.pure(text, tag, may_fault=not is_safe) if tag else self.in_place(text), element, lanes)

    def store(self, value: Value, pointer: Value, tag: str = "") -> None:
        self.line(f"store {value}, {pointer}, align 1{tag}")
        self.overwrite([tag] if tag else [])

    def copy(self, target: Value, source: Value, size: Value, tag: str = "") -> None:
        self.call("llvm.memcpy.p0.p0.i64", "void", 0, target, source, size, literal(0, "i1"), tag=tag)

    def prefetch(self, pointer: Value) -> None:
        for_reading, into_first_level, as_data = (literal(flag, "i32") for flag in (0, 3, 1))
        self.call("llvm.prefetch.p0", "void", 0, pointer, for_reading, into_first_level, as_data)
