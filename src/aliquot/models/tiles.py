"""Layouts that give a model several pictures of one image: all of it, and its parts in more detail."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from aliquot.errors import ArgumentValueError
from aliquot.models.geometry import Window
from aliquot.models.layouts import Batch, Layout, Plan, View, Whole, integers
from aliquot.models.options import EXACT, LONGEST, SHORTEST, Options, Size, as_lengths, as_size
from aliquot.models.values import Library

_IDEFICS_LONGEST = 4096


def _boxes(size: Size, tile: Size) -> list[tuple[slice, slice]]:
    """Row by row. The last of an axis may be shorter."""
    rows, columns = (
        [slice(start, min(start + step, length)) for start in range(0, length, step)]
        for length, step in zip(size, tile, strict=True)
    )
    return list(itertools.product(rows, columns))


def _size_of(box: tuple[slice, slice]) -> Size:
    return box[0].stop - box[0].start, box[1].stop - box[1].start


@dataclass(frozen=True)
class PanAndScan(Layout):
    """Gemma 3: the image, and then, if it is long, its parts along that axis."""

    each: Whole
    most_crops: int = 0
    least_side: int = 1
    least_ratio: float = math.inf

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        options.require_on("do_resize")
        each = Whole(library, options.size([EXACT]))
        if not options.is_on("do_pan_and_scan"):
            return cls(each)
        most, least = options.length("pan_and_scan_max_num_crops"), options.length("pan_and_scan_min_crop_size")
        return cls(each, most, least, options.number("pan_and_scan_min_ratio_to_activate"))

    def plan(self, height: int, width: int) -> Plan:
        views, (short, long) = [View(self.each.window(height, width))], sorted((height, width))
        if long / short >= self.least_ratio:
            count = min(max(min(math.floor(long / short + 0.5), long // self.least_side), 2), self.most_crops)
            if min(short, step := math.ceil(long / count)) >= self.least_side:
                boxes = _boxes((height, width), (height, step) if width >= height else (step, width))
                views += [View(views[0].window, box) for box in boxes]
        return Plan((height, width), views, len(views))

    def item_size(self, plans: Sequence[Plan]) -> Size | None:
        return self.each.fixed_size

    def extras(self, batch: Batch) -> dict[str, Any]:
        return {"num_crops": np.array([plan.items - 1 for plan in batch.plans], np.int64)}


@dataclass(frozen=True)
class AnyResolution(Layout):
    """LLaVA-NeXT: the image, and then the tiles of the black canvas on which it loses the fewest pixels."""

    each: Whole
    canvases: tuple[Size, ...]

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        options.require_on("do_resize", "do_center_crop", "do_pad")
        name = "image_grid_pinpoints"
        if not isinstance(options[name], list | tuple) or not options[name]:
            raise ArgumentValueError(f"{name}: got {options[name]!r}, expected a list of heights with widths")
        each = Whole(library, options.size([EXACT, SHORTEST]), options.exact_size("crop_size"))
        return cls(each, tuple(as_size(canvas, name) for canvas in options[name]))

    def plan(self, height: int, width: int) -> Plan:
        def merit(canvas: Size) -> tuple[int, int]:
            scale = min(canvas[0] / height, canvas[1] / width)
            return min(int(height * scale) * int(width * scale), height * width), -canvas[0] * canvas[1]

        canvas = rows, columns = max(self.canvases, key=merit)
        if columns / width < rows / height:
            resized = min(math.ceil(height * (columns / width)), rows), columns
        else:
            resized = rows, min(math.ceil(width * (rows / height)), columns)
        pasted = Window(resized, canvas, (-((rows - resized[0]) // 2), -((columns - resized[1]) // 2)), "zeros")
        assert self.each.crop is not None
        views = [View(self.each.window(1, 1))]  # That of a square, whatever the image's shape.
        for box in _boxes(canvas, (self.each.crop[0],) * 2):
            window = self.each.window(*_size_of(box))
            if window.resized == _size_of(box):  # So it is for the published models, whose tiles need no second filter.
                window = window._replace(resized=None)
            views.append(View(window, box, (pasted,)))
        return Plan((height, width), views, len(views))

    def item_size(self, plans: Sequence[Plan]) -> Size | None:
        return self.each.crop

    def rows(self, samples: Sequence[range]) -> Sequence[Sequence[int]]:
        return [[number] for sample in samples for number in sample]

    def extras(self, batch: Batch) -> dict[str, Any]:
        return {"image_sizes": integers([plan.original for plan in batch.plans], 2)}


@dataclass(frozen=True)
class Splits(Layout):
    """Idefics3: the image is resized, stretched to whole tiles and cut up. The last picture shows all of it."""

    longest: int | None
    side: int
    splits: bool
    tells_grid: bool

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        options.require_on("do_pad")
        longest = options.size([LONGEST])["longest_edge"] if options.is_on("do_resize") else None
        side = as_lengths(options["max_image_size"], "max_image_size", [LONGEST])["longest_edge"]
        return cls(longest, side, options.is_on("do_image_splitting"), options.is_on("return_row_col_info"))

    def plan(self, height: int, width: int) -> Plan:
        sizes, tile = [(height, width)], (self.side, self.side)
        if self.longest is not None:
            size = _with_longest(sizes[-1], self.longest, 2)
            sizes.append(_with_longest(size, _IDEFICS_LONGEST, 1) if max(size) > _IDEFICS_LONGEST else size)
        if self.splits:
            sizes.append(_with_longest(sizes[-1], math.ceil(max(sizes[-1]) / self.side) * self.side, self.side))
        before = tuple(Window(new, new) for old, new in itertools.pairwise(sizes) if new != old)
        if not self.splits or sizes[-1] == tile:
            return Plan(sizes[0], [View(Window(None if self.splits else tile, tile), before=before)])
        views = [View(Window(None, tile), box, before) for box in _boxes(sizes[-1], tile)]
        views.append(View(Window(tile, tile), before=before))
        return Plan(sizes[0], views, len(views), (sizes[-1][0] // self.side, sizes[-1][1] // self.side))

    def item_size(self, plans: Sequence[Plan]) -> Size:
        return self.side, self.side

    def rows(self, samples: Sequence[range]) -> Sequence[Sequence[int]]:
        return samples

    def extras(self, batch: Batch) -> dict[str, Any]:
        masks = np.empty((*batch.shape[:2], self.side, self.side), np.int64)
        for mask, sample in zip(masks, batch.samples, strict=True):
            pictures = sum(batch.plans[number].items for number in sample)
            mask[:pictures], mask[pictures:] = 1, 0
        grids = {
            name: [[batch.plans[number].grid[axis] for number in sample] for sample in batch.samples]
            for axis, name in enumerate(("rows", "cols"))
        }
        return {"pixel_attention_mask": masks, **(grids if self.tells_grid else {})}


def _with_longest(size: Size, longest: int, multiple: int) -> Size:
    """The other side keeps the aspect ratio, and then grows to a multiple."""
    aspect, is_wide = size[1] / size[0], size[1] >= size[0]
    other = max(math.ceil(int(longest / aspect if is_wide else longest * aspect) / multiple) * multiple, 1)
    return (other, longest) if is_wide else (longest, other)
