"""Reading one function: its loops, and what else stands outside its blocks."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from aliquot.errors import ArgumentValueError
from aliquot.ir import ops
from aliquot.ir.dtype import BOOL
from aliquot.ir.expr import Expr
from aliquot.ir.names import claim_name
from aliquot.ir.stmt import Check, For, LoopKind, Stmt, sequence, statements_of
from aliquot.script.bindings import attributes_in, bind, names_in, read_simple, start_and_extent
from aliquot.script.blocks import BlockReader, Loop
from aliquot.script.declarations import Declarations
from aliquot.script.draft import Draft
from aliquot.script.expressions import Evaluator, described
from aliquot.script.source import Source
from aliquot.script.vocabulary import declared_type, index_variable
from aliquot.te.limits import require_few_stages

MOST_NESTED_LOOPS = 100

_KINDS: dict[str | None, LoopKind] = {
    "range": "serial", "serial": "serial", "parallel": "parallel", "vectorized": "vectorized", "unroll": "unrolled"
}  # fmt: skip
_BLOCKS = ("block", "sblock")


def read_function(source: Source, node: ast.FunctionDef, enclosing: Mapping[str, Any]) -> Draft:
    return _Reader(source, node, enclosing).function(node)


class _Reader:
    def __init__(self, source: Source, node: ast.FunctionDef, enclosing: Mapping[str, Any]) -> None:
        self.source, self.value, self.draft = source, Evaluator(source, enclosing), Draft(source, node)
        self.declarations, self.block_names = Declarations(self.value), {"root"}
        self.loops: list[Loop] = []
        """Those around the statement at hand."""

    def function(self, node: ast.FunctionDef) -> Draft:
        self.draft.body = self._statements(self.declarations.read_signature(node))
        self.draft.params = self.declarations.matched_params()
        self.draft.positions = self.declarations.positions
        self.draft.scalars = list(self.value.scalars.values())
        return self.draft

    def _statements(self, nodes: Sequence[ast.stmt]) -> Stmt:
        statements = []
        for node in nodes:
            with self.source.at(node):
                statements.append(self._statement(node))
        return sequence(statements)

    def _statement(self, node: ast.stmt) -> Stmt | None:
        """A statement outside any block but the root."""
        match node:
            case ast.For(_, _, _, []):
                return self._loop(node)
            case ast.With([ast.withitem(ast.Call() as call, None)], body) if self.value.word(call) in _BLOCKS:
                name = self.value.call(call, lambda name="", no_realize=False: name)
                if not isinstance(name, str):
                    raise self.source.error(call, f"got {described(name)}, expected the name of the block")
                if (name == "root" and not self.loops) or self._only_groups(body):
                    with self.value.scope() if self.loops else contextlib.nullcontext():
                        return self._statements(body)
                require_few_stages(len(self.block_names))
                return BlockReader(self.value, self.draft, self.loops).read(
                    node, claim_name(name or "block", self.block_names)
                )
            case ast.If(test, body, otherwise):
                if isinstance(condition := self.value.scalar(test), Expr):
                    raise self.source.error(test, "a condition cannot stand around blocks; give it to T.where in each")
                return self._statements(body if condition else otherwise)
            case ast.Assert(test, message) if not self.loops:
                text = self.value(message) if message else f"`{ast.unparse(test)}` does not hold"
                check = Check(
                    ops.cast(self.value.scalar(test), BOOL), text if isinstance(text, str) else described(text)
                )
                self.draft.checks.append(check)
                self.draft.places[check.message] = node
            case ast.Expr(ast.Call() as call) if self.value.word(call) == "func_attr":
                self.draft.attrs |= attributes_in(self.value, call)
            case ast.Assign([ast.Name(name)], ast.Call() as call) if declare := self.declarations.declaring(name, call):
                if self.loops:
                    raise ArgumentValueError("declare it at the top of the function; it is shrunk to what a loop needs")
                self.value.names[name] = self.value.call(call, declare)
            case ast.Assign([ast.Subscript()]) | ast.AugAssign(ast.Subscript()):
                raise ArgumentValueError('a store must be inside a block; write `with T.sblock("name"):` and its axes')
            case _:
                read_simple(self.value, node)
        return None

    def _only_groups(self, body: Sequence[ast.stmt]) -> bool:
        """Whether a block has no axes, and holds loops or blocks. TVM's `loop_partition` makes such."""
        values = (each.value for each in body if isinstance(each, ast.Assign))
        headers = (each.items[0].context_expr for each in body if isinstance(each, ast.With))
        if any((self.value.word(each) or "").startswith("axis.") for each in values):
            return False
        return any(isinstance(each, ast.For) for each in body) or any(
            self.value.word(each) in _BLOCKS for each in headers
        )

    def _loop(self, node: ast.For) -> Stmt | None:
        def span(start: Any, stop: Any = None, step: Any = 1, *, annotations: Any = None) -> list[tuple[Any, Any]]:
            if step is not None and not (type(step) is int and step == 1):
                raise ArgumentValueError("a loop takes steps of 1; multiply its variable instead")
            return [(0, start) if stop is None else (start, stop)]

        word = self.value.word(node.iter)
        if not isinstance(node.iter, ast.Call) or (word != "grid" and word not in _KINDS):
            raise self.source.error(node.iter, "expected range, T.grid, T.serial, T.parallel, T.vectorized or T.unroll")
        spans = self.value.call(
            node.iter, (lambda *extents: [(0, each) for each in extents]) if word == "grid" else span
        )
        if len(self.loops) + len(spans) > MOST_NESTED_LOOPS:
            raise ArgumentValueError(f"got more than {MOST_NESTED_LOOPS} nested loops; fuse some of them")
        loops, around = [], self.loops
        with self.value.scope():
            for name, ends in zip(names_in(self.value, node.target, len(spans)), spans, strict=True):
                with self.source.at(node.iter):
                    start, extent = start_and_extent(ends[0], ends[1], least=0)  # A region may be empty.
                var = index_variable(name.id, declared_type(*ends))
                bind(self.value, name, start + var)
                self.draft.places[var] = name
                self.loops = [*self.loops, (start + var, start, extent)]
                loops.append((var, extent))
            body = self._statements(node.body)
        self.loops = around
        if not statements_of(body):
            return None
        for var, extent in reversed(loops):
            body = For(var, extent, body, _KINDS.get(word, "serial"))
        return body
