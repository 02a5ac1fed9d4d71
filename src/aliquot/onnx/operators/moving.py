"""Operators that move elements without changing them."""

from __future__ import annotations

from collections.abc import Sequence

from aliquot import te, topi
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import MAX_SIZE
from aliquot.ir.expr import ZERO, Const, Expr
from aliquot.ir.ops import as_index, ceil_div, maximum, minimum
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import counted, only_element, require_rank
from aliquot.onnx.operators.table import Items, operator
from aliquot.resample.arguments import one_of
from aliquot.te import Tensor
from aliquot.topi import transform
from aliquot.topi.arguments import as_axes, as_axis, as_integer
from aliquot.topi.nn.padding import pad_with_border


@operator("Transpose")
def transpose(context: NodeContext, data: Tensor, *, perm: Sequence[int] | None = None) -> Tensor:
    return topi.transpose(data, perm)


@operator("Concat")
def concat(context: NodeContext, *inputs: Tensor | None, axis: int) -> Tensor | None:
    parts = [part for part in inputs if part is not None]
    return topi.concatenate(parts, axis) if parts else None


@operator("Slice")
def slice_(
    context: NodeContext, data: Tensor, starts: Items, ends: Items, axes: Items = (), steps: Items = ()
) -> Tensor | None:
    count = len(starts)
    dims = as_axes(counted(context.sizes.integers(axes or range(count), "axes"), count, "axes"), data, "axes")
    strides = counted(context.sizes.integers(steps or [1] * count, "steps"), count, "steps")
    if 0 in strides:
        raise ArgumentValueError(f"steps: got {strides}, expected no step of 0")
    strides = [max(min(step, MAX_SIZE), -MAX_SIZE) for step in strides]
    begins, stops = ([_clamped_bound(bound) for bound in bounds] for bounds in (starts, counted(ends, count, "ends")))
    for place, (dim, step) in enumerate(zip(dims, strides, strict=True)):
        if step < 0:  # Unlike Python's, a backward slice that starts before the axis takes the first element.
            begins[place] = _clamped_bound(maximum(begins[place], -data.shape[dim]))
        match data.shape[dim], begins[place], stops[place]:
            case int(length), int(begin), int(stop) if not range(length)[begin:stop:step]:
                return None
    return topi.strided_slice(data, begins, stops, strides, dims)


def _clamped_bound(bound: Expr | int) -> Expr | int:
    """`bound`, clamped if it is a constant.

    Exporters write "to the end" as the largest int64, which leaves no room for arithmetic.
    """
    return max(min(int(bound), MAX_SIZE), -MAX_SIZE - 1) if isinstance(bound, Const | int) else bound


@operator("Split")
def split_(
    context: NodeContext, data: Tensor, split: Items = (), *, axis: int = 0, num_outputs: int | None = None
) -> list[Tensor | None]:
    dim, count = as_axis(axis, data), context.output_count
    whole = data.buffer.shape[dim]
    if num_outputs is not None and (split or num_outputs != count):
        raise ArgumentValueError(f"num_outputs: got {num_outputs}, expected the node's {count}, and no split")
    share = whole // count if num_outputs is None else ceil_div(whole, count)
    equal = [share] * (count - 1) + [share if num_outputs is None else whole - share * (count - 1)]
    lengths = counted([as_index(length) for length in split] or equal, count, "split")
    context.sizes.require(sum(lengths, ZERO).equal(whole), f"split: got {lengths}, expected a total of {whole}")

    def part(start: Expr, length: Expr) -> Tensor:
        shape = (*data.shape[:dim], length, *data.shape[dim + 1 :])
        return te.compute(shape, lambda *at: data[(*at[:dim], at[dim] + start, *at[dim + 1 :])], "split")

    return [None if n is ZERO else part(sum(lengths[:place], ZERO), n) for place, n in enumerate(lengths)]


@operator("Gather")
def gather(context: NodeContext, data: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return topi.take(data, indices, axis)


@operator("Tile")
def tile(context: NodeContext, data: Tensor, repeats: Items) -> Tensor:
    return transform.tile(data, list(map(as_index, counted(repeats, data.ndim, "repeats"))))


@operator("Pad")
def pad(
    context: NodeContext,
    data: Tensor,
    pads: Items,
    constant_value: Tensor | None = None,
    axes: Items = (),
    *,
    mode: str = "constant",
    value: float = 0.0,
) -> Tensor:
    """`data` padded along `axes`. A negative width crops, and the padding repeats only what is left."""
    dims = as_axes(context.sizes.integers(axes or range(data.ndim), "axes"), data, "axes")
    widths = [as_index(width) for width in counted(pads, 2 * len(dims), "pads")]
    befores, afters = (
        [side[dims.index(dim)] if dim in dims else ZERO for dim in range(data.ndim)]
        for side in (widths[: len(dims)], widths[len(dims) :])
    )
    if one_of(mode, ("constant", "edge", "reflect", "wrap"), "mode") == "constant":
        filler = value if constant_value is None else only_element(context, constant_value, "constant_value")
        return topi.nn.pad(data, befores, afters, filler, "pad")
    for length, before, after in zip(data.buffer.shape, befores, afters, strict=True):
        kept = length + minimum(before, 0) + minimum(after, 0)
        context.sizes.require(kept >= 1, f"pads: got {widths}, which leave nothing of {list(data.shape)} to repeat")
    return pad_with_border(data, list(zip(befores, afters, strict=True)), mode, "pad")


def _block_size(data: Tensor, blocksize: int, mode: str) -> int:
    require_rank(data, "input", 4, exactly=True)
    one_of(mode, ("DCR", "CRD"), "mode")
    return as_integer(blocksize, "blocksize", 1)


@operator("DepthToSpace")
def depth_to_space(context: NodeContext, data: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    side = _block_size(data, blocksize, mode)
    batch, depth, height, width = data.buffer.shape
    channels = depth // side**2
    context.sizes.require((depth % side**2).equal(0), f"got {depth} channels, expected a multiple of {side**2}")

    def element(n: Expr, c: Expr, y: Expr, x: Expr) -> Expr:
        place = y % side * side + x % side
        return data[n, place * channels + c if mode == "DCR" else c * side**2 + place, y // side, x // side]

    return te.compute((batch, channels, height * side, width * side), element, "depth_to_space")


@operator("SpaceToDepth")
def space_to_depth(context: NodeContext, data: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    side = _block_size(data, blocksize, mode)
    batch, channels, height, width = data.buffer.shape
    fits = (height % side).equal(0) & (width % side).equal(0)
    context.sizes.require(fits, f"got {height} by {width} pixels, expected multiples of {side}")

    def element(n: Expr, d: Expr, y: Expr, x: Expr) -> Expr:
        place, c = (d // channels, d % channels) if mode == "DCR" else (d % side**2, d // side**2)
        return data[n, c, y * side + place // side, x * side + place % side]

    return te.compute((batch, channels * side**2, height // side, width // side), element, "space_to_depth")
