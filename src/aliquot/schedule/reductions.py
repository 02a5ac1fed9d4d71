"""fold_reduction and decompose_reduction: where a reduction keeps its total, and where the total starts."""

from __future__ import annotations

from dataclasses import replace

from aliquot.ir.expr import ZERO, Expr, Reduce, Var
from aliquot.ir.names import unused_name
from aliquot.ir.ops import all_of, conjuncts
from aliquot.ir.stmt import Block, For, Stmt, Store, sequence
from aliquot.ir.visit import buffers_read, buffers_written, map_expressions, rewriter, substituter
from aliquot.schedule.program import Program, RefusalError, is_reduced_over, spatial_axes, spatial_bindings


def fold_reduction(program: Program, block: Block) -> Program:
    """Turns the block's reducing axes into one Reduce expression, whose totals live in registers."""
    init = _require_init(block)
    reducing = [axis for axis in block.axes if axis.reduces]
    totals: dict[Expr, Var] = {target: Var("total", target.dtype) for target in block.body.targets}
    fold = Reduce(
        tuple(axis.var for axis in reducing),
        tuple(axis.extent for axis in reducing),
        tuple(totals.values()),
        tuple(map(substituter({axis.var: ZERO for axis in reducing}), init.values)),
        tuple(map(rewriter(totals.get), block.body.values)),
        0,
        block.combiner,
    )
    body = Store(block.body.targets, tuple(map(fold.picking, range(len(totals)))))
    folded = replace(_without_reducing_axes(program, block), body=body)
    loops = program.around(block)
    first = next((depth for depth, loop in enumerate(loops) if is_reduced_over(block, loop)), len(loops))
    nest = program.nest_of(block, first)
    if isinstance(nest, For) and len(program.blocks_under(nest)) > 1:
        raise RefusalError(
            f"other blocks are computed inside its reducing loop '{nest.var.name}'", "fold before placing them"
        )
    if any(loop.ordered and is_reduced_over(block, loop) for loop in loops) and not program.func.fast_math:
        raise RefusalError(
            f"the loops of '{block.name}' take its steps in another order than its axes", "leave the loops as they are"
        )
    return program.replacing(nest, _inside_spatial_loops(folded, block, loops[first:]))


def decompose_reduction(program: Program, block: Block, loop: For) -> tuple[Program, str, str]:
    """Moves the init into a new block before `loop`. Gives its name, and the name of the block that updates."""
    init = _require_init(block)
    loops = program.around(block)
    if loop not in loops[len(program.home(block)) :]:
        raise RefusalError(f"it is not one of the loops of '{block.name}' itself", "take a loop from get_loops")
    depth = loops.index(loop)
    for outer in loops[:depth]:
        if is_reduced_over(block, outer):
            raise RefusalError(
                f"the reducing loop '{outer.var.name}' is outside it, so the totals would start again at each step",
                f"choose '{outer.var.name}' or a loop outside that",
            )
    if block.rolling_axis is not None:
        raise RefusalError(f"'{block.name}' has a rolling buffer", "use fold_reduction instead")
    init_name, update_name = (unused_name(f"{block.name}_{part}", program.blocks) for part in ("init", "update"))
    starter = replace(_without_reducing_axes(program, block), name=init_name, body=init, region=None)
    if not buffers_read(starter).isdisjoint(buffers_written(loop)):
        raise RefusalError("the first totals depend on what is computed inside it", "choose a loop further in")
    nest = _inside_spatial_loops(starter, block, loops[depth:])
    values: dict[Var, Expr] = {axis.var: ZERO for axis in block.axes if axis.reduces}
    nest = _with_new_variables(nest, values)
    program = program.replacing(block, replace(block, name=update_name, init=None))
    loop = program.loops[loop.var]
    return program.replacing(loop, sequence([nest, loop])), init_name, update_name


def _require_init(block: Block) -> Store:
    if block.init is None:
        raise RefusalError(
            f"'{block.name}' has no reducing axes with a first value",
            "choose a block made by te.sum or another reducer",
        )
    return block.init


def _without_reducing_axes(program: Program, block: Block) -> Block:
    steps = {loop.var for loop in program.around(block) if is_reduced_over(block, loop)}
    predicate = all_of(each for each in conjuncts(block.predicate) if each.variables.isdisjoint(steps))
    axes, bindings = tuple(spatial_axes(block)), tuple(spatial_bindings(block))
    return replace(block, axes=axes, bindings=bindings, predicate=predicate, init=None, combiner=())


def _inside_spatial_loops(body: Stmt, block: Block, loops: tuple[For, ...]) -> Stmt:
    for loop in reversed(loops):
        if not is_reduced_over(block, loop):
            body = replace(loop, body=body)
    return body


def _with_new_variables(nest: Stmt, values: dict[Var, Expr]) -> Stmt:
    """A copy of a perfect nest that shares no variable with the original."""
    if isinstance(nest, For):
        var = Var(f"{nest.var.name}_init")
        body = _with_new_variables(nest.body, values | {nest.var: var})
        return For(var, substituter(values)(nest.extent), body, nest.kind)
    assert isinstance(nest, Block)
    axes = tuple(replace(axis, var=Var(axis.var.name)) for axis in nest.axes)
    values = values | {old.var: new.var for old, new in zip(nest.axes, axes, strict=True)}
    return map_expressions(replace(nest, axes=axes), substituter(values))
