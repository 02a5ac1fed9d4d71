"""Decides how each vector is fetched, by what its index does across the lanes.

    consecutive                     Run
    a constant pattern              Shuffle
    the same in every row           hoisted into a table, then a Run
    inside a short window           Permute, by an index vector from a table
    anything else                   Gather

How short a window is may depend on run-time sizes. The loop is then compiled for each length, and the length
that the tables measured picks one.

Before:
    y[i] = x[i] + x[i // 2]

After:
    run(y[0]) = run(x[0]) + shuffle(x[0], [0, 0, 1, 1, 2, 2, 3, 3], float32)
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from aliquot.arith.access import Access, Kind, distances_from_first
from aliquot.ir.dtype import UINT32, DType
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Call, Compare, Const, Expr, Load, Reduce
from aliquot.ir.ops import cast, const, maximum
from aliquot.ir.stmt import If, PrimFunc, Stmt, Store
from aliquot.ir.vector import OVERREAD, Gather, Interleaved, Packed, Permute, Run, Shuffle, VectorLoop
from aliquot.ir.visit import rewriter, walk
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.lower.vector.select_loads.hoisting import Hoister
from aliquot.lower.vector.select_loads.windows import Windows, tabulate_windows
from aliquot.target import MAX_WINDOWS, Target


def select_loads(func: PrimFunc, target: Target) -> PrimFunc:
    def rewrite(loop: VectorLoop, scope: VectorScope) -> Stmt:
        planner = _Planner(loop, scope, target)
        hoister = Hoister.of(loop, scope)
        store = planner.plan_store(
            loop.store.targets, tuple(planner.plan(value, hoister) for value in loop.store.values)
        )
        planned = replace(loop, store=store)
        if not planner.needed:
            return planned.statement()
        needed = functools.reduce(maximum, planner.needed)

        def version(windows: int | None) -> Stmt:
            return planned.map_values(rewriter(functools.partial(planner.with_windows, windows))).statement()

        choice = version(None)
        for windows in range(MAX_WINDOWS, 0, -1):
            choice = If(needed <= windows, version(windows), choice)
        return choice

    return rewrite_vector_loops(func, rewrite)


class _Planner:
    def __init__(self, loop: VectorLoop, scope: VectorScope, target: Target) -> None:
        self.loop, self.lane, self.target, self.facts = loop, loop.lane, target, scope.inside(loop)
        self.outputs = scope.outputs
        self.needed: dict[Expr, None] = {}
        """The window lengths that are known only at run time. Their Permutes have 0 windows for now."""
        self._gathers: dict[Expr, Expr] = {}
        self._windows: dict[tuple[object, ...], Windows] = {}
        self._planned: dict[Expr, Expr] = {}

    def plan_store(self, targets: tuple[Load, ...], values: tuple[Expr, ...]) -> Store:
        accesses = [self._access(target) for target in targets]
        runs = [Run(each.buffer, (*each.row, each.uniform), self.lane) for each in accesses]
        side_by_side = len(targets) > 1 and distances_from_first(accesses, self.facts) == list(range(len(targets)))
        if side_by_side:
            is_run = accesses[0].varying is self.facts.simplify(self.lane * len(targets))
            return Store((runs[0] if is_run else targets[0],), (Interleaved(values, self.lane),))
        choices = zip(accesses, runs, targets, strict=True)
        return Store(
            tuple(run if access.kind is Kind.CONSECUTIVE else target for access, run, target in choices), values
        )

    def plan(self, expr: Expr, hoister: Hoister | None) -> Expr:
        if self.lane not in expr.variables:
            return expr
        if expr not in self._planned:
            self._planned[expr] = self._plan(expr, hoister)
        return self._planned[expr]

    def with_windows(self, windows: int | None, expr: Expr) -> Expr | None:
        """A rule that gives the undecided Permutes their length, or with None makes them gathers."""
        if not isinstance(expr, Permute) or expr not in self._gathers:
            return None
        return expr.replace(windows=windows) if windows else self._gathers[expr]

    def _varies(self, expr: Expr) -> bool:
        return isinstance(expr, Load) and self.lane in expr.variables

    def _access(self, load: Expr) -> Access:
        assert isinstance(load, Load)
        return Access.of(load, self.lane, self.loop.width, self.facts)

    def _plan(self, expr: Expr, hoister: Hoister | None) -> Expr:
        if hoister and hoister.can_hoist(expr) and self._is_worth_a_table(expr):
            name = min((buffer.name for buffer in expr.buffers), default="index")
            return self.plan(hoister.hoist(f"{name}_by_lane", expr), None)
        match expr:
            case Load():
                access = self._access(expr)
                if access.kind is Kind.CONSECUTIVE:
                    return Run(expr.buffer, (*access.row, access.uniform), self.lane)
                picked = self._pick(access, [0], expr.dtype, hoister)
                return expr.map_children(lambda index: self.plan(index, hoister)) if picked is None else picked
            case Packed():
                return self._plan_packed(expr, hoister)
            case Reduce() if hoister:
                hoister = hoister.inside(expr)
        return expr.map_children(lambda child: self.plan(child, hoister))

    def _is_worth_a_table(self, expr: Expr) -> bool:
        if isinstance(expr, Compare) and expr.a.dtype.is_float:
            return False  # Its operands are needed anyway, and comparing them is cheaper than loading a mask.
        nodes = [node for node in walk(expr) if self.lane in node.variables]
        if any(isinstance(node, Packed) for node in nodes):
            return False
        return any(
            self._access(node).kind is not Kind.CONSECUTIVE if isinstance(node, Load) else _is_slow(node)
            for node in nodes
        )

    def _plan_packed(self, packed: Packed, hoister: Hoister | None) -> Expr:
        loads = [part for part in packed.parts if not isinstance(part, Const)]
        if all(map(self._varies, loads)):
            accesses = [self._access(load) for load in loads]
            distances = distances_from_first(accesses, self.facts)
            if distances and min(distances) == 0:
                following = iter(distances)
                picks = [None if isinstance(part, Const) else next(following) for part in packed.parts]
                if (picked := self._pick(accesses[0], picks, UINT32, hoister)) is not None:
                    return picked
        parts = [self.plan(part, hoister) for part in packed.parts]
        pairs = zip(packed.parts, parts, strict=True)
        return Packed(tuple(self._gather(old, hoister) if type(new) is Load else new for old, new in pairs))

    def _gather(self, load: Expr, hoister: Hoister | None) -> Expr:
        access = self._access(load)
        varying = self.plan(access.varying, hoister) if hoister else access.varying
        return Gather(access.buffer, (*access.row, access.uniform + varying), load.dtype)

    def _pick(self, access: Access, picks: Sequence[int | None], dtype: DType, hoister: Hoister | None) -> Expr | None:
        """For each lane, the elements at the distances `picks` from `access` as one `dtype`. None is a zero."""
        if (buffer := access.buffer) in self.outputs:
            return None
        distances = [pick or 0 for pick in picks]
        zeros = sum(0xFF << 8 * number for number, pick in enumerate(picks) if pick is None)

        def cleared(value: Expr) -> Expr:
            return value & ~const(zeros, dtype) if zeros else value

        if access.kind in (Kind.SAME, Kind.CONSECUTIVE, Kind.PATTERN) and (pattern := access.pattern):
            least = min(pattern)
            # A lane past the count may point before the row, and nothing may be read there.
            starts_inside = self.loop.is_full or least == pattern[0]
            if starts_inside and max(distances) * buffer.dtype.bytes < OVERREAD // 4:
                places = tuple(offset - least + distance for offset in pattern for distance in distances)
                return cleared(Shuffle(buffer, (*access.row, access.uniform + least), places, dtype, self.lane))
        unit = self.target.permute_unit(buffer.dtype.bytes)
        if unit is None or hoister is None or not hoister.can_hoist(access.varying):
            return None
        if (key := (access.varying.serial, buffer.dtype, *picks)) not in self._windows:
            self._windows[key] = tabulate_windows(access.varying, picks, buffer.dtype, unit, hoister, buffer.name)
        windows = self._windows[key]
        is_known = all(table.data is not None for table in windows.needed.buffers)
        count = int(evaluate(windows.needed, {})) if is_known else 0
        gathered = _gathered(access, access.uniform + self.plan(windows.offsets, None), picks, dtype)
        if count > MAX_WINDOWS:
            return gathered
        starts = tuple(access.uniform + start for start in windows.starts)
        permute = Permute(buffer, access.row, starts, count, self.plan(windows.control, None), dtype, unit, self.lane)
        if not is_known:
            self.needed[windows.needed], self._gathers[permute] = None, gathered
        return permute if unit.clears else cleared(permute)


def _gathered(access: Access, offset: Expr, picks: Sequence[int | None], dtype: DType) -> Expr:
    """The elements at the distances `picks` from `offset`, side by side. No target gathers less than 32 bits."""

    def gather(distance: int, dtype: DType) -> Expr:
        return Gather(access.buffer, (*access.row, offset + distance), dtype)

    if list(picks) == list(range(len(picks))):
        return gather(0, dtype)
    return Packed(tuple(cast(0 if pick is None else gather(pick, UINT32), access.buffer.dtype) for pick in picks))


def _is_slow(node: Expr) -> bool:
    return isinstance(node, Call) or (isinstance(node, Binary) and node.op in ("/", "//", "%", "rounddiv"))
