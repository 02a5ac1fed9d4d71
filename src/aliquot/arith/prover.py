"""Proves that a polynomial is not negative, by eliminating its atoms one at a time.

The goal is written as c*t + r for an atom t. If c is not negative, any lower bound on t may take its place; if it
is not positive, any upper bound. This is Fourier-Motzkin elimination, except that c may be a polynomial, so sizes
can be multiplied and divided by. Minima, maxima and selects that no one bound serves are split into cases.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator

from aliquot.arith.atoms import (
    Bound,
    alternatives,
    bounds_of,
    elimination_order,
    next_atom,
    numeric_bound,
    substitute_bound,
)
from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import Polynomial, polynomial_of
from aliquot.arith.ranges import polynomial_range, range_of
from aliquot.ir.dtype import INT32, UINT64
from aliquot.ir.expr import Binary, Compare, Expr, Select, Unary
from aliquot.ir.ops import invert

MAX_STEPS = 150
"""The most eliminations that a proof may take. With no samples to guide it, a search gets a fifth."""

_STEPS_FOR_A_GUESS = 30
"""The simplifier and the ranges mostly ask in vain, and lose little by a no. Most proofs take under ten steps."""


def proves(facts: Knowledge, condition: Expr) -> bool:
    if facts.truths.get(condition):
        return True
    match condition:
        case Binary("&", a, b):
            return facts.proves(a) and facts.proves(b)
        case Binary("|", a, b):
            return facts.proves(a) or facts.proves(b) or _implies(facts, invert(a), b) or _implies(facts, invert(b), a)
        case Unary("~", Binary("&", a, b)):
            return facts.proves(invert(a) | invert(b))
        case Unary("~", Binary("|", a, b)):
            return facts.proves(invert(a) & invert(b))
        case Compare(op, a, b) if a.dtype.is_integer and a.dtype is not UINT64:
            excess = facts.polynomial(b) - facts.polynomial(a)
            if op == "==":
                return is_nonnegative(facts, excess) and is_nonnegative(facts, -excess)
            if op == "!=":
                return _is_nonzero(facts, excess) or facts.truths.get(Compare(op, b, a), False)
            return is_nonnegative(facts, excess - 1 if op == "<" else excess)
    return range_of(facts, condition).low > 0


def _implies(facts: Knowledge, premise: Expr, conclusion: Expr) -> bool:
    return not premise.variables.isdisjoint(conclusion.variables) and facts.assuming(premise).proves(conclusion)


def _is_nonzero(facts: Knowledge, value: Polynomial) -> bool:
    step = math.gcd(*(c for monomial, c in value.terms.items() if monomial))
    if step and value.constant % step:
        return True
    return is_nonnegative(facts, value - 1) or is_nonnegative(facts, -value - 1)


def is_nonnegative(facts: Knowledge, goal: Polynomial, steps: int = MAX_STEPS) -> bool:
    if (value := goal.value) is not None:
        return value >= 0
    facts = facts.about(goal.variables)
    if (known := facts.known_signs.get(goal)) is None:
        if facts.given_up.get(goal, 0) >= steps:
            return False
        known = _Search(steps if facts.samples.valid.any() else min(steps, MAX_STEPS // 5)).prove(facts, goal)
        if not known:
            facts.given_up[goal] = steps
        if known or steps == MAX_STEPS:
            facts.known_signs[goal] = known
    return known


def is_plainly_nonnegative(facts: Knowledge, goal: Polynomial) -> bool:
    return is_nonnegative(facts, goal, _STEPS_FOR_A_GUESS)


def proved_range(facts: Knowledge, value: Polynomial) -> tuple[float, float]:
    """The range of `value`, tightened to the extremes of the samples, or else to 32 bits, where that can be proved."""
    facts = facts.about(value.variables)
    low, high, _ = polynomial_range(facts, value)
    if low < high:
        seen = facts.samples.seen(value)
        least, most = ([int(seen.min())], [int(seen.max())]) if len(seen) else ([], [])
        lows, highs = (*least, 0, INT32.limits[0]), (*most, INT32.limits[1])
        low = next((each for each in lows if each > low and is_plainly_nonnegative(facts, value - each)), low)
        high = next((each for each in highs if each < high and is_plainly_nonnegative(facts, -value + each)), high)
    return low, high


class _Search:
    def __init__(self, steps: int) -> None:
        self.steps_left = steps

    def prove(self, facts: Knowledge, goal: Polynomial, used: tuple[Polynomial, ...] = ()) -> bool:
        """Whether `goal` is proved not to be negative.

        `used` holds the constraints that led to this goal. Using each once keeps the search from circling.
        """
        if (value := goal.value) is not None:
            return value >= 0
        facts, goal = facts.about(goal.variables), _in_lowest_terms(goal)
        if (known := facts.known_signs.get(goal)) is not None:
            return known
        if polynomial_range(facts, goal).low >= 0 or any(_follows(goal, each) for each in facts.constraints):
            proved = True
        elif facts.samples.refute(goal):
            proved = False
        else:
            self.steps_left -= 1
            proved = self.steps_left > 0 and self._eliminate(facts, goal, used)
            if not proved and (used or self.steps_left <= 0):
                return False  # Another search may do better, so this is not remembered.
        facts.known_signs[goal] = proved
        return proved

    def _eliminate(self, facts: Knowledge, goal: Polynomial, used: tuple[Polynomial, ...]) -> bool:
        ranked = sorted(goal.atoms, key=lambda each: elimination_order(facts, each), reverse=True)
        atom = next_atom(goal, ranked, upper=False)
        coefficient, rest = goal.factor_out(atom)

        def holds_at_a_bound(*, upper: bool) -> bool:
            for bound, constraint in self._bounds(facts, goal, atom, used, upper=upper):
                numerator, denominator = substitute_bound(facts, coefficient, rest, bound)
                # The goal is a whole number, so it is enough that it exceeds -1.
                if self.prove(facts, numerator + denominator - 1, used + constraint):
                    return True
            return False

        if self.prove(facts, coefficient):
            proved = holds_at_a_bound(upper=False)
        elif self.prove(facts, -coefficient):
            proved = holds_at_a_bound(upper=True)
        else:  # Whichever sign the coefficient has, one of the two ends is the worst.
            proved = holds_at_a_bound(upper=False) and holds_at_a_bound(upper=True)
        return proved or self._holds_in_each_case(facts, goal, atom, used)

    def _bounds(
        self, facts: Knowledge, goal: Polynomial, atom: Expr, used: tuple[Polynomial, ...], *, upper: bool
    ) -> Iterator[tuple[Bound, tuple[Polynomial, ...]]]:
        """Each bound on `atom`, with the constraint that it comes from, if any."""
        for bound in bounds_of(facts, atom, lambda each: self.prove(facts, each), upper=upper):
            yield bound, ()
        for constraint in reversed(facts.constraints):
            if constraint.has(atom) and constraint not in used and not _strays(constraint, atom, goal):
                coefficient, rest = constraint.factor_out(atom)
                bound = Bound(rest, -coefficient) if upper else Bound(-rest, coefficient)
                if polynomial_range(facts, bound.denominator).low > 0:
                    yield bound, (constraint,)
        if (limit := numeric_bound(facts, atom, upper=upper)) is not None:
            yield limit, ()

    def _holds_in_each_case(self, facts: Knowledge, goal: Polynomial, atom: Expr, used: tuple[Polynomial, ...]) -> bool:
        if (values := alternatives(atom)) is None or self.steps_left <= 0:
            return False
        first, second = map(polynomial_of, values)
        if isinstance(atom, Select):
            conditions = (atom.condition, invert(atom.condition))
            pairs = zip(conditions, conditions[::-1], (first, second), strict=True)
            return all(
                facts.truths.get(other) or self.prove(facts.in_case(this), goal.replacing(atom, value), used)
                for this, other, value in pairs
            )
        assert isinstance(atom, Binary)
        lead = second - first if atom.op == "min" else first - second
        for margin, value in ((lead, first), (-lead, second)):
            if self.prove(facts, margin):
                return self.prove(facts, goal.replacing(atom, value), used)
        cases = ((lead, first), (-lead - 1, second))
        return all(self._holds_given(facts, margin, goal.replacing(atom, value), used) for margin, value in cases)

    def _holds_given(
        self, facts: Knowledge, margin: Polynomial, goal: Polynomial, used: tuple[Polynomial, ...]
    ) -> bool:
        # Most cases hold without their condition, and such a proof is remembered for the other cases too.
        return self.prove(facts, goal, used) or self.prove(facts.assuming_nonnegative(margin), goal, used)


def _strays(constraint: Polynomial, atom: Expr, goal: Polynomial) -> bool:
    """Whether a size would be bounded by loops that the goal has nothing to do with, which seldom leads anywhere."""
    return atom.is_static and any(var.kind == "local" for var in constraint.variables - goal.variables)


def _follows(goal: Polynomial, constraint: Polynomial) -> bool:
    """Whether the two differ by a constant, in the goal's favour."""
    if len(goal.atoms) != len(constraint.atoms) or not all(map(operator.is_, goal.atoms, constraint.atoms)):
        return False
    margin = (goal - _in_lowest_terms(constraint)).value
    return margin is not None and margin >= 0


def _in_lowest_terms(goal: Polynomial) -> Polynomial:
    """`goal` divided by the common factor of its coefficients: 2x - 1 >= 0 is x - 1 >= 0."""
    factor = math.gcd(*(c for monomial, c in goal.terms.items() if monomial))
    if factor <= 1:
        return goal
    return Polynomial({monomial: c // factor for monomial, c in goal.terms.items() if c // factor})
