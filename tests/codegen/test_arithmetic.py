"""Every operation, at the edges of every type, gives the interpreter's bits: in vectors and one at a time."""

import numpy as np
import pytest
from support.machines import TARGETS, check_kernel
from support.suites import quick_only

import aliquot as aq
from aliquot import te, tir
from aliquot.ir import ops

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float32", "float64"]
ALL = ["bool", *INTEGERS, *FLOATS]


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        near = [0, 1, 2, 3, 5, 6, 7, 10, 100, 2049, 65519, 65520, 2**24 + 1, 2**53 + 1, 2**62 + 2**38 + 1, high // 2]
        values = {low, low + 1, high - 1, high, *near, *(-each for each in near)}
        return np.array(sorted(each for each in values if low <= each <= high), dtype)
    powers = [2.0**bits + step for bits in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-0.5, 0)]
    halfway = [1 + 2.0**-11 + 2.0**-40, 2.0**-25, 3 * 2.0**-25, 65519.9]
    near = [0.0, 0.1, 0.5, 1.5, 2.5, 3.0, 1e-7, np.finfo(dtype).smallest_subnormal, np.finfo(dtype).max, np.inf]
    with np.errstate(over="ignore"):
        positive = np.array(powers + halfway + near, np.float64).astype(dtype)
    return np.concatenate([positive, -positive, np.array([np.nan], dtype)])


def operations(a, b, dtype):
    results = [a < b, a <= b, a == b, a != b, te.min(a, b), te.max(a, b), te.if_then_else(a < b, b, a)]
    results += [a.astype(other) for other in ALL if other != dtype]
    if dtype == "bool":
        return [*results, a & b, a | b, a ^ b, ~a]
    results += [a + b, a - b, a * b, a // b, a % b, -a, abs(a)]
    if dtype in INTEGERS:
        seven = te.const(7, dtype)
        clamped = [ops.clamp(a, te.const(0, dtype), te.const(np.iinfo(dtype).max & 255, dtype)).astype("uint8")]
        return [*results, *clamped, a & b, a | b, a ^ b, ~a, a << b, a >> b, a // seven, ops.round_div(a, b)]
    return [*results, a / b, te.floor(a), te.ceil(a), te.round(a), te.sqrt(a), ops.fma(a, b, a), te.exp(a)]


def program(dtype):
    n = te.var("n")
    a, b = te.placeholder([n], dtype, "a"), te.placeholder([n], dtype, "b")
    results = te.compute([n], lambda i: tuple(operations(a[i], b[i], dtype)), "results")
    values = edge_values(dtype)
    return te.create_prim_func([a, b, *results]), np.repeat(values, len(values)), np.tile(values, len(values))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", quick_only({2, 5, 10}, ALL))
def test_vectors_equal_the_interpreter(dtype, target):
    func, a, b = program(dtype)
    check_kernel(aq.build(func, target), func, a, b)


@pytest.mark.parametrize("dtype", ALL)
def test_scalars_equal_the_interpreter(dtype):
    func, a, b = program(dtype)
    check_kernel(aq.build(tir.Schedule(func)), func, a, b)


@pytest.mark.parametrize("target", TARGETS)
def test_narrowing_several_registers_keeps_the_lanes_in_order(target):
    def narrowed(value):
        limits = {dtype: np.iinfo(dtype) for dtype in INTEGERS[:4]}
        return tuple(ops.clamp(value, each.min, each.max).astype(dtype) for dtype, each in limits.items())

    x = te.placeholder([1000], "int32", "x")
    func = te.create_prim_func([x, *te.compute([1000], lambda i: narrowed(x[i]))])
    values = np.random.default_rng(0).normal(size=1000) * np.tile([100, 30000], 500)
    check_kernel(aq.build(func, target), func, values.astype("int32"))
