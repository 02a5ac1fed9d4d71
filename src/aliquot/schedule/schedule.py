"""The Schedule: TVM's interface to the primitives. `Workspace` has the functions, the handles and the trace."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, overload

from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import Buffer, Const, Expr
from aliquot.ir.stmt import Block, For, as_attribute
from aliquot.ir.visit import blocks_in
from aliquot.schedule import cache, inline, layout, loops, reductions
from aliquot.schedule.compute_at import compute_at
from aliquot.schedule.placing import at_index
from aliquot.schedule.program import Program, RefusalError, buffers_read_by
from aliquot.schedule.reverse_compute_at import reverse_compute_at
from aliquot.schedule.rfactor import rfactor
from aliquot.schedule.rolling import rolling_buffer
from aliquot.schedule.views import BlockHandle, BlockView, LoopHandle, view_of
from aliquot.schedule.workspace import Workspace

BlockLike: TypeAlias = BlockHandle | str


class LooseRegionWarning(UserWarning):
    """compute_at could not tell which part of an axis an iteration reads, so each computes all of it."""


class Schedule(Workspace):
    """Decides the order in which a function computes its elements. No primitive changes a result.

    A primitive that does not apply raises a ScheduleError, and leaves the schedule as it was. With `fast_math`, float
    reductions may be regrouped and products fused with their sums, which changes their last bits.
    """

    @overload
    def get(self, handle: BlockLike) -> BlockView: ...
    @overload
    def get(self, handle: LoopHandle) -> For: ...
    def get(self, handle: BlockLike | LoopHandle) -> BlockView | For:
        """A loop, with its `.extent` and `.kind`, or a block, with its `.reads` and `.writes`."""
        with self._asking("look up", handle):
            program = Program(self.mod[self._function]) if self._state.layouts else self._program
            if isinstance(handle, LoopHandle):
                return program.loops[self._loop(handle).var]
            return view_of(program.blocks[self._block(handle).name], program.facts)

    def get_block(self, name: str, func_name: str | None = None) -> BlockHandle:
        with self._asking("look up", name, function=func_name):
            found = BlockHandle(name if self._is_root(name) else self._block(name).name, self._function)
        return self._record("get_block", name, result=found, func_name=func_name)

    get_sblock = get_block

    def get_loops(self, block: BlockLike) -> list[LoopHandle]:
        """All the loops around `block`, outermost first."""
        with self._asking("get the loops of", block):
            around = () if self._is_root(block) else self._program.around(self._block(block))
        found = [LoopHandle(loop.var, self._function) for loop in around]
        return list(self._record("get_loops", block, result=found))

    def get_child_blocks(self, block_or_loop: BlockLike | LoopHandle) -> list[BlockHandle]:
        """The blocks in a loop, or all of them for the block "root". No other block holds any."""
        with self._asking("get the blocks in", block_or_loop):
            inside = blocks_in(found) if not isinstance(found := self._statement(block_or_loop), Block) else []
        handles = [BlockHandle(each.name, self._function) for each in inside]
        return list(self._record("get_child_blocks", block_or_loop, result=handles))

    def get_producers(self, block: BlockLike) -> list[BlockHandle]:
        with self._asking("get the producers of", block):
            found = [BlockHandle(each.name, self._function) for each in self._program.producers(self._block(block))]
        return list(self._record("get_producers", block, result=found))

    def get_consumers(self, block: BlockLike) -> list[BlockHandle]:
        with self._asking("get the consumers of", block):
            found = [BlockHandle(each.name, self._function) for each in self._program.consumers(self._block(block))]
        return list(self._record("get_consumers", block, result=found))

    def split(
        self,
        loop: LoopHandle,
        factors: Sequence[int | Expr | None],
        preserve_unit_iters: bool = True,
        disable_predication: bool = False,
    ) -> list[LoopHandle]:
        """Nested loops with these extents. One factor may be None, and they need not divide the loop's extent.

        As in TVM, the new loops are serial, here and in `fuse`. The flags are in its traces, and change nothing.
        """
        with self._asking("split", loop):
            if not isinstance(factors, Sequence):
                raise RefusalError(f"factors is {factors!r}", "give a list, such as [None, 8]")
            extents = [None if factor is None else self._factor(factor) for factor in factors]
            self._program, parts = loops.split(self._program, self._loop(loop), extents)
        return list(self._record("split", loop, extents, result=[LoopHandle(var, self._function) for var in parts]))

    def fuse(self, *handles: LoopHandle, preserve_unit_iters: bool = True) -> LoopHandle:
        """One loop for adjacent loops, given from the outermost in."""
        with self._asking("fuse", *handles):
            self._program, fused = loops.fuse(self._program, self._loops(handles))
        return self._record("fuse", *handles, result=LoopHandle(fused, self._function))

    def reorder(self, *handles: LoopHandle) -> None:
        """Puts loops of one nest in this order. Those that are not listed keep their places."""
        with self._asking("reorder", *handles):
            self._program = loops.reorder(self._program, self._loops(handles))
        self._record("reorder", *handles, result=None)

    def parallel(self, loop: LoopHandle) -> None:
        """Shares the loop's iterations among threads."""
        self._run_as("parallel", loops.parallel, loop)

    def vectorize(self, loop: LoopHandle) -> None:
        """Runs the iterations of a loop of constant extent as the lanes of a vector."""
        self._run_as("vectorize", loops.vectorize, loop)

    def unroll(self, loop: LoopHandle) -> None:
        self._run_as("unroll", loops.unroll, loop)

    def annotate(self, block_or_loop: BlockLike | LoopHandle, ann_key: str, ann_val: object) -> None:
        """Changes nothing. TVM's annotations are hints to its own passes."""
        self._hint("annotate", block_or_loop, ann_key, ann_val)

    def unannotate(self, block_or_loop: BlockLike | LoopHandle, ann_key: str) -> None:
        self._hint("unannotate", block_or_loop, ann_key)

    def compute_inline(self, block: BlockLike) -> None:
        """Puts the block's formula in the place of each read of its result."""
        self._rewrite("compute_inline", inline.compute_inline, block)

    def reverse_compute_inline(self, block: BlockLike) -> None:
        """Merges a block into the producer that it reads element for element."""
        self._rewrite("reverse_compute_inline", inline.reverse_compute_inline, block)

    def fold_reduction(self, block: BlockLike) -> None:
        """Makes the block's reducing loops part of its formula, so that the totals stay in registers."""
        self._rewrite("fold_reduction", reductions.fold_reduction, block)

    def compute_at(
        self,
        block: BlockLike,
        loop: LoopHandle,
        preserve_unit_loops: bool = False,
        index: int = -1,
        *,
        align: Mapping[int, int] | None = None,
    ) -> None:
        """Computes, in each iteration of a consumer's loop, the part of `block` that the iteration reads.

        The stages between the two come along. `align` maps axes of the block to sizes: along those, the part is
        widened to whole groups of that size. `index` is its place among the loop's statements: -1 is the last that is
        valid, and -2 the first.
        """
        with self._asking("compute", block, at=loop):
            if not isinstance(align, Mapping | None):
                raise RefusalError(f"align is {align!r}", "give a dict from axes to group sizes, such as {0: 4}")
            groups = {_integer(dim, "an axis"): _integer(size, "a group size") for dim, size in (align or {}).items()}
            program, moved = compute_at(
                self._program, self._block(block), self._loop(loop), groups, keep_unit_loops=bool(preserve_unit_loops)
            )
            if (position := _integer(index, "index")) != -1:
                program = at_index(program, program.blocks[self._block(block).name], program.loops[loop.var], position)
        for name in moved:
            if loose := [str(dim) for dim, span in enumerate(program.blocks[name].region or ()) if span.loose]:
                message = (
                    f"each iteration of loop '{loop.var.name}' computes '{name}' along all of axis {', '.join(loose)}, "
                    "since the index there has no bound that moves with the loop; clamp it to a window that does"
                )
                self._report_loose(message)
        self._program = program
        self._record(
            "compute_at",
            block,
            loop,
            result=None,
            preserve_unit_loops=bool(preserve_unit_loops),
            index=None if position == -1 else position,
            align=groups,
        )

    def _report_loose(self, message: str) -> None:
        warnings.warn(message, LooseRegionWarning, stacklevel=3)

    def reverse_compute_at(
        self, block: BlockLike, loop: LoopHandle, preserve_unit_loops: bool = False, index: int = -1
    ) -> None:
        """Computes, in each iteration of a producer's loop, the part of `block` whose inputs have become ready."""
        keep = bool(preserve_unit_loops)
        with self._asking("reverse-compute", block, at=loop):
            self._program = reverse_compute_at(
                self._program, self._block(block), self._loop(loop), keep_unit_loops=keep
            )
            if (position := _integer(index, "index")) != -1:
                moved = self._block(block)
                self._program = at_index(self._program, moved, self._loop(loop), position)
        self._record(
            "reverse_compute_at",
            block,
            loop,
            result=None,
            preserve_unit_loops=keep,
            index=None if position == -1 else position,
        )

    def rolling_buffer(self, block: BlockLike, write_buffer_index: int = 0, *, axis: int | None = None) -> None:
        """Keeps the rows that a block placed by compute_at has computed in a ring, and computes only the new ones.

        The rows lie along `axis`: by default the one along which the block's region moves most often.
        """
        with self._asking("make a rolling buffer of", block):
            self._buffer(block, "write", write_buffer_index)
            axis = None if axis is None else _integer(axis, "axis")
            self._program = rolling_buffer(self._program, self._block(block), axis)
        self._record("rolling_buffer", block, int(write_buffer_index), result=None, axis=axis)

    def cache_read(self, block: BlockLike, read_buffer_index: int, storage_scope: str) -> BlockHandle:
        """Makes `block` read one of its inputs from a copy. Gives the block that makes the copy."""
        with self._asking("cache an input of", block):
            source = self._buffer(block, "read", read_buffer_index)
            self._program, name = cache.cache_read(self._program, self._block(block), source, storage_scope)
        return self._record(
            "cache_read", block, int(read_buffer_index), storage_scope, result=BlockHandle(name, self._function)
        )

    def cache_write(self, block: BlockLike, write_buffer_index: int, storage_scope: str) -> BlockHandle:
        """Makes `block` write one of its outputs to a new buffer. Gives the block that copies it to the old one."""
        with self._asking("cache an output of", block):
            target = self._buffer(block, "write", write_buffer_index)
            self._program, name = cache.cache_write(self._program, self._block(block), target, storage_scope)
        return self._record(
            "cache_write", block, int(write_buffer_index), storage_scope, result=BlockHandle(name, self._function)
        )

    def decompose_reduction(self, block: BlockLike, loop: LoopHandle) -> BlockHandle:
        """Stores a reduction's first totals in a block of its own, just before `loop`, and gives that block."""
        with self._asking("decompose", block, at=loop):
            reduction = self._block(block)
            self._program, init, update = reductions.decompose_reduction(self._program, reduction, self._loop(loop))
        self._update(renamed={**self._state.renamed, reduction.name: update})
        return self._record("decompose_reduction", block, loop, result=BlockHandle(init, self._function))

    def rfactor(self, loop: LoopHandle, factor_axis: int) -> BlockHandle:
        """Keeps a partial result for each iteration of a reducing loop, along a new axis. Gives the block that does."""
        with self._asking("apply rfactor to", loop):
            position = _integer(factor_axis, "factor_axis")
            self._program, name = rfactor(self._program, self._loop(loop), position)
        return self._record("rfactor", loop, position, result=BlockHandle(name, self._function))

    def transform_layout(
        self,
        block: BlockLike,
        buffer: tuple[str, int] | str,
        index_map: Callable[..., Any],
        pad_value: object = None,
        *,
        assume_injective_transform: bool = False,
    ) -> None:
        """Stores element `i` of a buffer at `index_map(*i)`. On a parameter, this changes the function's signature.

        `buffer` is ("read", n), ("write", n), or the name of a buffer that the block uses. An output's places at which
        no element lies get `pad_value`. Nothing is assumed: the map is always checked.
        """
        with self._asking("transform a layout in", block):
            side, number = self._locate(block, buffer)
            chosen = self._buffer(block, side, number)
            earlier = self._state.layouts.get(chosen)
            traced = layout.trace_index_map(index_map, len((earlier.buffer if earlier else chosen).shape))
            moved = layout.transform_layout(self._program, chosen, earlier, traced, pad_value)
            self._update(layouts={**self._state.layouts, chosen: moved})
        padding = {"pad_value": moved.padding.body.values[0]} if moved.padding else {}
        self._record("transform_layout", block, (side, int(number)), traced, result=None, **padding)

    def _hint(self, name: str, subject: BlockLike | LoopHandle, key: object, *value: object) -> None:
        with self._asking(name, subject):
            self._statement(subject)
            if not isinstance(key, str):
                raise RefusalError(f"ann_key is {key!r}", "give a string")
        self._record(name, subject, key, *(as_attribute(key, each) for each in value), result=None)

    def _run_as(self, name: str, primitive: Callable[[Program, For], Program], loop: LoopHandle) -> None:
        with self._asking(f"apply {name} to", loop):
            self._program = primitive(self._program, self._loop(loop))
        self._record(name, loop, result=None)

    def _rewrite(self, name: str, primitive: Callable[[Program, Block], Program], block: BlockLike) -> None:
        with self._asking(f"apply {name} to", block):
            self._program = primitive(self._program, self._block(block))
        self._record(name, block, result=None)

    def _factor(self, factor: object) -> Expr:
        if isinstance(factor, Expr) and factor.dtype is INDEX and factor.variables <= set(self._program.func.scalars):
            return factor
        return Const(_integer(factor, "a factor"), INDEX)

    def _buffers(self, block: BlockLike) -> dict[str, Sequence[Buffer]]:
        found = self._block(block)
        return {"read": buffers_read_by(found), "write": found.outputs}

    def _buffer(self, block: BlockLike, side: str, number: object) -> Buffer:
        buffers, position = self._buffers(block)[side], _integer(number, "a buffer's index")
        if not 0 <= position < len(buffers):
            known = ", ".join(f"{at} for '{buffer.name}'" for at, buffer in enumerate(buffers))
            raise RefusalError(f"it has no {side} buffer {position}", f"give {known or 'a block that has one'}")
        return buffers[position]

    def _locate(self, block: BlockLike, buffer: object) -> tuple[str, int]:
        match buffer:
            case ("read" | "write" as kind, position):
                return kind, _integer(position, "a buffer's index")
        name = buffer.name if isinstance(buffer, Buffer) else buffer
        for side, buffers in self._buffers(block).items():
            for number, each in enumerate(buffers):
                if each.name == name:
                    return side, number
        raise RefusalError(f"it uses no buffer {buffer!r}", 'give ("read", n), ("write", n) or the name of a buffer')


def _integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise RefusalError(f"got {value!r} as {what}", "give an integer") from None
