"""exp, log and their like as polynomials in the IR, so that every target computes the same bits.

Each reduces its argument to a short interval and sums a series there. The error, in units in the last place of the
true result, is at most `MOST_ULPS`; for sin and cos that holds up to |x| = `LARGEST_SINE_ARGUMENT`, beyond which the
result is merely in -1..1. NaN, the infinities, signed zeros and subnormal results are as in C.
"""

from __future__ import annotations

import decimal
import functools
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from aliquot.ir.dtype import FLOAT16, FLOAT32, FLOAT64, INT32, DType, integer_type
from aliquot.ir.expr import Call, Const, Expr
from aliquot.ir.ops import cast, clamp, const, fma, minimum, reinterpret, rounded, select

MOST_ULPS = {"exp": 1, "sin": 2, "cos": 2, "tanh": 4, "sigmoid": 3, "log": 1, "erf": 2}
LARGEST_SINE_ARGUMENT = 2.0**40

_LN2 = Fraction("0.693147180559945309417232121458176568075500134360255254")
_PI = Fraction("3.141592653589793238462643383279502884197169399375105821")


def expand_elementary(call: Call) -> Expr:
    """The polynomial formula that `call` stands for. float16 is computed as float32, then rounded."""
    arguments = (cast(x, FLOAT32) if x.dtype is FLOAT16 else x for x in call.arguments)
    return cast(_FUNCTIONS[call.function](*arguments), call.dtype)


def _exp(x: Expr) -> Expr:
    """exp(x) = 2^n * exp(r), where x = n*ln(2) + r."""
    limit = 110 if x.dtype is FLOAT32 else 750  # Past where the result becomes 0 or infinite.
    n, r = _reduce_range(clamp(x, -limit, limit), _LN2, parts=2)
    return _scaled(fma(_expm1_over(r), r, 1), n)


def _tanh(x: Expr) -> Expr:
    """tanh(x) = e / (e + 2), where e = exp(2x) - 1 is found without cancellation."""
    n, r = _reduce_range(minimum(abs(x), 20) * 2, _LN2, parts=2)
    scale = _power_of_two(n, x.dtype)
    e = fma(_expm1_over(r), r * scale, scale - 1)
    return _flip_sign(e / (e + 2), _bits(x))


def _sigmoid(x: Expr) -> Expr:
    e = _exp(-abs(x))
    return select(x < 0, e, 1) / (e + 1)


def _sin(x: Expr) -> Expr:
    return _flip_sign(_sine(abs(x), quarter_turns=0), _bits(x))


