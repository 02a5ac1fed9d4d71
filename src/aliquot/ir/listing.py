"""A function as short lines of pseudo-code, for people to read. `printer` has TVM's notation, and the cache's key.

A part of a formula that is long, or used twice, gets a line and a name such as `t3`. A reduction is shown as its loop.
"""

from __future__ import annotations

import contextlib
import itertools
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

from aliquot.ir.expr import TRUE, Buffer, Expr, Reduce, Var
from aliquot.ir.expr_printer import ATOM, Formula, Names
from aliquot.ir.stmt import Block, For, If, Let, PrimFunc, Seq, Stmt, Store
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import expressions_in, own_expressions, walk

COLUMNS = 120
_LONGEST_FORMULA = 72
_LONGEST_REPEAT = 24
_DEEPEST_INDENT = 60
_RANGES = {"serial": "range", "parallel": "parallel", "vectorized": "lanes", "unrolled": "unrolled"}


def listing(func: PrimFunc) -> str:
    """The text of `func`, in lines of at most COLUMNS characters."""
    writer = _Writer()
    writer.function(func)
    return "\n".join(writer.lines) + "\n"


class _Writer(Formula):
    """Writes the lines of a listing. Spelling an expression first writes the lines that name its parts."""

    def __init__(self) -> None:
        super().__init__(Names(), ())
        self.lines: list[str] = []
        self._depth = 0
        self._numbers = itertools.count()
        self._uses: Counter[Expr] = Counter()

    def line(self, text: str) -> None:
        indent = " " * min(2 * self._depth, _DEEPEST_INDENT)
        self.lines += textwrap.wrap(text, COLUMNS, initial_indent=indent, subsequent_indent=indent + "    ")

    @contextlib.contextmanager
    def suite(self, header: str) -> Iterator[None]:
        """Writes `header`, and indents the lines under it. The names that they give are forgotten at the end."""
        self.line(f"{header}:")
        outer, self.texts, self._depth = self.texts, dict(self.texts), self._depth + 1
        yield
        self.texts, self._depth = outer, self._depth - 1

    def function(self, func: PrimFunc) -> None:
        scalars = (f"{self.names(var)}: {'size' if var.kind == 'size' else var.dtype}" for var in func.scalars)
        with self.suite(f"def main({', '.join([*map(self._declared, func.params), *scalars])})"):
            for condition in func.assumptions:
                self.line(f"assume {self._whole(condition)}")
            for check in func.checks:
                self.line(f"check {self._whole(check.condition)}")
            read = (getattr(node, "buffer", None) for node in walk(*expressions_in(func.body)))
            for buffer in dict.fromkeys(each for each in read if each is not None and each.data is not None):
                self.line(f"constant {self._declared(buffer)}")
            for buffer in func.buffers:
                notes = ", for each thread" * (buffer in func.private) + ", zeroed" * (buffer in func.zeroed)
                self.line(f"scratch {self._declared(buffer)}{notes}")
            self.statement(func.body)

    def _declared(self, buffer: Buffer) -> str:
        return f"{self.names(buffer)}: {buffer.dtype}[{', '.join(map(self._whole, buffer.shape))}]"

    def statement(self, stmt: Stmt) -> None:
        if loop := VectorLoop.of(stmt):
            limit = "" if loop.is_full else f" below {self._whole(loop.count)}"
            with (
                self.names.binding([loop.lane]),
                self.suite(f"for {self.names(loop.lane)} in lanes({loop.width}){limit}"),
            ):
                return self.statement(loop.store)
        match stmt:
            case Seq(body):
                for each in body:
                    self.statement(each)
                if not body:
                    self.line("pass")
            case Store(targets, values):
                with self._sharing(own_expressions(stmt)):
                    self._assign([self._short(target) for target in targets], values)
            case If(condition, body, otherwise):
                with self.suite(f"if {self._whole(condition)}"):
                    self.statement(body)
                if otherwise is not None:
                    with self.suite("else"):
                        self.statement(otherwise)
            case Let(var, value, body):
                with self.names.binding([var]):
                    self.line(f"{self.names(var)} = {self._whole(value)}")
                    self.statement(body)
            case For(var, extent, body, kind, _, width):
                step = f" by {width}" if width else ""
                with (
                    self.names.binding([var]),
                    self.suite(f"for {self.names(var)} in {_RANGES[kind]}({self._whole(extent)}){step}"),
                ):
                    self.statement(body)
            case Block():
                with self.names.binding(axis.var for axis in stmt.axes):
                    self._block(stmt)

    def _block(self, block: Block) -> None:
        pairs = zip(block.axes, block.bindings, strict=True)
        bindings = ", ".join(f"{self.names(axis.var)}={self._whole(binding)}" for axis, binding in pairs)
        condition = "" if block.predicate is TRUE else f" if {self._whole(block.predicate)}"
        rolling = "" if block.rolling_axis is None else f", rolling along axis {block.rolling_axis}"
        with self.suite(f"block {block.name!r}({bindings}){condition}{rolling}"):
            if block.init is not None:
                with self.suite("at first"):
                    self.statement(block.init)
            self.statement(block.body)

    def _assign(self, places: list[str], values: Iterable[Expr]) -> None:
        """Writes a parallel assignment: lines that begin with `and` happen at once with the one before."""
        texts = [self._short(value) for value in values]
        for number, (place, text) in enumerate(zip(places, texts, strict=True)):
            self.line(f"{'and ' * (number > 0)}{place} = {text}")

    @contextlib.contextmanager
    def _sharing(self, roots: Iterable[Expr]) -> Iterator[None]:
        """Lets one statement name its repeated parts. The names end with it, since a load's value may then change."""
        self._uses = Counter(child for node in walk(*roots) for child in node.children())
        yield
        self.texts = {}

    def _whole(self, expr: Expr) -> str:
        with self._sharing([expr]):
            return self._short(expr)

    def _short(self, expr: Expr) -> str:
        if isinstance(expr, Reduce) and expr not in self.texts:
            self._reduction(expr)
        if expr not in self.texts:
            children = sorted(dict.fromkeys(expr.children()), key=lambda child: len(self._short(child)))
            while len(self.spell(expr)[0]) > _LONGEST_FORMULA and children:
                self._name(children.pop())
            self.texts[expr] = self.spell(expr)
            if self._uses[expr] > 1:
                self._name(expr)
        return self.texts[expr][0]

    def _name(self, expr: Expr) -> None:
        if len(text := self.texts[expr][0]) > _LONGEST_REPEAT and not isinstance(expr, Var):
            name = self.names.claim(f"t{next(self._numbers)}")
            self.line(f"{name} = {text}")
            self.texts[expr] = name, ATOM

    def _reduction(self, fold: Reduce) -> None:
        totals = [self.names(total) for total in fold.accumulators]
        self._assign(totals, fold.inits)
        with self.names.binding(fold.axes), contextlib.ExitStack() as loops:
            for axis, extent in zip(fold.axes, fold.extents, strict=True):
                loops.enter_context(self.suite(f"for {self.names(axis)} in range({self._short(extent)})"))
            self._assign(totals, fold.updates)
        # Another copy of this loop, as a jammed row has, needs totals of its own.
        for pick, total in enumerate(fold.accumulators):
            self.texts[fold.picking(pick)] = self.names.given.pop(total, totals[pick]), ATOM
