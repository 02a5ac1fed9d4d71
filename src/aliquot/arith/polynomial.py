"""INDEX expressions as polynomials with integer coefficients.

An *atom* is any INDEX expression other than a constant, sum, difference or product: a variable, a floor division,
a minimum, a looked-up value. Equal polynomials become the same node, so no rule needs to know an operand order.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Collection, Iterable
from typing import TypeAlias

from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import Binary, Const, Expr, Var

Monomial: TypeAlias = tuple[Expr, ...]
"""A product of atoms, sorted by serial. A power repeats its atom."""

_MAX_TERMS, _MAX_DEGREE = 256, 12
"""The limits on multiplying out. A product that would pass them stays whole, as an atom."""

_serial = operator.attrgetter("serial")


class Polynomial:
    """An immutable sum of monomials, each with a coefficient that is not zero."""

    __slots__ = ("_atoms", "_hash", "_variables", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms
        self._hash: int | None = None
        self._atoms: tuple[Expr, ...] | None = None
        self._variables: frozenset[Var] | None = None

    @staticmethod
    def number(value: int) -> Polynomial:
        return Polynomial({(): value} if value else {})

    @staticmethod
    def atom(atom: Expr) -> Polynomial:
        return Polynomial({(atom,): 1})

    @staticmethod
    def sum_of(terms: Iterable[tuple[Monomial, int]], start: Polynomial | None = None) -> Polynomial:
        total = {} if start is None else start.terms.copy()
        for monomial, coefficient in terms:
            if combined := total.pop(monomial, 0) + coefficient:
                total[monomial] = combined
        return Polynomial(total)

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __repr__(self) -> str:
        return repr(self.expr)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return Polynomial.sum_of([((), other)] if isinstance(other, int) else other.terms.items(), self)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __neg__(self) -> Polynomial:
        return self * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        factor = other if isinstance(other, int) else other.value
        if factor == 1:
            return self
        if factor is not None:
            return Polynomial({monomial: c * factor for monomial, c in self.terms.items()} if factor else {})
        assert isinstance(other, Polynomial)
        return Polynomial.sum_of(
            (tuple(sorted(a + b, key=_serial)), c * d) for a, c in self.terms.items() for b, d in other.terms.items()
        )

    @property
    def constant(self) -> int:
        """The constant term."""
        return self.terms.get((), 0)

    @property
    def value(self) -> int | None:
        """The value of a constant polynomial; None for any other."""
        return self.terms.get(()) if len(self.terms) == 1 else None if self.terms else 0

    @property
    def degree(self) -> int:
        return max(map(len, self.terms), default=0)

    @property
    def atoms(self) -> tuple[Expr, ...]:
        if self._atoms is None:
            self._atoms = tuple(sorted({atom for monomial in self.terms for atom in monomial}, key=_serial))
        return self._atoms

    @property
    def variables(self) -> frozenset[Var]:
        if self._variables is None:
            self._variables = frozenset().union(*(atom.variables for atom in self.atoms))
        return self._variables

    @property
    def expr(self) -> Expr:
        """The canonical node: what is added, then what is subtracted, then the constant."""
        return _expr_of(self)

    def has(self, atom: Expr) -> bool:
        return any(each is atom for each in self.atoms)

    def factor_out(self, atom: Expr) -> tuple[Polynomial, Polynomial]:
        """(c, r) such that this is c*atom + r, where no term of r has the atom as a factor."""
        coefficient, rest = {}, {}
        for monomial, c in self.terms.items():
            if (others := without(monomial, (atom,))) is None:
                rest[monomial] = c
            else:
                coefficient[others] = c
        return Polynomial(coefficient), Polynomial(rest)

    def replacing(self, atom: Expr, value: Polynomial) -> Polynomial:
        """This polynomial with `value` for each factor `atom`. The insides of other atoms stay as they are."""
        coefficient, rest = self.factor_out(atom)
        return coefficient.replacing(atom, value) * value + rest if coefficient.terms else self

    def partition(self, wanted: Callable[[Expr], bool]) -> tuple[Polynomial, Polynomial]:
        """The terms that have a `wanted` atom, and the others."""
        chosen = {monomial: c for monomial, c in self.terms.items() if any(map(wanted, monomial))}
        return Polynomial(chosen), Polynomial({m: c for m, c in self.terms.items() if m not in chosen})

    def common_factor(self, allowed: Callable[[Expr], bool], *others: Polynomial) -> Polynomial:
        """The greatest term that divides this and all `others`, using only `allowed` atoms. This must not be zero."""
        terms = [term for each in (self, *others) for term in each.terms.items()]
        shared: Monomial = ()
        for atom in terms[0][0]:
            if all(without(monomial, (*shared, atom)) is not None for monomial, _ in terms) and allowed(atom):
                shared += (atom,)
        return Polynomial({shared: math.gcd(*(c for _, c in terms))})

    def multiples_of(self, divisor: Polynomial) -> Polynomial:
        """The terms that the leading term of `divisor` divides, each divided by it."""
        leading = max(divisor.terms, key=lambda monomial: (len(monomial), [atom.serial for atom in monomial]))
        factor = divisor.terms[leading]
        quotients = ((without(monomial, leading), c) for monomial, c in self.terms.items() if c % factor == 0)
        return Polynomial({monomial: c // factor for monomial, c in quotients if monomial is not None})

    def exactly_over(self, divisor: Polynomial) -> Polynomial | None:
        """The quotient, if one step of long division leaves no remainder."""
        quotient = self.multiples_of(divisor)
        return quotient if quotient * divisor == self else None


ONE_POLYNOMIAL = Polynomial.number(1)
ZERO_POLYNOMIAL = Polynomial.number(0)


def without(monomial: Monomial, factors: Monomial) -> Monomial | None:
    """`monomial` divided by `factors`, if it has them all."""
    for factor in factors:
        for position, atom in enumerate(monomial):
            if atom is factor:
                monomial = monomial[:position] + monomial[position + 1 :]
                break
        else:
            return None
    return monomial


@functools.lru_cache(maxsize=1 << 14)
def polynomial_of(expr: Expr) -> Polynomial:
    assert expr.dtype is INDEX, f"{expr} is {expr.dtype}"
    if isinstance(expr, Const):
        return Polynomial.number(int(expr.value))
    if isinstance(expr, Binary) and expr.op in ("+", "-", "*"):
        a, b = polynomial_of(expr.a), polynomial_of(expr.b)
        if expr.op != "*":
            return a + b if expr.op == "+" else a - b
        has_number = a.value is not None or b.value is not None
        if has_number or (len(a.terms) * len(b.terms) <= _MAX_TERMS and a.degree + b.degree <= _MAX_DEGREE):
            return a * b
    return Polynomial.atom(expr)


def is_atom(expr: Expr) -> bool:
    return (expr,) in polynomial_of(expr).terms


@functools.lru_cache(maxsize=1 << 14)
def _expr_of(polynomial: Polynomial) -> Expr:
    def order(term: tuple[Monomial, int]) -> tuple[bool, list[int], list[int]]:
        # Older variables are mostly those of outer loops, so a prefix of the sum can be hoisted.
        variables = sorted((var.serial for atom in term[0] for var in atom.variables), reverse=True)
        return term[1] < 0, variables, [atom.serial for atom in term[0]]

    total: Expr | None = None
    constant = polynomial.constant
    for monomial, c in sorted((term for term in polynomial.terms.items() if term[0]), key=order):
        # Local variables are written before the sizes that scale them.
        factors = sorted(monomial, key=lambda atom: atom.is_static) + [Const(abs(c), INDEX)] * (abs(c) != 1)
        term = functools.reduce(lambda a, b: Binary("*", a, b), factors)
        if total is None and c < 0:
            total, constant = Const(constant, INDEX), 0
        total = term if total is None else Binary("+" if c > 0 else "-", total, term)
    if total is None:
        return Const(constant, INDEX)
    return Binary("+" if constant > 0 else "-", total, Const(abs(constant), INDEX)) if constant else total


def linear_in(expr: Expr, var: Var) -> tuple[Expr, Expr] | None:
    """(c, r) such that `expr` is c*var + r, where neither uses `var`."""
    coefficient, rest = polynomial_of(expr).factor_out(var)
    return None if var in coefficient.variables or var in rest.variables else (coefficient.expr, rest.expr)


def split_terms(expr: Expr, variables: Collection[Var]) -> tuple[Expr, Expr]:
    """The sum of the terms that use any of `variables`, and the sum of the others."""
    using, others = polynomial_of(expr).partition(lambda atom: not atom.variables.isdisjoint(variables))
    return using.expr, others.expr
