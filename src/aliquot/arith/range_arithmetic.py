"""Interval arithmetic: the range of each operation's result, given the ranges of its operands."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from aliquot.ir.dtype import BOOL, FLOAT64, INDEX, UINT64, DType
from aliquot.ir.ops import const, round_half_even


class Range(NamedTuple):
    """Numeric bounds on a value, both included. For an integer type they are ints, or infinite."""

    low: float
    high: float
    may_be_nan: bool = False


ANY_FLOAT = Range(-math.inf, math.inf, True)
ANY_INDEX = Range(-math.inf, math.inf)
_HUGE = 2**200
"""Where products start to be rounded outwards, since Python cannot add infinity to an int of over 1024 bits."""


def hull(a: Range, b: Range) -> Range:
    return Range(min(a.low, b.low), max(a.high, b.high), a.may_be_nan or b.may_be_nan)


def intersection(a: Range, b: Range) -> Range:
    """What both ranges hold, or `a` if they do not meet: the facts then cannot hold, so any answer is right."""
    low, high = max(a.low, b.low), min(a.high, b.high)
    return Range(low, high, a.may_be_nan and b.may_be_nan) if low <= high else a


def whole_range(dtype: DType) -> Range:
    return ANY_FLOAT if dtype.is_float else ANY_INDEX if dtype is INDEX else Range(*dtype.limits)


def fits(limits: Range, dtype: DType) -> bool:
    return dtype.limits[0] <= limits.low and limits.high <= dtype.limits[1]


def wrapped(exact: Range, dtype: DType) -> Range:
    return exact if dtype is INDEX or fits(exact, dtype) else whole_range(dtype)


def product_ends(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """The least and greatest product of integers in a..b and c..d.

    An infinite end stands for large numbers, so times zero it is zero.
    """
    if a > 0 and c > 0:
        low, high = a * c, b * d
    else:
        corners = [x * y if x and y else 0 for x in (a, b) for y in (c, d)]
        low, high = min(corners), max(corners)
    if low >= -_HUGE and high <= _HUGE:
        return low, high
    return -math.inf if low < -_HUGE else min(low, _HUGE), math.inf if high > _HUGE else max(high, -_HUGE)


def integer_operation(op: str, a: Range, b: Range) -> Range:
    match op:
        case "+":
            return Range(a.low + b.low, a.high + b.high)
        case "-":
            return Range(a.low - b.high, a.high - b.low)
        case "*":
            return Range(*product_ends(a.low, a.high, b.low, b.high))
        case "min" | "max":
            pick = min if op == "min" else max
            return Range(pick(a.low, b.low), pick(a.high, b.high))
        case "//" | "rounddiv":
            return _quotient(operator.floordiv if op == "//" else round_half_even, a, b)
        case "%":
            high = max(b.high - 1, 0)
            return Range(min(b.low + 1, 0), min(high, a.high) if a.low >= 0 else high)
        case "&" if a.low >= 0 or b.low >= 0:
            both_true = a.low == a.high == b.low == b.high
            return Range(a.low if both_true else 0, min(each.high for each in (a, b) if each.low >= 0))
        case "|" | "^" if min(a.low, b.low) >= 0 and max(a.high, b.high) < math.inf:
            ones = (1 << int(max(a.high, b.high)).bit_length()) - 1
            return Range(max(a.low, b.low) if op == "|" else 0, ones)
    return ANY_INDEX


def _quotient(divide: Callable[[int, int], int], a: Range, b: Range) -> Range:
    def corner(x: float, y: float) -> float:
        if math.isinf(x):
            return x
        return divide(int(x), 4 * abs(int(x)) + 1 if math.isinf(y) else int(y))

    def by_positive(a: Range, low: float, high: float) -> Range:
        corners = [corner(x, y) for x in (a.low, a.high) for y in (max(low, 1), high)]
        return Range(min(corners), max(corners))

    parts = [Range(0, 0)] if b.low <= 0 <= b.high else []
    if b.high > 0:
        parts.append(by_positive(a, b.low, b.high))
    if b.low < 0:
        parts.append(by_positive(Range(-a.high, -a.low), -b.high, -b.low))
    return functools.reduce(hull, parts)


def is_finite(a: Range) -> bool:
    return not a.may_be_nan and math.isfinite(a.low) and math.isfinite(a.high)


def _rounded(low: float, high: float, dtype: DType, may_be_nan: bool) -> Range:
    """The range with its ends rounded to `dtype`. Rounding is monotone, so they bound the rounded values."""
    return Range(const(low, dtype).value, const(high, dtype).value, may_be_nan)


def float_operation(op: str, a: Range, b: Range, dtype: DType, *, same: bool = False) -> Range:
    may_be_nan = a.may_be_nan or b.may_be_nan
    if op in ("min", "max"):
        return integer_operation(op, a, b)._replace(may_be_nan=may_be_nan)
    if not (is_finite(a._replace(may_be_nan=False)) and is_finite(b._replace(may_be_nan=False))):
        return ANY_FLOAT
    if op not in _FLOAT_OPERATIONS or (op == "/" and b.low <= 0 <= b.high):
        return ANY_FLOAT
    # float64 is so much wider than the narrower types that rounding through it changes nothing.
    corners = [_FLOAT_OPERATIONS[op](x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    low = max(min(corners), 0.0) if same and op == "*" else min(corners)
    return _rounded(low, max(corners), dtype, may_be_nan)


_FLOAT_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def fused_multiply_add(a: Range, b: Range, c: Range, dtype: DType) -> Range:
    def outwards(limits: Range, dtype: DType) -> Range:
        ends = np.array(limits[:2], dtype.numpy)
        with np.errstate(all="ignore"):
            low, high = np.nextafter(ends, np.array(ANY_FLOAT[:2], dtype.numpy)).tolist()
        return Range(low, high, limits.may_be_nan)

    product = outwards(float_operation("*", a, b, FLOAT64), FLOAT64)
    return outwards(float_operation("+", product, c, dtype), dtype)


def comparison(op: str, a: Range, b: Range) -> Range:
    may_be_nan = a.may_be_nan or b.may_be_nan
    if op in ("==", "!="):
        always, never = a.low == a.high == b.low == b.high and not may_be_nan, a.high < b.low or b.high < a.low
        always, never = (always, never) if op == "==" else (never, always)
    elif op == "<":
        always, never = a.high < b.low and not may_be_nan, a.low >= b.high
    else:
        always, never = a.high <= b.low and not may_be_nan, a.low > b.high
    return Range(int(always), int(not never))


_ROUNDINGS: dict[str, Any] = {"floor": np.floor, "ceil": np.ceil, "round": np.rint, "trunc": np.trunc}


def unary_operation(op: str, a: Range, dtype: DType) -> Range:
    low, high, may_be_nan = a
    match op:
        case "~":
            ones = -1 if dtype.is_signed else dtype.limits[1]
            return Range(ones - high, ones - low)
        case "neg" | "abs":
            exact = Range(-high, -low) if op == "neg" else Range(max(low, -high, 0), max(-low, high))
            return exact._replace(may_be_nan=may_be_nan) if dtype.is_float else wrapped(exact, dtype)
        case "sqrt" if high >= 0:
            return _rounded(math.sqrt(max(low, 0)), math.sqrt(high), dtype, may_be_nan or low < 0)
        case "next_power_of_two":
            ends = [end if end == math.inf else 1 << int(max(end, 1) - 1).bit_length() for end in (low, high)]
            return wrapped(Range(ends[0], ends[1]), dtype)
        case _ if op in _ROUNDINGS:
            return Range(float(_ROUNDINGS[op](low)), float(_ROUNDINGS[op](high)), may_be_nan) if dtype.is_float else a
    return whole_range(dtype)


def conversion(a: Range, source: DType, dtype: DType) -> Range:
    if dtype is BOOL:
        return comparison("!=", a, Range(0, 0))
    if dtype.is_float:
        low, high, may_be_nan = intersection(a, Range(*INDEX.limits)) if source is INDEX else a
        if source is UINT64:  # `const` would round these twice.
            low, high = np.array([low, high], np.uint64).astype(np.float64 if dtype is FLOAT64 else np.float32).tolist()
        return _rounded(low, high, dtype, may_be_nan)
    if source.is_float:
        saturated = Range(const(float(a.low), dtype).value, const(float(a.high), dtype).value)
        return hull(saturated, Range(0, 0)) if a.may_be_nan else saturated
    return a if fits(a, dtype) else Range(*dtype.limits)
