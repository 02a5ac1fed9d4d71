"""Operators, written in te, with the names, argument order and defaults of TVM's `topi`."""

from aliquot.te.elementwise import add, divide, multiply, subtract
from aliquot.topi import image, nn
from aliquot.topi.indexing import take
from aliquot.topi.pointwise import cast, clip, where
from aliquot.topi.products import matmul
from aliquot.topi.reduction import argmax, argmin, max, min, sum
from aliquot.topi.transform import concatenate, reshape, strided_slice, transpose

__all__ = [
    "add",
    "argmax",
    "argmin",
    "cast",
    "clip",
    "concatenate",
    "divide",
    "image",
    "matmul",
    "max",
    "min",
    "multiply",
    "nn",
    "reshape",
    "strided_slice",
    "subtract",
    "sum",
    "take",
    "transpose",
    "where",
]
