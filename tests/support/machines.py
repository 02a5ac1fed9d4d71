"""The targets to test, and comparing what they compute with the interpreter."""

import pytest
from support.tensors import assert_all_same

import aliquot as aq
from aliquot.codegen.llvm_targets import resolve_target, why_not_runnable
from aliquot.ir.interpreter import interpret
from aliquot.target import Target


def skipped_unless_runnable(name):
    reason = why_not_runnable(resolve_target(name))
    return pytest.param(name, marks=[pytest.mark.skip(reason=f"cannot run {name}: {reason}")] if reason else [])


_NAMES = ["x86-64", "x86-64-v3", "x86-64-v4", "native"]
TARGETS = [skipped_unless_runnable(name) for name in _NAMES]
"""For `parametrize`. A test must not loop over targets, or the report would not show those that it left out."""
RUNNABLE = [name for name in _NAMES if not why_not_runnable(resolve_target(name))]
"""Plain names, for the fuzzer to pick from."""

AVX512 = ["x86-64-v4", "icelake-server"] if "x86-64" in RUNNABLE else []
"""With `avx512_anywhere`, any x86 CPU runs these."""

_V4 = resolve_target("x86-64-v4")
ICE_LAKE = Target("x86_64", "icelake-server", _V4.features | {"avx512vbmi", "avx512vnni"})
"""For reading assembly on any machine."""


def check_kernel(kernel, func, *inputs, **sizes):
    assert_all_same(kernel(*inputs, **sizes), interpret(func, *inputs, **sizes))


def check(func, target, *inputs, **sizes):
    check_kernel(aq.build(func, target), func, *inputs, **sizes)
