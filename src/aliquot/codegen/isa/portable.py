"""What each operation means, in generic vector IR. An instruction set overrides those that it does better."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from aliquot.codegen.builder import Builder
from aliquot.codegen.values import Value, bytes_of, literal, register_type
from aliquot.ir.dtype import DType
from aliquot.target import Target


class InstructionSet:
    def __init__(self, b: Builder, target: Target) -> None:
        self.b, self.target = b, target

    def can_mask(self, element: str) -> bool:
        """Whether one instruction loads or stores only some lanes."""
        return False

    def can_gather(self, element: str) -> bool:
        return False

    def packs_masks(self, lanes: int) -> bool:
        """Whether `saturate` is the quickest way to narrow so many masks of 32 bits to bytes."""
        return False

    def hide_byte_shuffle(self, value: Value) -> Value:
        """`value`, for an operation that LLVM may turn into a shift by one."""
        return value

    def permute(self, windows: Sequence[Value], control: Value) -> Value:
        """The granules that `control` numbers, from the windows laid end to end.

        All have one type. Where that is wider than the permute unit, each unit-sized part works on its own.
        """
        raise AssertionError("lowering permutes only where the target has a permute unit")

    def extreme(self, function: str, x: Value, y: Value) -> Value:
        """The "minimum" or "maximum" of floats."""
        return self.b.intrinsic(function, x, y)

    def to_int32(self, x: Value) -> Value | None:
        """A float, truncated and saturated, with 0 for NaN. None where the plain sequence is as short."""
        return None

    def saturate(self, value: Value, source: DType, dtype: DType) -> Value:
        """A signed integer as a narrower one, limited to its range."""
        low, high = dtype.limits
        limited = self.b.intrinsic("smin", self.b.intrinsic("smax", value, low), high)
        return self.b.convert("trunc", limited, register_type(dtype))

    def pair(self, low: Value, high: Value, granule: int) -> Value:
        """Elements twice as wide, in which `granule` bytes of `low` and of `high` take turns."""
        low, high = self.b.align(low, high)
        size = bytes_of(low.element)
        wide = f"i{16 * size}"
        if low.lanes:
            return self.b.regroup(self.zip(low, high, granule), wide).in_order(low.order)
        result = literal(0, wide)
        for part in range(2 * size // granule):
            source = self.b.op("lshr", high if part % 2 else low, 8 * granule * (part // 2))
            field = self.b.convert("zext", self.b.convert("trunc", source, f"i{8 * granule}"), wide)
            result = self.b.op("or", result, self.b.op("shl", field, 8 * granule * part))
        return result

    def zip(self, a: Value, b: Value, granule: int) -> Value:
        a, b = (self.b.regroup(each, f"i{8 * granule}") for each in (a, b))
        return self.b.shuffle(a, [lane + side for lane in range(a.lanes) for side in (0, a.lanes)], b)

    def dot(self, total: Value, data: Value, weights: Value, terms: int) -> Value:
        """See `ir.vector.Dot`. Lowering sees to it that nothing saturates."""
        width = 8 * bytes_of(total.element)
        bits = width // terms

        def part(packed: Value, term: int, shift: str) -> Value:
            return self.b.op(shift, self.b.op("shl", packed, width - bits * (term + 1)), width - bits)

        for term in range(terms):
            product = self.b.op("mul", part(data, term, "lshr" if bits == 8 else "ashr"), part(weights, term, "ashr"))
            total = self.b.op("add", total, product)
        return total

    def by_register(self, apply: Callable[..., Value], *operands: Value) -> Value:
        """A lane-wise instruction, on operands that may span several registers."""
        aligned = self.b.align(*operands)
        pieces = zip(*(self.b.split(each, self.target.vector_bytes) for each in aligned), strict=True)
        return self.b.join([apply(*each) for each in pieces]).in_order(aligned[0].order)
