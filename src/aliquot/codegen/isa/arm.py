"""AArch64 NEON. An intrinsic that the target lacks aborts the process, so each is behind its feature."""

from __future__ import annotations

from collections.abc import Sequence

from aliquot.codegen.isa.portable import InstructionSet
from aliquot.codegen.values import Value, literal
from aliquot.ir.dtype import INT16, INT32, DType


class Arm(InstructionSet):
    def _call(self, name: str, element: str, lanes: int, *operands: Value) -> Value:
        return self.b.call(f"llvm.aarch64.neon.{name}", element, lanes, *operands)

    def permute(self, windows: Sequence[Value], control: Value) -> Value:
        picked = self._call(f"tbl{len(windows[:4])}.v16i8", "i8", 16, *windows[:4], control)
        if len(windows) <= 4:
            return picked
        return self.b.op("or", picked, self.permute(windows[4:], self.b.op("sub", control, 64)))

    def saturate(self, value: Value, source: DType, dtype: DType) -> Value:
        width = self.target.vector_bytes
        if source.bits <= 32 and value.lanes and value.bytes == width // 2:
            return self.b.resized(self.saturate(self.b.resized(value, 2 * value.lanes), source, dtype), value.lanes)
        if source.bits > 32 or value.bytes % width:
            return super().saturate(value, source, dtype)
        if source is INT32 and dtype.bits == 8:
            return self.saturate(self.saturate(value, INT32, INT16), INT16, dtype)
        name, element = "sqxtn" if dtype.is_signed else "sqxtun", f"i{dtype.bits}"
        return self.by_register(lambda x: self._call(f"{name}.v{x.lanes}{element}", element, x.lanes, x), value)

    def dot(self, total: Value, data: Value, weights: Value, terms: int) -> Value:
        if not data.lanes or terms == 1:
            return super().dot(total, data, weights, terms)
        return self.by_register(self._byte_dot if terms == 4 else self._word_dot, data, total, weights)

    def _byte_dot(self, data: Value, total: Value, weights: Value) -> Value:
        b = self.b
        data, weights = b.regroup(data, "i8"), b.regroup(weights, "i8")
        if self.target.has("i8mm"):
            return self._call("usdot.v4i32.v16i8", "i32", 4, total, data, weights)
        # sdot takes signed data: x * w is (x - 128) * w, less -128 * w. Rows with the same weights share the latter.
        zeros, lowest = b.spread(literal(0, "i32"), 4), b.spread(literal(-128, "i8"), 16)
        total = b.op("sub", total, self._call("sdot.v4i32.v16i8", "i32", 4, zeros, lowest, weights))
        return self._call("sdot.v4i32.v16i8", "i32", 4, total, b.op("xor", data, lowest), weights)

    def _word_dot(self, data: Value, total: Value, weights: Value) -> Value:
        """smull and smull2 make the products, and addp adds the neighbours."""
        halves = (self.b.split(self.b.regroup(each, "i16"), 8) for each in (data, weights))
        products = [self._call("smull.v4i32", "i32", 4, *pair) for pair in zip(*halves, strict=True)]
        return self.b.op("add", total, self._call("addp.v4i32", "i32", 4, *products))
