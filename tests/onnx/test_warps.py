"""GridSample, AffineGrid and RoiAlign against onnxruntime, with sizes that only a call gives."""

import itertools

import numpy as np
import pytest
from support.onnx_models import in_onnxruntime, interpreted, one_node, parsed
from support.suites import quick_every

import aliquot as aq

SAMPLINGS = list(itertools.product(["linear", "nearest", "cubic"], ["zeros", "border", "reflection"], [0, 1]))


def assert_as_onnxruntime(model, *arrays, run=interpreted):
    for actual, expected in zip(run(aq.onnx.load(model), *arrays), in_onnxruntime(model, *arrays), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5, strict=True)


@pytest.mark.parametrize(("mode", "padding", "aligned"), quick_every(5, SAMPLINGS))
def test_grid_sample(mode, padding, aligned):
    rng = np.random.default_rng(0)
    for sides in [(5, 7)] if mode == "cubic" else [(5, 7), (3, 4, 5)]:
        x = rng.random((2, 3, *sides), np.float32)
        grid = np.float32(rng.uniform(-1.6, 1.6, (2, *sides[::-1], len(sides))))
        attributes = {"mode": mode, "padding_mode": padding, "align_corners": aligned}
        assert_as_onnxruntime(
            one_node("GridSample", {"x": x, "grid": grid}, opset=20, symbolic=[2], **attributes), x, grid
        )


@pytest.mark.parametrize(
    ("opset", "mode", "ratio"), quick_every(2, [(16, "avg", 0), (10, "avg", 2), (16, "max", 2), (16, "max", 0)])
)
def test_roi_align(opset, mode, ratio):
    rng = np.random.default_rng(1)
    rois = np.float32(np.sort(rng.uniform(-9, 30, (7, 2, 2)), 1).reshape(7, 4))
    inputs = {"x": rng.random((2, 3, 9, 11), np.float32) - 0.7, "rois": rois, "images": rng.integers(2, size=7)}
    attributes = {"mode": mode, "sampling_ratio": ratio, "output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    assert_as_onnxruntime(one_node("RoiAlign", inputs, opset=opset, symbolic=[0, 3], **attributes), *inputs.values())


def test_a_spatial_transformer_is_one_kernel():
    text = """g (float[n, 2, h, w] x, float[n, 2, 3] theta) => (float[n, 2, h, w] y) {
        size = Shape(x)  grid = AffineGrid(theta, size)  y = GridSample(x, grid) }"""
    rng = np.random.default_rng(2)
    x, theta = rng.random((2, 2, 9, 12), np.float32), np.float32(rng.uniform(-1, 1, (2, 2, 3)))
    assert_as_onnxruntime(parsed(text, 20), x, theta, run=lambda model, *arrays: model(*arrays))


def test_a_box_in_no_image_and_a_grid_of_another_shape_are_refused():
    inputs = {"x": np.ones((2, 1, 3, 3), np.float32), "rois": np.ones((1, 4), np.float32), "images": np.array([2])}
    with pytest.raises(aq.AliquotError, match="values in images"):
        interpreted(aq.onnx.load(one_node("RoiAlign", inputs)), *inputs.values())
    with pytest.raises(aq.AliquotError, match="grid: got the shape"):
        aq.onnx.load(one_node("GridSample", {"x": inputs["x"], "grid": inputs["x"]}))
