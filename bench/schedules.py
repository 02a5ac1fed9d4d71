"""The same hand schedule in Aliquot, with `fast_math`, and in TVM. One function writes it for both."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bench.data import noise
from bench.model import OURS, Array, Case, Contender, Reference, Runner, Trial, Workload, aligned_zeros

WITHIN = 1 / 1.1

Program = tuple[list[Any], Callable[[Any], None]]
"""The tensors, of which the last is the result, and what to do with their Schedule."""


def _product(te: Any, n: int) -> list[Any]:
    a, b, k = te.placeholder((n, n), name="A"), te.placeholder((n, n), name="B"), te.reduce_axis((0, n), "k")
    return [a, b, te.compute((n, n), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), name="C")]


def packed_gemm(te: Any, n: int) -> Program:
    """The last step of TVM's tutorial on optimising a GEMM: packed, blocked, with a cache for the totals."""
    a, b, k = te.placeholder((n, n), name="A"), te.placeholder((n, n), name="B"), te.reduce_axis((0, n), "k")
    packed = te.compute((n // 32, n, 32), lambda panel, row, j: b[row, panel * 32 + j], name="packed")
    c = te.compute((n, n), lambda i, j: te.sum(a[i, k] * packed[j // 32, k, j % 32], axis=k), name="C")

    def schedule(sch: Any) -> None:
        block = sch.get_sblock("C")
        i, j, k = sch.get_loops(block)
        (rows, row), (columns, column) = sch.split(i, [None, 32]), sch.split(j, [None, 32])
        steps, step = sch.split(k, [None, 4])
        sch.reorder(rows, columns, steps, row, step, column)
        sch.reverse_compute_at(stored := sch.cache_write(block, 0, "global"), columns)
        sch.vectorize(sch.get_loops(stored)[-1])
        sch.vectorize(column)
        sch.unroll(step)
        sch.parallel(rows)
        panel, _, lane = sch.get_loops(sch.get_sblock("packed"))
        sch.vectorize(lane)
        sch.parallel(panel)
        sch.decompose_reduction(block, steps)

    return [a, b, c], schedule


def reordered_gemm(te: Any, n: int) -> Program:
    """Only the loops change places. TVM leaves the vectors to LLVM."""

    def schedule(sch: Any) -> None:
        i, j, k = sch.get_loops(block := sch.get_sblock("C"))
        sch.reorder(i, k, j)
        sch.parallel(i)
        sch.decompose_reduction(block, k)

    return _product(te, n), schedule


def upsampled_convolution(te: Any, n: int) -> Program:
    x, w = te.placeholder((16, n + 1, n + 1), name="x"), te.placeholder((16, 16, 3, 3), name="w")
    up = te.compute((16, 2 * n + 2, 2 * n + 2), lambda c, i, j: x[c, i // 2, j // 2], name="up")
    c, u, v = (te.reduce_axis((0, length), name) for length, name in zip((16, 3, 3), "cuv", strict=True))
    y = te.compute((16, 2 * n, 2 * n), lambda o, i, j: te.sum(up[c, i + u, j + v] * w[o, c, u, v], [c, u, v]), name="y")

    def schedule(sch: Any) -> None:
        o, i, j, c, u, v = sch.get_loops(block := sch.get_sblock("y"))
        (groups, member), (vectors, lane) = sch.split(o, [None, 4]), sch.split(j, [None, 16])
        sch.reorder(i, groups, vectors, c, u, v, member, lane)
        sch.compute_at(sch.get_sblock("up"), i)
        sch.unroll(v)
        sch.unroll(member)
        sch.vectorize(lane)
        sch.parallel(i)
        sch.decompose_reduction(block, c)

    return [x, w, y], schedule


def only_parallel(te: Any, n: int) -> Program:
    a, b = te.placeholder((n, n), name="A"), te.placeholder((n, n), name="B")
    c = te.compute((n, n), lambda i, j: te.max(a[i, j] * 2.0 + b[i, j], 1.0), name="C")
    return [a, b, c], lambda sch: sch.parallel(sch.get_loops(sch.get_sblock("C"))[0])


def _convolved(x: Array, w: Array) -> Array:
    windows = np.lib.stride_tricks.sliding_window_view(x.repeat(2, 1).repeat(2, 2), (3, 3), (1, 2))
    return np.einsum("cijuv,ocuv->oij", windows, w, optimize=True)


PROGRAMS = {
    packed_gemm: ((1024, 512), np.matmul),
    reordered_gemm: ((512, 200), np.matmul),
    upsampled_convolution: ((64, 40), _convolved),
    only_parallel: ((512, 300), lambda a, b: np.maximum(a * 2 + b, 1)),
}
"""With two sizes, of which the second is held out, and what each computes."""


def trials(names: Sequence[str] | None, *, held_out: bool) -> list[Trial]:
    return [
        Trial(Workload(write.__name__, "Hand schedules", WITHIN, make_case, ()), (write, sizes[held_out]))
        for write, (sizes, _) in PROGRAMS.items()
        if names is None or write.__name__ in names
    ]


def make_case(write: Callable[[Any, int], Program], n: int) -> Case:
    from aliquot import te

    *inputs, output = (tuple(tensor.shape) for tensor in write(te, n)[0])
    arrays = [noise(shape, "float32") for shape in inputs]
    contenders = [
        Contender(name, role, partial(_runner, build, write, n, arrays, output))
        for name, role, build in ((OURS, "ours", _build_ours), ("TVM", "compiler", _build_tvm))
    ]
    return Case(f"n = {n}", Reference(lambda: [PROGRAMS[write][1](*arrays)], 2e-3, scale=n), contenders)


def _runner(build: Any, write: Any, n: int, inputs: Sequence[Array], shape: tuple[int, ...]) -> Runner:
    output = aligned_zeros(shape, np.float32)
    return Runner(build(write, n, [*inputs, output]), lambda: [output])


def _build_ours(write: Any, n: int, arrays: Sequence[Array]) -> Callable[[], object]:
    import aliquot as aq

    tensors, schedule = write(aq.te, n)
    schedule(sch := aq.tir.Schedule(aq.te.create_prim_func(tensors), fast_math=True))
    return partial(aq.build(sch), *arrays)


def _build_tvm(write: Any, n: int, arrays: Sequence[Array]) -> Callable[[], object]:
    import tvm
    from tvm import te

    tensors, schedule = write(te, n)
    schedule(sch := tvm.s_tir.Schedule(te.create_prim_func(tensors)))
    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    return partial(tvm.tirx.build(sch.mod, target=target)["main"], *map(tvm.runtime.from_dlpack, arrays))
