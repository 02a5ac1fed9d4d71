"""The IR as text, in the notation of TVM's `primfn`.

A function's text is part of its kernel's cache key. So it shows everything that shapes the code, and nothing
that differs between processes. Loop variables are said to be int32. `expr_printer` spells the expressions.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from aliquot.ir.expr import (
    TRUE,
    Buffer,
    Expr,
    Load,
    Var,
)
from aliquot.ir.expr_printer import Formula, Names
from aliquot.ir.stmt import Block, For, If, Let, PrimFunc, Seq, Stmt, Store
from aliquot.ir.text import to_text
from aliquot.ir.visit import reads_of, walk


@to_text.register
def format_stmt(stmt: Stmt) -> str:
    printer = _Printer()
    printer.statement(stmt)
    return "\n".join(printer.lines)


@to_text.register
def format_function(func: PrimFunc) -> str:
    printer = _Printer()
    printer.function(func)
    return "\n".join(printer.lines)


def _flatten(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for each in value:
            yield from _flatten(each)
    else:
        yield value


class _Printer:
    def __init__(self) -> None:
        self.names = Names()
        self.lines: list[str] = []
        self.depth = 0

    def line(self, text: str) -> None:
        self.lines.append("  " * self.depth + text)

    def formula_line(self, exprs: Iterable[Expr], spell: Callable[[Formula], str]) -> None:
        formula = Formula(self.names, tuple(exprs))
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
            flags = ', "scheduled": True' * func.scheduled + ', "fast_math": True' * func.fast_math
            self.line(f'attr = {{"global_symbol": "main", "tir.noalias": True{flags}}}')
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
        shape = Formula(self.names, buffer.shape)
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
            case For(var, extent, body, kind, ordered, width):
                notes = f' "{kind}"' * (kind != "serial") + ' "ordered"' * ordered + f' "by {width}"' * bool(width)
                with self.names.binding([var]):
                    self._call_line("for ", f"{self.names(var)}: int32", 0, extent, ending=f"{notes} {{")
                    with self.indented():
                        self.statement(body)
            case Block():
                with self.names.binding(axis.var for axis in stmt.axes):
                    self._block(stmt)

    def _block(self, block: Block) -> None:
        def header(text: Formula) -> str:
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
            if block.combiner:
                self.line(f'tir.attrs({{"combiner": {json.dumps(block.combiner)}}})')
            if block.init is not None:
                self.line("with init() {")
                with self.indented():
                    self.statement(block.init)
            self.statement(block.body)

    def _accesses(self, title: str, loads: Iterable[Load], block: Block) -> None:
        """Writes a line of the distinct accesses.

        A dimension is shown whole where its index uses data or an inner reduction's axis.
        """
        inner = {var for node in walk(*block.body.values) for var in node._bound_variables()}
        regions = [
            (load.buffer, [
                ("0:", length) if index.buffers or not inner.isdisjoint(index.variables) else ("", index)
                for index, length in zip(load.indices, load.buffer.shape, strict=False)
            ])
            for load in loads
        ]  # fmt: skip

        def spell(text: Formula) -> str:
            accesses = (
                f"{text(buffer)}[{', '.join(prefix + text(expr) for prefix, expr in region)}]"
                for buffer, region in regions
            )
            return f"{title}([{', '.join(dict.fromkeys(accesses))}])"

        self.formula_line((expr for _, region in regions for _, expr in region), spell)
