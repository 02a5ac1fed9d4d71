"""The jitted functions of examples/pipelines.py, beside the calls that do the same in each library.

Sizes of images are (width, height). A peer's steps after its resize are tuned too: they write into arrays made before.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from bench import references
from bench.data import noise, photo
from bench.floor import floors
from bench.image_cases import Size
from bench.model import OURS, Array, Case, Contender, Reference, Runner, Shape, aligned_copy, thread_count
from bench.peers import halide_schedules, preprocessors, tvm_schedules
from bench.peers.runtimes import Tensors, all_runtimes, onnx_resize

NEAR_TIE = 2**-19
"""Scores this close may come out in either order, as float32 rounds them."""


def vit_input(source: Size, size: Size) -> Case:
    tensors = Tensors([photo(*source)], (3, *size[::-1]), "float32")
    return _case(
        f"{source[0]}x{source[1]}, Pillow's bilinear to {size[0]}x{size[1]}, normalised, CHW float32",
        tensors,
        Reference(lambda: [references.vit_input(tensors.inputs[0], size)]),
        [_ours(tensors, "vit_input", size=size[::-1]), *preprocessors.vit_input(tensors)],
    )


def letterbox(source: Size, side: int) -> Case:
    tensors = Tensors([photo(*source)], (3, side, side), "float32")
    return _case(
        f"{source[0]}x{source[1]}, OpenCV's linear into a {side}x{side} square, channels swapped, /255, CHW float32",
        tensors,
        Reference(lambda: [references.letterbox(tensors.inputs[0], side)]),
        [_ours(tensors, "letterbox", side=side), *preprocessors.letterbox(tensors)],
    )


def nv12_input(source: Size, size: Size) -> Case:
    frame = aligned_copy(references.as_nv12(photo(*source)))
    tensors = Tensors([frame], (3, *size[::-1]), "float32")
    return _case(
        f"{source[0]}x{source[1]} NV12 to RGB, OpenCV's linear to {size[0]}x{size[1]}, normalised, CHW float32",
        tensors,
        Reference(lambda: [references.nv12_input(frame, size)]),
        [_ours(tensors, "nv12_input", size=size[::-1]), *preprocessors.nv12_input(tensors)],
    )


def label_map(shape: Shape, height: int, width: int) -> Case:
    """A label is judged by its score, as a near tie may go either way."""
    logits = noise(shape, "float32")
    tensors = Tensors([logits], (shape[0], height, width), "int64")

    def with_torch(torch: Any, x: Any, out: Any) -> None:  # max is several times as fast as argmax.
        scores = torch.nn.functional.interpolate(x, (height, width), mode="bilinear")
        torch.max(scores, 1, out=(torch.empty(out.shape), out))

    def scores_of(labels: Array) -> Array:
        return references.scores_of_labels(logits, labels)

    def best_scores() -> list[Array]:
        planes = (references.bilinear(logits[:, label], height, width) for label in range(shape[1]))
        return [references.greatest(planes)]

    graph = onnx_resize("scores", "x0", (*shape[:2], height, width), "linear", "half_pixel")
    contenders = [
        _ours(tensors, "label_map", size=(height, width)),
        *all_runtimes(tensors, graph + "y = ArgMax<axis = 1, keepdims = 0>(scores)", with_torch),
        *tvm_schedules.label_map(tensors),
        *halide_schedules.label_map(tensors),
    ]
    description = f"float32 {list(shape)}, bilinear to [{height}, {width}], argmax over channels"
    return _case(description, tensors, Reference(best_scores, NEAR_TIE), _judged_by(scores_of, contenders))


def masks(shape: Shape, height: int, width: int) -> Case:
    logits = aligned_copy(noise(shape, "float32") * 8 - 4)[None]
    tensors = Tensors([logits], (1, shape[0], height, width), "bool")

    def with_torch(torch: Any, x: Any, out: Any) -> None:
        torch.gt(torch.nn.functional.interpolate(x.sigmoid(), (height, width), mode="bilinear"), 0.5, out=out)

    @cache
    def sure() -> tuple[Array, Array]:
        """The pixels that are surely in their mask, and those that are not surely outside."""
        chances = (references.bilinear(1 / (1 + np.exp(-plane.astype(float))), height, width) for plane in logits[0])
        inside, maybe = zip(*((each > 0.5 + NEAR_TIE, each > 0.5 - NEAR_TIE) for each in chances), strict=True)
        return np.stack(inside), np.stack(maybe)

    def mistakes(found: Array) -> Array:
        inside, maybe = sure()
        return np.where(found.reshape(inside.shape), ~maybe, inside).mean(axis=2, dtype=np.float32)

    graph = "chances = Sigmoid(x0) " + onnx_resize("large", "chances", tensors.output_shape, "linear", "half_pixel")
    graph += "half = Constant<value = float {0.5}>() y = Greater(large, half)"
    contenders = [
        _ours(Tensors([logits[0]], tensors.output_shape[1:], "bool"), "masks", size=(height, width)),
        *all_runtimes(tensors, graph, with_torch),
    ]
    description = f"float32 {list(shape)}, sigmoid, bilinear to [{height}, {width}], threshold"
    reference = Reference(lambda: [np.zeros((shape[0], height), np.float32)])
    return _case(description, tensors, reference, _judged_by(mistakes, contenders))


def decoder_step(shape: Shape, skip_channels: int, out_channels: int) -> Case:
    batch, channels, height, width = shape
    deep, skip = noise(shape, "float32"), noise((batch, skip_channels, 2 * height, 2 * width), "float32")
    weights = noise((out_channels, channels + skip_channels, 3, 3), "float32")
    weights[...] = (weights - 0.5) / np.sqrt(weights[0].size)
    tensors = Tensors([deep, skip, weights], (batch, out_channels, 2 * height, 2 * width), "float32")

    def with_torch() -> Runner:
        import torch

        torch.set_num_threads(thread_count())
        layers, (x, lateral, filters) = torch.nn.functional, map(torch.from_numpy, tensors.inputs)

        def run() -> Any:
            joined = torch.cat([layers.interpolate(x, scale_factor=2), lateral], 1)
            return layers.conv2d(joined, filters, padding=1).relu_()

        return Runner(run, lambda: [run().numpy()])

    return _case(
        f"float32 {list(shape)}, nearest 2x, {skip_channels} channels more, 3x3 convolution to {out_channels}, relu",
        tensors,
        Reference(lambda: [references.decoder_step(deep, skip, weights)], 1e-5),
        [_ours(tensors, "decoder_step"), Contender("torch", "library", with_torch)],
    )


def _case(description: str, tensors: Tensors, reference: Reference, contenders: Sequence[Contender]) -> Case:
    return Case(description, reference, [*contenders, *floors([(tensors.inputs, tensors.new_output())])])


def _ours(tensors: Tensors, name: str, **sizes: Any) -> Contender:
    """The sizes are bound before tracing, so they are constants as the functions' defaults are."""

    def prepare() -> Runner:
        import aliquot as aq
        from examples import pipelines

        output = tensors.new_output()
        function = aq.jit(partial(getattr(pipelines, name), **sizes))
        return Runner(partial(function, *tensors.inputs, out=output), lambda: [output])

    return Contender(OURS, "ours", prepare)


def _judged_by(judge: Callable[[Array], Array], contenders: Sequence[Contender]) -> list[Contender]:
    def prepare(contender: Contender) -> Runner:
        runner = contender.prepare()
        return Runner(runner.run, lambda: [judge(output) for output in runner.outputs()])

    return [replace(contender, prepare=partial(prepare, contender)) for contender in contenders]
