"""The value of an expression in a script, found from its syntax tree. No Python code is ever called."""

from __future__ import annotations

import ast
import contextlib
import difflib
import inspect
import operator
import typing
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir import ops
from aliquot.ir.dtype import BOOL, INT32, INT64
from aliquot.ir.expr import Buffer, Expr, Load, Reduce, Var
from aliquot.ir.steps import as_step, combiner_of
from aliquot.script.source import Source
from aliquot.script.vocabulary import FUNCTIONS, TYPES, convert, index_variable, operate
from aliquot.te.scalar import as_element


@dataclass(frozen=True)
class Word:
    """A name of the language: `T.axis.remap` is Word("axis.remap"), and `T` itself Word("")."""

    path: str

    def __repr__(self) -> str:
        return f"T.{self.path}" if self.path else "T"


_BUILTINS = {name: Word(name) for name in ("range", "min", "max", "abs", "len", "int", "float", "TypeVar")}
_OF_PYTHON: dict[str, Callable[..., Any]] = {"min": min, "max": max, "abs": abs, "len": len, "int": int, "float": float}
_OPERATORS: dict[type[ast.AST], tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Add: ("+", operator.add), ast.Sub: ("-", operator.sub), ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv), ast.FloorDiv: ("//", operator.floordiv), ast.Mod: ("%", operator.mod),
    ast.BitAnd: ("&", operator.and_), ast.BitOr: ("|", operator.or_), ast.BitXor: ("^", operator.xor),
    ast.LShift: ("<<", operator.lshift), ast.RShift: (">>", operator.rshift), ast.Pow: ("**", operator.pow),
    ast.Lt: ("<", operator.lt), ast.LtE: ("<=", operator.le), ast.Gt: (">", operator.gt), ast.GtE: (">=", operator.ge),
    ast.Eq: ("==", operator.eq), ast.NotEq: ("!=", operator.ne),
}  # fmt: skip
_MOST_BITS = 128
"""Of a Python integer, so that `9 ** 9 ** 9` is refused and not computed."""
_MOST_ITEMS = 1 << 16


