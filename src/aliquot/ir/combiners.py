"""What a reduction's combiner means. It names an operation for each accumulator.

"+", "*", "min", "max", "&", "|" and "^" are those of Binary. "first" and "last" are a position: where the next
accumulator, a "max", first or last had its value. That pair is an argmax.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from aliquot.ir.dtype import DType
from aliquot.ir.expr import Binary, Combiner, Const, Expr, Var
from aliquot.ir.ops import const, operate, select

_OPERATIONS = ("+", "*", "min", "max", "&", "|", "^")
_POSITIONS = ("first", "last")


def recognise(totals: Sequence[Var], combined: Sequence[Expr]) -> Combiner:
    """The combiner by which each of `totals` met something that is none of them. Any other may depend on the order."""
    found = []
    for total, result in zip(totals, combined, strict=True):
        if not (isinstance(result, Binary) and result.op in _OPERATIONS and total in (result.a, result.b)):
            return ()
        if not (result.b if result.a is total else result.a).variables.isdisjoint(totals):
            return ()
        found.append(result.op)
    return tuple(found)


def identity(operation: str, dtype: DType) -> Const:
    """The value that a part with no steps has."""
    low, high = (-math.inf, math.inf) if dtype.is_float else dtype.limits
    return const({"*": 1, "min": high, "max": low, "&": -1}.get(operation, 0), dtype)


def merge(combiner: Combiner, left: Sequence[Expr], right: Sequence[Expr]) -> tuple[Expr, ...]:
    """The accumulators of two parts together, in whichever order the parts came."""

    def merged(number: int, operation: str) -> Expr:
        if operation not in _POSITIONS:
            return operate(operation, left[number], right[number])
        old, new = left[number + 1], right[number + 1]
        wins_ties = right[number] < left[number] if operation == "first" else right[number] > left[number]
        return select(beats(new, old) | (~beats(old, new) & wins_ties), right[number], left[number])

    return tuple(merged(number, operation) for number, operation in enumerate(combiner))


def beats(new: Expr, old: Expr) -> Expr:
    """Whether `new` is greater than `old`, where NaN counts as the greatest."""
    return ~(new <= old) & old.equal(old) if new.dtype.is_float else new > old


def commutes(combiner: Combiner, dtypes: Sequence[DType]) -> bool:
    """Whether the steps give the same bits in any order."""
    pairs = zip(combiner, dtypes, strict=False)
    return bool(combiner) and all(operation in _OPERATIONS and not dtype.is_float for operation, dtype in pairs)
