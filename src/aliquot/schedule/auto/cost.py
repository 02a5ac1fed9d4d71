"""How many cycles a stage takes under a tiling: its arithmetic, each access by its kind, and its traffic."""

from __future__ import annotations

import math
from collections.abc import Container

from aliquot.arith.access import Kind, dimension_of, loads_for_a_chunk
from aliquot.ir.expr import Buffer, Expr, Load, Var
from aliquot.schedule.auto.sizes import Sizes
from aliquot.schedule.auto.tilings import Tiling
from aliquot.schedule.auto.work import Read, Steps, Work
from aliquot.target import CHUNK_BYTES, LINE_BYTES, Target

_HIDDEN_STEPS = 8
"""So many steps of a reduction overlap with those of the next one, which hides their latency."""

_SPARE_REGISTERS = 3
"""What a step needs beside its totals. A dot product needs twice that, to arrange its data."""

_FREE_INSTRUCTIONS = 16
_COST_OF_CODE = 0.02
"""Each doubling of a loop's code must gain this share, for the time that it takes to compile."""

_EXPOSED = 0.4
"""How much of the shorter of computing and fetching the longer fails to hide."""

_MOST_INSTRUCTIONS = 1500
_STREAMS = 32
"""How many rows at once a CPU's prefetcher follows."""


def stage_cycles(work: Work, tiling: Tiling, sizes: Sizes, target: Target) -> float:
    return _Estimate(work, tiling, sizes, target).total()


def ratio_of(work: Work, read: Read, axis: int) -> tuple[Expr, Expr]:
    """The length of what `read` walks along `axis`, and the length of the axis."""
    dim = dimension_of(work.stage.var(axis), read.load)
    return work.stage.extent(axis) if dim is None else read.load.buffer.shape[dim], work.stage.extent(axis)


