"""The `onnx.backend` interface. As with other backends, the module itself may stand for its class."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from aliquot.errors import AliquotError, ArgumentValueError
from aliquot.onnx.model import Model, load

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class PreparedModel(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._outputs = base.namedtupledict("Outputs", model.output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs for `inputs`, a list, a mapping or one array. They can be indexed by number and by name."""
        return self._outputs(*self._model(*(inputs if isinstance(inputs, list | tuple) else [inputs])))


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.split(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        try:
            cls.prepare(model, device)
        except AliquotError:
            return False
        return True

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise ArgumentValueError(f"device: got {device!r}, expected 'CPU'")
        return PreparedModel(load(model))

    @classmethod
    def run_node(
        cls, node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """Runs one node as a model. The keyword `opset_version` is by default the newest that the onnx package has."""
        names = [name for name in node.input if name]
        if len(inputs) != len(set(names) if isinstance(inputs, Mapping) else names):
            raise ArgumentValueError(f"inputs: got {len(inputs)} arrays, expected one for each of {names}")
        arrays = inputs if isinstance(inputs, Mapping) else dict(zip(names, inputs, strict=True))
        opset = onnx.helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
        declared = [_declared(name, np.asarray(array)) for name, array in arrays.items()]
        outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
        model = onnx.helper.make_model(onnx.helper.make_graph([node], "node", declared, outputs), opset_imports=[opset])
        model = onnx.shape_inference.infer_shapes(model)
        for output in model.graph.output:  # A valid model has shapes here, even where none can be inferred.
            output.type.tensor_type.shape.SetInParent()
        return cls.prepare(model, device).run(arrays)


def _declared(name: str, array: np.ndarray[Any, Any]) -> onnx.ValueInfoProto:
    return onnx.helper.make_tensor_value_info(name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
