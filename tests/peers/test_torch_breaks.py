"""Under plain `torch.compile`, what is no operator runs eagerly between two graphs. torch reads none of its code."""

import functools
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import onnx
import pytest
import torch
import transformers
from support.processors import QUICK, ours
from support.transforms import assert_same, noise
from torch.fx.experimental.proxy_tensor import make_fx
from torchvision import transforms, tv_tensors
from torchvision.transforms import v2

import aliquot as aq
from aliquot import te
from aliquot.compat import cv2, pillow
from aliquot.compat.torch import affine_grid, grid_sample, roi_align

pytestmark = pytest.mark.filterwarnings("ignore")

X = torch.rand(1, 3, 12, 14, generator=torch.Generator().manual_seed(0))
SHIFT, IMAGE = np.array([[1, 0, 2.0], [0, 1, 1], [0, 0, 1]]), noise(12, 14)
PROCESSOR = ours("ViT", size=8, **QUICK)
SHRINK = functools.partial(aq.resize, size=(4, 4), method="nearest")
ROW = te.placeholder((14,), "float32", "row")
KERNEL = aq.build(te.create_prim_func([ROW, te.compute((14,), lambda i: ROW[i] * 2, "twice")]))
HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
MODEL = aq.onnx.load(onnx.parser.parse_model(HEADER + "twice (float[14] x) => (float[14] y) { y = Add(x, x) }"))
CALLS = {
    "ONNX model": lambda x: MODEL(x[0, 0, 0])[0],
    "Kernel": lambda x: KERNEL(x[0, 0, 0]),
    "Kernel of an array": lambda x: KERNEL(x[0, 0, 0].numpy()),
    "warp": lambda x: aq.warp(x[0, 0], [[1, 0, 1], [0, 1, 0]], method="nearest"),
    "warp of an array": lambda x: aq.warp(x[0, 0].numpy(), SHIFT[:2], method="nearest"),
    "batch": lambda x: aq.batch(SHRINK, x[0]),
    "ImageProcessor": lambda x: PROCESSOR((x * 99).byte())["pixel_values"],
    "affine_grid": lambda x: affine_grid(x[:, :2, 0, :3], (1, 3, 5, 5), False),
    "grid_sample": lambda x: grid_sample(x, x[..., :2] - 1.5, "nearest", align_corners=False),
    "roi_align": lambda x: roi_align(x, torch.tensor([[0, 1, 1, 8, 8.0]]), 2),
    "cv2.resize": lambda x: cv2.resize(x[0, 0].numpy(), (5, 6), interpolation=0),
    "warpAffine": lambda x: cv2.warpAffine(x[0, 0].numpy(), SHIFT[:2], (5, 6), flags=0),
    "warpPerspective": lambda x: cv2.warpPerspective(x[0, 0].numpy(), SHIFT, (5, 6), flags=0),
    "remap": lambda x: cv2.remap(x[0, 0].numpy(), x[0, 1].numpy() * 5, x[0, 2].numpy() * 5, 0),
    "pillow.resize": lambda x: pillow.resize(IMAGE, (5, 6), 0),
    "reduce": lambda x: pillow.reduce(IMAGE, 2),
    "rotate": lambda x: pillow.rotate(IMAGE, 10),
    "transform": lambda x: pillow.transform(IMAGE, (5, 6), 1, (1, 2, 9, 8)),
    "thumbnail": lambda x: pillow.thumbnail(image := IMAGE.copy(), (6, 6), 0) or image,
}


def compiled(function, **options):
    torch._dynamo.reset()
    return torch.compile(function, backend="eager", **options)


@pytest.mark.parametrize("name", CALLS)
def test_a_call_runs_eagerly(name):
    def function(x):
        return CALLS[name](x + 1), x * 2

    fast, read = compiled(function), torch._dynamo.convert_frame.input_codes

    for x in X, X / 2:
        assert_same(fast(x), function(x))
    files = [code().co_filename for code in read.seen if code()]
    assert __file__ in files and not [file for file in files if file.startswith(aq.__path__[0])]


def test_a_full_graph_refuses_it():
    with pytest.raises(torch._dynamo.exc.Unsupported, match=r"is no operator.*call it outside"):
        compiled(CALLS["warp"], fullgraph=True)(X)


@pytest.mark.parametrize("name", ["ViTImageProcessor", "ViTImageProcessorPil"])
def test_an_accelerated_processor(name):
    original = getattr(transformers, name)(size=8)
    fast = aq.accelerate(original)

    actual = compiled(lambda x: fast(IMAGE, return_tensors="pt").pixel_values + x)(X[..., :8, :8])

    assert_same(actual, original(IMAGE, return_tensors="pt").pixel_values + X[..., :8, :8])


@pytest.mark.parametrize("library", [transforms, v2], ids=["v1", "v2"])
def test_an_accelerated_transform_reads_a_file(library, tmp_path):
    IMAGE.save(path := str(tmp_path / "image.png"))
    original = library.Compose([library.CenterCrop(8), library.PILToTensor()])
    fast = aq.accelerate(original)

    assert_same(compiled(lambda x: fast(path) + x)(X[..., :8, :8]), original(IMAGE) + X[..., :8, :8])


@pytest.mark.parametrize("record", [compiled, lambda step: torch.jit.trace(step, X)], ids=["compile", "trace"])
def test_an_accelerated_transform_reads_the_file_of_a_sample(record, tmp_path):
    IMAGE.save(path := tmp_path / "image.png")
    original = v2.Compose([v2.Resize((8, 8)), v2.PILToTensor()])
    fast = aq.accelerate(original)

    def function(x):
        return fast(path, 3)[0] + fast({"image": path.read_bytes(), "label": 3})["image"].float() + x.sum()

    assert_same(record(function)(X), original(IMAGE) * 2.0 + X.sum())


@pytest.mark.parametrize("name", ["transform", "beside a file", "processor"])
def test_a_recorded_tensor_is_no_constant_of_what_is_accelerated(name, tmp_path):
    IMAGE.save(path := tmp_path / "image.png")
    fast = aq.accelerate(v2.Compose([v2.Resize((8, 8))]))
    processor = aq.accelerate(transformers.ViTImageProcessor(size=8))
    function = {
        "transform": lambda x: fast(x),
        "beside a file": lambda x: fast(path, tv_tensors.Image(x))[1] + 0,
        "processor": lambda x: processor(x, return_tensors="pt").pixel_values,
    }[name]
    image = (X[0] * 255).byte()

    # make_fx takes no subclass of tensor.
    graph = torch.jit.trace(function, image) if name == "beside a file" else make_fx(function)(image)

    assert torch.equal(graph(image // 2), function(image // 2))


def test_a_users_wrapper_still_pickles():
    wrapper = functools.wraps(pillow.reduce)(lambda image: pillow.reduce(image, 2))
    assert_same(pickle.loads(cloudpickle.dumps(wrapper))(IMAGE), IMAGE.reduce(2))


@pytest.mark.slow
@pytest.mark.parametrize("first", ["aq.warp", "None"], ids=["loaded before torch", "loaded in the compiled code"])
def test_a_new_process(first):
    program = f"""
import aliquot as aq
{first}
import torch
x = torch.rand(5, 6)
moved = torch.compile(lambda x: aq.warp(x + 1, [[1, 0, 1], [0, 1, 0]], method="nearest") * 2, backend="eager")(x)
assert torch.equal(moved[:, 1:], (x[:, :-1] + 1) * 2)
assert not [code for code in torch._dynamo.convert_frame.input_codes.seen if code() and code().co_name == "warp"]
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
