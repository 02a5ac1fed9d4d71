"""The kinds of processor: what each assumes where its config is silent, and the models that use it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from aliquot.errors import ArgumentValueError
from aliquot.models.clips import Qwen2Clip, Qwen3Clip
from aliquot.models.layouts import ConvNext, Detr, Dpt, Layout, Masked, Sam, Timm, Whole
from aliquot.models.patches import NaFlex, Qwen
from aliquot.models.tiles import AnyResolution, PanAndScan, Splits

_Defaults = dict[str, object]

_HALVES: _Defaults = {"image_mean": (0.5, 0.5, 0.5), "image_std": (0.5, 0.5, 0.5)}
_IMAGENET: _Defaults = {"image_mean": (0.485, 0.456, 0.406), "image_std": (0.229, 0.224, 0.225)}
_OPENAI: _Defaults = {
    "image_mean": (0.48145466, 0.4578275, 0.40821073),
    "image_std": (0.26862954, 0.26130258, 0.27577711),
}

_COMMON = {
    "do_convert_rgb": False,
    "do_resize": True,
    "default_to_square": False,
    "resample": 3,
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    **_HALVES,
}
_RGB: _Defaults = {"do_convert_rgb": True}
_BILINEAR: _Defaults = {"resample": 2}
_SQUARE: _Defaults = {"default_to_square": True}
_CROP = {"do_center_crop": False, "crop_size": None}
_PAD = {"do_pad": False, "pad_size": None}
_STOCK = _CROP | _PAD
"""What a class has that leaves all steps to its backend."""
_CROPPED = {"size": 224, "do_center_crop": True, "crop_size": 224}
_CLIP = _PAD | _OPENAI | _RGB | _CROPPED
_DETR = _IMAGENET | _PAD | _BILINEAR | {"do_pad": True, "max_size": 1333}
_DETR |= {"size": {"shortest_edge": 800, "longest_edge": 1333}}
_SAM = _IMAGENET | _RGB | _BILINEAR | {"size": {"longest_edge": 1024}, "do_pad": True, "pad_size": 1024}
_IDEFICS = _RGB | {"resample": 1, "size": {"longest_edge": 1456}, "max_image_size": {"longest_edge": 364}}
_IDEFICS |= {"do_image_splitting": True, "do_pad": True, "return_row_col_info": False}
_QWEN = _OPENAI | _RGB | {"size": {"shortest_edge": 56 * 56, "longest_edge": 28 * 28 * 1280}}
_QWEN |= {"min_pixels": None, "max_pixels": None, "patch_size": 14, "merge_size": 2, "temporal_patch_size": 2}
_PAN_AND_SCAN = {"do_pan_and_scan": False} | dict.fromkeys(
    f"pan_and_scan_{name}" for name in ("min_crop_size", "max_num_crops", "min_ratio_to_activate")
)
_MULTIPLES = {"keep_aspect_ratio": False, "ensure_multiple_of": 1, "do_pad": False, "size_divisor": None}
_CANVASES = {"image_grid_pinpoints": ((336, 672), (672, 336), (672, 672), (1008, 336), (336, 1008))}


@dataclass(frozen=True)
class Family:
    name: str
    """What transformers' class names start with."""
    defaults: Mapping[str, object]
    """It has these settings and no others."""
    model_types: tuple[str, ...]
    """How to know it by config.json, as the oldest preprocessor configs name no class."""
    layout: type[Layout]
    kind: str = "ImageProcessor"
    """What those names end with."""


def _family(
    name: str, model_types: str, layout: type[Layout], *defaults: Mapping[str, object], **more: object
) -> Family:
    merged = {name: value for part in (_COMMON, *defaults, more) for name, value in part.items()}
    return Family(name, merged, tuple(model_types.split()), layout)


FAMILIES = (
    _family("ViT", "vit vit_mae vit_msn swin", Whole, _STOCK, _SQUARE, _BILINEAR, size=(224, 224)),
    _family("Siglip", "siglip", Whole, _STOCK, _RGB, size=(224, 224)),
    _family("Blip", "blip blip-2 instructblip", Whole, _STOCK, _SQUARE, _OPENAI, _RGB, size=384),
    _family("OwlViT", "owlvit", Whole, _STOCK, _SQUARE, _OPENAI, _RGB, size=768, crop_size=768),
    _family("Pvt", "pvt pvt_v2", Whole, _STOCK, _SQUARE, _IMAGENET, size=224),
    _family("Segformer", "segformer upernet", Whole, _SQUARE, _BILINEAR, _IMAGENET, size=512),
    _family("Beit", "beit data2vec-vision", Whole, _SQUARE, _CROPPED, do_center_crop=False),
    _family("DeiT", "deit", Whole, _PAD, _SQUARE, _CROPPED, size=256),
    _family("CLIP", "clip", Whole, _CLIP),
    _family("ChineseCLIP", "chinese_clip", Whole, _CLIP),
    _family("Bit", "bit dinov2", Whole, _CLIP),
    _family("MobileNetV1", "mobilenet_v1", Whole, _PAD, _BILINEAR, _CROPPED, size=256),
    _family("MobileNetV2", "mobilenet_v2", Whole, _BILINEAR, _CROPPED, size=256),
    _family("ConvNext", "convnext convnextv2 regnet resnet", ConvNext, size=384, crop_pct=0.875),
    _family("Detr", "detr table-transformer", Detr, _DETR),
    _family("ConditionalDetr", "conditional_detr", Detr, _DETR),
    _family("DeformableDetr", "deformable_detr", Detr, _DETR),
    _family("GroundingDino", "grounding-dino", Detr, _DETR),
    _family("RTDetr", "rt_detr", Masked, _PAD, _BILINEAR, _IMAGENET, size=(640, 640), do_normalize=False),
    _family("Sam", "sam sam_hq", Sam, _SAM),
    _family("DPT", "dpt depth_anything", Dpt, _SQUARE, _MULTIPLES, size=384),
    _family("Gemma3", "gemma3", PanAndScan, _RGB, _SQUARE, _BILINEAR, _PAN_AND_SCAN, size=224),
    _family("LlavaNext", "llava_next", AnyResolution, _OPENAI, _RGB, _CROPPED, _CANVASES, do_pad=True),
    _family("Idefics3", "idefics3", Splits, _IDEFICS),
    _family("SmolVLM", "smolvlm", Splits, _IDEFICS),
    _family("Qwen2VL", "qwen2_vl qwen2_5_vl qwen3_vl qwen3_5 qwen3_5_moe", Qwen, _QWEN),
    _family("Siglip2", "siglip2", NaFlex, _BILINEAR, patch_size=16, max_num_patches=256),
)

