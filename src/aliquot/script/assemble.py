"""From a draft to a function: `te` makes its blocks, which go back into the script's loops and layouts."""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.errors import BoundsError
from aliquot.ir.expr import FALSE, Buffer, Var
from aliquot.ir.stmt import Check, PrimFunc
from aliquot.ir.visit import blocks_in, outputs_of
from aliquot.schedule.layout import IndexMap, Layout, padding_block, with_layouts
from aliquot.schedule.program import RefusalError, redirecting
from aliquot.script.definitions import Definitions
from aliquot.script.draft import Draft
from aliquot.script.nests import in_written_loops, proved
from aliquot.script.stages import add_stage
from aliquot.te.bounds import secure_reads, shape_checks
from aliquot.te.create import create_prim_func
from aliquot.te.overflow import overflow_checks
from aliquot.te.tensor import Computed, Stage, Tensor


def assemble(draft: Draft) -> PrimFunc:
    with draft.at():
        script = Definitions(draft)
        func, buffers = _from_te(script)
        checks = [*_layout_checks(script), *func.checks]
        for assertion in script.written.func.checks:
            with draft.at(assertion.message):
                checks += [] if assertion.condition.is_static else _secured(script, assertion, func, buffers)
        func = replace(
            in_written_loops(script, func, buffers),
            checks=tuple({check.condition: check for check in checks}.values()),
            scheduled=script.is_scheduled,
            positions=draft.positions,
            fast_math=bool(draft.attrs.get("aliquot.fast_math")),
        )
        func = proved(script, func) if script.is_scheduled else func
        return with_layouts(func, _declared_layouts(script, func, buffers))


def _from_te(script: Definitions) -> tuple[PrimFunc, dict[Buffer, Buffer]]:
    """The function that `te` makes of the blocks, and its buffer for each of the script's plain ones."""
    computed: dict[Buffer, Buffer] = {}
    for name, definition in script.by_name.items():
        with script.draft.at(name):
            add_stage(definition, computed)
    written, params = script.written.func, list(map(script.plain, script.written.func.params))
    tensors = [Tensor(computed.get(param, param)) for param in params]
    output = next(tensor.buffer for tensor in tensors if isinstance(tensor.buffer, Computed))
    output.stage.requirements[:0] = [check for check in written.checks if check.condition.is_static]
    try:
        func = create_prim_func([*tensors, *written.scalars])
        for check in func.checks:
            if check.condition is FALSE:
                raise BoundsError(check.message)
    except BoundsError as error:  # Its message starts with the name of the block, or is that of an assertion.
        names = (name for name in script.by_name if str(error).startswith((f"{name} ", f"{name}:")))
        with script.draft.at(max(names, key=len, default=str(error))):
            raise
    buffers = dict(zip(params, func.params, strict=True))
    for block in blocks_in(func.body):
        buffers.update(zip(script.by_name[block.name].block.outputs, block.outputs, strict=True))
    return func, buffers


def _secured(script: Definitions, assertion: Check, func: PrimFunc, buffers: dict[Buffer, Buffer]) -> list[Check]:
    """An assertion about the inputs' values, after the checks that its own reads need."""
    inputs = set(script.written.func.params).difference(outputs_of(script.written.func))
    if any(buffer.data is None and buffer not in inputs for buffer in assertion.condition.buffers):
        raise RefusalError("an assertion runs before any block", "let it read the inputs only")
    condition = redirecting({old: new.__getitem__ for old, new in buffers.items()})(assertion.condition)
    (secured,), reads = secure_reads([Stage("an assertion", (), (), (condition,))], Facts.of(func))
    return [*overflow_checks((), [secured], reads), *reads, Check(secured.values[0], assertion.message)]


def _layout_checks(script: Definitions) -> list[Check]:
    """`te` sees only the plain buffers. Those that the script declares may be larger, and must fit as well."""
    stages = [Stage(each.name, each.shape, tuple(Var("i") for _ in each.shape), (), [each]) for each in script.layouts]
    return [*overflow_checks(script.written.func.params, stages, ()), *shape_checks(script.layouts)] if stages else []


def _declared_layouts(script: Definitions, func: PrimFunc, buffers: dict[Buffer, Buffer]) -> dict[Buffer, Layout]:
    """What gives each buffer the shape and the scope that the script declares."""
    layouts = {}
    for declared in {buffer for block in script.written.blocks.values() for buffer in block.outputs}:
        made, stored = buffers.get(script.plain(declared)), script.layouts.get(declared)
        if made is not None and (stored or declared.scope != made.scope):
            place = tuple(Var("i") for _ in made.shape)
            index_map = stored.index_map if stored else IndexMap(place, place)
            # The padding of a buffer that is not a parameter is never read.
            fill = script.pad_values.get(declared) if made in func.params else None
            final = replace(made, shape=declared.shape, scope=declared.scope)
            padding = None if fill is None else padding_block(Facts.of(func), final, index_map, made.shape, fill)
            layouts[made] = Layout(final, index_map, padding)
    return layouts
