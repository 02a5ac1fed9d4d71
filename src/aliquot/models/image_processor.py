"""`ImageProcessor`: from a list of images to a model's inputs."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from aliquot.codegen.llvm_targets import resolve_target
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.batch import across_threads, require_batch_of_its_own
from aliquot.ir.evaluate import Array
from aliquot.models.config import load_config
from aliquot.models.geometry import Geometry, fixed_size, geometry_of
from aliquot.models.pixels import write_mask, write_pixels
from aliquot.models.settings import Size, read_settings
from aliquot.models.sources import channels_of, list_images, read_image
from aliquot.runtime.arrays import as_array, new_result, to_torch
from aliquot.target import Target

_CONVERTERS: dict[str | None, Callable[[Any], Any]] = {"np": np.asarray, "pt": to_torch, None: list}
_CHANNELS_FIRST = {None: None, "channels_first": True, "channels_last": False}

_Placed = tuple[Array, Geometry]
"""An HWC image, and what becomes of its sizes."""


class ModelInputs(dict[str, Any]):
    """A dict whose items are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no {name!r} among the inputs, which are {', '.join(self)}") from None


class ImageProcessor:
    """Prepares images for a model, with the values of transformers' Pillow-based processor. It pickles.

    config: What a preprocessor_config.json holds.
    like: The version of Pillow whose resize to match.
    settings: Values that override the config's, such as `size=384` or `do_convert_rgb=True`.
    """

    def __init__(self, config: Mapping[str, Any], *, like: str = "pillow", **settings: Any) -> None:
        if not isinstance(config, Mapping):
            raise ArgumentTypeError(
                f"config: got {type(config).__name__}, expected a dict; for a name or a folder, use from_pretrained"
            )
        self._settings = read_settings(config, settings, like)

    @classmethod
    def from_pretrained(
        cls,
        name_or_folder: str | os.PathLike[str],
        *,
        like: str = "pillow",
        revision: str | None = None,
        subfolder: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        local_files_only: bool = False,
        **settings: Any,
    ) -> ImageProcessor:
        """From a model's folder, a config file, or a name on the Hugging Face Hub.

        `revision`, `subfolder`, `token`, `cache_dir` and `local_files_only` are as in transformers.
        """
        hub = {"revision": revision, "token": token, "cache_dir": cache_dir, "local_files_only": local_files_only}
        return cls(load_config(name_or_folder, subfolder, hub), like=like, **settings)

    def __repr__(self) -> str:
        steps = self._settings._asdict()
        steps |= steps.pop("values")._asdict()
        return f"<ImageProcessor {', '.join(f'{name}={value}' for name, value in steps.items() if value)}>"

    def __call__(
        self,
        images: Any,
        *,
        return_tensors: str | None = "np",
        input_data_format: str | None = None,
        out: Any = None,
        **others: object,
    ) -> ModelInputs:
        """`pixel_values` as NCHW and, from a DETR processor that pads, `pixel_mask` as NHW.

        images: An image or several, of any sizes: uint8 arrays or tensors, Pillow images, or paths.
        return_tensors: "np" or "pt". None gives lists of NumPy arrays, which may then differ in shape.
        input_data_format: "channels_first" or "channels_last", for arrays whose shape could be either.
        out: An array or tensor to fill and return as `pixel_values`.
        """
        _check_keywords(return_tensors, input_data_format, out, others)
        settings, sources = self._settings, list_images(images)

        def read(number: int) -> _Placed:
            name = f"images[{number}]"
            image = read_image(sources[number], settings, _CHANNELS_FIRST[input_data_format], name)
            return image, geometry_of(settings, image.shape[0], image.shape[1], name)

        size = fixed_size(settings)
        usual = (3, *(size or (0, 0)))  # An empty batch has it too.
        if not sources or (size is not None and (settings.convert_rgb or settings.values.channels == 3)):
            shapes = [usual] * len(sources)  # So each image can be dropped before the next is decoded.
            placed = read
        else:
            images = _read_all(read, len(sources))
            shapes, placed = self._shapes(images), images.__getitem__

        shape = shapes[0] if shapes else usual
        if return_tensors is None:
            pixels: Any = [new_result(each, settings.values.dtype, "images") for each in shapes]
        else:
            _require_one_shape(shapes)
            pixels = _batch((len(shapes), *shape), settings.values.dtype, out, sources)
        masks = new_result((len(shapes), *shape[1:]), np.dtype(np.int64), "images") if settings.has_mask else None

        def write(number: int) -> None:
            image, geometry = placed(number)
            _require_fit(geometry.size, settings.pad_size, number)
            write_pixels(settings, image, geometry, pixels[number])
            if masks is not None:
                write_mask(geometry, masks[number])

        across_threads(write, range(len(sources)))
        convert = _CONVERTERS[return_tensors]
        result = ModelInputs(pixel_values=convert(pixels) if out is None else out)
        if masks is not None:
            result["pixel_mask"] = convert(masks)
        return result

    def export(self, path: str | os.PathLike[str], target: str | Target = "native") -> None:
        """Writes `path`.o and `path`.h: a C function from one HWC image of any size to its `pixel_values`."""
        from aliquot.models.export import export_processor

        export_processor(self._settings, path, resolve_target(target))

    def _shapes(self, images: Sequence[_Placed]) -> list[tuple[int, int, int]]:
        sizes = [geometry.size for _, geometry in images]
        if self._settings.pads:
            largest = max(height for height, _ in sizes), max(width for _, width in sizes)
            sizes = [self._settings.pad_size or largest] * len(sizes)
        return [(channels_of(image), *size) for (image, _), size in zip(images, sizes, strict=True)]


