"""How a family cuts an image up, and what it tells the model about that.

An image becomes some items of one shape: pictures or patches. A batch has all items in a row, or a row of them for each
image, filled up with zeros. The layouts here make one picture of an image. Others are in `tiles` and `patches`.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import MAX_SIZE
from aliquot.models.geometry import ON_NUMBERS, Window, centred_padding, crop_start, resized_size
from aliquot.models.options import EXACT, LONGEST, SHORTEST, SIZE_FORMS, Form, Options, Size, as_length, whole
from aliquot.models.pixels import Margin
from aliquot.models.values import Library

_CONVNEXT_CROPS_BELOW = 384


class View(NamedTuple):
    """One call of the kernel. It reads the `box` of what the windows `before` make of the image, as bytes."""

    window: Window
    box: tuple[slice, slice] = (slice(None), slice(None))
    before: tuple[Window, ...] = ()


class Plan(NamedTuple):
    """What becomes of one image."""

    original: Size
    views: Sequence[View]
    items: int = 1
    grid: Size = (0, 0)
    """Their rows and columns, where the model is told them."""


class Batch(NamedTuple):
    plans: Sequence[Plan]
    samples: Sequence[range]
    """The numbers of the images in each inner list of the call."""
    shape: tuple[int, ...]
    """That of `pixel_values`."""


class Layout:
    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        raise NotImplementedError

    def plan(self, height: int, width: int) -> Plan:
        raise NotImplementedError

    def item_size(self, plans: Sequence[Plan]) -> Size | None:
        """What every picture of the batch is padded to. None if each keeps its own size."""
        return None

    def rows(self, samples: Sequence[range]) -> Sequence[Sequence[int]] | None:
        """The numbers of the images in each row of the batch. None if it has no rows."""
        return None

    def row_length(self, counts: Sequence[int]) -> int:
        return max(counts, default=0)

    def extras(self, batch: Batch) -> dict[str, Any]:
        """The results beside `pixel_values`."""
        return {}


def integers(rows: Sequence[Sequence[int]], length: int) -> Any:
    return np.array(rows, np.int64).reshape(-1, length)


@dataclass(frozen=True)
class Whole(Layout):
    """Resize, centre crop, and zeros below and to the right. A step that is turned off is None."""

    library: Library
    size: Mapping[str, int] | None
    crop: Size | None = None
    pads: bool = False
    pad_size: Size | None = None
    """None pads to the largest image of the batch."""
    divisor: int | None = None
    """Zeros on all sides make the lengths multiples of it."""

    _forms: ClassVar[Sequence[Form]] = SIZE_FORMS

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        pads = options.is_on("do_pad")
        return cls(
            library,
            cls._size(options) if options.is_on("do_resize") else None,
            options.exact_size("crop_size") if options.is_on("do_center_crop") else None,
            pads,
            options.exact_size("pad_size") if pads and options.get("pad_size") is not None else None,
        )

    @classmethod
    def _size(cls, options: Options) -> dict[str, int]:
        return options.size(cls._forms)

    @property
    def fixed_size(self) -> Size | None:
        """The size of every result, if that does not depend on the images."""
        size = self.size or {}
        return self.pad_size or self.crop or ((size["height"], size["width"]) if set(size) == set(EXACT) else None)

    @property
    def margin(self) -> Margin | None:
        """It follows from the settings and not from the image, so that all images take one kernel."""
        size = self.size or {}
        least = (size["height"], size["width"]) if "height" in size else (size.get("shortest_edge", 0),) * 2
        if self.crop and ("longest_edge" in size or self.crop[0] > least[0] or self.crop[1] > least[1]):
            return "black"
        return "zeros" if self.pads or self.divisor else None

    def window(self, height: int, width: int) -> Window:
        resized = None if self.size is None else resized_size(self.size, height, width)
        rows, columns = resized or (height, width)
        if self.divisor:
            (top, rows), (left, columns) = (centred_padding(length, self.divisor) for length in (rows, columns))
            return Window(resized, (rows, columns), (top, left), self.margin)
        size = self.crop or (rows, columns)
        if self.pad_size is not None and (size[0] > self.pad_size[0] or size[1] > self.pad_size[1]):
            raise ArgumentValueError(f"it becomes {size}, for which pad_size={self.pad_size} has no room")
        top = crop_start(rows, size[0], self.library, ON_NUMBERS)
        left = crop_start(columns, size[1], self.library, ON_NUMBERS)
        return Window(resized, size, (top, left), self.margin)

    def plan(self, height: int, width: int) -> Plan:
        return Plan((height, width), [View(self.window(height, width))])

    def item_size(self, plans: Sequence[Plan]) -> Size | None:
        if self.fixed_size or not self.pads:
            return self.fixed_size
        sizes = [plan.views[0].window.size for plan in plans] or [(0, 0)]
        return max(height for height, _ in sizes), max(width for _, width in sizes)


class ConvNext(Whole):
    """A small model sees the middle of the image, and a large one all of it, squeezed into a square."""

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        if not options.is_on("do_resize"):
            return cls(library, None)
        side = options.size([SHORTEST])["shortest_edge"]
        if side >= _CONVNEXT_CROPS_BELOW:
            return cls(library, {"height": side, "width": side})
        return cls(library, {"shortest_edge": _before_crop(side, options)}, (side, side))


def _before_crop(length: int, options: Options) -> int:
    share = options.number("crop_pct")
    if not (share > 0 and 1 <= length / share <= MAX_SIZE):
        raise ArgumentValueError(f"crop_pct: got {share!r}, expected the share that is kept, such as 0.875")
    return math.floor(length / share)


class Timm(Whole):
    """timm's transform for evaluation."""

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        shape, mode = options["input_size"], options["crop_mode"]
        if not isinstance(shape, list | tuple) or len(shape) != 3:
            raise ArgumentValueError(f"input_size: got {shape!r}, expected the channels, the height and the width")
        crop = as_length(shape[1], "input_size"), as_length(shape[2], "input_size")
        height, width = (_before_crop(length, options) for length in crop)
        if mode == "squash":
            return cls(library, {"height": height, "width": width}, crop)
        if mode != "center" or height != width:
            raise ArgumentValueError(
                f"crop_mode: got {mode!r} for the size {crop}, expected 'squash', or 'center' for a square; "
                "for any other, pass timm's own transform to accelerate"
            )
        return cls(library, {"shortest_edge": height}, crop)


