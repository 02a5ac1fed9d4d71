"""Two rewrites of a script's loops, which keep what it stores, and give it the shape that `adopt` can prove.

    for f in range(12):                   for f_0, f_1 in grid(4, 3):
      block 'C'(i=f // 3, k=f % 3)   ->     block 'C'(i=f_0, k=f_1)

    for k in range(3):                    for k in range(3):
      block 'C'(i, k)                ->     block 'C'(i, k)
      block 'D'(i)                        block 'D'(i)

A rewrite that does not apply changes nothing, and the script is refused later.
"""

from __future__ import annotations

import functools
from collections.abc import MutableMapping
from dataclasses import replace
from typing import Any

from aliquot.ir.expr import ONE, Binary, Compare, Expr, Var
from aliquot.ir.ops import all_of, conjuncts, product, unflattened
from aliquot.ir.stmt import Block, For, Stmt, loop_nest, sequence
from aliquot.ir.visit import (
    blocks_in,
    buffers_written,
    expressions_in,
    map_own_expressions,
    map_statements,
    own_expressions,
    substituter,
    walk,
)
from aliquot.schedule.boxes import box_of, lies_in
from aliquot.schedule.claims import holds, ranges_of
from aliquot.schedule.finishing import spatial_cuts
from aliquot.schedule.fission import with_only
from aliquot.schedule.program import Program, is_reduced_over, spatial_axes, spatial_bindings
from aliquot.schedule.regions import accesses, lowest

Places = MutableMapping[str | Expr, Any]
"""Where each loop is written. A new loop gets the place of the one that it comes from."""


def untangled(program: Program, places: Places) -> Program:
    for var in list(program.loops):
        if var in program.loops and _is_mixed(program.loops[var]):
            program = _unfused(program, program.loops[var], places)
    for var in reversed(list(program.loops)):
        if var in program.loops:
            program = _without_repeats(program, program.loops[var], places)
    return program


def _is_mixed(loop: For) -> bool:
    """Whether it moves both a spatial and a reducing axis of a block. In parallel that is a race."""
    if loop.extent is ONE or loop.kind not in ("serial", "unrolled"):
        return False
    blocks = (block for block in blocks_in(loop) if is_reduced_over(block, loop))
    return any(loop.var in binding.variables for block in blocks for binding in spatial_bindings(block))


