"""No program reads outside a tensor or overflows an index: each is proved safe, refused, or checked when called."""

import random

import numpy as np
import pytest
from support.suites import quick_first
from support.tensors import assert_same, compiled, interpreted, like, noise

import aliquot as aq
from aliquot import te, topi
from aliquot.errors import BoundsError
from aliquot.ir.ops import maximum, minimum


def build(*tensors):
    return aq.build(te.create_prim_func(tensors))


def checks(*tensors):
    return te.create_prim_func(tensors).checks


def assert_refused(kernel, *inputs, out, message, **scalars):
    before = out.copy()
    with pytest.raises(BoundsError, match=message):
        kernel(*inputs, out, **scalars)
    assert_same(out, before)


def test_a_read_past_the_end_is_refused_with_an_example():
    x = te.placeholder((3, 8), "float32", "x")
    with pytest.raises(
        BoundsError, match=r"y reads outside x: on axis 1, of length 8, the index `j \+ 1` is 8 at j = 7"
    ):
        build(x, te.compute(x.shape, lambda i, j: x[i, j + 1], "y"))


def test_clamped_and_guarded_reads_need_no_check():
    n = te.var("n")
    x, picks, k = te.placeholder((n,), name="x"), te.placeholder((9,), "int64", "picks"), te.reduce_axis((-1, 2))
    safe = [
        lambda i: x[te.min(i + 1, n - 1)],
        lambda i: x[(i * 7 + 3) % n],
        lambda i: te.if_then_else(i + 1 < n, x[i + 1], 0),
        lambda i: te.if_then_else(te.any(i < 1, i >= n - 1), 0, x[i - 1] + x[i + 1]),
        lambda i: te.sum(x[i + k], axis=k, where=te.all(i + k >= 0, i + k < n)),
        lambda i: x[te.max(te.min(picks[i % 9], n - 1), 0)],
    ]
    for element in safe:
        assert [check.message for check in checks(x, picks, te.compute((n,), element))] == []


def test_a_table_of_256_entries_takes_any_byte():
    x, table = te.placeholder((9,), "uint8"), te.placeholder((256,))
    assert checks(x, table, te.compute((9,), lambda i: table[x[i]])) == ()


def test_sizes_decide_a_read_when_the_kernel_is_called():
    x = te.placeholder((te.var("n"),), "float32", "x")
    kernel, data = build(x, te.compute((te.var("m"),), lambda i: x[2 * i + 1])), noise(80)
    assert_same(kernel(data, m=40), data[1::2])
    assert_refused(kernel, data, out=noise(41), message="out of range for these sizes")


def test_a_scalar_decides_a_read_when_the_kernel_is_called():
    data, start = noise(100), te.var("start", "int64")
    x = like(data)
    kernel = build(x, te.compute(40, lambda i: x[start + i]))
    assert_same(kernel(data, start=60), data[60:])
    for bad in (-1, 61, 2**63 - 1, -(2**63)):
        assert_refused(kernel, data, out=noise(40), message="out of range|64 bits", start=bad)


@pytest.mark.parametrize("dtype", ["int8", "int32", "int64", "uint64"])
def test_an_index_from_data_is_checked(dtype):
    x, picks = te.placeholder((te.var("n"),), "float32", "x"), te.placeholder((70,), dtype, "picks")
    kernel, data = build(x, picks, te.compute(70, lambda i: x[picks[i]])), noise(50)
    chosen = (np.arange(70) * 7 % 50).astype(dtype)
    assert_same(kernel(data, chosen), data[chosen])
    for bad in {50, np.iinfo(dtype).max, np.iinfo(dtype).min or 51, -1 if dtype.startswith("int") else 2**32}:
        chosen[-1] = bad
        assert_refused(kernel, data, chosen, out=noise(70), message="out of range for the values in picks")


def test_an_index_from_data_under_a_guard_may_be_anything():
    data, chosen = noise(50), np.resize(np.int32([3, -1, 49, 50, 2**31 - 1, -(2**31)]), 70)
    x, picks = like(data), like(chosen, "picks")
    y = te.compute(70, lambda i: te.if_then_else(te.all(picks[i] >= 0, picks[i] < 50), x[picks[i]], 0))
    assert_same(compiled([x, picks, y], data, chosen), np.resize(np.float32([data[3], 0, data[49], 0, 0, 0]), 70))


FAR = 10**9
"""An index this far out faults, where one just outside a tensor would most likely read a neighbour unnoticed."""


