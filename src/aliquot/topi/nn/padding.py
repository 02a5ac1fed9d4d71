"""Padding with a constant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir.expr import ZERO, Expr, ExprLike
from aliquot.ir.ops import all_of, as_index, select
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.te.tensor import as_tensor
from aliquot.topi.arguments import as_integer, as_list, as_value


@overridable
def pad(
    data: Tensor,
    pad_before: Sequence[int | Expr],
    pad_after: Sequence[int | Expr] | None = None,
    pad_value: ExprLike = 0.0,
    name: str = "PadInput",
) -> Tensor:
    """`data` with so many elements before and after it on each axis; by default as many after as before."""
    befores = _widths(pad_before, as_tensor(data, "data"), "pad_before")
    afters = befores if pad_after is None else _widths(pad_after, data, "pad_after")
    filler = as_value(pad_value, data.dtype, "pad_value")

    def element(*at: Expr) -> Expr:
        source = [index - before for index, before in zip(at, befores, strict=True)]
        inside = []
        for index, length, before, after in zip(source, data.shape, befores, afters, strict=True):
            inside += [index >= 0] * (before is not ZERO) + [index < length] * (after is not ZERO)
        return select(all_of(inside), data[source], filler)

    shape = [before + length + after for length, before, after in zip(data.shape, befores, afters, strict=True)]
    return te.compute(shape, element, name)


def _widths(given: Any, data: Tensor, argument: str) -> list[Expr]:
    widths = as_list(given, argument)
    if len(widths) != data.ndim:
        raise ArgumentValueError(f"{argument}: got {given!r}, expected a width for each axis of {list(data.shape)}")
    return [as_index(width if isinstance(width, Expr) else as_integer(width, argument, 0)) for width in widths]
