"""TVM's arrays, by their older names."""

from aliquot.runtime.tensors import empty
from aliquot.runtime.tensors import tensor as array

__all__ = ["array", "empty"]
