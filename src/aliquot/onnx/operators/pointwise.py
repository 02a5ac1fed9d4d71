"""Operators that compute each element from the same element of their inputs."""

from __future__ import annotations

import functools
from collections.abc import Callable

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir import ops
from aliquot.ir.dtype import FLOAT64
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, clamp, const, maximum, minimum, select
from aliquot.onnx.graph import element_type
from aliquot.onnx.operators.operands import combine, counted, only_element, require_rank, require_shape, widened
from aliquot.onnx.operators.table import Items, operator
from aliquot.onnx.site import Site
from aliquot.resample.arguments import as_flag
from aliquot.te import Tensor
from aliquot.te.elementwise import quotient

_LARGEST_EXPONENT = 64


def _like(x: Expr, number: float) -> Expr:
    return const(number, x.dtype)


def _hard_sigmoid(x: Expr, alpha: float, beta: float) -> Expr:
    return clamp(x * _like(x, alpha) + _like(x, beta), _like(x, 0), _like(x, 1))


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
    "Div": quotient,
    "Equal": lambda a, b: a.equal(b),
    "Exp": te.exp,
    "Floor": te.floor,
    "Greater": lambda a, b: a > b,
    "GreaterOrEqual": lambda a, b: a >= b,
    "HardSwish": lambda x: x * _hard_sigmoid(x, 1 / 6, 0.5),
    "IsNaN": lambda x: x.not_equal(x),
    "Less": lambda a, b: a < b,
    "LessOrEqual": lambda a, b: a <= b,
    "Max": lambda *values: functools.reduce(maximum, values),
    "Mean": lambda *terms: _total(*terms) / _like(terms[0], len(terms)),
    "Min": lambda *values: functools.reduce(minimum, values),
    "Mul": lambda a, b: a * b,
    "Neg": lambda x: -x,
    "Not": lambda x: ~x,
    "Or": lambda a, b: a | b,
    "PRelu": lambda x, slope: select(x < _like(x, 0), x * slope, x),
    "Reciprocal": lambda x: _like(x, 1) / x,
    "Relu": lambda x: maximum(x, _like(x, 0)),
    "Round": te.round,
    "Sigmoid": te.sigmoid,
    "Sign": lambda x: select(x > _like(x, 0), _like(x, 1), select(x < _like(x, 0), _like(x, -1), x)),
    "Sin": te.sin,
    "Sqrt": te.sqrt,
    "Sub": lambda a, b: a - b,
    "Sum": _total,
    "Tanh": te.tanh,
    "Where": select,
    "Xor": lambda a, b: a ^ b,
}
"""The operators that have no attributes."""


def _enter(name: str, formula: Callable[..., Expr]) -> None:
    @operator(name)
    def write(site: Site, *inputs: Tensor) -> Tensor:
        return combine(site, formula, inputs, name.lower())


for _entry in _FORMULAS.items():
    _enter(*_entry)


@operator("LeakyRelu")
def leaky_relu(site: Site, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return combine(site, lambda x: select(x < _like(x, 0), x * _like(x, alpha), x), [x], "leaky_relu")


@operator("Elu")
def elu(site: Site, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return combine(site, lambda x: select(x < _like(x, 0), (te.exp(x) - _like(x, 1)) * _like(x, alpha), x), [x], "elu")


@operator("HardSigmoid")
def hard_sigmoid(site: Site, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return combine(site, lambda x: _hard_sigmoid(x, alpha, beta), [x], "hard_sigmoid")


@operator("Clip")
def clip(site: Site, x: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None) -> Tensor:
    """Where the bounds cross, `max` wins."""

    def clipped(value: Expr) -> Expr:
        for bound, limit, argument in ((min, maximum, "min"), (max, minimum, "max")):
            if bound is not None:
                end = only_element(site, bound, argument) if isinstance(bound, Tensor) else _like(value, bound)
                value = limit(value, end)
        return value

    return combine(site, clipped, [x], "clip")


@operator("Mod")
def mod(site: Site, a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    if a.dtype.is_float:
        raise ArgumentValueError(f"got {a.dtype}, expected integers: the exact remainder of floats is not supported")
    if as_flag(fmod, "fmod"):
        return combine(site, lambda a, b: a - quotient(a, b) * b, [a, b], "mod")
    return combine(site, lambda a, b: a % b, [a, b], "mod")


@operator("Pow")
def power(site: Site, x: Tensor, exponent: Items) -> Tensor:
    """By multiplying, as the IR has no logarithm."""
    number = site.sizes.number(counted(exponent, 1, "exponent")[0], "exponent")
    least = -_LARGEST_EXPONENT if x.dtype.is_float else 0
    if not least <= number <= _LARGEST_EXPONENT or number % (0.5 if x.dtype.is_float else 1):
        kind = "a multiple of 0.5" if x.dtype.is_float else "an integer"
        raise ArgumentValueError(f"exponent: got {number}, expected {kind} from {least} to {_LARGEST_EXPONENT}")

    def raised(value: Expr) -> Expr:
        base = cast(value, FLOAT64) if value.dtype.is_float and number not in (0.5, 1, 2) else value
        factors = [base] * int(abs(number)) + ([te.sqrt(base)] if number % 1 else [])
        result = functools.reduce(Expr.__mul__, factors) if factors else _like(base, 1)
        return cast(_like(base, 1) / result if number < 0 else result, value.dtype)

    return combine(site, raised, [x], "pow")


@operator("Cast")
def convert(site: Site, x: Tensor | None, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor | None:
    """`saturate` and `round_mode` are for 8-bit floats, which `to` cannot be."""
    dtype = element_type(to, "to")
    return x if x is None or x.dtype is dtype else x.astype(dtype)


@operator("CastLike")
def convert_like(site: Site, x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return x if x.dtype is like.dtype else x.astype(like.dtype)


@operator("Identity")
def identity(site: Site, x: Tensor | None) -> Tensor | None:
    return x


@operator("Dropout")
def dropout(site: Site, x: Tensor, ratio: object = None, training_mode: Items = (), *, seed: int = 0) -> list[Tensor]:
    """Outside training nothing is dropped, whatever the `ratio` and the `seed`."""
    if any(site.sizes.integers(training_mode, "training_mode")):
        raise ArgumentValueError("training_mode: got True, expected False; export the model for inference")
    return [x, te.compute(x.shape, lambda *at: const(1, "bool" if site.version >= 10 else x.dtype), "mask")]


@operator("BatchNormalization")
def batch_normalization(
    site: Site,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    training_mode: int = 0,
) -> Tensor:
    """`momentum` only updates the statistics in training."""
    if training_mode or site.output_count > 1:
        raise ArgumentValueError("training_mode: got 1, expected 0; export the model for inference")
    require_rank(x, "x", 2)
    shape = x.shape[1:2] if as_flag(spatial, "spatial") else x.shape[1:]
    for argument, tensor in {"scale": scale, "bias": bias, "mean": mean, "variance": variance}.items():
        require_shape(site, tensor, argument, shape)

    def factor(*at: Expr) -> Expr:
        return widened(scale[at]) / te.sqrt(ops.operate("+", widened(variance[at]), epsilon))

    factors = te.compute(shape, factor, "factors")

    def element(*at: Expr) -> Expr:
        channel = at[1 : 1 + len(shape)]
        return cast((widened(x[at]) - mean[channel]) * factors[channel] + bias[channel], x.dtype)

    return te.compute(x.shape, element, "batch_norm")
