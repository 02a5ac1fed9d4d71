"""Pairs of spellings of one program, of which the first was once many times slower than the second."""

from __future__ import annotations

from functools import partial

import numpy as np
from PIL import Image

import aliquot as aq
from aliquot import te
from bench.data import noise, photo
from bench.everyday.program import GREY, RGB, Program, of

LUMA = np.float32([0.299, 0.587, 0.114])
TAPS = (1, -5, 20, 20, -5, 1)


def contrast(x):
    return 0.8 * x + 0.2 * (x @ LUMA).mean()


def saturation(x):
    return 0.8 * x + 0.2 * (x @ LUMA)[..., None]


def masks(scores):
    return aq.resize(scores.reshape(-1, 160, 160), (640, 640), layout="CHW") > 0


def whole_numbers(shape):
    """Their products are exact in any order, so no mask's edge depends on the spelling."""
    return [(noise(each, "int8") // 16).astype(np.float32) for each in (shape, (shape[1], 25600))]


def patches(x, rows, columns):
    small = aq.resize(x, (rows * 14, columns * 14), "bicubic", like="pillow").astype(np.float32) / 255
    cut = np.stack([small.transpose(2, 0, 1)] * 2).reshape(2, 3, rows // 2, 2, 14, columns // 2, 2, 14)
    return cut.transpose(2, 5, 3, 6, 1, 0, 4, 7)


def flat_patches(x, rows=38, columns=68):
    return patches(x, rows, columns).reshape(-1, 1176)


def shrink(x, weights=None):
    """32 taps at a step of 16."""
    weights = weights or te.compute((32,), lambda k: k.astype("float32") / 512)
    k = te.reduce_axis((0, 32))
    return te.compute((x.shape[0], x.shape[1] // 16 - 1), lambda y, i: te.sum(x[y, 16 * i + k] * weights[k], axis=k))


def shrunk(x, weights):
    return np.lib.stride_tricks.sliding_window_view(x, 32, 1)[:, ::16] @ weights


def six_taps(spelling, x):
    weights, k, width = (
        te.compute((6,), lambda k: sum((k == n) * w for n, w in enumerate(TAPS)).astype("int16")),
        te.reduce_axis((0, 6)),
        x.shape[1],
    )

    def element(y, i):
        def term(k, place):
            return x[y, place].astype("int32") * weights[k].astype("int32")

        if spelling == "python":
            total = sum(term(n, i + n) for n in range(6))
        else:
            place = {"plain": i + k, "reversed": i + 5 - k, "clamped": te.min(te.max(i + k, 0), width + 5 - 6)}
            total = te.sum(term(k, place[spelling]), axis=k)
        return te.max(te.min((total + 16) >> 5, 255), 0).astype("uint8")

    return te.compute((x.shape[0], width - 5), element)


def six_taps_numpy(x):
    total = sum(x[:, n : n + x.shape[1] - 5].astype(np.int32) * weight for n, weight in enumerate(TAPS))
    return ((total + 16) >> 5).clip(0, 255).astype(np.uint8)


def built(write):
    """Makes a function that builds `write` for the shape of its first array, and calls it on that."""

    def make():
        kernels = {}

        def call(x, *_):
            if x.shape not in kernels:
                source = te.placeholder(x.shape, x.dtype)
                kernels[x.shape] = aq.build(te.create_prim_func([source, write(source)]))
            return kernels[x.shape](x)

        return call

    return make


def two_results(x):
    small = aq.resize(x, (720, 1280))
    return small[..., ::-1], (small.astype(np.float32) / 255).transpose(2, 0, 1)


def composed(outer, inner):
    def make():
        first, second = aq.jit(inner), aq.jit(outer)
        return lambda *arguments: second(first(*arguments))

    return make


def as_pillow(shape):
    return [photo(shape[1], shape[0])]


def on_images(function):
    """Makes a function that gives `function` a Pillow image in place of its array."""

    def make():
        images = {}
        return lambda x: function(images.get(id(x)) or images.setdefault(id(x), Image.fromarray(x)))

    return make


def processed(image, processor=aq.ImageProcessor({"image_processor_type": "ViTImageProcessor"})):  # noqa: B008
    return processor(image)["pixel_values"]


def resize_channels(x):
    return aq.resize(x, (540, 960), layout="HWC")


def resize_volume(x):
    return aq.resize(x, scale=0.5, layout="DHW", antialias=False)


def cliff(name, shapes, inputs, numpy, respelt, **keywords):
    return Program(name, "cliffs", shapes, inputs, numpy, respelt=respelt, **keywords)


def jitted(function):
    return partial(aq.jit, function)


def plainly(function):
    return lambda: function


PROGRAMS = [
    cliff(
        "colour_jitter",
        ((224, 224, 3), (375, 500, 3), (384, 384, 3)),
        of("float32"),
        lambda x: saturation(contrast(x)),
        composed(saturation, contrast),
    ),
    cliff(
        "masks_of_a_product",
        ((20, 32), (7, 32), (50, 32)),
        whole_numbers,
        lambda c, p: masks(c @ p),
        lambda: partial(lambda jitted, c, p: jitted(c @ p), aq.jit(masks)),
    ),
    cliff(
        "patches",
        RGB,
        of("uint8"),
        flat_patches,
        lambda: partial(lambda jitted, x: jitted(x, 38, 68).reshape(-1, 1176), aq.jit(patches)),
        ours=lambda: partial(aq.jit(flat_patches), rows=38, columns=68),
    ),
    cliff(
        "five_channels",
        [(*each, 5) for each in GREY],
        of("uint8"),
        resize_channels,
        jitted(resize_channels),
        ours=plainly(resize_channels),
    ),
    cliff(
        "passed_weights",
        GREY,
        lambda shape: [noise(shape, "float32"), np.arange(32, dtype=np.float32) / 512],
        shrunk,
        built(shrink),
        te=shrink,
    ),
    *(
        cliff(
            f"six_taps_{spelling}",
            GREY,
            of("uint8"),
            six_taps_numpy,
            built(partial(six_taps, "plain")),
            te=partial(six_taps, spelling),
        )
        for spelling in ("python", "reversed", "clamped")
    ),
    cliff(
        "two_results",
        RGB,
        of("uint8"),
        two_results,
        composed(
            lambda small: (small[..., ::-1], (small.astype(np.float32) / 255).transpose(2, 0, 1)),
            lambda x: aq.resize(x, (720, 1280)),
        ),
    ),
    cliff(
        "fortran_volume",
        ((256, 256, 176), (192, 224, 160), (240, 240, 155)),
        lambda shape: [noise(shape[::-1], "float32").T],
        resize_volume,
        plainly(lambda x: resize_volume(x.T).T),
        ours=plainly(resize_volume),
    ),
    cliff(
        "flipped_image",
        RGB,
        lambda shape: [noise(shape, "uint8")[::-1]],
        resize_channels,
        plainly(lambda x: resize_channels(x[::-1])[::-1]),
        ours=plainly(resize_channels),
    ),
    cliff(
        "large_pillow_image",
        ((3024, 4032), (2160, 3840), (4000, 3000)),
        as_pillow,
        processed,
        plainly(processed),
        ours=on_images(processed),
    ),
]
