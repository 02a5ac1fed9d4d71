"""Operators that map each element by itself."""

from __future__ import annotations

from typing import Any

from aliquot.ir.expr import ExprLike
from aliquot.ir.ops import clamp, select
from aliquot.te import Tensor
from aliquot.te.elementwise import Operand, as_operands, broadcast
from aliquot.te.overriding import overridable
from aliquot.te.tensor import as_tensor, map_elements
from aliquot.topi.arguments import as_value


@overridable
def cast(x: Tensor, dtype: Any) -> Tensor:
    """`x` converted to `dtype`. Integers wrap. A float is truncated and saturates, NaN giving 0."""
    return as_tensor(x, "x").astype(dtype)


@overridable
def clip(x: Tensor, a_min: ExprLike, a_max: ExprLike) -> Tensor:
    """`x` limited to `a_min..a_max`, in its own type. NaN stays NaN."""
    dtype = as_tensor(x, "x").dtype
    low, high = as_value(a_min, dtype, "a_min"), as_value(a_max, dtype, "a_max")
    return map_elements(x, lambda element: clamp(element, low, high))


@overridable
def where(condition: Operand, x: Operand, y: Operand) -> Tensor:
    """`x` where `condition` is not zero, and `y` elsewhere. The three are broadcast."""
    return broadcast(select, as_operands(condition=condition, x=x, y=y), "T_where")
