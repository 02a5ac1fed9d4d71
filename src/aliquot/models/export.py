"""A processor as a C function of one image. The object works out the geometry, which Python does outside the kernel."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from aliquot import te
from aliquot.codegen.exported import Interface
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import FLOAT64, INDEX
from aliquot.ir.expr import Expr
from aliquot.ir.ops import as_index, cast, const, maximum, minimum, rounded, select
from aliquot.ir.stmt import PrimFunc
from aliquot.models.geometry import Operations, centred_padding, crop_start, resized_lengths
from aliquot.models.layouts import Layout, Whole
from aliquot.models.patches import Patched
from aliquot.models.pixels import function_for
from aliquot.models.settings import Settings
from aliquot.models.tiles import AnyResolution, PanAndScan, Splits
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
    floor=lambda x: rounded("floor", x),
    ceil=lambda x: rounded("ceil", x),
    sqrt=te.sqrt,
)

_TILED: dict[type[Layout], tuple[str, str]] = {
    PanAndScan: ("do_pan_and_scan: with it Gemma 3 makes", "set it to False, or call the processor from Python"),
    AnyResolution: ("image_processor_type: LLaVA-NeXT makes", "call the processor from Python"),
    Splits: ("image_processor_type: Idefics3 and SmolVLM make", "call the processor from Python"),
}
"""Why each is refused, and the remedy."""


def export_processor(settings: Settings, path: str | os.PathLike[str], target: Target) -> None:
    layout, painter, channels = settings.layout, Painter(settings), settings.values.channels or 3

    def function(resizes: bool, **changes: Any) -> PrimFunc:
        recipe = painter.recipe("HWC", channels, channels, resizes)
        return function_for(recipe._replace(**changes), painter.operands(channels))

    layout = layout.each if isinstance(layout, PanAndScan) and not layout.most_crops else layout
    if isinstance(layout, Whole):
        margin = layout.margin if layout.margin == "black" or layout.pad_size or layout.divisor else None
        func = function(layout.size is not None, has_window=True, margin=margin)
        formulas = _picture_formulas(layout, *func.params[0].shape[:2])
    elif isinstance(layout, Patched):
        func = function(layout.resizes, layout=layout.order, patches=layout.patches)
        rows, columns = block_formulas(layout, *func.params[0].shape[:2])
        formulas = {"OH": rows, "OW": columns, "RH": rows * layout.block, "RW": columns * layout.block}
    else:
        cause, remedy = _TILED[type(layout)]
        raise ArgumentValueError(f"{cause} several pictures of an image, but an exported function writes one; {remedy}")
    derived = {var: formulas[var.name] for var in func.scalars if var.name in formulas}
    export_functions([Interface(func, derived)], path, target)


def block_formulas(layout: Patched, height: Expr, width: Expr) -> tuple[Expr, Expr]:
    """An image that the family does not take gets no blocks, which is refused."""
    lengths = cast(height, FLOAT64), cast(width, FLOAT64)
    if layout.resizes:
        rows, columns = layout.blocks(*lengths, _ON_EXPRESSIONS)
    else:
        whole = (select((each % layout.block).equal(0), each // layout.block, 0) for each in (height, width))
        rows, columns = (cast(each, FLOAT64) for each in whole)
    fits = layout.fits(*lengths, (rows, columns))
    return select(fits, cast(rows, INDEX), 0), select(fits, cast(columns, INDEX), 0)


def _picture_formulas(layout: Whole, height: Expr, width: Expr) -> dict[str, Expr]:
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
    return dict(zip(names, (*resized, *padded, *corner, *kept), strict=True))


def resized_formulas(size: Mapping[str, int], height: Expr, width: Expr) -> tuple[Expr, Expr]:
    limits = {name: const(value, FLOAT64) for name, value in size.items()}
    return resized_lengths(limits, cast(height, FLOAT64), cast(width, FLOAT64), _ON_EXPRESSIONS)
