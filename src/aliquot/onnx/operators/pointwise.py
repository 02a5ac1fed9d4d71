"""Operators that compute each element from the same element of their inputs."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir import ops
from aliquot.ir.dtype import FLOAT64
from aliquot.ir.expr import Expr
from aliquot.ir.ops import any_of, const, maximum, minimum, select
from aliquot.onnx.context import NodeContext
from aliquot.onnx.graph import element_type
from aliquot.onnx.operators.operands import only_element
from aliquot.onnx.operators.table import Items, operator
from aliquot.resample.arguments import as_flag, one_of
from aliquot.te import Tensor
from aliquot.te.elementwise import broadcast, quotient
from aliquot.topi import formulas
from aliquot.topi.transform import as_type


def _like(x: Expr, number: float) -> Expr:
    return const(number, x.dtype)


def _total(*terms: Expr) -> Expr:
    return functools.reduce(Expr.__add__, terms)


_FORMULAS: dict[str, Callable[..., Expr]] = {
    "Abs": abs,
    "Add": lambda a, b: a + b,
    "And": lambda a, b: a & b,
    "BitwiseAnd": lambda a, b: a & b,
    "BitwiseNot": lambda x: ~x,
    "BitwiseOr": lambda a, b: a | b,
    "BitwiseXor": lambda a, b: a ^ b,
    "Ceil": te.ceil,
    "Cos": te.cos,
    "Div": quotient,
    "Equal": lambda a, b: a.equal(b),
    "Erf": te.erf,
    "Exp": te.exp,
    "Floor": te.floor,
    "Greater": lambda a, b: a > b,
    "GreaterOrEqual": lambda a, b: a >= b,
    "HardSwish": lambda x: x * formulas.hard_sigmoid(x),
    "IsNaN": formulas.is_nan,
    "Less": lambda a, b: a < b,
    "LessOrEqual": lambda a, b: a <= b,
    "Log": te.log,
    "Max": lambda *values: functools.reduce(maximum, values),
    "Mean": lambda *terms: _total(*terms) / _like(terms[0], len(terms)),
    "Min": lambda *values: functools.reduce(minimum, values),
    "Mul": lambda a, b: a * b,
    "Neg": lambda x: -x,
    "Not": lambda x: ~x,
    "Or": lambda a, b: a | b,
    "PRelu": formulas.leaky_relu,
    "Reciprocal": lambda x: _like(x, 1) / x,
    "Relu": lambda x: maximum(x, _like(x, 0)),
    "Round": te.round,
    "Sigmoid": te.sigmoid,
    "Sign": formulas.sign,
    "Sin": te.sin,
    "Sqrt": te.sqrt,
    "Sub": lambda a, b: a - b,
    "Sum": _total,
    "Tanh": te.tanh,
    "Where": select,
    "Xor": lambda a, b: a ^ b,
}
"""The operators that have no attributes."""


def _register(name: str, formula: Callable[..., Expr]) -> None:
    @operator(name)
    def write(context: NodeContext, *inputs: Tensor) -> Tensor:
        return broadcast(formula, inputs, name.lower())


for _entry in _FORMULAS.items():
    _register(*_entry)


@operator("LeakyRelu")
def leaky_relu(context: NodeContext, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return broadcast(lambda x: formulas.leaky_relu(x, alpha), [x], "leaky_relu")


@operator("Elu")
def elu(context: NodeContext, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return broadcast(lambda x: formulas.elu(x, alpha), [x], "elu")


@operator("HardSigmoid")
def hard_sigmoid(context: NodeContext, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return broadcast(lambda x: formulas.hard_sigmoid(x, alpha, beta), [x], "hard_sigmoid")


@operator("Gelu")
def gelu(context: NodeContext, x: Tensor, *, approximate: str = "none") -> Tensor:
    by_tanh = one_of(approximate, ("none", "tanh"), "approximate") == "tanh"
    return broadcast(lambda x: formulas.gelu(x, by_tanh=by_tanh), [x], "gelu")


@operator("Clip")
def clip(
    context: NodeContext, x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Tensor:
    """`x` limited to `min..max`. Where the bounds cross, `max` wins."""

    def clipped(value: Expr) -> Expr:
        for bound, limit, argument in ((min, maximum, "min"), (max, minimum, "max")):
            if bound is not None:
                end = only_element(context, bound, argument) if isinstance(bound, Tensor) else _like(value, bound)
                value = limit(value, end)
        return value

    return broadcast(clipped, [x], "clip")


@operator("Mod")
def mod(context: NodeContext, a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    """The remainder of `a / b`. It has the sign of `b`, or with `fmod` that of `a`."""
    return broadcast(
        formulas.fmod if as_flag(fmod, "fmod") else lambda a, b: formulas.divmod_of(a, b)[1], [a, b], "mod"
    )


@operator("Pow")
def power(context: NodeContext, x: Tensor, y: Tensor) -> Tensor:
    fixed = y.buffer.data.item() if y.buffer.data is not None and y.buffer.data.size == 1 else None
    if not x.dtype.is_float and (fixed is None or not 0 <= fixed < 64 or fixed % 1):
        raise ArgumentValueError(f"y: expected one constant whole number from 0 to 63, as x is {x.dtype}")

    def raised(base: Expr, exponent: Expr) -> Expr:
        return ops.power(base, exponent if fixed is None else const(fixed, FLOAT64))

    return broadcast(raised, [x, y], "pow")


@operator("BitShift")
def bit_shift(context: NodeContext, x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    is_left = one_of(direction, ("LEFT", "RIGHT"), "direction") == "LEFT"
    return broadcast(formulas.left_shift if is_left else formulas.right_shift, [x, y], "shift")


@operator("IsInf")
def is_inf(context: NodeContext, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    sought = [-math.inf] * bool(detect_negative) + [math.inf] * bool(detect_positive)
    return broadcast(lambda x: any_of(x.equal(_like(x, each)) for each in sought), [x], "is_inf")


@operator("Cast")
def convert(
    context: NodeContext, x: Tensor | None, *, to: int, saturate: int = 1, round_mode: str = "up"
) -> Tensor | None:
    """`x` converted to the type `to`. `saturate` and `round_mode` are for 8-bit floats, which `to` cannot be."""
    dtype = element_type(to, "to")
    return x if x is None or x.dtype is dtype else x.astype(dtype)


@operator("CastLike")
def convert_like(context: NodeContext, x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return as_type(x, like.dtype)


@operator("Identity")
def identity(context: NodeContext, x: Tensor | None) -> Tensor | None:
    return x


@operator("Dropout")
def dropout(
    context: NodeContext, x: Tensor, ratio: object = None, training_mode: Items = (), *, seed: int = 0
) -> list[Tensor]:
    """`x` itself, and a mask of ones. Outside training nothing is dropped, whatever the `ratio` and the `seed`."""
    if any(context.sizes.integers(training_mode, "training_mode")):
        raise ArgumentValueError("training_mode: got True, expected False; export the model for inference")
    return [x, te.compute(x.shape, lambda *at: const(1, "bool" if context.version >= 10 else x.dtype), "mask")]
