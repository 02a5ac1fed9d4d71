"""Interval arithmetic: numbers between which the value of an expression of any type lies."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aliquot.arith.polynomial import Polynomial, is_atom, polynomial_of
from aliquot.ir.dtype import BOOL, FLOAT64, INDEX, MAX_SIZE, UINT64, DType
from aliquot.ir.expr import Binary, Buffer, Call, Cast, Compare, Const, Expr, Load, Reduce, Select, Unary, Var
from aliquot.ir.ops import const, round_half_even

if TYPE_CHECKING:
    from aliquot.arith.facts import Facts


class Range(NamedTuple):
    """Both ends are included. For an integer type they are ints, or infinite."""

    low: float
    high: float
    may_be_nan: bool = False


ANY_FLOAT = Range(-math.inf, math.inf, True)
ANY_INDEX = Range(-math.inf, math.inf)
_WIDENING_STEPS = 3
_HUGE = 2**200
"""Products are rounded outwards beyond this, since Python cannot add infinity to an int of over 1024 bits."""


def hull(a: Range, b: Range) -> Range:
    return Range(min(a.low, b.low), max(a.high, b.high), a.may_be_nan or b.may_be_nan)


def intersection(a: Range, b: Range) -> Range:
    """Ranges that do not meet come from facts that cannot hold, where any answer is right."""
    low, high = max(a.low, b.low), min(a.high, b.high)
    return Range(low, high, a.may_be_nan and b.may_be_nan) if low <= high else a


def whole_range(dtype: DType) -> Range:
    return ANY_FLOAT if dtype.is_float else ANY_INDEX if dtype is INDEX else Range(*dtype.limits)


def fits(limits: Range, dtype: DType) -> bool:
    return dtype.limits[0] <= limits.low and limits.high <= dtype.limits[1]


def range_of(facts: Facts, expr: Expr) -> Range:
    if (result := facts.known_ranges.get(expr)) is None:
        owner = facts.about(expr.variables)
        if owner is not facts:
            result = range_of(owner, expr)
        elif expr in facts.truths:
            result = Range(int(facts.truths[expr]), int(facts.truths[expr]))
        else:
            result = _compute(facts, expr)
            result = intersection(result, facts.limits[expr]) if expr in facts.limits else result
        facts.known_ranges[expr] = result
    return result


def polynomial_range(facts: Facts, polynomial: Polynomial) -> Range:
    least: float = 0
    most: float = 0
    for monomial, coefficient in polynomial.terms.items():
        low: float = coefficient
        high: float = coefficient
        for atom in monomial:
            factor = range_of(facts, atom)
            low, high = _product(low, high, factor.low, factor.high)
        least, most = least + low, most + high
    return Range(least, most)


def unwrapped_range(facts: Facts, expr: Binary) -> Range:
    """The range that an integer operation would have if it did not wrap."""
    a, b = range_of(facts, expr.a), range_of(facts, expr.b)
    if expr.op in ("<<", ">>"):
        b = b if b.low >= 0 and b.high < expr.dtype.bits else Range(0, expr.dtype.bits - 1)
        powers = Range(1 << int(b.low), 1 << int(b.high))
        return _integer_operation("*" if expr.op == "<<" else "//", a, powers)
    return _integer_operation(expr.op, a, b)


def _compute(facts: Facts, expr: Expr) -> Range:
    dtype = expr.dtype
    match expr:
        case Const(value):
            value = int(value) if dtype is BOOL else value
            return ANY_FLOAT if value != value else Range(value, value)
        case Var():
            return _variable_range(facts, expr)
        case Binary("+" | "-" | "*") if dtype is INDEX and not is_atom(expr):
            return polynomial_range(facts, polynomial_of(expr))
        case Binary(op, a, b) if dtype.is_float:
            return _float_operation(op, range_of(facts, a), range_of(facts, b), dtype, same=a is b)
        case Binary():
            return _wrapped(unwrapped_range(facts, expr), dtype)
        case Compare(op, a, b):
            return _comparison(op, range_of(facts, a), range_of(facts, b))
        case Unary(op, a):
            return _unary(op, range_of(facts, a), dtype)
        case Call("fma", (a, b, c)):
            return _fma(range_of(facts, a), range_of(facts, b), range_of(facts, c), dtype)
        case Call("libm.sin" | "libm.cos", (argument,)):
            return Range(-1.0, 1.0, not is_finite(range_of(facts, argument)))
        case Cast(_, value):
            return _converted(range_of(facts, value), value.dtype, dtype)
        case Select(condition, if_true, if_false):
            test = range_of(facts, condition)
            arms = [if_true] * (test.high > 0) + [if_false] * (test.low < 1)
            return functools.reduce(hull, (range_of(facts, arm) for arm in arms))
        case Load(buffer):
            return _buffer_range(buffer)
        case Reduce():
            return _fold_range(facts, expr)
    return whole_range(dtype)


def _variable_range(facts: Facts, var: Var) -> Range:
    result = Range(1, MAX_SIZE) if var.kind == "size" else whole_range(var.dtype)
    if var in facts.extents:
        result = Range(0, max(range_of(facts, facts.extents[var]).high - 1, 0))
    return intersection(result, range_of(facts, facts.definitions[var])) if var in facts.definitions else result


@functools.lru_cache(maxsize=256)
def _buffer_range(buffer: Buffer) -> Range:
    number = float if buffer.dtype.is_float else int
    if buffer.data is not None and buffer.data.size:
        low, high = number(buffer.data.min()), number(buffer.data.max())
        return ANY_FLOAT if low != low else Range(low, high)
    if buffer.value_range is None or tuple(buffer.value_range) == ANY_FLOAT[:2]:
        return whole_range(buffer.dtype)
    return Range(number(buffer.value_range[0]), number(buffer.value_range[1]))


def _wrapped(exact: Range, dtype: DType) -> Range:
    return exact if dtype is INDEX or fits(exact, dtype) else whole_range(dtype)


def _product(a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """Of the integers in a..b and c..d. An infinite end stands for large numbers, so times zero it is zero."""
    if a > 0 and c > 0:
        low, high = a * c, b * d
    else:
        corners = [x * y if x and y else 0 for x in (a, b) for y in (c, d)]
        low, high = min(corners), max(corners)
    if low >= -_HUGE and high <= _HUGE:
        return low, high
    return -math.inf if low < -_HUGE else min(low, _HUGE), math.inf if high > _HUGE else max(high, -_HUGE)


def _integer_operation(op: str, a: Range, b: Range) -> Range:
    match op:
        case "+":
            return Range(a.low + b.low, a.high + b.high)
        case "-":
            return Range(a.low - b.high, a.high - b.low)
        case "*":
            return Range(*_product(a.low, a.high, b.low, b.high))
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
    """Rounding is monotone, so the rounded ends bound the rounded values."""
    return Range(const(low, dtype).value, const(high, dtype).value, may_be_nan)


def _float_operation(op: str, a: Range, b: Range, dtype: DType, *, same: bool = False) -> Range:
    may_be_nan = a.may_be_nan or b.may_be_nan
    if op in ("min", "max"):
        return _integer_operation(op, a, b)._replace(may_be_nan=may_be_nan)
    if not (is_finite(a._replace(may_be_nan=False)) and is_finite(b._replace(may_be_nan=False))):
        return ANY_FLOAT
    if op not in _FLOAT_OPERATIONS or (op == "/" and b.low <= 0 <= b.high):
        return ANY_FLOAT
    # float64 is so much wider than the narrower types that rounding through it changes nothing.
    corners = [_FLOAT_OPERATIONS[op](x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    low = max(min(corners), 0.0) if same and op == "*" else min(corners)
    return _rounded(low, max(corners), dtype, may_be_nan)


_FLOAT_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def _fma(a: Range, b: Range, c: Range, dtype: DType) -> Range:
    def outwards(limits: Range, dtype: DType) -> Range:
        ends = np.array(limits[:2], dtype.numpy)
        with np.errstate(all="ignore"):
            low, high = np.nextafter(ends, np.array(ANY_FLOAT[:2], dtype.numpy)).tolist()
        return Range(low, high, limits.may_be_nan)

    product = outwards(_float_operation("*", a, b, FLOAT64), FLOAT64)
    return outwards(_float_operation("+", product, c, dtype), dtype)


def _comparison(op: str, a: Range, b: Range) -> Range:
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


def _unary(op: str, a: Range, dtype: DType) -> Range:
    low, high, may_be_nan = a
    match op:
        case "~":
            ones = -1 if dtype.is_signed else dtype.limits[1]
            return Range(ones - high, ones - low)
        case "neg" | "abs":
            exact = Range(-high, -low) if op == "neg" else Range(max(low, -high, 0), max(-low, high))
            return exact._replace(may_be_nan=may_be_nan) if dtype.is_float else _wrapped(exact, dtype)
        case "sqrt" if high >= 0:
            return _rounded(math.sqrt(max(low, 0)), math.sqrt(high), dtype, may_be_nan or low < 0)
        case "next_power_of_two":
            ends = [end if end == math.inf else 1 << int(max(end, 1) - 1).bit_length() for end in (low, high)]
            return _wrapped(Range(ends[0], ends[1]), dtype)
        case _ if op in _ROUNDINGS:
            return Range(float(_ROUNDINGS[op](low)), float(_ROUNDINGS[op](high)), may_be_nan) if dtype.is_float else a
    return whole_range(dtype)


def _converted(a: Range, source: DType, dtype: DType) -> Range:
    if dtype is BOOL:
        return _comparison("!=", a, Range(0, 0))
    if dtype.is_float:
        low, high, may_be_nan = intersection(a, Range(*INDEX.limits)) if source is INDEX else a
        if source is UINT64:  # `const` would round these twice.
            low, high = np.array([low, high], np.uint64).astype(np.float64 if dtype is FLOAT64 else np.float32).tolist()
        return _rounded(low, high, dtype, may_be_nan)
    if source.is_float:
        saturated = Range(const(float(a.low), dtype).value, const(float(a.high), dtype).value)
        return hull(saturated, Range(0, 0)) if a.may_be_nan else saturated
    return a if fits(a, dtype) else Range(*dtype.limits)


def _fold_range(facts: Facts, fold: Reduce) -> Range:
    accumulator, update = fold.accumulators[fold.pick], fold.updates[fold.pick]
    result, steps = range_of(facts, fold.inits[fold.pick]), Range(1, 1)
    for var in (*fold.axes, *fold.accumulators):
        facts = facts.forgetting(var)
    for axis, extent in zip(fold.axes, fold.extents, strict=True):
        counts = _integer_operation("max", range_of(facts, extent), Range(0, 0))
        steps, facts = _integer_operation("*", steps, counts), facts.within(axis, extent)
    if isinstance(update, Binary) and update.op == "+" and fold.dtype.is_integer:
        for total, term in ((update.a, update.b), (update.b, update.a)):
            if total is accumulator:
                added = _integer_operation("*", steps, range_of(facts, term))
                return _wrapped(_integer_operation("+", result, added), fold.dtype)
    # Otherwise a range will do that holds the start, and that a step cannot leave.
    for _ in range(_WIDENING_STEPS):
        wider = hull(result, range_of(facts.limiting(accumulator, result), update))
        if wider == result:
            return result
        result = wider
    return whole_range(fold.dtype)
