"""What is known at one place in a program, and the questions that can be asked there."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping

from aliquot.arith import assumptions, intervals, prover, ranges, simplify, spans
from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import Polynomial, polynomial_of
from aliquot.arith.range_arithmetic import ANY_FLOAT, Range
from aliquot.arith.samples import Samples
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import TRUE, Buffer, Expr, Var
from aliquot.ir.stmt import PrimFunc


class Facts(Knowledge):
    """What is known at one place: a stack of layers, each of which adds to what its parent knows.

    A layer never changes once it is built. Every answer is sound, and none is promised to be complete. Each is
    remembered in the outermost layer that has a bearing on it, so sibling loops share their work.
    """

    def __init__(self, parent: Facts | None = None) -> None:
        super().__init__(parent)
        self.samples: Samples = Samples(self, parent.samples if parent else None)
        self._decided: dict[Expr, bool] = {}
        self._simplified: dict[Expr, Expr] = {}
        self._layers: dict[Hashable, Facts] = {}
        self._fill: Callable[[Facts], None] = lambda layer: None

    @staticmethod
    def of(func: PrimFunc) -> Facts:
        """What holds throughout the body of `func`."""
        checked = (check.condition for check in func.checks if check.condition.is_static)
        return _outermost(func.params, (*func.assumptions, *checked))

    def within(self, var: Var, extent: Expr) -> Facts:
        """These facts, and 0 <= var < extent."""
        base = self.forgetting(var) if var in self.extents else self
        return base._layer(("within", var, extent), lambda layer: assumptions.bind_extent(layer, var, extent))

    def defining(self, var: Var, value: Expr) -> Facts:
        """These facts, and var == value. The simplifier uses this, but leaves `var` in place."""
        base = self.forgetting(var) if var in self.definitions else self
        return base._layer(("defining", var, value), lambda layer: assumptions.bind_value(layer, var, value))

    def assuming(self, condition: Expr) -> Facts:
        if condition is TRUE:
            return self
        return self._layer(condition, lambda layer: assumptions.assume(layer, condition))

    def assuming_nonnegative(self, polynomial: Polynomial) -> Facts:
        return self._layer(polynomial, lambda layer: assumptions.assume_nonnegative(layer, polynomial))

    def in_case(self, condition: Expr) -> Facts:
        """These facts, and `condition`, for use inside a proof.

        Unlike `assuming`, it starts no proof of its own. So it learns less, but the search stays finite.
        """
        return self._layer(("case", condition), lambda layer: assumptions.assume_case(layer, condition))

    def limiting(self, var: Var, limits: Range) -> Facts:
        """These facts, and that `var`, of any type, lies in `limits`."""
        return self._layer(("limiting", var, limits), lambda layer: assumptions.bind_range(layer, var, limits))

    def forgetting(self, var: Var) -> Facts:
        """These facts without any about `var`, which is about to be bound anew."""
        if self.parent is None:
            return self
        base = self.parent.forgetting(var)
        if self.subject is not None and var in self.subject | self._mentioned():
            return base
        return self if base is self.parent else base._layer(self, self._fill)

    def proves(self, condition: Expr) -> bool:
        """Whether `condition` is sure to hold."""
        facts = self.about(condition.variables)
        if (result := facts._decided.get(condition)) is None:
            result = facts._decided[condition] = prover.proves(facts, condition)
        return result

    def is_nonnegative(self, polynomial: Polynomial) -> bool:
        return prover.is_plainly_nonnegative(self, polynomial)

    def range(self, expr: Expr) -> tuple[float, float]:
        """Numbers that bound `expr`, both included: ints for an integer type. Both are infinite if it may be NaN."""
        if expr.dtype is INDEX:
            return prover.proved_range(self, self.polynomial(expr))
        low, high, may_be_nan = ranges.range_of(self, expr)
        return ANY_FLOAT[:2] if may_be_nan else (low, high)

    def simplify(self, expr: Expr) -> Expr:
        """An expression that has the same value wherever these facts hold."""
        facts = self.about(expr.variables)
        if (result := facts._simplified.get(expr)) is None:
            result = facts._simplified[expr] = simplify.simplified(facts, expr)
        return result

    def polynomial(self, expr: Expr) -> Polynomial:
        """The value of an expression of any integer type but uint64, simplified."""
        return (
            polynomial_of(self.simplify(expr)) if expr.dtype is INDEX else simplify.widened(self, self.simplify(expr))
        )

    def interval(self, expr: Expr, over: Mapping[Var, Expr]) -> intervals.Interval:
        """Bounds on the index `expr`, in its other variables, while each of `over` runs from 0 up to its extent."""
        return intervals.interval(self, expr, over)

    def static_upper(self, expr: Expr) -> Expr | None:
        """An upper bound on the index `expr` that is made of sizes and constants."""
        return spans.static_upper(self, expr)

    def _layer(self, key: Hashable, fill: Callable[[Facts], None]) -> Facts:
        if (layer := self._layers.get(key)) is None:
            layer = Facts(self)
            layer._fill = fill
            fill(layer)
            self._layers[key] = layer
        return layer

    def _mentioned(self) -> frozenset[Var]:
        """The variables in the extents and definitions of this layer's subject."""
        bindings = (table.get(var) for var in self.subject or () for table in (self.extents, self.definitions))
        return frozenset().union(*(each.variables for each in bindings if each is not None))


@functools.lru_cache(maxsize=8)
def _outermost(params: tuple[Buffer, ...], conditions: Iterable[Expr]) -> Facts:
    """The facts that follow from `conditions`, as one object for each function, which its `params` identify.

    All passes over the function start from that object, and so share what it remembers.
    """
    return functools.reduce(Facts.assuming, conditions, Facts())
