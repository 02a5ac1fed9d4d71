"""The scalar functions of TVMScript, by their names after `T.`."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError
from aliquot.ir import ops
from aliquot.ir.combiners import combine
from aliquot.ir.dtype import INDEX, INT32, INT64, DType
from aliquot.ir.expr import Const, Expr, ExprLike, Unary, Var
from aliquot.ir.truncation import truncated_division
from aliquot.script.formulas import FORMULAS, copysign
from aliquot.te import scalar

TYPES = {str(dtype): dtype for dtype in DType if dtype is not INDEX}


def index_variable(name: str, declared: DType, *, is_size: bool = False) -> Var:
    var = Var(name, INDEX, "size" if is_size else "local")
    vars(var).update(declared=declared)
    return var


def declared_type(*values: object) -> DType:
    """The type that TVM gives an index which is made of these."""
    is_wide = any(isinstance(value, Expr) and ops.as_data(value).dtype is INT64 for value in values)
    return INT64 if is_wide else INT32


def beside_indices(*values: Any) -> list[Any]:
    """TVM writes the constants of an index with a type, as in `i + T.int64(1)`. Such a sum is still an index."""
    indices = [value for value in values if isinstance(value, Expr) and value.dtype is INDEX]
    absorbed = {INT32, declared_type(*indices)} if indices else set()
    return [int(value) if isinstance(value, Const) and value.dtype in absorbed else value for value in values]


def operate(op: str, a: ExprLike, b: ExprLike) -> Expr:
    return ops.operate(op, *beside_indices(a, b))


def as_type(dtype: object) -> DType:
    """The type for one of TVM's names, or for a NumPy type. NumPy's other names, such as "float", would mislead."""
    if isinstance(dtype, type | np.dtype):
        return scalar.element_type(dtype)
    if not isinstance(dtype, str) or dtype not in TYPES:
        raise ArgumentTypeError(f"dtype: got {dtype!r}, expected one of {', '.join(TYPES)}")
    return TYPES[dtype]


def convert(value: ExprLike, dtype: object) -> Expr:
    known = as_type(dtype)
    if isinstance(value, float | int) and known.is_float:
        return ops.const(value, known)
    return ops.cast(ops.as_expr(value, INT32) if known.is_integer else value, known)


def _literal(dtype: DType, value: ExprLike | str) -> Expr:
    """`T.float32(1.5)`, `T.float32("-inf")`, or a conversion."""
    if isinstance(value, str) and dtype.is_float and value in ("inf", "-inf", "nan"):
        value = float(value)
    if isinstance(value, str):
        raise ArgumentTypeError(f"got {value!r}, expected a number")
    return scalar.const(value, dtype) if isinstance(value, int | float) else convert(value, dtype)


def _reinterpret(dtype: object, value: ExprLike) -> Expr:
    known, bits = as_type(dtype), scalar.as_element(value)
    if known.bits != bits.dtype.bits or "bool" in (known, bits.dtype):
        raise ArgumentTypeError(f"a {bits.dtype} cannot be read as a {known}; choose a number type of the same width")
    return ops.reinterpret(bits, known)


def _truncated(a: ExprLike, b: ExprLike) -> tuple[Expr, Expr]:
    return truncated_division(*beside_indices(a, b))


def _divide(a: ExprLike, b: ExprLike) -> Expr:
    return operate("/", a, b) if ops.unify(a, b)[0].dtype.is_float else _truncated(a, b)[0]


def _select(condition: ExprLike, a: ExprLike, b: ExprLike) -> Expr:
    return ops.select(condition, *beside_indices(a, b))


def _is_infinite(x: ExprLike) -> Expr:
    return abs(ops.to_float(x)).equal(math.inf)


def _next_power_of_two(x: ExprLike) -> Expr:
    return Unary("next_power_of_two", ops.as_index(x))


def _unary(function: str) -> Callable[[ExprLike], Expr]:
    return lambda x: ops.call(function, x)


def _in_any_order(operation: str) -> Callable[[ExprLike, ExprLike], Expr]:
    return lambda a, b: combine(operation, *ops.unify(a, b))


_OPERATORS = {
    "+": ["Add"], "-": ["Sub"], "*": ["Mul"], "//": ["floordiv", "FloorDiv"], "%": ["floormod", "FloorMod"],
    "min": ["min", "Min"], "max": ["max", "Max"], "&": ["bitwise_and"], "|": ["bitwise_or"], "^": ["bitwise_xor"],
    "<<": ["shift_left"], ">>": ["shift_right"], "<": ["LT"], "<=": ["LE"], "==": ["EQ"], "!=": ["NE"],
    "rounddiv": ["rounddiv"],
}  # fmt: skip

FUNCTIONS: dict[str, Callable[..., Expr]] = {
    **{name: functools.partial(_literal, dtype) for name, dtype in TYPES.items()},
    **{name: functools.partial(operate, op) for op, names in _OPERATORS.items() for name in names},
    **{name: _unary(name) for name in ("exp", "log", "log2", "log10", "sin", "cos", "tanh", "sigmoid", "erf")},
    **{name: getattr(scalar, name) for name in ("floor", "ceil", "round", "abs", "sqrt", "rsqrt", "fma")},
    **FORMULAS,
    "copysign": copysign,
    "GT": lambda a, b: operate("<", b, a),
    "GE": lambda a, b: operate("<=", b, a),
    "And": lambda a, b: ops.all_of([a, b]),
    "Or": lambda a, b: ops.any_of([a, b]),
    "Not": lambda a: ~ops.cast(a, "bool"),
    "bitwise_not": lambda a: ~ops.as_expr(a),
    "Div": _divide,
    "truncdiv": lambda a, b: _truncated(a, b)[0],
    "truncmod": lambda a, b: _truncated(a, b)[1],
    "Mod": lambda a, b: _truncated(a, b)[1],
    "ceildiv": lambda a, b: operate("//", operate("+", a, b - 1), b),
    "Select": _select,
    "if_then_else": _select,
    "likely": lambda condition: ops.cast(condition, "bool"),
    "Cast": lambda dtype, value: convert(value, dtype),
    "cast": convert,
    "IntImm": lambda dtype, value: _literal(as_type(dtype), value),
    "FloatImm": lambda dtype, value: _literal(as_type(dtype), value),
    "reinterpret": _reinterpret,
    "min_value": lambda dtype: scalar.min_value(as_type(dtype)),
    "max_value": lambda dtype: scalar.max_value(as_type(dtype)),
    "infinity": lambda dtype: _literal(as_type(dtype), math.inf),
    "fabs": scalar.abs,
    "nearbyint": scalar.round,
    "trunc": lambda x: ops.rounded("trunc", x),
    "pow": scalar.power,
    "isnan": lambda x: ops.as_expr(x).not_equal(x),
    "isinf": _is_infinite,
    "isfinite": lambda x: abs(ops.to_float(x)) < math.inf,
    # TVM lacks these, and `rounddiv` above.
    "minimum": _in_any_order("min"),
    "maximum": _in_any_order("max"),
    "libm_sin": _unary("libm.sin"),
    "libm_cos": _unary("libm.cos"),
    "next_power_of_two": _next_power_of_two,
}
