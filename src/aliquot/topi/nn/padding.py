"""Padding: with constants, or with the tensor's own elements."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir.expr import ZERO, Expr, ExprLike
from aliquot.ir.ops import all_of, as_index, clamp, maximum, minimum, select
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.te.tensor import as_tensor
from aliquot.topi.arguments import as_integer, as_list, as_value
from aliquot.topi.transform import remap

Pairs: TypeAlias = Sequence[Sequence[Expr]]
"""For each axis, something before it and something after it."""


def _mirrored(index: Expr, period: Expr, last: Expr) -> Expr:
    return minimum(index % period, last - index % period)


BORDERS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "edge": lambda index, n: clamp(index, 0, n - 1),
    "wrap": operator.mod,
    "reflect": lambda index, n: clamp(_mirrored(index, maximum(2 * n - 2, 1), 2 * n - 2), 0, n - 1),
    "symmetric": lambda index, n: clamp(_mirrored(index, 2 * n, 2 * n - 1), 0, n - 1),
}
"""For each mode of np.pad, the place on an axis of length n that stands for any index."""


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
    return pad_with_values(data, list(zip(befores, afters, strict=True)), [(filler, filler)] * data.ndim, name)


def pad_with_values(data: Tensor, widths: Pairs, fillers: Pairs, name: str) -> Tensor:
    """`data` with a width and a value before and after each axis. In the corners a later axis wins."""

    def element(*at: Expr) -> Expr:
        source = [index - before for index, (before, _) in zip(at, widths, strict=True)]
        inside: list[Expr] = []
        filler: Expr | None = None
        for index, length, pair, values in zip(source, data.shape, widths, fillers, strict=True):
            for width, is_inside, value in zip(pair, (index >= 0, index < length), values, strict=True):
                if width is not ZERO:
                    filler = value if filler is None else select(is_inside, filler, value)
                    inside.append(is_inside)
        return data[source] if filler is None else select(all_of(inside), data[source], filler)

    return te.compute(_padded_shape(data, widths), element, name)


def pad_with_border(data: Tensor, widths: Pairs, mode: str, name: str) -> Tensor:
    """`data` continued by one of the BORDERS. A negative width crops, and only what is left is repeated."""

    def source(dim: int, index: Expr) -> Expr:
        before, after = widths[dim]
        if before is after is ZERO:
            return index
        kept = data.shape[dim] + minimum(before, 0) + minimum(after, 0)
        return BORDERS[mode](index - maximum(before, 0), kept) - minimum(before, 0)

    return remap(data, _padded_shape(data, widths), source, name)


def _padded_shape(data: Tensor, widths: Pairs) -> list[Expr]:
    return [before + length + after for length, (before, after) in zip(data.shape, widths, strict=True)]


def _widths(given: Any, data: Tensor, argument: str) -> list[Expr]:
    widths = as_list(given, argument)
    if len(widths) != data.ndim:
        raise ArgumentValueError(f"{argument}: got {given!r}, expected a width for each axis of {list(data.shape)}")
    return [as_index(width if isinstance(width, Expr) else as_integer(width, argument, 0)) for width in widths]
