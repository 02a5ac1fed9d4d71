"""From expressions to instructions. Inside a vector loop, what uses the lane is a vector and the rest is scalar."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import linear_in, split_terms
from aliquot.codegen import arithmetic
from aliquot.codegen.abi import scalar_type
from aliquot.codegen.builder import Builder
from aliquot.codegen.interleaving import interleave
from aliquot.codegen.isa import InstructionSet
from aliquot.codegen.values import Value, constant, literal, vector_literal
from aliquot.codegen.vector_memory import Lanes
from aliquot.codegen.views import View
from aliquot.ir.dtype import BOOL, INDEX, INT8, INT32
from aliquot.ir.expr import (
    Binary,
    Buffer,
    Call,
    Cast,
    Compare,
    Const,
    Expr,
    Load,
    Reduce,
    Reinterpret,
    Select,
    Unary,
    Var,
)
from aliquot.ir.ops import constant_value, maximum
from aliquot.ir.vector import (
    Column,
    Dot,
    Every,
    Gather,
    Interleaved,
    LaneLoads,
    Offset,
    Packed,
    Permute,
    Prefetching,
    Run,
    Saturated,
    Shuffle,
    Splice,
    Words,
    stored_parts,
)
from aliquot.ir.visit import walk
from aliquot.target import CHUNK_BYTES, LINE_BYTES

_MAX_UNROLLED_STEPS = 8
_MAX_UNROLLED_NODES = 400
_TINY_STEP_REGISTERS = 8


@dataclass
class Emitter:
    """Called on an expression, it gives its value. It remembers loads, so each statement needs a new one."""

    b: Builder
    isa: InstructionSet
    views: Mapping[Buffer, View]
    known: dict[Expr, Value]
    lanes: Lanes | None = None
    facts: Facts = field(default_factory=Facts)
    _tiles: dict[Column, Callable[[int], Value]] = field(default_factory=dict, init=False)

    def binding(self, variables: Mapping[Var, Value]) -> Emitter:
        """A new emitter, whose results this one never sees."""
        return replace(self, known={**self.known, **dict(variables.items())})

    def __call__(self, expr: Expr) -> Value:
        if (value := self.known.get(expr)) is None:
            value = self.known[expr] = self._emit(expr)
        return value

    def _emit(self, expr: Expr) -> Value:
        b = self.b
        match expr:
            case Const(number, dtype):
                return constant(number, dtype)
            case Binary("//" | "%" | "rounddiv" as op, x, y):
                # A lane past the count holds garbage, whatever the ranges say.
                positive = not self(y).lanes and self.facts.range(y)[0] > 0
                return arithmetic.divide(b, op, self(x), self(y), expr.dtype, positive_divisor=positive)
            case Binary(op, x, y) if expr.dtype.bits == 8 and (op in ("*", "<<") or (op == "+" and x is y)):
                operands = {each: self.isa.hide_byte_shuffle(self(each)) for each in (x, y)}
                return arithmetic.binary(b, op, operands[x], operands[y], expr.dtype)
            case Binary(op, x, y):
                return arithmetic.binary(b, op, self(x), self(y), expr.dtype)
            case Compare(op, x, y):
                return arithmetic.compare(b, op, self(x), self(y), x.dtype)
            case Unary(op, x):
                return arithmetic.unary(b, op, self(x), expr.dtype)
            case Call("minimum" | "maximum" as function, (x, y)):
                return self.isa.extreme(function, self(x), self(y))
            case Call(function, arguments):
                return b.intrinsic(function.removeprefix("libm."), *map(self, arguments))
            case Cast(dtype, x):
                return arithmetic.convert(b, self.isa, self(x), x.dtype, dtype)
            case Reinterpret(dtype, x):
                return self._from_memory(b.convert("bitcast", self.to_memory(x), scalar_type(dtype)), expr)
            case Select(condition, if_true, if_false):
                return b.select(self(condition), self(if_true), self(if_false))
            case Reduce():
                return self._reduce(expr)
            case Saturated(dtype, x):
                return self.isa.saturate(self(x), x.dtype, dtype)
            case Packed(parts):
                return self._pack(parts)
            case Dot():
                return self._dot(expr)
            case Prefetching(value, buffer, indices, size):
                start = self.address(buffer, indices)
                for distance in range(0, size, LINE_BYTES):
                    b.prefetch(b.offset(start, distance))
                return self(value)
            case Words():
                return self._words(expr)
            case Offset(buffer, indices):
                return self.views[buffer].offset(b, list(map(self, indices)))
            case Every(condition, lane, width):
                lanes = Lanes(b, self.isa, lane, width, None)
                held = replace(self.binding({lane: vector_literal(range(width), "i64")}), lanes=lanes)(condition)
                return b.compare("eq", b.emit(f"bitcast {b.spread(held, width)} to i{width}", f"i{width}"), -1)
            case Column():
                return self._column(expr)
            case Interleaved(parts):
                assert self.lanes
                return interleave(b, list(map(self, parts)), self.lanes.width, self.isa.target.vector_bytes)
        return self._from_memory(self._read(expr), expr)

    def to_memory(self, expr: Expr) -> Value:
        b, value = self.b, self(expr)
        if expr.dtype is not BOOL:
            return value
        test, *_ = stored_parts(expr)
        if isinstance(test, Compare) and test.a.dtype.bytes == 4 and self.isa.packs_masks(value.lanes):
            return b.op("and", self.isa.saturate(b.convert("sext", value, "i32"), INT32, INT8), 1)
        return b.convert("zext", value, "i8")

    def _from_memory(self, value: Value, expr: Expr) -> Value:
        return self.b.compare("ne", value, 0) if expr.dtype is BOOL else value

    def address(self, buffer: Buffer, indices: Sequence[Expr], *, overreads: bool = False) -> Value:
        """A pointer, or a vector of them."""
        values = [self(index) for index in indices]
        in_order = [self.b.spread(each, each.lanes) if each.lanes else each for each in values]
        return self.views[buffer].address(self.b, in_order, overreads=overreads)

    def _read(self, expr: Expr) -> Value:
        assert isinstance(expr, Load | Gather | Shuffle | Splice | Permute), f"no code for {expr}"
        view, lanes = self.views[expr.buffer], self.lanes
        element = scalar_type(expr.dtype)
        match expr:
            case Run(buffer, indices) if lanes:
                return lanes.read_run(view, self.address(buffer, indices, overreads=not lanes.is_full))
            case Shuffle(buffer, indices, pattern) if lanes:
                return self.b.regroup(
                    lanes.shuffle(view, self.address(buffer, indices, overreads=True), pattern), element
                )
            case Splice(buffer, row, starts, pattern) if lanes:
                pointers = [self.address(buffer, (*row, start), overreads=True) for start in starts]
                return self.b.regroup(lanes.splice(view, pointers, pattern), element)
            case Permute(buffer, row, starts, windows, control) if lanes:
                pointers = [self.address(buffer, (*row, start), overreads=True) for start in starts]
                return self.b.regroup(lanes.permute(view, pointers, windows, self(control), expr.unit), element)
            case LaneLoads() if lanes:
                address = self._address_by_lane(expr, overreads=True)
                return self.b.collect(
                    [self.b.load(address(lane), element, tag=view.tag) for lane in range(lanes.width)]
                )
        assert isinstance(expr, Load | Gather)
        pointer = self.address(expr.buffer, expr.indices, overreads=isinstance(expr, Gather))
        if lanes and pointer.lanes:
            return lanes.gather(replace(view, element=element), pointer)
        places = zip(map(constant_value, expr.indices), map(constant_value, expr.buffer.shape), strict=False)
        is_safe = type(expr) is Load and all(i is not None and 0 <= i < (n or 1) for i, n in places)
        return self.b.load(pointer, element, tag=view.tag, is_safe=is_safe)

    def _for_each_lane(self, exprs: Sequence[Expr]) -> list[Emitter]:
        """Emitters of scalars. What the lanes share of `exprs` is computed once."""
        assert self.lanes
        var = self.lanes.var
        for node in walk(*exprs):
            for child in node.children() if var in node.variables else ():
                if var not in child.variables:
                    self(child)
        shared = {node: value for node, value in self.known.items() if var not in node.variables}
        return [replace(self, known={**shared, var: literal(lane)}, lanes=None) for lane in range(self.lanes.width)]

    def _address_by_lane(self, expr: Column | LaneLoads, *, overreads: bool) -> Callable[[int], Value]:
        emitters = self._for_each_lane(expr.indices)
        return lambda lane: emitters[lane].address(expr.buffer, expr.indices, overreads=overreads)

    def _column(self, expr: Column) -> Value:
        if (first := expr.replace(place=0)) not in self._tiles:
            lanes, overreads = self.lanes, 1 < expr.count < CHUNK_BYTES // expr.dtype.bytes
            assert lanes and lanes.is_full
            address = self._address_by_lane(expr, overreads=overreads)
            pointers = [address(0)]
            if not (overreads and self.views[expr.buffer].tail) and all(
                linear_in(each, lanes.var) for each in expr.indices
            ):
                ends = (self.b.convert("ptrtoint", each, "i64") for each in (address(1), pointers[0]))
                step = self.b.op("sub", *ends)
                for _ in range(1, lanes.width):  # One addition for each, where its own formula would multiply.
                    pointers.append(self.b.offset(pointers[-1], step))
            else:
                pointers += map(address, range(1, lanes.width))
            self._tiles[first] = lanes.columns(self.views[expr.buffer], pointers, expr.count)
        return self._from_memory(self._tiles[first](expr.place), expr)

    def _words(self, expr: Words) -> Value:
        if (first := expr.replace(place=0)) not in self._tiles:
            assert self.lanes and self.lanes.is_full
            b, view = self.b, self.views[expr.buffer]
            # The rows of a window share each lane's offset, and differ in the pointer that all lanes share.
            own, shared = zip(*(split_terms(index, {self.lanes.var}) for index in expr.indices), strict=True)
            start = self.address(expr.buffer, shared)
            offsets = [view.offset(b, list(map(emit, own))) for emit in self._for_each_lane(own)]
            pointers = [b.offset(start, offset, view.element) for offset in offsets]
            self._tiles[first] = self.lanes.words(replace(view, element=scalar_type(expr.dtype)), pointers, expr.count)
        return self._tiles[first](expr.place)

    def _pack(self, parts: Sequence[Expr]) -> Value:
        values, pair = list(map(self, parts)), self.isa.pair
        if len(parts) == 2:
            return pair(values[0], values[1], parts[0].dtype.bytes)
        if constant_value(parts[1]) == constant_value(parts[3]) == 0:  # Two shuffles fewer than the general way.
            return pair(pair(values[0], values[2], 1), literal(0, "i16"), 1)
        return pair(pair(values[0], values[1], 1), pair(values[2], values[3], 1), 2)

    def _dot(self, expr: Dot) -> Value:
        b, total, data, weights = self.b, self(expr.total), self(expr.data), self(expr.weights)
        if weights.element != data.element and data.lanes and not weights.lanes:
            weights = b.regroup(b.spread(weights, data.lanes // 2), data.element).in_order(data.order)
        return self.isa.dot(total, data, b.convert("trunc", weights, data.element), expr.terms)

    def _reduce(self, expr: Reduce) -> Value:
        results = self._fold(expr, 0, list(map(self, expr.inits)))
        self.known.update((expr.picking(pick), value) for pick, value in enumerate(results))
        return results[expr.pick]

    def _fold(self, expr: Reduce, depth: int, state: list[Value]) -> list[Value]:
        """The accumulators after the loops over the axes from number `depth` on."""
        b = self.b
        if depth == len(expr.axes):
            return list(map(self.binding(dict(zip(expr.accumulators, state, strict=True))), expr.updates))

        def step(position: Value, state: list[Value]) -> list[Value]:
            outside = self if depth else self._without(expr)
            return outside.binding({expr.axes[depth]: position})._fold(expr, depth + 1, state)

        def aligned(position: Value, state: list[Value]) -> list[Value]:
            return [b.align(old, new)[1] for old, new in zip(state, step(position, state), strict=True)]

        def twice(pair: Value, state: list[Value]) -> list[Value]:
            position = b.op("add", pair, pair)
            return aligned(b.op("add", position, 1), aligned(position, state))

        if _is_short(expr, depth):
            for position in range(int(expr.extents[depth])):
                state = step(literal(position), state)
            return state
        first, end = literal(0), self(expr.extents[depth])
        if self.lanes and self.lanes.var in expr.variables:
            if self._is_worth_peeling(expr, depth):
                first, state = literal(1), [b.spread(each, self.lanes.width, each.order) for each in step(first, state)]
            else:
                with b.dry_run():  # The accumulators take the lane order that a step gives them.
                    orders = [value.order for value in step(first, state)]
                state = [b.spread(value, self.lanes.width, order) for value, order in zip(state, orders, strict=True)]
            if b.is_dry_run:  # Only the orders matter, and a second step at each level would be exponential.
                return state
        if first.text == "0" and self._is_tiny(expr, depth):
            state = b.loop(first, self(expr.extents[depth] // 2), twice, state)
            first = self(maximum(expr.extents[depth], 0) // 2 * 2)
        return b.loop(first, end, aligned, state)

    def _is_worth_peeling(self, expr: Reduce, depth: int) -> bool:
        """The first step of a dot product need not add to zeros."""
        is_dot = all(isinstance(update, Dot) for update in expr.updates)
        return is_dot and self.facts.range(expr.extents[depth])[0] >= 1

    def _is_tiny(self, expr: Reduce, depth: int) -> bool:
        """A step of very few instructions would wait for its own branch, so two are taken at a time."""
        nodes = walk(*expr.updates)
        if not self.lanes or depth + 1 < len(expr.axes) or any(isinstance(node, Reduce) for node in nodes):
            return False
        moving = (node for node in nodes if self.lanes.var in node.variables and node.dtype is not INDEX)
        size = sum(self.isa.target.registers(self.lanes.width, node.dtype.bytes) for node in moving)
        return size <= _TINY_STEP_REGISTERS

    def _without(self, expr: Reduce) -> Emitter:
        """Forgets what an enclosing reduction computed from the very variables that `expr` binds."""
        bound = {*expr.axes, *expr.accumulators}
        if not any(var in self.known for var in bound):
            return self
        return replace(self, known={node: v for node, v in self.known.items() if node.variables.isdisjoint(bound)})


@functools.lru_cache(maxsize=16)
def _is_short(expr: Reduce, depth: int) -> bool:
    """Whether the loops from number `depth` on are worth unrolling."""
    steps = 1
    for extent in expr.extents[depth:]:
        steps *= constant_value(extent) or _MAX_UNROLLED_STEPS + 1
    nodes = walk(*expr.updates)
    is_innermost = not any(isinstance(node, Reduce) for node in nodes)
    return steps == 1 or (is_innermost and steps <= _MAX_UNROLLED_STEPS and steps * len(nodes) <= _MAX_UNROLLED_NODES)
