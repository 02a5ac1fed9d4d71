"""Each of the scheduler's strategies gives the interpreter's bits and stays inside its arrays, on every x86 target."""

import numpy as np
import pytest
from support.avx512 import avx512_anywhere
from support.fenced_scratch import fenced_scratch
from support.fences import fenced
from support.machines import AVX512, TARGETS
from support.other_choices import other_choices
from support.passes import check_every_step
from support.strategies import STRATEGIES
from support.suites import quick_only
from support.tensors import as_list, assert_all_same, noise

import aliquot as aq
from aliquot.ir.interpreter import interpret

ALL_TARGETS = [*TARGETS[:2], *AVX512[1:]]
SHAPES = [(37, width) for width in (17, 31, 32, 33, 63, 65, 130, 517)] + [(17, 200), (64, 64), (130, 45)]
LONG_SHAPES = [(65, 65), (70, 79), (129, 80), (66, 517)]
"""A float sum that was traced for over 64 terms takes no fewer."""


def image_for(func, h, w):
    param = func.params[0]
    return noise((h, w, *map(int, param.shape[2:])), param.dtype.numpy, w)


def check_between_fences(kernel, func, heap, x):
    expected = as_list(interpret(func, x))
    for side in ("start", "end"):
        heap.prepare(side)
        assert_all_same(kernel(fenced(x, side), *(fenced(np.zeros_like(each), side) for each in expected)), expected)


@pytest.mark.slow
@pytest.mark.parametrize("target", ALL_TARGETS)
@pytest.mark.parametrize("name", STRATEGIES)
def test_at_any_size(name, target):
    func = STRATEGIES[name](None, None)
    with avx512_anywhere(), fenced_scratch("apart") as heap:
        kernel = aq.build(func, target)
        for shape in LONG_SHAPES if name == "float reductions" else SHAPES:
            check_between_fences(kernel, func, heap, image_for(func, *shape))


@pytest.mark.parametrize("name", quick_only({0, 4, 6}, STRATEGIES))
def test_other_candidates_at_constant_sizes(name):
    seed = list(STRATEGIES).index(name)
    func = STRATEGIES[name](45, 203)
    with avx512_anywhere(), other_choices(seed), fenced_scratch("apart") as heap:
        check_between_fences(
            aq.build(func, ["native", *AVX512][seed % (len(AVX512) + 1)]), func, heap, image_for(func, 45, 203)
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", STRATEGIES)
def test_no_step_for_arm_reads_outside(name):
    func = STRATEGIES[name](18, 37)
    check_every_step(func, "aarch64", image_for(func, 18, 37))
