"""Reading a function's parameters, sizes and buffers."""

from __future__ import annotations

import ast
import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir import ops
from aliquot.ir.dtype import INT64
from aliquot.ir.expr import Buffer, Expr
from aliquot.ir.names import claim_name
from aliquot.schedule.cache import SCOPES
from aliquot.script.expressions import Evaluator, as_scalar, described
from aliquot.script.source import ScriptError, Source
from aliquot.script.vocabulary import TYPES, as_type, convert
from aliquot.te.tensor import as_shape, constant


@dataclass(frozen=True, eq=False)
class _Handle:
    """A parameter that waits for its T.match_buffer."""

    position: int
    node: ast.arg


class Declarations:
    def __init__(self, value: Evaluator) -> None:
        self.source, self.value, self.buffer_names = value.source, value, set[str]()
        self.params: list[Buffer | _Handle] = []
        self.positions: dict[str, int] = {}
        """Of the scalar parameters."""

    def read_signature(self, node: ast.FunctionDef) -> list[ast.stmt]:
        """Declares the parameters and the scalars. Gives the other statements."""
        signature = node.args
        for other in (signature.vararg, signature.kwarg, *signature.kwonlyargs, *signature.defaults):
            if other is not None:
                raise self.source.error(other, "a function takes plain parameters only")
        # Shapes in the signature may use what is declared after them.
        listed = [*signature.posonlyargs, *signature.args]
        for position, parameter in enumerate(listed):
            if any(each.arg == parameter.arg for each in listed[:position]):
                raise self.source.error(parameter, "an earlier parameter has this name")
            if self._scalar_parameter(parameter):
                self.positions[parameter.arg] = position
        parameters = [each for each in listed if each.arg not in self.positions]
        for each in getattr(node, "type_params", ()):
            self.value.declare(each.name, INT64)
        body = [each for each in node.body if not self._declares_scalars(each)]
        for parameter in parameters:
            with self.source.at(parameter):
                self._parameter(parameter)
        return body

    def matched_params(self) -> list[Buffer]:
        for param in self.params:
            if isinstance(param, _Handle):
                raise self.source.error(param.node, "this handle has no T.match_buffer")
        return [param for param in self.params if isinstance(param, Buffer)]

    def _scalar_parameter(self, parameter: ast.arg) -> bool:
        if parameter.annotation is None:
            raise self.source.error(parameter, "give it a type: T.Buffer(shape, dtype), T.handle, or one like T.int32")
        if (word := self.value.word(parameter.annotation)) in TYPES:
            self.value.declare(parameter.arg, TYPES[word])
        return word in TYPES

    def _declares_scalars(self, node: ast.stmt) -> bool:
        """Reads `n = T.int64()`, `m, n = T.int32(), T.int32()` or `n = T.var("int32")`."""
        if not isinstance(node, ast.Assign) or len(node.targets) != 1:
            return False
        names, calls = (each.elts if isinstance(each, ast.Tuple) else [each] for each in (node.targets[0], node.value))
        declared = []
        for name, call in zip(names, calls, strict=False):
            match name, call:
                case ast.Name(id), ast.Call(ast.Attribute(ast.Name(), attr), arguments) if (
                    attr in TYPES and not arguments
                ) or (attr == "var" and len(arguments) == 1):
                    with self.source.at(call):
                        declared.append((id, as_type(self.value(arguments[0]) if arguments else attr)))
        if not declared or not len(declared) == len(names) == len(calls):
            return False
        for id, dtype in declared:
            self.value.declare(id, dtype)
        return True

    def _parameter(self, parameter: ast.arg) -> None:
        annotation = parameter.annotation
        assert annotation is not None
        match self.value.word(annotation), annotation:
            case "handle", _:
                param: Buffer | _Handle = _Handle(len(self.params), parameter)
            case "Buffer", ast.Call():
                param = self.value.call(annotation, functools.partial(self._buffer, parameter.arg))
            case "Buffer", ast.Subscript(_, index):
                given = self.value(index)
                has_type = isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], str)
                param = self._buffer(parameter.arg, *(given if has_type else [given]))
            case _:
                raise self.source.error(annotation, "expected T.Buffer(shape, dtype), T.handle, or a type like T.int32")
        self.params.append(param)
        self.value.names[parameter.arg] = param

    def _buffer(
        self, name: str, /, shape: Any, dtype: Any = "float32", *, scope: Any = "global", **options: Any
    ) -> Buffer:
        # Alignment is only a promise, and the kernel needs none.
        for option, value in options.items():
            if (
                option not in ("align", "offset_factor")
                and value is not None
                and not (type(value) is int and value == 0)
            ):
                raise ArgumentValueError(f"{option}= is not supported; a kernel finds the strides of its arrays itself")
        if not isinstance(scope, str) or scope not in SCOPES:
            raise ArgumentValueError(f"scope: got {described(scope)}, expected one of {', '.join(map(repr, SCOPES))}")
        lengths = [self._length(each) for each in (shape if isinstance(shape, tuple) else (shape,))]
        name = claim_name(name, self.buffer_names)
        return Buffer(name, as_shape(lengths, f"the shape of {name}"), as_type(dtype), scope)

    def _length(self, length: Any) -> Any:
        """TVM prints a length as a string, such as "n * 2", where it has a size that is not declared yet."""
        if isinstance(length, str):
            try:
                match Source.of_text(length).parse():
                    case [ast.Expr(formula)]:
                        for name in (each.id for each in ast.walk(formula) if isinstance(each, ast.Name)):
                            if name not in self.value.names and name not in self.value.enclosing:
                                self.value.declare(name, INT64)
                        length = self.value(formula)
            except ScriptError:
                raise ArgumentValueError(f"the length {length!r} is no formula in sizes") from None
        value = as_scalar(length)
        return ops.as_index(value) if isinstance(value, Expr) else value

    def declaring(self, name: str, call: ast.Call) -> Callable[..., Buffer] | None:
        """The function that makes a buffer of the arguments of `call`, if that declares one."""

        def match_buffer(param: Any, shape: Any, dtype: Any = "float32", **options: Any) -> Buffer:
            if not isinstance(param, _Handle) or self.params[param.position] is not param:
                raise ArgumentTypeError("T.match_buffer takes a T.handle parameter, once")
            buffer = self.params[param.position] = self._buffer(name, shape, dtype, **options)
            return buffer

        def table(data: Any, dtype: Any, extents: Any) -> Buffer:
            like = self._buffer(name, extents, dtype)
            shape = [int(length) for length in like.shape]
            if not isinstance(data, tuple) or len(data) != math.prod(shape):
                raise ArgumentValueError(f"expected a flat list of {math.prod(shape)} numbers")
            number = float if like.dtype.is_float else int
            values = [number(convert(as_scalar(each), dtype)) for each in data]
            return constant(np.array(values, like.dtype.numpy).reshape(shape), like.name).buffer

        match self.value.word(call):
            case "alloc_buffer" | "sblock_alloc_buffer":
                return functools.partial(self._buffer, name)
            case "match_buffer":
                return match_buffer
            case "allocate_const":
                return table
        return None
