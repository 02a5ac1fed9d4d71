"""Resizes, with TVM's names and exact indices."""

from aliquot.topi.image.crops import crop_and_resize
from aliquot.topi.image.resize import resize1d, resize2d, resize3d

__all__ = ["crop_and_resize", "resize1d", "resize2d", "resize3d"]
