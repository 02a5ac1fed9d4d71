"""NumPy's functions that move, repeat or join elements without changing them."""

from __future__ import annotations

import itertools
import operator
from typing import Any

import numpy as np

from aliquot import topi
from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentValueError
from aliquot.frontend.jit.operands import (
    Shape,
    as_axes,
    as_axis,
    as_operand,
    as_tensor,
    broadcast_operand,
    common_shape,
    dtype_of,
    element,
    require_castable,
    require_elements,
    result_type,
    shape_of,
    stacked,
)
from aliquot.frontend.jit.scalar import as_integer
from aliquot.frontend.jit.tracer import example, example_shape, holds, unsupported
from aliquot.ir.dtype import DType, as_dtype
from aliquot.ir.expr import ONE, ZERO, Expr
from aliquot.ir.ops import product
from aliquot.resample.arguments import is_sequence
from aliquot.te import Tensor
from aliquot.topi import transform
from aliquot.topi.nn.padding import BORDERS, pad_with_border, pad_with_values
from aliquot.topi.transform import as_type, insert_axes, remap, select_axes


def transpose(a: Any, axes: Any = None) -> Tensor:
    x = as_tensor(a)
    order = as_axes(range(x.ndim)[::-1] if axes is None else axes, x.ndim, "axes")
    if len(order) != x.ndim:
        raise ArgumentValueError(f"axes: got {axes!r}, expected all {x.ndim} axes")
    return select_axes(x, order, "transpose")


def swapaxes(a: Any, axis1: Any, axis2: Any) -> Tensor:
    x = as_tensor(a)
    first, second = as_axis(axis1, x.ndim, "axis1"), as_axis(axis2, x.ndim, "axis2")
    return transpose(x, [{first: second, second: first}.get(dim, dim) for dim in range(x.ndim)])


def moveaxis(a: Any, source: Any, destination: Any) -> Tensor:
    x = as_tensor(a)
    sources, places = as_axes(source, x.ndim, "source"), as_axes(destination, x.ndim, "destination")
    if len(sources) != len(places):
        raise ArgumentValueError(
            f"source and destination: got {source!r} and {destination!r}, expected as many of each"
        )
    moved, others = dict(zip(places, sources, strict=True)), (dim for dim in range(x.ndim) if dim not in sources)
    return transpose(x, [moved[place] if place in moved else next(others) for place in range(x.ndim)])


def flip(m: Any, axis: Any = None) -> Tensor:
    x = as_tensor(m)
    dims = as_axes(axis, x.ndim)
    return remap(x, x.buffer.shape, lambda dim, index: x.shape[dim] - 1 - index if dim in dims else index, "flip")


def rot90(m: Any, k: int = 1, axes: Any = (0, 1)) -> Tensor:
    x = as_tensor(m)
    rows, columns = as_axes(axes, x.ndim, "axes")
    turns = operator.index(k) % 4
    flipped = flip(x, [(), columns, (rows, columns), rows][turns])
    return swapaxes(flipped, rows, columns) if turns % 2 else flipped


def roll(a: Any, shift: Any, axis: Any = None) -> Tensor:
    x = as_tensor(a)
    if axis is None:
        return topi.reshape(roll(ravel(x), shift, 0), x.shape)
    dims, shifts = as_axes(axis, x.ndim), _as_lengths(shift, "shift")
    if len(shifts) not in (1, len(dims)):
        raise unsupported("np.roll with several shifts along one axis", "add them up")
    by_dim = dict(zip(dims, itertools.cycle(shifts)))
    return remap(x, x.buffer.shape, lambda dim, index: (index - by_dim.get(dim, ZERO)) % x.shape[dim], "roll")


def expand_dims(a: Any, axis: Any) -> Tensor:
    x = as_tensor(a)
    rank = x.ndim + (len(axis) if is_sequence(axis) else 1)
    return insert_axes(x, as_axes(axis, rank), "expand_dims")


def squeeze(a: Any, axis: Any = None) -> Tensor:
    x = as_tensor(a)
    asked = as_axes(axis, x.ndim)
    kept = [dim for dim, length in enumerate(x.buffer.shape) if dim not in asked or not holds(length.equal(1))]
    if axis is not None and len(kept) + len(asked) != x.ndim:
        raise ArgumentValueError(f"axis: got {axis!r}, expected axes of length 1 in {example_shape(x.buffer.shape)}")
    return select_axes(x, kept, "squeeze")


