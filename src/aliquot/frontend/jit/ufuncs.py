"""NumPy's functions of single elements. NumPy itself is asked for the dtypes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.jit.operands import (
    Operand,
    as_operand,
    dtype_of,
    pointwise,
    require_castable,
    result_type,
)
from aliquot.frontend.jit.scalar import Scalar, as_scalar
from aliquot.frontend.jit.tracer import holds, unsupported
from aliquot.ir import ops
from aliquot.ir.dtype import BOOL, FLOAT16, as_dtype
from aliquot.ir.expr import FALSE, ZERO, Const, Expr, Unary
from aliquot.ir.ops import cast, const
from aliquot.topi import formulas

_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
}

FORMULAS: dict[str, Callable[..., Expr]] = {
    **{name: formulas.comparison(compare) for name, compare in _COMPARISONS.items()},
    "add": lambda a, b: a | b if a.dtype is BOOL else a + b,
    "subtract": operator.sub,
    "multiply": lambda a, b: a & b if a.dtype is BOOL else a * b,
    "divide": operator.truediv,
    "floor_divide": lambda a, b: formulas.divmod_of(a, b)[0],
    "remainder": lambda a, b: formulas.divmod_of(a, b)[1],
    "power": ops.power,
    "negative": operator.neg,
    "positive": lambda a: a,
    "absolute": abs,
    "fabs": abs,
    "sign": formulas.sign,
    "reciprocal": lambda a: const(1, a.dtype) / a,
    "square": lambda a: a * a,
    "sqrt": lambda a: Unary("sqrt", a),
    "minimum": ops.minimum,
    "maximum": ops.maximum,
    "fmin": lambda a, b: ops.select(formulas.is_nan(b) | (a <= b), a, b),
    "fmax": lambda a, b: ops.select(formulas.is_nan(b) | (a >= b), a, b),
    "floor": lambda a: ops.rounded("floor", a),
    "ceil": lambda a: ops.rounded("ceil", a),
    "trunc": lambda a: ops.rounded("trunc", a),
    "rint": lambda a: ops.rounded("round", a),
    "isnan": formulas.is_nan,
    "isinf": lambda a: abs(a).equal(math.inf) if a.dtype.is_float else FALSE,
    "isfinite": lambda a: abs(a) < math.inf if a.dtype.is_float else ~FALSE,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "left_shift": formulas.left_shift,
    "right_shift": formulas.right_shift,
    "logical_and": lambda a, b: cast(a, BOOL) & cast(b, BOOL),
    "logical_or": lambda a, b: cast(a, BOOL) | cast(b, BOOL),
    "logical_xor": lambda a, b: cast(a, BOOL) ^ cast(b, BOOL),
    "logical_not": lambda a: ~cast(a, BOOL),
    **{name: functools.partial(ops.call, name) for name in ("exp", "tanh", "sin", "cos", "log", "log2", "log10")},
}


def apply(ufunc: np.ufunc, inputs: Sequence[Any], dtype: Any = None) -> Operand:
    name = ufunc.__name__
    if name not in FORMULAS or getattr(np, name) is not ufunc:
        raise unsupported(f"the ufunc {name}")
    operands = [as_operand(each) for each in inputs]
    if name in _COMPARISONS and (decided := _beyond_range(name, *operands)) is not None:
        return decided
    given = [each.kind if isinstance(each, Scalar) and each.is_weak else dtype_of(each).numpy for each in operands]
    if all(isinstance(each, type) for each in given):  # With no array beside them, they have their default dtypes.
        given = [np.dtype(each) for each in given]
    chosen = {} if dtype is None else {"signature": (*[None] * len(given), as_dtype(dtype).numpy)}
    try:
        *dtypes, _ = map(as_dtype, ufunc.resolve_dtypes((*given, None), **chosen))
    except TypeError as error:
        raise ArgumentTypeError(f"np.{name}: got {' and '.join(map(dtype_of, operands))}: {error}") from None
    if name == "reciprocal" and not dtypes[0].is_float:
        raise unsupported("np.reciprocal of integers", "write 1 / x, or 1 // x")
    if name == "power" and not dtypes[1].is_float:
        operands[1] = _whole_exponent(operands[1])
    return pointwise(name, FORMULAS[name], operands, dtypes)


def _beyond_range(name: str, a: Operand, b: Operand) -> Operand | None:
    """The answer to a comparison with a Python integer beyond the other side's dtype, which NumPy allows; else None."""
    for number, other in ((a, b), (b, a)):
        is_int = isinstance(number, Scalar) and number.kind is int
        if isinstance(number, Scalar) and is_int and dtype_of(other).is_integer and not number.fits(dtype_of(other)):
            side = -1 if holds(number.expr < ZERO) else 1
            answer = const(_COMPARISONS[name](*((side, 0) if number is a else (0, side))), BOOL)
            return pointwise(name, lambda _, answer=answer: answer, [other], [dtype_of(other)])
    return None


