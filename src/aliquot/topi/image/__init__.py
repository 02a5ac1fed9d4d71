"""Resizes with exact indices, and sampling on grids, under TVM's names."""

from aliquot.topi.image.crops import crop_and_resize
from aliquot.topi.image.grids import affine_grid as affine_grid
from aliquot.topi.image.grids import grid_sample as grid_sample
from aliquot.topi.image.resize import resize1d, resize2d, resize3d

__all__ = ["crop_and_resize", "resize1d", "resize2d", "resize3d"]
