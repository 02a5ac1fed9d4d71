"""A processor as a C function of one image. The object works out the geometry, which Python does outside the kernel."""

from __future__ import annotations

import os
from collections.abc import Mapping

from aliquot.codegen.exported import Interface
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import FLOAT64, INDEX
from aliquot.ir.expr import Expr
from aliquot.ir.ops import as_index, cast, const, maximum, minimum, rounded, select
from aliquot.models.geometry import Operations, geometry_of, resized_lengths
from aliquot.models.pixels import interleaved_function
from aliquot.models.settings import Settings
from aliquot.runtime.export import export_functions
from aliquot.target import Target

_LARGE = 1 << 16
_ON_EXPRESSIONS = Operations(
    minimum=minimum,
    maximum=maximum,
    equal=Expr.equal,
    select=select,
    round=lambda x: rounded("round", x),
    truncate=lambda x: cast(x, INDEX),
)


def export_processor(settings: Settings, path: str | os.PathLike[str], target: Target) -> None:
    if settings.pad_size is not None:
        raise ArgumentValueError(
            f"pad_size: got {settings.pad_size}, but an exported processor does not pad; make it with do_pad=False, "
            "and let its strided function write into the corner of an array of zeros"
        )
    if any(extent.kept < extent.length for extent in geometry_of(settings, _LARGE, _LARGE, "image")):
        raise ArgumentValueError(
            f"crop_size: got {settings.crop}, which is more than size={settings.size}, "
            "but an exported processor does not pad"
        )
    func = interleaved_function(settings)
    height, width, _ = func.params[0].shape
    resized = (height, width) if settings.size is None else resized_formulas(settings.size, height, width)
    kept = resized if settings.crop is None else tuple(map(as_index, settings.crop))
    firsts = [maximum((length - inside) // 2, 0) for length, inside in zip(resized, kept, strict=True)]
    formulas = dict(zip(("RH", "RW", "OH", "OW", "top", "left"), (*resized, *kept, *firsts), strict=True))
    derived = {var: formulas[var.name] for var in func.scalars if var.name in formulas}
    export_functions([Interface(func, derived)], path, target)


def resized_formulas(size: Mapping[str, int], height: Expr, width: Expr) -> tuple[Expr, Expr]:
    limits = {name: const(value, FLOAT64) for name, value in size.items()}
    return resized_lengths(limits, cast(height, FLOAT64), cast(width, FLOAT64), _ON_EXPRESSIONS)
