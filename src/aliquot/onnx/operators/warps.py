"""GridSample, AffineGrid and RoiAlign. ONNX took all three from torch, so they are that profile's stages."""

from __future__ import annotations

from aliquot import te
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import FLOAT32, MAX_SIZE
from aliquot.ir.ops import as_index, const
from aliquot.onnx.context import NodeContext
from aliquot.onnx.operators.operands import require_rank, require_shape
from aliquot.onnx.operators.table import Items, operator
from aliquot.resample.arguments import as_flag, one_of
from aliquot.resample.torch import grids
from aliquot.resample.torch.roi_align import pool_boxes
from aliquot.resample.warp.source import Source
from aliquot.te import Tensor
from aliquot.te.tensor import as_shape

_METHODS = {
    "nearest": "nearest",
    "linear": "bilinear",
    "cubic": "bicubic",
    "bilinear": "bilinear",
    "bicubic": "bicubic",
}
"""The last two are the names before opset 20."""


@operator("GridSample")
def grid_sample(
    context: NodeContext,
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: int = 0,
    mode: str = "linear",
    padding_mode: str = "zeros",
) -> Tensor:
    require_rank(x, "x", 3)
    require_rank(grid, "grid", x.ndim, exactly=True)
    require_shape(context, grid, "grid", [x.shape[0], *grid.shape[1:-1], x.ndim - 2])
    _require_floats(grid, "grid")
    border = grids.PADDINGS[one_of(padding_mode, grids.PADDINGS, "padding_mode")]
    source, method = Source(x, tuple(range(2, x.ndim)), border=border), _METHODS[one_of(mode, _METHODS, "mode")]
    return grids.grid_sample(source, grid, -1, method, align_corners=as_flag(align_corners, "align_corners"))


@operator("AffineGrid")
def affine_grid(context: NodeContext, theta: Tensor, size: Items, *, align_corners: int = 0) -> Tensor:
    if len(size) not in (4, 5):
        raise ArgumentValueError(f"size: got {size}, expected (N, C, H, W) or (N, C, D, H, W)")
    batch, _, *lengths = map(as_index, size)
    require_shape(context, theta, "theta", [batch, len(lengths), len(lengths) + 1])
    _require_floats(theta, "theta")
    for length in lengths:
        context.sizes.require((length >= 1) & (length <= MAX_SIZE), f"size: expected every length in 1..{MAX_SIZE}")
    return grids.affine_grid(theta, lengths, -1, align_corners=as_flag(align_corners, "align_corners"))


@operator("RoiAlign")
def roi_align(
    context: NodeContext,
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    coordinate_transformation_mode: str | None = None,
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    require_rank(x, "x", 4, exactly=True)
    require_rank(batch_indices, "batch_indices", 1, exactly=True)
    require_shape(context, rois, "rois", [batch_indices.shape[0], 4])
    _require_floats(x, "x")
    placing = coordinate_transformation_mode or ("half_pixel" if context.version >= 16 else "output_half_pixel")
    # Reading the batch's numbers by these indices has each checked once, and not for every sample.
    batch = te.compute(x.shape[:1], lambda image: image, "batch")
    images = te.compute(batch_indices.shape, lambda box: batch[batch_indices[box]], "RoiAlign")
    return pool_boxes(
        x,
        lambda box: images[box],
        rois,
        as_shape((output_height, output_width), "output_height, output_width"),
        const(spatial_scale, FLOAT32),
        sampling_ratio,
        aligned=one_of(placing, ("half_pixel", "output_half_pixel"), "coordinate_transformation_mode") == "half_pixel",
        largest=one_of(mode, ("avg", "max"), "mode") == "max",
    )


def _require_floats(tensor: Tensor, argument: str) -> None:
    if not tensor.dtype.is_float:
        raise ArgumentTypeError(f"{argument}: got {tensor.dtype}, expected a float type")
