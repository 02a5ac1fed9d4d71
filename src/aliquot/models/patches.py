"""Layouts that keep an image's aspect ratio, and give a model its patches as a sequence."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from aliquot.errors import ArgumentValueError
from aliquot.models.geometry import Window
from aliquot.models.layouts import Batch, Layout, Plan, View, integers
from aliquot.models.options import LONGEST, SHORTEST, Options, Size, as_lengths
from aliquot.models.pixels import Patches
from aliquot.models.values import Library

_QWEN_MOST_ASPECT = 200
_NAFLEX_PRECISION = 1e-5


@dataclass(frozen=True)
class Patched(Layout):
    patches: Patches
    resizes: bool

    order: ClassVar[str]
    """Of the axes of a patch. T is time."""

    def _resized(self, height: int, width: int) -> Size:
        raise NotImplementedError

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

    @property
    def block(self) -> int:
        return self.patches.side * self.patches.merge

    def _resized(self, height: int, width: int) -> Size:
        if max(height, width) / min(height, width) > _QWEN_MOST_ASPECT:
            raise ArgumentValueError(
                f"got an image of height {height} and width {width}, expected an aspect ratio of at most "
                f"{_QWEN_MOST_ASPECT}; crop it to a less extreme shape"
            )
        block, area = self.block, self.frames * height * width
        rows, columns = round(height / block), round(width / block)
        if self.frames * rows * columns * block**2 > self.most_pixels:
            scale = math.sqrt(area / self.most_pixels)
            rows, columns = (max(math.floor(length / scale / block), 1) for length in (height, width))
        elif self.frames * rows * columns * block**2 < self.least_pixels:
            scale = math.sqrt(self.least_pixels / area)
            rows, columns = (math.ceil(length * scale / block) for length in (height, width))
        return rows * block, columns * block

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

    def _resized(self, height: int, width: int) -> Size:
        side = self.patches.side

        def grid(scale: float) -> Size:
            return math.ceil(height * scale / side), math.ceil(width * scale / side)

        low, high = _NAFLEX_PRECISION / 10, 100.0
        while high - low >= _NAFLEX_PRECISION:  # The bisection is transformers', as its last step decides close cases.
            middle = (low + high) / 2
            low, high = (middle, high) if math.prod(grid(middle)) <= self.most_patches else (low, middle)
        rows, columns = grid(low)
        return rows * side, columns * side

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
