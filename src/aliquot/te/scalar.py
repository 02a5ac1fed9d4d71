"""Variables, constants and functions of scalars."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir import ops
from aliquot.ir.combiners import identity
from aliquot.ir.dtype import INDEX, INT32, INT64, DType, as_dtype
from aliquot.ir.expr import Const, Expr, ExprLike, Number, Unary, Var
from aliquot.ir.truncation import truncated_division


def as_name(name: object) -> str:
    if not isinstance(name, str):
        raise ArgumentTypeError(f"name: got {type(name).__name__} {name!r}, expected a string")
    return name


def element_type(dtype: Any, argument: str = "dtype") -> DType:
    """The type in which a tensor holds values of `dtype`."""
    known = as_dtype(dtype, argument)
    return INT32 if known is INDEX else known


def as_element(value: object) -> Expr:
    """`value` as a tensor would hold it."""
    return ops.as_data(ops.as_expr(value, INT32))


class IntegerArgument(Var):
    """An integer te.var. It counts as a size until `create_prim_func` sees that no shape uses it."""

    def __init__(self, name: str, declared: DType) -> None:
        super().__init__(name, INDEX, "size")
        vars(self).update(declared=declared)


def var(name: str = "tindex", dtype: Any = "int32") -> Var:
    """A value that is given when the kernel is called.

    An int32 or int64 one is a size, from 1 up, if it appears in a shape. Otherwise it is a scalar argument of any
    value, as one of any other dtype is.
    """
    known = as_dtype(dtype)
    if known in (INT32, INT64, INDEX):
        return IntegerArgument(as_name(name), element_type(known))
    return Var(as_name(name), known, "scalar")


def const(value: Number | np.generic | Const, dtype: Any = "int32") -> Const:
    number = value.value if isinstance(value, Const) else value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, int | float):
        raise ArgumentTypeError(f"value: got {type(value).__name__} {value!r}, expected a number")
    known = as_dtype(dtype)
    if known.is_integer and not known.limits[0] <= number <= known.limits[1]:
        raise ArgumentValueError(f"value: got {number}, expected one that {known} holds: {known.limits}")
    return ops.const(number, known)


def min_value(dtype: Any) -> Const:
    """The least finite value of `dtype`."""
    known = element_type(dtype)
    return ops.const(np.finfo(known.numpy).min if known.is_float else known.limits[0], known)


def max_value(dtype: Any) -> Const:
    """The greatest finite value of `dtype`."""
    known = element_type(dtype)
    return ops.const(np.finfo(known.numpy).max if known.is_float else known.limits[1], known)


def lowest(dtype: DType) -> Const:
    """The identity of max."""
    return identity("max", dtype)


def highest(dtype: DType) -> Const:
    """The identity of min."""
    return identity("min", dtype)


def if_then_else(cond: ExprLike, t: ExprLike, f: ExprLike) -> Expr:
    """`t` where `cond` holds, else `f`. Only the chosen one's reads need to be in bounds."""
    return ops.select(cond, t, f)


def all(*args: ExprLike) -> Expr:
    """Whether every condition holds. All of them are evaluated, so one does not guard the next one's reads."""
    return ops.all_of(args)


def any(*args: ExprLike) -> Expr:
    return ops.any_of(args)


def floordiv(a: ExprLike, b: ExprLike) -> Expr:
    return ops.operate("//", a, b)


def floormod(a: ExprLike, b: ExprLike) -> Expr:
    return ops.operate("%", a, b)


indexdiv, indexmod = floordiv, floormod


def truncdiv(a: ExprLike, b: ExprLike) -> Expr:
    """The quotient of two integers, rounded towards zero as in C."""
    return truncated_division(a, b)[0]


def truncmod(a: ExprLike, b: ExprLike) -> Expr:
    """What `truncdiv` leaves, which has the sign of `a`."""
    return truncated_division(a, b)[1]


def floor(x: ExprLike) -> Expr:
    return ops.rounded("floor", x)


def ceil(x: ExprLike) -> Expr:
    return ops.rounded("ceil", x)


def round(x: ExprLike) -> Expr:
    """The nearest integer, ties to even, in the type of `x`."""
    return ops.rounded("round", x)


def abs(x: ExprLike) -> Expr:
    return builtins.abs(ops.as_expr(x))


def sqrt(x: ExprLike) -> Expr:
    return Unary("sqrt", ops.to_float(x))


def exp(x: ExprLike) -> Expr:
    return ops.call("exp", x)


def sin(x: ExprLike) -> Expr:
    return ops.call("sin", x)


def tanh(x: ExprLike) -> Expr:
    return ops.call("tanh", x)


def sigmoid(x: ExprLike) -> Expr:
    return ops.call("sigmoid", x)


def cos(x: ExprLike) -> Expr:
    return ops.call("cos", x)


def log(x: ExprLike) -> Expr:
    """The natural logarithm."""
    return ops.call("log", x)


def erf(x: ExprLike) -> Expr:
    return ops.call("erf", x)


def rsqrt(x: ExprLike) -> Expr:
    """1 / sqrt(x), with each step rounded."""
    return 1 / sqrt(x)


def power(x: ExprLike, y: ExprLike) -> Expr:
    """x to the power y, as floats."""
    return ops.power(*map(ops.to_float, ops.unify(x, y)))


def fma(a: ExprLike, b: ExprLike, c: ExprLike) -> Expr:
    """a*b + c, as floats, with one rounding."""
    return ops.fma(a, b, c)
