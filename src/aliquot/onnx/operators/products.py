"""Matrix products."""

from __future__ import annotations

from aliquot import te, topi
from aliquot.ir.dtype import FLOAT64
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, const
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import Broadcast, combine, require_rank, require_shape, widened
from aliquot.onnx.operators.table import operator
from aliquot.resample.arguments import as_flag
from aliquot.te import Tensor


@operator("MatMul")
def matmul(context: NodeContext, a: Tensor, b: Tensor) -> Tensor:
    """As NumPy's: a vector has no axis in the result, and the axes before the last two are broadcast."""
    require_rank(a, "a", 1)
    require_rank(b, "b", 1)
    left, right = a.buffer.shape, b.buffer.shape
    rows, columns = left[-2:-1], right[-1:] if b.ndim > 1 else ()
    inner = right[-2 if columns else -1]
    context.sizes.require(left[-1].equal(inner), f"got the shapes {list(left)} and {list(right)}, which do not chain")
    batch = Broadcast(context, left[:-2], right[:-2])
    rank, k = len(batch.shape), te.reduce_axis((0, inner), "k")

    def element(*at: Expr) -> Expr:
        row, column = at[rank : rank + len(rows)], at[rank + len(rows) :]
        first = a[(*batch.indices(left[:-2], at[:rank]), *row, k)]
        second = b[(*batch.indices(right[:-2], at[:rank]), k, *column)]
        return cast(te.sum(widened(first) * widened(second), axis=k), a.dtype)

    return te.compute((*batch.shape, *rows, *columns), element, "matmul")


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
    def swapped(tensor: Tensor, flag: int, argument: str) -> Tensor:
        if not as_flag(flag, argument) or tensor.ndim < 2:
            return tensor
        return topi.transpose(tensor, [*range(tensor.ndim - 2), -1, -2])

    def scaled(value: Expr, factor: float) -> Expr:
        if factor == 1:
            return value
        return value * const(factor, value.dtype if value.dtype.is_float or factor.is_integer() else FLOAT64)

    require_rank(b, "b", 2, exactly=True)
    product = matmul(context, swapped(a, transA, "transA"), swapped(b, transB, "transB"))
    if c is None or beta == 0:
        return combine(context, lambda ab: cast(scaled(ab, alpha), a.dtype), [product], "gemm")
    result = combine(context, lambda ab, c: cast(scaled(ab, alpha) + scaled(c, beta), a.dtype), [product, c], "gemm")
    require_shape(context, result, "c", product.shape)
    return result
