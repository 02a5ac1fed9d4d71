"""Small inputs on which the libraries part ways."""

import numpy as np
import pytest

import aliquot as aq

pytestmark = pytest.mark.usefixtures("interpreted")


def resize_row(values, dtype, length, method, like):
    return aq.resize(np.array([values], dtype), (1, length), method, like=like)[0].tolist()


@pytest.mark.parametrize(("like", "expected"), [("pillow", [46, 27]), ("opencv", [0, 0]), ("torch", [0, 0])])
def test_only_pillow_antialiases_by_default(like, expected):
    assert resize_row([0, 0, 0, 255, 0, 0, 0, 0], "uint8", 2, "bilinear", like) == expected


@pytest.mark.parametrize(
    ("like", "n", "m", "output", "reads"),
    [("pillow", 4, 6, 4, 2), (None, 4, 6, 4, 3), ("torch", 26, 22, 11, 12), ("opencv", 14, 18, 9, 6)],
)
def test_rounding_errors_pick_the_nearest_pixel(like, n, m, output, reads):
    assert resize_row(range(n), "uint8", m, "nearest", like)[output] == reads


@pytest.mark.parametrize(
    ("like", "method", "expected"),
    [("opencv", "area", [18, 18]), ("torch", "area", [30, 30]), ("pillow", "box", [30, 0])],
)
def test_area_has_three_meanings(like, method, expected):
    assert resize_row([0, 0, 90, 0, 0], "float32", 2, method, like) == pytest.approx(expected)


def test_the_faults_of_the_libraries_are_not_imitated():
    column = np.array([[0], [10], [20], [30]], np.float32)
    blended = aq.resize(column, (2, 1), "bilinear", like="torch", antialias=True)
    assert blended[:, 0] == pytest.approx([50 / 7, 160 / 7])
    assert resize_row([0, 0, 65535, 65535], "uint16", 8, "bicubic", "pillow-12.1")[5] == 65535
    assert resize_row([0, 0, 2**31 - 1, 2**31 - 1], "int32", 8, "bicubic", "pillow")[5] == 2**31 - 1
