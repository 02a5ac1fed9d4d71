"""From a config, in any of its spellings, to checked settings. What is not understood is refused by name."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import MAX_SIZE
from aliquot.models.families import CONVNEXT, DETR, Family, family_of
from aliquot.resample.arguments import as_flag

Size: TypeAlias = tuple[int, int]
"""Height and width."""

_METHODS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
"""In the order of Pillow's numbers."""
_LIKES = ("pillow", "pillow-13", "pillow-12.2", "pillow-12.1")
_EXACT, _SHORTEST = ("height", "width"), ("shortest_edge",)
_SIZE_FORMS = (_EXACT, _SHORTEST, ("shortest_edge", "longest_edge"), ("max_height", "max_width"))
_CONVNEXT_CROPS_BELOW = 384

_WITHOUT_EFFECT = frozenset({
    "image_processor_type", "feature_extractor_type", "model_type", "processor_class", "transformers_version",
    "_processor_class", "_valid_processor_keys", "disable_grouping", "image_seq_length", "auto_map",
    "format", "do_convert_annotations", "return_segmentation_masks",
})  # fmt: skip
"""Names of classes, and settings for annotations and text."""


class Values(NamedTuple):
    """What happens to each byte: it is multiplied by `factor`, then has `mean` taken off and is divided by `std`."""

    factor: float | None
    mean: tuple[float, ...] | None
    """One number, or one for each channel. So is `std`."""
    std: tuple[float, ...] | None

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.uint8 if self.factor is None and self.mean is None else np.float32)

    @property
    def channels(self) -> int | None:
        """None if any number will do."""
        most = max(len(self.mean or ()), len(self.std or ()))
        return most if most > 1 else None


class Settings(NamedTuple):
    """The steps in their order. One that is turned off is None."""

    convert_rgb: bool
    size: dict[str, int] | None
    method: str | None
    like: str
    crop: Size | None
    values: Values
    pads: bool
    pad_size: Size | None
    """None pads to the largest image of the batch."""
    has_mask: bool


def read_settings(config: Mapping[str, Any], changes: Mapping[str, Any], like: object) -> Settings:
    """`changes` are the caller's keywords, which override the config."""
    if not isinstance(like, str) or like not in _LIKES:
        raise ArgumentValueError(f"like: got {like!r}, expected a version of Pillow: one of {', '.join(_LIKES)}")
    family = family_of({**config, **changes})
    given = {**_supported(config, family, strict=False), **_supported(changes, family, strict=True)}
    chosen = {**family.defaults, **given}

    def is_on(name: str) -> bool:
        return chosen.get(name) is not None and as_flag(chosen[name], name)

    size = method = crop = pad_size = None
    if is_on("do_center_crop"):
        crop = _exact_size(chosen["crop_size"], "crop_size")
    if is_on("do_resize"):
        size, method = _size(chosen, is_on("default_to_square"), family), _method(_whole(chosen["resample"]))
        if family is CONVNEXT:
            size, crop = _convnext_sizes(size, chosen["crop_pct"])
    if is_on("do_pad") and chosen["pad_size"] is not None:
        pad_size = _exact_size(chosen["pad_size"], "pad_size")
    factor = _number(chosen["rescale_factor"], "rescale_factor") if is_on("do_rescale") else None
    values = Values(factor, *_statistics(chosen)) if is_on("do_normalize") else Values(factor, None, None)
    pads = is_on("do_pad")
    return Settings(is_on("do_convert_rgb"), size, method, like, crop, values, pads, pad_size, pads and family is DETR)


def _supported(config: Mapping[str, Any], family: Family, *, strict: bool) -> dict[str, Any]:
    """A saved config lists every option of its class, so unless `strict`, one that is null or false may be unknown."""
    settings = {name: value for name, value in config.items() if name not in _WITHOUT_EFFECT}
    if family is DETR and "pad_and_return_pixel_mask" in settings:
        settings.setdefault("do_pad", settings.pop("pad_and_return_pixel_mask"))
    if settings.get("data_format") == "channels_first":
        del settings["data_format"]
    for name, value in settings.items():
        if name not in family.defaults and (strict or not (value is None or value is False)):
            raise ArgumentValueError(
                f"{name}: got {value!r}, but this setting is not supported for {family.name}ImageProcessor, "
                f"which has {', '.join(sorted(family.defaults))}"
            )
    return {name: value for name, value in settings.items() if name in family.defaults}


