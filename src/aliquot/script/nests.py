"""Putting the blocks that `te` made back into the script's loops, and proving those."""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import BOOL, INDEX, UINT64
from aliquot.ir.expr import TRUE, Buffer, Cast, Compare, Expr, Reduce, Var
from aliquot.ir.ops import all_of, cast, conjuncts
from aliquot.ir.stmt import Block, Check, For, PrimFunc, Stmt, sequence, statements_of
from aliquot.ir.visit import map_store, substituter, walk
from aliquot.schedule import loops as primitives
from aliquot.schedule.adopt import BlockRefusalError, adopt
from aliquot.schedule.program import Program, RefusalError, redirecting, spatial_axes
from aliquot.schedule.reductions import fold_reduction
from aliquot.script.definitions import Definitions
from aliquot.script.stages import Definition
from aliquot.te.overflow import overflow_checks
from aliquot.te.tensor import Stage

_RUN_AS = {
    "unrolled": primitives.unroll,
    "parallel": primitives.parallel,
    "vectorized": primitives.vectorize,
}


def in_written_loops(script: Definitions, func: PrimFunc, buffers: dict[Buffer, Buffer]) -> PrimFunc:
    """`func` in the script's loops, all serial. `buffers` has its buffer for each of the script's plain ones.

    A block that no output needs is gone.
    """
    made, reading = Program(func), redirecting({old: new.__getitem__ for old, new in buffers.items()})
    definitions = (definition for name, definition in script.by_name.items() if name in made.blocks)
    blocks = {block.name: block for definition in definitions for block in _as_written(made, definition)}

    def index(expr: Expr, facts: Facts) -> Expr:
        if missing := [each.name for each in expr.buffers if each.data is None and each not in buffers]:
            raise RefusalError(f"only loops depend on {missing[0]}", "compute their bounds in place")
        return _as_indices(facts, reading(expr))

    def rebuilt(stmt: Stmt, facts: Facts) -> Stmt | None:
        match stmt:
            case For(var, extent, body):
                with script.draft.at(var):
                    extent = index(extent, facts)
                    inner = rebuilt(body, facts.within(var, extent))
                return inner and For(var, extent, inner)
            case Block(name) if name in blocks:
                bindings = tuple(index(each, facts) for each in blocks[name].bindings)
                return replace(blocks[name], bindings=bindings, predicate=index(blocks[name].predicate, facts))
            case Block():
                return None
        body = sequence(rebuilt(each, facts) for each in statements_of(stmt))
        return body if statements_of(body) else None

    return replace(func, body=sequence([rebuilt(script.written.func.body, made.facts)]))


def proved(script: Definitions, func: PrimFunc) -> PrimFunc:
    """`func` with its regions, and with each loop run as the script says, which the primitives check."""
    draft, program, rings = script.draft, Program(func), dict[str, tuple[int, int]]()
    checks = {check.condition: check for check in func.checks}
    for name, block in program.blocks.items():
        with draft.at(name):
            checks = {each.condition: each for each in _overflow_checks(program, block)} | checks
        var, group = draft.rings.get(name, (None, 1))
        rings.update((name, (number, group)) for number, axis in enumerate(spatial_axes(block)) if axis.var is var)
    try:
        program = _adopted(replace(func, checks=tuple(checks.values())), rings)
    except BlockRefusalError as refusal:
        with draft.at(refusal.name):
            raise
    for kind, run_as in _RUN_AS.items():
        for var in (var for var, loop in script.written.loops.items() if loop.kind == kind and var in program.loops):
            try:
                program = run_as(program, program.loops[var])
            except RefusalError as refusal:
                with draft.at(var):
                    raise RefusalError(f"loop '{var}' cannot be {kind}: {refusal.cause}", refusal.remedy) from None
    return program.func


def _adopted(func: PrimFunc, rings: dict[str, tuple[int, int]]) -> Program:
    """By proofs alone if they suffice. Else what they leave open about the sizes is checked in each call."""
    try:
        return adopt(Program(func), rings)
    except BlockRefusalError:
        if not func.scalars:
            raise
    doubting = Program(func)
    doubting.doubts = []
    func = adopt(doubting, rings).func
    message = "the script's loops do not compute its blocks for these sizes; correct their extents or conditions"
    checks = [Check(each, message) for each in dict.fromkeys(doubting.doubts)]
    return Program(replace(func, checks=(*func.checks, *overflow_checks((), (), checks), *checks)))


def _as_written(made: Program, definition: Definition) -> list[Block]:
    """The block that `te` made, with the script's bindings, and with its init apart if the script has it so."""
    given, starter = definition.block, definition.starter
    block = made.blocks[given.name]
    if len(block.axes) > len(given.axes):  # It is a T.fold, for which te has made loops.
        block = fold_reduction(made, block).blocks[given.name]
    block = replace(block, bindings=given.bindings, predicate=given.predicate)
    if starter is None or block.init is None:
        return [block]
    to_own = substituter({axis.var: own.var for axis, own in zip(spatial_axes(block), starter.axes, strict=True)})
    return [replace(starter, body=map_store(block.init, to_own)), replace(block, init=None)]


def _overflow_checks(program: Program, block: Block) -> list[Check]:
    """The checks under which no loop, binding or condition of `block` passes 64 bits."""
    loops, so_far = {loop.var: loop.extent for loop in program.around(block)}, Var("safe", BOOL)
    step = so_far & block.predicate & all_of(binding >= 0 for binding in block.bindings)
    everywhere = Reduce(tuple(loops), tuple(loops.values()), (so_far,), (TRUE,), (step,), 0)
    return overflow_checks((), [Stage(block.name, (), (), (everywhere,))], ())


def _as_indices(facts: Facts, expr: Expr) -> Expr:
    """`expr` with the arithmetic of indices in the place of that of int32 or int64, where they are the same."""
    if expr.dtype is BOOL and len(parts := conjuncts(expr)) > 1:
        return all_of(_as_indices(facts, each) for each in parts)
    if isinstance(expr, Compare) and expr.a.dtype.is_integer and expr.a.dtype is not UINT64:
        expr = Compare(expr.op, cast(expr.a, INDEX), cast(expr.b, INDEX))
    return facts.simplify(expr) if any(isinstance(node, Cast) for node in walk(expr)) else expr
