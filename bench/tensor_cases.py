"""Operators on NCHW tensors, built from topi with no schedule written."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bench import references
from bench.data import noise
from bench.floor import floors
from bench.model import OURS, Case, Contender, Reference, Runner, Shape
from bench.peers import halide_schedules, resizers, tvm_schedules
from bench.peers.runtimes import Tensors, all_runtimes, onnx_resize


def upsample_int8(*shape: int) -> Case:
    x = noise(shape, "int8")
    tensors = Tensors([x], _doubled(shape), "int8")

    def with_torch(torch: Any, x: Any, out: Any) -> None:  # It has no int8 kernel, and a copy needs none.
        torch._C._nn.upsample_nearest2d(x.view(torch.uint8), out.shape[2:], out=out.view(torch.uint8))

    def with_opencv(way: Callable[[], Runner]) -> Runner:
        runner = way()
        return Runner(runner.run, lambda: [runner.outputs()[0].view(np.int8).reshape(tensors.output_shape)])

    stacked = x.view(np.uint8).reshape(-1, shape[-1], 1)
    one_tall_image = resizers.Resize([stacked], (2 * shape[-1], 2 * len(stacked)), "nearest", "opencv", antialias=False)
    contenders = [
        _ours(tensors, lambda topi, x: topi.nn.upsampling(x, 2, 2)),
        *all_runtimes(tensors, onnx_resize("y", "x0", tensors.output_shape, "nearest", "asymmetric"), with_torch),
        *(Contender("OpenCV", "library", partial(with_opencv, way)) for way in resizers.opencv(one_tall_image)),
        *tvm_schedules.doubling(tensors),
        *halide_schedules.doubling(tensors),
        *_floors(tensors),
    ]
    return Case(f"int8 {list(shape)}, nearest 2x", Reference(lambda: [references.nearest_doubled(x)]), contenders)


def fpn_merge(*shape: int) -> Case:
    x, lateral = noise(shape, "float32"), noise(_doubled(shape), "float32")
    tensors = Tensors([x, lateral], lateral.shape, "float32")

    def with_torch(torch: Any, x: Any, lateral: Any, out: Any) -> None:
        torch._C._nn.upsample_nearest2d(x, out.shape[2:], out=out).add_(lateral)

    graph = onnx_resize("doubled", "x0", lateral.shape, "nearest", "asymmetric") + "y = Add(doubled, x1)"
    contenders = [
        _ours(tensors, lambda topi, x, lateral: topi.add(topi.nn.upsampling(x, 2, 2), lateral)),
        *all_runtimes(tensors, graph, with_torch),
        *tvm_schedules.doubling(tensors),
        *halide_schedules.doubling(tensors),
        *_floors(tensors),
    ]
    description = f"float32 {list(shape)}, nearest 2x, plus {list(lateral.shape)}"
    return Case(description, Reference(lambda: [references.nearest_doubled(x) + lateral]), contenders)


def bilinear_f32(shape: Shape, height: int, width: int) -> Case:
    x = noise(shape, "float32")
    tensors = Tensors([x], (*shape[:2], height, width), "float32")

    def with_topi(topi: Any, x: Any) -> Any:
        return topi.image.resize2d(x, (0.0,) * 4, (height, width), coordinate_transformation_mode="align_corners")

    def with_torch(torch: Any, x: Any, out: Any) -> None:
        torch._C._nn.upsample_bilinear2d(x, out.shape[2:], True, out=out)

    contenders = [
        _ours(tensors, with_topi),
        *all_runtimes(tensors, onnx_resize("y", "x0", tensors.output_shape, "linear", "align_corners"), with_torch),
        *tvm_schedules.bilinear(tensors),
        *halide_schedules.bilinear(tensors),
        *_floors(tensors),
    ]
    reference = Reference(lambda: [references.bilinear_with_aligned_corners(x, height, width)], tolerance=2**-20)
    return Case(f"float32 {list(shape)} to [{height}, {width}], bilinear, align_corners", reference, contenders)


def _doubled(shape: Shape) -> Shape:
    return (*shape[:2], 2 * shape[2], 2 * shape[3])


def _ours(tensors: Tensors, define: Callable[..., Any]) -> Contender:
    def prepare() -> Runner:
        import aliquot as aq
        from aliquot import te, topi

        inputs = [te.placeholder(x.shape, x.dtype.name, f"x{i}") for i, x in enumerate(tensors.inputs)]
        kernel = aq.build(te.create_prim_func([*inputs, define(topi, *inputs)]))
        output = tensors.new_output()
        return Runner(partial(kernel, *tensors.inputs, output), lambda: [output])

    return Contender(OURS, "ours", prepare)


def _floors(tensors: Tensors) -> list[Contender]:
    return floors([(tensors.inputs, tensors.new_output())])
