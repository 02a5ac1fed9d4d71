"""What many operators do with their operands: check their counts, ranks and shapes."""

from __future__ import annotations

from collections.abc import Sequence, Sized
from typing import TypeVar

from aliquot.errors import ArgumentValueError
from aliquot.ir.expr import Expr
from aliquot.onnx.context import NodeContext
from aliquot.te import Tensor

_Sized = TypeVar("_Sized", bound=Sized)


def counted(items: _Sized, count: int, argument: str) -> _Sized:
    if len(items) != count:
        raise ArgumentValueError(f"{argument}: got {items}, expected {count} number{'s' * (count != 1)}")
    return items


def require_rank(tensor: Tensor, argument: str, least: int, *, exactly: bool = False) -> None:
    if tensor.ndim < least or (exactly and tensor.ndim > least):
        expected = f"{'' if exactly else 'at least '}{least} axes"
        raise ArgumentValueError(f"{argument}: got the shape {list(tensor.shape)}, expected {expected}")


def require_shape(context: NodeContext, tensor: Tensor, argument: str, shape: Sequence[Expr | int]) -> None:
    require_rank(tensor, argument, len(shape), exactly=True)
    for length, expected in zip(tensor.buffer.shape, shape, strict=True):
        message = f"{argument}: got the shape {list(tensor.shape)}, expected {list(shape)}"
        context.sizes.require(length.equal(expected), message)


def only_element(context: NodeContext, tensor: Tensor, argument: str) -> Expr:
    require_shape(context, tensor, argument, [1] * tensor.ndim)
    return tensor[(0,) * tensor.ndim]
