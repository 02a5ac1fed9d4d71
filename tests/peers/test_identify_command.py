"""`aliquot identify`, on an image that torch resized."""

import torch
from cli.test_identify_command import PIXELS, identify  # noqa: F401


def test_it_finds_the_options_of_torch(identify):  # noqa: F811
    batch = torch.from_numpy(PIXELS).permute(2, 0, 1)[None]
    resized = torch.nn.functional.interpolate(batch, (25, 23), mode="bicubic", align_corners=True)
    assert identify(resized[0].permute(1, 2, 0).numpy())[0] == "Exact match: torch bicubic, align_corners=True"
