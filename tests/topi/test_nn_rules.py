"""Pooling of bytes, and what convolution and pooling refuse. tests/peers compares them with torch."""

import numpy as np
import pytest
from support.tensors import applied, assert_same, compiled, noise

import aliquot as aq
from aliquot import te, topi


def test_an_average_of_bytes_does_not_wrap():
    x = noise((1, 6, 40, 3), "uint8")
    actual = applied(lambda x: topi.nn.pool2d(x, 2, 2, 1, 0, "avg", layout="NHWC"), x, run=compiled)
    assert_same(actual, (x.reshape(1, 3, 2, 20, 2, 3).sum((2, 4)) // 4).astype(np.int32))


X, W = te.placeholder((1, 3, 4, 4), "float32", "x"), te.placeholder((2, 3, 3, 3), "float32", "w")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: topi.nn.conv2d(X, te.placeholder((2, 5, 3, 3)), 1, 0, 1), "got 5 input channels, expected the 3"),
        (lambda: topi.nn.conv2d(X, te.placeholder((3, 3)), 1, 0, 1), "expected the 4 axes OIHW"),
        (lambda: topi.nn.conv2d(X, W, 0, 0, 1), "strides: got 0, expected 1 or more"),
        (lambda: topi.nn.conv2d(X, W, 1, "same", 1), "padding: got 'same'"),
        (lambda: topi.nn.conv2d(X, W, 1, (1, 1, 1), 1), r"padding: got \(1, 1, 1\)"),
        (lambda: topi.nn.conv2d(X, W, 1, 0, 2), "the window spans 5 elements of H, expected at most the 4"),
        (lambda: topi.nn.conv2d(X, W, 1, 0, 1, "NCW"), "data_layout: got 'NCW'"),
        (lambda: topi.nn.pool2d(X, 2, 2, 1, 0, "min"), "pool_type: got 'min'"),
        (lambda: topi.nn.pool2d(X, 2, 2, 1, 0, "max", layout="NCDW"), "with the axes H and W"),
    ],
)
def test_a_bad_argument_is_named(call, message):
    with pytest.raises(aq.AliquotError, match=message):
        call()
