"""rfactor: the iterations of a reducing loop get totals of their own, so that lanes or threads can take them."""

from __future__ import annotations

from dataclasses import replace

from aliquot.ir.combiners import identity, is_exact, merge
from aliquot.ir.expr import ZERO, Buffer, Expr, Var
from aliquot.ir.names import claim_name
from aliquot.ir.ops import all_of, conjuncts, select
from aliquot.ir.stmt import Axis, Block, For, Store, loop_nest, sequence
from aliquot.ir.visit import rewriter, substituter
from aliquot.schedule.checks import require_movable
from aliquot.schedule.program import Program, RefusalError, is_reduced_over, spatial_axes, spatial_bindings


def rfactor(program: Program, loop: For, position: int) -> tuple[Program, str]:
    """The old loops then fill the partial results, and the block merges those in new loops. Gives the new name."""
    block, init = _reduction_over(program, loop)
    spatial = spatial_axes(block)
    if not -len(spatial) - 1 <= position <= len(spatial):
        raise RefusalError(f"factor_axis is {position}", f"give one from {-len(spatial) - 1} to {len(spatial)}")
    position %= len(spatial) + 1
    steps = {
        each.var: Axis(Var(each.var.name), each.extent, each is not loop)
        for each in program.around(block)
        if each is loop or is_reduced_over(block, each)
    }
    axes = (*spatial[:position], steps[loop.var], *spatial[position:])
    names = {each.name for each in (*program.func.params, *program.func.buffers)} | set(program.blocks)
    name = claim_name(f"{block.name}_rf", names)
    shape, place = tuple(axis.extent for axis in axes), tuple(axis.var for axis in axes)
    parts = tuple(
        Buffer(claim_name(f"{each.name}_rf", names - {name}), shape, each.dtype)[place] for each in block.outputs
    )

    as_axes = substituter({var: axis.var for var, axis in steps.items()})
    old_steps = substituter(
        {axis.var: as_axes(at) for axis, at in zip(block.axes, block.bindings, strict=True) if axis.reduces}
    )
    starts = tuple(identity(operation, part.dtype) for operation, part in zip(block.combiner, parts, strict=True))
    others = {var: axis for var, axis in steps.items() if axis.reduces}
    totals: dict[Expr, Expr] = dict(zip(block.body.targets, parts if others else starts, strict=True))
    # A step past the end leaves its total alone, rather than being skipped, so that every total is started.
    is_step = as_axes(all_of(each for each in conjuncts(block.predicate) if not each.variables.isdisjoint(steps)))
    updates = (old_steps(rewriter(totals.get)(value)) for value in block.body.values)
    bindings = spatial_bindings(block)
    partial = Block(
        name,
        (*axes, *others.values()),
        (*bindings[:position], loop.var, *bindings[position:], *others),
        Store(parts, tuple(select(is_step, new, old) for new, old in zip(updates, totals.values(), strict=True))),
        Store(parts, starts) if others else None,
        all_of(each for each in conjuncts(block.predicate) if each.variables.isdisjoint(steps)),
        combiner=block.combiner if others else (),
    )

    own = (*spatial, replace(steps[loop.var], reduces=True))
    loops = [(Var(axis.var.name), axis.extent) for axis in own]
    at_first_step = substituter({axis.var: ZERO for axis in block.axes if axis.reduces})
    merging = Block(
        block.name,
        own,
        tuple(var for var, _ in loops),
        Store(block.body.targets, merge(block.combiner, block.body.targets, parts)),
        Store(init.targets, tuple(map(at_first_step, init.values))),
        combiner=block.combiner,
    )
    program = program.replacing(block, partial)
    nest = program.nest_of(partial)
    program = program.replacing(nest, sequence([nest, loop_nest(loops, merging)]))
    return program.with_body(program.func.body, [*program.func.buffers, *partial.outputs]), name


def _reduction_over(program: Program, loop: For) -> tuple[Block, Store]:
    block, *others = program.blocks_under(program.down_to(loop)[0])
    if others:
        raise RefusalError("its nest holds several blocks", "call rfactor before placing blocks")
    if block.init is None or not is_reduced_over(block, loop):
        raise RefusalError(f"'{block.name}' does not reduce over it", "choose a loop over a reduce axis")
    require_movable(program, block)
    if not block.combiner:
        raise RefusalError(
            f"it is not known how partial results of '{block.name}' merge", "use te.sum, te.min or te.max"
        )
    if not (program.func.fast_math or is_exact(block.combiner, [buffer.dtype for buffer in block.outputs])):
        raise RefusalError(
            f"regrouping would change the last bits of '{block.name}'", "allow that with Schedule(func, fast_math=True)"
        )
    return block, block.init
