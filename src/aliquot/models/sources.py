"""Files, Pillow images, arrays and tensors as HWC arrays of bytes, converted as transformers converts each kind."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
from PIL import Image

from aliquot.errors import ArgumentTypeError, ArgumentValueError, FileError
from aliquot.ir.evaluate import Array
from aliquot.models.cautions import warn
from aliquot.models.encoded import decode, is_encoded, read_shared_files
from aliquot.models.files.reading import warn_if_clipped
from aliquot.models.pillow_memory import rgb_pixels
from aliquot.models.settings import Settings
from aliquot.runtime.arrays import as_array
from aliquot.runtime.rehearsal import rehearsal

_CHANNEL_COUNTS = (1, 3, 4)
_CONVERT = "pass do_convert_rgb=True when making the processor"


def is_several(images: Any) -> bool:
    """An array of four axes is a batch."""
    if not isinstance(images, np.ndarray) and is_encoded(images):
        return False
    return bool(images.ndim >= 4) if hasattr(images, "ndim") else isinstance(images, Iterable)


def list_images(images: Any) -> tuple[list[Any], list[range]]:
    """The images, and the numbers of those in each sample: in each inner list, or else in the only list."""
    if not is_several(images):
        return [images], [range(1)]
    outer = list(images)
    samples = [list(each) for each in outer] if all(map(is_several, outer)) else [outer]
    listed = read_shared_files([image for sample in samples for image in sample])
    # Pillow decodes on first use, which two threads must not do to one image.
    counts = Counter(map(id, listed))
    for number, image in enumerate(listed):
        if counts[id(image)] > 1 and isinstance(image, Image.Image):
            _decode(image, f"images[{number}]")
    ends = list(itertools.accumulate(map(len, samples), initial=0))
    return listed, list(itertools.starmap(range, itertools.pairwise(ends)))


def read_image(source: Any, settings: Settings, channels_first: bool | None, name: str) -> Array:
    """Grey, RGB, or RGB with an unused fourth byte. It may be a view, with any strides.

    `channels_first` is None to go by an array's shape.
    """
    if is_encoded(source):
        decoded = decode(source, name, keeps_keys=settings.library == "pillow")
        image = _from_pillow(decoded, settings.convert_rgb, name)
    elif isinstance(source, Image.Image):
        image = _from_pillow(source, settings.convert_rgb, name)
    elif hasattr(source, "__dlpack__"):
        image = _from_array(np.asarray(as_array(source, name)), channels_first, name)
        if image.shape[2] == 4:
            image = _on_white(image, settings, name)
    else:
        raise ArgumentTypeError(
            f"{name}: got {type(source).__name__}, expected an array, a Pillow image, a path, bytes or a binary file",
        )
    if image.size == 0:
        raise ArgumentValueError(f"{name}: got an empty image, of height {image.shape[0]} and width {image.shape[1]}")
    if image.shape[2] == 1 and settings.convert_rgb:
        return np.broadcast_to(image, (*image.shape[:2], 3))
    if image.shape[2] == 1 and settings.values.channels == 3:
        raise ArgumentValueError(f"{name}: got a grey image, expected RGB; {_CONVERT}")
    return image


def read_frame(source: Any, settings: Settings, channels_first: bool | None, name: str) -> Array:
    """`read_image` for a frame of a video. transformers blends its alpha in floats and ignores its palette."""
    remedy = "expected RGB or grey; convert the frame first"
    source = decode(source, name, is_frame=True) if is_encoded(source) else source
    if isinstance(source, Image.Image):
        if source.mode not in ("RGB", "L"):
            raise ArgumentValueError(f"{name}: got a Pillow image of mode {source.mode}, {remedy}")
        if source.mode == "RGB":  # A transparent colour has no effect.
            settings = settings._replace(convert_rgb=False)
        else:
            _decode(source, name)
            source = np.asarray(source)
    elif hasattr(source, "__dlpack__"):
        source, channels_first = _from_array(np.asarray(as_array(source, name)), channels_first, name), False
        if source.shape[2] == 4:
            raise ArgumentValueError(f"{name}: got a frame of 4 channels, {remedy}")
    return read_image(source, settings, channels_first, name)


def channels_of(image: Array) -> int:
    return min(int(image.shape[2]), 3)


def _decode(image: Image.Image, name: str) -> None:
    try:
        image.load()
    except Exception as error:
        raise FileError(f"{name}: Pillow cannot decode it: {str(error) or 'its file is closed'}") from error


def _from_pillow(image: Image.Image, convert_rgb: bool, name: str) -> Array:
    _decode(image, name)
    if convert_rgb:
        warn_if_clipped(image, name)
    if convert_rgb and ("A" in image.getbands() or image.info.get("transparency") is not None):
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode not in ("RGB", "L"):
        if not convert_rgb:
            raise ArgumentValueError(f"{name}: got a Pillow image of mode {image.mode}, expected RGB; {_CONVERT}")
        image = image.convert("RGB")
    return rgb_pixels(image) if image.mode == "RGB" else np.atleast_3d(np.asarray(image))


def _from_array(array: Array, channels_first: bool | None, name: str) -> Array:
    if array.dtype != np.uint8:
        raise ArgumentTypeError(f"{name}: got the dtype {array.dtype}, expected uint8; pass the bytes as decoded")
    if array.ndim == 2:
        return array[..., None]
    if array.ndim == 3:
        if channels_first is None:
            channels_first = array.shape[0] in _CHANNEL_COUNTS
            if channels_first and array.shape[2] in _CHANNEL_COUNTS and not rehearsal():
                warn(
                    f"{name}: the shape {array.shape} could be CHW or HWC, and is read as CHW, as in transformers",
                    "pass input_data_format='channels_last' or 'channels_first'",
                )
        image = array.transpose(1, 2, 0) if channels_first else array
        if image.shape[2] in _CHANNEL_COUNTS:
            return image
    raise ArgumentValueError(f"{name}: got the shape {array.shape}, expected HW, or HWC or CHW with 1, 3 or 4 channels")


def _on_white(image: Array, settings: Settings, name: str) -> Array:
    if not settings.convert_rgb:
        raise ArgumentValueError(f"{name}: got an image of 4 channels, expected RGB; {_CONVERT}")
    if settings.library == "torchvision":  # It blends in float32, and truncates.
        shares = image * np.float32(1 / 255)
        mixed: Array = shares[..., :3] * shares[..., 3:] + (1 - shares[..., 3:])
        return (mixed * np.float32(256 - 1e-3)).astype(np.uint8)
    opacity = image[..., 3:] / 255
    blended: Array = np.round(opacity * image[..., :3] + (1 - opacity) * 255).astype(np.uint8)
    return blended
