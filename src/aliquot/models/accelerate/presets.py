"""The `transforms()` of a torchvision classifier's weights, as the Compose that it stands for."""

from __future__ import annotations

import functools
import importlib
from typing import Any

import torch

from aliquot.models.accelerate.compose import AcceleratedCompose


class Classification(AcceleratedCompose):
    @property
    def transforms(self: Any) -> Any:
        lists = map(tuple, (self.resize_size, self.crop_size, self.mean, self.std))
        return _steps(*lists, self.interpolation, self.antialias)

    def forward(self, img: Any) -> Any:
        """The library resizes a tensor in floats, which no kernel matches."""
        return super().forward(img) if isinstance(img, torch.Tensor) else self._run((img,), [])  # type: ignore[misc]

    def explain(self, *example: Any) -> str:
        if example and isinstance(example[0], torch.Tensor):
            return f"{type(self).__name__}  as it is: it resizes a tensor in floats"
        return super().explain(*example)


@functools.lru_cache(maxsize=64)
def _steps(resize_size: Any, crop_size: Any, mean: Any, std: Any, interpolation: Any, antialias: Any) -> Any:
    v1 = importlib.import_module("torchvision.transforms")
    return (
        v1.Resize(resize_size, interpolation, antialias=antialias),
        v1.CenterCrop(crop_size),
        v1.PILToTensor(),
        v1.ConvertImageDtype(torch.float32),
        v1.Normalize(mean, std),
    )
