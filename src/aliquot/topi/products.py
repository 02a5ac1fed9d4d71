"""Matrix products. Floats are summed by the rule of `summation`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import DType, promote
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast
from aliquot.resample.arguments import as_flag
from aliquot.te import Tensor
from aliquot.te.elementwise import Broadcast, broadcast
from aliquot.te.overriding import overridable
from aliquot.te.scalar import element_type
from aliquot.te.sizes import Oracle, oracle
from aliquot.te.tensor import as_tensor, require
from aliquot.topi.formulas import widened
from aliquot.topi.summation import sum_along, sum_of_products
from aliquot.topi.transform import as_type


@overridable
def matmul(a: Tensor, b: Tensor, transp_a: bool = False, transp_b: bool = False) -> Tensor:
    """NumPy's matrix product: a vector has no axis in the result, and the axes before the last two are broadcast."""
    dtype = promote(as_tensor(a, "a").dtype, as_tensor(b, "b").dtype)
    return multiply_matrices(a, b, dtype, "T_matmul", as_flag(transp_a, "transp_a"), as_flag(transp_b, "transp_b"))


@overridable
def dense(data: Tensor, weight: Tensor, bias: Tensor | None = None, out_dtype: Any = None) -> Tensor:
    """`data` [..., k] times the transpose of `weight` [n, k], plus `bias` [n]; multiplied and summed in `out_dtype`."""
    if as_tensor(weight, "weight").ndim != 2:
        raise ArgumentValueError(f"weight: got the shape {list(weight.shape)}, expected [outputs, inputs]")
    dtype = as_tensor(data, "data").dtype if out_dtype is None else element_type(out_dtype, "out_dtype")
    result = multiply_matrices(data, weight, dtype, "T_matmul_NT", False, True)
    if bias is None:
        return result
    return broadcast(lambda total, offset: total + cast(offset, dtype), [result, as_tensor(bias, "bias")], "T_bias")


def multiply_matrices(
    a: Tensor, b: Tensor, dtype: DType, name: str, transp_a: bool = False, transp_b: bool = False
) -> Tensor:
    """`matmul` with the elements converted to `dtype`."""

    def swapped(items: Sequence[Expr], flag: bool) -> tuple[Expr, ...]:
        return (*items[:-2], *(items[-2:][::-1] if flag else items[-2:]))

    def mismatch(sizes: Oracle) -> str:
        return (
            f"matmul: got the shapes {sizes.show(left)} and {sizes.show(right)}, which do not chain; "
            "expected (..., n, k) and (..., k, m), or a vector of k for either"
        )

    left, right = swapped(a.buffer.shape, transp_a), swapped(b.buffer.shape, transp_b)
    if not left or not right or not oracle().suppose(left[-1].equal(right[-2:][0]), True):
        raise ArgumentValueError(mismatch(oracle()))
    depth = min(left[-1], right[-2:][0], key=lambda length: len(length.variables))
    batch, rows, columns = Broadcast("matmul", left[:-2], right[:-2]), left[-2:-1], right[-1:] if b.ndim > 1 else ()
    rank, shape = len(batch.shape), (*batch.shape, *rows, *columns)

    def factors(at: Sequence[Expr], k: Expr) -> tuple[Expr, Expr]:
        row, column = at[rank : rank + len(rows)], at[rank + len(rows) :]
        first = a[swapped((*batch.indices(left[:-2], at[:rank]), *row, k), transp_a)]
        second = b[swapped((*batch.indices(right[:-2], at[:rank]), k, *column), transp_b)]
        return widened(cast(first, dtype)), widened(cast(second, dtype))

    if columns or not dtype.is_float:
        sums = te.compute(shape, lambda *at: sum_of_products(lambda k: factors(at, k), [depth]), name)
    else:  # Each result is a sum along a row.
        sums = sum_along(
            (*shape, depth),
            [len(shape)],
            lambda *at: Expr.__mul__(*factors(at[:-1], at[-1])),
            lambda total: cast(total, dtype),
            name,
        )
    require(sums, left[-1].equal(right[-2:][0]), mismatch(Oracle()))
    return as_type(batch.checked(sums), dtype, f"{name}_rounded")
