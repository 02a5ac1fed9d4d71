"""Running a user's function over stand-ins, and what comes of it: a PrimFunc, and the calls that it serves."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from aliquot import te
from aliquot.errors import ArgumentTypeError
from aliquot.frontend.tracing.array import Array
from aliquot.frontend.tracing.operands import as_tensor
from aliquot.frontend.tracing.scalar import Scalar
from aliquot.frontend.tracing.trace import Trace
from aliquot.frontend.tracing.trees import flatten
from aliquot.ir.dtype import INT32, INT64, DType, as_dtype
from aliquot.ir.expr import Var
from aliquot.ir.names import claim_name
from aliquot.ir.ops import as_index
from aliquot.ir.stmt import PrimFunc
from aliquot.runtime.formulas import Values, compile_formula
from aliquot.runtime.kernel import Kernel, build
from aliquot.te.tensor import Computed, require

Pattern = tuple[int | None, ...]
"""A shape with None for each symbolic length."""


def scalar_type(value: object) -> DType | None:
    """The type in which a kernel takes this argument as a run-time scalar. None if it is no such number."""
    if isinstance(value, bool) or not isinstance(value, int | float | np.integer | np.floating):
        return None
    if isinstance(value, float | np.floating):
        return as_dtype(type(value) if isinstance(value, np.floating) else float, "the dtype of a number")
    if type(value) is not int and not isinstance(value, np.integer):  # An enum's member is more than its number.
        return None
    return next((dtype for dtype in (INT32, INT64) if dtype.limits[0] <= int(value) <= dtype.limits[1]), None)


class Program:
    """One trace of a function. Its arguments are the leaves of a call: arrays, numbers and constants."""

    def __init__(
        self, run: Callable[[list[Any]], Any], leaves: Sequence[Any], names: Sequence[str], patterns: Sequence[Pattern]
    ) -> None:
        self._trace = trace = Trace()
        self._inputs: list[te.Tensor] = []
        self._scalars: dict[int, Var] = {}
        self._names: set[str] = set()
        with trace.running():
            stand_ins = [
                self._stand_in(position, *each)
                for position, each in enumerate(zip(leaves, names, patterns, strict=True))
            ]
            results: list[Any] = []
            self.structure = flatten(run(stand_ins), results)
            self._outputs: list[te.Tensor] = []
            self.results = [self._result(each) for each in results]
            """For each leaf of the result: None for an array that the kernel fills, or else a function of the values."""
        self.pinned = trace.pinned
        self._guards = [compile_formula(guard) for guard in trace.guards]
        self.func = self._function() if self._outputs else None

    def _stand_in(self, position: int, leaf: Any, name: str, pattern: Pattern) -> Any:
        if isinstance(leaf, np.ndarray):
            axes = enumerate(zip(pattern, leaf.shape, strict=True))
            shape = [
                fixed or self._variable(Var(self._claim(f"{name}_n{dim}"), kind="size"), n) for dim, (fixed, n) in axes
            ]
            self._inputs.append(te.placeholder(shape, as_dtype(leaf.dtype, f"the dtype of {name}"), self._claim(name)))
            return Array.argument(self._inputs[-1])
        if (dtype := scalar_type(leaf)) is None:
            return leaf
        var = self._scalars[position] = self._variable(Var(self._claim(name), dtype, "scalar"), _plain(leaf))
        kind = type(leaf) if isinstance(leaf, np.generic) else float if dtype.is_float else int
        return Scalar(var if dtype.is_float else as_index(var), kind)

    def _claim(self, name: str) -> str:
        return claim_name(name, self._names)

    def _variable(self, var: Var, value: Any) -> Var:
        self._trace.values[var] = value
        return var

    def _result(self, value: Any) -> Callable[[Values], Any] | None:
        if isinstance(value, Scalar):
            formula, kind = compile_formula(value.expr), value.kind
            return lambda values: kind(formula(values))
        if isinstance(value, np.ndarray):
            constant = value.copy()
            return lambda values: constant.copy()
        if value is None or isinstance(value, str | bytes | int | float | np.generic | np.dtype):
            return lambda values: value
        if not isinstance(value, Array | te.Tensor):
            raise ArgumentTypeError(
                f"the jitted function returned a {type(value).__name__}, expected arrays, numbers, strings or None, "
                "or tuples, lists and dicts of them"
            )
        tensor = as_tensor(value)
        if not isinstance(tensor.buffer, Computed) or any(tensor.buffer is each.buffer for each in self._outputs):
            tensor = te.compute(tensor.shape, lambda *at: tensor[at], "copy")
        self._outputs.append(tensor)
        return None

    def _function(self) -> PrimFunc:
        """The guards become checks, so that the analysis knows them, and the function is safe to build by itself."""
        for guard in self._trace.guards:
            require(self._outputs[0], guard, f"this function was traced for calls with `{guard}`")
        return te.create_prim_func([*self._inputs, *self._outputs, *self._scalars.values()])

    def values_for(self, leaves: Sequence[Any]) -> Values | None:
        """The sizes and scalars of a call, if this program serves it."""
        values = {var: _plain(leaves[position]) for position, var in self._scalars.items()}
        arrays = (leaf for leaf in leaves if isinstance(leaf, np.ndarray))
        for tensor, array in zip(self._inputs, arrays, strict=True):
            for length, given in zip(tensor.shape, array.shape, strict=True):
                if isinstance(length, Var):
                    values[length] = given
                elif length != given:
                    return None
        return values if all(guard(values) for guard in self._guards) else None

    def keywords(self, values: Values) -> dict[str, Any]:
        return {var.name: values[var] for var in self._scalars.values()}

    @functools.cached_property
    def kernel(self) -> Kernel | None:
        return None if self.func is None else build(self.func)


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic) else number
