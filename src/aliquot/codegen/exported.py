"""The functions that an exported object offers to C, and the dispatcher behind them.

    name            dense arrays; works out their strides and calls name_strided
    name_strided    checks the sizes, and calls the variant that suits them
    name_shape      the shape of an array, from the sizes

Behind them may be several functions with one signature, such as the traces of a NumPy function for wide and for tall
images. They are tried in order until one passes its checks. Every other symbol is internal, and no name but `name`
comes from a user.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from aliquot.codegen import abi
from aliquot.codegen.builder import Builder
from aliquot.codegen.expressions import Emitter
from aliquot.codegen.function import define_function
from aliquot.codegen.isa import instruction_set
from aliquot.codegen.statements import RUNNER
from aliquot.codegen.values import Module, Value, literal
from aliquot.ir.dtype import BOOL, MAX_SIZE
from aliquot.ir.expr import Expr, Var
from aliquot.ir.ops import all_of, cast
from aliquot.ir.stmt import PrimFunc
from aliquot.target import Target

_NO_KEEPER = Value("null", "ptr")


@dataclass(frozen=True, eq=False)
class Interface:
    """A function as C sees it."""

    func: PrimFunc
    derived: Mapping[Var, Expr] = field(default_factory=dict)
    """Those of `func.scalars` that the caller does not pass, as formulas in those that it does."""

    @property
    def scalars(self) -> list[Var]:
        """What the caller passes: the sizes, then the others."""
        used = (self.derived[var].variables if var in self.derived else [var] for var in self.func.scalars)
        passed = dict.fromkeys(var for each in used for var in sorted(each, key=lambda var: var.serial))
        return sorted(passed, key=lambda var: var.kind != "size")


class Choice(NamedTuple):
    lowered: PrimFunc
    suits: Expr
    """The sizes that it was scheduled for. It is right for all that meet `lowered.assumptions`."""


def emit_exported(name: str, functions: Mapping[Interface, Sequence[Choice]], target: Target) -> str:
    module = Module()
    prefixes = [f"aq.function.{number}" for number in range(len(functions))]
    for prefix, (interface, choices) in zip(prefixes, functions.items(), strict=True):
        for number, choice in enumerate(choices):
            define_function(module, choice.lowered, target, f"internal i32 @{prefix}.variant.{number}", " noinline")
        signatures = {
            suffix: define(_Entry(module, prefix, interface, choices, target))
            for suffix, define in (("", _Entry.dense), ("_strided", _Entry.strided), ("_shape", _Entry.shape))
        }
    for suffix, arguments in signatures.items():
        _define_first_to_pass(Builder(module), name + suffix, [prefix + suffix for prefix in prefixes], arguments)
    return str(module)


def _define_first_to_pass(b: Builder, name: str, callees: Sequence[str], arguments: Sequence[Value]) -> None:
    """If each fails a check, the result is the first one's."""
    results = []
    for callee in callees:
        results.append(b.call(callee, "i32", 0, *arguments))
        with b.returning_if(b.compare("slt", results[-1], abi.FAILED_CHECK)) as give:
            give(results[-1])
    b.line(f"ret {results[0]}")
    b.finish(f"i32 @{name}({', '.join(map(str, arguments))}) nounwind")


class _Entry:
    """Writes one of the three for one function. Each method returns the arguments of what it wrote."""

    def __init__(
        self, module: Module, prefix: str, interface: Interface, choices: Sequence[Choice], target: Target
    ) -> None:
        self.prefix = prefix
        self.interface, self.params, self.choices = interface, interface.func.params, choices
        self.b = Builder(module)
        self.emit = Emitter(self.b, instruction_set(self.b, target), {}, {})
        self.pointers = [Value(f"%array{number}", "ptr") for number in range(len(self.params))]
        self.scalars = [Value(f"%scalar{n}", abi.scalar_type(var.dtype)) for n, var in enumerate(interface.scalars)]

    def dense(self) -> list[Value]:
        strides = []
        for shape in self._checked_shapes():
            reversed_strides = itertools.accumulate(reversed(shape[1:]), lambda a, b: self.b.op("mul", a, b))
            strides += list(reversed_strides)[::-1]
        result = self.b.call(f"{self.prefix}_strided", "i32", 0, *self.pointers, *strides, *self.scalars, RUNNER)
        self.b.line(f"ret {result}")
        return self._finish("", [*self.pointers, *self.scalars, RUNNER])

    def strided(self) -> list[Value]:
        b = self.b
        strides = [Value(f"%stride{n}", "i64") for n in range(abi.stride_count(self.params))]
        self._checked_shapes()
        for pointer in self.pointers:
            self._require_pointer(pointer)
        arguments = [
            *self.pointers,
            *strides,
            *map(self.emit.to_memory, self.interface.func.scalars),
            _NO_KEEPER,
            RUNNER,
        ]
        # Sizes that no variant was scheduled for go to the first that is right for them.
        best = [(number, choice.suits) for number, choice in enumerate(self.choices)]
        able = [(number, all_of(choice.lowered.assumptions)) for number, choice in enumerate(self.choices)]
        for number, condition in best + able:
            with b.returning_if(self.emit(condition)) as give:
                give(b.call(f"{self.prefix}.variant.{number}", "i32", 0, *arguments))
        b.line(f"ret i32 {abi.BAD_SIZE}")
        return self._finish("_strided", [*self.pointers, *strides, *self.scalars, RUNNER])

    def shape(self) -> list[Value]:
        b, position, lengths = self.b, Value("%position", "i32"), Value("%lengths", "ptr")
        shapes = self._checked_shapes()
        self._require_pointer(lengths)
        for number, shape in enumerate(shapes):
            with b.returning_if(b.compare("eq", position, number)) as give:
                for dimension, length in enumerate(shape):
                    b.store(length, b.offset(lengths, dimension, "i64"))
                give(literal(abi.OK, "i32"))
        b.line(f"ret i32 {abi.BAD_SIZE}")
        return self._finish("_shape", [position, *self.scalars, lengths])

    def _checked_shapes(self) -> list[list[Value]]:
        """Defines every scalar, and returns from the function unless the sizes are good."""
        for var, value in zip(self.interface.scalars, self.scalars, strict=True):
            self._define(var, self.b.compare("ne", value, 0) if var.dtype is BOOL else value)
        for var, formula in self.interface.derived.items():
            self._define(var, self.emit(cast(formula, var.dtype)))
        # The variants repeat these. They come first here too, as they rule out overflow in all that follows.
        checks = itertools.takewhile(lambda check: check.condition.is_static, self.choices[0].lowered.checks)
        for position, check in enumerate(checks):
            self.b.return_unless(self.emit(check.condition), abi.FAILED_CHECK + position)
        return [[self._size(self.emit(length)) for length in param.shape] for param in self.params]

    def _define(self, var: Var, value: Value) -> None:
        self.emit.known[var] = self._size(value) if var.kind == "size" else value

    def _size(self, value: Value) -> Value:
        self.b.return_unless(self.b.compare("ult", self.b.op("sub", value, 1), MAX_SIZE), abi.BAD_SIZE)
        return value

    def _require_pointer(self, pointer: Value) -> None:
        self.b.return_unless(self.b.compare("ne", pointer, Value("null", "ptr")), abi.NULL_POINTER)

    def _finish(self, suffix: str, arguments: list[Value]) -> list[Value]:
        self.b.finish(f"internal i32 @{self.prefix}{suffix}({', '.join(map(str, arguments))}) nounwind")
        return arguments
