"""split, fuse, reorder, and the three ways to run a loop. None of them changes which points a block visits."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.ir.combiners import commutes
from aliquot.ir.dtype import INT32, MAX_SIZE
from aliquot.ir.expr import ONE, TRUE, ZERO, Expr, Var
from aliquot.ir.ops import ceil_div, constant_value, product
from aliquot.ir.stmt import Block, For, LoopKind, Stmt, sequence, statements_of
from aliquot.ir.visit import substituter, walk_statements
from aliquot.schedule.fission import distribute
from aliquot.schedule.program import Program, RefusalError, is_reduced_over

MOST_COPIES = 1024
"""How often the unrolled loops of one nest may copy a block. Far past it, compiling takes minutes."""


def split(program: Program, loop: For, factors: Sequence[Expr | None]) -> tuple[Program, list[Var]]:
    facts = program.facts_within(program.around(loop))
    extents = _split_extents(loop, factors, facts)
    parts = [Var(f"{loop.var.name}_{number}") for number in range(len(extents))]
    position: Expr = ZERO
    for number, part in enumerate(parts):
        position = position + part * product(extents[number + 1 :])
    exact = facts.simplify(product(extents) - loop.extent) is ZERO
    body = _rebind(loop.body, {loop.var: position}, TRUE if exact else position < loop.extent)
    for part, extent in reversed(list(zip(parts, extents, strict=True))):
        body = For(part, extent, body, ordered=loop.ordered)
    return program.replacing(loop, body), parts


def _split_extents(loop: For, factors: Sequence[Expr | None], facts: Facts) -> list[Expr]:
    given = [factor for factor in factors if factor is not None]
    if not factors or len(factors) - len(given) > 1:
        raise RefusalError("at most one factor may be None, and there must be one at least", "write [None, 8], say")
    for factor in given:
        if not factor.is_static or not facts.proves(factor >= 1):
            raise RefusalError(f"the factor {factor} may be less than 1", "give positive factors")
    total = product(given)
    if (constant_value(total) or 0) > MAX_SIZE:
        raise RefusalError(f"the factors multiply to more than {MAX_SIZE}", "give smaller factors")
    if len(given) == len(factors):
        if not facts.proves(loop.extent <= total):
            raise RefusalError(
                f"the factors multiply to {total}, and the loop has {loop.extent} iterations",
                "make one factor None, so that it takes the rest",
            )
        return given
    rest = facts.simplify(ceil_div(loop.extent, total))
    return [rest if factor is None else factor for factor in factors]


def fuse(program: Program, loops: Sequence[For]) -> tuple[Program, Var]:
    for outer, inner in itertools.pairwise(loops):
        if outer.body is not inner:
            raise RefusalError(
                f"loop '{inner.var.name}' is not the only statement directly inside loop '{outer.var.name}'",
                "list adjacent loops from the outermost in, and fuse them before placing blocks between them",
            )
    _require_rectangular(loops)
    for block in program.blocks_under(loops[-1]):
        if len({is_reduced_over(block, loop) for loop in loops if loop.extent is not ONE}) > 1:
            raise RefusalError(
                f"'{block.name}' reduces over some of these loops and not over others", "fuse each kind by itself"
            )
    fused = Var("_".join(loop.var.name for loop in loops) + "_fused")
    digits: dict[Var, Expr] = {}
    rest: Expr = fused
    moving = [loop for loop in loops if loop.extent is not ONE] or [loops[0]]
    for loop in reversed(loops):
        if loop not in moving:
            digits[loop.var] = ZERO
        elif loop is moving[0]:
            digits[loop.var] = rest
        else:
            digits[loop.var], rest = rest % loop.extent, rest // loop.extent
    extent = program.facts_within(program.around(loops[0])).simplify(product(loop.extent for loop in loops))
    result = For(fused, extent, _rebind(loops[-1].body, digits, TRUE), ordered=any(loop.ordered for loop in loops))
    return program.replacing(loops[0], result), fused


def merge(program: Program, loop: For, other: For) -> Program:
    """Moves the body of `other` to the end of that of `loop`. The caller has seen to it that this is right."""
    units: dict[Var, Expr] = {each.var: ZERO for each in program.down_to(other) if each.extent is ONE}
    program = program.replacing(other, None)
    loop = program.loops[loop.var]
    body = sequence([loop.body, _rebind(other.body, {**units, other.var: loop.var}, TRUE)])
    return program.replacing(loop, replace(loop, body=body)).sorted()


def reorder(program: Program, loops: Sequence[For]) -> Program:
    if len(set(loops)) < len(loops):
        raise RefusalError("a loop is listed twice", "list each loop once")
    path = max(map(program.down_to, loops), key=len)
    if not all(loop in path for loop in loops):
        raise RefusalError("the loops are not nested in one another", "reorder the loops of one block at a time")
    before = path[min(map(path.index, loops)) :]
    for outer, inner in itertools.pairwise(before):
        if outer.body is not inner:
            raise RefusalError(
                f"loop '{outer.var.name}' holds other statements beside loop '{inner.var.name}'",
                "reorder before placing blocks between these loops",
            )
    wanted = iter(loops)
    after = [next(wanted) if loop in loops else loop for loop in before]
    for position, loop in enumerate(after):
        _require_independent_extent(loop, after[position:])
    for block in program.blocks_under(before[-1]):
        old, new = ([loop for loop in order if _steps(block, loop)] for order in (before, after))
        # Under fast_math floats count as integers do.
        dtypes = [INT32 if program.func.fast_math else buffer.dtype for buffer in block.outputs]
        if old != new and not commutes(block.combiner, dtypes):
            raise RefusalError(
                f"the result of '{block.name}' depends on the order of its reduction's steps",
                "keep the reducing loops in order, or for a float sum use Schedule(func, fast_math=True)",
            )
    carrying = [loop for loop in before if loop.ordered and not _only_steps(program, loop)]
    if carrying != [loop for loop in after if loop in carrying]:
        raise RefusalError(
            "a consumer in these loops reads what earlier iterations stored", "reorder before reverse_compute_at"
        )
    body = before[-1].body
    for loop in reversed(after):
        body = replace(loop, body=body)
    return program.replacing(before[0], body)


def _steps(block: Block, loop: For) -> bool:
    return loop.extent is not ONE and is_reduced_over(block, loop)


def _only_steps(program: Program, loop: For) -> bool:
    """Whether the order of `loop` matters only to a reduction, as in a script that has its steps out of order."""
    return _steps(program.blocks_under(loop)[-1], loop)


def parallel(program: Program, loop: For) -> Program:
    _require_independent_iterations(program, loop)
    for other in (*program.around(loop), *walk_statements(loop.body)):
        if isinstance(other, For) and other.kind == "parallel":
            raise RefusalError(
                f"loop '{other.var.name}' of the same nest is parallel already",
                "fuse the loops, and make the result parallel",
            )
    return _run_as(program, loop, "parallel")


def vectorize(program: Program, loop: For) -> Program:
    _require_constant(loop)
    _require_independent_iterations(program, loop)
    for other in (*program.around(loop), *walk_statements(loop.body)):
        if isinstance(other, For) and other.kind == "vectorized":
            raise RefusalError(
                f"loop '{other.var.name}' of the same nest is vectorized already",
                "fuse the loops, and vectorize the result",
            )
    program, copies = distribute(program, loop)
    for var in copies:
        program = _run_as(program, program.loops[var], "vectorized")
    return program


def unroll(program: Program, loop: For) -> Program:
    _require_constant(loop)
    for block in program.blocks_under(loop):
        unrolled = (each for each in program.around(block) if each is loop or each.kind == "unrolled")
        if (copies := math.prod(map(_require_constant, unrolled))) > MOST_COPIES:
            raise RefusalError(
                f"that makes {copies} copies of '{block.name}', more than {MOST_COPIES}",
                "split it, and unroll the inner loop",
            )
    return _run_as(program, loop, "unrolled")


def _run_as(program: Program, loop: For, kind: LoopKind) -> Program:
    return program.replacing(loop, replace(loop, kind=kind))


def _require_constant(loop: For) -> int:
    if (length := constant_value(loop.extent)) is None:
        raise RefusalError(
            f"its extent is {loop.extent}, not a constant",
            "split it with factors such as [None, 16], and take the inner loop",
        )
    return length


def _require_rectangular(loops: Sequence[For]) -> None:
    for loop in loops:
        _require_independent_extent(loop, loops)


def _require_independent_extent(loop: For, others: Sequence[For]) -> None:
    for other in others:
        if other.var in loop.extent.variables:
            raise RefusalError(
                f"the extent of loop '{loop.var.name}' depends on loop '{other.var.name}'",
                f"keep '{loop.var.name}' a loop of its own inside '{other.var.name}'",
            )


def _require_independent_iterations(program: Program, loop: For) -> None:
    for block in program.blocks_under(loop):
        if _steps(block, loop):
            raise RefusalError(
                f"'{block.name}' reduces over it, so its iterations write the same elements",
                "choose a loop over output elements",
            )
    if loop.ordered:
        raise RefusalError(
            "a consumer in it reads what earlier iterations stored",
            "choose a loop over an axis that is not filtered, or use compute_at instead of reverse_compute_at",
        )


def _rebind(body: Stmt, values: Mapping[Var, Expr], condition: Expr) -> Stmt:
    """`body` with formulas in the place of loop variables, and each block run only where `condition` holds."""
    change = substituter(values)

    def visit(stmt: Stmt) -> Stmt:
        match stmt:
            case For():
                return replace(stmt, extent=change(stmt.extent), body=visit(stmt.body))
            case Block():
                region = stmt.region and tuple(span.map(change) for span in stmt.region)
                bindings, predicate = tuple(map(change, stmt.bindings)), change(stmt.predicate) & condition
                return replace(stmt, bindings=bindings, predicate=predicate, region=region)
        return sequence(map(visit, statements_of(stmt)))

    return visit(body)
