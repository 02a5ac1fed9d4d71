import functools
import itertools
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal
from support.programs import upsample_add, upsample_add_case

import aliquot as aq
from aliquot import te

SHAPE = (3, 5, 21)
X, Y, RIGHT = upsample_add_case(SHAPE)


@functools.cache
def built(shape):
    return aq.build(upsample_add(shape))


@pytest.fixture(params=[SHAPE, None], ids=["constant", "symbolic"])
def kernel(request):
    return built(request.param)


def test_outputs_are_filled_or_allocated(kernel):
    out = np.zeros_like(RIGHT)
    assert kernel(X, Y, out) is out
    assert_array_equal(out, RIGHT)
    assert_array_equal(kernel(X, Y), RIGHT, strict=True)


def test_a_call_keeps_no_reference_to_its_arrays(kernel):
    arrays = [X.copy(), Y[:, :, ::-1], RIGHT.copy()]
    before = list(map(sys.getrefcount, arrays))
    kernel(*arrays)
    assert list(map(sys.getrefcount, arrays)) == before


def packed(memory, shape):
    return memory[: np.prod(shape)].reshape(shape)


VIEWS = {
    "crop": lambda memory, shape: memory.reshape(10, 50, -1)[1:, 2:, 3:][tuple(map(slice, shape))],
    "every other": lambda memory, shape: memory.reshape(10, 50, -1)[::2, ::2, ::2][tuple(map(slice, shape))],
    "rows reversed": lambda memory, shape: packed(memory, shape)[:, ::-1],
    "all reversed": lambda memory, shape: packed(memory, shape)[::-1, ::-1, ::-1],
    "fortran": lambda memory, shape: packed(memory, shape[::-1]).T,
    "outer axes swapped": lambda memory, shape: packed(memory, (shape[1], shape[0], shape[2])).swapaxes(0, 1),
    "unaligned": lambda memory, shape: packed(memory.view(np.uint8)[1:-3].view(np.int32), shape),
    "unaligned rows": lambda memory, shape: as_strided(memory, shape, (4000, 202, 4)),
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_view_gives_the_right_result_and_nothing_around_it_changes(kernel, view):
    for viewed in itertools.product([False, True], repeat=3):
        memories, expected = np.full((2, 3, 50_000), 77, np.int32)
        arrays = [X, Y, np.zeros_like(RIGHT)]
        for position in np.flatnonzero(viewed):
            given = arrays[position]
            arrays[position] = view(memories[position], given.shape)
            arrays[position][...] = given
            view(expected[position], given.shape)[...] = (X, Y, RIGHT)[position]
        kernel(*arrays)
        assert_array_equal(arrays[2], RIGHT)
        assert_array_equal(memories, expected)


def test_crops_and_read_only_inputs_are_used_in_place(kernel, monkeypatch):
    x, y, out = (VIEWS["crop"](np.zeros(50_000, np.int32), array.shape) for array in (X, Y, RIGHT))
    x[...], y[...] = X, Y
    x.flags.writeable = False
    monkeypatch.delattr(aq.Kernel, "_recover")
    assert_array_equal(kernel(x, y, out), RIGHT)


def test_inputs_may_be_broadcast_and_may_overlap_each_other(kernel):
    for y in (np.broadcast_to(Y[0, 0], Y.shape), np.broadcast_to(Y[..., :1], Y.shape), Y):
        x = y[:, :5, :21]
        assert_array_equal(kernel(x, y), x.repeat(2, 1).repeat(2, 2) + y)


def test_an_output_may_interleave_with_an_input(kernel):
    both = np.concatenate([Y, np.zeros_like(Y)], axis=2)
    kernel(X, both[..., :42], both[..., 42:])
    assert_array_equal(both, np.concatenate([Y, RIGHT], axis=2))


def test_three_channels_out_of_four():
    """The entry accepts these strides. It is the kernel, whose vectors span pixels, that asks for dense copies."""
    x = te.placeholder((te.var("H"), te.var("W"), 3), "uint8", "x")
    kernel = aq.build(te.create_prim_func([x, te.compute(x.shape, lambda i, j, c: ~x[i, j, c], "out")]))
    rgba = np.random.default_rng(0).integers(0, 256, (5, 70, 4), np.uint8)
    out = rgba.copy()
    kernel(rgba[..., :3], out[..., :3])
    assert_array_equal(out, rgba ^ np.uint8([255, 255, 255, 0]))


def read_only(array):
    array.flags.writeable = False
    return array


class Foreign:
    """A tensor of some other library."""

    def __init__(self, array, device=1):
        self.array, self.device = array, device

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


BAD_CALLS = {
    "too few": (lambda out: (X,), TypeError, r"got 1 array, expected 3 \(x, y, out\), or the 2 .*\(x, y\)"),
    "too many": (lambda out: (X, Y, out, 5), TypeError, "got 4 arrays"),
    "list": (lambda out: (X.tolist(), Y, out), TypeError, "x: got list, expected a NumPy array"),
    "none": (lambda out: (X, Y, None), TypeError, "out: got NoneType"),
    "dtype": (lambda out: (X, Y.astype("f4"), out), TypeError, "y: got the dtype float32, expected int32"),
    "signedness": (lambda out: (X, Y, out.view("u4")), TypeError, "out: got the dtype uint32, expected int32"),
    "byte order": (lambda out: (X.astype(">i4"), Y, out), TypeError, "x: got the dtype >i4, expected int32"),
    "objects": (lambda out: (X.astype(object), Y, out), TypeError, "x: got the dtype object"),
    "rank": (lambda out: (X[0], Y, out), ValueError, r"x: got the shape \[5, 21\], expected \["),
    "length": (lambda out: (X, Y[:, 1:], out), ValueError, r"y: got the shape \[3, 9, 42\], expected \["),
    "output length": (lambda out: (X, Y, out[..., 2:]), ValueError, r"out: got the shape \[3, 10, 40\]"),
    "empty": (lambda out: (X[:0], Y[:0], out[:0]), ValueError, r"x: got the shape \[0, 5, 21\]"),
    "read-only": (lambda out: (X, Y, read_only(out[...])), ValueError, "out: got a read-only array"),
    "same array": (lambda out: (X, out, out), ValueError, "out: got an output that overlaps y"),
    "part of it": (lambda out: (out[:, 5:, 21:], Y, out), ValueError, "out: got an output that overlaps x"),
    "it reversed": (lambda out: (X, out[::-1], out), ValueError, "out: got an output that overlaps y"),
    "one row": (lambda out: (X, Y, as_strided(out, strides=(1680, 0, 4))), ValueError, "out: .* elements overlap"),
    "sliding": (lambda out: (X, Y, as_strided(out, strides=(1676, 168, 4))), ValueError, "out: .* elements overlap"),
    "DLPack device": (lambda out: (Foreign(X, 2), Y, out), TypeError, "x: .* device 2, expected one on the CPU"),
    "DLPack refusal": (lambda out: (Foreign(X.astype(">i4")), Y, out), TypeError, "x: got a Foreign that NumPy"),
}


def check_bad_call(kernel, arguments, error, message):
    out = np.full_like(RIGHT, 77)
    kernel(X, Y, out.copy())  # A remembered good call must not let a bad one through.
    with pytest.raises(error, match=message) as caught:
        kernel(*arguments(out))
    assert isinstance(caught.value, aq.AliquotError)
    assert (out == 77).all()


@pytest.mark.parametrize(("arguments", "error", "message"), BAD_CALLS.values(), ids=BAD_CALLS)
def test_a_bad_call_is_named_before_any_output_is_touched(kernel, arguments, error, message):
    check_bad_call(kernel, arguments, error, message)


def test_other_tensors_come_through_dlpack(kernel):
    out = np.zeros_like(RIGHT)
    kernel(Foreign(X), Foreign(Y), Foreign(out))
    assert_array_equal(out, RIGHT)


def test_several_outputs_in_any_position():
    x = te.placeholder((te.var("N"),), "int64", "x")
    axis = te.reduce_axis((0, x.shape[0]))
    total = te.compute((), lambda: te.sum(x[axis], axis), "total")
    odd = te.compute(x.shape, lambda i: (x[i] % 2).astype("bool"), "odd")
    kernel = aq.build(te.create_prim_func([total, x, odd]))
    values = np.arange(10, dtype=np.longlong)
    got_total, got_odd = kernel(values)
    assert_array_equal(got_total, np.array(45), strict=True)
    assert_array_equal(got_odd, values % 2 == 1, strict=True)
    memory = np.zeros(16, np.uint8)
    with pytest.raises(aq.AliquotError, match="total: got an output that overlaps odd"):
        kernel(memory[8:].view(np.int64).reshape(()), values, memory[:10].view(bool))
    with pytest.raises(aq.AliquotError, match="total: got a read-only array"):
        kernel(np.int64(0), values, got_odd)


def test_sizes_and_scalars_by_keyword():
    n, gain, step = te.var("n"), te.var("gain", "float32"), te.var("step", "int8")
    ramp = te.compute((n,), lambda i: (i + step).astype("float32") * gain, "ramp")
    kernel = aq.build(te.create_prim_func([ramp]))
    for factor in (1.5, 0.0, -0.0, np.float32(0.1), 3):
        right = np.arange(-3, 2, dtype=np.float32) * np.float32(factor)
        assert kernel(n=5, gain=factor, step=-3).tobytes() == right.tobytes()
    assert_array_equal(kernel(np.empty(2, np.float32), step=1, gain=2), [2, 4])
    for keywords, message in [
        ({"gain": 1, "step": 0}, "value of n; pass it by keyword"),
        ({"n": 0, "gain": 1, "step": 0}, "n: got 0, expected"),
        ({"n": 5.0, "gain": 1.5, "step": -3}, "n: got float 5.0, expected an integer"),
        ({"n": 5, "gain": [1], "step": 0}, "gain: got list"),
        ({"n": 5, "gain": 1, "step": 200}, r"step: got 200, expected a value in -128\.\.127"),
        ({"n": 5, "gain": 1, "step": 0, "self": 0}, "got the keyword 'self'"),
    ]:
        with pytest.raises(aq.AliquotError, match=message):
            kernel(**keywords)


def test_a_read_outside_a_tensor_is_refused():
    x, y = te.placeholder((te.var("N"),), "int32", "x"), te.placeholder((te.var("M"),), "int32", "y")
    kernel = aq.build(te.create_prim_func([x, y, te.compute(y.shape, lambda i: x[i + 1] + y[i], "out")]))
    ramp, out = np.arange(9, dtype=np.int32), np.full(18, 77, np.int32)
    for view in (out[:9], out[::2]):
        with pytest.raises(IndexError, match="x") as caught:
            kernel(ramp, ramp, view)
        assert isinstance(caught.value, aq.AliquotError)
    assert (out == 77).all()
    assert_array_equal(kernel(ramp, ramp[:8]), ramp[1:] + ramp[:8])
    fixed = te.placeholder((4,), "int32", "fixed")
    with pytest.raises(aq.AliquotError, match="fixed"):
        aq.build(te.create_prim_func([fixed, te.compute((4,), lambda i: fixed[i + 1])]))


def test_an_output_too_large_for_memory():
    n = te.var("n")
    kernel = aq.build(te.create_prim_func([te.compute((n, n), lambda i, j: te.const(1, "int64"), "ones")]))
    for length in (2**28, 2**31 - 1):
        with pytest.raises(MemoryError, match=rf"ones: no memory for an output of int64\[{length}, ") as caught:
            kernel(n=length)
        assert isinstance(caught.value, aq.AliquotError)
