"""Keeping index arithmetic within 64 bits.

Each index expression is bounded, above and below, by a polynomial in the sizes with no negative coefficient. Such a
bound ignores cancellation, so it also holds for the partial sums of any way in which a pass rearranges the terms.
Where the largest sizes could take it past 64 bits, one check tests it for the sizes of the call, in floating point.
"""

from __future__ import annotations

import functools
import math
import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from aliquot.arith.facts import Facts
from aliquot.errors import BoundsError
from aliquot.ir.dtype import FLOAT64, INDEX, MAX_SIZE
from aliquot.ir.expr import Binary, Buffer, Cast, Const, Expr, Reduce, Select, Unary, Var
from aliquot.ir.ops import cast, const, maximum, product
from aliquot.ir.stmt import Check
from aliquot.ir.visit import walk
from aliquot.te.tensor import Stage

_Monomial: TypeAlias = tuple[int, ...]
"""A product of arguments, as their sorted serial numbers. Each stands for a magnitude of at least 1."""
_Bound: TypeAlias = Counter[_Monomial]
"""A coefficient for each monomial. Counter's `+` adds two bounds, and its `|` gives one that is above both."""

_LARGEST = 2**63 - 1
_LARGEST_CHECKED = 2**62
"""The limit that the check tests. It leaves room for the rounding of the check itself."""


def overflow_checks(params: Sequence[Buffer], stages: Sequence[Stage], others: Sequence[Check]) -> list[Check]:
    """The check, if one is needed, under which neither the stages nor the `others` overflow."""
    bounds = _Bounds()
    for param in params:
        bounds.cover(param.shape, f"the shape of {param.name}")
    for stage in stages:
        bounds.cover(stage.shape, f"the shape of {stage.name}")
        bounds.extents.update(zip(stage.axes, stage.shape, strict=True))
        bounds.cover(stage.values, stage.name)
        for output in stage.outputs:
            if output not in params:  # A parameter's bytes exist, so their number fits.
                bounds.cover([product((output.dtype.bytes, *output.shape))], f"the bytes of {output.name}")
    bounds.cover([check.condition for check in others], "a check of the reads")
    if not bounds.risky:
        return []
    total = bounds.as_expr(_shortened(bounds.risky))
    names = ", ".join(var.name for var in sorted(total.variables, key=lambda each: each.serial))
    return [Check(total <= float(_LARGEST_CHECKED), f"{names}: these are so large that an index could pass 64 bits")]


def _constant(value: int) -> _Bound:
    return Counter({(): value} if value > 0 else {})


def _times(a: _Bound, b: _Bound) -> _Bound:
    result: _Bound = Counter()
    for left, x in a.items():
        for right, y in b.items():
            result[tuple(sorted(left + right))] += x * y
    return result


def _shortened(bound: _Bound) -> _Bound:
    """A bound no lower, in which each monomial is counted with a multiple of itself, if there is one."""
    result: _Bound = Counter()
    for monomial in sorted(bound, key=lambda each: (-len(each), each)):
        multiples = (kept for kept in result if Counter(monomial) <= Counter(kept))
        small = bound[monomial] < 2**16  # A large coefficient would hold the sizes far lower than they need be.
        result[next(multiples, monomial) if small else monomial] += bound[monomial]
    return result


