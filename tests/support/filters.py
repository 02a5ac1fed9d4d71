"""Programs as a user might write them, one for each way in which lowering fetches a vector."""

from aliquot import te


def _rows(dtype, channels=None):
    h, n = te.var("h"), te.var("n")
    return te.placeholder([h, n] + [channels] * bool(channels), dtype, "x"), h, n


def contiguous(dtype):
    x, h, n = _rows(dtype)
    return te.create_prim_func([x, te.compute([h, n], lambda y, i: x[y, i] + x[h - 1 - y, i], "y")])


def doubled(dtype):
    x, h, n = _rows(dtype)
    return te.create_prim_func([x, te.compute([h, 2 * n], lambda y, i: x[y, i // 2], "y")])


def mirrored(dtype):
    x, h, n = _rows(dtype)
    return te.create_prim_func([x, te.compute([h, n], lambda y, i: x[y, n - 1 - i], "y")])


def to_planes(dtype):
    x, h, n = _rows(dtype, 3)
    return te.create_prim_func([x, te.compute([3, h, n], lambda c, y, i: x[y, i, c], "y")])


def from_planes(dtype):
    h, n = te.var("h"), te.var("n")
    x = te.placeholder([3, h, n], dtype, "x")
    return te.create_prim_func([x, te.compute([h, n, 3], lambda y, i, c: x[c, y, i], "y")])


def stretched(dtype):
    x, h, n = _rows(dtype, 3)
    m = te.var("m")
    return te.create_prim_func([x, te.compute([h, m, 3], lambda y, i, c: x[y, i * n // m, c], "y")])


def transposed(dtype):
    x, h, n = _rows(dtype)
    return te.create_prim_func([x, te.compute([n, h], lambda i, y: x[y, i], "y")])


def padded(dtype):
    x, h, n = _rows(dtype)

    def element(y, i):
        return te.if_then_else(te.all(y >= 1, y <= h, i >= 2, i < n + 2), x[y - 1, i - 2], te.const(7, dtype))

    return te.create_prim_func([x, te.compute([h + 2, n + 5], element, "y")])


def weighted(axis, dtype="uint8", weight_bits=22):
    """A sum over `taps` inputs along one axis of an RGB image, with made-up weights of the given width."""
    x, h, n = _rows(dtype, 3)
    m, taps, length = te.var("m"), te.min(te.var("taps"), x.shape[axis]), x.shape[axis]
    half = 1 << weight_bits - 1

    def weight(i, k):
        return ((i * 7919 + k * 104729) % (2 * half) - half).astype("int32")

    weights, k = te.compute([m, taps], weight, "weights"), te.reduce_axis((0, taps), "k")

    def total(*indices):
        i, source = indices[axis], list(indices)
        source[axis] = te.min(i * length // m, length - taps) + k
        return te.sum(x[tuple(source)].astype("int32") * weights[i, k], axis=k)

    sums = te.compute([m, n, 3] if axis == 0 else [h, m, 3], total, "sums")
    y = te.compute(sums.shape, lambda *i: te.max(te.min(sums[i] >> weight_bits, 255), 0).astype("uint8"), "y")
    return te.create_prim_func([x, y])
