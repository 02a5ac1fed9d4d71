"""What a caller asks of a library's warp, and what that says of itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from aliquot.errors import ArgumentTypeError
from aliquot.ir.dtype import FLOAT64, DType
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast
from aliquot.resample.warp.matrices import Rows
from aliquot.resample.warp.source import BORDERS, Indices, Source, tamed
from aliquot.te import Tensor

METHODS = ("nearest", "bilinear", "bicubic")


@dataclass(frozen=True, eq=False)
class Warp:
    """A warp whose arguments have been checked against the profile."""

    source: Source
    coefficients: Tensor
    """The rows that the profile's `invert` gave, in float64."""
    size: tuple[Expr, Expr]
    method: str
    case: str | None = None
    """What the profile's `case` said, if the coefficients were known before the call."""

    @property
    def is_perspective(self) -> bool:
        return bool(self.coefficients.shape[0] == 3)

    def rows(self, dtype: DType = FLOAT64) -> list[list[Expr]]:
        count = self.coefficients.shape[0]
        return [[cast(self.coefficients[row, column], dtype) for column in range(3)] for row in range(count)]

    def coordinates(self, at: Indices) -> list[Expr]:
        """The (y, x) that an output reads, in float64."""
        y, x = (cast(i, FLOAT64) for i in self.source.place(at))
        return project([a * x + (b * y + c) for a, b, c in self.rows()])


def project(values: list[Expr]) -> list[Expr]:
    """The (y, x) for the values of a matrix's rows."""
    x, y, *divisor = values
    return [tamed(y / divisor[0]), tamed(x / divisor[0])] if divisor else [y, x]


@dataclass(frozen=True, eq=False)
class WarpProfile:
    """One library's warp, written as te stages."""

    name: str
    invert: Callable[[Rows], Rows]
    """The library's coefficients, which go from the output to the input, for a matrix that goes the other way."""
    warp: Callable[[Warp], Tensor]
    """Writes the stages, keeping the dtype, and names the last `warp`. Refuses by name what the library lacks."""
    borders: tuple[str, ...] = BORDERS
    case: Callable[[Rows, tuple[int, ...], str], str | None] = lambda coefficients, size, method: None
    """Which of several algorithms the library picks by the coefficients, the size and the method."""


def require_blendable(source: Source, method: str, owner: str, dtypes: tuple[DType, ...]) -> None:
    if method != "nearest" and source.dtype not in dtypes:
        raise ArgumentTypeError(
            f"x: got dtype {source.dtype}, but {owner} has {method} warps only for {', '.join(dtypes)}; "
            "convert the array, or use the method 'nearest'"
        )
