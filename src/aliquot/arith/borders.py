"""Where along an axis the clamps and the tests of positions change sides, as they do at an image's borders."""

from __future__ import annotations

import math
from collections.abc import Callable, Container
from dataclasses import dataclass

from aliquot.arith.polynomial import linear_in, polynomial_of
from aliquot.ir.dtype import INDEX
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import FALSE, TRUE, ZERO, Binary, Compare, Const, Expr, Select, Var
from aliquot.ir.ops import as_index, ceil_div, constant_value, operate, select
from aliquot.ir.visit import rewriter, walk

_MAX_DIVISOR = 16
"""A position over a larger divisor is a resize's index, which tables serve better."""


@dataclass(frozen=True, eq=False)
class Border:
    """A node is `before` while its variable is less than `place`, and from there on it is `after`."""

    place: Expr
    before: Expr
    after: Expr


def borders_of(node: Expr, var: Var) -> list[Border]:
    """Those whose places take no load to find."""
    found = _borders(node, var)
    return [] if any(each.place.buffers for each in found) else found


def _borders(node: Expr, var: Var) -> list[Border]:
    """For a remainder: where it starts and where it stops being its dividend. Any other node has one border at most."""
    match node:
        case Compare("<" | "<=" as op, a, b) if a.dtype is INDEX:
            return _by_sign(a - b - int(op == "<="), var, TRUE, FALSE)
        case Binary("min" | "max" as op, a, b) if a.dtype is INDEX:
            return _by_sign(a - b, var, *((a, b) if op == "min" else (b, a)))
        case Binary("%", a, b) if (
            a.dtype is INDEX and b.is_static and (constant_value(b) or _MAX_DIVISOR + 1) > _MAX_DIVISOR
        ):
            if 2 * _at_start(a, var) > (constant_value(b) or math.inf):  # The simplifier has added a period.
                a = (polynomial_of(a) - polynomial_of(b)).expr
            ends = _by_sign(a, var, node, a) + _by_sign(a - b, var, a, node)
            return ends if not ends or ends[0].after is a else ends[::-1]
    return []


def _at_start(value: Expr, var: Var) -> int:
    return int(evaluate(value, {var: 0})) if value.variables == {var} and not value.buffers else 0


def _by_sign(value: Expr, var: Var, if_negative: Expr, otherwise: Expr) -> list[Border]:
    """Where `value` changes its sign, if it is linear in `var` or in some `(var + shift) // number`."""
    atoms = [atom for atom in polynomial_of(value).atoms if var in atom.variables]
    match atoms:
        case [atom] if atom is var:
            divisor, shift = 1, as_index(0)
        case [Binary("//", a, Const(number)) as atom] if 0 < number <= _MAX_DIVISOR:
            if (line := linear_in(a, var)) is None or constant_value(line[0]) != 1:
                return []
            divisor, shift = int(number), line[1]
        case _:
            return []
    slope, rest = polynomial_of(value).factor_out(atom)
    if not slope.value:
        return []
    if slope.value > 0:
        return [Border(ceil_div(ZERO - rest.expr, slope.value) * divisor - shift, if_negative, otherwise)]
    return [Border((rest.expr // -slope.value + 1) * divisor - shift, otherwise, if_negative)]


def settling(var: Var, is_passed: Callable[[Border], bool | None]) -> Callable[[Expr], Expr]:
    """A function that replaces each node by one of its sides. `is_passed` says which, or None if it may be either."""

    def rule(node: Expr) -> Expr | None:
        match node:
            case Select(Const() as condition, a, b):
                return select(condition, a, b)
            case Binary("&" | "|" as op, a, b) if isinstance(a, Const) or isinstance(b, Const):
                return operate(op, a, b)
        match borders_of(node, var) if var in node.variables else []:
            case [border] if (passed := is_passed(border)) is not None:
                return border.after if passed else border.before
            case [start, stop] if (is_passed(start), is_passed(stop)) == (True, False):
                return start.after
        return None

    return rewriter(rule)


def is_digit(node: Expr, among: Container[Expr]) -> bool:
    """Whether `node` is a remainder whose quotient is used too, as in a reshape. That wraps around no border."""
    return isinstance(node, Binary) and node.op == "%" and Binary("//", node.a, node.b) in among


def interior(expr: Expr, var: Var) -> Expr:
    """An index, or a load, as it is far from the ends of the axis of `var`, where its clamps are idle."""
    nodes = set(walk(expr))

    def rule(node: Expr) -> Expr | None:
        if is_digit(node, nodes):
            return None
        sides = (side for border in _borders(node, var) for side in (border.before, border.after))
        return next((side for side in sides if side is not node and var in side.variables), None)

    return rewriter(rule)(expr) if var in expr.variables else expr
