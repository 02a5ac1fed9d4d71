"""How an access moves along an axis. The scheduler, lowering and `explain` all ask here."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from aliquot.arith.borders import interior
from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import linear_in, split_terms
from aliquot.ir.dtype import INDEX
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import ZERO, Buffer, Const, Expr, Load, Var
from aliquot.ir.ops import constant_value, product
from aliquot.ir.visit import substitute
from aliquot.locks import cached_property
from aliquot.target import CHUNK_BYTES, MAX_LANES

_MAX_SHUFFLED_BYTES = 1024
_VECTOR, _LANE = Var("vector"), Var("lane")
"""All questions about fused axes use these, and so share their proofs."""


class Kind(enum.StrEnum):
    """What the lanes of a vector read, from the cheapest to the dearest. The values are the words of `explain`."""

    SAME = "broadcast"
    CONSECUTIVE = "contiguous"
    PATTERN = "constant shuffle"
    """Nearby elements, at distances that are known when compiling."""
    WINDOW = "window and permute"
    """Elements that follow the lanes' own position, so that tables can say where they lie."""
    STRIDE = "fixed stride"
    """A long one, which a clamp may stop."""
    GATHER = "gather"


@dataclass(frozen=True, eq=False)
class Access:
    """An element of `buffer` in each of `width` lanes: the indices `row`, then an offset into the other dimensions.

    The offset is `uniform + varying`, and only `varying` uses the lane.
    """

    buffer: Buffer
    row: tuple[Expr, ...]
    uniform: Expr
    varying: Expr
    lane: Var
    width: int

    @staticmethod
    def of(load: Load, lane: Var, width: int, facts: Facts) -> Access:
        first = first_varying_dimension(load, lane)
        offset: Expr = ZERO
        for index, extent in zip(load.indices[first:], load.buffer.shape[first:], strict=True):
            offset = offset * extent + index
        varying, uniform = split_terms(facts.simplify(offset), {lane})
        return Access(load.buffer, load.indices[:first], uniform, varying, lane, width)

    @staticmethod
    def along(load: Load, axes: Sequence[tuple[Var, Expr]], width: int, facts: Facts) -> Access:
        """What `load` will be once `axes`, with these extents, are fused and cut into vectors.

        A `width` of 1 stands for any, so that a vector may start anywhere.
        """
        position, digits = _VECTOR * width + _LANE, {}
        for number, (var, extent) in enumerate(axes):
            digit = position // product(later for _, later in axes[number + 1 :])
            digits[var] = digit % extent if number else digit
        fused = substitute(load, digits)
        assert isinstance(fused, Load)
        lanes = width if width > 1 else MAX_LANES
        return Access.of(fused, _LANE, lanes, facts.assuming(_VECTOR >= 0).within(_LANE, Const(lanes, INDEX)))

    @cached_property
    def stride(self) -> Expr | None:
        """How far apart the elements of two lanes are, if that is the same for all."""
        line = linear_in(self.varying, self.lane)
        return line[0] if line else None

    @property
    def is_far_apart(self) -> bool:
        """Whether each lane needs a load of its own, unless a table or a permute helps."""
        return self.kind not in (Kind.SAME, Kind.CONSECUTIVE, Kind.PATTERN)

    @cached_property
    def kind(self) -> Kind:
        if self.varying is ZERO:
            return Kind.SAME
        if self.varying is self.lane:
            return Kind.CONSECUTIVE
        if self.stride is not None:
            is_short = abs(constant_value(self.stride) or CHUNK_BYTES) * self.buffer.dtype.bytes < CHUNK_BYTES
            return Kind.PATTERN if is_short else Kind.STRIDE
        if self.pattern and (max(self.pattern) - min(self.pattern)) * self.buffer.dtype.bytes < _MAX_SHUFFLED_BYTES:
            return Kind.PATTERN
        inside = linear_in(interior(self.varying, self.lane), self.lane)
        if inside and abs(constant_value(inside[0]) or CHUNK_BYTES) * self.buffer.dtype.bytes >= CHUNK_BYTES:
            return Kind.STRIDE
        is_looked_up = any(len(buffer.shape) > 1 for buffer in self.varying.buffers)
        return Kind.GATHER if is_looked_up else Kind.WINDOW

    @cached_property
    def pattern(self) -> list[int] | None:
        """`varying` in each lane, if that is known now."""
        if not self.varying.variables <= {self.lane} or any(buffer.data is None for buffer in self.varying.buffers):
            return None
        values = evaluate(self.varying, {self.lane: np.arange(self.width)})
        return [int(each) for each in np.broadcast_to(values, self.width)]

    def shares_row_with(self, other: Access) -> bool:
        same_row = len(self.row) == len(other.row) and all(a is b for a, b in zip(self.row, other.row, strict=True))
        return self.buffer is other.buffer and same_row


def loads_for_a_chunk(run: int, lane_bytes: int) -> float:
    """How many runs of so many lanes one chunk of a vector has a part of, on average."""
    lanes = CHUNK_BYTES // lane_bytes
    return (lanes - math.gcd(lanes, run)) / run + 1


def distances_from_first(accesses: Sequence[Access], facts: Facts) -> list[int] | None:
    """How far each access is from the first, if that is one constant for all lanes."""
    first, distances = accesses[0], []
    for access in accesses:
        if not access.shares_row_with(first) or access.varying is not first.varying:
            return None
        low, high = facts.range(facts.simplify(access.uniform - first.uniform))
        if low != high:
            return None
        distances.append(int(low))
    return distances


def dimension_of(var: Var, load: Load) -> int | None:
    """The first dimension whose index uses `var`."""
    return next((number for number, index in enumerate(load.indices) if var in index.variables), None)


def first_varying_dimension(load: Load, lane: Var) -> int:
    """Where the row that the lanes move along begins: the last dimension, if they do not move."""
    found = dimension_of(lane, load)
    return len(load.indices) - 1 if found is None else found


def step_of(var: Var, index: Expr) -> int | None:
    """How far `index` moves when `var` does by 1, if that is a constant."""
    line = linear_in(index, var)
    return constant_value(line[0]) if line else None


def reads_each_once(var: Var, loads: Sequence[Load]) -> bool:
    """Whether different values of `var` surely read different elements."""
    indices = {index for load in loads for index in load.indices if var in index.variables}
    if len(indices) != 1 or any(dimension_of(var, load) is None for load in loads):
        return False
    (index,) = indices
    return bool(step_of(var, index)) and all(each is var or each.kind != "local" for each in index.variables)
