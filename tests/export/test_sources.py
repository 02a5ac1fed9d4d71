"""`aliquot export`, from each kind of source."""

import json
import sys

import numpy as np
import onnx
import pytest
from support.c_programs import CProgram
from support.processors import ours
from support.tensors import assert_same, noise

import aliquot as aq
import aliquot.onnx
from aliquot.cli import main
from aliquot.codegen import abi
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Var
from aliquot.models.export import block_formulas, resized_formulas
from aliquot.models.geometry import resized_size

MODULE = """
import aliquot as aq
from support import programs

kernel = aq.build(programs.upsample_add())
make = programs.upsample_add
number = 3

@aq.jit
def blend(a, b, weight):
    return (a * weight + b)[::2].transpose(2, 0, 1)

def upright(x):
    return x.T if x.shape[0] < x.shape[1] else x + 1

def mean(x):
    return x.sum(0) / len(x)
"""
MODEL = """<ir_version: 9, opset_import: ["": 19]>
net (float[1, 2, H, W] x) => (float[1, 2, A, B] y) <float[4] scales = {1, 1, 2, 1.5}> {
    large = Resize <mode = "linear"> (x, , scales)
    y = Relu (large)
}"""
DETR = {"image_processor_type": "DetrImageProcessor"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "users_module.py").write_text(MODULE)
    yield
    sys.modules.pop("users_module", None)


def exported(tmp_path, arrays, numbers, source, *options):
    assert main(["export", source, "out/kernel", *options]) == 0
    return CProgram(tmp_path / "out", arrays, numbers)


@pytest.mark.parametrize("name", ["kernel", "make"])
def test_a_kernel_or_what_makes_one(name, tmp_path):
    x, y = noise((2, 3, 5), "int32"), noise((2, 6, 10), "int32")
    program = exported(tmp_path, 3, 3, f"users_module:{name}", "--target", "x86-64")
    assert_same(program.outputs([x, y], [y], x.shape)[0], x.repeat(2, 1).repeat(2, 2) + y)
    assert "avx" not in (tmp_path / "out" / "kernel.h").read_text()


def test_a_numpy_function(tmp_path):
    inputs = ["--input", "float32[H,W,3]", "--input", "uint8[H, W, 3]", "--input", "0.5"]
    program = exported(tmp_path, 3, 3, "users_module:blend", *inputs)
    for h, w in [(7, 33), (2, 2)]:
        a, b = noise((h, w, 3)), noise((h, w, 3), "uint8")
        expected = (a * 0.3 + b)[::2].transpose(2, 0, 1)
        assert_same(program.outputs([a, b], [expected], [h, w, 0.3])[0], expected)


def test_a_function_that_branches_on_sizes_is_traced_for_each_branch(tmp_path):
    program = exported(tmp_path, 2, 2, "users_module:upright", "--input", "int16[H,W]")
    for shape in [(5, 9), (9, 5), (6, 6)]:
        x = noise(shape, "int16")
        expected = x.T if shape[0] < shape[1] else x + 1
        assert_same(program.outputs([x], [expected], shape)[0], expected)
    assert "int16[see kernel_shape, see kernel_shape]" in (tmp_path / "out" / "kernel.h").read_text()


def test_a_size_that_the_function_pins_is_reported_and_checked(tmp_path, capsys):
    program = exported(tmp_path, 2, 2, "users_module:mean", "--input", "float32[N=4,M]")
    assert "must be 4" in capsys.readouterr().err
    x, ones = np.ones((5, 3), np.float32), np.ones(3, np.float32)
    assert_same(program.outputs([x[:4]], [ones], [4, 3])[0], ones)
    assert program.call([x, ones], [5, 3])[0] >= abi.FAILED_CHECK


@pytest.mark.slow
def test_an_onnx_model(tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), "net.onnx")
    program, model = exported(tmp_path, 2, 2, "net.onnx"), aliquot.onnx.load("net.onnx")
    for h, w in [(5, 21), (1, 1)]:
        x = noise((1, 2, h, w))
        assert_same(program.outputs([x], model(x), [h, w])[0], model(x)[0])


@pytest.mark.slow
def test_a_processor_whose_output_follows_the_image(tmp_path):
    config = {**DETR, "size": {"shortest_edge": 40, "longest_edge": 67}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    program = exported(tmp_path, 2, 2, ".")
    for h, w in [(30, 41), (200, 70), (40, 60), (9, 300)]:
        image = noise((h, w, 3), "uint8")
        expected = aq.ImageProcessor(config)(image).pixel_values[0]
        assert_same(program.outputs([image], [expected], [h, w])[0], expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("CLIP", {"size": 20, "crop_size": [25, 27], "do_pad": True, "pad_size": [26, 40]}),
        ("DPT", {"size": 20, "keep_aspect_ratio": True, "do_pad": True, "size_divisor": 16}),
    ],
)
def test_a_processor_that_pads(family, settings, tmp_path):
    config = {"image_processor_type": f"{family}ImageProcessor", "resample": 0, **settings}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    program = exported(tmp_path, 2, 2, ".")
    for h, w in [(30, 41), (200, 70), (9, 30)]:
        image = noise((h, w, 3), "uint8")
        expected = aq.ImageProcessor(config)(image).pixel_values[0]
        assert_same(program.outputs([image], [expected], [h, w])[0], expected)


