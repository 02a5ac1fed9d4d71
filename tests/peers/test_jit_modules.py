"""A jitted function sees the settings of the user's steps, though torch's classes are what calls them."""

import numpy as np
import pytest
import torch
from support.jitting import interpreting  # noqa: F401
from torchvision.transforms import Compose

import aliquot as aq
from aliquot.errors import RecompileWarning

pytestmark = [pytest.mark.usefixtures("interpreting"), pytest.mark.filterwarnings("error")]


class Gain(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("gain", torch.ones(1))

    def forward(self, x):
        return x * self.gain.numpy() * (1 if self.training else 3)


@pytest.mark.parametrize("wrap", [lambda step: step, torch.nn.Sequential, lambda step: Compose([step])])
@pytest.mark.parametrize("change", [Gain.eval, lambda step: step.load_state_dict({"gain": torch.tensor([3.0])})])
@pytest.mark.parametrize("is_called_inside", [False, True])
def test_a_change_to_a_module_is_seen_by_the_next_call(wrap, change, is_called_inside):
    steps = wrap(step := Gain())
    function = aq.jit((lambda x: steps(x)) if is_called_inside else steps)
    assert function(np.ones(2))[0] == 1
    change(step)

    with pytest.warns(RecompileWarning, match="(training|gain)` has changed"):
        assert [function(np.ones(n))[0] for n in (2, 4, 2)] == [3, 3, 3]
