"""Says in words how a lowered function fetches its vectors."""

from __future__ import annotations

from collections.abc import Callable, Container

from aliquot.arith.access import Kind
from aliquot.ir.expr import Expr, Load, Var
from aliquot.ir.stmt import PrimFunc, Store
from aliquot.ir.vector import Column, Dot, Gather, LaneLoads, Permute, Run, Shuffle, Splice, VectorLoop, Words
from aliquot.ir.visit import walk, walk_statements
from aliquot.target import Target


def describe_loads(
    lowered: PrimFunc, names: Container[str], target: Target, counts: Callable[[Store], bool]
) -> dict[str, list[str]]:
    """For each buffer that vector code writes, by name: a phrase for each of the buffers `names` that it reads.

    Where the loop has versions for different sizes or places, the ways are listed with the preferred one first.
    `counts` chooses the stores.
    """
    ways: dict[str, dict[str, dict[str, None]]] = {}
    for loop in filter(None, map(VectorLoop.of, walk_statements(lowered.body))):
        for place in loop.store.targets if counts(loop.store) else ():
            own = ways.setdefault(place.buffer.name, {})
            for node in walk(*loop.store.values):
                if isinstance(node, Dot):
                    own.setdefault("taps", {})[f"dot products of {node.terms}"] = None
                elif isinstance(node, Load | Shuffle | Splice | Permute | Gather | Column):
                    name = node.buffer.name.removesuffix("_dense")
                    if name in names:
                        own.setdefault(name, {})[_way(node, loop.lane, target)] = None
            if not isinstance(place, Run):
                own.setdefault("and writes", {})["one lane at a time"] = None
    return {written: [f"{name}: {' or '.join(way)}" for name, way in own.items()] for written, own in ways.items()}


def _way(node: Expr, lane: Var, target: Target) -> str:
    """The kind of access that lowering made of a load."""
    match node:
        case _ if lane not in node.variables:
            return Kind.SAME
        case Run():
            return Kind.CONSECUTIVE
        case Shuffle():
            return Kind.PATTERN
        case Permute(_, _, starts):
            return Kind.WINDOW if any(start.buffers for start in starts) else "table in registers"
        case Words() | Splice():
            return "neighbours in one load"
        case Column(_, _, count):
            return f"{Kind.STRIDE}, {'transposed in registers' if count > 1 else 'one lane at a time'}"
    is_whole = target.can_gather(node.dtype.bytes) and not isinstance(node, LaneLoads)
    return Kind.GATHER if is_whole else f"emulated {Kind.GATHER}, one lane at a time"
