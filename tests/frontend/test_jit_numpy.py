"""Traced arrays against NumPy's, one operation at a time, with attention to the edges."""

import itertools

import numpy as np
import pytest
from support.jitting import assert_like_numpy, interpreting  # noqa: F401
from support.random_numpy import DTYPES, samples
from support.suites import quick_every
from support.tensors import noise

import aliquot as aq
from aliquot import te, topi
from aliquot.frontend import Array
from aliquot.frontend.jit.ufuncs import FORMULAS

pytestmark = pytest.mark.usefixtures("interpreting")

APPROXIMATE = {"exp", "tanh", "sin", "cos", "log", "log2", "log10", "power"}
EXACT = [getattr(np, name) for name in FORMULAS if name not in APPROXIMATE]
IMAGES = [(noise(shape, "uint8"),) for shape in ((9, 12, 3), (7, 10, 3), (12, 6, 3))]
PALETTE = noise((256, 3), "uint8", seed=1)


def supports(ufunc, *dtypes):
    if ufunc is np.reciprocal:
        return dtypes[0].kind == "f"
    try:
        return bool(ufunc.resolve_dtypes((*map(np.dtype, dtypes), None)))
    except TypeError:
        return False


def assert_all_like_numpy(ufuncs, *arrays):
    """The least or greatest of 0.0 and -0.0 may be either."""
    usable = [ufunc for ufunc in ufuncs if supports(ufunc, *(array.dtype for array in arrays))]
    picking = (np.minimum, np.maximum, np.fmin, np.fmax)
    assert_like_numpy(lambda *xs: [f(*xs) + False if f in picking else f(*xs) for f in usable], arrays)


@pytest.mark.parametrize("dtype", quick_every(3, dict.fromkeys(DTYPES)))
def test_each_ufunc_of_one_dtype(dtype):
    random = np.random.default_rng(0)
    a, b = samples((120, 1), dtype, random), samples(120, dtype, random)
    assert_all_like_numpy([each for each in EXACT if each.nin == 1], a)
    assert_all_like_numpy([each for each in EXACT if each.nin == 2], a, b)


