"""The way from Python into a kernel: the shared entry, and each kernel's adapter to it."""

from __future__ import annotations

from aliquot.codegen.abi import argument_types, read_ll
from aliquot.ir.stmt import PrimFunc

ADAPTER = "aq.adapter"
"""`i32 (ptr words)`: calls the kernel with each argument read from the start of its own 64-bit word."""


def shared_entry() -> str:
    """The LLVM text of the entry and of the thread pool behind it."""
    return read_ll("pool") + read_ll("entry")


def emit_adapter(func: PrimFunc, name: str) -> str:
    types = argument_types(func)
    lines = [f"define i32 @{ADAPTER}(ptr %words) {{"]
    for position, type_ in enumerate(types):
        lines.append(f"  %at.{position} = getelementptr i64, ptr %words, i64 {position}")
        lines.append(f"  %argument.{position} = load {type_}, ptr %at.{position}")
    arguments = ", ".join(f"{type_} %argument.{position}" for position, type_ in enumerate(types))
    lines += [f"  %status = call i32 @{name}({arguments}) noinline", "  ret i32 %status", "}", ""]
    return "\n".join(lines)
