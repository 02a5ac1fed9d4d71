"""Jitted calls with tensors that no kernel can read as they are: those that torch is tracing, and bfloat16."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from aliquot.errors import ArgumentTypeError
from aliquot.frontend.jit.arguments import is_object, kind_of, names_of
from aliquot.frontend.jit.conversions import traceable
from aliquot.frontend.jit.program import trace
from aliquot.frontend.jit.reachable import Search
from aliquot.frontend.jit.trees import call_with, flatten, unflatten
from aliquot.frontend.torch_operator import Call, example, record
from aliquot.runtime.arrays import is_torch_compiling, is_torch_recording
from aliquot.runtime.log import Origin


def call_in_torch(jitted: Any, args: tuple[Any, ...], keywords: dict[str, Any], out: Any) -> Any:
    leaves: list[Any] = []
    structure = flatten((args, keywords), leaves)
    if is_torch_compiling() or is_torch_recording() or not any(_has_dtype(leaf, torch.bfloat16) for leaf in leaves):
        return record(jitted, _predict, args, keywords if out is None else {**keywords, "out": out}, _obstacle)
    if out is not None:
        raise ArgumentTypeError("out: got it with an argument of bfloat16, which no kernel writes; leave it out")
    widened = [leaf.float() if _has_dtype(leaf, torch.bfloat16) else leaf for leaf in leaves]
    return _narrowed(call_with(jitted, structure, widened), leaves)


def _has_dtype(leaf: Any, dtype: torch.dtype) -> bool:
    return isinstance(leaf, torch.Tensor) and leaf.dtype is dtype


def _narrowed(result: Any, arguments: Sequence[Any]) -> Any:
    """With bfloat16 for float32, if the first argument that is a tensor of either has bfloat16."""
    floats = [each for each in arguments if _has_dtype(each, torch.bfloat16) or _has_dtype(each, torch.float32)]
    if not floats or floats[0].dtype is torch.float32:
        return result
    leaves: list[Any] = []
    structure = flatten(result, leaves)
    return unflatten(structure, (leaf.bfloat16() if _has_dtype(leaf, torch.float32) else leaf for leaf in leaves))


def _obstacle(call: Call) -> str:
    """A tensor that the function reads besides its arguments, which the graph would not know that it depends on."""
    jitted: Any = call.function
    names = list(zip(names_of(call.structure, len(call.kinds), jitted._parameters), call.kinds, strict=True))
    constants = zip([name for name, kind in names if kind == "c"], call.constants, strict=True)
    objects = {name: constant for name, constant in constants if is_object(constant)}
    arrays = [name for name, kind in names if kind == "t"]
    for each in Search.complete(jitted._function, objects, arrays).reached.values():
        if isinstance(each.value, torch.Tensor):
            return (
                f"it reads the tensor `{each.name}`, which torch's graph would hold as a constant; "
                "pass it as an argument, or make it a NumPy array if it is one"
            )
    return ""


class _Shaped(np.ndarray[Any, Any]):
    """An array that claims a tensor's shape, whose lengths may be torch's symbols."""

    shape: Any = ()


def _predict(jitted: Any, /, *args: Any, **keywords: Any) -> Any:
    """Empty results. The function is traced with a variable for each of torch's, and its formulas are run on those.

    So testing the trace's guards adds them to torch's own.
    """
    given: list[Any] = []
    structure = flatten((args, keywords), given)
    leaves = [_example_array(each) if isinstance(each, torch.Tensor) else example(each) for each in given]
    if any(isinstance(leaf, np.ndarray) and not leaf.size for leaf in leaves):
        return _narrowed(_predict_plain(jitted, structure, given), given)
    names = names_of(structure, len(leaves), jitted._parameters)
    patterns = tuple(map(_pattern, given, leaves, names))

    def run(stand_ins: list[Any]) -> Any:
        return call_with(traceable(jitted._function), structure, stand_ins)

    program = trace(run, leaves, names, patterns, patterns, Origin(jitted._name))
    values = program.values_for([_shaped(each) if isinstance(each, torch.Tensor) else each for each in given])
    assert values is not None, "a trace serves its own example"
    outputs = zip(program.output_shapes(values), program.outputs, strict=True)
    tensors = (torch.empty(shape, dtype=_torch_dtype(output.dtype.numpy), device="cpu") for shape, output in outputs)
    results = (next(tensors) if result is None else None for result in program.results)
    return _narrowed(unflatten(program.structure, results), given)


def _predict_plain(jitted: Any, structure: Any, given: Sequence[Any]) -> Any:
    """A call with an empty array has no trace. It is made on zeros, for these lengths alone."""

    def plain(leaf: Any) -> Any:
        if isinstance(leaf, torch.Tensor):
            return np.zeros([int(length) for length in leaf.shape], _example_array(leaf).dtype)
        return int(leaf) if isinstance(leaf, torch.SymInt) else leaf

    results: list[Any] = []
    with np.errstate(all="ignore"):
        result_structure = flatten(call_with(jitted, structure, list(map(plain, given))), results)
    tensors = (
        torch.empty(each.shape, dtype=_torch_dtype(each.dtype), device="cpu")
        if isinstance(each, np.ndarray | np.generic)
        else None
        for each in results
    )
    return unflatten(result_structure, tensors)


def _example_array(tensor: Any) -> Any:
    """An array of the example's shape that takes no memory."""
    dtype = "float32" if tensor.dtype is torch.bfloat16 else str(tensor.dtype).removeprefix("torch.")
    return np.broadcast_to(np.zeros((), dtype), tuple(map(example, tensor.shape)))


def _torch_dtype(dtype: np.dtype[Any]) -> Any:
    return getattr(torch, dtype.name)


def _pattern(given: Any, leaf: Any, name: str) -> tuple[int | None, ...]:
    """The lengths that are constants, as in any call. Those are torch's, and a count of channels."""
    kind = kind_of(leaf, name)
    if not isinstance(leaf, np.ndarray):
        return ()
    lengths = [None if isinstance(length, torch.SymInt) else length for length in given.shape]
    return tuple(lengths if kind[-1] is None or leaf.ndim < 3 else [*lengths[:-1], leaf.shape[-1]])


def _shaped(tensor: Any) -> _Shaped:
    array = _Shaped(0)
    array.shape = tuple(tensor.shape)
    return array