class Masked(Whole):
    """A detector is told which pixels are padding."""

    def extras(self, batch: Batch) -> dict[str, Any]:
        if not self.pads:
            return {}
        masks = np.zeros((len(batch.plans), *batch.shape[2:]), np.int64)
        for mask, plan in zip(masks, batch.plans, strict=True):
            height, width = plan.views[0].window.size
            mask[:height, :width] = 1
        return {"pixel_mask": masks}


class Detr(Masked):
    @classmethod
    def _size(cls, options: Options) -> dict[str, int]:
        if not isinstance(whole(options["size"]), numbers.Integral):
            return options.size()
        longest = {} if options["max_size"] is None else {"longest_edge": options.length("max_size")}
        return {"shortest_edge": options.length("size"), **longest}


class Sam(Whole):
    _forms = (LONGEST,)

    def extras(self, batch: Batch) -> dict[str, Any]:
        return {
            "original_sizes": integers([plan.original for plan in batch.plans], 2),
            "reshaped_input_sizes": integers([plan.views[0].window.size for plan in batch.plans], 2),
        }


class Dpt(Whole):
    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        layout = super().read(options, library)
        has_divisor = layout.pads and options["size_divisor"] is not None
        return replace(layout, pads=False, divisor=options.length("size_divisor") if has_divisor else None)

    @classmethod
    def _size(cls, options: Options) -> dict[str, int]:
        aspect = {"keep_aspect_ratio": 1} if options.is_on("keep_aspect_ratio") else {}
        return {**options.size([EXACT]), "multiple": options.length("ensure_multiple_of"), **aspect}
