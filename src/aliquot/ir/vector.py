"""The nodes that lowering adds for vector code. `vector_values` says what each means.

A vectorized loop ends up in one normal form, a VectorLoop. Its expressions stay scalar formulas in the loop's
variable, the *lane*: whatever uses the lane is a vector, and the rest is computed once. The nodes below say how
each vector is fetched. Lanes past the loop's count hold garbage, which is never stored nor used as an address.

Reads are never masked. Each of these nodes may fetch up to OVERREAD bytes past the end of a row:
scratch buffers are padded for that, and the last rows of a user's array are read from a padded copy.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from aliquot.ir.dtype import INDEX, UINT16, UINT32, DType
from aliquot.ir.expr import Buffer, Compare, Const, Expr, Load, Node, Var
from aliquot.ir.ops import constant_value
from aliquot.ir.stmt import For, If, Stmt, Store
from aliquot.ir.visit import map_store
from aliquot.target import PermuteUnit

OVERREAD = 4096


@dataclass(frozen=True, eq=False)
class VectorLoop:
    """`for lane in range(width): if lane < count: store`, where count is at least 1 and may exceed the width."""

    lane: Var
    width: int
    count: Expr
    store: Store

    @staticmethod
    def of(stmt: Stmt) -> VectorLoop | None:
        match stmt:
            case For(width=width) if width:
                return None
            case For(lane, Const(width), Store() as store, "vectorized"):
                return VectorLoop(lane, int(width), stmt.extent, store)
            case For(lane, Const(width), If(Compare("<", left, count), Store() as store), "vectorized") if left is lane:
                return VectorLoop(lane, int(width), count, store)
        return None

    @property
    def is_full(self) -> bool:
        return (constant_value(self.count) or 0) >= self.width

    def statement(self) -> For:
        body = self.store if self.is_full else If(Compare("<", self.lane, self.count), self.store)
        return For(self.lane, Const(self.width, INDEX), body, "vectorized")

    def map(self, change: Callable[[Expr], Expr]) -> VectorLoop:
        return replace(self, store=map_store(self.store, change))

    def map_values(self, change: Callable[[Expr], Expr]) -> VectorLoop:
        return replace(self, store=Store(self.store.targets, tuple(map(change, self.store.values))))


class Run(Load):
    """Consecutive elements, one for each lane, read or written.

    Here and below, `indices` may be fewer than the buffer's dimensions: the last one is then an offset into all
    the remaining dimensions, taken as one dense row. In a Run they are those of lane 0.
    """

    buffer: Buffer
    indices: tuple[Expr, ...]
    lane: Var


class Shuffle(Node):
    """The elements at constant distances `pattern` from `indices`. Each lane takes as many as fill `type`."""

    buffer: Buffer
    indices: tuple[Expr, ...]
    pattern: tuple[int, ...]
    type: DType
    lane: Var

    def _result_type(self) -> DType:
        return self.type


class Splice(Node):
    """A Shuffle from several `starts` in a row. Each item of `pattern` has the number of a start, and a distance."""

    buffer: Buffer
    row: tuple[Expr, ...]
    starts: tuple[Expr, ...]
    pattern: tuple[tuple[int, int], ...]
    type: DType
    lane: Var

    def _result_type(self) -> DType:
        return self.type


class Permute(Node):
    """Elements from short windows of a row, picked by an index vector.

    The lanes are cut into equal pieces. Each loads `windows` consecutive permute units from its offset in
    `starts`. A lane of `control` is as wide as `type`, and holds the numbers of the granules that fill it.
    """

    buffer: Buffer
    row: tuple[Expr, ...]
    starts: tuple[Expr, ...]
    windows: int
    control: Expr
    type: DType
    unit: PermuteUnit
    lane: Var

    def _result_type(self) -> DType:
        return self.type


class Gather(Node):
    """For each lane, as many consecutive elements as fill `type`, from anywhere in a row."""

    buffer: Buffer
    indices: tuple[Expr, ...]
    type: DType

    def _result_type(self) -> DType:
        return self.type


class LaneLoads(Gather):
    """A Gather whose indices stay scalar formulas. They are valid in every lane, even past the loop's count."""

    buffer: Buffer
    indices: tuple[Expr, ...]
    type: DType


class Column(Node):
    """For each lane, element `place` of the `count` that follow `indices`. They fit in CHUNK_BYTES.

    Nodes that differ only in `place` are the columns of one tile, whose rows are loaded and transposed together.
    The loop must be full.
    """

    buffer: Buffer
    indices: tuple[Expr, ...]
    count: int
    place: int

    def _result_type(self) -> DType:
        return self.buffer.dtype


class Words(Column):
    """A Column of words of `type`, at places from a table. Exactly `count` are loaded, and they lie in one row.

    The last index may have an Offset in it, and so lead to another row.
    """

    buffer: Buffer
    indices: tuple[Expr, ...]
    count: int
    place: int
    type: DType

    def _result_type(self) -> DType:
        return self.type


class Offset(Node):
    """How many elements `buffer[indices]` lies from the first, by the strides of the array at hand."""

    buffer: Buffer
    indices: tuple[Expr, ...]

    def _result_type(self) -> DType:
        return self.indices[0].dtype


class Every(Node):
    """Whether `condition` holds in all `width` lanes. It stands outside a vector loop, and picks a version of it."""

    condition: Expr
    lane: Var
    width: int

    def _result_type(self) -> DType:
        return self.condition.dtype

    def _bound_variables(self) -> tuple[Var, ...]:
        return (self.lane,)


class Packed(Node):
    """Two or four 8-bit values, or two 16-bit ones, side by side, the first lowest."""

    parts: tuple[Expr, ...]

    def _result_type(self) -> DType:
        return {2: UINT16, 4: UINT32}[sum(part.dtype.bytes for part in self.parts)]


class Dot(Node):
    """`total` plus the products of the `terms` packed parts of `data` and `weights`.

    Parts of one byte are unsigned data and signed weights, and wider ones are all signed. With a `total` of 16 bits,
    the sum of the products saturates before it is added, and `weights` has its two parts twice: memory can broadcast 32
    bits with no shuffle.
    """

    total: Expr
    data: Expr
    weights: Expr
    terms: int

    def _result_type(self) -> DType:
        return self.total.dtype


class Saturated(Node):
    """A signed integer as the narrower `type`, limited to its range."""

    type: DType
    value: Expr

    def _result_type(self) -> DType:
        return self.type


class Interleaved(Node):
    """Several values for each lane, which are stored side by side."""

    parts: tuple[Expr, ...]
    lane: Var

    def _result_type(self) -> DType:
        return self.parts[0].dtype


class Prefetching(Node):
    """`value`, with a hint that `size` bytes of `buffer` from `indices` on will be read. They need not exist."""

    value: Expr
    buffer: Buffer
    indices: tuple[Expr, ...]
    size: int

    def _result_type(self) -> DType:
        return self.value.dtype


def stored_parts(value: Expr) -> tuple[Expr, ...]:
    """The elements that each lane stores of `value`, side by side."""
    while isinstance(value, Prefetching):
        value = value.value
    return value.parts if isinstance(value, Interleaved) else (value,)