class _Estimate:
    """A *tile* is what one iteration of the innermost loop computes."""

    def __init__(self, work: Work, tiling: Tiling, sizes: Sizes, target: Target) -> None:
        self.work, self.tiling, self.sizes, self.target, self.cycles = work, tiling, sizes, target, target.cycles
        self.lanes, self.width = tiling.lanes, tiling.width
        self.lengths = {axis: sizes(work.stage.extent(axis)) for axis in work.stage.axes}
        if self.lanes:
            self.lengths[self.lanes[0]] = math.prod(self.lengths[axis] for axis in self.lanes)
        self.trips = {axis: -(-self.lengths[axis] // tiling.group(axis)) for axis in tiling.order}
        self.tiles = math.prod(self.trips.values())
        self.instructions = 0.0

    def total(self) -> float:
        work, cycles = self.work, self.cycles
        tile = cycles.iteration + cycles.row / self.trips[self.tiling.order[-1]] if self.tiling.order else 0
        for (axes, element_bytes, steps), each in work.operations.items():
            tile += self._repeated(each * self._registers(axes, element_bytes) * self._copies(axes), steps)
        tile += sum(self._repeated(self._read(read) * read.count, read.steps) for read in work.reads)
        tile += sum(self._repeated(self._store(target), ()) for target in work.stage.block.body.targets)
        overhead, latency = self._reductions()
        code = self.instructions / cycles.multiply
        if code > _MOST_INSTRUCTIONS and (
            self.tiling.jams or self.width * work.element_bytes(self.lanes)[0] > self.target.vector_bytes
        ):
            tile *= code / _MOST_INSTRUCTIONS
        growth = 1 + _COST_OF_CODE * math.log2(max(code / _FREE_INSTRUCTIONS, 1) * self._copies(self.tiling.order))
        computing, waiting = self.tiles * max(tile + overhead, latency), self._passing_over_arrays()
        waiting += self._scattered_stores()
        return (
            max(computing, waiting) + _EXPOSED * min(computing, waiting) + sum(map(self._traffic, work.reads))
        ) * growth

    def _passing_over_arrays(self) -> float:
        """The cycles of fetching, once, what it touches of the parameters."""
        stage = self.work.stage
        touched = dict.fromkeys(stage.block.outputs, math.inf)
        for read in self.work.reads:
            touched[read.load.buffer] = (
                touched.get(read.load.buffer, 0) + stage.points(self.sizes) * self._steps(read.steps) * read.count
            )
        sizes = [
            min(count, self._elements(each)) * each.dtype.bytes
            for each, count in touched.items()
            if each in self.work.graph.params
        ]
        return sum(sizes) * self.cycles.per_byte(sum(sizes))

    def _scattered_stores(self) -> float:
        """The stalls of writing an output in short pieces of several rows at once, and of reading an array so too."""
        stage, rows = self.work.stage, self._copies({*self.tiling.order} - {*self.lanes})
        if stage.is_output and rows == 2:
            streams = (read for read in self.work.reads if len(read.axes) == len(stage.axes) and not read.steps)
            is_paired = any(read.load.buffer in self.work.graph.params for read in streams)
            return is_paired * self._passing_over_arrays() / 4
        if not stage.is_output or not 3 <= rows <= 4:
            return 0
        buffer = stage.block.outputs[0]
        run, size = (
            self.width * self._copies(stage.axes) // rows * buffer.dtype.bytes,
            self._elements(buffer) * buffer.dtype.bytes,
        )
        return max(LINE_BYTES / run - 1, 0) * size * self.cycles.per_byte(size)

    def _elements(self, buffer: Buffer) -> int:
        return self.sizes.product(buffer.shape)

    def _steps(self, steps: Steps) -> int:
        return math.prod([self.sizes(extent) for _, extent in steps])

    def _repeated(self, cycles: float, steps: Steps) -> float:
        self.instructions += cycles
        return cycles * self._steps(steps)

    def _registers(self, axes: frozenset[int], element_bytes: int) -> float:
        return 1 if axes.isdisjoint(self.lanes) else self.target.registers(self.width, element_bytes)

    def _copies(self, axes: Container[int]) -> int:
        return math.prod([count for axis, count in self.tiling.jams if axis in axes])

    def _reductions(self) -> tuple[float, float]:
        """The cycles of their loops and of their spilled totals, and the least time that their chains of steps take."""
        overhead = latency = 0.0
        for fold, steps in self.work.loops:
            axes, count = self.work.axes_of(fold), self._steps(steps)
            totals = sum(self._registers(axes, total.dtype.bytes) for total in fold.accumulators) * self._copies(axes)
            totals *= self.work.dots[fold].totals if fold in self.work.dots else 1
            operands = self._registers(axes, fold.dtype.bytes) + 1 if self.tiling.jams else 0
            operands = max(operands, _SPARE_REGISTERS * (2 if fold in self.work.dots else 1))
            spilled = max(totals + operands - self.target.vector_registers, 0)
            overhead += count * spilled * (self.cycles.load + self.cycles.store)
            if (own := self._steps(steps[-len(fold.axes) :])) > _HIDDEN_STEPS:
                overhead += count * self.cycles.simple
                is_slow = len(fold.accumulators) > 1 or fold.dtype.is_float
                latency += count * (1 - _HIDDEN_STEPS / own) * (self.cycles.float_latency if is_slow else 1)
        return overhead, latency

    def _store(self, target: Load) -> float:
        cycles, copies = self.cycles, self._copies(self.work.stage.axes)
        registers = self.target.registers(self.width, target.dtype.bytes)
        channels = self._copies([axis for axis in self.work.stage.axes if self.lanes and axis > self.lanes[0]])
        rounds = 0.0 if channels == 1 else math.log2(channels) + 1 if channels.bit_count() == 1 else channels + 1
        length = self.lengths[self.lanes[0]] if self.lanes else 1
        is_masked = length < self.width and self.target.vector_bytes < LINE_BYTES
        return copies * (registers * (cycles.store + rounds * cycles.shuffle) + is_masked * cycles.partial_store)

    def _read(self, read: Read) -> float:
        cycles, fetch = self.cycles, self.work.fetch(read, self.lanes, self.width)
        kind = fetch.kind
        copies, registers = self._copies(read.axes), self._registers(read.axes, read.load.dtype.bytes)
        piece = self.width & -self.width
        if kind is Kind.CONSECUTIVE and self.work.dots and piece * read.load.dtype.bytes < self.target.vector_bytes:
            return copies * self.width / piece * (cycles.load + 2 * cycles.shuffle)  # Its taps pair up across chunks.
        if kind in (Kind.SAME, Kind.CONSECUTIVE) or self._is_tabulated(read):
            return copies * registers * cycles.load
        if kind is Kind.PATTERN:
            return copies * registers * (cycles.load + cycles.shuffle * fetch.shuffles)
        if kind is Kind.STRIDE:
            return self._columns(read, copies, registers)
        if kind is Kind.WINDOW and self.tiles > self.trips[self.lanes[0]]:
            return self._windows(read, copies)
        return self._gather(read, copies, registers)

    def _is_tabulated(self, read: Read) -> bool:
        """Whether all rows read the same, which lowering then lays out by lanes beforehand."""
        is_foreseen = not any(map(self.work.graph.is_data, read.load.indices))
        return is_foreseen and read.axes <= set(self.lanes) and self.tiles > self.trips[self.lanes[0]]

    def _columns(self, read: Read, copies: int, registers: float) -> float:
        cycles, size = self.cycles, read.load.dtype.bytes
        steps = [(self.work.step_within_row(read, axis, self.lanes), count) for axis, count in self.tiling.jams]

        def within(length: int) -> int:
            """How many of the tile's reads lie in so many elements."""
            return min(math.prod(min(count, -(-length // step)) for step, count in steps if step) * read.count, length)

        side = CHUNK_BYTES // size
        refetching = self.work.is_tall(self.lanes) * LINE_BYTES * cycles.second_cache_byte / within(LINE_BYTES // size)
        if (columns := within(side)) == 1:
            return copies * self.width * (cycles.lane + refetching)
        shuffles = registers * math.log2(side) * (1 + side / columns) / 2
        return copies * (self.width * (cycles.load / columns + refetching) + shuffles * cycles.shuffle)

    def _windows(self, read: Read, copies: int) -> float:
        cycles, size = self.cycles, read.load.dtype.bytes
        n, m = map(self.sizes, ratio_of(self.work, read, self.lanes[0]))
        dim = dimension_of(self.work.stage.var(self.lanes[0]), read.load)
        pixel = 1 if dim is None else math.prod(map(self.sizes, read.load.buffer.shape[dim + 1 :]))
        channels = self.work.length(self.lanes[1:])
        # The taps of a dot product are fetched in groups that fill 32 bits.
        taps = max((form.terms for form in self.work.dots.values() if read.steps), default=1)
        width, registers = 4 if taps > 1 else size, self.target.registers(self.width, 4 if taps > 1 else size)
        is_spliced = channels > 1 and self.width % channels == 0 and self.width * width >= CHUNK_BYTES
        loads = loads_for_a_chunk(channels, width) if is_spliced else None
        if (unit := self.target.permute_unit(size)) is not None:
            piece = min(self.width, unit.bytes // width)
            span = math.ceil((piece - 1) / channels) * n / m * pixel + channels + (taps - 1) * pixel
            if (windows := math.ceil(span * size / unit.bytes)) <= unit.most_windows(loads):
                pieces = self.width / piece
                picking = windows * cycles.shuffle + (windows - 1) * 2 * cycles.simple
                shared = (registers + pieces) * cycles.load + (windows - 1) * registers * cycles.simple
                return (copies * (pieces * windows * cycles.load + registers * picking) + shared / read.count) / taps
        if loads:
            runs, chunks = self.width / channels, self.width * width / CHUNK_BYTES
            splicing = runs * cycles.load + chunks * (loads - 0.5) * cycles.shuffle
            return (copies * splicing + runs * cycles.load / read.count) / taps
        return copies * self.width * cycles.lane * 1.3

    def _gather(self, read: Read, copies: int, registers: float) -> float:
        load, cycles = read.load, self.cycles
        size, unit = load.dtype.bytes, self.target.permute_unit(load.dtype.bytes)
        pairs = zip(load.indices, load.buffer.shape, strict=True)
        moving = [(index, n) for index, n in pairs if not self.work.axes_of(index).isdisjoint(self.lanes)]
        low, high = self.work.graph.facts.range(moving[0][0])
        table = min(high - low + 1, self.sizes(moving[0][1])) * size
        channels = self._copies([axis for axis in read.axes if axis > self.lanes[0]])
        by_words = self.target.can_gather(4) and (size >= 4 or len(moving) == 1)
        gathering = self.width * cycles.lane * (1.3 if by_words else 3) / min(channels, max(4 // size, 1))
        if (
            unit
            and len(moving) == 1
            and self.work.graph.is_data(moving[0][0])
            and table <= self.target.table_bytes(size)
        ):
            return copies * registers * -(-table // unit.bytes) * 4 * cycles.simple
        return copies * gathering

    def _traffic(self, read: Read) -> float:
        """Fetching again what a loop reuses, and the stalls of a walk down many rows."""
        load, stage, kind = read.load, self.work.stage, self.work.fetch(read, self.lanes, self.width).kind
        inside = {var: self.sizes(extent) for var, extent in read.steps}
        inside |= {stage.var(axis): self.tiling.group(axis) for axis in read.axes}
        if self.lanes:
            inside |= {stage.var(axis): self.lengths[axis] for axis in self.lanes[1:]}
            inside[stage.var(self.lanes[0])] = -(-self.width // self.work.length(self.lanes[1:]))
        tile, extra = self._bytes(load, inside), 0.0
        stalls = self._stalls(read, inside, tile) if kind is Kind.CONSECUTIVE else 1
        if kind not in (Kind.SAME, Kind.CONSECUTIVE) and self._is_tabulated(read):
            extra = self.lengths[self.lanes[0]] * self._steps(read.steps) * 3 * self.cycles.lane
        for axis in reversed(self.tiling.order):
            if read.axes.isdisjoint(self.lanes if self.lanes[:1] == (axis,) else (axis,)) and self.trips[axis] > 1:
                return extra + self.tiles * tile * stalls * self.cycles.per_byte(self._bytes(load, inside) * stalls)
            inside[stage.var(axis)] = self.lengths[axis]
        whole = self._elements(load.buffer) * load.dtype.bytes if load.buffer in self.work.graph.params else 0
        return extra + min(self.tiles * tile, whole) * (stalls - 1) * self.cycles.per_byte(whole)

    def _bytes(self, load: Load, inside: dict[Var, int]) -> int:
        """How much is read while the variables `inside` run."""
        pairs = zip(load.indices, load.buffer.shape, strict=True)
        spans = (min(math.prod(inside.get(var, 1) for var in index.variables), self.sizes(n)) for index, n in pairs)
        return min(math.prod(spans), math.prod(inside.get(var, 1) for var in load.variables)) * load.dtype.bytes

    def _stalls(self, read: Read, inside: dict[Var, int], tile: int) -> float:
        """How many times as long a tile's fetches take for coming in short pieces of several rows."""
        load, lane = read.load, self.work.stage.var(self.lanes[-1])
        first = min(dim for axis in self.lanes if (dim := dimension_of(self.work.stage.var(axis), load)) is not None)
        rows = math.prod(inside.get(var, 1) for var in load.variables if (dimension_of(var, load) or 0) < first)
        is_dense = lane in load.variables and self.sizes(load.buffer.shape[-1]) <= self.width
        enough = 0 if rows <= 2 or is_dense else LINE_BYTES if rows <= _STREAMS else 4 * LINE_BYTES
        passes = LINE_BYTES / (self.width * load.dtype.bytes) if self._steps(read.steps) * read.count > _STREAMS else 1
        return max(math.sqrt(enough * rows / tile), min(passes, self.trips[self.lanes[0]]), 1)
