"""Inverting an index that never falls: from which position on does it reach a given value?"""

from __future__ import annotations

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import polynomial_of
from aliquot.ir.expr import Binary, Expr, Select, Var
from aliquot.ir.ops import ceil_div, clamp, maximum, minimum, select


def first_reaching(facts: Facts, index: Expr, var: Var, extent: Expr, value: Expr) -> Expr | None:
    """The least `var` below `extent` at which `index >= value`, or else `extent`. None if `index` may fall."""

    def threshold(expr: Expr, wanted: Expr) -> Expr | None:
        """t, such that `expr >= wanted` exactly where `var >= t`."""
        if var not in expr.variables:
            return select(expr >= wanted, 0, extent)
        polynomial = polynomial_of(expr)
        atom = next(each for each in polynomial.atoms if var in each.variables)
        slope, rest = (part.expr for part in polynomial.factor_out(atom))
        if var in slope.variables | rest.variables or not facts.proves(slope >= 0):
            return None
        rising = of_atom(atom, ceil_div(wanted - rest, maximum(slope, 1)))
        return None if rising is None else select(slope >= 1, rising, select(rest >= wanted, 0, extent))

    def of_atom(atom: Expr, wanted: Expr) -> Expr | None:
        match atom:
            case Var():
                return wanted
            case Binary("//", a, b) if var not in b.variables and facts.proves(b >= 1):
                return threshold(a, wanted * b)
            case Binary("rounddiv", a, b) if var not in b.variables and facts.proves(b >= 1):
                # A tie just below `wanted` reaches it only if it is even.
                return threshold(a, ceil_div((2 * wanted - 1) * b + wanted % 2, 2))
            case Binary("min" | "max" as op, a, b):
                first, second = threshold(a, wanted), threshold(b, wanted)
                if first is not None and second is not None:
                    return (maximum if op == "min" else minimum)(first, second)
            case Select(condition, a, b) if var not in condition.variables:
                first, second = threshold(a, wanted), threshold(b, wanted)
                if first is not None and second is not None:
                    return select(condition, first, second)
        return None

    position = threshold(index, value)
    return None if position is None else facts.simplify(clamp(position, 0, extent))
