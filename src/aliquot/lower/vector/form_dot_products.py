"""Turns integer sums of products into dot-product instructions.

`sum(data[k] * weight[k])` in int32 takes its taps four bytes or two words at a time. The taps are padded to a
whole group with zero weights. A weight too wide for the instruction is split into signed digits,
`w = d0 + (d1 << 8) + (d2 << 16)`, each summed on its own. Integers wrap, so all of this is exact.

A top digit of one byte is summed in 16 bits, by an instruction that would saturate on two large weights in a row. Such
a loop runs only if its table has none, and a result that is shifted by 16 bits or more is then finished in words.

Before:
    for k in range(4):
      total = total + cast(int32, x[k, i]) * cast(int32, w[k])

After:
    scratch w_digit0: uint32[2]
    ...
    for group in range(2):
      t3 = packed(x[group * 2, i], x[group * 2 + 1, i])
      total = dot2(total, t3, w_digit0[group])
"""

from __future__ import annotations

import functools
import math
import operator
from dataclasses import dataclass

from aliquot.arith.access import Access, Kind, dimension_of, first_varying_dimension, step_of
from aliquot.arith.dot_forms import DotForm, dot_form
from aliquot.arith.polynomial import linear_in
from aliquot.ir.dtype import BOOL, INT8, INT16, INT32, UINT8, UINT16, UINT32, DType
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Cast, Const, Expr, Load, Reduce, Var
from aliquot.ir.ops import all_of, cast, ceil_div, const, constant_value, maximum, minimum, product, reinterpret, select
from aliquot.ir.stmt import PrimFunc, Stmt, branch
from aliquot.ir.vector import OVERREAD, Dot, Packed, Saturated, VectorLoop
from aliquot.ir.visit import loads_in, rewriter, substitute
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.lower.vector.tables import Domain, fold_over
from aliquot.target import Target

_MAX_PADDED_STEP = 32
"""Padding taps are read from beyond the window only when taps are at most this many elements apart."""


def form_dot_products(func: PrimFunc, target: Target) -> PrimFunc:
    def rewrite(loop: VectorLoop, scope: VectorScope) -> Stmt:
        if loop.width % 4:
            return loop.statement()
        rule = _Rewriter(loop, scope, target)
        formed = loop.map_values(rewriter(rule)).statement()
        return branch(all_of(rule.conditions), formed, loop.statement())

    return rewrite_vector_loops(func, rewrite)


@dataclass(frozen=True)
class _Product:
    data: Expr
    """As uint8 or int16."""
    weight: Load


