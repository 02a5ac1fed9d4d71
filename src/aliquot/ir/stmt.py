"""Statements and functions.

A function that `te` made is a sequence of loop nests with one Block each. Scheduling moves loops and blocks
about. Lowering then replaces the blocks by plain Store, If and Let statements.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from aliquot.errors import ArgumentTypeError
from aliquot.ir.expr import FALSE, TRUE, Buffer, Combiner, Const, Expr, Load, Var
from aliquot.ir.text import Scripted, to_text
from aliquot.locks import cached_property

LoopKind: TypeAlias = Literal["serial", "parallel", "vectorized", "unrolled"]


class Stmt:
    def __repr__(self) -> str:
        return to_text(self)


@dataclass(frozen=True, eq=False, repr=False)
class Store(Stmt):
    """A parallel assignment: every value is computed before any element is written."""

    targets: tuple[Load, ...]
    values: tuple[Expr, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Seq(Stmt):
    body: tuple[Stmt, ...]


@dataclass(frozen=True, eq=False, repr=False)
class If(Stmt):
    condition: Expr
    body: Stmt
    otherwise: Stmt | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Let(Stmt):
    """Binds `var` to what `value` is now, whatever `body` goes on to store."""

    var: Var
    value: Expr
    body: Stmt


@dataclass(frozen=True, eq=False, repr=False)
class For(Stmt):
    """A loop in which `var` runs from 0 up to `extent`. The variable is also the loop's identity across rewrites."""

    var: Var
    extent: Expr
    body: Stmt
    kind: LoopKind = "serial"
    ordered: bool = False
    """Whether an iteration uses what earlier ones stored, in a way that the blocks' axes do not show."""
    width: int = 0
    """If not 0, a vectorized loop of any extent is run so many iterations at a time, and some of them twice."""


@dataclass(frozen=True, eq=False)
class Axis:
    """One of a block's variables, which covers 0 up to `extent` over the whole function."""

    var: Var
    extent: Expr
    reduces: bool = False


@dataclass(frozen=True, eq=False)
class Span:
    """`count` positions along an axis from `start` on. `capacity` is a static bound on the count."""

    start: Expr
    count: Expr
    capacity: Expr
    loose: bool = False
    """Whether it is the whole axis only because the analysis could not tell which part is read."""
    group: int = 1
    """The alignment: the start and the count are multiples of it. Only an aligned span may pass the end of its axis."""

    def map(self, change: Callable[[Expr], Expr]) -> Span:
        return Span(change(self.start), change(self.count), change(self.capacity), self.loose, self.group)


@dataclass(frozen=True, eq=False, repr=False)
class Block(Stmt):
    """One stage of the computation, at one point of its domain.

    The `axes` take the values of `bindings`, which are formulas in the enclosing loops' variables. Where
    `predicate` (also in loop variables) holds, `body` runs; `init` runs before it when every reducing axis is 0.
    The name is unique in its function.
    """

    name: str
    axes: tuple[Axis, ...]
    bindings: tuple[Expr, ...]
    body: Store
    init: Store | None = None
    predicate: Expr = TRUE
    rolling_axis: int | None = None
    """The spatial axis along which the written buffers are a ring, whose rows are kept while they stay in use."""
    region: tuple[Span, ...] | None = None
    """After `compute_at`: what one iteration of that loop computes along each spatial axis, as far as the axis goes."""
    combiner: Combiner = ()
    """The combiner of the reduction that its reducing axes run."""
    alias: str = ""
    """Its name in TVM, where that is another. A schedule finds it by either."""

    @cached_property
    def outputs(self) -> tuple[Buffer, ...]:
        return tuple(target.buffer for target in self.body.targets)

    @property
    def values(self) -> tuple[Expr, ...]:
        """What its body stores, then what its init does."""
        return self.body.values + (() if self.init is None else self.init.values)

    @cached_property
    def inputs(self) -> frozenset[Buffer]:
        """The buffers that its values read, but for its own."""
        return frozenset(buffer for value in self.values for buffer in value.buffers).difference(self.outputs)


@dataclass(frozen=True, eq=False)
class Check:
    """A condition without which the function would be unsafe or wrong. It is tested before any output is written.

    It is either static, or reads parameters (through a Reduce) to validate indices that come from data.
    """

    condition: Expr
    message: str


