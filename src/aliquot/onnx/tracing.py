"""Writing a whole graph as one function."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from aliquot import te
from aliquot.compiler.formulas import compile_formula
from aliquot.compiler.guards import Guards
from aliquot.errors import AliquotError, ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import INDEX, MAX_SIZE, DType
from aliquot.ir.evaluate import Array
from aliquot.ir.expr import Expr, Number, Var
from aliquot.ir.ops import const
from aliquot.ir.stmt import Check, PrimFunc
from aliquot.onnx.context import ExampleNeededError, NodeContext, RunTimeScale, Sizes, identifier
from aliquot.onnx.folding import MOST_ITEMS, ShapeFolder, tensor_of
from aliquot.onnx.graph import Graph, Input, Node
from aliquot.onnx.operators import OPERATORS
from aliquot.te import Tensor
from aliquot.te.tensor import Computed, constant

Arrays: TypeAlias = Mapping[str, Array]
"""The inputs of one call, by name."""


@dataclass(frozen=True, eq=False)
class TracedGraph:
    """A function, and what a call must be like to use it. It takes the inputs that are not settings."""

    func: PrimFunc
    lengths: Mapping[Var, tuple[str, int]]
    """The input and the axis that each variable is read from."""
    settings: Mapping[str, tuple[tuple[int, ...], Sequence[Expr]]]
    """The shape and the elements of each setting. An element is a variable, or the constant that it must be."""
    scales: Sequence[RunTimeScale]
    guards: Guards
    checks: Sequence[Check]
    """What the graph demands of a call.

    The function checks it too, but would first blame a shape, and name a stage in place of the node.
    """

    def values_for(self, arrays: Arrays) -> dict[Var, Number] | None:
        """The value of each variable, or None if the call needs another trace."""
        values: dict[Var, Number] = {var: arrays[name].shape[axis] for var, (name, axis) in self.lengths.items()}
        for name, (shape, items) in self.settings.items():
            if arrays[name].shape != shape:
                return None
            for item, number in zip(items, arrays[name].ravel().tolist(), strict=True):
                if isinstance(item, Var) and _can_vary(number):
                    values[item] = number
                elif isinstance(item, Var) or int(item) != number:
                    return None
        for scale in self.scales:
            values |= scale.terms(values)
        if not self.guards.admit(values):
            return None
        for check in self.checks:
            if not compile_formula(check.condition)(values):
                used = [f"{var.name} = {value}" for var, value in values.items() if var in check.condition.variables]
                raise ArgumentValueError(f"{check.message} (here {', '.join(used)})")
        return values


def _can_vary(number: Number) -> bool:
    """Whether a setting's element may become a variable: any float, or an integer that is a valid size.

    The other integers, 0 and -1 above all, mean something of their own to most operators.
    """
    return isinstance(number, float) or 1 <= number <= MAX_SIZE


def trace(graph: Graph, settings: frozenset[str], example: Arrays | None) -> TracedGraph:
    tracer = _Tracer(graph, example)
    for each in graph.inputs:
        if each.name in settings:
            tracer.add_setting(each)
        else:
            tracer.add_array(each)
    try:
        for node in _needed(graph):
            tracer.add_node(node)
        return tracer.finish()
    except AliquotError as error:
        if example is None and tracer.has_guessed and not isinstance(error, ExampleNeededError):
            raise ExampleNeededError(f"{error}; if some calls avoid that, give one as example inputs") from None
        raise


def _named(checks: Sequence[Check], node: Node) -> list[Check]:
    return [Check(check.condition, f"{node}: {check.message}") for check in checks]


def _needed(graph: Graph) -> list[Node]:
    names, nodes = {output.name for output in graph.outputs}, []
    for node in reversed(graph.nodes):
        if not names.isdisjoint(filter(None, node.outputs)):
            names.update(node.inputs)
            nodes.append(node)
    return nodes[::-1]


class _Tracer:
    def __init__(self, graph: Graph, example: Arrays | None) -> None:
        self._graph, self._example = graph, example
        self._output_names = {output.name for output in graph.outputs}
        self._sizes = Sizes(None if example is None else {})
        self._folder = ShapeFolder(self._sizes)
        self._tensors: dict[str, Tensor | None] = {"": None}
        """The tensors by name. None stands for one with no elements, and for an optional input that is left out."""
        self._placeholders: list[Tensor] = []
        self._named_lengths: dict[str, Var] = {}
        self._lengths: dict[Var, tuple[str, int]] = {}
        self._settings: dict[str, tuple[tuple[int, ...], Sequence[Expr]]] = {}

    @property
    def has_guessed(self) -> bool:
        """Whether it took the general case of a question, or an integer setting for positive."""
        return self._sizes.has_guessed or any(var.dtype is INDEX for var in self._sizes.given)

    def add_array(self, declared: Input) -> None:
        shape = [
            n if isinstance(n, int) else self._length(declared.name, axis, n) for axis, n in enumerate(declared.shape)
        ]
        self._placeholders.append(te.placeholder(shape, declared.dtype, identifier(declared.name)))
        self._tensors[declared.name] = self._placeholders[-1]

    def _length(self, name: str, axis: int, symbol: str | None) -> Var:
        if symbol in self._named_lengths:
            return self._named_lengths[symbol]
        var = self._sizes.variable(symbol or f"{name}_length_{axis}")
        self._lengths[var] = name, axis
        if symbol is not None:
            self._named_lengths[symbol] = var
        if self._example is not None and self._sizes.example is not None:
            self._sizes.example[var] = self._example[name].shape[axis]
        return var

    def add_setting(self, declared: Input) -> None:
        name, dtype = declared.name, declared.dtype
        if self._example is not None:
            array = self._example[name]
        elif 0 in declared.shape:
            array = np.ones(0, dtype.numpy)
        elif len(lengths := [length for length in declared.shape if isinstance(length, int)]) == len(declared.shape):
            array = np.ones(lengths, dtype.numpy)
        else:
            raise ExampleNeededError(f"{name}: its length is known only in a call; give example inputs")
        if array.size > MOST_ITEMS:
            raise ArgumentValueError(
                f"{name}: got {array.size} numbers, expected at most {MOST_ITEMS}: it sets a shape"
            )
        items = [self._item(f"{name}_{place}", number, dtype) for place, number in enumerate(array.ravel().tolist())]
        self._settings[name] = array.shape, items
        self._tensors[name] = tensor_of(items, array.shape, dtype, identifier(name)) if items else None

    def _item(self, name: str, number: Number, dtype: DType) -> Expr:
        if not _can_vary(number):
            return const(number, dtype)
        var = self._sizes.variable(name, dtype if dtype.is_float else INDEX)
        self._sizes.given.add(var)
        if self._sizes.example is not None:
            self._sizes.example[var] = number
        return var

    def _tensor(self, name: str) -> Tensor | None:
        if name not in self._tensors and name in self._graph.constants:
            array = self._graph.constants[name]
            self._tensors[name] = constant(array, identifier(name)) if array.size else None
        if name not in self._tensors:
            raise ArgumentValueError(f"{name!r} is an optional output that Aliquot does not compute")
        return self._tensors[name]

    def add_node(self, node: Node) -> None:
        checks, earlier = self._sizes.checks, len(self._sizes.checks)
        try:
            operands = [self._tensor(name) for name in node.inputs]
            types = tuple(None if each is None else each.dtype for each in operands)
            _check_types(node, types)
            context = NodeContext(self._sizes, node.version, types, len(node.outputs))
            with self._sizes.answering():
                results = OPERATORS[node.operator].apply(context, self._folder, operands, node.attributes)
        except AliquotError as error:
            raise type(error)(f"{node}: " + str(error).removeprefix(f"{node.operator.lower()}: ")) from None
        checks[earlier:] = _named(checks[earlier:], node)
        for name, result in zip(node.outputs, results, strict=False):
            if result is not None and result not in operands and isinstance(result.buffer, Computed):
                result.buffer.stage.requirements[:] = _named(result.buffer.stage.requirements, node)
            if result is not None and result not in operands and name in self._output_names:
                result = _renamed(result, identifier(name))
            if name:
                self._tensors[name] = result

    def finish(self) -> TracedGraph:
        outputs: list[Tensor] = []
        for declared in self._graph.outputs:
            outputs.append(self._output(declared.name, declared.dtype, outputs))
        sizes = self._sizes
        assert isinstance(outputs[0].buffer, Computed)
        outputs[0].buffer.stage.requirements.extend(sizes.checks)
        checked = {var for check in sizes.checks for var in check.condition.variables}
        variables = sorted(checked.union(self._lengths), key=lambda var: var.serial)
        func = te.create_prim_func([*self._placeholders, *outputs, *variables])
        return TracedGraph(func, self._lengths, self._settings, sizes.scales, sizes, sizes.checks)

    def _output(self, name: str, dtype: DType, earlier: Sequence[Tensor]) -> Tensor:
        tensor = self._tensor(name)
        if tensor is None:
            raise ArgumentValueError(f"the output {name!r} has no elements, expected at least one")
        if dtype is not tensor.dtype:
            raise ArgumentTypeError(f"the output {name!r} is declared as {dtype}, but comes to {tensor.dtype}")
        if isinstance(tensor.buffer, Computed) and tensor not in earlier:
            return tensor
        return te.compute(tensor.shape, lambda *at: tensor[at], identifier(name))


def _renamed(tensor: Tensor, name: str) -> Tensor:
    """`tensor`, which nothing reads yet, renamed so that the kernel's parameters are named as the graph's outputs."""
    if not isinstance(tensor.buffer, Computed):
        return tensor
    stage = replace(tensor.buffer.stage, outputs=[])
    stage.outputs.append(replace(tensor.buffer, name=name, stage=stage))
    return Tensor(stage.outputs[0])


def _check_types(node: Node, types: Sequence[DType | None]) -> None:
    bound: dict[str, DType] = {}
    for name, dtype, rule in zip(node.inputs, types, node.type_rules, strict=True):
        if dtype is not None:
            allowed = (bound[rule.parameter],) if rule.parameter in bound else rule.allowed
            if dtype not in allowed:
                raise ArgumentTypeError(f"{name!r} is {dtype}, expected {' or '.join(allowed)}")
            bound[rule.parameter] = dtype
