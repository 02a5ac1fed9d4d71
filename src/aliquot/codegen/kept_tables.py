"""Tables that depend on sizes alone, which a caller may keep from one call to the next. `abi` has the protocol."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from aliquot.codegen import abi
from aliquot.codegen.builder import Builder
from aliquot.codegen.values import Value, literal
from aliquot.ir.expr import Buffer
from aliquot.ir.stmt import PrimFunc, Stmt, statements_of
from aliquot.ir.visit import buffers_read, buffers_written
from aliquot.target import LINE_BYTES


class KeptTables:
    """`keeper` is the function's argument."""

    def __init__(self, func: PrimFunc, b: Builder, keeper: Value) -> None:
        self.b, self._keeper, self._state = b, keeper, literal(abi.KEEPER_BUSY)
        self.buffers: set[Buffer] = set()
        self.nests: set[Stmt] = set()
        writers = Counter(buffer for nest in statements_of(func.body) for buffer in buffers_written(nest))
        shared = {buffer for buffer in func.buffers if writers[buffer] == 1} - func.private - func.zeroed
        for nest in statements_of(func.body):
            written = buffers_written(nest)
            if written <= shared and all(each in self.buffers or each.data is not None for each in buffers_read(nest)):
                self.buffers |= written
                self.nests.add(nest)

    def place(self, size: Value, otherwise: Value) -> Value:
        """Where the tables lie: with the keeper, unless there is none or another call is filling it."""
        b, spare = self.b, self.b.on_stack(16)
        b.store(literal(abi.KEEPER_BUSY), spare)
        self._keeper = b.select(b.compare("eq", self._keeper, Value("null", "ptr")), spare, self._keeper)
        b.line(f"store atomic {size}, {b.offset(self._keeper, 8)} monotonic, align 8")
        states = f"i64 {abi.KEEPER_EMPTY}, i64 {abi.KEEPER_BUSY}"
        exchanged = b.in_place(f"cmpxchg {self._keeper}, {states} acquire acquire")
        self._state = b.emit(f"extractvalue {{i64, i1}} {exchanged}, 0", "i64")
        return b.select(b.compare("eq", self._state, abi.KEEPER_BUSY), otherwise, b.offset(self._keeper, LINE_BYTES))

    def unless_filled(self, fill: Callable[[], object]) -> None:
        self.b.branch(self.b.compare("ne", self._state, abi.KEEPER_FILLED), fill, lambda: None)

    def publish(self) -> None:
        if self.buffers:
            release = f"store atomic i64 {abi.KEEPER_FILLED}, {self._keeper} release, align 8"
            self.b.branch(
                self.b.compare("eq", self._state, abi.KEEPER_EMPTY), lambda: self.b.line(release), lambda: None
            )
