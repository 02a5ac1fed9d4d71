"""AArch64 NEON."""

from __future__ import annotations

from collections.abc import Sequence

from aliquot.codegen.isa.portable import InstructionSet
from aliquot.codegen.values import Value


class Arm(InstructionSet):
    def permute(self, windows: Sequence[Value], control: Value) -> Value:
        return self.b.call(f"llvm.aarch64.neon.tbl{len(windows)}.v16i8", "i8", 16, *windows, control)

    def dot(self, total: Value, data: Value, weights: Value, terms: int) -> Value:
        if not data.lanes or terms != 4:
            return super().dot(total, data, weights, terms)

        def one_register(data: Value, total: Value, weights: Value) -> Value:
            operands = (self.b.regroup(each, "i8") for each in (data, weights))
            return self.b.call("llvm.aarch64.neon.usdot.v4i32.v16i8", "i32", 4, total, *operands)

        return self.by_register(one_register, data, total, weights)
