"""Moving what differs from lane to lane, but not from row to row, into tables."""

from __future__ import annotations

from dataclasses import dataclass, replace

from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import ONE, TRUE, Const, Expr, Reduce, Var
from aliquot.ir.ops import all_of, conjuncts, minimum
from aliquot.ir.vector import VectorLoop
from aliquot.ir.visit import substitute
from aliquot.lower.vector.scope import VectorScope
from aliquot.lower.vector.tables import Domain


@dataclass(frozen=True)
class Hoister:
    """A table has one vector for each position along the lanes' axis, and for each step of the reductions."""

    loop: VectorLoop
    scope: VectorScope
    positions: Domain
    """The enclosing loops that move along the same axis as the lanes."""
    reached: Expr
    """Whether the vector loop runs at all at these positions."""
    steps: Domain = ()
    may_load: bool = True
    """False where `reached` had to leave a condition out, since a load may be in bounds only under that."""

    @staticmethod
    def of(loop: VectorLoop, scope: VectorScope) -> Hoister | None:
        """None where no table would be read twice."""
        indices = [index for target in loop.store.targets for index in target.indices if loop.lane in index.variables]
        along = loop.count.variables.union(*(index.variables for index in indices))
        positions = [
            (each.var, each.extent) for each in scope.around.loops if each.var in along and each.extent.is_static
        ]
        moving = {var for var, _ in positions}
        conditions = [part for each in scope.around.conditions for part in conjuncts(each)]
        relevant = [each for each in conditions if each.is_static or not each.variables.isdisjoint(moving)]
        hoister = Hoister(loop, scope, positions, TRUE)
        if not hoister.can_hoist(loop.count) or all(
            each.var in moving or each.extent is ONE for each in scope.around.loops
        ):
            return None
        known = [each for each in relevant if hoister.can_hoist(each)]
        if len(known) == len(relevant):
            return replace(hoister, reached=all_of(known))
        return (
            None
            if loop.count.buffers
            else replace(hoister, reached=all_of([*known, loop.count >= ONE]), may_load=False)
        )

    def inside(self, reduction: Reduce) -> Hoister:
        axes = zip(reduction.axes, reduction.extents, strict=True)
        return replace(self, steps=(*self.steps, *((axis, extent) for axis, extent in axes if extent.is_static)))

    def can_hoist(self, expr: Expr) -> bool:
        known = {self.loop.lane, *(var for var, _ in (*self.positions, *self.steps))}
        finished = expr.buffers.isdisjoint(self.scope.unfinished) and (self.may_load or not expr.buffers)
        return finished and all(var in known or var.kind != "local" for var in expr.variables)

    def domain(self, expr: Expr) -> Domain:
        """The dimensions of a table of `expr`, without the lanes."""
        return (*self.positions, *((axis, extent) for axis, extent in self.steps if axis in expr.variables))

    @property
    def lanes(self) -> tuple[Var, Expr]:
        return self.loop.lane, Const(self.loop.width, INDEX)

    def hoist(self, name: str, expr: Expr) -> Expr:
        """`expr`, as a read of consecutive elements. Lanes past the count repeat the last."""
        lane = self.loop.lane
        value = expr if self.loop.is_full else substitute(expr, {lane: minimum(lane, self.loop.count - 1)})
        return self.scope.tables.lookup(name, (*self.domain(expr), self.lanes), value, self.reached)
