"""The processor's kernel stores a few rows, and computes nothing that the crop drops."""

import pytest

import aliquot as aq
from aliquot.models.filters import Filter
from aliquot.models.pixels import Recipe, function_for


@pytest.mark.parametrize(
    ("first_pass", "sizes"),
    [
        ("resize_w", {"H": 3024, "W": 4032, "RH": 256, "RW": 341, "top": 16, "left": 58}),
        ("resize_h", {"H": 4032, "W": 1500, "RH": 688, "RW": 256, "top": 232, "left": 16}),
    ],
)
def test_no_whole_intermediate_in_either_order_of_passes(first_pass, sizes):
    operations = "multiply in float64", "subtract", "divide"
    func = function_for(Recipe("HWC", 3, Filter("bilinear", "pillow"), operations, "CHW", 3, has_window=True))

    report = aq.explain(func, OH=224, OW=224, **sizes)

    assert "resize" in report.inlined and report.stages[first_pass].buffer_shape[0] <= 64
    for name in (first_pass, "pixel_values"):
        assert report.stages[name].recompute < 1.05 and report.stages[name].vectorized
