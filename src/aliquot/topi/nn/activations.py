"""relu and softmax."""

from __future__ import annotations

from aliquot import te
from aliquot.errors import ArgumentTypeError
from aliquot.ir.expr import Expr
from aliquot.ir.ops import const, maximum
from aliquot.te import Tensor
from aliquot.te.overriding import overridable
from aliquot.te.tensor import as_tensor, map_elements
from aliquot.topi.arguments import as_axis
from aliquot.topi.reduction import reduce


@overridable
def relu(x: Tensor) -> Tensor:
    """max(x, 0). NaN stays NaN."""
    return map_elements(as_tensor(x, "x"), lambda element: maximum(element, const(0, x.dtype)))


@overridable
def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """exp(x) over its sum along `axis`. The greatest element is subtracted first, so nothing overflows."""
    if not as_tensor(x, "x").dtype.is_float:
        raise ArgumentTypeError(f"x: got the dtype {x.dtype}, expected a float type; convert it with topi.cast")
    dim = as_axis(axis, x)

    def line(at: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return at[:dim] + at[dim + 1 :]

    peaks = reduce(x, dim, False, te.max, "T_softmax_maxelem")
    powers = te.compute(x.shape, lambda *at: te.exp(x[at] - peaks[line(at)]), "T_softmax_exp")
    totals = reduce(powers, dim, False, te.sum, "T_softmax_expsum")
    return te.compute(x.shape, lambda *at: powers[at] / totals[line(at)], "T_softmax_norm")
