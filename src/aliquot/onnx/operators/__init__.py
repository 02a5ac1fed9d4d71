"""ONNX's operators, written in te and topi. Importing a module enters its operators in the table."""

from aliquot.onnx.operators import (  # noqa: F401
    moving,
    normalising,
    pointwise,
    products,
    quantising,
    reductions,
    resize,
    shapes,
    sliding,
    warps,
)
from aliquot.onnx.operators.table import OPERATORS

__all__ = ["OPERATORS"]
