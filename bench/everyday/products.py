"""Products of matrices, and dense convolutions."""

from __future__ import annotations

from functools import partial

import numpy as np

from aliquot import te, topi
from bench.data import noise
from bench.everyday.program import GREY, Program

MATRICES = ((512, 512, 512), (1000, 768, 300), (197, 1024, 1000))
"""Rows, terms and columns."""
LAYERS = ((64, 56, 56, 64), (16, 180, 321, 32), (128, 28, 28, 128))
"""Channels, height, width and filters."""


def shaped(*picks):
    """Arrays whose lengths are the given ones of the program's shape."""
    return lambda shape: [noise(tuple(shape[dim] for dim in each), "float32") for each in picks]


def layer(taps):
    return lambda shape: [noise((1, *shape[:3]), "float32"), noise((shape[3], shape[0], taps, taps), "float32")]


def matmul_te(a, b):
    k = te.reduce_axis((0, a.shape[1]))
    return te.compute((a.shape[0], b.shape[1]), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k))


def convolve(x, w):
    margin, (height, width) = w.shape[-1] // 2, x.shape[2:]
    padded = np.pad(x[0], [(0, 0), (margin, margin), (margin, margin)])
    taps = np.ndindex(w.shape[2:])
    return sum(np.tensordot(w[..., i, j], padded[:, i : i + height, j : j + width], 1) for i, j in taps)[None]


PRODUCT = partial(Program, kind="products", numpy=np.matmul, torch=lambda t, a, b: a @ b)
CONVOLUTION = partial(
    Program,
    kind="products",
    shapes=LAYERS,
    numpy=convolve,
    torch=lambda t, x, w: t.nn.functional.conv2d(x, w, padding=w.shape[-1] // 2),
    te=lambda x, w: topi.nn.conv2d(x, w, 1, w.shape[-1] // 2, 1),
    fast_math=True,
)

PROGRAMS = [
    PRODUCT("matrix_vector", shapes=GREY, inputs=shaped((0, 1), (1,))),
    PRODUCT("vector_matrix", shapes=GREY, inputs=shaped((0,), (0, 1))),
    PRODUCT("matmul", shapes=MATRICES, inputs=shaped((0, 1), (1, 2))),
    PRODUCT("matmul_symbolic", shapes=MATRICES, inputs=shaped((0, 1), (1, 2)), symbolic=True),
    PRODUCT(
        "matmul_transposed",
        shapes=MATRICES,
        inputs=shaped((0, 1), (2, 1)),
        numpy=lambda a, b: a @ b.T,
        torch=lambda t, a, b: a @ b.T,
    ),
    PRODUCT("matmul_te", shapes=MATRICES, inputs=shaped((0, 1), (1, 2)), te=matmul_te, fast_math=True),
    CONVOLUTION("conv3x3_te", inputs=layer(3)),
    CONVOLUTION("conv1x1_te", inputs=layer(1)),
]
