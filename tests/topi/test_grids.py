"""`affine_grid` and `grid_sample` together, and their refusals. tests/peers compares each with TVM's."""

import numpy as np
import pytest
from support.tensors import noise

import aliquot as aq
from aliquot import te
from aliquot.topi.image import affine_grid, grid_sample


def test_under_jit_a_grid_that_mirrors_gives_the_mirror_image():
    sample = aq.jit(lambda x, theta: grid_sample(x, affine_grid(theta, x.shape[2:])))
    x = noise((1, 2, 5, 9))
    np.testing.assert_array_equal(sample(x, np.float32([[[-1, 0, 0], [0, 1, 0]]])), x[..., ::-1])


X, GRID = te.placeholder((1, 2, 3, 4)), te.placeholder((1, 2, 5, 5))
REFUSALS = {
    r"^grid: got the shape \[1, 5, 5, 2\], expected \[1, 2, H, W\]": lambda: grid_sample(
        X, te.placeholder((1, 5, 5, 2))
    ),
    "^grid: got int32": lambda: grid_sample(X, GRID.astype("int32")),
    "^layout: got 'NHWC'": lambda: grid_sample(X, GRID, layout="NHWC"),
    "^method: ": lambda: grid_sample(X, GRID, "area"),
    r"^data: got the shape \[1, 3, 3\], expected \[N, 2, 3\]": lambda: affine_grid(te.placeholder((1, 3, 3)), (4, 4)),
    "^target_shape: ": lambda: affine_grid(te.placeholder((1, 2, 3)), (4,)),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_its_cause(message):
    with pytest.raises(aq.AliquotError, match=message):
        REFUSALS[message]()
