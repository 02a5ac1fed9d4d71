"""Turns integer sums of products into dot-product instructions.

`sum(data[k] * weight[k])` in int32 takes its taps four bytes or two words at a time. The taps are padded to a
whole group with zero weights. A weight too wide for the instruction is split into signed digits,
`w = d0 + (d1 << 8) + (d2 << 16)`, each summed on its own. Integers wrap, so all of this is exact.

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

from dataclasses import dataclass

from aliquot.arith.access import Access, first_varying_dimension
from aliquot.arith.polynomial import linear_in
from aliquot.ir.dtype import INT16, INT32, UINT8, UINT32, DType
from aliquot.ir.expr import Binary, Cast, Expr, Load, Reduce, Var
from aliquot.ir.ops import cast, ceil_div, const, constant_value, minimum, reinterpret, select
from aliquot.ir.stmt import PrimFunc, Stmt
from aliquot.ir.vector import Dot, Packed, VectorLoop
from aliquot.ir.visit import loads_in, rewriter, substitute
from aliquot.lower.vector.scope import VectorScope, rewrite_vector_loops
from aliquot.target import Target

_MAX_PADDED_STEP = 32
"""Padding taps are read from beyond the window only when taps are at most this many elements apart."""


def form_dot_products(func: PrimFunc, target: Target) -> PrimFunc:
    def rewrite(loop: VectorLoop, scope: VectorScope) -> Stmt:
        if loop.width % 4:
            return loop.statement()
        return loop.map_values(rewriter(_Rewriter(loop, scope, target))).statement()

    return rewrite_vector_loops(func, rewrite)


@dataclass(frozen=True)
class _Form:
    """One dot instruction sums `terms` products; a weight takes `digits` of them."""

    terms: int
    digits: int

    @property
    def bits(self) -> int:
        return 32 // self.terms

    def holds(self, low: float, high: float) -> bool:
        unit = sum(1 << self.bits * digit for digit in range(self.digits))
        half = 1 << self.bits - 1
        return self.bits * self.digits == 32 or (-half * unit <= low and high <= (half - 1) * unit)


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

    def __call__(self, expr: Expr) -> Expr | None:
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
            for digit in range(form.digits):
                accumulators.append(Var("total", INT32))
                inits.append(const(0, INT32) if digit else init)
                weights = self._pack_weights(product.weight, tap, taps, group, form, digit)
                updates.append(Dot(accumulators[-1], data, weights, form.terms))
        loop = Reduce((group,), (groups,), tuple(accumulators), tuple(inits), tuple(updates), 0)
        sums: list[Expr] = []
        for first in range(0, len(accumulators), form.digits):
            digits = (loop.picking(first + digit) << const(form.bits * digit, INT32) for digit in range(form.digits))
            sums.append(sum(digits, const(0, INT32)))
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

    def _forms(self, products: list[_Product]) -> list[_Form]:
        """The first wins a tie."""
        are_bytes = all(product.data.dtype is UINT8 for product in products)
        forms = [_Form(4, digits) for digits in (1, 2, 3, 4) if are_bytes and self.target.has_byte_dot]
        if self.target.has_word_dot:
            return [*forms, _Form(2, 1), _Form(2, 2)]
        if all(self.lane in product.weight.variables for product in products):
            # These pay only where a permute picks the data, since it then widens them too. Whole rows are left to
            # the plain multiply-adds.
            return [*forms, _Form(2, 1), *[_Form(1, 1)] * are_bytes]
        return forms

    def _choose(self, products: list[_Product], taps: Expr) -> _Form | None:
        forms = self._forms(products)
        ranges = [self.facts.range(product.weight) for product in products]
        count = constant_value(taps) or 8

        def instructions(form: _Form) -> int:
            """A group also needs two to arrange its data, and a further digit two to be added in."""
            return -(-count // form.terms) * (form.digits + 2) + 2 * (form.digits - 1)

        return min(
            (form for form in forms if all(form.holds(*each) for each in ranges)), key=instructions, default=None
        )

    def _pack_data(self, data: Expr, tap: Var, taps: Expr, group: Var, form: _Form) -> Packed:
        facts = self.facts.within(group, ceil_div(taps, form.terms))
        parts: list[Expr] = []
        for term in range(form.terms):
            position = group * form.terms + term
            if term and not self._may_overread(data, tap):
                position = minimum(position, taps - 1)
            parts.append(substitute(data, {tap: facts.simplify(position)}))
            parts += [const(0, data.dtype)] * (form.bits // data.dtype.bits - 1)
        return Packed(tuple(parts))

    def _may_overread(self, data: Expr, tap: Var) -> bool:
        """Whether the taps step evenly along the row of the lanes, so that padding taps lie just past the window."""
        if not isinstance(data, Load) or any(tap in load.variables for load in loads_in(*data.indices)):
            return False
        if data.buffer in self.scope.outputs:
            return False
        if any(tap in index.variables for index in data.indices[: first_varying_dimension(data, self.lane)]):
            return False
        access = Access.of(data, self.lane, self.width, self.facts)
        line = None if tap in access.varying.variables else linear_in(access.uniform, tap)
        return line is not None and 0 < (constant_value(line[0]) or 0) <= _MAX_PADDED_STEP

    def _pack_weights(self, weight: Load, tap: Var, taps: Expr, group: Var, form: _Form, digit: int) -> Expr:
        """One digit of a group of weights, from a repacked copy of their table."""
        own_group, *own = (Var("i") for _ in range(len(weight.indices) + 1))
        # Adding half of each digit's range makes the digits plain bit fields, less that half.
        halves = sum(1 << form.bits * (each + 1) - 1 for each in range(form.digits))
        packed: Expr = const(0, UINT32)
        for term in range(form.terms):
            position = own_group * form.terms + term
            place = tuple(
                minimum(position, taps - 1) if i is tap else v for i, v in zip(weight.indices, own, strict=True)
            )
            value = reinterpret(select(position < taps, cast(Load(weight.buffer, place), INT32), 0), UINT32)
            field = ((value + const(halves, UINT32)) ^ const(halves, UINT32)) >> const(form.bits * digit, UINT32)
            packed |= (field & const((1 << form.bits) - 1, UINT32)) << const(form.bits * term, UINT32)
        kept = [(v, n, i) for v, n, i in zip(own, weight.buffer.shape, weight.indices, strict=True) if i is not tap]
        domain = [*((var, extent) for var, extent, _ in kept), (own_group, ceil_div(taps, form.terms))]
        lookup = self.scope.tables.lookup(f"{weight.buffer.name}_digit{digit}", domain, packed)
        return substitute(lookup, {own_group: group} | {var: index for var, _, index in kept})


def _unwidened(expr: Expr) -> Expr:
    """`expr` without the casts that keep its value."""
    while isinstance(expr, Cast) and expr.value.dtype.is_integer and expr.dtype.is_integer:
        (low, high), (inner_low, inner_high) = expr.dtype.limits, expr.value.dtype.limits
        if inner_low < low or inner_high > high:
            break
        expr = expr.value
    return expr
