"""What a caller asks of a profile, and what a profile says of itself."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from aliquot.ir.expr import TRUE, Expr
from aliquot.ir.ops import constant_value
from aliquot.resample.coordinates import Coordinate, half_pixel
from aliquot.te import Tensor


@dataclass(frozen=True, eq=False)
class Scale:
    """A factor given in place of a length. Its parts are constants or run-time scalars."""

    factor: Expr
    """The factor as the caller gave it, in float64."""
    centres: Coordinate
    """Half-pixel centres with the step 1 / factor."""


@dataclass(frozen=True, eq=False)
class Box:
    """The part of an axis that the output covers: 0 <= start < stop <= n. Constants or run-time scalars."""

    start: Expr
    """The first edge as the caller gave it, in float64; so is `stop`."""
    stop: Expr
    centres: Coordinate
    """Half-pixel centres of the outputs between the two."""


@dataclass(frozen=True, eq=False)
class Axis:
    """Dimension `dim` of the tensor, going from length `n` to length `m`. `name` is "d", "h" or "w"."""

    dim: int
    name: str
    n: Expr
    m: Expr
    scale: Scale | None = None
    box: Box | None = None

    @property
    def centres(self) -> Coordinate:
        """The exact half-pixel centres. They follow the box, but not the scale."""
        return half_pixel(self.n, self.m) if self.box is None else self.box.centres

    @property
    def unchanged(self) -> Expr:
        """The condition that each output lies on the input of its own number. A constant where that is known."""
        if self.box is not None:
            centres = self.box.centres
            return self.n.equal(self.m) & centres.slope.equal(centres.denominator)
        return TRUE if self.n is self.m else self.n.equal(self.m)

    @property
    def surely_unchanged(self) -> bool:
        return constant_value(self.unchanged) == 1


@dataclass(frozen=True, eq=False)
class Request:
    """A resize whose arguments have been checked against the profile's `methods` and `options`."""

    method: str
    axes: tuple[Axis, ...]
    """The one to three axes to resize, the outermost first."""
    channel_dim: int | None = None
    antialias: bool | None = None
    """Whether to antialias. None asks for the profile's default."""
    align_corners: bool = False
    straight_alpha: bool = False
    """Whether the last channel is an alpha by which the others are to be weighted."""


@dataclass(frozen=True, eq=False)
class Profile:
    """One library's resize, written as te stages."""

    name: str
    resize: Callable[[Tensor, Request], Tensor]
    """Writes the stages, keeping the dtype, and names the last `resize`. Refuses by name what the library lacks."""
    methods: tuple[str, ...]
    options: frozenset[str]
    """Those it takes of "scale", "box", "antialias", "align_corners" and "alpha"."""
    scale_rounding: Literal["exact", "floor", "round"] = "exact"
    """How n*scale becomes a length: the float64 product floored or rounded to even, or the fraction rounded."""
