"""Where a buffer's elements are, as generated code sees them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from aliquot.codegen.builder import Builder
from aliquot.codegen.values import Value


@dataclass(frozen=True)
class TailCopy:
    """A padded copy of the end of a user's array, from `start` on. Reads that could pass that end go to the copy."""

    start: Value
    copy: Value
    by_row: bool
    """Whether it holds whole rows. The choice is then made once for a row, not once for each vector."""

    def redirect(self, b: Builder, pointer: Value) -> Value:
        # The new pointer must derive from the copy, or LLVM concludes that nothing reads it.
        inside = b.op("sub", b.convert("ptrtoint", pointer, "i64"), b.convert("ptrtoint", self.start, "i64"))
        return b.select(b.compare("ult", pointer, self.start), pointer, b.offset(self.copy, inside))


@dataclass(frozen=True)
class View:
    pointer: Value
    element: str
    strides: tuple[Value, ...]
    """In elements, for each dimension but the last."""
    tag: str
    """Metadata that tells LLVM this buffer's accesses from those of every other."""
    is_padded: bool = True
    """Whether a vector may be read past the end."""
    tail: TailCopy | None = None
    worker_bytes: Value | None = None
    """The distance between the workers' copies of a private buffer."""

    def address(self, b: Builder, indices: Sequence[Value], *, overreads: bool = False) -> Value:
        """The last of `indices` is an offset into all the remaining dimensions."""
        pointer = self.pointer
        for index, stride in zip(indices[:-1], self.strides, strict=False):
            pointer = b.offset(pointer, b.op("mul", index, stride), self.element)
        tail = self.tail if overreads else None
        if tail and tail.by_row:
            pointer = tail.redirect(b, pointer)
        if indices:
            pointer = b.offset(pointer, indices[-1], self.element)
        return tail.redirect(b, pointer) if tail and not tail.by_row else pointer

    def offset(self, b: Builder, indices: Sequence[Value]) -> Value:
        """In elements, from `pointer`."""
        total = indices[-1]
        for index, stride in zip(indices[:-1], self.strides, strict=False):
            if index.text != "0":
                total = b.op("add", total, b.op("mul", index, b.convert("trunc", stride, index.element)))
        return total

    def map_values(self, change: Callable[[Value], Value]) -> View:
        tail = self.tail and replace(self.tail, start=change(self.tail.start), copy=change(self.tail.copy))
        worker_bytes = self.worker_bytes and change(self.worker_bytes)
        strides = tuple(map(change, self.strides))
        return replace(self, pointer=change(self.pointer), strides=strides, tail=tail, worker_bytes=worker_bytes)
