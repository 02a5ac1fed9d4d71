"""The tensor workloads in TVM, for constant shapes. Each has several schedules, and the fastest is reported."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from bench.model import Contender, Runner, thread_count
from bench.peers.runtimes import Tensors


def doubling(tensors: Tensors) -> list[Contender]:
    """Nearest 2x of the first input, plus the second if there is one."""

    def define(te: Any, small: Any, *lateral: Any) -> Any:
        def element(plane: Any, y: Any, x: Any) -> Any:
            value = small[plane, y // 2, x // 2]
            return value + lateral[0][plane, y, x] if lateral else value

        return te.compute(_planes(tensors.output_shape), element, "result")

    def schedule(sch: Any, *, rows_together: bool) -> None:
        # LLVM vectorises the loop over pairs with interleaving stores. TVM's own vectorize would gather.
        _, y, x = sch.get_loops(sch.get_sblock("result"))
        _, row = sch.split(y, [None, 2])
        pair, half = sch.split(x, [None, 2])
        if rows_together:
            sch.reorder(pair, row)
        sch.unroll(row)
        sch.unroll(half)

    return [_contender(tensors, define, partial(schedule, rows_together=each)) for each in (False, True)]


def bilinear(tensors: Tensors) -> list[Contender]:
    """With aligned corners, in two passes and with integer indices, where TVM's own operator has one and floats."""
    planes, height, width = _planes(tensors.inputs[0].shape)
    new_height, new_width = tensors.output_shape[-2:]

    def define(te: Any, source: Any) -> Any:
        def blend(read: Callable[[Any], Any], i: Any, n: int, m: int) -> Any:
            left = te.min(i * (n - 1) // (m - 1), n - 2)
            fraction = (i * (n - 1) - left * (m - 1)).astype("float32") / (m - 1)
            return read(left) + (read(left + 1) - read(left)) * fraction

        rows = te.compute(
            (planes, height, new_width), lambda p, y, x: blend(lambda j: source[p, y, j], x, width, new_width), "rows"
        )
        return te.compute(
            (planes, new_height, new_width),
            lambda p, y, x: blend(lambda j: rows[p, j, x], y, height, new_height),
            "result",
        )

    def schedule(sch: Any, *, lanes: int) -> None:
        plane, _, _ = sch.get_loops(sch.get_sblock("result"))
        rows = sch.get_sblock("rows")
        sch.compute_at(rows, plane)
        # Unrolling a row makes every index and weight a constant. With one lane, LLVM forms the vectors.
        along = sch.get_loops(rows)[-1]
        vector, lane = sch.split(along, [None, lanes])
        sch.unroll(vector)
        sch.vectorize(lane)

    return [_contender(tensors, define, partial(schedule, lanes=lanes)) for lanes in (1, 16)]


def label_map(tensors: Tensors) -> list[Contender]:
    """Rows are enlarged first, for all channels. The blend down is part of the argmax, which runs on vectors."""
    (batch, channels, height, width), (new_height, new_width) = tensors.inputs[0].shape, tensors.output_shape[-2:]

    def define(te: Any, source: Any) -> Any:
        import tvm

        def blend(read: Callable[[Any], Any], i: Any, n: int, m: int) -> Any:
            numerator = te.max(te.min((2 * i + 1) * n - m, (n - 1) * 2 * m), 0)
            left = te.min(numerator // (2 * m), n - 2)
            return read(left) + (read(left + 1) - read(left)) * ((numerator - left * 2 * m).astype("float32") / (2 * m))

        def better(kept: Any, new: Any) -> Any:
            return tuple(tvm.tirx.Select(new[1] > kept[1], *pair) for pair in zip(new, kept, strict=True))

        def best_label(n: Any, y: Any, x: Any) -> Any:
            argmax = te.comm_reducer(better, lambda label, score: (te.const(0, label), te.min_value(score)))
            k = te.reduce_axis((0, channels), "k")
            return argmax((k.var, blend(lambda j: rows[n * channels + k, j, x], y, height, new_height)), axis=k)

        rows = te.compute(
            (batch * channels, height, new_width),
            lambda p, y, x: blend(lambda j: source[p, y, j], x, width, new_width),
            "rows",
        )
        labels, _ = te.compute(tensors.output_shape, best_label, "best")
        return te.compute(tensors.output_shape, lambda n, y, x: labels[n, y, x].astype("int64"), "result")

    def schedule(sch: Any) -> None:
        # LLVM vectorises both stages. One row of the first is unrolled, so its indices and weights are constants.
        plane, _, along = sch.get_loops(sch.get_sblock("rows"))
        sch.unroll(along)
        best, (image, row, _) = sch.get_sblock("best"), sch.get_loops(sch.get_sblock("result"))
        sch.compute_at(best, row)
        x, label = sch.get_loops(best)[-2:]
        sch.reorder(label, x)
        rows = sch.fuse(image, row)
        if thread_count() > 1:  # TVM refuses this once the reduction is decomposed.
            sch.parallel(plane)
            sch.parallel(rows)
        sch.decompose_reduction(best, label)

    return [_contender(tensors, define, schedule)]


def _planes(shape: tuple[int, ...]) -> tuple[int, int, int]:
    *outer, height, width = shape
    return math.prod(outer), height, width


def _contender(tensors: Tensors, define: Callable[..., Any], schedule: Callable[[Any], None]) -> Contender:
    """`define` gets te and the inputs, indexed [plane, y, x]. The planes of its `result` are shared among threads."""

    def prepare() -> Runner:
        import tvm
        from tvm import te

        inputs = [te.placeholder(_planes(x.shape), x.dtype.name, f"x{i}") for i, x in enumerate(tensors.inputs)]
        sch = tvm.s_tir.Schedule(te.create_prim_func([*inputs, define(te, *inputs)]))
        schedule(sch)
        outermost = sch.get_loops(sch.get_sblock("result"))[0]
        if thread_count() > 1 and not sch.get(outermost).kind:
            sch.parallel(outermost)
        target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
        kernel = tvm.tirx.build(sch.mod, target=target)["main"]
        output = tensors.new_output()
        arguments = [tvm.runtime.from_dlpack(x.reshape(_planes(x.shape))) for x in (*tensors.inputs, output)]
        return Runner(lambda: kernel(*arguments), lambda: [output])

    return Contender("TVM", "compiler", prepare)
