"""exp, sin, tanh and sigmoid as polynomials in the IR, so that every target computes the same bits."""

from aliquot.ir.expr import Call, Expr


def expand_elementary(call: Call) -> Expr:
    raise NotImplementedError(call.function)
