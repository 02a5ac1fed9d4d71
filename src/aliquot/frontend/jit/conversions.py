"""Keeps `int(235 * w / h)` symbolic, by tracing a copy of the function in which `int` and `float` are ours.

Python's own cannot return a formula. Only their calls are redirected, so `isinstance(n, int)` and `dtype=float` mean
what they did, and the copy shares the function's globals and closure. A helper that is called by its plain name is
copied in the same way. `type` is redirected too, so that it names what a stand-in stands for, and so is
`np.asarray` with its like.
"""

from __future__ import annotations

import builtins
import dis
import functools
import itertools
import math
import operator
import sys
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from aliquot.frontend.jit.operands import Traced
from aliquot.frontend.jit.patterns import closure_of
from aliquot.frontend.jit.scalar import Scalar
from aliquot.frontend.jit.tracer import current
from aliquot.ir.dtype import FLOAT64
from aliquot.ir.ops import cast

_NULL_COMES_FIRST = sys.version_info < (3, 13)
"""A call has a NULL on the stack, before or after what it calls."""
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD")


def _int(*args: Any, **keywords: Any) -> Any:
    match args:
        case (Scalar() as number,) if number.expr.variables and not keywords:
            current().has_converted = True
            return math.trunc(number)
    return int(*args, **keywords)


def _float(*args: Any) -> Any:
    match args:
        case (Scalar() as number,) if number.expr.variables:
            current().has_converted = True
            return Scalar(cast(number.expr, FLOAT64), float)
    return float(*args)


def _type(*args: Any, **keywords: Any) -> Any:
    match args:
        case (Scalar() | Traced() as stand_in,):
            return stand_in.__class__
    return type(*args, **keywords)


def _converting(name: str, /, *args: Any, **keywords: Any) -> Any:
    """NumPy's function of that name. Its own cannot return a stand-in, yet type tests lead many functions to it."""
    if not (args and isinstance(x := args[0], Traced) and len(args) < 3 and keywords.keys() <= {"dtype"}):
        return getattr(np, name)(*args, **keywords)
    array: Any = x
    dtype = args[1] if len(args) > 1 else keywords.get("dtype")
    array = array.astype(array.dtype if dtype is None else dtype, copy=name == "array")
    # As for a reshape, only the array's memory would tell whether the result is a view.
    return array.reshape(array.shape or 1) if name == "ascontiguousarray" else array


_NUMPY = types.SimpleNamespace(
    **{name: functools.partial(_converting, name) for name in ("array", "asarray", "asanyarray", "ascontiguousarray")}
)


def traceable(function: Callable[..., Any]) -> Callable[..., Any]:
    """What the current trace runs for a user's function: a copy, or the function itself if it converts nothing."""
    if type(call := vars(type(function)).get("__call__")) is types.FunctionType:
        function = types.MethodType(call, function)
    conversions = {int: _int, float: _float} if current().converts else {}
    copy: Callable[..., Any] = _Copier({type: _type, **conversions}).copy(function)
    return copy


class _Copier:
    def __init__(self, replacements: Mapping[Any, Callable[..., Any]]) -> None:
        self._replacements = replacements
        self._copies: dict[types.FunctionType, Any] = {}

    def copy(self, callee: Any) -> Any:
        if type(callee) is type:
            return self._replacements.get(callee, callee)
        if type(callee) is types.MethodType and (copy := self.copy(callee.__func__)) is not callee.__func__:
            return types.MethodType(copy, callee.__self__)
        if type(callee) is functools.partial and (copy := self.copy(callee.func)) is not callee.func:
            return functools.partial(copy, *callee.args, **callee.keywords)
        if type(callee) is not types.FunctionType or str(callee.__module__).partition(".")[0] in ("aliquot", "numpy"):
            return callee
        if callee not in self._copies:
            self._copies[callee] = callee  # For a function that calls itself.
            if (code := self._redirected(callee.__code__, callee, callee.__code__.co_freevars)) is not callee.__code__:
                copy = types.FunctionType(code, callee.__globals__, None, callee.__defaults__, callee.__closure__)
                copy.__kwdefaults__ = callee.__kwdefaults__
                self._copies[callee] = copy
        return self._copies[callee]

    def _redirected(self, code: types.CodeType, owner: types.FunctionType, free: Collection[str]) -> types.CodeType:
        """`code`, loading a constant for each callee that has a copy. `free` is what it sees of `owner`'s closure."""
        free = set(free) & set(code.co_freevars)
        constants = [self._redirected(c, owner, free) if type(c) is types.CodeType else c for c in code.co_consts]
        text = bytearray(code.co_code)
        for step, after in _names_that_begin_calls(code):
            is_global = step.opname == "LOAD_GLOBAL"
            if len(constants) > 255 or not (is_global or step.argval in free):
                continue
            look_up = functools.partial(_global if is_global else _enclosed, owner, step.argval)
            if after.opname in _ATTRIBUTE_LOADS:
                if look_up() is not np or after.argval not in vars(_NUMPY):
                    continue
                constants.append(_NUMPY)
            elif (copy := self.copy(callee := look_up())) is not callee:
                constants.append(functools.partial(_call, look_up, callee, copy))
            else:
                continue
            _load_instead(text, step, after.offset, len(constants) - 1)
        if len(constants) == len(code.co_consts) and all(map(operator.is_, constants, code.co_consts)):
            return code
        return code.replace(co_code=bytes(text), co_consts=tuple(constants))


def _load_instead(text: bytearray, step: dis.Instruction, stop: int, constant: int) -> None:
    """Overwrites `step`, up to the offset `stop`, with the load of a constant."""
    pushes = ["PUSH_NULL", "LOAD_CONST"][:: 1 if _NULL_COMES_FIRST else -1] if _pushes_null(step) else ["LOAD_CONST"]
    for offset, name in zip(
        range(step.offset, stop, 2), itertools.chain(pushes, itertools.repeat("NOP")), strict=False
    ):
        text[offset : offset + 2] = dis.opmap[name], constant if name == "LOAD_CONST" else 0


def _pushes_null(step: dis.Instruction) -> bool:
    return step.opname == "LOAD_GLOBAL" and bool((step.arg or 0) & 1)


def _names_that_begin_calls(code: types.CodeType) -> Iterator[tuple[dis.Instruction, dis.Instruction]]:
    """Each instruction that loads a name in order to call it or an attribute of it, with the next one."""
    steps = list(dis.get_instructions(code))
    calls = {_start(step) for step in steps if step.opname.startswith("CALL")} - {None}
    for before, step, after in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF") and _start(step) in calls and before.opname != "EXTENDED_ARG":
            has_null = _pushes_null(step) or (before if _NULL_COMES_FIRST else after).opname == "PUSH_NULL"
            if has_null or after.opname in _ATTRIBUTE_LOADS:
                yield step, after


def _start(step: dis.Instruction) -> tuple[int | None, int] | None:
    place = step.positions
    return None if place is None or place.col_offset is None else (place.lineno, place.col_offset)


def _global(function: types.FunctionType, name: str) -> object:
    return function.__globals__.get(name, vars(builtins).get(name))


def _enclosed(function: types.FunctionType, name: str) -> object:
    return closure_of(function).get(name)


def _call(
    look_up: Callable[[], Any], original: object, copy: Callable[..., Any], /, *args: Any, **keywords: Any
) -> Any:
    """The name may have been given another value since the copy was made."""
    return (copy if (callee := look_up()) is original else callee)(*args, **keywords)
