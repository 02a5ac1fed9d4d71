"""Reading the arguments that all resizes share: names, layouts, lengths and ratios."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import MAX_SIZE
from aliquot.ir.expr import Const, Expr
from aliquot.ir.ops import as_index, round_div, round_half_even
from aliquot.resample.coordinates import simplest_fraction


def one_of(value: object, known: Collection[str], argument: str) -> str:
    if not isinstance(value, str) or value not in known:
        raise ArgumentValueError(f"{argument}: got {value!r}, expected one of {', '.join(map(repr, known))}")
    return value


def as_flag(value: object, argument: str) -> bool:
    if not isinstance(value, int | np.bool_) or value not in (0, 1):
        raise ArgumentTypeError(f"{argument}: got {value!r}, expected True or False")
    return bool(value)


def is_sequence(value: object) -> bool:
    if isinstance(value, tuple | list | int | float):  # Several times as quick as asking the abstract class.
        return isinstance(value, tuple | list)
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, str | bytes)


def as_items(value: Any, count: int, argument: str, expected: str) -> tuple[Any, ...]:
    """The items of a sequence that must have `count` of them."""
    if not is_sequence(value):
        raise ArgumentTypeError(f"{argument}: got {value!r}, expected {expected}")
    if len(value) != count:
        raise ArgumentValueError(f"{argument}: got {value!r}, expected {expected}")
    return tuple(value)


def layout_axes(layout: object, shape: Sequence[object]) -> list[str]:
    """The letter of each axis. A lower-case one, as in NCHW4c, is a packed part of the upper-case one."""
    if not isinstance(layout, str):
        raise ArgumentTypeError(f"layout: got {layout!r}, expected a string such as 'NCHW' or 'HWC'")
    letters = re.findall(r"[A-Za-z]", layout)
    if not re.fullmatch(r"([NCDHW]|[1-9]\d*[nc]|c)+", layout) or len(set(letters)) != len(letters):
        raise ArgumentValueError(
            f"layout: got {layout!r}, expected some of the letters N, C, D, H and W, each once, "
            "and perhaps packed axes as in 'NCHW4c'"
        )
    if len(letters) != len(shape):
        raise ArgumentValueError(
            f"layout: got {layout!r}, which names {len(letters)} axes, but the shape {tuple(shape)} has {len(shape)}"
        )
    return letters


def as_fraction(value: object, argument: str) -> Fraction:
    """A finite number as a fraction. A float stands for the simplest one that rounds to it."""
    number = value.type.numpy.type(value.value) if isinstance(value, Const) else value
    if isinstance(number, (float, np.floating)):
        if not math.isfinite(number):
            raise ArgumentValueError(f"{argument}: got {value}, expected a finite number")
        return simplest_fraction(number)
    if isinstance(number, (int, np.integer)) and not isinstance(number, bool):
        return Fraction(int(number))
    if not isinstance(number, Fraction):
        raise ArgumentTypeError(f"{argument}: got {value!r}, expected a number")
    return number


def as_scale(value: object, argument: str) -> Fraction:
    scale = as_fraction(value, argument)
    numerator, denominator = scale.as_integer_ratio()
    if not 0 < numerator <= MAX_SIZE * denominator or denominator >= 2 * MAX_SIZE * numerator:
        raise ArgumentValueError(f"{argument}: got {value}, expected a positive factor, between 2**-32 and 2**31")
    return scale


def scaled_length(n: int | Expr, scale: Fraction, argument: str) -> Any:
    """round(n * scale), ties to even: an int for an int."""
    if isinstance(n, Expr):
        return round_div(as_index(n) * scale.numerator, scale.denominator)
    return checked_scaled_length(round_half_even(n * scale.numerator, scale.denominator), n, scale, argument)


def checked_scaled_length(m: int, n: int, scale: float | Fraction, argument: str) -> int:
    if not 1 <= m <= MAX_SIZE:
        raise ArgumentValueError(
            f"{argument}: got {float(scale)}, which turns the length {n} into {m}; expected a length in 1..{MAX_SIZE}"
        )
    return m
