"""Carrying out an image's plan: a call of the kernel for each of its views, straight into the batch."""

from __future__ import annotations

import numpy as np

from aliquot.ir.evaluate import Array
from aliquot.models.geometry import Window
from aliquot.models.layouts import Plan
from aliquot.models.patches import Patched
from aliquot.models.pixels import Recipe, as_stored, is_planar, kernel_for
from aliquot.models.settings import Settings
from aliquot.models.sources import channels_of
from aliquot.runtime.arrays import new_result


class Painter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        arithmetic = settings.values.arithmetic(settings.library)
        self._operations = tuple(operation for operation, _ in arithmetic)
        self._operands = np.array([np.broadcast_to(operands, 3) for _, operands in arithmetic]).reshape(-1, 3)

    def operands(self, channels: int) -> Array:
        return np.ascontiguousarray(self._operands[:, :channels])

    def recipe(self, source_layout: str, source_channels: int, channels: int, resizes: bool) -> Recipe:
        method, dtype = self._settings.filter if resizes else None, self._settings.dtype
        return Recipe(source_layout, source_channels, method, self._operations, "CHW", channels, dtype=dtype)

    def paint(self, image: Array, plan: Plan, items: Array) -> None:
        """Fills the image's `items` of a batch. `image` is indexed as HWC."""
        if isinstance(self._settings.layout, Patched):
            self.paint_patches(image, plan, items)
            return
        sources: dict[tuple[Window, ...], Array] = {(): image}
        for (window, box, before), out in zip(plan.views, items, strict=True):
            if before not in sources:
                sources[before] = self._resized_bytes(image, before)
            source, recipe = self._start(sources[before][box], window)
            self._run(_windowed(recipe, window), source, out, window)

    def paint_patches(self, image: Array, plan: Plan, items: Array, frame: int | None = None) -> None:
        """With a `frame`, only that one of each patch."""
        layout, window = self._settings.layout, plan.views[0].window
        assert isinstance(layout, Patched)
        (side, merge, copies), (source, recipe) = layout.patches, self._start(image, window)
        lengths = {"C": recipe.channels, "T": copies, "H": side, "W": side}
        shape = plan.grid[0] // merge, plan.grid[1] // merge, merge, merge, *(lengths[axis] for axis in layout.order)
        whole = items if items.flags.c_contiguous else items.copy()  # Only then is a reshape sure to be a view.
        out = whole.reshape(shape) if frame is None else whole.reshape(shape)[..., frame : frame + 1, :, :]
        patches = layout.patches if frame is None else layout.patches._replace(copies=1)
        self._run(recipe._replace(layout=layout.order, patches=patches), source, out, window)
        if whole is not items:
            items[...] = whole

    def _start(self, image: Array, window: Window) -> tuple[Array, Recipe]:
        source, layout = as_stored(image)
        return source, self.recipe(layout, image.shape[2], channels_of(image), window.resized is not None)

    def _resized_bytes(self, image: Array, windows: tuple[Window, ...]) -> Array:
        """The result lies in memory as the image does, so that one kernel reads both."""
        for window in windows:
            (source, recipe), stored = self._start(image, window), image.shape[2]
            shape = (stored, *window.size) if is_planar(image) else (*window.size, stored)
            out = new_result(shape, image.dtype, "size")
            recipe = recipe._replace(operations=(), layout=recipe.source_layout, channels=stored, dtype=None)
            self._run(_windowed(recipe, window), source, out, window)
            image = out.transpose(1, 2, 0) if recipe.layout == "CHW" else out
        return image

    def _run(self, recipe: Recipe, source: Array, out: Array, window: Window) -> None:
        scalars = {"top": window.corner[0], "left": window.corner[1]} if recipe.has_window else {}
        if window.resized is not None:
            scalars.update(RH=window.resized[0], RW=window.resized[1])
        if recipe.margin is not None:
            scalars.update(height=window.size[0], width=window.size[1])
        operands = [self.operands(recipe.channels)] if recipe.operations else []
        kernel_for(recipe)(source, *operands, out, **scalars)


def _windowed(recipe: Recipe, window: Window) -> Recipe:
    return recipe._replace(has_window=True, margin=window.margin)
