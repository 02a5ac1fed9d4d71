"""Matrix products."""

from __future__ import annotations

from aliquot.ir.dtype import FLOAT64
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, const
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import require_rank, require_shape
from aliquot.onnx.operators.table import operator
from aliquot.resample.arguments import as_flag
from aliquot.te import Tensor
from aliquot.te.elementwise import broadcast
from aliquot.topi.products import multiply_matrices


@operator("MatMul")
def matmul(context: NodeContext, a: Tensor, b: Tensor) -> Tensor:
    return multiply_matrices(a, b, a.dtype, "matmul")


@operator("Gemm")
def gemm(
    context: NodeContext,
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    def scaled(value: Expr, factor: float) -> Expr:
        if factor == 1:
            return value
        return value * const(factor, value.dtype if value.dtype.is_float or factor.is_integer() else FLOAT64)

    require_rank(b, "b", 2, exactly=True)
    product = multiply_matrices(a, b, a.dtype, "matmul", as_flag(transA, "transA"), as_flag(transB, "transB"))
    if c is None or beta == 0:
        return broadcast(lambda ab: cast(scaled(ab, alpha), a.dtype), [product], "gemm")
    result = broadcast(lambda ab, c: cast(scaled(ab, alpha) + scaled(c, beta), a.dtype), [product, c], "gemm")
    require_shape(context, result, "c", product.shape)
    return result
