"""Lets the Words of an inside path use the offsets that `compute_places_ahead` stored beside the places."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TypeAlias

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import ZERO, Buffer, Expr, Load, Var
from aliquot.ir.ops import all_of, as_index, cast, product
from aliquot.ir.stmt import PrimFunc, Store
from aliquot.ir.vector import Offset, VectorLoop, Words
from aliquot.ir.visit import rewriter, substituter, walk_statements

Offsets: TypeAlias = Mapping[tuple[Buffer, tuple[Buffer | None, ...]], Buffer]
"""For an array, and the buffer of places of each of its dimensions that has one, the buffer of their offsets."""

_NEAR = 1 << 28
"""A few distances of this many elements add up within int32."""


def stored_offsets(func: PrimFunc) -> Offsets:
    found = {}
    for store in (stmt for stmt in walk_statements(func.body) if isinstance(stmt, Store)):
        holders = {value: target.buffer for target, value in zip(store.targets, store.values, strict=True)}
        for value, holder in holders.items():
            if isinstance(value, Offset) and all(each in holders or not each.variables for each in value.indices):
                found[value.buffer, tuple(holders[each] if each.variables else None for each in value.indices)] = holder
    return found


def with_offsets(
    loop: VectorLoop, places: Mapping[Var, tuple[Expr, int]], offsets: Offsets, facts: Facts
) -> tuple[VectorLoop, Expr]:
    """The loop, and the condition that the offsets did not wrap. Each of `places` is a variable plus a number."""
    conditions: dict[Expr, None] = {}
    at_zero = substituter({var: as_index(-first) for var, (_, first) in places.items()})

    def rule(node: Expr) -> Expr | None:
        if not isinstance(node, Words):
            return None
        shape, moving = node.buffer.shape, dict[int, Load]()
        for dim, index in enumerate(node.indices):
            step = product(shape[dim + 1 :]) if dim == len(node.indices) - 1 else 1
            for var in index.variables & places.keys():
                place, first = places[var]
                assert isinstance(place, Load)
                if facts.simplify(index - at_zero(index) - (var + first) * step) is not ZERO:
                    return None
                moving[dim] = place
        key = node.buffer, tuple(moving[dim].buffer if dim in moving else None for dim in range(len(shape)))
        if key not in offsets:
            return None
        for dim in moving:
            reach = Offset(node.buffer, tuple(n if each == dim else ZERO for each, n in enumerate(shape)))
            conditions[(reach < _NEAR) & (reach > -_NEAR)] = None
        *row, last = (facts.simplify(at_zero(index)) for index in node.indices)
        return node.replace(indices=(*row, last + cast(offsets[key][moving[max(moving)].indices], INDEX)))

    return loop.map_values(rewriter(rule)), all_of(conditions)
