"""C's integer division, which rounds towards zero, in terms of the IR's, which floors."""

from __future__ import annotations

from aliquot.errors import ArgumentTypeError
from aliquot.ir.expr import Expr, ExprLike
from aliquot.ir.ops import const, select, unify


def truncated_division(left: ExprLike, right: ExprLike) -> tuple[Expr, Expr]:
    """The quotient and the remainder. Where the signs are known to agree, they simplify to `//` and `%`."""
    a, b = unify(left, right)
    if not a.dtype.is_integer:
        raise ArgumentTypeError(f"`{a}` and `{b}` are {a.dtype}, expected integers; write / to divide floats")
    zero, one = const(0, a.dtype), const(1, a.dtype)
    floors = (a < zero).equal(b < zero) | (a % b).equal(zero)
    return select(floors, a // b, a // b + one), select(floors, a % b, a % b - b)
