"""The values of `x += step` in float64, rounding errors included, without a scan.

Between two powers of two every x is a multiple of one unit, so each addition rounds the step the same way. (A tie
goes to an even multiple, so the first addition may differ.) The sum is therefore linear in each such binade, and a
table of where it enters each gives any of its values in a few operations.
"""

from __future__ import annotations

from collections.abc import Callable

from aliquot import te
from aliquot.ir.dtype import FLOAT64, INT64
from aliquot.ir.expr import Expr, Reduce, Var
from aliquot.ir.ops import as_index, cast, clamp, minimum, reinterpret, rounded, select
from aliquot.resample.emulation import double

_BINADES = 36
"""How many binades a sum can pass through: from half a step to 2^31 steps, with one to spare at each end."""
_FRACTION_BITS = 52


def running_sum(start: Expr, step: Expr, count: Expr, name: str) -> Callable[[Expr], Expr]:
    """Gives, for i below `count`, `start` after i additions of `step`. Needs start >= step / 2 > 0."""

    def binade_near(i: Expr) -> Expr:
        """The binade of the sum without rounding errors, counted from that of `start`. The real one is within one."""
        return clamp(as_index(_exponent(start + double(i) * step) - _exponent(start)), 0, _BINADES - 2)

    def entry(binade: Expr, pick: int) -> Expr:
        k, additions, value = Var("k"), Var("additions", FLOAT64), Var("value", FLOAT64)
        top = reinterpret((_exponent(start) + cast(k + 1, INT64)) << _FRACTION_BITS, FLOAT64)
        more, beyond = _additions_to_reach(value, step, top, double(count))
        needed = select(binade <= binade_near(count) + 1, binade, 0)
        return Reduce((k,), (needed,), (additions, value), (double(0), start), (additions + more, beyond), pick)

    entered_at = te.compute((_BINADES,), lambda binade: entry(binade, 0), f"{name}_entered_at")
    entered_with = te.compute((_BINADES,), lambda binade: entry(binade, 1), f"{name}_entered_with")

    def value_at(i: Expr) -> Expr:
        near, additions = binade_near(i), double(i)
        binade = select(
            additions < entered_at[near], near - 1, select(additions < entered_at[near + 1], near, near + 1)
        )
        binade = clamp(binade, 0, _BINADES - 1)
        since, first = additions - entered_at[binade], entered_with[binade]
        second = first + step
        return select(since.equal(0), first, second + (since - 1) * (second + step - second))

    return value_at


def _exponent(value: Expr) -> Expr:
    return reinterpret(value, INT64) >> _FRACTION_BITS


def _additions_to_reach(value: Expr, step: Expr, top: Expr, most: Expr) -> tuple[Expr, Expr]:
    """How many additions take `value` to `top` or beyond, and where they take it."""
    second = value + step
    stride = second + step - second
    # `most` is for a step so small that it is rounded away.
    strides = select(second + step < top, minimum(rounded("ceil", (top - second) / stride) - 1, most), 0.0)
    additions = select(value >= top, 0.0, select(second >= top, 1.0, strides + 2))
    return additions, select(value >= top, value, select(second >= top, second, second + strides * stride + step))
