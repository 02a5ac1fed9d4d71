"""The one kernel of a processor: resize, crop, rescale, normalise and transpose, for images of any size."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from aliquot import te
from aliquot.frontend.resize.tensors import resize_tensor
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT64, UINT8
from aliquot.ir.evaluate import Array
from aliquot.ir.expr import Expr, Var
from aliquot.ir.ops import as_index, cast, maximum
from aliquot.ir.stmt import PrimFunc
from aliquot.locks import COMPILER_LOCK
from aliquot.models.geometry import Geometry
from aliquot.models.settings import Settings, Values
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.log import Origin
from aliquot.runtime.recipes import build_recipe
from aliquot.te.tensor import constant


class _Recipe(NamedTuple):
    """All that the code depends on. Sizes are not among it, so most models of a family share a kernel."""

    method: str | None
    like: str
    values: Values
    channels: int
    stored_channels: int
    layout: str


_kernels: dict[_Recipe, Kernel] = {}


def write_pixels(settings: Settings, image: Array, geometry: Geometry, out: Array) -> None:
    """Fills the CHW array `out` from the HWC array `image`. What lies beyond `geometry.size` is padding."""
    (rows, columns), (height, width) = geometry, geometry.size
    # Margins are filled apart, so the kernel tests no pixel for being in one.
    if out.shape[1:] != (height, width):
        _fill_around(out, slice(0, height), slice(0, width), 0)
    if (rows.kept, columns.kept) != (height, width):
        _fill_around(out[:, :height, :width], rows.window, columns.window, _black(settings.values))

    is_planar = image.shape[2] == 1 or image.strides[1] == 1
    layout = "CHW" if is_planar else "HWC"
    kernel = _kernel(_Recipe(settings.method, settings.like, settings.values, len(out), image.shape[2], layout))
    sizes = {"top": rows.first, "left": columns.first}
    if settings.method is not None:
        sizes.update(RH=rows.resized, RW=columns.resized)
    kernel(image.transpose(2, 0, 1) if is_planar else image, out[:, rows.window, columns.window], **sizes)


def write_mask(geometry: Geometry, mask: Array) -> None:
    height, width = geometry.size
    mask[:height, :width] = 1
    _fill_around(mask, slice(0, height), slice(0, width), 0)


def _fill_around(planes: Array, rows: slice, columns: slice, value: Array | int) -> None:
    planes[..., : rows.start, :] = planes[..., rows.stop :, :] = value
    planes[..., rows, : columns.start] = planes[..., rows, columns.stop :] = value


def _black(values: Values) -> Array | int:
    """A crop that is larger than the image adds black before the values are normalised."""
    if values.mean is None:
        return 0
    return ((0 - np.array(values.mean, np.float32)) / np.array(values.std, np.float32))[:, None, None]


def interleaved_function(settings: Settings) -> PrimFunc:
    """What `write_pixels` runs for an HWC image with three channels, or as many as the statistics have."""
    channels = settings.values.channels or 3
    return _function(_Recipe(settings.method, settings.like, settings.values, channels, channels, "HWC"))


def _kernel(recipe: _Recipe) -> Kernel:
    if (kernel := _kernels.get(recipe)) is None:
        origin = Origin("an image processor")
        with COMPILER_LOCK:  # Threads that start together then share one kernel, and so its compilations.
            kernel = _kernels[recipe] = _kernels.get(recipe) or build_recipe(
                repr(recipe), lambda: _function(recipe), origin
            )
    return kernel


def _function(recipe: _Recipe) -> PrimFunc:
    lengths = {"H": te.var("H"), "W": te.var("W"), "C": recipe.stored_channels}
    image = resized = te.placeholder([lengths[letter] for letter in recipe.layout], UINT8, "image")
    top, left = Var("top", INT64, "scalar"), Var("left", INT64, "scalar")
    if recipe.method is not None:
        size = te.var("RH"), te.var("RW")
        resized = resize_tensor(image, size, recipe.method, like=recipe.like, layout=recipe.layout)
    factor, mean, std = recipe.values

    def table(numbers: tuple[float, ...], name: str) -> te.Tensor:
        return constant(np.broadcast_to(np.array(numbers, np.float32), recipe.channels), name)

    def element(c: Expr, i: Expr, j: Expr) -> Expr:
        # The maximum changes no value that is passed. It tells the analyser the sign.
        place = {"H": i + maximum(as_index(top), 0), "W": j + maximum(as_index(left), 0), "C": c}
        value = resized[[place[letter] for letter in recipe.layout]]
        # Each rounding is where transformers has it, so the bits are the same.
        if factor is not None:
            value = cast(cast(value, FLOAT64) * factor, FLOAT32)
        if mean is not None and std is not None:
            value = (cast(value, FLOAT32) - table(mean, "mean")[c]) / table(std, "std")[c]
        return value

    pixel_values = te.compute((recipe.channels, te.var("OH"), te.var("OW")), element, "pixel_values")
    return te.create_prim_func([image, pixel_values, top, left])
