"""`warp` on arrays, on te tensors, under `jit` and from C gives one result, and refuses bad arguments by name."""

import logging
import math

import numpy as np
import pytest
from PIL import Image
from support.c_programs import in_c
from support.suites import quick_first
from support.tensors import assert_same, interpreted, like, noise
from support.warps import interpreting, random_matrix

import aliquot as aq
from aliquot import te, warp
from aliquot.ir.interpreter import interpret

X, MATRIX = noise((20, 30, 3), "uint8"), np.array([[0.9, 0.3, -2], [-0.2, 1.1, 4]])
PERSPECTIVE = np.vstack([MATRIX, [0.004, -0.003, 1]])


def reference(*arguments, **keywords):
    with interpreting():
        return warp(*arguments, **keywords)


def test_no_matrix_fill_or_size_compiles_again(caplog):
    rng = np.random.default_rng(0)
    warp(noise((90, 100, 3), "uint8"), MATRIX, (70, 80))
    with caplog.at_level(logging.INFO, "aliquot"):
        for number in range(12):
            x, size, fill = noise((90 + number // 4, 100, 3), "uint8"), (70, 80 + number // 4), (number // 4, 2, 3)
            matrix = random_matrix(rng, x.shape[:2], size)
            assert_same(warp(x, matrix, size, fill=fill), reference(x, matrix, size, fill=fill))
    assert not caplog.records


def test_out_is_filled_even_if_it_is_the_input_or_strided():
    expected, wide = reference(X, MATRIX), np.zeros((20, 60, 3), np.uint8)
    for _ in range(3):  # Later calls take a shortcut.
        same = X.copy()
        assert warp(same, MATRIX, out=same) is same
        assert_same(same, expected)
        assert_same(warp(np.asfortranarray(X), MATRIX.tolist(), out=wide[:, ::2]), expected)
    assert not wide[:, 1::2].any()


def test_layouts_batches_and_byte_orders():
    x = noise((2, 9, 11, 5), "float32")
    expected = np.stack([reference(each, MATRIX, (7, 8), fill=range(5), layout="HWC") for each in x])
    for layout in ("NHWC", "NCHW", "WCNH"):
        order = ["NHWC".index(letter) for letter in layout]
        moved = x.astype(">f4").transpose(order)
        assert_same(reference(moved, MATRIX, [7, 8], fill=np.arange(5), layout=layout), expected.transpose(order))
    assert reference(x[:0], MATRIX, (7, 8), layout="NHWC").shape == (0, 7, 8, 5)


def test_a_fill_of_minus_zero_is_not_taken_for_zero():
    with interpreting():
        for fill in (0.0, -0.0):
            assert_same(warp(np.ones((1, 1)), [[1, 0, 5], [0, 1, 0]], fill=fill), np.array([[fill]]))


@pytest.mark.parametrize("library", [None, "opencv", "pillow", "torch"])
@pytest.mark.parametrize("matrix", quick_first(1, [PERSPECTIVE, MATRIX]))
def test_a_matrix_that_the_kernel_inverts_gives_the_same_pixels(matrix, library):
    array = noise((20, 30, 3), "float32")
    expected = reference(array, matrix, (17, 40), like=library, fill=(1, 2, 3))
    x, m, fill = te.placeholder((te.var("h"), te.var("w"), 3), name="x"), like(matrix, "m"), te.placeholder([3])
    result = warp(x, m, (te.var("oh"), 40), like=library, fill=fill)
    assert_same(interpreted([x, m, fill, result], array, matrix, np.float32([1, 2, 3]), oh=17), expected)
    assert_same(interpreted([x, warp(x, matrix, (17, 40), like=library, fill=(1, 2, 3))], array), expected)


def test_under_jit_it_is_traced_once_for_any_matrix_fill_and_size():
    traces = []

    @aq.jit
    def prepare(image, matrix, height, fill):
        traces.append(None)
        return warp(image, matrix, (height, 24), like="opencv", fill=fill).transpose(2, 0, 1) / np.float32(255)

    for number in range(4):
        matrix, size = MATRIX + number / 10, (16 + number, 24)
        expected = reference(X, matrix, size, like="opencv", fill=number).transpose(2, 0, 1) / np.float32(255)
        assert_same(prepare(X, matrix, size[0], number), expected)
    assert len(traces) == 1
    with pytest.raises(aq.AliquotError, match=r"fill: .*whole number in 0\.\.255"):
        prepare(X, MATRIX, 16, 256)
    with pytest.raises(aq.AliquotError, match="matrix: got NaN"):
        prepare(X, MATRIX * np.nan, 16, 0)


def traced(function, *arguments, **numbers):
    return interpret(aq.jit(function).prim_func(*arguments, **numbers), *arguments, **numbers)


def test_under_jit_a_matrix_may_be_a_list_of_numbers_or_of_elements_or_a_constant():
    expected = reference(X, MATRIX, fill=(1, 2, 3))
    fill = np.uint8([1, 2, 3])
    assert_same(traced(lambda x, a: warp(x, [[a, 0.3, -2], [-0.2, 1.1, 4]], fill=[1, 2, 3]), X, a=0.9), expected)
    assert_same(traced(lambda x, m: warp(x, [[m[0, 0], 0.3, -2], m[1]], fill=fill), X, MATRIX), expected)
    assert_same(traced(lambda x, fill: warp(x, MATRIX, fill=fill), X, fill), expected)
    assert_same(traced(lambda m: warp(X, m, fill=fill), MATRIX), expected)
    for a, message in [(math.nan, "matrix: got NaN"), (0.0, "matrix: got a singular one")]:
        with pytest.raises(aq.AliquotError, match=message):
            traced(lambda x, a: warp(x, [[a, 0, 0], [0, 1, 0]]), X, a=a)


def test_a_matrix_that_the_kernel_computes_is_checked_too():
    with pytest.raises(aq.AliquotError, match="matrix: got a singular one"):
        traced(lambda x, m: warp(x, m - m.mean(0)), X, MATRIX)


@pytest.mark.slow
def test_from_c(tmp_path):
    x, m = like(X), like(MATRIX, "m")
    program = in_c(te.create_prim_func([x, m, warp(x, m, (17, 40))]), tmp_path)
    for matrix in (MATRIX, MATRIX[::-1].copy()):
        expected = reference(X, matrix, (17, 40))
        assert_same(program.outputs([X, matrix], [expected])[0], expected)
    status, (*_, out) = program.call([X, MATRIX * 0, np.zeros_like(expected)])
    assert status and not out.any()


REFUSALS = [
    ({"matrix": np.eye(2)}, r"matrix: got the shape \(2, 2\), expected \(2, 3\) or \(3, 3\)"),
    ({"matrix": MATRIX.ravel()}, r"matrix: got the shape \(6,\)"),
    ({"matrix": [[1, 0, 0], [0, 1]]}, "matrix: .*rows of three real numbers"),
    ({"matrix": None}, "matrix: got None"),
    ({"matrix": MATRIX * 1j}, "matrix: .*real numbers"),
    ({"matrix": [["1", "0", "0"]] * 2}, "matrix: .*real numbers"),
    ({"matrix": [[1, 0, math.nan], [0, 1, 0]]}, "matrix: .*nan.*finite"),
    ({"matrix": [[1, 0, 0], [0, 1, 0], [0, math.inf, 1]], "like": "opencv"}, "matrix: .*inf.*finite"),
    ({"matrix": [[0.1, 0.3, 0], [0.7, 2.1, 5]]}, "matrix: .*has an inverse"),
    ({"matrix": np.arange(1, 10).reshape(3, 3) / 10}, "matrix: .*has an inverse"),
    ({"matrix": np.zeros((2, 3)), "like": "pillow"}, "matrix: .*has an inverse"),
    ({"matrix": [[0.25, -0.75, 1.5], [-0.5, 0.5, 1], [0.25, 0.25, -0.5]], "like": "pillow"}, "matrix: .*horizon"),
    ({"size": 5}, r"size: got 5, expected \(height, width\)"),
    ({"size": (20.0, 30)}, "size: .*integers"),
    ({"size": (0, 3)}, r"size: .*1\.\."),
    ({"method": "lanczos"}, "method: got 'lanczos'"),
    ({"like": "gimp"}, "like: got 'gimp'"),
    ({"border": ["wrap"]}, "border: got"),
    ({"border": "wrap", "like": "pillow"}, "border: got 'wrap', but like='pillow' has only 'constant'"),
    ({"fill": 256}, r"fill: got 256, expected a whole number in 0\.\.255"),
    ({"fill": 0.5}, "fill: got 0.5"),
    ({"fill": math.nan}, "fill: got nan"),
    ({"fill": (1, 2)}, "fill: .*each of 3 channels"),
    ({"fill": "red"}, "fill: got 'red'"),
    ({"fill": 1e6, "x": X.astype("float16")}, "fill: .*float16 holds"),
    ({"layout": "DHW"}, "layout: got 'DHW'"),
    ({"x": np.zeros((5, 6, 7))}, "layout: .*several ways.*'HWC' or 'CHW'$"),
    ({"x": np.zeros(5)}, "x: .*a height and a width"),
    ({"x": X.astype("int64")}, "x: got dtype int64, but exact mode"),
    ({"x": X.astype("uint16"), "like": "pillow"}, "x: got dtype uint16, but like='pillow'"),
    ({"out": np.zeros((2, 2, 3), np.uint8)}, "out: got"),
]


@pytest.mark.parametrize(("arguments", "message"), REFUSALS)
def test_a_refusal_names_the_argument_for_arrays_and_tensors(arguments, message):
    arguments = {"x": X, "matrix": MATRIX} | arguments
    array = arguments.pop("x")
    for x in (array, like(array)):
        with pytest.raises(aq.AliquotError, match=f"(?s)^{message}"):
            warp(x, **arguments)


def test_other_refusals():
    with pytest.raises(aq.AliquotError, match=r"^x: got a Pillow image"):
        warp(Image.new("L", (2, 2)), MATRIX)
    with pytest.raises(aq.AliquotError, match=r"^x: got the shape \(0, 30, 3\)"):
        warp(X[:0], MATRIX, (2, 2))
    with pytest.raises(aq.AliquotError, match=r"^matrix: got the shape \[4, 3\]"):
        warp(like(X), te.placeholder((4, 3)))
    with pytest.raises(aq.AliquotError, match=r"^matrix: got a te.Tensor, but x is an array"):
        warp(X, like(MATRIX))
