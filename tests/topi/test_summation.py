"""The rule for long float sums: its accuracy, and that nothing but the shape decides the bits."""

import math

import numpy as np
import onnx
import pytest
from support.tensors import applied, assert_same, compiled, interpreted, like, noise

import aliquot as aq
from aliquot import te, topi
from aliquot.ir.combiners import merge
from aliquot.ir.evaluate import evaluate_all
from aliquot.ir.expr import Var
from aliquot.ir.interpreter import interpret
from aliquot.ir.ops import as_index
from aliquot.ir.regrouping import Regrouping
from aliquot.topi.summation import sum_along

EPS = np.finfo(np.float32).eps
SUMS = [
    ((64,), [0]),
    ((65,), [0]),
    ((3, 1000), [1]),
    ((200, 17), [0]),
    ((37, 70, 3), [0, 1]),
    ((2, 14, 14), [1, 2]),
    ((33, 2, 21), [0, 2]),
    ((40, 2, 3), [0, 2]),
    ((18, 30, 3), [0, 1, 2]),
]


def summed(x, dims, dtype=None):
    return sum_along(x.buffer.shape, dims, x, lambda total: total.astype(dtype or x.dtype), "total")


def model_of(signature, body):
    return aq.onnx.load(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 17]> g {signature} {{ {body} }}'))


@pytest.mark.parametrize(("shape", "dims"), [*SUMS, ((16 * 1024 * 2 + 21,), [0])])
def test_each_term_is_added_once(shape, dims):
    x = noise(shape, "uint16").astype(np.float64)
    assert_same(applied(lambda x: summed(x, dims), x), x.sum(tuple(dims)))


@pytest.mark.parametrize(
    ("shape", "dims"), [*SUMS[:4], *(pytest.param(*each, marks=pytest.mark.slow) for each in SUMS[4:])]
)
def test_symbolic_sizes_jit_and_onnx_give_the_same_bits(shape, dims):
    x = noise(shape, "float64") * 10.0 ** noise(shape, "int8", 1).clip(-8, 8)
    expected = applied(lambda x: summed(x, dims), x)
    symbolic = te.placeholder([te.var(f"n{dim}") for dim in range(x.ndim)], "float64")
    assert_same(compiled([symbolic, summed(symbolic, dims)], x), expected)
    assert_same(interpret(aq.jit(lambda x: x.sum(tuple(dims))).prim_func(x), x), expected)
    inputs, outputs = (",".join(f"n{dim}" for dim in range(rank)) for rank in (x.ndim, expected.ndim))
    axes = f"axes = Constant<value_ints = {dims}>()"
    model = model_of(
        f"(double[{inputs}] x) => (double{f'[{outputs}]' * bool(outputs)} y)",
        f"{axes} y = ReduceSum<keepdims = 0>(x, axes)",
    )
    assert_same(interpret(model.prim_func(), x), expected)


def test_onnx_sums_a_large_plane_as_accurately_as_jit():
    mean = model_of("(float[h, w] x) => (float[1, 1] y)", "y = ReduceMean(x)")
    for shape, value in (((4096, 4096), 0.1), ((2160, 3840), 200)):
        assert mean(np.full(shape, value, np.float32))[0].item() == np.float32(value)
    assert model_of("(float[n] x) => (float[1] y)", "y = ReduceSum(x)")(np.ones(2**25, np.float32))[0].item() == 2**25


@pytest.mark.slow
def test_instance_normalization_of_a_large_plane_far_from_zero():
    x, signature = (
        noise((1, 1, 1080, 1920)) + 200,
        "(float[1, 1, h, w] x, float[1] s, float[1] b) => (float[1, 1, h, w] y)",
    )
    (actual,) = model_of(signature, "y = InstanceNormalization(x, s, b)")(x, np.float32([1]), np.float32([0]))
    wide = x.astype(np.float64)
    np.testing.assert_allclose(actual, (wide - wide.mean()) / np.sqrt(wide.var() + 1e-5), atol=2e-5)


@pytest.mark.parametrize("depth", [1, 64, 65, pytest.param(5000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("columns", [(), (3,)])
def test_a_product_keeps_the_bound_and_its_bits(depth, columns):
    a, b = np.full((2, depth), 0.1, np.float32), abs(noise((depth, *columns))) + 1
    actual, exact = applied(topi.matmul, a, b), a.astype(np.float64) @ b
    assert (abs(actual - exact) <= 32 * EPS * exact).all()
    k = te.var("k")
    x, y = te.placeholder((2, k)), te.placeholder((k, *columns))
    assert_same(compiled([x, y, topi.matmul(x, y)], a, b), actual)
    assert_same(interpret(aq.jit(np.matmul).prim_func(a, b), a, b), actual)


@pytest.mark.parametrize("reducer", ["argmax", "last", "min", "sum"])
@pytest.mark.parametrize(("shape", "run_axes"), [((4,), 1), ((5, 27), 1), ((7, 3, 3), 2)])
def test_regrouping_keeps_an_exact_reduction(reducer, shape, run_axes):
    x = like(values := noise(shape, "int32") % 3)
    result = topi.argmax(x, select_last_index=True) if reducer == "last" else getattr(topi, reducer)(x)
    (value,) = result.buffer.stage.values
    fold = value if reducer in ("min", "sum") else value.a.a
    regrouping = Regrouping(fold, run_axes, lanes=4, rounds=2, rows=3)
    parts = te.compute(regrouping.shape, regrouping.part, "parts")
    parts = parts if isinstance(parts, tuple) else (parts,)
    merged = te.compute((), lambda: regrouping.merged(lambda *at: [each[at] for each in parts])[0])
    last = values.size - 1 - values.ravel()[::-1].argmax()
    assert interpreted([x, merged], values) == (last if reducer == "last" else getattr(values, reducer)())


def test_merging_two_positions_takes_nan_first_and_breaks_ties_by_position():
    left, right = ([Var("at", as_index(0).dtype), Var("value", like(noise(1)).dtype)] for _ in range(2))
    for first, second, expected in ((1.0, math.nan, 2), (math.nan, 1.0, 7), (math.nan, math.nan, 2), (3.0, 3.0, 2)):
        values = dict(zip((*left, *right), (7, first, 2, second), strict=True))
        assert evaluate_all(merge(("first", "max"), left, right), values)[0] == expected


def test_a_convolution_has_the_same_bits_whether_or_not_the_size_of_its_filter_is_known():
    x, w = noise((1, 4, 12, 12), "float32"), noise((2, 4, 9, 9), "float32")
    known, unknown = (
        model_of(f"(float[1, 4, 12, 12] x, float[{shape}] w) => (float[1, m, h, v] y)", "y = Conv(x, w)")
        for shape in ("2, 4, 9, 9", "a, b, c, d")
    )
    assert np.array_equal(unknown.kernel()(x, w), known(x, w)[0])


def test_an_integer_total_that_meets_a_function_of_each_term_may_be_reordered():
    x = te.placeholder((5, 7), "int32", "x")
    i, j = te.reduce_axis((0, 5), "i"), te.reduce_axis((0, 7), "j")
    squares = te.comm_reducer(lambda total, term: total + term * term, lambda dtype: te.const(0, dtype))
    sch = aq.tir.Schedule(te.create_prim_func([x, te.compute((), lambda: squares(x[i, j], axis=[i, j]), "y")]))
    sch.reorder(*sch.get_loops(sch.get_block("y"))[::-1])
    values = np.arange(35, dtype=np.int32).reshape(5, 7)
    assert aq.build(sch)(values) == (values**2).sum()
