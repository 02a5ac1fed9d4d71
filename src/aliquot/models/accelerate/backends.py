"""The few primitives of transformers' two backends, as kernels. A model's own logic calls them as it always did.

Each gives the original's bits, and hands the original whatever it does not know.
"""

from __future__ import annotations

import importlib
import numbers
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from aliquot.ir.evaluate import Array
from aliquot.models.accelerate.deferred import PILLOW_CHANNELS, Deferred
from aliquot.models.accelerate.grafts import Graft
from aliquot.models.filters import Filter, method_of, pillow_filter, tensor_filter
from aliquot.models.pixels import is_planar
from aliquot.models.values import Arithmetic, Values
from aliquot.runtime.arrays import is_torch_recording, is_torch_tensor, new_result, to_torch
from aliquot.runtime.torch_breaks import breaks_graphs

_LEAST_PIXELS = 96 * 96
"""In each image of a stack. For smaller ones, a call of a kernel for each takes longer than torch does for all."""


def resized_size(size: Any, height: int, width: int) -> tuple[int, int] | None:
    """What both backends make of a `SizeDict`, by their own functions. None for one that they refuse."""
    library = importlib.import_module("transformers.image_processing_backends")
    if not isinstance(size, library.SizeDict):
        return None
    if size.shortest_edge and size.longest_edge:
        lengths = library.get_size_with_aspect_ratio((height, width), size.shortest_edge, size.longest_edge)
    elif size.shortest_edge:
        image = np.broadcast_to(np.uint8(0), (1, height, width))
        lengths = library.get_resize_output_image_size(image, size.shortest_edge, False, None, "channels_first")
    elif size.max_height and size.max_width:
        lengths = library.get_image_size_for_max_height_width((height, width), size.max_height, size.max_width)
    else:
        lengths = size.height, size.width
    if all(isinstance(length, numbers.Integral) and int(length) > 0 for length in lengths):
        return int(lengths[0]), int(lengths[1])
    return None


def is_plain_rgb(image: object) -> bool:
    """Whether it is a Pillow image that no conversion to RGB would change."""
    if not isinstance(image, Image.Image):
        return False
    image.load()  # A file's mode and `info` may change with it.
    return image.mode == "RGB" and image.info.get("transparency") is None and 0 not in image.size


