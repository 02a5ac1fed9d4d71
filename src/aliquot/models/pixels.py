"""The one kernel of processors and transforms: resize or warp, window, margin, mirror, arithmetic and layout.

Sizes and statistics come at run time, so most models share their code.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from aliquot import te
from aliquot.frontend.resize.tensors import resize_tensor
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT64, UINT8
from aliquot.ir.evaluate import Array
from aliquot.ir.expr import Expr, Var
from aliquot.ir.ops import all_of, as_index, cast, const, maximum, reinterpret, select
from aliquot.ir.stmt import PrimFunc
from aliquot.locks import COMPILER_LOCK
from aliquot.models.filters import Filter
from aliquot.resample.pillow.warp import PILLOW_WARP
from aliquot.resample.warp.request import Warp
from aliquot.resample.warp.source import Source
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.log import Origin
from aliquot.runtime.recipes import build_recipe
from aliquot.te.tensor import constant

Operation: TypeAlias = Literal["multiply", "divide", "subtract", "multiply in float64"]
"""Each rounds to float32, as the library's own step does, so the bits are the same."""

Margin: TypeAlias = Literal["zeros", "black"]
"""What lies around the resized image: zeros in the result, or zeros that go through the arithmetic."""


class Patches(NamedTuple):
    """A result of square patches. They come row by row in blocks of `merge` by `merge`, and so do the blocks."""

    side: int
    merge: int = 1
    copies: int = 1
    """How often each channel's square is written, as the frames of a still video."""


class Warping(NamedTuple):
    """Which of Pillow's transforms takes the place of the resize."""

    method: str
    rows: int
    """Those of the coefficients: 2, or 3 in perspective."""
    case: str | None


class Recipe(NamedTuple):
    """All that the code depends on."""

    source_layout: str
    source_channels: int
    filter: Filter | Warping | None
    operations: tuple[Operation, ...]
    layout: str
    """That of the result, or of each patch."""
    channels: int
    reads_floats: bool = False
    has_window: bool = False
    """Whether the result starts at (`top`, `left`) of an image that is resized to `RH` by `RW`."""
    margin: Margin | None = None
    """With one, the window may reach outside that image, and all beyond `height` and `width` is zeros."""
    may_mirror: bool = False
    patches: Patches | None = None
    dtype: str | None = None
    """What the result is rounded to at last. A bfloat16 is written as the uint16 of its bits."""


_kernels: dict[Recipe, Kernel] = {}


def kernel_for(recipe: Recipe) -> Kernel:
    """It takes the image, a warp's coefficients and fill, a row of operands for each operation, and the result."""
    if (kernel := _kernels.get(recipe)) is None:
        origin = Origin("an image processor or transform")
        with COMPILER_LOCK:  # Threads that start together then share one kernel, and so its compilations.
            kernel = _kernels[recipe] = _kernels.get(recipe) or build_recipe(
                repr(recipe), lambda: function_for(recipe), origin
            )
    return kernel


