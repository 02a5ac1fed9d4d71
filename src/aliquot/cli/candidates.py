"""The ways in which an image may have been resized."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aliquot import te
from aliquot.frontend.resize.tensors import resize_tensor
from aliquot.ir.evaluate import Array
from aliquot.resample.profiles import profile_named
from aliquot.runtime.kernel import Kernel, build
from aliquot.schedule.schedule import Schedule

_OLDER_PILLOWS = ("pillow-12.2", "pillow-12.1")


@dataclass(frozen=True)
class Candidate:
    like: str | None
    method: str
    antialias: bool | None = None
    align_corners: bool = False
    alpha: str | None = None
    through_float: bool = False
    """Whether integers were converted to float32, resized and rounded, as torchvision does."""

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `resize` that are not at their defaults."""
        given = {
            "like": self.like,
            "antialias": self.antialias,
            "align_corners": self.align_corners or None,
            "alpha": self.alpha,
        }
        return {name: value for name, value in given.items() if value is not None}

    def __str__(self) -> str:
        options = [f"{name}={value}" for name, value in self.options.items() if name != "like"]
        name = f"{self.like or 'exact mode'} {self.method}"
        return ", ".join([name, *options, *["in float32"] * self.through_float])

    def as_python(self, size: tuple[int, ...]) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.options.items())
        source, rounding = ("x.astype('float32')", ".round()") if self.through_float else ("x", "")
        return f"aq.resize({source}, {size}, {self.method!r}{options}){rounding}".replace("'", '"')

    def apply(self, pixels: Array, size: tuple[int, ...]) -> Array:
        source = pixels.astype(np.float32) if self.through_float else pixels
        result: Array = _kernel(self, source.shape, source.dtype, size)(source)
        if self.through_float:
            limits = np.iinfo(pixels.dtype)
            result = np.clip(np.rint(result, dtype=np.float64), limits.min, limits.max).astype(pixels.dtype)
        return result

    def relatives(self, dtype: np.dtype[Any]) -> list[Candidate]:
        """The candidates that differ from this one only in rounding, and so need a try only if it comes close."""
        if self.method.startswith("nearest"):
            return []
        if self.like == "pillow":
            return [replace(self, like=version) for version in _OLDER_PILLOWS]
        if self.like == "torch" and dtype.kind != "f" and not self.through_float:
            return [replace(self, through_float=True)]
        return []


@functools.lru_cache(maxsize=128)
def _kernel(candidate: Candidate, shape: tuple[int, ...], dtype: np.dtype[Any], size: tuple[int, ...]) -> Kernel:
    """The candidate's kernel, with constant sizes and plain loops.

    It runs once, and compiles in a sixth of the time that a fast one takes.
    """
    x = te.placeholder(shape, dtype, "x")
    return build(Schedule(te.create_prim_func([x, resize_tensor(x, size, candidate.method, **candidate.options)])))


def candidates(dtype: np.dtype[Any], *, has_alpha: bool) -> Iterator[Candidate]:
    """Each method of each library, the commonest first. A library may lack one for this dtype."""
    for like in ("pillow", "opencv", "torch", None):
        profile = profile_named(like)
        for method in profile.methods:
            blends = not method.startswith("nearest")
            lacks_integers = like == "torch" and blends and (dtype != np.uint8 or method == "area")
            plain = Candidate(like, method, through_float=lacks_integers and dtype.kind != "f")
            forms = [plain]
            if like == "torch" and method in ("bilinear", "bicubic"):
                forms += [replace(plain, antialias=True), replace(plain, align_corners=True)]
            alphas = ("straight", None) if has_alpha and blends and "alpha" in profile.options else (None,)
            yield from (replace(form, alpha=alpha) for form, alpha in itertools.product(forms, alphas))
