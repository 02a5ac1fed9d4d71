"""Convolutions and pools, over any number of axes after the batch and the channels."""

from __future__ import annotations

import math
from collections.abc import Sequence

from aliquot import te
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import FLOAT64, MAX_SIZE
from aliquot.ir.expr import Expr
from aliquot.ir.ops import as_index, cast, ceil_div, maximum
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import counted, require_rank, require_shape
from aliquot.onnx.operators.table import operator
from aliquot.resample.arguments import as_flag, one_of
from aliquot.te import Tensor
from aliquot.topi.formulas import widened
from aliquot.topi.nn.convolution import convolve, convolve_transposed
from aliquot.topi.nn.pooling import average_pool, max_pool
from aliquot.topi.nn.sliding import SlidingWindow
from aliquot.topi.summation import MOST_FLOAT32_TERMS, sum_of_products
from aliquot.topi.transform import as_type


def _numbers(given: Sequence[int], count: int, least: int, argument: str) -> Sequence[int]:
    """An attribute that by default holds its `least` value throughout."""
    if not all(least <= number <= MAX_SIZE for number in given):
        raise ArgumentValueError(f"{argument}: got {given}, expected numbers from {least} to {MAX_SIZE}")
    return counted(given or [least] * count, count, argument)


def _pad_widths(
    pads: Sequence[int], auto_pad: str, totals: Sequence[Expr] | None, rank: int
) -> list[tuple[Expr, Expr]]:
    """The padding before and after each axis: the `totals` halved if there are any, or else `pads`."""
    if one_of(auto_pad, ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"), "auto_pad") != "NOTSET" and any(pads):
        raise ArgumentValueError(f"pads: got {pads}, expected none beside auto_pad={auto_pad!r}")
    if totals is None:
        widths = [as_index(width) for width in _numbers(pads, 2 * rank, 0, "pads")]
        return list(zip(widths[:rank], widths[rank:], strict=True))
    halves = [(total // 2, total - total // 2) for total in totals]
    return halves if auto_pad == "SAME_UPPER" else [(larger, smaller) for smaller, larger in halves]


def _windows(
    context: NodeContext,
    x: Tensor,
    kernel: Sequence[Expr | int],
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[int],
    auto_pad: str,
    ceil_mode: bool = False,
) -> list[SlidingWindow]:
    lengths, rank = x.buffer.shape[2:], x.ndim - 2
    steps, gaps = _numbers(strides, rank, 1, "strides"), _numbers(dilations, rank, 1, "dilations")
    axes = list(zip(lengths, map(as_index, kernel), steps, gaps, strict=True))
    totals = [maximum((ceil_div(n, step) - 1) * step + (taps - 1) * gap + 1 - n, 0) for n, taps, step, gap in axes]
    pad_widths = _pad_widths(pads, auto_pad, totals if auto_pad.startswith("SAME") else None, rank)
    overhangs = ceil_mode and auto_pad == "NOTSET"
    windows = [SlidingWindow(2 + side, *axes[side], *pad_widths[side], overhangs) for side in range(rank)]
    for window in windows:
        context.sizes.require(window.count >= 1, f"x: got the shape {list(x.shape)}, in which the window does not fit")
    return windows


def _check_kernel(context: NodeContext, x: Tensor, w: Tensor, kernel_shape: Sequence[int], group: int) -> None:
    require_rank(x, "x", 3)
    require_rank(w, "w", x.ndim, exactly=True)
    _numbers([group], 1, 1, "group")
    context.sizes.require(
        (w.buffer.shape[0] % group).equal(0), f"group: got {group}, expected a divisor of {w.shape[0]}"
    )
    if kernel_shape:
        require_shape(context, w, "w", (*w.shape[:2], *_numbers(kernel_shape, x.ndim - 2, 1, "kernel_shape")))


def _with_bias(context: NodeContext, sums: Tensor, b: Tensor | None, x: Tensor) -> Tensor:
    if b is None:
        return as_type(sums, x.dtype)
    require_shape(context, b, "b", sums.shape[1:2])
    return te.compute(sums.shape, lambda *at: cast(cast(sums[at], widened(b[at[1]]).dtype) + b[at[1]], x.dtype), "bias")


@operator("Conv")
def conv(
    context: NodeContext,
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    _check_kernel(context, x, w, kernel_shape, group)
    _, depth, *kernel = w.buffer.shape
    context.sizes.require((depth * group).equal(x.shape[1]), f"x: got {x.shape[1]} channels, expected {depth * group}")
    windows = _windows(context, x, kernel, strides, dilations, pads, auto_pad)
    return _with_bias(context, convolve(x, w, windows, 1, range(w.ndim), group, sum_of_products, "conv"), b, x)


@operator("ConvTranspose")
def conv_transpose(
    context: NodeContext,
    x: Tensor,
    w: Tensor,
    b: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Sequence[int] = (),
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    _check_kernel(context, x, w, kernel_shape, group)
    (channels, _, *kernel), lengths, rank = w.buffer.shape, x.buffer.shape[2:], x.ndim - 2
    context.sizes.require(channels.equal(x.shape[1]), f"x: got {x.shape[1]} channels, expected {channels}")
    steps, gaps = _numbers(strides, rank, 1, "strides"), _numbers(dilations, rank, 1, "dilations")
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, gaps, strict=True)]
    extras = _numbers(output_padding, rank, 0, "output_padding")
    full = [(lengths[side] - 1) * steps[side] + spans[side] + extras[side] for side in range(rank)]
    totals = None
    if output_shape:  # What it asks beyond the full result comes after that.
        wanted = [as_index(length) for length in _numbers(output_shape, rank, 1, "output_shape")]
        totals = [maximum(whole - length, 0) for whole, length in zip(full, wanted, strict=True)]
    elif auto_pad.startswith("SAME"):
        totals = [maximum(whole - n * step, 0) for whole, n, step in zip(full, lengths, steps, strict=True)]
    pad_widths = _pad_widths(pads, auto_pad, totals, rank)
    if not output_shape:
        wanted = [whole - before - after for whole, (before, after) in zip(full, pad_widths, strict=True)]
    sums = convolve_transposed(x, w, wanted, [before for before, _ in pad_widths], steps, gaps, group)
    return _with_bias(context, sums, b, x)


@operator("MaxPool")
def maximum_pool(
    context: NodeContext,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    storage_order: int = 0,
    strides: Sequence[int] = (),
) -> Tensor:
    """The maximum of each window. `storage_order` is for the optional indices, which are refused if they are read."""
    require_rank(x, "x", 3)
    kernel = _numbers(kernel_shape, x.ndim - 2, 1, "kernel_shape")
    return max_pool(
        x, _windows(context, x, kernel, strides, dilations, pads, auto_pad, as_flag(ceil_mode, "ceil_mode"))
    )


@operator("AveragePool")
def mean_pool(
    context: NodeContext,
    x: Tensor,
    *,
    kernel_shape: Sequence[int],
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    strides: Sequence[int] = (),
) -> Tensor:
    require_rank(x, "x", 3)
    kernel = _numbers(kernel_shape, x.ndim - 2, 1, "kernel_shape")
    windows = _windows(context, x, kernel, strides, dilations, pads, auto_pad, as_flag(ceil_mode, "ceil_mode"))
    wide = FLOAT64 if math.prod(kernel) > MOST_FLOAT32_TERMS else None
    return as_type(average_pool(x, windows, as_flag(count_include_pad, "count_include_pad"), wide), x.dtype)
