"""The transform that Pillow's `Image.rotate` makes of an angle."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from aliquot.resample.warp.matrices import Rows


class Rotation(NamedTuple):
    size: tuple[int, int]
    """The result's (width, height)."""
    coefficients: Rows
    is_copy: bool
    """Whether Pillow only transposes the pixels, whatever the filter and the alpha. Nearest gives the same."""


def rotation(
    size: tuple[int, int],
    degrees: float,
    center: Sequence[float] | None,
    translate: Sequence[float] | None,
    *,
    expand: bool,
) -> Rotation:
    """Of an image of `size`, which is (width, height), anticlockwise."""
    (width, height), degrees = size, degrees % 360.0
    cosine, sine = (round(function(-math.radians(degrees)), 15) for function in (math.cos, math.sin))

    def source_of(x: float, y: float, origin: tuple[float, float]) -> tuple[float, float]:
        return cosine * x + sine * y + origin[0], -sine * x + cosine * y + origin[1]

    is_right = degrees % 180 == 0 or (degrees % 90 == 0 and (expand or width == height))
    if is_copy := is_right and not (center or translate):
        size = (height, width) if degrees % 180 else size
        origin = source_of(-size[0] / 2, -size[1] / 2, (width / 2, height / 2))
    else:
        (cx, cy), (dx, dy) = center or (width / 2, height / 2), translate or (0, 0)
        origin = source_of(-cx - dx, -cy - dy, (cx, cy))
        if expand:
            xs, ys = zip(*(source_of(x, y, origin) for x in (0, width) for y in (0, height)), strict=True)
            size = math.ceil(max(xs)) - math.floor(min(xs)), math.ceil(max(ys)) - math.floor(min(ys))
            origin = source_of((width - size[0]) / 2, (height - size[1]) / 2, origin)
    return Rotation(size, [(cosine, sine, origin[0]), (-sine, cosine, origin[1])], is_copy)
