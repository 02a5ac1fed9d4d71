"""LLVM values, and the module that their text goes into."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from aliquot.codegen.abi import read_ll, scalar_type
from aliquot.ir.dtype import BOOL, FLOAT16, DType
from aliquot.ir.expr import Number

_BITS = {"half": 16, "float": 32, "double": 64, "ptr": 64}
_LEAST_LINKED_BYTES = 1 << 16


def bytes_of(element: str) -> int:
    return (_BITS.get(element) or int(element[1:])) // 8


def vector_type(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def register_type(dtype: DType) -> str:
    """As in memory, except that a bool is one bit."""
    return "i1" if dtype is BOOL else scalar_type(dtype)


class Value(NamedTuple):
    """A scalar, or a vector of any width: LLVM cuts a wide one into registers."""

    text: str
    element: str
    lanes: int = 0
    order: tuple[int, ...] | None = None
    """The lane held at each position, where that is not the position itself.

    x86 widens and narrows within 16-byte chunks, which scrambles the lanes and later unscrambles them. Tracking
    the order lets everything between the two work on the scrambled vector.
    """

    @property
    def type(self) -> str:
        return vector_type(self.element, self.lanes)

    @property
    def bytes(self) -> int:
        return bytes_of(self.element) * (self.lanes or 1)

    @property
    def is_integer_literal(self) -> bool:
        return self.text.lstrip("-").isdigit()

    @property
    def is_finite_literal(self) -> bool:
        """Of a float, which is written as the bits of a double."""
        return self.text.startswith("0x") and self.text[2:5] not in ("7ff", "fff")

    @property
    def suffix(self) -> str:
        """How the name of an overloaded intrinsic spells this type."""
        element = {"half": "f16", "float": "f32", "double": "f64", "ptr": "p0"}.get(self.element, self.element)
        return f"v{self.lanes}{element}" if self.lanes else element

    def named(self, text: str) -> Value:
        return Value(text, self.element, self.lanes, self.order)

    def in_order(self, order: tuple[int, ...] | None) -> Value:
        """The same bits, taken to hold the lanes in this order."""
        return Value(self.text, self.element, self.lanes, order)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def literal(number: Number, element: str = "i64") -> Value:
    if element in ("float", "double"):
        return Value("0x" + struct.pack(">d", number).hex(), element)
    return Value(str(int(number)), element)


def constant(number: Number, dtype: DType) -> Value:
    if dtype is FLOAT16:
        return literal(int(dtype.numpy.type(number).view("uint16")), "i16")
    return literal(number, register_type(dtype))


def vector_literal(numbers: Sequence[int], element: str) -> Value:
    return Value("<" + ", ".join(f"{element} {number}" for number in numbers) + ">", element, len(numbers))


@dataclass
class Module:
    linked: dict[str, bytes] | None = None
    """If given, it takes the large constants, for the linker to supply. As text they would take LLVM seconds."""
    definitions: list[str] = field(default_factory=list)
    declarations: dict[str, str] = field(default_factory=dict)
    _metadata: dict[str, str] = field(default_factory=dict)
    _tables: dict[bytes, str] = field(default_factory=dict)

    def metadata(self, fields: str) -> str:
        """The name of the node with these fields."""
        return self._metadata.setdefault(fields, f"!{len(self._metadata)}")

    def fresh_global(self, kind: str) -> str:
        """A name for the next definition. No user's name reaches the text."""
        self.definitions.append("")
        return f"@aq.{kind}.{len(self.definitions)}"

    def table(self, data: bytes, *, padding: int, alignment: int) -> str:
        """The name of a constant, followed by `padding` zeros. Functions that need the same data share it."""
        if data not in self._tables:
            name = self._tables[data] = self.fresh_global("table")
            if self.linked is not None and len(data) >= _LEAST_LINKED_BYTES:
                self.linked[name.removeprefix("@")] = data + bytes(padding)
                self.declarations[name] = f"{name} = external constant [{len(data) + padding} x i8], align {alignment}"
                return name
            array, zeros, text = f"[{len(data)} x i8]", f"[{padding} x i8]", data.hex("\\")
            contents = f'{{ {array}, {zeros} }} {{ {array} c"\\{text}", {zeros} zeroinitializer }}'
            self.definitions.append(f"{name} = private unnamed_addr constant {contents}, align {alignment}")
        return self._tables[data]

    def include(self, name: str) -> None:
        """Adds one of this package's LLVM files, once."""
        if (text := read_ll(name)) not in self.definitions:
            self.definitions.insert(0, text)

    def __str__(self) -> str:
        metadata = (f"{name} = !{{{fields}}}" for fields, name in self._metadata.items())
        return "\n".join([*filter(None, self.definitions), *self.declarations.values(), *metadata, ""])
