"""softmax, convolution and pooling, against torch."""

import itertools

import numpy as np
import pytest
import torch
from support.tensors import applied, assert_same, compiled, interpreted, noise
from torch.nn import functional

from aliquot import te, topi


@pytest.mark.parametrize("axis", [0, -1])
def test_softmax_survives_large_values(axis):
    x = noise((21, 35)) * 4 + 1000
    actual = applied(lambda x: topi.nn.softmax(x, axis), x, run=compiled)
    np.testing.assert_allclose(actual, torch.from_numpy(x).double().softmax(axis), rtol=2e-6)


def torch_conv(x, weights, stride, margins, dilation):
    top, left, bottom, right = margins
    source = functional.pad(torch.from_numpy(x).double(), (left, right, top, bottom))
    return functional.conv2d(source, torch.from_numpy(weights).double(), None, stride, 0, dilation).numpy()


@pytest.mark.parametrize(
    ("stride", "padding", "dilation", "margins"),
    [
        (1, 0, 1, (0, 0, 0, 0)),
        (2, 1, 1, (1, 1, 1, 1)),
        ((1, 3), (2, 0), (2, 1), (2, 0, 2, 0)),
        (1, (0, 1, 2, 3), 1, (0, 1, 2, 3)),
        (1, "VALID", 2, (0, 0, 0, 0)),
        (1, "SAME", 1, (1, 1, 1, 0)),
        (1, "SAME", 3, (3, 2, 3, 1)),
    ],
)
def test_conv2d_of_integers_is_exact(stride, padding, dilation, margins):
    x, weights = noise((2, 3, 7, 9), "uint8"), noise((4, 3, 3, 2), "int8")
    expected = torch_conv(x, weights, stride, margins, dilation).astype(np.int32)

    def conv(layout):
        return lambda x, w: topi.nn.conv2d(x, w, stride, padding, dilation, layout, out_dtype="int32")

    assert_same(applied(conv("NCHW"), x, weights), expected)
    channels_last = applied(conv("NHWC"), x.transpose(0, 2, 3, 1), weights.transpose(2, 3, 1, 0))
    assert_same(channels_last, expected.transpose(0, 2, 3, 1))


def test_conv2d_after_an_upsample_of_symbolic_size():
    data, weights = noise((1, 3, 5, 19)), noise((4, 3, 3, 3), seed=1)
    x = te.placeholder((1, 3, te.var("h"), te.var("w")), "float32", "x")
    kernel = te.placeholder(weights.shape, "float32", "kernel")
    y = topi.nn.relu(topi.nn.conv2d(topi.nn.upsampling(x, 2, 2), kernel, 1, 1, 1))
    expected = torch_conv(data.repeat(2, 2).repeat(2, 3), weights, 1, (1, 1, 1, 1), 1).clip(0)
    np.testing.assert_allclose(compiled([x, kernel, y], data, weights), expected, atol=1e-5)


@pytest.mark.parametrize(("kernel", "stride", "padding"), [(2, 2, 0), (2, 2, 1), (3, 2, 1), ((3, 2), (1, 3), (1, 0))])
def test_pool2d(kernel, stride, padding):
    x = noise((1, 2, 7, 10))
    for ceil_mode, option in itertools.product((False, True), repeat=2):
        y = te.placeholder(x.shape, "float32")
        dilation = 2 if option else 1
        greatest = interpreted([y, topi.nn.pool2d(y, kernel, stride, dilation, padding, "max", ceil_mode)], x)
        tensor = torch.from_numpy(x)
        assert_same(greatest, functional.max_pool2d(tensor, kernel, stride, padding, dilation, ceil_mode).numpy())
        mean = interpreted([y, topi.nn.pool2d(y, kernel, stride, 1, padding, "avg", ceil_mode, "NCHW", option)], x)
        expected = functional.avg_pool2d(tensor, kernel, stride, padding, ceil_mode, option)
        np.testing.assert_allclose(mean, expected, atol=1e-6)


def test_pool2d_of_symbolic_size_in_ceil_mode():
    x, data = te.placeholder((1, 2, te.var("h"), te.var("w")), "float32", "x"), noise((1, 2, 6, 37))
    actual = compiled([x, topi.nn.pool2d(x, 3, 2, 1, 1, "max", ceil_mode=True)], data)
    assert_same(actual, functional.max_pool2d(torch.from_numpy(data), 3, 2, 1, ceil_mode=True).numpy())
