"""What operations take: a tensor or a scalar, made from whatever the user passed, and broadcast as in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from aliquot import te
from aliquot.errors import ArgumentOverflowError, ArgumentTypeError, ArgumentValueError, AxisError
from aliquot.frontend.jit.scalar import Scalar, as_scalar, is_number, of_element
from aliquot.frontend.jit.tracer import example, example_shape, holds, unsupported
from aliquot.ir.dtype import DType, as_dtype
from aliquot.ir.expr import ONE, ZERO, Const, Expr
from aliquot.ir.ops import cast, select
from aliquot.resample.arguments import is_sequence
from aliquot.runtime.arrays import as_array, is_torch_tensor
from aliquot.te import Tensor
from aliquot.te.tensor import constant
from aliquot.topi.arguments import as_integer

Operand: TypeAlias = Tensor | Scalar
Shape: TypeAlias = tuple[Expr, ...]


class Traced:
    """The part of an Array that operations need."""

    @property
    def tensor(self) -> Tensor:
        raise NotImplementedError


def as_operand(value: Any) -> Operand:
    if isinstance(value, Traced):
        return value.tensor
    if isinstance(value, Tensor):
        return value
    if is_number(value):
        return as_scalar(value)
    if has_traced(value):
        return _from_items([as_operand(item) for item in value])
    array = as_array(value, "a constant") if is_torch_tensor(value) else np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise unsupported(f"an operand of type {type(value).__name__} and dtype {array.dtype}", "use real numbers")
    require_elements(array.shape)
    return constant(array) if array.ndim else as_scalar(array[()])


def as_tensor(value: Any) -> Tensor:
    operand = as_operand(value)
    if isinstance(operand, Tensor):
        return operand
    return te.compute((), lambda: element(operand, (), dtype_of(operand)), "scalar")


def has_traced(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(has_traced, value))
    return isinstance(value, Traced | Scalar | Tensor)


def _from_items(items: list[Operand]) -> Tensor:
    return stacked(items, 0, as_dtype(np.result_type(*(dtype_of(item).numpy for item in items))))


def stacked(items: Sequence[Operand], dim: int, dtype: DType) -> Tensor:
    """Operands of one shape, side by side along a new axis."""
    shape = common_shape([shape_of(item) for item in items], "stack")

    def chosen(at: Sequence[Expr], low: int, high: int) -> Expr:
        if high - low == 1:
            return element(items[low], (*at[:dim], *at[dim + 1 :]), dtype)
        middle = (low + high) // 2
        return select(at[dim] < middle, chosen(at, low, middle), chosen(at, middle, high))

    return te.compute((*shape[:dim], len(items), *shape[dim:]), lambda *at: chosen(at, 0, len(items)), "stack")


def require_elements(shape: Sequence[int]) -> None:
    if 0 in shape:
        raise unsupported(f"an empty array, of the shape {tuple(shape)},", "test for that case before the call")


def shape_of(operand: Operand) -> Shape:
    return operand.buffer.shape if isinstance(operand, Tensor) else ()


def dtype_of(operand: Operand) -> DType:
    return operand.dtype if isinstance(operand, Tensor) else as_dtype(operand.kind)


def result_type(*operands: Operand) -> DType:
    """NumPy's promotion, in which Python's numbers count only by their kind."""
    parts = [each.kind(0) if isinstance(each, Scalar) else each.dtype.numpy for each in operands]
    return as_dtype(np.result_type(*parts))


def element(operand: Operand, at: Sequence[Expr], dtype: DType) -> Expr:
    """The operand's value, as a `dtype`, at a point of a shape that it broadcasts to."""
    if isinstance(operand, Tensor):
        own = zip(at[len(at) - operand.ndim :], operand.buffer.shape, strict=True)
        return cast(operand[tuple(ZERO if length is ONE else index for index, length in own)], dtype)
    if operand.kind is int and dtype.is_integer and not operand.fits(dtype):
        raise ArgumentOverflowError(f"the Python integer {example(operand.expr)} is out of bounds for {dtype}")
    if operand.kind is int and dtype.is_float:  # NumPy rounds it to float64 first.
        return cast(cast(operand.expr, "float64"), dtype)
    return cast(operand.expr, dtype)


