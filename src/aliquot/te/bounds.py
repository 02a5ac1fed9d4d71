"""Keeping every read inside its tensor: by a proof if there is one, and else by a check.

A check is exact. It fails only if the program really would read outside, and it runs before any output is written.
With constant sizes and no index from data it is decided here, and one that fails becomes the constant False.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import linear_in
from aliquot.ir.dtype import BOOL, MAX_SIZE
from aliquot.ir.evaluate import Array, evaluate_all
from aliquot.ir.expr import FALSE, TRUE, ZERO, Buffer, Const, Expr, Load, Reduce, Select, Var
from aliquot.ir.interpreter import grid
from aliquot.ir.ops import all_of, clamp, conjuncts
from aliquot.ir.stmt import Check
from aliquot.ir.visit import substitute, walk
from aliquot.te.definitions import from_parameters, with_definitions
from aliquot.te.tensor import Stage

_MOST_POINTS_TRIED = 1 << 22
"""The largest domain that is tested here. A larger one is left to the kernel, which is faster and needs no memory."""


def shape_checks(buffers: Iterable[Buffer]) -> list[Check]:
    """The checks that each length is valid: one such as `n - 2` or `n * m` is so only for some sizes."""
    checks: dict[Expr, Check] = {}
    facts = Facts()
    for buffer in buffers:
        for length in buffer.shape:
            if length not in checks and not isinstance(length, Const | Var):
                unproved = [claim for claim in (length >= 1, length <= MAX_SIZE) if not facts.proves(claim)]
                message = f"{buffer.name}: these sizes put its length `{length}` outside 1..{MAX_SIZE}"
                checks[length] = Check(all_of(unproved), message)
    return [check for check in checks.values() if check.condition is not TRUE]


def secure_reads(stages: Sequence[Stage], facts: Facts) -> tuple[list[Stage], list[Check]]:
    """The stages, and the checks that their reads need, the static ones first.

    A check covers only the reads that count. Vector code also makes those that a condition discards, and another
    thread may change an array once it is checked, so such reads are clamped as well.
    """
    producers = {output: stage for stage in stages for output in stage.outputs}
    checks: dict[Expr, Check] = {}
    secured = []
    for stage in stages:
        exposed: set[tuple[Expr, int]] = set()
        for obligation in _Obligations(_within(facts, stage.axes, stage.shape)).of_all(stage.values):
            loops = (*zip(stage.axes, stage.shape, strict=True), *obligation.loops)
            check = _check(stage, replace(obligation, loops=loops), producers, facts)
            checks.setdefault(check.condition, check)
            always_read = obligation.guard is TRUE and all(
                n.is_static and facts.proves(n >= 1) for _, n in obligation.loops
            )
            if not (always_read and check.condition.is_static):
                exposed.add((obligation.load, obligation.dim))
        secured.append(replace(stage, values=_with_clamps(stage.values, exposed)) if exposed else stage)
    needed = (check for check in checks.values() if check.condition is not TRUE)
    return secured, sorted(needed, key=lambda check: not check.condition.is_static)


def _with_clamps(values: tuple[Expr, ...], exposed: set[tuple[Expr, int]]) -> tuple[Expr, ...]:
    done: dict[Expr, Expr] = {}
    for node in walk(*values):
        new = node.map_children(done.__getitem__)
        if isinstance(new, Load):
            axes = enumerate(zip(new.indices, new.buffer.shape, strict=True))
            new = new.buffer[tuple(clamp(i, 0, n - 1) if (node, dim) in exposed else i for dim, (i, n) in axes)]
        done[node] = new
    return tuple(done[value] for value in values)


@dataclass(frozen=True, eq=False)
class _Obligation:
    """An index that is in bounds if `claim` holds at each point of `loops` where `guard` does."""

    load: Load
    dim: int
    claim: Expr
    guard: Expr = TRUE
    loops: tuple[tuple[Var, Expr], ...] = ()

    @property
    def key(self) -> tuple[int, ...]:
        return self.load.serial, self.dim, self.claim.serial, self.guard.serial, *(var.serial for var, _ in self.loops)

    def follows_from(self, facts: Facts) -> bool:
        for var, extent in self.loops:
            facts = facts.within(var, extent)
        return facts.assuming(self.guard).proves(self.claim)


def _within(facts: Facts, axes: Sequence[Var], extents: Sequence[Expr]) -> Facts:
    for axis, extent in zip(axes, extents, strict=True):
        facts = facts.within(axis, extent)
    return facts


class _Obligations:
    """Finds the reads that `facts` do not prove safe. It works from the leaves up, so a shared node is seen once."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.found: dict[Expr, list[_Obligation]] = {}

    def of_all(self, exprs: Iterable[Expr]) -> list[_Obligation]:
        return _distinct(obligation for expr in exprs for obligation in self.of(expr))

    def of(self, expr: Expr) -> list[_Obligation]:
        if expr not in self.found:
            self.found[expr] = self._find(expr) if expr.buffers else []
        return self.found[expr]

    def _find(self, expr: Expr) -> list[_Obligation]:
        match expr:
            case Load(_, indices):
                return self.of_all(indices) + self._of_load(expr)
            case Select():
                return self._of_select(expr)
            case Reduce():
                return self._of_reduction(expr)
        return self.of_all(expr.children())

    def _of_load(self, load: Load) -> list[_Obligation]:
        obligations = []
        for dim, (index, length) in enumerate(zip(load.indices, load.buffer.shape, strict=True)):
            if unproved := [claim for claim in (index >= ZERO, index < length) if not self.facts.proves(claim)]:
                obligations.append(_Obligation(load, dim, all_of(unproved)))
        return obligations

    def _of_select(self, select: Select) -> list[_Obligation]:
        obligations = list(self.of(select.condition))
        in_both = {obligation.key for obligation in self.of(select.if_true)} & {
            obligation.key for obligation in self.of(select.if_false)
        }
        for arm, condition in ((select.if_true, select.condition), (select.if_false, ~select.condition)):
            for obligation in self.of(arm):
                guarded = (
                    obligation if obligation.key in in_both else replace(obligation, guard=condition & obligation.guard)
                )
                if guarded is obligation or not guarded.follows_from(self.facts):
                    obligations.append(guarded)
        return _distinct(obligations)

    def _of_reduction(self, fold: Reduce) -> list[_Obligation]:
        obligations = self.of_all(fold.inits)
        loops = tuple(zip(fold.axes, fold.extents, strict=True))
        for depth, extent in enumerate(fold.extents):
            obligations += [
                replace(obligation, loops=(*loops[:depth], *obligation.loops)) for obligation in self.of(extent)
            ]
        for obligation in _Obligations(_within(self.facts, fold.axes, fold.extents)).of_all(fold.updates):
            holds = _for_all(obligation.loops, ~obligation.guard | obligation.claim)
            if holds.variables.isdisjoint(fold.accumulators):
                obligations.append(replace(obligation, loops=(*loops, *obligation.loops)))
            else:  # The index depends on the steps before, so the check takes those steps too.
                safe = Var("safe", BOOL)
                states = (*fold.accumulators, safe), (*fold.inits, TRUE), (*fold.updates, safe & holds)
                obligations.append(
                    _Obligation(
                        obligation.load, obligation.dim, Reduce(fold.axes, fold.extents, *states, len(fold.inits))
                    )
                )
        return obligations


