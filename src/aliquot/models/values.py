"""What happens to each byte after the resize. Each library rounds in its own places, and so do we."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from aliquot.models.pixels import Operation

Library: TypeAlias = Literal["pillow", "torchvision", "timm"]
"""One of transformers' two backends, or timm's transform."""

Arithmetic: TypeAlias = list[tuple[Operation, Sequence[float]]]
"""Operations, each with one operand or one for each channel."""


class Values(NamedTuple):
    """A byte is multiplied by `factor`, then has `mean` taken off and is divided by `std`."""

    factor: float | None
    mean: Sequence[float] | None
    """One number, or one for each channel. So is `std`."""
    std: Sequence[float] | None

    @property
    def channels(self) -> int | None:
        """None if any number will do."""
        most = max(len(self.mean or ()), len(self.std or ()))
        return most if most > 1 else None

    def arithmetic(self, library: Library) -> Arithmetic:
        factor, mean, std = self
        steps: Arithmetic = []
        if factor is not None and library == "torchvision" and mean and std:  # It scales the statistics instead.
            mean, std = ((np.array(each, np.float32) * np.float32(1 / factor)).tolist() for each in (mean, std))
        elif factor is not None and library == "timm":
            steps.append(("divide", [1 / factor]))
        elif factor is not None:
            steps.append(("multiply in float64" if library == "pillow" else "multiply", [factor]))
        return [*steps, ("subtract", mean), ("divide", std)] if mean and std else steps