def _size(chosen: Mapping[str, Any], square: bool, family: Family) -> dict[str, int]:
    size = _whole(chosen["size"])
    if family is DETR and isinstance(size, numbers.Integral) and chosen["max_size"] is not None:
        size = {"shortest_edge": _length(size, "size"), "longest_edge": _length(chosen["max_size"], "max_size")}
    elif isinstance(size, numbers.Integral) and (family is DETR or not square):
        size = {"shortest_edge": size}
    return _lengths(size, "size", (_SHORTEST,) if family is CONVNEXT else _SIZE_FORMS)


def _convnext_sizes(size: Mapping[str, int], crop_pct: object) -> tuple[dict[str, int], Size | None]:
    """A small model sees the middle of the image, and a large one all of it, squeezed into a square."""
    side = size["shortest_edge"]
    if side >= _CONVNEXT_CROPS_BELOW:
        return {"height": side, "width": side}, None
    share = _number(crop_pct, "crop_pct")
    if not (share > 0 and 1 <= side / share <= MAX_SIZE):
        raise ArgumentValueError(f"crop_pct: got {crop_pct!r}, expected the share that is kept, such as 0.875")
    return {"shortest_edge": int(side / share)}, (side, side)


def _exact_size(value: object, name: str) -> Size:
    lengths = _lengths(value, name, (_EXACT,))
    return lengths["height"], lengths["width"]


def _lengths(value: object, name: str, forms: tuple[tuple[str, ...], ...]) -> dict[str, int]:
    """A number is a square, and a pair is a height and a width."""
    spelled = (value, value) if isinstance(_whole(value), numbers.Integral) else value
    if isinstance(spelled, list | tuple) and len(spelled) == 2:
        spelled = dict(zip(_EXACT, spelled, strict=True))
    if isinstance(spelled, Mapping):
        lengths = {key: length for key, length in spelled.items() if length is not None}
        if set(lengths) in map(set, forms):
            return {key: _length(length, name) for key, length in lengths.items()}
    expected = " or ".join("{" + ", ".join(form) + "}" for form in forms)
    raise ArgumentValueError(f"{name}: got {value!r}, expected a number or the keys {expected}")


def _whole(value: Any) -> Any:
    """Some programs write every number of a JSON file as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _length(value: Any, name: str) -> int:
    value = _whole(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not 1 <= int(value) <= MAX_SIZE:
        raise ArgumentValueError(f"{name}: got the length {value!r}, expected an integer in 1..{MAX_SIZE}")
    return int(value)


def _method(resample: object) -> str:
    if isinstance(resample, bool) or not isinstance(resample, numbers.Integral) or resample not in range(len(_METHODS)):
        known = ", ".join(f"{number} ({name})" for number, name in enumerate(_METHODS))
        raise ArgumentValueError(f"resample: got {resample!r}, expected one of {known}")
    return _METHODS[int(resample)]


def _statistics(chosen: Mapping[str, Any]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    def each_channel(name: str) -> tuple[float, ...]:
        value = chosen[name].tolist() if isinstance(chosen[name], np.ndarray) else chosen[name]
        items = value if isinstance(value, list | tuple) else [value]
        if len(items) not in (1, 3):
            raise ArgumentValueError(f"{name}: got {value!r}, expected one number, or three for red, green and blue")
        return tuple(_number(item, name) for item in items)

    mean, std = each_channel("image_mean"), each_channel("image_std")
    if 0 in std:
        raise ArgumentValueError(f"image_std: got {chosen['image_std']!r}, expected no zero, as it is a divisor")
    return mean, std


def _number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ArgumentValueError(f"{name}: got {value!r}, expected a finite number")
    return float(value)
