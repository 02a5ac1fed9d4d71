"""The tensor workloads in Halide, for constant shapes. Each has several schedules, and the fastest is reported."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench.model import Array, Contender, Runner, thread_count
from bench.peers.runtimes import Tensors


def doubling(tensors: Tensors) -> list[Contender]:
    """Nearest 2x of the first input, plus the second if there is one."""

    def define(hl: Any, inputs: list[Any], *, vector_bytes: int, rows_together: bool) -> Any:
        x, y, plane, row = hl.Var("x"), hl.Var("y"), hl.Var("plane"), hl.Var("row")
        result = hl.Func("result")
        value = inputs[0][x // 2, y // 2, plane]
        result[x, y, plane] = value + inputs[1][x, y, plane] if len(inputs) > 1 else value
        lanes = min(vector_bytes // tensors.inputs[0].itemsize, tensors.output_shape[-1])
        result.split(y, y, row, 2).vectorize(x, lanes).unroll(row)
        if rows_together:  # One shuffled vector then serves two rows.
            result.reorder(row, x, y)
        return result

    return [
        _contender(tensors, partial(define, vector_bytes=vector_bytes, rows_together=rows_together))
        for vector_bytes in (64, 128)
        for rows_together in (False, True)
    ]


def bilinear(tensors: Tensors) -> list[Contender]:
    """With aligned corners, in two passes. The one along rows gathers, so it goes first, where there are fewer."""
    (height, width), (new_height, new_width) = tensors.inputs[0].shape[-2:], tensors.output_shape[-2:]

    def define(hl: Any, inputs: list[Any], *, unrolled: bool) -> Any:
        x, y, plane, lane = hl.Var("x"), hl.Var("y"), hl.Var("plane"), hl.Var("lane")

        def taps(i: Any, n: int, m: int, *, tabled: bool) -> tuple[Any, Any]:
            if tabled:
                left, fraction = (hl.Buffer(table).copy() for table in _linear_taps(n, m))
                return hl.unsafe_promise_clamped(left[i], 0, n - 2), fraction[i]
            left = hl.min(i * (n - 1) // (m - 1), n - 2)
            return left, hl.f32(i * (n - 1) - left * (m - 1)) / (m - 1)

        rows, result = hl.Func("rows"), hl.Func("result")
        left, across = taps(x, width, new_width, tabled=not unrolled)
        top, down = taps(y, height, new_height, tabled=False)
        rows[x, y, plane] = hl.lerp(inputs[0][left, y, plane], inputs[0][left + 1, y, plane], across)
        result[x, y, plane] = hl.lerp(rows[x, top, plane], rows[x, top + 1, plane], down)
        result.vectorize(x, 16)
        rows.compute_at(result, plane).split(x, x, lane, 16).vectorize(lane)
        if unrolled:  # Every index and weight is then a constant.
            rows.unroll(x)
        else:  # A vector's indices and weights stay in registers.
            rows.reorder(lane, y, x)
        return result

    return [_contender(tensors, partial(define, unrolled=unrolled)) for unrolled in (False, True)]


def label_map(tensors: Tensors) -> list[Contender]:
    """Rows are enlarged first, for all channels. The blend down and the argmax then stay in registers."""
    (_, channels, height, width), (new_height, new_width) = tensors.inputs[0].shape, tensors.output_shape[-2:]

    def define(hl: Any, inputs: list[Any], *, lanes: int, strip: int, unrolled: bool) -> Any:
        x, y, plane, row, lane = map(hl.Var, ("x", "y", "plane", "row", "lane"))

        def taps(i: Any, n: int, m: int) -> tuple[Any, Any]:
            numerator = hl.clamp((2 * i + 1) * n - m, 0, (n - 1) * 2 * m)
            left = hl.min(numerator // (2 * m), n - 2)
            return left, hl.f32(numerator - left * 2 * m) / (2 * m)

        rows, best, result = hl.Func("rows"), hl.Func("best"), hl.Func("result")
        (left, across), (top, down) = taps(x, width, new_width), taps(y, height, new_height)
        rows[x, y, plane] = hl.lerp(inputs[0][left, y, plane], inputs[0][left + 1, y, plane], across)
        label = hl.RDom([hl.Range(0, channels)])
        source = plane * channels + label.x
        score = hl.lerp(rows[x, top, source], rows[x, top + 1, source], down)
        best[x, y, plane] = (hl.i32(0), hl.f32(-1e38))
        kept, highest = best[x, y, plane][0], best[x, y, plane][1]
        best[x, y, plane] = (hl.select(score > highest, label.x, kept), hl.max(score, highest))
        result[x, y, plane] = hl.i64(best[x, y, plane][0])
        vector = min(lanes, new_width)
        result.split(y, y, row, min(strip, new_height)).split(x, x, lane, vector).vectorize(lane).reorder(
            lane, row, x, y
        )
        best.compute_at(result, row).vectorize(x).update().vectorize(x)
        if unrolled:  # Every index and weight is then a constant, but all enlarged rows are stored.
            rows.compute_root().split(x, x, lane, min(16, vector)).vectorize(lane).unroll(x)
            if thread_count() > 1:
                rows.parallel(plane)
        else:  # A vector's indices and weights stay in registers.
            rows.compute_at(result, x).split(x, x, lane, min(16, vector)).vectorize(lane).reorder(lane, y, plane, x)
        return result.parallel(y) if thread_count() > 1 else result

    ways = [(lanes, strip, False) for lanes in (32, 64) for strip in (64, 512)] + [(64, 8, True)]
    return [_contender(tensors, partial(define, lanes=a, strip=b, unrolled=c)) for a, b, c in ways]


def _linear_taps(n: int, m: int) -> tuple[Array, Array]:
    """The left input of each output, and the weight of the right one."""
    positions = np.linspace(0, n - 1, m)
    left = np.minimum(positions.astype(np.int32), n - 2)
    return left, (positions - left).astype(np.float32)


def _contender(tensors: Tensors, define: Callable[[Any, list[Any]], Any]) -> Contender:
    """`define` gets Halide and the inputs, indexed [x, y, plane]. Its result's planes are shared among threads."""

    def prepare() -> Runner:
        import halide as hl

        output = tensors.new_output()
        buffers = [hl.Buffer(array.reshape(-1, *array.shape[-2:])) for array in (*tensors.inputs, output)]
        inputs = [hl.ImageParam(buffer.type(), 3) for buffer in buffers[:-1]]
        result = define(hl, inputs)
        for parameter, buffer in zip([*inputs, result.output_buffer()], buffers, strict=True):
            parameter.set_host_alignment(64)
            for axis in range(3):
                parameter.dim(axis).set_bounds(0, buffer.dim(axis).extent()).set_stride(buffer.dim(axis).stride())
        if thread_count() > 1:
            result.parallel(result.args()[-1])
        target = hl.get_host_target().with_feature(hl.TargetFeature.NoAsserts)
        kernel = result.compile_to_callable(inputs, target)
        return Runner(lambda: kernel(*buffers), lambda: [output])

    return Contender("Halide", "compiler", prepare)
