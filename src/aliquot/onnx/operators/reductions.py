"""Operators that reduce whole axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

from aliquot import te, topi
from aliquot.ir.dtype import INT64
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, product
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import require_rank, widened
from aliquot.onnx.operators.table import Items, operator
from aliquot.resample.arguments import as_flag
from aliquot.te import Tensor
from aliquot.te.elementwise import quotient
from aliquot.te.reduction import ReduceAxis
from aliquot.te.tensor import map_elements
from aliquot.topi.reduction import multiply_all, reduce

Fold: TypeAlias = Callable[[Expr, list[ReduceAxis]], Any]


def _mean(element: Expr, axes: list[ReduceAxis]) -> Expr:
    total = te.sum(widened(element), axis=axes)
    return cast(quotient(total, cast(product(axis.extent for axis in axes), total.dtype)), element.dtype)


_FOLDS: dict[str, Fold] = {
    "ReduceMax": lambda element, axes: te.max(element, axis=axes),
    "ReduceMean": _mean,
    "ReduceMin": lambda element, axes: te.min(element, axis=axes),
    "ReduceProd": lambda element, axes: cast(multiply_all(widened(element), axis=axes), element.dtype),
    "ReduceSum": lambda element, axes: cast(te.sum(widened(element), axis=axes), element.dtype),
}


def _enter(name: str, fold: Fold) -> None:
    @operator(name)
    def write(
        context: NodeContext, data: Tensor, axes: Items = (), *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        dims = context.sizes.integers(axes, "axes")
        if not dims and (as_flag(noop_with_empty_axes, "noop_with_empty_axes") or data.ndim == 0):
            return data
        return reduce(data, dims or None, as_flag(keepdims, "keepdims"), fold, name.lower())


for _entry in _FOLDS.items():
    _enter(*_entry)


@operator("GlobalAveragePool")
def global_average_pool(context: NodeContext, x: Tensor) -> Tensor:
    require_rank(x, "x", 3)
    return reduce(x, range(2, x.ndim), True, _mean, "global_average")


@operator("GlobalMaxPool")
def global_max_pool(context: NodeContext, x: Tensor) -> Tensor:
    require_rank(x, "x", 3)
    return topi.max(x, range(2, x.ndim), keepdims=True)


@operator("ArgMax")
def argmax(
    context: NodeContext, data: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Tensor:
    keep, last = as_flag(keepdims, "keepdims"), as_flag(select_last_index, "select_last_index")
    return topi.argmax(data, axis, keep, last).astype(INT64)


@operator("ArgMin")
def argmin(
    context: NodeContext, data: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0
) -> Tensor:
    flipped = map_elements(data, lambda x: -x if x.dtype.is_float else ~x)  # Negating the least integer would wrap.
    return argmax(context, flipped, axis=axis, keepdims=keepdims, select_last_index=select_last_index)
