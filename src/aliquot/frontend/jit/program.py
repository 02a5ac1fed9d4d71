"""Running a user's function over stand-ins, and what comes of it: a kernel, and the calls that it serves."""

from __future__ import annotations

import hashlib
import pickle
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from aliquot import te
from aliquot.compiler.formulas import Formula, Values, compile_formula
from aliquot.errors import AliquotError, ArgumentTypeError
from aliquot.frontend.jit.arguments import scalar_type
from aliquot.frontend.jit.array import OVERLOADS, Array
from aliquot.frontend.jit.operands import as_tensor, require_not_overwritten
from aliquot.frontend.jit.patterns import Pattern, Patterns
from aliquot.frontend.jit.scalar import Scalar
from aliquot.frontend.jit.tracer import Tracer
from aliquot.frontend.jit.trees import flatten
from aliquot.ir.dtype import INDEX, DType, as_dtype
from aliquot.ir.expr import Expr, Var
from aliquot.ir.names import claim_name
from aliquot.ir.ops import as_index
from aliquot.ir.stmt import PrimFunc
from aliquot.locks import COMPILER_LOCK, cached_property
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.log import Origin
from aliquot.runtime.recipes import build_recipe
from aliquot.runtime.rehearsal import in_earnest
from aliquot.te.create import upstream_stages
from aliquot.te.tensor import Computed, require

Run: TypeAlias = Callable[[list[Any]], Any]
"""Calls a user's function on stand-ins for the leaves of a call."""

_STAND_INS = (
    "aq.jit was running this function on stand-ins for arrays and numbers, which only NumPy and Aliquot can work on. "
    "Call any other library outside it."
)


def trace(
    run: Run, leaves: Sequence[Any], names: Sequence[str], patterns: Patterns, needed: Patterns, origin: Origin
) -> Program:
    """A program for the calls that fit `patterns`; or, if so much cannot be symbolic, for those that fit `needed`.

    What other processes saw, and our own `int`, must not break a function that can be traced without them.
    """
    tracer = Tracer(OVERLOADS, converts=True)
    try:
        return Program(tracer, run, leaves, names, patterns, origin)
    except Exception:
        if patterns == needed and not tracer.has_converted:
            raise
    return Program(Tracer(OVERLOADS), run, leaves, names, needed, origin)


class Program:
    """One trace of a function. Its arguments are the leaves of a call: arrays, numbers and constants."""

    def __init__(
        self, tracer: Tracer, run: Run, leaves: Sequence[Any], names: Sequence[str], patterns: Patterns, origin: Origin
    ) -> None:
        self.patterns, self._origin = patterns, origin
        self._tracer = tracer
        self._inputs: list[te.Tensor] = []
        self._scalars: dict[int, Var] = {}
        """The variables of the scalar arguments, by their positions among the leaves."""
        self._names: set[str] = set()
        self.outputs: list[te.Tensor] = []
        results: list[Any] = []
        with tracer.running(), in_earnest():
            stand_ins = list(map(self._stand_in, range(len(leaves)), leaves, names, patterns))
            try:
                self.structure = flatten(run(stand_ins), results)
            except Exception as error:
                if not isinstance(error, AliquotError):
                    error.add_note(_STAND_INS)
                raise
            require_not_overwritten()
            self.results = list(map(self._result, results))
            """For each leaf of the result, None if the kernel fills it, and else how to find it from the values."""
        self.pinned = tracer.pinned
        self._shapes = [list(map(compile_formula, output.buffer.shape)) for output in self.outputs]
        # As checks the guards are known to the analysis, and they make the function safe to build by itself.
        for guard in tracer.guards.conditions if self.outputs else ():
            require(self.outputs[0], guard, f"this function was traced for calls with `{guard}`")

    def _stand_in(self, position: int, leaf: Any, name: str, pattern: Pattern) -> Any:
        if isinstance(leaf, np.ndarray):
            axes = enumerate(zip(pattern, leaf.shape, strict=True))
            shape = [fixed or self._variable(f"{name}_n{dim}", INDEX, length) for dim, (fixed, length) in axes]
            element_type = as_dtype(leaf.dtype, f"the dtype of {name}")
            self._inputs.append(te.placeholder(shape, element_type, claim_name(name, self._names)))
            return Array.argument(self._inputs[-1])
        if (dtype := scalar_type(leaf)) is None:
            return leaf
        var = self._scalars[position] = self._variable(name, dtype, _plain(leaf))
        return Scalar(var if dtype.is_float else as_index(var), type(leaf))

    def _variable(self, name: str, dtype: DType, value: Any) -> Var:
        var = Var(claim_name(name, self._names), dtype, "size" if dtype is INDEX else "scalar")
        self._tracer.values[var] = value
        return var

    def _result(self, value: Any) -> Formula | None:
        if isinstance(value, Scalar):
            formula, kind = compile_formula(value.expr), value.kind
            return lambda values: kind(formula(values))
        if not isinstance(value, Array | te.Tensor):
            return _constant_result(value)
        tensor = as_tensor(value)
        is_taken = not isinstance(tensor.buffer, Computed) or any(tensor.buffer is each.buffer for each in self.outputs)
        self.outputs.append(te.compute(tensor.shape, lambda *at: tensor[at], "copy") if is_taken else tensor)
        return None

    def values_for(self, leaves: Sequence[Any]) -> Values | None:
        """The sizes and scalars of a call, if this program serves it."""
        values = self._values(leaves)
        return values if values is not None and self._tracer.guards.admit(values) else None

    def failed_guard(self, leaves: Sequence[Any]) -> Expr | None:
        values, guards = self._values(leaves), self._tracer.guards
        return None if values is None or (failed := guards.first_failed(values)) is None else guards.conditions[failed]

    def _values(self, leaves: Sequence[Any]) -> Values | None:
        values = {var: _plain(leaves[position]) for position, var in self._scalars.items()}
        arrays = (leaf for leaf in leaves if isinstance(leaf, np.ndarray))
        for tensor, array in zip(self._inputs, arrays, strict=True):
            for length, given in zip(tensor.shape, array.shape, strict=True):
                if isinstance(length, Var):
                    values[length] = given
                elif length != given:
                    return None
        return values

    def keywords(self, values: Values) -> dict[str, Any]:
        return {var.name: values[var] for var in self._scalars.values()}

    def output_shapes(self, values: Values) -> list[tuple[int, ...]]:
        return [tuple([length(values) for length in shape]) for shape in self._shapes]

    def prim_func(self) -> PrimFunc:
        return te.create_prim_func([*self._inputs, *self.outputs, *self._scalars.values()])

    @cached_property
    def kernel(self) -> Kernel:
        """The kernel, found on disk by its stages, as proving their reads in bounds costs more than tracing them."""
        outputs = [output.buffer for output in self.outputs]
        graph = upstream_stages(outputs), [each.buffer for each in self._inputs], outputs, [*self._scalars.values()]
        with COMPILER_LOCK:
            return build_recipe(
                hashlib.sha256(pickle.dumps(graph, protocol=5)).hexdigest(), self.prim_func, self._origin
            )


def _constant_result(value: object) -> Formula:
    if isinstance(value, np.ndarray):
        constant = value.copy()
        return lambda values: constant.copy()
    if value is None or isinstance(value, str | bytes | int | float | np.generic | np.dtype):
        return lambda values: value
    raise ArgumentTypeError(
        f"the jitted function returned a {type(value).__name__}, expected arrays, numbers, strings or None, "
        "or tuples, lists and dicts of them"
    )


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, np.generic) else number
