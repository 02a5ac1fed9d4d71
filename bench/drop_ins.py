"""The three drop-ins beside the functions that they replace, with each library's own types in and out.

Each line of CALLS has three pairs of sizes. The last is held out: it runs only with --held-out.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bench.data import photo
from bench.model import OURS, Array, Case, Contender, Reference, Runner, Trial, Workload, thread_count

SHORT_SECONDS = 20e-6
"""A call that takes the library less is counted apart."""

OPENCV, PILLOW, LARGE, NEAREST, TORCH = "OpenCV", "Pillow, to 2 MP", "Pillow, from 12 MP", "Pillow, nearest", "torch"
PERMUTED = "torch, permuted from HWC"
"""Such a tensor does not count as channels last, so the result is planes."""
FLOORS = {PERMUTED: 0.95, OPENCV: 1.0, PILLOW: 4.0, LARGE: 2.5, NEAREST: 0.8, TORCH: 0.95}

Size = tuple[int, int]
Sizes = tuple[tuple[Size, Size], ...]
"""Pairs of (width, height): the input's, and the output's."""

HALF: Sizes = (((1920, 1080), (960, 540)), ((1002, 1334), (501, 667)), ((1600, 900), (800, 450)))
DOWN: Sizes = (((1920, 1080), (1280, 720)), ((1001, 1333), (417, 555)), ((1601, 900), (911, 512)))
FAR_DOWN: Sizes = (((1920, 1080), (224, 224)), ((1001, 1333), (192, 256)), ((1601, 900), (256, 144)))
THIRD: Sizes = (((1920, 1080), (640, 360)), ((1000, 1332), (250, 333)), ((1600, 900), (320, 180)))
UP: Sizes = (((640, 360), (1280, 720)), ((333, 500), (901, 1353)), ((801, 450), (1200, 675)))
SMALL: Sizes = (((500, 375), (341, 256)), ((64, 64), (32, 32)), ((333, 500), (224, 224)))
HUGE: Sizes = (((4032, 3024), (1024, 768)), ((6000, 4000), (384, 256)), ((3000, 4000), (1500, 2000)))
MAPS: Sizes = (((64, 64), (128, 128)), ((152, 100), (97, 61)), ((45, 80), (180, 320)))


class Call(NamedTuple):
    kind: str
    method: str
    pixels: str
    """Pillow's mode, or a dtype and a number of channels."""
    sizes: Sizes


def _calls(kind: str, methods: str, pixels: str, *sizes: Sizes) -> list[Call]:
    return [Call(kind, method, each, pairs) for method in methods.split() for each in pixels.split() for pairs in sizes]


CALLS = [
    *_calls(OPENCV, "INTER_LINEAR", "uint8x1 uint8x3 float32x3", HALF, DOWN, FAR_DOWN, UP, SMALL),
    *_calls(OPENCV, "INTER_NEAREST", "uint8x1 uint8x3 float32x1", HALF, FAR_DOWN, UP),
    *_calls(OPENCV, "INTER_AREA", "uint8x1 uint8x3 float32x3", HALF, THIRD, DOWN, FAR_DOWN),
    *_calls(OPENCV, "INTER_CUBIC INTER_LANCZOS4", "uint8x3 float32x1", DOWN, UP),
    *_calls(OPENCV, "INTER_LINEAR", "uint8x4 uint8x5 uint8x16 uint16x1 uint16x3 uint16x13 float32x8", DOWN, UP),
    *_calls(PILLOW, "BILINEAR BICUBIC LANCZOS", "RGB L", DOWN, FAR_DOWN, UP),
    *_calls(PILLOW, "BICUBIC", "RGB", SMALL),
    *_calls(PILLOW, "BOX HAMMING", "RGB", THIRD),
    *_calls(PILLOW, "BICUBIC", "RGBA", DOWN, FAR_DOWN),
    *_calls(LARGE, "BILINEAR LANCZOS", "RGB", HUGE),
    *_calls(NEAREST, "NEAREST", "RGB L", DOWN, FAR_DOWN, UP),
    *_calls(TORCH, "nearest bilinear bicubic", "float32x3 uint8x3", DOWN, UP),
    *_calls(TORCH, "antialiased", "float32x3 uint8x3", DOWN, FAR_DOWN),
    *_calls(TORCH, "nearest bilinear", "float32x21 float32x64 float32x256", MAPS),
    *_calls(PERMUTED, "nearest bilinear antialiased", "float32x3 uint8x3", DOWN),
]


