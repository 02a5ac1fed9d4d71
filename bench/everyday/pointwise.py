"""Arithmetic on each pixel."""

from __future__ import annotations

import numpy as np

from bench.everyday.program import GREY, RGB, Program, of

F32, U8 = of("float32"), of("uint8")
LUMA = np.float32([0.299, 0.587, 0.114])
SEPIA = np.float32([[0.393, 0.769, 0.189], [0.349, 0.686, 0.168], [0.272, 0.534, 0.131]])
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


def grey_bytes(x):
    wide = x.astype(np.uint16)
    return ((77 * wide[..., 0] + 150 * wide[..., 1] + 29 * wide[..., 2] + 128) >> 8).astype(np.uint8)


def program(name, *arguments, **keywords):
    return Program(name, "pointwise", *arguments, **keywords)


PROGRAMS = [
    program("grey_bytes", RGB, U8, grey_bytes, lambda cv, x: cv.cvtColor(x, cv.COLOR_RGB2GRAY)),
    program("grey", RGB, F32, lambda x: x @ LUMA, lambda cv, x: cv.cvtColor(x, cv.COLOR_RGB2GRAY)),
    program("colour_matrix", RGB, F32, lambda x: x @ SEPIA.T, lambda cv, x: cv.transform(x, SEPIA)),
    program("normalise_symbolic", RGB, U8, lambda x: (x.astype(np.float32) / 255 - MEAN) / STD, symbolic=True),
    program(
        "threshold",
        GREY,
        U8,
        lambda x: np.where(x > 100, np.uint8(255), np.uint8(0)),
        lambda cv, x: cv.threshold(x, 100, 255, cv.THRESH_BINARY)[1],
    ),
    program(
        "blend",
        RGB,
        of("float32", "float32"),
        lambda a, b: 0.3 * a + 0.7 * b,
        lambda cv, a, b: cv.addWeighted(a, 0.3, b, 0.7, 0),
    ),
    program("gamma", GREY, F32, lambda x: x**2.2, lambda cv, x: cv.pow(x, 2.2), lambda t, x: x**2.2),
    program("logarithm", GREY, F32, lambda x: np.log(x + 1), torch=lambda t, x: (x + 1).log()),
    program("sigmoid", GREY, F32, lambda x: 1 / (1 + np.exp(-x)), torch=lambda t, x: x.sigmoid()),
    program(
        "stretch",
        GREY,
        F32,
        lambda x: (x - x.min()) / (x.max() - x.min()),
        lambda cv, x: cv.normalize(x, None, 0, 1, cv.NORM_MINMAX),
    ),
    program(
        "pad_rgb",
        RGB,
        U8,
        lambda x: np.pad(x, [(16, 16), (16, 16), (0, 0)], "reflect"),
        lambda cv, x: cv.copyMakeBorder(x, 16, 16, 16, 16, cv.BORDER_REFLECT_101),
    ),
]
