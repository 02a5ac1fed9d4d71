"""What each known step of torchvision and timm does to a deferred picture. To fuse another, add a rule for it.

A rule draws random numbers as its step does, and through the step's own method where there is one. A step of v2 has
drawn its own already, and passes them as `params`. A rule that cannot give the step's values raises `Declined`.
"""

from __future__ import annotations

import functools
import importlib
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch

from aliquot.models.accelerate.pictures import Declined, Picture
from aliquot.models.filters import method_of
from aliquot.models.pixels import Operation
from aliquot.resample.pillow.rotation import rotation
from aliquot.resample.warp.request import METHODS
from aliquot.runtime.rehearsal import rehearsal

Params: TypeAlias = Mapping[str, Any]
_Apply: TypeAlias = Callable[[Any, Picture, Params], Any]


class Rule(NamedTuple):
    apply: _Apply
    """It returns None, unless it had to finish the step with the library. Then it returns the library's image."""
    only_moves: bool
    """Whether the step only moves pixels. The library does that well, so such steps alone get no kernel."""


functional = importlib.import_module("torchvision.transforms.functional")
_v2_geometry = importlib.import_module("torchvision.transforms.v2.functional._geometry")

_PACKAGES = {"v1": "torchvision.transforms.transforms", "v2": "torchvision.transforms.v2._", "timm": "timm.data."}
_BEHAVIOUR = frozenset({"forward", "transform", "make_params", "get_params"})
_RULES: dict[str, Rule] = {}


def rule_for(step: Any) -> Rule | None:
    """None for a subclass too, which may do anything."""
    rule = _RULES.get(_name_of(step.__class__))
    return rule if rule and _is_unaltered(step) else None


def is_plain_compose(step: Any) -> bool:
    return _name_of(step.__class__) in ("v1.Compose", "v2.Compose") and _is_unaltered(step)


@functools.lru_cache(maxsize=256)
def _name_of(kind: type) -> str:
    """Classes are known by name, so that timm is never imported."""
    package = next((name for name, start in _PACKAGES.items() if kind.__module__.startswith(start)), None)
    return f"{package}.{kind.__name__}"


def _is_unaltered(step: object) -> bool:
    own = vars(step)
    return not (own.get("_forward_hooks") or own.get("_forward_pre_hooks") or own.keys() & _BEHAVIOUR)


def is_v2(step: object) -> bool:
    return type(step).__module__.startswith(_PACKAGES["v2"])


def _rule(*names: str, only_moves: bool = False) -> Callable[[_Apply], _Apply]:
    def register(apply: _Apply) -> _Apply:
        _RULES.update(dict.fromkeys(names, Rule(apply, only_moves)))
        return apply

    return register


# Sizes.


@_rule("v1.Resize", "v2.Resize")
def _resize(step: Any, picture: Picture, _: Params) -> None:
    method = picture.filter_for(step.interpolation, step.antialias, resizes_bytes=is_v2(step))
    size = [step.size] if isinstance(step.size, int) else step.size
    if step.max_size is not None and size is not None and len(size) != 1:
        raise Declined("it has a max_size beside two lengths")
    lengths = functional._compute_resized_output_size(picture.size, size, step.max_size, is_v2(step))
    picture.resize(*_lengths(lengths), method)


@_rule("v1.RandomResizedCrop", "v2.RandomResizedCrop")
def _random_resized_crop(step: Any, picture: Picture, params: Params) -> Any:
    method = picture.filter_for(step.interpolation, step.antialias, resizes_bytes=is_v2(step))
    size = _lengths(step.size)
    box = _box(params) if is_v2(step) else step.get_params(picture.stand_in(), step.scale, step.ratio)
    if min(box[2:]) < 1:
        if is_v2(step):
            raise Declined("its box is empty")
        return functional.resized_crop(picture.result(), *box, size, step.interpolation, antialias=step.antialias)
    picture.crop(*box)
    return picture.resize(*size, method)