_TIMM: _Defaults = {"input_size": (3, 224, 224), "interpolation": "bicubic", "crop_pct": 0.875, "crop_mode": "center"}
_TIMM |= {"mean": _IMAGENET["image_mean"], "std": _IMAGENET["image_std"], "do_convert_rgb": False}
TIMM = Family("TimmWrapper", _TIMM, ("timm_wrapper",), Timm)
"""Its settings are those of a `pretrained_cfg`."""

_CLIPS = _COMMON | _RGB | {"merge_size": 2, "temporal_patch_size": 2, "cap_pixels_per_frame": False}
_CLIPS |= {"do_sample_frames": False, "fps": 2, "num_frames": None, "min_frames": 4, "max_frames": 768}
_QWEN2_CLIPS = _CLIPS | _QWEN | {"size": {"shortest_edge": 128 * 28**2, "longest_edge": 768 * 28**2}}
_QWEN2_CLIPS |= {"max_video_tokens": 128000}
_QWEN3_CLIPS = _CLIPS | {"size": {"shortest_edge": 128 * 32**2, "longest_edge": 768 * 32**2}, "patch_size": 16}
_QWEN3_CLIPS |= {"max_video_tokens": 768, "do_sample_frames": True}
VIDEO_FAMILIES = (
    Family("Qwen2VL", _QWEN2_CLIPS, (), Qwen2Clip, "VideoProcessor"),
    Family("Qwen3VL", _QWEN3_CLIPS, (), Qwen3Clip, "VideoProcessor"),
)

_CLASS_ENDINGS = ("ImageProcessor", "ImageProcessorPil", "ImageProcessorFast", "FeatureExtractor")
_BY_CLASS = {family.name + ending: family for family in FAMILIES for ending in _CLASS_ENDINGS}
_BY_CLASS["Qwen2_5_VLImageProcessor"] = _BY_CLASS["Qwen2VLImageProcessor"]  # The first configs of Qwen2.5-VL have it.
_KNOWN = ", ".join(f"{family.name}ImageProcessor" for family in FAMILIES)


def family_of(config: Mapping[str, object]) -> Family:
    for key in ("image_processor_type", "feature_extractor_type"):
        if (name := config.get(key)) is not None:
            if not isinstance(name, str) or name not in _BY_CLASS:
                raise ArgumentValueError(f"{key}: got {name!r}, which is not supported; expected one of {_KNOWN}")
            return _BY_CLASS[name]
    model_type = config.get("model_type")
    for family in (*FAMILIES, TIMM):
        if model_type in family.model_types:
            return family
    clue = "" if model_type is None else f", and the model_type {model_type!r} does not tell"
    raise ArgumentValueError(f"image_processor_type: the config has none{clue}; pass it, as one of {_KNOWN}")


def takes_videos(config: Mapping[str, object]) -> bool:
    try:
        return family_of(config).layout is Qwen
    except ArgumentValueError:
        return False


def video_family_of(video: Mapping[str, object], config: Mapping[str, object]) -> Family:
    """`video` is a video config, and `config` is that of the model's images.

    Configs that are older than video processors name none. They are Qwen2-VL's, unless they tell of a later model.
    """
    by_class = {family.name + family.kind: family for family in VIDEO_FAMILIES}
    known = " or ".join(by_class)
    if (name := video.get("video_processor_type")) is not None:
        if not isinstance(name, str) or name not in by_class:
            raise ArgumentValueError(f"video_processor_type: got {name!r}, which is not supported; expected {known}")
        return by_class[name]
    for clue in (video.get("processor_class"), config.get("processor_class"), config.get("model_type")):
        if clue and not str(clue).lower().startswith("qwen2"):
            raise ArgumentValueError(
                f"video_processor_type: the config has none, and that of a {clue} need not be Qwen2-VL's; load the "
                f"model's whole folder, or pass its video config as video_processor={{...}}, naming {known}"
            )
    return VIDEO_FAMILIES[0]
