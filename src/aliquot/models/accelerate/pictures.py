"""A deferred image that stands for one of torchvision's: it knows which type the library would have at this step."""

from __future__ import annotations

import functools
import importlib
import numbers
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from PIL import Image

from aliquot.models.accelerate.deferred import PILLOW_CHANNELS, Deferred
from aliquot.models.filters import Filter, method_of, pillow_filter, tensor_filter
from aliquot.models.pillow_memory import store_pixels, view
from aliquot.models.pixels import is_planar
from aliquot.runtime.arrays import is_torch_recording

Form: TypeAlias = Literal["pillow", "array", "tensor", "tv_tensor"]

tv_tensors = importlib.import_module("torchvision.tv_tensors")


class Declined(Exception):
    """Why a step is left to its library. It is raised before the step has changed the picture or drawn a number."""


class Picture(Deferred):
    def __init__(self, original: Any) -> None:
        self.form: Form
        source: Any
        if isinstance(original, Image.Image):
            original.load()  # A file's mode may change with it.
            if original.mode not in PILLOW_CHANNELS:
                raise Declined(f"the image has the mode {original.mode}")
            self.form, source = "pillow", original
        else:
            self.form, source = _read_bytes(original)
        super().__init__(source)
        if 0 in self.size:
            raise Declined("the image is empty")
        self.planar = self.form != "pillow" and is_planar(source)
        """The order in memory of the library's tensor. It decides, for one, which noise a pixel gets."""
        self.row_length = self.size[1] if self.form == "pillow" else source.strides[0] // self.channels
        """How many pixels lie from the start of one of its rows to the next, if the channels are last."""
        self.info = original.info if self.form == "pillow" else {}
        self._original, self._original_form, self._original_size = original, self.form, self.size

    def note_copy(self) -> None:
        """The library would have copied the pixels here, to a tensor without gaps."""
        self.row_length = self.size[1]

    def require(self, *forms: Form) -> None:
        if self.form not in forms:
            raise Declined(f"it is given {_NAMES[self.form]}")

    def stand_in(self) -> Any:
        """A tensor of this size without pixels, for a step to draw its parameters from."""
        return _sized(self.channels, *self.size)

    def of_its_type(self) -> Any:
        return _TYPICAL[self.form]

    def filter_for(self, interpolation: object, antialias: object, *, resizes_bytes: bool) -> Filter:
        """`resizes_bytes` is whether the step resizes a uint8 tensor as it is, and not through floats."""
        self.require("pillow", "tensor", "tv_tensor")
        method = method_of(interpolation)
        if self.form == "pillow":
            found = None if antialias is False else pillow_filter(method)  # torchvision has a warning to give.
        elif self.is_float or not resizes_bytes:
            raise Declined("it resizes in floats")
        else:
            found = tensor_filter(method, antialias)
        if found is None:
            raise Declined(f"it resizes {_NAMES[self.form]} by {method} with antialias={antialias}")
        return found

    def pad(self, left: int, top: int, right: int, bottom: int, fill: Any, mode: str = "constant") -> None:
        self.require("pillow", "tensor", "tv_tensor")
        if mode != "constant" or min(left, top, right, bottom) < 0:
            raise Declined(f"it pads by {mode}" if mode != "constant" else "its padding is negative")
        colour, (height, width) = self.colour(fill), self.size
        self.crop(-top, -left, top + height + bottom, left + width + right, colour)
        self.info, self.planar = {}, self.planar or (self.form != "pillow" and self.size != (height, width))

    def resize(self, height: int, width: int, method: Filter) -> None:
        # torch keeps the channels last only for a tensor that has no gaps between its rows.
        if self.form != "pillow" and (height, width) != self.size:
            self.planar, self.row_length = self.planar or self.size[1] != self.row_length, width
        super().resize(height, width, method)

    def colour(self, fill: Any) -> list[Any]:
        """A step's fill as one number, or one for each channel."""
        colour = list(fill) if isinstance(fill, list | tuple) else [0 if fill is None else fill]
        if len(colour) not in (1, self.channels) or not all(map(self._can_hold, colour)):
            raise Declined(f"its fill is {fill!r}")
        return colour

    def _can_hold(self, value: object) -> bool:
        return isinstance(value, int | float) and (abs(value) < 1e38 if self.is_float else value in range(256))

    def per_channel(self, values: Any) -> list[float]:
        if getattr(values, "requires_grad", False):
            raise Declined("its statistics require gradients")
        listed = values.tolist() if isinstance(values, torch.Tensor | np.ndarray) else values
        listed = list(listed) if isinstance(listed, list | tuple) else [listed]
        if len(listed) not in (1, self.channels) or not all(isinstance(each, _REAL) for each in listed):
            raise Declined(f"it has {values!r} for {self.channels} channels")
        return listed

    def result(self, *, is_last: bool = False) -> Any:
        """What the library would have. A last result that is computed is contiguous, which makes it quick to stack."""
        if (box := self.box) is not None:
            if (self.form, self.size) == (self._original_form, self._original_size):
                return self._original
            if isinstance(self._original, torch.Tensor):  # As in the library, it is a view.
                return self._wrapped(self._original.as_subclass(torch.Tensor)[:, *box])
        if self.form == "pillow":
            return self._pillow_image()
        return self._wrapped(torch.from_numpy(self.compute(planar=is_last or self.planar).transpose(2, 0, 1)))

    def _wrapped(self, tensor: Any) -> Any:
        return tensor.as_subclass(tv_tensors.Image) if self.form == "tv_tensor" else tensor

    def _pillow_image(self) -> Image.Image:
        mode, size = self._original.mode, self.size[::-1]
        image = Image.new(mode, size, None)
        if (memory := view(image, writable=True)) is not None:
            self.write(np.atleast_3d(memory))
        elif view(Image.new(mode, (1, 1))) is not None:  # It is too large for one block.
            pixels = self.compute(planar=False, channels=4 if mode == "RGB" else 1)
            store_pixels(image, pixels if mode == "RGB" else pixels[..., 0])
        else:
            image.frombytes(self.compute(planar=False).data)
        image.info = self.info.copy()
        return image


