"""upsampling and upsampling3d: resizes by a factor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import FLOAT64, INT32
from aliquot.ir.expr import Const, Expr
from aliquot.ir.ops import as_index, cast, rounded
from aliquot.resample.arguments import as_flag, as_scale, scaled_length
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.topi.image.modes import CROP_MODE
from aliquot.topi.image.resize import as_output_shape, resize2d, resize3d, spatial_dims


@overridable
def upsampling(
    data: Tensor,
    scale_h: float | Expr,
    scale_w: float | Expr,
    layout: str = "NCHW",
    method: str = "nearest_neighbor",
    align_corners: bool = False,
    output_shape: Sequence[Any] | None = None,
) -> Tensor:
    """`data` with each length n of H and W resized to round(n * scale), or to its length in `output_shape`.

    Without `align_corners` the coordinates are asymmetric: output i of m lies on input i*n / m.
    """
    size = _scaled_size(data, layout, {"H": scale_h, "W": scale_w}, output_shape)
    mode = "align_corners" if as_flag(align_corners, "align_corners") else "asymmetric"
    return resize2d(data, None, size, layout, method, mode, output_shape=output_shape)


@overridable
def upsampling3d(
    data: Tensor,
    scale_d: float | Expr,
    scale_h: float | Expr,
    scale_w: float | Expr,
    layout: str = "NCDHW",
    method: str = "nearest_neighbor",
    coordinate_transformation_mode: str = "half_pixel",
    output_shape: Sequence[Any] | None = None,
) -> Tensor:
    """`data` with each length n of D, H and W resized to round(n * scale), or to its length in `output_shape`."""
    if coordinate_transformation_mode == CROP_MODE:
        raise ArgumentValueError(
            f"coordinate_transformation_mode: got {CROP_MODE!r}, which needs a roi; use topi.image.resize3d"
        )
    size = _scaled_size(data, layout, {"D": scale_d, "H": scale_h, "W": scale_w}, output_shape)
    return resize3d(data, None, size, layout, method, coordinate_transformation_mode, output_shape=output_shape)


def _scaled_size(data: Tensor, layout: str, scales: Mapping[str, float | Expr], output_shape: object) -> list[Any]:
    dims = spatial_dims(data, layout, "".join(scales))
    if output_shape is not None:
        shape = as_output_shape(output_shape, data)
        return [shape[dim] for dim in dims]
    return [
        _scaled(data.shape[dim], scale, f"scale_{letter.lower()}")
        for dim, (letter, scale) in zip(dims, scales.items(), strict=True)
    ]


def _scaled(n: int | Expr, scale: float | Expr, argument: str) -> Any:
    if not isinstance(scale, Expr) or isinstance(scale, Const):
        return scaled_length(n, as_scale(scale, argument), argument)
    if scale.dtype.is_float:
        return as_index(cast(rounded("round", cast(n, FLOAT64) * cast(scale, FLOAT64)), INT32))
    return as_index(n) * as_index(scale)
