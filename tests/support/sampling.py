"""Warps as a user would write them in te, in several spellings, for the rules about scattered reads."""

from aliquot import te

BORDERS = {
    "clamp": lambda i, n: te.max(te.min(i, n - 1), 0),
    "wrap": lambda i, n: i % n,
    "reflect": lambda i, n: te.min(i % (2 * n), 2 * n - 1 - i % (2 * n)),
}


def sampler(dtype, layout, channels, taps, border, *, by_map=False, as_sum=False, index_type="int32"):
    """A function of an image and a 2x3 matrix, or else a map. It adds up the `taps` by `taps` pixels at each place."""
    lengths = {"H": te.var("H"), "W": te.var("W"), "C": channels}
    sizes = lengths | {"H": te.var("OH"), "W": te.var("OW")}
    x = te.placeholder([lengths[letter] for letter in layout], dtype, "x")
    m = te.placeholder((sizes["H"], sizes["W"], 2) if by_map else (2, 3), "float32", "m")

    def element(*indices):
        at = dict(zip(layout, indices, strict=True))
        i, j = at["H"], at["W"]
        p = [m[i, j, row] if by_map else m[row, 0] * j + m[row, 1] * i + m[row, 2] for row in (1, 0)]
        top, left = (te.floor(each).astype(index_type) - (taps - 1) // 2 for each in p)

        def tap(down, across):
            v, u, fold = top + down, left + across, BORDERS.get(border, BORDERS["clamp"])
            value = x[tuple((at | {"H": fold(v, lengths["H"]), "W": fold(u, lengths["W"])})[each] for each in layout)]
            inside = te.all(v >= 0, v < lengths["H"], u >= 0, u < lengths["W"])
            return value if border in BORDERS else te.if_then_else(inside, value, te.const(1, dtype))

        def term(down, across):
            return tap(down, across).astype("float32") * (p[1] - te.floor(p[1]) + 2 * down - across)

        if taps == 1:
            return tap(0, 0)
        if as_sum:
            axes = [te.reduce_axis((0, taps), name) for name in "vu"]
            return te.sum(term(*axes), axis=axes)
        return sum(term(down, across) for down in range(taps) for across in range(taps)).astype(dtype)

    return te.create_prim_func([x, m, te.compute([sizes[letter] for letter in layout], element, "y")])
