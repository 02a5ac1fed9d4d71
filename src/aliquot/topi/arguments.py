"""Reading the integers and axis numbers that operators take."""

from __future__ import annotations

from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError, AxisError
from aliquot.ir.dtype import DType
from aliquot.ir.expr import Const, Expr
from aliquot.ir.ops import cast, const
from aliquot.resample.arguments import is_sequence
from aliquot.te import Tensor
from aliquot.te.tensor import as_tensor


def as_integer(value: Any, argument: str, least: int | None = None) -> int:
    number = value.value if isinstance(value, Const) else value
    if isinstance(number, bool) or not isinstance(number, int | np.integer):
        raise ArgumentTypeError(f"{argument}: got {value!r}, expected an integer")
    if least is not None and number < least:
        raise ArgumentValueError(f"{argument}: got {number}, expected {least} or more")
    return int(number)


def as_list(values: Any, argument: str) -> list[Any]:
    if not is_sequence(values):
        raise ArgumentTypeError(f"{argument}: got {values!r}, expected a list")
    return list(values)


def as_pair(value: Any, argument: str, least: int) -> tuple[int, int]:
    """One integer for both the height and the width, or one for each."""
    values = list(value) if is_sequence(value) else [value, value]
    if len(values) != 2:
        raise ArgumentValueError(f"{argument}: got {value!r}, expected an integer or a pair (height, width)")
    return as_integer(values[0], argument, least), as_integer(values[1], argument, least)


def as_axis(axis: Any, of: Tensor | int, argument: str = "axis") -> int:
    """The number of an axis `of` a tensor, or of one with that rank. A negative number counts from the last."""
    number, rank = as_integer(axis, argument), of.ndim if isinstance(of, Tensor) else of
    if not -rank <= number < rank:
        shape = f" of the shape {list(of.shape)}" if isinstance(of, Tensor) else ""
        raise AxisError(f"{argument}: got {number}, expected one of the {rank} axes{shape}")
    return number % rank


def as_axes(axes: Any, of: Tensor | int, argument: str = "axis") -> list[int]:
    numbers = [as_axis(axis, of, argument) for axis in (axes if is_sequence(axes) else [axes])]
    if len(set(numbers)) != len(numbers):
        raise ArgumentValueError(f"{argument}: got {axes!r}, expected each axis at most once")
    return numbers


def as_value(value: Any, dtype: DType, argument: str) -> Expr:
    """A number or an expression as a `dtype`. A number beyond an integer type becomes its nearest value."""
    if isinstance(value, Expr):
        return cast(value, dtype)
    number = value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, int | float):
        raise ArgumentTypeError(f"{argument}: got {value!r}, expected a number or a scalar expression")
    return const(min(max(number, dtype.limits[0]), dtype.limits[1]) if dtype.is_integer else number, dtype)


def as_float_tensor(value: object, argument: str) -> Tensor:
    tensor = as_tensor(value, argument)
    if not tensor.dtype.is_float:
        raise ArgumentTypeError(
            f"{argument}: got the dtype {tensor.dtype}, expected a float type; convert it with topi.cast"
        )
    return tensor
