"""Filter kernels, as float64 expressions of a distance that is not negative.

Each is written so that it is exactly 1 at 0 and exactly 0 at the other whole distances. An output that lies on an
input is then a copy of it, whatever its neighbours hold.
"""

from __future__ import annotations

import math

from aliquot.ir.expr import Expr
from aliquot.ir.ops import call, maximum, rounded, select


def triangle(distance: Expr) -> Expr:
    return maximum(1 - distance, 0)


def cubic(distance: Expr, a: float) -> Expr:
    """Keys's cubic convolution kernel, whose slope at distance 1 is `a`."""
    inner = (distance - 1) * (((a + 2) * distance - 1) * distance - 1)
    outer = a * (distance - 1) * (distance - 2) * (distance - 2)
    return select(distance < 1, inner, select(distance < 2, outer, 0))


def lanczos3(distance: Expr) -> Expr:
    """sinc(d) * sinc(d / 3). One sine serves for both, as sin 3x = 3 sin x - 4 sin^3 x."""
    angle = distance * (math.pi / 3)
    sine = call("sin", angle)
    window = sine / angle
    value = window * window * (1 - sine * sine * (4 / 3))
    is_zero = (distance >= 3) | distance.equal(rounded("round", distance))
    return select(distance.equal(0), 1, select(is_zero, 0, value))