@pytest.mark.slow
def test_an_exported_processor_refuses_an_image_that_passes_its_pad_size(tmp_path):
    config = {**DETR, "do_resize": False, "pad_size": 9, "do_rescale": False, "do_normalize": False}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    program, image = exported(tmp_path, 2, 2, "."), noise((10, 7, 3), "uint8")
    expected = np.pad(image[:9].transpose(2, 0, 1), [(0, 0), (0, 0), (0, 2)])
    assert_same(program.outputs([image[:9]], [expected], [9, 7])[0], expected)
    assert program.call([image, expected], [10, 7])[0] == abi.BAD_SIZE


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "settings", "refused"),
    [
        ("Qwen2VL", {"min_pixels": 1000, "max_pixels": 5000, "patch_size": 4}, (1, 201)),
        ("Qwen2VL", {"do_resize": False, "patch_size": 4}, (16, 20)),
        ("Siglip2", {"max_num_patches": 30, "patch_size": 4, "resample": 0}, None),
    ],
)
def test_a_processor_of_patches(family, settings, refused, tmp_path):
    processor = ours(family, **settings)
    processor.export("out/kernel")
    program = CProgram(tmp_path / "out", 2, 2)
    for h, w in [(32, 40), (200, 72), (8, 24)]:
        image = noise((h, w, 3), "uint8")
        inputs = processor(image)
        expected = inputs.pixel_values[inputs.pixel_attention_mask == 1] if family == "Siglip2" else inputs.pixel_values
        assert_same(program.outputs([image], [expected], [h, w])[0], expected)
    if refused:
        assert program.call([noise((*refused, 3), "uint8"), expected], refused)[0] == abi.BAD_SIZE


def test_gemma_is_one_picture_unless_it_pans_and_scans(tmp_path):
    processor, image = ours("Gemma3", size=9, resample=0), noise((20, 50, 3), "uint8")
    processor.export("out/kernel")
    expected = processor(image).pixel_values
    assert_same(CProgram(tmp_path / "out", 2, 2).outputs([image], [expected], [20, 50])[0], expected)

    scan = {f"pan_and_scan_{name}": 2 for name in ("min_crop_size", "max_num_crops", "min_ratio_to_activate")}
    with pytest.raises(aq.AliquotError, match=r"do_pan_and_scan: .*set it to False"):
        ours("Gemma3", do_pan_and_scan=True, **scan).export("out/kernel")
    with pytest.raises(aq.AliquotError, match=r"Idefics3 and SmolVLM .*from Python"):
        ours("SmolVLM").export("out/kernel")


@pytest.mark.parametrize("family", ["Qwen2VL", "Siglip2"])
def test_the_objects_grid_of_patches_is_pythons(family):
    layout, height, width = ours(family)._settings.layout, Var("H"), Var("W")
    sides = np.random.default_rng(0).integers(20, 2000, (2, 5000))
    actual = [evaluate(each, {height: sides[0], width: sides[1]}) for each in block_formulas(layout, height, width)]
    expected = [layout.plan(h, w).grid for h, w in sides.T.tolist()]
    assert_same(np.transpose(actual) * layout.patches.merge, np.array(expected))


@pytest.mark.parametrize(
    "size",
    [
        {"shortest_edge": 224},
        {"shortest_edge": 800, "longest_edge": 1333},
        {"max_height": 640, "max_width": 333},
        {"longest_edge": 1024},
        {"height": 1518, "width": 1400, "multiple": 7, "keep_aspect_ratio": 1},
    ],
)
def test_the_objects_geometry_is_pythons(size):
    height, width = Var("H"), Var("W")
    sides = np.random.default_rng(0).integers(20, 2000, (2, 20_000))
    actual = [evaluate(each, {height: sides[0], width: sides[1]}) for each in resized_formulas(size, height, width)]
    expected = [resized_size(size, h, w) for h, w in sides.T.tolist()]
    assert_same(np.transpose(actual), np.array(expected))


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["users_module:kernel", "my-name"], 2, "C identifier"),
        (["users_module:kernel", "name", "--target", "z80"], 2, "target: got 'z80'"),
        (["users_module:kernel", "name", "--input", "1"], 2, "only for a function"),
        (["users_module:nothing", "name"], 2, "has no nothing"),
        (["users_module:number", "name"], 2, "got int"),
        (["users_module:blend", "name"], 2, "--input: got 0"),
        (["users_module:blend", "name", *["--input", "uint8[H,-1]"] * 3], 2, "an array like"),
        (["users_module:blend", "name", *["--input", "uint7[H]"] * 3], 2, "got 'uint7'"),
        (["users_module:blend", "name", *["--input", "uint8[0]"] * 3], 2, "every length"),
        (["no_such_module:f", "name"], 1, "cannot be imported"),
        (["missing.onnx", "name"], 1, "missing.onnx"),
        (["users_module.py", "name"], 1, "cannot be read as JSON"),
        (["tiles.json", "name"], 2, "LLaVA-NeXT makes several pictures"),
    ],
)
def test_mistakes_get_one_line(arguments, status, complaint, tmp_path, capsys):
    (tmp_path / "tiles.json").write_text(json.dumps({"image_processor_type": "LlavaNextImageProcessor"}))
    assert main(["export", *arguments]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line and not list(tmp_path.glob("name.*"))