def pixels_of(image: Any, dtypes: Sequence[type] = (np.uint8,)) -> Array | None:
    """An array or a tensor of shape (..., C, H, W) as (..., H, W, C), if a kernel can read it as it lies."""
    if is_torch_tensor(image):
        torch = sys.modules["torch"]
        is_recorded = torch.compiler.is_compiling() or is_torch_recording()
        if is_recorded or type(image) is not torch.Tensor or image.dtype != torch.uint8 or not image.is_cpu:
            return None
        image = image.numpy()
    if type(image) is not np.ndarray or image.dtype not in dtypes or image.ndim < 3 or image.size == 0:
        return None
    pixels = np.moveaxis(image, -3, -1)
    channels, (across, along) = pixels.shape[-1], (stride // image.itemsize for stride in pixels.strides[-2:])
    is_readable = channels in PILLOW_CHANNELS.values() and (across == 1 or (across, along) == (channels, 1))
    return pixels if is_readable else None


def _numbers(values: Any, counts: Sequence[int]) -> list[float] | None:
    """One number, or a list of one of these lengths."""
    if isinstance(values, int | float):
        return [values]
    is_list = isinstance(values, list | tuple) and len(values) in counts
    return list(values) if is_list and all(isinstance(each, int | float) for each in values) else None


def apply_all(image: Deferred, arithmetic: Arithmetic) -> None:
    for operation, operands in arithmetic:
        image.apply(operation, operands)


class Backend(Graft):
    """What differs between the two, beside their primitives."""

    if TYPE_CHECKING:  # The library's class provides the rest.

        def __getattr__(self, name: str) -> Any: ...

    def _library(self) -> Any:
        """The backend's own methods."""
        return super(Graft, self)

    def _filter(self, resample: object) -> Filter | None:
        raise NotImplementedError

    def _arithmetic(self, channels: int, factor: Any, mean: Any, std: Any) -> Arithmetic | None:
        """That of rescaling bytes by `factor` and normalising them. A step that is off has None."""
        raise NotImplementedError


class PillowPrimitives(Backend):
    def _filter(self, resample: object) -> Filter | None:
        is_number = resample is None or isinstance(resample, int)
        return pillow_filter("bilinear" if resample is None else method_of(resample)) if is_number else None

    def _arithmetic(self, channels: int, factor: Any, mean: Any, std: Any) -> Arithmetic | None:
        means, stds = (None, None) if mean is None else (_numbers(mean, [channels]), _numbers(std, [channels]))
        is_known = (factor is None or isinstance(factor, int | float)) and (mean is None or (means and stds))
        return Values(factor, means, stds).arithmetic("pillow") if is_known else None

    @breaks_graphs
    def process_image(self, image: Any, *args: Any, **kwargs: Any) -> Any:
        if is_plain_rgb(image) and not overrides(self, "convert_to_rgb"):
            return Deferred(image).compute(planar=False).transpose(2, 0, 1)
        return self._library().process_image(image, *args, **kwargs)

    @breaks_graphs
    def resize(self, image: Any, size: Any, resample: Any = None, reducing_gap: Any = None, **kwargs: Any) -> Any:
        pixels, method = _one_array(image), self._filter(resample)
        if pixels is None or not method or reducing_gap or not (lengths := resized_size(size, *pixels.shape[:2])):
            return self._library().resize(image, size, resample, reducing_gap, **kwargs)
        deferred = Deferred(pixels)
        deferred.resize(*lengths, method)
        return deferred.compute(planar=False).transpose(2, 0, 1)

    def rescale(self, image: Any, scale: Any, **kwargs: Any) -> Any:
        result = None if scale is None else self._computed(image, scale, None, None)
        return self._library().rescale(image, scale, **kwargs) if result is None else result

    def normalize(self, image: Any, mean: Any, std: Any, **kwargs: Any) -> Any:
        result = None if mean is None else self._computed(image, None, mean, std)
        return self._library().normalize(image, mean, std, **kwargs) if result is None else result

    @breaks_graphs
    def _computed(self, image: Any, factor: Any, mean: Any, std: Any) -> Array | None:
        pixels = _one_array(image, (np.uint8, np.float32))
        if pixels is None or (arithmetic := self._arithmetic(pixels.shape[2], factor, mean, std)) is None:
            return None
        deferred = Deferred(pixels)
        apply_all(deferred, arithmetic)
        return deferred.compute(planar=is_planar(pixels)).transpose(2, 0, 1)


def _one_array(image: Any, dtypes: Sequence[type] = (np.uint8,)) -> Array | None:
    return pixels_of(image, dtypes) if isinstance(image, np.ndarray) and image.ndim == 3 else None


class TorchvisionPrimitives(Backend):
    def _filter(self, resample: object, antialias: object = True) -> Filter | None:
        return tensor_filter("bilinear" if resample is None else method_of(resample), antialias)

    def _arithmetic(self, channels: int, factor: Any, mean: Any, std: Any) -> Arithmetic | None:
        if (factor is not None and not isinstance(factor, float)) or factor == 0:
            return None
        if sys.modules["torch"].get_default_dtype() != sys.modules["torch"].float32:
            return None
        means, stds = (None, None) if mean is None else (_numbers(mean, (1, channels)), _numbers(std, (1, channels)))
        is_known = mean is None or (means and stds and 0 not in stds)
        return Values(factor, means, stds).arithmetic("torchvision") if is_known else None

    def process_image(
        self, image: Any, do_convert_rgb: Any = None, input_data_format: Any = None, device: Any = None, **kwargs: Any
    ) -> Any:
        if not is_plain_rgb(image):
            return self._library().process_image(image, do_convert_rgb, input_data_format, device, **kwargs)
        tensor = _as_tensor(image)
        return tensor if device is None else tensor.to(device)

    def resize(self, image: Any, size: Any, resample: Any = None, antialias: Any = True, **kwargs: Any) -> Any:
        pixels, method = _stack(image), self._filter(resample, antialias)
        lengths = None if pixels is None else resized_size(size, *image.shape[-2:])
        if pixels is None or not method or not lengths or lengths == image.shape[-2:]:
            return self._library().resize(image, size, resample, antialias, **kwargs)
        return _map_stack(pixels, lengths, np.uint8, lambda each: each.resize(*lengths, method))

    def rescale_and_normalize(
        self, images: Any, do_rescale: Any, rescale_factor: Any, do_normalize: Any, image_mean: Any, image_std: Any
    ) -> Any:
        pixels, arithmetic = _stack(images), None
        is_complete = (not do_rescale or rescale_factor is not None) and (not do_normalize or image_mean is not None)
        if pixels is not None and is_complete and not overrides(self, "rescale", "normalize"):
            factor, mean = rescale_factor if do_rescale else None, image_mean if do_normalize else None
            arithmetic = self._arithmetic(pixels.shape[-1], factor, mean, image_std)
        if pixels is None or not arithmetic:
            library = self._library()
            return library.rescale_and_normalize(
                images, do_rescale, rescale_factor, do_normalize, image_mean, image_std
            )
        return _map_stack(pixels, images.shape[-2:], np.float32, lambda each: apply_all(each, arithmetic))


@breaks_graphs
def _as_tensor(image: Image.Image) -> Any:
    return to_torch(Deferred(image).compute(planar=True).transpose(2, 0, 1))


def _stack(images: Any) -> Array | None:
    pixels = pixels_of(images) if is_torch_tensor(images) else None
    if pixels is None:
        return None
    height, width, channels = pixels.shape[-3:]
    return pixels if height * width >= _LEAST_PIXELS or pixels.size == height * width * channels else None


def _map_stack(pixels: Array, size: Sequence[int], dtype: type, step: Callable[[Deferred], object]) -> Any:
    """A tensor of what `step` makes of each image. Like torch, it keeps channels last in memory if they were."""
    leading, channels = pixels.shape[:-3], pixels.shape[-1]
    if is_planar(pixels[(0,) * len(leading)]):
        out = np.moveaxis(new_result((*leading, channels, *size), np.dtype(dtype), "size"), -3, -1)
    else:
        out = new_result((*leading, *size, channels), np.dtype(dtype), "size")
    for place in np.ndindex(leading):
        image = Deferred(pixels[place])
        step(image)
        image.write(out[place])
    return to_torch(np.moveaxis(out, -1, -3))


def overrides(processor: Any, *names: str) -> bool:
    """Whether the model's class, or the object itself, has its own version of one of these methods of the backend."""
    kind, _, backend = processor._parts
    return any(
        name in vars(processor) or getattr(kind, name, None) is not getattr(backend, name, None) for name in names
    )
