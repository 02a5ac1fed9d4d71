"""`resize` on te tensors: the stages that a profile writes for checked arguments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aliquot.frontend.resize.geometry import output_lengths, read_factors, read_spans
from aliquot.frontend.resize.options import Options, check_alpha_channels, default_layout, read_options
from aliquot.ir.dtype import FLOAT64
from aliquot.ir.expr import ExprLike
from aliquot.ir.ops import as_index, cast
from aliquot.resample.coordinates import half_pixel
from aliquot.resample.request import Axis, Box, Scale
from aliquot.te import Tensor
from aliquot.te.tensor import as_tensor


def resize_tensor(
    x: Tensor,
    size: Any = None,
    method: str = "bilinear",
    *,
    scale: Any = None,
    like: str | None = None,
    layout: str | None = None,
    antialias: bool | None = None,
    align_corners: bool = False,
    box: Any = None,
    alpha: str | None = None,
) -> Tensor:
    """The tensor that `resize` would compute from these arguments. Lengths may be symbolic, in `x` and in `size`."""
    shape = as_tensor(x, "x").shape
    layout = default_layout(shape) if layout is None else layout
    options = read_options(
        shape, method, like, layout, antialias, align_corners, alpha, scale is not None, box is not None
    )
    if options.straight_alpha:
        check_alpha_channels(options, shape)
    lengths = output_lengths(options, shape, size, scale)
    factors = read_factors(options, scale) if options.has_scale else ()
    spans = read_spans(options, shape, box) if options.has_box else ()
    return write_stages(x, options, lengths, factors, spans)


def write_stages(
    x: Tensor,
    options: Options,
    lengths: Sequence[ExprLike],
    factors: Sequence[Sequence[ExprLike]],
    spans: Sequence[Sequence[ExprLike]],
) -> Tensor:
    """`factors` and `spans` are empty, or have the fields of a Factor or a Span for each axis: numbers or scalars."""
    axes = []
    for position, (dim, name) in enumerate(zip(options.dims, options.axis_names, strict=True)):
        m = as_index(lengths[position])
        scale = _scale(*factors[position]) if factors else None
        box = _box(m, *spans[position]) if spans else None
        axes.append(Axis(dim, name, as_index(x.shape[dim]), m, scale, box))
    return options.profile.resize(x, options.request(axes))


def _scale(value: ExprLike, numerator: ExprLike, denominator: ExprLike) -> Scale:
    return Scale(cast(value, FLOAT64), half_pixel(as_index(denominator), as_index(numerator)))


def _box(m: ExprLike, start: ExprLike, stop: ExprLike, first: ExprLike, length: ExprLike, parts: ExprLike) -> Box:
    centres = half_pixel(as_index(length), as_index(parts) * m, as_index(first) * m)
    return Box(cast(start, FLOAT64), cast(stop, FLOAT64), centres)
