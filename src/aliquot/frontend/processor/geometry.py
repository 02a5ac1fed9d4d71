"""The sizes that an image goes through. They are rounded as transformers rounds them, float errors and all."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from aliquot.errors import ArgumentValueError
from aliquot.frontend.processor.settings import Settings, Size
from aliquot.ir.dtype import MAX_SIZE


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


def geometry_of(settings: Settings, height: int, width: int, name: str) -> Geometry:
    resized = (height, width) if settings.size is None else _resized(settings.size, height, width)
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


def _resized(size: Mapping[str, int], height: int, width: int) -> Size:
    if "height" in size:
        return size["height"], size["width"]
    if "max_height" in size:
        scale = min(size["max_height"] / height, size["max_width"] / width)
        return int(height * scale), int(width * scale)
    short, long = _edges(min(height, width), max(height, width), size["shortest_edge"], size.get("longest_edge"))
    return (short, long) if height <= width else (long, short)


def _edges(short: int, long: int, shortest: int, longest: int | None) -> tuple[int, int]:
    wanted: float = shortest
    if longest is not None and long / short * shortest > longest:
        wanted = longest * short / long
    if round(wanted) == short:  # Left as it is, even where that passes `longest` a little.
        return short, long
    return round(wanted), int(wanted * long / short)
