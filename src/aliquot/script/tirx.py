"""TVMScript's `T`. Only `prim_func` does any work: a script's other words are read from its source."""

from __future__ import annotations

import inspect
from typing import Any

from aliquot.script.reader import from_function
from aliquot.script.vocabulary import FUNCTIONS


def prim_func(func: object = None, private: bool = False, check_well_formed: bool = True, s_tir: bool = False) -> Any:
    """Reads the decorated function as a PrimFunc, without running it. The flags are TVM's, and change nothing."""
    return prim_func if func is None else from_function(func, inspect.currentframe())


class _Annotation:
    """Python evaluates the annotations of a function before the decorator sees it. This lets them pass."""

    def __call__(self, *arguments: object, **keywords: object) -> _Annotation:
        return self

    __getitem__ = __call__


Buffer = handle = _Annotation()


def __getattr__(name: str) -> Any:
    """The scalar functions work outside a script too, as in `pad_value=T.float32(0)`."""
    if name not in FUNCTIONS:
        raise AttributeError(f"T.{name} is not supported, or has a meaning only inside a @T.prim_func")
    return FUNCTIONS[name]
