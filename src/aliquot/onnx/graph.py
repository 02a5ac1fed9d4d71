"""An ONNX graph as plain data, which pickles and needs no onnx package."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import DType
from aliquot.ir.evaluate import Array

_ONNX_TYPES = (
    "undefined", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16",
    "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16",
)  # fmt: skip
"""The names of ONNX's types, in the order of TensorProto.DataType."""


def element_type(code: int, argument: str) -> DType:
    name = _ONNX_TYPES[code] if 0 <= code < len(_ONNX_TYPES) else f"number {code}"
    try:
        return DType(name)
    except ValueError:
        raise ArgumentValueError(
            f"{argument}: got the ONNX type {name}, expected bool, an integer of 8 to 64 bits, or float16, 32 or 64"
        ) from None


@dataclass(frozen=True)
class Input:
    name: str
    dtype: DType
    shape: tuple[int | str | None, ...]
    """Each length is a number, a name that other axes may share, or unknown."""

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join('?' if length is None else str(length) for length in self.shape)}]"


@dataclass(frozen=True)
class Output:
    name: str
    dtype: DType


@dataclass(frozen=True)
class TypeRule:
    """A node input's type constraint: one of the `allowed` types, the same for all inputs of this `parameter`."""

    parameter: str
    allowed: tuple[DType, ...]


@dataclass(frozen=True, eq=False)
class Node:
    operator: str
    version: int
    """The opset in which the operator last changed."""
    name: str
    inputs: tuple[str, ...]
    """The names of the inputs. One that is left out has the name ""."""
    type_rules: tuple[TypeRule, ...]
    outputs: tuple[str, ...]
    attributes: Mapping[str, Any]

    def __str__(self) -> str:
        return f"{self.operator} node {self.name!r}"


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Input, ...]
    constants: Mapping[str, Array]
    nodes: tuple[Node, ...]
    """The nodes, each after those that it reads."""
    outputs: tuple[Output, ...]
