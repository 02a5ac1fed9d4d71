"""`int()` and `float()` of sizes stay symbolic, and mean everywhere else what they do in Python."""

import functools
import json

import numpy as np
import pytest
from support.jitting import assert_like_numpy, interpreting  # noqa: F401
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot.errors import RecompileWarning

pytestmark = [
    pytest.mark.filterwarnings("error::aliquot.errors.RecompileWarning"),
    pytest.mark.usefixtures("interpreting"),
]

CALLS = [(noise(shape),) for shape in [(5, 20), (6, 23), (7, 31), (9, 40), (8, 47)]]
traces = 0


def long_side(h, w, short=3):
    return int(short * w / h)


def inline(x):
    global traces
    traces += 1
    return x[:, : int(3 * float(x.shape[1]) / x.shape[0])]


def decorated(function):
    return lambda x: function(x)


class Cropper:
    def crop(self, x, *, short=3):
        return x[:, : int(short * x.shape[1] / x.shape[0])]

    def __call__(self, x):
        return x[:, : int(x.shape[1] / 3)]

    def through_a_method(self, x):
        return self.crop(x)


@pytest.mark.parametrize(
    "function",
    [
        inline,
        lambda x: x[:, : long_side(*x.shape)],
        lambda x: x[tuple(slice(int(n * 0.6)) for n in x.shape)],
        lambda x: aq.jit(inline)(x) + 1,
        lambda x: x[:, int(-0.3 * x.shape[1]) :],
        decorated(inline),
        Cropper().crop,
        Cropper(),
        functools.partial(Cropper.crop, None, short=2),
    ],
)
def test_torchvisions_formula_is_not_traced_for_each_aspect(function):
    assert_like_numpy(function, *CALLS)


def test_the_copy_writes_to_the_functions_own_globals():
    before, jitted = traces, aq.jit(decorated(decorated(inline)))
    for arguments in CALLS:
        jitted(*arguments)
    assert 1 <= traces - before <= 2


def test_other_uses_of_the_types_are_left_alone():
    def function(x):
        step = int("10", 2) + int.from_bytes(*(b"\1", "big")) if int is int and isinstance(2.0, float) else 1
        return x[:, : int(x.shape[1] / 2) : step].astype(int) * np.ones(1, float)

    assert_like_numpy(function, *CALLS)


def test_a_type_that_only_begins_a_callee_is_left_alone():
    def function(x):
        return {float: abs}[float](x) + (float in {float} and np.square or np.negative)(x)  # noqa: RUF021

    assert_like_numpy(function, *CALLS)


@pytest.mark.filterwarnings("ignore:in the jitted")
def test_a_helper_that_is_rebound_meanwhile_is_the_new_one():
    def helper(n):
        return int(n)

    def rebind():
        nonlocal helper
        helper = lambda n: int(n) + 1000  # noqa: E731

    assert aq.jit(lambda x: (rebind(), helper(x.shape[0]))[1])(noise(21)) == 1021


def test_a_traced_array_passes_through_numpys_conversions():
    def function(x):
        if isinstance(x, np.ndarray):
            x = np.asarray(x)
        y = np.array(x, np.float64)
        same, copied = np.asanyarray(y, dtype=y.dtype), np.array(y)
        same += np.asarray([1.0])
        return y, copied, np.ascontiguousarray(x.T), np.ascontiguousarray(x[0, 0, ...])

    assert_like_numpy(function, *CALLS)


def test_a_name_that_hides_the_builtin_is_obeyed():
    def make(int):
        return lambda x: x * int(x.shape[0])

    assert_like_numpy(make(lambda n: n + 1), *CALLS)


def test_a_function_that_needs_a_real_int_gets_one():
    jitted = aq.jit(lambda x: (x + 1, json.dumps(int(x.shape[0]))))
    jitted(noise(2))
    with pytest.warns(RecompileWarning, match=r"`int\(x.shape\[0\]\)`"):
        assert jitted(noise(3))[1] == "3"


def test_the_warning_shows_the_users_expression():
    jitted = aq.jit(Cropper().through_a_method)
    jitted(*CALLS[0])
    with pytest.warns(RecompileWarning, match=r"in `int\(short \* x.shape\[1\] / x.shape\[0\]\)`, as .*math.trunc"):
        assert_same(jitted(*CALLS[1]), Cropper().crop(*CALLS[1]))
