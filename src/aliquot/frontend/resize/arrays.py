"""`resize` on arrays. Every length is symbolic, so one kernel serves all sizes of a dtype, a layout and a method."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from aliquot import te
from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.resize.geometry import Factor, Span, output_lengths, read_factors, read_spans
from aliquot.frontend.resize.options import (
    Options,
    check_alpha_channels,
    default_layout,
    read_options,
)
from aliquot.frontend.resize.tensors import resize_tensor, write_stages
from aliquot.ir.dtype import FLOAT64, INT64, as_dtype
from aliquot.ir.evaluate import Array
from aliquot.ir.expr import Expr, Var
from aliquot.ir.ops import as_index, maximum
from aliquot.ir.stmt import PrimFunc
from aliquot.locks import COMPILER_LOCK
from aliquot.runtime.arrays import (
    UnreadableTensorError,
    as_array,
    is_torch_compiling,
    is_torch_tensor,
    new_result,
    require_unmasked,
    require_writable,
    to_torch,
)
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.log import Origin
from aliquot.runtime.memo import Memo
from aliquot.runtime.recipes import build_recipe
from aliquot.target import MOST_CHANNELS
from aliquot.te.overriding import first_wrapper

_kernels: dict[Hashable, Kernel] = {}
"""One for each algorithm, dtype and count of channels. They are few, and slow to make, so none is dropped."""


class _Plan(NamedTuple):
    kernel: Kernel
    key: Hashable
    shape: tuple[int, ...]
    scalars: dict[str, float]
    antialias: object
    align_corners: object


_plans = Memo[_Plan]()
_INTEGER, _NUMBER = frozenset([int]), frozenset([int, float])


def resize(
    x: Any,
    size: Any = None,
    method: str = "bilinear",
    *,
    scale: Any = None,
    like: str | None = None,
    layout: str | None = None,
    antialias: bool | None = None,
    align_corners: bool = False,
    box: Any = None,
    alpha: str | None = None,
    out: Any = None,
) -> Any:
    """`x` resized, in its own dtype. A torch tensor gives a torch tensor, and a te.Tensor a te.Tensor.

    size: The new lengths in array order, so (height, width). Give either this or `scale`.
    method: "nearest", "bilinear", "bicubic", "lanczos" or "area". With `like`, one of that library's.
    scale: A factor, or one for each axis. A length n becomes round(n * scale), or what the library makes of it.
    like: "pillow", "opencv" or "torch" for that library's pixels. None is exact mode.
    layout: A letter of N, C, D, H and W for each axis; D, H and W are resized. Without it `x` must be W, HW, or HWC
        with at most four channels.
    antialias: Whether the filter widens when shrinking. In exact mode it does, unless `align_corners` is set.
    align_corners: Whether the centres of the first and last pixels meet, in place of the outer edges.
    box: The part of `x` to resize, ((top, bottom), (left, right)), in pixels, which may be fractions.
    alpha: "straight" weights the colours by the last channel, so that transparent pixels lend none.
    out: An array of the result's shape and dtype, to fill and return.
    """
    call = None
    if type(x) is np.ndarray and box is None and _is_plain(size, scale):
        try:  # On a small image, reading the arguments would take longer than the work.
            call = x.shape, x.dtype, size, scale, method, like, layout, antialias, align_corners, alpha
            known = _plans.get(call)
        except TypeError:
            call = known = None
        if known and known.antialias is antialias and known.align_corners is align_corners:
            return _run_again(known, x, out)
    if isinstance(x, te.Tensor):
        if out is not None:
            raise ArgumentValueError("out: got an array to fill, but x is a te.Tensor; leave `out` out")
        return resize_tensor(
            x, size, method, scale=scale, like=like, layout=layout,
            antialias=antialias, align_corners=align_corners, box=box, alpha=alpha,
        )  # fmt: skip
    edges = box if isinstance(box, tuple | list) else ()
    if (traced := first_wrapper((x, size, scale, *edges))) is not None:  # It calls again, with tensors and expressions.
        placement = {"scale": scale, "layout": layout, "align_corners": align_corners, "box": box}
        values = {"like": like, "antialias": antialias, "alpha": alpha, "out": out}
        return traced.__tensor_function__(resize, (x, size, method), placement | values)
    source = _read_source(x, like)
    if source is None:
        from aliquot.frontend.resize.torch_calls import resize_in_torch

        placement = {"size": size, "scale": scale, "layout": layout, "align_corners": align_corners, "box": box}
        values = {"method": method, "like": like, "antialias": antialias, "alpha": alpha, "out": out}
        return resize_in_torch(resize, x, {**placement, **values})
    shape = source.shape
    layout = default_layout(shape) if layout is None else layout
    options = read_options(
        shape, method, like, layout, antialias, align_corners, alpha, scale is not None, box is not None
    )
    if source.size == 0 and not all(shape[dim] for dim in options.dims):
        raise ArgumentValueError(f"x: got the shape {shape}, expected no empty axis among those that are resized")

    new_shape = list(shape)
    for dim, length in zip(options.dims, output_lengths(options, shape, size, scale), strict=True):
        if type(length) is not int:
            raise ArgumentTypeError(f"size: got the expression `{length}`, expected integers, as x is an array")
        new_shape[dim] = length
    scalars = _scalar_arguments(options, shape, scale, box) if options.has_scale or options.has_box else {}
    if source.size == 0:
        return _no_images(x, tuple(new_shape), source.dtype, out)
    kernel = _kernel(options, source.dtype, _constant_channels(options, shape))
    result = _run(kernel, tuple(new_shape), source, out, scalars)
    if call is not None and source is x:
        key = source.dtype, shape, source.dtype, tuple(new_shape)
        _plans.keep(call, _Plan(kernel, key, tuple(new_shape), scalars, antialias, align_corners))
    return to_torch(result) if out is None and source is not x and is_torch_tensor(x) else result


def _is_plain(size: object, scale: object) -> bool:
    """Whether equal arguments surely mean the same. A size of 2.0 or of True equals an integer, but is refused."""
    if scale is None:
        return type(size) is tuple and _INTEGER.issuperset(map(type, size))
    return size is None and _NUMBER.issuperset(map(type, scale if type(scale) is tuple else (scale,)))


def _run_again(plan: _Plan, x: Array, out: Any) -> Any:
    kernel, key, shape, scalars, _, _ = plan
    if not scalars:
        target = new_result(shape, x.dtype, "size") if out is None else out
        if type(target) is np.ndarray and target.dtype is x.dtype and kernel._repeat(key, x, target):
            return target
    return _run(kernel, shape, x, out, scalars)


def _run(kernel: Kernel, shape: tuple[int, ...], source: Array, out: Any, scalars: dict[str, float]) -> Any:
    if out is None:
        return kernel(source, new_result(shape, source.dtype, "size"), **scalars)
    target = _as_target(out, shape, source.dtype)
    kernel(source.copy() if np.may_share_memory(source, target) else source, target, **scalars)
    return out


def _no_images(x: object, shape: tuple[int, ...], dtype: np.dtype[Any], out: object) -> Any:
    """The result for an empty batch, which takes no kernel."""
    as_dtype(dtype, "the dtype of x")
    if out is not None:
        _as_target(out, shape, dtype)
        return out
    result = new_result(shape, dtype, "size")
    return to_torch(result) if is_torch_tensor(x) else result


def _read_source(x: Any, like: object) -> Array | None:
    """None if torch is tracing the call, or for a tensor that has to be computed in float32."""
    if is_torch_compiling():
        return None
    if not is_torch_tensor(x):
        return x if type(x) is np.ndarray and x.dtype.isnative else _as_source(x)
    try:
        pixels = as_array(x, "x")
    except UnreadableTensorError:
        return None
    return None if pixels.dtype.char == "e" and like == "torch" else pixels


def _as_source(x: Any) -> Array:
    if isinstance(x, list | tuple | range):
        require_unmasked(x, "x")
        try:
            return np.array(x)
        except ValueError as error:
            raise ArgumentValueError(f"x: got a {type(x).__name__} that makes no array: {error}") from None
    if hasattr(type(x), "getbands"):
        raise ArgumentTypeError(
            "x: got a Pillow image, expected an array; pass np.asarray(image), or use aliquot.compat.pillow.resize"
        )
    array = np.asarray(as_array(x, "x"))
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _as_target(out: object, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    target = as_array(out, "out")
    if target.dtype != dtype:
        raise ArgumentTypeError(f"out: got the dtype {target.dtype}, expected {dtype}, which is that of x")
    if target.shape != shape:
        raise ArgumentValueError(f"out: got the shape {target.shape}, expected {shape}")
    require_writable(target, "out")
    return target


def _constant_channels(options: Options, shape: tuple[int, ...]) -> tuple[int, int] | None:
    """The dimension and the number of a few interleaved channels, which share vector lanes if it is a constant."""
    if options.straight_alpha:
        check_alpha_channels(options, shape)
        assert options.channel_dim is not None
        return options.channel_dim, shape[options.channel_dim]
    last = len(shape) - 1
    return (last, shape[last]) if shape[last] <= 2 * MOST_CHANNELS and last != options.dims[-1] else None


def _kernel(options: Options, dtype: np.dtype[Any], channels: tuple[int, int] | None) -> Kernel:
    key = options, dtype, channels
    if (kernel := _kernels.get(key)) is None:
        recipe = repr(("resize", {**options._asdict(), "profile": options.profile.name}, dtype, channels))
        origin = Origin(f"resize ({options.method}, like {options.profile.name})")
        with COMPILER_LOCK:  # Threads that start together then share one kernel, and so its compilations.
            kernel = _kernels[key] = _kernels.get(key) or build_recipe(recipe, lambda: _function(*key), origin)
    return kernel


def _function(options: Options, dtype: np.dtype[Any], channels: tuple[int, int] | None) -> PrimFunc:
    names = dict(zip(options.dims, options.axis_names.upper(), strict=True))
    shape: list[Any] = [te.var(names.get(dim, f"N{dim}")) for dim in range(options.ndim)]
    if channels is not None:
        shape[channels[0]] = channels[1]
    x = te.placeholder(shape, as_dtype(dtype, "the dtype of x"), "x")
    lengths = [te.var(f"O{name}") for name in names.values()]

    scalars: list[Var] = []

    def scalar(field: str, axis_name: str) -> Expr:
        is_float = field in ("value", "start", "stop")
        scalars.append(Var(f"{field}_{axis_name}", FLOAT64 if is_float else INT64, "scalar"))
        # The maximum changes no value that is passed. It tells the analyser the sign.
        return scalars[-1] if is_float else maximum(as_index(scalars[-1]), 0 if field == "first" else 1)

    factors = [[scalar(field, name) for field in Factor._fields] for name in options.axis_names if options.has_scale]
    spans = [[scalar(field, name) for field in Span._fields] for name in options.axis_names if options.has_box]
    return te.create_prim_func([x, write_stages(x, options, lengths, factors, spans), *scalars])


def _scalar_arguments(options: Options, shape: tuple[int, ...], scale: object, box: object) -> dict[str, float]:
    fields = Factor._fields if options.has_scale else Span._fields
    records = read_factors(options, scale) if options.has_scale else read_spans(options, shape, box)
    return {
        f"{field}_{name}": value
        for name, record in zip(options.axis_names, records, strict=True)
        for field, value in zip(fields, record, strict=True)
    }
