"""Operators, written in te, with the names, argument order and defaults of TVM's `topi`."""

from aliquot.te.elementwise import add, divide, multiply, subtract
from aliquot.topi import image, nn
from aliquot.topi.pointwise import cast, clip
from aliquot.topi.reduction import argmax, max, sum
from aliquot.topi.transform import concatenate, reshape, strided_slice, transpose

__all__ = [
    "add",
    "argmax",
    "cast",
    "clip",
    "concatenate",
    "divide",
    "image",
    "max",
    "multiply",
    "nn",
    "reshape",
    "strided_slice",
    "subtract",
    "sum",
    "transpose",
]
