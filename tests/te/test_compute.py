"""Tensors, reductions and functions, against NumPy."""

import numpy as np
import pytest
from support.tensors import assert_same, compiled, interpreted, like, noise

import aliquot as aq
from aliquot import te
from aliquot.ir.visit import blocks_in
from aliquot.te.tensor import constant


def test_a_matrix_product_is_one_block_with_a_reducing_axis():
    n, m, depth = te.var("n"), te.var("m"), te.var("depth")
    a, b = te.placeholder((n, depth), "int32", "a"), te.placeholder((depth, m), "int32", "b")
    k = te.reduce_axis((0, depth), "k")
    tensors = [a, b, te.compute((n, m), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), "c")]
    (block,) = blocks_in(te.create_prim_func(tensors).body)
    assert [axis.reduces for axis in block.axes] == [False, False, True]
    x, y = noise((5, 7), "int32"), noise((7, 37), "int32")
    assert_same(compiled(tensors, x, y), x @ y)


def test_a_reduction_may_stand_inside_an_expression_and_depend_on_the_position():
    data = noise(20, "int32")
    x = like(data)

    def earlier(i):
        k = te.reduce_axis((2, i))
        return 3 * te.sum(x[k], axis=k, where=k % 2 == 0, init=1)

    expected = [3 * (1 + data[2:i:2].sum(dtype=np.int64)) for i in range(20)]
    assert_same(compiled([x, te.compute(20, earlier)], data), np.array(expected).astype(np.int32))


def test_an_axis_as_second_argument_reduces_only_a_value_that_uses_it():
    x, k = te.placeholder((3,), "int32"), te.reduce_axis((0, 5))
    assert interpreted([x, te.compute((), lambda: te.sum(x[te.min(2, k)], k))], np.int32([1, 10, 100])) == 311


def test_an_empty_reduction_gives_its_identity():
    x, k = te.placeholder((4,), "float32"), te.reduce_axis((0, te.var("count")))
    tensors = [x, te.compute((), lambda: te.max(x[k], axis=k))]
    data = np.float32([1, 2, 9, 3])
    assert [compiled(tensors, data, count=count) for count in (-1, 0, 2)] == [-np.inf, -np.inf, 2]


def test_a_reducer_of_tuples_has_several_outputs():
    def first_least(best, new):
        return tuple(te.if_then_else(new[1] < best[1], a, b) for a, b in zip(new, best, strict=True))

    argmin = te.comm_reducer(first_least, lambda index, value: (te.const(-1, index), te.max_value(value)))
    data, k = noise((37, 9)), te.reduce_axis((0, 9))
    x = like(data)
    where, least = te.compute((37,), lambda i: argmin((k, x[i, k]), axis=k))
    positions, values = compiled([x, where, least], data)
    assert_same(positions, data.argmin(1).astype(np.int32))
    assert_same(values, data.min(1))
    assert_same(compiled([x, where], data), positions)


def test_outputs_may_feed_each_other_and_stand_anywhere_in_the_list():
    data = noise(50, "int16")
    x = like(data)
    doubled = te.compute(50, lambda i: x[i] + x[i])
    mirrored = te.compute(50, lambda i: doubled[49 - i])
    backwards, forwards = compiled([mirrored, x, doubled], data)
    assert_same(forwards, data + data)
    assert_same(backwards, forwards[::-1])


def test_a_var_in_no_shape_is_a_scalar_of_any_value():
    data, shift, gain = noise(40), te.var("shift"), te.var("gain", "float32")
    x = like(data)
    tensors = [x, shift, te.compute(40, lambda i: x[(i + shift) % 40] * gain)]
    for amount in (0, -3, 2**31 - 1):
        assert_same(compiled(tensors, data, shift=amount, gain=0.1), np.roll(data, -amount) * np.float32(0.1))


def test_an_int64_var_keeps_its_width_beside_narrower_data():
    x, offset = te.placeholder((2,), "int32"), te.var("offset", "int64")
    sums = te.compute(2, lambda i: x[i] + (offset + i))
    assert_same(interpreted([x, sums], np.int32([5, 7]), offset=2**40), np.int64([2**40 + 5, 2**40 + 8]))


def test_indices_may_come_in_several_brackets():
    x = te.placeholder((2, 3, 4))
    assert x[1][2][3] is x[1, 2][3] is x[1][2, 3] is x(1, 2, 3)


def test_names_are_made_unique():
    x = te.placeholder((te.var(), te.var()), name="compute")
    y = te.compute(x.shape, lambda i, j: x[i, j] + 1)
    func = te.create_prim_func([x, te.compute(x.shape, lambda i, j: y[i, j] * 2)])
    assert [var.name for var in func.scalars] == ["tindex", "tindex_1"]
    assert [block.name for block in blocks_in(func.body)] == ["compute", "compute_1"]
    assert len({buffer.name for buffer in (*func.params, *func.buffers)}) == 3


def test_tables_come_first_and_carry_the_range_of_their_values():
    x, steps = te.placeholder((8,), "int32", "x"), constant(np.int32([3, -1, 4]))
    negated = te.compute(8, lambda i: -x[i], "negated")
    weights = te.compute(8, lambda i: steps[i % 3] * 10, "weights")
    func = te.create_prim_func([x, te.compute(8, lambda i: negated[i] * weights[i], "out")])
    assert [block.name for block in blocks_in(func.body)] == ["weights", "negated", "out"]
    assert [buffer.value_range for buffer in func.buffers] == [(-10, 40), None]


