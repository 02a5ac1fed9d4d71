"""The warps of `compat.cv2`, which give the values of OpenCV 5's AVX2 code with IPP off."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aliquot import te
from aliquot.compat.cv2_images import fitting, size_of, without_single_channel
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.warp import kernels
from aliquot.frontend.warp.arrays import plan_for
from aliquot.frontend.warp.options import coefficients_of, read_matrix
from aliquot.ir.dtype import INT32
from aliquot.ir.expr import Expr
from aliquot.ir.ops import cast
from aliquot.ir.stmt import PrimFunc
from aliquot.resample.arguments import is_sequence
from aliquot.resample.opencv import fixed_point_warp, warp
from aliquot.resample.warp.source import Source
from aliquot.runtime.arrays import new_result
from aliquot.runtime.torch_breaks import breaks_graphs

BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_WRAP, BORDER_REFLECT_101 = range(5)
BORDER_REFLECT101 = BORDER_DEFAULT = BORDER_REFLECT_101
WARP_FILL_OUTLIERS, WARP_INVERSE_MAP, WARP_RELATIVE_MAP = 8, 16, 32

_METHODS: dict[Any, str] = {0: "nearest", 1: "bilinear", 2: "bicubic", 3: "bilinear"}
"""By their flags. A warp takes INTER_AREA for INTER_LINEAR."""
_BORDERS = dict(enumerate(["constant", "replicate", "reflect", "wrap", "reflect-101"]))
_SCALAR_ITEMS = 4


@breaks_graphs
def warpAffine(
    src: NDArray[Any],
    M: NDArray[Any],
    dsize: Sequence[int] | None,
    dst: NDArray[Any] | None = None,
    flags: int | None = 1,
    borderMode: int | None = BORDER_CONSTANT,
    borderValue: float | Sequence[float] | None = 0,
    hint: int | None = 0,
) -> NDArray[Any]:
    """`cv2.warpAffine`. `dsize` is (width, height), and a lone `borderValue` is for the first channel only."""
    return _warp(src, read_matrix(M, "M", ((2, 3),)), dsize, dst, flags, borderMode, borderValue)


@breaks_graphs
def warpPerspective(
    src: NDArray[Any],
    M: NDArray[Any],
    dsize: Sequence[int] | None,
    dst: NDArray[Any] | None = None,
    flags: int | None = 1,
    borderMode: int | None = BORDER_CONSTANT,
    borderValue: float | Sequence[float] | None = 0,
    hint: int | None = 0,
) -> NDArray[Any]:
    """`cv2.warpPerspective`, with the arguments of `warpAffine` and a 3x3 matrix."""
    return _warp(src, read_matrix(M, "M", ((3, 3),)), dsize, dst, flags, borderMode, borderValue)


def _warp(src: Any, matrix: Any, dsize: Any, dst: Any, flags: Any, border_mode: Any, border_value: Any) -> NDArray[Any]:
    pixels = _pixels(src)
    method, is_inverse = _read_flags(flags, "flags", WARP_INVERSE_MAP)
    fill = 0 if type(border_value) is int and not border_value else _fill(border_value, pixels)
    plan = plan_for(pixels, size_of(dsize), method, "opencv", _border(border_mode), fill, "HWC"[: pixels.ndim])
    target = None if dst is None else fitting(dst, plan.shape, pixels.dtype)
    result: NDArray[Any] = plan.run(
        pixels, matrix if is_inverse else coefficients_of(plan.options.profile, matrix, "M"), target
    )
    return result if target is None else dst


@breaks_graphs
def remap(
    src: NDArray[Any],
    map1: NDArray[Any],
    map2: NDArray[Any] | None,
    interpolation: int,
    dst: NDArray[Any] | None = None,
    borderMode: int | None = BORDER_CONSTANT,
    borderValue: float | Sequence[float] | None = 0,
    hint: int | None = 0,
) -> NDArray[Any]:
    """`cv2.remap`. The maps are x and y in float32, apart or as two channels, or the integers of `cv2.convertMaps`."""
    pixels = _pixels(src)
    method, is_relative = _read_flags(interpolation, "interpolation", WARP_RELATIVE_MAP)
    maps = _maps(map1, map2, method)
    forms = tuple((each.dtype, each.shape[2:]) for each in maps)
    algorithm = method, _border(borderMode), is_relative
    kernel = kernels.kernel_for(f"remap ({method})", _remap, pixels.dtype, pixels.shape[2:], forms, *algorithm)
    shape = (*maps[0].shape[:2], *pixels.shape[2:])
    target = None if dst is None else fitting(dst, shape, pixels.dtype)
    inputs = [each.copy() if np.may_share_memory(each, target) else each for each in (pixels, *maps)]
    result = new_result(shape, pixels.dtype, "map1") if target is None else target
    kernel(*inputs, np.array(_fill(borderValue, pixels), pixels.dtype), result)
    return result if target is None or dst is None else dst


def _remap(
    dtype: np.dtype[Any],
    channels: tuple[int, ...],
    forms: Sequence[tuple[np.dtype[Any], tuple[int, ...]]],
    method: str,
    border: str,
    is_relative: bool,
) -> PrimFunc:
    x, fill = kernels.symbolic(("H", "W", *channels), dtype, "src"), kernels.symbolic(channels or [1], dtype, "fill")
    size = te.var("OH"), te.var("OW")
    maps = [kernels.symbolic((*size, *pair), kind, f"map{number}") for number, (kind, pair) in enumerate(forms, 1)]
    first, second, source = maps[0], maps[-1], Source(x, (0, 1), 2 if channels else None, border, fill)

    def coordinates(row: Expr, column: Expr) -> list[Expr]:
        if first.ndim == 2:
            return [second[row, column], first[row, column]]
        return [first[row, column, 1], first[row, column, 0]]

    def in_parts(row: Expr, column: Expr) -> list[Expr]:
        whole = [cast(each, INT32) for each in coordinates(row, column)]
        if method == "nearest":
            return whole
        bits, fractions = fixed_point_warp.FRACTION_BITS, cast(second[row, column], INT32)
        return [(i << bits) + (t & (1 << bits) - 1) for i, t in zip(whole, (fractions >> bits, fractions), strict=True)]

    if first.dtype.is_float:
        result = warp.remap(source, size, coordinates, method, is_relative=is_relative)
    else:
        result = fixed_point_warp.sample(source, size, in_parts, method, "remap", is_relative=is_relative)
    return te.create_prim_func([x, *maps, fill, result])


def _pixels(src: object) -> NDArray[Any]:
    if not isinstance(src, np.ndarray):
        raise ArgumentTypeError(f"src: got {type(src).__name__}, expected a NumPy array")
    if not 1 <= src.ndim <= 3 or src.size == 0:
        raise ArgumentValueError(f"src: got the shape {src.shape}, expected (height, width[, channels]) with no 0")
    pixels = np.asarray(src, None if src.dtype.isnative else src.dtype.newbyteorder("="))  # OpenCV ignores a mask.
    return pixels[None] if pixels.ndim == 1 else without_single_channel(pixels)


def _read_flags(flags: Any, argument: str, option: int) -> tuple[str, bool]:
    """The method, and whether the flag `option` is set."""
    flags = 1 if flags is None else flags
    if (
        not isinstance(flags, int | np.integer)
        or (method := _METHODS.get(flags & ~option & ~WARP_FILL_OUTLIERS)) is None
    ):
        name = "WARP_INVERSE_MAP" if option == WARP_INVERSE_MAP else "WARP_RELATIVE_MAP"
        raise ArgumentValueError(
            f"{argument}: got {flags!r}, expected INTER_NEAREST, INTER_LINEAR, INTER_CUBIC or INTER_AREA, and perhaps "
            f"{name}; for INTER_LANCZOS4, call OpenCV"
        )
    return method, bool(flags & option)


def _border(mode: object) -> str:
    if mode is not None and not (isinstance(mode, int | np.integer) and mode in _BORDERS):
        raise ArgumentValueError(
            f"borderMode: got {mode!r}, expected BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_WRAP or "
            "BORDER_REFLECT_101; for BORDER_TRANSPARENT, call OpenCV"
        )
    return _BORDERS[int(mode or 0)]


def _fill(value: Any, pixels: NDArray[Any]) -> tuple[Any, ...]:
    """OpenCV pads a scalar with zeros to four numbers, repeats those along the channels, and saturates each."""
    items = () if value is None else tuple(value) if is_sequence(value) else (value,)
    if len(items) > _SCALAR_ITEMS or not all(isinstance(each, int | float | numbers.Real) for each in items):
        raise ArgumentTypeError(f"borderValue: got {value!r}, expected a number, or up to {_SCALAR_ITEMS} of them")
    scalar: list[Any] = [*map(float, items), 0.0, 0.0, 0.0, 0.0]
    if pixels.dtype.kind == "f":
        with np.errstate(over="ignore"):
            scalar = np.array(scalar, pixels.dtype).tolist()
    else:
        high = 1 if pixels.dtype.kind == "b" else (1 << 8 * pixels.itemsize - (pixels.dtype.kind == "i")) - 1
        low = -high - 1 if pixels.dtype.kind == "i" else 0
        scalar = [round(min(each, high)) if each > low else low for each in scalar]
    return tuple(scalar[channel % _SCALAR_ITEMS] for channel in range(pixels.shape[2] if pixels.ndim == 3 else 1))


def _maps(map1: object, map2: object, method: str) -> list[NDArray[Any]]:
    given = [each for each in (map1, map2) if each is not None and not (isinstance(each, tuple) and not each)]
    if not all(isinstance(each, np.ndarray) for each in given):
        raise ArgumentTypeError(f"map1, map2: got {type(map1).__name__} and {type(map2).__name__}, expected arrays")
    maps = [without_single_channel(np.asarray(each)) for each in given if np.size(each)]  # type: ignore[arg-type]
    forms = [(each.dtype.name, each.shape[2:]) for each in maps]
    floats = [[("float32", (2,))], [("float32", ()), ("float32", ())]]
    integers = [[("int16", (2,)), (name, ())] for name in ("uint16", "int16")]
    is_known = forms in floats or forms in ([[("int16", (2,))]] if method == "nearest" else integers)
    if not is_known or maps[0].ndim < 2 or maps[0].shape[:2] != maps[-1].shape[:2]:
        got = " and ".join(f"{each.dtype}{list(each.shape)}" for each in maps) or "no map"
        raise ArgumentValueError(
            f"map1, map2: got {got}, expected float32[H, W] twice, or float32[H, W, 2] and None, or int16[H, W, 2] "
            "and uint16[H, W], which for INTER_NEAREST is None; convert other floats with .astype('float32')"
        )
    return maps
