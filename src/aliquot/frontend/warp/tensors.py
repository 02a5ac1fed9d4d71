"""`warp` on te tensors. A matrix or a fill that only a call gives is checked, and inverted, by the kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from aliquot import te
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.warp.options import (
    FINITE,
    INVERTIBLE,
    MATRIX_SHAPES,
    coefficients_of,
    fill_items,
    fill_number,
    read_matrix,
    read_options,
    read_size,
    whole_numbers,
)
from aliquot.ir.dtype import FLOAT64, DType
from aliquot.ir.expr import FALSE, TRUE, Const, Expr
from aliquot.ir.ops import all_of, as_index, cast, const
from aliquot.ir.stmt import Check
from aliquot.resample.arguments import is_sequence
from aliquot.resample.emulation import pick
from aliquot.resample.warp.matrices import Rows, is_moderate
from aliquot.resample.warp.request import Warp
from aliquot.te import Tensor
from aliquot.te.create import upstream_stages
from aliquot.te.definitions import from_parameters
from aliquot.te.sizes import oracle
from aliquot.te.tensor import Computed, constant, require


def warp_tensor(
    x: Tensor, matrix: Any, size: Any, method: str, *, like: str | None, border: str, fill: Any, layout: str | None
) -> Tensor:
    """The tensor that `warp` would compute. `matrix` and `fill` may be tensors, or hold expressions."""
    options = read_options(x.shape, method, like, border, layout)
    height, width = lengths = read_size(options, x.shape, size)
    profile, rows, case = options.profile, _symbolic_rows(matrix), None
    checks = []
    if rows is None:
        known = coefficients_of(profile, read_matrix(matrix.buffer.data if isinstance(matrix, Tensor) else matrix))
        coefficients = constant(np.array(known), "coefficients")
        case = profile.case(known, lengths, method) if all(isinstance(n, int) for n in lengths) else None
    else:
        inverse = profile.invert(rows)
        checks += [
            Check(is_moderate(rows), f"matrix: got NaN, infinity or a huge number, expected {FINITE}"),
            Check(is_moderate(inverse), f"matrix: got a singular one, expected {INVERTIBLE}"),
        ]
        coefficients = te.compute(
            (len(rows), 3), lambda row, column: pick(row, *(pick(column, *each) for each in inverse)), "coefficients"
        )
    if options.channel_dim is not None and like == "opencv":
        x = _with_constant_length(x, options.channel_dim)
    channels = as_index(options.channels(x.shape))
    values = _fill_values(fill, options.channels(x.shape), x.dtype)
    fills = te.compute((channels,), lambda channel: pick(channel, *(cast(each, x.dtype) for each in values)), "fill")
    if not x.dtype.is_float:
        fits = all_of(cast(cast(each, x.dtype), FLOAT64).equal(cast(each, FLOAT64)) for each in values)
        checks.append(Check(fits, f"fill: got another number, expected {whole_numbers(x.dtype)}"))
    result = profile.warp(
        Warp(options.source(x, fills), coefficients, (as_index(height), as_index(width)), method, case)
    )
    if len(values) > 1:
        require(result, channels.equal(len(values)), f"fill: got {len(values)} numbers, expected one for each channel")
    for check in checks:
        _require_of_values(result, check)
    return result


def _constant_length(length: Any, candidates: Sequence[int]) -> Any:
    """Under `jit`, the one of `candidates` that a symbolic length has in this call."""
    return next((n for n in candidates if oracle().decide(as_index(length).equal(n))), length)


def _with_constant_length(x: Tensor, dim: int) -> Tensor:
    length = _constant_length(x.shape[dim], range(1, 17))
    if isinstance(x.shape[dim], int) or not isinstance(length, int):
        return x
    return te.compute((*x.shape[:dim], length, *x.shape[dim + 1 :]), lambda *at: x[at], "channels")


def _symbolic_rows(matrix: Any) -> Rows | None:
    """The entries as float64 expressions. None if they are all known."""
    if isinstance(matrix, Tensor):
        if matrix.buffer.data is not None:
            return None
        shape = tuple(_constant_length(length, (2, 3)) for length in matrix.shape)
        if shape not in MATRIX_SHAPES:
            shown = oracle().show(matrix.buffer.shape)
            raise ArgumentValueError(f"matrix: got the shape {shown}, expected (2, 3) or (3, 3)")
        return [[cast(matrix[row, column], FLOAT64) for column in range(3)] for row in range(shape[0])]
    if not isinstance(matrix, list | tuple) or not all(map(is_sequence, matrix)):
        return None
    if not any(isinstance(each, Expr) for row in matrix for each in row):
        return None
    known = read_matrix([[0 if isinstance(each, Expr) else each for each in row] for row in matrix])
    return [
        [cast(each if isinstance(each, Expr) else number, FLOAT64) for each, number in zip(*rows, strict=True)]
        for rows in zip(matrix, known, strict=True)
    ]


def _fill_values(fill: Any, channels: Any, dtype: DType) -> list[Expr]:
    if isinstance(fill, Tensor) and fill.buffer.data is not None:
        fill = fill.buffer.data
    elif isinstance(fill, Tensor):
        shape = [_constant_length(length, range(1, 17)) for length in fill.shape]
        if len(shape) > 1 or not all(isinstance(length, int) for length in shape):
            raise ArgumentTypeError(f"fill: got {fill}, expected one number, or a constant count of them")
        fill = [fill[channel] for channel in range(shape[0])] if shape else fill[()]
    items = (each.value if isinstance(each, Const) else each for each in fill_items(fill, channels))
    return [each if isinstance(each, Expr) else const(fill_number(each, dtype), dtype) for each in items]


def _require_of_values(tensor: Tensor, check: Check) -> None:
    """As `require`, for a condition that may read tensors. It is dropped if they come through too many stages."""
    assert isinstance(tensor.buffer, Computed)
    producers = {output: stage for stage in upstream_stages(check.condition.buffers) for output in stage.outputs}
    condition = from_parameters(check.condition, producers)
    if condition is FALSE:
        raise ArgumentValueError(check.message)
    if condition is not None and condition is not TRUE:
        tensor.buffer.stage.requirements.append(Check(condition, check.message))
