"""Sorting the arguments of a call into arrays, run-time numbers and constants."""

from __future__ import annotations

import enum
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError
from aliquot.frontend.jit.operands import has_traced, require_plain_arithmetic
from aliquot.frontend.jit.trees import Branch, flatten, leaf_names
from aliquot.frontend.resize.options import MOST_IMAGE_CHANNELS
from aliquot.ir.dtype import INT32, INT64, DType, as_dtype
from aliquot.runtime.arrays import as_array, require_no_torch_proxy
from aliquot.target import MOST_CHANNELS


def split_call(args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Sequence[Any], Branch | None]:
    """The leaves and their structure, which is None for the usual call: no keywords and no containers."""
    for arg in args:
        if isinstance(arg, (tuple, list, dict)):
            break
    else:
        if not keywords:
            return args, None
    leaves: list[Any] = []
    return leaves, flatten((args, keywords), leaves)


def read_leaves(given: Sequence[Any]) -> tuple[Sequence[Any], tuple[Any, ...] | None]:
    """The leaves with every array as NumPy's own, and all of them but the arrays' values. None if any is traced."""
    leaves = given
    key: list[Any] = []
    for position, leaf in enumerate(given):
        kind = type(leaf)
        if kind is int or (kind is float and leaf):
            key += kind, leaf
            continue
        if kind is not np.ndarray or not leaf.dtype.isnative:
            if has_traced(leaf):
                return given, None
            if not hasattr(kind, "__dlpack__") or isinstance(leaf, np.generic):
                key += kind, repr(leaf) if isinstance(leaf, float | np.floating) else weakly(leaf)  # 0.0 equals -0.0.
                continue
            if isinstance(leaf, np.ma.MaskedArray):
                raise ArgumentTypeError(f"argument {position}: got a masked array, expected a plain one; use .filled()")
            if isinstance(leaf, np.matrix):
                require_plain_arithmetic(leaf, f"argument {position}")
            array = np.asarray(as_array(leaf, f"argument {position}"))
            leaves = list(leaves)
            leaf = leaves[position] = array.astype(array.dtype.newbyteorder("="), copy=False)
        key += leaf.dtype, leaf.shape
    return leaves, tuple(key)


def weakly(constant: Any) -> Any:
    """A key for a constant. An object that equals only itself, such as `self`, is not kept alive by it."""
    kind: Any = type(constant)
    return weakref.ref(constant) if kind.__weakrefoffset__ and kind.__eq__ is object.__eq__ else constant


def is_object(leaf: Any) -> bool:
    """Whether an argument is a constant that may have a state."""
    return not isinstance(leaf, np.ndarray | np.generic | np.dtype | int | float | str | bytes | enum.Enum | None)


def names_of(structure: Branch | None, count: int, parameters: Sequence[str]) -> list[str]:
    """A name for each of `count` leaves, from the function's positional `parameters` and the call's keywords."""

    def positional(position: int) -> str:
        return parameters[position] if position < len(parameters) else f"arg{position}"

    if structure is None:
        return list(map(positional, range(count)))
    args, keywords = structure.children
    assert args is not None and keywords is not None
    named = zip((*map(positional, args.keys), *keywords.keys), args.children + keywords.children, strict=True)
    return [each for name, child in named for each in leaf_names(child, name)]


def kind_of(leaf: Any, name: str) -> tuple[object, ...]:
    """The part of an argument that every program is specialised for, such as an array's dtype and rank."""
    if isinstance(leaf, np.ndarray):
        is_tall = leaf.ndim > 1 and leaf.shape[-2] > MOST_CHANNELS
        most = MOST_CHANNELS if is_tall else MOST_IMAGE_CHANNELS if leaf.ndim > 2 else 0
        has_channels = leaf.ndim > 1 and leaf.shape[-1] <= most
        return np.ndarray, leaf.dtype.str, leaf.ndim, leaf.shape[-1] if has_channels else None
    if (dtype := scalar_type(leaf)) is not None:
        return type(leaf), dtype
    require_no_torch_proxy(leaf, name)
    if hasattr(leaf, "getbands"):
        raise ArgumentTypeError(f"{name}: got a Pillow image, expected an array; pass np.asarray(image)")
    try:
        hash(leaf)
    except TypeError:
        raise ArgumentTypeError(
            f"{name}: got a {type(leaf).__name__}, expected an array, a number, or a constant that can be hashed"
        ) from None
    return type(leaf), leaf, None


def scalar_type(value: object) -> DType | None:
    """The type in which a kernel takes this argument at run time. None for a bool, an enum's member and the like."""
    if type(value) is float or isinstance(value, np.floating):
        return as_dtype(type(value), "the dtype of a number")
    if type(value) is int or isinstance(value, np.integer):
        return next((dtype for dtype in (INT32, INT64) if dtype.limits[0] <= int(value) <= dtype.limits[1]), None)
    return None
