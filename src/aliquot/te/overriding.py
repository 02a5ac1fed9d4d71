"""Letting a type that wraps tensors, as the arrays of `jit` do, take over the calls of an operator."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


def overridable(operator: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Wraps `operator` so that an argument's `__tensor_function__(operator, args, keywords)` is called instead."""

    @functools.wraps(operator)
    def dispatch(*args: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        wrapper = first_wrapper((*args, *keywords.values()))
        if wrapper is None:
            return operator(*args, **keywords)
        result: _Result = wrapper.__tensor_function__(operator, args, keywords)
        return result

    return dispatch


def first_wrapper(arguments: Iterable[Any]) -> Any:
    """The first argument that has `__tensor_function__`, or None. Lists and tuples are searched too, one level deep."""
    for argument in arguments:
        for item in argument if isinstance(argument, (list, tuple)) else (argument,):
            if hasattr(type(item), "__tensor_function__"):
                return item
    return None
