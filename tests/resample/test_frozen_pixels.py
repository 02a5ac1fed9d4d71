"""Pixels do not change between releases. These digests were recorded with the first one, and are never recorded again.

Each pair of cases lies on the two sides of a condition that picks an order of passes, or their arithmetic.
"""

import hashlib
import math

import numpy as np
import pytest
from support.tensors import applied

import aliquot as aq
from aliquot.resample.exact import profile as exact

ORDER = [
    # The height shrinks more than 12 times, for bytes.
    ("uint8", (240, 90, 3), (20, 41), "bilinear", {}, "b40e9bf2d760ca62"),
    ("uint8", (241, 90, 3), (20, 41), "bilinear", {}, "574443b68c0d4eca"),
    # More than 4 times, for any other dtype.
    ("float32", (80, 90), (20, 41), "bicubic", {}, "653b90a36acf9042"),
    ("float32", (81, 90), (20, 41), "bicubic", {}, "41f1fce7aba70ff5"),
    ("float64", (80, 90), (20, 41), "lanczos", {}, "380968daec4c5a1a"),
    ("float64", (81, 90), (20, 41), "lanczos", {}, "96c60174a9c94c07"),
    ("uint16", (80, 90), (20, 41), "bilinear", {}, "77809f8dba07f9bf"),
    ("uint16", (81, 90), (20, 41), "bilinear", {}, "764456e2e175a938"),
    # The height shrinks, and the width does not.
    ("uint8", (41, 50), (40, 51), "bicubic", {}, "9d41f951ccd38b27"),
    ("uint8", (41, 50), (40, 49), "bicubic", {}, "e0d97aef83e5abb2"),
    ("uint8", (39, 50), (40, 51), "bicubic", {}, "52a9fffe147133ec"),
    ("float32", (41, 50), (40, 51), "bicubic", {}, "cdd297ccf572e183"),
    ("float32", (41, 50), (40, 49), "bicubic", {}, "db50ab1df8c06624"),
    ("float32", (39, 50), (40, 51), "bicubic", {}, "4dd5986ba7dc0bf3"),
    # With a box, what counts is its length.
    ("uint8", (300, 90, 3), (20, 41), "area", {"box": ((0, 240), (1, 88))}, "13b7dd41e7406904"),
    ("uint8", (300, 90, 3), (20, 41), "area", {"box": ((0, 240.5), (1, 88))}, "c45df2e5fe90566f"),
    # Of three axes, the outermost and the innermost are compared.
    ("float32", (20, 30, 20), (5, 7, 11), "bilinear", {"layout": "DHW"}, "481d609f812f5dca"),
    ("float32", (21, 30, 20), (5, 7, 11), "bilinear", {"layout": "DHW"}, "e4db3363dbe1bcbe"),
    # Straight alpha is filtered in floats.
    ("uint16", (160, 190, 4), (40, 141), "bicubic", {"alpha": "straight"}, "f9d4edf5d4935840"),
    ("uint16", (161, 190, 4), (40, 141), "bicubic", {"alpha": "straight"}, "16b702ce91ebea8c"),
]
ARITHMETIC = [
    # An unchanged axis is copied.
    ("uint8", (40, 50), (30, 50), "lanczos", {}, "8b2d260b5cceb7a5"),
    ("uint8", (40, 50), (40, 30), "lanczos", {}, "1f2e5aa6ff03f3bb"),
    # Weights for bytes gain a bit where an axis shrinks 2, 4 and 8 times.
    ("uint8", (50, 39), (47, 20), "bicubic", {}, "5e61588223dbb011"),
    ("uint8", (50, 40), (47, 20), "bicubic", {}, "2c4425df7158815e"),
    ("uint8", (50, 79), (47, 20), "bicubic", {}, "64b702b922e5bdc5"),
    ("uint8", (50, 80), (47, 20), "bicubic", {}, "05dd70de9f27e2a1"),
    ("uint8", (50, 159), (47, 20), "bicubic", {}, "3d06c94b17315f0f"),
    ("uint8", (50, 160), (47, 20), "bicubic", {}, "0ffe00a480b32bb4"),
    # Bytes are summed in integers up to 154 taps.
    ("uint8", (50, 1540), (47, 20), "bilinear", {}, "6e8dcb101ac6e4e6"),
    ("uint8", (50, 1541), (47, 20), "bilinear", {}, "74af26d02536084a"),
    # float32 gives way to float64 beyond 4,096 taps of bytes, 48 of 16 bits and 24 of float32.
    ("uint8", (9, 6144), (7, 3), "bilinear", {}, "445c663e0b77c7b1"),
    ("uint8", (9, 6145), (7, 3), "bilinear", {}, "8a8a03492e396962"),
    ("uint16", (50, 480), (47, 20), "bilinear", {}, "0f897da339ac5343"),
    ("uint16", (50, 481), (47, 20), "bilinear", {}, "490fb0741b10123d"),
    ("float32", (50, 240), (47, 20), "bilinear", {}, "0d9ea3069c4fdfc8"),
    ("float32", (50, 241), (47, 20), "bilinear", {}, "0ab24a1f0a74ed46"),
    # With three axes, beyond two thirds of that.
    ("float32", (9, 9, 40), (7, 8, 5), "bilinear", {"layout": "DHW"}, "4358c4c94a286d85"),
    ("float32", (9, 9, 41), (7, 8, 5), "bilinear", {"layout": "DHW"}, "a0cdf8aa43ee5a02"),
    # Other dtypes and methods.
    ("float16", (33, 47), (50, 20), "lanczos", {}, "5e9f76ec9444bf04"),
    ("int8", (33, 47), (20, 21), "area", {}, "e59a21fe445d7b33"),
    ("int32", (33, 47), (50, 60), "bicubic", {"align_corners": True}, "c157eed72212329c"),
    ("int64", (33, 47), (20, 60), "bilinear", {"antialias": False}, "91dc2f661127b240"),
    ("uint8", (33, 47, 3), (50, 20), "nearest", {}, "ef38e26ae9e26fd1"),
    # The profiles' floats, which the tests against the libraries hold only within a tolerance.
    ("float32", (33, 47, 3), (20, 60), "bicubic", {"like": "pillow"}, "de74ed6e414a8018"),
    ("float32", (33, 47, 3), (20, 60), "bicubic", {"like": "opencv"}, "7f2c5c83139427eb"),
    ("float32", (33, 47, 3), (20, 60), "bicubic", {"like": "torch"}, "234e223af519da60"),
    ("float32", (60, 48, 3), (20, 24), "area", {"like": "opencv"}, "50fa4f2d0ba96c9c"),
    ("float32", (60, 48, 3), (25, 7), "area", {"like": "opencv"}, "2e55c04bcf4b5913"),
    ("float32", (60, 48, 3), (4, 4), "area", {"like": "opencv"}, "6b6d95583508c2e1"),
    ("float32", (60, 48, 3), (20, 24), "area", {"like": "torch"}, "d2ff3746044f2dbd"),
    ("float32", (60, 48, 3), (25, 7), "area", {"like": "torch"}, "f97d4eba9b1a1bc4"),
    ("float32", (60, 48, 3), (4, 4), "area", {"like": "torch"}, "f84cedb9317bf055"),
    ("float32", (33, 47, 3), (20, 60), "bilinear", {"like": "torch", "antialias": True}, "5c132b911762e5e3"),
]
FIELDS = "dtype", "shape", "size", "method", "options", "expected"


