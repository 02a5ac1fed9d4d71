"""Whole jobs: from a photo or its JPEG to a model's tensors, beside the object that `accelerate` was given.

Each job has two sizes of photo. The last is held out: it runs only with --held-out.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bench.data import photo
from bench.model import NO_TARGET, OURS, Array, Case, Contender, Reference, Runner, Trial, Workload, thread_count

FUSED, DECODED = "Fused processors", "Fused processors, from JPEG"
OTHERS, TIMM = "Other processors, Pillow backend", "timm, from JPEG"
"""Each of OTHERS need only be no slower, but their median should be 2.5x."""

Size = tuple[int, int]
"""Width and height."""

TWO_MEGAPIXELS: Sequence[Size] = ((1920, 1080), (1200, 1600))
IMAGENET: Sequence[Size] = ((500, 375), (333, 500))
CAMERA: Sequence[Size] = ((4032, 3024), (3000, 4000))

FAMILIES: dict[str, dict[str, Any]] = {
    "ViT": {},
    "CLIP": {},
    "Siglip2": {},
    "Qwen2VL": {},
    "LlavaNext": {"size": {"shortest_edge": 336}, "crop_size": {"height": 336, "width": 336}},
    "Gemma3": {"size": {"height": 896, "width": 896}},
    "Idefics3": {},
    "Sam": {},
    "Segformer": {},
    "DPT": {},
    "RTDetr": {},
}
"""With the sizes of the published models, where the class has other defaults."""
LARGE_OUTPUTS = ("Qwen2VL", "Sam")
FROM_JPEG = ("CLIP", "Qwen2VL")
UNFUSED = ("Donut", "EfficientNet", "Flava", "GLPN", "Llava", "Mask2Former", "MobileViT", "Pixtral", "Vilt")
"""A sample of the classes that keep their own logic."""


def trials(names: Sequence[str] | None, *, held_out: bool) -> list[Trial]:
    """`names` are those of families, such as `CLIP`, or `timm`, or the first words of kinds in lower case."""

    def job(name: str, kind: str, target: float, sizes: Sequence[Size], *arguments: object) -> list[Trial]:
        workload = Workload(name, kind, target, timm_case if kind == TIMM else processor_case, ())
        is_chosen = names is None or {name.split()[0], kind.split()[0].lower()} & {*names}
        return [Trial(workload, (sizes[held_out], *arguments))] if is_chosen else []

    jobs = [
        *(job(name, FUSED, 3 if name in LARGE_OUTPUTS else 4, TWO_MEGAPIXELS, name, "", False) for name in FAMILIES),
        *(job(f"{name} from JPEG", DECODED, NO_TARGET, TWO_MEGAPIXELS, name, "", True) for name in FROM_JPEG),
        *(job(name, OTHERS, 1, TWO_MEGAPIXELS, name, "Pil", False) for name in UNFUSED),
        *(job("timm evaluation", TIMM, 2.5, sizes, False) for sizes in (IMAGENET, TWO_MEGAPIXELS, CAMERA)),
        *(job("timm beside v2", TIMM, NO_TARGET, sizes, False, True) for sizes in (IMAGENET, TWO_MEGAPIXELS)),
        job("timm training", TIMM, NO_TARGET, IMAGENET, True),
    ]
    return [trial for each in jobs for trial in each]


def processor_case(size: Size, family: str, backend: str, from_jpeg: bool) -> Case:
    def prepare(is_ours: bool) -> Runner:
        import transformers

        processor = getattr(transformers, f"{family}ImageProcessor{backend}")(**FAMILIES.get(family, {}))
        call, data = partial(_for_one_side(processor, is_ours), return_tensors="pt"), _jpeg(size)
        image = None if from_jpeg else _decoded(data)

        def run() -> Any:
            return call(image or (data if is_ours else _decoded(data)))

        return Runner(run, lambda: [tensor.numpy() for _, tensor in sorted(run().items())])

    return _case("{}x{} {}".format(*size, "JPEG" if from_jpeg else "Pillow image"), prepare, "transformers")


def timm_case(size: Size, is_training: bool, beside_v2: bool = False) -> Case:
    """ResNet-50's transform, after Pillow. `beside_v2` is torchvision's own decoder and v2, whose pixels differ."""

    def prepare(is_ours: bool) -> Runner:
        from timm.data import create_transform

        original = create_transform(224, is_training, interpolation="bicubic", crop_pct=0.95, color_jitter=None)
        transform, data = _for_one_side(original, is_ours), _jpeg(size)
        if is_ours and is_training:  # A random crop would otherwise meet a new variant while it is timed.
            from aliquot import warm_up

            warm_up(transform, _decoded(data))
        return _seeded(lambda: transform(data if is_ours else _decoded(data)))

    def tensors() -> Runner:
        import torch
        from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
        from torchvision.io import decode_jpeg
        from torchvision.transforms import v2

        torch.set_num_threads(thread_count())
        resize = v2.Resize(235, v2.InterpolationMode.BICUBIC)
        steps = [resize, v2.CenterCrop(224), v2.ToDtype(torch.float32, scale=True)]
        transform = v2.Compose([*steps, v2.Normalize(IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)])
        data = torch.frombuffer(bytearray(_jpeg(size)), dtype=torch.uint8)
        return _seeded(lambda: transform(decode_jpeg(data)))

    case = _case("{}x{} JPEG".format(*size), prepare, "Pillow and torchvision")
    if beside_v2:
        return replace(case, contenders=[case.contenders[0], Contender("torchvision v2", "library", tensors)])
    return case


def _case(description: str, prepare: Callable[[bool], Runner], peer: str) -> Case:
    contenders = [Contender(OURS, "ours", partial(prepare, True)), Contender(peer, "library", partial(prepare, False))]
    return Case(description, Reference(lambda: prepare(False).outputs()), contenders)


def _for_one_side(original: Any, is_ours: bool) -> Any:
    import torch

    import aliquot as aq

    torch.set_num_threads(thread_count())
    return aq.accelerate(original) if is_ours else original


def _seeded(run: Callable[[], Any]) -> Runner:
    def outputs() -> list[Array]:
        import random

        import torch

        random.seed(0)
        torch.manual_seed(0)
        return [run().numpy()]

    return Runner(run, outputs)


def _jpeg(size: Size) -> bytes:
    from PIL import Image

    Image.fromarray(photo(*size)).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def _decoded(data: bytes) -> Any:
    """Pillow's best case: a JPEG of colour needs no `convert`, which would copy it."""
    from PIL import Image

    image = Image.open(io.BytesIO(data))
    image.load()
    return image
