"""Reads far apart from lane to lane, but next to each other within a lane, which one load for each lane can serve."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import polynomial_of
from aliquot.ir.expr import Expr, Load, Var
from aliquot.ir.ops import flat_position


@dataclass(frozen=True, eq=False)
class Neighbour:
    """A read of element `place` of the `count` from `indices` on. The last index runs through all later dimensions."""

    indices: tuple[Expr, ...]
    count: int
    place: int


def find_neighbours(loads: Sequence[Load], lane: Var, most_bytes: int, facts: Facts) -> dict[Load, Neighbour]:
    """Each of `loads` as one of a group that spans at most `most_bytes`."""
    rows: dict[Load, dict[Load, int]] = {}
    for load in loads:
        moving = [dim for dim, index in enumerate(load.indices) if lane in index.variables]
        # The rows that the lanes pick need not be dense, unless the lanes walk through several dimensions in order.
        is_fused = len(moving) > 1 and not any(load.indices[dim].buffers for dim in moving)
        first = moving[0] if is_fused else min(moving[-1] + 1, len(load.indices) - 1)
        offset = polynomial_of(facts.simplify(flat_position(load.indices[first:], load.buffer.shape[first:])))
        base = Load(load.buffer, (*load.indices[:first], (offset - offset.constant).expr))
        rows.setdefault(base, {})[load] = offset.constant
    found = {}
    for base, distances in rows.items():
        for group in _groups(sorted(set(distances.values())), most_bytes // base.dtype.bytes):
            indices = (*base.indices[:-1], base.indices[-1] + group[0])
            for load, distance in distances.items():
                if distance in group:
                    found[load] = Neighbour(indices, group[-1] - group[0] + 1, distance - group[0])
    return found


def _groups(distances: list[int], length: int) -> Iterator[list[int]]:
    while distances:
        group = [each for each in distances if each < distances[0] + max(length, 1)]
        distances = distances[len(group) :]
        yield group
