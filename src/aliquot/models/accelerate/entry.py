"""`accelerate`: finding out whose object it is given, without importing any library that the user has not."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from aliquot.errors import ArgumentTypeError
from aliquot.models.accelerate.grafts import Graft, grafted

_GRAFTS = (
    ("torchvision.transforms", "Compose", "compose", "ComposeV1"),
    ("torchvision.transforms.v2", "Compose", "compose", "ComposeV2"),
    ("torchvision.transforms._presets", "ImageClassification", "presets", "Classification"),
    ("transformers.image_processing_backends", "TorchvisionBackend", "processors", "TorchvisionProcessor"),
    ("transformers.image_processing_backends", "PilBackend", "processors", "PillowProcessor"),
    ("transformers.image_processing_utils", "BaseImageProcessor", "processors", "OtherProcessor"),
)
"""A library's module and base class, and our module and class for it. The first that fits is taken."""


def accelerate(transform: Any) -> Any:
    """A copy of `transform` that gives the same results, faster. It pickles, and `.explain()` says what it fuses.

    transform: A Compose of torchvision (v1 or v2) or timm, the `transforms()` of a classifier's weights, or an
        image processor of transformers. The copy is an instance of its class, with its attributes. The original is
        not changed.
    """
    if (result := _accelerated(transform)) is not None:
        return result
    got, remedy = type(transform).__name__, ""
    if isinstance(transform, type):
        got = f"the class {transform.__name__}"
    elif hasattr(transform, "image_processor"):
        remedy = "; write processor.image_processor = accelerate(processor.image_processor)"
    elif callable(transform) or isinstance(transform, list):
        remedy = "; put the steps in a Compose, even if there is only one"
    raise ArgumentTypeError(
        f"transform: got {got}, expected a Compose of torchvision or an image processor of transformers{remedy}"
    )


def _accelerated(original: Any) -> Any:
    if isinstance(original, Graft):
        return original
    for library, base_name, module, name in _GRAFTS:
        base = getattr(sys.modules.get(library), base_name, None)
        if base is not None and isinstance(original, base):
            result = grafted(original, getattr(importlib.import_module(f"{__package__}.{module}"), name), base)
            if name == "OtherProcessor":
                vars(result).update({key: _accelerated(part) or part for key, part in vars(result).items()})
            return result
    return None