def test_a_read_that_only_unrelated_data_guards_is_never_made():
    data, wanted = noise(5), np.arange(70) == 0
    x, mask = like(data), like(wanted, "mask")
    y = te.compute(70, lambda i: te.if_then_else(mask[i], x[i * FAR], 0))
    assert_same(compiled([x, mask, y], data, wanted), np.where(wanted, data[0], np.float32(0)))


def test_a_read_in_a_reduction_of_no_steps_is_never_made():
    data, steps = noise(5, "int32"), (np.arange(70) == 0).astype(np.int32)
    x, counts = like(data), like(steps, "counts")

    def element(i):
        k = te.reduce_axis((0, counts[i]))
        return te.sum(x[i * FAR] + k, axis=k)

    assert_same(compiled([x, counts, te.compute(70, element)], data, steps), steps * data[0])


def test_a_read_that_is_in_bounds_only_because_its_reduction_has_steps():
    data = noise(5, "int32")
    x = like(data)

    def element(i):
        k = te.reduce_axis((0, 1 - i * FAR))
        return te.sum(x[i * FAR] + k, axis=k)

    assert compiled([x, te.compute(70, element)], data).tolist() == [data[0]] + [0] * 69


def test_an_index_from_another_stage_is_checked():
    x, scores = te.placeholder((4,), "float32", "x"), te.placeholder((30, 6), "float32", "scores")
    best = topi.argmax(scores, 1)
    kernel = build(x, scores, te.compute(30, lambda i: x[best[best[i]]]))
    data, given = noise(4), noise((30, 6)) - np.float32([0, 0, 0, 0, 99, 99])
    assert_same(kernel(data, given), data[given.argmax(1)[given.argmax(1)]])
    given[:, 4] = 99
    assert_refused(kernel, data, given, out=noise(30), message="reads outside x.*the values in scores")


def test_a_palette_may_be_indexed_by_an_argmax_without_a_check():
    classes = te.var("classes")
    scores, palette = te.placeholder((classes, 9)), te.placeholder((classes, 3), "uint8")
    best = topi.argmax(scores, 0)
    assert checks(scores, palette, te.compute((9, 3), lambda i, c: palette[best[i], c])) == ()


@pytest.mark.parametrize("written_out", [False, True])
def test_an_index_that_comes_through_many_stages_is_refused(written_out):
    x = y = te.placeholder((100,), "int32", "x")
    for _ in range(12):
        k = te.reduce_axis((0, 5))
        window = (
            (lambda i, y=y: sum(y[i + k] for k in range(5))) if written_out else lambda i, y=y, k=k: te.sum(y[i + k], k)
        )
        y = te.compute(y.shape[0] - 4, window)
    with pytest.raises(BoundsError, match="too many stages to check; clamp it"):
        build(x, te.compute(y.shape, lambda i: x[y[i]]))


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_the_bounds_of_a_reduction_may_come_from_data(dtype):
    data, ends = noise(10, "int32"), te.placeholder((4,), dtype, "ends")
    x = like(data)

    def segment(i):
        k = te.reduce_axis((ends[i], ends[i + 1]))
        return te.sum(x[k], axis=k)

    kernel = build(x, ends, te.compute(3, segment))
    assert_same(kernel(data, dtype([0, 4, 4, 10])), np.int32([data[:4].sum(dtype="i"), 0, data[4:].sum(dtype="i")]))
    assert kernel(data, dtype([99, 99, -5, -9])).tolist() == [0, 0, 0]
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    for bad in ([0, 4, 4, 11], [low, high, 0, 0], [high - 1, high, 0, 0]):
        assert_refused(kernel, data, dtype(bad), out=noise(3, "int32"), message="the values in ends")


def test_an_index_that_a_reduction_carries_is_checked_at_each_step():
    links, k = te.placeholder((4,), "int32", "links"), te.reduce_axis((0, 3))
    follow = te.comm_reducer(lambda here, _: links[here], lambda dtype: te.const(0, dtype))
    kernel = build(links, te.compute(1, lambda _: follow(k, axis=k)))
    assert kernel(np.int32([2, 10**9, 3, -77])).tolist() == [-77]  # That link is reached, but never followed.
    assert_refused(kernel, np.int32([2, 0, 10**9, 0]), out=noise(1, "int32"), message="reads outside links")


