"""The drop-in for `interpolate` and its original, given the same arguments."""

import pytest
import torch
from support.libraries import defaults_of

import aliquot as aq
from aliquot.compat.torch import interpolate

pytestmark = pytest.mark.usefixtures("interpreted")


def tensor_of(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(4))


def assert_interpolates_as_torch(x, **arguments):
    actual, expected = interpolate(x, **arguments), torch.nn.functional.interpolate(x, **arguments)
    torch.testing.assert_close(actual, expected, rtol=0, atol=4e-6, check_stride=True)


def test_torchs_signature():
    assert defaults_of(interpolate) == defaults_of(torch.nn.functional.interpolate)


@pytest.mark.parametrize(
    ("shape", "arguments"),
    [
        ((2, 3, 29), {"scale_factor": 0.1}),
        ((2, 3, 29), {"scale_factor": 0.1, "recompute_scale_factor": True}),
        ((2, 3, 9), {"size": 20, "mode": "linear", "align_corners": True}),
        ((2, 3, 9, 88), {"scale_factor": (2, 120 / 88), "mode": "bilinear"}),
        ((2, 3, 9, 8), {"size": torch.Size([5, 11]), "mode": "bicubic", "antialias": True}),
        ((2, 3, 9, 8), {"size": [5, 11], "mode": "lanczos", "antialias": True}),
        ((2, 3, 9, 8), {"scale_factor": 0.6, "mode": "area"}),
        ((1, 2, 4, 5, 6), {"size": 7, "mode": "trilinear"}),
        ((0, 3, 9, 8), {"size": 4}),
        ((2, 3, 9, 8), {"size": torch.tensor(4)}),
        ((2, 3, 9, 8), {"size": (torch.tensor(3), torch.tensor([5]))}),
        ((2, 3, 9, 8), {"size": list(torch.tensor([3, 5]))}),
    ],
)
def test_torchs_arguments(shape, arguments):
    assert_interpolates_as_torch(tensor_of(*shape), **arguments)


@pytest.mark.parametrize("mode", ["nearest-exact", "bilinear"])
def test_channels_last_stays_so(mode):
    x = tensor_of(2, 5, 6, 4).contiguous(memory_format=torch.channels_last)
    for view in (x, x[..., :2], x[..., :2].contiguous(memory_format=torch.channels_last), x.transpose(2, 3)):
        assert_interpolates_as_torch(view, size=(100, 41), mode=mode)
    assert_interpolates_as_torch(x[0].contiguous().permute(1, 2, 0).contiguous().permute(2, 0, 1)[None], size=7)


@pytest.mark.parametrize("dtype", [torch.uint8, torch.float16, torch.bfloat16])
def test_nearest_keeps_torchs_dtypes(dtype):
    assert_interpolates_as_torch((tensor_of(1, 2, 5, 6) * 255).to(dtype), size=(7, 4))


def test_a_tensor_that_needs_a_gradient_is_refused_unless_gradients_are_off():
    x = tensor_of(1, 2, 5, 6).requires_grad_()
    with pytest.raises(aq.AliquotError, match="requires a gradient"):
        interpolate(x, 4)
    with torch.no_grad():
        assert_interpolates_as_torch(x, size=4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "size, scale_factor"),
        ({"size": 2, "scale_factor": 2}, "size, scale_factor"),
        ({"size": (2, 2, 2)}, "size"),
        ({"size": 2, "mode": "linear"}, "mode"),
        ({"size": 2, "mode": "cubic"}, "mode"),
        ({"size": 2, "align_corners": False}, "align_corners"),
        ({"size": 2, "mode": "lanczos"}, "antialias"),
        ({"size": 2, "recompute_scale_factor": True}, "recompute_scale_factor"),
        ({"scale_factor": 0.01}, "scale_factor"),
    ],
)
def test_what_torch_refuses_is_refused_by_name(arguments, message):
    with pytest.raises((ValueError, RuntimeError)):
        torch.nn.functional.interpolate(tensor_of(1, 2, 5, 6), **arguments)
    with pytest.raises(aq.AliquotError, match=f"^{message}: "):
        interpolate(tensor_of(1, 2, 5, 6), **arguments)
