"""Image libraries. Each function gives the ways in which one library does a resize: none, if it does another job."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from PIL import Image

from bench.model import Array, Contender, Runner, aligned_zeros, thread_count

IMITATED = {"pillow": "Pillow", "opencv": "OpenCV", "torch": "torch"}


@dataclass(frozen=True)
class Resize:
    images: Sequence[Array]
    """HWC, all of one dtype and channel count."""
    size: tuple[int, int]
    """Width and height."""
    method: str
    like: str | None
    antialias: bool

    @property
    def filter(self) -> str:
        """The method, by a name that means the same for every library."""
        renamed = {("pillow", "nearest"): "nearest-exact", ("opencv", "lanczos"): "lanczos4"}
        return renamed.get((self.like or "", self.method), self.method)

    @property
    def shrinks(self) -> bool:
        return any(image.shape[1] > self.size[0] or image.shape[0] > self.size[1] for image in self.images)

    @property
    def dtype(self) -> str:
        return self.images[0].dtype.name

    @property
    def channels(self) -> int:
        return self.images[0].shape[2]

    def new_outputs(self) -> list[Array]:
        return [aligned_zeros((*self.size[::-1], self.channels), self.dtype) for _ in self.images]

    def choose(self, filters: dict[str, Any], *, antialiases: bool | None) -> Any | None:
        """A library's name for this filter. `antialiases` is None for a library that can do either."""
        if self.filter in ("box", "area"):
            # Both average the covered pixels when shrinking, and have little in common when enlarging.
            return filters.get("box", filters.get("area")) if self.shrinks else filters.get(self.filter)
        if self.shrinks and not self.filter.startswith("nearest") and antialiases not in (None, self.antialias):
            return None
        return filters.get(self.filter, filters.get(self.filter.replace("bilinear-exact", "bilinear")))


def all_resizers(job: Resize) -> list[Contender]:
    libraries = {
        "fast_image_resize": fast_image_resize,
        "pic-scale": pic_scale,
        "OpenCV": opencv,
        "torch": torch,
        "Pillow": pillow,
    }
    return [Contender(name, "library", way) for name, ways in libraries.items() for way in ways(job)]


def imitated_outputs(job: Resize) -> Sequence[Array]:
    """What `like=` promises. For OpenCV that is its first way, without IPP."""
    runner = next({"pillow": pillow, "opencv": opencv, "torch": torch}[job.like or ""](job))()
    runner.run()
    return runner.outputs()


Ways = Iterator[Callable[[], Runner]]


def fast_image_resize(job: Resize) -> Ways:
    def prepare(filter_name: str) -> Runner:
        import cykooz_resizer as fir

        element = {"uint8": "U8", "uint16": "U16", "float32": "F32"}[job.dtype]
        pixel = fir.PixelType[element if job.channels == 1 else f"{element}x{job.channels}"]
        options = fir.ResizeOptions(fir.ResizeAlg.nearest(), use_alpha=False, thread_pool=rayon_pool())
        if filter_name != "nearest":
            # ResizeAlg has no constructor for the algorithm with a fixed kernel.
            algorithm = "convolution" if job.antialias or filter_name == "box" else "interpolation"
            codes = fir.Algorithm[algorithm].value, fir.FilterType[filter_name].value
            options.rust_options = options.rust_options.set_resize_alg(*codes, 2)
        resize = fir.Resizer().resize
        pairs = [
            (fir.ImageData(image.shape[1], image.shape[0], pixel, image.tobytes()), fir.ImageData(*job.size, pixel))
            for image in job.images
        ]
        shape = (*job.size[::-1], job.channels)
        return Runner(
            lambda: [resize(source, output, options) for source, output in pairs],
            lambda: [np.frombuffer(output.get_buffer(), job.dtype).reshape(shape) for _, output in pairs],
        )

    filters = {"nearest-exact": "nearest", "bicubic": "catmull_rom", "lanczos": "lanczos3"}
    filters |= {name: name for name in ("box", "bilinear", "mitchell")}
    if name := job.choose(filters, antialiases=None):
        yield partial(prepare, name)


@cache
def rayon_pool() -> Any:
    """None for one thread, where handing the work to a pool only costs time."""
    import cykooz_resizer as fir

    return fir.ResizerThreadPool(thread_count()) if thread_count() > 1 else None


