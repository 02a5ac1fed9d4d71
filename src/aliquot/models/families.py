"""The kinds of processor: what each assumes where its config is silent, and the models that use it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from aliquot.errors import ArgumentValueError

_HALVES = {"image_mean": (0.5, 0.5, 0.5), "image_std": (0.5, 0.5, 0.5)}
_IMAGENET = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_OPENAI = {"image_mean": (0.48145466, 0.4578275, 0.40821073), "image_std": (0.26862954, 0.26130258, 0.27577711)}

_COMMON = {
    "do_convert_rgb": False,
    "do_resize": True,
    "default_to_square": False,
    "resample": 3,
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
}
_CROP = {"do_center_crop": False, "crop_size": None}
_PAD = {"do_pad": False, "pad_size": None}
_SQUARE = {**_COMMON, **_CROP, **_PAD, **_HALVES, "size": {"height": 224, "width": 224}}
_CROPPED = {**_COMMON, **_PAD, **_OPENAI, "do_convert_rgb": True, "size": 224, "do_center_crop": True, "crop_size": 224}


@dataclass(frozen=True)
class Family:
    name: str
    """What transformers' class names start with."""
    defaults: Mapping[str, object]
    """It has these settings and no others."""
    model_types: tuple[str, ...]
    """How to know it by config.json, as the oldest preprocessor configs name no class."""


VIT = Family("ViT", {**_SQUARE, "resample": 2, "default_to_square": True}, ("vit", "vit_mae", "vit_msn", "swin"))
CLIP = Family("CLIP", _CROPPED, ("clip",))
SIGLIP = Family("Siglip", {**_SQUARE, "do_convert_rgb": True}, ("siglip",))
BIT = Family("Bit", _CROPPED, ("bit", "dinov2"))
CONVNEXT = Family(
    "ConvNext", {**_COMMON, **_HALVES, "size": 384, "crop_pct": 0.875}, ("convnext", "convnextv2", "regnet", "resnet")
)
DETR = Family(
    "Detr",
    {
        **_COMMON,
        **_IMAGENET,
        **_PAD,
        "resample": 2,
        "size": {"shortest_edge": 800, "longest_edge": 1333},
        "max_size": 1333,
        "do_pad": True,
    },
    ("detr", "table-transformer"),
)
FAMILIES = (VIT, CLIP, SIGLIP, BIT, CONVNEXT, DETR)

_CLASS_ENDINGS = ("ImageProcessor", "ImageProcessorPil", "ImageProcessorFast", "FeatureExtractor")
_BY_CLASS = {family.name + ending: family for family in FAMILIES for ending in _CLASS_ENDINGS}
_KNOWN = ", ".join(f"{family.name}ImageProcessor" for family in FAMILIES)


def family_of(config: Mapping[str, object]) -> Family:
    for key in ("image_processor_type", "feature_extractor_type"):
        if (name := config.get(key)) is not None:
            if not isinstance(name, str) or name not in _BY_CLASS:
                raise ArgumentValueError(f"{key}: got {name!r}, which is not supported; expected one of {_KNOWN}")
            return _BY_CLASS[name]
    model_type = config.get("model_type")
    for family in FAMILIES:
        if model_type in family.model_types:
            return family
    clue = "" if model_type is None else f", and the model_type {model_type!r} does not tell"
    raise ArgumentValueError(f"image_processor_type: the config has none{clue}; pass it, as one of {_KNOWN}")