def reshape(a: Any, shape: Any, order: str = "C", *, copy: bool | None = None) -> Tensor:
    if order != "C":
        raise unsupported(f"reshape with order={order!r}", "transpose before and after")
    x, lengths = as_tensor(a), _as_lengths(shape, "shape")
    count = product(x.shape)
    wildcards = [dim for dim, length in enumerate(lengths) if holds(length < 0)]
    known = product(length for dim, length in enumerate(lengths) if dim not in wildcards)
    if len(wildcards) == 1 and example(known):
        lengths[wildcards[0]] = Facts().simplify(count // known)
    if len(wildcards) > 1 or not holds(Facts().simplify(product(lengths) - count).equal(0)):
        raise ArgumentValueError(
            f"shape: got {shape!r}, expected one with the {example(count)} elements of {example_shape(x.buffer.shape)}"
        )
    return topi.reshape(x, lengths)


def ravel(a: Any, order: str = "C") -> Tensor:
    return reshape(a, -1, order)


def broadcast_to(array: Any, shape: Any) -> Tensor:
    x = as_operand(array)
    return broadcast_operand(x, _as_shape(shape), dtype_of(x), "broadcast_to")


def full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Tensor:
    x = as_operand(a)
    lengths = shape_of(x) if shape is None else _as_shape(shape)
    return broadcast_operand(as_operand(fill_value), lengths, dtype_of(x) if dtype is None else as_dtype(dtype), "full")


def repeat(a: Any, repeats: Any, axis: Any = None) -> Tensor:
    if np.ndim(repeats):
        raise unsupported("np.repeat with a count for each element", "index with an array of positions")
    x = ravel(a) if axis is None else as_tensor(a)
    along, (count,) = as_axis(0 if axis is None else axis, x.ndim), _as_shape(repeats, "repeats")
    shape = [length * count if dim == along else length for dim, length in enumerate(x.buffer.shape)]
    return remap(x, shape, lambda dim, index: index // count if dim == along else index, "repeat")


def tile(A: Any, reps: Any) -> Tensor:
    x, counts = as_tensor(A), _as_shape(reps, "reps")
    if len(counts) > x.ndim:
        x = expand_dims(x, tuple(range(len(counts) - x.ndim)))
    return transform.tile(x, (ONE,) * (x.ndim - len(counts)) + counts)


def stack(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Tensor:
    parts, joint = _parts(arrays, dtype, "stack")
    return stacked(parts, as_axis(axis, parts[0].ndim + 1), joint)


def concatenate(arrays: Any, axis: Any = 0, *, dtype: Any = None) -> Tensor:
    parts, joint = _parts(arrays, dtype, "concatenate")
    if axis is None:
        parts, axis = [ravel(part) for part in parts], 0
    dim = as_axis(axis, parts[0].ndim)
    shapes = [part.buffer.shape for part in parts]
    try:
        common_shape([(*shape[:dim], *[ONE] * (len(shape) > dim), *shape[dim + 1 :]) for shape in shapes], "")
    except ArgumentValueError:
        got = " and ".join(str(example_shape(shape)) for shape in shapes)
        raise ArgumentValueError(f"concatenate: got the shapes {got}, expected them equal but on axis {dim}") from None
    return topi.concatenate([as_type(part, joint) for part in parts], dim)


def _parts(arrays: Any, dtype: Any, operation: str) -> tuple[list[Tensor], DType]:
    parts = [as_tensor(part) for part in arrays]
    joint = result_type(*parts) if dtype is None else as_dtype(dtype)
    for part in parts:
        require_castable(part.dtype, joint, "same_kind", operation)
    return parts, joint


def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Tensor:
    x = as_tensor(array)
    if isinstance(pad_width, dict):
        by_axis = {as_axis(axis, x.ndim): _pairs(widths, 1, "pad_width")[0] for axis, widths in pad_width.items()}
        pad_width = [by_axis.get(dim, (0, 0)) for dim in range(x.ndim)]
    widths = [[as_integer(width, "pad_width") for width in pair] for pair in _pairs(pad_width, x.ndim, "pad_width")]
    if not all(holds(width >= 0) for pair in widths for width in pair):
        raise ArgumentValueError(f"pad_width: got {pad_width!r}, expected no negative width")
    if mode == "constant":
        pairs = _pairs(constant_values, x.ndim, "constant_values")
        return pad_with_values(
            x, widths, [[element(as_operand(each), (), x.dtype) for each in pair] for pair in pairs], "pad"
        )
    if mode not in BORDERS:
        raise unsupported(f"np.pad with mode={mode!r}", f"use one of 'constant', {', '.join(map(repr, BORDERS))}")
    return pad_with_border(x, widths, mode, "pad")


def _pairs(given: Any, rank: int, argument: str) -> list[tuple[Any, Any]]:
    """A value before and one after for each axis, from anything that broadcasts to that."""
    rows = [list(row) if is_sequence(row) else row for row in given] if is_sequence(given) else [given]
    if not any(isinstance(row, list) for row in rows):
        rows = [rows]
    if len(rows) not in (1, rank) or not all(isinstance(row, list) and len(row) in (1, 2) for row in rows):
        raise ArgumentValueError(f"{argument}: got {given!r}, expected a number, a pair, or {rank} pairs")
    return [(row[0], row[-1]) for row in (rows if len(rows) == rank else rows * rank)]


def _as_lengths(given: Any, argument: str) -> list[Expr]:
    return [as_integer(length, argument) for length in (given if is_sequence(given) else [given])]


def _as_shape(given: Any, argument: str = "shape") -> Shape:
    shape = tuple(_as_lengths(given, argument))
    if not all(holds(length >= 1) for length in shape):
        require_elements(example_shape(shape))
        raise ArgumentValueError(f"{argument}: got {example_shape(shape)}, expected no negative number")
    return shape
