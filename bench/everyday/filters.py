"""Filters and stencils, in several spellings. Every one repeats the edge, or pads with zeros."""

from __future__ import annotations

import numpy as np

from aliquot import te, topi
from bench.data import noise
from bench.everyday.program import GREY, RGB, Program, of

F32, U8 = of("float32"), of("uint8")
FEATURES = ((1, 64, 112, 112), (2, 144, 56, 56), (1, 96, 76, 102))
EVEN_RGB = ((1080, 1920, 3), (1334, 1002, 3), (900, 1602, 3))


def with_weights(*taps):
    def inputs(shape):
        weights = noise(taps, "float32")
        return [noise(shape, "float32"), weights / weights.sum()]

    return inputs


def shifts(x, rows, columns):
    """`x` moved by each offset of a window, row by row."""
    padded = np.pad(x, [(rows // 2,) * 2, (columns // 2,) * 2, *[(0, 0)] * (x.ndim - 2)], "edge")
    return [padded[i : i + x.shape[0], j : j + x.shape[1]] for i in range(rows) for j in range(columns)]


def weighted(views, weights):
    return sum(view * weight for view, weight in zip(views, weights, strict=True))


def filter2d(x, w):
    return weighted(shifts(x, *w.shape), [w[i, j] for i in range(w.shape[0]) for j in range(w.shape[1])])


def separable(x, w):
    return weighted(shifts(weighted(shifts(x, 1, w.shape[0]), w), w.shape[0], 1), w)


def clamped(index, length):
    return te.max(te.min(index, length - 1), 0)


def filter2d_te(x, w):
    (height, width, *_), (rows, columns) = x.shape, w.shape
    i, j = te.reduce_axis((0, rows)), te.reduce_axis((0, columns))

    def element(y, u, *c):
        value = x[(clamped(y + i - rows // 2, height), clamped(u + j - columns // 2, width), *c)]
        return te.sum(value * w[i, j], axis=[i, j])

    return te.compute(x.shape, element)


def separable_te(x, w):
    def along(source, dim):
        k = te.reduce_axis((0, w.shape[0]))

        def element(*at):
            place = clamped(at[dim] + k - w.shape[0] // 2, x.shape[dim])
            return te.sum(source[(*at[:dim], place, *at[dim + 1 :])] * w[k], axis=k)

        return te.compute(x.shape, element)

    return along(along(x, 1), 0)


def blur(x):
    taps = 1, 4, 6, 4, 1
    rows = weighted(shifts(x.astype(np.uint16), 1, 5), taps)
    return ((weighted(shifts(rows, 5, 1), taps) + 128) >> 8).astype(np.uint8)


def gradients(x):
    a, b, c, d, _, f, g, h, i = shifts(x, 3, 3)
    return c + 2 * f + i - a - 2 * d - g, g + 2 * h + i - a - 2 * b - c


def harris(x):
    dx, dy = (each / 12 for each in gradients(x))
    xx, xy, yy = (sum(shifts(each, 3, 3)) for each in (dx * dx, dx * dy, dy * dy))
    return xx * yy - xy * xy - 0.04 * (xx + yy) ** 2


def erode(x):
    least, *others = shifts(x, 3, 3)
    for other in others:
        least = np.minimum(least, other)
    return least


def depthwise(x, w):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    height, width = x.shape[2:]
    return sum(
        padded[..., i : i + height, j : j + width] * w[:, 0, i, j, None, None] for i in range(3) for j in range(3)
    )


def with_kernels(shape):
    return [noise(shape, "float32"), noise((shape[1], 1, 3, 3), "float32")]


def blocks(x):
    return x.reshape(*x.shape[:2], x.shape[2] // 2, 2, x.shape[3] // 2, 2)


def pixel_shuffle(x):
    n, c, h, w = x.shape
    return x.reshape(n, c // 4, 2, 2, h, w).transpose(0, 1, 4, 2, 5, 3).reshape(n, c // 4, 2 * h, 2 * w)


def halve(x):
    wide = x.astype(np.uint16)
    return ((wide[::2, ::2] + wide[::2, 1::2] + wide[1::2, ::2] + wide[1::2, 1::2] + 2) >> 2).astype(np.uint8)


def cv_filter2d(cv, x, w):
    return cv.filter2D(x, -1, w, borderType=cv.BORDER_REPLICATE)


def cv_separable(cv, x, w):
    return cv.sepFilter2D(x, -1, w, w, borderType=cv.BORDER_REPLICATE)


def torch_depthwise(torch, x, w):
    return torch.nn.functional.conv2d(x, w, padding=1, groups=len(w))


def long(name, *arguments, **keywords):
    return Program(name, "filters", *arguments, **keywords)


def short(name, *arguments, **keywords):
    return Program(name, "stencils", *arguments, **keywords)


PROGRAMS = [
    long("filter5x5_te", GREY, with_weights(5, 5), filter2d, cv_filter2d, te=filter2d_te),
    long("filter7x7_te_symbolic", GREY, with_weights(7, 7), filter2d, cv_filter2d, te=filter2d_te, symbolic=True),
    long("filter3x3_rgb_te", RGB, with_weights(3, 3), filter2d, cv_filter2d, te=filter2d_te),
    long("filter5x5", GREY, with_weights(5, 5), filter2d, cv_filter2d),
    long("separable21_te", GREY, with_weights(21), separable, cv_separable, te=separable_te),
    long("separable31_rgb_te_symbolic", RGB, with_weights(31), separable, cv_separable, te=separable_te, symbolic=True),
    long("separable15", GREY, with_weights(15), separable, cv_separable),
    long("harris", GREY, F32, harris, lambda cv, x: cv.cornerHarris(x, 3, 3, 0.04, borderType=cv.BORDER_REPLICATE)),
    short("blur_rgb", RGB, U8, blur, lambda cv, x: cv.GaussianBlur(x, (5, 5), 0, borderType=cv.BORDER_REPLICATE)),
    short(
        "box_symbolic",
        GREY,
        F32,
        lambda x: sum(shifts(x, 3, 3)) / 9,
        lambda cv, x: cv.blur(x, (3, 3), borderType=cv.BORDER_REPLICATE),
        symbolic=True,
    ),
    short(
        "sobel",
        GREY,
        U8,
        lambda x: gradients(x.astype(np.int16)),
        lambda cv, x: cv.spatialGradient(x, borderType=cv.BORDER_REPLICATE),
    ),
    short("erode", GREY, U8, erode, lambda cv, x: cv.erode(x, None)),
    short("pyramid", RGB, U8, lambda x: blur(x)[::2, ::2], lambda cv, x: cv.pyrDown(x, borderType=cv.BORDER_REPLICATE)),
    short(
        "halve_rgb", EVEN_RGB, U8, halve, lambda cv, x: cv.resize(x, None, fx=0.5, fy=0.5, interpolation=cv.INTER_AREA)
    ),
    short(
        "max_pool", FEATURES, F32, lambda x: blocks(x).max((3, 5)), torch=lambda t, x: t.nn.functional.max_pool2d(x, 2)
    ),
    short(
        "average_pool_topi",
        FEATURES,
        F32,
        lambda x: blocks(x).mean((3, 5)),
        torch=lambda t, x: t.nn.functional.avg_pool2d(x, 2),
        te=lambda x: topi.nn.pool2d(x, 2, 2, 1, 0, "avg"),
    ),
    short("depthwise", FEATURES, with_kernels, depthwise, torch=torch_depthwise),
    short(
        "depthwise_topi",
        FEATURES,
        with_kernels,
        depthwise,
        torch=torch_depthwise,
        te=lambda x, w: topi.nn.group_conv2d_nchw(x, w, 1, 1, 1, w.shape[0]),
    ),
    short("pixel_shuffle", FEATURES, F32, pixel_shuffle, torch=lambda t, x: t.pixel_shuffle(x, 2)),
]