class _Rewriter:
    def __init__(self, loop: VectorLoop, scope: VectorScope, target: Target) -> None:
        self.lane, self.scope, self.target, self.facts = loop.lane, scope, target, scope.inside(loop)
        self.width = loop.width
        self.results: dict[Reduce, list[Expr] | None] = {}
        self.conditions: dict[Expr, None] = {}
        """What the tables must meet."""
        self._high_words: dict[Expr, Expr] = {}

    def __call__(self, expr: Expr) -> Expr | None:
        match expr:
            case Binary(">>", total, Const(count)) if total in self._high_words and 16 <= count < 32:
                return cast(self._high_words[total] >> const(count - 16, INT16), INT32)
            case Saturated(dtype, Cast(_, value)) if value.dtype is INT16:
                return value if dtype is INT16 else Saturated(dtype, value) if dtype.bits < 16 else None
            case Binary("+", Var() as total, Cast(_, Load() as byte)) if (byte.dtype, expr.dtype) == (UINT8, UINT16):
                # A plain sum of bytes widens them as a dot product does, within their chunks.
                fills_a_register = self.target.has_word_dot and self.width >= self.target.vector_bytes
                if fills_a_register and Access.of(byte, self.lane, self.width, self.facts).kind is Kind.CONSECUTIVE:
                    return Packed((byte, const(0, UINT8))) + total  # The first operand sets the order of the lanes.
        if not isinstance(expr, Reduce) or len(expr.axes) != 1 or self.lane not in expr.variables:
            return None
        if (whole := expr.picking(0)) not in self.results:
            self.results[whole] = self._rewrite(whole)
        results = self.results[whole]
        return results[expr.pick] if results else None

    def _rewrite(self, total: Reduce) -> list[Expr] | None:
        (tap,), (taps,) = total.axes, total.extents
        pairs = zip(total.accumulators, total.updates, strict=True)
        products = [product for pair in pairs if (product := self._match(*pair, total))]
        if len(products) < len(total.updates) or not taps.is_static or not (form := self._choose(products, taps)):
            return None
        group = Var("group")
        groups = self.facts.simplify(ceil_div(taps, form.terms))
        accumulators, inits, updates = [], [], []
        for product, init in zip(products, total.inits, strict=True):
            data = self._pack_data(product.data, tap, taps, group, form)
            high = (constant_value(init) or 0) >> 16 if form.has_top_byte else 0  # It is cheaper to add in words.
            for digit in range(form.digits):
                accumulators.append(Var("total", INT32))
                inits.append(const(0, INT32) if digit else init - const(high << 16, INT32))
                weights = self._pack_weights(product.weight, tap, taps, group, form, digit)
                updates.append(Dot(accumulators[-1], data, weights, form.terms))
            if form.has_top_byte:
                accumulators.append(Var("top", INT16))
                inits.append(const(high, INT16))
                weights = self._pack_weights(product.weight, tap, taps, group, form, form.digits)
                updates.append(Dot(accumulators[-1], Packed(data.parts[::2]), weights, form.terms))
        loop = Reduce((group,), (groups,), tuple(accumulators), tuple(inits), tuple(updates), 0)
        sums: list[Expr] = []
        for first in range(0, len(accumulators), form.digits + form.has_top_byte):
            digits = [loop.picking(first + digit) for digit in range(form.digits + form.has_top_byte)]
            shifted = (cast(digit, INT32) << const(form.bits * number, INT32) for number, digit in enumerate(digits))
            sums.append(sum(shifted, const(0, INT32)))
            if form.has_top_byte:
                self._high_words[sums[-1]] = Saturated(INT16, digits[0] >> const(16, INT32)) + digits[1]
        return sums

    def _match(self, accumulator: Var, update: Expr, total: Reduce) -> _Product | None:
        if not (isinstance(update, Binary) and update.op == "+" and update.dtype is INT32):
            return None
        term = update.b if update.a is accumulator else update.a if update.b is accumulator else None
        if not (isinstance(term, Binary) and term.op == "*" and term.variables.isdisjoint(total.accumulators)):
            return None
        candidates = []
        for data, weight in ((term.a, term.b), (term.b, term.a)):
            data, weight = _unwidened(data), _unwidened(weight)
            if self.lane in data.variables and isinstance(weight, Load) and self._is_table(weight, total.axes[0]):
                candidates += [
                    _Product(cast(data, dtype), weight) for dtype in (UINT8, INT16) if self._fits(data, dtype)
                ]
        # Either factor may do as the weights. The smaller buffer is the cheaper one to repack.
        return min(candidates, key=lambda each: len(each.weight.indices), default=None)

    def _fits(self, value: Expr, dtype: DType) -> bool:
        low, high = self.facts.range(value) if value.dtype.bytes > dtype.bytes else value.dtype.limits
        return dtype.limits[0] <= low and high <= dtype.limits[1]

    def _is_table(self, weight: Load, tap: Var) -> bool:
        using_tap = [index for index in weight.indices if tap in index.variables]
        return weight.buffer not in self.scope.unfinished and len(using_tap) == 1 and using_tap[0] is tap

    def _choose(self, products: list[_Product], taps: Expr) -> DotForm | None:
        return dot_form(
            self.target,
            [self.facts.range(product.weight) for product in products],
            constant_value(taps) or 8,
            are_bytes=all(product.data.dtype is UINT8 for product in products),
            are_picked=all(self.lane in product.weight.variables for product in products),
        )

    def _pack_data(self, data: Expr, tap: Var, taps: Expr, group: Var, form: DotForm) -> Packed:
        facts = self.facts.within(group, ceil_div(taps, form.terms))
        parts: list[Expr] = []
        for term in range(form.terms):
            position = group * form.terms + term
            if term and not (self._may_overread(data, tap) or self._is_padded(data, tap)):
                position = minimum(position, taps - 1)
            parts.append(substitute(data, {tap: facts.simplify(position)}))
            parts += [const(0, data.dtype)] * (form.bits // data.dtype.bits - 1)
        return Packed(tuple(parts))

    def _is_padded(self, data: Expr, tap: Var) -> bool:
        """Whether a padding tap is safe to read for lying in a ring, or just past the end of a scratch buffer."""
        if not isinstance(data, Load) or data.buffer in self.scope.params:
            return False
        if (dim := dimension_of(tap, data)) is None or dim >= first_varying_dimension(data, self.lane):
            return False
        index, after = data.indices[dim], data.buffer.shape[dim + 1 :]
        step = (step_of(tap, index) or math.inf) * (constant_value(product(after)) or math.inf) * data.dtype.bytes
        is_alone = not any(tap in each.variables for each in data.indices[dim + 1 :])
        is_in_ring = (
            isinstance(index, Binary) and index.op == "&" and self.facts.proves(index.b < data.buffer.shape[dim])
        )
        return is_alone and (is_in_ring or 0 < 4 * step <= OVERREAD // 2)

    def _may_overread(self, data: Expr, tap: Var) -> bool:
        """Whether the taps step evenly along the row of the lanes, so that padding taps lie just past the window."""
        if not isinstance(data, Load) or any(tap in load.variables for load in loads_in(*data.indices)):
            return False
        if data.buffer in self.scope.outputs:
            return False
        if any(tap in index.variables for index in data.indices[: first_varying_dimension(data, self.lane)]):
            return False
        access = Access.of(data, self.lane, self.width, self.facts)
        if access.kind is Kind.CONSECUTIVE:  # Its taps are loaded one by one, and interleaved.
            return False
        line = None if tap in access.varying.variables else linear_in(access.uniform, tap)
        return line is not None and 0 < (constant_value(line[0]) or 0) <= _MAX_PADDED_STEP

    def _pack_weights(self, weight: Load, tap: Var, taps: Expr, group: Var, form: DotForm, digit: int) -> Expr:
        """One digit of a group of weights, from a repacked copy of their table."""
        own_group, *own = (Var("i") for _ in range(len(weight.indices) + 1))
        is_top = digit == form.digits
        bits, bias = 8 if is_top else form.bits, const(form.bias, UINT32)
        fields = []
        for term in range(form.terms):
            position = own_group * form.terms + term
            place = tuple(
                minimum(position, taps - 1) if i is tap else v for i, v in zip(weight.indices, own, strict=True)
            )
            value = reinterpret(select(position < taps, cast(Load(weight.buffer, place), INT32), 0), UINT32)
            fields.append(((value + bias) ^ bias) >> const(form.bits * digit, UINT32) & const((1 << bits) - 1, UINT32))
        packed = functools.reduce(
            operator.or_, (field << const(bits * term, UINT32) for term, field in enumerate(fields))
        )
        kept = [(v, n, i) for v, n, i in zip(own, weight.buffer.shape, weight.indices, strict=True) if i is not tap]
        domain = [*((var, extent) for var, extent, _ in kept), (own_group, ceil_div(taps, form.terms))]
        name = f"{weight.buffer.name}_digit{digit}"
        lookup = self.scope.tables.lookup(name, domain, packed * const(0x10001, UINT32) if is_top else packed)
        if is_top:
            self.conditions[self._is_unsaturated(name, domain, lookup)] = None
        return substitute(lookup, {own_group: group} | {var: index for var, _, index in kept})

    def _is_unsaturated(self, name: str, domain: Domain, pairs: Expr) -> Expr:
        """Whether no two bytes of a table, each times up to 255, add up to more than a word holds."""
        first, second = (abs(cast(cast(each, INT8), INT32)) for each in (pairs, pairs >> const(8, UINT32)))
        is_small = self.scope.tables.lookup(
            f"{name}_fits", (), fold_over(maximum, const(0, INT32), domain, first + second) <= 128
        )
        is_known = all(table.data is not None for table in is_small.buffers)
        return const(bool(evaluate(is_small, {})), BOOL) if is_known else is_small


def _unwidened(expr: Expr) -> Expr:
    """`expr` without the casts that keep its value."""
    while isinstance(expr, Cast) and expr.value.dtype.is_integer and expr.dtype.is_integer:
        (low, high), (inner_low, inner_high) = expr.dtype.limits, expr.value.dtype.limits
        if inner_low < low or inner_high > high:
            break
        expr = expr.value
    return expr
