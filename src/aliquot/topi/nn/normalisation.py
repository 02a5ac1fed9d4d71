"""Operators that scale a tensor by its statistics. float16 is computed in float32."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Real
from typing import NamedTuple

from aliquot import te
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, product
from aliquot.te import Tensor
from aliquot.te.elementwise import broadcast
from aliquot.te.overriding import overridable
from aliquot.te.sizes import oracle
from aliquot.te.tensor import require
from aliquot.topi.arguments import as_axes, as_axis, as_float_tensor, as_integer
from aliquot.topi.formulas import widened
from aliquot.topi.reduction import mean
from aliquot.topi.summation import sum_along
from aliquot.topi.transform import reshape


class Standardised(NamedTuple):
    """A tensor less its mean, over its standard deviation; and those two, whose reduced axes have the length 1."""

    values: Tensor
    mean: Tensor
    inverse_deviation: Tensor


def standardise(x: Tensor, dims: Sequence[int], epsilon: float) -> Standardised:
    """`x` less its mean along `dims`, over its standard deviation.

    The variance is that of the centred values, which does not cancel as the mean of the squares would.
    """
    if not isinstance(epsilon, Real):
        raise ArgumentTypeError(f"epsilon: got {type(epsilon).__name__}, expected a number")
    dtype, count = widened(x[(0,) * x.ndim]).dtype, product(x.shape[dim] for dim in dims)
    centre = mean(x, dims, True, "mean", dtype)
    centred = broadcast(lambda a, b: widened(a) - b, [x, centre], "centred")

    def inverse(total: Expr) -> Expr:
        return te.rsqrt(cast(total / cast(count, total.dtype), dtype) + float(epsilon))

    factor = sum_along(
        x.buffer.shape, dims, lambda *at: centred[at] * centred[at], inverse, "inverse_deviation", keepdims=True
    )
    return Standardised(broadcast(Expr.__mul__, [centred, factor], "standardised"), centre, factor)


@overridable
def layer_norm(data: Tensor, gamma: Tensor, beta: Tensor | None, axis: Sequence[int], epsilon: float = 1e-5) -> Tensor:
    """`data` standardised over the axes `axis`, times `gamma`, plus `beta`. Those two lie along these axes."""
    dims = as_axes(axis, as_float_tensor(data, "data"))
    return _scaled(data, standardise(data, dims, epsilon).values, gamma, beta, dims, "T_layer_norm")


@overridable
def instance_norm(
    data: Tensor, gamma: Tensor, beta: Tensor | None, channel_axis: int, axis: Sequence[int], epsilon: float = 1e-5
) -> Tensor:
    """`data` standardised over the axes `axis`, times each channel's `gamma`, plus its `beta`."""
    dims, channel = as_axes(axis, as_float_tensor(data, "data")), as_axis(channel_axis, data, "channel_axis")
    return _scaled(data, standardise(data, dims, epsilon).values, gamma, beta, [channel], "T_instance_norm")


@overridable
def group_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor | None,
    num_groups: int,
    channel_axis: int,
    axes: Sequence[int],
    epsilon: float = 1e-5,
) -> Tensor:
    """`data` standardised over each group of channels and over `axes`, times each channel's `gamma`, plus `beta`."""
    dims, channel = as_axes(axes, as_float_tensor(data, "data"), "axes"), as_axis(channel_axis, data, "channel_axis")
    groups, channels = as_integer(num_groups, "num_groups", 1), data.buffer.shape[channel]
    if oracle().decide((channels % groups).equal(0)) is False:
        raise ArgumentValueError(f"num_groups: got {groups}, expected a divisor of the {channels} channels")
    grouped = reshape(data, (*data.shape[:channel], groups, channels // groups, *data.shape[channel + 1 :]))
    values = standardise(grouped, sorted({channel + 1, *(dim + (dim >= channel) for dim in dims)}), epsilon).values
    return _scaled(data, reshape(values, data.shape), gamma, beta, [channel], "T_group_norm")


def apply_statistics(
    x: Tensor, scale: Tensor, bias: Tensor, centre: Tensor, variance: Tensor, epsilon: float
) -> Tensor:
    """Batch normalisation. The four tensors have the shape of the first axes of `x` after the batch."""
    factors = broadcast(lambda a, b: widened(a) / te.sqrt(widened(b) + epsilon), [scale, variance], "factors")

    def element(*at: Expr) -> Expr:
        channel = at[1 : 1 + scale.ndim]
        return cast((widened(x[at]) - centre[channel]) * factors[channel] + bias[channel], x.dtype)

    return te.compute(x.shape, element, "batch_norm")


def _scaled(data: Tensor, values: Tensor, gamma: Tensor, beta: Tensor | None, dims: Sequence[int], name: str) -> Tensor:
    """`values` times `gamma` plus `beta`, which lie along `dims`, in the type of `data`."""
    expected, given = (
        [data.buffer.shape[dim] for dim in dims],
        {"gamma": gamma} | ({} if beta is None else {"beta": beta}),
    )
    mismatches = {}
    for argument, tensor in given.items():
        mismatches[argument] = (
            f"{argument}: got the shape {list(as_float_tensor(tensor, argument).shape)}, expected {expected}"
        )
        if tensor.ndim != len(dims):
            raise ArgumentValueError(mismatches[argument])

    def element(*at: Expr) -> Expr:
        place = [at[dim] for dim in dims]
        return cast(values[at] * gamma[place] if beta is None else values[at] * gamma[place] + beta[place], data.dtype)

    result = te.compute(data.shape, element, name)
    for argument, tensor in given.items():
        for length, wanted in zip(tensor.buffer.shape, expected, strict=True):
            require(result, length.equal(wanted), mismatches[argument])
    return result
