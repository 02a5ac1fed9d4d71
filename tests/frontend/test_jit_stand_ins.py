"""A function must not be able to tell the stand-ins from what they stand for, without being told."""

import copy
import functools
import numbers
import re
from collections.abc import Sized

import numpy as np
import pytest
from support.jitting import assert_like_numpy, assert_same_results, interpreting  # noqa: F401
from support.tensors import noise

import aliquot as aq
from aliquot import te, topi
from aliquot.errors import RecompileWarning, TraceError

pytestmark = [pytest.mark.usefixtures("interpreting"), pytest.mark.filterwarnings("error")]

IMAGES = [(noise(shape, "uint8"),) for shape in ((9, 12, 3), (7, 10, 3), (12, 6, 3))]
X = noise((4, 6))


@functools.singledispatch
def described(value):
    return "other"


described.register(np.ndarray, lambda value: "array")
described.register(float, lambda value: "float")


def test_type_tests_go_as_in_the_plain_function():
    def tests(value):
        kinds = (np.ndarray, np.generic, np.floating, int, float, bool, numbers.Integral, numbers.Real, list)
        attributes = [hasattr(value, name) for name in ("shape", "dtype", "astype", "detach", "numpy")]
        kind = type(value).__name__
        return [isinstance(value, each) for each in kinds], np.isscalar(value), described(value), attributes, kind

    def function(x, g, n, m):
        values = x, x.sum(), x[0, 0], x[0, 0, ...], x.shape[0], x.size / 2, g, n, m, n > 0, m + 1
        return [tests(each) for each in values], isinstance(x.sum(), Sized), x / 255 if type(x) is np.ndarray else x

    assert_like_numpy(function, (X, 0.5, 3, np.float32(2)), (X[1:], 1.5, 4, np.float32(3)))


def test_type_in_a_method_that_cannot_be_redirected_warns():
    class Reader:
        def read(self, x):
            return x / 255 if type(x) is np.ndarray else x

    reader = Reader()
    with pytest.warns(UserWarning, match=r"type\(\) of a traced value, at .*x / 255.*use isinstance"):
        aq.jit(lambda x: reader.read(x))(X)


def test_the_text_of_a_size_or_number_is_its_value():
    def function(x, g):
        return str(x.shape), f"{x.shape} {g}", str(g), repr(g), "%d" % x.shape[0]  # noqa: UP031

    with pytest.warns(RecompileWarning, match=r"`str\(x.shape\)`"):
        assert_like_numpy(function, (X, np.float32(0.1)), (X[1:], np.float32(0.2)), (X[2:], 3))


def test_the_text_of_an_array_warns():
    with pytest.warns(UserWarning, match=r"text of an array has no values.*x.sum\(\)") as caught:
        aq.jit(lambda x: f"{x.sum()}")(X)
    assert caught[0].filename == __file__


def test_the_methods_of_a_number_stay_symbolic():
    traces = []

    def function(x, g, m):
        traces.append(g)
        return x * g.item(), m.item() * 200, x * m.astype("float64"), g.astype("int8"), float(g).is_integer(), g.shape

    calls = [(X, np.float32(g), np.uint8(m)) for g, m in ((0.1, 2), (2.5, 3), (2, 4), (3, 5))]
    assert_like_numpy(function, *calls)
    assert len(traces) == len(calls) + 2


def test_any_other_attribute_of_a_number_is_that_of_its_value():
    with pytest.warns(RecompileWarning):
        assert_like_numpy(lambda n, g: (n.bit_length(), g.as_integer_ratio(), g.real), (5, 0.5), (9, 0.75))
    assert_like_numpy(lambda g: g.is_integer(), (2.0,), (np.inf,), (np.nan,), (1e300,), (-0.5,))


def set_shape(x):
    y = x.copy()
    y.shape = (6, 4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.permute(1, 0), r"`.permute` is no attribute of ndarray, at .*x.permute.*\.transpose\(\)"),
        (lambda x: x.float(), r"`.float` is no attribute of ndarray.*\.astype"),
        (lambda x: x.shape[0] * x.sum().is_integer(), r"`.is_integer` is not supported"),
        (lambda x: x.sum().item(), "converting an array's value"),
        (lambda x: f"{x.sum():.2f}", "formatting an array's value"),
        (set_shape, r"setting an array's shape.*`y.shape = \(6, 4\)`.*reshape"),
    ],
)
def test_what_an_array_cannot_do_is_refused_with_a_remedy(function, message):
    with pytest.raises(TraceError, match=message):
        aq.jit(function)(X)


def test_a_kernel_refuses_a_traced_array():
    x = te.placeholder(X.shape)
    kernel = aq.build(te.create_prim_func([x, x + 1]))
    with pytest.raises(aq.AliquotError, match="got a traced value"):
        aq.jit(lambda x: kernel(x))(X)


