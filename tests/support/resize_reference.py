"""Resizes from their definitions, in Fractions and dense matrices. Nothing here comes from the compiler."""

import math
from fractions import Fraction

import numpy as np

HALF = Fraction(1, 2)
PLAIN_MODES = ("asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners", "tf_half_pixel_for_nn")
ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round": round,
    "round_prefer_floor": lambda position: math.ceil(position - HALF),
    "round_prefer_ceil": lambda position: math.floor(position + HALF),
}


def position(mode, n, m, i, roi=(0, 1)):
    """Where output i of m lies among n inputs."""
    match mode:
        case "asymmetric":
            return Fraction(i * n, m)
        case "half_pixel":
            return (i + HALF) * n / m - HALF
        case "pytorch_half_pixel":
            return position("half_pixel", n, m, i) if m > 1 else Fraction(0)
        case "align_corners":
            return Fraction(i * (n - 1), m - 1) if m > 1 else Fraction(0)
        case "tf_half_pixel_for_nn":
            return (i + HALF) * n / m
    start, stop = map(Fraction, roi)
    return (start + (stop - start) * (Fraction(i, m - 1) if m > 1 else HALF)) * (n - 1)


def keys(distance, a):
    d = abs(distance)
    return (a + 2) * d**3 - (a + 3) * d**2 + 1 if d < 1 else a * (d**3 - 5 * d**2 + 8 * d - 4) if d < 2 else 0


def topi_matrix(n, positions, method, rounding="floor", alpha=-0.75, exclude=False):
    """[m, n] weights: no antialiasing, and the edge repeats."""
    matrix = np.zeros((len(positions), n))
    for i, at in enumerate(positions):
        left = math.floor(at)
        if method == "nearest_neighbor":
            taps = {ROUNDINGS[rounding](at): 1}
        elif method == "linear":
            taps = {j: 1 - abs(at - j) for j in (left, left + 1)}
        else:
            taps = {j: keys(at - j, Fraction(alpha)) for j in range(left - 1, left + 3) if not exclude or 0 <= j < n}
        for j, weight in taps.items():
            matrix[i, min(max(j, 0), n - 1)] += weight / sum(taps.values())
    return matrix


def exact_matrix(n, m, method, antialias=True, align_corners=False, box=None):
    """[m, n] weights of exact mode: taps outside are dropped, and the rest renormalised."""
    start, stop = map(Fraction, box or (0, n))
    step = Fraction(n - 1, max(m - 1, 1)) if align_corners else (stop - start) / m
    width = float(max(step, 1) if antialias else 1)
    matrix = np.zeros((m, n))
    for i in range(m):
        centre = i * step if align_corners else start + (i + HALF) * step - HALF
        whole = math.floor(centre)
        distance = np.abs(np.arange(n) - whole - float(centre - whole))
        d = distance / width
        if method == "nearest":
            matrix[i, min(math.floor(centre + HALF), n - 1)] = 1
        elif method == "area":
            matrix[i] = np.clip((float(step) + 1) / 2 - distance, 0, min(float(step), 1))
        elif method == "bilinear":
            matrix[i] = np.maximum(1 - d, 0)
        elif method == "bicubic":
            matrix[i] = np.select([d < 1, d < 2], [1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2])
        else:
            matrix[i] = np.where(d < 3, np.sinc(d) * np.sinc(d / 3), 0)
    return matrix / matrix.sum(axis=1, keepdims=True)


def apply_matrices(x, matrices):
    """`x` in float64, with each dimension in `matrices` multiplied by its matrix."""
    result = np.asarray(x, np.float64)
    for dim, matrix in matrices.items():
        result = np.moveaxis(np.tensordot(matrix, result, (1, dim)), 0, dim)
    return result


def exact_resize(x, size, method, dims=None, box=None, **options):
    """The float64 result, saturated if `x` holds integers, but not rounded."""
    dims, boxes = dims or range(len(size)), box or [None] * len(size)
    matrices = {
        dim: exact_matrix(x.shape[dim], m, method, box=span, **options)
        for dim, m, span in zip(dims, size, boxes, strict=True)
    }
    return saturated(apply_matrices(x, matrices), x.dtype)


def saturated(values, dtype):
    if np.dtype(dtype).kind == "f":
        return values
    return np.clip(values, 0, 1) if dtype == np.bool_ else np.clip(values, np.iinfo(dtype).min, np.iinfo(dtype).max)
