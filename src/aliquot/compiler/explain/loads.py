"""Says in words how a lowered function fetches its vectors."""

from __future__ import annotations

from collections.abc import Container

from aliquot.arith.access import Kind
from aliquot.ir.expr import Expr, Load, Var
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.vector import Dot, Gather, Permute, Run, Shuffle, VectorLoop
from aliquot.ir.visit import walk, walk_statements

_KINDS: dict[type[Expr], Kind] = {Run: Kind.CONSECUTIVE, Shuffle: Kind.PATTERN, Permute: Kind.WINDOW}


def describe_loads(lowered: PrimFunc, names: Container[str]) -> dict[str, list[str]]:
    """For each buffer that vector code writes, by name: a phrase for each of the buffers `names` that it reads.

    Where the loop has versions for different sizes or places, the ways are listed with the preferred one first.
    """
    ways: dict[str, dict[str, dict[str, None]]] = {}
    for loop in filter(None, map(VectorLoop.of, walk_statements(lowered.body))):
        for target in loop.store.targets:
            own = ways.setdefault(target.buffer.name, {})
            for node in walk(*loop.store.values):
                if isinstance(node, Dot):
                    own.setdefault("taps", {})[f"dot products of {node.terms}"] = None
                elif isinstance(node, Load | Shuffle | Permute | Gather) and node.buffer.name in names:
                    own.setdefault(node.buffer.name, {})[_way(node, loop.lane)] = None
    return {written: [f"{name}: {' or '.join(way)}" for name, way in own.items()] for written, own in ways.items()}


def _way(node: Expr, lane: Var) -> Kind:
    """The kind of access that lowering made of a load."""
    return _KINDS.get(type(node), Kind.GATHER if lane in node.variables else Kind.SAME)
