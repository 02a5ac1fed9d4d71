"""ONNX's operators, written in te and topi. Importing a module enters its operators in the table."""

from aliquot.onnx.operators import moving, normalising, pointwise, products, reductions, resize, shapes, sliding  # noqa: F401
from aliquot.onnx.operators.table import OPERATORS

__all__ = ["OPERATORS"]
