"""Letting a type that wraps tensors, as the arrays of `jit` do, take over the calls of an operator."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

import numpy as np

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_on_arrays: ContextVar[Callable[..., Any] | None] = ContextVar("on_arrays", default=None)


def overridable(operator: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Wraps `operator` so that an argument's `__tensor_function__(operator, args, keywords)` is called instead."""

    @functools.wraps(operator)
    def dispatch(*args: _Parameters.args, **keywords: _Parameters.kwargs) -> _Result:
        arguments = (*args, *keywords.values())
        result: _Result
        if (wrapper := first_wrapper(arguments)) is not None:
            result = wrapper.__tensor_function__(operator, args, keywords)
        elif (handler := _on_arrays.get()) and any(isinstance(item, np.ndarray) for item in _items(arguments)):
            with taking_arrays(None):
                result = handler(dispatch, args, keywords)
        else:
            result = operator(*args, **keywords)
        return result

    return dispatch


@contextlib.contextmanager
def taking_arrays(handler: Callable[..., Any] | None) -> Iterator[None]:
    """Meanwhile, an operator that is given NumPy's own arrays calls `handler(operator, args, keywords)` instead."""
    token = _on_arrays.set(handler)
    try:
        yield
    finally:
        _on_arrays.reset(token)


def first_wrapper(arguments: Iterable[Any]) -> Any:
    """The first argument that has `__tensor_function__`, or None. Lists and tuples are searched too, one level deep."""
    return next((item for item in _items(arguments) if hasattr(type(item), "__tensor_function__")), None)


def _items(arguments: Iterable[Any]) -> Iterator[Any]:
    for argument in arguments:
        yield from argument if isinstance(argument, (list, tuple)) else (argument,)
