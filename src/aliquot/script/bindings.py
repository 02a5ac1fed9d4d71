"""What loops and blocks have in common: giving names their values, and the statements that have no effect."""

from __future__ import annotations

import ast
from typing import Any

from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentValueError
from aliquot.ir import ops
from aliquot.ir.dtype import MAX_SIZE
from aliquot.ir.expr import ZERO, Expr
from aliquot.script.expressions import Evaluator, as_scalar, described
from aliquot.script.vocabulary import convert

_HINTS = ("reads", "writes", "assume", "preflattened_buffer")
"""What the compiler would have to take on trust. It is not even evaluated."""


def read_simple(evaluate: Evaluator, node: ast.stmt) -> None:
    """A statement that may stand anywhere: a name for a value, or one that has no effect."""
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()):
            pass
        case ast.Expr(ast.Call() as call) if evaluate.word(call) in (*_HINTS, "block_attr", "sblock_attr"):
            pass
        case ast.Expr(ast.Call(_, [ast.Constant() | ast.Call() as inner]) as call) if evaluate.word(call) == "evaluate":
            read_simple(evaluate, ast.copy_location(ast.Expr(inner), inner))
        case ast.Assign([ast.Name() | ast.Tuple() as target], value):
            bind(evaluate, target, evaluate(value), is_variable=False)
        case ast.AnnAssign(ast.Name() as target, annotation, ast.expr() as value):
            word = evaluate.word(annotation.slice if isinstance(annotation, ast.Subscript) else annotation)
            given = evaluate.scalar(value)
            is_index = isinstance(given, Expr) and given.dtype == "index" and word in ("int32", "int64")
            bind(evaluate, target, given if is_index or word == "let" else convert(given, word), is_variable=False)
        case ast.Expr(value):
            evaluate(value)
            raise ArgumentValueError("this value is not used")
        case ast.With([ast.withitem(header), *_]):
            raise evaluate.source.error(header, f"`with {ast.unparse(header)[:40]}` is not supported here")
        case _:
            raise ArgumentValueError("this kind of statement is not supported here")


def bind(evaluate: Evaluator, target: ast.expr, value: Any, *, is_variable: bool = True) -> None:
    """Gives a name its value. A second value would make it a mutable variable, which the IR has not."""
    match target:
        case ast.Name(name):
            if not is_variable and name in evaluate.names and name != "_":
                raise evaluate.source.error(target, f"{name} has a value already, and cannot change; use a new name")
            evaluate.names[name] = value
        case ast.Tuple(targets) if isinstance(value, tuple) and len(value) == len(targets):
            for each, item in zip(targets, value, strict=True):
                bind(evaluate, each, item, is_variable=is_variable)
        case _:
            count = len(value) if isinstance(value, tuple) else 1
            raise evaluate.source.error(target, f"expected {count} name{'s' * (count != 1)}")


def names_in(evaluate: Evaluator, target: ast.expr, count: int) -> list[ast.Name]:
    names = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    plain = [each for each in names if isinstance(each, ast.Name)]
    if not len(plain) == len(names) == count:
        raise evaluate.source.error(target, f"expected {count} name{'s' * (count != 1)}")
    return plain


def attributes_in(evaluate: Evaluator, call: ast.Call) -> dict[str, Any]:
    attrs = evaluate.call(call, lambda attrs: attrs)
    if not isinstance(attrs, dict):
        raise evaluate.source.error(call, f"got {described(attrs)}, expected a dict")
    return attrs


def minus(value: Expr, start: Expr) -> Expr:
    return value if start is ZERO else Facts().simplify(value - start)


def start_and_extent(start: Any, stop: Any, least: int = 1) -> tuple[Expr, Expr]:
    first, last = (ops.as_index(as_scalar(each)) for each in (start, stop))
    extent = minus(last, first)
    if (count := ops.constant_value(extent)) is not None and not least <= count <= MAX_SIZE**2:
        raise ArgumentValueError(f"got {count} iterations, expected at least {least} and at most {MAX_SIZE**2}")
    return first, extent
