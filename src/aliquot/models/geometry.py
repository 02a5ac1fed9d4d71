"""The sizes that an image goes through. They are rounded as transformers rounds them, float errors and all."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import MAX_SIZE
from aliquot.models.options import Size
from aliquot.models.pixels import Margin
from aliquot.models.values import Library


class Window(NamedTuple):
    """An image is resized, and `size` pixels from `corner` on are kept. Those outside the image are `margin`."""

    resized: Size | None
    """None takes no filter."""
    size: Size
    corner: Size = (0, 0)
    margin: Margin | None = None


class Operations(NamedTuple):
    """What the formulas here need beside operators. A call gives them numbers, and an export expressions."""

    minimum: Callable[[Any, Any], Any]
    maximum: Callable[[Any, Any], Any]
    equal: Callable[[Any, Any], Any]
    select: Callable[[Any, Any, Any], Any]
    round: Callable[[Any], Any]
    truncate: Callable[[Any], Any]
    floor: Callable[[Any], Any]
    ceil: Callable[[Any], Any]
    sqrt: Callable[[Any], Any]


ON_NUMBERS = Operations(
    min, max, operator.eq, lambda test, a, b: a if test else b, round, int, math.floor, math.ceil, math.sqrt
)


def resized_size(size: Mapping[str, int], height: int, width: int) -> Size:
    resized = resized_lengths(size, height, width, ON_NUMBERS)
    if not 1 <= min(resized) <= max(resized) <= MAX_SIZE:
        raise ArgumentValueError(
            f"got an image of height {height} and width {width}, which size={size} makes {resized}; "
            "crop it to a less extreme shape"
        )
    return resized


def resized_lengths(size: Mapping[str, Any], height: Any, width: Any, ops: Operations) -> tuple[Any, Any]:
    if "multiple" in size:
        return _in_multiples(size, height, width, ops)
    if "height" in size:
        return ops.truncate(size["height"]), ops.truncate(size["width"])
    if "max_height" in size:
        scale = ops.minimum(size["max_height"] / height, size["max_width"] / width)
        return ops.truncate(height * scale), ops.truncate(width * scale)
    short, long = ops.minimum(height, width), ops.maximum(height, width)
    if "shortest_edge" not in size:
        scale = size["longest_edge"] / long
        return ops.truncate(height * scale + 0.5), ops.truncate(width * scale + 0.5)
    wanted = size["shortest_edge"]
    if (longest := size.get("longest_edge")) is not None:
        wanted = ops.select(long / short * wanted > longest, longest * short / long, wanted)
    new_short = ops.round(wanted)
    # An image whose short edge stays is left as it is, even where that passes `longest` a little.
    new_long = ops.select(ops.equal(new_short, short), long, wanted * long / short)
    is_wide = height <= width
    new_height, new_width = ops.select(is_wide, new_short, new_long), ops.select(is_wide, new_long, new_short)
    return ops.truncate(new_height), ops.truncate(new_width)


def _in_multiples(size: Mapping[str, Any], height: Any, width: Any, ops: Operations) -> tuple[Any, Any]:
    """DPT's rule. To keep the aspect ratio, both axes take the scale that is nearer to 1."""
    down, across, multiple = size["height"] / height, size["width"] / width, size["multiple"]
    if "keep_aspect_ratio" in size:
        is_nearer = ops.maximum(1 - across, across - 1) < ops.maximum(1 - down, down - 1)
        down = across = ops.select(is_nearer, across, down)
    rows, columns = ops.round(down * height / multiple), ops.round(across * width / multiple)
    return ops.truncate(rows * multiple), ops.truncate(columns * multiple)


def crop_start(length: Any, kept: Any, library: Library, ops: Operations) -> Any:
    """Where a centre crop starts, which is negative if it is the longer. Each library has its way with a half."""
    spare = length - kept
    if library == "pillow":
        return spare // 2
    inside = (spare + spare // 2 % 2) // 2 if library == "timm" else spare // 2  # timm's goes to the even side.
    return ops.select(spare < 0, (spare + 1) // 2, inside)


def centred_padding(length: Any, divisor: int) -> tuple[Any, Any]:
    """The start and the length of a window that makes `length` a multiple of `divisor`."""
    padded = (length + divisor - 1) // divisor * divisor
    return 0 - (padded - length) // 2, padded