class _Bounds:
    def __init__(self) -> None:
        self.extents: dict[Var, Expr] = {}
        self.risky: _Bound = Counter()
        """A bound on the magnitude of every value that may not fit."""
        self._arguments: dict[int, Expr] = {}
        self._known: dict[Expr, tuple[_Bound, _Bound]] = {}
        self._facts = Facts()

    def cover(self, exprs: Iterable[Expr], place: str) -> None:
        nodes = walk(*exprs)
        for node in nodes:
            if isinstance(node, Reduce):
                self.extents.update(zip(node.axes, node.extents, strict=True))
        for node in nodes:
            if node.dtype is INDEX and _can_grow(node):
                below, above = self._of(node)
                if self._at_most(below) > _LARGEST + 1 or self._at_most(above) > _LARGEST:
                    if (below | above).total() > _LARGEST_CHECKED:
                        raise BoundsError(
                            f"{place}: `{node}` may not fit 64 bits; use smaller numbers, or convert an operand "
                            "with .astype('int64') for arithmetic that wraps"
                        )
                    self.risky |= below | above

    def as_expr(self, bound: _Bound) -> Expr:
        def magnitude(var: Expr) -> Expr:
            return cast(var, FLOAT64) if var.dtype is INDEX else maximum(abs(cast(var, FLOAT64)), 1.0)

        terms = (
            functools.reduce(operator.mul, (magnitude(self._arguments[s]) for s in monomial), const(factor, FLOAT64))
            for monomial, factor in bound.items()
        )
        total: Expr = functools.reduce(operator.add, terms)
        return total

    def _at_most(self, bound: _Bound) -> int:
        def largest(var: Expr) -> int:
            return MAX_SIZE if var.dtype is INDEX else max(map(abs, var.dtype.limits))

        return sum(factor * math.prod(largest(self._arguments[s]) for s in each) for each, factor in bound.items())

    def _of(self, expr: Expr) -> tuple[_Bound, _Bound]:
        """(below, above), such that -below <= expr <= above."""
        if expr not in self._known:
            self._known[expr] = self._derive(expr)
        return self._known[expr]

    def _derive(self, expr: Expr) -> tuple[_Bound, _Bound]:
        match expr:
            case Const(value):
                return _constant(-int(value)), _constant(int(value))
            case Var(kind="size"):
                return Counter(), self._argument(expr)
            case Cast(_, Var(kind="scalar") as var) if var.dtype.is_integer:
                return self._argument(var), self._argument(var)
            case Cast(_, Cast(_, real) as whole) if whole.dtype.is_integer and real.dtype.is_float and real.is_static:
                return self._argument(whole), self._argument(whole)  # A length such as round(n * scale).
            case Var() if expr in self.extents:
                return Counter(), self._of(self.extents[expr])[1]
            case Binary(op, a, b):
                return self._of_binary(op, a, b)
            case Select(_, a, b):
                return self._of(a)[0] | self._of(b)[0], self._of(a)[1] | self._of(b)[1]
            case Unary(op, a):
                below, above = self._of(a)
                size = below | above | _constant(1)
                return (size if op == "neg" else Counter()), (size + size if op == "next_power_of_two" else size)
        low, high = self._facts.range(expr)
        return _constant(-int(max(low, -_LARGEST - 1))), _constant(int(min(high, _LARGEST)))

    def _argument(self, var: Expr) -> _Bound:
        self._arguments[var.serial] = var
        return Counter({(var.serial,): 1})

    def _of_binary(self, op: str, a: Expr, b: Expr) -> tuple[_Bound, _Bound]:
        (a_below, a_above), (b_below, b_above) = self._of(a), self._of(b)
        match op:
            case "+":
                return a_below + b_below, a_above + b_above
            case "-":
                return a_below + b_above, a_above + b_below
            case "*":
                below = _times(a_below, b_above) | _times(a_above, b_below)
                return below, _times(a_below, b_below) | _times(a_above, b_above)
            case "//" | "rounddiv" if isinstance(b, Const) and b.value > 0:
                below, above = (Counter({m: -(-c // int(b)) for m, c in side.items()}) for side in (a_below, a_above))
                return below + _constant(bool(below)), above + _constant(op == "rounddiv")
            case "//" | "rounddiv":
                return (a_below | a_above, a_below | a_above) if b_below else (a_below, a_above)
            case "%":
                return b_below, b_above
            case "min":
                return a_below | b_below, min(a_above, b_above, key=self._at_most)
            case "max":
                return min(a_below, b_below, key=self._at_most), a_above | b_above
            case ">>":
                return a_below, a_above
            case "<<":
                factor = _constant(2 ** (63 if b_below else min(self._at_most(b_above), 63)))
                return _times(a_below, factor), _times(a_above, factor)
            case "&" if not (a_below and b_below):  # At most any operand that cannot be negative.
                limits = [above for below, above in ((a_below, a_above), (b_below, b_above)) if not below]
                return Counter(), min(limits, key=self._at_most)
        size = a_below | a_above | b_below | b_above
        return (size + size if a_below or b_below else Counter()), size + size


def _can_grow(expr: Expr) -> bool:
    """Whether it can pass 64 bits though its operands do not."""
    if isinstance(expr, Binary):
        return expr.op in ("+", "-", "*", "<<")
    return isinstance(expr, Const | Unary)
