"""The targets that this CPU can run, and comparing what they compute with the interpreter."""

from support.tensors import assert_all_same

import aliquot as aq
from aliquot.codegen.llvm_targets import resolve_target, why_not_runnable
from aliquot.ir.interpreter import interpret
from aliquot.target import Target

GENERIC = [name for name in ("x86-64", "x86-64-v3", "x86-64-v4") if not why_not_runnable(resolve_target(name))]
TARGETS = [*GENERIC, "native"]

_V4 = resolve_target("x86-64-v4")
ICE_LAKE = Target("x86_64", "icelake-server", _V4.features | {"avx512vbmi", "avx512vnni"})
"""For reading assembly on any machine."""


def check_kernel(kernel, func, *inputs, **sizes):
    assert_all_same(kernel(*inputs, **sizes), interpret(func, *inputs, **sizes))


def check(func, target, *inputs, **sizes):
    check_kernel(aq.build(func, target), func, *inputs, **sizes)
