"""resize1d, resize2d and resize3d: their arguments are checked here, and `interpolation` writes the stages."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import FLOAT64, INDEX, INT64, DType, as_dtype
from aliquot.ir.expr import Const, Expr
from aliquot.ir.ops import as_expr, as_index, cast
from aliquot.resample.arguments import as_flag, as_fraction, as_items, layout_axes, one_of
from aliquot.resample.coordinates import ROUNDINGS
from aliquot.resample.request import Axis
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.te.scalar import element_type
from aliquot.te.tensor import as_shape, as_tensor
from aliquot.topi.image.interpolation import METHODS, Filter, convert, interpolate, pick_nearest
from aliquot.topi.image.modes import CROP_MODE, MODES, Sampling, sample_crop, sample_whole


@overridable
def resize1d(
    data: Tensor,
    roi: Sequence[Any] | Tensor | None,
    size: Sequence[Any],
    layout: str = "NCW",
    method: str = "linear",
    coordinate_transformation_mode: str = "half_pixel",
    rounding_method: str = "",
    bicubic_alpha: float = -0.75,
    bicubic_exclude: int = 0,
    extrapolation_value: float = 0.0,
    out_dtype: Any = None,
    output_shape: Sequence[Any] | None = None,
) -> Tensor:
    """`data` with its axis W resized to `size`, which is (width,). The rest is as in `resize2d`."""
    axes = spatial_axes(data, layout, "W", size, output_shape)
    return _resize(
        data, axes, roi, method, coordinate_transformation_mode, rounding_method,
        bicubic_alpha, bicubic_exclude, extrapolation_value, out_dtype,
    )  # fmt: skip


@overridable
def resize2d(
    data: Tensor,
    roi: Sequence[Any] | Tensor | None,
    size: Sequence[Any],
    layout: str = "NCHW",
    method: str = "linear",
    coordinate_transformation_mode: str = "half_pixel",
    rounding_method: str = "",
    bicubic_alpha: float = -0.75,
    bicubic_exclude: int = 0,
    extrapolation_value: float = 0.0,
    out_dtype: Any = None,
    output_shape: Sequence[Any] | None = None,
) -> Tensor:
    """`data` with its axes H and W resized to `size`, which is (height, width).

    "nearest_neighbor" is the one stage `resize`, and copies values of any dtype. "linear" and "cubic" have a stage
    for each axis that changes, the last of them `resize`; they round and saturate integers.

    `roi` (all starts, then all ends, as shares of each axis) and `extrapolation_value` are for the mode
    "tf_crop_and_resize". `rounding_method` is for "nearest_neighbor": "" means "round" with "align_corners" and
    "floor" otherwise. `bicubic_exclude` drops the taps beyond the edge, which otherwise repeat it.
    """
    axes = spatial_axes(data, layout, "HW", size, output_shape)
    return _resize(
        data, axes, roi, method, coordinate_transformation_mode, rounding_method,
        bicubic_alpha, bicubic_exclude, extrapolation_value, out_dtype,
    )  # fmt: skip


@overridable
def resize3d(
    data: Tensor,
    roi: Sequence[Any] | Tensor | None,
    size: Sequence[Any],
    layout: str = "NCDHW",
    method: str = "linear",
    coordinate_transformation_mode: str = "half_pixel",
    rounding_method: str = "",
    bicubic_alpha: float = -0.75,
    bicubic_exclude: int = 0,
    extrapolation_value: float = 0.0,
    out_dtype: Any = None,
    output_shape: Sequence[Any] | None = None,
) -> Tensor:
    """`data` with its axes D, H and W resized to `size`, in that order. The rest is as in `resize2d`."""
    axes = spatial_axes(data, layout, "DHW", size, output_shape)
    return _resize(
        data, axes, roi, method, coordinate_transformation_mode, rounding_method,
        bicubic_alpha, bicubic_exclude, extrapolation_value, out_dtype,
    )  # fmt: skip


def _resize(
    data: Tensor,
    axes: Sequence[Axis],
    roi: object,
    method: str,
    mode: str,
    rounding: str,
    alpha: float,
    exclude: int,
    extrapolation_value: object,
    out_dtype: Any,
) -> Tensor:
    method = method_named(method)
    mode = one_of(mode, MODES, "coordinate_transformation_mode")
    rounding = one_of(rounding, ("", *ROUNDINGS), "rounding_method")
    dtype = result_type(data, out_dtype)
    fill = fill_value(0.0 if extrapolation_value is None else extrapolation_value, dtype)
    samplings = _crops(axes, roi) if mode == CROP_MODE else [sample_whole(axis, mode) for axis in axes]
    samplings.sort(key=lambda each: each.axis.dim)
    if method == "nearest_neighbor":
        return pick_nearest(data, samplings, rounding or ("round" if mode == "align_corners" else "floor"), dtype, fill)
    taps = Filter()
    if method == "cubic":
        taps = Filter(float(as_fraction(alpha, "bicubic_alpha")), as_flag(exclude, "bicubic_exclude"))
    return interpolate(data, samplings, taps, dtype, fill)


def method_named(method: object) -> str:
    return METHODS[one_of(method.lower() if isinstance(method, str) else method, METHODS, "method")]


def result_type(data: Tensor, out_dtype: Any) -> DType:
    return data.dtype if out_dtype is None or out_dtype == "" else element_type(as_dtype(out_dtype, "out_dtype"))


def fill_value(value: object, dtype: DType) -> Expr:
    if not isinstance(value, Expr | int | float | np.number | np.bool_):
        raise ArgumentTypeError(f"extrapolation_value: got {value!r}, expected a number")
    if isinstance(value, float) and dtype.is_integer and np.isfinite(value):
        value = min(max(round(value), dtype.limits[0]), dtype.limits[1])  # Stays a constant.
    expr = as_expr(value, FLOAT64)
    return convert(cast(expr, INT64) if expr.dtype is INDEX else expr, dtype)


def spatial_dims(data: Tensor, layout: object, letters: str) -> list[int]:
    """The number of the axis that each of `letters` names."""
    names = layout_axes(layout, as_tensor(data, "data").shape)
    if sorted(name for name in names if name in "DHW") != sorted(letters):
        raise ArgumentValueError(f"layout: got {layout!r}, expected the spatial axes {letters}, as in 'NC{letters}'")
    return [names.index(letter) for letter in letters]


def as_output_shape(output_shape: object, data: Tensor) -> tuple[Expr, ...]:
    return as_shape(as_items(output_shape, data.ndim, "output_shape", f"{data.ndim} lengths"), "output_shape")


def spatial_axes(
    data: Tensor, layout: object, letters: str, size: object, output_shape: object = None, argument: str = "size"
) -> list[Axis]:
    """The axes that `letters` name, each going to its length in `size`."""
    dims = spatial_dims(data, layout, letters)
    lengths = list(as_shape(as_items(size, len(dims), argument, f"a length for each of {letters}"), argument))
    if output_shape is not None:
        shape = as_output_shape(output_shape, data)
        expected = [lengths[dims.index(dim)] if dim in dims else as_index(n) for dim, n in enumerate(data.shape)]
        pairs = zip(shape, expected, strict=True)
        if any(isinstance(a, Const) and isinstance(b, Const) and a is not b for a, b in pairs):
            raise ArgumentValueError(f"output_shape: got {list(shape)}, expected {expected}")
        lengths = [shape[dim] for dim in dims]
    return [
        Axis(dim, letter.lower(), as_index(data.shape[dim]), m)
        for dim, letter, m in zip(dims, letters, lengths, strict=True)
    ]


def _crops(axes: Sequence[Axis], roi: object) -> list[Sampling]:
    count = len(axes)
    if isinstance(roi, Tensor) and roi.shape == (2 * count,):
        roi = [roi[position] for position in range(2 * count)]
    items = as_items(roi, 2 * count, "roi", f"{2 * count} numbers: all the starts, then all the ends")
    shares = list(map(_as_share, items))
    return [sample_crop(axis, shares[position], shares[count + position]) for position, axis in enumerate(axes)]


def _as_share(value: object) -> Fraction | Expr:
    return value if isinstance(value, Expr) and not isinstance(value, Const) else as_fraction(value, "roi")
