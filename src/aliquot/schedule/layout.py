"""transform_layout: where in memory each element of a buffer lies.

The other primitives go on seeing the buffer by its own indices. Layouts are applied when the function is asked for.
"""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aliquot.arith.facts import Facts
from aliquot.errors import AliquotError
from aliquot.ir.evaluate import evaluate_all
from aliquot.ir.expr import ONE, ZERO, Binary, Buffer, Const, Expr, Var
from aliquot.ir.interpreter import grid
from aliquot.ir.names import claim_name
from aliquot.ir.ops import any_of, as_index, ceil_div, const, product
from aliquot.ir.stmt import Axis, Block, PrimFunc, Stmt, loop_nest, sequence, store
from aliquot.ir.visit import blocks_in, map_expressions, outputs_of, substitute, walk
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
    padding: Block | None = None
    """What fills the places of an output at which no element lies. It has no bindings yet."""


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


def transform_layout(
    program: Program, buffer: Buffer, earlier: Layout | None, index_map: IndexMap, pad_value: object = None
) -> Layout:
    """Only an output is filled with `pad_value`, since nothing reads the padding of any other buffer."""
    current, facts = buffer if earlier is None else earlier.buffer, program.facts
    if not all(index.variables <= {*index_map.variables, *program.func.scalars} for index in index_map.indices):
        raise RefusalError("the index map uses a variable that the function does not have", _REMEDY)
    shape = laid_out_shape(facts, index_map, current.shape)
    data = None if current.data is None else _moved(current.data, index_map, shape)
    moved, padding = replace(current, shape=shape, data=data), None
    fill = None if pad_value is None else _as_fill(pad_value, moved)
    if buffer in outputs_of(program.func):
        if earlier is not None and earlier.padding is not None:
            raise RefusalError(f"the output '{buffer.name}' is padded already", "give both changes in one index map")
        if facts.simplify(product(shape) - product(current.shape)) is not ZERO:
            if fill is None:
                raise RefusalError(
                    f"the shape {list(shape)} has more elements than the output '{buffer.name}', "
                    "and nothing would write them",
                    "give pad_value, or split by factors that divide the axes",
                )
            padding = padding_block(facts, moved, index_map, current.shape, fill)
    if earlier is not None:
        index_map = IndexMap(earlier.index_map.variables, index_map(earlier.index_map.indices))
    return Layout(moved, index_map, padding)


def laid_out_shape(facts: Facts, index_map: IndexMap, shape: Sequence[Expr]) -> tuple[Expr, ...]:
    """The shape that holds each element of `shape` at a place of its own. Any other map is refused."""
    if steps := _in_two_steps(index_map):
        return laid_out_shape(facts, steps[1], laid_out_shape(facts, steps[0], shape))
    lengths = dict(zip(index_map.variables, shape, strict=True))
    places = [_weighted_digits(index) for index in index_map.indices]
    _require_every_digit(facts, lengths, [digit for terms in places for digit, _ in terms])
    return tuple(_length(facts, lengths, terms) for terms in places)


