"""examples/pipelines.py against the torch code that it replaces."""

import numpy as np
import pytest
import torch
from frontend.test_jit_pipelines import fresh
from support.tensors import assert_same, noise
from torch.nn import functional

from examples import pipelines


@pytest.mark.parametrize(("classes", "align_corners"), [(21, True), (150, False)])
def test_label_map_picks_a_best_class_of_torchs(classes, align_corners):
    logits, size = noise((2, classes, 9, 12)), (65, 89)
    scores = functional.interpolate(
        torch.from_numpy(logits).double(), size, mode="bilinear", align_corners=align_corners
    )

    labels = fresh(pipelines.label_map, size=size, align_corners=align_corners)(logits)

    assert (labels.dtype, labels.shape) == (np.int64, (2, *size))
    chosen = np.take_along_axis(scores.numpy(), labels[:, None], 1)[:, 0]
    np.testing.assert_allclose(chosen, scores.amax(1).numpy(), rtol=0, atol=1e-5)


def test_masks_equal_torchs_away_from_the_threshold():
    logits = noise((5, 20, 24))
    chances = functional.interpolate(torch.from_numpy(logits)[None].sigmoid(), (80, 96), mode="bilinear")[0].numpy()

    found = fresh(pipelines.masks, size=(80, 96))(logits)

    clear = abs(chances - 0.5) > 1e-5
    assert clear.mean() > 0.99
    assert_same(found[clear], chances[clear] > 0.5)


def test_decoder_step_equals_torch():
    arrays = noise((2, 6, 9, 11)), noise((2, 3, 18, 22), seed=1), noise((5, 9, 3, 3), seed=2)
    deep, skip, weights = map(torch.from_numpy, arrays)
    joined = torch.cat([functional.interpolate(deep, scale_factor=2), skip], 1)

    expected = functional.conv2d(joined, weights, padding=1).relu().numpy()

    np.testing.assert_allclose(fresh(pipelines.decoder_step)(*arrays), expected, rtol=0, atol=1e-4, strict=True)
