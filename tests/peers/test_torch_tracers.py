"""torch's tracers would record a kernel's result as a constant. What is no operator is refused."""

import io
from itertools import product

import pytest
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils.flop_counter import FlopCounterMode

import aliquot as aq
from aliquot.compat.torch import affine_grid, interpolate

X = torch.arange(32.0).reshape(1, 2, 4, 4)
DOUBLED = aq.jit(lambda x: x * 2)
OTHERS = {
    "warp": lambda x: aq.warp(x[0, 0], [[1, 0, 1], [0, 1, 0]], method="nearest"),
    "affine_grid": lambda x: affine_grid(x[:, :, 0, :3], (1, 1, 2, 2), align_corners=False),
    "batch": lambda x: aq.batch(DOUBLED, [x]),
}
OPERATORS = {
    "resize": lambda x: aq.resize(x, (2, 2), "nearest", like="torch", layout="NCHW"),
    "jit": lambda x: DOUBLED(x),
    "interpolate": lambda x: interpolate(x, x.shape[2] // 2),
}
TRACERS = {
    "jit.trace": lambda module: torch.jit.trace(module, X),
    "onnx.export": lambda module: torch.onnx.export(module, (X,), io.BytesIO(), dynamo=False),
    "export": lambda module: torch.export.export(module, (X,)),
    "make_fx": lambda module: make_fx(module)(X),
    "symbolic_trace": torch.fx.symbolic_trace,
}


class Calling(torch.nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, x):
        return self.call(x + 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("call", "tracer"), [*product(OTHERS, TRACERS), *product(OPERATORS, ["onnx.export", "symbolic_trace"])]
)
def test_a_call_under_a_tracer_is_refused_and_works_again_after_it(call, tracer):
    module = Calling((OTHERS | OPERATORS)[call])
    before = module(X)  # So the refusal does not hang on a first call.

    with pytest.raises(aq.AliquotError, match=r"torch is tracing or exporting.*outside the traced module"):
        TRACERS[tracer](module)

    assert torch.equal(module(X), before)


def test_a_mode_that_only_watches_is_no_tracer():
    with FlopCounterMode(display=False):
        assert torch.equal(DOUBLED(X), X * 2)