def trials(names: Sequence[str] | None, *, held_out: bool) -> list[Trial]:
    """`names` are methods, or the first words of kinds in lower case."""
    chosen = [each for each in CALLS if names is None or {each.method, each.kind.split(",")[0].lower()} & {*names}]
    return [
        Trial(Workload(f"{call.method} of {call.pixels}", call.kind, FLOORS[call.kind], make_case, ()), (call, *pair))
        for call in chosen
        for pair in (call.sizes[2:] if held_out else call.sizes[:2])
    ]


def make_case(call: Call, source: Size, size: Size) -> Case:
    prepare = {OPENCV: _opencv, TORCH: _torch, PERMUTED: _torch}.get(call.kind, _pillow)
    theirs = partial(prepare, call, source, size, False)
    contenders = [
        Contender(OURS, "ours", partial(prepare, call, source, size, True)),
        Contender(call.kind.split(",")[0], "library", theirs),
    ]
    if call.kind == OPENCV:  # IPP gives other pixels, but is what most users run.
        contenders.append(Contender(OPENCV, "library", partial(_opencv, call, source, size, False, ipp=True)))
    tolerance = 1e-5 if call.pixels.startswith("float") else 0
    return Case("{}x{} to {}x{}".format(*source, *size), Reference(lambda: theirs().outputs(), tolerance), contenders)


def _image(pixels: str, size: Size) -> Array:
    dtype, _, channels = pixels.partition("x")
    return np.ascontiguousarray(photo(*size, 3, dtype)[..., np.arange(int(channels)) % 3])


def _runner(run: Callable[[], Any], as_array: Callable[[Any], Array] = np.asarray) -> Runner:
    return Runner(run, lambda: [as_array(run())])


def _opencv(call: Call, source: Size, size: Size, is_ours: bool, *, ipp: bool = False) -> Runner:
    import cv2

    import aliquot.compat.cv2

    cv2.setNumThreads(thread_count())
    image, flag = _image(call.pixels, source).squeeze(), getattr(cv2, call.method)

    def theirs() -> Array:
        cv2.ipp.setUseIPP(ipp)
        resized: Array = cv2.resize(image, size, interpolation=flag)
        return resized

    return _runner(partial(aliquot.compat.cv2.resize, image, size, interpolation=flag) if is_ours else theirs)


def _pillow(call: Call, source: Size, size: Size, is_ours: bool) -> Runner:
    from PIL import Image

    import aliquot.compat.pillow

    image = Image.fromarray(photo(*source, 4 if call.pixels == "RGBA" else 3))
    image = image.convert(call.pixels)  # It then owns its memory, as a decoded image does.
    resize = aliquot.compat.pillow.resize if is_ours else Image.Image.resize
    return _runner(partial(resize, image, size, Image.Resampling[call.method]))


def _torch(call: Call, source: Size, size: Size, is_ours: bool) -> Runner:
    import torch

    import aliquot.compat.torch

    torch.set_num_threads(thread_count())
    tensor = torch.from_numpy(_image(call.pixels, source))
    tensor = tensor.movedim(-1, 0)[None] if call.kind == PERMUTED else tensor[None].movedim(-1, 1)
    interpolate: Any = aliquot.compat.torch.interpolate if is_ours else torch.nn.functional.interpolate
    is_antialiased = call.method == "antialiased"
    mode = "bilinear" if is_antialiased else call.method
    return _runner(partial(interpolate, tensor, size[::-1], mode=mode, antialias=is_antialiased), torch.Tensor.numpy)
