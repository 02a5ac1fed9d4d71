"""Arguments as NumPy arrays, and the rules for an array that is to be written."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError, OutOfMemoryError
from aliquot.ir.evaluate import Array

_DLPACK_HOST_DEVICES = (1, 3, 11)  # Plain memory, and that pinned for CUDA or ROCm.
_MOST_OVERLAP_WORK = 1_000_000


class UnreadableTensorError(ArgumentTypeError):
    """A tensor that torch is tracing, or one of bfloat16. To catch this costs other calls nothing."""


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def to_torch(array: Array) -> Any:
    return sys.modules["torch"].from_numpy(array)


def as_array(value: Any, name: str) -> Array:
    """A NumPy array, torch tensor or DLPack tensor as a NumPy array of the same memory. `name` is for errors."""
    kind = type(value)  # Not isinstance, which a traced array passes.
    if issubclass(kind, np.ndarray):
        if kind is not np.ndarray:
            require_unmasked(value, name)
        return cast(Array, value)
    if is_torch_tensor(value):
        return _from_torch(value, name)
    if issubclass(kind, np.generic):  # What indexing gives in place of an array of no dimensions.
        array = np.asarray(value)
        array.flags.writeable = False
        return array
    require_no_torch_proxy(value, name)
    if hasattr(kind, "__tensor_function__"):
        raise ArgumentTypeError(
            f"{name}: got a traced value, which has no memory yet; make this call outside the jitted function"
        )
    if hasattr(kind, "__aliquot_array__"):
        return cast(Array, value.__aliquot_array__())
    if not (hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__")):
        raise ArgumentTypeError(f"{name}: got {type(value).__name__}, expected a NumPy array or a CPU DLPack tensor")
    try:
        device = value.__dlpack_device__()[0]
        if device in _DLPACK_HOST_DEVICES:
            return np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise ArgumentTypeError(f"{name}: got a {type(value).__name__} that NumPy cannot view: {error}") from error
    raise ArgumentTypeError(f"{name}: got a tensor on the DLPack device {device!r}, expected one on the CPU")


def require_unmasked(value: object, name: str) -> None:
    """Refuses masked elements in an array, or in lists of arrays, as a kernel would read what lies under the mask."""
    masking = sys.modules.get("numpy.ma")
    if masking is None:
        return
    if isinstance(value, list | tuple):
        for item in value:
            require_unmasked(item, name)
    elif isinstance(value, masking.MaskedArray) and masking.is_masked(value):
        raise ArgumentTypeError(
            f"{name}: got an array with masked elements, which Aliquot would read as data; "
            "pass .filled(np.nan) or .filled(0), and np.ma.getmaskarray() as an array of its own"
        )


def require_no_torch_proxy(value: object, name: str) -> None:
    """Refuses what torch.fx passes in place of a tensor."""
    if (fx := sys.modules.get("torch.fx")) is not None and isinstance(value, fx.Proxy):
        raise _unseen_by_torch(name)


def is_torch_compiling() -> bool:
    """Whether `torch.compile` is reading the caller's code. Ask before any work, which torch would trace."""
    compiler = sys.modules.get("torch.compiler")  # Another thread may be halfway through importing it.
    return compiler is not None and hasattr(compiler, "is_dynamo_compiling") and compiler.is_dynamo_compiling()


def is_torch_recording() -> bool:
    """Whether torch records the operators that run, in a graph where a kernel's result would be a constant."""
    torch = sys.modules["torch"]
    if torch.jit.is_tracing():
        return True
    # torch.export and make_fx record through a dispatch mode. So do tools that only watch, such as FlopCounterMode.
    proxies = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return bool(proxies is not None and torch._C._len_torch_dispatch_stack() and proxies.get_proxy_mode() is not None)


def require_no_torch_tracer(name: str) -> None:
    if is_torch_recording():
        is_onnx = "torch.onnx" in sys.modules and sys.modules["torch.onnx"].is_in_onnx_export()
        raise _unseen_by_torch(name, ArgumentTypeError if is_onnx else UnreadableTensorError)


def _unseen_by_torch(name: str, kind: type[ArgumentTypeError] = ArgumentTypeError) -> ArgumentTypeError:
    return kind(
        f"{name}: got a tensor that torch is tracing or exporting. torch cannot record this call, so the graph "
        "would ignore its input; call Aliquot outside the traced module, or use torch's own operators in it. "
        "Only resize, interpolate and jitted functions are recorded, by torch.compile, torch.export and torch.jit.trace"
    )


def _from_torch(tensor: Any, name: str) -> Array:
    """A NumPy view of a torch tensor, by `numpy()`, which is several times as fast as DLPack."""
    require_no_torch_tracer(name)
    try:
        array: Array = tensor.numpy()
    except (RuntimeError, TypeError) as error:
        if tensor.device.type != "cpu":
            problem = f"got a tensor on the device {tensor.device}, expected one on the CPU; pass {name}.cpu()"
        elif tensor.requires_grad and sys.modules["torch"].is_grad_enabled():
            problem = f"got a tensor that requires gradients, which Aliquot does not compute; pass {name}.detach()"
        elif tensor.dtype is (torch := sys.modules["torch"]).bfloat16 and tensor.layout is torch.strided:
            raise UnreadableTensorError(f"{name}: got a torch.bfloat16 tensor; pass {name}.float()") from error
        else:
            problem = f"got a {tensor.dtype} tensor, expected a dense one that NumPy can view ({error})"
        raise ArgumentTypeError(f"{name}: {problem}") from error
    return array


def new_result(shape: Sequence[int], dtype: np.dtype[Any], cause: str) -> Array:
    """An uninitialised array. If memory runs out, `cause` names the argument that makes it so large."""
    try:
        return np.empty(shape, dtype)
    except (MemoryError, ValueError) as error:
        raise OutOfMemoryError(f"{cause}: no memory for a result of {dtype}{list(shape)}") from error


def require_writable(output: Array, name: str) -> None:
    if not output.flags.writeable:
        raise ArgumentValueError(f"{name}: got a read-only array, expected an output that can be written")
    # If two elements coincide, so do the two that differ as much but start from index 0.
    for axis in range(0 if output.flags.c_contiguous else output.ndim):
        slab = output[(0,) * axis]
        if _share_memory(slab[:1], slab[1:]):
            raise ArgumentValueError(
                f"{name}: got an array whose elements overlap (strides {output.strides}), "
                "expected an output with a place for each"
            )


def require_apart(output: Array, name: str, other: Array, other_name: str) -> None:
    if _share_memory(output, other):
        raise ArgumentValueError(
            f"{name}: got an output that overlaps {other_name}, expected memory of its own; pass a copy of one of them"
        )


def _share_memory(a: Array, b: Array) -> bool:
    """Whether two arrays overlap. False if too hard to tell, which is safe: such an output is filled from a copy."""
    with contextlib.suppress(np.exceptions.TooHardError):
        return bool(np.shares_memory(a, b, max_work=_MOST_OVERLAP_WORK))  # type: ignore[arg-type]
    return False
