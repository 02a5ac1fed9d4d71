"""`topi.image.grid_sample` and `affine_grid` against TVM's."""

import numpy as np
import pytest
import tvm
from support.tensors import applied

from aliquot import topi


def in_tvm(operator, *arrays):
    inputs = [tvm.te.placeholder(array.shape, str(array.dtype)) for array in arrays]
    output = operator(*inputs)
    result = tvm.runtime.empty([int(n) for n in output.shape], str(output.dtype))
    tvm.compile(tvm.te.create_prim_func([*inputs, output]), "llvm")(*map(tvm.runtime.tensor, arrays), result)
    return result.numpy()


def assert_alike(name, arrays, *options):
    actual = applied(lambda *inputs: getattr(topi.image, name)(*inputs, *options), *arrays)
    expected = in_tvm(lambda *inputs: getattr(tvm.topi.image, name)(*inputs, *options), *arrays)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=4e-6, strict=True)


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("nearest", "NCHW", "reflection", False),
        ("bicubic", "NCHW", "border", False),
        ("bilinear", "NCDHW", "border", True),
    ],
)
def test_grid_sample(options):
    rng, sides = np.random.default_rng(0), (3, 4, 5) if "NCDHW" in options else (5, 7)
    grid = np.float32(rng.uniform(-1.6, 1.6, (2, len(sides), *sides[::-1])))
    assert_alike("grid_sample", [rng.random((2, 3, *sides), np.float32), grid], *options)


@pytest.mark.parametrize("options", [((5, 7),), ((3, 1, 5), False)])
def test_affine_grid(options):
    axes = len(options[0])
    assert_alike("affine_grid", [np.random.default_rng(1).random((2, axes, axes + 1), np.float32)], *options)