def test_another_librarys_error_says_that_it_was_given_a_stand_in():
    with pytest.raises(TypeError) as caught:
        aq.jit(lambda x: memoryview(x))(X)
    assert "stand-ins" in caught.value.__notes__[0]


def subtracting_means(x):
    y = x.astype("float32")
    y[..., 0] -= 103.9
    y[..., 1] -= 116.8
    y[:2] = y[None, -2:]
    np.clip(y[2:], -50, 50, out=y[2:])
    return y


def through_aliases(x):
    y, snapshot = x[:, 0, 0].astype("float32"), copy.copy(x[0].copy())
    np.flip(m=y)[0] = 1
    np.astype(y, y.dtype, copy=False)[1] = 2
    corner, element = y[2, ...], y[3]
    corner += np.float64(0.1)
    element += np.float64(0.1)
    copy.copy(y).fill(0)
    return y, corner, element, snapshot


def without_axes(x):
    total, gain = np.zeros_like(x, "float32", shape=()), np.where(x.shape[0] > 8, np.float32(1), np.float32(2))
    total += x.mean()
    gain += np.float64(0.1)
    return total, +gain, isinstance(gain, np.ndarray)


def into_a_temporary(x):
    canvas = np.asarray(np.zeros((12, 3), np.uint8), like=x)
    canvas[: x.shape[0]] = x[:, 0]
    return canvas


def reading_a_changed_constant(x):
    k = np.zeros(3)
    shared = np.asarray(k, like=x)
    k[0] = 5
    return x + shared


@pytest.mark.parametrize(
    "function", [subtracting_means, through_aliases, without_axes, into_a_temporary, reading_a_changed_constant]
)
def test_writes_reach_what_they_do_in_numpy(function):
    assert_like_numpy(function, *IMAGES)


@pytest.mark.parametrize("use", ["returned", "as an operand", "through a reshape", "never"])
def test_a_write_to_a_real_array_warns_and_is_refused_if_that_is_used(use):
    def function(x):
        k = np.zeros(6)
        shared = np.asarray(k, like=x)
        shared = shared.reshape(-1) if use == "through a reshape" else shared
        shared += x[0]
        return shared if use == "never" else x + k if use == "as an operand" else k

    with pytest.warns(UserWarning, match=r"`shared \+= x\[0\]`.* does not reach the real array"):
        if use == "never":
            assert_same_results(aq.jit(function)(X), function(X))
        else:
            with pytest.raises(TraceError, match=r"`shared \+= x\[0\]`.*np.array\(..., like=\)"):
                aq.jit(function)(X)


def test_an_empty_batch_gives_what_the_plain_function_does():
    def function(masks, boxes, gain):
        large = aq.resize(masks, (8, 10), layout="NHW") > 0
        return large, boxes * gain, boxes.sum(0), large.any(), np.concatenate([boxes, X[:, :4]]), boxes.shape

    assert_like_numpy(function, (np.zeros((0, 4, 5), np.float32), np.zeros((0, 4), np.float32), 2))


def test_an_empty_batch_fills_out_and_leaves_the_arguments_alone():
    function, out = aq.jit(lambda image, boxes: (image.T, boxes + 1)), (np.zeros_like(X.T), np.zeros((0, 4)))

    image, _ = function(X, np.zeros((0, 4)))
    results = function(X, np.zeros((0, 4)), out=out)

    assert image.flags.c_contiguous and not np.shares_memory(image, X)
    assert results[0] is out[0] and results[1] is out[1] and np.array_equal(out[0], X.T)
    with pytest.raises(ValueError, match="read-only"):
        aq.jit(lambda image, boxes: image.fill(0))(X.copy(), np.zeros((0, 4)))


def test_topi_takes_an_empty_batch():
    @aq.jit
    def crops(image, boxes):
        image = topi.nn.relu(image)
        return image, topi.image.crop_and_resize(image, boxes, np.zeros(len(boxes), np.int32), (3, 5))

    image, none = crops(X[None, None], np.zeros((0, 4), np.float32))

    assert_same_results((image, none), (np.maximum(X[None, None], 0), np.zeros((0, 1, 3, 5), np.float32)))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: aq.resize(x, (2, 2), layout="NCHW"), "expected no empty axis among those that are resized"),
        (lambda x: topi.image.resize2d(x, None, (2, 2)), "resize2d: got the shape (1, 1, 0, 4), expected no empty"),
        (lambda x: x.tensor, "an empty array has no `.tensor`"),
    ],
)
def test_an_empty_axis_that_needs_elements_is_an_error(function, message):
    with pytest.raises(aq.AliquotError, match=re.escape(message)):
        aq.jit(function)(np.zeros((1, 1, 0, 4), np.float32))
