"""The transform that comes with a torchvision classifier's weights is accelerated as a Compose is."""

import pickle

import pytest
from support.transforms import assert_same, noise
from torchvision.models import ResNet50_Weights
from torchvision.transforms.functional import pil_to_tensor

import aliquot as aq

ORIGINAL = ResNet50_Weights.DEFAULT.transforms(crop_size=21, resize_size=26)
IMAGE = noise(37, 52)


def test_it_is_one_kernel_for_an_image_or_a_file(tmp_path):
    fast = pickle.loads(pickle.dumps(aq.accelerate(ORIGINAL)))
    IMAGE.save(path := tmp_path / "image.png")

    assert [line.split(maxsplit=1)[1] for line in fast.explain().splitlines()] == ["kernel 1"] * 5
    assert_same(fast(IMAGE), ORIGINAL(IMAGE))
    assert_same(fast(path), ORIGINAL(IMAGE))


@pytest.mark.parametrize("tensor", [pil_to_tensor(IMAGE), pil_to_tensor(IMAGE)[None] / 255], ids=["bytes", "floats"])
def test_a_tensor_goes_to_the_original(tensor):
    assert_same(aq.accelerate(ORIGINAL)(tensor), ORIGINAL(tensor))
    assert "as it is" in aq.accelerate(ORIGINAL).explain(tensor)


def test_a_later_change_of_a_setting_counts():
    fast, changed = aq.accelerate(ORIGINAL), ResNet50_Weights.DEFAULT.transforms(crop_size=18, resize_size=26)
    fast(IMAGE)
    fast.crop_size = [18]
    assert_same(fast(IMAGE), changed(IMAGE))
