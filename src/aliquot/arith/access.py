"""How an access moves across the lanes of a vector."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import split_terms
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import ZERO, Buffer, Expr, Load, Var


@dataclass(frozen=True, eq=False)
class Address:
    """An element of `buffer`: the indices `row`, the same in all lanes, then an offset into the other dimensions.

    The offset is `uniform + varying`, and only `varying` uses the lane.
    """

    buffer: Buffer
    row: tuple[Expr, ...]
    uniform: Expr
    varying: Expr

    def shares_row_with(self, other: Address) -> bool:
        same_row = len(self.row) == len(other.row) and all(a is b for a, b in zip(self.row, other.row, strict=True))
        return self.buffer is other.buffer and same_row

    def pattern(self, lane: Var, width: int) -> list[int] | None:
        """`varying` in each lane, if that is known now."""
        if not self.varying.variables <= {lane} or any(buffer.data is None for buffer in self.varying.buffers):
            return None
        return [int(each) for each in np.broadcast_to(evaluate(self.varying, {lane: np.arange(width)}), width)]


def first_varying_dimension(load: Load, lane: Var) -> int:
    return next((number for number, index in enumerate(load.indices) if lane in index.variables), len(load.indices) - 1)


def address_of(load: Load, lane: Var, facts: Facts) -> Address:
    first = first_varying_dimension(load, lane)
    offset: Expr = ZERO
    for index, extent in zip(load.indices[first:], load.buffer.shape[first:], strict=True):
        offset = offset * extent + index
    varying, uniform = split_terms(facts.simplify(offset), {lane})
    return Address(load.buffer, load.indices[:first], uniform, varying)


def distances_from_first(addresses: list[Address], facts: Facts) -> list[int] | None:
    """How far each address is from the first, if that is one constant for all lanes."""
    first, distances = addresses[0], []
    for address in addresses:
        if not address.shares_row_with(first) or address.varying is not first.varying:
            return None
        low, high = facts.range(facts.simplify(address.uniform - first.uniform))
        if low != high:
            return None
        distances.append(int(low))
    return distances
