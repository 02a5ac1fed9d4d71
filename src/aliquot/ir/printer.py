"""The IR as text, in the notation of TVM's `primfn`.

A function's text is part of its kernel's cache key. So it shows everything that shapes the code, and nothing
that differs between processes. A number with no suffix is an INDEX, and loop variables are said to be int32.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.expr import (
    TRUE,
    Binary,
    Buffer,
    Call,
    Cast,
    Compare,
    Const,
    Expr,
    Load,
    Reduce,
    Reinterpret,
    Select,
    Unary,
    Var,
)
from aliquot.ir.names import claim_name
from aliquot.ir.stmt import Block, For, If, Let, PrimFunc, Seq, Stmt, Store
from aliquot.ir.visit import reads_of, walk

# Python's order, loosest first.
_COMPARISON, _PREFIX, _ATOM = 1, 8, 9
_PRECEDENCE = {"|": 2, "^": 3, "&": 4, "<<": 5, ">>": 5, "+": 6, "-": 6, "*": 7, "/": 7, "//": 7, "%": 7}
_LONGEST_REPEAT = 80
"""A shared node with longer text is written once and named, which keeps the output linear in the graph's size."""


def format_expr(expr: Expr) -> str:
    formula = _Formula(_Names(), (expr,))
    return formula(expr) + (f" where {'; '.join(formula.abbreviations)}" if formula.abbreviations else "")


def format_stmt(stmt: Stmt) -> str:
    printer = _Printer()
    printer.statement(stmt)
    return "\n".join(printer.lines)


def format_function(func: PrimFunc) -> str:
    printer = _Printer()
    printer.function(func)
    return "\n".join(printer.lines)


class _Names:
    """Gives each variable and buffer a name that nothing else in scope has."""

    def __init__(self) -> None:
        self.given: dict[Var | Buffer, str] = {}
        self.taken = {"True", "False"}

    def __call__(self, thing: Var | Buffer) -> str:
        if thing not in self.given:
            self.given[thing] = self.claim(thing.name)
        return self.given[thing]

    def claim(self, wanted: str) -> str:
        return claim_name(re.sub(r"\W|^(?=\d)|^$", "_", wanted), self.taken)

    @contextlib.contextmanager
    def binding(self, variables: Iterable[Var]) -> Iterator[None]:
        new = [var for var in dict.fromkeys(variables) if var not in self.given]
        for var in new:
            self(var)
        yield
        self.taken.difference_update([self.given.pop(var) for var in new])


class _Formula:
    """The text of the expressions on one line, and the abbreviations that it uses."""

    def __init__(self, names: _Names, roots: tuple[Expr, ...]) -> None:
        self.names = names
        self.abbreviations: list[str] = []
        self.texts: dict[Expr, tuple[str, int]] = {}
        nodes = walk(*roots)
        uses = Counter(child for node in nodes for child in node.children())
        uses.update(roots)
        for node in nodes:
            if isinstance(node, Load):
                names(node.buffer)
        bound = [var for node in nodes for var in node._bound_variables()]
        with names.binding(bound):
            for node in nodes:
                text, precedence = self._spell(node)
                if uses[node] > 1 and len(text) > _LONGEST_REPEAT and not isinstance(node, Var):
                    name = f"%{len(self.abbreviations)}"
                    self.abbreviations.append(f"{name} = {text}")
                    text, precedence = name, _ATOM
                self.texts[node] = text, precedence

    def __call__(self, value: Any, at_least: int = 0) -> str:
        """An expression, in parentheses if it binds more loosely than `at_least`, or any other field of a node."""
        if isinstance(value, Expr):
            text, precedence = self.texts[value]
            return text if precedence >= at_least else f"({text})"
        if isinstance(value, tuple):
            return f"[{self.listed(value)}]"
        return self.names(value) if isinstance(value, Buffer) else str(value)

    def listed(self, values: Iterable[Any]) -> str:
        return ", ".join(map(self, values))

    def _spell(self, expr: Expr) -> tuple[str, int]:
        match expr:
            case Var():
                return self.names(expr), _ATOM
            case Const():
                text = _format_constant(expr)
                return text, _PREFIX if text.startswith("-") else _ATOM
            case Binary(op, a, b) if op in _PRECEDENCE:
                level = _PRECEDENCE[op]
                return f"{self(a, level)} {op} {self(b, level + 1)}", level
            case Compare(op, a, b):
                return f"{self(a, _COMPARISON + 1)} {op} {self(b, _COMPARISON + 1)}", _COMPARISON
            case Unary("neg" | "~" as op, a):
                operand = f"({self(a)})" if isinstance(a, Const) else self(a, _ATOM)
                return ("-" if op == "neg" else "~") + operand, _PREFIX
            case Load(buffer, indices) if type(expr) is Load:
                return f"{self(buffer)}[{self.listed(indices)}]", _ATOM
            case Reduce(axes, extents, accumulators, inits, updates, pick):
                loops = (f"{self(axis)} in 0:{self(extent)}" for axis, extent in zip(axes, extents, strict=True))
                states = zip(accumulators, inits, updates, strict=True)
                steps = (f"{self(state)} = {self(init)} then {self(update)}" for state, init, update in states)
                picked = f"[{pick}]" if len(accumulators) > 1 else ""
                return f"reduce({', '.join(loops)}; {', '.join(steps)}){picked}", _ATOM
            case Binary(function, a, b):
                return f"{function}({self(a)}, {self(b)})", _ATOM
            case Unary(function, a):
                return f"{function}({self(a)})", _ATOM
            case Call(function, arguments):
                return f"{function}({self.listed(arguments)})", _ATOM
            case Cast() | Reinterpret() | Select():
                return f"{type(expr).__name__.lower()}({self.listed(expr.fields)})", _ATOM
        return f"{type(expr).__name__}({self.listed(expr.fields)})", _ATOM