def _check_keywords(return_tensors: Any, input_data_format: Any, out: object, others: Mapping[str, object]) -> None:
    if others:
        raise ArgumentTypeError(
            f"{', '.join(others)}: a call takes only return_tensors, input_data_format and out; "
            "settings are given when making the processor, and annotations are not supported"
        )
    if return_tensors not in tuple(_CONVERTERS):
        raise ArgumentValueError(f"return_tensors: got {return_tensors!r}, expected 'np', 'pt' or None")
    if input_data_format not in tuple(_CHANNELS_FIRST):
        raise ArgumentValueError(
            f"input_data_format: got {input_data_format!r}, expected 'channels_first', 'channels_last' or None"
        )
    if return_tensors is None and out is not None:
        raise ArgumentValueError("out: got it with return_tensors=None, which asks for a list; leave one of them out")
    if return_tensors == "pt":
        try:
            importlib.import_module("torch")
        except ImportError:
            raise ArgumentValueError("return_tensors: got 'pt', but torch is not installed") from None


def _read_all(read: Callable[[int], _Placed], count: int) -> list[_Placed]:
    images: dict[int, _Placed] = {}
    across_threads(lambda number: images.update({number: read(number)}), range(count))
    return [images[number] for number in range(count)]


def _require_one_shape(shapes: Sequence[tuple[int, ...]]) -> None:
    for number, shape in enumerate(shapes):
        if shape != shapes[0]:
            raise ArgumentValueError(
                f"images[{number}]: its result has the shape {shape} and the first has {shapes[0]}, so they make no "
                "batch; pass return_tensors=None for a list, or make a processor that crops or pads"
            )


def _batch(shape: tuple[int, ...], dtype: np.dtype[Any], out: object, sources: Sequence[object]) -> Array:
    if out is None:
        return new_result(shape, dtype, "images")
    target = as_array(out, "out")
    if target.dtype != dtype:
        raise ArgumentTypeError(f"out: got the dtype {target.dtype}, expected {dtype}")
    if target.shape != shape:
        raise ArgumentValueError(f"out: got the shape {target.shape}, expected {shape}")
    require_batch_of_its_own(target, sources)
    return target


def _require_fit(size: Size, pad_size: Size | None, number: int) -> None:
    if pad_size is not None and (size[0] > pad_size[0] or size[1] > pad_size[1]):
        raise ArgumentValueError(f"pad_size: got {pad_size}, expected room for images[{number}], which becomes {size}")
