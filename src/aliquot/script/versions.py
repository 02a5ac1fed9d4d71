"""Giving each write of a buffer a buffer of its own, so that every buffer has one writer.

A block may update a buffer in place, or write a box of it, as TVM's `decompose_padding` and `loop_partition` leave it.

    y[i] = 0           for i < 8                y_0[i] = 0
    y[i + 1] = x[i]    for i < 6        ->      y_1[i] = x[i]
                                                y[i] = y_1[i - 1] if 1 <= i < 7 else y_0[i]
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import FALSE, ONE, ZERO, Buffer, Expr, Load, Var
from aliquot.ir.names import claim_name
from aliquot.ir.ops import all_of, any_of, select
from aliquot.ir.stmt import Axis, Block, Stmt, Store, loop_nest, sequence, statements_of, store
from aliquot.ir.visit import blocks_in, substituter
from aliquot.schedule.adopt import require_in_domain
from aliquot.schedule.boxes import box_of, lies_in
from aliquot.schedule.claims import holds, ranges_of
from aliquot.schedule.program import Program, RefusalError, is_reduced_over, map_blocks, map_values, redirecting
from aliquot.schedule.tiles import Cut
from aliquot.script.draft import Draft
from aliquot.script.stages import NEW_BUFFER, NO_OLD_VALUES, require_closed


@dataclass(frozen=True, eq=False)
class _Piece:
    """`buffer` holds a box of another."""

    buffer: Buffer
    cuts: tuple[Cut, ...]

    def element(self, indices: Sequence[Expr]) -> Load:
        return self.buffer[tuple(index - cut.start for index, cut in zip(indices, self.cuts, strict=True))]

    def is_all_of(self, buffer: Buffer) -> bool:
        pairs = zip(self.cuts, buffer.shape, strict=True)
        return all(cut.start is ZERO and Facts().simplify(cut.end - length) is ZERO for cut, length in pairs)


def with_one_writer_each(program: Program, draft: Draft) -> Program:
    for buffer in dict.fromkeys(buffer for block in program.blocks.values() for buffer in block.outputs):
        writers = program.writers(buffer)
        is_decomposed = [(block.init, _reduces(block)) for block in writers] == [(None, False), (None, True)]
        if len(writers) > 1 and not is_decomposed and None not in map(_store_axes, writers):
            program = _Versions(program, draft, buffer).rewritten()
    return program


def _reduces(block: Block) -> bool:
    return any(axis.reduces for axis in block.axes)


def _store_axes(block: Block) -> list[Axis | None] | None:
    """For each index of the block's one store its axis, if any. None unless each is an axis plus a constant."""
    unused, found = {axis.var: axis for axis in block.axes if not axis.reduces}, []
    for index in block.body.targets[0].indices:
        var = next((var for var in unused if var in index.variables), None)
        if not Facts().simplify(index if var is None else index - var).is_static:
            return None
        found.append(None if var is None else unused.pop(var))
    return found if len(block.outputs) == 1 and all(axis.extent is ONE for axis in unused.values()) else None


