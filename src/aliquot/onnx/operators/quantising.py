"""Operators that convert between floats and the integers that stand for them."""

from __future__ import annotations

from collections.abc import Callable

from aliquot import te
from aliquot.errors import ArgumentTypeError
from aliquot.ir.dtype import FLOAT64, INT32, UINT8, DType
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, ceil_div, const
from aliquot.onnx.context import NodeContext
from aliquot.onnx.graph import element_type
from aliquot.onnx.operators.operands import only_element, require_shape
from aliquot.onnx.operators.table import operator
from aliquot.te import Tensor
from aliquot.topi import formulas
from aliquot.topi.arguments import as_axis, as_integer


@operator("QuantizeLinear")
def quantize_linear(
    context: NodeContext,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    """round(x / scale) + zero_point, saturated. `saturate` is for 8-bit floats, which the output cannot be."""
    dtype = element_type(output_dtype, "output_dtype") if output_dtype else zero_point.dtype if zero_point else UINT8
    if not (dtype.is_integer and dtype.bits <= 16) or (zero_point and zero_point.dtype is not dtype):
        raise ArgumentTypeError(f"output_dtype: got {dtype}, expected 8 or 16 bits of integer, as the zero point has")
    working = FLOAT64 if INT32 in (x.dtype, scale.dtype) else scale.dtype
    if precision and not (working := element_type(precision, "precision")).is_float:
        raise ArgumentTypeError(f"precision: got {working}, expected a float type")

    def formula(value: Expr, step: Expr, zero: Expr) -> Expr:
        return formulas.quantize(cast(value, working), cast(step, working), zero)

    return _converted(context, formula, x, scale, zero_point, dtype, axis, block_size, "quantize")


@operator("DequantizeLinear")
def dequantize_linear(
    context: NodeContext,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = element_type(output_dtype, "output_dtype") if output_dtype else scale.dtype
    if not dtype.is_float:
        raise ArgumentTypeError(f"output_dtype: got {dtype}, expected a float type")

    def formula(value: Expr, step: Expr, zero: Expr) -> Expr:
        return cast(formulas.dequantize(value, step, zero), dtype)

    return _converted(context, formula, x, scale, zero_point, x.dtype, axis, block_size, "dequantize")


def _converted(
    context: NodeContext,
    formula: Callable[[Expr, Expr, Expr], Expr],
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None,
    integer: DType,
    axis: int,
    block_size: int,
    name: str,
) -> Tensor:
    """The stage that applies `formula` to each element of `x`, its scale and its zero point.

    A scale or a zero point is one number, or one for each position along `axis`, or one for each block along it.
    """

    def reader(tensor: Tensor, argument: str) -> Callable[[tuple[Expr, ...]], Expr]:
        if tensor.ndim <= 1 and all(context.sizes.holds(length.equal(1)) for length in tensor.buffer.shape):
            return lambda at: only_element(context, tensor, argument)
        dim = as_axis(axis, x)
        if not as_integer(block_size, "block_size", 0):
            require_shape(context, tensor, argument, [x.shape[dim]])
            return lambda at: tensor[at[dim]]
        require_shape(
            context, tensor, argument, [*x.shape[:dim], ceil_div(x.shape[dim], block_size), *x.shape[dim + 1 :]]
        )
        return lambda at: tensor[(*at[:dim], at[dim] // block_size, *at[dim + 1 :])]

    step, zero = (
        reader(scale, "scale"),
        reader(zero_point, "zero_point") if zero_point else lambda at: const(0, integer),
    )
    return te.compute(x.shape, lambda *at: formula(x[at], step(at), zero(at)), name)
