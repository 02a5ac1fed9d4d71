"""`resize`, `interpolate` and jitted functions as nodes of torch's graphs. Each is run on data that it has not seen."""

import subprocess
import sys
import threading
from collections import namedtuple
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import torch
from torch.export import Dim

import aliquot as aq
from aliquot.compat.torch import interpolate

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

Parts = namedtuple("Parts", "left doubled")
SCALED = aq.jit(lambda x, gain: x * gain)
SPLIT = aq.jit(lambda x, *, by: {"parts": Parts(x[..., : x.shape[3] // 2], x * by["gain"])})
NEAREST = {"method": "nearest", "layout": "NCHW"}


def images(*shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape)))


X, LARGER = images(2, 3, 10, 12), images(3, 3, 13, 18)


def everything(x):
    parts = SPLIT(x, by={"gain": 0.1})["parts"]
    return (
        interpolate(x, (x.shape[2] // 2, 7)),
        interpolate(x, scale_factor=1.7, recompute_scale_factor=True),
        aq.resize(x, (5, x.shape[3] + 1), **NEAREST),
        aq.resize(x, scale=(0.5, 2), **NEAREST),
        SCALED(x, x.shape[2] - 1),
        parts.left,
        parts.doubled,
    )


class Calling(torch.nn.Module):
    """It also gives the shapes that the graph believes the results to have."""

    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, x):
        results = self.call(x + 1)
        results = results if isinstance(results, tuple) else (results,)
        return *(each + 1 for each in results), *(torch.ones(each.shape) for each in results)


def compiled(module, x, **options):
    torch.compiler.reset()
    function = torch.compile(module, **{"fullgraph": True, "backend": "eager"} | options)
    function(x)
    return function


def exported(module, x, **options):
    return torch.export.export(module, (x,), **options).module()


def traced(module, x):
    return torch.jit.trace(module, x)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, check_stride=True)


DYNAMIC = ({0: Dim.DYNAMIC, 2: Dim.DYNAMIC, 3: Dim.DYNAMIC},)
RECORDERS = {"compile": partial(compiled, backend="aot_eager"), "export": exported, "trace": traced}
DYNAMIC_RECORDERS = {
    "compile": lambda module, x: compiled(module, x, dynamic=True),
    "export": lambda module, x: exported(module, x, dynamic_shapes=DYNAMIC),
    "trace": traced,
}


@pytest.mark.slow
@pytest.mark.parametrize("recorder", DYNAMIC_RECORDERS)
def test_one_graph_serves_other_shapes(recorder):
    module = Calling(everything)
    graph = DYNAMIC_RECORDERS[recorder](module, X)

    with torch.compiler.set_stance("fail_on_recompile"):
        for x in (X.flip(0), LARGER, images(2, 3, 15, 9)):  # Half of 13 rounds down, and half of 15 up.
            assert_same(graph(x), module(x))


@pytest.mark.parametrize("recorder", RECORDERS)
def test_a_graph_has_the_dtypes_and_strides_of_eager_calls(recorder):
    module = Calling(lambda x: (interpolate(x, 7).permute(0, 2, 3, 1).view(-1), SCALED(x, 0.3)))
    x = X.bfloat16().contiguous(memory_format=torch.channels_last)

    assert_same(RECORDERS[recorder](module, x)(x * 2), module(x * 2))


def test_a_branch_on_a_length_and_an_empty_batch_compile_again():
    module = Calling(aq.jit(lambda x: x[:, :, :2] if x.shape[2] > 11 else x[:, :, :1]))
    graph = compiled(module, X, dynamic=True)

    for x in (LARGER, X[:0]):
        assert_same(graph(x), module(x))


def test_a_compiled_function_tells_two_jitted_ones_apart():
    torch.compiler.reset()
    apply = torch.compile(lambda function, x: function(x, 3), fullgraph=True, backend="eager")

    assert_same(apply(SCALED, X), X * 3)
    assert_same(apply(aq.jit(lambda x, gain: x + gain), X), X + 3)


class Shift(torch.nn.Module):
    def __init__(self, offset):
        super().__init__()
        self.offset = offset

    @aq.jit
    def shift(self, x):
        return x + self.offset

    def forward(self, x):
        return self.shift(x)


@pytest.mark.parametrize("recorder", RECORDERS)
def test_a_jitted_method_is_recorded(recorder):
    assert_same(RECORDERS[recorder](Shift(3), X)(X * 2), X * 2 + 3)


WITH_LENGTH = aq.jit(lambda x: (x + 3, x.shape[0]))
UNRECORDED = {
    "reads the tensor `self.offset`": Shift(torch.tensor(3.0)),
    "results are all computed arrays": Calling(lambda x: WITH_LENGTH(x)[0]),
}


@pytest.mark.parametrize("message", UNRECORDED)
def test_what_cannot_be_recorded_is_refused_or_breaks_the_graph(message):
    module = UNRECORDED[message]
    for recorder in (exported, traced):
        with pytest.raises(aq.AliquotError, match=message):
            recorder(module, X)
    with pytest.raises(torch._dynamo.exc.Unsupported, match=message):
        compiled(module, X)

    assert_same(compiled(module, X, fullgraph=False)(X * 2), module(X * 2))


def test_out_is_refused_or_filled_even_where_torch_gives_up_compiling_our_frames():
    def fill(x):
        shrunk, scaled = torch.empty(2, 3, 5, 5, dtype=x.dtype), torch.empty_like(x)
        return aq.resize(x, (5, 5), **NEAREST, out=shrunk), SCALED(x, 3, out=scaled)

    with pytest.raises(aq.AliquotError, match="fills an array"):
        traced(fill, X)
    with torch._dynamo.config.patch(recompile_limit=1):
        assert_same(compiled(fill, X, fullgraph=False)(X * 2), fill(X * 2))


@dataclass(frozen=True)
class Settings:
    gain: int = 1


def test_an_object_that_is_made_in_compiled_code_keeps_its_state():
    scaled = aq.jit(lambda x, settings: x * settings.gain)

    assert_same(compiled(lambda x: scaled(x, Settings(3)), X, fullgraph=False)(X), X * 3)


@pytest.mark.parametrize("recorder", RECORDERS)
def test_gradients_are_refused_unless_they_are_off(recorder):
    module = torch.nn.Sequential(torch.nn.PReLU(), Calling(lambda x: interpolate(x, 7)))
    with pytest.raises(Exception, match=r"requires a gradient.*torch.no_grad\(\)"):
        RECORDERS[recorder](module, X)

    with torch.no_grad():
        assert_same(RECORDERS[recorder](module, X)(-X), module(-X))


def test_no_gradient_is_silently_lost_in_a_recorded_graph():
    graph = traced(lambda x: interpolate(x, 7).sum() + x.sum(), X)
    with pytest.raises(RuntimeError, match=r"aliquot.call.*no autograd formula"):
        graph(X.clone().requires_grad_()).backward()


@pytest.mark.parametrize("recorder", RECORDERS)
def test_a_bad_argument_is_named(recorder):
    with pytest.raises(Exception, match=r"size: got \(0, 5\)"):
        RECORDERS[recorder](Calling(lambda x: aq.resize(x, (0, 5), **NEAREST)), X)


LOAD = """
import torch
import aliquot.compat.torch

x, expected = torch.load("case.pt")
for graph in (torch.export.load("exported.pt2").module(), torch.jit.load("traced.pt")):
    torch.testing.assert_close(graph(x), expected, rtol=0, atol=0)
try:
    torch.jit.load("locked.pt")(x)
except RuntimeError as error:
    print(error)
"""


@pytest.mark.slow
def test_saved_graphs_run_in_another_process(tmp_path):
    lock, scaled = threading.Lock(), aq.jit(lambda x, gain: x * gain)
    module = Calling(lambda x: scaled(aq.resize(interpolate(x, 7), (5, 4), **NEAREST), 0.5))
    torch.export.save(torch.export.export(module, (X,), dynamic_shapes=DYNAMIC), tmp_path / "exported.pt2")
    traced(module, X).save(tmp_path / "traced.pt")
    torch.save((LARGER, module(LARGER)), tmp_path / "case.pt")
    with pytest.warns(UserWarning, match="runs only in this process"):
        traced(Calling(aq.jit(lambda x: x * (3 if lock else 2))), X).save(tmp_path / "locked.pt")

    done = subprocess.run([sys.executable, "-c", LOAD], cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert "could not be pickled" in done.stdout


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_are_filtered_in_float32_and_rounded_once(dtype):
    x, out = X.to(dtype), torch.zeros(2, 3, 7, 9, dtype=dtype)
    expected = interpolate(x.float(), (7, 9), mode="bilinear").to(dtype)

    assert_same(interpolate(x, (7, 9), mode="bilinear"), expected)
    assert aq.resize(x, (7, 9), like="torch", layout="NCHW", out=out) is out
    assert_same(out, expected)
    torch.testing.assert_close(expected, torch.nn.functional.interpolate(x.float(), (7, 9), mode="bilinear").to(dtype))
    with pytest.raises(aq.AliquotError, match=r"^out: got the shape"):
        aq.resize(x, (1, 9), like="torch", layout="NCHW", out=out)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_halves_that_require_gradients_are_taken_while_gradients_are_off(dtype):
    x, options = X.to(dtype), {"like": "torch", "layout": "NCHW"}
    expected = aq.resize(x, (7, 9), **options), SCALED(x, 0.3)

    with torch.no_grad():
        assert_same(aq.resize(x.requires_grad_(), (7, 9), **options), expected[0])
        assert_same(SCALED(x, 0.3), expected[1])
    with pytest.raises(aq.AliquotError, match="requires gradients"):
        aq.resize(x, (7, 9), **options)


def test_the_first_float_tensor_decides_whether_a_jitted_function_gives_bfloat16():
    x = X.bfloat16()

    assert_same(SCALED(x, X), (x.float() * X).bfloat16())
    assert_same(SCALED(X, x), X * x.float())
    assert_same(SCALED(x, np.float64(2)), x.double() * 2)
    with pytest.raises(aq.AliquotError, match="requires gradients"):
        SCALED(x.requires_grad_(), 2)
