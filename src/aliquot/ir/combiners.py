"""What a reduction's combiner means. It names an operation for each accumulator.

"+", "*", "min", "max", "&", "|" and "^" are those of `combine`. "first" and "last" are a position: where the next
accumulator, a "max", first or last had its value. That pair is an argmax.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from aliquot.ir.dtype import DType
from aliquot.ir.expr import Binary, Call, Combiner, Const, Expr, Var
from aliquot.ir.ops import const, operate, select, unify

_OPERATIONS = ("+", "*", "min", "max", "&", "|", "^")
_POSITIONS = ("first", "last")
_OF_FLOATS = {"min": "minimum", "max": "maximum"}


def combine(operation: str, a: Expr, b: Expr) -> Expr:
    """One step. Of two float zeros "min" and "max" pick by the sign, so that their order does not matter."""
    if operation in _OF_FLOATS and (a.dtype.is_float or b.dtype.is_float):
        return Call(_OF_FLOATS[operation], tuple(unify(a, b)))
    return operate(operation, a, b)


def split_step(total: Expr, update: Expr) -> tuple[str, Expr] | None:
    """The operation and the term with which `combine` makes `update` of `total`."""
    match update:
        case Binary(op, a, b) if op in _OPERATIONS and not (op in _OF_FLOATS and total.dtype.is_float):
            operation: str = op
        case Call("minimum" | "maximum" as function, (a, b)):
            operation = function[:3]
        case _:
            return None
    term = b if a is total else a if b is total else total
    return None if total in term.variables else (operation, term)


def recognise(totals: Sequence[Var], updates: Sequence[Expr]) -> Combiner:
    """The combiner by which each of `totals` meets a term. Any other function may depend on the order."""
    steps = [step for pair in zip(totals, updates, strict=True) if (step := split_step(*pair))]
    is_known = len(steps) == len(totals) and all(term.variables.isdisjoint(totals) for _, term in steps)
    return tuple(operation for operation, _ in steps) if is_known else ()


def identity(operation: str, dtype: DType) -> Const:
    """The value that a part with no steps has."""
    low, high = (-math.inf, math.inf) if dtype.is_float else dtype.limits
    return const({"*": 1, "min": high, "max": low, "&": -1}.get(operation, 0), dtype)


def merge(combiner: Combiner, left: Sequence[Expr], right: Sequence[Expr]) -> tuple[Expr, ...]:
    """The accumulators of two parts together, in whichever order the parts came."""
    if combiner[0] not in _POSITIONS:
        return tuple(map(combine, combiner, left, right))
    (here, old), (there, new) = left, right
    wins = beats(new, old) | (~beats(old, new) & (there < here if combiner[0] == "first" else there > here))
    return select(wins, there, here), select(wins, new, old)


def beats(new: Expr, old: Expr) -> Expr:
    """Whether `new` is greater than `old`, where NaN counts as the greatest."""
    return ~(new <= old) & old.equal(old) if new.dtype.is_float else new > old


def is_exact(combiner: Combiner, dtypes: Sequence[DType]) -> bool:
    """Whether parts that each keep their order give the same bits, however they are cut and merged."""
    pairs = zip(combiner, dtypes, strict=False)
    return bool(combiner) and not any(operation in ("+", "*") and dtype.is_float for operation, dtype in pairs)


def commutes(combiner: Combiner, dtypes: Sequence[DType]) -> bool:
    """Whether the steps give the same bits in any order."""
    return is_exact(combiner, dtypes) and combiner[0] not in _POSITIONS
