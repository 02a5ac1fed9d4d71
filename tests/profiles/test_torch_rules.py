"""What like="torch" picks and refuses. tests/peers compares it with torch itself."""

import numpy as np
import pytest

import aliquot as aq

pytestmark = pytest.mark.usefixtures("interpreted")

ANTIALIAS, CORNERS = {"antialias": True}, {"align_corners": True}


def test_the_nearest_kernel_depends_on_the_other_axis():
    x = np.arange(2, dtype=np.float32).reshape(1, 1, 1, 2)
    reads = [aq.resize(x, (rows, 41), "nearest-exact", like="torch", layout="NCHW")[0, 0, 0, 20] for rows in (1, 200)]
    assert reads == [0, 1]


@pytest.mark.parametrize(
    ("shape", "dtype", "options", "message"),
    [
        ((4, 4), "uint16", {}, "x: got dtype uint16"),
        ((4, 4), "uint8", {"method": "area"}, "x: got dtype uint8"),
        ((4,), "uint8", {}, "x: got dtype uint8"),
        ((4,), "float32", {"method": "bicubic"}, "layout: got 1 axis .* bicubic"),
        ((4,), "float32", ANTIALIAS, "layout: got 1 axis .* antialias"),
        ((4, 4), "float32", {"method": "lanczos", "antialias": False}, "antialias: got False"),
        ((4, 4), "float32", {"method": "nearest", **ANTIALIAS}, "antialias: got True"),
        ((4, 4), "float32", {"method": "lanczos", **CORNERS}, "align_corners: got True"),
    ],
)
def test_what_torch_lacks_is_refused_by_name(shape, dtype, options, message):
    with pytest.raises(aq.AliquotError, match=message):
        aq.resize(np.zeros(shape, dtype), (2,) * len(shape), **options, like="torch")
