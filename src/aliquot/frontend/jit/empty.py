"""Calls with an empty array, such as no detections. A kernel's lengths start at 1, so the plain function is run."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from aliquot import te
from aliquot.compiler.formulas import compile_formula
from aliquot.errors import ArgumentValueError, TraceError
from aliquot.frontend.jit.array import OVERLOADS, Array
from aliquot.frontend.jit.program import Run
from aliquot.frontend.jit.tracer import Tracer
from aliquot.frontend.jit.trees import call_with, flatten
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import Var
from aliquot.te.overriding import taking_arrays


def is_empty(leaf: object) -> bool:
    return isinstance(leaf, np.ndarray) and not leaf.size


def run_plain(run: Run, leaves: Sequence[Any], jit: Callable[[Any], Any]) -> Any:
    """The function's result on the real arrays. An operator of topi, which NumPy cannot run, is jitted by itself."""

    def operate(operator: Callable[..., Any], args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        operands: list[Any] = []
        structure = flatten((args, keywords), operands)
        if not any(map(is_empty, operands)):
            return jit(operator)(*args, **keywords)
        return _empty_result(operator.__name__, functools.partial(call_with, operator, structure), operands)

    try:
        with taking_arrays(operate):
            return run([_read_only(leaf) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves])
    except AttributeError as error:
        if error.name != "tensor":
            raise
        raise TraceError(
            "an empty array has no `.tensor`, as te has no empty axis; test for that case before the call"
        ) from error


def _read_only(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def _empty_result(name: str, run: Run, operands: Sequence[Any]) -> Any:
    """The operator is traced with a symbolic length for each 0, and the shape of its result is evaluated at 0."""
    tracer, count = Tracer(OVERLOADS), Var("count", INDEX, "size")
    tracer.values[count] = 1

    def stand_in(array: np.ndarray[Any, Any]) -> Array:
        return Array.argument(te.placeholder([length or count for length in array.shape], array.dtype))

    with tracer.running():
        result = run([stand_in(each) if isinstance(each, np.ndarray) else each for each in operands]).tensor
    shape = [compile_formula(length)({count: 0}) for length in result.buffer.shape]
    if min(shape, default=1) != 0:
        got = " and ".join(str(each.shape) for each in operands if is_empty(each))
        raise ArgumentValueError(f"{name}: got the shape {got}, expected no empty axis but the batch")
    return np.empty(shape, result.dtype.numpy)
