"""`grid_sample`, `affine_grid` and `roi_align` for `compat.torch`."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from aliquot import te
from aliquot.compat.torch_tensors import has_channels_last, require_plain_tensor
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.warp import kernels
from aliquot.ir.dtype import FLOAT64, MAX_SIZE
from aliquot.ir.evaluate import Array
from aliquot.ir.expr import Var
from aliquot.ir.stmt import PrimFunc
from aliquot.resample.arguments import as_items, is_sequence, one_of
from aliquot.resample.torch import grids
from aliquot.resample.torch.roi_align import pool_boxes
from aliquot.resample.warp.request import METHODS
from aliquot.resample.warp.source import Source, pixel_at
from aliquot.runtime.arrays import as_array, new_result
from aliquot.runtime.torch_breaks import breaks_graphs


@breaks_graphs
def grid_sample(
    input: torch.Tensor,
    grid: torch.Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> torch.Tensor:
    """`torch.nn.functional.grid_sample` of CPU tensors that need no gradient, in two or three dimensions."""
    x, points = _floats(input, "input"), _floats(grid, "grid", input)
    border = grids.PADDINGS[one_of(padding_mode, grids.PADDINGS, "padding_mode")]
    if x.ndim not in (4, 5) or 0 in x.shape[2:]:
        raise ArgumentValueError(f"input: got the shape {x.shape}, expected (N, C, H, W) or (N, C, D, H, W), not empty")
    if (points.ndim, *points.shape[:1], *points.shape[-1:]) != (x.ndim, len(x), x.ndim - 2):
        expected = f"({len(x)}, {', '.join('DHW'[5 - x.ndim :])}, {x.ndim - 2})"
        raise ArgumentValueError(f"grid: got the shape {points.shape}, expected {expected}")
    if one_of(mode, METHODS, "mode") == "bicubic" and x.ndim == 5:
        raise ArgumentValueError("mode: got 'bicubic', which takes 4 dimensions, but input has 5")
    result = new_result((*x.shape[:2], *points.shape[1:-1]), x.dtype, "grid")
    if result.size:
        x, is_interleaved = _as_it_lies(x, input)
        algorithm = mode, border, bool(align_corners), is_interleaved
        kernels.kernel_for(f"grid_sample ({mode})", _grid_sample, x.dtype, x.ndim - 2, *algorithm)(x, points, result)
    return torch.from_numpy(result)


def _grid_sample(
    dtype: np.dtype[Any], axes: int, method: str, border: str, align_corners: bool, is_interleaved: bool
) -> PrimFunc:
    x, planes = _placeholder(dtype, "DHW"[-axes:], is_interleaved)
    size = [te.var(f"O{name}") for name in "DHW"[-axes:]]
    grid = kernels.symbolic((x.shape[0], *size, axes), dtype, "grid")
    source = Source(planes, tuple(range(2, 2 + axes)), border=border)
    result = grids.grid_sample(source, grid, -1, method, align_corners=align_corners, fused=axes == 2)
    return te.create_prim_func([x, grid, result])


@breaks_graphs
def affine_grid(theta: torch.Tensor, size: Sequence[int], align_corners: bool | None = None) -> torch.Tensor:
    """`torch.nn.functional.affine_grid`: `size` is (N, C, H, W) or (N, C, D, H, W)."""
    matrices = _floats(theta, "theta")
    if not is_sequence(size) or len(size) not in (4, 5):
        raise ArgumentValueError(f"size: got {size!r}, expected (N, C, H, W) or (N, C, D, H, W)")
    batch, _, *lengths = _lengths(size, "size")
    if matrices.shape != (expected := (batch, len(lengths), len(lengths) + 1)):
        raise ArgumentValueError(f"theta: got the shape {matrices.shape}, expected {expected} for that size")
    if not np.isfinite(matrices).all():
        raise ArgumentValueError("theta: got NaN or infinity, expected finite numbers")
    kernel = kernels.kernel_for("affine_grid", _affine_grid, matrices.dtype, len(lengths), bool(align_corners))
    return torch.from_numpy(kernel(matrices, new_result((batch, *lengths, len(lengths)), matrices.dtype, "size")))


def _affine_grid(dtype: np.dtype[Any], axes: int, align_corners: bool) -> PrimFunc:
    theta = kernels.symbolic(("N", axes, axes + 1), dtype, "theta")
    size = [te.var(name) for name in "DHW"[-axes:]]
    return te.create_prim_func([theta, grids.affine_grid(theta, size, -1, align_corners=align_corners)])


@breaks_graphs
def roi_align(
    input: torch.Tensor,
    boxes: torch.Tensor | Sequence[torch.Tensor],
    output_size: int | Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> torch.Tensor:
    """`torchvision.ops.roi_align`. `boxes` has rows (image, x1, y1, x2, y2), or is a list with each image's corners."""
    x = _floats(input, "input")
    if x.ndim != 4 or 0 in x.shape[2:]:
        raise ArgumentValueError(f"input: got the shape {x.shape}, expected (N, C, H, W) with a height and a width")
    rows = _numbered_boxes(boxes, input)
    pair = as_items(output_size, 2, "output_size", "(height, width)") if is_sequence(output_size) else [output_size] * 2
    if not isinstance(spatial_scale, numbers.Real) or not math.isfinite(spatial_scale):
        raise ArgumentValueError(f"spatial_scale: got {spatial_scale!r}, expected a finite number")
    if not isinstance(sampling_ratio, numbers.Integral):
        raise ArgumentTypeError(f"sampling_ratio: got {sampling_ratio!r}, expected an integer")
    result = new_result((len(rows), x.shape[1], *_lengths(pair, "output_size")), x.dtype, "output_size")
    if result.size:
        x, is_interleaved = _as_it_lies(x, input)
        algorithm = max(int(sampling_ratio), 0), bool(aligned), is_interleaved
        kernels.kernel_for("roi_align", _roi_align, x.dtype, *algorithm)(x, rows, result, scale=float(spatial_scale))
    return torch.from_numpy(result)


