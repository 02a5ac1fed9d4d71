"""Calling jitted functions: what compiles again and what does not, results, `out=`, threads and pickling."""

import collections
import functools
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.jitting import interpreting  # noqa: F401
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot import tir
from aliquot.errors import RecompileWarning
from aliquot.frontend.jit.scalar import Scalar
from examples import pipelines

pytestmark = pytest.mark.filterwarnings("error::aliquot.errors.RecompileWarning")


def recording(function):
    """The jitted function, and the shape of its first argument in each trace."""
    shapes = []

    @functools.wraps(function)
    def recorded(x, *args, **keywords):
        shapes.append(tuple(None if isinstance(length, Scalar) else length for length in x.shape))
        return function(x, *args, **keywords)

    return aq.jit(recorded), shapes


@pytest.mark.usefixtures("interpreting")
def test_only_an_axis_that_varies_becomes_symbolic():
    doubled, shapes = recording(lambda x: x[1:] * 2)

    for shape in [(5, 6, 3), (5, 6, 3), (7, 6, 3), (9, 6, 3), (4, 8, 3), (30, 2, 3), (5, 6, 4), (5, 6, 3)]:
        assert_same(doubled(x := noise(shape)), x[1:] * 2)

    assert shapes == [(5, 6, 3), (None, 6, 3), (None, None, 3), (5, 6, 4)]


@pytest.mark.parametrize("kind", [int, np.int64])
def test_a_random_crop_compiles_once(kind):
    crop, shapes = recording(lambda x, top, left, gain: x[top : top + 8, left : left + 20] * gain)
    x = noise((20, 40, 3))
    crop(x, kind(3), kind(5), 0.5)
    before = aq.cache_info()

    for top, left, gain in [(0, 0, 1.0), (12, 20, -0.0), (7, 1, 0.0), (3, 5, 2.5)]:
        assert_same(crop(x, kind(top), kind(left), gain), x[top : top + 8, left : left + 20] * gain)

    assert (len(shapes), aq.cache_info()) == (1, before)
    assert [int(n) for n in crop.prim_func(x, kind(1), kind(1), 1.0).params[-1].shape] == [8, 20, 3]


@pytest.mark.usefixtures("interpreting")
def test_a_branch_on_sizes_is_traced_once_each_way():
    upright, shapes = recording(lambda x: x.T if x.shape[1] > x.shape[0] else x)

    for shape in [(2, 3), (5, 4), (4, 6), (9, 2), (3, 8), (7, 7)]:
        assert upright(noise(shape)).shape == tuple(sorted(shape, reverse=True))

    assert len(shapes) == 3


@pytest.mark.usefixtures("interpreting")
def test_needing_a_plain_size_warns_once_and_stays_right():
    ramp = aq.jit(lambda x: x + np.arange(len(x)))
    ramp(noise(3))

    with pytest.warns(RecompileWarning, match=r"`len\(x\)`.*test_jit_calls.py:\d+.*np.arange.*x.shape\[0\]") as caught:
        for length in (4, 5, 6, 4):
            assert_same(ramp(x := noise(length)), x + np.arange(length))

    assert [each.filename for each in caught] == [__file__]


@pytest.mark.usefixtures("interpreting")
def test_a_number_that_must_be_plain_warns_only_when_it_varies():
    greatest = aq.jit(lambda x, axis: x.max(axis))
    greatest(noise((2, 3)), 0)
    greatest(noise((4, 5)), 0)

    with pytest.warns(RecompileWarning, match="axis"):
        assert greatest(noise((4, 5)), 1).shape == (4,)


@pytest.mark.usefixtures("interpreting")
def test_arguments_and_results_may_be_nested():
    Pair = collections.namedtuple("Pair", "low high")

    @aq.jit
    def function(images, limits, *, mode="clip", flip=False):
        x = images["a"] + images["b"][0]
        x = x.clip(limits.low, limits.high) if mode == "clip" else x
        return {"x": x[::-1] if flip else x, "more": Pair(limits.high / 2, [None, "text", np.arange(2)])}

    a, b = noise(4), noise(4, seed=1)
    first = function({"a": a, "b": [b]}, Pair(0, 1))
    first["more"].high[2][0] = 9
    second = function({"a": a, "b": [b]}, limits=Pair(0, 3), flip=True, mode="plain")

    assert_same(first["x"], (a + b).clip(0, 1))
    assert_same(second["x"], (a + b)[::-1])
    assert (second["more"].low, second["more"].high[:2]) == (1.5, [None, "text"])
    assert function({"a": a, "b": [b]}, Pair(0, 1))["more"].high[2].tolist() == [0, 1]


