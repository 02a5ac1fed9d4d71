"""`warp` like torch: `grid_sample` without `align_corners`, on a grid that is computed in float64 and rounded once."""

from __future__ import annotations

from aliquot.ir.dtype import FLOAT32, FLOAT64
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast
from aliquot.resample.emulation import double
from aliquot.resample.torch.grids import PADDINGS, sample_at
from aliquot.resample.warp.matrices import inverse
from aliquot.resample.warp.request import Warp, WarpProfile, require_blendable
from aliquot.resample.warp.source import Indices
from aliquot.te import Tensor


def _warp(warp: Warp) -> Tensor:
    source = warp.source
    require_blendable(source, warp.method, "like='torch'", (FLOAT32, FLOAT64))
    dtype = FLOAT64 if source.dtype is FLOAT64 else FLOAT32

    def element(at: Indices) -> Expr:
        place = zip(warp.coordinates(at), source.lengths, strict=True)
        grid = [cast((2 * p + 1) / double(n) - 1, dtype) for p, n in place]
        return sample_at(source, at, grid, warp.method, align_corners=False, fused=True)

    return source.compute(warp.size, element, "warp")


TORCH_WARP = WarpProfile("torch", inverse, _warp, tuple(PADDINGS.values()))
