"""`PrimFunc.specialize`: a function with constants in the place of some of its sizes and scalars."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from aliquot.errors import ArgumentTypeError, ArgumentValueError, BoundsError
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import FALSE, TRUE, Buffer, Const, Expr, Load, Reduce, Var
from aliquot.ir.ops import const
from aliquot.ir.sizes import concrete_shape, given_values
from aliquot.ir.stmt import PrimFunc, with_scalars_fixed
from aliquot.ir.visit import map_expressions, rewriter


@with_scalars_fixed.register
def _fixed(func: PrimFunc, param_map: object) -> PrimFunc:
    if not isinstance(param_map, Mapping):
        raise ArgumentTypeError(f"param_map: got {type(param_map).__name__}, expected a dict such as {{'n': 16}}")
    names = [var.name for var in func.scalars]
    given = {key.name if isinstance(key, Var) else key: value for key, value in param_map.items()}
    for key in (each for each in given if each not in names):
        raise ArgumentValueError(f"param_map: got the key {key!r}, expected one of the sizes and scalars {names}")
    values = given_values(func, {key: each.value if isinstance(each, Const) else each for key, each in given.items()})
    buffers: dict[Buffer, Buffer] = {}

    def fold(node: Expr) -> Expr | None:
        if isinstance(node, Load):
            return buffers.get(node.buffer, node.buffer)[node.indices]
        if isinstance(node, Var):
            return const(values[node], node.dtype) if node in values else None
        is_known = node.children() and all(isinstance(each, Const) for each in node.children())
        return const(evaluate(node, {}).item(), node.dtype) if is_known and not isinstance(node, Reduce) else None

    change = rewriter(fold)
    for buffer in (*func.params, *func.buffers):
        buffers[buffer] = replace(buffer, shape=tuple(map(change, buffer.shape)))
    checks = [replace(check, condition=change(check.condition)) for check in func.checks]
    for check in (each for each in checks if each.condition is FALSE):
        raise BoundsError(check.message)
    for assumption in (each for each in func.assumptions if change(each) is FALSE):
        raise ArgumentValueError(f"this variant of the function needs `{assumption}`, which these sizes break")
    for old, new in buffers.items():
        if not any(length.variables for length in new.shape):
            concrete_shape(old, values)  # It refuses a length below 1.
    gone = [place for name, place in func.positions.items() if name in given]
    return replace(
        func,
        params=tuple(buffers[each] for each in func.params),
        buffers=tuple(buffers[each] for each in func.buffers),
        body=map_expressions(func.body, change),
        scalars=tuple(var for var in func.scalars if var not in values),
        checks=tuple(check for check in checks if check.condition is not TRUE),
        assumptions=tuple(each for each in map(change, func.assumptions) if each is not TRUE),
        positions={
            name: at - sum(each < at for each in gone) for name, at in func.positions.items() if name not in given
        },
    )
