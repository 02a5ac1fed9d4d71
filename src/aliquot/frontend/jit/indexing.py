"""`x[key]` and `x[mask] = value`. Bounds are resolved by guards, so a slice is an affine view with no clamp in it."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from aliquot import te
from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentValueError, BoundsError
from aliquot.frontend.jit.operands import (
    Operand,
    Traced,
    as_axis,
    as_operand,
    as_tensor,
    broadcast_operand,
    common_shape,
    dtype_of,
    shape_of,
)
from aliquot.frontend.jit.rearranging import ravel
from aliquot.frontend.jit.scalar import Scalar, as_integer, as_length
from aliquot.frontend.jit.tracer import example, holds, unsupported
from aliquot.ir.dtype import BOOL, INDEX, MAX_SIZE
from aliquot.ir.expr import ONE, ZERO, Const, Expr
from aliquot.ir.ops import as_index, ceil_div, select
from aliquot.resample.arguments import is_sequence
from aliquot.te import Tensor
from aliquot.te.elementwise import Broadcast
from aliquot.topi.indexing import wrap_negative_index


class _Range(NamedTuple):
    """What a slice keeps of an axis."""

    first: Expr
    step: int
    length: Expr


_Item = _Range | Expr | Tensor | None
"""What a key does with one axis: slices it, picks one place, or looks places up. None adds an axis."""


def is_basic(key: Any) -> bool:
    """Whether `key` is made of slices and of integers that are known before the kernel runs."""
    return not any(isinstance(item, Traced | Tensor) or is_sequence(item) or np.ndim(item) for item in as_tuple(key))


def getitem(x: Tensor, key: Any) -> Tensor:
    items, are_adjacent = _read_key(x, key)
    tables = [item for item in items if isinstance(item, Tensor)]
    common = Broadcast("indexing", (), *(table.buffer.shape for table in tables))
    looked_up = common.shape
    kept = [item for item in items if item is None or isinstance(item, _Range)]
    # NumPy puts the axes of the index arrays where those stand, or first if something separates them.
    first = next((n for n, item in enumerate(items) if isinstance(item, Tensor | Expr)), 0) if are_adjacent else 0
    lengths = [ONE if item is None else item.length for item in kept]

    def value(*at: Expr) -> Expr:
        in_tables, others = at[first : first + len(looked_up)], iter((*at[:first], *at[first + len(looked_up) :]))
        source: list[Expr] = []
        for item in items:
            if item is None:
                next(others)
            elif isinstance(item, _Range):
                source.append(item.first + item.step * next(others))
            elif isinstance(item, Tensor):
                source.append(_look_up(item, common.indices(item.buffer.shape, in_tables), x.buffer.shape[len(source)]))
            else:
                source.append(item)
        return x[source]

    return te.compute([*lengths[:first], *looked_up, *lengths[first:]], value, "take" if tables else "slice")


def where_masked(x: Tensor, key: Any, new: Operand) -> Tensor:
    """`x` as it is after an assignment through a key that is not basic, which must be a mask."""
    if isinstance(key, tuple) or dtype_of(mask := as_tensor(key)) is not BOOL:
        raise unsupported("assigning through an array of indices", "use np.where")
    common_shape([x.buffer.shape[: mask.ndim], mask.buffer.shape], "assignment through a mask")
    if len(shape_of(new)) > x.ndim - mask.ndim:
        raise unsupported("assigning a value for each true element of a mask", "use np.where")
    source = broadcast_operand(new, x.buffer.shape[mask.ndim :], x.dtype, "assignment")
    return te.compute(x.shape, lambda *at: select(mask[at[: mask.ndim]], source[at[mask.ndim :]], x[at]), "assign")


def take(a: Any, indices: Any, axis: Any = None) -> Tensor:
    x = ravel(a) if axis is None else as_tensor(a)
    return getitem(x, (*[slice(None)] * as_axis(0 if axis is None else axis, x.ndim), indices))


def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Tensor]:
    x, cuts = as_tensor(ary), indices_or_sections
    dim = as_axis(axis, x.ndim)
    if not is_sequence(cuts):
        length, count = as_length(x.buffer.shape[dim]), operator.index(cuts)
        if count < 1 or length % count:
            raise ArgumentValueError(f"split: got {count} sections, expected a divisor of the length {length}")
        cuts = [part * (length // count) for part in range(1, count)]
    return [getitem(x, (*[slice(None)] * dim, slice(*ends))) for ends in itertools.pairwise([None, *cuts, None])]


def as_tuple(key: Any) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _read_key(x: Tensor, key: Any) -> tuple[list[_Item], bool]:
    """An item for each axis, and whether no slice stands between the integers and arrays."""
    given = as_tuple(key)
    spare = x.ndim - sum(item is not None and item is not Ellipsis for item in given)
    ellipses = sum(item is Ellipsis for item in given)
    if spare < 0 or ellipses > 1:
        raise BoundsError(f"got the index {key!r}, expected at most {x.ndim} indices and one `...`")
    lengths = iter(enumerate(x.buffer.shape))
    items: list[_Item] = []
    for item in given if ellipses else (*given, Ellipsis):
        if item is None:
            items.append(None)
        elif item is Ellipsis:
            items += [_Range(ZERO, 1, next(lengths)[1]) for _ in range(spare)]
        else:
            items.append((_read_slice if isinstance(item, slice) else _read_index)(item, *next(lengths)))
    picks = [n for n, item in enumerate(given) if not (item is None or item is Ellipsis or isinstance(item, slice))]
    return items, not picks or picks[-1] - picks[0] < len(picks)


def _read_slice(item: slice, dim: int, length: Expr) -> _Range:
    step = 1 if item.step is None else operator.index(item.step)
    if step == 0:
        raise ArgumentValueError("got a slice with the step 0, expected any other")
    least, most = (ZERO, length) if step > 0 else (as_index(-1), length - 1)

    def on_axis(bound: Any, default: Expr) -> Expr:
        if bound is None:
            return default
        place = _within_reach(as_integer(bound, "a slice's bound"))
        if holds(place < 0):
            return place + length if holds(place + length >= least) else least
        return place if holds(place <= most) else most

    first, stop = on_axis(item.start, least if step > 0 else most), on_axis(item.stop, most if step > 0 else least)
    distance = Facts().simplify(stop - first if step > 0 else first - stop)
    if not holds(distance >= 1):
        raise unsupported(
            f"an empty slice, here of axis {dim} of length {example(length)},", "test for that case before the call"
        )
    step = max(min(step, MAX_SIZE), -MAX_SIZE)
    return _Range(first, step, Facts().simplify(ceil_div(distance, abs(step))))


def _within_reach(place: Expr) -> Expr:
    """A constant such as sys.maxsize, brought to where adding a length cannot overflow."""
    return as_index(max(min(int(place), 2 * MAX_SIZE), -2 * MAX_SIZE)) if isinstance(place, Const) else place


def _read_index(item: Any, dim: int, length: Expr) -> Expr | Tensor:
    index = as_operand(item)
    if dtype_of(index) is BOOL:
        raise unsupported("indexing with a mask, whose result's length depends on the values,", "use np.where")
    if not dtype_of(index).is_integer:
        raise BoundsError(f"got an index of the dtype {dtype_of(index)}, expected integers, slices, None or `...`")
    if isinstance(index, Scalar):
        places: Sequence[Expr] = [_within_reach(index.expr)]
    else:
        data = index.buffer.data
        places = [] if data is None else [_within_reach(Const(int(each), INDEX)) for each in (data.min(), data.max())]
    for place in places:
        if not holds((place >= -length) & (place < length)):
            raise BoundsError(f"the index {example(place)} is out of bounds for axis {dim} of length {example(length)}")
    if isinstance(index, Scalar):
        return places[0] + length if holds(places[0] < 0) else places[0]
    return index


def _look_up(table: Tensor, at: Sequence[Expr], length: Expr) -> Expr:
    """The index that `table` holds at `at`. A constant list with even steps, such as [2, 1, 0], becomes a formula."""
    data = table.buffer.data
    if data is not None and data.ndim == 1 and data.min() >= 0:
        steps = np.unique(np.diff(data.astype(np.int64)))
        if len(steps) == 1:
            return int(data[0]) + int(steps[0]) * at[-1]
    return wrap_negative_index(table[tuple(at)], length)
