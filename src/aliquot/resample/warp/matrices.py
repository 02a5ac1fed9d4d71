"""Inverting a warp's matrix. Each formula takes Python floats or float64 expressions, and rounds both alike.

So a matrix that is inverted before the call gives the same pixels as one that is inverted in the kernel.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from aliquot.ir.expr import Expr
from aliquot.ir.ops import select

Rows: TypeAlias = Sequence[Sequence[Any]]
"""Two rows of three numbers, which give x and y from (x, y, 1). In perspective a third row gives their divisor."""

LARGEST_ENTRY = 1e28
"""Times any pixel's number, it is still finite in float32. So an affine coordinate is never NaN."""
_ROUNDING = 2.0**-50


def quotient(numerator: Any, denominator: Any, by_zero: float = math.nan) -> Any:
    if isinstance(denominator, Expr):
        return select(denominator.equal(0), by_zero, numerator / denominator)
    return numerator / denominator if denominator else by_zero


def adjugate(matrix: Rows) -> tuple[Rows, Any]:
    """The inverse times the determinant, and the determinant. A third row of (0, 0, 1) changes no bit of either."""
    if len(matrix) == 2:
        (a, b, c), (d, e, f) = matrix
        return ((e, -b, b * f - c * e), (-d, a, c * d - a * f)), a * e - b * d
    (a, b, c), (d, e, f), (g, h, i) = matrix
    x = e * i - f * h, c * h - b * i, b * f - c * e
    y = f * g - d * i, a * i - c * g, c * d - a * f
    w = d * h - e * g, b * g - a * h, a * e - b * d
    return (x, y, w), a * x[0] + b * y[0] + c * w[0]


def inverse(matrix: Rows) -> Rows:
    """All NaN if the determinant is zero, or so small that it may be a rounding error."""
    rows, determinant = adjugate(matrix)
    error = _ROUNDING * _largest_determinant(matrix)
    if isinstance(determinant, Expr):
        determinant = select(abs(determinant) > error, determinant, math.nan)
    elif not abs(determinant) > error:
        determinant = math.nan
    return [(a / determinant, b / determinant, c / determinant) for a, b, c in rows]


def _largest_determinant(matrix: Rows) -> Any:
    """What the determinant would be if none of its terms cancelled."""
    if len(matrix) == 2:
        (a, b, _), (d, e, _) = matrix
        return abs(a * e) + abs(b * d)
    (a, b, c), (d, e, f), (g, h, i) = (map(abs, row) for row in matrix)
    return a * (e * i + f * h) + b * (f * g + d * i) + c * (d * h + e * g)


def is_moderate(matrix: Rows) -> Any:
    """Whether the entries are finite, and small enough to compute with."""
    total = 0.0
    for a, b, c in matrix:
        total = abs(a) + abs(b) + abs(c) + total
    return total < LARGEST_ENTRY
