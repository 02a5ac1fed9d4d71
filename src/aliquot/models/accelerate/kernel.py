"""The kernel of a run of steps: resize, window, mirror, arithmetic and layout. Its numbers come at run time."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypeAlias

from aliquot import te
from aliquot.frontend.resize.tensors import resize_tensor
from aliquot.ir.dtype import FLOAT32, FLOAT64, INT64, UINT8
from aliquot.ir.expr import Expr, Var
from aliquot.ir.ops import as_index, cast, maximum, select
from aliquot.ir.stmt import PrimFunc
from aliquot.locks import COMPILER_LOCK
from aliquot.models.accelerate.filters import Filter
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.log import Origin
from aliquot.runtime.recipes import build_recipe

Operation: TypeAlias = Literal["multiply", "divide", "subtract", "multiply in float64"]
"""Each rounds to float32, as the library's own step does, so the bits are the same."""


class Recipe(NamedTuple):
    """All that the code depends on."""

    reads_floats: bool
    source_layout: str
    source_channels: int
    filter: Filter | None
    has_window: bool
    """Whether the result is only a part of the resized image."""
    may_mirror: bool
    operations: tuple[Operation, ...]
    layout: str
    channels: int


_kernels: dict[Recipe, Kernel] = {}


def kernel_for(recipe: Recipe) -> Kernel:
    """It takes the image, a row of operands for each operation if there are any, and the result."""
    if (kernel := _kernels.get(recipe)) is None:
        origin = Origin("an accelerated transform")
        with COMPILER_LOCK:  # Threads that start together then share one kernel, and so its compilations.
            kernel = _kernels[recipe] = _kernels.get(recipe) or build_recipe(
                repr(("accelerate", recipe)), lambda: _function(recipe), origin
            )
    return kernel


def _function(recipe: Recipe) -> PrimFunc:
    def shape(layout: str, **lengths: Any) -> list[Any]:
        return [lengths[letter] for letter in layout]

    height, width = te.var("OH"), te.var("OW")
    rows, columns = (te.var("H"), te.var("W")) if recipe.filter else (height, width)
    source_shape = shape(recipe.source_layout, H=rows, W=columns, C=recipe.source_channels)
    image = resized = te.placeholder(source_shape, FLOAT32 if recipe.reads_floats else UINT8, "image")
    operands = te.placeholder((len(recipe.operations) or 1, recipe.channels), FLOAT64, "operands")
    top, left, mirrored = (Var(name, INT64, "scalar") for name in ("top", "left", "mirrored"))
    if recipe.filter is not None:
        method, like, antialias = recipe.filter
        size = (te.var("RH"), te.var("RW")) if recipe.has_window else (height, width)
        resized = resize_tensor(image, size, method, like=like, antialias=antialias, layout=recipe.source_layout)

    def element(*indices: Expr) -> Expr:
        i, j, c = (indices[recipe.layout.index(letter)] for letter in "HWC")
        j = select(mirrored.equal(0), j, width - 1 - j) if recipe.may_mirror else j
        if recipe.has_window:  # The maximum changes no value that is passed. It tells the analyser the sign.
            i, j = i + maximum(as_index(top), 0), j + maximum(as_index(left), 0)
        value = resized[shape(recipe.source_layout, H=i, W=j, C=c)]
        for number, operation in enumerate(recipe.operations):
            value = _apply(operation, value, operands[number, c])
        return value

    result = te.compute(shape(recipe.layout, H=height, W=width, C=recipe.channels), element, "result")
    scalars = [top, left] * recipe.has_window + [mirrored] * recipe.may_mirror
    return te.create_prim_func([image, *([operands] if recipe.operations else []), result, *scalars])


def _apply(operation: Operation, value: Expr, operand: Expr) -> Expr:
    if operation == "multiply in float64":
        return cast(cast(value, FLOAT64) * operand, FLOAT32)
    value, operand = cast(value, FLOAT32), cast(operand, FLOAT32)
    return value * operand if operation == "multiply" else value / operand if operation == "divide" else value - operand
