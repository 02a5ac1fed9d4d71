"""Tracing a NumPy function for the arguments that `--input` describes."""

from __future__ import annotations

import ast
import contextlib
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aliquot.errors import ArgumentValueError
from aliquot.frontend.tracing.program import Program
from aliquot.ir.dtype import MAX_SIZE, as_dtype
from aliquot.ir.expr import Expr, Var
from aliquot.ir.stmt import PrimFunc

_ARRAY = re.compile(r"(\w+)\[([^\]]*)\]")
_AXIS = re.compile(r"([0-9]{1,10})|([A-Za-z_]\w*)(?:=([0-9]{1,10}))?")
_FIRST_EXAMPLE, _EXAMPLE_STEP = 480, 160


def trace_for_inputs(function: Callable[..., Any], inputs: Sequence[str]) -> tuple[PrimFunc, dict[Var, Expr]]:
    """The function, and for each of its sizes the one that the user named. Axes with one name share that."""
    examples: dict[str, int] = {}
    leaves, named_axes = zip(*(_read_input(text, examples) for text in inputs), strict=True) if inputs else ((), ())
    patterns = [
        tuple(None if name else length for name, length in zip(names, np.shape(leaf), strict=True))
        for leaf, names in zip(leaves, named_axes, strict=True)
    ]
    parameters = [*inspect.signature(function).parameters, *(f"arg{n}" for n in range(len(inputs)))][: len(inputs)]
    program = Program(lambda stand_ins: function(*stand_ins), leaves, parameters, patterns)
    if not program.outputs:
        raise ArgumentValueError("SOURCE: the function computes no array from these inputs, so there is no kernel")
    for line, ((formula, number), *_) in program.pinned.items():
        print(f"aliquot export: {line} needs a plain number, so `{formula}` must be {number}", file=sys.stderr)

    func = program.prim_func()
    sizes = {name: Var(name, kind="size") for name in examples}
    derived: dict[Var, Expr] = {}
    arrays = [names for leaf, names in zip(leaves, named_axes, strict=True) if isinstance(leaf, np.ndarray)]
    for param, names in zip(func.params, arrays, strict=False):
        derived |= {var: sizes[name] for var, name in zip(param.shape, names, strict=True) if isinstance(var, Var)}
    return func, derived


def _read_input(text: str, examples: dict[str, int]) -> tuple[Any, list[str]]:
    """An example of the argument, and the name of each axis, which is empty for one of fixed length."""
    wrong = ArgumentValueError(f"--input: got {text!r}, expected a number, or an array like uint8[H,W,3] or uint8[N=8]")
    if not (array := _ARRAY.fullmatch(text.replace(" ", ""))):
        with contextlib.suppress(ValueError, SyntaxError):
            if isinstance(number := ast.literal_eval(text), int | float):
                return number, []
        raise wrong
    shape, names = [], []
    for each in array[2].split(",") if array[2] else ():
        if not (axis := _AXIS.fullmatch(each)):
            raise wrong
        fixed, name, example = axis.groups("")
        unused = _FIRST_EXAMPLE + _EXAMPLE_STEP * len(examples)
        shape.append(int(fixed) if fixed else examples.setdefault(name, int(example or unused)))
        names.append(name)
    if not all(1 <= length <= MAX_SIZE for length in shape):
        raise ArgumentValueError(f"--input: got {text!r}, expected every length in 1..{MAX_SIZE}")
    try:
        return np.broadcast_to(np.zeros((), as_dtype(array[1], "--input").numpy), shape), names
    except ValueError as error:
        raise ArgumentValueError(f"--input: got {text!r}, which NumPy cannot hold: {error}") from error
