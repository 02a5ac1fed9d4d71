"""torch tensors as the arguments and results of kernels, `resize`, `batch`, jitted functions and ONNX models."""

import numpy as np
import pytest
import torch
from frontend.test_batch import EXPECTED, IMAGES, SHRINK
from numpy.testing import assert_array_equal
from runtime.test_arguments import RIGHT, SHAPE, X, Y, built, check_bad_call
from support.onnx_models import LOW, MERGE, MERGED, SKIP, parsed
from support.tensors import assert_same, noise

import aliquot as aq


@pytest.fixture(params=[SHAPE, None], ids=["constant", "symbolic"])
def kernel(request):
    return built(request.param)


def test_torch_tensors_are_shared_and_given_back(kernel):
    x, y, out = torch.from_numpy(X), torch.from_numpy(Y), torch.zeros(RIGHT.shape, dtype=torch.int32)
    assert kernel(x, Y, out) is out
    assert_array_equal(out.numpy(), RIGHT)
    result = kernel(x, y.permute(1, 2, 0).contiguous().permute(2, 0, 1))
    assert isinstance(result, torch.Tensor)
    assert_array_equal(result.numpy(), RIGHT, strict=True)


BAD_CALLS = {
    "gradients": (lambda out: (torch.ones(SHAPE, requires_grad=True), Y, out), TypeError, r"x: .* x.detach\(\)"),
    "torch device": (lambda out: (X, torch.ones(1, device="meta"), out), TypeError, "y: .* device meta, expected"),
    "bfloat16": (lambda out: (torch.ones(1, dtype=torch.bfloat16), Y, out), TypeError, "x: got a torch.bfloat16"),
    "sparse": (lambda out: (torch.from_numpy(X).to_sparse(), Y, out), TypeError, "x: .* expected a dense one"),
}


@pytest.mark.parametrize(("arguments", "error", "message"), BAD_CALLS.values(), ids=BAD_CALLS)
def test_a_bad_call_is_named_before_any_output_is_touched(kernel, arguments, error, message):
    check_bad_call(kernel, arguments, error, message)


def test_resizing_a_tensor_gives_one():
    data = noise((9, 9, 3), "uint8")
    result = aq.resize(torch.from_numpy(data), (4, 5))
    assert isinstance(result, torch.Tensor)
    np.testing.assert_array_equal(result, aq.resize(data, (4, 5)))


def test_resize_fills_and_returns_a_tensor():
    data, out = noise((12, 12, 3), "uint8"), torch.zeros((6, 6, 3), dtype=torch.uint8)
    assert aq.resize(data, (6, 6), out=out) is out
    assert_array_equal(out, aq.resize(data, (6, 6)))


def test_resize_refuses_a_tensor_that_needs_a_gradient_and_leaves_out_as_it_was():
    out = np.ones((2, 2, 3), np.uint8)
    with pytest.raises(TypeError, match=r"^x: ") as caught:
        aq.resize(torch.zeros((4, 4), requires_grad=True), (2, 2), out=out)
    assert isinstance(caught.value, aq.AliquotError)
    assert out.all()


def test_a_batch_of_tensors_is_a_tensor_and_out_is_returned():
    out = torch.zeros(EXPECTED.shape, dtype=torch.uint8)

    assert aq.batch(SHRINK, IMAGES, out=out) is out
    assert torch.equal(out, torch.from_numpy(EXPECTED))
    assert torch.equal(aq.batch(SHRINK, map(torch.from_numpy, IMAGES)), out)


def test_a_jitted_function_of_a_tensor_gives_one():
    x = noise((4, 6), "int16")

    result = aq.jit(lambda x: x * 3)(torch.from_numpy(x))

    assert isinstance(result, torch.Tensor)
    assert_same(result.numpy(), x * 3)


def test_an_onnx_model_of_tensors_gives_tensors():
    outputs = aq.onnx.load(parsed(MERGE))(torch.from_numpy(LOW), torch.from_numpy(SKIP))

    assert isinstance(outputs, list) and all(isinstance(output, torch.Tensor) for output in outputs)
    assert [output.tolist() for output in outputs] == MERGED


def test_torchs_functions_are_refused_inside_a_jitted_function_but_its_tensors_are_constants():
    x, weights = noise((4, 6)), torch.arange(6.0)

    with pytest.raises(aq.AliquotError, match=r"torch's sigmoid .*torch.sigmoid\(x\).*write it in NumPy"):
        aq.jit(lambda x: torch.sigmoid(x))(torch.from_numpy(x))
    assert_same(aq.jit(lambda x: weights * x - weights)(x), weights.numpy() * x - weights.numpy())


def test_an_empty_batch_of_tensors_gives_tensors():
    none = torch.zeros((0, 4, 4))

    for result in (aq.resize(none, (2, 3), layout="NHW"), aq.jit(lambda x: x[:, :2, :3] + 1)(none)):
        assert (type(result), result.shape, result.dtype) == (torch.Tensor, (0, 2, 3), torch.float32)


def test_a_jitted_method_of_a_module_sees_a_new_buffer_and_warns_of_torchs_random_numbers():
    class Shift(torch.nn.Module):
        @aq.jit
        def forward(self, x):
            return x + self.offset

    shift, x = Shift(), torch.zeros(2)
    shift.register_buffer("offset", torch.ones(2))
    shift(x)
    shift.offset = torch.full((2,), 3.0)

    with pytest.warns(UserWarning, match="`self.offset` has changed"):
        assert shift(x).tolist() == [3, 3]
    with pytest.warns(UserWarning, match="random numbers are drawn from `torch`"):
        aq.jit(lambda x: x + torch.rand(2))(x)
