"""The conditions that several primitives have in common."""

from __future__ import annotations

from aliquot.ir.stmt import Block, For
from aliquot.schedule.program import Program, RefusalError, spatial_axes


def require_intermediate(program: Program, block: Block) -> None:
    for buffer in block.outputs:
        if buffer in program.func.params:
            raise RefusalError(
                f"'{block.name}' writes '{buffer.name}', an output of the function, all of which must be stored",
                "use reverse_compute_at or reverse_compute_inline on it, or cache_write first",
            )


def require_sole_writer(program: Program, block: Block) -> None:
    if len(program.writers(block.outputs[0])) > 1:
        raise RefusalError(
            f"'{block.name}' is one half of a decomposed reduction", "call decompose_reduction after this primitive"
        )


def require_plain_layout(block: Block) -> None:
    """Refuses unless element (i, j) of each output is what the block computes at (i, j), as in all that te makes."""
    axes = spatial_axes(block)
    for target in block.body.targets:
        if len(target.indices) != len(axes) or any(i is not a.var for i, a in zip(target.indices, axes, strict=True)):
            raise RefusalError(
                f"an earlier schedule changed the layout of '{target.buffer.name}'",
                "apply both primitives in one Schedule",
            )


def require_relocatable(program: Program, block: Block) -> None:
    """Refuses if a region is looked up in the block's output, or a consumer runs in step with its loops."""
    require_sole_writer(program, block)
    require_plain_layout(block)
    if not program.region_tables().isdisjoint(block.outputs):
        raise RefusalError(
            f"the region of another block is looked up in the result of '{block.name}'",
            f"schedule '{block.name}' before calling compute_at on that block",
        )
    if block.region is None:
        for consumer in program.consumers(block):
            if program.common_loops([block, consumer]):
                raise RefusalError(
                    f"'{consumer.name}' was moved into the loops of '{block.name}'",
                    f"place '{block.name}' before calling reverse_compute_at on its consumers",
                )


def require_movable(program: Program, block: Block) -> None:
    require_relocatable(program, block)
    for producer in program.producers(block):
        if producer.region is not None:
            raise RefusalError(
                f"'{producer.name}' computes only what '{block.name}' reads where it is now",
                "place each consumer before its producers",
            )


def require_not_vectorized(program: Program, loop: For) -> None:
    for each in program.down_to(loop):
        if each.kind == "vectorized":
            raise RefusalError(
                f"loop '{each.var.name}' is vectorized, and its lanes can run only one block",
                "choose a loop outside it, or vectorize afterwards",
            )
