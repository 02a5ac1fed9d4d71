"""A resize with a filter of your own, written in te alone. It is scheduled and vectorised as the built-in ones are.

python examples/mitchell.py IN OUT WIDTH HEIGHT
"""

from __future__ import annotations

import argparse
from functools import cache

import numpy as np
from PIL import Image

import aliquot as aq
from aliquot import te

RADIUS = 2
WEIGHT_BITS = 14  # Weights then fit int16. Their rounding begins to show past about a hundredfold reduction.


def mitchell(d):
    """The Mitchell-Netravali cubic with B = C = 1/3, at a distance that is not negative."""
    inner = ((21 * d - 36) * d * d + 16) / 18
    outer = (((-7 * d + 36) * d - 60) * d + 32) / 18
    return te.if_then_else(d < 1, inner, te.if_then_else(d < RADIUS, outer, 0.0))


def windows(n, m, name):
    """For n inputs and m outputs: the first input of each output, and a table of weights from there on.

    Positions are whole numbers, in units of 1/2m of an input: input j lies at (2j + 1)*m, output i at (2i + 1)*n.
    So `start` is a floor division, from which the compiler works out what each strip of the output reads.
    """
    unit = 2 * te.max(n, m)  # The filter is stretched when shrinking, which antialiases.
    taps = te.min((RADIUS * unit + m - 1) // m, n)

    def start(i):
        # At an edge the window slides inwards, and the inputs it gains weigh nothing. No read then needs a clamp.
        first = ((2 * i + 1) * n - RADIUS * unit + m) // (2 * m)
        return te.min(te.max(first, 0), n - taps)

    def weigh(i, k):
        distance = (2 * (start(i) + k) + 1) * m - (2 * i + 1) * n
        return mitchell(te.abs(distance.astype("float32")) / unit.astype("float32"))

    raw = te.compute((m, taps), weigh, f"raw_{name}")
    k = te.reduce_axis((0, taps), "k")
    sums = te.compute((m,), lambda i: te.sum(raw[i, k], axis=k), f"sums_{name}")

    def fixed_point(i, k):
        return te.round(raw[i, k] / sums[i] * 2**WEIGHT_BITS).astype("int16")

    return start, te.compute((m, taps), fixed_point, f"weights_{name}")


def filter_axis(x, axis, m, name):
    """One pass: `x` with length m along `axis`."""
    start, weights = windows(x.shape[axis], m, name)
    k = te.reduce_axis((0, weights.shape[1]), "k")

    def element(*at):
        i = at[axis]
        value = x[(*at[:axis], start(i) + k, *at[axis + 1 :])]
        total = te.sum(value.astype("int32") * weights[i, k].astype("int32"), axis=k)
        rounded = (total + 2 ** (WEIGHT_BITS - 1)) >> WEIGHT_BITS
        return te.min(te.max(rounded, 0), 255).astype("uint8")

    return te.compute((*x.shape[:axis], m, *x.shape[axis + 1 :]), element, f"resize_{name}")


def resize_function(channels):
    """Its four lengths are symbolic, so that it serves images of every size."""
    image = te.placeholder((te.var("height"), te.var("width"), channels), "uint8", "image")
    rows = filter_axis(image, 1, te.var("new_width"), "w")
    resized = filter_axis(rows, 0, te.var("new_height"), "h")
    return te.create_prim_func([image, resized])


@cache
def resize_kernel(channels):
    return aq.build(resize_function(channels))


def resize(image, size):
    """A uint8 HWC `image` at `size`, which is (height, width)."""
    channels = image.shape[2]
    resized = np.empty((*size, channels), np.uint8)
    resize_kernel(channels)(image, resized)
    return resized


def main():
    parser = argparse.ArgumentParser(description="Resize an image with a Mitchell filter.")
    parser.add_argument("input")
    parser.add_argument("output")
    parser.add_argument("width", type=int)
    parser.add_argument("height", type=int)
    arguments = parser.parse_args()
    with Image.open(arguments.input) as file:
        image = np.asarray(file.convert("RGB"))
    Image.fromarray(resize(image, (arguments.height, arguments.width))).save(arguments.output)


if __name__ == "__main__":
    main()
