"""An image processor of transformers. A call takes one kernel for each image if it can, and else our primitives.

transformers has checked the call's arguments by then, and merged them with the processor's own settings.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import logging
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.batch import across_threads
from aliquot.ir.evaluate import Array
from aliquot.models.accelerate.backends import (
    Backend,
    PillowPrimitives,
    TorchvisionPrimitives,
    apply_all,
    is_plain_rgb,
    overrides,
    pixels_of,
    resized_size,
)
from aliquot.models.accelerate.deferred import Deferred
from aliquot.models.accelerate.grafts import Graft
from aliquot.models.encoded import decode_all
from aliquot.models.filters import installed_pillow
from aliquot.models.image_processor import ImageProcessor
from aliquot.runtime.arrays import is_torch_compiling, is_torch_tensor, new_result, to_torch
from aliquot.runtime.memo import Memo
from aliquot.runtime.rehearsal import rehearsal
from aliquot.runtime.torch_breaks import breaks_graphs

Settings = Mapping[str, Any]

_STOCK_STEPS = (
    "_preprocess_image_like_inputs", "_prepare_image_like_inputs", "_prepare_images_structure", "process_image",
    "convert_to_rgb", "_preprocess", "resize", "center_crop", "rescale", "normalize", "rescale_and_normalize",
)  # fmt: skip
"""The backend's methods that a call goes through. A model that has none of its own differs only in its settings."""
_OF_THE_CALL = frozenset({"return_tensors", "input_data_format", "device"})
_EXAMPLE = np.broadcast_to(np.uint8(0), (375, 500, 3))

_families = Memo[tuple[ImageProcessor | None]]()


def _is_of_transformers(class_or_method: object) -> bool:
    return getattr(class_or_method, "__module__", "").startswith("transformers.")


