"""The bookkeeping of rolling buffers: which rows the ring holds, and so which of a region's rows are new.

Each thread remembers the last region that it computed. Whatever the next one shares with it is still in the ring,
whichever iteration comes next, so this is right for any order of iterations and any split among threads.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from aliquot.ir.dtype import INDEX, INT64
from aliquot.ir.expr import TRUE, Buffer, Const, Expr, Var
from aliquot.ir.ops import all_of, cast, maximum, minimum, select
from aliquot.ir.stmt import Block, For, Let, Stmt, Store, sequence, statements_of
from aliquot.lower.loops.lower_blocks.storage import is_threaded
from aliquot.schedule.program import Program, spatial_bindings


@dataclass(frozen=True, eq=False)
class Ring:
    """A rolling block's region, along its axis counted in groups of rows."""

    block: Block
    home: tuple[For, ...]
    low: Expr
    end: Expr
    keys: tuple[Expr, ...]
    """Where the region lies along the other axes. The ring's rows are of use only while these stay the same."""
    row: Expr
    """The group that the block's loops have reached."""
    condition: Expr
    """Whether an iteration computes the region at all."""

    @staticmethod
    def of(program: Program, block: Block) -> Ring:
        assert block.region is not None and block.rolling_axis is not None
        span, home = block.region[block.rolling_axis], program.home(block)
        others = (expr for each in block.region if each is not span for expr in (each.start, each.count))
        keys = tuple(dict.fromkeys(expr for expr in others if not expr.is_static))
        condition = program.region_condition(block)
        facts = program.facts_within(program.around(block))
        row = facts.simplify(spatial_bindings(block)[block.rolling_axis] // span.group)
        return Ring(
            block, home, span.start // span.group, (span.start + span.count) // span.group, keys, row, condition
        )

    @property
    def state(self) -> tuple[Expr, ...]:
        return (self.low, self.end, *self.keys)

    def new_rows(self, previous: tuple[Expr, ...]) -> tuple[Expr, Expr]:
        """The first group to compute, and the one to stop at. A `previous` state of zeros is an empty ring."""
        low, end, *keys = previous
        same = all_of(key.equal(old) for key, old in zip(self.keys, keys, strict=True))
        first = select(same & (low <= self.low), maximum(end, self.low), self.low)
        stop = select(same & (self.end <= end), minimum(low, self.end), self.end)
        return first, stop

    def guards(self, first: Expr, stop: Expr) -> list[Expr]:
        return [first < stop, first <= self.row, self.row < stop]


def add_bookkeeping(program: Program) -> tuple[Stmt, dict[Buffer, bool]]:
    """The body with each rolling block limited to new rows, and the state buffers with whether each is private."""
    rolling = [Ring.of(program, block) for block in program.blocks.values() if block.rolling_axis is not None]
    rings = {program.nest_of(ring.block, len(ring.home)): ring for ring in rolling}
    states: dict[Buffer, bool] = {}

    def visit(stmt: Stmt, guards: list[Expr], known: frozenset[Var]) -> Stmt:
        if stmt not in rings:
            return guarded(stmt, guards, known)
        ring = rings[stmt]
        name = ring.block.name
        state = Buffer(f"{name}_ring", (Const(len(ring.state), INDEX),), INT64)
        states[state] = is_threaded(ring.home)
        cells = tuple(state[Const(number, INDEX)] for number in range(len(ring.state)))
        first, stop = Var(f"{name}_first"), Var(f"{name}_stop")
        values = ring.new_rows(tuple(cast(cell, INDEX) for cell in cells))
        update = Store(cells, tuple(cast(each, INT64) for each in ring.state))
        remember = guarded(Block(state.name, (), (), update, predicate=ring.condition), guards, known)
        # The blocks inside this nest serve the rolling block alone, so they are skipped along with it.
        nest = guarded(stmt, [*guards, *ring.guards(first, stop)], known | {first, stop})
        return Let(first, values[0], Let(stop, values[1], sequence([remember, nest])))

    def guarded(stmt: Stmt, guards: list[Expr], known: frozenset[Var]) -> Stmt:
        if isinstance(stmt, For):
            inner = known | {stmt.var}
            return replace(stmt, body=sequence(visit(each, guards, inner) for each in statements_of(stmt.body)))
        assert isinstance(stmt, Block)
        extra = all_of(guard for guard in guards if guard.variables <= known)
        return stmt if extra is TRUE else replace(stmt, predicate=stmt.predicate & extra)

    scalars = frozenset(program.func.scalars)
    return sequence(visit(each, [], scalars) for each in statements_of(program.func.body)), states
