"""The entries of a config, each read as the kind of value that it should be. A bad one is refused by name."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import MAX_SIZE
from aliquot.resample.arguments import as_flag

Size: TypeAlias = tuple[int, int]
"""Height and width."""

Form: TypeAlias = tuple[str, ...]
"""The keys of one way to give a size."""

EXACT, SHORTEST, LONGEST = ("height", "width"), ("shortest_edge",), ("longest_edge",)
SIZE_FORMS = (EXACT, SHORTEST, SHORTEST + LONGEST, ("max_height", "max_width"))


class Options(dict[str, Any]):
    """A family's defaults, with what the config and the caller say over them."""

    def is_on(self, name: str) -> bool:
        return self.get(name) is not None and as_flag(self[name], name)

    def require_on(self, *names: str) -> None:
        for name in names:
            if not self.is_on(name):
                raise ArgumentValueError(f"{name}: got {self[name]!r}, but this family is supported only with True")

    def length(self, name: str) -> int:
        return as_length(self[name], name)

    def number(self, name: str) -> float:
        return as_number(self[name], name)

    def size(self, forms: Sequence[Form] = SIZE_FORMS) -> dict[str, int]:
        size = whole(self["size"])
        if isinstance(size, numbers.Integral) and not self.is_on("default_to_square"):
            size = {"shortest_edge": size}
        return as_lengths(size, "size", forms)

    def exact_size(self, name: str) -> Size:
        return as_size(self[name], name)

    def statistics(self, mean: str, std: str) -> tuple[tuple[float, ...], tuple[float, ...]]:
        means, stds = self._each_channel(mean), self._each_channel(std)
        if 0 in stds:
            raise ArgumentValueError(f"{std}: got {self[std]!r}, expected no zero, as it is a divisor")
        return means, stds

    def _each_channel(self, name: str) -> tuple[float, ...]:
        value = self[name].tolist() if isinstance(self[name], np.ndarray) else self[name]
        items = value if isinstance(value, list | tuple) else [value]
        if len(items) not in (1, 3):
            raise ArgumentValueError(f"{name}: got {value!r}, expected one number, or three for red, green and blue")
        return tuple(as_number(item, name) for item in items)


def as_size(value: object, name: str) -> Size:
    lengths = as_lengths(value, name, (EXACT,))
    return lengths["height"], lengths["width"]


def as_lengths(value: object, name: str, forms: Sequence[Form]) -> dict[str, int]:
    """A number is a square, and a pair is a height and a width."""
    spelled = (value, value) if isinstance(whole(value), numbers.Integral) else value
    if isinstance(spelled, list | tuple) and len(spelled) == 2:
        spelled = dict(zip(EXACT, spelled, strict=True))
    if isinstance(spelled, Mapping):
        lengths = {key: length for key, length in spelled.items() if length is not None}
        if set(lengths) in map(set, forms):
            return {key: as_length(length, name) for key, length in lengths.items()}
    expected = " or ".join("{" + ", ".join(form) + "}" for form in forms)
    number = "a number or " if EXACT in forms or SHORTEST in forms else ""
    raise ArgumentValueError(f"{name}: got {value!r}, expected {number}the keys {expected}")


def whole(value: Any) -> Any:
    """Some programs write every number of a JSON file as a float."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_length(value: Any, name: str) -> int:
    value = whole(value)
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not 1 <= int(value) <= MAX_SIZE:
        raise ArgumentValueError(f"{name}: got the length {value!r}, expected an integer in 1..{MAX_SIZE}")
    return int(value)


def as_number(value: object, name: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ArgumentValueError(f"{name}: got {value!r}, expected a finite number")
    return float(value)
