"""Which of NumPy's functions a traced array answers, and how its methods map to them."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from aliquot.frontend.jit import indexing, rearranging, reductions, ufuncs
from aliquot.frontend.jit.operands import Operand, as_operand, as_tensor, dtype_of, shape_of
from aliquot.frontend.jit.scalar import as_length
from aliquot.frontend.jit.tracer import unsupported
from aliquot.ir.dtype import as_dtype
from aliquot.ir.ops import product

Function = Callable[..., Any]
Sharing = Literal["itself", "view", "view or copy", "copy"]


def _asarray(a: Any, dtype: Any = None, order: str = "C", *, copy: bool | None = None) -> Operand:
    """`a` as a tensor. It is reached only through `like=`, which is how a traced array can index a constant."""
    return as_tensor(a) if dtype is None else ufuncs.astype(as_tensor(a), dtype)


def _size(a: Any, axis: Any = None) -> Any:
    shape = shape_of(as_operand(a))
    return as_length(product(shape) if axis is None else shape[axis])


def _vstack(tup: Any, *, dtype: Any = None) -> Operand:
    parts = [as_tensor(part) for part in tup]
    rows = [part if part.ndim > 1 else rearranging.reshape(part, (1, -1)) for part in parts]
    return rearranging.concatenate(rows, 0, dtype=dtype)


def _hstack(tup: Any, *, dtype: Any = None) -> Operand:
    parts = [part if part.ndim else rearranging.ravel(part) for part in map(as_tensor, tup)]
    return rearranging.concatenate(parts, min(parts[0].ndim - 1, 1), dtype=dtype)


def _dstack(tup: Any) -> Operand:
    added = {0: (0, 1, 2), 1: (0, 2), 2: (2,)}
    return rearranging.concatenate([rearranging.expand_dims(p, added.get(p.ndim, ())) for p in map(as_tensor, tup)], 2)


_VIEWS: dict[Function, Function] = {
    np.transpose: rearranging.transpose,
    np.swapaxes: rearranging.swapaxes,
    np.moveaxis: rearranging.moveaxis,
    np.flip: rearranging.flip,
    np.flipud: lambda m: rearranging.flip(m, 0),
    np.fliplr: lambda m: rearranging.flip(m, 1),
    np.rot90: rearranging.rot90,
    np.split: indexing.split,
    np.expand_dims: rearranging.expand_dims,
    np.squeeze: rearranging.squeeze,
    np.broadcast_to: rearranging.broadcast_to,
}
"""The functions whose result always shares memory with their first argument."""

FUNCTIONS: dict[Function, Function] = {
    **_VIEWS,
    np.reshape: rearranging.reshape,
    np.ravel: rearranging.ravel,
    np.asarray: _asarray,
    np.array: _asarray,
    np.astype: ufuncs.astype,
    np.copy: ufuncs.copy,
    np.where: ufuncs.where,
    np.clip: ufuncs.clip,
    np.round: ufuncs.round_,
    np.around: ufuncs.round_,
    np.take: indexing.take,
    np.repeat: rearranging.repeat,
    np.roll: rearranging.roll,
    np.tile: rearranging.tile,
    np.pad: rearranging.pad,
    np.stack: rearranging.stack,
    np.concatenate: rearranging.concatenate,
    np.vstack: _vstack,
    np.hstack: _hstack,
    np.dstack: _dstack,
    np.full_like: rearranging.full_like,
    np.zeros_like: lambda a, dtype=None, *, shape=None: rearranging.full_like(a, 0, dtype, shape=shape),
    np.ones_like: lambda a, dtype=None, *, shape=None: rearranging.full_like(a, 1, dtype, shape=shape),
    np.sum: reductions.sum_,
    np.prod: reductions.prod,
    np.mean: reductions.mean,
    np.var: reductions.var,
    np.std: reductions.std,
    np.min: reductions.min_,
    np.amin: reductions.min_,
    np.max: reductions.max_,
    np.amax: reductions.max_,
    np.all: reductions.all_,
    np.any: reductions.any_,
    np.argmax: reductions.argmax,
    np.argmin: reductions.argmin,
    np.matmul: reductions.matmul,
    np.dot: reductions.dot,
    np.shape: lambda a: tuple(map(as_length, shape_of(as_operand(a)))),
    np.ndim: lambda a: len(shape_of(as_operand(a))),
    np.size: _size,
    np.result_type: lambda *parts: np.result_type(*map(_for_promotion, parts)),
}

# Most functions give a scalar in place of an array without axes.
GIVING_ARRAYS: tuple[object, ...] = (
    *(np.array, np.asarray, np.copy, np.where, np.broadcast_to, np.expand_dims, np.roll, np.tile, np.pad),
    *(np.full_like, np.zeros_like, np.ones_like),
)
KEEPING_ARRAYS: tuple[object, ...] = (np.astype, np.reshape, np.squeeze, np.transpose, np.moveaxis)
"""These give an array for an array, and a scalar for a scalar."""

_ROUNDING_SHARES = np.round(_integers := np.arange(1)) is _integers  # It does before NumPy 2.4.


def sharing(function: Function, arguments: Mapping[str, Any], dtype: np.dtype[Any]) -> Sharing:
    """What NumPy's result is to the first of the `arguments`, an array of this `dtype`."""
    if function in _VIEWS:
        return "view"
    if function in (np.reshape, np.ravel):
        return "copy" if arguments.get("copy") else "view or copy"
    if function in (np.round, np.around):
        return "itself" if _ROUNDING_SHARES and dtype.kind in "iu" and arguments.get("decimals", 0) >= 0 else "copy"
    if function not in (np.astype, np.asarray, np.array) or arguments.get("copy", function is not np.asarray):
        return "copy"
    if arguments.get("dtype") is not None and as_dtype(arguments["dtype"]).numpy != dtype:
        return "copy"
    return "view or copy" if arguments.get("order") in ("C", "F") else "itself"


def _for_promotion(part: Any) -> Any:
    if not hasattr(part, "__array_function__") or isinstance(part, type):
        return part
    return part.kind(0) if hasattr(part, "kind") else dtype_of(as_operand(part)).numpy


def bind(function: Function, args: Sequence[Any], keywords: Mapping[str, Any]) -> inspect.BoundArguments:
    """The arguments of a call by name, if `FUNCTIONS` has the function and takes them."""
    name = f"{function.__module__.replace('numpy', 'np', 1)}.{function.__name__}"
    if function not in FUNCTIONS:
        raise unsupported(name)
    signature = inspect.signature(FUNCTIONS[function])
    given = {keyword: value for keyword, value in keywords.items() if keyword != "out" or value is not None}
    try:
        return signature.bind(*args, **given)
    except TypeError:
        extra = [f"{keyword}=" for keyword in given if keyword not in signature.parameters]
        what = ", ".join(extra) or f"{len(args)} positional arguments"
        raise unsupported(f"{name} with {what}", f"it takes only {', '.join(signature.parameters)}") from None
