"""Small functions for the tests of the runtime, each with what NumPy says of it."""

import numpy as np

from aliquot import te


def upsample_add(shape=None, offset=0):
    """out[c, h, w] = x[c, h // 2, w // 2] + y[c, h, w] + offset. A new offset makes a function that no cache has."""
    c, h, w = shape or map(te.var, "CHW")
    x = te.placeholder((c, h, w), "int32", "x")
    y = te.placeholder((c, 2 * h, 2 * w), "int32", "y")
    out = te.compute(y.shape, lambda k, i, j: x[k, i // 2, j // 2] + y[k, i, j] + offset, "out")
    return te.create_prim_func([x, y, out])


def upsample_add_case(shape, offset=0, seed=0):
    """x, y, and the right output."""
    c, h, w = shape
    random = np.random.default_rng(seed)
    x = random.integers(-1000, 1000, (c, h, w), np.int32)
    y = random.integers(-1000, 1000, (c, 2 * h, 2 * w), np.int32)
    return x, y, x.repeat(2, 1).repeat(2, 2) + y + offset


def by_shape():
    """Three chains, of which the shape of x picks one."""
    h, w = te.var("H"), te.var("W")
    x = te.placeholder((h, w), "int32", "x")

    def stage(value, name):
        return te.compute((h, w), value, name)

    def either(condition, a, b, name):
        return stage(lambda i, j: te.if_then_else(condition, a[i, j], b[i, j]), name)

    doubled = stage(lambda i, j: 2 * x[i, j], "doubled")
    tall = stage(lambda i, j: doubled[h - 1 - i, j], "tall")
    narrow = stage(lambda i, j: x[i, j] + 1, "narrow")
    wide = stage(lambda i, j: x[i, w - 1 - j], "wide")
    return te.create_prim_func([x, either(w < h, tall, either(w < 8, narrow, wide, "flat"), "out")])


def by_shape_case(h, w):
    x = np.arange(h * w, dtype=np.int32).reshape(h, w)
    return x, 2 * x[::-1] if w < h else x + 1 if w < 8 else x[:, ::-1]