def _unfused(program: Program, loop: For, places: Places) -> Program:
    """Joins `loop` with the mixed loops right inside it, and then cuts the whole where the bindings divide it."""
    run = [loop]
    while isinstance(inner := run[-1].body, For) and (_is_mixed(inner) or inner.extent is ONE):
        run.append(inner)
    extents = [each.extent for each in run]
    if not all(each.is_static and program.facts.proves(each >= 1) for each in extents):
        return program
    whole = Var(loop.var.name)
    digits = dict(zip((each.var for each in run), unflattened(whole, extents), strict=True))
    program = _rebound(program, loop, {whole: product(extents)}, run[-1].body, digits)
    places[whole], pending = places.get(loop.var), [whole]
    while pending:
        loop = program.loops[pending.pop()]
        extent = _used_extent(program, loop)
        bindings = (binding for block in blocks_in(loop) for binding in block.bindings)
        divisions = (node for node in walk(*bindings) if isinstance(node, Binary) and node.op in ("//", "%"))
        bases = (node.b for node in divisions if node.a is loop.var and node.b.is_static)
        base = next((n for n in bases if program.facts.proves((n >= 1) & (extent % n).equal(0))), None)
        if base is not None and _is_mixed(loop):
            high, low = Var(f"{loop.var.name}_0"), Var(f"{loop.var.name}_1")
            parts = {high: program.facts.simplify(extent // base), low: base}
            program = _rebound(program, loop, parts, loop.body, {loop.var: high * base + low})
            places[high] = places[low] = places[loop.var]
            pending += parts
    return program


def _used_extent(program: Program, loop: For) -> Expr:
    """The loop's extent, or less if an uneven split has left each block in it a condition such as `f < 10`."""
    shared = set.intersection(*(set(conjuncts(block.predicate)) for block in blocks_in(loop)))
    tests = (each for each in shared if isinstance(each, Compare) and each.a is loop.var and each.b.is_static)
    ends = [each.b + (each.op == "<=") for each in tests if each.op in ("<", "<=")]
    return program.facts.simplify(lowest(program.facts, [loop.extent, *ends]))


def _rebound(program: Program, old: For, loops: dict[Var, Expr], body: Stmt, values: dict[Var, Expr]) -> Program:
    """In the place of `old` new loops around `body`, whose bindings are simplified."""
    facts = functools.reduce(lambda known, pair: known.within(*pair), loops.items(), program.facts)
    change = substituter(values)

    def rewritten(expr: Expr) -> Expr:
        return expr if change(expr) is expr else facts.simplify(change(expr))

    def visit(stmt: Stmt) -> Stmt:
        if isinstance(stmt, Block):  # A use of the loop in its stores is refused later.
            return replace(stmt, bindings=tuple(map(rewritten, stmt.bindings)), predicate=rewritten(stmt.predicate))
        return map_own_expressions(map_statements(stmt, visit), rewritten)

    return program.replacing(old, loop_nest(loops.items(), visit(body)))


def _without_repeats(program: Program, loop: For, places: Places) -> Program:
    """Blocks that store the same elements in each iteration, for nothing in the loop, run once after it instead."""
    blocks = blocks_in(loop)
    repeated = [block for block in blocks if _is_repeated(program, block, loop)]
    while held := [block for block in repeated if any(_needs(each, block) for each in blocks if each not in repeated)]:
        repeated = [block for block in repeated if block not in held]
    others = [block for block in blocks if block not in repeated]
    if not repeated or loop.extent is ONE or not program.facts_within(program.around(loop)).proves(loop.extent >= 1):
        return program
    if others and loop.kind not in ("serial", "unrolled"):
        return program
    if not all(_reads_last_values(program, block, each, loop) for block in repeated for each in others):
        return program
    shared = {each.var for block in others for each in program.around(block)}
    kept = with_only(loop, {block.name: block for block in others}, (), {})
    moved = sequence([with_only(loop.body, {block.name: block for block in repeated}, shared, {})])
    changed = program.replacing(loop, sequence([kept, moved]))
    for block in repeated:
        olds = (each for each in program.around(block) if each is not loop)
        pairs = zip(olds, changed.around(changed.blocks[block.name]), strict=True)
        places.update((new.var, places.get(old.var)) for old, new in pairs)
    return changed


def _is_repeated(program: Program, block: Block, loop: For) -> bool:
    """Whether each iteration of `loop` runs all of `block` that one does, from the first value of each element."""
    loops = program.around(block)
    own = (*expressions_in(block), *(each.extent for each in loops))
    if any(loop.var in expr.variables for expr in own):
        return False
    lookups = {buffer for each in (*loops, block) for expr in own_expressions(each) for buffer in expr.buffers}
    if lookups and not lookups.isdisjoint(buffers_written(loop)):
        return False
    outer = loops[: loops.index(loop)]
    if any(each.extent is not ONE and is_reduced_over(block, each) for each in outer):
        return False
    return all(loop in program.around(each) for buffer in block.outputs for each in program.writers(buffer))


def _needs(block: Block, other: Block) -> bool:
    """Whether `block` reads or writes what `other` writes."""
    return not block.inputs.union(block.outputs).isdisjoint(other.outputs)


def _reads_last_values(program: Program, reader: Block, writer: Block, loop: For) -> bool:
    """Whether in an iteration of `loop`, `writer` stores none of the elements after `reader` has read them."""
    if reader.inputs.isdisjoint(writer.outputs):
        return True
    shared, depth = program.common_loops([reader, writer]), len(program.down_to(loop))
    if list(program.blocks).index(reader.name) < list(program.blocks).index(writer.name):
        return False
    if len(shared) == depth:
        return True
    axes = tuple(axis.var for axis in spatial_axes(writer))
    if any(each is not each.buffer[axes] for each in writer.body.targets if len(each.indices) == len(axes)):
        return False
    box = box_of(program, writer, len(shared))
    if (
        box is None
        or box_of(program, writer, depth) is None
        or any(is_reduced_over(writer, each) for each in shared[depth:])
    ):
        return False
    inner = [each.var for each in shared[depth:]]
    runs = all_of(each for each in box.conditions if not each.variables.isdisjoint(inner))
    bind = substituter({axis.var: binding for axis, binding in zip(reader.axes, reader.bindings, strict=True)})
    return all(
        len(load.indices) == len(axes)
        and holds(
            program,
            runs & lies_in(map(bind, load.indices), spatial_cuts(writer, box)),
            ranges_of(program.around(reader)) | {var: bind(extent) for var, extent in steps.items()},
            [reader.predicate],
        )
        for load, steps in accesses(reader.values, writer.outputs)
    )
