"""torch tensors as the results of an image processor."""

import numpy as np
import pytest
import torch
from support.processors import QUICK, assert_same_inputs, noise, ours

IMAGES = [noise(20, 31, 3), noise(33, 18, 3)]
PADDED = ours("Detr", size=12, **QUICK)


def test_torch_tensors_on_request():
    inputs = PADDED(IMAGES, return_tensors="pt")

    assert (inputs.pixel_values.dtype, inputs.pixel_mask.dtype) == (torch.float32, torch.int64)
    assert_same_inputs({key: value.numpy() for key, value in inputs.items()}, PADDED(IMAGES))


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
def test_out_is_filled_whole_margins_included(memory_format):
    processor = ours("CLIP", size=12, crop_size=15, do_pad=True, pad_size=17, **QUICK)
    out = torch.full((2, 3, 17, 17), torch.nan).to(memory_format=memory_format)

    assert processor(IMAGES, out=out).pixel_values is out
    np.testing.assert_array_equal(out.numpy(), processor(IMAGES).pixel_values)
