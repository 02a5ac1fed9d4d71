"""Under `fast_math`, rounds a float product and its sum once, which takes one instruction for two.

Before:

    y[i] = x[i] * x[i] + 1.0f32

After:

    y[i] = fma(x[i], x[i], 1.0f32)
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.statements import Scope
from aliquot.ir.dtype import FLOAT32, FLOAT64, INDEX
from aliquot.ir.expr import Binary, Buffer, Expr
from aliquot.ir.ops import fma
from aliquot.ir.stmt import PrimFunc, Stmt, Store
from aliquot.ir.visit import buffers_read, expressions_in, map_store, walk, walk_statements
from aliquot.target import Target


def fuse_multiply_adds(func: PrimFunc, target: Target) -> PrimFunc:
    if not func.fast_math or not target.has_fma:
        return func
    done: dict[Expr, Expr] = {}

    def visit(expr: Expr) -> Expr:
        if expr.dtype is INDEX:
            return expr
        if expr not in done:
            done[expr] = _fused(expr.map_children(visit))
        return done[expr]

    def rule(stmt: Stmt, scope: Scope) -> Stmt | None:
        if not isinstance(stmt, Store):
            return None
        return stmt if any(target.buffer in indexing for target in stmt.targets) else map_store(stmt, visit)

    indexing = _behind_indices(func)
    return replace(func, body=Scope.of(func).rewrite(func.body, rule))


def _behind_indices(func: PrimFunc) -> set[Buffer]:
    """The buffers that an index depends on. It was proved to be in bounds with the roundings that they have."""
    found = {buffer for node in walk(*expressions_in(func.body)) if node.dtype is INDEX for buffer in node.buffers}
    for stmt in reversed(list(walk_statements(func.body))):
        if isinstance(stmt, Store) and any(target.buffer in found for target in stmt.targets):
            found |= buffers_read(stmt)
    return found


def _fused(expr: Expr) -> Expr:
    match expr:
        case _ if expr.dtype not in (FLOAT32, FLOAT64):
            return expr
        case Binary("+", c, Binary("*", a, b)) | Binary("+", Binary("*", a, b), c):
            return fma(a, b, c)
        case Binary("-", c, Binary("*", a, b)):
            return fma(-a, b, c)
        case Binary("-", Binary("*", a, b), c):
            return fma(a, b, -c)
    return expr
