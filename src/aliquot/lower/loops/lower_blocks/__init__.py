"""Turns blocks into plain stores under conditions, and shrinks each buffer to what is in use at one time.

`storage` says where an element then lies, and `rings` adds the bookkeeping of rolling buffers.

Before:
    scratch a: int32[9]
    for i in range(8):
      for ax0 in range(2):
        block 'a'(i_1=i + ax0):
          a[i_1] = x[i_1] * 2i32
      block 'y'(i_1=i):
        y[i_1] = a[i_1] + a[i_1 + 1]

After:
    scratch a: int32[2]
    for i in range(8):
      for ax0 in range(2):
        a[i + ax0 - i] = x[i + ax0] * 2i32
      y[i] = a[i - i] + a[i + 1 - i]
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import ONE, TRUE, ZERO, Buffer, Expr, Var
from aliquot.ir.ops import all_of, clamp, conjuncts
from aliquot.ir.stmt import Block, For, If, Let, PrimFunc, Stmt, sequence, statements_of
from aliquot.ir.visit import map_statements, map_store, substitute, substituter
from aliquot.lower.loops.lower_blocks.rings import add_bookkeeping
from aliquot.lower.loops.lower_blocks.storage import plan_storage
from aliquot.schedule.program import Program, redirecting, reducing_bindings
from aliquot.target import Target


def lower_blocks(func: PrimFunc, target: Target) -> PrimFunc:
    program = _with_safe_lookups(Program(func))
    storage = plan_storage(program)
    body, states = add_bookkeeping(program)
    relocate = redirecting({buffer: plan.element for buffer, plan in storage.items()})
    units: dict[Var, Expr] = {var: ZERO for var, loop in program.loops.items() if loop.extent is ONE}
    body = _BlockLowerer(relocate, units, program.facts).guarded(body)
    private = [plan.buffer for plan in storage.values() if plan.private] + [each for each in states if states[each]]
    return replace(
        func,
        body=body,
        buffers=(*(storage[each].buffer if each in storage else each for each in func.buffers), *states),
        private=frozenset(private),
        zeroed=frozenset(states),
    )


def _with_safe_lookups(program: Program) -> Program:
    """A region may be looked up in a table for an iteration that then does nothing, such as one past an axis's end."""

    def nearest_element(table: Buffer, indices: tuple[Expr, ...]) -> Expr:
        return table[tuple(clamp(index, 0, length - 1) for index, length in zip(indices, table.shape, strict=True))]

    def visit(stmt: Stmt) -> Stmt:
        match stmt := map_statements(stmt, visit):
            case For():
                return replace(stmt, extent=safe(stmt.extent))
            case Block(bindings=bindings, predicate=predicate, region=region):
                region = region and tuple(span.map(safe) for span in region)
                return replace(stmt, bindings=tuple(map(safe, bindings)), predicate=safe(predicate), region=region)
        return stmt

    tables = program.region_tables()
    safe = redirecting({table: functools.partial(nearest_element, table) for table in tables})
    return program.with_body(visit(program.func.body)) if tables else program


class _BlockLowerer:
    """Replaces blocks by stores, drops loops of one iteration, and tests each condition as far out as it can."""

    def __init__(self, relocate: Callable[[Expr], Expr], units: dict[Var, Expr], facts: Facts) -> None:
        self.relocate, self.units, self.without_units = relocate, units, substituter(units)
        self.facts = facts

    def guarded(self, stmt: Stmt) -> Stmt:
        conditions, body = self.visit(stmt, {})
        return _under(conditions, body)

    def visit(self, stmt: Stmt, loops: dict[Var, Facts]) -> tuple[list[Expr], Stmt]:
        """The statement, and conditions that are yet to be put around it. `loops` has the facts inside each loop."""
        match stmt:
            case Block():
                parts = (self._simplified(each, loops) for each in conjuncts(stmt.predicate))
                return list(dict.fromkeys(each for part in parts for each in conjuncts(part))), self._stores(stmt)
            case For(var, _, body) if var in self.units:
                return self.visit(body, loops)
            case For(var, extent, body):
                extent = self.without_units(extent)
                inside = next(reversed(loops.values()), self.facts).within(var, extent)
                outer, body = _bind(var, *self.visit(body, {**loops, var: inside}))
                return outer, replace(stmt, extent=extent, body=body)
            case Let(var, value, body):
                outer, body = _bind(var, *self.visit(body, loops))
                return outer, Let(var, self.without_units(value), body)
        results = [self.visit(each, loops) for each in statements_of(stmt)]
        shared = set.intersection(*(set(conditions) for conditions, _ in results))
        bodies = (_under([each for each in conditions if each not in shared], body) for conditions, body in results)
        return [each for each in results[0][0] if each in shared], sequence(bodies)

    def _simplified(self, condition: Expr, loops: dict[Var, Facts]) -> Expr:
        """By no more than what the loops in it tell, so that it comes out the same in every block that has it."""
        condition = self.without_units(condition)
        facts = next((loops[var] for var in reversed(loops) if var in condition.variables), self.facts)
        return facts.simplify(condition)

    def _stores(self, block: Block) -> Stmt:
        bind = substituter({axis.var: binding for axis, binding in zip(block.axes, block.bindings, strict=True)})

        def change(expr: Expr) -> Expr:
            return self.without_units(self.relocate(bind(expr)))

        if block.init is None:
            return map_store(block.body, change)
        first_step = all_of(substitute(binding, self.units).equal(0) for binding in reducing_bindings(block))
        return sequence([If(first_step, map_store(block.init, change)), map_store(block.body, change)])


def _bind(var: Var, conditions: list[Expr], body: Stmt) -> tuple[list[Expr], Stmt]:
    """Tests the conditions that use `var`, and passes the others outwards."""
    outer = [each for each in conditions if var not in each.variables]
    return outer, _under([each for each in conditions if var in each.variables], body)


def _under(conditions: list[Expr], body: Stmt) -> Stmt:
    condition = all_of(conditions)
    return body if condition is TRUE else If(condition, body)
