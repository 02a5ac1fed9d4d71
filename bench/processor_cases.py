"""`aq.ImageProcessor` beside transformers' Pillow-based processors. Both allocate their results, as callers do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bench.data import photo
from bench.floor import floors
from bench.image_cases import Size
from bench.model import OURS, Array, Case, Contender, Reference, Runner, aligned_zeros


def vit_processor(source: Size, side: int) -> Case:
    return _case(f"{source[0]}x{source[1]} through ViT's processor", [photo(*source)], "ViT", side, size=side)


def clip_batch(count: int, shortest: int, longest: int, side: int) -> Case:
    sides = np.random.default_rng(0).integers(shortest, longest, (count, 2), endpoint=True).tolist()
    description = f"{count} images, sides {shortest} to {longest}, through CLIP's processor"
    return _case(description, [photo(*each) for each in sides], "CLIP", side, size=side, crop_size=side)


def _case(description: str, images: Sequence[Array], family: str, side: int, **settings: int) -> Case:
    def ours() -> Any:
        import aliquot as aq

        return aq.ImageProcessor({"image_processor_type": f"{family}ImageProcessor", **settings})

    def theirs() -> Any:
        import transformers

        return getattr(transformers, f"{family}ImageProcessorPil")(**settings)

    def prepare(make: Callable[[], Any]) -> Runner:
        run = partial(make(), images, return_tensors="np")
        return Runner(run, lambda: [run()["pixel_values"]])

    return Case(
        f"{description} to {side}x{side}",
        Reference(lambda: prepare(theirs).outputs()),
        [
            Contender(OURS, "ours", partial(prepare, ours)),
            Contender("transformers", "library", partial(prepare, theirs)),
            *floors([([image], aligned_zeros((3, side, side), np.float32)) for image in images]),
        ],
    )
