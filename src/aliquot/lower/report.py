"""Says in words how a lowered function fetches its vectors."""

from __future__ import annotations

from aliquot.ir.expr import Expr, Load, Var
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import walk, walk_statements
from aliquot.lower.vector_ir import Dot, Gather, Permute, Run, Shuffle, VectorLoop


def describe_loads(lowered: PrimFunc) -> dict[str, list[str]]:
    """For each buffer that vector code writes, by name: a phrase for each buffer that it reads."""
    phrases: dict[str, dict[str, None]] = {}
    for loop in filter(None, map(VectorLoop.of, walk_statements(lowered.body))):
        found = dict.fromkeys(filter(None, (_describe(node, loop.lane) for node in walk(*loop.store.values))))
        for target in loop.store.targets:
            phrases.setdefault(target.buffer.name, {}).update(found)
    return {name: list(found) for name, found in phrases.items()}


def _describe(node: Expr, lane: Var) -> str | None:
    match node:
        case Run(buffer):
            return f"{buffer.name}: contiguous"
        case Shuffle(buffer):
            return f"{buffer.name}: constant shuffle"
        case Permute(buffer):
            return f"{buffer.name}: window and permute"
        case Load(buffer) | Gather(buffer):
            return f"{buffer.name}: {'gather' if lane in node.variables else 'broadcast'}"
        case Dot():
            return f"dot products of {node.terms} taps"
    return None
