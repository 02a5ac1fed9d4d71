"""Decides how each vector is fetched, by what its index does across the lanes.

    consecutive                     Run
    a constant pattern              Shuffle
    a long stride                   Column, of a tile that is transposed in registers
    the same in every row           hoisted into a table, then a Run
    inside a short window           Permute, by an index vector from a table
    inside a small table            Permute, by the index itself
    in runs, at tabulated places    Splice, one load for each run
    at places from a table          LaneLoads, one scalar load for each lane
    anything else                   Gather, of which neighbouring bytes share one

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
from aliquot.arith.polynomial import polynomial_of
from aliquot.ir.dtype import BOOL, FLOAT32, INT32, UINT8, UINT16, UINT32, DType, integer_type
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import ZERO, Binary, Call, Cast, Compare, Const, Expr, Load, Reduce, Var
from aliquot.ir.ops import as_index, cast, clamp, const, maximum, reinterpret
from aliquot.ir.stmt import For, If, PrimFunc, Stmt, Store
from aliquot.ir.vector import (
    OVERREAD,
    Column,
    Gather,
    Interleaved,
    LaneLoads,
    Packed,
    Permute,
    Run,
    Shuffle,
    VectorLoop,
    Words,
)
from aliquot.ir.visit import loads_in, rewriter, walk
from aliquot.locks import cached_property
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.lower.vector.select_loads.hoisting import Hoister
from aliquot.lower.vector.select_loads.neighbours import Neighbour, find_neighbours
from aliquot.lower.vector.select_loads.splices import Splicer
from aliquot.lower.vector.select_loads.windows import Windows, picks_from, tabulate_windows
from aliquot.target import CHUNK_BYTES, LINE_BYTES, Target

_MOST_NODES_IN_ALL_VERSIONS = 200
"""A larger loop does much besides permuting, and is compiled for the longest window alone."""


def select_loads(func: PrimFunc, target: Target) -> PrimFunc:
    def rewrite(loop: VectorLoop, scope: VectorScope) -> Stmt:
        planner = _Planner(loop, scope, target)
        if planner.columns and not loop.is_full:  # Each lane of a Column is loaded, so a short vector runs in scalars.
            is_full = loop.count >= loop.width
            whole = replace(scope, around=scope.around.inside(If(is_full, loop.store)))
            short: Stmt = For(loop.lane, loop.count, loop.store)
            if any(isinstance(node, Packed) for node in walk(*loop.store.values)):  # Scalars may not pass a row's end.
                planner.columns = {}
                short = planned_by(planner, loop, scope)
            return If(is_full, rewrite(replace(loop, count=as_index(loop.width)), whole), short)
        return planned_by(planner, loop, scope)

    def planned_by(planner: _Planner, loop: VectorLoop, scope: VectorScope) -> Stmt:
        hoister = Hoister.of(loop, scope)
        store = planner.plan_store(
            loop.store.targets, tuple(planner.plan(value, hoister) for value in loop.store.values)
        )
        planned = replace(loop, store=store)
        if not planner.needed:
            return planned.statement()
        needed, most = functools.reduce(maximum, planner.needed), max(planner.needed.values())

        def version(windows: int | None) -> Stmt:
            return planned.map_values(rewriter(functools.partial(planner.with_windows, windows))).statement()

        choice = version(None)
        is_large = len(walk(*store.values)) > _MOST_NODES_IN_ALL_VERSIONS
        for windows in [most] if is_large else range(most, 0, -1):
            choice = If(needed <= windows, version(windows), choice)
        return choice

    return rewrite_vector_loops(func, rewrite)


class _Planner:
    def __init__(self, loop: VectorLoop, scope: VectorScope, target: Target) -> None:
        self.loop, self.lane, self.target, self.facts = loop, loop.lane, target, scope.inside(loop)
        self.outputs = scope.outputs
        self.needed: dict[Expr, int] = {}
        """The window lengths that only a call knows, with the most that pay. Their Permutes have 0 windows for now."""
        self._gathers: dict[Expr, Expr] = {}
        self._windows: dict[tuple[object, ...], Windows] = {}
        self._planned: dict[Expr, Expr] = {}
        self._accesses: dict[Load, Access] = {}
        self._tables, self._unfinished = scope.tables, scope.unfinished
        nodes = walk(*loop.store.values)
        self._packed = {part for node in nodes if isinstance(node, Packed) for part in node.parts if self._varies(part)}
        loads = [each for each in nodes if isinstance(each, Load) and self._varies(each) and each not in self._packed]
        self._apart = [each for each in loads if each.buffer not in self.outputs and self._access(each).is_far_apart]

    @cached_property
    def columns(self) -> dict[Load, Neighbour]:
        strided = [load for load in self._apart if self._access(load).kind is Kind.STRIDE and self._is_plain(load)]
        return find_neighbours(strided, self.lane, CHUNK_BYTES, self.facts)

    @cached_property
    def _splicer(self) -> Splicer:
        return Splicer(self.loop, filter(self._varies, loads_in(*self.loop.store.values)))

    def _is_plain(self, load: Load) -> bool:
        """Whether a scalar formula gives the place of each lane."""
        return not any(map(self._varies, walk(*load.indices)))

    @cached_property
    def _words(self) -> dict[Load, Neighbour]:
        narrow = [load for load in self._apart if load.dtype.bytes < UINT32.bytes]
        return find_neighbours(narrow, self.lane, UINT32.bytes, self.facts)

    def plan_store(self, targets: tuple[Load, ...], values: tuple[Expr, ...]) -> Store:
        """Targets that lie side by side within each lane become one, whose value is Interleaved."""
        order = list(dict.fromkeys(target.buffer for target in targets))
        pending = sorted(zip(targets, values, strict=True), key=lambda pair: order.index(pair[0].buffer))
        places: list[Load] = []
        results: list[Expr] = []
        while pending:
            group = [pending.pop(0)]
            first = self._access(group[0][0])
            while (number := self._next_in_lane(first, len(group), [target for target, _ in pending])) is not None:
                group.append(pending.pop(number))
            count, parts = len(group), tuple(value for _, value in group)
            is_run = first.varying is self.facts.simplify(self.lane * count)
            places.append(Run(first.buffer, (*first.row, first.uniform), self.lane) if is_run else group[0][0])
            results.append(Interleaved(parts, self.lane) if count > 1 else parts[0])
        return Store(tuple(places), tuple(results))

    def _next_in_lane(self, first: Access, distance: int, targets: list[Load]) -> int | None:
        """Which of `targets` lies at `distance` from `first`, unless the next lane does."""
        if first.stride is as_index(distance):
            return None
        found = (distances_from_first([first, self._access(each)], self.facts) == [0, distance] for each in targets)
        return next((number for number, is_next in enumerate(found) if is_next), None)

    def plan(self, expr: Expr, hoister: Hoister | None) -> Expr:
        if self.lane not in expr.variables or isinstance(expr, Words | LaneLoads):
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
        if load not in self._accesses:
            self._accesses[load] = Access.of(load, self.lane, self.loop.width, self.facts)
        return self._accesses[load]

    def _plan(self, expr: Expr, hoister: Hoister | None) -> Expr:
        if (
            isinstance(expr, Load)
            and (column := self.columns.get(expr))
            and (column.count > 1 or not hoister or not hoister.can_hoist(expr))
        ):
            return Column(expr.buffer, column.indices, column.count, column.place)
        # A part of a Packed may be a padding tap, which only a vector may read.
        if hoister and expr not in self._packed and hoister.can_hoist(expr) and self._is_worth_a_table(expr):
            name = min((buffer.name for buffer in expr.buffers), default="index")
            return self.plan(hoister.hoist(f"{name}_by_lane", expr), None)
        match expr:
            case Load():
                access = self._access(expr)
                if access.kind is Kind.CONSECUTIVE:
                    return Run(expr.buffer, (*access.row, access.uniform), self.lane)
                picked = self._pick(expr, [0], expr.dtype, hoister)
                return self._plan_lookup(expr, access, hoister) if picked is None else picked
            case Packed():
                return self._plan_packed(expr, hoister)
            case Cast(_, Load() as load) if expr.dtype is FLOAT32 and load.dtype in (UINT8, UINT16):
                picks = [0, *[None] * (UINT32.bytes // load.dtype.bytes - 1)]  # Their shuffle widens them too.
                is_shuffled = self._access(load).kind is Kind.PATTERN
                if is_shuffled and (wide := self._pick(load, picks, UINT32, None)) is not None:
                    return cast(reinterpret(wide, INT32), FLOAT32)
            case Reduce() if hoister:
                hoister = hoister.inside(expr)
        return expr.map_children(lambda child: self.plan(child, hoister))

    def _plan_lookup(self, load: Load, access: Access, hoister: Hoister | None) -> Expr:
        """A read at an index that no table can foresee."""
        if load.buffer not in self.outputs and (permute := self._in_registers(load, access)) is not None:
            return permute.replace(control=self.plan(permute.control, hoister))
        if (word := self._words.get(load)) is None or not self.target.can_gather(UINT32.bytes):
            return load.map_children(lambda index: self.plan(index, hoister))
        bits = Gather(load.buffer, tuple(self.plan(index, hoister) for index in word.indices), UINT32)
        field = cast(
            bits >> const(word.place * load.dtype.bytes * 8, UINT32), integer_type(load.dtype.bytes * 8, signed=False)
        )
        return cast(field, BOOL) if load.dtype is BOOL else reinterpret(field, load.dtype)

    def _in_registers(self, load: Load, access: Access) -> Permute | None:
        """A Permute of the whole table that `load` reads, if that is small."""
        unit, atoms = self.target.permute_unit(load.dtype.bytes), polynomial_of(access.varying).atoms
        if unit is None or len(atoms) != 1 or load.dtype is BOOL:
            return None
        (key,), (low, high) = atoms, self.facts.range(atoms[0])
        if low < 0 or (high + 1) * load.dtype.bytes > self.target.table_bytes(load.dtype.bytes):
            return None
        buffer, row, start, length = load.buffer, access.row, access.uniform, int(high) + 1
        if key is not access.varying or not self.facts.proves(start >= 0):  # It needs a dense copy.
            position = Var("position")
            indices = map(rewriter(lambda node: position if node is key else None), load.indices)
            element = buffer[tuple(clamp(index, 0, n - 1) for index, n in zip(indices, buffer.shape, strict=True))]
            is_fixed = all(var is position or var.kind != "local" for var in element.variables)
            if not is_fixed or not element.buffers.isdisjoint(self._unfinished):
                return None
            (buffer,) = self._tables.lookup(f"{buffer.name}_dense", [(position, as_index(length))], element).buffers
            row, start = (), ZERO
        pieces, windows = (
            -(-self.loop.width * load.dtype.bytes // unit.bytes),
            -(-length * load.dtype.bytes // unit.bytes),
        )
        control = picks_from(key, [0], load.dtype, unit)
        return Permute(buffer, row, (start,) * pieces, windows, control, load.dtype, unit, self.lane)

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
            if distances and min(distances) == 0 and accesses[0].kind is not Kind.CONSECUTIVE:
                following = iter(distances)
                picks = [None if isinstance(part, Const) else next(following) for part in packed.parts]
                if (picked := self._pick(loads[0], picks, packed.dtype, hoister)) is not None:
                    return picked
        parts = [self.plan(part, hoister) for part in packed.parts]
        pairs = zip(packed.parts, parts, strict=True)
        return Packed(tuple(self._gather(old, hoister) if type(new) is Load else new for old, new in pairs))

    def _gather(self, load: Expr, hoister: Hoister | None) -> Expr:
        access = self._access(load)
        varying = self.plan(access.varying, hoister) if hoister else access.varying
        return Gather(access.buffer, (*access.row, access.uniform + varying), load.dtype)

    def _pick(self, load: Expr, picks: Sequence[int | None], dtype: DType, hoister: Hoister | None) -> Expr | None:
        """For each lane, the elements at the distances `picks` from `load` as one `dtype`. None is a zero."""
        assert isinstance(load, Load)
        access = self._access(load)
        if (buffer := access.buffer) in self.outputs:
            return None
        distances = [pick or 0 for pick in picks]
        bits = 8 * buffer.dtype.bytes
        zeros = sum((1 << bits) - 1 << bits * number for number, pick in enumerate(picks) if pick is None)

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
        if hoister is None or not hoister.can_hoist(access.varying):
            return None
        loads = self._splicer.loads_for_a_chunk(load, distances, dtype, hoister)
        most = 0 if unit is None else unit.most_windows(loads)

        def without_windows() -> Expr:
            if loads:
                return cleared(self._splicer.splice(load, distances, dtype, hoister))
            return self._from_table(access, hoister.hoist(f"{buffer.name}_offsets", access.varying), picks, dtype)

        if unit is None or not most:
            return without_windows()
        if (key := (access.varying.serial, buffer.dtype, *picks)) not in self._windows:
            self._windows[key] = tabulate_windows(access.varying, picks, buffer.dtype, unit, hoister, buffer.name)
        windows = self._windows[key]
        is_known = all(table.data is not None for table in windows.needed.buffers)
        count = int(evaluate(windows.needed, {})) if is_known else 0
        if count > most:
            return without_windows()
        starts = tuple(access.uniform + start for start in windows.starts)
        permute = Permute(buffer, access.row, starts, count, self.plan(windows.control, None), dtype, unit, self.lane)
        if not is_known:
            self.needed[windows.needed], self._gathers[permute] = most, without_windows()
        return permute if unit.clears else cleared(permute)

    def _from_table(self, access: Access, offsets: Expr, picks: Sequence[int | None], dtype: DType) -> Expr:
        """The elements at the distances `picks` from tabulated offsets, side by side."""
        buffer, place = access.buffer, access.uniform + offsets
        if picks == [*range(len(picks))]:
            if dtype.bytes >= UINT32.bytes and self.target.vector_bytes == LINE_BYTES:
                return Gather(buffer, (*access.row, self.plan(place, None)), dtype)
            return LaneLoads(buffer, (*access.row, place), dtype)
        parts = (0 if pick is None else LaneLoads(buffer, (*access.row, place + pick), buffer.dtype) for pick in picks)
        return Packed(tuple(cast(part, buffer.dtype) for part in parts))


def _is_slow(node: Expr) -> bool:
    return isinstance(node, Call) or (isinstance(node, Binary) and node.op in ("/", "//", "%", "rounddiv"))
