"""The record of a schedule's primitives, which prints as a Python script."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

from aliquot.ir.expr import Binary, Const, Expr, Var
from aliquot.ir.script_expressions import literal
from aliquot.ir.text import Scripted
from aliquot.schedule.layout import IndexMap
from aliquot.schedule.views import BlockHandle, LoopHandle


@dataclass(frozen=True, eq=False)
class Step:
    primitive: str
    arguments: tuple[object, ...]
    keywords: Mapping[str, object]
    result: object


@dataclass(frozen=True, eq=False, repr=False)
class Trace(Scripted):
    """The steps of a schedule. Its text repeats them, if run with a new schedule of the same function as `sch`."""

    scalars: Mapping[str, tuple[Var, ...]]
    """Those of each function."""
    steps: tuple[Step, ...] = ()

    def __repr__(self) -> str:
        return "\n".join(map(_Script(self.scalars).line, self.steps))

    def script(self, *, show_meta: bool = False) -> str:
        """The steps as a function, as TVM prints them."""
        return "\n".join(["def apply_trace(sch):", textwrap.indent(repr(self) or "pass", "    ")])


class _Script:
    def __init__(self, scalars: Mapping[str, tuple[Var, ...]]) -> None:
        self.names: dict[object, str] = {
            var: f"sch.mod[{literal(name)}].scalars[{at}]"
            for name, own in scalars.items()
            for at, var in enumerate(own)
        }
        self.numbers = itertools.count()

    def line(self, step: Step) -> str:
        keywords = (f"{name}={self.text(value)}" for name, value in step.keywords.items())
        call = f"sch.{step.primitive}({', '.join([*map(self.text, step.arguments), *keywords])})"
        if isinstance(step.result, list) and step.result:
            names = ", ".join(map(self.name, step.result))
            return f"({names},) = {call}" if len(step.result) == 1 else f"{names} = {call}"
        return f"{self.name(step.result)} = {call}" if step.result else call

    def name(self, handle: object) -> str:
        if handle not in self.names:
            self.names[handle] = f"{'l' if isinstance(handle, LoopHandle) else 'b'}{next(self.numbers)}"
        return self.names[handle]

    def text(self, value: object) -> str:
        match value:
            case BlockHandle(name):
                return self.names.get(value, repr(name))
            case LoopHandle() | Var():
                return self.names[value]
            case IndexMap(variables, indices):
                self.names.update((var, var.name) for var in variables)
                return f"lambda {', '.join(var.name for var in variables)}: {self.text(list(indices))}"
            case list():
                return f"[{', '.join(map(self.text, value))}]"
            case Const(number):
                return literal(number)
            case Binary("min" | "max" as op, a, b):
                return f"te.{op}({self.text(a)}, {self.text(b)})"
            case Binary(op, a, b):
                return f" {op} ".join(f"({self.text(x)})" if isinstance(x, Binary) else self.text(x) for x in (a, b))
        return str(value) if isinstance(value, Expr) else repr(value)
