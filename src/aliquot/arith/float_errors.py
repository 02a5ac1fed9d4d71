"""Replaces a float index by the exact division that it approximates, plus an unknown error of bounded size.

With symbolic sizes a float formula cannot be tried at every point. But after k roundings of relative error u each,
it is within about k*u*M of the real formula's value, where M is that formula with every term made positive.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from aliquot.arith.float_to_division import simplest_between
from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import ONE_POLYNOMIAL, Polynomial, polynomial_of
from aliquot.arith.range_arithmetic import is_finite
from aliquot.arith.ranges import polynomial_range, range_of
from aliquot.ir.dtype import FLOAT16, INDEX, UINT64
from aliquot.ir.expr import Binary, Call, Cast, Const, Expr, Unary, Var
from aliquot.ir.ops import as_index, clamp
from aliquot.ir.visit import rewriter

_ROUNDING = Fraction(1, 2**24)
"""float32's relative error, which also bounds float64's."""
_FREE_MAGNITUDE = 1024
"""The magnitude up to which constant terms add too little error to count."""
_MAX_ROUNDINGS = 64
_MAX_CONSTANT = 2**20
_MAX_DENOMINATOR = 2**100
"""The limit on a denominator. Below it no product or quotient underflows, which would make its error larger."""


class _Real(NamedTuple):
    """A float formula in real arithmetic: its value is `value / denominator`, and M is `magnitude / denominator`."""

    value: Polynomial
    magnitude: Polynomial
    denominator: Polynomial
    roundings: int


def with_exact_divisions(facts: Knowledge, expr: Expr, sizes: Sequence[Var]) -> tuple[Knowledge, Expr]:
    """An expression that equals `expr` for some values of its new variables, and facts that bound those in `sizes`."""

    def replace(node: Expr) -> Expr | None:
        nonlocal facts
        if not (isinstance(node, Cast) and node.value.dtype.is_float and node.dtype.is_signed) or node.is_static:
            return None
        match node.value:
            case Unary("floor" | "ceil" | "round" | "trunc" as rounding, formula):
                may_round_up = rounding != "floor"
            case formula:
                may_round_up = True
        if (real := _real(facts, formula)) is None or real.roundings > _MAX_ROUNDINGS:
            return None
        if polynomial_range(facts, real.denominator).high > _MAX_DENOMINATOR:
            return None
        scale = sum(sizes, as_index(_FREE_MAGNITUDE))
        if (factor := _least_factor(facts, real, scale)) is None:
            return None
        # Twice k*u covers the errors of the errors.
        slack = scale * (factor * 2 * real.roundings) // _ROUNDING.denominator + 1
        error = Var("error")
        facts = facts.within(error, 2 * slack + 1 + int(may_round_up))
        near = real.value.expr // real.denominator.expr + error - slack
        return Cast(node.dtype, clamp(near, *node.dtype.limits)) if node.dtype is not INDEX else near

    rewritten = rewriter(replace)(expr)
    return facts, rewritten


def _least_factor(facts: Knowledge, real: _Real, scale: Expr) -> int | None:
    """A small number c such that M <= c*scale."""
    room = polynomial_of(scale) * real.denominator
    return next((c for c in (1, 4, 16, 64, 1024) if facts.is_nonnegative(room * c - real.magnitude)), None)


def _real(facts: Knowledge, expr: Expr) -> _Real | None:
    if expr.dtype is FLOAT16 or not is_finite(range_of(facts, expr)):
        return None
    match expr:
        case Const(value):
            return _constant(value)
        case Cast(_, value) if value.dtype.is_float:
            inner = _real(facts, value)
            return inner and inner._replace(roundings=inner.roundings + 1)
        case Cast(_, value) if value.dtype is not UINT64:
            whole = facts.polynomial(value)
            return _Real(whole, facts.polynomial(abs(whole.expr)), ONE_POLYNOMIAL, 1)
        case Unary("neg", a):
            inner = _real(facts, a)
            return inner and inner._replace(value=-inner.value)
        case Binary("+" | "-" | "*" | "/" as op, a, b):
            return _combine(facts, op, _real(facts, a), _real(facts, b))
        case Call("fma", (a, b, c)):
            return _combine(facts, "+", _combine(facts, "*", _real(facts, a), _real(facts, b)), _real(facts, c))
    return None


def _constant(value: float) -> _Real | None:
    """A constant as a simple fraction, if one is near: 1e-5 is taken for 1/100000, at the cost of one more rounding."""
    size = abs(Fraction(value))
    near = simplest_between(size * (1 - _ROUNDING), size * (1 + _ROUNDING)) if size else size
    if max(near.numerator, near.denominator) > _MAX_CONSTANT:
        return None
    magnitude = Polynomial.number(near.numerator)
    return _Real(magnitude if value > 0 else -magnitude, magnitude, Polynomial.number(near.denominator), 1)


def _combine(facts: Knowledge, op: str, a: _Real | None, b: _Real | None) -> _Real | None:
    if a is None or b is None:
        return None
    if op == "/":
        # A divisor that is a difference may have lost all its precision.
        if b.value != b.magnitude or not facts.is_nonnegative(b.value - 1):
            return None
        b = _Real(b.denominator, b.denominator, b.value, b.roundings)
    denominator, roundings = a.denominator * b.denominator, a.roundings + b.roundings + 1
    if op in ("*", "/"):
        return _Real(a.value * b.value, a.magnitude * b.magnitude, denominator, roundings)
    value = a.value * b.denominator + b.value * a.denominator * (1 if op == "+" else -1)
    return _Real(value, a.magnitude * b.denominator + b.magnitude * a.denominator, denominator, roundings)
