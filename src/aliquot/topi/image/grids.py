"""affine_grid and grid_sample. In TVM a grid has its coordinates, x first, on the axis after the batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.ops import all_of
from aliquot.resample.arguments import as_flag, is_sequence, one_of
from aliquot.resample.torch import grids
from aliquot.resample.warp.request import METHODS
from aliquot.resample.warp.source import Source
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.te.tensor import as_shape, as_tensor, require


@overridable
def affine_grid(data: Tensor, target_shape: Sequence[Any], align_corners: bool = True) -> Tensor:
    """The grid [N, 2, H, W] for the matrices [N, 2, 3], or [N, 3, D, H, W] for [N, 3, 4]."""
    if not is_sequence(target_shape) or len(target_shape) not in (2, 3):
        raise ArgumentValueError(f"target_shape: got {target_shape!r}, expected (H, W) or (D, H, W)")
    axes = len(target_shape)
    message = f"data: got the shape {list(_floats(data, 'data').shape)}, expected [N, {axes}, {axes + 1}]"
    if data.ndim != 3:
        raise ArgumentValueError(message)
    size, aligned = as_shape(target_shape, "target_shape"), as_flag(align_corners, "align_corners")
    result = grids.affine_grid(data, size, 1, align_corners=aligned)
    require(result, data.buffer.shape[1].equal(axes) & data.buffer.shape[2].equal(axes + 1), message)
    return result


@overridable
def grid_sample(
    data: Tensor,
    grid: Tensor,
    method: str = "bilinear",
    layout: str = "NCHW",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> Tensor:
    """`data` at each point of `grid`, in which the image runs from -1 to 1. The layout is NCHW or NCDHW."""
    axes = len(one_of(layout, ("NCHW", "NCDHW"), "layout")) - 2
    if as_tensor(data, "data").ndim != len(layout):
        raise ArgumentValueError(f"data: got the shape {list(data.shape)}, expected one for the layout {layout}")
    expected = f"[{data.shape[0]}, {axes}, {', '.join(layout[2:])}]"
    message = f"grid: got the shape {list(_floats(grid, 'grid').shape)}, expected {expected}"
    if grid.ndim != data.ndim:
        raise ArgumentValueError(message)
    border = grids.PADDINGS[one_of(padding_mode, grids.PADDINGS, "padding_mode")]
    source, aligned = Source(data, tuple(range(2, data.ndim)), border=border), as_flag(align_corners, "align_corners")
    result = grids.grid_sample(source, grid, 1, one_of(method, METHODS, "method"), align_corners=aligned)
    require(result, all_of(map(lambda a, b: a.equal(b), grid.buffer.shape, (data.shape[0], axes))), message)
    return result


def _floats(tensor: Tensor, argument: str) -> Tensor:
    if not as_tensor(tensor, argument).dtype.is_float:
        raise ArgumentTypeError(f"{argument}: got {tensor.dtype}, expected a float type")
    return tensor
