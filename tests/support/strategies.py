"""A small program for each of the scheduler's strategies, as a function of the lengths of its rows and its columns."""

import numpy as np
from support.tensors import noise

import aliquot as aq
from aliquot import te, topi

_TABLE, _PALETTE = noise([256], "uint8"), noise([1024, 3], "uint8")


def _traced(function, dtype, *channels):
    def make(h, w):
        """A length that is None is symbolic."""
        jitted = aq.jit(function)
        for other in (70, 91):
            func = jitted.prim_func(np.zeros((h or other, w or other + 40, *channels), dtype))
        return func

    return make


def _filtered(x):
    weights, (h, w) = np.arange(25, dtype="float32").reshape(5, 5), x.shape
    padded = np.pad(x, 2, "edge")
    return sum(padded[i : i + h, j : j + w] * weights[i, j] for i in range(5) for j in range(5))


def _clamped_taps(h, w):
    x = te.placeholder([h or te.var("h"), w or te.var("w"), 3], "int16", "x")
    weights, k = te.compute([7], lambda k: (k * 5 - 11).astype("int16"), "weights"), te.reduce_axis((0, 7), "k")

    def element(y, i, c):
        tap = x[y, te.min(te.max(i + k - 3, 0), x.shape[1] - 1), c]
        return te.sum(tap.astype("int32") * weights[k].astype("int32"), axis=k)

    return te.create_prim_func([x, te.compute(x.shape, element, "y")])


def _two_results(x):
    small = aq.resize(x, (x.shape[0] * 2, x.shape[1] + 3), layout="HWC")
    return small[..., ::-1], (small.astype("float32") / 255).transpose(2, 0, 1)


def _shrunk(like, method):
    return lambda x: aq.resize(x, (x.shape[0] // 2 + 1, x.shape[1] // 9 + 1), method, like=like, layout="HWC")


STRATEGIES = {
    "lanes along the reduced axis": _traced(lambda x: (x.max(1), x.sum(), x.argmin(1)), "uint8"),
    "float reductions": _traced(lambda x: (x.sum(1), x.mean(0), x.max(), x.argmax()), "float32"),
    "means of channels": _traced(lambda x: x.mean((0, 1)), "uint8", 3),
    "softmax": _traced(lambda x: topi.nn.softmax(x), "float32"),
    "transposed bytes": _traced(lambda x: x.T + 1, "uint8"),
    "turned pixels": _traced(np.rot90, "uint16", 3),
    "a table in registers": _traced(lambda x: np.asarray(_TABLE, like=x)[x], "uint8"),
    "neighbours in one load": _traced(lambda x: np.asarray(_PALETTE, like=x)[x & 1023], "uint16"),
    "peeled borders": _traced(lambda x: np.pad(x, [(1, 2), (9, 20), (0, 0)], "reflect"), "uint8", 5),
    "a stencil": _traced(_filtered, "float32"),
    "padded taps": _clamped_taps,
    "register tiles": _traced(lambda x: x @ x.T, "float32"),
    "two results": _traced(_two_results, "uint8", 3),
    "strips": _traced(_shrunk("pillow", "bicubic"), "uint8", 4),
    "lanes one by one": _traced(_shrunk("opencv", "bilinear"), "float32", 1),
    "a pixel in one load": _traced(_shrunk("opencv", "bilinear"), "float32", 3),
}
