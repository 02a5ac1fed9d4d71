"""Which input each output reads, against Fractions."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
from support.machines import TARGETS
from support.resize_reference import PLAIN_MODES, ROUNDINGS, position
from support.suites import quick_first, quick_only

import aliquot as aq
from aliquot import te, topi
from aliquot.ir.evaluate import evaluate
from aliquot.ir.interpreter import interpret
from aliquot.ir.visit import blocks_in, loads_in

MODES = (*PLAIN_MODES, "tf_crop_and_resize")
ROI = (Fraction(1, 10), Fraction(6, 7))


def nearest(n, m, mode, rounding):
    x = te.placeholder([1, 1, n], "int32", "x")
    y = topi.image.resize1d(x, list(map(float, ROI)), [m], "NCW", "nearest_neighbor", mode, rounding)
    return te.create_prim_func([x, y])


def ramp(n):
    return np.arange(n, dtype=np.int32).reshape(1, 1, n)


def expected(points, mode):
    """For each rounding, the index at each (n, m, i)."""
    numerators, denominators = np.array([position(mode, *point, ROI).as_integer_ratio() for point in points]).T
    # A rounding sees only whether the floor is even, and whether the rest is 0, under a half, a half or over it.
    floors, rests = np.divmod(numerators, denominators)
    quarters = 4 * (floors % 2) + np.where(rests == 0, 0, 2 + np.sign(2 * rests - denominators))
    evens, last = floors - floors % 2, np.array(points)[:, 0] - 1
    tables = {name: np.array([to_int(Fraction(k, 4)) for k in range(8)]) for name, to_int in ROUNDINGS.items()}
    return {name: np.clip(evens + table[quarters], 0, last).tolist() for name, table in tables.items()}


@pytest.mark.parametrize("mode", quick_only({1}, MODES))
def test_symbolic_indices_are_exact_for_all_small_sizes_and_for_random_large_ones(mode):
    generator = random.Random(mode)
    points = [(n, m, i) for n, m in itertools.product(range(1, 65), repeat=2) for i in range(m)]
    for _ in range(1000):
        n, m = generator.randint(1, 100_000), generator.randint(1, 100_000)
        points += [(n, m, i) for i in (0, m // 2, m - 1, generator.randrange(m))]
    n, m = te.var("n"), te.var("m")
    for rounding, indices in expected(points, mode).items():
        (block,) = blocks_in(nearest(n, m, mode, rounding).body)
        (read,) = loads_in(*block.body.values)
        values = dict(zip((n, m, block.axes[2].var), np.array(points).T, strict=True))
        assert evaluate(read.indices[2], values).tolist() == indices, rounding


@pytest.mark.parametrize("mode", quick_first(1, MODES))
def test_constant_sizes_simplify_to_the_same_indices(mode):
    generator = random.Random(mode)
    pairs = [(1, 1), (1, 5), (5, 1), (7, 7), (8, 16), (16, 8), (6, 9), (9, 3), (3, 9), (5, 9)]
    pairs += [(generator.randint(1, 64), generator.randint(1, 64)) for _ in range(10)]
    for n, m in pairs:
        for rounding, indices in expected([(n, m, i) for i in range(m)], mode).items():
            assert interpret(nearest(n, m, mode, rounding), ramp(n)).ravel().tolist() == indices, (n, m, rounding)


@pytest.mark.parametrize("mode", MODES)
def test_compiled_indices_do_not_overflow(mode):
    outputs = [*range(0, 60_000, 97), 59_999]
    indices = expected([(40_000, 60_000, i) for i in outputs], mode)["round"]
    result = aq.build(nearest(te.var("n"), te.var("m"), mode, "round"))(ramp(40_000), m=60_000)
    assert result.ravel()[outputs].tolist() == indices


@pytest.mark.parametrize(
    ("n", "m", "mode", "rounding", "output", "reads"),
    [
        (275, 16775, "asymmetric", "floor", 16714, 274),
        (2, 200_000, "asymmetric", "floor", 99_999, 0),
        (29, 22, "asymmetric", "round", 11, 14),
        (256, 224, "half_pixel", "round_prefer_floor", 3, 3),
        (30, 9, "half_pixel", "round_prefer_ceil", 7, 25),
        (2, 4, "asymmetric", "round_prefer_ceil", 1, 1),
        (29, 43, "align_corners", "", 1, 1),
        (29, 43, "asymmetric", "", 1, 0),
    ],
)
def test_pixels_that_float_indices_get_wrong(n, m, mode, rounding, output, reads):
    assert aq.build(nearest(n, m, mode, rounding))(ramp(n))[0, 0, output] == reads


@pytest.mark.parametrize("target", TARGETS)
def test_the_pixel_does_not_depend_on_a_fused_multiply_add(target):
    assert aq.build(nearest(1920, 224, "asymmetric", "floor"), target)(ramp(1920))[0, 0, 119] == 1020


def test_upsampling_by_two_reads_half_the_index():
    x = te.placeholder([1, 128, 128, 128], "int8", "x")
    text = str(te.create_prim_func([x, topi.nn.upsampling(x, 2, 2)]))
    assert "tir.reads([x[i0_1, i1_1, i2_1 // 2, i3_1 // 2]])" in text
    assert not any(word in text for word in ("min(", "max(", "float32"))
