"""`resize` of the tensors that no kernel can read as they are: those that torch is tracing, and its 16-bit floats."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.resize.geometry import output_lengths
from aliquot.frontend.resize.options import default_layout, read_options
from aliquot.frontend.torch_operator import HALVES, Function, example, has_tensor, record
from aliquot.resample.arguments import as_scale, is_sequence
from aliquot.runtime.arrays import is_torch_compiling, is_torch_recording


def resize_in_torch(resize: Function, x: Any, keywords: dict[str, Any]) -> Any:
    is_half = isinstance(x, torch.Tensor) and x.dtype in HALVES
    if is_torch_compiling() or is_torch_recording() or not is_half:
        return record(resize, _predict, (x,), keywords)
    out = keywords["out"]
    if x.requires_grad and torch.is_grad_enabled():
        raise ArgumentTypeError(
            "x: got a tensor that requires gradients, which Aliquot does not compute; pass x.detach()"
        )
    result = resize(x.float(), **keywords | {"out": None}).to(x.dtype)
    if out is None:
        return result
    if not isinstance(out, torch.Tensor) or out.dtype != x.dtype or out.requires_grad:
        raise ArgumentTypeError(f"out: expected a tensor of {x.dtype}, as x is, that requires no gradients")
    if out.shape != result.shape:
        raise ArgumentValueError(f"out: got the shape {tuple(out.shape)}, expected {tuple(result.shape)}")
    return out.copy_(result)


def _predict(_: Function, x: Any, *, size: Any, scale: Any, layout: Any, box: Any, out: None, **choices: Any) -> Any:
    """An empty result. The arguments are checked with the example's lengths; the shape follows the symbols."""
    if has_tensor((size, scale, box)):
        return None
    shape = tuple(map(example, x.shape))
    layout = default_layout(shape) if layout is None else layout
    options = read_options(shape, layout=layout, has_scale=scale is not None, has_box=box is not None, **choices)
    lengths = output_lengths(options, shape, _examples(size), _examples(scale))
    given = size if scale is None else scale
    new_shape = list(x.shape)
    for dim, length, each in zip(options.dims, lengths, given if is_sequence(given) else [given] * 3, strict=False):
        if scale is None:
            new_shape[dim] = each if isinstance(each, torch.SymInt) else length
        else:
            new_shape[dim] = _scaled(x.shape[dim], each, options.profile.scale_rounding)
    return x.new_empty(new_shape)


def _examples(numbers: Any) -> Any:
    return tuple(map(example, numbers)) if isinstance(numbers, tuple | list) else example(numbers)


def _scaled(length: Any, scale: Any, rounding: str) -> Any:
    """The length of `geometry.output_lengths`, with no branch on `length`, as each would narrow the graph's shapes."""
    if isinstance(scale, torch.SymInt | int | np.integer):
        return length * (scale if isinstance(scale, torch.SymInt) else int(scale))
    numerator, denominator = as_scale(scale, "scale").as_integer_ratio()
    if denominator == 1:
        return length * numerator
    if rounding != "exact":
        return math.floor(length * float(scale)) if rounding == "floor" else round(length * float(scale))
    # Half to even: an odd quotient tips a tie over.
    is_odd = length * numerator // denominator % 2
    return (2 * length * numerator + denominator - 1 + is_odd) // (2 * denominator)