def call_with(name: object, function: Callable[..., Any], arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise ArgumentTypeError(f"{name}: {error}") from None
    return function(*arguments, **keywords)


def as_scalar(value: Any) -> Any:
    if not isinstance(value, Expr | int | float):
        hint = "; index it to get an element" if isinstance(value, Buffer) else ""
        raise ArgumentTypeError(f"got {described(value)}, expected a number or a scalar expression{hint}")
    return value


def described(value: object) -> str:
    return (
        repr(value)
        if isinstance(value, Word | Expr | Buffer | str | int | float | None)
        else f"a {type(value).__name__}"
    )


class Evaluator:
    """Gives the Python constant, the IR expression, the buffer or the `Word` that a piece of syntax stands for."""

    def __init__(self, source: Source, enclosing: Mapping[str, Any]) -> None:
        self.source, self.enclosing = source, enclosing
        self.names: ChainMap[str, Any] = ChainMap()
        self.scalars: dict[str, Var] = {}
        """The function's sizes and scalars, as they are declared."""
        self.stored: dict[Expr, Expr] = {}
        """What the block has stored so far, which a later read of the same element sees."""
        self.loaded: set[Buffer] = set()
        """The buffers that have been read, but for the reads in blocks that have ended."""

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        self.names = self.names.new_child()
        yield
        self.names = self.names.parents

    def declare(self, name: str, dtype: Any) -> Var:
        """The argument of this name. An int32 or int64 counts as a size until it is known that no shape uses it."""
        if name not in self.scalars:
            is_index = dtype in (INT32, INT64)
            self.scalars[name] = index_variable(name, dtype, is_size=True) if is_index else Var(name, dtype, "scalar")
        self.names.maps[-1][name] = self.scalars[name]
        return self.scalars[name]

    def __call__(self, node: ast.expr) -> Any:
        with self.source.at(node):
            return self._value(node)

    def scalar(self, node: ast.expr) -> Any:
        with self.source.at(node):
            return as_scalar(self._value(node))

    def word(self, node: ast.expr) -> str | None:
        """The word that `node` is or calls, if it is a plain dotted name. It evaluates no argument."""
        head = node.func if isinstance(node, ast.Call) else node.value if isinstance(node, ast.Subscript) else node
        base = head
        while isinstance(base, ast.Attribute):
            base = base.value
        value = self(head) if isinstance(base, ast.Name) and isinstance(self(base), Word) else None
        return value.path if isinstance(value, Word) else None

    def arguments(self, call: ast.Call) -> tuple[list[Any], dict[str, Any]]:
        if unnamed := [each for each in call.keywords if each.arg is None]:
            raise self.source.error(unnamed[0], "** is not supported; write the keywords out")
        return list(self._items(call.args)), {str(each.arg): self(each.value) for each in call.keywords}

    def call(self, node: ast.Call, function: Callable[..., Any]) -> Any:
        """`function` of the arguments of `node`."""
        with self.source.at(node):
            return call_with(ast.unparse(node.func), function, *self.arguments(node))

    def element(self, node: ast.Subscript, buffer: Buffer) -> Expr:
        indices = self(node.slice)
        indices = indices if isinstance(indices, tuple) else (indices,)
        if len(indices) != len(buffer.shape):
            raise ArgumentValueError(f"{buffer.name}: got {len(indices)} indices, expected {len(buffer.shape)}")
        return buffer[tuple(ops.as_index(as_scalar(index)) for index in indices)]

    def combined(self, op: ast.AST, a: Any, b: Any) -> Any:
        if type(op) not in _OPERATORS:
            raise ArgumentValueError("this operator is not supported")
        symbol, in_python = _OPERATORS[type(op)]
        if isinstance(a, str) and isinstance(b, str) and symbol in ("==", "!="):
            return in_python(a, b)
        if isinstance(a, tuple) and isinstance(b, tuple) and symbol == "+" and len(a) + len(b) <= _MOST_ITEMS:
            return a + b
        if not isinstance(as_scalar(a), Expr) and not isinstance(as_scalar(b), Expr):
            if symbol in ("**", "<<") and isinstance(a, int) and isinstance(b, int) and b > _MOST_BITS:
                raise ArgumentValueError(f"the exponent {b} is too large")
            return self._computed(in_python, a, b)
        if symbol == "**":
            raise ArgumentTypeError("** takes constants only; write T.pow")
        return operate(symbol.replace(">", "<"), b, a) if symbol in (">", ">=") else operate(symbol, a, as_scalar(b))

    def _computed(self, function: Callable[..., Any], *constants: Any) -> Any:
        try:
            return self._imported(as_scalar(function(*constants)))
        except (ArithmeticError, TypeError, ValueError) as error:
            raise ArgumentValueError(f"Python cannot compute this: {error}") from None

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value) if isinstance(value, int | float | str | None):
                return self._imported(value)
            case ast.Name(name):
                return self._look_up(name)
            case ast.Tuple(items) | ast.List(items):
                return self._items(items)
            case ast.Dict(keys, values) if None not in keys:
                return {str(self(key)): self(value) for key, value in zip(keys, values, strict=True) if key}
            case ast.Attribute(base, name):
                return self._attribute(self(base), name)
            case ast.Subscript(base):
                return self._subscript(node, self(base))
            case ast.BinOp(left, op, right):
                return self.combined(op, self(left), self(right))
            case ast.Compare(left, comparisons, others):
                sides = [self(each) for each in (left, *others)]
                return self._joined(ast.And(), list(map(self.combined, comparisons, sides, sides[1:])))
            case ast.BoolOp(op, operands):
                return self._joined(op, list(map(self.scalar, operands)))
            case ast.UnaryOp(op, operand):
                return self._unary(op, self.scalar(operand))
            case ast.IfExp(test, if_true, if_false):
                if not isinstance(condition := self.scalar(test), Expr):
                    return self(if_true if condition else if_false)
                return FUNCTIONS["Select"](condition, self.scalar(if_true), self.scalar(if_false))
            case ast.NamedExpr(ast.Name(name), value):
                self.names[name] = self(value)
                return self.names[name]
            case ast.Call():
                return self._call(node)
            case ast.Slice():
                raise ArgumentValueError("a slice is a vector; index one element, and make the loop T.vectorized")
        raise ArgumentValueError("this kind of expression is not supported")

    def _items(self, nodes: Sequence[ast.expr]) -> tuple[Any, ...]:
        items: list[Any] = []
        for node in nodes:
            value = self(node.value) if isinstance(node, ast.Starred) else (self(node),)
            if not isinstance(value, tuple) or (isinstance(node, ast.Starred) and len(items) > _MOST_ITEMS):
                raise self.source.error(node, f"got {described(value)} after *, expected a short tuple")
            items += value
        return tuple(items)

    def _look_up(self, name: str) -> Any:
        if name in self.names:
            return self.names[name]
        if name in self.enclosing:
            return self._imported(self.enclosing[name])
        if name not in _BUILTINS:
            raise ArgumentValueError(f"the name {name} is not defined")
        return _BUILTINS[name]

    def _imported(self, value: Any) -> Any:
        """A Python value as the script sees it."""
        match value:
            case ModuleType(__name__="aliquot.script.tirx" | "aliquot.script.ir"):
                return Word("")
            case np.generic() if value.dtype.kind in "biuf":
                return value.item()
            case int() if value.bit_length() > _MOST_BITS:
                raise ArgumentValueError("this integer is too large; write it as a float")
            case list() | tuple() if not hasattr(value, "_fields"):
                return tuple(map(self._imported, value))
            case typing.TypeVar():
                return self.declare(value.__name__, INT64)
            case Var(kind="size" | "scalar"):
                return self.declare(value.name, value.declared if value.kind == "size" else value.dtype)
            case Expr() if value.variables or value.buffers:
                raise ArgumentValueError(f"`{value}` was made outside the script; write its formula here")
        return value

    def _attribute(self, base: Any, name: str) -> Any:
        match base, name:
            case Word(path), _:
                return Word(f"{path}.{name}".lstrip("."))
            case Buffer(shape=shape), "shape":
                return tuple(length if length.variables else int(length) for length in shape)
            case Buffer() | Expr(), "dtype":
                return str((base if isinstance(base, Buffer) else ops.as_data(base)).dtype)
        is_foreign = not isinstance(base, Expr | Buffer | str | int | float | dict | None) and type(base) is not tuple
        if name.startswith("_") or not is_foreign or not hasattr(base, name):
            raise ArgumentValueError(f"{described(base)} has no attribute {name} that a script can use")
        return self._imported(getattr(base, name))

    def _subscript(self, node: ast.Subscript, base: Any) -> Any:
        if isinstance(base, Buffer):
            element = self.element(node, base)
            self.loaded.add(base)
            if element not in self.stored and any(isinstance(at, Load) and at.buffer is base for at in self.stored):
                raise ArgumentValueError(
                    f"this block has stored an element of {base.name}; index it as that store does"
                )
            return self.stored.get(element, element)
        key = self(node.slice)
        if isinstance(base, tuple) and isinstance(key, int) and -len(base) <= key < len(base):
            return base[key]
        if isinstance(base, dict) and isinstance(key, str | int) and key in base:
            return self._imported(base[key])
        raise ArgumentValueError(f"{described(base)} has no item {described(key)}")

    def _joined(self, op: ast.boolop, conditions: list[Any]) -> Any:
        if any(isinstance(each, Expr) for each in conditions):
            for each in conditions:
                if isinstance(each, Expr) and each.dtype is not BOOL:
                    raise ArgumentTypeError(f"`and` and `or` join conditions; write `{each} != 0`")
            return ops.all_of(conditions) if isinstance(op, ast.And) else ops.any_of(conditions)
        return next((each for each in conditions if bool(each) != isinstance(op, ast.And)), conditions[-1])

    def _unary(self, op: ast.unaryop, value: Any) -> Any:
        if isinstance(op, ast.Not):
            return ~ops.cast(value, BOOL) if isinstance(value, Expr) else not value
        if isinstance(op, ast.UAdd):
            return value
        function = operator.neg if isinstance(op, ast.USub) else operator.invert
        return function(value) if isinstance(value, Expr) else self._computed(function, value)

    def _call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute) and node.func.attr == "astype":
            return call_with("astype", convert, [self.scalar(node.func.value), *self.arguments(node)[0]], {})
        if not isinstance(word := self(node.func), Word):
            raise self.source.error(
                node.func, "a script is not executed, so it cannot call Python; compute the value before the function"
            )
        if word.path == "fold":
            return self._fold(node)
        if word.path not in FUNCTIONS and word.path not in (*_OF_PYTHON, "meta_var"):
            near = difflib.get_close_matches(word.path, FUNCTIONS, 1, 0.8)
            raise self.source.error(
                node.func, f"{word} is not supported here" + f"; did you mean T.{''.join(near)}?" * len(near)
            )
        arguments, keywords = self.arguments(node)
        if word.path == "meta_var":
            return call_with(word, lambda value: value, arguments, keywords)
        is_builtin = isinstance(node.func, ast.Name) and word.path in _OF_PYTHON
        if is_builtin and (word.path not in FUNCTIONS or not any(isinstance(each, Expr) for each in arguments)):
            return self._computed(_OF_PYTHON[word.path], *arguments)
        if word.path not in FUNCTIONS:
            raise ArgumentValueError(f"{word} is not supported here")
        if word.path == "reinterpret" and "dtype" in keywords:
            arguments.insert(0, keywords.pop("dtype"))
        if word.path not in TYPES and "dtype" not in inspect.signature(FUNCTIONS[word.path]).parameters:
            keywords.pop("dtype", None)  # Older versions name the type of each result.
            for each in (*arguments, *keywords.values()):
                as_scalar(each)
        return call_with(word, FUNCTIONS[word.path], arguments, keywords)

    def _fold(self, node: ast.Call) -> tuple[Expr, ...]:
        """`T.fold(extents, inits, lambda *axes, *totals: updates)`. An extent may be a lambda of the axes before it."""
        match node:
            case ast.Call(
                _, [ast.List(lengths), ast.List(starts), ast.Lambda(signature, ast.List(steps))], keywords
            ) if len(signature.args) == len(lengths) + len(starts) and len(steps) == len(starts) > 0:
                names = [each.arg for each in signature.args]
            case _:
                raise ArgumentValueError("expected T.fold([n], [first], lambda k, total: [next total])")
        axes = tuple(map(Var, names[: len(lengths)]))
        extents = []
        for position, length in enumerate(lengths):
            with self.scope():
                if isinstance(length, ast.Lambda):
                    self.names.update(zip((each.arg for each in length.args.args), axes[:position], strict=False))
                extents.append(ops.as_index(self.scalar(length.body if isinstance(length, ast.Lambda) else length)))
        inits = tuple(as_element(self.scalar(each)) for each in starts)
        totals = tuple(Var(name, init.dtype) for name, init in zip(names[len(axes) :], inits, strict=True))
        with self.scope():
            self.names.update(zip(names, (*axes, *totals), strict=True))
            pairs = zip(totals, steps, strict=True)
            updates = tuple(as_step(total, convert(self.scalar(step), total.dtype)) for total, step in pairs)
        if keywords:
            raise self.source.error(keywords[0], "T.fold takes no keyword")
        fold = Reduce(axes, tuple(extents), totals, inits, updates, 0, combiner_of(totals, updates))
        return tuple(map(fold.picking, range(len(totals))))
