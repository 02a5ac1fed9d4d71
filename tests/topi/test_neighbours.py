"""The operators that stand next to a resize, against NumPy."""

import itertools

import numpy as np
import pytest
from support.tensors import applied, assert_same, compiled, interpreted, noise

import aliquot as aq
from aliquot import te, topi

ARITHMETIC = [(topi.add, np.add), (topi.subtract, np.subtract), (topi.multiply, np.multiply)]


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "uint64", "float16", "float32", "float64"])
@pytest.mark.parametrize("shapes", [((2, 3), (2, 3)), ((4, 1, 3), (5, 1)), ((3,), (2, 1, 1)), ((), (2, 2)), ((), ())])
def test_arithmetic_broadcasts(shapes, dtype):
    x, y = noise(shapes[0], dtype, 1), noise(shapes[1], dtype, 2)
    for ours, numpys in ARITHMETIC + [(topi.divide, np.divide)] * dtype.startswith("float"):
        with np.errstate(all="ignore"):
            assert_same(applied(ours, x, y), numpys(x, y))


def test_integers_divide_as_in_c():
    x, y = np.arange(-9, 10, dtype=np.int8)[:, None], np.arange(-4, 5, dtype=np.int8)
    expected = [[int(int(a) / int(b)) if b else 0 for b in y] for a in x[:, 0]]
    assert_same(applied(topi.divide, x, y, run=compiled), np.array(expected, np.int8))


def test_a_tensor_has_operators_and_a_number_may_stand_on_either_side():
    x = noise((3, 37), "uint8")
    actual = applied(lambda x: 1 - (-x.astype("float32") / 255 - np.float32(0.5)) * 2 + 3.0, x, run=compiled)
    assert_same(actual, 1 - (-x.astype(np.float32) / 255 - np.float32(0.5)) * 2 + 3)


def test_two_symbolic_lengths_must_be_equal_in_each_call():
    x, y = te.placeholder((te.var("n"),), "int32", "x"), te.placeholder((te.var("m"),), "int32", "y")
    kernel = aq.build(te.create_prim_func([x, y, topi.add(x, y)]))
    three, four = np.arange(3, dtype=np.int32), np.arange(4, dtype=np.int32)
    assert_same(kernel(four, four), 2 * four)
    for arrays in ((three, four), (four, three)):
        with pytest.raises(aq.AliquotError, match=r"T_add: got the shapes \[n\] and \[m\]"):
            kernel(*arrays)


def test_cast_truncates_and_saturates():
    x = np.array([-1e9, -1.9, 1.9, 300, np.inf, np.nan], np.float32)
    assert_same(applied(lambda x: topi.cast(x, "int8"), x, run=compiled), np.array([-128, -1, 1, 127, 127, 0], np.int8))


def test_clip_and_relu_keep_the_type_and_nan():
    floats, small = np.array([-2, -0.25, 0.75, 3, np.nan], np.float16), np.array([0, 7, 255], np.uint8)
    assert_same(applied(lambda x: topi.clip(x, -0.5, 1), floats), np.clip(floats, -0.5, 1))
    assert_same(applied(topi.nn.relu, floats), np.array([0, 0, 0.75, 3, np.nan], np.float16))
    assert_same(applied(lambda x: topi.clip(x, -5, 300), small), small)


@pytest.mark.parametrize("axes", [None, *itertools.permutations(range(3)), (-1, 0, -2)])
def test_transpose(axes):
    x = noise((2, 3, 4), "int16")
    assert_same(applied(lambda x: topi.transpose(x, axes), x), x.transpose(axes))


@pytest.mark.parametrize("shape", [(48,), (2, 3, 8), (6, 2, 4), (2, 6, 2, 2), (4, -1), (1, 48, 1), (2, 6, 1, 4), -1])
def test_reshape(shape):
    x = noise((2, 6, 4), "bool")
    assert_same(applied(lambda x: topi.reshape(x, shape), x), x.reshape(shape))


def test_a_pixel_shuffle_of_symbolic_size():
    h, w = te.var("h"), te.var("w")
    x, data = te.placeholder((12, h, w), "float32", "x"), noise((12, 5, 19))
    y = topi.reshape(topi.transpose(topi.reshape(x, (3, 2, 2, h, w)), (0, 3, 1, 4, 2)), (3, 2 * h, 2 * w))
    assert_same(compiled([x, y], data), data.reshape(3, 2, 2, 5, 19).transpose(0, 3, 1, 4, 2).reshape(3, 10, 38))


def test_a_symbolic_reshape_checks_its_count():
    x = te.placeholder((te.var("n"),), "int32", "x")
    tensors = [x, topi.reshape(x, (-1, 3))]
    assert_same(interpreted(tensors, np.arange(6, dtype=np.int32)), np.arange(6, dtype=np.int32).reshape(2, 3))
    with pytest.raises(aq.AliquotError, match="as many elements"):
        interpreted(tensors, np.arange(7, dtype=np.int32))


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_concatenate(axis):
    parts = [np.moveaxis(noise((length, 3, 21), "uint8", length), 0, axis) for length in (1, 40, 2, 5)]
    actual = applied(lambda *tensors: topi.concatenate(tensors, axis), *parts, run=compiled)
    assert_same(actual, np.concatenate(parts, axis))


def test_concatenate_with_symbolic_lengths():
    x, y = (te.placeholder((2, te.var(f"n{name}")), "float32", name) for name in "xy")
    tensors, a, b = [x, y, topi.concatenate([x, y, x], 1)], noise((2, 19)), noise((2, 3), seed=1)
    assert te.create_prim_func(tensors).checks[-1].message.startswith("T_concat: these sizes")  # No read needs one.
    assert_same(compiled(tensors, a, b), np.concatenate([a, b, a], 1))