@pytest.mark.slow
def test_a_long_chain_of_stages():
    x = y = te.placeholder((3,), "int32")
    for _ in range(1100):
        y = y + 1
    assert interpreted([x, y], np.int32([0, 1, 2])).tolist() == [1100, 1101, 1102]


@pytest.mark.parametrize(
    ("left", "right", "dtype"),
    [
        ("int8", 1, "int32"),
        ("int8", "int8", "int8"),
        ("uint8", 0.5, "float32"),
        ("int64", "float16", "float16"),
        ("int32", "uint32", "uint32"),
        ("float64", 0.1, "float64"),
        ("bool", "int16", "int16"),
    ],
)
def test_operands_are_promoted_as_in_tvm(left, right, dtype):
    other = te.placeholder(1, right)[0] if isinstance(right, str) else right
    assert te.compute(1, lambda i: te.placeholder(1, left)[i] + other).dtype == dtype


def test_scalar_functions():
    data = np.float32([-2.5, -0.5, 0.5, 1.5, 2.25, np.inf])
    x = like(data)
    functions = (te.floor, te.ceil, te.round, te.abs, lambda value: te.sqrt(te.abs(value)))
    actual = compiled([x, *te.compute(6, lambda i: [function(x[i]) for function in functions])], data)
    for got, function in zip(actual, (np.floor, np.ceil, np.rint, abs, lambda v: np.sqrt(abs(v))), strict=True):
        assert_same(got, function(data))


X, K = te.placeholder((4, 4), "float32", "x"), te.reduce_axis((0, 4), "k")
Y = te.compute(4, lambda i: X[i, i], "y")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: te.placeholder((4, 0), name="x"), r"the shape of x: got \(4, 0\), expected every length in 1.."),
        (lambda: te.placeholder((2**31,)), "expected every length in 1.."),
        (lambda: te.placeholder((4.0,)), "expected integers"),
        (lambda: te.placeholder((Y[0].astype("int32"),)), "uses a tensor's values"),
        (lambda: te.placeholder(4, "int4"), "dtype: got 'int4', expected one of bool, int8"),
        (lambda: te.placeholder(4, "int8", 7), "name: got int 7"),
        (lambda: te.const(300, "uint8"), "got 300, expected one that uint8 holds"),
        (lambda: te.compute((4, 4), lambda i: X[i, i]), "expected 2 indices"),
        (lambda: te.compute(4, 1.0), "expected a function of 1 indices"),
        (lambda: te.compute(4, lambda i: None), "fcompute returned None"),
        (lambda: te.compute(4, lambda i: X[i]), "x: got 1 indices, expected 2"),
        (lambda: te.compute(4, lambda i: 2 * X[i] + 1), "x: got 1 indices, expected 2"),
        (lambda: te.compute(4, lambda i: X[i, i, i]), "x: got 3 indices, expected 2"),
        (lambda: te.compute(4, lambda i: X[i, :]), "x: got the index slice"),
        (lambda: te.compute(4, lambda i: Y[i * 0.5]), "is float32; convert it"),
        (lambda: te.compute(4, lambda i: Y[i / 2]), "divides integers; write //"),
        (lambda: te.compute(4, lambda i: Y[i] + Y), "got Tensor"),
        (lambda: te.compute(4, lambda i: Y[i] << 1), "expected integers"),
        (lambda: te.compute(4, lambda i: Y[i] if i == 0 else 0), "use te.if_then_else"),
        (lambda: te.compute(4, lambda i: Y[min(i, 2)]), "te.min"),
        (lambda: te.compute(4, lambda i: Y[int(Y[i])]), "use .astype"),
        (lambda: te.compute(4, lambda i: X[i, K]), "the reduce axis `k` is used outside a reduction"),
        (lambda: te.compute(4, lambda i: te.compute(4, lambda j: X[i, j])[i]), "`i` is the index of another compute"),
        (lambda: te.compute(4, lambda i: te.sum(X[i, K])), "sum takes one value and axis="),
        (lambda: te.compute(4, lambda i: te.sum(X[i, K], axis=1)), "axis: got 1"),
        (lambda: te.compute(4, lambda i: te.sum(X[i, K], axis=[K, K])), "each axis once"),
        (lambda: te.reduce_axis(4), r"dom: got 4, expected a pair"),
        (lambda: te.reduce_axis((4, 0)), "not before the start"),
        (lambda: te.create_prim_func(Y), "got Tensor, expected a list"),
        (lambda: te.create_prim_func([X]), "got only the inputs"),
        (lambda: te.create_prim_func([Y]), "y reads the placeholder x, which is not among"),
        (lambda: te.create_prim_func([X, X, Y]), "x is listed twice"),
        (lambda: te.create_prim_func([X, (Y, Y)]), "item 1 is a tuple"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(aq.AliquotError, match=message):
        call()


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (lambda x: (x << 4) >> 4, np.uint8([11])),
        (lambda x: x & 15, np.uint8([11])),
        (lambda x: 255 ^ x, np.uint8([0x54])),
        (lambda x: (x | 4) << 1, np.uint8([0x5E])),
        (lambda x: x << 8, np.int32([0xAB00])),
        (lambda x: x ^ 256, np.int32([0x1AB])),
    ],
)
def test_a_plain_integer_in_a_bitwise_operation_takes_the_other_type_if_it_fits(formula, expected):
    data = np.uint8([0xAB])
    x = like(data)
    assert_same(interpreted([x, te.compute(1, lambda i: formula(x[i]))], data), expected)
