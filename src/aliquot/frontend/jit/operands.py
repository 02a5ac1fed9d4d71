"""What operations take: a tensor or a scalar, made from whatever the user passed, and broadcast as in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from aliquot import te
from aliquot.errors import ArgumentOverflowError, ArgumentTypeError, ArgumentValueError, TraceError
from aliquot.frontend.jit.scalar import Scalar, as_scalar, is_number, of_element
from aliquot.frontend.jit.tracer import current, example, example_shape, holds, unsupported
from aliquot.ir.dtype import DType, as_dtype
from aliquot.ir.expr import Const, Expr
from aliquot.ir.ops import cast
from aliquot.resample.arguments import is_sequence
from aliquot.runtime.arrays import as_array, is_torch_tensor, require_unmasked
from aliquot.te import Tensor
from aliquot.te.elementwise import broadcast
from aliquot.te.tensor import constant
from aliquot.topi import arguments
from aliquot.topi.transform import as_type, expand, piecewise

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
    require_plain_arithmetic(value, "a constant")
    array = as_array(value, "a constant") if is_torch_tensor(value) else np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise unsupported(f"an operand of type {type(value).__name__} and dtype {array.dtype}", "use real numbers")
    require_elements(array.shape)
    require_not_overwritten(array)
    return constant(array) if array.ndim else as_scalar(array[()])


def require_plain_arithmetic(value: object, name: str) -> None:
    """Refuses an array that would mean something else as a plain one."""
    try:
        require_unmasked(value, name)
    except ArgumentTypeError:
        raise unsupported(f"{name} with masked elements", "use its .filled(), and np.where with its mask") from None
    if isinstance(value, np.matrix):
        raise unsupported(
            f"an np.matrix as {name}, whose `*` is a product of matrices,", "use np.asarray() of it, and `@`"
        )


def owner_of(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    return owner_of(array.base) if isinstance(array.base, np.ndarray) else array


def require_not_overwritten(array: np.ndarray[Any, Any] | None = None) -> None:
    """Refuses a real array that NumPy would have changed. Without one, refuses any such array that is still alive."""
    for owner, line in current().overwritten:
        if owner() is not None and (array is None or owner() is owner_of(array)):
            raise TraceError(
                f"the write at {line} would change a real array that is used later, which a jitted function cannot do; "
                "use np.array(..., like=), which copies, and return the result"
            )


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

    def value(*at: Expr) -> Expr:
        own = (*at[:dim], *at[dim + 1 :])
        return piecewise(at[dim], range(len(items)), [element(item, own, dtype) for item in items])

    return te.compute((*shape[:dim], len(items), *shape[dim:]), value, "stack")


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
    """The operand's value, as a `dtype`, at a point of its shape."""
    if isinstance(operand, Tensor):
        return cast(operand[tuple(at)], dtype)
    if operand.kind is int and dtype.is_integer and not operand.fits(dtype):
        raise ArgumentOverflowError(f"the Python integer {example(operand.expr)} is out of bounds for {dtype}")
    if operand.kind is int and dtype.is_float:  # NumPy rounds it to float64 first.
        return cast(cast(operand.expr, "float64"), dtype)
    return cast(operand.expr, dtype)


def same_length(a: Expr, b: Expr) -> Expr | None:
    """The simpler of two lengths if they are equal, and else None."""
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


def broadcast_operand(operand: Operand, shape: Shape, dtype: DType, operation: str) -> Tensor:
    """The operand as a `dtype`, broadcast to `shape`. Its own shape may not be the larger."""
    result = as_type(expand(_for_topi(operand, dtype), shape, operation), dtype)
    full = result.buffer.shape
    if len(full) != len(shape) or any(same_length(a, b) is None for a, b in zip(full, shape, strict=True)):
        got, expected = example_shape(shape_of(operand)), example_shape(shape)
        raise ArgumentValueError(f"{operation}: got the shape {got}, expected one that broadcasts to {expected}")
    return result


def pointwise(name: str, combine: Callable[..., Expr], operands: Sequence[Operand], dtypes: Sequence[DType]) -> Operand:
    """The stage that combines the operands' elements, each converted to its dtype. Scalars give a scalar."""
    ready = list(map(_for_topi, operands, dtypes))

    def value(*elements: Any) -> Expr:
        return combine(*map(cast, elements, dtypes))

    if all(isinstance(each, Scalar) for each in operands) and value(*ready).dtype is not DType.UINT64:
        return of_element(value(*ready))
    return broadcast(value, ready, name)


def _for_topi(operand: Operand, dtype: DType) -> Tensor | Expr:
    return operand if isinstance(operand, Tensor) else element(operand, (), dtype)


def as_axis(axis: Any, rank: int, argument: str = "axis") -> int:
    return arguments.as_axis(_pinned(axis), rank, argument)


def as_axes(axes: Any, rank: int, argument: str = "axis") -> list[int]:
    """One axis or several; None stands for all."""
    given = range(rank) if axes is None else axes if is_sequence(axes) else [axes]
    return arguments.as_axes(list(map(_pinned, given)), rank, argument)


def _pinned(number: Any) -> Any:
    return number.pinned() if isinstance(number, Scalar) else number


def require_castable(source: DType, target: DType, casting: Any, operation: str) -> None:
    if not np.can_cast(source.numpy, target.numpy, casting):
        raise ArgumentTypeError(
            f"{operation}: cannot cast {source} to {target} by the rule {casting!r}; convert it with .astype()"
        )


def _listed(shapes: Sequence[Shape]) -> str:
    return " and ".join(str(example_shape(shape)) for shape in shapes)