def _distinct(obligations: Iterable[_Obligation]) -> list[_Obligation]:
    first: dict[tuple[int, ...], _Obligation] = {}
    for obligation in obligations:
        first.setdefault(obligation.key, obligation)
    return list(first.values())


def _for_all(loops: Sequence[tuple[Var, Expr]], test: Expr) -> Expr:
    """Whether `test` holds at every point."""
    if not loops:
        return test
    so_far = Var("safe", BOOL)
    axes, extents = zip(*loops, strict=True)
    return Reduce(axes, extents, (so_far,), (TRUE,), (so_far & test,), 0)


def _check(stage: Stage, obligation: _Obligation, producers: Mapping[Buffer, Stage], facts: Facts) -> Check:
    buffer, index = obligation.load.buffer, obligation.load.indices[obligation.dim]
    where = f"{buffer.name}: on axis {obligation.dim}, of length {buffer.shape[obligation.dim]}, the index `{index}`"
    remedy = "clamp it with te.min and te.max, or guard the read with te.if_then_else"
    # The stage that made the index may have clamped it, to a length that no range of numbers can express.
    if replace(obligation, claim=with_definitions(obligation.claim, producers)).follows_from(facts):
        return Check(TRUE, "")
    condition = from_parameters(_for_all(*_fewer_loops(obligation, len(stage.axes), facts)), producers)
    if condition is None:
        return Check(FALSE, f"{stage.name} may read outside {where} comes through too many stages to check; {remedy}")
    data = sorted(each.name for each in condition.buffers if each.data is None)
    if not condition.variables and not data and (verdict := _decide(condition)) is not None:
        return (
            Check(TRUE, "")
            if verdict
            else Check(FALSE, f"{stage.name} reads outside {where} {_example(obligation)}; {remedy}")
        )
    culprit = f"the values in {', '.join(data)}" if data else "these sizes"
    message = f"{stage.name} reads outside {where} is out of range for {culprit}; {remedy}"
    return Check(facts.simplify(condition) if condition.is_static else condition, message)


