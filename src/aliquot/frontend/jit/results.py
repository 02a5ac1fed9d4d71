"""The form of a jitted function's results: new arrays, torch tensors, or the arrays of `out=`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.jit.trees import flatten, unflatten
from aliquot.runtime.arrays import as_array, require_writable, to_torch


def scalar_if_no_axes(array: Any) -> Any:
    return array if array.ndim else array[()]


def delivered(result: Any, out: Any, *, as_torch: bool) -> Any:
    """The plain function's result, in the form that a kernel's has."""
    leaves: list[Any] = []
    structure = flatten(result, leaves)
    places = [place for place, leaf in enumerate(leaves) if isinstance(leaf, np.ndarray | np.generic)]
    arrays = [np.array(leaves[place], order="C") for place in places]
    if out is None:
        filled = list(map(to_torch if as_torch else scalar_if_no_axes, arrays))
    else:
        filled, targets = read_out(out, [each.dtype for each in arrays], [each.shape for each in arrays])
        for target, array in zip(targets, arrays, strict=True):
            target[...] = array
    for place, each in zip(places, filled, strict=True):
        leaves[place] = each
    return unflatten(structure, iter(leaves))


def read_out(
    out: Any, dtypes: Sequence[np.dtype[Any]], shapes: Sequence[tuple[int, ...]]
) -> tuple[list[Any], list[Any]]:
    """The items of `out`, and a NumPy array for each."""
    given = list(out) if isinstance(out, (tuple, list)) else [out]
    if len(given) != len(dtypes):
        raise ArgumentValueError(f"out: got {len(given)} arrays, expected {len(dtypes)}, one for each result")
    targets = []
    for position, (each, dtype, shape) in enumerate(zip(given, dtypes, shapes, strict=True)):
        name = "out" if each is out else f"out[{position}]"
        target = as_array(each, name)
        if target.dtype != dtype:
            raise ArgumentTypeError(f"{name}: got the dtype {target.dtype}, expected {dtype}")
        if target.shape != shape:
            raise ArgumentValueError(f"{name}: got the shape {target.shape}, expected {shape}")
        require_writable(target, name)
        targets.append(target)
    return given, targets
