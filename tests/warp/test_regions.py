"""A tile of an affine warp reads a box that moves with it, so `compute_at` works through the warp."""

import itertools
import math

import numpy as np
import pytest
from support.fenced_scratch import fenced_scratch
from support.suites import quick_first
from support.tensors import assert_same, noise
from support.warps import WILD, random_inverse, random_matrix

import aliquot as aq
from aliquot import te, tir
from aliquot.arith.facts import Facts
from aliquot.ir.dtype import FLOAT64
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Var
from aliquot.ir.interpreter import interpret
from aliquot.ir.ops import as_index
from aliquot.ir.stmt import Block
from aliquot.ir.visit import walk_statements

TILE, SIDE = 16, 96
COS, SIN = math.cos(0.4), math.sin(0.4)
TURN = np.array([[COS, SIN, -15], [-SIN, COS, 22]])


def in_tiles(warp, sides=(SIDE, SIDE), rows=2):
    """A function that warps a producer, and the schedule that computes that for each tile."""
    x, matrix = te.placeholder(sides, "float32", "x"), te.placeholder((rows, 3), "float64", "matrix")
    func = te.create_prim_func([x, matrix, warp(te.compute(sides, lambda i, j: x[i, j] * 3 + 1, "producer"), matrix)])
    sch = tir.Schedule(func)
    (down, row), (across, column) = (sch.split(loop, [None, TILE]) for loop in sch.get_loops("warp"))
    sch.reorder(down, across, row, column)
    sch.compute_at("producer", across)
    return func, sch


def by_hand(x, inverse):
    def pixel(i, j):
        u, v = (te.floor(inverse[n, 0] * j + inverse[n, 1] * i + inverse[n, 2]).astype("int32") for n in (0, 1))
        return te.if_then_else(te.all(v >= 0, v < x.shape[0], u >= -1, u < x.shape[1] - 1), x[v, u + 1], 0.0)

    return te.compute(x.shape, pixel, "warp")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "nearest", "border": "replicate"},
        {"method": "bicubic", "border": "reflect-101"},
        {"border": "wrap"},
        {"like": "opencv", "border": "reflect"},
        {"like": "pillow"},
        {"like": "torch"},
    ],
    ids=str,
)
def test_a_tile_computes_the_box_around_what_it_reads_although_the_matrix_comes_at_run_time(options):
    _, sch = in_tiles(lambda x, matrix: aq.warp(x, matrix, **options))
    region = next(
        each.region for each in walk_statements(sch.mod["main"].body) if isinstance(each, Block) and each.region
    )
    for span in region:
        (coefficients,), third_tile = span.count.buffers, dict.fromkeys(span.count.variables, 2)
        assert TILE < evaluate(span.count, third_tile, {coefficients: TURN}) <= TILE * (COS + SIN) + 4


def test_with_a_constant_matrix_and_sizes_the_buffer_shrinks_too():
    _, sch = in_tiles(lambda x, _: aq.warp(x, TURN))

    assert "[22, 22]" in str(aq.explain(sch))


def test_perspective_has_no_such_box_and_says_so():
    with pytest.warns(tir.LooseRegionWarning):
        in_tiles(aq.warp, rows=3)


@pytest.mark.parametrize("border", quick_first(1, ["reflect", "constant", "wrap"]))
def test_the_tiles_give_the_same_pixels(border):
    func, sch = in_tiles(lambda x, matrix: aq.warp(x, matrix, border=border), (te.var("h"), te.var("w")))
    rng, kernel = np.random.default_rng(0), aq.build(sch)
    for sides in [(1, 40), (40, 1), (17, 33), (70, 50)] * 3:
        x, matrix = noise(sides, "float32"), random_matrix(rng, sides, sides)
        assert_same(kernel(x, matrix), interpret(func, x, matrix))


def test_no_matrix_makes_a_tile_of_a_users_warp_miss_a_pixel():
    func, sch = in_tiles(by_hand, (40, 50))
    rng = np.random.default_rng(0)
    with fenced_scratch("apart"):
        kernel = aq.build(sch)
        for number in range(150):
            x = noise((40, 50), "float32", number)
            inverse = random_inverse(rng, x.shape, x.shape)
            inverse.flat[rng.integers(0, 6, number % 3)] = rng.choice([*WILD, 0, 1e308, -1e308, 1e307], number % 3)
            assert_same(kernel(x, inverse), interpret(func, x, inverse))


def test_the_ends_hold_where_a_step_overflows_in_a_part_of_the_tile():
    column, (a, b, c) = Var("column"), (Var(name, FLOAT64, "scalar") for name in "abc")
    place = as_index((a * column * b + c).astype("int32"))
    ends = Facts().interval(place, {column: as_index(TILE)})
    for numbers in itertools.product([0.0, 5.0, -5.0, 1e308, -1e308, math.inf, math.nan], repeat=3):
        given = dict(zip((a, b, c), numbers, strict=True))
        values = evaluate(place, given | {column: np.arange(TILE)})
        assert evaluate(ends.low, given) <= values.min() <= values.max() <= evaluate(ends.high, given), numbers
