"""The ufuncs for which the IR has no single operation, or one that differs from NumPy's at the edges."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from aliquot.ir import ops
from aliquot.ir.dtype import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, UINT64, integer_type
from aliquot.ir.expr import FALSE, Const, Expr, Unary
from aliquot.ir.ops import cast, const, select

_LOG_TERMS = {FLOAT16: 3, FLOAT32: 6, FLOAT64: 11}
"""Of the series for atanh, enough that the first one left out is below the type's precision."""


def is_nan(a: Expr) -> Expr:
    return a.not_equal(a) if a.dtype.is_float else FALSE


def comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Expr, Expr], Expr]:
    """NumPy compares int64 with uint64 by value, though no type holds both."""

    def formula(a: Expr, b: Expr) -> Expr:
        if a.dtype is BOOL:
            a, b = cast(a, "uint8"), cast(b, "uint8")
        if a.dtype is b.dtype:
            result: Expr = compare(a, b)
            return result
        signed, if_negative = (a, compare(-1, 0)) if a.dtype is INT64 else (b, compare(0, -1))
        return select(signed < 0, const(if_negative, BOOL), compare(cast(a, UINT64), cast(b, UINT64)))

    return formula


def sign(a: Expr) -> Expr:
    zero, one = const(0, a.dtype), const(1, a.dtype)
    return select(a > zero, one, select(a < zero, const(-1, a.dtype), select(is_nan(a), a, zero)))


def left_shift(a: Expr, count: Expr) -> Expr:
    return select(_within_width(count), a << count, const(0, a.dtype))


def right_shift(a: Expr, count: Expr) -> Expr:
    all_out = a >> const(a.dtype.bits - 1, a.dtype) if a.dtype.is_signed else const(0, a.dtype)
    return select(_within_width(count), a >> count, all_out)


def _within_width(count: Expr) -> Expr:
    unsigned = integer_type(count.dtype.bits, signed=False)
    return cast(count, unsigned) < const(count.dtype.bits, unsigned)


def divmod_of(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """Floats go by the exact remainder, so that 1 // 0.1 is 9 as in Python."""
    dtype = a.dtype
    if not dtype.is_float:
        return a // b, a % b
    if dtype is FLOAT16:
        quotient, remainder = divmod_of(cast(a, FLOAT32), cast(b, FLOAT32))
        return cast(quotient, dtype), cast(remainder, dtype)
    zero, one = const(0, dtype), const(1, dtype)
    rest = _truncated_remainder(a, b)
    too_far = rest.not_equal(zero) & ((b < zero) ^ (rest < zero))
    steps = (a - rest) / b
    steps = select(too_far, steps - one, steps)
    quotient = ops.rounded("floor", steps)
    quotient = select(steps - quotient > const(0.5, dtype), quotient + one, quotient)
    quotient = select(steps.equal(zero), _zero_signed_as(a / b), quotient)
    remainder = select(rest.equal(zero), _zero_signed_as(b), select(too_far, rest + b, rest))
    return select(b.equal(zero), a / b, quotient), remainder


def _zero_signed_as(a: Expr) -> Expr:
    return select(_sign_bit(a), const(-0.0, a.dtype), const(0.0, a.dtype))


def _sign_bit(a: Expr) -> Expr:
    return ops.reinterpret(a, integer_type(a.dtype.bits, signed=True)) < 0


def _truncated_remainder(a: Expr, b: Expr) -> Expr:
    """C's fmod. Each step is exact and removes 50 bits of the quotient, so it is right for quotients up to 2**100."""
    rest, divisor = abs(cast(a, FLOAT64)), abs(cast(b, FLOAT64))
    for _ in range(2):
        rest = ops.fma(-ops.rounded("trunc", rest / divisor), divisor, rest)
    rest = cast(select(rest < 0.0, rest + divisor, rest), a.dtype)
    return select(abs(a) < abs(b), a, select(a < const(0, a.dtype), -rest, rest))


def power(base: Expr, exponent: Expr) -> Expr:
    dtype = base.dtype
    if isinstance(exponent, Const):
        if dtype.is_integer or exponent.value in (0, 1, 2):
            return _by_squaring(base, int(exponent.value))
        if exponent.value == 0.5:
            return Unary("sqrt", base)
        if exponent.value == -1:
            return const(1, dtype) / base
        if exponent.value in range(3, 17):
            return cast(_by_squaring(cast(base, FLOAT64), int(exponent.value)), dtype)
    x, y = cast(base, FLOAT64), cast(exponent, FLOAT64)
    magnitude = select(abs(x).equal(1.0), const(1, FLOAT64), ops.call("exp", y * log(abs(x), math.e)))
    is_whole = ops.rounded("floor", y).equal(y)
    is_odd = is_whole & ops.rounded("floor", y * 0.5).not_equal(y * 0.5)
    signed = select(is_odd & _sign_bit(x), -magnitude, magnitude)
    result = select((x < 0.0) & (x > -math.inf) & ~is_whole, const(math.nan, FLOAT64), signed)
    return cast(select(y.equal(0.0), const(1, FLOAT64), result), dtype)


def _by_squaring(base: Expr, exponent: int) -> Expr:
    if exponent < 2:
        return base if exponent else const(1, base.dtype)
    half = _by_squaring(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def cos(a: Expr) -> Expr:
    half = ops.call("sin", cast(a, FLOAT64) * 0.5)
    return cast(1.0 - 2.0 * half * half, a.dtype)


def log(a: Expr, base: float) -> Expr:
    """With a = m * 2**e and m near 1, ln(a) = e*ln(2) + 2*atanh((m - 1) / (m + 1))."""
    x = cast(a, FLOAT64)
    is_tiny = x < 2.0**-1000  # Subnormal numbers have no exponent to read.
    bits = ops.reinterpret(select(is_tiny, x * 2.0**100, x), INT64)
    exponent = (bits - const(0x3FE6A09E667F3BCD, INT64)) >> 52  # The constant is sqrt(1/2).
    mantissa = ops.reinterpret(bits - (exponent << 52), FLOAT64)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    series: Expr = const(0, FLOAT64)
    for term in reversed(range(_LOG_TERMS[a.dtype])):
        series = series * (ratio * ratio) + 2 / (2 * term + 1)
    doublings = cast(cast(exponent, "int32"), FLOAT64) - select(is_tiny, const(100, FLOAT64), 0.0)
    value = doublings * math.log(2, base) + ratio * series / math.log(base)
    special = select(x.equal(0.0), const(-math.inf, FLOAT64), select(x < 0.0, const(math.nan, FLOAT64), x))
    return cast(select((x > 0.0) & (x < math.inf), value, special), a.dtype)
