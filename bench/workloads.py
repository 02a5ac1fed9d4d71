"""The workloads, their targets, and the nearby shapes for which the targets are to hold too."""

from __future__ import annotations

from functools import partial

from aliquot.codegen.llvm_targets import resolve_target
from bench import image_cases, pipeline_cases, processor_cases, tensor_cases
from bench.model import NO_TARGET, Workload

TENSORS = "Tensor operators"
IMAGES = "RGB8 images"
MODEL_INPUTS = "Model inputs"
PROCESSORS = "Image processors"
MODEL_OUTPUTS = "Pipelines of tensors"


def _target(avx2: float, avx512: float) -> float:
    return avx512 if resolve_target().vector_bytes == 64 else avx2


WORKLOADS = [
    Workload(
        "upsample_int8",
        TENSORS,
        None,
        tensor_cases.upsample_int8,
        (1, 128, 128, 128),
        [(1, 96, 150, 150), (2, 255, 57, 75)],
    ),
    Workload(
        "fpn_merge", TENSORS, None, tensor_cases.fpn_merge, (1, 256, 64, 64), [(1, 256, 50, 76), (2, 192, 45, 61)]
    ),
    Workload(
        "bilinear_f32",
        TENSORS,
        _target(5, 8),
        tensor_cases.bilinear_f32,
        ((1, 64, 100, 152), 200, 304),
        [((1, 48, 97, 131), 231, 299), ((2, 21, 65, 65), 257, 257)],
    ),
    Workload(
        "thumbnail",
        IMAGES,
        _target(1.15, 2),
        partial(image_cases.one_photo, method="lanczos", like="pillow"),
        ((4032, 3024), (1024, 768)),
        [((3024, 4032), (768, 1024)), ((4001, 2667), (901, 601))],
    ),
    Workload(
        "upscale",
        IMAGES,
        _target(1.7, 2.2),
        partial(image_cases.one_photo, method="bicubic", like="pillow"),
        ((1280, 720), (1920, 1080)),
        [((720, 1280), (1080, 1920)), ((1001, 667), (2047, 1365))],
    ),
    Workload(
        "opencv_linear",
        IMAGES,
        _target(2.5, 3.5),
        partial(image_cases.one_photo, method="bilinear", like="opencv"),
        ((1920, 1080), (1280, 720)),
        [((1080, 1920), (720, 1280)), ((2001, 1333), (1199, 799))],
    ),
    Workload(
        "mixed_sizes",
        IMAGES,
        _target(1.4, 2),
        image_cases.mixed_sizes,
        (200, 256, 900, (224, 224)),
        [(200, 150, 500, (192, 192)), (100, 400, 1300, (299, 299))],
    ),
    Workload(
        "mitchell",
        IMAGES,
        1.0,
        image_cases.mitchell,
        ((2560, 1440), (1024, 576)),
        [((1280, 720), (1920, 1080)), ((3001, 2003), (641, 427))],
    ),
    Workload(
        "vit_input",
        MODEL_INPUTS,
        _target(1.15, 2),
        pipeline_cases.vit_input,
        ((1920, 1080), (224, 224)),
        [((1280, 960), (224, 224)), ((1333, 2001), (384, 384))],
    ),
    Workload(
        "letterbox",
        MODEL_INPUTS,
        3.5,
        pipeline_cases.letterbox,
        ((1280, 960), 608),
        [((1920, 1080), 640), ((1001, 1333), 640)],
    ),
    Workload(
        "nv12_input",
        MODEL_INPUTS,
        2.0,
        pipeline_cases.nv12_input,
        ((1920, 1080), (640, 360)),
        [((1920, 1080), (224, 224)), ((1280, 720), (640, 640))],
    ),
    Workload(
        "vit_processor",
        PROCESSORS,
        10.0,
        processor_cases.vit_processor,
        ((1920, 1080), 224),
        [((1080, 1920), 384), ((640, 480), 224)],
    ),
    Workload(
        "clip_batch",
        PROCESSORS,
        NO_TARGET,
        processor_cases.clip_batch,
        (64, 256, 900, 224),
        [(16, 900, 2000, 336), (128, 150, 400, 224)],
    ),
    Workload(
        "label_map",
        MODEL_OUTPUTS,
        _target(20, 30),
        pipeline_cases.label_map,
        ((1, 21, 65, 65), 513, 513),
        [((1, 19, 64, 128), 512, 1024), ((2, 27, 47, 63), 375, 500)],
    ),
    Workload(
        "label_map_150",
        MODEL_OUTPUTS,
        NO_TARGET,
        pipeline_cases.label_map,
        ((1, 150, 128, 128), 1024, 1024),
        [((1, 171, 80, 120), 640, 960), ((1, 133, 100, 75), 799, 601)],
    ),
    Workload(
        "masks",
        MODEL_OUTPUTS,
        15.0,
        pipeline_cases.masks,
        ((100, 160, 160), 640, 640),
        [((37, 120, 160), 480, 640), ((64, 138, 138), 550, 550)],
    ),
    Workload(
        "decoder_step",
        MODEL_OUTPUTS,
        NO_TARGET,
        pipeline_cases.decoder_step,
        ((1, 64, 64, 64), 32, 32),
        [((1, 128, 32, 32), 64, 64), ((1, 32, 90, 121), 16, 16)],
    ),
]
