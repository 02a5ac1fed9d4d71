"""Reading one block: its axes, its condition, its init and its stores."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir import ops
from aliquot.ir.dtype import BOOL
from aliquot.ir.expr import TRUE, Buffer, Expr, Load
from aliquot.ir.stmt import Axis, Block, Store
from aliquot.script.bindings import attributes_in, bind, minus, names_in, read_simple, start_and_extent
from aliquot.script.draft import Draft
from aliquot.script.expressions import Evaluator, as_scalar, described
from aliquot.script.vocabulary import convert, declared_type, index_variable

_REDUCES = {"axis.spatial": False, "axis.S": False, "axis.reduce": True, "axis.R": True}

Loop = tuple[Expr, Expr, Expr]
"""The value, the start and the extent of a loop."""


@dataclass
class _OpenBlock:
    name: str
    axes: list[Axis] = field(default_factory=list)
    bindings: list[Expr] = field(default_factory=list)
    predicate: Expr = TRUE
    init: Store | None = None


class BlockReader:
    def __init__(self, value: Evaluator, draft: Draft, loops: Sequence[Loop]) -> None:
        self.source, self.value, self.draft, self.loops = value.source, value, draft, loops
        self.read_outside = frozenset(value.loaded)
        """A name stands for its formula wherever it is used, so what that reads must not change."""

    def read(self, node: ast.With, name: str) -> Block | None:
        """None if it stores nothing."""
        block = _OpenBlock(name)
        self.draft.places[block.name] = node
        self.value.stored = {}
        with self.value.scope():
            for each in node.body:
                with self.source.at(each):
                    self._block_statement(block, each)
        body, self.value.stored = _as_store(self.value.stored), {}
        self.value.loaded = set(self.read_outside)
        if not body.targets and block.init is None:
            return None
        return Block(block.name, tuple(block.axes), tuple(block.bindings), body, block.init, block.predicate)

    def _block_statement(self, block: _OpenBlock, node: ast.stmt) -> None:
        match node:
            case ast.Assign([target], ast.Call() as call) if (self.value.word(call) or "").startswith("axis."):
                axes = self._axes(call)
                for name, (reduces, start, extent, value) in zip(
                    names_in(self.value, target, len(axes)), axes, strict=True
                ):
                    var = index_variable(name.id, declared_type(value))
                    bind(self.value, name, start + var)
                    block.axes.append(Axis(var, extent, reduces))
                    block.bindings.append(minus(ops.as_index(value), start))
            case ast.Expr(ast.Call() as call) if self.value.word(call) == "where":
                block.predicate &= self.value.call(call, lambda predicate: ops.cast(as_scalar(predicate), BOOL))
            case ast.Expr(ast.Call() as call) if self.value.word(call) in ("block_attr", "sblock_attr"):
                self._note_ring(block, attributes_in(self.value, call))
            case ast.With([ast.withitem(ast.Call() as call, None)], body) if self.value.word(call) == "init":
                if block.init is not None or self.value.stored:
                    raise ArgumentValueError("a block has one T.init(), before its stores")
                self._stores(body)
                block.init, self.value.stored = _as_store(self.value.stored), {}
            case _:
                self._store(node)

    def _axes(self, call: ast.Call) -> list[tuple[bool, Expr, Expr, Any]]:
        """For each axis whether it reduces, its start, its extent and its value."""

        def single(dom: Any, binding: Any, dtype: Any = None) -> list[tuple[bool, Expr, Expr, Any]]:
            ends = dom if isinstance(dom, tuple) and len(dom) == 2 else (0, dom)
            return [(_REDUCES[word], *start_and_extent(*ends), as_scalar(binding))]

        def remap(kinds: Any, bindings: Any, dtype: Any = None) -> list[tuple[bool, Expr, Expr, Any]]:
            spans = {value: (start, extent) for value, start, extent in self.loops}
            if not (isinstance(kinds, str) and isinstance(bindings, tuple) and len(kinds) == len(bindings)):
                raise ArgumentValueError('expected a letter for each loop, as in T.axis.remap("SR", [i, k])')
            if set(kinds) - {"S", "R"} or not all(isinstance(each, Expr) and each in spans for each in bindings):
                raise ArgumentValueError("T.axis.remap takes the letters S and R, and the variables of loops")
            return [(kind == "R", *spans[each], each) for kind, each in zip(kinds, bindings, strict=True)]

        if (word := str(self.value.word(call))) != "axis.remap" and word not in _REDUCES:
            raise self.source.error(call.func, "an axis is spatial or it reduces; no other kind is supported")
        axes: list[tuple[bool, Expr, Expr, Any]] = self.value.call(call, remap if word == "axis.remap" else single)
        return axes

    def _note_ring(self, block: _OpenBlock, attrs: dict[str, Any]) -> None:
        if "aliquot.rolling_axis" in attrs:
            number, group = attrs["aliquot.rolling_axis"], attrs.get("aliquot.rolling_group", 1)
            spatial = [axis.var for axis in block.axes if not axis.reduces]
            if not (type(number) is type(group) is int and 0 <= number < len(spatial) and 1 <= group <= 1 << 16):
                raise ArgumentValueError("expected the number of a spatial axis, and a group of 1 to 65536 rows")
            self.draft.rings[block.name] = spatial[number], group

    def _stores(self, nodes: Sequence[ast.stmt]) -> None:
        with self.value.scope():
            for node in nodes:
                with self.source.at(node):
                    self._store(node)

    def _store(self, node: ast.stmt) -> None:
        """A statement in the body of a block. Its stores, and the conditions around them, become one assignment."""
        match node:
            case ast.Assign([ast.Subscript() as target], value):
                self._assign(target, self.value.scalar(value))
            case ast.AugAssign(ast.Subscript() as target, op, value):
                self._assign(target, self.value.combined(op, self.value(target), self.value.scalar(value)))
            case ast.If(test, body, otherwise):
                if not isinstance(condition := self.value.scalar(test), Expr):
                    return self._stores(body if condition else otherwise)
                before, arms = self.value.stored, []
                for arm in (body, otherwise):
                    self.value.stored = dict(before)
                    self._stores(arm)
                    arms.append(self.value.stored)
                self.value.stored = {
                    each: ops.select(condition, *(arm.get(each, each) for arm in arms)) for each in arms[0] | arms[1]
                }
            case ast.For() | ast.While() | ast.With():
                raise ArgumentValueError(
                    "a block holds only stores; put the loop around the block, and give the block an axis for it"
                )
            case _:
                read_simple(self.value, node)
        return None

    def _assign(self, target: ast.Subscript, value: Any) -> None:
        with self.source.at(target):
            if not isinstance(buffer := self.value(target.value), Buffer) or buffer.data is not None:
                raise ArgumentTypeError(f"got {described(buffer)}, expected a buffer that can be written")
            if buffer in self.read_outside:
                raise ArgumentValueError(
                    f"{buffer.name} was read outside a block before this store; read it in a block"
                )
            element = self.value.element(target, buffer)
            if any(each.buffer is buffer and each is not element for each in _as_store(self.value.stored).targets):
                raise ArgumentValueError(f"a block stores one element of {buffer.name}; give it an axis for these")
        self.value.stored[element] = convert(value, buffer.dtype)


def _as_store(stored: Mapping[Expr, Expr]) -> Store:
    return Store(tuple(each for each in stored if isinstance(each, Load)), tuple(stored.values()))
