"""Drop-ins for the resizes and samplers of torch and torchvision, for inference on the CPU."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from aliquot.compat.torch_tensors import has_channels_last, require_plain_tensor
from aliquot.compat.torch_warps import affine_grid, grid_sample, roi_align
from aliquot.errors import ArgumentValueError
from aliquot.frontend.resize.arrays import resize
from aliquot.resample.arguments import as_items, as_scale, checked_scaled_length, is_sequence, one_of
from aliquot.runtime.arrays import as_array

__all__ = ["affine_grid", "grid_sample", "interpolate", "roi_align"]

_FILTERS = {
    "linear": ("bilinear", 3),
    "bilinear": ("bilinear", 4),
    "trilinear": ("bilinear", 5),
    "bicubic": ("bicubic", 4),
    "lanczos": ("lanczos", 4),
}
"""The method of each interpolating mode, and the number of dimensions that it takes."""
_OTHER_MODES = ("nearest", "nearest-exact", "area")
_CHANNELS_LAST = {4: torch.channels_last, 5: torch.channels_last_3d}


def interpolate(
    input: torch.Tensor,
    size: int | Sequence[int] | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> torch.Tensor:
    """`torch.nn.functional.interpolate` of a CPU tensor that needs no gradient. Channels-last stays so."""
    _check_tensor(input)
    method = _method(input, mode, align_corners)
    if (size is None) == (scale_factor is None):
        raise ArgumentValueError(f"size, scale_factor: got {size!r} and {scale_factor!r}, expected exactly one of them")
    if size is not None and recompute_scale_factor:
        raise ArgumentValueError("recompute_scale_factor: got True, which has no meaning with a size; leave it out")

    spatial = input.shape[2:]
    scale = None
    if size is not None:
        lengths = tuple(map(_length, _one_each(size, len(spatial), "size")))
    else:
        factors = _one_each(scale_factor, len(spatial), "scale_factor")
        lengths = tuple(map(_scaled, spatial, factors))
        scale = None if recompute_scale_factor or mode == "area" else factors
    if input.shape[0] == 0:
        return input.new_empty((*input.shape[:2], *lengths))

    # NumPy has no bfloat16, and a copy needs only the bits.
    is_nearest = mode.startswith("nearest")
    is_bits = is_nearest and input.dtype is torch.bfloat16
    tensor = input.detach() if input.requires_grad else input
    pixels = as_array(tensor.view(torch.int16) if is_bits else tensor, "input")
    is_channels_last = has_channels_last(pixels.shape, input.stride()) and not pixels.flags.c_contiguous
    moved = pixels.transpose(0, *range(2, pixels.ndim), 1) if is_channels_last else pixels
    # Which nearest kernel torch runs, and so which pixel it reads, depends on the tensor being packed that way.
    interleaved = is_channels_last and (not is_nearest or moved.flags.c_contiguous)
    letters = "DHW"[-len(spatial) :]
    resized = resize(
        moved if interleaved else pixels,
        None if scale else lengths,
        method,
        scale=scale,
        like="torch",
        layout=f"N{letters}C" if interleaved else f"NC{letters}",
        antialias=bool(antialias),
        align_corners=bool(align_corners),
    )
    result = torch.from_numpy(resized.transpose(0, -1, *range(1, pixels.ndim - 1)) if interleaved else resized)
    if is_channels_last and not interleaved:
        result = result.contiguous(memory_format=_CHANNELS_LAST[pixels.ndim])
    return result.view(input.dtype) if is_bits else result


def _check_tensor(input: torch.Tensor) -> None:
    require_plain_tensor(input, "input")
    if not 3 <= input.ndim <= 5 or 0 in input.shape[1:]:
        raise ArgumentValueError(
            f"input: got the shape {tuple(input.shape)}, expected a batch, channels and 1 to 3 more axes, "
            "of which only the batch may be empty"
        )


def _method(input: torch.Tensor, mode: str, align_corners: bool | None) -> str:
    if one_of(mode, (*_OTHER_MODES, *_FILTERS), "mode") in _OTHER_MODES:
        if align_corners is not None:
            raise ArgumentValueError(f"align_corners: got {align_corners}, which mode={mode!r} does not take")
        return mode
    method, ndim = _FILTERS[mode]
    if input.ndim != ndim:
        raise ArgumentValueError(f"mode: got {mode!r}, which takes {ndim} dimensions, but input has {input.ndim}")
    return method


def _one_each(value: object, count: int, argument: str) -> tuple[Any, ...]:
    if type(value) is tuple and len(value) == count:
        return value
    if not is_sequence(value):
        return (value,) * count
    return as_items(value, count, argument, f"one number, or {count}: one for each axis after the channels")


def _length(given: Any) -> Any:
    """torch takes a tensor or an array of one integer for a length. `resize` refuses whatever else is no integer."""
    is_array = type(given) is not int and isinstance(given, torch.Tensor | np.ndarray)
    return given.item() if is_array and math.prod(given.shape) == 1 else given


def _scaled(length: int, factor: float) -> int:
    as_scale(factor, "scale_factor")
    return checked_scaled_length(math.floor(length * float(factor)), length, factor, "scale_factor")
