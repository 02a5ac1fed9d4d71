"""Pillow's straight alpha, in uint8: colours are multiplied by it and rounded to bytes, blended, and divided again."""

from __future__ import annotations

from aliquot import te
from aliquot.ir.dtype import UINT8, UINT16
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast, minimum, select
from aliquot.resample.emulation import single
from aliquot.te import Tensor


def premultiplied(x: Tensor, dim: int) -> Tensor:
    """The alpha is the last channel along `dim`."""

    def multiply(*indices: Expr) -> Expr:
        product = cast(x[indices], UINT16) * cast(_factor(x, dim, indices), UINT16) + cast(128, UINT16)
        byte = cast(8, UINT16)
        return cast((product + (product >> byte)) >> byte, UINT8)

    return te.compute(x.shape, multiply, "premultiplied")


def straightened(x: Tensor, dim: int, name: str = "straightened") -> Tensor:
    def divide(*indices: Expr) -> Expr:
        colour, alpha = single(x[indices]), single(_factor(x, dim, indices))
        # The quotient of such small integers truncates in float32 as it does exactly, and vectors can divide floats.
        return cast(minimum(colour * 255 / select(alpha.equal(0), 255, alpha), 255), UINT8)

    return te.compute(x.shape, divide, name)


def _factor(x: Tensor, dim: int, indices: tuple[Expr, ...]) -> Expr:
    """The pixel's alpha for a colour, and 255, which changes nothing, for the alpha itself."""
    last = x.shape[dim] - 1
    return select(indices[dim].equal(last), cast(255, UINT8), x[(*indices[:dim], last, *indices[dim + 1 :])])
