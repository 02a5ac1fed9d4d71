"""A user's own warp gets the rules for scattered reads, keeps the interpreter's bits, and stays inside its arrays."""

import numpy as np
import pytest
from support.avx512 import avx512_anywhere
from support.fenced_scratch import fenced_scratch
from support.fences import fenced
from support.machines import AVX512, TARGETS
from support.passes import check_every_step, steps_of
from support.sampling import sampler
from support.suites import quick_first
from support.tensors import assert_all_same, assert_same, noise

import aliquot as aq
from aliquot.ir.interpreter import interpret
from aliquot.ir.listing import listing

CASES = [
    ["uint8", "HWC", 3, 2, "fill", {}],
    ["float32", "CHW", 6, 2, "reflect", {"by_map": True}],
    ["uint8", "HW", 0, 1, "wrap", {}],
    ["uint8", "HWC", 3, 4, "clamp", {"as_sum": True}],
    ["uint8", "HWC", 4, 2, "fill", {"index_type": "int64"}],
    ["int8", "HWC", 2, 3, "clamp", {"by_map": True}],
    ["uint16", "HWC", 3, 2, "wrap", {}],
    ["float32", "HWC", 3, 2, "fill", {"as_sum": True}],
    ["float64", "HW", 0, 2, "clamp", {}],
    ["float16", "CHW", 3, 1, "fill", {}],
    ["bool", "HWC", 3, 1, "reflect", {}],
    ["int64", "HWC", 2, 1, "fill", {"by_map": True}],
]
MATRICES = [
    [[1, 0, 0], [0, 1, 0]],
    [[0.9, 0.3, -7.2], [-0.3, 0.9, 4.4]],
    [[-0.2, 0, 70], [0, -0.5, 21]],
    [[0, 1, 0.5], [0.11, 0, 0]],
    [[1e9, 0, -3e9], [0, -np.inf, np.nan]],
]


def arguments(case, size, new_size, matrix):
    dtype, layout, channels, _, _, options = case
    x = noise([{"H": size[0], "W": size[1], "C": channels}[letter] for letter in layout], dtype)
    if not options.get("by_map"):
        return x, np.float32(matrix)
    with np.errstate(all="ignore"):
        return x, np.float32(np.stack([*np.indices(new_size)[::-1], np.ones(new_size)], -1) @ np.transpose(matrix))


def check_between_fences(case, target):
    func = sampler(*case[:5], **case[5])
    with avx512_anywhere(), fenced_scratch("apart") as heap:
        kernel = aq.build(func, target)
        for size, (height, width) in [
            ((20, 67), (21, 70)),
            ((35, 33), (18, 300)),
            ((1, 1), (3, 17)),
            ((9, 16), (9, 5)),
        ]:
            for matrix in MATRICES:
                x, m = arguments(case, size, (height, width), matrix)
                for side, rows in (("start", 1), ("end", 1), ("end", -1)):
                    heap.prepare(side)
                    expected, out = interpret(func, x[::rows], m, OH=height, OW=width), fenced(x, side)[::rows]
                    assert_all_same(kernel(out, m, fenced(np.zeros_like(expected), side)), expected)


@pytest.mark.parametrize("case", quick_first(2, CASES), ids=str)
def test_on_this_cpu(case):
    check_between_fences(case, "native")


@pytest.mark.slow
@pytest.mark.parametrize("target", [TARGETS[0], AVX512[-1]])
@pytest.mark.parametrize("case", CASES[:4], ids=str)
def test_on_narrower_and_wider_vectors(case, target):
    check_between_fences(case, target)


@pytest.mark.parametrize("case", quick_first(1, CASES), ids=str)
def test_no_step_changes_a_value_and_the_inside_has_no_clamp(case):
    inputs = arguments(case, (7, 40), (2, 37), MATRICES[1])
    *_, lowered = check_every_step(sampler(*case[:5], **case[5]), "aarch64", *inputs, OH=2, OW=37).values()
    assert "prefetching(" in listing(lowered)


def test_numpys_spelling_gets_them_too():
    def rotated(x, cos, sin):
        i, j = (np.asarray(each, like=x) for each in np.ogrid[:30, :50])
        v, u = (np.floor(each).astype(np.int32) for each in (cos * i - sin * j, sin * i + cos * j))
        return (x[v.clip(0, 39), u.clip(0, 59)] / np.float32(255)).transpose(2, 0, 1)

    x, jitted = noise((40, 60, 3), "uint8"), aq.jit(rotated)
    assert_same(jitted(x, 0.8, -0.6), rotated(x, 0.8, -0.6))
    *_, lowered = steps_of(jitted.prim_func(x, 0.8, -0.6), "x86-64-v3", x, cos=0.8, sin=-0.6).values()
    assert "every(" in listing(lowered)
