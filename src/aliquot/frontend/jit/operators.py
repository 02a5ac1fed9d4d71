"""Calling `resize`, `warp` and topi, which take te tensors and expressions, with traced arrays and numbers."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from aliquot.frontend.jit.operands import Traced, as_tensor
from aliquot.frontend.jit.scalar import Scalar, is_number
from aliquot.frontend.jit.tracer import unsupported
from aliquot.ir.dtype import FLOAT32
from aliquot.ir.ops import cast

_TENSORS = frozenset(
    {"x", "y", "a", "b", "data", "input", "Input", "filter", "Filter", "lhs", "rhs", "boxes", "box_indices"}
    | {"condition", "indices", "weight", "bias", "gamma", "beta", "grid"}
)
"""The parameters for which a real array is a constant tensor."""
_SYMBOLIC = frozenset(
    {"size", "crop_size", "newshape", "begin", "end", "pad_before", "pad_after", "pad_value"}
    | {"a_min", "a_max", "lhs", "rhs", "x", "y", "output_size", "target_shape", "matrix", "fill"}
)
"""The parameters that take expressions. Any other needs the value of a symbolic number."""
_EITHER = frozenset({"roi", "matrix", "fill"})
"""The parameters that take numbers, or else a tensor."""


def call(function: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    bound = inspect.signature(function).bind(*args, **keywords)
    if bound.arguments.get("out") is not None:
        raise unsupported(f"{function.__name__} with out=", "return its result, and pass out= to the jitted function")
    for name, value in bound.arguments.items():
        if name == "a_tuple":
            bound.arguments[name] = [as_tensor(part) for part in value]
        elif (name in _TENSORS and value is not None and not is_number(value)) or (
            name in _EITHER and _has_array(value)
        ):
            bound.arguments[name] = as_tensor(value)
        else:
            bound.arguments[name] = _plain(value, name)
    return function(*bound.args, **bound.kwargs)


def _has_array(value: object) -> bool:
    return any(map(_has_array, value)) if isinstance(value, list | tuple) else isinstance(value, Traced)


def _plain(value: Any, parameter: str) -> Any:
    if isinstance(value, list | tuple):
        items = [_plain(item, parameter) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, Traced):
        raise unsupported(f"an array's values as `{parameter}`", "pass them to the jitted function as numbers")
    if not isinstance(value, Scalar):
        return value
    if parameter not in _SYMBOLIC:
        return value.pinned()
    # In TVM's arithmetic a Python float is a float32.
    return cast(value.expr, FLOAT32) if value.kind is float and parameter in ("lhs", "rhs", "x", "y") else value.expr
