"""The operators of neural networks."""

from aliquot.topi.upsampling import upsampling, upsampling3d

__all__ = ["upsampling", "upsampling3d"]