def _whole_exponent(exponent: Operand) -> Operand:
    if not isinstance(exponent, Scalar):
        raise unsupported("raising integers to an array of powers", "convert them with .astype('float64')")
    if (value := exponent.pinned()) < 0:
        raise ArgumentValueError(f"np.power: got integers and the exponent {value}, expected one from 0 up")
    return as_scalar(value)


def astype(x: Any, dtype: Any, order: str = "K", casting: str = "unsafe", *, copy: bool = True) -> Operand:
    operand, target = as_operand(x), as_dtype(dtype)
    require_castable(dtype_of(operand), target, casting, "astype")
    return pointwise("astype", lambda value: cast(value, target), [operand], [dtype_of(operand)])


def copy(a: Any, order: str = "K") -> Operand:
    return as_operand(a)


def where(condition: Any, *choices: Any) -> Operand:
    if len(choices) != 2:
        raise unsupported("np.where with a condition alone, whose result's length depends on the values,")
    x, y = map(as_operand, choices)
    dtype = result_type(x, y)
    x, y = (_wrapping(each) for each in (x, y))
    return pointwise("where", ops.select, [as_operand(condition), x, y], [BOOL, dtype, dtype])


def _wrapping(operand: Operand) -> Operand:
    """`operand`, with a Python integer made an int64, since np.where wraps one that the result's dtype cannot hold."""
    return Scalar(operand.expr, np.int64) if isinstance(operand, Scalar) and operand.kind is int else operand


def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Operand:
    x = as_operand(a)
    low = _limit(min if a_min is None else a_min, x, -1)
    high = _limit(max if a_max is None else a_max, x, 1)
    if low is None or high is None:
        bound = high if low is None else low
        return x if bound is None else apply(np.minimum if low is None else np.maximum, [x, bound])

    def clipped(value: Expr, least: Expr, most: Expr) -> Expr:
        if isinstance(least, Const) and isinstance(most, Const) and least.value <= most.value:
            return ops.clamp(value, least, most)
        return ops.minimum(ops.maximum(value, least), most)

    return pointwise("clip", clipped, [x, low, high], [result_type(x, low, high)] * 3)


def _limit(given: Any, x: Operand, side: int) -> Operand | None:
    """A bound of np.clip as an operand. None if there is none, or it is a Python integer beyond every value of `x`."""
    limit = None if given is None else as_operand(given)
    is_int = isinstance(limit, Scalar) and limit.kind is int and dtype_of(x).is_integer
    if isinstance(limit, Scalar) and is_int and not limit.fits(dtype_of(x)) and holds(limit.expr * side > 0):
        return None
    return limit


def round_(a: Any, decimals: int = 0) -> Operand:
    x, decimals = as_operand(a), operator.index(decimals)
    dtype = dtype_of(x)
    if dtype.is_integer and decimals >= 0:
        return x
    if decimals == 0:
        return apply(np.rint, [x], FLOAT16 if dtype is BOOL else None)
    scale, unscale = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
    factor = 10.0 ** abs(decimals)
    rounded = apply(unscale, [apply(np.rint, [apply(scale, [x, factor])]), factor])
    return rounded if dtype.is_float else astype(astype(rounded, dtype if dtype.bits == 64 else "int64"), dtype)
