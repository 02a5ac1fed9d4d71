"""Matrices for the tests of warps, exact mode's warp by brute force, and warps that need no compilation."""

import contextlib
import math
from fractions import Fraction
from unittest import mock

import numpy as np

from aliquot.frontend.warp import arrays, kernels
from aliquot.ir.interpreter import interpret
from aliquot.ir.visit import outputs_of
from aliquot.runtime.memo import Memo

METHODS = ["nearest", "bilinear", "bicubic"]
PAD_MODES = {
    "constant": "constant",
    "replicate": "edge",
    "reflect": "symmetric",
    "reflect-101": "reflect",
    "wrap": "wrap",
}
"""NumPy's name for each border."""
WILD = [math.nan, math.inf, -math.inf, 3e38, -3e38, 2.0**31, -(2.0**31), 2.0**31 - 128, 2.0**32, 32767.5, -32768.5, -1]


def random_sides(rng, longest=40):
    return tuple(int(rng.integers(1, longest if rng.integers(5) else 4)) for _ in range(2))


def random_inverse(rng, old, new, *, perspective=False):
    """From the output to the input. Some have round numbers, whose coordinates tie."""
    angle, matrix = rng.uniform(0, 2 * np.pi), np.eye(3)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    matrix[:2, :2] = turn @ [[1, rng.uniform(-0.4, 0.4)], [0, 1]] * rng.uniform(0.4, 2, 2) * max(old) / max(new)
    matrix[:2, 2] = np.multiply(old[::-1], rng.uniform(0.2, 0.8, 2)) - matrix[:2, :2] @ new[::-1] / 2
    if rng.integers(4) == 0 and abs(np.linalg.det(matrix.round(1))) > 0.005:
        matrix = matrix.round(1)
    matrix[2, :2] = rng.uniform(-0.3, 0.3, 2) / new[::-1]
    return matrix if perspective else matrix[:2]


def random_matrix(rng, old, new, *, perspective=False):
    """From the input to the output."""
    inverse = random_inverse(rng, old, new, perspective=perspective)
    return np.linalg.inv(np.vstack([inverse, [0, 0, 1]])[:3])[: len(inverse)]


def wild_inverse(rng, *, perspective=False):
    """Finite and invertible, but with coordinates around and far beyond the limits of int32, or with a horizon."""
    scale = rng.choice([1, -1, 1e-9, 3e4, 2.0**31, -1e12], 2)
    shift = rng.choice([0, 2.0**31 - 3, -(2.0**31) - 1, 2.0**32, 32766, 1e15], 2)
    matrix = np.array([[scale[0], 0, shift[0]], [rng.choice([0, 0.5]), scale[1], shift[1]], [0, 0, 1]])
    if perspective:
        matrix[:2, 2], matrix[2] = 0, [-0.25, rng.choice([0, -0.5]), 1]
    return matrix if perspective else matrix[:2]


def brute_force(x, matrix, size, method, border, fill):
    """Exact mode for HWC, with coordinates in fractions and values in float64. It is not rounded."""
    (a, b, c), (d, e, f), (g, h, i) = [[Fraction(each) for each in row] for row in [*matrix.tolist(), [0, 0, 1]][:3]]
    rows, columns = (_continued(n, border) for n in x.shape[:2])
    padded = np.empty((x.shape[0] + 1, x.shape[1] + 1, x.shape[2]))
    padded[...], padded[:-1, :-1] = fill, x
    result = np.zeros((*size, x.shape[2]))
    for v, u in np.ndindex(size):
        # Cramer's rule, for the point (x, y) that the matrix takes to (u, v).
        (p, q, r), (s, t, w) = (a - u * g, b - u * h, u * i - c), (d - v * g, e - v * h, v * i - f)
        down, across = ((p * w - r * s) / (p * t - q * s), (r * t - q * w) / (p * t - q * s))
        for row, row_weight in _taps(down, method):
            for column, column_weight in _taps(across, method):
                result[v, u] += row_weight * column_weight * padded[rows(row), columns(column)]
    return result


def _continued(n, border, reach=5000):
    outside = {"constant_values": n} if border == "constant" else {}
    pixels = np.pad(np.arange(n), reach, PAD_MODES[border], **outside)
    return lambda i: pixels[i + reach]


def _taps(p, method):
    if method == "nearest":
        return [(math.floor(p + Fraction(1, 2) + Fraction(1, 2**24)), 1)]
    reach = 1 if method == "bilinear" else 2
    pixels = range(math.floor(p) - reach + 1, math.floor(p) + reach + 1)
    return [(i, _keys(abs(float(p - i))) if reach == 2 else 1 - abs(float(p - i))) for i in pixels]


def _keys(d):
    return 1.5 * d**3 - 2.5 * d**2 + 1 if d < 1 else -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2


class _Interpreted:
    def __init__(self, recipe, make, origin):
        self._func = make()

    def __call__(self, *arguments, **scalars):
        (output,), (*inputs, out) = outputs_of(self._func), arguments
        lengths = zip(output.shape, out.shape, strict=True)
        out[...] = interpret(
            self._func, *inputs, **{n.name: value for n, value in lengths if hasattr(n, "name")} | scalars
        )
        return out

    def _repeat(self, *arguments):
        return False


_INTERPRETED = {}


@contextlib.contextmanager
def interpreting():
    """Makes the warps interpret their functions. They have too many kernels to compile them all in every run."""
    with (
        mock.patch.multiple(kernels, build_recipe=_Interpreted, _kernels=_INTERPRETED),
        mock.patch.object(arrays, "_plans", Memo()),
    ):
        yield