def _cos(x: Expr) -> Expr:
    return select(
        abs(x) < 2.0 ** -(np.finfo(x.dtype.numpy).nmant // 2 + 1), const(1, x.dtype), _sine(abs(x), quarter_turns=1)
    )


def _sine(x: Expr, quarter_turns: int) -> Expr:
    """sin(x + quarter_turns*pi/2) = (-1)^n * sin(r), where that angle is n*pi + r. float32 has too few digits for r."""
    n, wide = _reduce_range(cast(x, FLOAT64), _PI, parts=2 if x.dtype is FLOAT32 else 3, ahead=quarter_turns / 2)
    r = clamp(cast(wide, x.dtype), -1.6, 1.6)
    terms = 6 if x.dtype is FLOAT32 else 10
    tail = _horner(r * r, [Fraction((-1) ** k, math.factorial(2 * k + 1)) for k in range(1, terms + 1)])
    odd = cast(n, _bits(x).dtype) << x.dtype.bits - 1
    return _flip_sign(clamp(fma(r * (r * r), tail, r), -1, 1), odd)


def _log(x: Expr) -> Expr:
    # The high part of ln(2) is so short that its product with an exponent is exact.
    high = Fraction(round(_LN2 * 2**11), 2**11)
    return _logarithm(x, x.dtype, lambda e, f, rest: fma(e, float(high), f + fma(e, float(_LN2 - high), rest)))


def _log2(x: Expr) -> Expr:
    return _logarithm(x, x.dtype, lambda e, f, rest: fma(f + rest, float(1 / _LN2), e))


def _log10(x: Expr) -> Expr:
    """log10(x), computed in float64 so that a float32 power of ten gives a whole number."""
    wide = _logarithm(cast(x, FLOAT64), x.dtype, lambda e, f, rest: fma(e, math.log10(2), (f + rest) / math.log(10)))
    return cast(wide, x.dtype)


def _logarithm(x: Expr, precision: DType, combine: Callable[[Expr, Expr, Expr], Expr]) -> Expr:
    """`combine(e, f, rest)`, where x = 2^e * (1 + f) and ln(1 + f) = 2*atanh(f / (2 + f)) = f + rest."""
    e, f = _exponent_and_fraction(x)
    s, half_square = f / (f + 2), f * f * 0.5
    terms = 10 if precision is FLOAT64 else 4 if x.dtype is FLOAT32 else 6
    series = _horner(s * s, [Fraction(2, 2 * k + 3) for k in range(terms)])
    value = combine(e, f, fma(s, fma(s * s, series, half_square), -half_square))
    special = select(x.equal(0), -math.inf, select(x < 0, math.nan, x))
    return select((x > 0) & (x < math.inf), value, special)


def _exponent_and_fraction(x: Expr) -> tuple[Expr, Expr]:
    """e and f, where x = 2^e * (1 + f), and 1 + f is within a factor of sqrt(2) of 1."""
    layout = np.finfo(x.dtype.numpy)
    is_tiny = x < float(layout.smallest_normal)  # A subnormal number has no exponent to read.
    bits = _bits(select(is_tiny, x * 2.0**layout.nmant, x))
    exponent = (bits - _bits(const(math.sqrt(0.5), x.dtype))) >> layout.nmant
    e = cast(cast(exponent, INT32), x.dtype) - select(is_tiny, const(layout.nmant, x.dtype), 0)
    return e, reinterpret(bits - (exponent << layout.nmant), x.dtype) - 1


def _pow(x: Expr, y: Expr) -> Expr:
    """exp(y * ln|x|) in float64, as the product magnifies the logarithm's error."""
    if x.dtype is FLOAT32:
        power = _narrow_power(abs(x), y)
    else:
        power = _exp(y * _logarithm(abs(x), x.dtype, lambda e, f, rest: fma(e, float(_LN2), f + rest)))
    magnitude = select(abs(x).equal(1), 1, power)
    is_whole = rounded("floor", y).equal(y)
    is_odd = is_whole & rounded("floor", y * 0.5).not_equal(y * 0.5)
    signed = select(is_odd, _flip_sign(magnitude, _bits(x)), magnitude)
    result = select((x < 0) & (x > -math.inf) & ~is_whole, math.nan, signed)
    return select(y.equal(0), 1, result)


def _narrow_power(x: Expr, y: Expr) -> Expr:
    """2^(y * log2(x)) for float32, with no more than its two series in float64, where a register has half the lanes."""
    e, f = _exponent_and_fraction(x)
    special = select(x.equal(0), -math.inf, x)
    e, f = cast(select((x > 0) & (x < math.inf), e, special), FLOAT64), cast(f, FLOAT64)
    s = f / (f + 2)
    exponent = cast(y, FLOAT64) * fma(s, _estrin(s * s, [2 / _LN2 / (2 * k + 1) for k in range(7)]), e)
    n = rounded("round", exponent)
    r = cast(_estrin(exponent - n, [_LN2**k / math.factorial(k) for k in range(9)]), FLOAT32)
    whole = cast(n, FLOAT32)
    scaled = _scaled(r, cast(clamp(whole, -200, 200), INT32))
    return select(whole < -200, 0, select(whole > 200, math.inf, scaled))


def _erf(x: Expr) -> Expr:
    """Below 1, x + x * a polynomial in x^2. From there to where the result is 1, one less a polynomial in x."""
    end, near_terms, far_terms = (4, 7, 16) if x.dtype is FLOAT32 else (6, 13, 38)
    near = fma(x, _horner(x * x, _chebyshev_fit(_erf_over_root, 0, 1, 0, near_terms)), x)
    middle = Fraction(end + 1, 2)
    far = 1 - _horner(minimum(abs(x), end) - float(middle), _chebyshev_fit(_erfc, 1, end, middle, far_terms))
    return select(abs(x) < 1, near, _flip_sign(select(abs(x) >= end, 1, minimum(far, 1)), _bits(x)))


_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    each.__name__[1:]: each for each in (_exp, _sin, _cos, _tanh, _sigmoid, _log, _log2, _log10, _pow, _erf)
}


