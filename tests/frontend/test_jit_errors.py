"""What a jitted function cannot do is refused by name, at the user's line."""

import numpy as np
import pytest
from PIL import Image
from support.tensors import noise

import aliquot as aq
from aliquot.errors import TraceError

X = noise((4, 6), "uint8")
TABLE = np.arange(256)
MATRIX = np.eye(4).view(np.matrix)


def through_a_reshape(x):
    y = x + 1
    row = y.reshape(-1)
    row += 1
    return y


def in_place(x):
    x += 1


UNSUPPORTED = {
    "np.sort": lambda x: np.sort(x),
    "np.linalg.inv": lambda x: np.linalg.inv(x),
    "the ufunc arctan": lambda x: np.arctan(x),
    "np.add.accumulate": lambda x: np.add.accumulate(x),
    "np.add with where=": lambda x: np.add(x, 1, where=True),
    "np.sum with initial=": lambda x: x.sum(initial=1),
    "np.pad with mode='median'": lambda x: np.pad(x, 1, "median"),
    "ndarray.cumsum": lambda x: x.cumsum(),
    "ndarray.strides": lambda x: x.strides,
    "testing an array's values": lambda x: x if x.max() > 3 else -x,
    "converting an array's value": lambda x: float(x[0, 0]),
    "converting a traced array": lambda x: np.asfortranarray(x),
    "indexing with a mask": lambda x: x[x > 3],
    "np.where with a condition alone": lambda x: np.where(x),
    "an empty slice": lambda x: x[4:],
    "an operand of type complex": lambda x: x * 1j,
    "resize with out=": lambda x: aq.resize(x, (2, 2), out=X),
    "an array's values as `size`": lambda x: aq.resize(x, x[0, :2]),
}


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_an_unsupported_operation_names_itself_and_the_line(name):
    with pytest.raises(TraceError) as caught:
        aq.jit(UNSUPPORTED[name])(X)

    message = str(caught.value)
    assert message.startswith(name)
    assert f"{__file__}:{UNSUPPORTED[name].__code__.co_firstlineno} (`" in message


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (in_place, r"changing an argument in place.*`x \+= 1`"),
        (lambda x: in_place(np.flip(m=x)), "changing an argument in place"),
        (lambda x: in_place(np.astype(x, x.dtype, copy=False)), "changing an argument in place"),
        (lambda x: in_place(x[0, 0, ...]), "changing an argument in place"),
        (lambda x: in_place(np.broadcast_to(x + 1, (2, 4, 6))[0]), "broadcast array, which is read-only"),
        (through_a_reshape, r"may or may not share the change at .*`row \+= 1`.*\.copy\(\)"),
        (lambda x: x.copy().__setitem__(x.argmax() % 4, 0), "assigning through an array of indices"),
        (lambda x: x * np.ma.masked_equal(X, X[0, 0]), r"masked elements.*masked_equal.*\.filled"),
        (lambda x: x + [np.ma.masked_equal(X, X[0, 0])], "masked elements"),
        (lambda x: np.ma.masked_equal(X, X[0, 0]) * x, r"arithmetic with masked arrays.*\.filled"),
        (lambda x: x[:, :4] * MATRIX, r"np.matrix as a constant.*`@`"),
        (lambda x: TABLE[x], r"np.asarray\(constant, like=x\)"),
    ],
)
def test_what_would_differ_from_numpy_is_refused(function, message):
    with pytest.raises(TraceError, match=message):
        aq.jit(function)(X)


@pytest.mark.parametrize(
    ("function", "kind", "message"),
    [
        (lambda x: x + x.T, ValueError, r"add: got the shapes \(4, 6\) and \(6, 4\)"),
        (lambda x: x + 300, OverflowError, "300 is out of bounds for uint8"),
        (lambda x: x[4], IndexError, "4 is out of bounds for axis 0"),
        (lambda x: x[:, [0, -7]], IndexError, "-7 is out of bounds for axis 1"),
        (lambda x: x[0][x], IndexError, "out of range"),
        (lambda x: x[0, 0, 0], IndexError, "at most 2 indices"),
        (lambda x: x[0.5], IndexError, "float64"),
        (lambda x: x.sum(2), IndexError, "axis: got 2"),
        (lambda x: x.reshape(5, -1), ValueError, "24 elements"),
        (lambda x: np.concatenate([x, x.T]), ValueError, "equal but on axis 0"),
        (lambda x: np.pad(x, -1), ValueError, "negative"),
        (lambda x: (x > 0) - (x > 1), TypeError, "np.subtract: got bool and bool"),
        (lambda x: x.copy().__itruediv__(2), TypeError, "cannot cast float64 to uint8"),
    ],
)
def test_a_mistake_raises_the_class_that_numpy_does(function, kind, message):
    with pytest.raises(kind):
        function(X)
    with pytest.raises(kind, match=message) as caught:
        aq.jit(function)(X)
    assert isinstance(caught.value, aq.AliquotError)


@pytest.mark.parametrize(
    ("argument", "keywords", "message"),
    [
        (X[:0], {"out": X}, r"out: got the shape \(4, 6\), expected \(0, 6\)"),
        (X.astype(complex), {}, "the dtype of image"),
        (Image.fromarray(X), {}, r"image: got a Pillow image.*np.asarray"),
        ({1, 2}, {}, "image: got a set"),
        (np.ma.array(X), {}, "masked"),
        (MATRIX, {}, "np.matrix as argument 0"),
        (X, {"out": X.astype("int8")}, "out: got the dtype int8, expected uint8"),
        (X, {"out": X[1:]}, r"out: got the shape \(3, 6\), expected \(4, 6\)"),
        (X, {"out": (X, X)}, "out: got 2 arrays, expected 1"),
        (X, {"out": np.broadcast_to(X[0], X.shape)}, "out: got a read-only array"),
    ],
)
def test_bad_arguments(argument, keywords, message):
    with pytest.raises(aq.AliquotError, match=message):
        aq.jit(lambda image: image + 1)(argument, **keywords)


def test_bad_functions():
    with pytest.raises(aq.AliquotError, match="expected a function"):
        aq.jit(X)
    with pytest.raises(aq.AliquotError, match="has a parameter `out`"):
        aq.jit(lambda x, out: x)
    with pytest.raises(aq.AliquotError, match="returned a object"):
        aq.jit(lambda x: object())(X)
    with pytest.raises(aq.AliquotError, match="no kernel"):
        aq.jit(lambda x: x.shape).explain(X)


def test_a_traced_array_cannot_outlive_its_trace():
    kept = []
    aq.jit(kept.append)(X)

    for use in (lambda x: x + kept[0], aq.jit(lambda x: x + kept[0])):
        with pytest.raises(TraceError, match="after the call that traced it"):
            use(X)
