"""Resizes with exact indices, and sampling on grids, under TVM's names."""

from aliquot.topi.image.crops import crop_and_resize
from aliquot.topi.image.grids import affine_grid, grid_sample
from aliquot.topi.image.resize import resize1d, resize2d, resize3d

__all__ = ["affine_grid", "crop_and_resize", "grid_sample", "resize1d", "resize2d", "resize3d"]