def function_for(recipe: Recipe, fixed_operands: Array | None = None) -> PrimFunc:
    """With `fixed_operands`, they are constants and not an argument."""
    height: Expr = te.var("OH")
    width: Expr = te.var("OW")
    if (patches := recipe.patches) is None:
        shape = _in_order(recipe.layout, H=height, W=width, C=recipe.channels)
    else:
        patch = _in_order(recipe.layout, H=patches.side, W=patches.side, C=recipe.channels, T=patches.copies)
        shape = [height, width, patches.merge, patches.merge, *patch]
        height, width = (length * (patches.merge * patches.side) for length in (height, width))
    keeps_size = not (recipe.filter or recipe.has_window or patches)
    size = rows, columns = (height, width) if keeps_size else (te.var("H"), te.var("W"))
    source_shape = _in_order(recipe.source_layout, H=rows, W=columns, C=recipe.source_channels)
    image = resized = te.placeholder(source_shape, FLOAT32 if recipe.reads_floats else UINT8, "image")
    arguments: list[te.Tensor] = []
    if recipe.filter is not None:
        size = (te.var("RH"), te.var("RW")) if recipe.has_window or patches else (height, width)
    if isinstance(recipe.filter, Warping):
        resized, *arguments = _warped(image, recipe.source_layout, size, recipe.filter)
    elif recipe.filter is not None:
        method, like, antialias = recipe.filter
        resized = resize_tensor(image, size, method, like=like, antialias=antialias, layout=recipe.source_layout)
    operands = te.placeholder((len(recipe.operations) or 1, recipe.channels), FLOAT64, "operands")
    arguments += [operands] if recipe.operations and fixed_operands is None else []
    if recipe.operations and fixed_operands is not None:
        operands = constant(fixed_operands, "operands")
    top, left, mirrored = (Var(name, INT64, "scalar") for name in ("top", "left", "mirrored"))
    frame = [Var(name, INT64, "scalar") for name in ("height", "width")]

    def pixel(i: Expr, j: Expr, c: Expr) -> Expr:
        return resized[_in_order(recipe.source_layout, H=i, W=j, C=c)]

    def finished(value: Expr, c: Expr) -> Expr:
        for number, operation in enumerate(recipe.operations):
            value = _apply(operation, value, operands[number, c])
        return _rounded(value, recipe.dtype)

    def element(*indices: Expr) -> Expr:
        i, j, c = _place(recipe, indices)
        j = select(mirrored.equal(0), j, width - 1 - j) if recipe.may_mirror else j
        if recipe.margin is not None:
            y, x = i + as_index(top), j + as_index(left)
            is_framed = all_of([i < as_index(frame[0]), j < as_index(frame[1])])
            is_inside = all_of([y >= 0, y < size[0], x >= 0, x < size[1], is_framed])
            value = finished(pixel(y, x, c), c)
            fill: Expr = const(0, value.dtype)
            if recipe.margin == "black":
                fill = select(is_framed, finished(const(0, UINT8), c), fill)
            return select(is_inside, value, fill)
        if recipe.has_window:  # The maximum changes no value that is passed. It tells the analyser the sign.
            i, j = i + maximum(as_index(top), 0), j + maximum(as_index(left), 0)
        return finished(pixel(i, j, c), c)

    scalars = [top, left] * recipe.has_window + [mirrored] * recipe.may_mirror + frame * bool(recipe.margin)
    return te.create_prim_func([image, *arguments, te.compute(shape, element, "pixel_values"), *scalars])


def _warped(image: te.Tensor, layout: str, size: tuple[Expr, Expr], warping: Warping) -> list[te.Tensor]:
    """The warped image, and the placeholders of its coefficients and its fill."""
    down, across, channel = map(layout.index, "HWC")
    coefficients = te.placeholder((warping.rows, 3), FLOAT64, "coefficients")
    fill = te.placeholder((image.shape[channel],), UINT8, "fill")
    warp = Warp(Source(image, (down, across), channel, fill=fill), coefficients, size, warping.method, warping.case)
    return [PILLOW_WARP.warp(warp), coefficients, fill]


def _in_order(layout: str, **lengths: Any) -> list[Any]:
    return [lengths[letter] for letter in layout]


def _place(recipe: Recipe, indices: Sequence[Expr]) -> tuple[Expr, Expr, Expr]:
    """The row, the column and the channel of an element of the result."""
    i, j, c = (indices[recipe.layout.index(letter) - len(recipe.layout)] for letter in "HWC")
    if recipe.patches is None:
        return i, j, c
    (side, merge, _), (block_row, block_column, row, column) = recipe.patches, indices[:4]
    return (block_row * merge + row) * side + i, (block_column * merge + column) * side + j, c


def _apply(operation: Operation, value: Expr, operand: Expr) -> Expr:
    if operation == "multiply in float64":
        return cast(cast(value, FLOAT64) * operand, FLOAT32)
    value, operand = cast(value, FLOAT32), cast(operand, FLOAT32)
    return value * operand if operation == "multiply" else value / operand if operation == "divide" else value - operand


def _rounded(value: Expr, dtype: str | None) -> Expr:
    if dtype != "bfloat16":
        return value if dtype is None else cast(value, dtype)
    bits = reinterpret(cast(value, FLOAT32), const(0, "uint32").dtype)
    return cast((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16, "uint16")  # The high half, rounded half to even.


def is_planar(pixels: Array) -> bool:
    """Whether an array that is indexed as HWC has each channel's row in one piece."""
    return bool(pixels.shape[2] == 1 or pixels.strides[2] != pixels.itemsize)


def as_stored(pixels: Array) -> tuple[Array, str]:
    """An array that is indexed as HWC, with its axes in the order of its memory, and that order."""
    return (pixels.transpose(2, 0, 1), "CHW") if is_planar(pixels) else (pixels, "HWC")
