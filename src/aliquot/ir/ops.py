"""Building expressions from mixed operands: TVM's conversions, and the folding of integer constants."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import BOOL, FLOAT32, FLOAT64, INDEX, INT32, INT64, UINT64, DType, as_dtype, promote
from aliquot.ir.expr import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Binary,
    Call,
    Cast,
    Compare,
    Const,
    Expr,
    ExprLike,
    Number,
    Reinterpret,
    Select,
    Unary,
    UnaryOp,
)


def round_half_even(numerator: int, denominator: int) -> int:
    quotient, remainder = divmod(2 * numerator + denominator, 2 * denominator)
    return quotient - (remainder == 0 and quotient % 2 == 1)


COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
INTEGER_FOLDS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "rounddiv": lambda a, b: round_half_even(a, b) if b else 0,
    "min": min,
    "max": max,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
_BITWISE = ("&", "|", "^", "<<", ">>")


def const(value: Number | np.generic, dtype: Any) -> Const:
    """`value` converted to `dtype` as a Cast would convert it."""
    dtype = as_dtype(dtype)
    number = value.item() if isinstance(value, np.generic) else value
    if dtype is BOOL:
        return TRUE if number else FALSE
    if dtype.is_float:
        with np.errstate(over="ignore"):
            # A 64-bit integer must be rounded once, not first to float64.
            exact = np.array(number) if isinstance(number, int) and abs(number) < 2**63 else np.array(float(number))
            return Const(float(exact.astype(dtype.numpy)), dtype)
    if isinstance(number, float):
        low, high = dtype.limits
        number = 0 if math.isnan(number) else int(min(max(number, low), high))
    return Const(dtype.wrap(int(number)), dtype)


def as_expr(value: object, beside: DType = INDEX) -> Expr:
    """`value` as an expression. A Python number takes the type that TVM gives it next to a `beside` operand."""
    if isinstance(value, Expr):
        return value
    if isinstance(value, bool | np.bool_):
        return const(value, BOOL)
    if isinstance(value, np.generic) and value.dtype.kind in ("f" if beside is INDEX else "iuf"):
        return const(value, value.dtype)
    if isinstance(value, int | np.integer):
        for dtype in (INDEX,) if beside is INDEX else (INT32, INT64, UINT64):
            if dtype.limits[0] <= int(value) <= dtype.limits[1]:
                return Const(int(value), dtype)
        raise ArgumentValueError(f"the integer {value} does not fit 64 bits; write it as a float")
    if isinstance(value, float):
        return const(value, FLOAT64 if beside is FLOAT64 else FLOAT32)
    raise ArgumentTypeError(f"got {type(value).__name__} {value!r}, expected a number or a scalar expression")


def as_index(value: object) -> Expr:
    expr = as_expr(value)
    if expr.dtype.is_float:
        raise ArgumentTypeError(f"the index or size `{expr}` is {expr.dtype}; convert it with .astype('int32')")
    return cast(expr, INDEX)


def constant_value(expr: Expr) -> int | None:
    """The value of an integer constant; None for anything else."""
    return int(expr.value) if isinstance(expr, Const) and not expr.dtype.is_float else None


def cast(value: ExprLike, dtype: Any) -> Expr:
    dtype = as_dtype(dtype)
    expr = as_expr(value, dtype)
    if expr.dtype is dtype:
        return expr
    return const(expr.value, dtype) if isinstance(expr, Const) else Cast(dtype, expr)


def reinterpret(value: Expr, dtype: DType) -> Expr:
    return value if value.dtype is dtype else Reinterpret(dtype, value)


def as_data(expr: Expr) -> Expr:
    """`expr` in a type that a tensor can hold: an INDEX becomes int32, or int64 if a variable in it was declared so."""
    return cast(expr, _data_type(expr))


def _data_type(expr: Expr) -> DType:
    if expr.dtype is not INDEX:
        return expr.dtype
    return INT64 if any(var.declared is INT64 for var in expr.variables) else INT32


def unify(*values: ExprLike) -> list[Expr]:
    """The values, converted to their common type."""
    typed = [value.dtype for value in values if isinstance(value, Expr)]
    beside = functools.reduce(promote, typed) if typed else INDEX
    exprs = [as_expr(value, beside) for value in values]
    dtype = functools.reduce(promote, (expr.dtype for expr in exprs))
    if dtype is not INDEX and INDEX in typed:
        dtype = functools.reduce(promote, map(_data_type, exprs))
    return [expr if expr.dtype is dtype else cast(expr, dtype) for expr in exprs]


def operate(op: Any, left: ExprLike, right: ExprLike) -> Expr:
    """`left op right` in the operands' common type: a Binary or a Compare, unless it folds."""
    if op in _BITWISE:
        left, right = _bits_beside(left, right), _bits_beside(right, left, is_count=op in ("<<", ">>"))
    a, b = unify(left, right)
    if op in COMPARISONS:
        if isinstance(a, Const) and isinstance(b, Const):
            return const(COMPARISONS[op](a.value, b.value), BOOL)
        return Compare(op, a, b)
    if op == "/" and not a.dtype.is_float:
        raise ArgumentTypeError(f"`{a} / {b}` divides integers; write // to floor, or convert with .astype('float32')")
    if a.dtype.is_float:
        if op in _BITWISE or op == "rounddiv":
            raise ArgumentTypeError(f"`{a} {op} {b}` has {a.dtype} operands, expected integers")
        if op in ("//", "%"):
            quotient = Unary("floor", a / b)
            return quotient if op == "//" else a - quotient * b
        return Binary(op, a, b)
    if a.dtype is BOOL:
        if op not in ("&", "|", "^", "min", "max"):
            return operate(op, cast(a, INT32), cast(b, INT32))
        op = {"min": "&", "max": "|"}.get(op, op)
    return _fold_integers(op, a, b)


