"""What a script's blocks define, whatever its loops: a stage of `te` for each.

So a script takes the road of `te.compute`. Its formulas are simplified, and each read is proved or checked.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import ONE, TRUE, ZERO, Buffer, Expr, Reduce, Var
from aliquot.ir.ops import all_of, conjuncts, select
from aliquot.ir.steps import as_step, combiner_of
from aliquot.ir.stmt import Block, Check, For, Store
from aliquot.ir.visit import loads_in, rewriter, substitute, substituter
from aliquot.schedule.program import RefusalError, redirecting, spatial_axes
from aliquot.te.limits import require_few_operations
from aliquot.te.tensor import Computed, Stage, as_shape

NEW_BUFFER = "write the result to a new buffer"
NO_OLD_VALUES = "an output has no values at the start of a call; take the old ones as an input of their own"


@dataclass(frozen=True, eq=False)
class Definition:
    """The block that computes some buffers, and the block that starts their totals, if that is one of its own."""

    block: Block
    starter: Block | None = None


def require_closed(block: Block) -> None:
    """Refuses a block that depends on its loops in any way but through its axes."""
    own = {axis.var for axis in block.axes}
    inside = (*block.values, *block.body.targets, *(block.init.targets if block.init else ()))
    for var in sorted({var for expr in inside for var in expr.variables} - own, key=lambda each: each.serial):
        if var.kind == "local":
            raise RefusalError(
                f"'{block.name}' uses the loop variable {var}", f"bind it to an axis, as in T.axis.remap('S', [{var}])"
            )
    for expr in (*block.bindings, block.predicate):
        if not expr.variables.isdisjoint(own):
            raise RefusalError(f"`{expr}` uses an axis of its own block", "write it in terms of the loops")
    for axis in block.axes:
        as_shape([axis.extent], f"the extent of {axis.var}")
    if block.init is not None and set(block.init.targets) != set(block.body.targets):
        raise RefusalError("T.init() and the body store different elements", "store the same ones in both")
    if block.init is not None and not any(axis.reduces for axis in block.axes):
        raise RefusalError(f"'{block.name}' has T.init(), but no reducing axis", "declare one with T.axis.reduce")


def with_skipped_steps(block: Block, loops: Sequence[For]) -> Block:
    """Makes a condition on the steps of a reduction part of its formula. TVM's rfactor leaves one in T.where."""
    without_units = substituter({loop.var: ZERO for loop in loops if loop.extent is ONE})
    extents = {loop.var: loop.extent for loop in loops}
    axes = {
        var: axis
        for axis, binding in zip(block.axes, block.bindings, strict=True)
        if isinstance(var := Facts().simplify(without_units(binding)), Var) and extents.get(var) is axis.extent
    }
    kept, moved = list[Expr](), list[Expr]()
    for condition in conjuncts(block.predicate):
        used = [axes.get(var) for var in without_units(condition).variables if var.kind == "local"]
        is_about_steps = None not in used and any(axis and axis.reduces for axis in used)
        (moved if is_about_steps else kept).append(condition)
    if (is_step := substitute(without_units(all_of(moved)), {var: axis.var for var, axis in axes.items()})) is TRUE:
        return block
    values = (select(is_step, new, old) for new, old in zip(block.body.values, block.body.targets, strict=True))
    return replace(block, body=Store(block.body.targets, tuple(values)), predicate=all_of(kept))


def add_stage(definition: Definition, computed: dict[Buffer, Buffer]) -> None:
    """Makes the stage for a block that stores at its axes. `computed` gets te's buffer for each of its own."""
    block = definition.block
    require_few_operations(block.name, block.values)
    values = _reduction(definition) if any(axis.reduces for axis in block.axes) else block.body.values
    for buffer in block.outputs:
        if any(load in set(block.body.targets) for load in loads_in(*values) if load.buffer is buffer):
            raise RefusalError(f"'{block.name}' reads {buffer.name} before it is written", NO_OLD_VALUES)
        if any(buffer in value.buffers for value in values):
            raise RefusalError(f"'{block.name}' reads {buffer.name}, which it writes itself", NEW_BUFFER)
    reading = redirecting(
        {old: computed[old].__getitem__ for value in values for old in value.buffers if old in computed}
    )
    shape, axes = block.outputs[0].shape, tuple(axis.var for axis in spatial_axes(block))
    stage = Stage(block.name, shape, axes, tuple(map(reading, values)))
    for axis in block.axes:
        if axis.reduces and not Facts().proves(axis.extent >= 1):
            message = f"{block.name}: these sizes leave its reduction over {axis.var} without a step"
            stage.requirements.append(Check(axis.extent >= 1, message))
    for buffer in block.outputs:
        computed[buffer] = Computed(buffer.name, shape, buffer.dtype, stage=stage)
        stage.outputs.append(computed[buffer])


def _reduction(definition: Definition) -> tuple[Expr, ...]:
    block, starter = definition.block, definition.starter
    steps = [axis for axis in block.axes if axis.reduces]
    if (init := starter.body if starter else block.init) is None:
        raise RefusalError(
            f"'{block.name}' reduces, but nothing starts its totals, and an output cannot be read before it is written",
            "add T.init(); to add to old values, take them as an input and read that in T.init()",
        )
    at_start: dict[Var, Expr] = {axis.var: ZERO for axis in steps}
    if starter:
        at_start = {own.var: axis.var for own, axis in zip(starter.axes, spatial_axes(block), strict=True)}
    firsts = {
        target.buffer: substitute(value, at_start) for target, value in zip(init.targets, init.values, strict=True)
    }
    totals: dict[Expr, Var] = {target: Var("total", target.dtype) for target in block.body.targets}
    states = tuple(totals.values())
    updates = tuple(map(as_step, states, map(rewriter(totals.get), block.body.values)))
    inits = tuple(firsts[buffer] for buffer in block.outputs)
    axes, extents = tuple(axis.var for axis in steps), tuple(axis.extent for axis in steps)
    fold = Reduce(axes, extents, states, inits, updates, 0, combiner_of(states, updates))
    return tuple(map(fold.picking, range(len(states))))
