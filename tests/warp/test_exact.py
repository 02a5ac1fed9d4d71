"""Exact mode's warp, against brute force, and what it promises to copy."""

import hashlib
import math

import numpy as np
import pytest
from support.libraries import random_image
from support.tensors import assert_same, noise
from support.warps import METHODS, PAD_MODES, brute_force, random_matrix, random_sides

from aliquot import warp

pytestmark = pytest.mark.usefixtures("interpreted")

ERRORS = {"uint8": 0.5002, "int16": 0.52, "uint16": 0.52, "int32": 0.501, "float16": 5e-4, "float32": 5e-7}
ERRORS |= {"float64": 1e-12}


@pytest.mark.parametrize("border", PAD_MODES)
@pytest.mark.parametrize("method", METHODS)
def test_against_brute_force(method, border):
    seed = METHODS.index(method) * 5 + list(PAD_MODES).index(border)
    rng = np.random.default_rng(seed)
    for number in range(2):
        dtype, perspective = list(ERRORS)[(2 * seed + number) % len(ERRORS)], number == seed % 2
        for _ in range(3):
            old, new = random_sides(rng, 14), random_sides(rng, 14)
            x, fill = random_image(rng, (*old, 3), dtype), random_image(rng, (3,), dtype)
            matrix = random_matrix(rng, old, new, perspective=perspective)
            expected = brute_force(x, matrix, new, method, border, fill)
            if x.dtype.kind != "f":
                expected = expected.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
            actual = warp(x, matrix, new, method, border=border, fill=fill)
            assert actual.dtype == dtype
            assert np.abs(actual - expected).max() <= (0 if method == "nearest" else ERRORS[dtype])


def awkward(dtype):
    x = noise((9, 14), dtype, 0)
    if x.dtype.kind == "f":
        x.flat[::5] = np.resize([np.nan, np.inf, -np.inf, -0.0, np.finfo(dtype).max], x.flat[::5].shape)
    return x


@pytest.mark.parametrize("dtype", ["uint8", "float32", "float64"])
@pytest.mark.parametrize("method", METHODS)
def test_whole_pixel_shifts_and_right_angles_copy_every_bit(method, dtype):
    x = awkward(dtype)
    shifted = warp(x, [[1, 0, 3], [0, 1, -2]], None, method, fill=7)
    assert shifted.tobytes() == np.pad(x, ((0, 2), (3, 0)), constant_values=7)[2:, :-3].tobytes()
    for turns in range(-4, 9):
        expected, angle = np.rot90(x, turns), turns * math.pi / 2
        turn = np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
        old, new = ((np.array(each.shape[::-1]) - 1) / 2 for each in (x, expected))
        assert warp(x, np.c_[turn, new - turn @ old], expected.shape, method).tobytes() == expected.tobytes()


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
@pytest.mark.parametrize("value", [0.1, math.inf, 3e38])
def test_a_flat_image_and_the_fill_stay_flat(method, value):
    x = np.full((5, 6), value, np.float32)
    assert_same(warp(x, [[1.7, 0.3, 4], [-0.2, 1.9, 5]], (20, 20), method, fill=value), np.full((20, 20), x[0, 0]))


def test_an_infinity_spreads_as_itself_in_a_bilinear_warp():
    x = np.array([[1, np.inf, 1]], np.float32)
    assert warp(x, [[1, 0, -0.5], [0, 1, 0]], (1, 2)).tolist() == [[np.inf, np.inf]]


@pytest.mark.parametrize("method", METHODS)
def test_a_pixel_depends_neither_on_the_size_nor_on_the_form_of_the_matrix(method):
    rng = np.random.default_rng(1)
    x, matrix = random_image(rng, (30, 40), "float32"), random_matrix(rng, (30, 40), (20, 50))
    whole = warp(x, matrix, (20, 50), method)
    for width in (1, 17, 33):
        assert_same(warp(x, matrix, (11, width), method), whole[:11, :width])
    assert_same(warp(x, np.vstack([matrix, [0, 0, 1]]) * -4, (20, 50), method), whole)


def test_the_horizon_is_outside():
    """There the divisor is zero."""
    matrix = np.linalg.inv([[1, 0, 0], [0, 1, 0], [-0.25, 0, 1]])
    assert warp(np.ones((4, 4), np.float32), matrix, (3, 6), fill=5)[:, 4].tolist() == [5, 5, 5]


@pytest.mark.parametrize("dtype", ["bool", "int64", "uint64"])
def test_nearest_copies_any_dtype(dtype):
    x = noise((5, 7), dtype, 0)
    assert_same(warp(x, [[0, 1, 0], [1, 0, 0]], (7, 5), "nearest"), x.T)


def test_the_pixels_never_change():
    """The tests above say that they are right. This one holds every rounding."""
    digest, levels = hashlib.sha256(), np.arange(23 * 29 * 3).reshape(23, 29, 3) ** 2 % 251
    for matrix in ([[0.9, 0.31, -2.2], [-0.27, 1.1, 4.7]], [[1.2, 0.1, -3], [0.2, 0.9, 1], [0.011, -0.007, 1]]):
        for x in (levels.astype(np.uint8), (levels / 251).astype(np.float32), levels / 251):
            for method in METHODS:
                digest.update(warp(x, matrix, (25, 31), method, fill=1).tobytes())
    assert digest.hexdigest()[:16] == "51af76a4f14e9b8e"
