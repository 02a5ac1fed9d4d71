"""Expressions as TVMScript. A long one that is used twice, or is nested too deeply for Python, gets a name."""

from __future__ import annotations

import contextlib
import json
import keyword
import math
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

from aliquot.ir.dtype import BOOL, INDEX, INT32, INT64
from aliquot.ir.expr import Binary, Call, Cast, Compare, Const, Expr, Load, Reduce, Reinterpret, Select, Unary, Var
from aliquot.ir.expr_printer import Names
from aliquot.ir.names import claim_name
from aliquot.ir.steps import as_written
from aliquot.ir.visit import walk

# Python's order, loosest first.
_OR, _AND, _NOT, _COMPARISON, _PREFIX, _ATOM = 1, 2, 3, 4, 11, 12
_PRECEDENCE = {"|": 5, "^": 6, "&": 7, "<<": 8, ">>": 8, "+": 9, "-": 9, "*": 10, "/": 10, "//": 10, "%": 10}
_LONGEST_REPEAT = 200
_LONGEST_LINE = 4000
"""Where no statement can name a repeat, `:=` does. TVM does not parse that, so it is the last resort."""
_DEEPEST = 40


class Identifiers(Names):
    """Names that Python takes as they are, and that hide no word of the language."""

    def __init__(self) -> None:
        super().__init__()
        self.taken |= {*keyword.kwlist, "T", "I", "range", "__debug__"}

    def claim(self, wanted: str) -> str:
        return claim_name(as_identifier(wanted), self.taken)


def as_identifier(name: str) -> str:
    name = "".join(each if f"_{each}".isidentifier() else "_" for each in unicodedata.normalize("NFKC", name))
    return name if name.isidentifier() and not keyword.iskeyword(name) else f"_{name}"


def literal(value: object) -> str:
    """A Python constant, with double quotes around its strings."""
    match value:
        case str():
            return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(str(value))
        case Mapping():
            return f"{{{', '.join(f'{literal(key)}: {literal(item)}' for key, item in value.items())}}}"
        case list() | tuple():
            return f"[{', '.join(map(literal, value))}]"
        case float() if not math.isfinite(value):
            return f'float("{value}")'
    return repr(value)


