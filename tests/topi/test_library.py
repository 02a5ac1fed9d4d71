"""The operators that `jit` and ONNX share with `te` programs, against NumPy."""

import itertools

import numpy as np
import pytest
from support.tensors import applied, assert_same, compiled, like, noise

import aliquot as aq
from aliquot import te, topi


def standardised(x, axes):
    x = x.astype(np.float64)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def test_min_argmin_and_where():
    x, y = noise((5, 9), "int8"), noise((9,), "int8", 1)
    x[2, 3] = -128
    assert_same(applied(lambda x: topi.min(x, 1, True), x, run=compiled), x.min(1, keepdims=True))
    assert_same(applied(lambda x: topi.argmin(x, 0), x, run=compiled), x.argmin(0).astype(np.int32))
    assert_same(applied(topi.where, x > 0, x, y, run=compiled), np.where(x > 0, x, y))


@pytest.mark.parametrize("dtype", ["int64", "int8", "uint64"])
@pytest.mark.parametrize("axis", [None, 0, -1])
def test_take(axis, dtype):
    x, far = noise((4, 6)), np.append(noise(5, dtype), np.array([0, 3, 1], dtype)).reshape(2, 4)
    length = x.size if axis is None else x.shape[axis]
    inside = np.array([0, 3, 1 if dtype == "uint64" else -4], dtype)
    assert_same(applied(lambda x, i: topi.take(x, i, axis), x, inside, run=compiled), x.take(inside.astype(int), axis))
    for mode, places in (("clip", far.clip(0, length - 1)), ("wrap", far % length)):
        actual = applied(lambda x, i, mode=mode: topi.take(x, i, axis, mode=mode), x, far, run=compiled)
        assert_same(actual, x.take(places.astype(int), axis))
    holes = applied(lambda x, i: topi.take(x, i, axis, mode="nan"), x, far)
    assert np.isnan(holes).mean() == ((far < 0) | (far >= length)).mean() > 0
    with pytest.raises(aq.AliquotError, match="reads outside"):
        applied(lambda x, i: topi.take(x, i, axis), x, far)


def test_take_in_batches():
    x, places = noise((4, 6)), noise((4, 3), "uint8") % 6
    assert_same(applied(lambda x, i: topi.take(x, i, 1, batch_dims=1), x, places), np.take_along_axis(x, places, 1))


@pytest.mark.parametrize(("transp_a", "transp_b"), list(itertools.product([False, True], repeat=2)))
def test_matmul_broadcasts_and_transposes(transp_a, transp_b):
    a, b = noise((2, 1, 5, 5), "int32"), noise((3, 5, 5), "int32", 1)
    actual = applied(lambda a, b: topi.matmul(a, b, transp_a, transp_b), a, b, run=compiled)
    assert_same(actual, (a.mT if transp_a else a) @ (b.mT if transp_b else b))


def test_dense_in_a_wider_type():
    x, w, bias = noise((3, 70), "int8"), noise((4, 70), "int8", 1), noise(4, "int32")
    actual = applied(lambda *each: topi.nn.dense(*each, "int32"), x, w, bias, run=compiled)
    assert_same(actual, x.astype(np.int32) @ w.T + bias)


def test_grouped_convolution_is_a_convolution_for_each_group():
    x, w = noise((2, 6, 7, 9)), noise((9, 2, 3, 2), seed=1)
    parts = zip(np.split(x, 3, 1), np.split(w, 3), strict=True)
    expected = np.concatenate(
        [applied(lambda x, w: topi.nn.conv2d(x, w, (2, 1), 1, (1, 2)), *each) for each in parts], 1
    )
    assert_same(
        applied(lambda x, w: topi.nn.group_conv2d_nchw(x, w, (2, 1), 1, (1, 2), 3), x, w, run=compiled), expected
    )
    last = applied(
        lambda x, w: topi.nn.group_conv2d_nhwc(x, w, (2, 1), 1, (1, 2), 3),
        x.transpose(0, 2, 3, 1),
        w.transpose(2, 3, 1, 0),
    )
    np.testing.assert_allclose(last.transpose(0, 3, 1, 2), expected, atol=1e-5)


