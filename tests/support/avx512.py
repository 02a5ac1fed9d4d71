"""Running code for AVX-512 on any x86 CPU. LLVM cuts up wide vectors, and the intrinsics are written out here."""

import contextlib
import re
from unittest import mock

from aliquot.codegen import llvm
from aliquot.codegen.llvm_targets import host_target, why_not_runnable
from aliquot.runtime import kernel

_DECLARATION = re.compile(r"^declare <(\d+) x i(\d+)> @llvm\.x86\.([\w.]+)\((.*)\).*$", re.MULTILINE)


def _is_emulated(target):
    return target.vector_bytes == 64 and host_target().architecture == "x86_64" and why_not_runnable(target)


@contextlib.contextmanager
def avx512_anywhere():
    """Meanwhile, a kernel for an AVX-512 target that this CPU cannot run does the same with what it has."""
    compile_object = llvm.compile_object

    def compile_for_host(text, target):
        if not _is_emulated(target):
            return compile_object(text, target)
        text = _DECLARATION.sub(_definition, text).replace("@llvm.x86.", "@emulated.")
        return compile_object(re.sub(r'call (<[^>]*>) asm "", "[^"]*"\((.*)\)', r"freeze \2", text), host_target())

    with (
        mock.patch.object(llvm, "compile_object", compile_for_host),
        mock.patch.object(
            kernel, "why_not_runnable", lambda each: None if _is_emulated(each) else why_not_runnable(each)
        ),
    ):
        yield


class _Lane:
    """The instructions for one lane, `%i`, of a result. Every number is an i64, and the operands are in memory."""

    def __init__(self):
        self.lines = []

    def emit(self, text):
        self.lines.append(f"%t{len(self.lines)} = {text}")
        return f"%t{len(self.lines) - 1}"

    def op(self, name, a, b):
        return self.emit(f"{name} i64 {a}, {b}")

    def choose(self, test, a, b, if_true, if_false):
        return self.emit(f"select i1 {self.emit(f'icmp {test} i64 {a}, {b}')}, i64 {if_true}, i64 {if_false}")

    def read(self, operand, bits, index, extension="sext"):
        pointer = self.emit(f"getelementptr i{bits}, ptr %m{operand}, i64 {index}")
        return self.emit(f"{extension} i{bits} {self.emit(f'load i{bits}, ptr {pointer}')} to i64")

    def saturated(self, value, bits, is_signed=True):
        low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if is_signed else (0, (1 << bits) - 1)
        return self.choose("slt", value, low, low, self.choose("sgt", value, high, high, value))

    def products(self, first, bits, terms):
        """Bytes of the first factor are unsigned."""
        total = 0
        for term in range(terms):
            index = self.op("add", self.op("mul", "%i", terms), term)
            a, b = self.read(first, bits, index, "zext" if bits == 8 else "sext"), self.read(first + 1, bits, index)
            total = self.op("add", total, self.op("mul", a, b))
        return total

    def value(self, name, lanes, bits):
        """As in Intel's manual."""
        if "permvar" in name or "permd" in name:
            return self.read(0, bits, self.op("and", self.read(1, bits, "%i"), lanes - 1))
        if "vpermi2var" in name:
            pick = self.read(1, bits, "%i")
            first, second = (self.read(operand, bits, self.op("and", pick, lanes - 1)) for operand in (0, 2))
            return self.choose("eq", self.op("and", pick, lanes), 0, first, second)
        if "pshuf.b" in name:
            pick = self.read(1, 8, "%i")
            place = self.op("add", self.op("and", "%i", -16), self.op("and", pick, 15))
            return self.choose("slt", pick, 0, 0, self.read(0, 8, place))
        if "pack" in name:
            half = 64 // bits
            chunk = self.op("mul", self.op("udiv", "%i", 2 * half), half)
            place = self.op("add", chunk, self.op("and", "%i", half - 1))
            source = self.choose("eq", self.op("and", "%i", half), 0, *(self.read(n, 2 * bits, place) for n in (0, 1)))
            return self.saturated(source, bits, "packss" in name)
        if "vpdp" in name:
            terms = 4 if "busd" in name else 2
            return self.op("add", self.read(0, 32, "%i"), self.products(1, 32 // terms, terms))
        assert "pmadd" in name, f"no emulation of {name}"
        return self.saturated(self.products(0, 8, 2), 16) if bits == 16 else self.products(0, 16, 2)


def _definition(match):
    lanes, bits, name, types = int(match[1]), int(match[2]), match[3], match[4].split(", ")
    lane, result = _Lane(), f"<{lanes} x i{bits}>"
    value = lane.value(name, lanes, bits)
    arguments = ", ".join(f"{each} %a{number}" for number, each in enumerate(types))
    spills = (
        f"%m{number} = alloca {each}\nstore {each} %a{number}, ptr %m{number}" for number, each in enumerate(types)
    )
    return "\n".join(
        [
            f"define internal {result} @emulated.{name}({arguments}) noinline {{",
            f"entry:\n%out = alloca {result}",
            *spills,
            "br label %lane\nlane:\n%i = phi i64 [0, %entry], [%next, %lane]",
            *lane.lines,
            f"%value = trunc i64 {value} to i{bits}\n%place = getelementptr i{bits}, ptr %out, i64 %i",
            f"store i{bits} %value, ptr %place\n%next = add i64 %i, 1\n%more = icmp ult i64 %next, {lanes}",
            f"br i1 %more, label %lane, label %done\ndone:\n%all = load {result}, ptr %out\nret {result} %all\n}}",
        ]
    )
