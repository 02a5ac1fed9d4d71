"""From a draft to a function: `te` makes the blocks, which go back into the script's loops, once those are proved."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.errors import BoundsError
from aliquot.ir.dtype import BOOL, INDEX, UINT64
from aliquot.ir.expr import FALSE, ONE, TRUE, ZERO, Buffer, Cast, Compare, Expr, Reduce, Var
from aliquot.ir.ops import all_of, cast, conjuncts
from aliquot.ir.stmt import Block, Check, For, PrimFunc, Stmt, Store, sequence, statements_of
from aliquot.ir.visit import blocks_in, map_expressions, own_expressions, substituter, walk
from aliquot.schedule import loops as primitives
from aliquot.schedule.adopt import BlockRefusalError, adopt, require_in_domain
from aliquot.schedule.layout import IndexMap, Layout, padding_block, with_layouts
from aliquot.schedule.program import Program, RefusalError, redirecting, spatial_axes
from aliquot.schedule.reductions import fold_reduction
from aliquot.script.draft import Draft
from aliquot.script.layouts import Stored, fills, layout_of, padding_of, with_plain_buffers
from aliquot.script.stages import Definition, require_closed, stage_of, with_skipped_steps
from aliquot.te.bounds import secure_reads
from aliquot.te.create import create_prim_func
from aliquot.te.overflow import overflow_checks
from aliquot.te.tensor import Stage, Tensor

_RUN_AS = {"unrolled": primitives.unroll, "parallel": primitives.parallel, "vectorized": primitives.vectorize}


def assemble(draft: Draft) -> PrimFunc:
    with draft.at():
        return _Assembly(draft).function()


class _Assembly:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.written = Program(_with_scalars(draft))
        """The script as it is written."""
        self.layouts: dict[Buffer, Stored] = {}
        self.pad_values: dict[Buffer, Expr] = {}
        self.definitions: dict[Buffer, Definition] = {}
        """By the first buffer of each, in program order. Their blocks use plain buffers."""

    def function(self) -> PrimFunc:
        for block in self.written.blocks.values():
            with self.draft.at(block.name):
                self._define(block)
        self._require_outputs()
        is_scheduled = bool(self.draft.attrs.get("aliquot.scheduled") or self.layouts or self.draft.rings)
        if not is_scheduled and all(map(self._has_plain_loops, self.definitions.values())):
            self.definitions = {buffer: self._in_loop_order(each) for buffer, each in self.definitions.items()}
        else:
            is_scheduled = True
        func, buffers = self._from_te()
        fast_math = bool(self.draft.attrs.get("aliquot.fast_math"))
        func = replace(self._in_written_loops(func, buffers), scheduled=is_scheduled, fast_math=fast_math)
        if is_scheduled:
            func = self._proved(replace(func, checks=(*self._loop_checks(func), *func.checks)))
        return with_layouts(func, self._final_layouts(func, buffers))

    def _plain(self, buffer: Buffer) -> Buffer:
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
        require_in_domain(program, block)
        is_first = all(program.writers(buffer)[0] is block for buffer in block.outputs)
        if not is_first and first in self.layouts and not any(axis.reduces for axis in block.axes):
            self.pad_values[first] = padding_of(program, block, self.layouts[first])
            return
        for target in block.body.targets if is_first else ():
            if layout := layout_of(program.facts, block, target):
                self.layouts[target.buffer] = layout
        starter = None if is_first else self._starter_of(block)
        plain = with_plain_buffers(program.facts, with_skipped_steps(block, loops), self.layouts)
        self.definitions[plain.outputs[0]] = Definition(plain, starter)

    def _require_ready(self, block: Block, buffer: Buffer) -> None:
        writers = [
            each
            for each in self.written.writers(buffer)
            if each is self.written.writers(buffer)[0] or any(axis.reduces for axis in each.axes)
        ]
        names = list(self.written.blocks)
        if not writers and buffer.data is None and buffer not in self.written.func.params:
            raise RefusalError(f"'{block.name}' reads {buffer.name}, which nothing writes", "add a block that does")
        if writers and names.index(writers[-1].name) >= names.index(block.name):
            raise RefusalError(
                f"'{block.name}' reads {buffer.name} before '{writers[-1].name}' has written it",
                "a buffer is an input or is written once, so use a new one",
            )

    def _starter_of(self, block: Block) -> Block:
        """The earlier block that writes the same buffers, which must be the init of this reduction."""
        outputs = set(map(self._plain, block.outputs))
        for key, earlier in self.definitions.items():
            is_init = set(earlier.block.outputs) == outputs and not any(axis.reduces for axis in earlier.block.axes)
            if is_init and block.init is None and any(axis.reduces for axis in block.axes):
                return self.definitions.pop(key).block
        name = next(buffer.name for buffer in block.outputs if self.written.writers(buffer)[0] is not block)
        raise RefusalError(f"'{block.name}' writes {name} a second time", "write the result to a new buffer")

    def _require_outputs(self) -> None:
        outputs = [param for param in self.written.func.params if self.written.writers(param)]
        if not outputs:
            raise RefusalError("the function writes none of its parameters", "store the result in one, inside a block")
        for param in outputs:
            if param in self.layouts and not (
                param in self.pad_values or fills(self.written.facts, self.layouts[param], param)
            ):
                with self.draft.at(self.written.writers(param)[0].name):
                    raise RefusalError(
                        f"only a part of the output {param.name} is written", "let the axes cover its whole shape"
                    )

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

    def _in_loop_order(self, definition: Definition) -> Definition:
        """The loops decide the order of a reduction's steps. The automatic scheduler goes by that of the axes."""
        block = definition.block
        depths: dict[Expr, int] = {
            loop.var: at for at, loop in enumerate(self.written.around(self.written.blocks[block.name]))
        }
        pairs = sorted(
            zip(block.axes, block.bindings, strict=True),
            key=lambda pair: depths.get(pair[1], 0) if pair[0].reduces else -1,
        )
        return Definition(replace(block, axes=tuple(axis for axis, _ in pairs), bindings=tuple(at for _, at in pairs)))

    def _from_te(self) -> tuple[PrimFunc, dict[Buffer, Buffer]]:
        """The function that `te` makes of the blocks, and its buffer for each plain one."""
        computed: dict[Buffer, Buffer] = {}
        stages: dict[str, Stage] = {}
        for definition in self.definitions.values():
            with self.draft.at(definition.block.name):
                stages[definition.block.name] = stage_of(definition, computed)
        params, asserted = list(map(self._plain, self.written.func.params)), self.written.func.checks
        output = next(stage for stage in stages.values() for param in params if computed.get(param) in stage.outputs)
        output.requirements[:0] = [check for check in asserted if check.condition.is_static]
        try:
            func = create_prim_func(
                [*(Tensor(computed.get(each, each)) for each in params), *self.written.func.scalars]
            )
        except BoundsError as error:
            with self.draft.at(str(error).partition(":")[0]):
                raise
        for check in func.checks:
            if check.condition is FALSE:
                culprit = max((name for name in stages if check.message.startswith(f"{name} ")), key=len, default=None)
                with self.draft.at(culprit or check.message):
                    raise BoundsError(check.message)
        buffers = dict(zip(params, func.params, strict=True))
        for block in blocks_in(func.body):
            given = next(each.block for each in self.definitions.values() if each.block.name == block.name)
            buffers.update(zip(given.outputs, block.outputs, strict=True))
        checks = [
            each for check in asserted if not check.condition.is_static for each in self._secured(check, func, buffers)
        ]
        return replace(
            func, checks=tuple({check.condition: check for check in (*func.checks, *checks)}.values())
        ), buffers

    def _secured(self, check: Check, func: PrimFunc, buffers: dict[Buffer, Buffer]) -> list[Check]:
        """An assertion about the inputs' values, after the checks that its own reads need."""
        with self.draft.at(check.message):
            if any(
                self.written.writers(each) or each not in self.written.func.params
                for each in check.condition.buffers
                if each.data is None
            ):
                raise RefusalError("an assertion runs before any block", "let it read the inputs only")
            stage = Stage("an assertion", (), (), (_reading(buffers)(check.condition),))
            (secured,), reads = secure_reads([stage], Facts.of(func))
            return [*overflow_checks((), [secured], reads), *reads, Check(secured.values[0], check.message)]

    def _in_written_loops(self, func: PrimFunc, buffers: dict[Buffer, Buffer]) -> PrimFunc:
        """`func` with its blocks in the script's loops, all serial. A block that no output needs is gone."""
        made, blocks = Program(func), dict[str, Block]()
        for definition in self.definitions.values():
            given, starter = definition.block, definition.starter
            if (block := made.blocks.get(given.name)) is None:
                continue
            if len(block.axes) > len(given.axes):  # It is a T.fold, for which te has made loops.
                block = fold_reduction(made, block).blocks[given.name]
            blocks[given.name] = replace(block, bindings=given.bindings, predicate=given.predicate)
            if starter is not None:
                assert block.init is not None
                to_own = substituter({a.var: b.var for a, b in zip(spatial_axes(block), starter.axes, strict=True)})
                init = Store(
                    tuple(each.buffer[tuple(map(to_own, each.indices))] for each in block.init.targets),
                    tuple(map(to_own, block.init.values)),
                )
                blocks[starter.name], blocks[given.name] = (
                    replace(starter, body=init),
                    replace(blocks[given.name], init=None),
                )
        reading = _reading(buffers)

        def rebuilt(stmt: Stmt, facts: Facts) -> Stmt | None:
            def index(expr: Expr) -> Expr:
                if missing := [each.name for each in expr.buffers if each.data is None and each not in buffers]:
                    raise RefusalError(f"only loops depend on {missing[0]}", "compute their bounds in place")
                return _as_indices(facts, reading(expr))

            match stmt:
                case For(var, extent, body):
                    with self.draft.at(var):
                        inner = rebuilt(body, facts.within(var, extent := index(extent)))
                    return inner and For(var, extent, inner)
                case Block(name):
                    block = blocks.get(name)
                    return block and replace(
                        block, bindings=tuple(map(index, block.bindings)), predicate=index(block.predicate)
                    )
            body = sequence(rebuilt(each, facts) for each in statements_of(stmt))
            return body if statements_of(body) else None

        return replace(func, body=sequence([rebuilt(self.written.func.body, made.facts)]))

    def _loop_checks(self, func: PrimFunc) -> list[Check]:
        """The checks under which no loop, binding or condition passes 64 bits."""
        program, checks = Program(func), dict[Expr, Check]()
        for block in program.blocks.values():
            loops, so_far = program.around(block), Var("safe", BOOL)
            step = so_far & block.predicate & all_of(binding >= 0 for binding in block.bindings)
            every = Reduce(
                tuple(each.var for each in loops), tuple(each.extent for each in loops), (so_far,), (TRUE,), (step,), 0
            )
            with self.draft.at(block.name):
                checks |= {
                    each.condition: each for each in overflow_checks((), [Stage(block.name, (), (), (every,))], ())
                }
        known = {check.condition for check in func.checks}
        return [check for condition, check in checks.items() if condition not in known]

    def _proved(self, func: PrimFunc) -> PrimFunc:
        """`func` with its regions, and with each loop run as the script says, which the primitives check."""
        program, rings = Program(func), dict[str, tuple[int, int]]()
        for name, (var, group) in self.draft.rings.items():
            axes = spatial_axes(program.blocks[name]) if name in program.blocks else []
            rings.update((name, (number, group)) for number, axis in enumerate(axes) if axis.var is var)
        try:
            program = adopt(program, rings)
        except BlockRefusalError as refusal:
            with self.draft.at(refusal.name):
                raise
        for kind, run_as in _RUN_AS.items():
            for var, loop in self.written.loops.items():
                if loop.kind == kind and var in program.loops:
                    with self.draft.at(var):
                        try:
                            program = run_as(program, program.loops[var])
                        except RefusalError as refusal:
                            raise RefusalError(
                                f"loop '{var}' cannot be {kind}: {refusal.cause}", refusal.remedy
                            ) from None
        return program.func

    def _final_layouts(self, func: PrimFunc, buffers: dict[Buffer, Buffer]) -> dict[Buffer, Layout]:
        """What gives each buffer the shape and the scope that the script declares."""
        layouts = {}
        for declared in {buffer for block in self.written.blocks.values() for buffer in block.outputs}:
            made, stored = buffers.get(self._plain(declared)), self.layouts.get(declared)
            if made is not None and (stored or declared.scope != made.scope):
                place = tuple(Var("i") for _ in made.shape)
                index_map = stored.index_map if stored else IndexMap(place, place)
                # The padding of a buffer that is not a parameter is never read.
                fill = self.pad_values.get(declared) if made in func.params else None
                final = replace(made, shape=declared.shape, scope=declared.scope)
                padding = None if fill is None else padding_block(Facts.of(func), final, index_map, made.shape, fill)
                layouts[made] = Layout(final, index_map, padding)
        return layouts