def _roi_align(dtype: np.dtype[Any], sampling_ratio: int, aligned: bool, is_interleaved: bool) -> PrimFunc:
    x, planes = _placeholder(dtype, "HW", is_interleaved)
    boxes, scale = kernels.symbolic(("K", 5), dtype, "boxes"), Var("scale", FLOAT64, "scalar")
    result = pool_boxes(
        planes,
        lambda box: pixel_at(boxes[box, 0]),
        boxes,
        (te.var("OH"), te.var("OW")),
        scale,
        sampling_ratio,
        aligned=aligned,
    )
    return te.create_prim_func([x, boxes, result, scale])


def _numbered_boxes(boxes: Any, input: torch.Tensor) -> Array:
    is_list = isinstance(boxes, list | tuple)
    parts = [_floats(each, "boxes", input) for each in (boxes if is_list else [boxes])]
    if not parts or any(part.shape[1:] != (4 if is_list else 5,) for part in parts):
        got = [part.shape for part in parts]
        raise ArgumentValueError(f"boxes: got the shapes {got}, expected one of (K, 5), or a list of (K, 4)")
    rows = np.concatenate([np.insert(part, 0, n, axis=1) for n, part in enumerate(parts)]) if is_list else parts[0]
    if (stray := rows[~((rows[:, 0] > -1) & (rows[:, 0] < len(input))), 0]).size:
        raise ArgumentValueError(f"boxes: got one in the image {stray[0]:g}, but input has {len(input)} images")
    return rows


def _floats(tensor: Any, argument: str, like: torch.Tensor | None = None) -> Array:
    require_plain_tensor(tensor, argument)
    if tensor.dtype not in ((torch.float32, torch.float64) if like is None else (like.dtype,)):
        expected = "torch.float32 or torch.float64" if like is None else f"that of input, {like.dtype}"
        raise ArgumentTypeError(f"{argument}: got the dtype {tensor.dtype}, expected {expected}")
    return as_array(tensor.detach() if tensor.requires_grad else tensor, argument)


def _lengths(given: Sequence[Any], argument: str) -> list[int]:
    if not all(hasattr(length, "__index__") for length in given):
        raise ArgumentTypeError(f"{argument}: got {given!r}, expected integers")
    if not all(0 < length <= MAX_SIZE for length in given):
        raise ArgumentValueError(f"{argument}: got {given!r}, expected every length in 1..{MAX_SIZE}")
    return list(map(int, given))


def _as_it_lies(x: Array, tensor: torch.Tensor) -> tuple[Array, bool]:
    """The array with its channels last if they are so in memory, and whether they are."""
    if x.flags.c_contiguous or not has_channels_last(x.shape, tensor.stride()):
        return x, False
    return x.transpose(0, *range(2, x.ndim), 1), True


def _placeholder(dtype: np.dtype[Any], axes: str, is_interleaved: bool) -> tuple[te.Tensor, te.Tensor]:
    """The input as it lies, and with its channels first."""
    x = kernels.symbolic(f"N{axes}C" if is_interleaved else f"NC{axes}", dtype, "input")
    if not is_interleaved:
        return x, x
    return x, te.compute((x.shape[0], x.shape[-1], *x.shape[1:-1]), lambda n, c, *at: x[(n, *at, c)], "planes")
