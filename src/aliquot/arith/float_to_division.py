"""Finds the integer division that a float formula or a constant table spells out, if there is one."""

from __future__ import annotations

import functools
import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aliquot.ir.dtype import INDEX
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Call, Cast, Compare, Const, Expr, Load, Reinterpret, Select, Unary, Var
from aliquot.ir.visit import walk

MAX_EXTENT = 1 << 22
"""The most values that a formula's argument may have, since the formula is evaluated at every one."""

_ARGUMENT = Var("argument")


class Division(NamedTuple):
    """(slope*i + offset) // denominator, with a positive denominator."""

    slope: int
    offset: int
    denominator: int


def find_division(y: NDArray[np.int64]) -> Division | None:
    """The division of least denominator that equals y[i] for every i, or None if none does. y must fit 33 bits.

    Some offset works with the slope p/r exactly when e = r*y - p*i spans less than r. If it spans more, its two
    extremes are points that no line of this slope passes, nor any line whose slope errs further the same way.
    """
    last, rise = len(y) - 1, int(y[-1] - y[0])
    if not last:
        return Division(0, int(y[0]), 1)
    i = np.arange(len(y))
    low, high = Fraction(rise - 1, last), Fraction(rise + 1, last)
    while low < high:
        p, r = simplest_between(low, high).as_integer_ratio()
        e = r * y - p * i
        top, bottom = int(e.argmax()), int(e.argmin())
        if e[top] - e[bottom] < r:
            return Division(p, int(e[top]), r)
        limit = Fraction(int(y[top] - y[bottom]) - 1, top - bottom)
        low, high = (limit, high) if top > bottom else (low, limit)
    return None


def simplest_between(low: Fraction, high: Fraction) -> Fraction:
    """A fraction of least denominator strictly between `low` and `high`, by continued fractions."""
    whole = math.floor(low)
    if whole + 1 < high:
        return Fraction(whole + 1)
    if low == whole:
        return whole + Fraction(1, math.floor(1 / (high - whole)) + 1)
    return whole + 1 / simplest_between(1 / (high - whole), 1 / (low - whole))


def can_evaluate(expr: Expr) -> bool:
    """Whether `expr` is a plain formula in its variables and in constant tables."""
    kinds = (Var, Const, Binary, Compare, Unary, Call, Cast, Reinterpret, Select, Load)
    return all(buffer.data is not None for buffer in expr.buffers) and all(type(node) in kinds for node in walk(expr))


def sole_argument(formula: Expr) -> Expr | None:
    """The index of which `formula` is a function: its one variable, or the one sum in which all its variables are."""
    if not formula.variables or any(buffer.data is None for buffer in formula.buffers):
        return None
    if len(formula.variables) == 1:
        (var,) = formula.variables
        return var if var.dtype is INDEX else None

    @functools.cache
    def arguments(node: Expr) -> frozenset[Expr]:
        if isinstance(node, Var) or (node.dtype is INDEX and node.variables):
            return frozenset([node])
        return frozenset().union(*map(arguments, node.children()))

    argument, *others = frozenset().union(*map(arguments, formula.children()))
    return argument if argument.dtype is INDEX and not others else None


@functools.lru_cache(maxsize=256)
def as_division(formula: Expr, argument: Expr, low: int, high: int) -> Division | None:
    """The division that equals `formula` while `argument` is in `low..high`."""
    if high - low >= MAX_EXTENT or max(-low, high) >= 2**31:
        return None

    @functools.cache
    def abstract(expr: Expr) -> Expr:
        return _ARGUMENT if expr is argument else expr.map_children(abstract)

    points = np.arange(low, high + 1)
    y = np.broadcast_to(evaluate(abstract(formula), {_ARGUMENT: points}), points.shape)
    if y.min() < -(2**31) or y.max() >= 2**31 or (found := find_division(y)) is None:
        return None
    return found._replace(offset=found.offset - found.slope * low) if abs(found.slope * low) < 2**61 else None
