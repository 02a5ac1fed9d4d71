"""ONNX models as fused kernels.

`reading` turns a file into a `graph`, `tracing` writes that in te with the `operators`, and a `model` calls it.
"""

from aliquot.onnx.model import Model, load

__all__ = ["Model", "load"]