def element_at(facts: Facts, index_map: IndexMap, place: Sequence[Expr]) -> tuple[Expr, ...]:
    """The indices of the element that lies at `place`, if any does."""
    if steps := _in_two_steps(index_map):
        return element_at(facts, steps[0], element_at(facts, steps[1], place))
    digits: dict[tuple[int, int], tuple[Var, Expr]] = {}
    for index, position in zip(index_map.indices, place, strict=True):
        for digit, weight in reversed(_by_weight(facts, _weighted_digits(index))):
            digits.setdefault((digit.var.serial, digit.unit.serial), (digit.var, position // weight * digit.unit))
            position = position % weight
    return tuple(
        sum((value for owner, value in digits.values() if owner is var), ZERO + ZERO) for var in index_map.variables
    )


def padding_block(facts: Facts, buffer: Buffer, index_map: IndexMap, shape: Sequence[Expr], fill: Expr) -> Block:
    """Stores `fill` wherever in `buffer` no element of `shape` lies. Its predicate is in terms of its axes."""
    axes = tuple(Axis(Var(f"v{dim}"), length) for dim, length in enumerate(buffer.shape))
    place = tuple(axis.var for axis in axes)
    element = element_at(facts, index_map, place)
    is_outside = [index >= length for index, length in zip(element, shape, strict=True)]
    is_between = [there.not_equal(here) for there, here in zip(index_map(element), place, strict=True)]
    for axis in axes:
        facts = facts.within(axis.var, axis.extent)
    predicate = facts.simplify(any_of([*is_outside, *is_between]))
    return Block(f"buffer_{buffer.name}_padding", axes, (), store(buffer[place], fill), predicate=predicate)


def with_layouts(func: PrimFunc, layouts: Mapping[Buffer, Layout]) -> PrimFunc:
    def laid_out(buffers: tuple[Buffer, ...]) -> tuple[Buffer, ...]:
        return tuple(layouts[buffer].buffer if buffer in layouts else buffer for buffer in buffers)

    def element_of(layout: Layout) -> Callable[[tuple[Expr, ...]], Expr]:
        return lambda indices: layout.buffer[layout.index_map(indices)]

    def filling(block: Block) -> Stmt:
        loops = {axis.var: Var(f"ax{dim}") for dim, axis in enumerate(block.axes)}
        name, predicate = claim_name(block.name, names), substitute(block.predicate, loops)
        bound = replace(block, name=name, bindings=tuple(loops.values()), predicate=predicate)
        return loop_nest([(loops[axis.var], axis.extent) for axis in block.axes], bound)

    if not layouts:
        return func
    names = {block.name for block in blocks_in(func.body)}
    move = redirecting({buffer: element_of(layout) for buffer, layout in layouts.items()})
    checks = tuple(replace(check, condition=move(check.condition)) for check in func.checks)
    paddings = (layouts[param].padding for param in func.params if param in layouts)
    body = sequence([map_expressions(func.body, move), *(filling(each) for each in paddings if each)])
    return replace(func, params=laid_out(func.params), buffers=laid_out(func.buffers), body=body, checks=checks)


def _as_fill(pad_value: Any, buffer: Buffer) -> Expr:
    """`pad_value` as a constant of the buffer's type. TVM's traces give it as a function of the indices."""
    value = pad_value
    if callable(value):
        with contextlib.suppress(TypeError):
            value = value(*(Var(f"i{dim}") for dim in range(len(buffer.shape))))
    value = value[0] if isinstance(value, tuple | list) and len(value) == 1 else value
    number = value.value if isinstance(value, Const) else value.item() if isinstance(value, np.generic) else value
    if not isinstance(number, int | float) or not (
        buffer.dtype.is_float or const(number, buffer.dtype).value == number
    ):
        raise RefusalError(f"pad_value is {value!r}", f"give a number that {buffer.dtype} holds")
    return const(number, buffer.dtype)


def _in_two_steps(index_map: IndexMap) -> tuple[IndexMap, IndexMap] | None:
    """A map that takes digits of a number which is no index, as `i % 3 // 2` does, as two of which it is composed."""
    divisions = (node for node in walk(*index_map.indices) if isinstance(node, Binary) and node.op in ("//", "%"))
    uneven = (node.a for node in divisions if node.b.is_static and not node.is_static and not _is_digit(node))
    if (number := next(uneven, None)) is None:
        return None
    parts: dict[Expr, Var] = {}

    def outer(node: Expr) -> Expr:
        if node is number or (_is_digit(node) and number not in set(walk(node))):
            return parts.setdefault(node, Var("i"))
        return node if node.is_static else node.map_children(outer)

    indices = tuple(map(outer, index_map.indices))
    _weighted_digits(number)  # So the first map is made of digits, and the second is shorter than the whole.
    return IndexMap(index_map.variables, tuple(parts)), IndexMap(tuple(parts.values()), indices)


def _is_digit(index: Expr) -> bool:
    try:
        _digit(index)
    except RefusalError:
        return False
    return True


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
    for digit, weight in _by_weight(facts, terms):
        if not facts.proves(length <= weight):
            raise _overlap()
        length = facts.simplify(
            weight * (ceil_div(lengths[digit.var], digit.unit) if digit.base is None else digit.base)
        )
    return length


def _by_weight(facts: Facts, terms: list[tuple[_Digit, Expr]]) -> list[tuple[_Digit, Expr]]:
    """The terms of a sum, from the least weight up."""
    ordered = []
    while terms:
        if not (least := [term for term in terms if all(facts.proves(term[1] <= other) for _, other in terms)]):
            raise _overlap()
        ordered.append(least[-1])
        terms = [term for term in terms if term is not least[-1]]
    return ordered


def _overlap() -> RefusalError:
    return RefusalError("two elements would share a place, as a stride is too small for what it skips", _REMEDY)


def _moved(data: np.ndarray[Any, Any], index_map: IndexMap, shape: tuple[Expr, ...]) -> np.ndarray[Any, Any]:
    if any(length.variables for length in shape):
        raise RefusalError("a constant's shape cannot depend on sizes", "use numbers in the index map")
    moved = np.full([int(length) for length in shape], data.flat[0], data.dtype)
    places = evaluate_all(index_map.indices, grid(dict(zip(index_map.variables, data.shape, strict=True))))
    moved[tuple(np.broadcast_to(place, data.shape) for place in places)] = data
    return moved
