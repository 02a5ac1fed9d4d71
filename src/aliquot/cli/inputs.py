"""Tracing a NumPy function for the arguments that `--input` describes."""

from __future__ import annotations

import ast
import contextlib
import inspect
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from aliquot.codegen.exported import Interface
from aliquot.errors import ArgumentValueError
from aliquot.frontend.jit.conversions import traceable
from aliquot.frontend.jit.program import Program, trace
from aliquot.ir.dtype import MAX_SIZE, DType, as_dtype
from aliquot.ir.expr import Expr, Var
from aliquot.runtime.log import Origin

_ARRAY = re.compile(r"(\w+)\[([^\]]*)\]")
_AXIS = re.compile(r"([0-9]{1,10})|([A-Za-z_]\w*)(?:=([0-9]{1,10}))?")
_FIRST_EXAMPLE, _EXAMPLE_STEP = 480, 160
_MOST_TRACES, _OTHER_EXAMPLES = 4, 64


class _Array(NamedTuple):
    dtype: DType
    axes: tuple[int | str, ...]
    """Lengths, and names of sizes."""

    def example(self, lengths: Mapping[str, int]) -> Any:
        shape = [lengths[axis] if isinstance(axis, str) else axis for axis in self.axes]
        return np.broadcast_to(np.zeros((), self.dtype.numpy), shape)


def traces_for_inputs(function: Callable[..., Any], texts: Sequence[str]) -> list[Interface]:
    """A trace for the example lengths, and one for each other branch that plausible lengths take."""
    lengths: dict[str, int] = {}
    tracer = _Tracer(function, [_read_input(text, lengths) for text in texts])
    first = tracer.trace(lengths)
    if not first.outputs:
        raise ArgumentValueError("SOURCE: the function computes no array from these inputs, so there is no kernel")
    traces = {first: tracer.interface(first)}
    for place, ((formula, number), *_) in first.pinned.items():
        note = (
            f"{place.line} needs a plain number, so `{_in_users_words(repr(formula), traces[first])}` must be {number}"
        )
        print(f"aliquot export: {note}", file=sys.stderr)

    for others in () if first.pinned else _other_lengths(list(lengths)):
        # The function may well refuse made-up sizes, and a call with them then fails a check.
        with contextlib.suppress(ValueError, IndexError, AssertionError):
            if len(traces) < _MOST_TRACES and all(each.values_for(tracer.leaves(others)) is None for each in traces):
                program = tracer.trace(others)
                if not program.pinned and _kinds(program) == _kinds(first):
                    traces[program] = tracer.interface(program)
    return list(traces.values())


class _Tracer:
    def __init__(self, function: Callable[..., Any], inputs: Sequence[_Array | float]) -> None:
        self._function, self._inputs = function, inputs
        self._arrays = [each for each in inputs if isinstance(each, _Array)]

    def leaves(self, lengths: Mapping[str, int]) -> list[Any]:
        return [each.example(lengths) if isinstance(each, _Array) else each for each in self._inputs]

    def trace(self, lengths: Mapping[str, int]) -> Program:
        patterns = tuple(
            tuple(None if isinstance(axis, str) else axis for axis in each.axes) if isinstance(each, _Array) else ()
            for each in self._inputs
        )
        names = [*inspect.signature(self._function).parameters, *(f"arg{n}" for n in range(len(patterns)))]
        leaves = self.leaves(lengths)
        return trace(
            lambda stand_ins: traceable(self._function)(*stand_ins), leaves, names, patterns, patterns, Origin()
        )

    def interface(self, program: Program) -> Interface:
        """The C interface of a trace, which has a size for each axis. Those that the user named alike become one."""
        func, sizes = program.prim_func(), dict[str, Var]()
        derived: dict[Var, Expr] = {}
        for param, array in zip(func.params, self._arrays, strict=False):
            for length, name in zip(param.shape, array.axes, strict=True):
                if isinstance(length, Var) and isinstance(name, str):
                    derived[length] = sizes.setdefault(name, Var(name, kind="size"))
        named = Interface(func, derived)
        checks = tuple(replace(check, message=_in_users_words(check.message, named)) for check in func.checks)
        return Interface(replace(func, checks=checks), derived)


def _in_users_words(text: str, interface: Interface) -> str:
    names = {var.name: repr(size) for var, size in interface.derived.items()}
    return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), text)


def _kinds(program: Program) -> list[tuple[Any, int]]:
    """What every trace must agree on, as they share one C signature."""
    return [(output.dtype, output.ndim) for output in program.outputs]


def _other_lengths(names: Sequence[str]) -> Iterator[dict[str, int]]:
    """Made-up lengths for `names`: multiples of 12, since functions often need a length to divide by 2, 3 or 4."""
    twelfths = np.exp(np.random.default_rng(0).uniform(np.log(3), np.log(342), (_OTHER_EXAMPLES, len(names))))
    return ({name: 12 * int(each) for name, each in zip(names, row, strict=True)} for row in twelfths)


def _read_input(text: str, lengths: dict[str, int]) -> _Array | float:
    """Adds to `lengths` an example for each size that it names."""
    wrong = ArgumentValueError(f"--input: got {text!r}, expected a number, or an array like uint8[H,W,3] or uint8[N=8]")
    if not (parts := _ARRAY.fullmatch(text.replace(" ", ""))):
        with contextlib.suppress(ValueError, SyntaxError):
            if isinstance(number := ast.literal_eval(text), int | float):
                return number
        raise wrong
    axes: list[int | str] = []
    for each in parts[2].split(",") if parts[2] else ():
        if not (axis := _AXIS.fullmatch(each)):
            raise wrong
        fixed, name, example = axis.groups("")
        length = int(fixed or example or _FIRST_EXAMPLE + _EXAMPLE_STEP * len(lengths))
        if not 1 <= length <= MAX_SIZE:
            raise ArgumentValueError(f"--input: got {text!r}, expected every length in 1..{MAX_SIZE}")
        if name:
            lengths.setdefault(name, length)
        axes.append(name or length)
    array = _Array(as_dtype(parts[1], "--input"), tuple(axes))
    try:
        array.example(lengths)
    except ValueError as error:
        raise ArgumentValueError(f"--input: got {text!r}, which NumPy cannot hold: {error}") from error
    return array


def example_arguments(texts: Sequence[str]) -> tuple[Any, ...]:
    """The arguments of a call like that which the --input options describe."""
    lengths: dict[str, int] = {}
    inputs = [_read_input(text, lengths) for text in texts]
    return tuple(each.example(lengths) if isinstance(each, _Array) else each for each in inputs)