@_rule("timm.RandomResizedCropAndInterpolation")
def _timm_random_resized_crop(step: Any, picture: Picture, _: Params) -> Any:
    size, methods = _lengths(step.size), _timm_filters(step, picture)
    box = step.get_params(picture.stand_in(), step.scale, step.ratio)
    interpolation = _timm_interpolation(step)
    if min(box[2:]) < 1:
        return functional.resized_crop(picture.result(), *box, size, interpolation)
    picture.crop(*box)
    return picture.resize(*size, methods[interpolation])


@_rule("timm.ResizeKeepRatio")
def _timm_resize(step: Any, picture: Picture, _: Params) -> Any:
    methods = _timm_filters(step, picture)
    height, width = size = step.get_params(
        picture.stand_in(), step.size, step.longest, step.random_scale_prob, step.random_scale_range,
        step.random_scale_area, step.random_aspect_prob, step.random_aspect_range,
    )  # fmt: skip
    interpolation = _timm_interpolation(step)
    if min(size) < 1:
        return functional.resize(picture.result(), size, interpolation)
    return picture.resize(height, width, methods[interpolation])


def _timm_filters(step: Any, picture: Picture) -> dict[Any, Any]:
    choices = step.interpolation if isinstance(step.interpolation, tuple | list) else [step.interpolation]
    return {each: picture.filter_for(each, True, resizes_bytes=False) for each in choices}


def _timm_interpolation(step: Any) -> Any:
    return random.choice(step.interpolation) if isinstance(step.interpolation, tuple | list) else step.interpolation


def _lengths(size: Sequence[object]) -> tuple[int, int]:
    match size:
        case [int(height), int(width)] if min(height, width) > 0:
            return height, width
    raise Declined(f"its size is {size!r}")


def _box(params: Params) -> tuple[int, int, int, int]:
    return params["top"], params["left"], params["height"], params["width"]


# Crops, pads and flips.


@_rule("v1.CenterCrop", "v2.CenterCrop", only_moves=True)
def _centre_crop(step: Any, picture: Picture, _: Params) -> None:
    _crop_centre(picture, step.size, 0, "constant")


@_rule("timm.CenterCropOrPad", only_moves=True)
def _timm_centre_crop(step: Any, picture: Picture, _: Params) -> None:
    _crop_centre(picture, step.size, _v1_fill(step, picture), step.padding_mode)