class _Decoding:
    """It comes before the model's class, whose own versions of these methods need not call the backend's.

    A user's own code gets the files themselves, since it may be there to read them.
    """

    _parts: ClassVar[tuple[Any, ...]]
    _gives_tensors: ClassVar[bool]

    def fetch_images(self, image_url_or_urls: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_of_transformers(self._parts[0].fetch_images):
            image_url_or_urls = self._decoded(image_url_or_urls)
        return super().fetch_images(image_url_or_urls, *args, **kwargs)  # type: ignore[misc]

    def preprocess(self, *args: Any, **kwargs: Any) -> Any:
        """Not every model fetches its images. The file that a video processor is given is no image."""
        if _is_of_transformers(self._parts[0]) and not hasattr(self, "fetch_videos"):
            args = (*map(self._decoded, args[:1]), *args[1:])
            kwargs |= {"images": self._decoded(kwargs["images"])} if "images" in kwargs else {}
        return super().preprocess(*args, **kwargs)  # type: ignore[misc]

    def _decoded(self, images: Any) -> Any:
        """A string that names no file may be a URL or base64, which are the library's to read."""
        return decode_all(images, keeps_keys=not self._gives_tensors)


class _FusedCall(_Decoding):
    def _preprocess_image_like_inputs(self: Any, images: Any, *args: Any, **kwargs: Any) -> Any:
        has_only_images = all(each is None for each in args)
        if has_only_images and (run := self._fused_run(kwargs)):
            images = self.fetch_images(images)  # So that no file is read twice.
            sources = _rgb_sources(self._prepare_images_structure(images), kwargs.get("input_data_format"))
            if sources and (data := run(sources, kwargs)) is not None:
                library = importlib.import_module("transformers.image_processing_base")
                lists = {name: data.pop(name) for name in ("rows", "cols") if name in data}  # They stay lists.
                result = library.BatchFeature(data, tensor_type=kwargs.get("return_tensors"))
                result.update(lists)
                return result
        with _without_doubts() if rehearsal() else contextlib.nullcontext():
            return super()._preprocess_image_like_inputs(images, *args, **kwargs)  # type: ignore[misc]


@contextlib.contextmanager
def _without_doubts() -> Iterator[None]:
    """transformers would log, for each tiny array that `warm_up` makes up, that its channels are ambiguous."""

    def is_in_earnest(record: logging.LogRecord) -> bool:
        return rehearsal() is None  # Other threads still log.

    logger = logging.getLogger("transformers.image_utils")
    logger.addFilter(is_in_earnest)
    try:
        yield
    finally:
        logger.removeFilter(is_in_earnest)


class AcceleratedProcessor(Backend):
    """Two kinds of class take one kernel: those with no logic of their own, and those that `ImageProcessor` knows."""

    _ahead = (_FusedCall,)
    _gives_tensors: ClassVar[bool]

    def _like(self) -> str:
        """`ImageProcessor`'s name for this backend."""
        raise NotImplementedError

    def _fused_run(self, settings: Settings) -> Callable[[list[Any], Settings], dict[str, Any] | None] | None:
        """What makes the call's results from its images. It may still answer None, which leaves them to the model."""
        if is_torch_compiling() or str(settings.get("device") or "cpu") != "cpu":
            return None
        if not settings.get("do_pad") and not overrides(self, *_STOCK_STEPS):
            return self._run_stock_steps
        # Without return_tensors, which results are lists is each model's own affair.
        family = settings.get("return_tensors") and self._family(settings)
        return functools.partial(_run_family, family) if family else None

    def _family(self, settings: Settings) -> ImageProcessor | None:
        """Asks `ImageProcessor`, which refuses any class or setting that it does not know."""
        kind = self._parts[0]
        if not _is_of_transformers(kind) or any(map(callable, vars(self).values())):
            return None
        is_matched = self._filter(settings.get("resample")) and self._arithmetic(3, None, None, None) is not None
        if self._gives_tensors and not is_matched:  # torch's values depend on the CPU and on its default dtype.
            return None
        config = {name: dict(value) if hasattr(value, "shortest_edge") else value for name, value in settings.items()}
        config = {name: value for name, value in config.items() if name not in _OF_THE_CALL}
        config |= {name: False for name, value in config.items() if value is None and name.startswith("do_")}
        config["image_processor_type"] = kind.__name__
        if not _is_plain(config):
            return None
        if (known := _families.get(key := repr((self._like(), config)))) is None:
            try:
                known = (ImageProcessor(config, like=self._like()),)
            except (ArgumentTypeError, ArgumentValueError):
                known = (None,)
            _families.keep(key, known)
        return known[0]

    @breaks_graphs
    def _run_stock_steps(self, sources: list[Any], settings: Settings) -> dict[str, Any] | None:
        images = [Deferred(source) for source in sources]
        if not all(self._defer_stock_steps(image, settings) for image in images):
            return None
        dtype = np.dtype(np.float32 if images[0].is_float else np.uint8)
        results: Any
        if settings.get("return_tensors") is not None and len({image.size for image in images}) == 1:
            results = new_result((len(images), 3, *images[0].size), dtype, "images")
        else:
            results = [new_result((3, *image.size), dtype, "images") for image in images]
        across_threads(lambda number: images[number].write(results[number].transpose(1, 2, 0)), range(len(images)))
        if self._gives_tensors and isinstance(results, list):
            results = list(map(to_torch, results))
        return {"pixel_values": results}

    def _defer_stock_steps(self, image: Deferred, settings: Settings) -> bool:
        if settings["do_resize"]:
            method, size = self._filter(settings["resample"]), resized_size(settings["size"], *image.size)
            if method is None or size is None:
                return False
            image.resize(*size, method)
        if settings["do_center_crop"]:
            height, width = settings["crop_size"].height, settings["crop_size"].width
            if not all(isinstance(length, int) and length > 0 for length in (height, width)):
                return False
            # Where the crop is the larger, the Pillow backend pads more before the image, and the other after it.
            halves = ((old - new) / 2 for old, new in zip(image.size, (height, width), strict=True))
            top, left = (int(half) if self._gives_tensors else int(half // 1) for half in halves)
            image.crop(top, left, height, width)
        factor = settings["rescale_factor"] if settings["do_rescale"] else None
        mean = settings["image_mean"] if settings["do_normalize"] else None
        arithmetic = self._arithmetic(3, factor, mean, settings["image_std"])
        apply_all(image, arithmetic or [])
        return arithmetic is not None

    def explain(self) -> str:
        """How a call with this processor's own settings runs, for RGB images of bytes on the CPU."""
        settings, name = self._merge_and_standardize_kwargs(return_tensors="np"), type(self).__name__
        run = self._fused_run(settings)
        if isinstance(run, functools.partial):
            return f"{name}: one kernel for each image, if return_tensors is given"
        if run and self._defer_stock_steps(Deferred(_EXAMPLE), settings):
            return f"{name}: one kernel for each image"
        return f"{name}: its own logic, with kernels where it has the backend read, resize, rescale or normalise"


class PillowProcessor(AcceleratedProcessor, PillowPrimitives):
    _gives_tensors = False

    def _like(self) -> str:
        return installed_pillow()


class TorchvisionProcessor(AcceleratedProcessor, TorchvisionPrimitives):
    _gives_tensors = True

    def _like(self) -> str:
        return "torchvision"


class OtherProcessor(Graft):
    """One with neither backend. It has no primitives to replace, but may hold a Compose, as timm's wrapper does."""

    _ahead = (_Decoding,)
    _gives_tensors = False

    def explain(self) -> str:
        parts = [f"{name}:\n{part.explain()}" for name, part in vars(self).items() if isinstance(part, Graft)]  # type: ignore[attr-defined]
        return "\n".join(parts) or f"{type(self).__name__}: as it is, since it has neither of the two backends"


def _run_family(family: ImageProcessor, sources: list[Any], _: Settings) -> dict[str, Any] | None:
    try:
        results = family(sources, input_data_format="channels_last")
    except (ArgumentTypeError, ArgumentValueError):  # The original can do it, or has its own words for the mistake.
        return None
    return dict(sorted(results.items(), key=lambda item: item[0] != "pixel_mask"))  # The detectors give that first.


@breaks_graphs
def _rgb_sources(images: Any, data_format: object) -> Any:
    """`_rgb_source` of each image, in lists as they were. None if one has none."""
    if not isinstance(images, list | tuple):
        return _rgb_source(images, data_format)
    sources = [_rgb_sources(each, data_format) for each in images]
    return None if any(each is None for each in sources) else sources


def _rgb_source(image: Any, data_format: object) -> Any:
    """A Pillow image or an HWC array, if it is RGB bytes beyond doubt."""
    if is_plain_rgb(image):
        return image
    if not (isinstance(image, np.ndarray) or is_torch_tensor(image)) or image.ndim != 3:
        return None
    is_first = image.shape[0] in (1, 3, 4) if data_format is None else data_format == "channels_first"
    pixels: Array | None = pixels_of(image if is_first else image.swapaxes(0, 2).swapaxes(1, 2))
    return pixels if pixels is not None and pixels.shape[2] == 3 else None


def _is_plain(value: object) -> bool:
    """Whether its repr says all about it."""
    if isinstance(value, dict | list | tuple):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | numbers.Real)
