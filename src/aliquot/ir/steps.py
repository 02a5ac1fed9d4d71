"""The step of a reduction, where only its formula is given, as in a script."""

from __future__ import annotations

from collections.abc import Sequence

from aliquot.ir.combiners import combine, recognise
from aliquot.ir.expr import Binary, Call, Combiner, Expr, Select, Var


def as_step(total: Expr, update: Expr) -> Expr:
    """`update`, but a least or greatest float does not depend on which of two zeros came first."""
    match update:
        case Select(condition, taken, skipped) if skipped is total:
            return Select(condition, as_step(total, taken), total)
        case Binary("min" | "max" as op, a, b) if a is total or b is total:
            return combine(op, a, b)
    return update


def as_written(total: Expr, update: Expr) -> Expr:
    """The inverse of `as_step`."""
    match update:
        case Select(condition, taken, skipped) if skipped is total:
            return Select(condition, as_written(total, taken), total)
        case Call("minimum" | "maximum" as function, (a, b)) if a is total or b is total:
            return Binary("min" if function == "minimum" else "max", a, b)
    return update


def combiner_of(totals: Sequence[Var], updates: Sequence[Expr]) -> Combiner:
    """The combiner, if it can be recognised. A step may be skipped under a condition that uses no total."""

    def taken(total: Var, update: Expr) -> Expr:
        if isinstance(update, Select) and update.if_false is total and update.condition.variables.isdisjoint(totals):
            return taken(total, update.if_true)
        return update

    return recognise(totals, list(map(taken, totals, updates)))