@pytest.mark.usefixtures("interpreting")
def test_jitted_functions_nest_and_may_be_methods():
    class Scaler:
        def __init__(self, gain):
            self.gain = gain

        @aq.jit
        def apply(self, x):
            return x * self.gain

    double, triple, x = Scaler(2), Scaler(3), noise(4)
    both = aq.jit(lambda x: triple.apply(double.apply(x)))

    assert_same(double.apply(x), x * 2)
    assert_same(triple.apply(x), x * 3)
    assert_same(both(x), x * 2 * 3)


def test_out_is_filled_and_returned():
    function, x = aq.jit(lambda x: (x[::-1] + 1, x.shape[0], x > 0)), noise((4, 5))
    expected, out = (x[::-1] + 1, x > 0), (np.zeros((4, 10), np.float32)[:, ::2], np.zeros((4, 5), bool))

    first, length, second = function(x, out=out)
    function(x, out=(x, second))  # An output may overlap an input.

    assert first is out[0] and second is out[1] and length == 4
    for got, wanted in zip((*out, x), (*expected, expected[0]), strict=True):
        assert_same(got, wanted)


def test_any_array_is_taken():
    function, x = aq.jit(lambda x: x * 3), noise((4, 6), "int16")

    assert_same(function(x.astype(">i2")), x * 3)
    assert_same(function(np.asfortranarray(x)[::-1]), x[::-1] * 3)


def test_threads_that_each_trace_share_one_kernel():
    together = threading.Barrier(4, timeout=60)

    @aq.jit
    def function(x):
        together.wait()
        return x - 17

    arrays, before = [noise(50, seed=seed) for seed in range(4)], aq.cache_info()
    with ThreadPoolExecutor(4) as pool:
        assert_same(np.stack(list(pool.map(function, arrays))), np.stack(arrays) - 17)

    assert aq.cache_info()[:2] == (before.compiles + 1, before.hits)


def test_the_disk_cache_tells_constants_apart():
    def adding(table):
        return aq.jit(lambda x: x + table)

    x, table = noise(300), noise(300, seed=1)
    adding(table)(x)
    before = aq.cache_info().compiles
    assert_same(adding(table.copy())(x), x + table)
    assert aq.cache_info().compiles == before

    table[150] += 1
    assert_same(adding(table)(x), x + table)


def test_prim_func_can_be_scheduled_by_hand_and_keeps_its_guards():
    function, x = aq.jit(lambda x, top: x[top : top + 4] * 2), noise((9, 16))
    sch = tir.Schedule(function.prim_func(x, 1))
    sch.compute_inline(sch.get_block("slice"))
    sch.vectorize(sch.get_loops(sch.get_block("multiply"))[-1])
    kernel = aq.build(sch)

    assert_same(kernel(x, top=5), x[5:] * 2)
    with pytest.raises(aq.AliquotError, match="traced for calls with"):
        kernel(x, top=6)


def test_an_importable_function_pickles_by_name():
    assert pickle.loads(pickle.dumps(pipelines.vit_input)) is pipelines.vit_input


def test_a_closure_pickles_with_its_constants():
    table, x = noise(5), noise(5, seed=1)
    inner = aq.jit(lambda x: x * table)
    payload = pickle.dumps((aq.jit(lambda x: inner(x) + 1), x))
    script = "import pickle, sys; f, x = pickle.load(sys.stdin.buffer); pickle.dump(f(x), sys.stdout.buffer)"

    done = subprocess.run([sys.executable, "-c", script], input=payload, capture_output=True, check=True)

    assert_same(pickle.loads(done.stdout), x * table + 1)
    assert pickle.loads(payload)[0] is pickle.loads(payload)[0]
