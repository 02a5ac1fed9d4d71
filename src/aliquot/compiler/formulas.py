"""Static expressions as Python functions. `ir.evaluate` would take longer to pick a variant than to run it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Cast, Compare, Const, Expr, Number, Select, Unary, Var
from aliquot.ir.ops import COMPARISONS, INTEGER_FOLDS

Values: TypeAlias = Mapping[Var, Number]
"""The sizes and scalars of one call."""
Formula: TypeAlias = Callable[[Values], Any]

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {**INTEGER_FOLDS, **COMPARISONS}


def compile_formula(expr: Expr) -> Formula:
    """Python does the exact arithmetic of sizes. Whatever wraps or rounds is left to `evaluate`."""
    match expr:
        case Const(value):
            return lambda values: value
        case Var():
            return operator.itemgetter(expr)
        case Binary(op, a, b) | Compare(op, a, b) if expr.dtype in (INDEX, BOOL) and op in _OPERATORS:
            apply, left, right = _OPERATORS[op], compile_formula(a), compile_formula(b)
            return lambda values: apply(left(values), right(values))
        case Cast(dtype, a) if dtype is INDEX and a.dtype.is_signed:
            return compile_formula(a)
        case Unary("~", a) if expr.dtype is BOOL:
            operand = compile_formula(a)
            return lambda values: not operand(values)
        case Select(condition, a, b):
            test, if_true, if_false = map(compile_formula, (condition, a, b))
            return lambda values: if_true(values) if test(values) else if_false(values)
    return lambda values: evaluate(expr, values).item()
