"""Layouts that keep an image's aspect ratio, and give a model its patches as a sequence."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import MAX_SIZE
from aliquot.models.geometry import ON_NUMBERS, Operations, Window
from aliquot.models.layouts import Batch, Layout, Plan, View, integers
from aliquot.models.options import LONGEST, SHORTEST, Options, Size, as_lengths
from aliquot.models.pixels import Patches
from aliquot.models.values import Library

_QWEN_MOST_ASPECT = 200
_NAFLEX_SCALES, _NAFLEX_HALVINGS = (1e-5 / 10, 100.0), 24
"""The bisection is transformers', as its last step decides close cases. It ends within 1e-5."""


@dataclass(frozen=True)
class Patched(Layout):
    patches: Patches
    resizes: bool

    order: ClassVar[str]
    """Of the axes of a patch. T is time."""

    @property
    def block(self) -> int:
        return self.patches.side * self.patches.merge

    def blocks(self, height: Any, width: Any, ops: Operations) -> tuple[Any, Any]:
        """The rows and columns of blocks that an image is resized to."""
        raise NotImplementedError

    def fits(self, height: Any, width: Any, blocks: tuple[Any, Any]) -> Any:
        """Whether the family takes this image."""
        raise NotImplementedError

    def _resized(self, height: int, width: int) -> Size:
        rows, columns = self.blocks(height, width, ON_NUMBERS)
        return rows * self.block, columns * self.block

    def plan(self, height: int, width: int) -> Plan:
        size, (side, merge, _) = self._resized(height, width) if self.resizes else (height, width), self.patches
        if size[0] % (side * merge) or size[1] % (side * merge):
            raise ArgumentValueError(f"got the size {size}, expected multiples of {side * merge}, as do_resize is off")
        rows, columns = size[0] // side, size[1] // side
        view = View(Window(size if self.resizes else None, size))
        return Plan((height, width), [view], rows * columns, (rows, columns))


@dataclass(frozen=True)
class Qwen(Patched):
    """The nearest size of whole blocks whose area lies between two limits."""

    least_pixels: int
    most_pixels: int
    frames: int = 1
    """How many pictures share those limits."""

    order = "CTHW"

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        size = dict(options["size"]) if isinstance(options["size"], Mapping) else options["size"]
        for name, key in (("min_pixels", "shortest_edge"), ("max_pixels", "longest_edge")):
            if options.get(name) is not None and isinstance(size, dict):
                size |= {name: None, key: options.length(name)}
        limits = as_lengths(size, "size", [SHORTEST + LONGEST])
        patches = Patches(*map(options.length, ("patch_size", "merge_size", "temporal_patch_size")))
        return cls(patches, options.is_on("do_resize"), limits["shortest_edge"], limits["longest_edge"])

    def blocks(self, height: Any, width: Any, ops: Operations) -> tuple[Any, Any]:
        block, area = self.block, self.frames * height * width
        nearest = ops.round(height / block), ops.round(width / block)
        pixels = self.frames * nearest[0] * nearest[1] * block**2
        shrinking, growth = ops.sqrt(area / self.most_pixels), ops.sqrt(self.least_pixels / area)

        def along(length: Any, near: Any) -> Any:
            fewer, more = ops.maximum(ops.floor(length / shrinking / block), 1), ops.ceil(length * growth / block)
            return ops.select(pixels > self.most_pixels, fewer, ops.select(pixels < self.least_pixels, more, near))

        return along(height, nearest[0]), along(width, nearest[1])

    def fits(self, height: Any, width: Any, blocks: tuple[Any, Any]) -> Any:
        most = _QWEN_MOST_ASPECT if self.resizes else MAX_SIZE
        return (height / width <= most) & (width / height <= most)

    def _resized(self, height: int, width: int) -> Size:
        if not self.fits(height, width, (0, 0)):
            raise ArgumentValueError(
                f"got an image of height {height} and width {width}, expected an aspect ratio of at most "
                f"{_QWEN_MOST_ASPECT}; crop it to a less extreme shape"
            )
        return super()._resized(height, width)

    def extras(self, batch: Batch) -> dict[str, Any]:
        return {"image_grid_thw": integers([(1, *plan.grid) for plan in batch.plans], 3)}


@dataclass(frozen=True)
class NaFlex(Patched):
    """SigLIP 2: the largest size that has no more than so many patches."""

    most_patches: int

    order = "HWC"

    @classmethod
    def read(cls, options: Options, library: Library) -> Self:
        return cls(Patches(options.length("patch_size")), options.is_on("do_resize"), options.length("max_num_patches"))

    def blocks(self, height: Any, width: Any, ops: Operations) -> tuple[Any, Any]:
        def grid(scale: Any) -> tuple[Any, Any]:
            return ops.ceil(height * scale / self.block), ops.ceil(width * scale / self.block)

        low, high = (0 * height + scale for scale in _NAFLEX_SCALES)  # Floats of the lengths' kind.
        for _ in range(_NAFLEX_HALVINGS):
            middle = (low + high) / 2
            has_room = self.fits(height, width, grid(middle))
            low, high = ops.select(has_room, middle, low), ops.select(has_room, high, middle)
        return grid(low)

    def fits(self, height: Any, width: Any, blocks: tuple[Any, Any]) -> Any:
        return blocks[0] * blocks[1] <= self.most_patches

    def plan(self, height: int, width: int) -> Plan:
        if (plan := super().plan(height, width)).items > self.most_patches:
            raise ArgumentValueError(f"it has {plan.items} patches, but max_num_patches is {self.most_patches}")
        return plan

    def rows(self, samples: Sequence[range]) -> Sequence[Sequence[int]]:
        return [[number] for sample in samples for number in sample]

    def row_length(self, counts: Sequence[int]) -> int:
        return self.most_patches

    def extras(self, batch: Batch) -> dict[str, Any]:
        counts = integers([[plan.items] for plan in batch.plans], 1)
        return {
            "pixel_attention_mask": (np.arange(self.most_patches) < counts).astype(np.int32),
            "spatial_shapes": integers([plan.grid for plan in batch.plans], 2),
        }