def scrambled(shape, dtype):
    """Noise from a formula, as NumPy's generators may change."""
    bits = (np.arange(1, math.prod(shape) + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15).reshape(shape)
    bits = (bits ^ bits >> 29) * 0xBF58476D1CE4E5B9 >> 32
    return (bits / 2**32 if np.dtype(dtype).kind == "f" else bits).astype(dtype)


def digest(array):
    return hashlib.sha256(array.astype(array.dtype.newbyteorder("<")).tobytes()).hexdigest()[:16]


def interpreted_digest(dtype, shape, size, method, options):
    return digest(applied(lambda x: aq.resize(x, size, method, **options), scrambled(shape, dtype)))


@pytest.mark.parametrize(FIELDS, ORDER + ARITHMETIC)
def test_the_definition_gives_the_recorded_pixels(dtype, shape, size, method, options, expected):
    assert interpreted_digest(dtype, shape, size, method, options) == expected


@pytest.mark.slow
@pytest.mark.parametrize(FIELDS, ORDER + ARITHMETIC)
def test_compiled_code_gives_the_recorded_pixels(dtype, shape, size, method, options, expected):
    assert digest(aq.resize(scrambled(shape, dtype), size, method, **options)) == expected


@pytest.mark.slow
@pytest.mark.parametrize(FIELDS, ORDER)
def test_the_other_order_would_give_other_pixels(dtype, shape, size, method, options, expected, monkeypatch):
    stated = exact.outer_first
    monkeypatch.setattr(exact, "outer_first", lambda *arguments: ~stated(*arguments))
    assert interpreted_digest(dtype, shape, size, method, options) != expected
