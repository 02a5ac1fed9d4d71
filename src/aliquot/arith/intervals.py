"""Symbolic bounds on an index while some of its variables vary: ends are pushed through monotone operations."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from aliquot.arith.atoms import elimination_order
from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import ZERO_POLYNOMIAL, Polynomial, polynomial_of
from aliquot.arith.range_arithmetic import is_finite
from aliquot.arith.ranges import range_of
from aliquot.ir.dtype import INDEX, MAX_SIZE, UINT64, DType
from aliquot.ir.expr import ZERO, Binary, Buffer, Call, Cast, Const, Expr, Load, Select, Unary, Var
from aliquot.ir.ops import all_of, cast, clamp, const, invert, maximum, minimum, select
from aliquot.ir.visit import substitute, walk


@dataclass(frozen=True, eq=False)
class Interval:
    """Symbolic bounds on an index, both included. None stands for an end that is not known."""

    low: Expr | None
    high: Expr | None


def interval(facts: Knowledge, expr: Expr, over: Mapping[Var, Expr]) -> Interval:
    varying: dict[Var, None] = {}
    inside = facts

    def enter(var: Var) -> None:
        nonlocal inside
        if var not in varying:
            varying[var] = None
            for outer in sorted(over[var].variables.intersection(over), key=lambda each: each.serial):
                enter(outer)
            if inside.extents.get(var) is not inside.simplify(over[var]):
                inside = inside.within(var, over[var])

    for var in over:
        if var in expr.variables:
            enter(var)
    # A loop of one turn does not vary, so what is looked up with its variable is known.
    still = {var: ZERO for var in varying if range_of(inside, var).high == 0}
    return _SymbolicBounds(inside, over).both(inside.polynomial(substitute(expr, still)), facts)


def interval_without_loads(facts: Knowledge, expr: Expr, buffers: set[Buffer]) -> Interval:
    """Bounds on the index `expr` that do not depend on what `buffers` hold."""
    return _SymbolicBounds(facts, {}, frozenset(buffers)).both(facts.polynomial(expr), facts)


class _SymbolicBounds:
    """Finds upper and lower bounds that use neither the variables of `extents` nor the `unknown` buffers."""

    def __init__(
        self,
        facts: Knowledge,
        extents: Mapping[Var, Expr],
        unknown: frozenset[Buffer] = frozenset(),
        *,
        assumes_finite: bool = False,
    ) -> None:
        self.facts, self.extents, self.unknown, self.assumes_finite = facts, extents, unknown, assumes_finite
        self._known: dict[tuple[Expr, bool], Expr | None] = {}
        self._is_in_arm = False

    def both(self, value: Polynomial, outside: Knowledge) -> Interval:
        ends = (self.of_polynomial(value, upper=upper) for upper in (False, True))
        return Interval(*(None if end is None else outside.simplify(end.expr) for end in ends))

    def varies(self, expr: Expr) -> bool:
        return not (expr.variables.isdisjoint(self.extents) and expr.buffers.isdisjoint(self.unknown))

    def of(self, expr: Expr, *, upper: bool) -> Expr | None:
        if not self.varies(expr):
            return expr
        if (expr, upper) not in self._known:
            if expr.dtype is INDEX:
                end = self.of_polynomial(polynomial_of(expr), upper=upper)
                self._known[expr, upper] = None if end is None else end.expr
            else:
                self._known[expr, upper] = self._of_data(expr, upper=upper)
        return self._known[expr, upper]

    def of_polynomial(self, value: Polynomial, *, upper: bool) -> Polynomial | None:
        end = self._term_by_term(value, upper=upper)
        moving, fixed = value.partition(self.varies)
        for constraint in self.facts.constraints if moving.terms else ():
            # A predicate such as 8*o + i < m cuts the end of whatever moves with i.
            own, limit = constraint.partition(self.varies)
            factor = moving.exactly_over(-own if upper else own) if own.terms else None
            if factor and not any(map(self.varies, factor.atoms)) and self.facts.is_nonnegative(factor):
                cut = fixed + factor * (limit if upper else -limit)
                end = cut if end is None else polynomial_of((minimum if upper else maximum)(end.expr, cut.expr))
        return end

    def _term_by_term(self, value: Polynomial, *, upper: bool) -> Polynomial | None:
        moving = [atom for atom in value.atoms if self.varies(atom)]
        if not moving:
            return value
        atom = max(moving, key=lambda each: elimination_order(self.facts, each))
        coefficient, rest = value.factor_out(atom)

        def at_end(rest: Polynomial, *, high: bool) -> Polynomial | None:
            end = self._of_atom(atom, upper=high)
            if end is None:
                limit = range_of(self.facts, atom)[high]
                # The limits of a wide type say nothing that a buffer's extent does not.
                end = Const(int(limit), INDEX) if abs(limit) < MAX_SIZE else None
            return None if end is None else self.of_polynomial(coefficient * polynomial_of(end) + rest, upper=upper)

        if self.facts.is_nonnegative(coefficient):
            return at_end(rest, high=upper)
        if self.facts.is_nonnegative(-coefficient):
            return at_end(rest, high=not upper)
        first, second, others = (
            at_end(ZERO_POLYNOMIAL, high=False),
            at_end(ZERO_POLYNOMIAL, high=True),
            self.of_polynomial(rest, upper=upper),
        )
        if first is None or second is None or others is None:
            return None
        return polynomial_of((maximum if upper else minimum)(first.expr, second.expr)) + others

    def _of_atom(self, atom: Expr, *, upper: bool) -> Expr | None:
        facts = self.facts
        match atom:
            case Var():
                return self.of(facts.simplify(self.extents[atom] - 1), upper=True) if upper else ZERO
            case Binary("//" | "rounddiv" as op, a, b) if facts.is_nonnegative(polynomial_of(b) - 1):
                if (dividend := self.of(a, upper=upper)) is None or not self.varies(b):
                    return None if dividend is None else Binary(op, dividend, b)
                divisors = [self.of(b, upper=side) for side in (False, True)]
                quotients = [None if each is None else Binary(op, dividend, maximum(each, 1)) for each in divisors]
                return _both(maximum if upper else minimum, *quotients)
            case Binary("%", a, b) if facts.is_nonnegative(polynomial_of(b) - 1):
                return self._of_remainder(a, b, upper=upper)
            case Binary("&", _, mask) if facts.is_nonnegative(polynomial_of(mask)):
                return self.of(mask, upper=True) if upper else ZERO
            case Binary("min" | "max") | Select():
                return self._of_choice(atom, upper=upper)
            case Cast(_, Binary("+" | "-" | "*" as op, a, b) as value) if value.dtype.is_integer:
                return self._of_wrapping(Binary(op, Cast(INDEX, a), Cast(INDEX, b)), value.dtype, upper=upper)
            case Cast(_, Cast(dtype, value)) if dtype.is_integer and value.dtype.is_integer:
                return self._of_wrapping(cast(value, INDEX), dtype, upper=upper)
            case Cast(_, value) if value.dtype is not UINT64 and not range_of(facts, value).may_be_nan:
                end = self.of(value, upper=upper)
                return None if end is None else Cast(INDEX, end)
        return None

    def _of_remainder(self, a: Expr, b: Expr, *, upper: bool) -> Expr | None:
        """It is monotone within a period. Nothing could be proved of an `a` from floats, so there the bound tests."""
        first, last = self.of(a, upper=False), self.of(a, upper=True)
        widest = self.of(b - 1, upper=True) if upper else ZERO
        if first is None or last is None or widest is None or self.varies(b):
            return widest
        is_in_one_period, end = last // b <= first // b, (last if upper else first) % b
        if self.facts.proves(is_in_one_period):
            return end
        return select(is_in_one_period, end, widest) if any(node.dtype.is_float for node in walk(a)) else widest

    def _of_wrapping(self, exact: Expr, dtype: DType, *, upper: bool) -> Expr | None:
        """A bound on `exact` as `dtype` holds it. That it does not wrap could not be proved, so the bound tests it."""
        exact = self.facts.simplify(exact)
        low, high = (self.of(exact, upper=side) for side in (False, True))
        if low is None or high is None or dtype.bits == 64:
            return None
        least, most = dtype.limits
        return select((least <= low) & (high <= most), high if upper else low, most if upper else least)

    def _of_any_float(self, value: Expr, dtype: DType, *, upper: bool) -> Expr | None:
        """A bound on `value` as an integer. That it stays finite could not be proved, so the bound tests it.

        If both ends of each step of the formula are finite, so is all that lies between them. This is how a tile of an
        affine warp has a region, although the matrix comes at run time.
        """
        finite = _SymbolicBounds(self.facts, self.extents, self.unknown, assumes_finite=True)
        if not value.dtype.is_float or dtype.bits == 64 or (end := finite.of(value, upper=upper)) is None:
            return None
        steps = (node for node in walk(value) if node.dtype.is_float and self.varies(node))
        tests = []
        for step, side in itertools.product(steps, (False, True)):
            if not is_finite(range_of(self.facts, step)):
                if (tested := finite.of(step, upper=side)) is None:
                    return None
                tests.append(abs(tested) < math.inf)
        return select(all_of(tests), Cast(dtype, end), const(dtype.limits[upper], dtype))

    def _of_choice(self, expr: Expr, *, upper: bool) -> Expr | None:
        if isinstance(expr, Select):
            if not self.varies(expr.condition):
                arms = (self.of(arm, upper=upper) for arm in (expr.if_true, expr.if_false))
                return _both(lambda a, b: select(expr.condition, a, b), *arms)
            cases = ((expr.condition, expr.if_true), (invert(expr.condition), expr.if_false))
            ends = (self._assuming(condition).of(arm, upper=upper) for condition, arm in cases)
            return _both(maximum if upper else minimum, *ends)
        assert isinstance(expr, Binary)
        a, b = self.of(expr.a, upper=upper), self.of(expr.b, upper=upper)
        if upper == (expr.op == "min") and (a is None or b is None):
            return b if a is None else a  # This is how a clamp bounds a looked-up index.
        return _both(minimum if expr.op == "min" else maximum, a, b)

    def _assuming(self, condition: Expr) -> _SymbolicBounds:
        """A finder for the arm of a select where `condition` holds. Only the outermost get one, as cases multiply."""
        if self._is_in_arm or self.assumes_finite:
            return self
        inner = _SymbolicBounds(self.facts.assuming(condition), self.extents, self.unknown)
        inner._is_in_arm = True
        return inner

    def _of_data(self, expr: Expr, *, upper: bool) -> Expr | None:
        """A bound on a value that is no INDEX.

        Rounding is monotone, so float arithmetic is as monotone as real arithmetic, while it stays finite.
        """
        if not (self.assumes_finite or is_finite(range_of(self.facts, expr))):
            return None
        match expr:
            case Cast(dtype, value) if dtype.is_float and value.dtype.is_integer and value.dtype is not UINT64:
                end = self.of(self.facts.polynomial(value).expr, upper=upper)
                return None if end is None else Cast(dtype, end)
            case Cast(dtype, value) if dtype.is_integer and not is_finite(range_of(self.facts, value)):
                return self._of_any_float(value, dtype, upper=upper)
            case Cast(dtype, value) if value.dtype.is_float and (dtype.is_float or dtype.is_integer):
                end = self.of(value, upper=upper)
                return None if end is None else Cast(dtype, end)
            case Unary("floor" | "ceil" | "round" | "trunc" | "neg" as unary, a) if expr.dtype.is_float:
                end = self.of(a, upper=upper != (unary == "neg"))
                return None if end is None else Unary(unary, end)
            case Binary("+" | "-" as op, a, b) if expr.dtype.is_float:
                ends = self.of(a, upper=upper), self.of(b, upper=upper != (op == "-"))
                return _both(lambda x, y: Binary(op, x, y), *ends)
            case Binary("*" | "/" as op, a, b) if expr.dtype.is_float:
                return self._of_product(lambda x, y: Binary(op, x, y), a, b, upper=upper, divides=op == "/")
            case Call("fma", (a, b, c)) if (addend := self.of(c, upper=upper)) is not None:
                return self._of_product(lambda x, y: Call("fma", (x, y, addend)), a, b, upper=upper, divides=False)
            case Binary("min" | "max") | Select():
                return self._of_choice(expr, upper=upper)
            case Load(buffer, (index,)) if type(expr) is Load and (direction := _monotonicity(buffer)):
                end = self.of(index, upper=upper == (direction > 0))
                return None if end is None else buffer[clamp(end, 0, buffer.shape[0] - 1)]
        return None

    def _of_product(
        self, combine: Callable[[Expr, Expr], Expr], a: Expr, b: Expr, *, upper: bool, divides: bool
    ) -> Expr | None:
        """A bound on `combine(a, b)`, a product or a quotient, if one operand varies and the other does not."""
        moving, fixed = (a, b) if self.varies(a) else (b, a)
        if self.varies(fixed) or (divides and moving is b):
            return None

        def at_end(*, high: bool) -> Expr | None:
            end = self.of(moving, upper=high)
            return None if end is None else combine(end, b) if moving is a else combine(a, end)

        low, high, _ = range_of(self.facts, fixed)
        if low >= 0 or high <= 0:
            return at_end(high=upper == (low >= 0))
        return _both(maximum if upper else minimum, at_end(high=False), at_end(high=True))


def _both(combine: Callable[[Expr, Expr], Expr], a: Expr | None, b: Expr | None) -> Expr | None:
    return None if a is None or b is None else combine(a, b)


@functools.lru_cache(maxsize=64)
def _monotonicity(table: Buffer) -> int:
    """1 for a constant table that never falls, -1 for one that never rises, otherwise 0."""
    if table.data is None:
        return 0
    before, after = table.data[:-1], table.data[1:]
    return 1 if np.all(before <= after) else -1 if np.all(before >= after) else 0