class Speller:
    """The text of the expressions of one statement, which must be asked for in the order in which they are written."""

    def __init__(self, names: Names, roots: Sequence[Expr], let: Callable[[str], None] | None = None) -> None:
        """`let` writes a statement before the one at hand, where there can be one."""
        self._names, self._let = names, let
        self._uses = Counter(child for node in walk(*roots) for child in node.children()) + Counter(roots)
        self._named: dict[Expr, str] = {}
        self._folds: dict[Expr, str] = {}
        self._picks = Counter(node.picking(0) for node in self._uses if isinstance(node, Reduce))
        self._bound: frozenset[Var] = frozenset()
        self._is_guarded = False
        self._nesting: dict[Expr, int] = {}

    def __call__(self, expr: Expr, at_least: int = 0) -> str:
        """`expr`, in parentheses if it binds more loosely than `at_least`."""
        if expr in self._named:
            return self._named[expr]
        text, precedence = self._spell(expr)
        below = (self._nesting.get(child, 0) for child in expr.children() if child not in self._named)
        self._nesting[expr] = max(below, default=0) + (precedence == _ATOM or precedence < at_least)
        is_repeated = self._uses[expr] > 1 and len(text) > _LONGEST_REPEAT
        if self._let and self._bound.isdisjoint(expr.variables) and (is_repeated or self._nesting[expr] > _DEEPEST):
            return self._name(expr, text)
        if is_repeated and (self._bound or len(text) > _LONGEST_LINE):
            self._named[expr] = self._names.claim("t")
            return f"({self._named[expr]} := {text})"
        return text if precedence >= at_least else f"({text})"

    def named(self, expr: Expr) -> str:
        """A name for `expr`, which a statement gives it."""
        return self._name(expr, self(expr))

    def _name(self, expr: Expr, text: str) -> str:
        assert self._let is not None
        self._named[expr] = self._names.claim("t")
        # T.let would make a read before the condition that guards it. T.meta_var names the formula, not its value.
        self._let(
            self._named[expr] + (f" = T.meta_var({text})" if self._is_guarded and expr.buffers else f": T.let = {text}")
        )
        return self._named[expr]

    def _call(self, function: str, *arguments: Expr | str) -> tuple[str, int]:
        return f"T.{function}({', '.join(each if isinstance(each, str) else self(each) for each in arguments)})", _ATOM

    def _spell(self, expr: Expr) -> tuple[str, int]:
        match expr:
            case Cast(_, Var(kind="scalar") as var) if expr.dtype is INDEX and var.dtype in (INT32, INT64):
                return self._names(var), _ATOM
            case Var(kind="scalar") if expr.dtype in (INT32, INT64):  # By itself it is read as an index.
                return self._call("Cast", f'"{expr.dtype}"', self._names(expr))
            case Var():
                return self._names(expr), _ATOM
            case Const(value) if expr.dtype is INDEX:
                return str(value), _PREFIX if value < 0 else _ATOM
            case Const():
                return self._call(expr.dtype, _number(expr))
            case Binary("&" | "|" as op, a, b) if expr.dtype is BOOL:
                word, level = ("and", _AND) if op == "&" else ("or", _OR)
                return f"{self(a, level)} {word} {self(b, level + 1)}", level
            case Binary(op, a, b) if op in _PRECEDENCE:
                level = _PRECEDENCE[op]
                return f"{self(a, level)} {op} {self(b, level + 1)}", level
            case Compare(op, a, b):
                return f"{self(a, _COMPARISON + 1)} {op} {self(b, _COMPARISON + 1)}", _COMPARISON
            case Unary("~", a) if expr.dtype is BOOL:
                return f"not {self(a, _NOT)}", _NOT
            case Unary("neg" | "~" as op, a):
                return ("-" if op == "neg" else "~") + self(a, _ATOM), _PREFIX
            case Binary(function, a, b):
                return self._call(function, a, b)
            case Unary(function, a):
                return self._call(function, a)
            case Call(function, arguments):
                return self._call(function.replace(".", "_"), *arguments)
            case Cast(dtype, value):
                return self._call("Cast", f'"{INT64 if dtype is INDEX else dtype}"', value)
            case Reinterpret(dtype, value):
                return self._call("reinterpret", f'"{dtype}"', value)
            case Select(condition, if_true, if_false):
                test = self(condition)
                with self._guarded():
                    return self._call("if_then_else", test, if_true, if_false)
            case Load(buffer, indices):
                return f"{self._names(buffer)}[{', '.join(map(self, indices)) or '()'}]", _ATOM
            case Reduce():
                return f"{self._fold(expr.picking(0))}[{expr.pick}]", _ATOM
        raise AssertionError(f"a script has no {type(expr).__name__}")

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        before, self._is_guarded = self._is_guarded, True
        yield
        self._is_guarded = before

    @contextlib.contextmanager
    def _inside(self, variables: Sequence[Var]) -> Iterator[str]:
        """Gives the head of a lambda. What is named inside it is of no use outside."""
        bound, named, folds = self._bound, self._named, self._folds
        self._bound = bound.union(variables)
        self._named, self._folds = (
            {node: name for node, name in each.items() if node.variables.isdisjoint(variables)}
            for each in (named, folds)
        )
        with self._names.binding(variables), self._guarded():
            yield f"lambda {', '.join(map(self._names, variables))}: "
        self._bound, self._named, self._folds = bound, named, folds

    def _fold(self, fold: Reduce) -> str:
        if fold in self._folds:
            return self._folds[fold]
        extents = []
        for position, extent in enumerate(fold.extents):
            is_ragged = not extent.variables.isdisjoint(fold.axes[:position])
            with self._inside(fold.axes[:position]) as head:
                extents.append(head * is_ragged + self(extent))
        inits = ", ".join(map(self, fold.inits))
        with self._inside((*fold.axes, *fold.accumulators)) as head:
            updates = ", ".join(map(self, map(as_written, fold.accumulators, fold.updates)))
        text = f"T.fold([{', '.join(extents)}], [{inits}], {head}[{updates}])"
        if self._picks[fold] < 2:
            return text
        self._folds[fold] = self._names.claim("totals")
        return f"({self._folds[fold]} := {text})"


def _number(constant: Const) -> str:
    value, dtype = constant.value, constant.dtype
    if not dtype.is_float:
        return str(bool(value) if dtype is BOOL else value)
    if not math.isfinite(value):
        return f'"{value}"'
    short = float(str(dtype.numpy.type(value)))  # The shortest digits that give this value back in its own type.
    return repr(short if float(dtype.numpy.type(short)) == value else value)
