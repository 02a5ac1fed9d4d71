"""Operators that make constants and shapes, or give a tensor another shape."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from aliquot import te, topi
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import FLOAT64, INT32, INT64, MAX_SIZE
from aliquot.ir.evaluate import Array
from aliquot.ir.expr import ZERO, Expr
from aliquot.ir.ops import as_index, cast, ceil_div, const, product
from aliquot.onnx.context import NodeContext
from aliquot.onnx.folding import tensor_of
from aliquot.onnx.operators.operands import counted
from aliquot.onnx.operators.table import Items, operator
from aliquot.te import Tensor
from aliquot.te.tensor import constant
from aliquot.topi import transform
from aliquot.topi.arguments import as_axes
from aliquot.topi.formulas import widened
from aliquot.topi.transform import insert_axes, select_axes


@operator("Constant")
def make_constant(
    context: NodeContext,
    *,
    value: Array | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
) -> Tensor | None:
    forms = ((value, None), (value_float, "f4"), (value_floats, "f4"), (value_int, "i8"), (value_ints, "i8"))
    arrays = [np.asarray(given, dtype) for given, dtype in forms if given is not None]
    if len(arrays) != 1:
        raise ArgumentValueError(f"got {len(arrays)} values, expected one")
    return constant(arrays[0]) if arrays[0].size else None


@operator("ConstantOfShape")
def constant_of_shape(context: NodeContext, shape: Items, *, value: Array | None = None) -> Tensor | None:
    (number,) = counted(np.zeros(1, np.float32) if value is None else value.ravel(), 1, "value")
    if any(length is ZERO for length in shape):
        return None
    return te.compute(shape, lambda *at: const(number, number.dtype), "fill")


@operator("Shape", reads_values=False)
def shape_of(context: NodeContext, data: Tensor, *, start: int = 0, end: int | None = None) -> Tensor | None:
    lengths = data.buffer.shape[start:end]
    return tensor_of(lengths, [len(lengths)], INT64, "shape") if lengths else None


@operator("Size", reads_values=False)
def size_of(context: NodeContext, data: Tensor) -> Tensor:
    return tensor_of([product(data.shape)], [], INT64, "size")


@operator("Range")
def make_range(context: NodeContext, start: Items, limit: Items, delta: Items, *, stash_type: int = 1) -> Tensor | None:
    """The numbers from `start` to `limit` by `delta`. float16 is counted in float32, the one supported `stash_type`."""
    (first,), (stop,), (step,) = counted(start, 1, "start"), counted(limit, 1, "limit"), counted(delta, 1, "delta")
    number, dtype = context.sizes.number(step, "delta"), context.input_types[0]
    if not 0 < abs(number) <= MAX_SIZE or stash_type != 1:
        raise ArgumentValueError(f"delta and stash_type: got {number} and {stash_type}, expected a step, and 1")
    if first.dtype.is_float:
        count = as_index(cast(te.ceil((cast(stop, FLOAT64) - first) / float(number)), INT32))
    else:
        first, stop = as_index(first), as_index(stop)
        count = ceil_div(stop - first if number > 0 else first - stop, abs(int(number)))
    if not count.variables and (count := as_index(max(context.sizes.number(count, "limit"), 0))) is ZERO:
        return None
    return te.compute([count], lambda i: cast(widened(first) + i * const(number, widened(first).dtype), dtype), "range")


@operator("Reshape")
def reshape(context: NodeContext, data: Tensor, shape: Items, *, allowzero: int = 0) -> Tensor:
    """`data` in a new shape, where 0 is the length of the input's axis in the same place, and -1 is whatever fits."""
    lengths: list[Expr | int] = [-1 if length is as_index(-1) else length for length in shape]
    for dim, length in enumerate(lengths[: data.ndim]):
        if length is ZERO and not allowzero:
            lengths[dim] = data.buffer.shape[dim]
    return topi.reshape(data, lengths)


@operator("Flatten")
def flatten(context: NodeContext, data: Tensor, *, axis: int = 1) -> Tensor:
    if abs(axis) > data.ndim:
        raise ArgumentValueError(f"axis: got {axis}, expected {-data.ndim} to {data.ndim}")
    return topi.reshape(data, [product(data.shape[:axis]), product(data.shape[axis:])])


@operator("Squeeze")
def squeeze(context: NodeContext, data: Tensor, axes: Items = ()) -> Tensor:
    shape = data.buffer.shape
    dropped = as_axes(context.sizes.integers(axes, "axes"), data, "axes")
    if not dropped:
        dropped = [dim for dim, length in enumerate(shape) if context.sizes.holds(length.equal(1))]
    for dim in dropped:
        context.sizes.require(shape[dim].equal(1), f"axes: got {dim}, expected an axis of {list(shape)} of length 1")
    return select_axes(data, [dim for dim in range(data.ndim) if dim not in dropped], "squeeze")


@operator("Unsqueeze")
def unsqueeze(context: NodeContext, data: Tensor, axes: Items) -> Tensor:
    numbers = context.sizes.integers(axes, "axes")
    return insert_axes(data, as_axes(numbers, data.ndim + len(numbers), "axes"), "unsqueeze")


@operator("Expand")
def expand(context: NodeContext, data: Tensor, shape: Items) -> Tensor:
    return transform.expand(data, list(map(as_index, shape)), "expand")
