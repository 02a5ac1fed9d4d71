"""Networks as torch exports them, against onnxruntime."""

import io
import warnings

import numpy as np
import onnx
import pytest
import torch
from support.onnx_models import in_onnxruntime, interpreted
from torch import nn
from torch.nn import functional

import aliquot as aq


def block(inputs, outputs):
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())


class UNet(nn.Module):
    """Goes up once by interpolating and once by a transposed convolution, and pads to fit odd sizes."""

    def __init__(self):
        super().__init__()
        self.top, self.middle, self.bottom = block(3, 4), block(4, 6), block(6, 8)
        self.join, self.up, self.head = block(14, 6), nn.ConvTranspose2d(6, 4, 2, stride=2), nn.Conv2d(8, 2, 1)

    def forward(self, x):
        top = self.top(x)
        middle = self.middle(functional.max_pool2d(top, 2))
        bottom = self.bottom(functional.max_pool2d(middle, 2))
        x = functional.interpolate(bottom, scale_factor=2, mode="bilinear", align_corners=True)
        x = self.up(self.join(self.beside(middle, x)))
        return torch.sigmoid(self.head(self.beside(top, x)))

    @staticmethod
    def beside(skip, x):
        rows, columns = skip.shape[2] - x.shape[2], skip.shape[3] - x.shape[3]
        return torch.cat(
            [skip, functional.pad(x, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])], 1
        )


class FpnNeck(nn.Module):
    def __init__(self):
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv2d(channels, 4, 1) for channels in (3, 5, 7))
        self.smooth = nn.Conv2d(4, 4, 3, padding=1)

    def forward(self, c3, c4, c5):
        p3, p4, p5 = (lateral(level) for lateral, level in zip(self.laterals, (c3, c4, c5), strict=True))
        p4 = p4 + functional.interpolate(p5, size=p4.shape[-2:], mode="nearest")
        p3 = p3 + functional.interpolate(p4, size=p3.shape[-2:], mode="nearest")
        return self.smooth(p3), p4, p5, functional.max_pool2d(p5, 1, 2)


class SegmentationHead(nn.Module):
    """As DeepLab's: a dilated branch and a pooled one, then scores at the image's size, and their labels."""

    def __init__(self):
        super().__init__()
        self.dilated, self.classes = nn.Conv2d(4, 4, 3, padding=2, dilation=2, groups=2), nn.Conv2d(8, 5, 1)

    def forward(self, features, image):
        pooled = functional.interpolate(
            functional.adaptive_avg_pool2d(features, 1), features.shape[2:], mode="bilinear"
        )
        scores = self.classes(torch.cat([functional.relu(self.dilated(features)), pooled], 1))
        scores = functional.interpolate(scores, size=image.shape[2:], mode="bilinear", align_corners=False)
        return scores.softmax(1), scores.argmax(1)


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def noise(shapes):
    generator = np.random.default_rng(5)
    return [generator.standard_normal(shape, np.float32) for shape in shapes]


def exported(make, shapes, opset=17, symbolic=True):
    torch.manual_seed(5)
    names = [f"x{position}" for position in range(len(shapes))]
    axes = {name: {0: "batch", 2: f"{name}_h", 3: f"{name}_w"} for name in names if symbolic}
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        example = tuple(map(torch.from_numpy, noise(shapes)))
        torch.onnx.export(
            make().eval(), example, file, input_names=names, dynamic_axes=axes, opset_version=opset, dynamo=False
        )
    return onnx.load_model_from_string(file.getvalue())


def assert_agrees(outputs, proto, arrays):
    for actual, expected in zip(outputs, in_onnxruntime(proto, *arrays), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5, strict=True)


NETWORKS = {
    "unet": (UNet, [[(1, 3, 16, 24)], [(2, 3, 21, 39)]]),
    "fpn": (FpnNeck, [[(1, 3, 16, 24), (1, 5, 8, 12), (1, 7, 4, 6)], [(2, 3, 13, 37), (2, 5, 7, 19), (2, 7, 4, 10)]]),
    "head": (SegmentationHead, [[(1, 4, 5, 6), (1, 3, 20, 24)], [(2, 4, 7, 9), (2, 3, 25, 35)]]),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_with_symbolic_sizes_agrees_with_onnxruntime(name):
    make, calls = NETWORKS[name]
    proto = exported(make, calls[0])
    model = aq.onnx.load(proto)
    for arrays in map(noise, calls):
        assert_agrees(model(*arrays), proto, arrays)
        assert model.kernel(*arrays) is model.kernel()


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_with_fixed_sizes_agrees_with_onnxruntime(name):
    make, (_, shapes) = NETWORKS[name]
    proto = exported(make, shapes, opset=11, symbolic=False)
    model = aq.onnx.load(proto)
    arrays = noise(shapes)[: len(model.input_names)]  # torch drops an input of which only the shape is used.
    assert_agrees(interpreted(model, *arrays), proto, arrays)


INTERPOLATIONS = {
    "size of the other": lambda x, other: functional.interpolate(x, size=other.shape[2:]) + other,
    "twice the size": lambda x, other: functional.interpolate(x, size=(2 * x.shape[2], other.shape[3] * 2)),
    "factor": lambda x, other: functional.interpolate(x, scale_factor=(2, 1.5)) * other.mean(),
    "recomputed factor": lambda x, other: (
        functional.interpolate(x, scale_factor=2.5, recompute_scale_factor=True) - other.amax()
    ),
}


@pytest.mark.parametrize("opset", [9, 10, 11, 20])
@pytest.mark.parametrize("name", INTERPOLATIONS)
def test_the_shape_arithmetic_of_each_opset_is_followed(name, opset):
    proto = exported(lambda: Calling(INTERPOLATIONS[name]), [(1, 2, 3, 4), (1, 2, 9, 8)], opset)
    model, arrays = aq.onnx.load(proto), noise([(2, 2, 4, 8), (2, 2, 11, 19)])
    assert_agrees(interpreted(model, *arrays), proto, arrays)
    assert model.prim_func(*arrays) is model.prim_func()
