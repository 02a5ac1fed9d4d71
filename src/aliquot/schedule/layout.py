"""transform_layout: where in memory each element of a buffer lies.

The other primitives go on seeing the buffer by its own indices. Layouts are applied when the function is asked for.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aliquot.arith.facts import Facts
from aliquot.errors import AliquotError
from aliquot.ir.evaluate import evaluate_all
from aliquot.ir.expr import ONE, ZERO, Binary, Buffer, Expr, Var
from aliquot.ir.interpreter import grid
from aliquot.ir.ops import as_index, ceil_div, product
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import map_expressions, outputs_of, substitute
from aliquot.schedule.program import Program, RefusalError, redirecting

_REMEDY = "permute the indices, split them with // and %, and join them as in i * 4 + j"


@dataclass(frozen=True, eq=False)
class IndexMap:
    variables: tuple[Var, ...]
    indices: tuple[Expr, ...]

    def __call__(self, indices: Sequence[Expr]) -> tuple[Expr, ...]:
        values = dict(zip(self.variables, indices, strict=True))
        return tuple(substitute(index, values) for index in self.indices)


@dataclass(frozen=True, eq=False)
class Layout:
    """Where a buffer's elements lie: element `i` is at `buffer[index_map(i)]`."""

    buffer: Buffer
    index_map: IndexMap


@dataclass(frozen=True, eq=False)
class _Digit:
    """One digit of an index in a mixed radix: `var // unit % base`. The leading digit has no base."""

    var: Var
    unit: Expr
    base: Expr | None


def trace_index_map(function: Callable[..., Any], rank: int) -> IndexMap:
    variables = tuple(Var(f"i{dim}") for dim in range(rank))
    try:
        inspect.signature(function).bind(*variables)
    except (TypeError, ValueError):
        raise RefusalError(
            f"the index map is not a function of {rank} indices", "write it as in lambda y, x: (x, y)"
        ) from None
    try:
        result = function(*variables)
        return IndexMap(variables, tuple(map(as_index, result if isinstance(result, tuple | list) else [result])))
    except AliquotError as error:
        raise RefusalError(f"the index map failed: {error}", _REMEDY) from None


def transform_layout(program: Program, buffer: Buffer, earlier: Layout | None, index_map: IndexMap) -> Layout:
    current, facts = buffer if earlier is None else earlier.buffer, program.facts
    lengths = dict(zip(index_map.variables, current.shape, strict=True))
    if not all(index.variables <= {*lengths, *program.func.scalars} for index in index_map.indices):
        raise RefusalError("the index map uses a variable that the function does not have", _REMEDY)
    places = [_weighted_digits(index) for index in index_map.indices]
    _require_every_digit(facts, lengths, [digit for terms in places for digit, _ in terms])
    shape = tuple(_length(facts, lengths, terms) for terms in places)
    if buffer in outputs_of(program.func) and facts.simplify(product(shape) - product(current.shape)) is not ZERO:
        raise RefusalError(
            f"the shape {list(shape)} has more elements than the output '{buffer.name}', and nothing would write them",
            "split by factors that divide the axes",
        )
    data = None if current.data is None else _moved(current.data, index_map, shape)
    if earlier is not None:
        index_map = IndexMap(earlier.index_map.variables, index_map(earlier.index_map.indices))
    return Layout(replace(current, shape=shape, data=data), index_map)


def with_layouts(func: PrimFunc, layouts: Mapping[Buffer, Layout]) -> PrimFunc:
    def laid_out(buffers: tuple[Buffer, ...]) -> tuple[Buffer, ...]:
        return tuple(layouts[buffer].buffer if buffer in layouts else buffer for buffer in buffers)

    def element_of(layout: Layout) -> Callable[[tuple[Expr, ...]], Expr]:
        return lambda indices: layout.buffer[layout.index_map(indices)]

    if not layouts:
        return func
    move = redirecting({buffer: element_of(layout) for buffer, layout in layouts.items()})
    checks = tuple(replace(check, condition=move(check.condition)) for check in func.checks)
    body = map_expressions(func.body, move)
    return replace(func, params=laid_out(func.params), buffers=laid_out(func.buffers), body=body, checks=checks)


def _weighted_digits(index: Expr, weight: Expr = ONE) -> list[tuple[_Digit, Expr]]:
    """`index` as a sum of digits, each with its weight."""
    match index:
        case _ if index is ZERO:
            return []
        case Binary("+", a, b):
            return _weighted_digits(a, weight) + _weighted_digits(b, weight)
        case Binary("*", a, b) if a.is_static or b.is_static:
            return _weighted_digits(b, weight * a) if a.is_static else _weighted_digits(a, weight * b)
    return [(_digit(index), weight)]


def _digit(index: Expr) -> _Digit:
    match index:
        case Var(kind="local"):
            return _Digit(index, ONE, None)
        case Binary("//" | "%" as op, a, b) if b.is_static and not a.is_static:
            digit = _digit(a)
            if digit.base is None:
                return replace(digit, unit=digit.unit * b) if op == "//" else replace(digit, base=b)
            if digit.base % b is ZERO:
                return _Digit(digit.var, digit.unit * b, digit.base // b) if op == "//" else replace(digit, base=b)
    raise RefusalError(f"`{index}` cannot be shown to give each element a place of its own", _REMEDY)


def _require_every_digit(facts: Facts, lengths: Mapping[Var, Expr], digits: list[_Digit]) -> None:
    for digit in digits:
        if not facts.proves(digit.unit >= 1) or not (digit.base is None or facts.proves(digit.base >= 1)):
            raise RefusalError("the index map divides by a number that may be less than 1", _REMEDY)
    for dim, (var, length) in enumerate(lengths.items()):
        unused, unit = [digit for digit in digits if digit.var is var], ONE * ONE
        while found := [digit for digit in unused if facts.simplify(digit.unit - unit) is ZERO]:
            unused.remove(found[0])
            unit = unit * (length if found[0].base is None else found[0].base)
        if not facts.proves(length <= unit):
            raise RefusalError(f"elements that differ in index {dim} would share a place", _REMEDY)


def _length(facts: Facts, lengths: Mapping[Var, Expr], terms: list[tuple[_Digit, Expr]]) -> Expr:
    """The length of the dimension that this sum indexes. Each weight must leave room for the digits below it."""
    length: Expr = ONE
    while terms:
        least = [term for term in terms if all(facts.proves(term[1] <= other) for _, other in terms)]
        if not least or not facts.proves(length <= least[-1][1]):
            raise RefusalError("two elements would share a place, as a stride is too small for what it skips", _REMEDY)
        digit, weight = least[-1]
        terms = [term for term in terms if term is not least[-1]]
        length = facts.simplify(
            weight * (ceil_div(lengths[digit.var], digit.unit) if digit.base is None else digit.base)
        )
    return length


def _moved(data: np.ndarray[Any, Any], index_map: IndexMap, shape: tuple[Expr, ...]) -> np.ndarray[Any, Any]:
    if any(length.variables for length in shape):
        raise RefusalError("a constant's shape cannot depend on sizes", "use numbers in the index map")
    moved = np.full([int(length) for length in shape], data.flat[0], data.dtype)
    places = evaluate_all(index_map.indices, grid(dict(zip(index_map.variables, data.shape, strict=True))))
    moved[tuple(np.broadcast_to(place, data.shape) for place in places)] = data
    return moved
