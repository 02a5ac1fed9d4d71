"""The reference interpreter: what a function computes."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError, BoundsError
from aliquot.ir.evaluate import Array, evaluate, evaluate_all
from aliquot.ir.expr import FALSE, TRUE, Binary, Buffer, Expr, Number, Reduce, Var
from aliquot.ir.sizes import concrete_shape, solve_sizes
from aliquot.ir.stepping import step
from aliquot.ir.stmt import Block, PrimFunc, Store
from aliquot.ir.visit import blocks_in, outputs_of

_UNWRITTEN = 111
"""What an element holds before it is written. Zero would too often be the right answer by chance."""


def interpret(func: PrimFunc, /, *inputs: Any, **scalars: object) -> Any:
    """The output array of `func`, or a tuple of them. `inputs` are the parameters that it does not write.

    In a function that `te` made, each block is evaluated at once over its whole domain. A scheduled or lowered one is
    stepped through, an element or a vector at a time: far slower, but a wrong loop then shows, as garbage or as an
    IndexError.
    """
    blocks, outputs = blocks_in(func.body), outputs_of(func)
    for check in func.checks:
        if check.condition is FALSE:
            raise BoundsError(check.message)
    memory = _bind_inputs([param for param in func.params if param not in outputs], inputs)
    values = solve_sizes(func, {buffer: array.shape for buffer, array in memory.items()}, scalars)
    shapes = {buffer: concrete_shape(buffer, values) for buffer in outputs}
    for assumption in func.assumptions:
        if not evaluate(assumption, values):
            raise ArgumentValueError(f"this variant of the function needs `{assumption}`, which these sizes break")
    for check in func.checks:
        if not _holds(check.condition, values, memory):
            raise BoundsError(check.message)
    for buffer in func.buffers:  # The table for a loop that does not run is empty.
        is_empty = not blocks and any(evaluate(length, values) == 0 for length in buffer.shape)
        shapes[buffer] = (0,) * len(buffer.shape) if is_empty else concrete_shape(buffer, values)
    memory |= {buffer: _allocate(buffer, shape, zeroed=buffer in func.zeroed) for buffer, shape in shapes.items()}
    if func.scheduled or not blocks:
        step(func.body, values, memory)
    else:
        for block in blocks:
            _run_block(block, values, memory)
    return memory[outputs[0]] if len(outputs) == 1 else tuple(memory[buffer] for buffer in outputs)


def grid(lengths: Mapping[Var, int]) -> dict[Var, Array]:
    """For each variable its values from 0 up, along an axis of its own."""
    return dict(zip(lengths, np.indices(tuple(lengths.values()), np.int64, sparse=True), strict=True))


def _bind_inputs(params: Sequence[Buffer], inputs: Sequence[Any]) -> dict[Buffer, Array]:
    if len(inputs) != len(params):
        names = ", ".join(param.name for param in params)
        raise ArgumentTypeError(f"got {len(inputs)} arrays, expected {len(params)}: the inputs ({names})")
    memory = dict(zip(params, (np.asarray(each, order="C") for each in inputs), strict=True))
    for param, array in memory.items():
        if array.dtype != param.dtype.numpy:
            raise ArgumentTypeError(f"{param.name}: got the dtype {array.dtype}, expected {param.dtype}")
    return memory


def _allocate(buffer: Buffer, shape: tuple[int, ...], *, zeroed: bool) -> Array:
    return np.full(shape, 0 if zeroed else _UNWRITTEN, buffer.dtype.numpy)


def _holds(condition: Expr, values: Mapping[Var, Number], memory: Mapping[Buffer, Array]) -> bool:
    match condition:
        # "At every point", as te writes it. Testing all the points at once spares a loop in Python.
        case Reduce(axes, extents, (so_far,), (init,), (Binary("&", first, test),)) if (
            init is TRUE and first is so_far and so_far not in test.variables and all(n.is_static for n in extents)
        ):
            lengths = {axis: max(int(evaluate(n, values)), 0) for axis, n in zip(axes, extents, strict=True)}
            return 0 in lengths.values() or bool(evaluate(test, {**values, **grid(lengths)}, memory).all())
    return bool(evaluate(condition, values, memory))


def _run_block(block: Block, values: Mapping[Var, Number], memory: dict[Buffer, Array]) -> None:
    spatial = {axis.var: int(evaluate(axis.extent, values)) for axis in block.axes if not axis.reduces}
    reducing = {axis.var: int(evaluate(axis.extent, values)) for axis in block.axes if axis.reduces}
    variables = {**values, **grid(spatial)}
    if block.init is not None:
        _run_store(block.init, variables | dict.fromkeys(reducing, 0), memory)
    for point in itertools.product(*map(range, reducing.values())):
        _run_store(block.body, variables | dict(zip(reducing, point, strict=True)), memory)


def _run_store(store: Store, variables: Mapping[Var, Any], memory: dict[Buffer, Array]) -> None:
    # A value may be a view of a buffer that is about to be written.
    results = [np.array(result) for result in evaluate_all(store.values, variables, memory)]
    for target, result in zip(store.targets, results, strict=True):
        *indices, result = np.broadcast_arrays(*evaluate_all(target.indices, variables, memory), result)
        memory[target.buffer][tuple(indices)] = result
