"""Upper bounds in sizes alone. Applied to `high - low + 1`, they give the shape of a buffer for a moving region.

Atoms are replaced by their bounds as in a proof. What the two ends of a region have in common then cancels:
`(x + d) // c - x // c` becomes `(d + c - 1) // c`, whatever x is.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from aliquot.arith.atoms import (
    Bound,
    alternatives,
    bounds_of,
    elimination_order,
    nesting,
    next_atom,
    numeric_bound,
    substitute_bound,
)
from aliquot.arith.division import divide
from aliquot.arith.float_errors import with_exact_divisions
from aliquot.arith.float_to_division import can_evaluate
from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import ONE_POLYNOMIAL, Polynomial, polynomial_of
from aliquot.arith.range_arithmetic import fits
from aliquot.arith.ranges import polynomial_range, range_of
from aliquot.ir.dtype import INDEX
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Const, Expr, Var
from aliquot.ir.ops import all_of, maximum, minimum, select
from aliquot.ir.visit import walk

MAX_POINTS = 1 << 20
"""The largest domain of constant size that is searched for the exact maximum."""

MAX_STEPS = 200
_MAX_FORKS = 3
"""How many terms of unknown sign may each double the cases. Any further one is bounded apart from the rest."""
_SMALL = 1 << 12
_MODERATE_SIZE = 1 << 24


def static_upper(facts: Knowledge, expr: Expr) -> Expr | None:
    value = facts.polynomial(expr)
    if value.expr.is_static:
        return value.expr
    if (greatest := _greatest_by_search(facts, value.expr)) is not None:
        return Const(greatest, INDEX)
    bound = _by_elimination(facts, value)
    if bound is None or not any(node.dtype.is_float and not node.is_static for node in walk(value.expr)):
        return bound
    return _through_floats(facts, value.expr, bound)


def _through_floats(facts: Knowledge, expr: Expr, otherwise: Expr) -> Expr:
    """A bound on `expr` that takes its float indices for divisions with a small error.

    A float index is mostly an int32, and may well wrap on the longest axes. So those get the plain bound, `otherwise`.
    """
    extents = (facts.extents[var] for var in expr.variables if var in facts.extents)
    variables = expr.variables.union(*(extent.variables for extent in extents))
    sizes = sorted((var for var in variables if var.kind == "size"), key=lambda var: var.serial)
    moderate = all_of(size <= _MODERATE_SIZE for size in sizes)
    inside, exact = with_exact_divisions(facts.assuming(moderate), expr, sizes)
    bound = None if exact is expr else _by_elimination(inside, inside.polynomial(exact))
    if bound is None or not all(fits(range_of(inside, node), INDEX) for node in walk(bound) if node.dtype is INDEX):
        return otherwise
    return facts.simplify(select(moderate, minimum(bound, otherwise), otherwise))


def _by_elimination(facts: Knowledge, value: Polynomial) -> Expr | None:
    bound, limit = _Elimination(facts).upper(value), polynomial_range(facts, value).high
    if bound is None or polynomial_range(facts, bound).low > limit:
        return Const(limit, INDEX) if isinstance(limit, int) and abs(limit) < 2**63 else None
    result = facts.simplify(bound.expr)
    # In one size, a bound that does not grow for ever, such as (7*n - 7) // (2*n - 1), is near its limit at once.
    most = facts.range(result)[1] if len(result.variables) == 1 else math.inf
    return Const(int(most), INDEX) if most <= _SMALL else result


def _greatest_by_search(facts: Knowledge, expr: Expr) -> int | None:
    variables = sorted(expr.variables, key=lambda var: var.serial)
    if any(var.dtype is not INDEX for var in variables):
        return None
    limits = [range_of(facts, var)[:2] for var in variables]
    if math.prod(high - low + 1 for low, high in limits) > MAX_POINTS or not can_evaluate(expr):
        return None
    axes = np.ix_(*(np.arange(low, high + 1) for low, high in limits))
    points: dict[Var, np.ndarray] = dict(zip(variables, axes, strict=True))
    conditions = [*facts.constraints, *(polynomial_of(facts.extents[v] - v - 1) for v in points if v in facts.extents)]
    inside = np.ones([axis.size for axis in axes], bool)
    for condition in conditions:
        if condition.variables <= expr.variables and can_evaluate(condition.expr):
            inside &= evaluate(condition.expr, points) >= 0
    values = np.broadcast_to(evaluate(expr, points), inside.shape)[inside]
    return int(values.max()) if values.size else None


class _Elimination:
    def __init__(self, facts: Knowledge) -> None:
        self.facts, self.steps_left, self.forks_left = facts, MAX_STEPS, _MAX_FORKS
        self._known: dict[Polynomial, Polynomial | None] = {}

    def upper(self, value: Polynomial) -> Polynomial | None:
        moving, static = value.partition(lambda atom: not atom.is_static)
        if not moving.terms:
            return static
        # In a chain of resizes, n*(a - b) is bounded by n times the whole number that bounds a - b.
        factor = self._static_factor(moving)
        moving = moving.exactly_over(factor) or moving
        if moving not in self._known:
            self.steps_left -= 1
            self._known[moving] = self._eliminate(moving) if self.steps_left > 0 else None
        bound = self._known[moving]
        return bound and bound * factor + static

    def _static_factor(self, moving: Polynomial) -> Polynomial:
        """The size of the next atom's coefficient, if that is static and divides every term. Otherwise 1."""
        coefficient = moving.factor_out(self._next_atom(moving))[0]
        if all(atom.is_static for atom in coefficient.atoms) and moving.exactly_over(coefficient):
            return next(filter(self.facts.is_nonnegative, (coefficient, -coefficient)), ONE_POLYNOMIAL)
        return ONE_POLYNOMIAL

    def _next_atom(self, value: Polynomial) -> Expr:
        moving = (atom for atom in value.atoms if not atom.is_static)
        ranked = sorted(moving, key=lambda atom: elimination_order(self.facts, atom), reverse=True)
        if not isinstance(ranked[0], Var):
            ranked.sort(key=nesting, reverse=True)  # The two ends are then peeled in step.
        return next_atom(value, ranked, upper=True)

    def _eliminate(self, value: Polynomial) -> Polynomial | None:
        facts, atom = self.facts, self._next_atom(value)
        coefficient, rest = value.factor_out(atom)
        signs = [True] if facts.is_nonnegative(coefficient) else [False] if facts.is_nonnegative(-coefficient) else []
        if not signs and rest.terms:
            self.forks_left -= 1
            if self.forks_left < 0:
                own, others = self.upper(value - rest), self.upper(rest)
                return None if own is None or others is None else own + others
        ends = [self._at_a_bound(value, atom, coefficient, rest, upper=upper) for upper in signs or (False, True)]
        return self._greatest(ends)

    def _at_a_bound(
        self, value: Polynomial, atom: Expr, coefficient: Polynomial, rest: Polynomial, *, upper: bool
    ) -> Polynomial | None:
        facts = self.facts
        bounds = list(bounds_of(facts, atom, facts.is_nonnegative, upper=upper))
        if not bounds and (cases := alternatives(atom)):
            return self._greatest([self.upper(value.replacing(atom, polynomial_of(case))) for case in cases])
        if not bounds and (limit := numeric_bound(facts, atom, upper=upper)):
            bounds = [limit]
        candidates = [substitute_bound(facts, coefficient, rest, bound) for bound in bounds]
        if len(candidates) > 1 and not rest.terms:  # Nothing is left to cancel, so either may be the lesser.
            found = [each.expr for each in map(self._rounded_down, candidates) if each]
            constants = [each for each in found if isinstance(each, Const) and abs(each.value) <= _SMALL]
            return facts.polynomial(functools.reduce(minimum, constants or found)) if found else None
        ranked = sorted(candidates, key=self._typical_size) if len(candidates) > 1 else candidates
        return next(filter(None, map(self._rounded_down, ranked)), None)

    def _rounded_down(self, ratio: Bound) -> Polynomial | None:
        numerator, denominator = self.upper(ratio.numerator), ratio.denominator
        if numerator is None or denominator.value == 1:
            return numerator
        if not denominator.expr.is_static:
            return self.facts.polynomial(maximum(numerator.expr, 0))
        return divide(self.facts, numerator, denominator)[0]

    def _typical_size(self, ratio: Bound) -> float:
        """How large `ratio` is in the samples. Of two bounds, the one that cancels against the rest is the smaller."""
        return float(np.log1p(np.abs(self.facts.samples.seen(ratio.numerator))).sum())

    def _greatest(self, bounds: list[Polynomial | None]) -> Polynomial | None:
        known = [bound.expr for bound in bounds if bound]
        return self.facts.polynomial(functools.reduce(maximum, known)) if len(known) == len(bounds) else None
