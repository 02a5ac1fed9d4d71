"""What each kind of atom is bounded by. Proofs and static bounds both work by replacing atoms with such bounds."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import ONE_POLYNOMIAL, ZERO_POLYNOMIAL, Polynomial, polynomial_of
from aliquot.arith.ranges import range_of
from aliquot.ir.expr import Binary, Const, Expr, Select, Unary, Var
from aliquot.ir.visit import walk


class Bound(NamedTuple):
    """A bound as a ratio, not rounded. The denominator is positive."""

    numerator: Polynomial
    denominator: Polynomial = ONE_POLYNOMIAL


def bounds_of(
    facts: Knowledge, atom: Expr, is_nonnegative: Callable[[Polynomial], bool], *, upper: bool
) -> Iterator[Bound]:
    """The bounds that follow from what `atom` is. Each is made of atoms that come earlier in `elimination_order`."""
    match atom:
        case Var():
            if atom in facts.extents:
                yield Bound(polynomial_of(facts.extents[atom]) - 1 if upper else ZERO_POLYNOMIAL)
            if atom in facts.definitions:
                yield Bound(polynomial_of(facts.definitions[atom]))
        case Binary("//" | "%" | "rounddiv" as op, dividend, divisor):
            a, b = polynomial_of(dividend), polynomial_of(divisor)
            if not is_nonnegative(b - 1):
                return
            if op == "//":
                yield Bound(a if upper else a - b + 1, b)
            elif op == "rounddiv":
                yield Bound(a * 2 + b if upper else a * 2 - b, b * 2)
            else:
                yield Bound(b - 1 if upper else ZERO_POLYNOMIAL)
                yield Bound(a - b * Polynomial.atom(Binary("//", dividend, divisor)))
        case Binary("min" | "max" as op, left, right) if upper == (op == "min"):
            yield Bound(polynomial_of(left))
            yield Bound(polynomial_of(right))
        case Binary("&", left, right):
            masks = (mask for mask in map(polynomial_of, (right, left)) if is_nonnegative(mask))
            yield from (Bound(mask if upper else ZERO_POLYNOMIAL) for mask in masks)
        case Unary("next_power_of_two", operand):
            if not upper:
                yield Bound(polynomial_of(operand))
            elif is_nonnegative(polynomial_of(operand) - 1):
                yield Bound(polynomial_of(operand) * 2 - 1)


def numeric_bound(facts: Knowledge, atom: Expr, *, upper: bool) -> Bound | None:
    limits = range_of(facts, atom)
    limit = limits.high if upper else limits.low
    return Bound(Polynomial.number(limit)) if isinstance(limit, int) else None


def substitute_bound(facts: Knowledge, coefficient: Polynomial, rest: Polynomial, bound: Bound) -> Bound:
    """`coefficient*bound + rest`, over the least denominator that is easy to find."""
    numerator, denominator = bound
    if denominator.value == 1 or not coefficient.terms:
        return Bound(coefficient * numerator + rest)
    if (quotient := coefficient.exactly_over(denominator)) is not None:
        return Bound(quotient * numerator + rest)
    shared = denominator.common_factor(lambda atom: range_of(facts, atom).low >= 0, coefficient)
    denominator = denominator.multiples_of(shared)
    return Bound(coefficient.multiples_of(shared) * numerator + denominator * rest, denominator)


def alternatives(atom: Expr) -> tuple[Expr, Expr] | None:
    """The two values of which `atom` is one."""
    if isinstance(atom, Binary) and atom.op in ("min", "max"):
        return atom.a, atom.b
    return (atom.if_true, atom.if_false) if isinstance(atom, Select) else None


def next_atom(polynomial: Polynomial, ranked: Sequence[Expr], *, upper: bool) -> Expr:
    """The atom to replace first when looking for an upper (or else a lower) bound on `polynomial`.

    That is the first of `ranked`, unless it offers a choice between two bounds. A choice is better made late: in
    `min(a, n) - min(b, n)`, whether `a` or `n` is the better depends on which the second minimum is.
    """

    def offers_choice(atom: Expr) -> bool:
        if not isinstance(atom, Binary) or atom.op not in ("min", "max"):
            return False
        coefficient = polynomial.factor_out(atom)[0].terms
        return (coefficient[max(coefficient, key=len)] > 0) == (upper == (atom.op == "min"))

    def is_clamp(atom: Expr) -> bool:
        return any(alternatives(each) for each in alternatives(atom) or ())

    first = ranked[0]
    if not offers_choice(first):
        return first
    peers = [atom for atom in ranked if alternatives(atom) and atom.is_static == first.is_static]
    outermost = (atom for atom in peers if not any(atom in _inside(other) for other in peers))
    return min(outermost, key=lambda atom: (offers_choice(atom), not is_clamp(atom)))


@functools.lru_cache(maxsize=1 << 10)
def _inside(atom: Expr) -> frozenset[Expr]:
    return frozenset(walk(*atom.children()))


def elimination_order(facts: Knowledge, atom: Expr) -> tuple[int, int, int, int]:
    """A sort key that puts an atom after the atoms inside it, and a variable after the atoms of its extent."""
    depth = max((facts.depths.get(var, 0) for var in atom.variables), default=0)
    return depth, *nesting(atom), atom.serial


@functools.lru_cache(maxsize=1 << 14)
def nesting(expr: Expr) -> tuple[int, int]:
    """How deeply divisions are nested in `expr`, and how deeply other atoms are nested around the deepest."""
    divisions, others = max(map(nesting, expr.children()), default=(0, 0))
    op = expr.op if isinstance(expr, Binary) else None
    if op in ("//", "rounddiv", "%"):
        return divisions + 1, int(op == "%")  # A remainder is bounded through its quotient.
    return divisions, others + (not isinstance(expr, Var | Const) and op not in ("+", "-", "*"))
