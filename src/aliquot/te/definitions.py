"""Replacing a read of a stage by the formula that defines it. Checks need this, as they run before any stage."""

from __future__ import annotations

from collections.abc import Mapping

from aliquot.ir.depth import MAX_DEPTH
from aliquot.ir.expr import Buffer, Expr, Load, Reduce, Var
from aliquot.ir.ops import clamp
from aliquot.ir.visit import rewriter, substitute, substituter, walk
from aliquot.te.tensor import Stage

_MOST_NODES = 2000
_MOST_NESTED_REDUCTIONS = 4
"""The limits on a formula. Each stage multiplies its size, or its work, by the elements that the stage reads."""


def with_definitions(expr: Expr, producers: Mapping[Buffer, Stage]) -> Expr:
    """`expr` with one round of replacements: the formulas may still read earlier stages."""

    def define(node: Expr) -> Expr | None:
        if not isinstance(node, Load) or (stage := producers.get(node.buffer)) is None:
            return None
        value = rewriter(_alpha_renamed)(stage.values[stage.outputs.index(node.buffer)])
        return substitute(value, dict(zip(stage.axes, _clamped(node).indices, strict=True)))

    return rewriter(define)(expr)


def from_parameters(expr: Expr, producers: Mapping[Buffer, Stage]) -> Expr | None:
    """`expr` with no read of a stage left, and with the other reads clamped. None if that grows too costly."""
    while not expr.buffers.isdisjoint(producers):
        if len(walk(expr)) > _MOST_NODES or expr.depth > MAX_DEPTH // 3:
            return None
        expr = with_definitions(expr, producers)
    if _nested_reductions(expr) > _MOST_NESTED_REDUCTIONS:
        return None
    return rewriter(lambda node: _clamped(node) if isinstance(node, Load) else None)(expr)


def _alpha_renamed(expr: Expr) -> Expr | None:
    """A reduction with variables of its own, so that one copy of it may stand inside another."""
    if not isinstance(expr, Reduce):
        return None
    return expr.map_children(substituter({var: Var(var.name, var.dtype) for var in (*expr.axes, *expr.accumulators)}))


def _clamped(load: Load) -> Load:
    pairs = zip(load.indices, load.buffer.shape, strict=True)
    return Load(load.buffer, tuple(clamp(index, 0, length - 1) for index, length in pairs))


def _nested_reductions(expr: Expr) -> int:
    nesting: dict[Expr, int] = {}
    for node in walk(expr):
        nesting[node] = max((nesting[child] for child in node.children()), default=0) + isinstance(node, Reduce)
    return nesting[expr]
