"""A processor as a C function of one image. The object works out the geometry, which Python does outside the kernel."""

from __future__ import annotations

import os
from collections.abc import Mapping

from aliquot.codegen.exported import Interface
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import FLOAT64, INDEX
from aliquot.ir.expr import Expr
from aliquot.ir.ops import as_index, cast, const, maximum, minimum, rounded, select
from aliquot.models.geometry import Operations, centred_padding, crop_start, resized_lengths
from aliquot.models.layouts import Whole
from aliquot.models.pixels import function_for
from aliquot.models.settings import Settings
from aliquot.models.views import Painter
from aliquot.runtime.export import export_functions
from aliquot.target import Target

_ON_EXPRESSIONS = Operations(
    minimum=minimum,
    maximum=maximum,
    equal=Expr.equal,
    select=select,
    round=lambda x: rounded("round", x),
    truncate=lambda x: cast(x, INDEX),
)


def export_processor(settings: Settings, path: str | os.PathLike[str], target: Target) -> None:
    if not isinstance(layout := settings.layout, Whole):
        raise ArgumentValueError(
            "image_processor_type: this family gives patches or several pictures for an image, "
            "but an exported processor writes one picture; call it from Python"
        )
    painter, channels = Painter(settings), settings.values.channels or 3
    recipe = painter.recipe("HWC", channels, channels, layout.size is not None)
    margin = layout.margin if layout.margin == "black" or layout.pad_size or layout.divisor else None
    func = function_for(recipe._replace(has_window=True, margin=margin), painter.operands(channels))
    height, width, _ = func.params[0].shape
    resized = (height, width) if layout.size is None else resized_formulas(layout.size, height, width)
    kept = resized if layout.crop is None else tuple(map(as_index, layout.crop))
    corner = [crop_start(old, new, layout.library, _ON_EXPRESSIONS) for old, new in zip(resized, kept, strict=True)]
    if layout.divisor:
        (top, rows), (left, columns) = (centred_padding(length, layout.divisor) for length in resized)
        corner, kept = [top, left], (rows, columns)
    padded = kept
    if layout.pad_size is not None:  # An image for which it has no room gets the length 0, which is refused.
        padded = tuple(select(old <= new, as_index(new), 0) for old, new in zip(kept, layout.pad_size, strict=True))
    names = "RH", "RW", "OH", "OW", "top", "left", "height", "width"
    formulas = dict(zip(names, (*resized, *padded, *corner, *kept), strict=True))
    derived = {var: formulas[var.name] for var in func.scalars if var.name in formulas}
    export_functions([Interface(func, derived)], path, target)


def resized_formulas(size: Mapping[str, int], height: Expr, width: Expr) -> tuple[Expr, Expr]:
    limits = {name: const(value, FLOAT64) for name, value in size.items()}
    return resized_lengths(limits, cast(height, FLOAT64), cast(width, FLOAT64), _ON_EXPRESSIONS)
