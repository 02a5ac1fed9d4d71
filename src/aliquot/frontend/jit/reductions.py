"""NumPy's reductions, and its matrix product."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from aliquot import te, topi
from aliquot.frontend.jit import ufuncs
from aliquot.frontend.jit.operands import (
    Operand,
    as_axes,
    as_axis,
    as_tensor,
    result_type,
)
from aliquot.frontend.jit.scalar import as_length
from aliquot.frontend.jit.tracer import unsupported
from aliquot.ir.dtype import BOOL, FLOAT64, INT64, UINT8, UINT64, DType, as_dtype
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, const, product
from aliquot.te import Tensor
from aliquot.te.reduction import ReduceAxis
from aliquot.te.tensor import map_elements
from aliquot.topi import reduction
from aliquot.topi.products import multiply_matrices
from aliquot.topi.summation import sum_along

_Fold = Callable[[Expr, list[ReduceAxis]], Expr]


def _reduce(x: Tensor, axis: Any, keepdims: Any, fold: _Fold, name: str) -> Tensor:
    if not (dims := as_axes(axis, x.ndim)):
        return map_elements(x, lambda value: fold(value, []))
    return reduction.reduce(x, dims, bool(keepdims), fold, name)


def _count(x: Tensor, axis: Any) -> Expr:
    return product(x.shape[dim] for dim in as_axes(axis, x.ndim))


def _fold(reducer: Any, value: Expr, axes: list[ReduceAxis]) -> Expr:
    if value.dtype is BOOL and axes:
        return cast(_fold(reducer, cast(value, UINT8), axes), BOOL)
    result: Expr = reducer(value, axis=axes) if axes else value
    return result


def _total(x: Tensor, axis: Any, keepdims: Any, terms: DType, finish: Callable[[Expr], Expr], name: str) -> Tensor:
    """`finish` of the sum of the elements as `terms`. That of bools is whether any is true."""
    if terms is BOOL:
        return _reduce(x, axis, keepdims, lambda value, axes: finish(_fold(te.max, cast(value, BOOL), axes)), name)
    dims = as_axes(axis, x.ndim)
    return sum_along(x.buffer.shape, dims, lambda *at: cast(x[at], terms), finish, name, keepdims=bool(keepdims))


def _widened(x: Tensor, dtype: Any) -> DType:
    if dtype is not None:
        return as_dtype(dtype)
    return x.dtype if x.dtype.is_float else UINT64 if x.dtype.numpy.kind == "u" else INT64


def sum_(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Tensor:
    x = as_tensor(a)
    wide = _widened(x, dtype)
    return _total(x, axis, keepdims, wide, lambda total: cast(total, wide), "sum")


def prod(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Tensor:
    x = as_tensor(a)
    wide = _widened(x, dtype)
    return _reduce(
        x, axis, keepdims, lambda value, axes: _fold(reduction.multiply_all, cast(value, wide), axes), "prod"
    )


def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Tensor:
    x = as_tensor(a)
    result = as_dtype(dtype) if dtype is not None else x.dtype if x.dtype.is_float else FLOAT64
    # Narrow integers add up exactly, and faster, as integers.
    terms = INT64 if result is FLOAT64 and not x.dtype.is_float and x.dtype.bits <= 16 else result

    def average(total: Expr) -> Expr:
        total = total if total.dtype.is_float else cast(total, FLOAT64)
        return cast(total / cast(_count(x, axis), total.dtype), result)

    return _total(x, axis, keepdims, terms, average, "mean")


def var(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Operand:
    x = as_tensor(a)
    squares = ufuncs.apply(np.square, [ufuncs.apply(np.subtract, [x, mean(x, axis, dtype, keepdims=True)])])
    average, count = mean(squares, axis, dtype, keepdims=keepdims), as_length(_count(x, axis))
    if not ddof:
        return average
    return ufuncs.apply(np.multiply, [average, ufuncs.astype(np.divide(count, max(count - ddof, 0)), average.dtype)])


def std(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Operand:
    return ufuncs.apply(np.sqrt, [var(a, axis, dtype, ddof=ddof, keepdims=keepdims)])


def min_(a: Any, axis: Any = None, *, keepdims: Any = False) -> Tensor:
    return _reduce(as_tensor(a), axis, keepdims, lambda value, axes: _fold(te.min, value, axes), "min")


def max_(a: Any, axis: Any = None, *, keepdims: Any = False) -> Tensor:
    return _reduce(as_tensor(a), axis, keepdims, lambda value, axes: _fold(te.max, value, axes), "max")


def all_(a: Any, axis: Any = None, *, keepdims: Any = False) -> Tensor:
    return _reduce(as_tensor(a), axis, keepdims, lambda value, axes: _fold(te.min, cast(value, BOOL), axes), "all")


def any_(a: Any, axis: Any = None, *, keepdims: Any = False) -> Tensor:
    return _reduce(as_tensor(a), axis, keepdims, lambda value, axes: _fold(te.max, cast(value, BOOL), axes), "any")


def argmax(a: Any, axis: Any = None, *, keepdims: Any = False) -> Operand:
    return _position(topi.argmax, as_tensor(a), axis, keepdims)


def argmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Operand:
    return _position(topi.argmin, as_tensor(a), axis, keepdims)


def _position(find: Callable[..., Tensor], x: Tensor, axis: Any, keepdims: Any) -> Operand:
    if not x.ndim:
        return map_elements(x, lambda _: const(0, INT64))
    ordered = x.astype(UINT8) if x.dtype is BOOL else x
    return ufuncs.astype(find(ordered, None if axis is None else as_axis(axis, x.ndim), bool(keepdims)), INT64)


def matmul(first: Any, second: Any) -> Tensor:
    a, b = as_tensor(first), as_tensor(second)
    return multiply_matrices(a, b, result_type(a, b), "matmul")


def dot(a: Any, b: Any) -> Operand:
    x, y = as_tensor(a), as_tensor(b)
    if not x.ndim or not y.ndim:
        return ufuncs.apply(np.multiply, [x, y])
    if y.ndim > 2:
        raise unsupported("np.dot with more than two axes on the right", "use np.matmul")
    return matmul(x, y)
