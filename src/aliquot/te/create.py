"""From tensors to a function: one loop nest and one block for each stage."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.expr import Buffer, Cast, Expr, Load, Number, Reduce, Var
from aliquot.ir.names import claim_name
from aliquot.ir.stmt import Axis, Block, Check, PrimFunc, Stmt, Store, loop_nest, sequence
from aliquot.ir.visit import loads_in, rewriter, substituter
from aliquot.te.bounds import secure_reads, shape_checks
from aliquot.te.limits import require_few_stages
from aliquot.te.overflow import overflow_checks
from aliquot.te.scalar import IntegerArgument
from aliquot.te.tensor import Computed, Stage, Tensor


def create_prim_func(ops: Sequence[Tensor | Var]) -> PrimFunc:
    """The function whose parameters are these tensors, in order: placeholders are read, and the others written.

    Every other compute that they depend on becomes an intermediate buffer. A te.var need not be listed.
    """
    given, listed = _parameters(ops)
    stages = upstream_stages(given)
    require_few_stages(len(stages))
    _require_listed(given, stages)
    arguments = _arguments(given, listed, stages)
    rebuilder = _Rebuilder(arguments)

    for buffer in given:
        if not isinstance(buffer, Computed):
            rebuilder.add_input(buffer)
    for stage in stages:
        rebuilder.add_stage(stage)
    required: dict[Expr, Check] = {}
    for stage in stages:
        for check in map(rebuilder.restated, stage.requirements):
            required.setdefault(check.condition, check)
    params = tuple(rebuilder.buffers[buffer] for buffer in given)
    stages = upstream_stages(params, rebuilder.stages.get)  # Simplifying may have left some stages unread.
    stages = _tables_first(stages)
    buffers = tuple(output for stage in stages for output in stage.outputs if output not in params)

    sizes = [*shape_checks((*params, *buffers)), *(check for check in required.values() if check.condition.is_static)]
    values = [check for check in required.values() if not check.condition.is_static]
    facts = Facts()
    for check in sizes:
        facts = facts.assuming(check.condition)
    stages, reads = secure_reads(stages, facts)
    # Each check may lean on those before it, and none may overflow.
    checks = (*overflow_checks(params, stages, [*sizes, *reads, *values]), *sizes, *reads, *values)
    scalars = tuple(var for value in arguments.values() for var in value.variables)
    body = sequence(_loop_nest(stage, facts) for stage in stages)
    names = {var: scalar.name for var, scalar in zip(arguments, scalars, strict=True)}
    positions = {names[item]: position for position, item in enumerate(dict.fromkeys(ops)) if isinstance(item, Var)}
    return PrimFunc(params, body, buffers, scalars=scalars, checks=checks, positions=positions)


def _parameters(ops: object) -> tuple[list[Buffer], list[Var]]:
    if not isinstance(ops, list | tuple):
        raise ArgumentTypeError(f"create_prim_func: got {type(ops).__name__}, expected a list of tensors")
    buffers: list[Buffer] = []
    listed: list[Var] = []
    for position, item in enumerate(ops):
        if isinstance(item, Var) and item.kind != "local":
            listed.append(item)
        elif not isinstance(item, Tensor):
            hint = "; unpack a compute's several outputs with *" if isinstance(item, tuple | list) else ""
            raise ArgumentTypeError(
                f"create_prim_func: item {position} is a {type(item).__name__}, expected a tensor or a te.var{hint}"
            )
        elif item.buffer in buffers or item.buffer.data is not None:
            problem = "is listed twice" if item.buffer in buffers else "is a constant"
            raise ArgumentValueError(f"create_prim_func: {item.name} {problem}, expected each input and output once")
        else:
            buffers.append(item.buffer)
    if not any(isinstance(buffer, Computed) for buffer in buffers):
        raise ArgumentValueError(
            f"create_prim_func: got only the inputs {[buffer.name for buffer in buffers]}, "
            "expected at least one tensor from te.compute or topi as well"
        )
    return buffers, listed


def _own_stage(buffer: Buffer) -> Stage | None:
    return buffer.stage if isinstance(buffer, Computed) else None


def upstream_stages(buffers: Iterable[Buffer], stage_of: Callable[[Buffer], Stage | None] = _own_stage) -> list[Stage]:
    """The stages that `buffers` depend on, each after those that it reads. A chain may be too long for recursion."""
    order: list[Stage] = []
    entered: set[Stage] = set()
    pending = [(stage_of(buffer), False) for buffer in reversed(list(buffers))]
    while pending:
        stage, producers_done = pending.pop()
        if stage is not None and producers_done:
            order.append(stage)
        elif stage is not None and stage not in entered:
            entered.add(stage)
            pending.append((stage, True))
            pending += [(stage_of(load.buffer), False) for load in reversed(loads_in(*stage.values))]
    return order


def _require_listed(given: list[Buffer], stages: list[Stage]) -> None:
    for stage in stages:
        for load in loads_in(*stage.values):
            if not isinstance(load.buffer, Computed) and load.buffer.data is None and load.buffer not in given:
                raise ArgumentValueError(
                    f"create_prim_func: {stage.name} reads the placeholder {load.buffer.name}, which is not among "
                    f"{[buffer.name for buffer in given]}; add it to the list"
                )


def _arguments(given: list[Buffer], listed: list[Var], stages: list[Stage]) -> dict[Var, Expr]:
    """What stands for each te.var in the function. Calls pass them by name, so the names are made unique."""

    def used_in(exprs: Iterable[Expr]) -> list[Var]:
        in_order = (var for expr in exprs for var in sorted(expr.variables, key=lambda each: each.serial))
        return [var for var in in_order if var.kind != "local"]

    shapes = [buffer.shape for buffer in given] + [stage.shape for stage in stages]
    sizes = dict.fromkeys(used_in(length for shape in shapes for length in shape))
    others = used_in(value for stage in stages for value in stage.values)
    names: set[str] = set()
    arguments: dict[Var, Expr] = {}
    for var in dict.fromkeys([*listed, *sizes, *others]):
        name = claim_name(var.name, names)
        if isinstance(var, IntegerArgument) and var not in sizes:
            arguments[var] = Cast(INDEX, Var(name, var.declared, "scalar"))
        else:
            arguments[var] = var if name == var.name else Var(name, var.dtype, var.kind)
    return arguments


class _Rebuilder:
    """Makes the function's own stages and buffers: uniquely named, simplified, and with the ranges of their values."""

    def __init__(self, arguments: dict[Var, Expr]) -> None:
        self.buffers: dict[Buffer, Buffer] = {}
        self.stages: dict[Buffer, Stage] = {}
        self._buffer_names: set[str] = set()
        self._block_names, self._names_in_tvm = {"root"}, {"root"}
        self._with_arguments = substituter(arguments)
        self._with_buffers = rewriter(self._redirect)

    def _redirect(self, expr: Expr) -> Expr | None:
        if isinstance(expr, Load) and expr.buffer in self.buffers:
            return Load(self.buffers[expr.buffer], expr.indices)
        return None

    def restated(self, check: Check) -> Check:
        return replace(check, condition=self._with_buffers(self._with_arguments(check.condition)))

    def add_input(self, buffer: Buffer) -> None:
        shape = tuple(map(self._with_arguments, buffer.shape))
        self.buffers[buffer] = replace(buffer, name=claim_name(buffer.name, self._buffer_names), shape=shape)

    def add_stage(self, given: Stage) -> None:
        shape = tuple(map(self._with_arguments, given.shape))
        facts = Facts()
        for axis, length in zip(given.axes, shape, strict=True):
            facts = facts.within(axis, length)
        values = tuple(facts.simplify(self._with_buffers(self._with_arguments(value))) for value in given.values)
        stage = Stage(claim_name(given.name, self._block_names), shape, given.axes, values)
        if (alias := claim_name((*given.aliases, given.name)[0], self._names_in_tvm)) != stage.name:
            stage.aliases.append(alias)
        for old, value in zip(given.outputs, values, strict=True):
            name = claim_name(old.name, self._buffer_names)
            # Where loops run a reduction, its buffers also hold the partial results.
            accumulates = isinstance(value, Reduce) and len(value.accumulators) == len(values)
            value_range = None if accumulates else _value_range(value, facts)
            new = self.buffers[old] = Buffer(name, shape, value.dtype, value_range=value_range)
            stage.outputs.append(new)
            self.stages[new] = stage


