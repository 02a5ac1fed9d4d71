"""Operators that look elements up."""

from __future__ import annotations

import math

from aliquot import te
from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import INT64, UINT64
from aliquot.ir.expr import Expr
from aliquot.ir.ops import as_index, cast, clamp, const, select
from aliquot.resample.arguments import one_of
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.te.tensor import as_tensor, require
from aliquot.topi.arguments import as_axis, as_integer
from aliquot.topi.transform import reshape


@overridable
def take(a: Tensor, indices: Tensor, axis: int | None = None, batch_dims: int = 0, mode: str = "fast") -> Tensor:
    """The elements of `a` at `indices` along `axis`, or of the flattened `a`. The first `batch_dims` axes pair up.

    An index outside the axis is clamped with the mode "clip", taken modulo the length with "wrap", and gives NaN with
    "nan". With "fast" a negative one counts from the end, and any other is an error when the kernel is called.
    """
    if not as_tensor(indices, "indices").dtype.is_integer:
        raise ArgumentTypeError(f"indices: got {indices.dtype}, expected integers")
    if one_of(mode, ("fast", "clip", "wrap", "nan"), "mode") == "nan" and not as_tensor(a, "a").dtype.is_float:
        raise ArgumentTypeError(f"mode: got 'nan', which {a.dtype} cannot hold; use 'clip', or convert to a float type")
    source = reshape(a, -1) if axis is None else as_tensor(a, "a")
    dim, shared = as_axis(0 if axis is None else axis, source), as_integer(batch_dims, "batch_dims", 0)
    if shared > min(dim, indices.ndim):
        raise ArgumentValueError(f"batch_dims: got {shared}, expected at most the axis, and the rank of the indices")
    length, after = source.buffer.shape[dim], dim + indices.ndim - shared

    def element(*at: Expr) -> Expr:
        index = indices[(*at[:shared], *at[dim:after])]
        wide = UINT64 if index.dtype is UINT64 else INT64  # Not as an INDEX, which data may overflow.
        given, count = cast(index, wide), cast(length, wide)
        inside = as_index(given % count if mode == "wrap" else clamp(given, 0, count - 1))
        position = wrap_negative_index(index, length) if mode == "fast" else clamp(inside, 0, length - 1)
        value = source[(*at[:dim], position, *at[after:])]
        return select((given >= 0) & (given < count), value, const(math.nan, a.dtype)) if mode == "nan" else value

    result = te.compute((*source.shape[:dim], *indices.shape[shared:], *source.shape[dim + 1 :]), element, "T_take")
    for ours, theirs in zip(source.buffer.shape[:shared], indices.buffer.shape, strict=False):
        require(
            result,
            ours.equal(theirs),
            f"indices: got the shape {list(indices.shape)}, expected it to start as {list(a.shape)} does",
        )
    return result


def wrap_negative_index(index: Expr, length: Expr) -> Expr:
    """An index from data, of which a negative one counts from the end of its axis."""
    if index.dtype.is_signed and Facts().range(index)[0] < 0:  # In int64, as data may overflow an INDEX.
        index = select(index < 0, cast(index, INT64) + cast(length, INT64), cast(index, INT64))
    return as_index(index)
