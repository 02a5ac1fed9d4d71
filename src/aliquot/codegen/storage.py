"""Gives each buffer its view: parameters as they come, constants as globals, and the rest from one allocation."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from aliquot.codegen import abi
from aliquot.codegen.expressions import Emitter
from aliquot.codegen.kept_tables import KeptTables
from aliquot.codegen.values import Value, literal
from aliquot.codegen.views import TailCopy, View
from aliquot.ir.dtype import FLOAT64
from aliquot.ir.expr import Buffer, Expr
from aliquot.ir.ops import cast, constant_value, maximum, product
from aliquot.ir.stmt import PrimFunc, Store
from aliquot.ir.vector import OVERREAD, Column, Gather, Permute, Run, Shuffle, Splice
from aliquot.ir.visit import expressions_in, outputs_of, walk, walk_statements
from aliquot.target import LINE_BYTES

_MOST_BYTES = 2.0**46
_SHORT_ROW_BYTES = 256


class Storage:
    """Its methods add to `emit.views`, and return from the generated function where they cannot."""

    def __init__(self, func: PrimFunc, emit: Emitter, views: dict[Buffer, View]) -> None:
        self.func, self.emit, self.b, self.views = func, emit, emit.b, views
        self.nodes = walk(*expressions_in(func.body), *(check.condition for check in func.checks))
        targets = [each for stmt in walk_statements(func.body) if isinstance(stmt, Store) for each in stmt.targets]
        self.row_start: dict[Buffer, int] = {}
        """For a buffer that vectors access, the first dimension of what they take as one dense row."""
        for buffer, dimension in _vector_rows([*self.nodes, *targets]):
            self.row_start[buffer] = min(dimension, self.row_start.get(buffer, dimension))

    def _add(self, buffer: Buffer, pointer: Value, strides: Sequence[Value]) -> None:
        metadata = self.b.module.metadata
        kind = metadata(f'!"buffer {len(self.views)}", ' + metadata('!"buffers"') + ", i64 0")
        tag = ", !tbaa " + metadata(f"{kind}, {kind}, i64 0")
        self.views[buffer] = View(pointer, abi.scalar_type(buffer.dtype), tuple(strides), tag)

    def _dense_strides(self, buffer: Buffer, *, padded: bool = False) -> list[Value]:
        """The number of elements, then the strides.

        If `padded`, each long row takes an odd number of cache lines, so rows neither straddle nor evict each other.
        """
        sizes, line = [literal(1)], LINE_BYTES // buffer.dtype.bytes
        for dimension in reversed(range(len(buffer.shape))):
            size = self.b.op("mul", sizes[0], self.emit(maximum(buffer.shape[dimension], 0)))
            is_long = (_constant_bytes(buffer, dimension) or math.inf) > _SHORT_ROW_BYTES
            if padded and is_long and dimension <= self.row_start.get(buffer, -1):
                size = self.b.op("or", self._round_up(size, line), line)
            sizes.insert(0, size)
        return sizes[:-1] or sizes

    def _round_up(self, size: Value, multiple: int) -> Value:
        return self.b.op("and", self.b.op("add", size, multiple - 1), -multiple)

    def add_parameters(self, pointers: Sequence[Value], strides: Iterator[Value]) -> None:
        b = self.b
        for position, (param, pointer) in enumerate(zip(self.func.params, pointers, strict=True)):
            own = [next(strides) for _ in param.shape[:-1]]
            for dimension in range(self.row_start.get(param, len(own)), len(own)):
                dense = self.emit(product(param.shape[dimension + 1 :]))
                is_unused = b.compare("eq", self.emit(param.shape[dimension]), 1)
                b.return_unless(
                    b.op("or", is_unused, b.compare("eq", own[dimension], dense)), abi.BAD_STRIDES + position
                )
                own[dimension] = dense
            self._add(param, pointer, own)
            self.views[param] = replace(self.views[param], is_padded=False)

    def add_constants(self) -> None:
        for node in self.nodes:
            buffer = getattr(node, "buffer", None)
            if buffer is None or buffer.data is None or buffer in self.views:
                continue
            data = buffer.data.astype(buffer.dtype.numpy).tobytes()
            name = self.b.module.table(data, padding=OVERREAD, alignment=LINE_BYTES)
            self._add(buffer, Value(name, "ptr"), self._dense_strides(buffer)[1:])

    def allocate(self, workers: Value, kept: KeptTables) -> Value:
        """The scratch buffers and the copies of the inputs' ends. Gives the pointer to free."""
        b, func, outputs = self.b, self.func, outputs_of(self.func)
        for buffer in func.buffers:  # In floats, which cannot overflow.
            most = math.prod((cast(extent, FLOAT64) for extent in buffer.shape), start=cast(8, FLOAT64))
            b.return_unless(self.emit(most < _MOST_BYTES), abi.OUT_OF_MEMORY)
        layouts = {buffer: self._dense_strides(buffer, padded=True) for buffer in func.buffers}
        tails = {param: self._tail(param) for param in func.params if param in self.row_start and param not in outputs}
        if not layouts and not tails:
            return Value("null", "ptr")

        offsets: dict[Buffer, Value] = {}
        sizes = {buffer: b.op("mul", layout[0], buffer.dtype.bytes) for buffer, layout in layouts.items()}
        sizes |= {param: size for param, (_, size) in tails.items()}

        def lay_out(buffers: list[Buffer], used: Value) -> Value:
            for buffer in buffers:
                offsets[buffer] = used
                used = b.op("add", used, self._round_up(sizes[buffer], LINE_BYTES))
            return used

        tables = lay_out([buffer for buffer in sizes if buffer in kept.buffers], literal(0))
        shared = lay_out([buffer for buffer in sizes if buffer not in func.private and buffer not in offsets], tables)
        # The gap keeps one worker's reads, and its prefetcher, off the lines that the next one writes.
        own = b.op("sub", lay_out([buffer for buffer in sizes if buffer in func.private], shared), shared)
        own = b.op("add", own, OVERREAD)
        block = b.call("malloc", "ptr", 0, b.op("add", b.op("add", shared, b.op("mul", own, workers)), LINE_BYTES))
        b.return_unless(b.compare("ne", block, Value("null", "ptr")), abi.OUT_OF_MEMORY)
        base = b.offset(block, b.op("and", b.op("mul", b.convert("ptrtoint", block, "i64"), -1), LINE_BYTES - 1))

        table_base = kept.place(tables, base) if kept.buffers else base
        for buffer, layout in layouts.items():
            self._add(buffer, b.offset(table_base if buffer in kept.buffers else base, offsets[buffer]), layout[1:])
            if buffer in func.private:
                self.views[buffer] = replace(self.views[buffer], worker_bytes=own)
            if buffer in func.zeroed:
                self._zero(
                    self.views[buffer].pointer, sizes[buffer], own, workers if buffer in func.private else literal(1)
                )
        for param, (start, size) in tails.items():
            copy = b.offset(base, offsets[param])
            b.copy(copy, start, size)
            tail = TailCopy(start, copy, self._copies_rows(param))
            self.views[param] = replace(self.views[param], is_padded=True, tail=tail)
        return block

    def _zero(self, pointer: Value, size: Value, distance: Value, copies: Value) -> None:
        def zero(copy: Value, _: object) -> None:
            start = self.b.offset(pointer, self.b.op("mul", copy, distance))
            self.b.call("llvm.memset.p0.i64", "void", 0, start, literal(0, "i8"), size, literal(0, "i1"))

        self.b.loop(literal(0), copies, zero)

    def _copies_rows(self, param: Buffer) -> bool:
        """Whether a row is likely to be a small part of the array."""
        return any((constant_value(extent) or math.inf) >= 16 for extent in param.shape[: self.row_start[param]])

    def _tail(self, param: Buffer) -> tuple[Value, Value]:
        """The start and the size of the part of an input from which a read could pass its end."""
        b, view = self.b, self.views[param]
        lowest, span = literal(0), self.emit(param.shape[-1])
        for extent, stride in zip(param.shape, view.strides, strict=False):
            reach = b.op("mul", self.emit(extent - 1), stride)
            lowest = b.op("add", lowest, b.intrinsic("smin", reach, 0))
            span = b.op("add", span, b.intrinsic("smax", reach, b.op("mul", reach, -1)))
        wanted = literal(OVERREAD // param.dtype.bytes)
        if self._copies_rows(param):
            wanted = b.op("add", wanted, self.emit(product(param.shape[self.row_start[param] :])))
        length = b.intrinsic("smin", wanted, span)
        start = b.offset(view.pointer, b.op("sub", b.op("add", lowest, span), length), view.element)
        return start, b.op("mul", length, param.dtype.bytes)


def _vector_rows(nodes: Sequence[Expr]) -> Iterator[tuple[Buffer, int]]:
    for node in nodes:
        if isinstance(node, Run | Shuffle | Gather | Column):
            yield node.buffer, len(node.indices) - 1
        elif isinstance(node, Permute | Splice):
            yield node.buffer, len(node.row)


def _constant_bytes(buffer: Buffer, first_dimension: int) -> int | None:
    extents = [constant_value(extent) or 0 for extent in buffer.shape[first_dimension:]]
    return math.prod(extents) * buffer.dtype.bytes or None
