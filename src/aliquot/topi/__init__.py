"""Operators, written in te, with the names, argument order and defaults of TVM's `topi`."""

from aliquot.topi import image, nn

__all__ = ["image", "nn"]