class _Versions:
    """Follows one buffer through the program."""

    def __init__(self, program: Program, draft: Draft, buffer: Buffer) -> None:
        self.program, self.draft, self.buffer = program, draft, buffer
        self.names = {each.name for block in program.blocks.values() for each in (*block.outputs, *block.inputs)}
        self.names.update(program.blocks, (each.name for each in program.func.params))
        self.done: list[Block] = []
        self.waiting = program.writers(buffer)
        self.pieces: list[_Piece] = []
        """Where its elements are now. The later ones hide the earlier."""

    def rewritten(self) -> Program:
        nests: list[Stmt | None] = []
        for nest in statements_of(self.program.func.body):
            blocks = blocks_in(nest)
            is_read = any(self.buffer in block.inputs for block in blocks)
            is_written = any(block in self.waiting for block in blocks)
            nests += [self._joined() if is_read and not is_written else None, map_blocks(nest, self._block)]
        nests.append(self._joined() if self.buffer in self.program.func.params else None)
        return self.program.with_body(sequence(nests))

    def _element(self, indices: Sequence[Expr]) -> Expr:
        """A read outside the first piece is one of a place that nothing has written, and `te` refuses it."""
        value: Expr = self.pieces[0].element(indices)
        for piece in self.pieces[1:]:
            value = select(lies_in(indices, piece.cuts), piece.element(indices), value)
        return value

    def _add(self, cuts: Sequence[Cut]) -> _Piece:
        """A new piece. The last of all is the buffer itself, if it is whole."""
        shape = tuple(self.program.facts.simplify(cut.end - cut.start) for cut in cuts)
        piece = _Piece(self.buffer, tuple(cuts))
        is_whole = piece.is_all_of(self.buffer)
        if self.waiting or not is_whole:
            name = claim_name(f"{self.buffer.name}_{len(self.done)}", self.names)
            piece = replace(piece, buffer=replace(self.buffer, name=name, shape=shape))
        self.pieces = [piece] if is_whole else [*self.pieces, piece]
        return piece

    def _joined(self) -> Stmt | None:
        """A block that copies the pieces into one, unless they are one already."""
        if not self.pieces or (len(self.pieces) == 1 and self.pieces[0].is_all_of(self.buffer)):
            return None
        axes = tuple(Axis(Var(f"v{dim}"), length) for dim, length in enumerate(self.buffer.shape))
        place, loops = tuple(axis.var for axis in axes), [(Var(f"ax{n}"), axis.extent) for n, axis in enumerate(axes)]
        is_covered = any_of(lies_in(place, piece.cuts) for piece in self.pieces)
        with self.draft.at(self.done[-1].name):
            if not holds(self.program, is_covered, {axis.var: axis.extent for axis in axes}):
                raise RefusalError(
                    f"only a part of {self.buffer.name} is known to be written", "let the blocks cover it"
                )
        value, name = self._element(place), claim_name(f"{self.buffer.name}_joined", self.names)
        whole = self._add([Cut(ZERO, length) for length in self.buffer.shape])
        self.draft.places[name] = self.draft.places[self.done[-1].name]
        return loop_nest(loops, Block(name, axes, tuple(var for var, _ in loops), store(whole.buffer[place], value)))

    def _block(self, block: Block) -> Block:
        with self.draft.at(block.name):
            if block in self.waiting:
                return self._writer(block)
            if self.buffer not in block.inputs or not self.pieces:
                return block
            for writer in (each for each in self.waiting if self.program.common_loops([block, each])):
                raise RefusalError(
                    f"'{block.name}' reads {self.buffer.name} in a loop in which '{writer.name}' writes it again",
                    NEW_BUFFER,
                )
            return map_values(block, redirecting({self.buffer: self._element}))

    def _writer(self, block: Block) -> Block:
        require_closed(block)
        require_in_domain(self.program, block, block.axes)
        self._require_after_earlier_writes(block)
        block = self._over_own_box(block)
        (target,), axes = block.body.targets, _store_axes(block) or []
        first = substituter({axis.var: ZERO for axis in block.axes})
        starts = [self.program.facts.simplify(first(index)) for index in target.indices]
        cuts = [Cut(start, start + (axis.extent if axis else ONE)) for start, axis in zip(starts, axes, strict=True)]
        is_inside = all_of((cut.start >= 0) & (cut.end <= n) for cut, n in zip(cuts, self.buffer.shape, strict=True))
        if not holds(self.program, is_inside, {}):
            raise RefusalError(f"`{target}` may be outside the shape {list(self.buffer.shape)}", "correct the axes")
        old = self._element(target.indices) if self.pieces else None
        self.done.append(self.waiting.pop(0))
        own = self._add(cuts).buffer[tuple(axis.var if axis else ZERO for axis in axes)]

        def reading(values: tuple[Expr, ...], instead: Expr | None) -> Store:
            def element(indices: tuple[Expr, ...]) -> Expr:
                if instead is None:
                    raise RefusalError(f"'{block.name}' reads {self.buffer.name} before it is written", NO_OLD_VALUES)
                if self.buffer[indices] is not target:
                    raise RefusalError(
                        f"'{block.name}' reads {self.buffer.name}, which it writes itself",
                        NEW_BUFFER,
                    )
                return instead

            return Store((own,), tuple(map(redirecting({self.buffer: element}), values)))

        if not _reduces(block):
            return replace(block, body=reading(block.body.values, old))
        init = reading(block.init.values if block.init else (target,), old)
        return replace(block, init=init, body=reading(block.body.values, own))

    def _over_own_box(self, block: Block) -> Block:
        """`block`, with axes that run through just what it visits. Its init goes if that starts past the first step."""
        facts, box = self.program.facts, box_of(self.program, block, 0)
        is_filled = FALSE if box is None else all_of([*box.conditions, *(cut.start < cut.end for cut in box.cuts)])
        if box is None or not is_filled.is_static or not holds(self.program, is_filled, {}):
            raise RefusalError(
                f"{self.buffer.name} is written by several blocks, and '{block.name}' is not known to write a box once",
                NEW_BUFFER,
            )
        is_first = all_of(cut.start.equal(0) for axis, cut in zip(block.axes, box.cuts, strict=True) if axis.reduces)
        if not facts.proves(is_first) and not facts.proves(~is_first):
            raise RefusalError(f"'{block.name}' may or may not take the first step of its reduction", NEW_BUFFER)
        cuts = dict(zip(block.axes, box.cuts, strict=True))
        shifted = substituter({axis.var: axis.var + cut.start for axis, cut in cuts.items()})
        starts = zip(block.bindings, box.cuts, strict=True)
        return replace(
            map_values(block if facts.proves(is_first) else replace(block, init=None), shifted),
            axes=tuple(replace(axis, extent=facts.simplify(cut.end - cut.start)) for axis, cut in cuts.items()),
            bindings=tuple(at if cut.start is ZERO else facts.simplify(at - cut.start) for at, cut in starts),
        )

    def _require_after_earlier_writes(self, block: Block) -> None:
        """In loops that it shares with an earlier writer, it may write only what that is done with, or never writes."""
        program, loops = self.program, self.program.around(block)
        bind = substituter({axis.var: binding for axis, binding in zip(block.axes, block.bindings, strict=True)})
        place = list(map(bind, block.body.targets[0].indices))
        for earlier in (each for each in self.done if program.common_loops([each, block])):
            shared = program.common_loops([earlier, block])
            ever, now = (self._writes(earlier, depth, place) for depth in (0, len(shared)))
            is_stepping = any(each.extent is not ONE and is_reduced_over(earlier, each) for each in shared)
            if ever is None or not holds(
                program, ~ever if now is None or is_stepping else ~ever | now, ranges_of(loops), [block.predicate]
            ):
                raise RefusalError(
                    f"'{block.name}' may write an element of {self.buffer.name} before '{earlier.name}' does",
                    "give each its own loops",
                )

    def _writes(self, block: Block, depth: int, place: Sequence[Expr]) -> Expr | None:
        """Whether `block` stores at `place` in the present iteration of its first `depth` loops."""
        if (box := box_of(self.program, block, depth)) is None:
            return None
        starts = substituter({axis.var: cut.start for axis, cut in zip(block.axes, box.cuts, strict=True)})
        lasts = substituter({axis.var: cut.end - 1 for axis, cut in zip(block.axes, box.cuts, strict=True)})
        cuts = [Cut(starts(index), lasts(index) + 1) for index in block.body.targets[0].indices]
        return all_of([*box.conditions, *(cut.start < cut.end for cut in box.cuts), lies_in(place, cuts)])