@pytest.mark.parametrize("size", [(1, 1), (3, 4), (5, 11), (9, 20)])
@pytest.mark.parametrize("pool_type", ["max", "avg"])
def test_adaptive_pool(pool_type, size):
    x = noise((2, 3, 10, 11))
    rows, columns = (
        [slice(i * n // m, -(-(i + 1) * n // m)) for i in range(m)] for n, m in zip(x.shape[2:], size, strict=True)
    )
    pool = np.max if pool_type == "max" else np.mean
    expected = np.array([[pool(x[..., row, column], (2, 3)) for column in columns] for row in rows]).transpose(
        2, 3, 0, 1
    )
    actual = applied(lambda x: topi.nn.adaptive_pool(x, size, pool_type), x, run=compiled)
    np.testing.assert_allclose(actual, expected, atol=1e-6, strict=True)


def test_normalisations():
    x, gamma, beta = noise((2, 6, 5, 6)) + 3, noise(6, seed=1), noise(6, seed=2)
    grouped = standardised(x.reshape(2, 3, 2, 5, 6), (2, 3, 4)).reshape(x.shape)
    for operator, values, shape in (
        (lambda *each: topi.nn.layer_norm(*each, [-1]), standardised(x, -1), (6,)),
        (lambda *each: topi.nn.instance_norm(*each, 1, [2, 3]), standardised(x, (2, 3)), (6, 1, 1)),
        (lambda *each: topi.nn.group_norm(*each, 3, 1, [2, 3]), grouped, (6, 1, 1)),
    ):
        expected = values * gamma.reshape(shape) + beta.reshape(shape)
        np.testing.assert_allclose(applied(operator, x, gamma, beta, run=compiled), expected, atol=1e-5)


def test_they_take_traced_arrays_and_constants():
    x, w = noise((3, 8)), noise((8, 8), seed=1)
    actual = aq.jit(lambda x: topi.nn.log_softmax(topi.nn.layer_norm(topi.nn.dense(x, w), w[0], None, [1])))(x)
    scores = standardised(x @ w.T, 1) * w[0]
    np.testing.assert_allclose(actual, scores - np.log(np.exp(scores).sum(1, keepdims=True)), atol=1e-5)


def test_power_rsqrt_and_fma():
    x, y = abs(noise(200)) * 9, noise(200, seed=1) * 5
    a, b = like(x), like(y, "y")
    results = te.compute((200,), lambda i: (te.power(a[i], b[i]), te.rsqrt(a[i]), te.fma(a[i], b[i], -(a[i] * b[i]))))
    power, root, error = compiled([a, b, *results], x, y)
    np.testing.assert_array_max_ulp(power, (x.astype(np.float64) ** y).astype(np.float32), 1)
    assert_same(root, 1 / np.sqrt(x))
    np.testing.assert_array_equal(error, x.astype(np.float64) * y - x * y)


@pytest.mark.parametrize(
    ("named", "make"),
    [
        ("do not chain", lambda x: topi.matmul(x, x)),
        ("weight", lambda x: topi.nn.dense(x, topi.reshape(x, -1))),
        ("indices", lambda x: topi.take(x, x)),
        ("gamma", lambda x: topi.nn.layer_norm(x, te.placeholder([5]), None, [1])),
        ("num_groups", lambda x: topi.nn.group_norm(x, x, None, 4, 1, [])),
        (
            "groups",
            lambda x: topi.nn.group_conv2d_nchw(te.placeholder([1, 6, 4, 4]), te.placeholder([4, 2, 1, 1]), 1, 0, 1, 3),
        ),
        ("output_size", lambda x: topi.nn.adaptive_pool(te.placeholder([1, 1, 4, 4]), (0, 1), "max")),
    ],
)
def test_a_bad_argument_is_named(named, make):
    with pytest.raises(aq.AliquotError, match=named):
        make(te.placeholder([4, 6]))
