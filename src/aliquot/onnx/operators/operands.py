"""What many operators do with their operands: check them, broadcast them, and widen them for a sum."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from typing import TypeVar

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import FLOAT16, FLOAT32
from aliquot.ir.expr import ONE, ZERO, Expr
from aliquot.ir.ops import any_of, cast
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


def widened(value: Expr) -> Expr:
    """float16 has too few digits to be summed in."""
    return cast(value, FLOAT32) if value.dtype is FLOAT16 else value


def in_type_of(like: Tensor, x: Tensor) -> Tensor:
    """`x` converted, with no stage where there is nothing to convert."""
    return x if x.dtype is like.dtype else x.astype(like.dtype)


class Broadcast:
    """Shapes aligned at their last axes, as in NumPy. The call says whether a symbolic length is a repeated 1."""

    def __init__(self, context: NodeContext, *shapes: Sequence[Expr]) -> None:
        rank = max(map(len, shapes))
        message = f"got the shapes {' and '.join(str(list(shape)) for shape in shapes)}, expected equal lengths or 1"
        self.shape: list[Expr] = []
        self._repeated: list[set[Expr]] = []
        for lengths in zip(*([ONE] * (rank - len(shape)) + list(shape) for shape in shapes), strict=True):
            others = list(dict.fromkeys(length for length in lengths if length is not ONE))
            is_longer = any_of(length > 1 for length in others)
            ones = {each for each in others if len(others) > 1 and context.sizes.holds(each.equal(1) & is_longer)}
            whole = [length for length in others if length not in ones] or [ONE]
            plainest = min(whole, key=lambda length: (len(length.variables), length.depth))
            for length in whole:
                context.sizes.require(length.equal(plainest), message)
            self.shape.append(plainest)
            self._repeated.append({ONE, *ones})

    def indices(self, shape: Sequence[Expr], at: Sequence[Expr]) -> list[Expr]:
        """Where the element `at` of the result lies in an operand of this `shape`."""
        skipped = len(at) - len(shape)
        axes = zip(at[skipped:], shape, self._repeated[skipped:], strict=True)
        return [ZERO if length in repeated else index for index, length, repeated in axes]


def combine(context: NodeContext, formula: Callable[..., Expr], operands: Sequence[Tensor], name: str) -> Tensor:
    """`formula` of the operands' elements, broadcast."""
    common = Broadcast(context, *(each.buffer.shape for each in operands))

    def element(*at: Expr) -> Expr:
        return formula(*(each[common.indices(each.buffer.shape, at)] for each in operands))

    return te.compute(common.shape, element, name)
