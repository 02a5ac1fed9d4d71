"""The real Pillow and OpenCV behind one signature, that of `aliquot.resize`, and images to give them."""

import functools
import inspect

import cv2
import numpy as np
import skimage.data
from PIL import Image

FLOAT_TOLERANCE = 4e-6
"""The promise for data in [0, 1]."""

CV2_FLAGS = {
    "nearest": cv2.INTER_NEAREST,
    "nearest-exact": cv2.INTER_NEAREST_EXACT,
    "bilinear": cv2.INTER_LINEAR,
    "bilinear-exact": cv2.INTER_LINEAR_EXACT,
    "area": cv2.INTER_AREA,
    "bicubic": cv2.INTER_CUBIC,
    "lanczos": cv2.INTER_LANCZOS4,
}


def pillow_resize(x, size, method, *, box=None, alpha=None):
    """Channels are resized one by one, except with alpha, which makes the image RGBA or LA."""
    if x.ndim == 3 and alpha is None:
        return np.dstack([pillow_resize(plane, size, method, box=box) for plane in np.moveaxis(x, 2, 0)])
    edges = None if box is None else (box[1][0], box[0][0], box[1][1], box[0][1])
    return np.asarray(Image.fromarray(x).resize(size[::-1], Image.Resampling[method.upper()], edges))


def opencv_resize(x, size, method, *, scale=None):
    if method == "area" and x.shape[2:] > (4,) and not _has_whole_steps(x, size):  # OpenCV refuses these.
        return np.dstack([opencv_resize(plane, size, method) for plane in np.moveaxis(x, 2, 0)])
    cv2.ipp.setUseIPP(False)
    fy, fx = scale or (0, 0)
    resized = cv2.resize(x, size and size[::-1], fx=fx, fy=fy, interpolation=CV2_FLAGS[method])
    return resized.reshape(resized.shape[:2] + x.shape[2:])


def _has_whole_steps(x, size):
    return all((1 / (m / n)).is_integer() for n, m in zip(x.shape, size, strict=False))


@functools.cache
def photo():
    return skimage.data.astronaut()


def photo_as(dtype, channels):
    """375 by 501 pixels. Floats lie in [0, 1]; integers fill their type."""
    levels = np.dstack([photo(), photo()[::-1]])[:375, :501, :channels] / 255
    return (levels if dtype == "float32" else np.rint(levels * np.iinfo(dtype).max)).astype(dtype)


def random_image(rng, shape, dtype):
    """Noise, hard edges or the values of a photo. Floats lie in [0, 1]; integers fill their type, up to 2^29."""
    kind = rng.integers(3)
    if kind == 0:
        levels = rng.random(shape)
    elif kind == 1:
        levels = rng.integers(2, size=shape).astype(float)
    else:
        top, left = rng.integers(256, size=2)
        crop = photo()[top:, left:]
        positions = np.ix_(*(np.arange(length) for length in shape))
        dims = np.argsort(shape, kind="stable")[::-1]  # The two longest axes run down and across the photo.
        rows, columns = positions[dims[0]], positions[dims[1 % len(shape)]]
        levels = crop[rows % 256, columns % 256, sum((positions[dim] for dim in dims[2:]), 0) % 3] / 255
    if np.dtype(dtype).kind == "f":
        return np.ascontiguousarray(levels, dtype)
    low, high = max(np.iinfo(dtype).min, -(2**29)), min(np.iinfo(dtype).max, 2**29)
    return np.ascontiguousarray(np.rint(low + levels * (high - low)), dtype)


def random_lengths(rng, count=2, longest=90):
    """Old and new lengths of `count` axes. Tiny, unchanged and whole-ratio axes are frequent: they are special."""
    shared_ratio = rng.choice([0, 0, 0, 0, 1, 2, 2, 3])

    def pair():
        short, kind = int(rng.integers(1, longest // 4)), rng.integers(8)
        if shared_ratio and kind:
            return short * int(shared_ratio), short
        if kind <= 1:
            return (short, short) if kind else (short, short * int(rng.integers(2, 5)))
        return tuple(int(rng.integers(1, longest if rng.integers(4) else 5)) for _ in range(2))

    old, new = zip(*(pair() for _ in range(count)), strict=True)
    return old, new


def random_scales(rng, old, new):
    """Factors that give at least one output: round ones, and ones near new / old."""

    def near(n, m):
        return max(float((m + rng.choice([0, rng.uniform(-0.4, 0.9)])) / n), 1.01 / n)

    simple = float(rng.choice([0.5, 0.5, 0.25, 1 / 3, 0.1, 0.75, 1, 1.01, 1.5, 2, 2.01, 3]))
    if rng.integers(2) and min(old) * simple >= 1:
        return (simple,) * len(old)
    return tuple(map(near, old, new))


def random_box(rng, shape):
    """Whole, half or arbitrary edges."""

    def edges(n):
        parts = int(rng.choice([1, 1, 2, 10, 999983]))
        start = int(rng.integers(n * parts))
        return (0, n) if rng.integers(5) == 0 else (start / parts, int(rng.integers(start, n * parts) + 1) / parts)

    return edges(shape[0]), edges(shape[1])


def assert_matches(actual, expected, case, *, tolerance=FLOAT_TOLERANCE):
    """Integers are equal, and floats within the tolerance."""
    if expected.dtype.kind == "f" and tolerance:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=str(case), strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=str(case), strict=True)


def defaults_of(function):
    return [(name, parameter.default) for name, parameter in inspect.signature(function).parameters.items()]
