"""The forms and the proofs that scheduling and lowering count on. That they are true is fuzzed elsewhere."""

import numpy as np
import pytest

from aliquot.arith.facts import Facts
from aliquot.arith.polynomial import linear_in, split_terms
from aliquot.ir.dtype import FLOAT32, INDEX, INT16, INT32, MAX_SIZE, UINT8
from aliquot.ir.expr import ONE, ZERO, Buffer, Reduce, Unary, Var
from aliquot.ir.ops import as_index, cast, ceil_div, clamp, const, maximum, minimum, round_div, select
from aliquot.resample.coordinates import align_corners, half_pixel

n, m = Var("n", INDEX, "size"), Var("m", INDEX, "size")
o, i, j, k, lane, unit = map(Var, ("o", "i", "j", "k", "lane", "unit"))
FACTS = Facts().within(o, n).within(i, m).within(j, n * m).within(k, as_index(4)).within(lane, as_index(16))
FACTS = FACTS.within(unit, ONE)

SAME = [
    ((o + i) * (o - i) + i * i, o * o),
    (j // m * m + j % m, j),
    (j // 3 * 3 * n + j % 3 * n + k, j * n + k),
    (j // 6 // 5 * 30 + j // 6 % 5 * 6 + j % 6, j),
    ((j // m // n * n + j // m % n) * m + j % m, j),
    ((o * 16 + lane) // 3 * 3 + (o * 16 + lane) % 3, o * 16 + lane),
    ((o * m + i) // m, o),
    ((o * m + i) % m, i),
    ((o * (m + 2) + i) // (m + 2), o),
    ((o * 16 + lane) // 2, o * 8 + lane // 2),
    ((o * 16 + lane) // 32, o // 2),
    ((o * 16 + lane) % 32, o % 2 * 16 + lane),
    (i * n // (2 * n), i // 2),
    (((2 * i + 1) * n - 2 * n) // (4 * n), (i + 1) // 2 - 1),
    (j // 2 // 3, j // 6),
    (i >> 2, i // 4),
    (round_div(i * n, n), i),
    (round_div(2 * i, 6), (i + 1) // 3),
    (clamp(i * n // m, 0, n - 1), i * n // m),
    (clamp(align_corners(n, m).rounded(i, "round"), 0, n - 1), align_corners(n, m).rounded(i, "round")),
    (minimum(minimum(i + 2, n), i + 1), minimum(i + 1, n)),
    (select(i < m, o, j), o),
    (as_index(cast(k, INT32) * 3 - 1), k * 3 - 1),
    (as_index(minimum(cast(i, INT32), cast(m, INT32))), i),
]


@pytest.mark.parametrize(("expr", "simple"), SAME, ids=lambda each: str(each))
def test_equal_indices_become_one_node(expr, simple):
    assert FACTS.simplify(expr) is FACTS.simplify(simple)
    assert FACTS.simplify(expr).depth <= simple.depth + 1


@pytest.mark.parametrize(
    "expr", [unit, minimum(i + 1, m - 1), as_index(cast(j, INT32)), as_index(cast(i, INT32) + 2), i // (n - 1)], ids=str
)
def test_what_may_matter_stays(expr):
    assert FACTS.simplify(expr) is expr


def test_a_copied_axis_needs_no_division():
    assert Facts().assuming(n.equal(m)).within(i, m).simplify(half_pixel(n, m).floor(i)) is i
    assert Facts().assuming(m.equal(n)).within(i, m).simplify(half_pixel(n, m).floor(i)) is i


def test_the_arms_of_a_select_keep_their_clamps():
    x = Buffer("x", (m,), FLOAT32)
    guarded = select(i > 0, x[maximum(i - 1, 0)], 0)
    assert FACTS.simplify(guarded) is guarded


def test_data_keeps_its_shape_but_loses_idle_clamps():
    x, w = Buffer("x", (m,), UINT8), Buffer("w", (m,), INT16, value_range=(0, 64))
    product = cast(x[i], INT32) * cast(w[i], INT32)
    assert FACTS.simplify(clamp((product + product + 64) >> 7, 0, 255)) is (product + product + 64) >> 7
    assert FACTS.simplify(clamp(product >> 5, 0, 255)) is minimum(product >> 5, 255)
    assert FACTS.simplify(const(0.5, FLOAT32) * 3) is const(1.5, FLOAT32)


def test_the_range_of_a_sum_follows_from_its_terms():
    w = Buffer("w", (as_index(3),), INT32, data=np.array([-2, 9, 5], np.int32))
    total = Var("total", INT32)
    assert FACTS.range(Reduce((k,), (as_index(3),), (total,), (const(1, INT32),), (total + w[k],), 0)) == (-5, 28)


def test_a_variable_that_is_bound_again_loses_what_was_known_of_it():
    total = Var("total")
    fold = Reduce((k,), (n,), (total,), (ZERO,), (minimum(k, 3) + total,), 0)
    assert FACTS.assuming(k < 2).simplify(fold) is fold
    assert not Facts().within(k, as_index(4)).within(lane, k).within(k, n).proves(lane < k)


TRUTHS = [
    j // m < n,
    half_pixel(n, m).nearest(i) < n,
    half_pixel(n, m).floor(i) <= half_pixel(n, m).floor(i + 1),
    clamp(half_pixel(n, m).floor(i), 0, n - 1) <= clamp(half_pixel(n, m).floor(i + k) + 1, 0, n - 1),
    align_corners(n, m).rounded(i, "ceil") < n,
    clamp(j, 0, n - minimum(n, m)) + minimum(i, minimum(n, m) - 1) < n,
    ceil_div(m, 16) * 16 >= m,
    i & Unary("next_power_of_two", n) - 1 < Unary("next_power_of_two", n),
    select(i < 3, i, 2) < 3,
    (i < 5) | (i > 3),
    (2 * i).not_equal(2 * o + 1),
]


@pytest.mark.parametrize("condition", TRUTHS, ids=str)
def test_proofs(condition):
    assert FACTS.proves(condition)


def test_a_condition_on_sizes_proves_a_short_window():
    taps = half_pixel(n, m).most_taps(4, antialias=True)
    assert not FACTS.proves(taps <= 8)
    assert FACTS.assuming(n <= 2 * m).range(taps) == (4, 8)
    assert FACTS.assuming(taps <= 8).proves(n <= 2 * m)
    assert FACTS.assuming(taps <= 8).proves(half_pixel(n, m).floor(i + 16) - half_pixel(n, m).floor(i) <= 32)


def test_a_source_index_fits_32_bits_though_its_numerator_does_not():
    assert FACTS.range(i * n)[1] == (MAX_SIZE - 1) * MAX_SIZE
    assert FACTS.range(i * n // m)[1] <= MAX_SIZE


def test_a_loop_that_runs_is_not_empty():
    facts = Facts().within(i, m - 2)
    assert facts.proves(j % (m - 2) < m - 2)
    assert not Facts().proves(j % (m - 2) < m - 2)


def test_a_divisor_recombines_once_a_size_in_it_is_known():
    assert FACTS.assuming(m.equal(4)).simplify(j // (n // m * m + n % m)) is j // n


def test_terms_are_taken_apart():
    coefficient, rest = linear_in((o * m + i) * 3 + o, o)
    assert coefficient is m * 3 + 1 and rest is i * 3
    assert linear_in(o * o, o) is None and linear_in(o + o // 2, o) is None
    using, others = split_terms((o + lane // 2) * m + 1, {lane})
    assert using is lane // 2 * m and others is o * m + 1


def test_a_rounded_quotient_folds_once_its_divisor_is_known():
    size = Var("size", kind="size")
    assert int(Facts().assuming(size.equal(2)).simplify(round_div(-7, size))) == -4
