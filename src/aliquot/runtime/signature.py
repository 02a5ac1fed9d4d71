"""Matching the arguments of a call with a function's parameters."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from aliquot.codegen.abi import stride_count
from aliquot.compiler.formulas import Values
from aliquot.errors import ArgumentTypeError
from aliquot.ir.evaluate import Array
from aliquot.ir.expr import Buffer
from aliquot.ir.sizes import concrete_shape, solve_sizes
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import outputs_of


class Binding(NamedTuple):
    """All that follows from the shapes, dtypes and keywords of a call."""

    values: Values
    layout: bytes
    """What entry.ll checks the arrays against. It lacks its last word, the keeper."""
    missing: tuple[tuple[int, tuple[int, ...], np.dtype[Any]], ...]
    """The position, shape and dtype of each output that the caller left out."""


class Signature:
    def __init__(self, func: PrimFunc) -> None:
        self.func = func
        self.outputs = outputs_of(func)
        self.inputs = tuple(param for param in func.params if param not in self.outputs)
        self.output_positions = tuple(map(func.params.index, self.outputs))
        self._counts = [stride_count(func.params), len(func.scalars) + 1]  # The keeper is passed as one more.

    def __str__(self) -> str:
        def describe(params: Sequence[Buffer]) -> str:
            return ", ".join(f"{param.name}: {param.dtype}{list(param.shape)}" for param in params)

        return f"({describe(self.inputs)}) -> ({describe(self.outputs)})"

    def with_scalars_named(
        self, arguments: tuple[Any, ...], keywords: dict[str, object]
    ) -> tuple[tuple[Any, ...], dict[str, object]]:
        """The arrays and the keywords of a call that may pass scalars by position."""
        positions = self.func.positions
        if len(arguments) != len(self.func.params) + len(positions):
            return arguments, keywords
        if twice := [name for name in positions if name in keywords]:
            raise ArgumentTypeError(f"got {len(arguments)} arguments, which include {twice[0]}, and its keyword too")
        arrays = tuple(each for position, each in enumerate(arguments) if position not in positions.values())
        return arrays, keywords | {name: arguments[position] for name, position in positions.items()}

    def params_for(self, count: int) -> tuple[Buffer, ...]:
        """The parameters that `count` arrays stand for: all of them, or the inputs alone."""
        for params in (self.func.params, self.inputs):
            if count == len(params):
                return params
        every, inputs = (", ".join(param.name for param in params) for params in (self.func.params, self.inputs))
        keywords = "; sizes and scalars go by keyword" if self.func.scalars else ""
        raise ArgumentTypeError(
            f"got {count} array{'s' * (count != 1)}, expected {len(self.func.params)} ({every}), "
            f"or the {len(self.inputs)} that the kernel only reads ({inputs}){keywords}"
        )

    def bind(self, arrays: Sequence[Array], keywords: Mapping[str, object]) -> Binding:
        given = {}
        for param, array in zip(self.params_for(len(arrays)), arrays, strict=True):
            if array.dtype != param.dtype.numpy:
                raise ArgumentTypeError(f"{param.name}: got the dtype {array.dtype}, expected {param.dtype}")
            given[param] = array.shape
        values = solve_sizes(self.func, given, keywords)
        words, missing = [*self._counts], []
        for position, param in enumerate(self.func.params):
            shape = given[param] if param in given else concrete_shape(param, values)
            words += (param in self.outputs, param.dtype.bytes, len(shape), *shape)
            if param not in given:
                missing.append((position, shape, param.dtype.numpy))
        scalars = (var.dtype.numpy.type(values[var]).tobytes().ljust(8, b"\0") for var in self.func.scalars)
        return Binding(values, struct.pack(f"{len(words)}q", *words) + b"".join(scalars), tuple(missing))
