"""Warps beside the functions that they replace. Each has two sizes, of which the second is held out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bench.data import noise, photo
from bench.model import NO_TARGET, OURS, Array, Case, Contender, Reference, Runner, Trial, Workload, thread_count

Size = tuple[int, int]
"""Width and height."""

_LARGE, _MEDIUM = ((1920, 1080), (1601, 1203)), ((500, 375), (333, 500))
_SLIGHT, _ANY = "`warpAffine`, to 15 degrees", "`warpAffine`, steep or 112x112"


def _runner(run: Callable[[], Any]) -> Runner:
    return Runner(run, lambda: [np.asarray(run())])


def _rotation(source: Size, size: Size, degrees: float, scale: float) -> Array:
    """About the centres of both images."""
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    linear = np.array([[cos, sin], [-sin, cos]])
    return np.column_stack([linear, np.divide(size, 2) - linear @ np.divide(source, 2)])


def _opencv(image: Array, matrix: Array, size: Size, *, ipp: bool) -> Runner:
    import cv2

    cv2.setNumThreads(thread_count())
    return _runner(lambda: (cv2.ipp.setUseIPP(ipp), cv2.warpAffine(image, matrix, size))[1])


def _drop_in(image: Array, matrix: Array, size: Size) -> Runner:
    from aliquot.compat import cv2

    return _runner(partial(cv2.warpAffine, image, matrix, size))


def _exact(image: Array, matrix: Array, size: Size) -> Runner:
    import aliquot as aq

    return _runner(partial(aq.warp, image, matrix, size[::-1]))


def _written_in_te(image: Array, matrix: Array, size: Size) -> Runner:
    """As a user would write it, knowing nothing of how it is compiled."""
    import aliquot as aq
    from aliquot import te

    h, w = te.var("h"), te.var("w")
    x, m = te.placeholder((h, w, 3), "uint8", "x"), te.placeholder((2, 3), "float32", "m")

    def pixel(i: Any, j: Any, c: Any) -> Any:
        u, v = (m[row, 0] * j + (m[row, 1] * i + m[row, 2]) for row in (0, 1))
        left, top = te.floor(u).astype("int32"), te.floor(v).astype("int32")

        def tap(down: int, across: int) -> Any:
            inside = te.all(top + down >= 0, top + down < h, left + across >= 0, left + across < w)
            return te.if_then_else(inside, x[top + down, left + across, c].astype("float32"), 0.0)

        upper, lower = (te.fma(u - te.floor(u), tap(down, 1) - tap(down, 0), tap(down, 0)) for down in (0, 1))
        return te.round(te.fma(v - te.floor(v), lower - upper, upper)).astype("uint8")

    kernel = aq.build(te.create_prim_func([x, m, te.compute((te.var("oh"), te.var("ow"), 3), pixel, "y")]))
    inverse = np.linalg.inv([*matrix, [0, 0, 1]])[:2].astype(np.float32)
    return _runner(partial(kernel, image, inverse, oh=size[1], ow=size[0]))


def affine(ours: Callable[..., Runner], degrees: float, scale: float, new: Size | None, source: Size) -> Case:
    arguments = photo(*source), _rotation(source, new or source, degrees, scale), new or source
    contenders = [Contender("OpenCV", "library", partial(_opencv, *arguments, ipp=ipp)) for ipp in (False, True)]
    reference = Reference(lambda: _opencv(*arguments, ipp=False).outputs(), 0 if ours is _drop_in else 1)
    description = "{}x{} to {}x{}, {} degrees".format(*source, *(new or source), degrees)
    return Case(description, reference, [Contender(OURS, "ours", partial(ours, *arguments)), *contenders])


def _beside(description: str, peer: str, ours: Any, theirs: Any, tolerance: float = 0) -> Case:
    contenders = [Contender(OURS, "ours", partial(_runner, ours)), Contender(peer, "library", partial(_runner, theirs))]
    return Case(description, Reference(lambda: [np.asarray(theirs())], tolerance), contenders)


def rotate(method: str, source: Size) -> Case:
    from PIL import Image

    from aliquot.compat import pillow

    arguments = Image.fromarray(photo(*source)).copy(), 10, Image.Resampling[method]
    ours, theirs = partial(pillow.rotate, *arguments), partial(Image.Image.rotate, *arguments)
    return _beside("{}x{}, 10 degrees".format(*source), "Pillow", ours, theirs)


def grid_sample(shape: tuple[int, ...]) -> Case:
    import torch

    from aliquot.compat import torch as ours

    torch.set_num_threads(thread_count())
    theta = torch.tensor([[0.98, 0.17, 0.02], [-0.17, 0.98, -0.03]]).expand(shape[0], 2, 3)
    arguments = torch.from_numpy(noise(shape, "float32")), torch.nn.functional.affine_grid(theta, shape, False)
    both = (partial(each.grid_sample, *arguments, align_corners=False) for each in (ours, torch.nn.functional))
    return _beside(str(list(shape)), "torch", *both, 4e-6)


def roi_align(shape: tuple[int, ...]) -> Case:
    import torch
    import torchvision

    from aliquot.compat import torch as ours

    torch.set_num_threads(thread_count())
    corners = np.sort(noise((200, 2, 2), "float32"), 1) * np.float32(shape[:1:-1])
    arguments = torch.from_numpy(noise(shape, "float32")), [torch.from_numpy(corners.reshape(-1, 4))], 7, 1.0, 2, True
    both = (partial(each.roi_align, *arguments) for each in (ours, torchvision.ops))
    return _beside(f"200 boxes in {list(shape)}", "torchvision", *both, 4e-6)


WORKLOADS = [
    *(("warpAffine", _SLIGHT, 1.3, partial(affine, _drop_in, angle, 1, None), _LARGE) for angle in (3, 10)),
    ("warpAffine", _SLIGHT, 1.3, partial(affine, _drop_in, 10, 1, None), _MEDIUM),
    ("warpAffine", _SLIGHT, 1.3, partial(affine, _drop_in, -8, 0.9, (640, 640)), ((1280, 1280), (1200, 1000))),
    *(("warpAffine", _ANY, 1.0, partial(affine, _drop_in, angle, 1, None), _LARGE) for angle in (45, 90)),
    ("warpAffine", _ANY, 1.0, partial(affine, _drop_in, 10, 0.6, (112, 112)), _MEDIUM),
    ("te", "A warp written in `te`", 1.3, partial(affine, _written_in_te, 10, 1, None), _LARGE),
    ("warp", "`aq.warp`, exact mode", NO_TARGET, partial(affine, _exact, 10, 1, None), _LARGE),
    *(("rotate", "Pillow's bilinear `rotate`", 4.0, partial(rotate, "BILINEAR"), each) for each in (_LARGE, _MEDIUM)),
    *((name, "Pillow's other `rotate`s", NO_TARGET, partial(rotate, name), _LARGE) for name in ("NEAREST", "BICUBIC")),
    ("grid_sample", "`grid_sample`", 1.5, grid_sample, ((8, 64, 64, 64), (2, 30, 96, 72))),
    ("grid_sample", "`grid_sample`", 1.5, grid_sample, ((1, 3, 720, 1280), (4, 1, 500, 375))),
    ("roi_align", "`roi_align`", 1.5, roi_align, ((1, 256, 50, 68), (1, 96, 100, 76))),
]


def trials(names: Sequence[str] | None, *, held_out: bool) -> list[Trial]:
    return [
        Trial(Workload(name, kind, target, make_case, ()), (sizes[held_out],))
        for name, kind, target, make_case, sizes in WORKLOADS
        if names is None or name in names
    ]
