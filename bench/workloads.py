"""The workloads, their targets, and the nearby shapes for which the targets are to hold too."""

from __future__ import annotations

from functools import partial

from bench import image_cases, tensor_cases
from bench.model import Workload

TENSORS = "Tensor operators"
IMAGES = "RGB8 images"

WORKLOADS = [
    Workload(
        "upsample_int8",
        TENSORS,
        None,
        tensor_cases.upsample_int8,
        (1, 128, 128, 128),
        [(1, 96, 150, 150), (2, 255, 57, 75)],
    ),
    Workload("fpn_merge", TENSORS, 1.6, tensor_cases.fpn_merge, (1, 256, 64, 64), [(1, 256, 50, 76), (2, 192, 45, 61)]),
    Workload(
        "bilinear_f32",
        TENSORS,
        2.5,
        tensor_cases.bilinear_f32,
        ((1, 64, 100, 152), 200, 304),
        [((1, 48, 97, 131), 231, 299), ((2, 21, 65, 65), 257, 257)],
    ),
    Workload(
        "thumbnail",
        IMAGES,
        1.4,
        partial(image_cases.one_photo, method="lanczos", like="pillow"),
        ((4032, 3024), (1024, 768)),
        [((3024, 4032), (768, 1024)), ((4001, 2667), (901, 601))],
    ),
    Workload(
        "upscale",
        IMAGES,
        1.5,
        partial(image_cases.one_photo, method="bicubic", like="pillow"),
        ((1280, 720), (1920, 1080)),
        [((720, 1280), (1080, 1920)), ((1001, 667), (2047, 1365))],
    ),
    Workload(
        "opencv_linear",
        IMAGES,
        2.5,
        partial(image_cases.one_photo, method="bilinear", like="opencv"),
        ((1920, 1080), (1280, 720)),
        [((1080, 1920), (720, 1280)), ((2001, 1333), (1199, 799))],
    ),
    Workload(
        "mixed_sizes",
        IMAGES,
        1.3,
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
]
