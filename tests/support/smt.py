"""Index expressions and conditions as z3 terms over the mathematical integers."""

import functools
import operator

import z3

from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.expr import Binary, Cast, Compare, Const, Select, Unary, Var

_RLIMIT = 100_000
"""A count of z3's own steps, so that its verdict does not depend on how busy the machine is."""


def _floor_div(a, b):
    """z3 rounds so that the remainder is not negative, which is the floor only for a positive divisor."""
    return z3.If(b > 0, a / b, z3.If(b < 0, -a / -b, 0))


def _floor_mod(a, b):
    return z3.If(b > 0, a % b, z3.If(b < 0, -(-a % -b), 0))


def _round_div(a, b):
    """Ties go to the even neighbour."""
    quotient, excess = _floor_div(a, b), 2 * z3.Abs(_floor_mod(a, b)) - z3.Abs(b)
    return quotient + z3.If(z3.Or(excess > 0, z3.And(excess == 0, quotient % 2 == 1)), 1, 0)


_OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": _floor_div,
    "%": _floor_mod,
    "rounddiv": _round_div,
    "min": lambda a, b: z3.If(a < b, a, b),
    "max": lambda a, b: z3.If(a > b, a, b),
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}


class Solver:
    """Decides claims wherever `requirements` hold. Its z3 context is its own, so earlier tests have no effect on it."""

    def __init__(self, requirements):
        self._context = z3.Context()
        self._term = functools.cache(self._translate)
        self._requirements = [self._term(each) for each in requirements]

    def refute(self, claim):
        """The verdict, and any counterexample. It is "unsat" if the claim always holds, and may be "unknown"."""
        solver = z3.SimpleSolver(ctx=self._context)
        solver.set(rlimit=_RLIMIT)
        solver.add(*self._requirements, z3.Not(self._term(claim)))
        verdict = solver.check()
        return str(verdict), solver.model() if verdict == z3.sat else None

    def value(self, expr, point):
        pairs = [(self._term(var), z3.IntVal(value, self._context)) for var, value in point.items()]
        result = z3.simplify(z3.substitute(self._term(expr), *pairs))
        return bool(result) if expr.dtype is BOOL else result.as_long()

    def _translate(self, expr):
        term = self._unwrapped(expr)
        if expr.dtype in (INDEX, BOOL):
            return term
        low, high = expr.dtype.limits
        return (term - low) % (high - low + 1) + low

    def _unwrapped(self, expr):
        term = self._term
        match expr:
            case Const(value):
                return (z3.BoolVal if expr.dtype is BOOL else z3.IntVal)(value, self._context)
            case Var():
                return z3.Int(expr.name, self._context)
            case Binary("&" | "|" as op, a, b) if expr.dtype is BOOL:
                return (z3.And if op == "&" else z3.Or)(term(a), term(b))
            case Binary("&", a, Const(mask)) if mask >= 0 and mask & (mask + 1) == 0:
                return term(a) % (mask + 1)
            case Binary(">>", a, Const(count)) if count >= 0:
                return term(a) / 2**count
            case Binary(op, a, b) | Compare(op, a, b) if op in _OPERATIONS:
                return _OPERATIONS[op](term(a), term(b))
            case Unary("~", a) if expr.dtype is BOOL:
                return z3.Not(term(a))
            case Unary("abs", a):
                return z3.Abs(term(a))
            case Cast(_, a) if a.dtype.is_integer:
                return term(a)
            case Select(condition, a, b):
                return z3.If(term(condition), term(a), term(b))
        raise AssertionError(f"no term for {expr}")
