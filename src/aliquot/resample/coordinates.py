"""Source coordinates as ratios of integers. Every rounding is a floor division, so no epsilon is needed."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from aliquot.arith.float_to_division import simplest_between
from aliquot.ir.dtype import DType
from aliquot.ir.expr import ONE, ZERO, Expr
from aliquot.ir.ops import as_index, cast, ceil_div, constant_value, maximum, round_div

ROUNDINGS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "floor": lambda a, b: a // b,
    "ceil": ceil_div,
    "round": round_div,
    "round_prefer_floor": lambda a, b: (2 * a + b - 1) // (2 * b),
    "round_prefer_ceil": lambda a, b: (2 * a + b) // (2 * b),
}
"""Each way to round a / b, for a positive b."""


class Ratio(NamedTuple):
    """A positive fraction of two integers."""

    numerator: Expr
    denominator: Expr


@dataclass(frozen=True, eq=False)
class Coordinate:
    """Where the outputs lie: output i at (slope*i + offset) / denominator, and input j at j.

    The denominator is positive.
    """

    slope: Expr
    offset: Expr
    denominator: Expr

    def numerator(self, i: Expr) -> Expr:
        return self.slope * i + self.offset

    def rounded(self, i: Expr, rounding: str) -> Expr:
        return ROUNDINGS[rounding](self.numerator(i), self.denominator)

    def floor(self, i: Expr) -> Expr:
        """The left of the two inputs around output i."""
        return self.rounded(i, "floor")

    def fraction(self, i: Expr, dtype: DType) -> Expr:
        """How far output i lies past `floor(i)`, as a float."""
        return cast(self.numerator(i) % self.denominator, dtype) / cast(self.denominator, dtype)

    def nearest(self, i: Expr) -> Expr:
        """The input under the centre of output i: (2i + 1)*n // 2m with half-pixel centres."""
        return self.rounded(i, "round_prefer_ceil")

    def leftmost(self, i: Expr) -> Expr:
        """The input under the left edge of output i: i*n // m with half-pixel centres."""
        return (2 * self.numerator(i) + self.denominator - self.slope) // (2 * self.denominator)

    def filter_unit(self, *, antialias: bool) -> Expr:
        """The numerator of a filter's unit of distance: one input, or one output if that is wider and antialiased."""
        return maximum(self.slope, self.denominator) if antialias else self.denominator

    def first_tap(self, i: Expr, diameter: int, *, antialias: bool) -> Expr:
        """The first input strictly inside a filter of `diameter` units around output i."""
        return (2 * self.numerator(i) - diameter * self.filter_unit(antialias=antialias)) // (2 * self.denominator) + 1

    def most_taps(self, diameter: int, *, antialias: bool) -> Expr:
        """The most inputs that lie strictly inside such a filter."""
        if not antialias:
            return as_index(diameter)
        return maximum(ceil_div(diameter * self.slope, self.denominator), diameter)


def in_lowest_terms(slope: Expr, offset: Expr, denominator: Expr) -> Coordinate:
    values = [value for value in map(constant_value, (slope, offset, denominator)) if value is not None]
    factor = math.gcd(*values) if len(values) == 3 else 1
    return Coordinate(slope // factor, offset // factor, denominator // factor)


def asymmetric(n: Expr, m: Expr) -> Coordinate:
    """The coordinates in which the left edges of the first pixels meet: i*n / m."""
    return in_lowest_terms(n, ZERO, m)


def half_pixel(n: Expr, m: Expr, origin: Expr = ZERO) -> Coordinate:
    """The coordinates of m outputs that cover n inputs from `origin / m` on: ((2i + 1)*n - m + 2*origin) / 2m."""
    return in_lowest_terms(2 * n, n - m + 2 * origin, 2 * m)


def align_corners(n: Expr, m: Expr) -> Coordinate:
    """The coordinates in which the first and the last centres meet: i*(n - 1) / (m - 1), or 0 for a single output."""
    return in_lowest_terms(n - 1, ZERO, maximum(m - 1, ONE))


@functools.lru_cache(maxsize=256, typed=True)
def simplest_fraction(value: float | np.floating[Any]) -> Fraction:
    """The fraction of least denominator that rounds to the finite `value`: 1/10 for 0.1, and 15/11 for 120/88."""
    if value == int(value):
        return Fraction(int(value))
    if value < 0:
        return -simplest_fraction(-value)
    # The neighbours are those of the value's own type, so a float32 0.1 is 1/10 too.
    neighbours = np.nextafter(value, np.array([-math.inf, math.inf], type(value)))
    below, exact, above = (Fraction(float(each)) for each in (neighbours[0], value, neighbours[1]))
    return simplest_between((below + exact) / 2, (exact + above) / 2)