def fitted(operand: Operand, shape: Shape) -> Operand:
    """The operand with each symbolic length that is 1 in this call, and is to be repeated, made the constant 1."""
    own = shape_of(operand)
    lengths = zip(own, shape[len(shape) - len(own) :], strict=True)
    fixed = [ONE if example(length) != example(full) else length for length, full in lengths]
    if isinstance(operand, Scalar) or all(a is b for a, b in zip(own, fixed, strict=True)):
        return operand
    return te.compute(fixed, lambda *at: operand[at], "broadcast")


def same_length(a: Expr, b: Expr) -> Expr | None:
    """If the two are equal, the simpler one."""
    if a is b or holds(a.equal(b)):
        return b if isinstance(b, Const) else a
    return None


def common_shape(shapes: Sequence[Shape], operation: str) -> Shape:
    """The shape that all must have."""
    result = shapes[0]
    for shape in shapes[1:]:
        lengths = [same_length(a, b) for a, b in zip(result, shape, strict=False)]
        if len(shape) != len(result) or any(length is None for length in lengths):
            raise ArgumentValueError(f"{operation}: got the shapes {_listed(shapes)}, expected them to be equal")
        result = tuple(length for length in lengths if length is not None)
    return result


def broadcast_shape(shapes: Sequence[Shape], operation: str) -> Shape:
    rank = max(map(len, shapes))
    result: list[Expr] = [ONE] * rank
    for shape in shapes:
        for dim, length in enumerate(shape, rank - len(shape)):
            merged = _broadcast_length(result[dim], length)
            if merged is None:
                raise ArgumentValueError(
                    f"{operation}: got the shapes {_listed(shapes)}, which do not broadcast; "
                    "expected equal lengths, or else 1, counting from the last axis"
                )
            result[dim] = merged
    return tuple(result)


def _broadcast_length(a: Expr, b: Expr) -> Expr | None:
    if a is ONE or b is ONE:
        return b if a is ONE else a
    if example(a) == example(b):
        return same_length(a, b)
    one, other = (a, b) if example(a) == 1 else (b, a)
    return other if holds(one.equal(1)) else None


def stretched(operand: Operand, shape: Shape, operation: str) -> Operand:
    """The operand, ready to be read at each point of `shape`."""
    full = broadcast_shape([shape, shape_of(operand)], operation)
    if example_shape(full) != example_shape(shape):
        got, expected = example_shape(shape_of(operand)), example_shape(shape)
        raise ArgumentValueError(f"{operation}: got the shape {got}, expected one that broadcasts to {expected}")
    for length, wanted in zip(full, shape, strict=True):
        same_length(length, wanted)
    return fitted(operand, shape)


def pointwise(name: str, combine: Callable[..., Expr], operands: Sequence[Operand], dtypes: Sequence[DType]) -> Operand:
    """The stage that combines the operands' elements, each converted to its dtype. Scalars give a scalar."""
    shape = broadcast_shape([shape_of(each) for each in operands], name)
    ready = [fitted(each, shape) for each in operands]

    def value(*at: Expr) -> Expr:
        return combine(*(element(each, at, dtype) for each, dtype in zip(ready, dtypes, strict=True)))

    if all(isinstance(each, Scalar) for each in operands) and value().dtype is not DType.UINT64:
        return of_element(value())
    return te.compute(shape, value, name)


def as_axis(axis: Any, rank: int, argument: str = "axis") -> int:
    number = as_integer(axis.pinned() if isinstance(axis, Scalar) else axis, argument)
    if not -rank <= number < rank:
        raise AxisError(f"{argument}: got {number}, expected an axis of an array with {rank} axes")
    return number % rank


def as_axes(axes: Any, rank: int, argument: str = "axis") -> list[int]:
    """One axis or several; None stands for all."""
    if axes is None:
        return list(range(rank))
    numbers = [as_axis(axis, rank, argument) for axis in (axes if is_sequence(axes) else [axes])]
    if len(set(numbers)) != len(numbers):
        raise ArgumentValueError(f"{argument}: got {axes!r}, expected each axis at most once")
    return numbers


def require_castable(source: DType, target: DType, casting: Any, operation: str) -> None:
    if not np.can_cast(source.numpy, target.numpy, casting):
        raise ArgumentTypeError(
            f"{operation}: cannot cast {source} to {target} by the rule {casting!r}; convert it with .astype()"
        )


def _listed(shapes: Sequence[Shape]) -> str:
    return " and ".join(str(example_shape(shape)) for shape in shapes)