def _value_range(value: Expr, facts: Facts) -> tuple[Number, Number] | None:
    if value.dtype is BOOL:
        return None
    low, high = facts.range(value)
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        return None
    return (low, high) if value.dtype.is_float or (low, high) != value.dtype.limits else None


def _tables_first(stages: list[Stage]) -> list[Stage]:
    """`stages` with the tables, which depend on no input array, moved to the front, where they separate no others."""
    tables: set[Buffer] = set()
    for stage in stages:
        if all(buffer in tables or buffer.data is not None for value in stage.values for buffer in value.buffers):
            tables.update(stage.outputs)
    return sorted(stages, key=lambda stage: stage.outputs[0] not in tables)


def _loop_nest(stage: Stage, facts: Facts) -> Stmt:
    axes = [Axis(var, length) for var, length in zip(stage.axes, stage.shape, strict=True)]
    targets = tuple(output[stage.axes] for output in stage.outputs)
    body, init = Store(targets, stage.values), None
    if (fold := _whole_reduction(stage, facts)) is not None:
        counters = [Var(axis.name) for axis in fold.axes]
        axes += [Axis(var, extent, reduces=True) for var, extent in zip(counters, fold.extents, strict=True)]
        in_place = substituter(dict(zip((*fold.axes, *fold.accumulators), (*counters, *targets), strict=True)))
        body, init = Store(targets, tuple(map(in_place, fold.updates))), Store(targets, fold.inits)
    loops = [(Var(axis.var.name), axis.extent) for axis in axes]
    bindings, combiner = tuple(var for var, _ in loops), () if fold is None else fold.combiner
    return loop_nest(
        loops, Block(stage.name, tuple(axes), bindings, body, init, combiner=combiner, alias="".join(stage.aliases))
    )


def _whole_reduction(stage: Stage, facts: Facts) -> Reduce | None:
    """The reduction that is all of the stage, if loops can run it: they must take a first step, to run the init."""
    fold = stage.values[0]
    if not isinstance(fold, Reduce) or len(fold.accumulators) != len(stage.values) or not fold.axes:
        return None
    if any(value is not fold.picking(pick) for pick, value in enumerate(stage.values)):
        return None
    return fold if all(extent.is_static and facts.proves(extent >= 1) for extent in fold.extents) else None
