"""Scattered reads, as a warp's are: each of several indices follows an integer that the analyser cannot see through.

That integer is the index's *place*. The index itself may add a tap's offset to it, and clamp or reflect it.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

from aliquot.ir.expr import Binary, Cast, Expr, Load, Var
from aliquot.ir.visit import walk


def scattered_reads(nodes: Iterable[Expr], var: Var) -> dict[Load, dict[int, Expr]]:
    """The loads among `nodes` that are scattered as `var` moves, with the place of each dimension that moves."""

    @functools.cache
    def place_of(expr: Expr) -> Expr:
        if isinstance(expr, Load | Var) or _is_rounded(expr) or (isinstance(expr, Binary) and expr.op in ("//", ">>")):
            return expr
        first, *others = {place_of(child) for child in expr.children() if var in child.variables}
        return expr if others or first is var else first

    found = {}
    for load in nodes:
        if (
            type(load) is Load
            and len(dims := [n for n, index in enumerate(load.indices) if var in index.variables]) > 1
        ):
            places = {dim: place_of(load.indices[dim]) for dim in dims}
            if all(_is_opaque(place, var) for place in places.values()):
                found[load] = places
    return found


def _is_rounded(expr: Expr) -> bool:
    return isinstance(expr, Cast) and expr.value.dtype.is_float and not expr.dtype.is_float


def _is_opaque(place: Expr, var: Var) -> bool:
    """Whether it comes from floats or from data, and not from the digits of axes that were fused."""
    nodes = [node for node in walk(place) if var in node.variables]
    if not place.dtype.is_integer or not (place.buffers or any(map(_is_rounded, nodes))):
        return False
    return not any(_is_digit(node) for node in nodes)


def _is_digit(node: Expr) -> bool:
    is_division = isinstance(node, Binary) and node.op in ("//", "%")
    return is_division and not node.buffers and not any(map(_is_rounded, walk(node)))
