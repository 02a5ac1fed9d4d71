"""Keeping `torch.compile` out of the functions that are no operators, at no cost to their eager calls.

`torch.compiler.disable` would import torch and wrap each call. So these marks are put on the function itself: one that
breaks its caller's graph, and one on its code, by which torch compiles neither it nor anything that it calls.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])

_REASON = (
    "this function of Aliquot's is no operator, so a graph cannot hold it; call it outside the compiled code, "
    "or compile without fullgraph=True"
)


class _Mark:
    """It is true. Where torch is imported after Aliquot, torch's asking so is the first chance to mark the code."""

    def __init__(self, code: CodeType) -> None:
        self._code = code

    def __bool__(self) -> bool:
        _skip(self._code)
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        """`functools.wraps` copies it to a user's function, which may be pickled with its attributes."""
        return bool, (True,)


def breaks_graphs(function: _Function) -> _Function:
    """`function` itself. `torch.compile` ends its graph at a call of it, and runs that call eagerly."""
    vars(function).update(_torchdynamo_disable=_Mark(function.__code__), _torchdynamo_disable_msg=_REASON)
    _skip(function.__code__)
    return function


def _skip(code: CodeType) -> None:
    frames = sys.modules.get("torch._C._dynamo.eval_frame")
    if frames is not None and hasattr(frames, "set_code_exec_strategy"):
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))
