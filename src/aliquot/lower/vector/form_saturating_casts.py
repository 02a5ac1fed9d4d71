"""Finds the narrowing casts that saturate, or lose nothing, since one pack instruction does those.

Before:
    y[i] = cast(uint8, max(min(x[i], 255i32), 0i32))

After:
    y[i] = saturated(uint8, x[i])
"""

from __future__ import annotations

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import INT16, INT32, UINT16
from aliquot.ir.expr import Binary, Cast, Expr
from aliquot.ir.ops import constant_value
from aliquot.ir.stmt import PrimFunc, Stmt
from aliquot.ir.vector import Saturated, VectorLoop
from aliquot.ir.visit import rewriter
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.target import Target


def form_saturating_casts(func: PrimFunc, target: Target) -> PrimFunc:
    def rewrite(loop: VectorLoop, scope: VectorScope) -> Stmt:
        facts = scope.inside(loop)
        return loop.map_values(rewriter(lambda expr: _saturated(expr, facts))).statement()

    return rewrite_vector_loops(func, rewrite)


def _saturated(expr: Expr, facts: Facts) -> Expr | None:
    if not (isinstance(expr, Cast) and expr.dtype.is_integer and expr.value.dtype in (INT16, INT32)):
        return None
    value, (low, high) = expr.value, expr.dtype.limits
    if expr.dtype.bits >= value.dtype.bits or _is_high_product(value):
        return None
    if expr.dtype is INT16 and (ends := facts.range(value))[0] >= 0 and high < ends[1] <= UINT16.limits[1]:
        return Cast(INT16, Saturated(UINT16, value))  # The same bits.
    unproved = {"max": low, "min": high}
    while isinstance(value, Binary) and value.op in unproved:
        limit = unproved[value.op]
        if limit not in (constant_value(value.a), constant_value(value.b)):
            break
        del unproved[value.op]
        value = value.a if constant_value(value.b) == limit else value.b
    if unproved:
        least, most = facts.range(value)
        if ("max" in unproved and least < low) or ("min" in unproved and most > high):
            return None
    return Saturated(expr.dtype, value)


def _is_high_product(value: Expr) -> bool:
    """LLVM finds the instruction for the upper half of a product only under a plain cast."""
    return isinstance(value, Binary) and value.op == ">>" and isinstance(value.a, Binary) and value.a.op == "*"