def _erf_over_root(square: Decimal) -> Decimal:
    """erf(x) / x - 1, by the Taylor series in x^2."""
    total, term = Decimal(0), 2 / (Decimal(_PI.numerator) / _PI.denominator).sqrt()
    for k in range(200):
        total, term = total + term / (2 * k + 1), -term * square / (k + 1)
    return total - 1


def _erfc(x: Decimal) -> Decimal:
    return 1 - x * (1 + _erf_over_root(x * x))


@functools.cache
def _chebyshev_fit(
    function: Callable[[Decimal], Decimal], low: int, high: int, origin: Fraction, count: int
) -> list[Fraction]:
    """The polynomial in x - origin that meets `function` at Chebyshev's nodes, which is nearly the best one."""
    with decimal.localcontext(decimal.Context(prec=80)):
        nodes = [
            Decimal(f"{(low + high + (high - low) * math.cos(math.pi * (k + 0.5) / count)) / 2:.5f}")
            for k in range(count)
        ]
        differences = list(map(function, nodes))
        for order in range(1, count):  # Newton's divided differences.
            for k in reversed(range(order, count)):
                differences[k] = (differences[k] - differences[k - 1]) / (nodes[k] - nodes[k - order])
        coefficients: list[Decimal] = []
        for node, difference in zip(reversed(nodes), reversed(differences), strict=True):
            root = node - Decimal(float(origin))
            coefficients = [
                a - root * b for a, b in zip([difference, *coefficients], [*coefficients, Decimal(0)], strict=True)
            ]
        return list(map(Fraction, coefficients))


def _expm1_over(r: Expr) -> Expr:
    """(exp(r) - 1) / r, for |r| <= ln(2) / 2."""
    return _horner(r, [Fraction(1, math.factorial(k + 1)) for k in range(7 if r.dtype is FLOAT32 else 13)])


def _horner(x: Expr, coefficients: Sequence[Fraction]) -> Expr:
    """The polynomial with these coefficients, the constant first."""
    total: Expr = const(float(coefficients[-1]), x.dtype)
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, float(coefficient))
    return total


def _estrin(x: Expr, coefficients: Sequence[Fraction]) -> Expr:
    """The same as a tree, whose branches need not wait for each other."""
    terms: list[Expr] = [const(float(each), x.dtype) for each in coefficients]
    while len(terms) > 1:
        pairs = (terms[first : first + 2] for first in range(0, len(terms), 2))
        terms, x = [fma(pair[1], x, pair[0]) if pair[1:] else pair[0] for pair in pairs], x * x
    return terms[0]


def _reduce_range(x: Expr, period: Fraction, parts: int, ahead: float = 0) -> tuple[Expr, Expr]:
    """The integer n nearest to x / period + ahead, and x - (n - ahead)*period. `period` is a sum of `parts` floats."""
    # Floats this large are whole numbers, so the sum is rounded to one, and its low bits are n.
    shifter = const(1.5 * 2.0 ** np.finfo(x.dtype.numpy).nmant, x.dtype)
    shifted = fma(x, float(1 / period), ahead) + shifter if ahead else fma(x, float(1 / period), shifter)
    periods, remainder = shifted - shifter - ahead if ahead else shifted - shifter, x
    for _ in range(parts):
        part = const(float(period), x.dtype)
        remainder = fma(periods, -part.value, remainder)
        period -= Fraction(part.value)
    return _bits(shifted) - _bits(shifter), remainder


def _bits(x: Expr) -> Expr:
    dtype = integer_type(x.dtype.bits, signed=True)
    if isinstance(x, Const):
        return const(np.array(x.value, x.dtype.numpy).view(dtype.numpy).item(), dtype)
    return reinterpret(x, dtype)


def _scaled(x: Expr, n: Expr) -> Expr:
    """x * 2^n by two factors, since 2^n itself may be out of range. Only the second product rounds."""
    return x * _power_of_two(n >> 1, x.dtype) * _power_of_two(n - (n >> 1), x.dtype)


def _power_of_two(n: Expr, dtype: DType) -> Expr:
    layout = np.finfo(dtype.numpy)
    return reinterpret((n + (layout.maxexp - 1)) << layout.nmant, dtype)


def _flip_sign(x: Expr, bits: Expr) -> Expr:
    """`x`, negated where `bits` is negative."""
    return reinterpret(_bits(x) ^ (bits & const(bits.dtype.limits[0], bits.dtype)), x.dtype)
