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
import sys
import types
from collections.abc import Callable, Mapping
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
            names = vars(builtins) | callee.__globals__
            if (code := self._redirected(callee.__code__, names, closure_of(callee))) is not callee.__code__:
                copy = types.FunctionType(code, callee.__globals__, None, callee.__defaults__, callee.__closure__)
                copy.__kwdefaults__ = callee.__kwdefaults__
                self._copies[callee] = copy
        return self._copies[callee]

    def _redirected(self, code: types.CodeType, names: Mapping[str, Any], cells: Mapping[str, Any]) -> types.CodeType:
        """`code`, loading as a constant each callee that has a copy."""
        steps = list(dis.get_instructions(code))
        assigned = {step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF")}
        cells = {name: cells[name] for name in code.co_freevars if name in cells and name not in assigned}
        constants = [self._redirected(c, names, cells) if type(c) is types.CodeType else c for c in code.co_consts]
        text = bytearray(code.co_code)
        for before, step, after in zip(steps, steps[1:], steps[2:], strict=False):
            null = before if _NULL_COMES_FIRST else after
            if step.opname == "LOAD_GLOBAL" and (step.arg or 0) & 1 and step.argval not in assigned:
                callee, pushes = names.get(step.argval), ["PUSH_NULL", "LOAD_CONST"][:: 1 if _NULL_COMES_FIRST else -1]
            elif step.opname == "LOAD_DEREF" and null.opname == "PUSH_NULL":
                callee, pushes = cells.get(step.argval), ["LOAD_CONST"]
            else:
                continue
            is_short = before.opname != "EXTENDED_ARG" and len(constants) < 256
            if is_short and after.opname != "LOAD_ATTR" and (copy := self.copy(callee)) is not callee:
                padded = itertools.chain(pushes, itertools.repeat("NOP"))
                for offset, name in zip(range(step.offset, after.offset, 2), padded, strict=False):
                    text[offset : offset + 2] = dis.opmap[name], len(constants) if name == "LOAD_CONST" else 0
                constants.append(copy)
        if len(constants) == len(code.co_consts) and all(
            a is b for a, b in zip(constants, code.co_consts, strict=True)
        ):
            return code
        return code.replace(co_code=bytes(text), co_consts=tuple(constants))