def test_an_intermediate_length_must_be_valid():
    n = te.var("n")
    x, k = te.placeholder((n,), "int32", "x"), te.reduce_axis((0, n - 2))
    inner = te.compute((n - 2,), lambda i: x[i + 1], "inner")
    kernel = build(x, te.compute(1, lambda _: te.sum(inner[k], axis=k)))
    assert kernel(np.int32([1, 2, 3])).tolist() == [2]
    with pytest.raises(aq.AliquotError, match=r"inner: .*n - 2"):
        kernel(np.int32([1, 2]))


def test_an_index_that_cannot_fit_64_bits_is_refused():
    x = te.placeholder((7,), name="x")
    with pytest.raises(BoundsError, match=r"may not fit 64 bits.*astype\('int64'\)"):
        checks(x, te.compute(2**30, lambda i: x[i * i * i % 7]))
    assert checks(x, te.compute(2**20, lambda i: x[i * i * i % 7])) == ()
    assert checks(x, te.compute(2**30, lambda i: x[i.astype("int64") * i * i % 7])) == ()


def test_sizes_that_would_overflow_an_index_are_refused_when_called():
    n, scale = te.var("n"), te.var("scale", "int64")
    x = te.placeholder((n,), "int32", "x")
    kernel, data = build(x, te.compute((n,), lambda i: x[i * i * scale % n])), np.arange(11, dtype=np.int32)
    assert kernel(data, scale=10**16).tolist() == [i * i * 10**16 % 11 for i in range(11)]
    assert_refused(kernel, data, out=data.copy(), message="n, scale: these are so large", scale=-(10**17))


def test_an_intermediate_too_large_to_address_is_refused():
    x, k = te.placeholder((1,)), te.reduce_axis((0, 2**30))
    huge = te.compute((2**30,) * 3, lambda *_: x[0], "huge")
    with pytest.raises(BoundsError, match="the bytes of huge"):
        checks(x, te.compute(1, lambda _: te.sum(huge[k, k, k], axis=k)))


@pytest.mark.slow
def test_a_filter_of_400_taps_may_be_written_out():
    data = noise(450)
    x = like(data)
    actual = compiled([x, te.compute(50, lambda i: sum(x[i + k] for k in range(400)))], data)
    assert_same(actual, np.lib.stride_tricks.sliding_window_view(data, 400)[:50].cumsum(1)[:, -1])


def test_a_very_deep_expression_is_refused():
    x = te.placeholder((5000,))
    with pytest.raises(aq.AliquotError, match=r"operations deep.*te\.sum"):
        te.compute(1, lambda _: sum(x[i] for i in range(5000)), "total")


def random_index(chance, depth):
    """The text of a formula in i, j and n, which means the same for Python's integers and for expressions."""
    if depth == 0:
        return chance.choice(["i", "j", "i", "j", "n", str(chance.randint(-2, 4))])
    a, b = (random_index(chance, chance.randrange(depth)) for _ in range(2))
    divisor = chance.choice(["2", "3", "n"])
    forms = "{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} // {d}", "{a} % {d}", "min({a}, {b})", "max({a}, {b})"
    return f"({chance.choice(forms).format(a=a, b=b, d=divisor)})"


@pytest.mark.parametrize("symbolic", quick_first(1, [False, True]))
def test_a_program_is_refused_exactly_when_it_would_read_outside(symbolic):
    chance, outcomes = random.Random(symbolic), []
    for _ in range(150):
        index, guard = random_index(chance, 3), f"{random_index(chance, 2)} < {random_index(chance, 2)}"
        length = chance.randint(1, 7)
        n = te.var("n") if symbolic else length
        x, k = te.placeholder((n,), "int32", "x"), te.reduce_axis((0, 3))

        def element(i, n=n, x=x, k=k, index=index, guard=guard):
            names = {"i": i, "j": k, "n": n, "min": minimum, "max": maximum}
            return te.sum(te.if_then_else(eval(guard, names), x[eval(index, names)], 0), axis=k)

        points = [[{"i": i, "j": j, "n": length} for j in range(3)] for i in range(length)]
        reads = [[eval(index, dict(point)) for point in row if eval(guard, dict(point))] for row in points]
        tensors, data = [x, te.compute((n,), element)], 10 ** np.arange(length, dtype=np.int32)
        outcomes.append(all(0 <= read < length for row in reads for read in row))
        if outcomes[-1]:
            assert interpreted(tensors, data).tolist() == [data[row].sum() for row in reads], (index, guard)
        else:
            with pytest.raises(BoundsError, match="reads outside x"):
                interpreted(tensors, data)
    assert 30 < sum(outcomes) < 120
