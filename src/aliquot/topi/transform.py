"""Operators that move elements without changing them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from aliquot import te
from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import MAX_SIZE, DType
from aliquot.ir.expr import ONE, ZERO, Const, Expr
from aliquot.ir.ops import as_index, cast, ceil_div, flat_position, maximum, minimum, product, select, unflattened
from aliquot.resample.arguments import one_of
from aliquot.te import Tensor
from aliquot.te.elementwise import Broadcast, Operand
from aliquot.te.overriding import overridable
from aliquot.te.tensor import also_named, as_shape, as_tensor, require
from aliquot.topi.arguments import as_axes, as_axis, as_integer, as_list


@overridable
def transpose(a: Tensor, axes: Sequence[int] | None = None) -> Tensor:
    """`a` with its axes permuted, by default reversed: axis i of the result is axis `axes[i]` of `a`."""
    rank = as_tensor(a, "a").ndim
    order = list(reversed(range(rank))) if axes is None else as_axes(axes, a, "axes")
    if len(order) != rank:
        raise ArgumentValueError(f"axes: got {axes!r}, expected all {rank} axes of the shape {list(a.shape)}")
    return select_axes(a, order, "T_transpose")


def select_axes(a: Tensor, dims: Sequence[int | None], name: str) -> Tensor:
    """The tensor with these axes of `a`, in this order. None adds one of length 1, and those left out are read at 0."""
    shape = [1 if dim is None else a.shape[dim] for dim in dims]
    return te.compute(shape, lambda *at: a[[at[dims.index(dim)] if dim in dims else 0 for dim in range(a.ndim)]], name)


def insert_axes(a: Tensor, places: Sequence[int], name: str) -> Tensor:
    """`a` with axes of length 1 at these places of the result."""
    old = iter(range(a.ndim))
    return select_axes(a, [None if dim in places else next(old) for dim in range(a.ndim + len(places))], name)


def remap(a: Tensor, shape: Sequence[Expr], source: Callable[[int, Expr], Expr], name: str) -> Tensor:
    """The tensor that reads each axis `dim` of `a` at `source(dim, index)`."""
    return te.compute(shape, lambda *at: a[[source(dim, index) for dim, index in enumerate(at)]], name)


def tile(a: Tensor, counts: Sequence[Expr]) -> Tensor:
    """`a` repeated so many times along each axis."""
    shape = [length * count for length, count in zip(a.buffer.shape, counts, strict=True)]
    return remap(a, shape, lambda dim, index: index % a.shape[dim], "tile")


def expand(value: Operand, shape: Sequence[Expr], name: str) -> Tensor:
    """`value` broadcast against `shape`."""
    common = Broadcast(name, shape, value.buffer.shape if isinstance(value, Tensor) else ())
    return common.checked(te.compute(common.shape, lambda *at: common.read(value, at), name))


def as_type(a: Tensor, dtype: DType, name: str = "cast") -> Tensor:
    """`a` converted, with no stage where there is nothing to convert."""
    return a if a.dtype is dtype else te.compute(a.shape, lambda *at: cast(a[at], dtype), name)


@overridable
def reshape(a: Tensor, newshape: Any) -> Tensor:
    """The same elements in row-major order. One length may be -1, and is then whatever fits."""
    old = as_tensor(a, "a").buffer.shape
    new = _without_wildcard(newshape, product(old))
    # Axes that both shapes start or end with keep their indices, which is all the plainer to analysis.
    head = _common_prefix(old, new)
    tail = _common_prefix(old[head:][::-1], new[head:][::-1])
    old_middle, new_middle = old[head : len(old) - tail], new[head : len(new) - tail]

    def element(*at: Expr) -> Expr:
        position = flat_position(at[head : len(new) - tail], new_middle)
        return a[
            (
                *at[:head],
                *(index % n for index, n in zip(unflattened(position, old_middle), old_middle, strict=True)),
                *at[len(new) - tail :],
            )
        ]

    result = te.compute(new, element, "T_reshape")
    mismatch = f"newshape: got {newshape!r}, expected as many elements as the shape {list(old)} has"
    require(result, product(old_middle).equal(product(new_middle)), mismatch)
    return result


def _common_prefix(a: Sequence[Expr], b: Sequence[Expr]) -> int:
    return next((dim for dim, (x, y) in enumerate(zip(a, b, strict=False)) if x is not y), min(len(a), len(b)))


def _without_wildcard(newshape: Any, count: Expr) -> tuple[Expr, ...]:
    lengths = [newshape] if isinstance(newshape, int | Expr) else as_list(newshape, "newshape")
    wildcards = [dim for dim, length in enumerate(lengths) if not isinstance(length, Expr) and length == -1]
    if len(wildcards) == 1:
        (dim,) = wildcards
        lengths[dim] = maximum(count // product(as_shape(lengths[:dim] + lengths[dim + 1 :], "newshape")), 1)
    return as_shape(lengths, "newshape")


@overridable
def concatenate(a_tuple: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Tensors of one type, whose other lengths are equal, joined along `axis`."""
    parts = [as_tensor(part, "a_tuple") for part in as_list(a_tuple, "a_tuple")]
    if not parts:
        raise ArgumentValueError("a_tuple: got no tensors, expected at least one")
    first = parts[0]
    dim = as_axis(axis, first)
    mismatch = f"a_tuple: got the shapes {[list(part.shape) for part in parts]}, expected them equal but on axis {dim}"
    if any(part.ndim != first.ndim for part in parts):
        raise ArgumentValueError(mismatch)
    if any(part.dtype is not first.dtype for part in parts):
        raise ArgumentTypeError(f"a_tuple: got the dtypes {[part.dtype for part in parts]}, expected just one")
    starts: list[Expr] = [ZERO]
    for part in parts:
        starts.append(starts[-1] + part.shape[dim])

    def element(*at: Expr) -> Expr:
        values = [
            part[(*at[:dim], at[dim] - start, *at[dim + 1 :])] for part, start in zip(parts, starts, strict=False)
        ]
        return piecewise(at[dim], starts, values)

    shape = (*first.shape[:dim], starts[-1], *first.shape[dim + 1 :])
    result = te.compute(shape, element, "T_concat")
    for part in parts[1:]:
        for other, (expected, length) in enumerate(zip(first.buffer.shape, part.buffer.shape, strict=True)):
            if other != dim:
                require(result, length.equal(expected), mismatch)
    return result


