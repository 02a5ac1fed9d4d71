"""From a config, in any of its spellings, to checked settings. What is not understood is refused by name."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.models.families import TIMM, VIDEO_FAMILIES, Family, family_of, takes_videos, video_family_of
from aliquot.models.filters import PILLOW_METHODS, Filter
from aliquot.models.layouts import Layout, Whole
from aliquot.models.options import Options, whole
from aliquot.models.values import Library, Values

_LIKES = ("pillow", "pillow-13", "pillow-12.2", "pillow-12.1", "torchvision")
_DTYPES = ("float32", "float16", "bfloat16")

_WITHOUT_EFFECT = frozenset({
    "image_processor_type", "feature_extractor_type", "model_type", "processor_class", "transformers_version",
    "_processor_class", "_valid_processor_keys", "disable_grouping", "image_seq_length", "auto_map",
    "format", "do_convert_annotations", "return_segmentation_masks", "do_reduce_labels", "reduce_labels",
    "mask_size", "mask_pad_size", "aspect_ratio_setting", "video_sampling", "video_processor",
    "video_processor_type",
})  # fmt: skip
"""Names of classes, and settings for annotations, text and what transformers does not read."""
_UNREAD_FOR_VIDEOS = frozenset({
    "min_pixels", "max_pixels", "max_image_size", "max_duration", "model_valid_processing_keys", "_valid_kwargs_names",
})  # fmt: skip
"""Saved video configs have these, even where their class reads none."""


class Settings(NamedTuple):
    library: Library
    convert_rgb: bool
    filter: Filter | None
    layout: Layout
    values: Values
    dtype: str | None
    """None leaves the result as the arithmetic makes it: float32, or bytes if there is none."""

    @property
    def stored_dtype(self) -> np.dtype[Any]:
        """NumPy has no bfloat16, so that is kept as its bits."""
        natural = "uint8" if self.values.factor is None and self.values.mean is None else "float32"
        return np.dtype("uint16" if self.dtype == "bfloat16" else self.dtype or natural)


def read_settings(config: Mapping[str, Any], changes: Mapping[str, Any], like: object, dtype: Any = None) -> Settings:
    """`changes` are the caller's keywords, which override the config."""
    if not isinstance(like, str) or like not in _LIKES:
        raise ArgumentValueError(f"like: got {like!r}, expected one of {', '.join(_LIKES)}")
    if isinstance(timm := config.get("pretrained_cfg"), Mapping):  # The rest of it describes the network.
        config = {name: timm[name] for name in TIMM.defaults if timm.get(name)} | {"model_type": "timm_wrapper"}
    family = family_of({**config, **changes})
    changes = {name: value for name, value in changes.items() if name not in for_videos_alone(config, changes)}
    given = {**_supported(config, family, strict=False), **_supported(changes, family, strict=True)}
    return _settings(family, given, like, dtype)


def for_videos_alone(config: Mapping[str, Any], changes: Mapping[str, Any]) -> set[str]:
    """The names of the `changes` that have no effect on images."""
    names = {"video_processor"} if changes.get("video_processor") is not None else set()
    if takes_videos(merged := {**config, **changes}):
        names |= {name for each in VIDEO_FAMILIES for name in each.defaults} - set(family_of(merged).defaults)
    return names & set(changes)


def read_video_settings(config: Mapping[str, Any], changes: Mapping[str, Any], dtype: Any = None) -> Settings:
    """Those of the config's `video_processor` entry, or else of the config itself, as in transformers.

    Of the `changes`, videos take those that their class has, and then those in `video_processor`. If that names
    a class, it may be a whole saved config.
    """
    if not takes_videos({**config, **changes}):
        raise ArgumentValueError("videos: they are supported only for Qwen2-VL and its successors; pass images")
    video, own = config.get("video_processor"), changes.get("video_processor")
    video, own = config if video is None else video, {} if own is None else own
    for each in (video, own):
        if not isinstance(each, Mapping):
            raise ArgumentTypeError(f"video_processor: got {type(each).__name__}, expected a dict of settings")
    family = video_family_of({**video, **own}, config)
    unread = _UNREAD_FOR_VIDEOS - set(family.defaults)

    def saved(entries: Mapping[str, Any]) -> dict[str, Any]:
        return _supported({name: value for name, value in entries.items() if name not in unread}, family, strict=False)

    given = saved(video)
    given |= {name: value for name, value in changes.items() if name in family.defaults}
    given |= saved(own) if "video_processor_type" in own else _supported(own, family, strict=True)
    return _settings(family, given, "torchvision", dtype)  # transformers has no other backend for videos.