@dataclass(frozen=True, eq=False, repr=False)
class PrimFunc(Scripted):
    """A kernel. The parameters that `body` writes are its outputs."""

    params: tuple[Buffer, ...]
    body: Stmt
    buffers: tuple[Buffer, ...] = ()
    """The intermediate buffers. Each holds a fixed piece of memory, whose shape is static, for the whole call."""
    private: frozenset[Buffer] = frozenset()
    """Those of `buffers` of which each thread has its own copy. Lowering decides."""
    zeroed: frozenset[Buffer] = frozenset()
    """Those of `buffers` that start each call as zeros. Lowering decides."""
    scalars: tuple[Var, ...] = ()
    """Every size and scalar argument, in the order of the calling convention."""
    checks: tuple[Check, ...] = ()
    assumptions: tuple[Expr, ...] = ()
    """Static conditions that select this variant. The analyser takes them as facts."""
    scheduled: bool = False
    """Whether a Schedule made it, in which case `build` obeys it."""
    fast_math: bool = False
    """Whether floats may be fused into multiply-adds, and their reductions regrouped."""
    attrs: Mapping[str, object] = field(default_factory=dict)
    """Notes that a script or a user has put on it. None of them shapes the code."""
    positions: Mapping[str, int] = field(default_factory=dict)
    """The scalars that were listed among the parameters, by name, each with its place in that list."""

    def __repr__(self) -> str:
        return to_text(self)

    @property
    def name(self) -> str:
        return str(self.attrs.get("global_symbol", "main"))

    def with_attr(self, attr_key_or_dict: str | Mapping[str, object], attr_value: object = None) -> PrimFunc:
        """This function with one more attribute, or several. "global_symbol" is its name."""
        added = attr_key_or_dict if isinstance(attr_key_or_dict, Mapping) else {attr_key_or_dict: attr_value}
        for key in added:
            if not isinstance(key, str) or key.startswith("aliquot."):
                raise ArgumentTypeError(f"got the attribute {key!r}, expected a string that does not start 'aliquot.'")
        return replace(self, attrs={**self.attrs, **{key: as_attribute(key, value) for key, value in added.items()}})

    def specialize(self, param_map: Mapping[Var | str, object]) -> PrimFunc:
        """This function with constants in the place of some sizes or scalars, which are given as such or by name."""
        return with_scalars_fixed(self, param_map)


@functools.singledispatch
def with_scalars_fixed(func: object, param_map: object) -> PrimFunc:
    raise AssertionError("`fixing` registers it, so that the nodes need not import what rewrites them")


def as_attribute(key: str, value: object) -> object:
    """`value` as plain Python that prints as a literal."""
    match value:
        case str() | int() | float():
            return value
        case Const(number):
            return number
        case list() | tuple():
            return [as_attribute(key, each) for each in value]
        case Mapping():
            return {str(name): as_attribute(key, each) for name, each in value.items()}
    raise ArgumentTypeError(
        f"{key}: got {type(value).__name__}, expected a string, a number, or a list or dict of such"
    )


def with_fast_math(func: PrimFunc, allowed: object) -> PrimFunc:
    """`func`, with `fast_math` if it had that or a user's flag asks for it."""
    if not isinstance(allowed, bool):
        raise ArgumentTypeError(f"fast_math: got {allowed!r}, expected True or False")
    return replace(func, fast_math=True) if allowed else func


def sequence(statements: Iterable[Stmt | None]) -> Stmt:
    """The statements in order, with nested sequences flattened."""
    flat = [each for stmt in statements if stmt is not None for each in statements_of(stmt)]
    return flat[0] if len(flat) == 1 else Seq(tuple(flat))


def statements_of(stmt: Stmt) -> tuple[Stmt, ...]:
    return stmt.body if isinstance(stmt, Seq) else (stmt,)


def branch(condition: Expr, body: Stmt, otherwise: Stmt) -> Stmt:
    """An If, or just the arm that a constant condition takes."""
    return body if condition is TRUE else otherwise if condition is FALSE else If(condition, body, otherwise)


def store(target: Load, value: Expr) -> Store:
    return Store((target,), (value,))


def loop_nest(loops: Iterable[tuple[Var, Expr]], body: Stmt) -> Stmt:
    """`body` inside serial loops, given as (variable, extent) with the outermost first."""
    for var, extent in reversed(list(loops)):
        body = For(var, extent, body)
    return body
