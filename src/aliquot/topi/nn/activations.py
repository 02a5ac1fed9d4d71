"""relu, softmax and its logarithm."""

from __future__ import annotations

from collections.abc import Callable

from aliquot import te
from aliquot.ir.dtype import INT32
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, const, maximum, select
from aliquot.te import Tensor
from aliquot.te.elementwise import broadcast
from aliquot.te.overriding import overridable
from aliquot.te.tensor import as_tensor, map_elements
from aliquot.topi.arguments import as_axis, as_float_tensor
from aliquot.topi.formulas import log1p, widened
from aliquot.topi.reduction import reduce
from aliquot.topi.summation import sum_along


@overridable
def relu(x: Tensor) -> Tensor:
    """max(x, 0). NaN stays NaN."""
    return map_elements(as_tensor(x, "x"), lambda element: maximum(element, const(0, x.dtype)))


@overridable
def softmax(x: Tensor, axis: int = -1) -> Tensor:
    """exp(x) over its sum along `axis`. The greatest element is subtracted first, so nothing overflows."""
    dim = as_axis(axis, as_float_tensor(x, "x"))
    return softmax_with(x, dim, lambda powers: reduce(powers, dim, False, te.sum, "T_softmax_expsum"))


def softmax_with(x: Tensor, dim: int, add_up: Callable[[Tensor], Tensor]) -> Tensor:
    """`softmax`, where `add_up` sums a tensor along `dim`."""

    def line(at: tuple[Expr, ...]) -> tuple[Expr, ...]:
        return at[:dim] + at[dim + 1 :]

    peaks = reduce(x, dim, False, te.max, "T_softmax_maxelem")
    powers = te.compute(x.shape, lambda *at: te.exp(x[at] - peaks[line(at)]), "T_softmax_exp")
    totals = add_up(powers)
    return te.compute(x.shape, lambda *at: powers[at] / totals[line(at)], "T_softmax_norm")


@overridable
def log_softmax(x: Tensor, axis: int = -1) -> Tensor:
    """The logarithm of `softmax`. The greatest element's 1 is kept out of the sum, or it would swamp the others."""
    dim = as_axis(axis, as_float_tensor(x, "x"))
    shifted = broadcast(lambda a, b: widened(a) - widened(b), [x, reduce(x, dim, True, te.max, "peaks")], "shifted")

    def add_up(term: Callable[[Expr], Expr], name: str) -> Tensor:
        shape, dtype = x.buffer.shape, shifted.dtype
        return sum_along(
            shape, [dim], lambda *at: term(shifted[at]), lambda total: cast(total, dtype), name, keepdims=True
        )

    others = add_up(lambda each: select(each.equal(0), 0, te.exp(each)), "others")
    ties = add_up(lambda each: cast(each.equal(0), INT32), "ties")
    logarithms = broadcast(lambda rest, ones: log1p(rest + (ones - 1)), [others, ties], "logarithms")
    return broadcast(lambda a, b: cast(a - b, x.dtype), [shifted, logarithms], "log_softmax")
