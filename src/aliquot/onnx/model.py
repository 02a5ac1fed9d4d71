"""`load`, and the models that it returns."""

from __future__ import annotations

import contextlib
import importlib.util
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aliquot.codegen.llvm_targets import resolve_target
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.expr import Number
from aliquot.ir.stmt import PrimFunc
from aliquot.locks import COMPILER_LOCK, cached_property
from aliquot.onnx.context import ExampleNeededError
from aliquot.onnx.graph import Graph
from aliquot.onnx.settings import settings_of
from aliquot.onnx.tracing import Arrays, TracedGraph, trace
from aliquot.runtime.arrays import as_array, is_torch_tensor, to_torch
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.memo import Memo
from aliquot.runtime.torch_breaks import breaks_graphs
from aliquot.target import Target

if TYPE_CHECKING:
    import onnx


def load(model: str | os.PathLike[str] | bytes | onnx.ModelProto, target: str | Target = "native") -> Model:
    """Reads and checks an ONNX model. It is compiled when it is first called."""
    if importlib.util.find_spec("onnx") is None:
        raise ModuleNotFoundError("reading a model needs the onnx package: pip install 'aliquot[onnx]'", name="onnx")
    from aliquot.onnx.reading import read_graph

    resolve_target(target)
    loaded = Model(read_graph(model), target)
    with contextlib.suppress(ExampleNeededError):
        loaded.prim_func()  # A graph that makes no sense is refused now, not at its first call.
    return loaded


class Model:
    """A graph as one fused kernel, made by `load`. It may be called from many threads, and pickles."""

    def __init__(self, graph: Graph, target: str | Target) -> None:
        self._graph, self._target = graph, target
        self.input_names = tuple(each.name for each in graph.inputs)
        self.output_names = tuple(each.name for each in graph.outputs)
        self._settings = settings_of(graph)
        self._traces: list[TracedGraph] = []
        self._kernels: dict[TracedGraph, Kernel] = {}
        self._plans = Memo[tuple[Kernel, dict[str, Number]]]()

    def __repr__(self) -> str:
        inputs = ", ".join(f"{each.name}: {each}" for each in self._graph.inputs)
        return f"<Model ({inputs}) -> ({', '.join(self.output_names)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._graph, self._target)

    @breaks_graphs
    def __call__(self, /, *inputs: Any, **named: Any) -> list[Any]:
        """The outputs, in order. The inputs go in order, by keyword, or as one mapping from their names."""
        given = self._by_name(inputs, named)
        arrays = {name: as_array(value, name) for name, value in given.items()}
        key = tuple(
            (array.dtype, array.shape, array.tobytes() if name in self._settings else None)
            for name, array in arrays.items()
        )
        if (plan := self._plans.get(key)) is None:
            found, scalars = self._find_trace(arrays)
            plan = self._plans.keep(key, (self._kernel_of(found), scalars))
        kernel, scalars = plan
        results = kernel(*(array for name, array in arrays.items() if name not in self._settings), **scalars)
        outputs = list(results) if isinstance(results, tuple) else [results]
        return list(map(to_torch, outputs)) if is_torch_tensor(next(iter(given.values()), None)) else outputs

    def prim_func(self, /, *inputs: Any, **named: Any) -> PrimFunc:
        """The function that a call with these inputs runs, or without inputs the most general one."""
        return self._trace_for(inputs, named).func

    def kernel(self, /, *inputs: Any, **named: Any) -> Kernel:
        """`prim_func`, built."""
        return self._kernel_of(self._trace_for(inputs, named))

    def _by_name(self, inputs: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
        """A call's inputs by name, in the order of the graph's inputs."""
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            named, inputs = {**inputs[0], **named}, ()
        names = self.input_names
        if len(inputs) > len(names) or named.keys() != set(names[len(inputs) :]):
            got = " and ".join([f"{len(inputs)} in order"] + [f"{list(named)} by name"] * bool(named))
            raise ArgumentTypeError(f"inputs: got {got}, expected {list(names)}, each once")
        return dict(zip(names, [*inputs, *(named[name] for name in names[len(inputs) :])], strict=True))

    def _trace_for(self, inputs: Sequence[Any], named: Mapping[str, Any]) -> TracedGraph:
        if not inputs and not named:
            return self._general_trace
        given = self._by_name(inputs, named)
        return self._find_trace({name: as_array(value, name) for name, value in given.items()})[0]

    @cached_property
    def _general_trace(self) -> TracedGraph:
        with COMPILER_LOCK:
            general = trace(self._graph, self._settings, None)
        if not self._settings:  # With settings, it would shut out the faster traces that know which axes they leave.
            self._traces.append(general)
        return general

    def _find_trace(self, arrays: Arrays) -> tuple[TracedGraph, dict[str, Number]]:
        """The trace that serves a call, and the scalars to pass to its kernel."""
        self._check_inputs(arrays)
        for known in self._traces:
            if (values := known.values_for(arrays)) is not None:
                break
        else:
            with COMPILER_LOCK:
                known = trace(self._graph, self._settings, arrays)
            values = known.values_for(arrays)
            assert values is not None, "a trace does not serve its own example"
            self._traces.append(known)
        return known, {var.name: values[var] for var in known.func.scalars}

    def _check_inputs(self, arrays: Arrays) -> None:
        symbols: dict[str, int] = {}
        for declared in self._graph.inputs:
            name, array = declared.name, arrays[declared.name]
            if array.dtype != declared.dtype.numpy:
                raise ArgumentTypeError(f"{name}: got the dtype {array.dtype}, expected {declared}")
            got = f"{name}: got the shape {list(array.shape)}"
            if array.ndim != len(declared.shape):
                raise ArgumentValueError(f"{got}, expected {declared}")
            if array.size == 0 and name not in self._settings:
                raise ArgumentValueError(f"{got}, expected at least one element")
            for expected, length in zip(declared.shape, array.shape, strict=True):
                if isinstance(expected, int) and expected != length:
                    raise ArgumentValueError(f"{got}, expected {declared}")
                if isinstance(expected, str) and symbols.setdefault(expected, length) != length:
                    raise ArgumentValueError(f"{got}, expected {declared} with {expected} = {symbols[expected]}")

    def _kernel_of(self, found: TracedGraph) -> Kernel:
        if found not in self._kernels:
            self._kernels.setdefault(found, Kernel(found.func, self._target))
        return self._kernels[found]
