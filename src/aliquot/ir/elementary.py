"""exp, sin, tanh and sigmoid as polynomials in the IR, so that every target computes the same bits.

Each reduces its argument to a short interval and sums a Taylor series there. The error, in units in the last place of
the true result, is at most `MOST_ULPS`; for sin that holds up to |x| = `LARGEST_SINE_ARGUMENT`, beyond which the
result is merely in -1..1. NaN, the infinities, signed zeros and subnormal results are as in C.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from aliquot.ir.dtype import FLOAT16, FLOAT32, FLOAT64, DType, integer_type
from aliquot.ir.expr import Call, Const, Expr
from aliquot.ir.ops import cast, clamp, const, fma, minimum, reinterpret, select

MOST_ULPS = {"exp": 1, "sin": 2, "tanh": 4, "sigmoid": 3}
LARGEST_SINE_ARGUMENT = 2.0**40

_LN2 = Fraction("0.693147180559945309417232121458176568075500134360255254")
_PI = Fraction("3.141592653589793238462643383279502884197169399375105821")


def expand_elementary(call: Call) -> Expr:
    """float16 is computed as float32, then rounded."""
    (x,) = call.arguments
    return cast(_FUNCTIONS[call.function](cast(x, FLOAT32) if x.dtype is FLOAT16 else x), x.dtype)


def _exp(x: Expr) -> Expr:
    """exp(x) = 2^n * exp(r), where x = n*ln(2) + r."""
    limit = 110 if x.dtype is FLOAT32 else 750  # Past where the result becomes 0 or infinite.
    n, r = _reduce(clamp(x, -limit, limit), _LN2, parts=2)
    # Two factors, since 2^n itself may be out of range. Only the second product rounds.
    return fma(_expm1_over(r), r, 1) * _power_of_two(n >> 1, x.dtype) * _power_of_two(n - (n >> 1), x.dtype)


def _tanh(x: Expr) -> Expr:
    """tanh(x) = e / (e + 2), where e = exp(2x) - 1 is found without cancellation."""
    n, r = _reduce(minimum(abs(x), 20) * 2, _LN2, parts=2)
    scale = _power_of_two(n, x.dtype)
    e = fma(_expm1_over(r), r * scale, scale - 1)
    return _flip_sign(e / (e + 2), _bits(x))


def _sigmoid(x: Expr) -> Expr:
    e = _exp(-abs(x))
    return select(x < 0, e, 1) / (e + 1)


def _sin(x: Expr) -> Expr:
    """sin(x) = (-1)^n * sin(r), where x = n*pi + r. float32 has too few digits to find r."""
    n, wide = _reduce(cast(abs(x), FLOAT64), _PI, parts=2 if x.dtype is FLOAT32 else 3)
    r = clamp(cast(wide, x.dtype), -1.6, 1.6)
    terms = 6 if x.dtype is FLOAT32 else 10
    tail = _horner(r * r, [Fraction((-1) ** k, math.factorial(2 * k + 1)) for k in range(1, terms + 1)])
    odd = cast(n, _bits(x).dtype) << x.dtype.bits - 1
    return _flip_sign(clamp(fma(r * (r * r), tail, r), -1, 1), _bits(x) ^ odd)


_FUNCTIONS: dict[str, Callable[[Expr], Expr]] = {"exp": _exp, "sin": _sin, "tanh": _tanh, "sigmoid": _sigmoid}


def _expm1_over(r: Expr) -> Expr:
    """(exp(r) - 1) / r, for |r| <= ln(2) / 2."""
    return _horner(r, [Fraction(1, math.factorial(k + 1)) for k in range(7 if r.dtype is FLOAT32 else 13)])


def _horner(x: Expr, coefficients: Sequence[Fraction]) -> Expr:
    """The polynomial with these coefficients, the constant first."""
    total: Expr = const(float(coefficients[-1]), x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, float(coefficient))
    return total


def _reduce(x: Expr, period: Fraction, parts: int) -> tuple[Expr, Expr]:
    """The integer n nearest to x / period, and x - n*period, for which `period` is held as a sum of `parts` floats."""
    # Floats this large are whole numbers, so the sum is rounded to one, and its low bits are n.
    shifter = const(1.5 * 2.0 ** np.finfo(x.dtype.numpy).nmant, x.dtype)
    shifted = fma(x, float(1 / period), shifter)
    remainder = x
    for _ in range(parts):
        part = const(float(period), x.dtype)
        remainder = fma(shifted - shifter, -part.value, remainder)
        period -= Fraction(part.value)
    return _bits(shifted) - _bits(shifter), remainder


def _bits(x: Expr) -> Expr:
    dtype = integer_type(x.dtype.bits, signed=True)
    if isinstance(x, Const):
        return const(np.array(x.value, x.dtype.numpy).view(dtype.numpy).item(), dtype)
    return reinterpret(x, dtype)


def _power_of_two(n: Expr, dtype: DType) -> Expr:
    layout = np.finfo(dtype.numpy)
    return reinterpret((n + (layout.maxexp - 1)) << layout.nmant, dtype)


def _flip_sign(x: Expr, bits: Expr) -> Expr:
    """`x`, negated where `bits` is negative."""
    return reinterpret(_bits(x) ^ (bits & const(bits.dtype.limits[0], bits.dtype)), x.dtype)