def _format_constant(constant: Const) -> str:
    value, dtype = constant.value, constant.dtype
    if dtype in (BOOL, INDEX):
        return str(bool(value) if dtype is BOOL else value)
    if dtype.is_float:
        if not math.isfinite(value):
            return f'{dtype}("{value}")'
        # The shortest digits that give this value back in its own type.
        short = float(str(dtype.numpy.type(value)))
        value = short if float(dtype.numpy.type(short)) == value else value
    return f"{value!r}{dtype.numpy.kind}{dtype.bits}"


def _flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for each in value:
            yield from _flatten(each)
    else:
        yield value


class _Printer:
    def __init__(self) -> None:
        self.names = _Names()
        self.lines: list[str] = []
        self.depth = 0

    def line(self, text: str) -> None:
        self.lines.append("  " * self.depth + text)

    def formula_line(self, exprs: Iterable[Expr], spell: Callable[[_Formula], str]) -> None:
        formula = _Formula(self.names, tuple(exprs))
        self.line(spell(formula))
        for abbreviation in formula.abbreviations:
            self.line(f"  where {abbreviation}")

    @contextlib.contextmanager
    def indented(self, closing: str = "}") -> Iterator[None]:
        self.depth += 1
        yield
        self.depth -= 1
        self.line(closing)

    def function(self, func: PrimFunc) -> None:
        declared: tuple[Buffer | Var, ...] = (*func.params, *func.scalars, *func.buffers)
        for thing in declared:
            self.names(thing)
        handles = [f"var_{self.names(param)}" for param in func.params]
        scalars = [f"{self.names(var)}: {'size' if var.kind == 'size' else var.dtype}" for var in func.scalars]
        self.line(f"primfn({', '.join([f'{handle}: handle' for handle in handles] + scalars)}) -> ()")
        with self.indented():
            scheduled = ', "scheduled": True' if func.scheduled else ""
            self.line(f'attr = {{"global_symbol": "main", "tir.noalias": True{scheduled}}}')
            declarations = (f"{self.names(param)}: {self._declaration(param)}" for param in func.params)
            self.line("buffers = {" + ",\n             ".join(declarations) + "}")
            pairs = (f"{handle}: {self.names(param)}" for handle, param in zip(handles, func.params, strict=True))
            self.line(f"buffer_map = {{{', '.join(pairs)}}} {{")
            constants_at = len(self.lines)
            self._root_block(func)
            # Constants are declared nowhere, so they are known only once everything that reads them is printed.
            constants = [each for each in self.names.given if isinstance(each, Buffer) and each.data is not None]
            self.lines[constants_at:constants_at] = [
                f"  {self.names(each)} = constant({self._declaration(each)})" for each in constants
            ]

    def _root_block(self, func: PrimFunc) -> None:
        for assumption in func.assumptions:
            self._call_line("assume", assumption)
        for check in func.checks:
            self._call_line("assert", check.condition, json.dumps(check.message, ensure_ascii=False))
        self.line('block([], "root") {')
        with self.indented():
            self.line("tir.reads([])")
            self.line("tir.writes([])")
            for buffer in func.buffers:
                notes = ", private=True" * (buffer in func.private) + ", zeroed=True" * (buffer in func.zeroed)
                self.line(f"{self.names(buffer)} = alloc_buffer({self._declaration(buffer)}{notes})")
            self.statement(func.body)

    def _declaration(self, buffer: Buffer) -> str:
        shape = _Formula(self.names, buffer.shape)
        parts = [f"{self.names(buffer)}_1: Pointer({buffer.scope} {buffer.dtype})", buffer.dtype, shape(buffer.shape)]
        parts += ["[]", *(f"where {abbreviation}" for abbreviation in shape.abbreviations)]
        if buffer.value_range is not None:
            parts.append(f"values=[{buffer.value_range[0]}, {buffer.value_range[1]}]")
        if buffer.data is not None:
            parts.append(f'sha256="{hashlib.sha256(buffer.data.tobytes()).hexdigest()[:32]}"')
        return f"Buffer({', '.join(parts)})"

    def _call_line(self, function: str, *arguments: Any, ending: str = "") -> None:
        exprs = (each for each in _flatten(arguments) if isinstance(each, Expr))
        self.formula_line(exprs, lambda text: f"{function}({text.listed(arguments)}){ending}")

    def statement(self, stmt: Stmt) -> None:
        match stmt:
            case Seq(body):
                for each in body:
                    self.statement(each)
            case Store(targets, values):
                self.formula_line(targets + values, lambda text: f"{text.listed(targets)} = {text.listed(values)}")
            case If(condition, body, otherwise):
                self._call_line("if ", condition, ending=" {")
                with self.indented("}" if otherwise is None else "} else {"):
                    self.statement(body)
                if otherwise is not None:
                    with self.indented():
                        self.statement(otherwise)
            case Let(var, value, body):
                with self.names.binding([var]):
                    self.formula_line([value], lambda text: f"let {self.names(var)} = {text(value)} {{")
                    with self.indented():
                        self.statement(body)
            case For(var, extent, body, kind, ordered):
                notes = f' "{kind}"' * (kind != "serial") + ' "ordered"' * ordered
                with self.names.binding([var]):
                    self._call_line("for ", f"{self.names(var)}: int32", 0, extent, ending=f"{notes} {{")
                    with self.indented():
                        self.statement(body)
            case Block():
                with self.names.binding(axis.var for axis in stmt.axes):
                    self._block(stmt)
            case _:
                self._other_statement(stmt)

    def _block(self, block: Block) -> None:
        def header(text: _Formula) -> str:
            domain = (f"tir.reduce_axis(0, {text(a.extent)})" if a.reduces else text(a.extent) for a in block.axes)
            variables = ", ".join(self.names(axis.var) for axis in block.axes)
            return f"block([{', '.join(domain)}], {json.dumps(block.name, ensure_ascii=False)}) as [{variables}] {{"

        self.formula_line((axis.extent for axis in block.axes), header)
        with self.indented():
            for axis, binding in zip(block.axes, block.bindings, strict=False):
                self._call_line("bind", axis.var, binding)
            if block.predicate is not TRUE:
                self._call_line("tir.where", block.predicate)
            self._accesses("tir.reads", reads_of(block), block)
            self._accesses("tir.writes", block.body.targets, block)
            if block.region is not None:
                self._call_line("tir.region", *((s.start, s.count, s.capacity, s.group) for s in block.region))
            if block.rolling_axis is not None:
                self.line(f'tir.attrs({{"rolling_axis": {block.rolling_axis}}})')
            if block.init is not None:
                self.line("with init() {")
                with self.indented():
                    self.statement(block.init)
            self.statement(block.body)

    def _accesses(self, title: str, loads: Iterable[Load], block: Block) -> None:
        """Each distinct access. A dimension is shown whole where its index uses data or an inner reduction's axis."""
        inner = {var for node in walk(*block.body.values) for var in node._bound_variables()}
        regions = [
            (load.buffer, [
                ("0:", length) if index.buffers or not inner.isdisjoint(index.variables) else ("", index)
                for index, length in zip(load.indices, load.buffer.shape, strict=False)
            ])
            for load in loads
        ]  # fmt: skip

        def spell(text: _Formula) -> str:
            accesses = (
                f"{text(buffer)}[{', '.join(prefix + text(expr) for prefix, expr in region)}]"
                for buffer, region in regions
            )
            return f"{title}([{', '.join(dict.fromkeys(accesses))}])"

        self.formula_line((expr for _, region in regions for _, expr in region), spell)

    def _other_statement(self, stmt: Stmt) -> None:
        """A statement that a later stage of the compiler defines: its fields, then the statements that it holds."""
        fields = vars(stmt).values()
        bodies = [each for each in _flatten(tuple(fields)) if isinstance(each, Stmt)]
        arguments = [each for each in fields if not any(isinstance(part, Stmt) for part in _flatten(each))]
        self._call_line(type(stmt).__name__, *arguments, ending=" {" * bool(bodies))
        for body in bodies:
            with self.indented("}" if body is bodies[-1] else "} {"):
                self.statement(body)
