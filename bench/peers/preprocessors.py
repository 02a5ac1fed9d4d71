"""Model inputs from image libraries: a resize, then the quickest ways found to normalise and transpose its result."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from bench.model import Array, Contender, Runner, aligned_zeros, thread_count
from bench.peers.resizers import rayon_pool
from bench.peers.runtimes import Tensors
from bench.references import GREY, MEAN, STD, letterbox_geometry

_GAIN, _OFFSET = (1 / (255 * STD))[:, None, None], (MEAN / STD)[:, None, None]


def vit_input(tensors: Tensors) -> list[Contender]:
    (image,), (_, height, width) = tensors.inputs, tensors.output_shape

    def fast_image_resize(output: Array) -> Callable[[], object]:
        import cykooz_resizer as fir

        algorithm = fir.ResizeAlg.convolution(fir.FilterType.bilinear)
        options = fir.ResizeOptions(algorithm, use_alpha=False, thread_pool=rayon_pool())
        source = fir.ImageData(image.shape[1], image.shape[0], fir.PixelType.U8x3, image.tobytes())
        small, resize = fir.ImageData(width, height, fir.PixelType.U8x3), fir.Resizer().resize

        def run() -> None:
            resize(source, small, options)
            _normalise(np.frombuffer(small.get_buffer(), np.uint8).reshape(height, width, 3), output)

        return run

    def pillow(output: Array) -> Callable[[], object]:
        source = Image.fromarray(image)
        return lambda: _normalise(np.asarray(source.resize((width, height), Image.Resampling.BILINEAR)), output)

    def torch(output: Array) -> Callable[[], object]:
        import torch

        torch.set_num_threads(thread_count())
        source = torch.from_numpy(image)[None].permute(0, 3, 1, 2)
        result, gain, offset = map(torch.from_numpy, (output, _GAIN, _OFFSET))
        resize = partial(torch.nn.functional.interpolate, source, (height, width), mode="bilinear", antialias=True)
        return lambda: result.copy_(resize()[0]).mul_(gain).sub_(offset)

    ways = {"fast_image_resize + NumPy": fast_image_resize, "torch": torch, "Pillow + NumPy": pillow}
    return [_contender(name, tensors, way) for name, way in ways.items()]


def letterbox(tensors: Tensors) -> list[Contender]:
    (frame,), side = tensors.inputs, tensors.output_shape[-1]
    top, left, height, width = letterbox_geometry(frame, side)

    def with_numpy(output: Array) -> Callable[[], object]:
        cv2, small = _opencv(), aligned_zeros((height, width, 3), np.uint8)
        inner = output[:, top : top + height, left : left + width]

        def run() -> None:
            cv2.resize(frame, (width, height), small)
            output[:, :top] = output[:, top + height :] = GREY / 255
            output[:, :, :left] = output[:, :, left + width :] = GREY / 255
            np.multiply(small.transpose(2, 0, 1)[::-1], np.float32(1 / 255), out=inner)

        return run

    def with_dnn(output: Array) -> Callable[[], object]:
        cv2 = _opencv()
        settings = cv2.dnn.Image2BlobParams(scalefactor=(1 / 255,) * 3, size=(side, side), swapRB=True)
        borders = top, side - height - top, left, side - width - left

        def run() -> None:
            square = cv2.copyMakeBorder(cv2.resize(frame, (width, height)), *borders, 0, value=(GREY,) * 3)
            cv2.dnn.blobFromImageWithParams(square, output[None], settings)

        return run

    return [_contender("OpenCV + NumPy", tensors, with_numpy), _contender("cv2.dnn", tensors, with_dnn)]


def nv12_input(tensors: Tensors) -> list[Contender]:
    (frame,), (_, height, width) = tensors.inputs, tensors.output_shape

    def prepare(output: Array, *, use_dnn: bool) -> Callable[[], object]:
        cv2 = _opencv()
        large = aligned_zeros((frame.shape[0] * 2 // 3, frame.shape[1], 3), np.uint8)
        small = aligned_zeros((height, width, 3), np.uint8)
        settings = cv2.dnn.Image2BlobParams(_GAIN.ravel().tolist(), (width, height), (255 * MEAN).tolist())

        def run() -> None:
            cv2.resize(cv2.cvtColor(frame, cv2.COLOR_YUV2RGB_NV12, large), (width, height), small)
            if use_dnn:
                cv2.dnn.blobFromImageWithParams(small, output[None], settings)
            else:
                _normalise(small, output)

        return run

    ways = {"OpenCV + NumPy": False, "cv2.dnn": True}
    return [_contender(name, tensors, partial(prepare, use_dnn=use_dnn)) for name, use_dnn in ways.items()]


def _normalise(image: Array, output: Array) -> None:
    np.copyto(output, image.transpose(2, 0, 1))
    output *= _GAIN
    output -= _OFFSET


def _opencv() -> Any:
    import cv2

    cv2.setNumThreads(thread_count())
    return cv2


def _contender(name: str, tensors: Tensors, bind: Callable[[Array], Callable[[], object]]) -> Contender:
    """`bind(output)` prepares all it can, and gives the call that fills `output`."""

    def prepare() -> Runner:
        output = tensors.new_output()
        return Runner(bind(output), lambda: [output])

    return Contender(name, "library", prepare)
