"""SSE2 to AVX-512. An intrinsic that the target lacks aborts the process, so each is behind its feature."""

from __future__ import annotations

from collections.abc import Sequence

from aliquot.codegen.isa.portable import InstructionSet
from aliquot.codegen.values import Value, bytes_of, literal
from aliquot.ir.dtype import INT16, INT32, UINT16, DType
from aliquot.target import CHUNK_BYTES

_GRANULES = {"i8": "qi", "i16": "hi", "i32": "si"}


def _ordered(value: Value, lanes: Sequence[int]) -> Value:
    return value.in_order(None if list(lanes) == list(range(len(lanes))) else tuple(lanes))


def _chunks(items: Sequence[int], length: int) -> list[Sequence[int]]:
    return [items[first : first + length] for first in range(0, len(items), length)]


class X86(InstructionSet):
    def can_mask(self, element: str) -> bool:
        return self.target.vector_bytes == 64 or self.can_gather(element)

    def can_gather(self, element: str) -> bool:
        return self.target.can_gather(bytes_of(element))

    def packs_masks(self, lanes: int) -> bool:
        return self.target.vector_bytes == 32 <= lanes  # LLVM would put the lanes in order after each pack.

    def hide_byte_shuffle(self, value: Value) -> Value:
        """LLVM 22 can loop for ever on a shuffle of 64 bytes that is doubled. Empty assembly hides the shuffle."""
        if self.target.vector_bytes < 64 or value.element != "i8" or value.lanes < 64 or value.lanes % 64:
            return value
        registers = self.b.split(value, 64)
        hidden = [self.b.emit(f'call {each.type} asm "", "=v,0"({each})', "i8", 64) for each in registers]
        return self.b.join(hidden).in_order(value.order)

    def _call(self, name: str, like: Value, *operands: Value) -> Value:
        return self.b.call(f"llvm.x86.{name}", like.element, like.lanes, *operands)

    def permute(self, windows: Sequence[Value], control: Value) -> Value:
        b, first = self.b, windows[0]
        if control.element == "i8" and not self.target.has("avx512vbmi") and first.bytes <= self.target.vector_bytes:
            return self._shuffle_bytes(windows, control)
        reach = 2 if first.bytes == 64 else 1
        if len(windows) > reach:
            split = reach * ((len(windows) - 1) // reach)
            beyond = b.compare("uge", control, split * first.lanes)
            return b.select(beyond, self.permute(windows[split:], control), self.permute(windows[:split], control))
        if first.bytes == 32:
            return self._call("avx2.permd", first, first, control)
        granule = _GRANULES[control.element]
        if len(windows) == 1:
            return self._call(f"avx512.permvar.{granule}.512", first, first, control)
        return self._call(f"avx512.vpermi2var.{granule.replace('si', 'd')}.512", first, first, control, windows[1])

    def _shuffle_bytes(self, windows: Sequence[Value], control: Value) -> Value:
        b, name = self.b, {16: "ssse3.pshuf.b.128", 32: "avx2.pshuf.b", 64: "avx512.pshuf.b.512"}[control.bytes]
        if len(windows) == 1:
            return self._call(name, control, windows[0], control)
        result = None
        for number, window in enumerate(windows):
            # pshufb gives zero where the top bit is set, and this sum sets it for every pick outside the window.
            picks = b.intrinsic("uadd.sat", b.op("sub", control, number * CHUNK_BYTES), 128 - CHUNK_BYTES)
            picked = self._call(name, control, window, picks)
            result = picked if result is None else b.op("or", result, picked)
        assert result is not None
        return result

    def extreme(self, function: str, x: Value, y: Value) -> Value:
        """minps and maxps give their second operand on a tie or a NaN, so the bits of both orders are joined."""
        b, bits, wins = self.b, f"i{8 * bytes_of(x.element)}", "olt" if function == "minimum" else "ogt"
        first, second = (b.convert("bitcast", b.select(b.compare(wins, p, q), p, q), bits) for p, q in ((x, y), (y, x)))
        if function == "minimum":
            return b.convert("bitcast", b.op("or", first, second), x.element)
        any_nan = b.convert("sext", b.compare("uno", x, y), bits)
        return b.convert("bitcast", b.op("or", b.op("and", first, second), any_nan), x.element)

    def to_int32(self, x: Value) -> Value | None:
        """The instruction gives the least integer for whatever does not fit, so only the other two cases are mended."""
        b, is_single = self.b, x.element == "float"
        if self.target.vector_bytes != 32 or x.bytes < 32 or x.lanes.bit_count() > 1:
            return None
        top = literal(2.0**31 if is_single else 2.0**31 - 1, x.element)
        number = x if is_single else b.select(b.compare("olt", top, x), top, b.select(b.compare("ord", x, x), x, 0))
        name = f"llvm.x86.avx.cvtt.{'ps' if is_single else 'pd'}2dq.256"
        result = b.join([b.call(name, "i32", each.lanes, each) for each in b.split(number.in_order(None), 32)])
        if not is_single:
            return result.in_order(x.order)
        flipped = b.op("xor", result.in_order(x.order), b.convert("sext", b.compare("oge", x, top), "i32"))
        return b.op("and", flipped, b.convert("sext", b.compare("ord", x, x), "i32"))

    def saturate(self, value: Value, source: DType, dtype: DType) -> Value:
        width = self.target.vector_bytes
        if source.bits > 32 or value.bytes < 2 * width or (dtype is UINT16 and not self.target.has("sse4.1")):
            return super().saturate(value, source, dtype)
        if source is INT32 and dtype.bits == 8:
            return self.saturate(self.saturate(value, INT32, INT16), INT16, dtype)
        name = f"pack{'ss' if dtype.is_signed else 'us'}{'dw' if source is INT32 else 'wb'}"
        name = {64: f"avx512.{name}.512", 32: f"avx2.{name}"}.get(width, f"sse2.{name}.128")
        name = name.replace("sse2.packusdw.128", "sse41.packusdw")
        registers = self.b.split(value, width)
        packed = [
            self.b.call(f"llvm.x86.{name}", f"i{dtype.bits}", width // dtype.bytes, *pair)
            for pair in zip(registers[::2], registers[1::2], strict=True)
        ]
        # Each chunk of the result holds that chunk of one operand, then of the other.
        held = [
            _chunks(each, CHUNK_BYTES // source.bytes) for each in _chunks(self._lanes(value), width // source.bytes)
        ]
        pairs = (pair for a, b in zip(held[::2], held[1::2], strict=True) for pair in zip(a, b, strict=True))
        return _ordered(self.b.join(packed), [lane for pair in pairs for chunk in pair for lane in chunk])

    def pair(self, low: Value, high: Value, granule: int) -> Value:
        low, high = self.b.align(low, high)
        size, width = bytes_of(low.element), self.target.vector_bytes
        if low.bytes < width:
            return super().pair(low, high, granule)
        registers = zip(self.b.split(low, width), self.b.split(high, width), strict=True)
        unpacked = [self.b.unpack(a, b, granule, side) for a, b in registers for side in (0, 1)]
        # One instruction takes the lower half of every chunk, and another the upper.
        halves = [_chunks(each, CHUNK_BYTES // size // 2) for each in _chunks(self._lanes(low), width // size)]
        lanes = [lane for register in halves for side in (0, 1) for part in register[side::2] for lane in part]
        return _ordered(self.b.regroup(self.b.join(unpacked), f"i{16 * size}"), lanes)

    @staticmethod
    def _lanes(value: Value) -> Sequence[int]:
        return value.order or range(value.lanes)

    def dot(self, total: Value, data: Value, weights: Value, terms: int) -> Value:
        if not data.lanes or data.bytes < CHUNK_BYTES:
            return super().dot(total, data, weights, terms)
        starts_at_zero = total.text == "0"

        def one_register(data: Value, total: Value, weights: Value) -> Value:
            if total.element == "i16":
                name = {16: "ssse3.pmadd.ub.sw.128", 32: "avx2.pmadd.ub.sw", 64: "avx512.pmaddubs.w.512"}[data.bytes]
                return self.b.op(
                    "add", total, self._call(name, total, *(self.b.regroup(x, "i8") for x in (data, weights)))
                )
            if (self.target.has("avx512vnni") or self.target.has("avxvnni")) and not (terms == 2 and starts_at_zero):
                name = f"avx512.vpdp{'busd' if terms == 4 else 'wssd'}.{8 * data.bytes}"
                return self._call(name, total, total, data, weights)
            name = {16: "sse2.pmadd.wd", 32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"}[data.bytes]
            return self.b.op(
                "add", total, self._call(name, total, *(self.b.regroup(x, "i16") for x in (data, weights)))
            )

        return self.by_register(one_register, data, total, weights)
