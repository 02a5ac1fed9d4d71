"""Expressions as text, in Python's notation. A number with no suffix is an INDEX."""

from __future__ import annotations

import contextlib
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.expr import (
    Binary,
    Buffer,
    Call,
    Compare,
    Const,
    Expr,
    Load,
    Reduce,
    Unary,
    Var,
)
from aliquot.ir.names import claim_name
from aliquot.ir.text import to_text
from aliquot.ir.vector import (
    Column,
    Dot,
    Every,
    Gather,
    Interleaved,
    LaneLoads,
    Offset,
    Packed,
    Permute,
    Prefetching,
    Run,
    Shuffle,
    Splice,
    Words,
)
from aliquot.ir.visit import walk

# Python's order, loosest first.
_COMPARISON, _PREFIX, ATOM = 1, 8, 9
_PRECEDENCE = {"|": 2, "^": 3, "&": 4, "<<": 5, ">>": 5, "+": 6, "-": 6, "*": 7, "/": 7, "//": 7, "%": 7}
_LONGEST_REPEAT = 80
"""A shared node with longer text is written once and named, which keeps the output linear in the graph's size."""


@to_text.register
def format_expr(expr: Expr) -> str:
    formula = Formula(Names(), (expr,))
    return formula(expr) + (f" where {'; '.join(formula.abbreviations)}" if formula.abbreviations else "")


class Names:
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


class Formula:
    """The text of the expressions on one line, and the abbreviations that it uses."""

    def __init__(self, names: Names, roots: tuple[Expr, ...]) -> None:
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
                text, precedence = self.spell(node)
                if uses[node] > 1 and len(text) > _LONGEST_REPEAT and not isinstance(node, Var):
                    name = f"%{len(self.abbreviations)}"
                    self.abbreviations.append(f"{name} = {text}")
                    text, precedence = name, ATOM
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

    def spell(self, expr: Expr) -> tuple[str, int]:
        """The text of a node whose children have theirs, and how tightly it binds."""
        match expr:
            case Var():
                return self.names(expr), ATOM
            case Const():
                text = _format_constant(expr)
                return text, _PREFIX if text.startswith("-") else ATOM
            case Binary(op, a, b) if op in _PRECEDENCE:
                level = _PRECEDENCE[op]
                return f"{self(a, level)} {op} {self(b, level + 1)}", level
            case Compare(op, a, b):
                return f"{self(a, _COMPARISON + 1)} {op} {self(b, _COMPARISON + 1)}", _COMPARISON
            case Unary("neg" | "~" as op, a):
                operand = f"({self(a)})" if isinstance(a, Const) else self(a, ATOM)
                return ("-" if op == "neg" else "~") + operand, _PREFIX
            case Load(buffer, indices) if type(expr) is Load:
                return f"{self(buffer)}[{self.listed(indices)}]", ATOM
            case Run(buffer, indices):
                return f"run({self(buffer)}{self(indices)})", ATOM
            case Gather(buffer, indices):
                name = "lane_loads" if isinstance(expr, LaneLoads) else "gather"
                return f"{name}({self(buffer)}{self(indices)}, {expr.dtype})", ATOM
            case Words(buffer, indices, count, place):
                return f"words({self(buffer)}{self(indices)}, {place} of {count}, {expr.dtype})", ATOM
            case Offset(buffer, indices):
                return f"offset({self(buffer)}{self(indices)})", ATOM
            case Every(condition):
                return f"every({self(condition)})", ATOM
            case Column(buffer, indices, count, place):
                return f"column({self(buffer)}{self(indices)}, {place} of {count})", ATOM
            case Shuffle(buffer, indices, pattern):
                return f"shuffle({self(buffer)}{self(indices)}, {self(pattern)}, {expr.dtype})", ATOM
            case Splice(buffer, row, starts, pattern):
                return f"splice({self(buffer)}{self(row)}, starts={self(starts)}, {self(pattern)}, {expr.dtype})", ATOM
            case Permute(buffer, row, starts, windows, control):
                window = f"{self(buffer)}{self(row)}, starts={self(starts)}, windows={windows}"
                return f"permute({window}, picks={self(control)}, {expr.dtype})", ATOM
            case Prefetching(value, buffer, indices, size):
                return f"prefetching({self(value)}, {self(buffer)}{self(indices)}, bytes={size})", ATOM
            case Dot(total, data, weights, terms):
                return f"dot{terms}({self.listed((total, data, weights))})", ATOM
            case Packed(parts) | Interleaved(parts):
                return f"{type(expr).__name__.lower()}({self.listed(parts)})", ATOM
            case Reduce(axes, extents, accumulators, inits, updates, pick, combiner):
                loops = (f"{self(axis)} in 0:{self(extent)}" for axis, extent in zip(axes, extents, strict=True))
                states = zip(accumulators, inits, updates, strict=True)
                steps = (f"{self(state)} = {self(init)} then {self(update)}" for state, init, update in states)
                picked = f"[{pick}]" if len(accumulators) > 1 else ""
                merged = f"; by {', '.join(combiner)}" if combiner else ""
                return f"reduce({', '.join(loops)}; {', '.join(steps)}{merged}){picked}", ATOM
            case Binary(function, a, b):
                return f"{function}({self(a)}, {self(b)})", ATOM
            case Unary(function, a):
                return f"{function}({self(a)})", ATOM
            case Call(function, arguments):
                return f"{function}({self.listed(arguments)})", ATOM
        return f"{type(expr).__name__.lower()}({self.listed(expr.fields)})", ATOM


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
