"""Aliquot works with the lowest version of each dependency. `make test-floors` installs those, and runs this."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
import tifffile
from packaging.requirements import Requirement
from PIL import Image, ImageSequence
from support.docs import ROOT, check_examples
from support.processors import QUICK, assert_same_inputs, noise, ours

import aliquot as aq
from aliquot.cli import main

PIXELS = noise(12, 20, 3) // 128 * 200
DOUBLED = ["--width", "40", "--method", "nearest"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def doubled(pixels):
    return pixels.repeat(2, 0).repeat(2, 1)


def test_the_floors_are_what_is_installed():
    pins = subprocess.check_output([sys.executable, ROOT / ".ci/floors.py", "onnx", "hub"], text=True).split()
    assert pins and [pin for pin in map(Requirement, pins) if version(pin.name) not in pin.specifier] == []


def test_the_readme():
    check_examples(ROOT / "README.md")
    Image.new("RGB", (800, 600), "white").save("photo.jpg")
    command = "aliquot resize photo.jpg small.png --width 640 --method lanczos"
    assert command in (ROOT / "README.md").read_text(encoding="utf-8")
    subprocess.run([Path(sys.executable).with_name("aliquot"), *command.split()[1:]], check=True)
    np.testing.assert_array_equal(Image.open("small.png"), np.full((480, 640, 3), 255))


def test_the_command_on_a_folder_of_each_lossless_format():
    Path("in").mkdir()
    frames = [PIXELS, PIXELS[::-1]]
    first, second = map(Image.fromarray, frames)
    for name in "bmp", "ppm":
        first.save(f"in/still.{name}")
    for name in "gif", "png", "tif", "webp":
        first.save(f"in/frames.{name}", save_all=True, append_images=[second], duration=50, lossless=True)
    assert main(["resize", "in", "out", *DOUBLED]) == 0
    for path in Path("in").iterdir():
        results = [frame.convert("RGB") for frame in ImageSequence.Iterator(Image.open(f"out/{path.name}"))]
        np.testing.assert_array_equal(results, list(map(doubled, frames if path.stem == "frames" else frames[:1])))


def test_16_bit_colour_through_each_format_that_holds_it():
    pixels = PIXELS * np.uint16(301)
    tifffile.imwrite("a.tif", pixels, compression="lzw")
    for source, destination in ("a.tif", "b.png"), ("b.png", "c.ppm"), ("c.ppm", "d.tif"):
        assert main(["resize", source, destination, *DOUBLED]) == 0
    np.testing.assert_array_equal(tifffile.imread("d.tif"), doubled(pixels))


def test_a_processor_reads_a_file():
    Image.fromarray(PIXELS).save("in.png")
    processor = ours("ViT", size=12, **QUICK)
    assert_same_inputs(processor("in.png"), processor(PIXELS))


def test_an_onnx_model():
    text = '<ir_version: 8, opset_import: ["": 18]> relu (float[N] x) => (float[N] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), "relu.onnx")
    np.testing.assert_array_equal(aq.onnx.load("relu.onnx")(np.float32([-1, 2])), [[0, 2]])
