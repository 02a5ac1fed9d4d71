"""Pooling in two dimensions."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from aliquot import te
from aliquot.ir.dtype import FLOAT16, FLOAT32, INT32, DType, integer_type, promote
from aliquot.ir.expr import ZERO, Expr
from aliquot.ir.ops import cast, ceil_div, const, maximum, minimum, product
from aliquot.resample.arguments import as_flag, one_of
from aliquot.te import Tensor
from aliquot.te.elementwise import quotient
from aliquot.te.overriding import overridable
from aliquot.te.reduction import ReduceAxis
from aliquot.te.scalar import lowest
from aliquot.te.tensor import as_tensor
from aliquot.topi.arguments import as_pair
from aliquot.topi.nn.sliding import Slide, padded, plan_slides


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
    slides = plan_slides(as_tensor(data, "data"), layout, *geometry, padding, ceil_mode=as_flag(ceil_mode, "ceil_mode"))
    if pool_type == "max":
        return max_pool(data, slides)
    return average_pool(data, slides, as_flag(count_include_pad, "count_include_pad"))


def max_pool(data: Tensor, slides: Sequence[Slide]) -> Tensor:
    return _pooled(padded(data, slides, lowest(data.dtype)), slides, te.max, "pool_max")


def average_pool(data: Tensor, slides: Sequence[Slide], include_padding: bool) -> Tensor:
    wide = _summing_type(data.dtype)
    source = padded(data, slides, const(0, data.dtype))
    totals = _pooled(source, slides, lambda element, axes: te.sum(cast(element, wide), axes), "pool_sum")

    def average(*at: Expr) -> Expr:
        count = product(_taps_counted(slide, at[slide.dim], include_padding) for slide in slides)
        return cast(quotient(totals[at], cast(count, wide)), promote(data.dtype, INT32))

    return te.compute(totals.shape, average, "pool_avg")


def _pooled(
    source: Tensor, slides: Sequence[Slide], fold: Callable[[Expr, list[ReduceAxis]], Expr], name: str
) -> Tensor:
    taps = [te.reduce_axis((0, slide.taps), f"rv{side}") for side, slide in enumerate(slides)]
    shape = list(source.shape)
    for slide in slides:
        shape[slide.dim] = slide.count

    def element(*indices: Expr) -> Expr:
        at = list(indices)
        for slide, tap in zip(slides, taps, strict=True):
            at[slide.dim] = slide.position(indices[slide.dim], tap)
        return fold(source[at], taps)

    return te.compute(shape, element, name)


def _summing_type(dtype: DType) -> DType:
    if dtype.is_float:
        return FLOAT32 if dtype is FLOAT16 else dtype
    return INT32 if dtype.bits < 32 else integer_type(64, signed=dtype.is_signed)


def _taps_counted(slide: Slide, output: Expr, include_padding: bool) -> Expr:
    """How many taps fall on the data, or on it and its padding; the overhang of ceil mode never counts."""
    low, high = slide.before, slide.before + slide.length
    if include_padding:
        low, high = ZERO, high + slide.after
    start = slide.position(output, 0)
    first = maximum(ceil_div(low - start, slide.dilation), 0)
    return maximum(minimum(ceil_div(high - start, slide.dilation), slide.taps) - first, 1)
