"""Operators that scale a tensor by statistics."""

from __future__ import annotations

from collections.abc import Callable

from aliquot import topi
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import FLOAT32
from aliquot.ir.ops import cast
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import require_rank, require_shape
from aliquot.onnx.operators.shapes import flatten
from aliquot.onnx.operators.table import operator
from aliquot.resample.arguments import as_flag
from aliquot.te import Tensor
from aliquot.te.elementwise import broadcast
from aliquot.te.tensor import map_elements
from aliquot.topi.arguments import as_axis, as_integer
from aliquot.topi.formulas import widened
from aliquot.topi.nn.activations import softmax_with
from aliquot.topi.nn.normalisation import apply_statistics, standardise
from aliquot.topi.summation import sum_along
from aliquot.topi.transform import as_type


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
    """`x` normalised by the given statistics. `momentum` is unused, as it only updates them in training."""
    if training_mode or context.output_count > 1:
        raise ArgumentValueError("training_mode: got 1, expected 0; export the model for inference")
    require_rank(x, "x", 2)
    shape = x.shape[1:2] if as_flag(spatial, "spatial") else x.shape[1:]
    for argument, tensor in {"scale": scale, "bias": bias, "mean": mean, "variance": variance}.items():
        require_shape(context, tensor, argument, shape)
    return apply_statistics(x, scale, bias, mean, variance, epsilon)


@operator("InstanceNormalization")
def instance_normalization(
    context: NodeContext, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5
) -> Tensor:
    require_rank(x, "x", 3)
    require_shape(context, scale, "scale", x.shape[1:2])
    require_shape(context, bias, "bias", x.shape[1:2])
    return topi.nn.instance_norm(x, scale, bias, 1, range(2, x.ndim), epsilon)


@operator("GroupNormalization")
def group_normalization(
    context: NodeContext,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Tensor:
    """Standardises each group of channels."""
    require_rank(x, "x", 2)
    _require_float32_statistics(stash_type)
    channels, groups = x.buffer.shape[1], as_integer(num_groups, "num_groups", 1)
    context.sizes.require((channels % groups).equal(0), f"num_groups: got {groups}, expected a divisor of {channels}")
    require_shape(context, scale, "scale", [channels])
    require_shape(context, bias, "bias", [channels])
    return topi.nn.group_norm(x, scale, bias, groups, 1, range(2, x.ndim), epsilon)


@operator("LayerNormalization")
def layer_normalization(
    context: NodeContext,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Tensor]:
    """Standardises over all the axes from `axis` on. The other outputs are the mean and 1 / standard deviation."""
    _require_float32_statistics(stash_type)
    values, *statistics = standardise(x, range(as_axis(axis, x), x.ndim), epsilon)
    if bias is None:
        result = broadcast(lambda value, factor: cast(value * factor, x.dtype), [values, scale], "layer_norm")
    else:
        result = broadcast(
            lambda value, factor, offset: cast(value * factor + offset, x.dtype), [values, scale, bias], "layer_norm"
        )
    require_shape(context, result, "scale and bias", x.shape)
    return [result, *(each.astype(FLOAT32) for each in statistics)]


def _require_float32_statistics(stash_type: int) -> None:
    if stash_type != 1:
        raise ArgumentValueError(f"stash_type: got {stash_type}, expected 1, which is float32")


@operator("Softmax")
def softmax(context: NodeContext, data: Tensor, *, axis: int | None = None) -> Tensor:
    def normalise(x: Tensor, dim: int) -> Tensor:
        def add_up(powers: Tensor) -> Tensor:
            return sum_along(x.buffer.shape, [dim], powers, lambda total: cast(total, x.dtype), "T_softmax_expsum")

        return softmax_with(x, dim, add_up)

    return _along(context, data, axis, normalise)


@operator("LogSoftmax")
def log_softmax(context: NodeContext, data: Tensor, *, axis: int | None = None) -> Tensor:
    return _along(context, data, axis, topi.nn.log_softmax)


def _along(context: NodeContext, data: Tensor, axis: int | None, normalise: Callable[[Tensor, int], Tensor]) -> Tensor:
    """`normalise` applied along `axis`. Before opset 13, a softmax is over all the axes from `axis` on."""
    dim = as_axis((-1 if context.version >= 13 else 1) if axis is None else axis, data)
    if context.version >= 13 or dim == data.ndim - 1:
        result = normalise(_widened(data), dim)
    else:
        result = topi.reshape(normalise(flatten(context, _widened(data), axis=dim), 1), data.shape)
    return as_type(result, data.dtype)


def _widened(x: Tensor) -> Tensor:
    return map_elements(x, widened) if x.dtype.bits < 32 else x
