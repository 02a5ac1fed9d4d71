"""Pooling in two dimensions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from aliquot import te
from aliquot.ir.dtype import FLOAT16, FLOAT32, FLOAT64, INT32, DType, integer_type, promote
from aliquot.ir.expr import ONE, ZERO, Expr
from aliquot.ir.ops import all_of, cast, ceil_div, const, maximum, minimum, product
from aliquot.resample.arguments import as_flag, as_items, one_of
from aliquot.te import Tensor
from aliquot.te.elementwise import quotient
from aliquot.te.overriding import overridable
from aliquot.te.reduction import ReduceAxis
from aliquot.te.scalar import lowest
from aliquot.te.tensor import as_shape, as_tensor
from aliquot.topi.arguments import as_pair
from aliquot.topi.image.resize import spatial_dims
from aliquot.topi.nn.sliding import SlidingWindow, padded, plan_windows
from aliquot.topi.reduction import mean


@overridable
def pool2d(
    data: Tensor,
    kernel: int | Sequence[int],
    stride: int | Sequence[int],
    dilation: int | Sequence[int],
    padding: int | Sequence[int],
    pool_type: str,
    ceil_mode: bool = False,
    layout: str = "NCHW",
    count_include_pad: bool = True,
) -> Tensor:
    """The "max" or "avg" of each window. `padding` is one width, (height, width) or (top, left, bottom, right).

    An average of narrow values is summed in 32 bits. One of integers is truncated, and has at least 32 bits.
    """
    one_of(pool_type, ("max", "avg"), "pool_type")
    geometry = as_pair(kernel, "kernel", 1), as_pair(stride, "stride", 1), as_pair(dilation, "dilation", 1)
    windows = plan_windows(
        as_tensor(data, "data"), layout, *geometry, padding, ceil_mode=as_flag(ceil_mode, "ceil_mode")
    )
    if pool_type == "max":
        return max_pool(data, windows)
    return average_pool(data, windows, as_flag(count_include_pad, "count_include_pad"))


@overridable
def adaptive_pool(data: Tensor, output_size: Sequence[Any], pool_type: str, layout: str = "NCHW") -> Tensor:
    """The "max" or "avg" of windows that cut H and W into `output_size` parts: i*n // m up to ceil((i + 1)*n / m)."""
    one_of(pool_type, ("max", "avg"), "pool_type")
    dims = spatial_dims(data, layout, "HW")
    lengths = dict(
        zip(dims, as_shape(as_items(output_size, 2, "output_size", "(height, width)"), "output_size"), strict=True)
    )
    if pool_type == "avg" and data.dtype.is_float and all(length is ONE for length in lengths.values()):
        return mean(data, dims, True, "adaptive_pool_avg")

    def element(*at: Expr) -> Expr:
        source, taps, inside, count = list(at), list[ReduceAxis](), all_of([]), product([])
        for dim, m in sorted(lengths.items(), key=lambda pair: pair[0]):
            n = data.buffer.shape[dim]
            first, stop = at[dim] * n // m, ceil_div((at[dim] + 1) * n, m)
            # Every window takes as many steps as the longest, and a shorter one repeats its last.
            taps.append(te.reduce_axis((0, minimum(ceil_div(n, m) + minimum(n % m, 1), n)), f"rv{len(taps)}"))
            source[dim] = minimum(first + taps[-1], minimum(stop, n) - 1)
            inside, count = inside & (first + taps[-1] < stop), count * (stop - first)
        if pool_type == "max":
            greatest: Expr = te.max(data[source], axis=taps)
            return greatest
        wide = FLOAT64 if data.dtype.is_float else integer_type(64, signed=data.dtype.is_signed)
        return cast(quotient(te.sum(cast(data[source], wide), axis=taps, where=inside), cast(count, wide)), data.dtype)

    return te.compute([lengths.get(dim, n) for dim, n in enumerate(data.shape)], element, f"adaptive_pool_{pool_type}")


@overridable
def global_pool(data: Tensor, pool_type: str, layout: str = "NCHW") -> Tensor:
    """The "max" or "avg" over all of H and W, which keep the length 1."""
    return adaptive_pool(data, (1, 1), pool_type, layout)


def max_pool(data: Tensor, windows: Sequence[SlidingWindow]) -> Tensor:
    return _pooled(padded(data, windows, lowest(data.dtype)), windows, te.max, "pool_max")


def average_pool(
    data: Tensor, windows: Sequence[SlidingWindow], include_padding: bool, wide: DType | None = None
) -> Tensor:
    """The means of the windows, summed in the type `wide`."""
    wide = wide or _summing_type(data.dtype)
    source = padded(data, windows, const(0, data.dtype))
    totals = _pooled(source, windows, lambda element, axes: te.sum(cast(element, wide), axes), "pool_sum")

    def average(*at: Expr) -> Expr:
        count = product(_taps_counted(window, at[window.dim], include_padding) for window in windows)
        return cast(quotient(totals[at], cast(count, wide)), promote(data.dtype, INT32))

    return te.compute(totals.shape, average, "pool_avg")


def _pooled(
    source: Tensor, windows: Sequence[SlidingWindow], fold: Callable[[Expr, list[ReduceAxis]], Expr], name: str
) -> Tensor:
    taps = [te.reduce_axis((0, window.taps), f"rv{side}") for side, window in enumerate(windows)]
    shape = list(source.shape)
    for window in windows:
        shape[window.dim] = window.count

    def element(*indices: Expr) -> Expr:
        at = list(indices)
        for window, tap in zip(windows, taps, strict=True):
            at[window.dim] = window.position(indices[window.dim], tap)
        return fold(source[at], taps)

    return te.compute(shape, element, name)


def _summing_type(dtype: DType) -> DType:
    if dtype.is_float:
        return FLOAT32 if dtype is FLOAT16 else dtype
    return INT32 if dtype.bits < 32 else integer_type(64, signed=dtype.is_signed)


def _taps_counted(window: SlidingWindow, output: Expr, include_padding: bool) -> Expr:
    """How many taps fall on the data, or on it and its padding; the overhang of ceil mode never counts."""
    low, high = window.before, window.before + window.length
    if include_padding:
        low, high = ZERO, high + window.after
    start = window.position(output, 0)
    first = maximum(ceil_div(low - start, window.dilation), 0)
    return maximum(minimum(ceil_div(high - start, window.dilation), window.taps) - first, 1)
