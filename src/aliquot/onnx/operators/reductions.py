"""Operators that reduce whole axes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from aliquot import te, topi
from aliquot.ir.dtype import INT64
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import require_rank
from aliquot.onnx.operators.table import Items, operator
from aliquot.resample.arguments import as_flag
from aliquot.te import Tensor
from aliquot.te.reduction import ReduceAxis
from aliquot.topi.arguments import as_axes
from aliquot.topi.formulas import widened
from aliquot.topi.reduction import mean, multiply_all, reduce
from aliquot.topi.summation import sum_along

Reduction: TypeAlias = Callable[[Tensor, Sequence[int], bool, str], Tensor]
"""Takes a tensor, the axes to reduce, whether to keep them, and the name of the stage."""


def _sum(x: Tensor, dims: Sequence[int], keep: bool, name: str) -> Tensor:
    return sum_along(x.buffer.shape, dims, x, lambda total: cast(total, x.dtype), name, keepdims=keep)


def _by(fold: Callable[[Expr, list[ReduceAxis]], Any]) -> Reduction:
    return lambda x, dims, keep, name: reduce(x, dims, keep, fold, name)


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceMax": _by(lambda element, axes: te.max(element, axis=axes)),
    "ReduceMean": mean,
    "ReduceMin": _by(lambda element, axes: te.min(element, axis=axes)),
    "ReduceProd": _by(lambda element, axes: cast(multiply_all(widened(element), axis=axes), element.dtype)),
    "ReduceSum": _sum,
}


def _register(name: str, reduction: Reduction) -> None:
    @operator(name)
    def write(
        context: NodeContext, data: Tensor, axes: Items = (), *, keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Tensor:
        dims = context.sizes.integers(axes, "axes")
        if not dims and (as_flag(noop_with_empty_axes, "noop_with_empty_axes") or data.ndim == 0):
            return data
        return reduction(
            data, as_axes(dims or range(data.ndim), data, "axes"), as_flag(keepdims, "keepdims"), name.lower()
        )


for _entry in _REDUCTIONS.items():
    _register(*_entry)


@operator("GlobalAveragePool")
def global_average_pool(context: NodeContext, x: Tensor) -> Tensor:
    require_rank(x, "x", 3)
    return mean(x, range(2, x.ndim), True, "global_average")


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
    keep, last = as_flag(keepdims, "keepdims"), as_flag(select_last_index, "select_last_index")
    return topi.argmin(data, axis, keep, last).astype(INT64)