def _fewer_loops(obligation: _Obligation, spatial: int, facts: Facts) -> tuple[list[tuple[Var, Expr]], Expr]:
    """The obligation as a test over as few loops as will do. The first `spatial` loops are known not to be empty."""
    loops: list[tuple[Var, Expr]] = []
    guard, claim = obligation.guard, obligation.claim
    for depth, (var, extent) in reversed(list(enumerate(obligation.loops))):
        bounds_others = var in guard.variables or any(var in inner.variables for _, inner in loops)
        if bounds_others or not all(_is_linear(part, var) for part in conjuncts(claim)):
            loops.insert(0, (var, extent))
            continue
        # A linear inequality that holds at both ends holds in between.
        at_ends = (substitute(claim, {var: end}) for end in (ZERO, extent - 1))
        claim = all_of(dict.fromkeys(part for end in at_ends for part in conjuncts(end)))
        if depth >= spatial and not facts.proves(extent >= 1):
            guard = guard & (extent >= 1)
    return loops, ~guard | claim


def _is_linear(claim: Expr, var: Var) -> bool:
    if var not in claim.variables:
        return True
    return not isinstance(claim, Reduce) and all(linear_in(side, var) is not None for side in claim.children())


def _decide(condition: Expr) -> bool | None:
    """The value of a condition without free variables, or None if finding it would take too long."""
    folds = [node for node in walk(condition) if isinstance(node, Reduce)]
    if not folds:
        return bool(evaluate_all((condition,), {})[0])
    outermost = folds[-1]
    if len(folds) > 1 or outermost is not condition or len(outermost.accumulators) > 1:
        return None
    if (points := _points(tuple(zip(outermost.axes, outermost.extents, strict=True)))) is None:
        return None
    return bool(evaluate_all(outermost.updates, {**points, outermost.accumulators[0]: True})[0].all())


def _points(loops: Sequence[tuple[Var, Expr]]) -> dict[Var, Array] | None:
    """Every point of the loops, if their extents are constants and the points are some, but not too many."""
    lengths = {var: max(int(extent), 0) for var, extent in loops if isinstance(extent, Const)}
    return (
        grid(lengths) if len(lengths) == len(loops) and 0 < math.prod(lengths.values()) <= _MOST_POINTS_TRIED else None
    )


def _example(obligation: _Obligation) -> str:
    """The end of the message for an index that is known to leave its axis."""
    index = obligation.load.indices[obligation.dim]
    broken = obligation.guard & ~obligation.claim
    loops = [(var, extent) for var, extent in obligation.loops if var in broken.variables]
    points = _points(loops)
    known = points is not None and not broken.buffers and broken.variables | index.variables <= points.keys()
    if points and known:
        where, values, *coordinates = np.broadcast_arrays(*evaluate_all((broken, index), points), *points.values())
        first = int(where.argmax())
        at = ", ".join(f"{var.name} = {each.flat[first]}" for var, each in zip(points, coordinates, strict=True))
        return f"is {values.flat[first]} at {at}"
    return "is out of range"
