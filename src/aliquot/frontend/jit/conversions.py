"""Keeps `int(235 * w / h)` symbolic, by tracing a copy of the function in which `int` and `float` are ours.

Python's own cannot return a formula. Only their calls are redirected, so `isinstance(n, int)` and `dtype=float` mean
what they did, and the copy shares the function's globals and closure. A helper that is called by its plain name is
copied in the same way. `type` is redirected too, so that it names what a stand-in stands for.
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

from aliquot.frontend.jit.operands import Traced
from aliquot.frontend.jit.patterns import closure_of
from aliquot.frontend.jit.scalar import Scalar
from aliquot.frontend.jit.tracer import current
from aliquot.ir.dtype import FLOAT64
from aliquot.ir.ops import cast

_NULL_COMES_FIRST = sys.version_info < (3, 13)
"""A call has a NULL on the stack, before or after what it calls."""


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
        for step, stop in _callees(code):
            is_global = step.opname == "LOAD_GLOBAL"
            if len(constants) > 255 or not (is_global or step.argval in free):
                continue
            look_up = functools.partial(_global if is_global else _enclosed, owner, step.argval)
            if (copy := self.copy(callee := look_up())) is not callee:
                pushes = ["PUSH_NULL", "LOAD_CONST"][:: 1 if _NULL_COMES_FIRST else -1] if is_global else ["LOAD_CONST"]
                for offset, name in zip(
                    range(step.offset, stop, 2), itertools.chain(pushes, itertools.repeat("NOP")), strict=False
                ):
                    text[offset : offset + 2] = dis.opmap[name], len(constants) if name == "LOAD_CONST" else 0
                constants.append(functools.partial(_call, look_up, callee, copy))
        if len(constants) == len(code.co_consts) and all(map(operator.is_, constants, code.co_consts)):
            return code
        return code.replace(co_code=bytes(text), co_consts=tuple(constants))


def _callees(code: types.CodeType) -> Iterator[tuple[dis.Instruction, int]]:
    """Each instruction that loads a name in order to call it, with the offset of the next one."""
    steps = list(dis.get_instructions(code))
    calls = {_start(step) for step in steps if step.opname.startswith("CALL")} - {None}
    for before, step, after in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "LOAD_GLOBAL":
            has_null = bool((step.arg or 0) & 1)
        else:
            has_null = step.opname == "LOAD_DEREF" and (before if _NULL_COMES_FIRST else after).opname == "PUSH_NULL"
        if has_null and _start(step) in calls and before.opname != "EXTENDED_ARG" and after.opname != "LOAD_ATTR":
            yield step, after.offset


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