def test_promotion_between_all_dtypes():
    random = np.random.default_rng(1)
    for first, second in itertools.combinations(dict.fromkeys(DTYPES), 2):
        assert_all_like_numpy([np.add, np.less, np.equal], samples((40, 1), first, random), samples(40, second, random))


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("name", sorted(APPROXIMATE))
def test_transcendentals_are_within_the_stated_tolerance(name, dtype):
    ufunc, limits = getattr(np, name), np.finfo(dtype)
    edges = [0, -0.0, 1, -1, 2, -3, 0.5, np.inf, -np.inf, np.nan, limits.smallest_subnormal]
    x = np.array([*edges, *np.linspace(-9, 9, 401), *np.geomspace(1e-4, 100, 200)], dtype)
    arguments = (x[:, None], np.append(x[: len(edges)], x[len(edges) : 400 : 37])) if name == "power" else (x,)
    with np.errstate(all="ignore"):
        expected = ufunc(*(each.astype(np.longdouble) for each in arguments)).astype(dtype)

    actual = aq.jit(ufunc)(*arguments)

    relative = 1e-12 if (name, dtype) == ("power", "float64") else 4 * limits.eps
    absolute = 4 * limits.eps if name in ("sin", "cos") else 4 * limits.tiny
    np.testing.assert_allclose(actual, expected, relative, absolute, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_float_sums_are_within_the_stated_tolerance(dtype, axis):
    x = abs(noise((200, 7), dtype))

    def statistics(x):
        return x.sum(axis), x.mean(axis), x.var(axis), x.std(axis, ddof=1), (x[:3] + 0.5).prod(axis), x @ x[0]

    for actual, expected, wide in zip(aq.jit(statistics)(x), statistics(x), statistics(x.astype(float)), strict=True):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(actual, wide, rtol=32 * np.finfo(dtype).eps)


def test_a_cast_out_of_range_saturates():
    x = np.array([-1.5, 255.9, 256, 1e30, np.nan], np.float32)
    assert aq.jit(lambda x: x.astype("uint8"))(x).tolist() == [0, 255, 255, 255, 0]


def assignments(x):
    y = x.astype("float32")
    y /= 255
    y -= [0.5, 0.25, 0.125]
    y[y < 0] = 0
    y[1:-1:2, ::-3, 0] = 7
    y[0] = y[-1] * 2
    y[x[..., 0] > 200] = [1, 2, 3]
    return y


def pasted(x):
    canvas = np.full_like(x, 114, shape=(16, 16, 3))
    canvas[2 : 2 + x.shape[0], 1 : 1 + x.shape[1]] = x
    return canvas


OPERATIONS = {
    "swap channels": lambda x: x[..., [2, 1, 0]],
    "uneven list": lambda x: x[:, [3, 0, -1]],
    "separated arrays": lambda x: x[[0, 1], :, [[2], [0]]],
    "an integer beside an array": lambda x: (x[0, :, [1, 2]], x[:, 1, [1, 2]], x[None, [1, 0], ..., None]),
    "a table": lambda x: (np.asarray(PALETTE, like=x)[x[..., 0]], np.take(np.array(PALETTE, like=x), x, axis=0)),
    "signed indices": lambda x: x[0, :, 0][x[..., 1].astype("int8") % 8 - 4],
    "int64 indices": lambda x: x[x[..., 0].astype("int64") % 9 - 4, 0],
    "labels as indices": lambda x: np.asarray(PALETTE[:3], like=x)[x[None].argmax(-1)[0]],
    "turns": lambda x: [np.rot90(x, turns) for turns in range(-1, 3)] + [np.rot90(x, 1, (2, 0))],
    "rolls": lambda x: (np.roll(x, 5), np.roll(x, (-2, x.shape[1] // 2), (0, 1)), np.roll(x, 1, (0, 2))),
    "splits": lambda x: [*np.split(x, 3, -1), *np.split(x, 2, 1), *np.split(x, [1, -2]), *divmod(x, 7)],
    "far bounds": lambda x: x[-(2**63) : 2**63 - 1, :: 2**40],
    "patches": lambda x: x[:6, :6].reshape(2, 3, 2, 3, 3).swapaxes(1, 2).reshape(4, -1),
    "flips": lambda x: (np.flipud(x), np.fliplr(x), x.T, x.flatten()),
    "joins": lambda x: (np.vstack([x, x]), np.hstack([x, x / 2]), np.dstack([x, x[..., 0]]), np.hstack([x[0, 0], 5])),
    "fills": lambda x: (np.zeros_like(x), np.ones_like(x, "int8"), np.broadcast_to(x[0, 0], (2, *x.shape))),
    "pads": lambda x: (np.pad(x, 1), np.pad(x, (1, 2), constant_values=[(1, 2), (3, 4), (5, 6)]), np.pad(x, {1: 2})),
    "wide limits": lambda x: (x.clip(-5, 300), np.clip(x, 9, 2), x.clip(max=7), x < 300, x == -1, np.clip(x, 0.5, 9)),
    "rounding": lambda x: (x.round(-1), (x / 7).round(2), np.round(x * 3.0, -1), np.around(x > 7)),
    "powers": lambda x: (x**3, (x > 9) ** 2, (x / 4) ** 0.5, (x + 1.0) ** -1, x**0),
    "dtypes asked for": lambda x: (np.add(x, x, dtype="int32"), x.sum(dtype="uint8"), x.mean(2, "float32")),
    "products": lambda x: (
        x @ np.arange(6).reshape(3, 2),
        x[0].T @ x[1],
        x.dot([1, 2, 3]),
        [1, 2] @ x[:, :2],
        x.prod(2),
    ),
    "descriptions": lambda x: (x.shape, x.size, x.ndim, np.shape(x), np.size(x, 1), x.astype(np.result_type(x, 1.5))),
    "unpacking": lambda x: [channel + 1 for channel in np.moveaxis(x, -1, 0)],
    "a list of traced indices": lambda x: x[[x.shape[0] - 1, x[0, 0, 0] % 3]],
    "a list of elements": lambda x: x * [x[0, 0, 0], x.shape[1], 2],
    "the argument itself, twice": lambda x: (x, x),
    "assignments": assignments,
    "pasting": pasted,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operations(name):
    assert_like_numpy(OPERATIONS[name], *IMAGES)


def test_a_symbolic_length_of_one_broadcasts():
    shapes = [((4, 5), (4, 5)), ((3, 6), (1, 6)), ((1, 2), (7, 1)), ((1, 1), (1, 1)), ((2, 3), (2, 3))]
    assert_like_numpy(lambda a, b: a - b, *[(noise(a), noise(b, seed=1)) for a, b in shapes])


def test_numbers_follow_pythons_and_numpys_arithmetic():
    def arithmetic(n, r, m):
        whole = n // 3, n % 3, -n, abs(n), n**2, divmod(7, n), n > 2, ~n, n & 6, max(n, 2), m * m, m + n, m / 2
        return *whole, n / 7, r * n, r // 0.1, r % 0.3, -r, round(r), round(n * r), np.floor(r), np.sqrt(abs(m))

    assert_like_numpy(arithmetic, (5, 2.5, np.int8(3)), (-4, -0.75, np.int8(-100)), (1, 3.5, np.int8(127)))


@pytest.mark.slow
@pytest.mark.parametrize("like", [None, "pillow", "opencv"])
def test_resize_takes_traced_arrays_and_sizes(like):
    def halved(x):
        return aq.resize(x[1:], (x.shape[0] // 2, 5), like=like)

    assert_like_numpy(halved, *IMAGES[:2])


def test_a_constant_is_resized_to_a_symbolic_size():
    assert_like_numpy(lambda x: x ^ aq.resize(PALETTE.reshape(16, 16, 3), x.shape[:2], "nearest"), *IMAGES)


def test_all_of_topi_takes_traced_arrays():
    x, weights = noise((1, 2, 6, 8)), noise((3, 2, 3, 3), seed=1)
    boxes, batches = np.float32([[0, 0.25, 1, 0.75]]), np.int32([0])

    def operators(x, given):
        yield from (
            topi.add(x, 1),
            topi.subtract(2, x),
            topi.multiply(x, x),
            topi.divide(x, given(weights[0, 0, 0, :1])),
        )
        yield from (topi.cast(x, "int8"), topi.clip(x, 0, 1), topi.sum(x, 1), topi.max(x, 2), topi.argmax(x, 1))
        yield from (topi.concatenate([x, x], 1), topi.reshape(x, (x.shape[2], -1)), topi.transpose(x))
        yield from (topi.strided_slice(x, [1], [5], [2], [2]), topi.nn.relu(x), topi.nn.softmax(x))
        yield from (topi.nn.pad(x, [0, 0, 1, 2]), topi.nn.conv2d(x, given(weights), 1, 1, 1))
        yield from (topi.nn.pool2d(x, 2, 2, 1, 0, "avg"), topi.nn.upsampling(x, 2, 2))
        yield topi.nn.upsampling3d(topi.reshape(x, (1, 1, 2, 6, 8)), 2, 1, 2)
        yield topi.image.resize1d(topi.reshape(x, (1, 12, 8)), None, [5])
        yield topi.image.resize2d(x, None, [x.shape[3], 5])
        yield topi.image.resize3d(topi.reshape(x, (1, 1, 2, 6, 8)), None, [3, 4, 5])
        yield topi.image.crop_and_resize(x, given(boxes), given(batches), (3, 3))

    def traced(x):
        results = list(operators(x, np.asarray))
        assert all(isinstance(each, Array) for each in results)
        return results

    expected = aq.jit(lambda x: list(operators(x.tensor, te.tensor.constant)))(x)
    for got, wanted in zip(aq.jit(traced)(x), expected, strict=True):
        np.testing.assert_array_equal(got, wanted, strict=True)


def test_a_stage_written_in_te_joins_in():
    @aq.jit
    def differences(x):
        return x[1:] * te.compute([x.tensor.shape[0] - 1], lambda i: x.tensor[i + 1] - x.tensor[i])

    for x in (noise(5), noise(8)):
        np.testing.assert_array_equal(differences(x), x[1:] * np.diff(x))


def test_a_constant_is_resized_from_a_box_of_traced_numbers():
    assert_like_numpy(lambda top: aq.resize(PALETTE, (4, 2), "nearest", box=((top, 9), (0, 3))), (2.5,))
