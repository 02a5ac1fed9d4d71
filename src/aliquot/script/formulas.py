"""TVM's further functions of floats, written with those that the IR has. They are computed in float64."""

from __future__ import annotations

import math
from collections.abc import Callable

from aliquot.ir.dtype import FLOAT64, INT64, DType
from aliquot.ir.expr import Expr, ExprLike
from aliquot.ir.ops import call, cast, clamp, const, fma, reinterpret, rounded, select, to_float, unify
from aliquot.te.scalar import sqrt
from aliquot.topi.formulas import log1p

_FAR = 2.0**28
"""Beside the square of a larger number, 1 is lost."""
_LOG10_2 = 0.301029995663157, 8.241712586023572e-13
"""Its leading bits, whose product with an exponent is exact, and the rest."""


def copysign(x: ExprLike, y: ExprLike) -> Expr:
    """The magnitude of `x`, with the sign of `y`."""
    magnitude, sign = map(to_float, unify(x, y))
    return select(reinterpret(sign, DType(f"int{sign.dtype.bits}")) < 0, -abs(magnitude), abs(magnitude))


def _scaled(x: Expr, n: Expr) -> Expr:
    """x * 2^n, in two steps, as 2^n may be no float."""
    whole = cast(n, INT64)
    first, second = (reinterpret((each + 1023) << 52, FLOAT64) for each in (whole // 2, whole - whole // 2))
    return x * first * second


def _exp2(x: Expr) -> Expr:
    x = clamp(x, -1100.0, 1100.0)
    n = rounded("round", x)
    return _scaled(call("exp", (x - n) * math.log(2)), n)


def _exp10(x: Expr) -> Expr:
    x = clamp(x, -330.0, 330.0)
    n = rounded("round", x * math.log2(10))
    return _scaled(call("exp", fma(n, -_LOG10_2[1], fma(n, -_LOG10_2[0], x)) * math.log(10)), n)


def _log1p(x: Expr) -> Expr:
    return select(x < math.inf, log1p(x), x)


def _tan(x: Expr) -> Expr:
    return call("sin", x) / call("cos", x)


def _half_sum(x: Expr, sign: int) -> Expr:
    """(e^|x| + sign * e^-|x|) / 2, which is finite a little further than e^|x|."""
    root = call("exp", abs(x) * 0.5)
    return root * 0.5 * root + sign * 0.5 / (root * root)


def _cosh(x: Expr) -> Expr:
    return _half_sum(x, 1)


def _sinh(x: Expr) -> Expr:
    return select(abs(x) < 1, call("tanh", x) * _cosh(x), copysign(_half_sum(x, -1), x))


def _asinh(x: Expr) -> Expr:
    a = abs(x)
    return copysign(select(a < _FAR, log1p(a + a * a / (1 + sqrt(1 + a * a))), call("log", a) + math.log(2)), x)


def _acosh(x: Expr) -> Expr:
    t = x - 1
    near = select(x < 1, const(math.nan, FLOAT64), log1p(t + sqrt(t * (t + 2))))
    return select(x < _FAR, near, call("log", x) + math.log(2))


def _atanh(x: Expr) -> Expr:
    a = abs(x)
    return copysign(_log1p(2 * a / (1 - a)) * 0.5, x)


def _in_float64(formula: Callable[[Expr], Expr]) -> Callable[[ExprLike], Expr]:
    return lambda x: cast(formula(cast(to_float(x), FLOAT64)), to_float(x).dtype)


FORMULAS = {
    each.__name__.lstrip("_"): _in_float64(each)
    for each in (_exp2, _exp10, _log1p, _tan, _sinh, _cosh, _asinh, _acosh, _atanh)
}
