"""cache_read and cache_write: a copy of a buffer, made by a block of its own that can then be placed."""

from __future__ import annotations

from dataclasses import replace

from aliquot.ir.expr import Buffer, Var
from aliquot.ir.names import unused_name
from aliquot.ir.stmt import Axis, Block, Stmt, loop_nest, sequence, store
from aliquot.schedule.checks import require_plain_layout
from aliquot.schedule.placing import nest_over
from aliquot.schedule.program import Program, RefusalError, map_blocks, map_values, redirecting
from aliquot.schedule.regions import LoopLevel

SCOPES = ("global", "shared", "local")
"""TVM's scopes, which only name a copy. On a CPU its place in the loops decides its size and which threads share it."""


def cache_read(program: Program, block: Block, source: Buffer, scope: str) -> tuple[Program, str]:
    cache = _new_buffer(program, source, scope)
    copy = _copy(cache.name, cache, source)
    writer = next(reversed(program.writers(source)), None)
    depth, nest = 0, _over_its_domain(copy)
    if writer is not None and writer.region is not None:
        require_plain_layout(writer)
        level = LoopLevel.of(program, program.home(writer), [writer])
        depth = len(level.loops)
        nest = nest_over(level, replace(copy, region=writer.region), writer.region, keep_unit_loops=False)
    if writer is not None and len(program.common_loops([writer, block])) > depth:
        raise RefusalError(
            f"'{block.name}' runs in step with '{writer.name}', which writes '{source.name}'",
            "call cache_read before reverse_compute_at, or give the reader loops of its own",
        )
    reader = map_values(block, redirecting({source: cache.__getitem__}))
    program = program.replacing(block, reader)
    place = program.nest_of(reader, depth)
    program = program.replacing(place, sequence([nest, place]))
    return program.with_body(program.func.body, [*program.func.buffers, cache]), copy.name


def cache_write(program: Program, block: Block, target: Buffer, scope: str) -> tuple[Program, str]:
    writers = program.writers(target)
    for consumer in program.consumers(block):
        if program.common_loops([writers[-1], consumer]):
            raise RefusalError(
                f"'{consumer.name}' reads it in the same loop nest",
                "call cache_write before compute_at and reverse_compute_at",
            )
    cache = _new_buffer(program, target, scope)
    copy, nest = _copy(cache.name, target, cache), program.nest_of(writers[-1])
    program = program.replacing(nest, sequence([nest, _over_its_domain(copy)]))
    redirect = redirecting({target: cache.__getitem__})
    body = map_blocks(program.func.body, lambda each: map_values(each, redirect) if each in writers else each)
    return program.with_body(body, [*program.func.buffers, cache]), copy.name


def _new_buffer(program: Program, original: Buffer, scope: str) -> Buffer:
    if scope not in SCOPES:
        raise RefusalError(f"there is no scope {scope!r}", f"give one of {', '.join(map(repr, SCOPES))}")
    taken = {buffer.name for buffer in (*program.func.params, *program.func.buffers)}.union(program.blocks)
    name = unused_name(f"{original.name}_{scope}", taken)
    return Buffer(name, original.shape, original.dtype, scope, original.value_range)


def _copy(name: str, target: Buffer, source: Buffer) -> Block:
    axes = tuple(Axis(Var(f"v{dim}"), length) for dim, length in enumerate(target.shape))
    indices = tuple(axis.var for axis in axes)
    return Block(name, axes, (), store(target[indices], source[indices]))


def _over_its_domain(block: Block) -> Stmt:
    loops = [(Var(f"ax{dim}"), axis.extent) for dim, axis in enumerate(block.axes)]
    return loop_nest(loops, replace(block, bindings=tuple(var for var, _ in loops)))
