"""How many inputs a run of outputs spans, against the same count found by brute force."""

import itertools
import random

import numpy as np
import pytest
from support.properties import for_all
from support.suites import quick_first

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import FLOAT32, FLOAT64, INDEX, INT32, MAX_SIZE
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Buffer, Var
from aliquot.ir.ops import as_index, cast, ceil_div, clamp, minimum, rounded
from aliquot.ir.visit import substitute
from aliquot.resample.coordinates import ROUNDINGS, align_corners, asymmetric, half_pixel

N, M, L = (Var(name, INDEX, "size") for name in "nml")
OUTPUT = Var("output")
MODES = [asymmetric, half_pixel, align_corners]
SIZES = {
    "2x": (64, 128),
    "3x": (64, 192),
    "1.5x": (64, 96),
    "half": (64, 32),
    "1080 to 224": (1080, 224),
    "n to 2n": (N, 2 * N),
    "n to m": (N, M),
}
LENGTHS = [(1, 1), (1, 9), (9, 1), (2, 3), (7, 7), (29, 22), (50, 200), (200, 49), (300, 16), (1080, 224)]


class Tiles:
    """Output `tile*rows + row` reads `source(output, tap)`."""

    def __init__(self, source, m, rows, taps):
        self.m, self.rows, self.taps = as_index(m), rows, taps
        self.tile, self.row, self.tap = Var("tile"), Var("row"), Var("tap")
        self.index = source(self.tile * rows + self.row, self.tap)
        facts = Facts().within(self.tile, ceil_div(self.m, rows))
        over = {self.row: minimum(rows, self.m - self.tile * rows), self.tap: as_index(taps)}
        self.ends = facts.interval(self.index, over)
        self.capacity = facts.static_upper(self.ends.high - self.ends.low + 1)

    def measure(self, sizes, memory=None):
        """How far the ends lie outside what is read at the most, and the capacity beyond the longest span."""
        outputs = np.arange(evaluate(self.m, sizes))
        tiles = np.arange(outputs[-1] // self.rows + 1)
        places = {self.tile: outputs // self.rows, self.row: outputs % self.rows, self.tap: np.c_[: self.taps]}
        read = np.broadcast_to(evaluate(self.index, sizes | places, memory), (self.taps, len(outputs)))
        least = np.minimum.reduceat(read.min(0), tiles * self.rows)
        most = np.maximum.reduceat(read.max(0), tiles * self.rows)
        low, high = (evaluate(end, sizes | {self.tile: tiles}, memory) for end in (self.ends.low, self.ends.high))
        capacity = int(evaluate(self.capacity, sizes))
        assert np.all(low <= least) and np.all(most <= high) and np.all(high - low < capacity)
        return max((least - low).max(), (high - most).max()), capacity - (most - least + 1).max()


def resizing(mode, n, m, rounding="floor", first_tap=0):
    n, m = as_index(n), as_index(m)
    return lambda i, tap: clamp(mode(n, m).rounded(i, rounding) + tap + first_tap, 0, n - 1)


def window(mode, n, m, rows, taps):
    slope, denominator = (n - 1, max(m - 1, 1)) if mode is align_corners else (n, m)
    return -(-(rows - 1) * slope // denominator) + taps


@pytest.mark.parametrize("sizes", SIZES)
@pytest.mark.parametrize("mode", MODES)
def test_one_output_row_needs_as_many_rows_as_it_has_taps(mode, sizes):
    n, m = SIZES[sizes]
    for rounding, taps in [*((rounding, 1) for rounding in ROUNDINGS), ("floor", 2), ("floor", 4)]:
        assert int(Tiles(resizing(mode, n, m, rounding, -(taps // 4)), m, 1, taps).capacity) == taps


@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize("mode", MODES)
def test_the_capacity_of_a_tile_is_the_unclamped_window(mode, rounding):
    for rows, taps in ((2, 1), (8, 4)):
        tiles = Tiles(resizing(mode, N, M, rounding, -(taps // 4)), M, rows, taps)
        for n, m in LENGTHS:
            assert tiles.measure({N: n, M: m})[0] == 0
            assert evaluate(tiles.capacity, {N: n, M: m}) <= window(mode, n, m, rows, taps) + (rounding == "round")


@pytest.mark.parametrize("mode", MODES)
def test_with_constant_sizes_the_capacity_is_exact(mode):
    for (n, m), rounding in itertools.product(LENGTHS, ("floor", "round")):
        assert Tiles(resizing(mode, n, m, rounding), m, 4, 2).measure({}) == (0, 0)


def test_aligned_corners_step_further_than_the_ratio_of_the_lengths():
    assert evaluate(Tiles(resizing(align_corners, N, M), M, 2, 2).capacity, {N: 1080, M: 8}) == 157


def test_the_capacity_for_a_fixed_ratio_is_a_constant():
    assert [int(Tiles(resizing(mode, N, 2 * N), 2 * N, 8, 2).capacity) for mode in MODES] == [5, 6, 6]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(MODES, repeat=2)))
def test_a_chain_of_two_resizes(first, second):
    def source(i, tap):
        return resizing(first, N, L)(resizing(second, L, M)(i, tap // 2), tap % 2)

    tiles = Tiles(source, M, 4, 4)
    for n, middle, m in ((100, 50, 25), (30, 90, 200), (500, 61, 97), (40, 400, 39), (1, 5, 3), (9, 1, 4)):
        sizes = {N: n, L: middle, M: m}
        assert tiles.measure(sizes)[0] == 0
        assert evaluate(tiles.capacity, sizes) <= window(first, n, middle, window(second, middle, m, 4, 2), 2)


@pytest.mark.parametrize("slack", [as_index(1), 1 + N // 2**22])
def test_a_looked_up_index_is_bounded_by_its_clamp(slack):
    table = Buffer("table", (M,), INT32)

    def source(i, tap):
        exact = half_pixel(N, M).floor(i)
        return clamp(clamp(as_index(table[i]), exact - slack, exact + slack) + tap, 0, N - 1)

    noise = {table: np.random.default_rng(0).integers(-2000, 2000, 300, np.int32)}
    assert int(Tiles(source, M, 1, 2).capacity) == 2
    tiles = Tiles(source, M, 8, 2)
    for n, m in LENGTHS:
        tiles.measure({N: n, M: m}, noise)
        assert evaluate(tiles.capacity, {N: n, M: m}) == -(-7 * n // m) + 2 + 2


def test_a_constant_table_that_never_falls_is_bounded_by_its_ends():
    table = Buffer("table", (as_index(100),), INT32, data=(np.arange(100) ** 2 // 50).astype(np.int32))
    assert Tiles(lambda i, tap: as_index(table[i]) + tap, 100, 8, 3).measure({}) == (0, 0)


def float_source(n, scale, dtype="int32"):
    def source(i, tap):
        left = rounded("floor", (cast(i, FLOAT32) + 0.5) * scale - 0.5).astype(dtype)
        return as_index(clamp(left + tap, 0, as_index(n) - 1))

    return source


@pytest.mark.parametrize(("n", "m"), [(1920, 224), (275, 16775), (29, 22)])
def test_a_float_index_is_bounded_by_its_ends(n, m):
    assert Tiles(float_source(n, n / m), m, 8, 2).measure({}) == (0, 0)


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_float_index_with_symbolic_sizes_has_exact_ends_and_a_short_span(dtype):
    source = float_source(N, cast(N, FLOAT32) / cast(M, FLOAT32), dtype)
    assert evaluate(Tiles(source, M, 1, 2).capacity, {N: 1080, M: 224}) == 2
    tiles = Tiles(source, M, 8, 2)
    for n, m in [*LENGTHS, (2**24 - 3, 1000), (2**24 - 1, 2**18 + 1), (MAX_SIZE - 200, 50)]:
        assert tiles.measure({N: n, M: m})[0] == 0
    for n, m in LENGTHS:
        assert evaluate(tiles.capacity, {N: n, M: m}) <= window(half_pixel, n, m, 8, 2) + 2


def a_float_index(choices):
    dtype = choices.choice((FLOAT32, FLOAT32, FLOAT64))
    a, b = cast(N, dtype), cast(M, dtype)
    before, after = choices.choice((0, 0.5, -3.25)), choices.choice((0, -0.5, 1e-5, 1000.1))
    x = cast(OUTPUT, dtype) + before
    scaled = choices.choice((x * (a / b), x * a / b, x / (b / a), a - x * 0.37))
    index = as_index(rounded(choices.choice(("floor", "ceil", "round", "trunc")), scaled + after).astype("int32"))
    rng = random.Random(choices.below(100))
    return {"index": index, "large": [(rng.randint(2**20, 2**24), rng.randint(1, 50000)) for _ in range(5)]}


def check_capacity(index, large):
    tiles = Tiles(lambda i, tap: substitute(index, {OUTPUT: i}) + tap, M, 4, 2)
    for n, m in [*LENGTHS, *large]:
        tiles.measure({N: n, M: m})
        assert evaluate(tiles.capacity, {N: n, M: m}) <= 3 * max(n / m, 0.37) + 7 + (n + m) / 2**13


@pytest.mark.parametrize("seed", quick_first(1, range(2)))
def test_the_error_of_a_random_float_index_is_bounded(seed):
    for_all(a_float_index, check_capacity, seed=seed, examples=20)


def test_a_predicate_cuts_the_last_tile():
    tile, row = Var("tile"), Var("row")
    facts = Facts().within(tile, ceil_div(M, 8)).within(row, as_index(8)).assuming(8 * tile + row < M)
    ends = facts.interval((8 * tile + row) // 2, {row: as_index(8)})
    assert [int(evaluate(end, {tile: 1, M: 11})) for end in (ends.low, ends.high)] == [4, 5]


def test_an_index_taken_from_data_has_no_ends():
    i = Var("i")
    ends = Facts().interval(as_index(Buffer("x", (N,), INT32)[i]), {i: N})
    assert ends.low is None and ends.high is None