def _crop_centre(picture: Picture, size: Sequence[object], fill: Any, mode: str) -> None:
    picture.require("pillow", "tensor", "tv_tensor")
    height, width = _lengths(size)
    down, across = max(height - picture.size[0], 0), max(width - picture.size[1], 0)
    if down or across:
        picture.pad(across // 2, down // 2, (across + 1) // 2, (down + 1) // 2, fill, mode)
    picture.crop(round((picture.size[0] - height) / 2), round((picture.size[1] - width) / 2), height, width)


@_rule("v1.Pad", only_moves=True)
def _pad(step: Any, picture: Picture, _: Params) -> None:
    picture.pad(*_sides(step.padding), _v1_fill(step, picture), step.padding_mode)


@_rule("v2.Pad", only_moves=True)
def _v2_pad(step: Any, picture: Picture, _: Params) -> None:
    picture.pad(*_sides(step.padding), _for_type(step._fill, picture), step.padding_mode)


@_rule("v1.RandomCrop", only_moves=True)
def _random_crop(step: Any, picture: Picture, _: Params) -> None:
    picture.require("pillow", "tensor")
    height, width = _lengths(step.size)
    left, top, right, bottom = _sides(0 if step.padding is None else step.padding)
    if step.pad_if_needed:
        down, across = max(height - picture.size[0] - top - bottom, 0), max(width - picture.size[1] - left - right, 0)
        if min(left, top, right, bottom) < 0:
            raise Declined("its padding is negative")
        left, top, right, bottom = left + across, top + down, right + across, bottom + down
    if step.padding is not None or left or top:
        picture.pad(left, top, right, bottom, _v1_fill(step, picture), step.padding_mode)
    picture.crop(*step.get_params(picture.stand_in(), step.size))


@_rule("v2.RandomCrop", only_moves=True)
def _v2_random_crop(step: Any, picture: Picture, params: Params) -> None:
    picture.require("pillow", "tensor", "tv_tensor")
    _lengths(step.size)
    if params["needs_pad"]:
        picture.pad(*_sides(params["padding"]), _for_type(step._fill, picture), step.padding_mode)
    picture.crop(*_box(params))


@_rule("timm.RandomCropOrPad", only_moves=True)
def _timm_random_crop(step: Any, picture: Picture, _: Params) -> None:
    (height, width), (rows, columns), fill = _lengths(step.size), picture.size, _v1_fill(step, picture)
    picture.require("pillow", "tensor")
    if height > rows or width > columns:
        picture.pad(0, 0, 0, 0, fill, step.padding_mode)  # It declines now or never.
    top, left = step.get_params(picture.stand_in(), step.size)
    sides = max(-left, 0), max(-top, 0), max(left + width - columns, 0), max(top + height - rows, 0)
    if any(sides):
        picture.pad(*sides, fill)
    picture.crop(max(top, 0), max(left, 0), height, width)


def _sides(padding: Any) -> tuple[int, int, int, int]:
    """Left, top, right and bottom."""
    listed = list(padding) if isinstance(padding, list | tuple) else [padding]
    if len(listed) not in (1, 2, 4) or not all(isinstance(each, int) for each in listed):
        raise Declined(f"its padding is {padding!r}")
    left, top, right, bottom = listed * (4 // len(listed))
    return left, top, right, bottom


def _v1_fill(step: Any, picture: Picture) -> Any:
    if picture.form != "pillow" and isinstance(step.fill, list | tuple):
        raise Declined("it has a colour to fill a tensor with")
    return step.fill


@_rule("v1.RandomHorizontalFlip", "v2.RandomHorizontalFlip", only_moves=True)
def _horizontal_flip(step: Any, picture: Picture, params: Params) -> None:
    picture.require("pillow", "tensor", "tv_tensor")
    picture.mirror(flips := params["happens"] if is_v2(step) else happens(step))
    if flips:
        picture.note_copy()


@_rule("v1.RandomVerticalFlip", "v2.RandomVerticalFlip", only_moves=True)
def _vertical_flip(step: Any, picture: Picture, params: Params) -> None:
    picture.require("pillow", "tensor", "tv_tensor")
    if params["happens"] if is_v2(step) else happens(step):
        picture.turn_over()
        picture.note_copy()


def happens(step: Any) -> bool:
    """The draw of a step with a probability. A rehearsal must see both outcomes, however rare one is."""
    chance, draw = 0.5 if rehearsal() and 0 < step.p < 1 else step.p, torch.rand(1)
    # torch compares in the dtype of the draw, and takes as long over it as a small image's kernel.
    return bool(draw.item() < float(np.float32(chance)) if draw.dtype == torch.float32 else draw < chance)


# Warps.


@_rule("v1.RandomRotation", "v2.RandomRotation")
def _random_rotation(step: Any, picture: Picture, params: Params) -> None:
    method, fill = _warp_settings(step, picture)
    angle = params["angle"] if is_v2(step) else step.get_params(step.degrees)
    (width, height), rows, is_copy = rotation(picture.size[::-1], angle, step.center, None, expand=step.expand)
    picture.warp(height, width, rows, "nearest" if is_copy else method, fill)


@_rule("v1.RandomAffine", "v2.RandomAffine")
def _random_affine(step: Any, picture: Picture, params: Params) -> None:
    (method, fill), (height, width) = _warp_settings(step, picture), picture.size
    if is_v2(step):
        drawn, library = [params[name] for name in ("angle", "translate", "scale", "shear")], _v2_geometry
    else:
        drawn = step.get_params(step.degrees, step.translate, step.scale, step.shear, [width, height])
        library = functional
    entries = library._get_inverse_affine_matrix(step.center or [width * 0.5, height * 0.5], *drawn)
    picture.warp(height, width, [entries[:3], entries[3:]], method, fill)


@_rule("v1.RandomPerspective", "v2.RandomPerspective")
def _random_perspective(step: Any, picture: Picture, params: Params) -> None:
    (method, fill), (height, width) = _warp_settings(step, picture), picture.size
    if params["happens"] if is_v2(step) else happens(step):
        if is_v2(step):
            entries = params["coefficients"]
        else:
            entries = functional._get_perspective_coeffs(*step.get_params(width, height, step.distortion_scale))
        picture.warp(height, width, [entries[:3], entries[3:6], [*entries[6:], 1.0]], method, fill)


def _warp_settings(step: Any, picture: Picture) -> tuple[str, list[int]]:
    """The method and the fill."""
    if picture.form != "pillow":
        picture.require("tensor", "tv_tensor")
        raise Declined("it warps a tensor, in floats")
    if (method := method_of(step.interpolation)) not in METHODS:
        raise Declined(f"it warps by {method}")
    match getattr(step, "center", None):
        case None | [int() | float(), int() | float()]:
            return method, picture.colour(_for_type(step._fill, picture) if is_v2(step) else step.fill)
    raise Declined(f"its center is {step.center!r}")


# Types and values.


@_rule("v1.ToTensor", "v2.ToTensor")
def _to_tensor(step: Any, picture: Picture, _: Params) -> None:
    picture.require("pillow", "array")
    if torch.get_default_dtype() != torch.float32:
        raise Declined(f"torch's default dtype is {torch.get_default_dtype()}")
    picture.form, picture.planar = "tensor", True
    picture.apply("divide", [255])


@_rule("v1.PILToTensor", "v2.PILToTensor")
def _pil_to_tensor(step: Any, picture: Picture, _: Params) -> None:
    picture.require("pillow")
    picture.form = "tensor"
    picture.note_copy()


@_rule("timm.MaybeToTensor")
def _maybe_to_tensor(step: Any, picture: Picture, params: Params) -> None:
    if picture.form != "tensor":
        _to_tensor(step, picture, params)


@_rule("timm.MaybePILToTensor")
def _maybe_pil_to_tensor(step: Any, picture: Picture, params: Params) -> None:
    if picture.form != "tensor":
        _pil_to_tensor(step, picture, params)


@_rule("timm.ToTensor")
def _timm_to_tensor(step: Any, picture: Picture, params: Params) -> None:
    picture.require("pillow")
    _convert(picture, step.dtype, "multiply", 1)
    picture.form = "tensor"


@_rule("v2.ToImage")
def _to_image(step: Any, picture: Picture, _: Params) -> None:
    if picture.form == "pillow":
        picture.note_copy()
    picture.planar |= picture.form == "array"
    picture.form = "tv_tensor"


@_rule("v2.ToPureTensor", only_moves=True)
def _to_pure_tensor(step: Any, picture: Picture, _: Params) -> None:
    picture.form = "tensor"


@_rule("v1.ConvertImageDtype")
def _convert_image_dtype(step: Any, picture: Picture, _: Params) -> None:
    picture.require("tensor")
    _convert(picture, step.dtype, "divide", 255)


@_rule("v2.ConvertImageDtype", "v2.ToDtype")
def _to_dtype(step: Any, picture: Picture, _: Params) -> None:
    picture.require("tensor", "tv_tensor")
    dtype = _for_type(step.dtype, picture) if isinstance(step.dtype, dict) else step.dtype
    _convert(picture, dtype, "multiply", 1 / 255 if getattr(step, "scale", True) else 1)


def _for_type(choices: Mapping[Any, Any], picture: Picture) -> Any:
    """v2 lets a setting depend on the exact type of the image."""
    if picture.form == "pillow" and any(hasattr(kind, "getbands") for kind in choices):
        raise Declined("a setting depends on the class of a Pillow image")
    for key in (type(picture.of_its_type()), "others"):
        if key in choices:
            return choices[key]
    raise Declined("it has no setting for this type of image")


def _convert(picture: Picture, dtype: object, operation: Operation, operand: float) -> None:
    if dtype == torch.float32 and not picture.is_float:
        picture.apply(operation, [operand])
    elif dtype != (torch.float32 if picture.is_float else torch.uint8):
        raise Declined(f"it converts to {dtype}")


@_rule("v1.Normalize", "v2.Normalize")
def _normalize(step: Any, picture: Picture, _: Params) -> None:
    if not picture.is_float:
        raise Declined("it is given no floats")
    mean, std = picture.per_channel(step.mean), picture.per_channel(step.std)
    if min(map(abs, std)) < 1e-37:
        raise Declined(f"its std is {std}")
    picture.apply("subtract", mean)
    picture.apply("divide", std)
