"""Whether two functions are the same program, whatever their variables and buffers are called."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import INDEX, INT64, UINT64
from aliquot.ir.expr import ONE, ZERO, Binary, Buffer, Cast, Compare, Expr, Load, Reduce, Select, Var
from aliquot.ir.ops import cast, conjuncts
from aliquot.ir.stmt import Axis, Block, For, PrimFunc, Stmt, Store, statements_of
from aliquot.ir.visit import rewriter, substituter


def first_difference(a: PrimFunc, b: PrimFunc) -> str | None:
    """Where two functions differ, or None if they do not.

    Expressions are compared after simplifying. What is inferred does not count: regions, ranges and checks.
    """
    try:
        _Comparison(a, b).functions()
    except _Difference as difference:
        return str(difference)
    return None


class _Difference(Exception):
    pass


def _require(is_same: bool, what: str, a: object, b: object) -> None:
    if not is_same:
        raise _Difference(f"{what}: {a} and {b}")


class _Comparison:
    """Says what the second function says in the variables and buffers of the first, and then compares with `is`."""

    def __init__(self, a: PrimFunc, b: PrimFunc) -> None:
        self.a, self.b = a, b
        self.values: dict[Var, Expr] = {}
        """What stands for each variable of the second function."""
        self.units: dict[Var, Expr] = {}
        self.buffers: dict[Buffer, Buffer] = {}
        self.constants: list[Buffer] = []
        self.bound: dict[tuple[object, ...], Var] = {}

    def functions(self) -> None:
        a, b = self.a, self.b
        scalars = [_scalars_in_order(func) for func in (a, b)]
        kinds = [[f"{var.kind} {var.dtype}" for var in each] for each in scalars]
        _require(kinds[0] == kinds[1], "the sizes and scalars differ", *kinds)
        _require(len(a.params) == len(b.params), "the numbers of parameters differ", len(a.params), len(b.params))
        _require(a.fast_math == b.fast_math, "fast_math differs", a.fast_math, b.fast_math)
        self.values.update(zip(scalars[1], scalars[0], strict=True))
        for pair in zip(a.params, b.params, strict=True):
            self.pair_buffers(*pair)
        self.statements(Facts.of(a), a.body, b.body)

    def pair_buffers(self, a: Buffer, b: Buffer) -> None:
        is_new = b not in self.buffers and a not in self.buffers.values()
        _require(is_new or self.buffers.get(b) is a, "different buffers are written", a.name, b.name)
        _require((a.dtype, a.scope, len(a.shape)) == (b.dtype, b.scope, len(b.shape)), "the buffers differ", a, b)
        self.buffers[b] = a
        self.expressions(Facts.of(self.a), f"the shapes of {a.name} differ", a.shape, b.shape)

    def statements(self, facts: Facts, a: Stmt, b: Stmt) -> None:
        counts = [len(statements_of(each)) for each in (a, b)]
        _require(counts[0] == counts[1], "the numbers of statements differ", *counts)
        for x, y in zip(statements_of(a), statements_of(b), strict=True):
            if isinstance(x, Block) and isinstance(y, Block):
                self.blocks(facts, x, y)
                continue
            _require(
                isinstance(x, For) and isinstance(y, For), "the statements differ", type(x).__name__, type(y).__name__
            )
            assert isinstance(x, For) and isinstance(y, For)
            _require(x.kind == y.kind, f"the kinds of loop {x.var} differ", x.kind, y.kind)
            self.expressions(facts, f"the extents of loop {x.var} differ", [x.extent], [y.extent])
            self.values[y.var] = x.var
            self.units |= {x.var: ZERO} if x.extent is ONE else {}
            self.statements(facts.within(x.var, x.extent), x.body, y.body)

    def blocks(self, facts: Facts, a: Block, b: Block) -> None:
        these, those = _axes_in_order(a), _axes_in_order(b)
        kinds = ["".join("SR"[axis.reduces] for axis in each) for each in (these, those)]
        _require(kinds[0] == kinds[1], f"the axes of '{a.name}' differ", *kinds)
        self.expressions(
            facts, f"the extents of '{a.name}' differ", *([axis.extent for axis in each] for each in (these, those))
        )
        self.expressions(facts, f"the bindings of '{a.name}' differ", list(these.values()), list(those.values()))
        ours, theirs = self.normal(facts, a.predicate), self.normal(facts, self.translated(b.predicate))
        for one, other in ((ours, theirs), (theirs, ours)):
            is_implied = all(
                each in set(conjuncts(one)) or facts.assuming(one).proves(each) for each in conjuncts(other)
            )
            _require(is_implied, f"the conditions of '{a.name}' differ", ours, theirs)
        rings = [_ring(block, list(axes)) for block, axes in ((a, these), (b, those))]
        _require(rings[0] == rings[1], f"the rolling axes of '{a.name}' differ", *rings)
        outside = dict(self.units), dict(self.values)  # Another block may fold over a variable that is an axis here.
        self.units |= {axis.var: ZERO for axis in a.axes if axis.extent is ONE}
        self.values |= {axis.var: ZERO for axis in b.axes} | {y.var: x.var for x, y in zip(these, those, strict=True)}
        inside = functools.reduce(lambda known, axis: known.within(axis.var, axis.extent), these, Facts.of(self.a))
        for x, y in ((a.body, b.body), (a.init or Store((), ()), b.init or Store((), ()))):
            _require(len(x.targets) == len(y.targets), f"the stores of '{a.name}' differ", x, y)
            for one, other in zip(x.targets, y.targets, strict=True):
                self.pair_buffers(one.buffer, other.buffer)
            self.expressions(inside, f"'{a.name}' differs", (*x.targets, *x.values), (*y.targets, *y.values))
        self.units, self.values = outside

    def expressions(self, facts: Facts, what: str, these: Sequence[Expr], those: Sequence[Expr]) -> None:
        for a, b in zip(these, those, strict=True):
            other = self.translated(b)
            _require(a is other or self.normal(facts, a) is self.normal(facts, other), what, f"`{a}`", f"`{b}`")

    def translated(self, expr: Expr) -> Expr:
        def rule(node: Expr) -> Expr | None:
            if isinstance(node, Load):
                return self.buffers.get(node.buffer, node.buffer)[node.indices]
            return self.values.get(node) if isinstance(node, Var) else None

        return rewriter(rule)(expr)

    def normal(self, facts: Facts, expr: Expr) -> Expr:
        """One form for the spellings of a value. A script has no type for indices, so int64 counts as that type."""
        heights: dict[Expr, int] = {}

        def height(node: Expr) -> int:
            if node not in heights:
                heights[node] = max(map(height, node.children()), default=0) + isinstance(node, Reduce)
            return heights[node]

        def canonical(node: Expr) -> Expr | None:
            match node:
                case Reduce(axes, _, accumulators):
                    keys = {var: (height(node), at, var.dtype) for at, var in enumerate((*axes, *accumulators))}
                    own = {var: self.bound.setdefault(key, Var(var.name, var.dtype)) for var, key in keys.items()}
                    return node.replace(combiner=()).map_children(substituter(own))
                case Load(buffer, indices) if buffer.data is not None:
                    return self.first_equal_constant(buffer)[indices]
            return None

        # As an index, an int64 has no least value, so what depends on that is simplified before.
        renamed = facts.simplify(rewriter(canonical)(substituter(self.units)(expr)))
        return facts.simplify(facts.simplify(rewriter(_through_indices)(renamed)))

    def first_equal_constant(self, buffer: Buffer) -> Buffer:
        def contents(each: Buffer) -> tuple[object, ...]:
            return each.dtype, np.asarray(each.data).shape, np.asarray(each.data).tobytes()

        self.constants += [] if buffer in self.constants else [buffer]
        return next(each for each in self.constants if each is buffer or contents(each) == contents(buffer))


def _through_indices(node: Expr) -> Expr | None:
    """Does int64 arithmetic on indices, and drops the conversions that then undo each other."""

    def index(operand: Expr) -> Expr:
        if isinstance(operand, Cast) and operand.dtype is INT64:
            return cast(operand.value, INDEX)
        return cast(operand, INDEX)

    match node:
        case Binary(op, a, b) if a.dtype is INT64:
            return Cast(INT64, Binary(op, index(a), index(b)))
        case Compare(op, a, b) if a.dtype is INT64:
            return Compare(op, index(a), index(b))
        case Select(condition, a, b) if a.dtype is INT64:
            return Cast(INT64, Select(condition, index(a), index(b)))
        case Cast(dtype, Cast(wide, value)) if wide in (INT64, INDEX) and value.dtype is not UINT64:
            return cast(value, dtype) if not value.dtype.is_float or dtype is INDEX else None
    return None


def _scalars_in_order(func: PrimFunc) -> list[Var]:
    """The sizes as the parameters show them, and then the others as they are listed."""
    shown = [length for param in func.params for length in param.shape if isinstance(length, Var)]
    return list(dict.fromkeys([*shown, *func.scalars]))


def _axes_in_order(block: Block) -> dict[Axis, Expr]:
    """Each axis that has several values, with its binding: the spatial ones as the store uses them, then the others."""
    indices = block.body.targets[0].indices
    places = {var: dim for dim, index in reversed(list(enumerate(indices))) for var in index.variables}
    pairs = [pair for pair in zip(block.axes, block.bindings, strict=True) if pair[0].extent is not ONE]
    return dict(sorted(pairs, key=lambda pair: places.get(pair[0].var, len(indices))))


def _ring(block: Block, axes: list[Axis]) -> tuple[int, int] | None:
    if block.rolling_axis is None or block.region is None or block.axes[block.rolling_axis] not in axes:
        return None
    return axes.index(block.axes[block.rolling_axis]), block.region[block.rolling_axis].group
