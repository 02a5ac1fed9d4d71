"""TVM's interface to the simplifier and the prover."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import BOOL, INDEX, UINT64
from aliquot.ir.expr import Expr, ExprLike, Var
from aliquot.ir.ops import as_expr, as_index, cast
from aliquot.ir.visit import substitute


class Range:
    """The integers from `begin` up to, but without, `end`. `Range(n)` starts at 0."""

    def __init__(self, begin: ExprLike, end: ExprLike | None = None) -> None:
        start, stop = map(as_index, (0, begin) if end is None else (begin, end))
        self.min, self.extent = start, stop - start

    @staticmethod
    def from_min_extent(min_value: ExprLike, extent: ExprLike) -> Range:
        return Range(min_value, as_index(min_value) + as_index(extent))


class ConstIntBound(NamedTuple):
    """Both are included."""

    min_value: int
    max_value: int


class Analyzer:
    """Answers questions about integer expressions. A variable that is not bound may have any value of its type."""

    def __init__(self) -> None:
        self._bound: dict[Var, Expr | Range] = {}
        self._stand_ins: dict[Var, Var] = {}

    def bind(self, var: Var, expr: ExprLike | Range | range, allow_override: bool = False) -> None:
        """Says that `var` equals `expr`, or lies in a Range or in a Python range."""
        if not isinstance(var, Var):
            raise ArgumentTypeError(f"var: got {type(var).__name__} {var!r}, expected a variable")
        if var in self._bound and not allow_override:
            raise ArgumentValueError(f"{var} is bound already; pass allow_override=True to bind it anew")
        if isinstance(expr, range):
            if expr.step != 1:
                raise ArgumentValueError(f"expr: got {expr}, expected a range with steps of 1")
            expr = Range(expr.start, expr.stop)
        value = expr if isinstance(expr, Range) else self._expanded(cast(expr, var.dtype))
        if isinstance(value, Range) and not (var.dtype.is_integer and not self.can_prove(value.extent < 1)):
            raise ArgumentValueError(f"{var}: expected an integer variable, and a range that is not empty")
        for formula in (value.min, value.extent) if isinstance(value, Range) else (value,):
            if var in self._expanded(formula).variables:
                raise ArgumentValueError(f"{var} cannot be bound by `{formula}`, which uses it")
        self._bound[var] = value

    def simplify(self, expr: ExprLike, steps: int = 2) -> Expr:
        """An expression of the same value. `steps` is TVM's, and changes nothing."""
        facts, inner = self._question(expr)
        return substitute(facts.simplify(inner), {new: old for old, new in self._stand_ins.items()})

    def can_prove(self, expr: ExprLike) -> bool:
        """Whether the condition is sure to hold. False does not say that it can fail."""
        facts, condition = self._question(cast(expr, BOOL))
        return facts.proves(condition) or facts.proves(facts.simplify(condition))

    def const_int_bound(self, expr: ExprLike) -> ConstIntBound:
        facts, inner = self._question(expr)
        if inner.dtype.is_float:
            raise ArgumentTypeError(f"`{expr}` is {inner.dtype}, expected an integer")
        (low, high), (least, most) = (
            facts.range(inner if inner.dtype is UINT64 else cast(inner, INDEX)),
            inner.dtype.limits,
        )
        return ConstIntBound(int(max(low, least)), int(min(high, most)))

    def _expanded(self, expr: Expr) -> Expr:
        values = {var: value for var, value in self._bound.items() if isinstance(value, Expr) and var in expr.variables}
        return substitute(expr, {var: self._expanded(value) for var, value in values.items()})

    def _conditions(self, var: Var, seen: set[Var]) -> Iterator[Expr]:
        """That `var` is in its range, after the same for the variables in that range."""
        if var not in seen and isinstance(limits := self._bound.get(var), Range):
            seen.add(var)
            condition = self._expanded((var >= limits.min) & (var < limits.min + limits.extent))
            for other in sorted(condition.variables, key=lambda each: each.serial):
                yield from self._conditions(other, seen)
            yield condition

    def _question(self, expr: ExprLike) -> tuple[Facts, Expr]:
        """The facts, and `expr` in variables that do not count as sizes, which would be at least 1."""
        expanded, seen = self._expanded(as_expr(expr)), set[Var]()
        conditions = [each for var in self._bound for each in self._conditions(var, seen)]
        exprs, facts = [expanded, *conditions], Facts()
        for var in sorted({var for each in exprs for var in each.variables}, key=lambda each: each.serial):
            if var.dtype is INDEX:
                new, (low, high) = self._stand_ins.setdefault(var, Var(var.name)), var.declared.limits
                facts = facts.assuming((new >= low) & (new <= high))
        inner, *known = (substitute(each, self._stand_ins) for each in exprs)
        for condition in known:
            facts = facts.assuming(condition)
        return facts, inner
