"""No coordinate, however wild, reads outside an array. tests/peers has the same for grids and boxes."""

import itertools

import numpy as np
import pytest
from fuzz.cases import KINDS
from support.fences import fenced
from support.suites import quick_every, quick_first
from support.tensors import assert_same, noise
from support.warps import WILD, interpreting, random_inverse, wild_inverse

from aliquot.compat import cv2
from aliquot.frontend.warp.arrays import plan_for

WARPS = [
    (None, "bilinear", "constant", "uint8", 3, False),
    (None, "bicubic", "reflect-101", "float32", 1, True),
    ("opencv", "bilinear", "wrap", "uint8", 4, True),
    ("opencv", "bilinear", "constant", "uint8", 3, False),
    ("pillow", "nearest", "constant", "uint8", 3, False),
    ("pillow", "bilinear", "constant", "uint8", 1, True),
    ("torch", "bilinear", "reflect", "float32", 3, False),
    (None, "nearest", "replicate", "uint16", 1, True),
]


@pytest.mark.parametrize(("like", "method", "border", "dtype", "channels", "perspective"), quick_every(4, WARPS))
def test_a_wild_matrix_gives_what_the_interpreter_gives(like, method, border, dtype, channels, perspective):
    rng = np.random.default_rng(0)
    for number, width in enumerate([1, 2, 7, 8, 9, 31, 33, 70] * 2):
        x, size = noise((1 + number % 5, width, channels), dtype, number), (3, 71 - width)
        tame = random_inverse(rng, x.shape[:2], size, perspective=perspective)
        inverse = (wild_inverse(rng, perspective=perspective) if number % 3 else tame).tolist()
        with interpreting():
            expected = plan_for(x, size, method, like, border, 0, None).run(x, inverse)
        for side in ("start", "end"):
            out = fenced(np.zeros_like(expected), side)
            assert_same(plan_for(x, size, method, like, border, 0, None).run(fenced(x, side), inverse, out), expected)


@pytest.mark.parametrize(
    ("flag", "border"),
    quick_first(
        1, [(cv2.INTER_LINEAR, cv2.BORDER_REFLECT), (cv2.INTER_CUBIC, 0), (cv2.INTER_NEAREST, cv2.BORDER_WRAP)]
    ),
)
def test_a_wild_map_gives_what_the_interpreter_gives(flag, border):
    x, points = noise((5, 7, 3), "uint8"), np.float32(list(itertools.product([*WILD, 0, 3.5, 4, 6], repeat=2)))
    with interpreting():
        expected = cv2.remap(x, points[None], None, flag, borderMode=border)
    for side in ("start", "end"):
        assert_same(cv2.remap(fenced(x, side), fenced(points[None], side), None, flag, borderMode=border), expected)


@pytest.mark.parametrize("seed", quick_first(1, range(6)))
def test_a_case_of_the_fuzzer(seed):
    KINDS["warp"](seed)
