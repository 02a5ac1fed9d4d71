"""Functions of single elements that take several operations of the IR, with NumPy's values at the edges."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from aliquot.ir import ops
from aliquot.ir.dtype import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, UINT64, integer_type
from aliquot.ir.expr import FALSE, Expr
from aliquot.ir.ops import cast, const, select
from aliquot.te.elementwise import quotient


def is_nan(a: Expr) -> Expr:
    return a.not_equal(a) if a.dtype.is_float else FALSE


def comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Expr, Expr], Expr]:
    """The formula for `compare`. Like NumPy, it compares int64 with uint64 by value, though no type holds both."""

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
    """`a // b` and `a % b`. Floats go by the exact remainder, so that 1 // 0.1 is 9 as in Python."""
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


def fmod(a: Expr, b: Expr) -> Expr:
    """The remainder that has the sign of `a`."""
    if not a.dtype.is_float:
        return a - quotient(a, b) * b
    magnitude = divmod_of(abs(a), abs(b))[1]
    return select(a < const(0, a.dtype), -magnitude, magnitude)


def log1p(x: Expr) -> Expr:
    """log(1 + x), for a finite x. The last factor makes up for the digits of x that the sum loses."""
    total = x + 1
    return select(total.equal(1), x, ops.call("log", total) * (x / (total - 1)))


def leaky_relu(x: Expr, slope: Expr | float) -> Expr:
    return select(x < const(0, x.dtype), x * (slope if isinstance(slope, Expr) else const(slope, x.dtype)), x)


def elu(x: Expr, alpha: float) -> Expr:
    return select(x < const(0, x.dtype), (ops.call("exp", x) - const(1, x.dtype)) * const(alpha, x.dtype), x)


def hard_sigmoid(x: Expr, alpha: float = 1 / 6, beta: float = 0.5) -> Expr:
    return ops.clamp(x * const(alpha, x.dtype) + const(beta, x.dtype), const(0, x.dtype), const(1, x.dtype))


def gelu(x: Expr, *, by_tanh: bool) -> Expr:
    """x times the normal distribution's integral up to x, or an approximation of that."""
    wide = widened(x)
    if by_tanh:  # (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
        share = ops.call("sigmoid", (wide + wide * wide * wide * 0.044715) * math.sqrt(8 / math.pi))
    else:
        share = (ops.call("erf", wide * math.sqrt(0.5)) + 1) * 0.5
    return cast(wide * share, x.dtype)


def quantize(x: Expr, scale: Expr, zero_point: Expr) -> Expr:
    """x / scale, rounded with ties to even, plus the zero point, and saturated to that one's type."""
    return cast(widened(ops.rounded("round", x / scale)) + zero_point, zero_point.dtype)


def dequantize(x: Expr, scale: Expr, zero_point: Expr) -> Expr:
    """(x - zero_point) * scale, in float32."""
    return (cast(x, FLOAT32) - cast(zero_point, FLOAT32)) * cast(scale, FLOAT32)


def widened(value: Expr) -> Expr:
    """`value`, as float32 if it is float16, which has too few digits to compute in."""
    return cast(value, FLOAT32) if value.dtype is FLOAT16 else value