def pic_scale(job: Resize) -> Ways:
    def prepare(filter_name: str) -> Runner:
        from pic_scale import Plan, Resampling

        def planned(image: Image.Image) -> Callable[[], Image.Image]:
            plan = Plan(image.size, job.size, getattr(Resampling, filter_name), image.mode, False, thread_count())
            return partial(plan.resize, image)

        return _on_pillow_images(job, "RGBA", planned)

    filters = {"nearest-exact": "NEAREST", "bicubic": "CATMULL_ROM"}  # Its BOX is another filter than everyone's.
    filters |= {name: name.upper() for name in ("bilinear", "hamming", "lanczos", "lanczos4", "mitchell")}
    if name := job.choose(filters, antialiases=True):
        yield partial(prepare, name)


def pillow(job: Resize) -> Ways:
    filters = {"nearest-exact": "NEAREST"}
    filters |= {name: name.upper() for name in ("box", "bilinear", "hamming", "bicubic", "lanczos")}
    if name := job.choose(filters, antialiases=True):
        # As CMYK, a fourth channel is not premultiplied.
        yield lambda: _on_pillow_images(job, "CMYK", lambda x: partial(x.resize, job.size, Image.Resampling[name]))


def _on_pillow_images(job: Resize, four_channels: str, bind: Callable[[Image.Image], Callable[[], Any]]) -> Runner:
    """Pillow interleaves only 8-bit channels, so any other image is split into planes beforehand."""

    def parts(image: Array) -> list[Image.Image]:
        if job.dtype == "uint8" and job.channels > 1:
            mode = {3: "RGB", 4: four_channels}[job.channels]
            return [Image.frombytes(mode, image.shape[1::-1], image.tobytes())]
        return [Image.fromarray(np.ascontiguousarray(image[..., channel])) for channel in range(job.channels)]

    calls = [[bind(part) for part in parts(image)] for image in job.images]

    def run() -> None:
        for image in calls:
            for call in image:
                call()

    return Runner(run, lambda: [np.dstack([np.asarray(call()) for call in image]) for image in calls])


def opencv(job: Resize) -> Ways:
    def prepare(flag_name: str, use_ipp: bool) -> Runner:
        import cv2

        cv2.setNumThreads(thread_count())
        flag, outputs = getattr(cv2, f"INTER_{flag_name}"), job.new_outputs()

        def run() -> None:
            cv2.ipp.setUseIPP(use_ipp)
            for image, output in zip(job.images, outputs, strict=True):
                cv2.resize(image, job.size, output, interpolation=flag)

        return Runner(run, lambda: outputs)

    filters = {"nearest": "NEAREST", "nearest-exact": "NEAREST_EXACT", "area": "AREA", "bicubic": "CUBIC"}
    filters |= {"bilinear": "LINEAR", "bilinear-exact": "LINEAR_EXACT", "lanczos": "LANCZOS4", "lanczos4": "LANCZOS4"}
    if name := job.choose(filters, antialiases=False):
        yield partial(prepare, name, use_ipp=False)
        yield partial(prepare, name, use_ipp=True)


def torch(job: Resize) -> Ways:
    def prepare(mode: str, planar: bool) -> Runner:
        import torch

        torch.set_num_threads(thread_count())
        antialias = mode == "lanczos" or (job.antialias and mode in ("bilinear", "bicubic"))
        resize = partial(torch.nn.functional.interpolate, size=job.size[::-1], mode=mode, antialias=antialias)
        tensors = [torch.from_numpy(image)[None].permute(0, 3, 1, 2) for image in job.images]
        if planar:
            tensors = [tensor.contiguous() for tensor in tensors]

        def run() -> None:
            for tensor in tensors:
                resize(tensor)

        return Runner(run, lambda: [resize(tensor)[0].permute(1, 2, 0).numpy() for tensor in tensors])

    modes = {name: name for name in ("nearest", "nearest-exact", "bilinear", "bicubic", "lanczos", "area")}
    mode = job.choose(modes, antialiases=True if job.filter == "lanczos" else None)
    if mode and job.dtype != "uint16" and (mode, job.dtype) != ("area", "uint8"):
        yield partial(prepare, mode, planar=False)
        if job.channels > 1:
            yield partial(prepare, mode, planar=True)