def piecewise(position: Expr, starts: Sequence[Expr | int], values: Sequence[Expr]) -> Expr:
    """The last of `values` whose start is at most `position`, found by halving."""
    if len(values) == 1:
        return values[0]
    middle = len(values) // 2
    lower, upper = piecewise(position, starts, values[:middle]), piecewise(position, starts[middle:], values[middle:])
    return select(position < starts[middle], lower, upper)


@overridable
def strided_slice(
    a: Tensor,
    begin: Sequence[int | Expr],
    end: Sequence[int | Expr],
    strides: Sequence[int] | None = None,
    axes: Sequence[int] | None = None,
    slice_mode: str = "end",
    assume_inbound: bool = True,
) -> Tensor:
    """`a[begin:end:strides]`, by Python's rules, along `axes` (by default the first ones).

    With `slice_mode="size"`, `end` holds lengths, -1 meaning all the rest, and every stride is 1.
    Bounds are always clamped to the axis, so `assume_inbound` changes nothing.
    """
    shape = list(as_tensor(a, "a").buffer.shape)
    by_size = one_of(slice_mode, ("end", "size"), "slice_mode") == "size"
    begins, ends = as_list(begin, "begin"), as_list(end, "end")
    steps = [as_integer(step, "strides") for step in as_list(() if strides is None or by_size else strides, "strides")]
    steps += [1] * (len(begins) - len(steps))
    dims = as_axes(list(range(len(begins))) if axes is None else axes, a, "axes")
    if not len(begins) == len(ends) == len(steps) == len(dims):
        raise ArgumentValueError(
            f"begin, end, strides and axes: got {begin!r}, {end!r}, {strides!r} and {axes!r}, expected equal lengths"
        )
    if 0 in steps:
        raise ArgumentValueError(f"strides: got {strides!r}, expected no stride of 0")

    firsts: list[Expr] = [ZERO] * a.ndim
    scales: list[Expr] = [ONE] * a.ndim
    for dim, given_begin, given_end, step in zip(dims, begins, ends, steps, strict=True):
        first, stop = _normalised_bound(_bound(given_begin, "begin"), shape[dim], step), _bound(given_end, "end")
        if by_size:
            stop = select(stop < 0, shape[dim], minimum(first + stop, shape[dim]))
        else:
            stop = _normalised_bound(stop, shape[dim], step)
        shape[dim] = ceil_div(stop - first if step > 0 else first - stop, abs(step))
        firsts[dim], scales[dim] = first, as_index(step)
        if isinstance(shape[dim], Const) and int(shape[dim]) < 1:
            raise ArgumentValueError(
                f"begin and end: got {given_begin} and {given_end}, which leave nothing of axis {dim} of "
                f"{list(a.shape)} at a stride of {step}; expected at least one element"
            )

    def element(*at: Expr) -> Expr:
        return a[[first + scale * index for first, scale, index in zip(firsts, scales, at, strict=True)]]

    result = te.compute(shape, element, "T_strided_slice_with_axes")
    if any(length.variables for length in (*a.buffer.shape, *firsts, *shape)):
        return also_named(result, "T_dynamic_strided_slice")
    return also_named(result, "T_strided_slice") if axes is None else result


def _bound(value: Any, argument: str) -> Expr:
    if isinstance(value, Expr) and value.is_static and value.dtype.is_integer:
        return as_index(value)
    return as_index(max(min(as_integer(value, argument), MAX_SIZE), -MAX_SIZE - 1))


def _normalised_bound(bound: Expr, length: Expr, step: int) -> Expr:
    """`bound` as `slice.indices` has it: a negative one counts from the end, and a backward slice may stop at -1."""
    least, most = (ZERO, length) if step > 0 else (as_index(-1), length - 1)
    return Facts().simplify(select(bound < 0, maximum(bound + length, least), minimum(bound, most)))