def _settings(family: Family, given: Mapping[str, Any], like: str, dtype: Any) -> Settings:
    options = Options({**family.defaults, **given})
    library: Library = "timm" if family is TIMM else "torchvision" if like == "torchvision" else "pillow"
    layout = family.layout.read(options, library)
    method: Filter | None
    if library == "timm":
        method, values = _timm_filter(options, like), Values(1 / 255, *options.statistics("mean", "std"))
    else:
        is_used = options.is_on("do_resize") or not isinstance(layout, Whole)
        method, values = _filter(whole(options["resample"]), like) if is_used else None, _values(options, library)
    if not (isinstance(layout, Whole) or values.arithmetic(library)):
        options.require_on("do_rescale")
    return Settings(library, options.is_on("do_convert_rgb"), method, layout, values, _dtype(dtype))


def _supported(config: Mapping[str, Any], family: Family, *, strict: bool) -> dict[str, Any]:
    """A saved config lists every option of its class, so unless `strict`, one that is null or false may be unknown."""
    settings = {name: value for name, value in config.items() if name not in _WITHOUT_EFFECT}
    if "max_size" in family.defaults and "pad_and_return_pixel_mask" in settings:  # The first DETRs' word for it.
        settings.setdefault("do_pad", settings.pop("pad_and_return_pixel_mask"))
    if settings.get("data_format") == "channels_first":
        del settings["data_format"]
    for name, value in settings.items():
        if name not in family.defaults and (strict or not (value is None or value is False)):
            raise ArgumentValueError(
                f"{name}: got {value!r}, but this setting is not supported for {family.name}{family.kind}, "
                f"which has {', '.join(sorted(family.defaults))}"
            )
    return {name: value for name, value in settings.items() if name in family.defaults}


def _filter(resample: object, like: str) -> Filter:
    methods = PILLOW_METHODS[:4] if like == "torchvision" else PILLOW_METHODS  # torch has no others.
    if isinstance(resample, bool) or not isinstance(resample, numbers.Integral) or resample not in range(len(methods)):
        known = ", ".join(f"{number} ({name})" for number, name in enumerate(methods))
        raise ArgumentValueError(f"resample: got {resample!r}, expected one of {known}")
    method = methods[int(resample)]
    if like != "torchvision":
        return Filter(method, "pillow-13" if like == "pillow" else like)
    return Filter("nearest-exact", "torch") if method == "nearest" else Filter(method, "torch", True)


def _timm_filter(options: Options, like: str) -> Filter:
    if like == "torchvision":
        raise ArgumentValueError("like: got 'torchvision', but timm resizes with Pillow; leave it out")
    if (method := options["interpolation"]) not in PILLOW_METHODS:
        raise ArgumentValueError(f"interpolation: got {method!r}, expected one of {', '.join(PILLOW_METHODS)}")
    return _filter(PILLOW_METHODS.index(method), like)


def _values(options: Options, library: Library) -> Values:
    factor = options.number("rescale_factor") if options.is_on("do_rescale") else None
    if not options.is_on("do_normalize"):
        return Values(factor, None, None)
    if factor == 0 and library == "torchvision":
        raise ArgumentValueError("rescale_factor: got 0, expected another number, as this backend divides by it")
    return Values(factor, *options.statistics("image_mean", "image_std"))


def _dtype(dtype: Any) -> str | None:
    """By its name, or as NumPy or torch has it."""
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    if dtype is not None and name not in _DTYPES:
        raise ArgumentValueError(f"dtype: got {dtype!r}, expected one of {', '.join(_DTYPES)}")
    return None if dtype is None else name
