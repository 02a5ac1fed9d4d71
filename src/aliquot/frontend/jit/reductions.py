"""NumPy's reductions, and its matrix product."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.frontend.jit import ufuncs
from aliquot.frontend.jit.operands import (
    Operand,
    as_axes,
    as_axis,
    as_tensor,
    broadcast_shape,
    element,
    fitted,
    result_type,
    same_length,
)
from aliquot.frontend.jit.scalar import as_length
from aliquot.frontend.jit.tracer import example_shape, holds, unsupported
from aliquot.ir.dtype import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, UINT8, UINT64, DType, as_dtype
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, const, product
from aliquot.te import Tensor
from aliquot.te.reduction import ReduceAxis
from aliquot.te.tensor import map_elements
from aliquot.topi import reduction

_MOST_FLOAT32_TERMS = 64
"""A longer sum is kept in float64. Terms are added in order, so the error would grow faster than NumPy's."""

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


def _total(value: Expr, axes: list[ReduceAxis]) -> Expr:
    """The sum, in a type at least as wide as that of its terms."""
    if value.dtype in (FLOAT16, FLOAT32):
        is_short = holds(product(axis.extent for axis in axes) <= _MOST_FLOAT32_TERMS)
        value = cast(value, FLOAT32 if is_short else FLOAT64)
    return _fold(te.max if value.dtype is BOOL else te.sum, value, axes)


def _widened(x: Tensor, dtype: Any) -> DType:
    if dtype is not None:
        return as_dtype(dtype)
    return x.dtype if x.dtype.is_float else UINT64 if x.dtype.numpy.kind == "u" else INT64


def sum_(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Tensor:
    x = as_tensor(a)
    wide = _widened(x, dtype)
    return _reduce(x, axis, keepdims, lambda value, axes: cast(_total(cast(value, wide), axes), wide), "sum")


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

    def average(value: Expr, axes: list[ReduceAxis]) -> Expr:
        total = _total(cast(value, terms), axes)
        total = total if total.dtype.is_float else cast(total, FLOAT64)
        return cast(total / cast(_count(x, axis), total.dtype), result)

    return _reduce(x, axis, keepdims, average, "mean")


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
    x = as_tensor(a)
    if not x.ndim:
        return map_elements(x, lambda _: const(0, INT64))
    ordered = x.astype(UINT8) if x.dtype is BOOL else x
    found = reduction.argmax(ordered, None if axis is None else as_axis(axis, x.ndim), bool(keepdims))
    return ufuncs.astype(found, INT64)


def argmin(a: Any, axis: Any = None, *, keepdims: Any = False) -> Operand:
    reversed_order = map_elements(as_tensor(a), lambda value: -value if value.dtype.is_float else ~value)
    return argmax(reversed_order, axis, keepdims=keepdims)


def matmul(first: Any, second: Any) -> Tensor:
    a, b = as_tensor(first), as_tensor(second)
    a_shape, b_shape, dtype = a.buffer.shape, b.buffer.shape, result_type(a, b)
    depth = same_length(a_shape[-1], b_shape[-2:][0]) if a_shape and b_shape else None
    if depth is None:
        raise ArgumentValueError(
            f"matmul: got the shapes {example_shape(a_shape)} and {example_shape(b_shape)}, expected (..., n, k) and "
            "(..., k, m), or a vector of k for either"
        )
    batch = broadcast_shape([a_shape[:-2], b_shape[:-2]], "matmul")
    rows, columns = a_shape[-2:-1], b_shape[-1:] if b.ndim > 1 else ()
    left, right = fitted(a, (*batch, *a_shape[-2:])), fitted(b, (*batch, *b_shape[-2:]))
    k = te.reduce_axis((0, depth), "k")

    def value(*at: Expr) -> Expr:
        outer, row, column = at[: len(batch)], at[len(batch) :][: len(rows)], at[len(batch) + len(rows) :]
        term = ufuncs.FORMULAS["multiply"](
            element(left, (*outer, *row, k), dtype), element(right, (*outer, k, *column), dtype)
        )
        return cast(_total(term, [k]), dtype)

    return te.compute((*batch, *rows, *columns), value, "matmul")


def dot(a: Any, b: Any) -> Operand:
    x, y = as_tensor(a), as_tensor(b)
    if not x.ndim or not y.ndim:
        return ufuncs.apply(np.multiply, [x, y])
    if y.ndim > 2:
        raise unsupported("np.dot with more than two axes on the right", "use np.matmul")
    return matmul(x, y)
