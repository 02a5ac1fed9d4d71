"""The canonical forms of floor division, remainder and rounding division of polynomials."""

from __future__ import annotations

import itertools
import math

import numpy as np

from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import ONE_POLYNOMIAL, ZERO_POLYNOMIAL, Polynomial, polynomial_of
from aliquot.arith.ranges import polynomial_range, range_of
from aliquot.ir.expr import Binary, BinaryOp, Const
from aliquot.ir.ops import INTEGER_FOLDS, round_half_even

_LONGEST_PERIOD = 64


def divide(facts: Knowledge, a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
    """`a // b` and `a % b`. They are simplified together, so that `recombine` finds them again."""
    if not b.terms or not a.terms:
        return ZERO_POLYNOMIAL, ZERO_POLYNOMIAL
    if (b.value or 0) < 0:
        quotient, remainder = divide(facts, -a, -b)
        return quotient, -remainder
    if not facts.is_nonnegative(b - 1):
        return _node("//", a, b), _node("%", a, b)
    a, b = _with_equal_sizes_merged(facts, a, b)
    whole = _whole_multiples(a, b)
    a -= whole * b
    if (fixed := _fixed_quotient(facts, a, b)) is not None:
        return whole + fixed, a - b * fixed
    if (shorter := _without_remainder(facts, a, b)) is not None:
        quotient, remainder = divide(facts, shorter, b)
        return whole + quotient, remainder
    if (split := _common_factor(facts, a, b)) is not None:
        factor, small = split
        quotient, remainder = divide(facts, (a - small).multiples_of(factor), b.multiples_of(factor))
        return whole + quotient, remainder * factor + small
    return whole + _quotient(facts, a, b), _node("%", a, b)


def divide_to_nearest(facts: Knowledge, a: Polynomial, b: Polynomial) -> Polynomial:
    if not b.terms or not a.terms:
        return ZERO_POLYNOMIAL
    if a.value is not None and b.value is not None:
        return Polynomial.number(round_half_even(a.value, b.value))
    if not facts.is_nonnegative(b - 1):
        return _node("rounddiv", a, b)
    a, b = _with_equal_sizes_merged(facts, a, b)
    factor = b.common_factor(lambda atom: range_of(facts, atom).low >= 0, a)
    a, b = a.multiples_of(factor), b.multiples_of(factor)
    if a.value is not None and b.value:  # Merging and cancelling may have left two numbers.
        return Polynomial.number(round_half_even(a.value, b.value))
    if (b.value or 0) % 2 == 1:  # No quotient is a tie.
        return divide(facts, a * 2 + b, b * 2)[0]
    return a.exactly_over(b) or _node("rounddiv", a, b)


def recombine(facts: Knowledge, total: Polynomial) -> Polynomial:
    """Rewrites k*(a // b)*b + k*(a % b) as k*a. This undoes `fuse` in a flattened address."""
    for atom in total.atoms:
        if isinstance(atom, Binary) and atom.op == "%":
            a, b = polynomial_of(atom.a), polynomial_of(atom.b)
            if not any(isinstance(each, Binary) and each.op == "//" for each in total.atoms):
                break
            quotient = divide(facts, a, b)[0]
            joined = total.replacing(atom, a - b * quotient)
            divisions = [each for each in quotient.atoms if total.has(each) and not a.has(each)]
            if divisions and not any(map(joined.has, divisions)) and facts.is_nonnegative(b - 1):
                return recombine(facts, joined)
    return total


def sum_periods(total: Polynomial) -> Polynomial:
    """Adds up the quotients and remainders of `p + constant` by one number, where their sum is linear in p.

    x % 2 + (x + 1) % 2 -> 1, and x // 2 + (x + 1) // 2 -> x. Trying each remainder of p decides it.
    """
    groups: dict[tuple[Polynomial, int], list[tuple[Binary, int, int]]] = {}
    for monomial, c in total.terms.items() if len(total.terms) > 1 else ():
        match monomial:
            case (Binary("//" | "%", a, Const(int(period))) as atom,) if 2 <= period <= _LONGEST_PERIOD:
                offset = polynomial_of(a).constant
                groups.setdefault((polynomial_of(a) - offset, period), []).append((atom, c, offset))
    for (p, period), terms in groups.items():
        if len({offset for _, _, offset in terms}) > 1:
            sums = [sum(c * INTEGER_FOLDS[atom.op](r + k, period) for atom, c, k in terms) for r in range(period + 1)]
            if len(slopes := {after - before for before, after in itertools.pairwise(sums)}) == 1:
                total += p * slopes.pop() + sums[0] - Polynomial({(atom,): c for atom, c, _ in terms})
    return total


def _without_remainder(facts: Knowledge, a: Polynomial, b: Polynomial) -> Polynomial | None:
    """`a` with a remainder spelt by its quotient, if terms then cancel: x - x % 9 is 9*(x // 9), a multiple of 9."""
    for atom in a.atoms if len(a.terms) > 1 else ():
        if isinstance(atom, Binary) and atom.op == "%":
            x, m = polynomial_of(atom.a), polynomial_of(atom.b)
            if all(map(a.has, x.atoms)) and m.exactly_over(b) is not None and facts.is_nonnegative(m - 1):
                other = a.replacing(atom, x - m * divide(facts, x, m)[0])
                if len((other - _whole_multiples(other, b) * b).terms) < len(a.terms) - 1:
                    return other
    return None


def _node(op: BinaryOp, a: Polynomial, b: Polynomial) -> Polynomial:
    return Polynomial.atom(Binary(op, a.expr, b.expr))


def _with_equal_sizes_merged(facts: Knowledge, a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
    """`a` and `b` with known equalities applied: i*n // m is i*m // m where n == m, and i*n // 4 where m == 4."""
    if b.value is not None or not (facts.constraints or facts.limits):
        return a, b
    for size in b.atoms:
        low, high, _ = range_of(facts, size)
        if low == high:
            a, b = (facts.polynomial(each.replacing(size, Polynomial.number(int(low))).expr) for each in (a, b))
    for constraint in facts.constraints:
        if -constraint in facts.constraints:
            for size in a.atoms:
                coefficient, rest = constraint.factor_out(size)
                if coefficient.value == -1 and not b.has(size) and all(map(b.has, rest.atoms)):
                    a = a.replacing(size, rest)
    return a, b if b.terms else ONE_POLYNOMIAL


def _whole_multiples(a: Polynomial, b: Polynomial) -> Polynomial:
    """The q to take out, as in (q*b + r) // b = q + r // b. Taps that differ by a constant then share one division."""
    whole = a.multiples_of(b)
    if len(b.terms) > 1:
        return whole if len((a - whole * b).terms) < len(a.terms) else ZERO_POLYNOMIAL
    ((monomial, coefficient),) = b.terms.items()
    offset = a.terms.get(monomial, 0)
    return whole + offset // coefficient if offset % coefficient else whole


def _fixed_quotient(facts: Knowledge, a: Polynomial, b: Polynomial) -> int | None:
    """The value of `a // b`, if it has only one."""
    if (divisor := b.value) is not None:
        low, high, _ = polynomial_range(facts, a)
        if high - low < divisor and int(low) // divisor == int(high) // divisor:
            return int(low) // divisor
    samples = facts.about(a.variables | b.variables).samples
    seen = np.floor(samples.seen(a) / np.maximum(samples.seen(b), 1))
    if len(seen) and seen.min() != seen.max():
        return None
    guess = int(seen[0]) if len(seen) else 0
    remainder = a - b * guess
    return guess if facts.is_nonnegative(remainder) and facts.is_nonnegative(b - 1 - remainder) else None


def _common_factor(facts: Knowledge, a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial] | None:
    """(f, s) such that a = f*x + s and b = f*y, with 0 <= s < f. Then a // b is x // y."""
    factor = b.common_factor(lambda atom: range_of(facts, atom).low >= 0, a)
    if factor.value != 1:
        return factor, ZERO_POLYNOMIAL
    content = math.gcd(*b.terms.values())
    candidates = {math.gcd(content, c) for monomial, c in a.terms.items() if monomial} - {1}
    for number in sorted(candidates, reverse=True):
        small = Polynomial({monomial: c for monomial, c in a.terms.items() if c % number})
        low, high, _ = polynomial_range(facts, small)
        if high - low < number and int(low) // number == int(high) // number:
            return Polynomial.number(number), small - int(low) // number * number
    return None


def _quotient(facts: Knowledge, a: Polynomial, b: Polynomial) -> Polynomial:
    """`a // b`. Nested divisions merge if the larger numbers surely fit: (x // y + k) // b -> (x + k*y) // (y*b)."""
    inner = a.atoms[0] if len(a.atoms) == 1 else None
    if isinstance(inner, Binary) and inner.op == "//" and a == Polynomial.atom(inner) + a.constant:
        x, y = polynomial_of(inner.a), polynomial_of(inner.b)
        x += y * a.constant
        limits = [end for each in (x, y * b) for end in polynomial_range(facts, each)[:2]]
        if (not a.constant or max(map(abs, limits[:2])) < 2**63) and limits[3] < 2**63 and facts.is_nonnegative(y - 1):
            return divide(facts, x, y * b)[0]
    return _node("//", a, b)
