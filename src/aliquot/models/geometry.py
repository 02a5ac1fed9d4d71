"""The sizes that an image goes through. They are rounded as transformers rounds them, float errors and all."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import MAX_SIZE
from aliquot.models.settings import Settings, Size


class Extent(NamedTuple):
    """One axis. Of the `resized` pixels, `kept` from `first` on go to `offset` in a result of `length`."""

    resized: int
    first: int
    kept: int
    offset: int
    length: int

    @property
    def window(self) -> slice:
        return slice(self.offset, self.offset + self.kept)


class Geometry(NamedTuple):
    rows: Extent
    columns: Extent

    @property
    def size(self) -> Size:
        """That of the result, before any padding."""
        return self.rows.length, self.columns.length


class Operations(NamedTuple):
    """What `resized_lengths` needs beside operators. A call gives it numbers, and an export gives it expressions."""

    minimum: Callable[[Any, Any], Any]
    maximum: Callable[[Any, Any], Any]
    equal: Callable[[Any, Any], Any]
    select: Callable[[Any, Any, Any], Any]
    round: Callable[[Any], Any]
    truncate: Callable[[Any], Any]


_ON_NUMBERS = Operations(min, max, operator.eq, lambda test, a, b: a if test else b, round, int)


def geometry_of(settings: Settings, height: int, width: int, name: str) -> Geometry:
    resized = (height, width) if settings.size is None else resized_lengths(settings.size, height, width, _ON_NUMBERS)
    if not 1 <= min(resized) <= max(resized) <= MAX_SIZE:
        raise ArgumentValueError(
            f"{name}: got an image of height {height} and width {width}, which size={settings.size} makes {resized}; "
            "crop it to a less extreme shape"
        )
    return Geometry(*map(_centred, resized, settings.crop or resized))


def fixed_size(settings: Settings) -> Size | None:
    """The size of every result, if that does not depend on the images."""
    size = settings.size or {}
    return settings.pad_size or settings.crop or ((size["height"], size["width"]) if "height" in size else None)


def _centred(resized: int, length: int) -> Extent:
    start = (resized - length) // 2  # Negative where the crop is the longer.
    return Extent(resized, max(start, 0), min(resized, length), max(-start, 0), length)


def resized_lengths(size: Mapping[str, Any], height: Any, width: Any, ops: Operations) -> tuple[Any, Any]:
    if "height" in size:
        return ops.truncate(size["height"]), ops.truncate(size["width"])
    if "max_height" in size:
        scale = ops.minimum(size["max_height"] / height, size["max_width"] / width)
        return ops.truncate(height * scale), ops.truncate(width * scale)
    short, long = ops.minimum(height, width), ops.maximum(height, width)
    wanted = size["shortest_edge"]
    if (longest := size.get("longest_edge")) is not None:
        wanted = ops.select(long / short * wanted > longest, longest * short / long, wanted)
    new_short = ops.round(wanted)
    # An image whose short edge stays is left as it is, even where that passes `longest` a little.
    new_long = ops.select(ops.equal(new_short, short), long, wanted * long / short)
    is_wide = height <= width
    new_height, new_width = ops.select(is_wide, new_short, new_long), ops.select(is_wide, new_long, new_short)
    return ops.truncate(new_height), ops.truncate(new_width)