def _with_scalars(draft: Draft) -> PrimFunc:
    """The draft as a function. An integer argument is a size if a shape uses it, and else a scalar of any value."""
    blocks = blocks_in(draft.body)
    buffers = [*draft.params, *(buffer for block in blocks for buffer in (*block.outputs, *block.inputs))]
    lengths = [n for buffer in buffers for n in buffer.shape] + [a.extent for b in blocks for a in spatial_axes(b)]
    sizes, named = {var for length in lengths for var in length.variables}, draft.attrs.get("aliquot.sizes")
    scalars = {
        var: Var(var.name, var.declared, "scalar")
        for var in draft.scalars
        if var.kind == "size"
        and var not in sizes
        and not (isinstance(named, tuple) and any(var.name == each for each in named if isinstance(each, str)))
    }
    change = substituter({var: Cast(INDEX, scalar) for var, scalar in scalars.items()})
    return PrimFunc(
        tuple(draft.params),
        map_expressions(draft.body, change),
        scalars=tuple(scalars.get(var, var) for var in draft.scalars),
        checks=tuple(replace(check, condition=change(check.condition)) for check in draft.checks),
    )


def _reading(buffers: dict[Buffer, Buffer]) -> Callable[[Expr], Expr]:
    return redirecting({old: new.__getitem__ for old, new in buffers.items()})


def _as_indices(facts: Facts, expr: Expr) -> Expr:
    """`expr` with the arithmetic of indices in the place of that of int32 or int64, where they are the same."""
    if expr.dtype is BOOL and len(parts := conjuncts(expr)) > 1:
        return all_of(_as_indices(facts, each) for each in parts)
    if isinstance(expr, Compare) and expr.a.dtype.is_integer and expr.a.dtype is not UINT64:
        expr = Compare(expr.op, cast(expr.a, INDEX), cast(expr.b, INDEX))
    return facts.simplify(expr) if any(isinstance(node, Cast) for node in walk(expr)) else expr
