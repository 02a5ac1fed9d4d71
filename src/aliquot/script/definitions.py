"""Which block defines each buffer of a draft, and in what layout. A buffer is an input, or is defined once."""

from __future__ import annotations

from dataclasses import replace

from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import ONE, TRUE, ZERO, Buffer, Cast, Expr, Var
from aliquot.ir.stmt import Block, PrimFunc
from aliquot.ir.visit import blocks_in, map_expressions, own_expressions, substituter
from aliquot.schedule.adopt import require_in_domain
from aliquot.schedule.program import Program, RefusalError, spatial_axes
from aliquot.script.draft import Draft
from aliquot.script.layouts import Stored, fills, layout_of, padding_of, with_plain_buffers
from aliquot.script.stages import Definition, require_closed, with_skipped_steps
from aliquot.script.untangling import untangled
from aliquot.script.versions import with_one_writer_each


class Definitions:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.written = with_one_writer_each(untangled(Program(_with_scalars(draft)), draft.places), draft)
        """The script in its own loops and layouts."""
        self.layouts: dict[Buffer, Stored] = {}
        self.pad_values: dict[Buffer, Expr] = {}
        self.by_name: dict[str, Definition] = {}
        """In program order. Their blocks use plain buffers."""
        self._positions = {name: position for position, name in enumerate(self.written.blocks)}
        for block in self.written.blocks.values():
            with draft.at(block.name):
                self._define(block)
        self._require_outputs()
        is_marked = bool(draft.attrs.get("aliquot.scheduled") or self.layouts or draft.rings)
        self.is_scheduled = is_marked or not all(map(self._has_plain_loops, self.by_name.values()))
        if not self.is_scheduled:
            self.by_name = {name: self._in_loop_order(each.block) for name, each in self.by_name.items()}

    def plain(self, buffer: Buffer) -> Buffer:
        return self.layouts[buffer].plain if buffer in self.layouts else buffer

    def _define(self, block: Block) -> None:
        require_closed(block)
        program, first = self.written, block.outputs[0]
        loops = program.around(block)
        for buffer in {buffer for stmt in (*loops, block) for expr in own_expressions(stmt) for buffer in expr.buffers}:
            if buffer in self.layouts:
                raise RefusalError(f"its loops are looked up in {buffer.name}, which has a layout", "keep it plain")
            self._require_ready(block, buffer)
        for buffer in sorted(block.inputs, key=lambda each: each.name):
            self._require_ready(block, buffer)
        # These may be dropped. The others wait for `adopt`, which knows the ranges of tables.
        require_in_domain(program, block, [axis for axis in block.axes if axis.extent is ONE])
        is_first = all(program.writers(buffer)[0] is block for buffer in block.outputs)
        if not is_first and first in self.layouts and not any(axis.reduces for axis in block.axes):
            self.pad_values[first] = padding_of(program, block, self.layouts[first])
            return
        for target in block.body.targets if is_first else ():
            if layout := layout_of(program.facts, block, target):
                self.layouts[target.buffer] = layout
        starter = None if is_first else self._starter_of(block)
        plain = with_plain_buffers(program.facts, with_skipped_steps(block, loops), self.layouts)
        self.by_name[block.name] = Definition(plain, starter)

    def _require_ready(self, block: Block, buffer: Buffer) -> None:
        writers = self.written.writers(buffer)
        if not writers and buffer.data is None and buffer not in self.written.func.params:
            raise RefusalError(f"'{block.name}' reads {buffer.name}, which nothing writes", "add a block that does")
        updates = [each for each in writers[1:] if any(axis.reduces for axis in each.axes)]
        for writer in (*writers[:1], *updates):
            if self._positions[writer.name] >= self._positions[block.name]:
                raise RefusalError(
                    f"'{block.name}' reads {buffer.name} before '{writer.name}' has written it",
                    "put its writer first; to overwrite what was read, use a new buffer",
                )

    def _starter_of(self, block: Block) -> Block:
        """The earlier block that writes the same buffers, which must be the init of this reduction."""
        outputs = set(map(self.plain, block.outputs))
        for key, earlier in self.by_name.items():
            is_init = set(earlier.block.outputs) == outputs and not any(axis.reduces for axis in earlier.block.axes)
            if is_init and block.init is None and any(axis.reduces for axis in block.axes):
                return self.by_name.pop(key).block
        name = next(buffer.name for buffer in block.outputs if self.written.writers(buffer)[0] is not block)
        raise RefusalError(f"'{block.name}' writes {name} a second time", "write the result to a new buffer")

    def _require_outputs(self) -> None:
        outputs = [param for param in self.written.func.params if self.written.writers(param)]
        if not outputs:
            raise RefusalError("the function writes none of its parameters", "store the result in one, inside a block")
        for param in outputs:
            if param not in self.pad_values and not fills(self.written.facts, self.plain(param), param):
                with self.draft.at(self.written.writers(param)[0].name):
                    raise RefusalError(f"only a part of the output {param.name} is written", "let the axes cover it")

    def _has_plain_loops(self, definition: Definition) -> bool:
        """Whether the block has a serial loop for each axis, and shares none."""
        block, loops = definition.block, self.written.around(self.written.blocks[definition.block.name])
        unused = {loop.var: loop.extent for loop in loops}
        for axis, binding in zip(block.axes, block.bindings, strict=True):
            extent = unused.pop(binding, None) if isinstance(binding, Var) else ONE if binding is ZERO else None
            if extent is not axis.extent:
                return False
        is_alone = not loops or len(self.written.blocks_under(loops[0])) == 1
        is_serial = all(loop.kind == "serial" for loop in loops) and all(n is ONE for n in unused.values())
        return is_alone and is_serial and block.predicate is TRUE and definition.starter is None

    def _in_loop_order(self, block: Block) -> Definition:
        """The loops decide the order of a reduction's steps. The automatic scheduler goes by that of the axes."""
        loops = self.written.around(self.written.blocks[block.name])
        depths: dict[Expr, int] = {loop.var: depth for depth, loop in enumerate(loops)}
        bindings = dict(zip(block.axes, block.bindings, strict=True))
        axes = sorted(block.axes, key=lambda axis: depths.get(bindings[axis], 0) if axis.reduces else -1)
        return Definition(replace(block, axes=tuple(axes), bindings=tuple(bindings[axis] for axis in axes)))


def _with_scalars(draft: Draft) -> PrimFunc:
    """The draft as a function. An integer argument is a size if a shape uses it, and else a scalar of any value."""
    blocks = blocks_in(draft.body)
    buffers = [*draft.params, *(buffer for block in blocks for buffer in (*block.outputs, *block.inputs))]
    lengths = [n for buffer in buffers for n in buffer.shape] + [a.extent for b in blocks for a in spatial_axes(b)]
    sizes = {var.name for length in lengths for var in length.variables}
    if isinstance(named := draft.attrs.get("aliquot.sizes"), tuple):
        sizes.update(map(str, named))
    scalars = {
        var: Var(var.name, var.declared, "scalar")
        for var in draft.scalars
        if var.kind == "size" and var.name not in sizes
    }
    change = substituter({var: Cast(INDEX, scalar) for var, scalar in scalars.items()})
    return PrimFunc(
        tuple(draft.params),
        map_expressions(draft.body, change),
        scalars=tuple(scalars.get(var, var) for var in draft.scalars),
        checks=tuple(replace(check, condition=change(check.condition)) for check in draft.checks),
    )
