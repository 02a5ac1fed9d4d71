"""The record of a schedule's primitives, which prints as a Python script."""

from __future__ import annotations

import itertools
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from aliquot.errors import ArgumentTypeError, ArgumentValueError, ScheduleError
from aliquot.ir.expr import Binary, Const, Expr, Var
from aliquot.ir.script_expressions import literal
from aliquot.ir.text import Scripted
from aliquot.ir.visit import substituter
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

    def apply_to_schedule(self, sch: Any, remove_postproc: bool = False) -> None:
        """Takes the steps on `sch`, whose function has the same blocks and loops. The flag is TVM's, and unused."""
        if not isinstance(other := getattr(sch, "trace", None), Trace):
            raise ArgumentTypeError(f"sch: got {type(sch).__name__}, expected a Schedule")
        pairs = (zip(own, other.scalars.get(name, ()), strict=False) for name, own in self.scalars.items())
        in_theirs = substituter(dict(itertools.chain.from_iterable(pairs)))
        handles: dict[object, object] = {}

        def translated(value: object) -> object:
            match value:
                case BlockHandle() | LoopHandle():
                    return handles.get(value, value)
                case IndexMap(variables, indices):
                    return _as_function(IndexMap(variables, tuple(map(in_theirs, indices))))
                case list():
                    return list(map(translated, value))
            return in_theirs(value) if isinstance(value, Expr) else value

        for step in self.steps:
            keywords = {name: translated(value) for name, value in step.keywords.items()}
            result = getattr(sch, step.primitive)(*map(translated, step.arguments), **keywords)
            old, new = (each if isinstance(each, list) else [each] for each in (step.result, result))
            if len(old) != len(new):
                raise ScheduleError(
                    "cannot apply the trace",
                    f"{step.primitive} gives {len(new)} handles, where it gave {len(old)}",
                    "apply it to a new schedule of a function with the same blocks and loops",
                )
            handles.update(zip(old, new, strict=True))


def _as_function(index_map: IndexMap) -> Callable[..., tuple[Expr, ...]]:
    def function(*indices: Expr) -> tuple[Expr, ...]:
        if len(indices) != len(index_map.variables):
            raise ArgumentValueError(f"it takes {len(index_map.variables)} indices, and the buffer has {len(indices)}")
        return index_map(indices)

    return function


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
