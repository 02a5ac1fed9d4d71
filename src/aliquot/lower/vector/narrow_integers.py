"""Does a vector's integer arithmetic in 16 or 32 bits where its range allows, so that it takes fewer registers.

Sums and products may wrap on the way, as long as their result fits.

Before:

    run(y[0]) = cast(int32, run(x[0])) * 3i32 + 1i32

After:

    run(y[0]) = cast(int32, cast(int16, run(x[0])) * 3i16 + 1i16)
"""

from __future__ import annotations

import functools

from aliquot.arith.facts import Facts
from aliquot.arith.ranges import range_of
from aliquot.ir.dtype import BOOL, INT16, INT32, UINT16, UINT32, DType
from aliquot.ir.expr import Binary, Cast, Compare, Const, Expr, Reduce, Select, Unary, Var
from aliquot.ir.ops import cast
from aliquot.ir.stmt import PrimFunc, Stmt
from aliquot.ir.vector import Column, Saturated, VectorLoop
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.target import Target

_WRAPPING = ("+", "-", "*", "&", "|", "^")


def narrow_integers(func: PrimFunc, target: Target) -> PrimFunc:
    def rewrite(loop: VectorLoop, scope: VectorScope) -> Stmt:
        # A narrower vector than half a register would gain nothing.
        types = [each for each in (INT16, UINT16, INT32, UINT32) if 2 * loop.width * each.bytes >= target.vector_bytes]
        return loop.map_values(_Narrower(loop.lane, types, scope.inside(loop)).visit).statement()

    return rewrite_vector_loops(func, rewrite)


class _Narrower:
    def __init__(self, lane: Var, types: list[DType], facts: Facts) -> None:
        self.lane, self.types, self.facts = lane, types, facts
        self._inner: dict[Facts, _Narrower] = {}
        self.visit, self._low_bits = functools.cache(self._visit), functools.cache(self._find_low_bits)

    def _visit(self, expr: Expr) -> Expr:
        match expr:
            case _ if self.lane not in expr.variables or isinstance(expr, Column):
                return expr
            case Reduce():
                ranges = zip(expr.axes, expr.extents, strict=True)
                facts = functools.reduce(lambda outer, pair: outer.within(*pair), ranges, self.facts)
                inner = self._inner.setdefault(facts, _Narrower(self.lane, self.types, facts))
                return expr.replace(
                    inits=tuple(map(self.visit, expr.inits)), updates=tuple(map(inner.visit, expr.updates))
                )
            case Binary() | Select() | Unary():
                for dtype in self._holding(expr):
                    if (narrow := self._low_bits(expr, dtype)) is not None:
                        return cast(narrow, expr.dtype)
            case Compare(op, a, b):
                for dtype in self._holding(a, b):
                    if (x := self._low_bits(a, dtype)) is not None and (y := self._low_bits(b, dtype)) is not None:
                        return Compare(op, x, y)
            case Saturated(dtype, value) if isinstance(wide := self.visit(value), Cast) and wide.value.dtype is INT16:
                return Saturated(dtype, wide.value) if dtype.bits < 16 else expr.map_children(self.visit)
        return expr.map_children(self.visit)

    def _holding(self, *values: Expr) -> list[DType]:
        """The narrower types that hold all of `values`."""
        wide = values[0].dtype
        if wide.is_float or wide is BOOL:
            return []
        return [
            each for each in self.types if each.bytes < wide.bytes and all(self._fits(value, each) for value in values)
        ]

    def _fits(self, value: Expr, dtype: DType) -> bool:
        low, high, _ = range_of(self.facts, value)
        return dtype.limits[0] <= low and high <= dtype.limits[1]

    def _find_low_bits(self, expr: Expr, dtype: DType) -> Expr | None:
        """`expr` wrapped to `dtype`, if no wider vector is needed for that."""
        match expr:
            case _ if expr is self.lane or self.lane not in expr.variables:
                return cast(expr, dtype)
            case _ if expr.dtype.bytes <= dtype.bytes:
                return cast(self.visit(expr), dtype)
            case Cast(_, value) if not value.dtype.is_float:
                return self._low_bits(value, dtype)
            case Cast(_, value):
                return cast(self.visit(value), dtype) if dtype is INT32 and self._fits(expr, dtype) else None
            case Binary("<<" | ">>", _, count) if not (isinstance(count, Const) and 0 <= count.value < dtype.bits):
                return None
            case Binary(op) if op in (*_WRAPPING, "<<"):
                pass
            case Binary() | Unary("abs") if all(self._fits(each, dtype) for each in (expr, *expr.children())):
                pass
            case Select(condition, a, b):
                arms = [self._low_bits(a, dtype), self._low_bits(b, dtype)]
                return None if arms[0] is None or arms[1] is None else Select(self.visit(condition), arms[0], arms[1])
            case _:
                return None
        operands = {child: narrow for child in expr.children() if (narrow := self._low_bits(child, dtype)) is not None}
        return expr.map_children(operands.__getitem__) if all(each in operands for each in expr.children()) else None