@pytest.mark.parametrize("symbolic", [False, True])
def test_strided_slice_follows_python(symbolic):
    data = np.arange(5, dtype=np.int32)
    x = te.placeholder((te.var("n") if symbolic else 5,), "int32", "x")
    for begin, end, step in itertools.product((-9, -2, 0, 3, 9), (-(2**63), -1, 0, 4, 2**63 - 1), (-2, -1, 1, 3)):
        if (expected := data[begin:end:step]).size:
            assert_same(interpreted([x, topi.strided_slice(x, [begin], [end], [step])], data), expected)
        else:
            with pytest.raises(aq.AliquotError):
                interpreted([x, topi.strided_slice(x, [begin], [end], [step])], data)


def test_strided_slice_on_chosen_axes_and_by_size():
    x = noise((4, 5, 60))
    backwards = applied(lambda x: topi.strided_slice(x, [-1, 1], [2, 3], [-2, 1], [2, 0]), x, run=compiled)
    assert_same(backwards, x[1:3, :, -1:2:-2])
    assert_same(applied(lambda x: topi.strided_slice(x, [1, 2], [2, -1], slice_mode="size"), x), x[1:3, 2:])


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", [None, 0, -1, (2, 0)])
def test_sum_and_max(axis, keepdims):
    x = noise((3, 4, 5), "int16")
    assert_same(applied(lambda x: topi.sum(x, axis, keepdims), x), x.sum(axis, np.int16, keepdims=keepdims))
    assert_same(applied(lambda x: topi.max(x, axis, keepdims), x), x.max(axis, keepdims=keepdims))


def test_a_float_sum_is_taken_in_order():
    x = noise((37, 300))
    assert_same(applied(lambda x: topi.sum(x, 1), x, run=compiled), x.cumsum(1)[:, -1])


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_argmax_takes_the_first_or_the_last_of_equals_and_of_nans(axis):
    x = np.random.default_rng(0).choice(np.array([-np.inf, -np.inf, 0, 1, np.nan], np.float32), (3, 200))
    run = compiled if axis == 0 else interpreted
    assert_same(applied(lambda x: topi.argmax(x, axis), x, run=run), x.argmax(axis).astype(np.int32))
    last = (x.size if axis is None else x.shape[axis]) - 1 - np.flip(x, axis).argmax(axis)
    assert_same(applied(lambda x: topi.argmax(x, axis, select_last_index=True), x), last.astype(np.int32))


def test_argmax_of_an_upsampled_map():
    x = noise((1, 5, 6, 21), "int8")
    actual = applied(lambda x: topi.argmax(topi.nn.upsampling(x, 2, 2), 1, keepdims=True), x, run=compiled)
    assert_same(actual, x.repeat(2, 2).repeat(2, 3).argmax(1, keepdims=True).astype(np.int32))


def test_pad():
    x = noise((3, 70), "int8")
    actual = applied(lambda x: topi.nn.pad(x, [0, 2], [1, 30], -7), x, run=compiled)
    assert_same(actual, np.pad(x, ((0, 1), (2, 30)), constant_values=-7))
    assert_same(applied(lambda x: topi.nn.pad(x, [1, 0]), x), np.pad(x, ((1, 1), (0, 0))))


X, ROW = te.placeholder((2, 3), "float32", "x"), te.placeholder((4,), "int8", "row")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: topi.add(X, ROW), r"T_add: got the shapes \[2, 3\] and \[4\]"),
        (lambda: topi.add(X, np.ones(3)), "rhs: got ndarray, expected a tensor or a number"),
        (lambda: topi.cast(X, "complex64"), "dtype: got 'complex64', expected one of"),
        (lambda: topi.clip(np.ones(3), 0, 1), "x: got ndarray, expected a tensor"),
        (lambda: topi.clip(X, None, 1), "a_min: got None"),
        (lambda: topi.transpose(X, [0]), r"axes: got \[0\], expected all 2 axes"),
        (lambda: topi.transpose(X, [1, -1]), "each axis at most once"),
        (lambda: topi.reshape(X, (4, 2)), "as many elements"),
        (lambda: topi.reshape(X, (4, -1)), "as many elements"),
        (lambda: topi.reshape(X, (-1, -1)), "newshape: got"),
        (lambda: topi.concatenate([]), "at least one"),
        (lambda: topi.concatenate([X, ROW]), "a_tuple: got the shapes"),
        (lambda: topi.concatenate([X, topi.transpose(X)]), "equal but on axis 0"),
        (lambda: topi.concatenate([X, X.astype("int8")]), "got the dtypes"),
        (lambda: topi.strided_slice(X, [0], [1], [0]), "no stride of 0"),
        (lambda: topi.strided_slice(X, [0, 0], [1]), "expected equal lengths"),
        (lambda: topi.strided_slice(X, ROW, [1]), "begin: got Tensor"),
        (lambda: topi.sum(X, 2), r"axis: got 2, expected one of the 2 axes of the shape \[2, 3\]"),
        (lambda: topi.max(X, []), "at least one axis"),
        (lambda: topi.argmax(X, 1.0), "axis: got 1.0, expected an integer"),
        (lambda: topi.nn.pad(X, [1]), "a width for each axis"),
        (lambda: topi.nn.pad(X, [0, -1]), "pad_before: got -1, expected 0 or more"),
        (lambda: topi.nn.softmax(ROW), "x: got the dtype int8, expected a float"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(aq.AliquotError, match=message):
        call()
