"""Operators that scale a tensor by statistics."""

from __future__ import annotations

import math
from collections.abc import Callable

from aliquot import te, topi
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import INT32
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, select
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import combine, in_type_of, require_rank, require_shape, widened
from aliquot.onnx.operators.reductions import global_average_pool
from aliquot.onnx.operators.shapes import flatten
from aliquot.onnx.operators.table import operator
from aliquot.resample.arguments import as_flag
from aliquot.te import Tensor
from aliquot.te.reduction import ReduceAxis
from aliquot.te.tensor import map_elements
from aliquot.topi.arguments import as_axis
from aliquot.topi.formulas import log
from aliquot.topi.reduction import reduce


@operator("BatchNormalization")
def batch_normalization(
    context: NodeContext,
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
    if training_mode or context.output_count > 1:
        raise ArgumentValueError("training_mode: got 1, expected 0; export the model for inference")
    require_rank(x, "x", 2)
    shape = x.shape[1:2] if as_flag(spatial, "spatial") else x.shape[1:]
    for argument, tensor in {"scale": scale, "bias": bias, "mean": mean, "variance": variance}.items():
        require_shape(context, tensor, argument, shape)

    def factor(*at: Expr) -> Expr:
        return widened(scale[at]) / te.sqrt(widened(variance[at]) + epsilon)

    factors = te.compute(shape, factor, "factors")

    def element(*at: Expr) -> Expr:
        channel = at[1 : 1 + len(shape)]
        return cast((widened(x[at]) - mean[channel]) * factors[channel] + bias[channel], x.dtype)

    return te.compute(x.shape, element, "batch_norm")


@operator("InstanceNormalization")
def instance_normalization(
    context: NodeContext, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    wide = _widened(x)
    centred = combine(context, Expr.__sub__, [wide, global_average_pool(context, wide)], "centred")
    variance = global_average_pool(context, map_elements(centred, lambda each: each * each))
    require_shape(context, scale, "scale", x.shape[1:2])
    require_shape(context, bias, "bias", x.shape[1:2])

    def element(n: Expr, c: Expr, *at: Expr) -> Expr:
        factor = scale[c] / te.sqrt(variance[(n, c, *[0] * len(at))] + epsilon)
        return cast(centred[(n, c, *at)] * factor + bias[c], x.dtype)

    return te.compute(x.shape, element, "instance_norm")


@operator("Softmax")
def softmax(context: NodeContext, data: Tensor, *, axis: int | None = None) -> Tensor:
    return _along(context, data, axis, topi.nn.softmax)


@operator("LogSoftmax")
def log_softmax(context: NodeContext, data: Tensor, *, axis: int | None = None) -> Tensor:
    def normalise(x: Tensor, dim: int) -> Tensor:
        shifted = combine(context, Expr.__sub__, [x, topi.max(x, dim, keepdims=True)], "shifted")
        excesses = reduce(shifted, dim, True, _excess, "excesses")
        return combine(context, Expr.__sub__, [shifted, map_elements(excesses, _log_of_one_plus)], "log_softmax")

    return _along(context, data, axis, normalise)


def _excess(shifted: Expr, axes: list[ReduceAxis]) -> Expr:
    """sum(exp(shifted)) - 1. The greatest element's 1 is kept apart, or it would swamp the others."""
    is_peak = shifted.equal(0)
    others, peaks = te.sum(select(is_peak, 0, te.exp(shifted)), axis=axes), te.sum(cast(is_peak, INT32), axis=axes)
    excess: Expr = others + (peaks - 1)
    return excess


def _log_of_one_plus(x: Expr) -> Expr:
    """The last factor makes up for the digits of x that the sum loses."""
    total = x + 1
    return select(total.equal(1), x, log(total, math.e) * (x / (total - 1)))


def _along(context: NodeContext, data: Tensor, axis: int | None, normalise: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Before opset 13, a softmax is over all the axes from `axis` on."""
    dim = as_axis((-1 if context.version >= 13 else 1) if axis is None else axis, data)
    if context.version >= 13 or dim == data.ndim - 1:
        result = normalise(_widened(data), dim)
    else:
        result = topi.reshape(normalise(flatten(context, _widened(data), axis=dim), 1), data.shape)
    return in_type_of(data, result)


def _widened(x: Tensor) -> Tensor:
    return map_elements(x, widened) if x.dtype.bits < 32 else x
