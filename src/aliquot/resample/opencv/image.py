"""A resize as OpenCV sees it: always two axes, with the channels interleaved along each row."""

from __future__ import annotations

from dataclasses import dataclass

from aliquot.ir.expr import ONE, Expr
from aliquot.ir.ops import as_index
from aliquot.resample.emulation import double
from aliquot.resample.request import Axis
from aliquot.te import Tensor


@dataclass(frozen=True, eq=False)
class Image:
    """A tensor and its two resized axes. Further dimensions count separate images, and their order changes no value."""

    pixels: Tensor
    height: Axis
    width: Axis
    channel_dim: int | None

    @property
    def axes(self) -> tuple[Axis, Axis]:
        return self.height, self.width

    @property
    def channels(self) -> Expr:
        return ONE if self.channel_dim is None else as_index(self.pixels.shape[self.channel_dim])

    @property
    def output_shape(self) -> tuple[Expr, ...]:
        lengths = {axis.dim: axis.m for axis in self.axes}
        return tuple(lengths.get(dim, as_index(length)) for dim, length in enumerate(self.pixels.shape))

    def is_in_whole_vector(self, indices: tuple[Expr, ...], lanes: int) -> Expr:
        """Whether OpenCV's vector loop over a row computes this output, rather than the scalar loop after it."""
        channel = 0 if self.channel_dim is None else indices[self.channel_dim]
        return indices[self.width.dim] * self.channels + channel < self.width.m * self.channels // lanes * lanes


def factor(axis: Axis) -> Expr:
    """Outputs for each input, in float64."""
    return double(axis.m) / double(axis.n) if axis.scale is None else axis.scale.factor


def step(axis: Axis) -> Expr:
    """Inputs for each output. Rounded twice, it is not always n / m."""
    return 1 / factor(axis)
