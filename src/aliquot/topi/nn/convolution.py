"""Convolutions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir.expr import ZERO, Expr
from aliquot.ir.ops import all_of, cast, ceil_div, const, select
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.te.scalar import element_type
from aliquot.te.tensor import as_tensor, require
from aliquot.topi.arguments import as_integer, as_pair
from aliquot.topi.nn.sliding import SlidingWindow, padded, plan_windows
from aliquot.topi.summation import sum_of_products


@overridable
def conv2d(
    input: Tensor,
    filter: Tensor,
    strides: int | Sequence[int],
    padding: int | str | Sequence[int],
    dilation: int | Sequence[int],
    data_layout: str = "NCHW",
    kernel_layout: str = "",
    out_dtype: Any = None,
) -> Tensor:
    """The cross-correlation of `input`, padded with zeros, and `filter`; multiplied and summed in `out_dtype`.

    `padding` is "VALID", "SAME", one width, (height, width) or (top, left, bottom, right).
    The kernel's layout is by default OIHW where channels come before H, and else HWIO.
    """
    _require_layout(data_layout, "NCHW", as_tensor(input, "input"), "data_layout")
    kernel_layout = kernel_layout or ("OIHW" if data_layout.index("C") < data_layout.index("H") else "HWIO")
    name = f"conv2d_{data_layout.lower()}"
    return _convolve2d(input, filter, strides, padding, dilation, 1, (data_layout, kernel_layout), out_dtype, name)


@overridable
def group_conv2d_nchw(
    Input: Tensor, Filter: Tensor, stride: Any, padding: Any, dilation: Any, groups: int, out_dtype: Any = None
) -> Tensor:
    """`conv2d` in `groups` that each see their own share of the channels. `Filter` is [O, I / groups, H, W]."""
    return _convolve2d(
        Input, Filter, stride, padding, dilation, groups, ("NCHW", "OIHW"), out_dtype, "group_conv2d_nchw"
    )


@overridable
def group_conv2d_nhwc(
    Input: Tensor, Filter: Tensor, stride: Any, padding: Any, dilation: Any, groups: int, out_dtype: Any = None
) -> Tensor:
    """`group_conv2d_nchw` with the channels last. `Filter` is [H, W, I / groups, O]."""
    return _convolve2d(
        Input, Filter, stride, padding, dilation, groups, ("NHWC", "HWIO"), out_dtype, "group_conv2d_nhwc"
    )


def _convolve2d(
    data: Tensor,
    filter: Tensor,
    strides: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    layouts: tuple[str, str],
    out_dtype: Any,
    name: str,
) -> Tensor:
    data_layout, kernel_layout = layouts
    _require_layout(data_layout, "NCHW", as_tensor(data, "input"), "data_layout")
    _require_layout(kernel_layout, "OIHW", as_tensor(filter, "filter"), "kernel_layout")
    dtype = data.dtype if out_dtype is None else element_type(out_dtype, "out_dtype")
    kernel_dims = [kernel_layout.index(letter) for letter in "OIHW"]
    steps, gaps = as_pair(strides, "strides", 1), as_pair(dilation, "dilation", 1)
    windows = plan_windows(
        data, data_layout, [filter.buffer.shape[dim] for dim in kernel_dims[2:]], steps, gaps, padding
    )

    def add_in_order(factors: Callable[..., tuple[Expr, Expr]], extents: Sequence[Expr]) -> Expr:
        names = ({"C": "rc", "H": "ry", "W": "rx"}[letter] for letter in data_layout if letter != "N")
        axes = [te.reduce_axis((0, extent), name) for extent, name in zip(extents, names, strict=True)]
        value, weight = factors(*axes)
        total: Expr = te.sum(cast(value, dtype) * cast(weight, dtype), axis=axes)
        return total

    count = as_integer(groups, "groups", 1)
    return convolve(data, filter, windows, data_layout.index("C"), kernel_dims, count, add_in_order, name)


def convolve(
    data: Tensor,
    filter: Tensor,
    windows: Sequence[SlidingWindow],
    channel_dim: int,
    kernel_dims: Sequence[int],
    groups: int,
    add_up: Callable[[Callable[..., tuple[Expr, Expr]], Sequence[Expr]], Expr],
    name: str,
) -> Tensor:
    """The cross-correlation along any number of axes. The products go to `add_up` in the order of the data's axes.

    `kernel_dims` says where the filter has its outputs, its inputs, and the taps of each window.
    """
    filters, depth, *taps = (filter.buffer.shape[dim] for dim in kernel_dims)
    reduced = dict(
        sorted(
            zip((channel_dim, *(window.dim for window in windows)), (depth, *taps), strict=True),
            key=lambda pair: pair[0],
        )
    )
    source = padded(data, windows, const(0, data.dtype))

    def factors(at: Sequence[Expr], *steps: Expr) -> tuple[Expr, Expr]:
        step, read, output = dict(zip(reduced, steps, strict=True)), list(at), at[channel_dim]
        read[channel_dim] = (output // (filters // groups) * depth if groups > 1 else ZERO) + step[channel_dim]
        for window in windows:
            read[window.dim] = window.position(at[window.dim], step[window.dim])
        tap = (output, step[channel_dim], *(step[window.dim] for window in windows))
        return source[read], filter[[tap[kernel_dims.index(dim)] for dim in range(filter.ndim)]]

    lengths = {channel_dim: filters} | {window.dim: window.count for window in windows}
    shape, channels = (
        [lengths.get(dim, length) for dim, length in enumerate(data.shape)],
        data.buffer.shape[channel_dim],
    )
    result = te.compute(shape, lambda *at: add_up(functools.partial(factors, at), list(reduced.values())), name)
    require(result, (filters % groups).equal(0), f"groups: got {groups}, expected a divisor of the {filters} filters")
    mismatch = f"filter: got {depth * groups} input channels, expected the {channels} that {data.name} has"
    require(result, (depth * groups).equal(channels), mismatch)
    return result


def convolve_transposed(
    data: Tensor,
    filter: Tensor,
    lengths: Sequence[Expr],
    befores: Sequence[Expr],
    strides: Sequence[int],
    dilations: Sequence[int],
    groups: int,
) -> Tensor:
    """The transposed convolution, in which input j adds tap k to output j*stride + k*dilation - before.

    So an output meets every stride-th tap. `data` is [N, C, ...] and `filter` [C, O / groups, ...]. The result has
    these `lengths` after its N and its O.
    """
    channels, filters, *kernel = filter.buffer.shape
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilations, strict=True)]
    extents = [channels // groups, *map(ceil_div, spans, strides)]

    def factors(n: Expr, f: Expr, at: Sequence[Expr], channel: Expr, *rounds: Expr) -> tuple[Expr, Expr]:
        sources, taps, meets = [], [], []
        for side, (step, gap) in enumerate(zip(strides, dilations, strict=True)):
            output = at[side] + befores[side]
            source, place = output // step - rounds[side], output % step + rounds[side] * step
            meets += [source >= 0, source < data.shape[2 + side], place < spans[side], (place % gap).equal(0)]
            sources.append(source)
            taps.append(place // gap)
        c, zero = f // filters * (channels // groups) + channel, const(0, data.dtype)
        return select(all_of(meets), data[(n, c, *sources)], zero), select(
            all_of(meets), filter[(c, f % filters, *taps)], zero
        )

    def element(n: Expr, f: Expr, *at: Expr) -> Expr:
        return sum_of_products(functools.partial(factors, n, f, at), extents)

    return te.compute((data.shape[0], filters * groups, *lengths), element, "conv_transpose")


def _require_layout(layout: object, letters: str, tensor: Tensor, argument: str) -> None:
    if not isinstance(layout, str) or sorted(layout) != sorted(letters):
        raise ArgumentValueError(f"{argument}: got {layout!r}, expected the letters {letters} in any order")
    if tensor.ndim != len(letters):
        raise ArgumentValueError(f"{tensor.name}: got the shape {list(tensor.shape)}, expected the 4 axes {layout}")
