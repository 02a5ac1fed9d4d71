"""Whole jobs with their stalls: a service's mix of requests, and a DataLoader's epochs, cold and warmed."""

from __future__ import annotations

import functools
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from bench.data import photo
from bench.markdown import milliseconds, significant, table
from bench.processes import in_new_process

_MEAN, _STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
_SIZES = [(4032, 3024), (1920, 1080), (1280, 960), (800, 600), (640, 480), (500, 375), (256, 256), (120, 90)]
_MODES = ["RGB"] * 6 + ["RGBA", "L", "P", "CMYK"]
_REQUESTS, _SAMPLES, _EPOCHS = 120, 400, 3
SERVICE, LOADER = f"{_REQUESTS} requests", f"{_EPOCHS} epochs"


@dataclass(frozen=True)
class Job:
    what: str
    who: str
    seconds: float
    slowest_seconds: float
    compilations: int


def measure() -> Iterator[Job]:
    """Each job has a new process. The warmed ones get the cache that another process has filled."""
    for what, run in ((SERVICE, _serve), (LOADER, _load)):
        for who in ("Aliquot, cold", "Aliquot, warmed", "Pillow", "torchvision"):
            with tempfile.TemporaryDirectory() as folder:
                cache = {"ALIQUOT_CACHE_DIR": folder}
                if who.endswith("warmed"):
                    in_new_process(cache, _warm, what)
                yield Job(what, who, *in_new_process(cache, run, who))


def report(jobs: Sequence[Job]) -> str:
    rows = [
        [job.what, job.who, significant(job.seconds), milliseconds(job.slowest_seconds), str(job.compilations)]
        for job in jobs
    ]
    return "### Serving\n\n" + table(["Job", "With", "Total, s", "Slowest request, ms", "Compilations"], rows)


def _resized_size(height: int, width: int) -> tuple[int, int]:
    """torchvision's formula."""
    return (256, int(256 * width / height)) if height <= width else (int(256 * height / width), 256)


def _with_pillow(image: Image.Image) -> np.ndarray:
    height, width = _resized_size(image.height, image.width)
    top, left = (height - 224) // 2, (width - 224) // 2
    crop = np.asarray(image.convert("RGB").resize((width, height), Image.BILINEAR))[top : top + 224, left : left + 224]
    return ((crop / np.float32(255) - _MEAN) / _STD).transpose(2, 0, 1)


@functools.cache
def _transform(what: str, who: str) -> Callable[[Any], Any]:
    """The service's is a processor, and the loader's a jitted function."""
    if who == "Pillow":
        return _with_pillow
    if who == "torchvision":
        import torch
        from torchvision.transforms import v2

        steps = [v2.Resize(256), v2.CenterCrop(224), v2.ToDtype(torch.float32, scale=True), v2.Normalize(_MEAN, _STD)]
        composed = v2.Compose([v2.PILToTensor(), *steps])
        return lambda image: composed(image if image.mode == "RGB" else image.convert("RGB"))
    import aliquot as aq

    if what == SERVICE:
        settings = {
            "size": 256,
            "crop_size": 224,
            "resample": 2,
            "image_mean": _MEAN.tolist(),
            "image_std": _STD.tolist(),
        }
        processor = aq.ImageProcessor({"image_processor_type": "CLIPImageProcessor"}, **settings)
        return lambda image: processor(image).pixel_values[0]

    @aq.jit
    def prepared(x: Any) -> Any:
        height, width = _resized_size(*x.shape[:2])
        top, left = (height - 224) // 2, (width - 224) // 2
        crop = aq.resize(x, (height, width), like="pillow")[top : top + 224, left : left + 224]
        return ((crop / np.float32(255) - _MEAN) / _STD).transpose(2, 0, 1)

    return lambda image: prepared(np.asarray(image))


def _warm(what: str) -> None:
    import aliquot as aq

    modes = dict.fromkeys(_MODES if what == SERVICE else ["RGB"])
    aq.warm_up(_transform(what, "Aliquot"), *(Image.new(mode, (640, 480)) for mode in modes))


def _compilations() -> int:
    import aliquot as aq

    return aq.cache_info().compiles


def _serve(who: str) -> tuple[float, float, int]:
    random, transform, times = np.random.default_rng(0), _transform(SERVICE, who), []
    for _ in range(_REQUESTS):
        size = np.round(random.choice(_SIZES) * random.uniform(0.8, 1, 2)).astype(int)[:: random.choice([1, -1])]
        image = Image.fromarray(photo(*size)).convert(random.choice(_MODES))
        start = time.perf_counter()
        result = transform(image)
        times.append(time.perf_counter() - start)
        if who != "torchvision":  # Its pixels are its own.
            np.testing.assert_allclose(result, _with_pillow(image), atol=1e-5)
    return sum(times), max(times), _compilations()


class _Samples:
    """Each comes with the time that it took, and with what it compiled."""

    def __init__(self, who: str) -> None:
        sizes = np.random.default_rng(0).integers(300, 501, (_SAMPLES, 2))
        self._images, self._transform = [Image.fromarray(photo(*size)) for size in sizes], _transform(LOADER, who)

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, number: int) -> tuple[Any, float, int]:
        before, start = _compilations(), time.perf_counter()
        result = self._transform(self._images[number])
        return result, time.perf_counter() - start, _compilations() - before


def _load(who: str) -> tuple[float, float, int]:
    """Each epoch forks new workers, as a DataLoader does by default."""
    import torch

    import aliquot  # noqa: F401  So that no worker has to.

    torch.manual_seed(0)
    workers = min(os.cpu_count() or 1, 2)
    loader = torch.utils.data.DataLoader(_Samples(who), 16, True, num_workers=workers, multiprocessing_context="fork")
    start = time.perf_counter()
    batches = [(times.max().item(), counts.sum().item()) for _ in range(_EPOCHS) for _, times, counts in loader]
    return time.perf_counter() - start, max(slowest for slowest, _ in batches), sum(count for _, count in batches)
