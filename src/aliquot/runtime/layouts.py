"""Arrays that are dense in another order, or flipped: a kernel is compiled for the memory as it lies."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from aliquot.ir.evaluate import Array
from aliquot.ir.expr import Binary, Buffer, Compare, Const, Expr, Load, Var
from aliquot.ir.names import unused_name
from aliquot.ir.ops import as_index, operate
from aliquot.ir.stmt import Axis, Block, PrimFunc, Stmt, loop_nest, sequence, store
from aliquot.ir.visit import blocks_in, map_expressions, rewriter
from aliquot.target import MOST_CHANNELS

LEAST_BYTES = 1 << 20
"""A smaller array is copied, which takes less time than any number of calls would take to repay a compilation."""


class Layout(NamedTuple):
    order: tuple[int, ...]
    """The array's dimensions, from the longest stride to the shortest."""
    flipped: frozenset[int]
    channels: int | None
    """The length of the last of `order`, if it is so short that it should be a constant."""

    @staticmethod
    def of(array: Array) -> Layout | None:
        """None for an array that a kernel reads as it is, or that no order of its dimensions makes readable."""
        if array.nbytes < LEAST_BYTES or array.flags.c_contiguous:
            return None
        long = [dim for dim, length in enumerate(array.shape) if length > 1]
        by_stride = sorted(long, key=lambda dim: -abs(array.strides[dim]))
        order, last = (*(dim for dim in range(array.ndim) if dim not in long), *by_stride), by_stride[-1]
        channels = array.shape[last] if array.shape[last] <= MOST_CHANNELS else None
        # Vectors walk the last dimension, and that before a few channels. Any other may have a stride of either sign.
        flipped = frozenset(dim for dim in by_stride[-2 if channels else -1 :] if array.strides[dim] < 0)
        if abs(array.strides[last]) != array.itemsize or (not flipped and by_stride == long):
            return None
        return Layout(order, flipped, channels)

    def memory(self, array: Array) -> Array:
        """The view of `array` that the other kernel takes."""
        steps = tuple(slice(None, None, -1 if dim in self.flipped else 1) for dim in range(array.ndim))
        return array[steps].transpose(self.order)


def with_layouts(func: PrimFunc, layouts: Mapping[Buffer, Layout]) -> PrimFunc:
    """An unscheduled `func` that takes the memory of these inputs. The scheduler decides where their elements move."""
    names = {each.name for each in (*func.params, *func.buffers)} | {each.name for each in blocks_in(func.body)}
    sizes: dict[Expr, Expr] = {}
    for param, layout in layouts.items():
        if layout.channels and isinstance(length := param.shape[layout.order[-1]], Var):
            sizes[length] = as_index(layout.channels)
    memories = {
        param: replace(param, shape=tuple(param.shape[dim] for dim in layout.order))
        for param, layout in layouts.items()
    }
    views = {param: replace(param, name=unused_name(f"{param.name}_in_order", names)) for param in layouts}

    def from_memory(node: Expr) -> Expr | None:
        if not isinstance(node, Load) or (layout := layouts.get(node.buffer)) is None:
            return None
        pairs = ((dim, node.indices[dim], node.buffer.shape[dim]) for dim in layout.order)
        return memories[node.buffer][
            tuple(n - 1 - index if dim in layout.flipped else index for dim, index, n in pairs)
        ]

    def copy(param: Buffer) -> Stmt:
        axes = tuple(Axis(Var(f"v{dim}"), length) for dim, length in enumerate(param.shape))
        place, loops = tuple(axis.var for axis in axes), [(Var(axis.var.name), axis.extent) for axis in axes]
        body = store(views[param][place], rewriter(from_memory)(param[place]))
        return loop_nest(loops, Block(views[param].name, axes, tuple(var for var, _ in loops), body))

    from_views = rewriter(
        lambda node: Load(views[node.buffer], node.indices) if isinstance(node, Load) and node.buffer in views else None
    )
    moved = replace(
        func,
        params=tuple(memories.get(param, param) for param in func.params),
        buffers=(*views.values(), *func.buffers),
        body=sequence([*map(copy, layouts), map_expressions(func.body, from_views)]),
        checks=tuple(replace(check, condition=rewriter(from_memory)(check.condition)) for check in func.checks),
    )
    return _with_sizes(moved, sizes)


def _with_sizes(func: PrimFunc, sizes: Mapping[Expr, Expr]) -> PrimFunc:
    def rule(node: Expr) -> Expr | None:
        match node:
            case Load(buffer, indices) if buffer in buffers:
                return Load(buffers[buffer], indices)
            case Binary(op, a, b) | Compare(op, a, b) if isinstance(a, Const) and isinstance(b, Const):
                return operate(op, a, b)
        return sizes.get(node)

    fix, buffers = rewriter(rule), dict[Buffer, Buffer]()
    buffers.update({each: replace(each, shape=tuple(map(fix, each.shape))) for each in (*func.params, *func.buffers)})
    return replace(
        func,
        params=tuple(map(buffers.__getitem__, func.params)),
        buffers=tuple(map(buffers.__getitem__, func.buffers)),
        body=map_expressions(func.body, fix),
        scalars=tuple(var for var in func.scalars if var not in sizes),
        checks=tuple(replace(check, condition=fix(check.condition)) for check in func.checks),
        assumptions=tuple(map(fix, func.assumptions)),
    )