def _bits_beside(value: ExprLike, other: ExprLike, *, is_count: bool = False) -> ExprLike:
    """In a bitwise operation a plain integer takes the other operand's type, as in TVM.

    TVM has no result where that type cannot hold it, or for a shift by the whole width. Those are promoted as usual.
    """
    if not (isinstance(value, int | np.integer) and isinstance(other, Expr) and other.dtype.is_integer):
        return value
    low, high = (0, other.dtype.bits - 1) if is_count else other.dtype.limits
    return const(value, other.dtype) if low <= int(value) <= high else value


def _fold_integers(op: Any, a: Expr, b: Expr) -> Expr:
    x, y = constant_value(a), constant_value(b)
    if x is not None and y is not None:
        if op in ("<<", ">>"):
            return const(x << y % a.dtype.bits if op == "<<" else x >> y % a.dtype.bits, a.dtype)
        return const(INTEGER_FOLDS[op](x, y), a.dtype)
    if (y == 0 and op in ("+", "-", "|", "^", "<<", ">>")) or (y == 1 and op in ("*", "//", "rounddiv")):
        return a
    if (x == 0 and op in ("+", "|", "^")) or (x == 1 and op == "*"):
        return b
    if (0 in (x, y) and op in ("*", "&")) or (y == 1 and op == "%"):
        return const(0, a.dtype)
    if a.dtype is BOOL and 1 in (x, y) and op != "^":
        return TRUE if op == "|" else b if x == 1 else a
    return Binary(op, a, b)


def invert(value: Expr) -> Expr:
    match value:
        case _ if value.dtype.is_float:
            raise ArgumentTypeError(f"`~{value}` has a {value.dtype} operand, expected a bool or an integer")
        case Const(number, dtype):
            return const(not number if dtype is BOOL else ~int(number), dtype)
        case Unary("~", inner):
            return inner
        case Compare("==" | "!=" as op, a, b):
            return Compare("!=" if op == "==" else "==", a, b)
        case Compare(op, a, b) if not a.dtype.is_float:
            return Compare("<=" if op == "<" else "<", b, a)
    return -1 - value if value.dtype is INDEX else Unary("~", value)


def minimum(a: ExprLike, b: ExprLike) -> Expr:
    return operate("min", a, b)


def maximum(a: ExprLike, b: ExprLike) -> Expr:
    return operate("max", a, b)


def clamp(value: ExprLike, low: ExprLike, high: ExprLike) -> Expr:
    """`value` limited to `low..high`, both included. `low` wins where they cross."""
    return maximum(minimum(value, high), low)


def round_div(a: ExprLike, b: ExprLike) -> Expr:
    return operate("rounddiv", a, b)


def ceil_div(a: ExprLike, b: ExprLike) -> Expr:
    """`a / b` rounded up, for a positive `b`."""
    a, b = unify(a, b)
    return (a + (b - 1)) // b


def select(condition: ExprLike, if_true: ExprLike, if_false: ExprLike) -> Expr:
    test = cast(condition, BOOL)
    a, b = unify(if_true, if_false)
    if isinstance(test, Const):
        return a if test.value else b
    return a if a is b else Select(test, a, b)


def all_of(conditions: Iterable[ExprLike]) -> Expr:
    return functools.reduce(operator.and_, (cast(each, BOOL) for each in conditions), TRUE)


def any_of(conditions: Iterable[ExprLike]) -> Expr:
    return functools.reduce(operator.or_, (cast(each, BOOL) for each in conditions), FALSE)


def conjuncts(condition: Expr) -> list[Expr]:
    """The conditions that `&` joins in `condition`: the inverse of `all_of`."""
    if isinstance(condition, Binary) and condition.op == "&":
        return conjuncts(condition.a) + conjuncts(condition.b)
    return [] if condition is TRUE else [condition]


def product(factors: Iterable[ExprLike]) -> Expr:
    return functools.reduce(operator.mul, map(as_index, factors), ONE)


def flat_position(indices: Sequence[Expr], shape: Sequence[Expr]) -> Expr:
    """The number of an element in row-major order."""
    position: Expr = ZERO
    for index, length in zip(indices, shape, strict=True):
        position = position * length + index
    return position


def unflattened(position: Expr, shape: Sequence[Expr]) -> list[Expr]:
    """The indices of the element at a row-major `position` inside `shape`: the inverse of `flat_position`."""
    digits = [position // product(shape[dim + 1 :]) for dim in range(len(shape))]
    return digits[:1] + [digit % length for digit, length in zip(digits[1:], shape[1:], strict=True)]


def to_float(value: ExprLike) -> Expr:
    expr = as_expr(value)
    return expr if expr.dtype.is_float else cast(expr, FLOAT32)


def rounded(op: UnaryOp, value: ExprLike) -> Expr:
    """`value` rounded by `op`, which is floor, ceil, round or trunc. An integer stays as it is."""
    expr = as_expr(value)
    return Unary(op, expr) if expr.dtype.is_float else expr


def call(function: str, *arguments: ExprLike) -> Expr:
    return Call(function, tuple(map(to_float, unify(*arguments))))


def fma(a: ExprLike, b: ExprLike, c: ExprLike) -> Expr:
    return call("fma", a, b, c)


def power(base: Expr, exponent: Expr) -> Expr:
    """`base` to a power, in the type of `base`. An integer's exponent is a constant that is not negative."""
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
    common = dtype if exponent.dtype is dtype else FLOAT64
    return cast(Call("pow", (cast(base, common), cast(exponent, common))), dtype)


def _by_squaring(base: Expr, exponent: int) -> Expr:
    if exponent < 2:
        return base if exponent else const(1, base.dtype)
    half = _by_squaring(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half
