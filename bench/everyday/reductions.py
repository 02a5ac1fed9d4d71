"""Reductions along each axis, and the normalisations that are made of them."""

from __future__ import annotations

from functools import partial

import numpy as np

from aliquot import te, topi
from bench.data import noise
from bench.everyday.program import GREY, RGB, Program, of

F32, U8 = of("float32"), of("uint8")
FEATURES = ((1, 256, 56, 56), (8, 2048, 7, 7), (4, 512, 14, 14))
TOKENS = ((2048, 768), (12, 197, 197), (577, 1024))


def row_peaks(x):
    k = te.reduce_axis((0, x.shape[1]))
    return te.compute(x.shape[:1], lambda i: te.max(x[i, k], axis=k))


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def log_softmax(x):
    shifted = x - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def layer_norm(x, gamma, beta):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * gamma + beta


def with_gains(shape):
    return [noise(shape, "float32"), *noise((2, shape[-1]), "float32")]


def torch_layer_norm(torch, x, gamma, beta):
    return torch.nn.functional.layer_norm(x, x.shape[-1:], gamma, beta)


def last(name, *arguments, **keywords):
    return Program(name, "last-axis", *arguments, **keywords)


def first(name, *arguments, **keywords):
    return Program(name, "first-axis", *arguments, **keywords)


SOFTMAX = partial(
    Program, kind="normalising", shapes=TOKENS, inputs=F32, numpy=softmax, torch=lambda t, x: x.softmax(-1)
)
LAYER_NORM = partial(
    Program, kind="normalising", shapes=TOKENS, inputs=with_gains, numpy=layer_norm, torch=torch_layer_norm
)

PROGRAMS = [
    last("sum", GREY, F32, lambda x: x.sum(), lambda cv, x: cv.sumElems(x)[0], lambda t, x: x.sum()),
    last(
        "sum_rows",
        GREY,
        F32,
        lambda x: x.sum(1),
        lambda cv, x: cv.reduce(x, 1, cv.REDUCE_SUM)[:, 0],
        lambda t, x: x.sum(1),
    ),
    last("sum_bytes", GREY, U8, lambda x: x.sum(), lambda cv, x: cv.sumElems(x)[0], lambda t, x: x.sum()),
    last(
        "sum_rows_bytes",
        GREY,
        U8,
        lambda x: x.sum(1),
        lambda cv, x: cv.reduce(x, 1, cv.REDUCE_SUM, dtype=cv.CV_32S)[:, 0],
        lambda t, x: x.sum(1),
    ),
    last("mean_symbolic", RGB, F32, lambda x: x.mean(), torch=lambda t, x: x.mean(), symbolic=True),
    last(
        "std", GREY, F32, lambda x: x.std(), lambda cv, x: cv.meanStdDev(x)[1][0, 0], lambda t, x: x.std(correction=0)
    ),
    last("max_bytes", RGB, U8, lambda x: x.max(), torch=lambda t, x: x.max()),
    last(
        "max_rows_bytes",
        GREY,
        U8,
        lambda x: x.max(axis=1),
        lambda cv, x: cv.reduce(x, 1, cv.REDUCE_MAX)[:, 0],
        lambda t, x: x.amax(1),
    ),
    last("max", GREY, F32, lambda x: x.max(), torch=lambda t, x: x.max()),
    last("min_rows_symbolic", GREY, F32, lambda x: x.min(-1), torch=lambda t, x: x.amin(-1), symbolic=True),
    last("max_rows_te", GREY, of("int16"), lambda x: x.max(1), torch=lambda t, x: x.amax(1), te=row_peaks),
    last("argmax_rows", GREY, F32, lambda x: x.argmax(1), torch=lambda t, x: x.argmax(1)),
    last("argmax", GREY, F32, lambda x: x.argmax(), torch=lambda t, x: x.argmax()),
    last(
        "argmax_classes",
        ((360, 640, 21), (256, 256, 150), (512, 512, 8)),
        F32,
        lambda x: x.argmax(-1),
        torch=lambda t, x: x.argmax(-1),
    ),
    last("count", GREY, U8, lambda x: (x > 128).sum(), torch=lambda t, x: (x > 128).sum()),
    last("channel_means_bytes", RGB, U8, lambda x: x.mean((0, 1)), lambda cv, x: np.array(cv.mean(x)[:3])),
    last(
        "channel_means",
        RGB,
        F32,
        lambda x: x.mean((0, 1)),
        lambda cv, x: np.array(cv.mean(x)[:3]),
        lambda t, x: x.mean((0, 1)),
    ),
    last("global_average", FEATURES, F32, lambda x: x.mean((2, 3)), torch=lambda t, x: x.mean((2, 3))),
    last("global_max", FEATURES, F32, lambda x: x.max((2, 3)), torch=lambda t, x: x.amax((2, 3))),
    first(
        "sum_columns",
        GREY,
        F32,
        lambda x: x.sum(0),
        lambda cv, x: cv.reduce(x, 0, cv.REDUCE_SUM)[0],
        lambda t, x: x.sum(0),
    ),
    first("mean_columns_symbolic", GREY, F32, lambda x: x.mean(0), torch=lambda t, x: x.mean(0), symbolic=True),
    first(
        "max_columns",
        GREY,
        F32,
        lambda x: x.max(0),
        lambda cv, x: cv.reduce(x, 0, cv.REDUCE_MAX)[0],
        lambda t, x: x.amax(0),
    ),
    first(
        "argmax_planes",
        ((21, 360, 640), (150, 128, 128), (80, 200, 301)),
        F32,
        lambda x: x.argmax(0),
        torch=lambda t, x: x.argmax(0),
    ),
    first(
        "mean_frames",
        ((8, 540, 960), (100, 128, 171), (30, 240, 320)),
        F32,
        lambda x: x.mean(0),
        torch=lambda t, x: x.mean(0),
    ),
    SOFTMAX("softmax"),
    SOFTMAX("softmax_symbolic", symbolic=True),
    SOFTMAX("softmax_topi", te=topi.nn.softmax),
    Program("log_softmax", "normalising", TOKENS, F32, log_softmax, torch=lambda t, x: x.log_softmax(-1)),
    LAYER_NORM("layer_norm"),
    LAYER_NORM("layer_norm_topi", te=lambda *each: topi.nn.layer_norm(*each, [-1])),
]
