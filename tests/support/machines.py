"""The targets that this CPU can run, and comparing what they compute with the interpreter."""

import numpy as np

import aliquot as aq
from aliquot.codegen.llvm_targets import resolve_target, why_not_runnable
from aliquot.ir.interpreter import interpret
from aliquot.target import Target

GENERIC = [name for name in ("x86-64", "x86-64-v3", "x86-64-v4") if not why_not_runnable(resolve_target(name))]
TARGETS = [*GENERIC, "native"]

_V4 = resolve_target("x86-64-v4")
ICE_LAKE = Target("x86_64", "icelake-server", _V4.features | {"avx512vbmi", "avx512vnni"})
"""For reading assembly on any machine."""


def assert_same_bits(actual, expected, case=""):
    """All NaNs count as equal, and the two zeros do not."""
    np.testing.assert_array_equal(actual, expected, strict=True, err_msg=str(case))
    if expected.dtype.kind == "f":
        signs = (np.signbit(each) & ~np.isnan(each) for each in (actual, expected))
        np.testing.assert_array_equal(*signs, err_msg=f"signs of {case}")


def as_list(result):
    return list(result) if isinstance(result, tuple | list) else [result]


def check_kernel(kernel, func, *inputs, **sizes):
    pairs = zip(as_list(kernel(*inputs, **sizes)), as_list(interpret(func, *inputs, **sizes)), strict=True)
    for number, (actual, expected) in enumerate(pairs):
        assert_same_bits(actual, expected, f"output {number} for {[each.shape for each in inputs]} {sizes}")


def check(func, target, *inputs, **sizes):
    check_kernel(aq.build(func, target), func, *inputs, **sizes)


def noise(shape, dtype, seed=0):
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    if np.dtype(dtype).kind == "b":
        return rng.random(shape) < 0.5
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
