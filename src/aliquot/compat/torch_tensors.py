"""What the torch drop-ins ask of a tensor."""

from __future__ import annotations

import functools

import torch

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.runtime.arrays import require_no_torch_proxy, require_no_torch_tracer


def require_plain_tensor(tensor: object, argument: str) -> None:
    """It is on the CPU, is not being traced, and needs no gradient."""
    if not isinstance(tensor, torch.Tensor):
        require_no_torch_proxy(tensor, argument)
        raise ArgumentTypeError(f"{argument}: got {type(tensor).__name__}, expected a torch tensor")
    require_no_torch_tracer(argument)  # Before the shape is read, whose lengths a tracer replaces.
    if not tensor.is_cpu:
        raise ArgumentTypeError(f"{argument}: got a tensor on {tensor.device}, expected one on the CPU")
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ArgumentValueError(
            f"{argument}: got a tensor that requires a gradient, and this drop-in computes none; "
            f"call it under torch.no_grad(), pass {argument}.detach(), or train with torch's own"
        )


@functools.lru_cache(maxsize=256)
def has_channels_last(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    """Whether the strides grow from the channels through the innermost axis to the batch, as they do in a crop too."""
    if len(shape) not in (4, 5) or strides[1] == 0:
        return False
    extent = 0
    for dim in (1, *range(len(shape) - 1, 1, -1), 0):
        if strides[dim] < extent:
            return False
        extent = strides[dim] * shape[dim]
    return True
