"""From an ONNX file to a Graph. Whatever is malformed or unsupported is refused here, if that can be known so early."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import Error as ProtobufError

from aliquot.errors import AliquotError, ArgumentTypeError, ArgumentValueError, FileError
from aliquot.ir.dtype import INDEX, DType
from aliquot.ir.evaluate import Array
from aliquot.onnx.graph import Graph, Input, Node, Output, TypeRule, element_type
from aliquot.onnx.operators import OPERATORS

OLDEST_OPSET = 7
"""The oldest opset that is read. Before it, broadcasting followed other rules."""
NEWEST_OPSET = 29
"""The newest opset whose operators are known. One that has changed since may mean something else than it does here."""

_MOST_AXES = 64  # Of a NumPy array.
_STANDARD_DOMAINS = ("", "ai.onnx")
_TYPE_NAMES = {
    f"tensor({ {'float32': 'float', 'float64': 'double'}.get(dtype, dtype) })": dtype
    for dtype in DType
    if dtype is not INDEX
}
_PACKAGE_ERRORS = (ProtobufError, onnx.checker.ValidationError, RuntimeError, TypeError, ValueError)
"""What the onnx package raises for a malformed model."""


def read_graph(source: object) -> Graph:
    if not isinstance(source, onnx.ModelProto | bytes | str | os.PathLike):
        raise ArgumentTypeError(f"model: got {type(source).__name__}, expected a path, an onnx.ModelProto or its bytes")
    label = "model" if isinstance(source, onnx.ModelProto | bytes) else os.fsdecode(source)
    try:
        return _graph(_parsed(source))
    except AliquotError as error:
        raise type(error)(f"{label}: {error}") from None
    except OSError as error:
        raise FileError(f"{label}: cannot be read: {error.strerror or error}") from error
    except _PACKAGE_ERRORS as error:
        cause = " ".join(str(error).split())[:300]
        raise ArgumentValueError(f"{label}: is truncated, malformed or not an ONNX model: {cause}") from error


def _parsed(source: onnx.ModelProto | bytes | str | os.PathLike[Any]) -> onnx.ModelProto:
    if isinstance(source, onnx.ModelProto):
        return source
    if isinstance(source, bytes):
        return onnx.load_model_from_string(source)
    return onnx.load_model(os.fsdecode(source), format="protobuf")


def _graph(model: onnx.ModelProto) -> Graph:
    opset = _opset(model)
    if model.functions:
        onnx.checker.check_model(model)  # It refuses functions that call themselves.
        model = onnx.inliner.inline_local_functions(model)
    if lacking := sorted({name for node in model.graph.node for name in _unsupported(node, opset)}):
        raise ArgumentValueError(f"uses what Aliquot does not support: {', '.join(lacking)}")
    if model.graph.sparse_initializer:
        raise ArgumentValueError("has sparse initialisers, expected dense ones")
    constants = {tensor.name: _array(tensor) for tensor in model.graph.initializer}
    onnx.checker.check_model(model)
    if not model.graph.output:
        raise ArgumentValueError("has no outputs, expected at least one")
    return Graph(
        tuple(_input(value) for value in model.graph.input if value.name not in constants),
        constants,
        tuple(_node(node, opset) for node in model.graph.node),
        tuple(_output(value) for value in model.graph.output),
    )


def _opset(model: onnx.ModelProto) -> int:
    versions: list[int] = [each.version for each in model.opset_import if each.domain in _STANDARD_DOMAINS]
    if not model.HasField("graph") or not model.opset_import:
        raise ValueError("it has no graph, or names no opset")
    opset, newest = max(versions, default=OLDEST_OPSET), onnx.defs.onnx_opset_version()
    if not OLDEST_OPSET <= opset <= newest:
        remedy = "convert it with onnx.version_converter" if opset < OLDEST_OPSET else "upgrade the onnx package"
        raise ArgumentValueError(f"has the opset {opset}, expected {OLDEST_OPSET} to {newest}; {remedy}")
    return opset


def _unsupported(node: onnx.NodeProto, opset: int) -> Iterator[str]:
    if node.domain not in _STANDARD_DOMAINS:
        yield f"{_text(node.domain)}.{_text(node.op_type)}"
    elif node.op_type not in OPERATORS:
        yield _text(node.op_type)
    elif not onnx.defs.has(node.op_type, opset):
        yield f"{node.op_type} of opset {opset}"
    elif (schema := onnx.defs.get_schema(node.op_type, opset)).since_version > NEWEST_OPSET:
        yield f"{node.op_type} of opset {schema.since_version}"
    elif schema.deprecated:
        yield f"{node.op_type} of opset {opset} (ONNX has withdrawn it; export the model with another opset)"
    else:
        known = OPERATORS[node.op_type].attributes
        yield from (f"{node.op_type}'s attribute {each.name}" for each in node.attribute if each.name not in known)


def _text(value: str | bytes) -> str:
    """`value` as a str. Protobuf hands over a string that is not UTF-8 as bytes."""
    return value.decode() if isinstance(value, bytes) else value


def _array(tensor: onnx.TensorProto) -> Array:
    argument = f"the constant {tensor.name!r}"
    dtype = element_type(tensor.data_type, argument)
    if onnx.external_data_helper.uses_external_data(tensor):
        raise ArgumentValueError(f"{argument} lies in another file; pass the model's path, so that it can be found")
    return np.asarray(onnx.numpy_helper.to_array(tensor), dtype.numpy)


def _input(value: onnx.ValueInfoProto) -> Input:
    def length(dim: Any) -> int | str | None:
        if dim.HasField("dim_value"):
            return int(dim.dim_value) if dim.dim_value >= 0 else None
        return None if dim.dim_param in ("", "?") else _text(dim.dim_param)

    argument, dims = f"the input {value.name!r}", _tensor_type(value).shape.dim
    if len(dims) > _MOST_AXES:
        raise ArgumentValueError(f"{argument}: got {len(dims)} axes, expected at most {_MOST_AXES}")
    return Input(_text(value.name), element_type(_tensor_type(value).elem_type, argument), tuple(map(length, dims)))


def _output(value: onnx.ValueInfoProto) -> Output:
    return Output(_text(value.name), element_type(_tensor_type(value).elem_type, f"the output {value.name!r}"))


def _tensor_type(value: onnx.ValueInfoProto) -> Any:
    if not value.type.HasField("tensor_type"):
        raise ArgumentValueError(f"{value.name!r} has the {value.type.WhichOneof('value')}, expected a tensor")
    return value.type.tensor_type


def _node(node: onnx.NodeProto, opset: int) -> Node:
    schema = onnx.defs.get_schema(node.op_type, opset)
    formals = [schema.inputs[min(position, len(schema.inputs) - 1)] for position in range(len(node.input))]
    rules = tuple(
        TypeRule(formal.type_str, tuple(dtype for name, dtype in _TYPE_NAMES.items() if name in formal.types))
        for formal in formals
    )
    attributes = {each.name: _attribute(each) for each in node.attribute}
    name = node.name or next(iter(node.output), "")
    return Node(node.op_type, schema.since_version, name, tuple(node.input), rules, tuple(node.output), attributes)


def _attribute(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return _array(value)
    return _text(value) if isinstance(value, bytes) else value
