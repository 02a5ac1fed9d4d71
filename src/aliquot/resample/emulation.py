"""What the library profiles share, so as to replay a library's float arithmetic in their tables."""

from __future__ import annotations

from collections.abc import Collection

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.ir.dtype import FLOAT32, FLOAT64, DType
from aliquot.ir.expr import Expr, ExprLike
from aliquot.ir.ops import cast, rounded, select
from aliquot.resample.coordinates import Coordinate
from aliquot.resample.request import Axis, Request
from aliquot.te import Tensor

KEYS_A = -0.75
"""The slope at distance 1 of the cubic that OpenCV and torch use without antialiasing."""


def single(value: ExprLike) -> Expr:
    return cast(value, FLOAT32)


def double(value: ExprLike) -> Expr:
    return cast(value, FLOAT64)


def round_half_away(value: Expr) -> Expr:
    return rounded("trunc", select(value < 0, value - 0.5, value + 0.5))


def cubic_within_one(distance: Expr, a: float) -> Expr:
    """Keys's kernel from 0 to 1. All three libraries evaluate it in this order, and likewise `cubic_beyond_one`."""
    return ((a + 2) * distance - (a + 3)) * distance * distance + 1


def cubic_beyond_one(distance: Expr, a: float) -> Expr:
    return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a


def pick(k: Expr, *values: Expr) -> Expr:
    """`values[k]`, as a chain of selects."""
    result = values[-1]
    for number in reversed(range(len(values) - 1)):
        result = select(k.equal(number), values[number], result)
    return result


def scaled_centres(axis: Axis) -> Coordinate:
    """The exact centres for a library whose step is 1 / scale where a scale is given."""
    return axis.centres if axis.scale is None else axis.scale.centres


def slack(axis: Axis) -> Expr:
    """How far a library's index can lie from the exact one.

    Any rounding error can tip an index by one. Each of a few float32 roundings can add n / 2^24 to that, and a wide
    filter multiplies some of them. Where a scale leaves the length as it was, the library may ignore the scale,
    which shifts the end by under a pixel.
    """
    return axis.n // 2**20 + (1 if axis.scale is None else 2)


def require_dtype(x: Tensor, request: Request, library: str, dtypes: Collection[DType]) -> None:
    if x.dtype not in dtypes:
        raise ArgumentTypeError(
            f"x: got dtype {x.dtype}, but like={library!r} has this {request.method} only for {', '.join(dtypes)}; "
            "convert the array, or leave `like` out"
        )


def require_at_most_two_axes(request: Request, library: str) -> None:
    if len(request.axes) > 2:
        raise ArgumentValueError(
            f"layout: got {len(request.axes)} axes to resize, but like={library!r} has only a height and a width; "
            "use like='torch', or leave `like` out"
        )
