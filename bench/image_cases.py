"""Resizes of interleaved images, through `aq.resize` and so with run-time sizes. Sizes are (width, height)."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from bench import references
from bench.data import photo
from bench.floor import floors
from bench.model import EXACT, OURS, Case, Contender, Reference, Runner
from bench.peers.resizers import IMITATED, Resize, all_resizers, imitated_outputs

Size = tuple[int, int]

FLOAT_TOLERANCE = 4e-6
MITCHELL_TOLERANCE = 1.25
"""Half a level for each of two roundings to bytes, the first times the filter's gain, and a little for the weights."""


def one_photo(source: Size, size: Size, method: str, like: str) -> Case:
    job = Resize([photo(*source)], size, method, like, antialias=like == "pillow")
    return _with_exact_and_floor(imitation(job, f"{_text(source)} to {_text(size)}"), job)


def mixed_sizes(count: int, shortest: int, longest: int, size: Size) -> Case:
    sides = np.random.default_rng(0).integers(shortest, longest, (count, 2), endpoint=True).tolist()
    job = Resize([photo(*each) for each in sides], size, "bicubic", "pillow", antialias=True)
    return _with_exact_and_floor(
        imitation(job, f"{count} images, sides {shortest} to {longest}, to {_text(size)}"), job
    )


def mitchell(source: Size, size: Size) -> Case:
    """Its exact-mode column is the built-in bicubic, which has windows of the same length."""
    image = photo(*source)
    job = Resize([image], size, "mitchell", None, antialias=True)

    def prepare() -> Runner:
        from examples.mitchell import resize_kernel

        outputs = job.new_outputs()
        return Runner(partial(resize_kernel(job.channels), image, *outputs), lambda: outputs)

    case = Case(
        f"{_text(source)} to {_text(size)}, a Mitchell filter written in te",
        Reference(
            lambda: [references.filtered(image, size, "mitchell", antialias=True, clip_between=True)],
            MITCHELL_TOLERANCE,
        ),
        [Contender(OURS, "ours", prepare), *all_resizers(job)],
    )
    return _with_exact_and_floor(case, replace(job, method="bicubic"))


def imitation(job: Resize, sizes: str) -> Case:
    """`aq.resize(like=)` beside every library that can do the job, and checked against the one that it imitates."""
    assert job.like is not None
    reference = Reference(partial(imitated_outputs, job), FLOAT_TOLERANCE if job.dtype == "float32" else 0)
    contenders = [Contender(OURS, "ours", partial(_aliquot, job)), *all_resizers(job)]
    return Case(f"{sizes}, {IMITATED[job.like]}'s {job.method}", reference, contenders)


def _with_exact_and_floor(case: Case, job: Resize) -> Case:
    reference = Reference(
        lambda: [references.filtered(image, job.size, job.method, antialias=job.antialias) for image in job.images], 1
    )
    exact = Contender(EXACT, "exact", partial(_aliquot, replace(job, like=None)), reference)
    traffic = [([image], output) for image, output in zip(job.images, job.new_outputs(), strict=True)]
    return replace(case, contenders=[*case.contenders, exact, *floors(traffic)])


def _aliquot(job: Resize) -> Runner:
    import aliquot as aq

    outputs = job.new_outputs()
    pairs = list(zip(job.images, outputs, strict=True))
    size, method, like = job.size[::-1], job.method, job.like
    antialias = job.antialias if like in (None, "torch") and method in references.KERNELS else None

    def run() -> None:
        for image, output in pairs:
            aq.resize(image, size, method, like=like, antialias=antialias, out=output)

    return Runner(run, lambda: outputs)


def _text(size: Size) -> str:
    return f"{size[0]}x{size[1]}"
