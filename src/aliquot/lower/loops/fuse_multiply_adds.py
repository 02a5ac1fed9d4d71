"""Under `fast_math`, rounds a product and the total that it is added to once, which takes one instruction for two.

Other products keep their rounding, since a coordinate must be one number in an index and in its weight.

Before:

    y[i] = y[i] + x[i, k] * x[i, k]

After:

    y[i] = fma(x[i, k], x[i, k], y[i])
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.statements import Scope
from aliquot.ir.combiners import split_step
from aliquot.ir.dtype import FLOAT32, FLOAT64, INDEX
from aliquot.ir.expr import Binary, Buffer, Expr, Reduce
from aliquot.ir.ops import fma
from aliquot.ir.stmt import PrimFunc, Stmt, Store
from aliquot.ir.visit import buffers_read, expressions_in, walk, walk_statements
from aliquot.target import Target


def fuse_multiply_adds(func: PrimFunc, target: Target) -> PrimFunc:
    if not func.fast_math or not target.has_fma:
        return func
    done: dict[Expr, Expr] = {}

    def visit(expr: Expr) -> Expr:
        if expr.dtype is INDEX:
            return expr
        if expr not in done:
            done[expr] = new = expr.map_children(visit)
            if isinstance(new, Reduce):
                done[expr] = new.replace(updates=tuple(map(_fused, new.accumulators, new.updates)))
        return done[expr]

    def rule(stmt: Stmt, scope: Scope) -> Stmt | None:
        if not isinstance(stmt, Store):
            return None
        if any(target.buffer in indexing for target in stmt.targets):
            return stmt
        return Store(stmt.targets, tuple(map(_fused, stmt.targets, map(visit, stmt.values))))

    indexing = _behind_indices(func)
    return replace(func, body=Scope.of(func).rewrite(func.body, rule))


def _behind_indices(func: PrimFunc) -> set[Buffer]:
    """The buffers that an index depends on. It was proved to be in bounds with the roundings that they have."""
    found = {buffer for node in walk(*expressions_in(func.body)) if node.dtype is INDEX for buffer in node.buffers}
    for stmt in reversed(list(walk_statements(func.body))):
        if isinstance(stmt, Store) and any(target.buffer in found for target in stmt.targets):
            found |= buffers_read(stmt)
    return found


def _fused(total: Expr, update: Expr) -> Expr:
    match split_step(total, update):
        case "+", Binary("*", a, b) if update.dtype in (FLOAT32, FLOAT64):
            return fma(a, b, total)
    return update
