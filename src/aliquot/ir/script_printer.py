"""A function as TVMScript, in the spelling of TVM 0.27. `script_expressions` spells the expressions."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import TRUE, Buffer, Expr, Load, Var
from aliquot.ir.module import IRModule
from aliquot.ir.ops import const
from aliquot.ir.script_expressions import Identifiers, Speller, as_identifier, literal
from aliquot.ir.steps import as_written
from aliquot.ir.stmt import Block, For, PrimFunc, Stmt, Store, statements_of
from aliquot.ir.text import to_script
from aliquot.ir.visit import expressions_in, reads_of, walk

_LOOPS = {"serial": "range", "parallel": "T.parallel", "vectorized": "T.vectorized", "unrolled": "T.unroll"}


@to_script.register
def format_function(func: PrimFunc) -> str:
    return "\n".join(["# from aliquot.script import tirx as T", "", *_lines(func, as_identifier(func.name))])


@to_script.register
def format_module(module: IRModule) -> str:
    lines = ["# from aliquot.script import ir as I", "# from aliquot.script import tirx as T", ""]
    lines += ["@I.ir_module", "class Module:"]
    names = Identifiers()
    for name, func in module.items():
        lines += [*(f"    {line}" for line in _lines(func, names.claim(name))), ""]
    return "\n".join(lines[:-1] if module else [*lines, "    pass"])


def _lines(func: PrimFunc, name: str) -> list[str]:
    printer = _Printer()
    printer.function(func, name)
    return printer.lines


class _Printer:
    def __init__(self) -> None:
        self.names, self.lines, self.depth = Identifiers(), list[str](), 0

    def line(self, text: str) -> None:
        self.lines.append("    " * self.depth + text)

    @contextlib.contextmanager
    def under(self, header: str) -> Iterator[None]:
        self.line(f"{header}:")
        self.depth += 1
        yield
        self.depth -= 1

    def text(self, expr: Expr) -> str:
        return Speller(self.names, [expr])(expr)

    def listed(self, exprs: Sequence[Expr]) -> str:
        return ", ".join(map(self.text, exprs))

    def declaration(self, buffer: Buffer) -> str:
        scope = f", scope={literal(buffer.scope)}" * (buffer.scope != "global")
        return f'({self.listed(buffer.shape)}{"," * (len(buffer.shape) == 1)}), "{buffer.dtype}"{scope}'

    def function(self, func: PrimFunc, name: str) -> None:
        declared: tuple[Buffer | Var, ...] = (*func.scalars, *func.params, *func.buffers)
        for each in declared:
            self.names(each)
        # TVM reads a size off an axis only where it is the whole length. Any other must be passed.
        shown = {length for param in func.params for length in param.shape}
        listed = {func.positions[var.name]: var for var in func.scalars if var.name in func.positions}
        passed = [var for var in func.scalars if var not in shown and var.name not in func.positions]
        handles = {
            param: self.names.claim(f"var_{self.names(param)}")
            for param in func.params
            if any(length.variables for length in param.shape)
        }
        signature = [
            f"{handles[param]}: T.handle"
            if param in handles
            else f"{self.names(param)}: T.Buffer({self.declaration(param)})"
            for param in func.params
        ]
        for position, var in sorted(listed.items()):
            signature.insert(position, f"{self.names(var)}: {_type_of(var)}")
        signature += [f"{self.names(var)}: {_type_of(var)}" for var in passed]
        self.line("@T.prim_func(s_tir=True)")
        with self.under(f"def {name}({', '.join(signature)})"):
            self.line(f"T.func_attr({literal(self._attributes(func))})")
            for var in func.scalars:
                if var in shown and var.name not in func.positions:
                    self.line(f"{self.names(var)} = {_type_of(var)}()")
            for param, handle in handles.items():
                self.line(f"{self.names(param)} = T.match_buffer({handle}, {self.declaration(param)})")
            for buffer in func.buffers:
                self.line(f"{self.names(buffer)} = T.sblock_alloc_buffer({self.declaration(buffer)})")
            self._constants(func)
            for condition in func.assumptions:
                self.line(f'assert {self.text(condition)}, "these sizes need another variant of the function"')
            for check in func.checks:
                self.line(f"assert {self.text(check.condition)}, {literal(check.message)}")
            self.statement(func.body)

    def _attributes(self, func: PrimFunc) -> dict[str, Any]:
        in_shapes = {var for each in (*func.params, *func.buffers) for length in each.shape for var in length.variables}
        sizes = [self.names(var) for var in func.scalars if var.kind == "size" and var not in in_shapes]
        own = {"aliquot.scheduled": func.scheduled, "aliquot.fast_math": func.fast_math, "aliquot.sizes": sizes}
        given = {key: value for key, value in func.attrs.items() if key != "global_symbol"}
        return {**given, "tirx.noalias": True, **{key: value for key, value in own.items() if value}}

    def _constants(self, func: PrimFunc) -> None:
        nodes = walk(*(check.condition for check in func.checks), *expressions_in(func.body))
        for buffer in dict.fromkeys(node.buffer for node in nodes if isinstance(node, Load)):
            if buffer.data is not None:
                values = ", ".join(
                    repr(each) if abs(each) < float("inf") else self.text(const(each, buffer.dtype))
                    for each in buffer.data.ravel().tolist()
                )
                arguments = f'[{values}], "{buffer.dtype}", [{self.listed(buffer.shape)}]'
                self.line(f"{self.names(buffer)} = T.allocate_const({arguments})")

    def statement(self, stmt: Stmt, extents: dict[Var, Expr] | None = None) -> None:
        for each in statements_of(stmt):
            if isinstance(each, For):
                self._loops(each, extents or {})
            else:
                assert isinstance(each, Block), "a script is made of loops and blocks"
                with (
                    self.names.binding(axis.var for axis in each.axes),
                    self.under(f"with T.sblock({literal(each.name)})"),
                ):
                    self._block(each, extents or {})

    def _loops(self, loop: For, extents: dict[Var, Expr]) -> None:
        grid, body = {loop.var: loop.extent}, loop.body
        while isinstance(body, For) and loop.kind == body.kind == "serial" and body.extent.variables.isdisjoint(grid):
            grid[body.var], body = body.extent, body.body
        call = f"{'T.grid' if len(grid) > 1 else _LOOPS[loop.kind]}({self.listed(list(grid.values()))})"
        with self.names.binding(grid), self.under(f"for {', '.join(map(self.names, grid))} in {call}"):
            self.statement(body, extents | grid)

    def _block(self, block: Block, extents: dict[Var, Expr]) -> None:
        pairs = list(zip(block.axes, block.bindings, strict=True))
        if len(pairs) > 1 and all(isinstance(at, Var) and extents.get(at) is axis.extent for axis, at in pairs):
            kinds = "".join("SR"[axis.reduces] for axis in block.axes)
            names = self.listed([axis.var for axis in block.axes])
            self.line(f'{names} = T.axis.remap("{kinds}", [{self.listed(block.bindings)}])')
        else:
            for axis, binding in pairs:
                kind = "reduce" if axis.reduces else "spatial"
                self.line(f"{self.names(axis.var)} = T.axis.{kind}({self.listed([axis.extent, binding])})")
        if block.predicate is not TRUE:
            self.line(f"T.where({self.text(block.predicate)})")
        is_update = block.init is None and any(axis.reduces for axis in block.axes)
        self.line(f"T.reads({self._regions(block, [*(block.body.targets if is_update else ()), *reads_of(block)])})")
        self.line(f"T.writes({self._regions(block, block.body.targets)})")
        if block.rolling_axis is not None and block.region is not None:
            group = block.region[block.rolling_axis].group
            ring = {"aliquot.rolling_axis": block.rolling_axis} | (
                {"aliquot.rolling_group": group} if group > 1 else {}
            )
            self.line(f"T.sblock_attr({literal(ring)})")
        if block.init is not None:
            with self.under("with T.init()"):
                self._store(block.init)
        values = map(as_written, block.body.targets, block.body.values)
        self._store(Store(block.body.targets, tuple(values)))

    def _regions(self, block: Block, loads: Sequence[Load]) -> str:
        """For each buffer, the index on those axes where all reads have the same, and else the whole axis."""
        known, regions = {axis.var for axis in block.axes}, []
        for buffer in dict.fromkeys(load.buffer for load in loads):
            parts = []
            for dim, length in enumerate(buffer.shape):
                index, *others = dict.fromkeys(load.indices[dim] for load in loads if load.buffer is buffer)
                is_known = (
                    not others and not index.buffers and all(v in known or v.kind != "local" for v in index.variables)
                )
                parts.append(self.text(index) if is_known else f"0:{self.text(length)}")
            regions.append(f"{self.names(buffer)}[{', '.join(parts) or '()'}]")
        return ", ".join(regions)

    def _store(self, store: Store) -> None:
        """A script's stores run one after another, so where they read each other's elements the values come first."""
        spell = Speller(self.names, store.values, self.line)
        is_mutual = len(store.targets) > 1 and any(t.buffer in v.buffers for t in store.targets for v in store.values)
        texts = [spell.named(value) if is_mutual else spell(value) for value in store.values]
        for target, text in zip(store.targets, texts, strict=True):
            self.line(f"{self.text(target)} = {text}")


def _type_of(var: Var) -> str:
    return f"T.{var.declared if var.dtype is INDEX else var.dtype}"