_REAL = (float, numbers.Real)
_NAMES = {"pillow": "a Pillow image", "array": "a NumPy array", "tensor": "a tensor", "tv_tensor": "a tensor"}
_TYPICAL = {
    "pillow": Image.new("L", (1, 1)),
    "array": np.zeros((1, 1)),
    "tensor": torch.zeros(1, 1, 1, device="cpu"),
    "tv_tensor": tv_tensors.Image(torch.zeros(1, 1, 1, device="cpu")),
}


@functools.lru_cache(maxsize=256)
def _sized(*shape: int) -> Any:
    return _TYPICAL["tensor"].expand(shape)


def _read_bytes(image: Any) -> tuple[Form, Any]:
    """The form of an array or a tensor, and its pixels as HWC."""
    form: Form
    if type(image) is np.ndarray:
        if image.dtype != np.uint8 or image.ndim not in (2, 3):
            raise Declined(f"it is given an array of {image.dtype}{list(image.shape)}")
        form, pixels = "array", np.atleast_3d(image)
    elif type(image) in (torch.Tensor, tv_tensors.Image):
        if is_torch_recording():
            raise Declined("torch is recording a graph, which must hold the step")
        if image.dtype != torch.uint8 or image.ndim != 3 or not image.is_cpu or image.layout != torch.strided:
            raise Declined(f"it is given a tensor of {image.dtype}{list(image.shape)} on {image.device}")
        form, pixels = "tensor" if type(image) is torch.Tensor else "tv_tensor", image.numpy().transpose(1, 2, 0)
    else:
        raise Declined(f"it is given a {type(image).__name__}")
    if pixels.shape[2] not in PILLOW_CHANNELS.values():
        raise Declined(f"the image has {pixels.shape[2]} channels")
    return form, pixels
