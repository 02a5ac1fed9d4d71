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
from aliquot.frontend.torch_operator import HALVES, example, has_tensor, record
from aliquot.resample.arguments import as_items, as_scale, checked_scaled_length, is_sequence, one_of
from aliquot.runtime.arrays import UnreadableTensorError, as_array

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
    if _is_recorded(input):
        arguments = input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias
        return record(interpolate, _predict, arguments, {})  # type: ignore[no-any-return, unused-ignore]
    method, lengths, scale = _read_arguments(input, size, scale_factor, mode, align_corners, recompute_scale_factor)
    if input.shape[0] == 0:
        return input.new_empty((*input.shape[:2], *lengths))

    # NumPy has no bfloat16. A copy needs only the bits, and a filter of 16-bit floats computes in float32.
    is_nearest = mode.startswith("nearest")
    is_bits = is_nearest and input.dtype is torch.bfloat16
    tensor = input.detach() if input.requires_grad else input
    is_widened = not is_nearest and input.dtype in HALVES
    pixels = as_array(tensor.view(torch.int16) if is_bits else tensor.float() if is_widened else tensor, "input")
    is_channels_last = has_channels_last(pixels.shape, input.stride()) and not input.is_contiguous()
    moved = pixels.transpose(0, *range(2, pixels.ndim), 1) if is_channels_last else pixels
    # Which nearest kernel torch runs, and so which pixel it reads, depends on the tensor being packed that way.
    interleaved = is_channels_last and (not is_nearest or moved.flags.c_contiguous)
    letters = "DHW"[-len(lengths) :]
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
    return result.view(input.dtype) if is_bits else result.to(input.dtype) if is_widened else result


def _is_recorded(input: torch.Tensor) -> bool:
    """Whether the call is to be a node of a graph. If not, the tensor has been checked."""
    if torch.compiler.is_dynamo_compiling():
        return True
    try:
        require_plain_tensor(input, "input")
    except UnreadableTensorError:
        return True
    return False


def _predict(_: object, input: torch.Tensor, size: Any, scale_factor: Any, *options: Any) -> torch.Tensor | None:
    """An empty result for a fake tensor, whose lengths may be symbolic."""
    if has_tensor((size, scale_factor)):
        return None
    lengths = _read_arguments(input, size, scale_factor, *options[:3])[1]
    if not all(isinstance(each, int | np.integer | torch.SymInt) and example(each) > 0 for each in lengths):
        raise ArgumentValueError(f"size: got {size!r}, expected positive integers")
    shape, strides = tuple(map(example, input.shape)), tuple(map(example, input.stride()))
    is_packed = torch.empty_strided(shape, strides, device="meta").is_contiguous()
    memory_format = _CHANNELS_LAST[input.ndim] if has_channels_last(shape, strides) and not is_packed else None
    return torch.empty((*input.shape[:2], *lengths), dtype=input.dtype, device="cpu", memory_format=memory_format)


def _read_arguments(
    input: torch.Tensor, size: Any, scale_factor: Any, mode: str, align_corners: bool | None, recompute: bool | None
) -> tuple[str, tuple[Any, ...], tuple[Any, ...] | None]:
    """The method, the new lengths, and the scales if those place the outputs."""
    _check_shape(input)
    method = _method(input, mode, align_corners)
    if (size is None) == (scale_factor is None):
        raise ArgumentValueError(f"size, scale_factor: got {size!r} and {scale_factor!r}, expected exactly one of them")
    if size is not None and recompute:
        raise ArgumentValueError("recompute_scale_factor: got True, which has no meaning with a size; leave it out")
    spatial = input.shape[2:]
    if size is not None:
        return method, tuple(map(_length, _one_each(size, len(spatial), "size"))), None
    factors = _one_each(scale_factor, len(spatial), "scale_factor")
    return method, tuple(map(_scaled, spatial, factors)), None if recompute or mode == "area" else factors


def _check_shape(input: torch.Tensor) -> None:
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


def _scaled(length: Any, factor: Any) -> Any:
    if type(length) is not int or type(factor) is torch.SymInt:  # Checked on the example, to leave them symbolic.
        _scaled(example(length), example(factor))
        if type(factor) is torch.SymInt:
            return length * factor
        return length * int(factor) if float(factor).is_integer() else math.floor(length * float(factor))
    as_scale(factor, "scale_factor")
    return checked_scaled_length(math.floor(length * float(factor)), length, factor, "scale_factor")
