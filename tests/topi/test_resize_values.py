"""topi's resizes against dense matrices, and their generated code against the interpreter."""

from fractions import Fraction

import numpy as np
import pytest
from support.resize_reference import PLAIN_MODES, apply_matrices, position, saturated, topi_matrix
from support.suites import quick_every, quick_first
from support.tensors import noise

import aliquot as aq
from aliquot import te, topi
from aliquot.ir.interpreter import interpret
from aliquot.ir.visit import blocks_in

METHODS = ("nearest_neighbor", "linear", "cubic")
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
DTYPES = ("bool", *INTEGERS, "float16", "float32", "float64")
RESIZES = {1: topi.image.resize1d, 2: topi.image.resize2d, 3: topi.image.resize3d}


def function(operator, data, *arguments, shape=None, **options):
    x = te.placeholder(shape or data.shape, data.dtype, "x")
    return te.create_prim_func([x, operator(x, *arguments, **options)])


def run(operator, data, *arguments, **options):
    return interpret(function(operator, data, *arguments, **options), data)


def line(values, dtype, m, *arguments, **options):
    data = np.array([[values]], dtype)
    return aq.build(function(topi.image.resize1d, data, None, [m], "NCW", *arguments, **options))(data)[0, 0]


def reference(data, lengths, method, mode, **options):
    """`lengths` maps dimensions to their new lengths."""
    options.setdefault("rounding", "round" if mode == "align_corners" else "floor")
    matrices = {
        dim: topi_matrix(data.shape[dim], [position(mode, data.shape[dim], m, i) for i in range(m)], method, **options)
        for dim, m in lengths.items()
    }
    return apply_matrices(data, matrices)


def assert_close(actual, expected):
    dtype = actual.dtype
    if dtype.kind == "f":
        tolerance = {2: 2**-10, 4: 2**-20, 8: 2**-48}[dtype.itemsize]
    else:
        tolerance = 0.5 + 2.0 ** (8 * dtype.itemsize - (20 if dtype.itemsize <= 2 else 48))
    np.testing.assert_allclose(actual.astype(np.float64), saturated(expected, dtype), rtol=0, atol=tolerance)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("mode", quick_first(2, PLAIN_MODES))
def test_each_method_and_mode_with_constant_and_symbolic_sizes(method, mode):
    h, w, new_h, new_w = map(te.var, ("h", "w", "new_h", "new_w"))
    first = noise((1, 2, 1, 1), "float32")
    symbolic = function(topi.image.resize2d, first, None, [new_h, new_w], "NCHW", method, mode, shape=[1, 2, h, w])
    for shape, size in [((5, 9), (12, 4)), ((1, 7), (3, 1)), ((6, 2), (6, 5)), ((4, 3), (4, 3))]:
        data = noise((1, 2, *shape), "float32")
        result = run(topi.image.resize2d, data, None, size, "NCHW", method, mode)
        assert_close(result, reference(data, {2: size[0], 3: size[1]}, method, mode))
        assert interpret(symbolic, data, new_h=size[0], new_w=size[1]).tobytes() == result.tobytes()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", quick_every(3, DTYPES))
def test_each_dtype_is_kept_rounded_and_saturated(method, dtype):
    data = noise((1, 2, 6, 7), dtype)
    result = run(topi.image.resize2d, data, None, (11, 5), method=method)
    assert result.dtype == data.dtype
    assert_close(result, reference(data, {2: 11, 3: 5}, method, "half_pixel"))


@pytest.mark.parametrize(
    ("layout", "dtype", "method"),
    quick_every(
        3,
        [
            ("NCW", "float64", "cubic"),
            ("NWC", "int16", "linear"),
            ("NHWC", "uint8", "cubic"),
            ("NCHW4c", "int8", "nearest_neighbor"),
            ("NCHW1n16c", "float32", "linear"),
            ("NCDHW", "float16", "linear"),
            ("NDHWC", "uint32", "cubic"),
        ],
    ),
)
def test_layouts_in_generated_code(layout, dtype, method):
    letters = [letter for letter in layout if letter.isalpha()]
    old = {"N": 2, "C": 3, "D": 3, "H": 5, "W": 23, "n": 1, "c": 16 if "16c" in layout else 4}
    new = {letters.index(letter): m for letter, m in {"D": 4, "H": 3, "W": 37}.items() if letter in letters}
    data = noise([old[letter] for letter in letters], dtype)
    func = function(RESIZES[len(new)], data, None, list(new.values()), layout, method)
    result = aq.build(func)(data)
    assert_close(result, reference(data, new, method, "half_pixel"))
    np.testing.assert_array_equal(result, interpret(func, data), strict=True)


@pytest.mark.parametrize(("alpha", "exclude"), [(-0.5, 0), (-0.75, 1), (0.0, 1)])
def test_cubic_options(alpha, exclude):
    data = noise((1, 1, 3, 8), "float64")
    result = run(topi.image.resize2d, data, None, (7, 5), method="cubic", bicubic_alpha=alpha, bicubic_exclude=exclude)
    assert_close(result, reference(data, {2: 7, 3: 5}, "cubic", "half_pixel", alpha=alpha, exclude=exclude))


def cropped(image, box, size, method, fill, rounding):
    """For an image whose last two axes are resized. `box` is all the starts, then all the ends."""
    matrices, outside = {}, []
    for side, (n, m) in enumerate(zip(image.shape[-2:], size, strict=True)):
        positions = [position("tf_crop_and_resize", n, m, i, (box[side], box[side + 2])) for i in range(m)]
        outside.append(np.array([not 0 <= at <= n - 1 for at in positions]))
        clamped = [min(max(at, Fraction(0)), Fraction(n - 1)) for at in positions]
        matrices[image.ndim - 2 + side] = topi_matrix(n, clamped, method, rounding)
    result = apply_matrices(image, matrices)
    return result if fill is None else np.where(outside[0][:, None] | outside[1], fill, result)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("roi", "size"),
    [
        (("1/10", "1/3", "9/10", "1"), (9, 5)),
        (("-1/4", "1", "5/4", "0"), (7, 11)),
        (("0", "1/5", "1", "3/5"), (1, 1)),
        ((0.2137281937123, -0.1391723901283, 1.0, 0.8712309812397), (8, 6)),
    ],
)
def test_a_roi_is_its_simplest_fraction_and_is_filled_beyond_the_image(method, roi, size):
    data, box = noise((1, 2, 11, 7), "float64"), list(map(Fraction, roi))
    arguments = list(map(float, box)), size, "NCHW", method, "tf_crop_and_resize"
    result = run(topi.image.resize2d, data, *arguments, extrapolation_value=9.5)
    np.testing.assert_allclose(result, cropped(data, box, size, method, 9.5, "floor"), rtol=0, atol=1e-13)


def test_a_roi_may_be_read_from_a_tensor():
    data, box = noise((1, 1, 9, 6), "float32"), np.float32([0.13, -0.3, 1.0, 0.77])
    x, roi = te.placeholder(data.shape), te.placeholder([4])
    y = topi.image.resize2d(x, roi, (5, 8), coordinate_transformation_mode="tf_crop_and_resize")
    result = aq.build(te.create_prim_func([x, roi, y]))(data, box)
    assert_close(result, cropped(data, box.tolist(), (5, 8), "linear", 0, "floor"))


def crop_function(data, count, size, layout, method, fill):
    x = te.placeholder(data.shape, data.dtype, "x")
    boxes, indices = te.placeholder([count, 4], name="boxes"), te.placeholder([count], "int32", "box_indices")
    return te.create_prim_func(
        [x, boxes, indices, topi.image.crop_and_resize(x, boxes, indices, size, layout, method, fill)]
    )


@pytest.mark.parametrize(
    ("layout", "method", "dtype", "fill", "size"),
    [
        ("NCHW", "bilinear", "float32", None, (5, 7)),
        ("NHWC", "bilinear", "uint8", 200.0, (1, 6)),
        ("NCHW", "nearest_neighbor", "int64", -1, (6, 4)),
        ("NCHW", "cubic", "float32", 0.0, (4, 4)),
    ],
)
def test_crop_and_resize(layout, method, dtype, fill, size):
    data = noise((2, 3, 9, 12), dtype)
    boxes = np.float32([[0, 0, 1, 1], [0.1, 0.3, 1, 0.9], [0.8, 1.3, -0.35, 0.2]])
    indices, order = np.int32([1, 0, 1]), ["NCHW".index(letter) for letter in layout]
    result = aq.build(crop_function(data.transpose(order), 3, size, layout, method, fill))(
        data.transpose(order), boxes, indices
    )
    kind = "linear" if method == "bilinear" else method
    crops = [cropped(data[i], box.tolist(), size, kind, fill, "round") for i, box in zip(indices, boxes, strict=True)]
    assert_close(result, np.stack(crops).transpose(order))


def test_crop_and_resize_survives_any_box_and_refuses_a_missing_image():
    data = noise((2, 1, 4, 4), "float32")
    kernel = aq.build(crop_function(data, 2, (3, 3), "NCHW", "bilinear", 7.0))
    boxes = np.float32([[np.nan, 0, 1, 1], [-np.inf, 1e30, np.inf, 2e30]])
    assert (kernel(data, boxes, np.int32([0, 1])) == 7).all()
    with pytest.raises(aq.AliquotError, match="box_indices"):
        kernel(data, np.zeros_like(boxes), np.int32([0, 2]))


@pytest.mark.parametrize(
    ("values", "dtype"),
    [([16777217, 2147483647], "int32"), ([2**53 + 1, -1], "int64"), ([0.1, -0.0], "float64"), ([True, False], "bool")],
)
def test_nearest_copies_any_value(values, dtype):
    assert (
        line(values, dtype, 4, "nearest_neighbor", "asymmetric").tobytes()
        == np.array(values, dtype).repeat(2).tobytes()
    )


def test_values_that_other_resizers_get_wrong():
    assert line([0, 255], "uint8", 4).tolist() == [0, 64, 191, 255]
    assert line([0, 0, 255, 255], "uint8", 7, "cubic")[[0, 1, 5, 6]].tolist() == [0, 0, 255, 255]
    assert line(range(10), "float32", 14)[10] == 7
    assert line([5, 6, 7], "float32", 1, "cubic", "align_corners").tolist() == [5]
    assert (run(topi.image.resize2d, np.full((1, 1, 7, 7), 255, np.uint8), None, (13, 11)) == 255).all()


@pytest.mark.parametrize("method", ["linear", "cubic"])
def test_a_tap_of_no_weight_spreads_no_infinity(method):
    values = [1, np.inf, 3, 4]
    assert line(values, "float32", 4, method).tolist() == values
    assert line(values, "float32", 7, method, "align_corners")[::2].tolist() == values


def test_an_unchanged_size_keeps_64_bit_integers_also_when_it_is_symbolic():
    data = np.array([[[2**53 + 1, -(2**63) + 1, 5]]])
    func = function(topi.image.resize1d, data, None, [te.var("m")], shape=[1, 1, te.var("n")])
    kernel = aq.build(func)
    np.testing.assert_array_equal(kernel(data, m=3), data)
    assert_close(kernel(data, m=5), reference(data, {2: 5}, "linear", "half_pixel"))


def test_out_dtype_keeps_fractions_or_saturates():
    data = np.array([[[-300, 301]]], np.int16)
    assert run(topi.image.resize1d, data, None, [3], out_dtype="float32").tolist() == [[[-300, 0.5, 301]]]
    saturating = run(topi.image.resize1d, data, None, [2], method="nearest_neighbor", out_dtype="uint8")
    assert saturating.tolist() == [[[0, 255]]]


@pytest.mark.parametrize(("n", "scale", "m"), [(88, 120 / 88, 120), (706, 224 / 706, 224), (5, 0.5, 2), (25, 0.14, 4)])
def test_upsampling_rounds_the_length_exactly(n, scale, m):
    data = noise((1, 1, n, 2), "float32")
    for shape in (data.shape, [1, 1, te.var("n"), 2]):
        result = run(topi.nn.upsampling, data, scale, 2, method="bilinear", shape=shape)
        assert_close(result, reference(data, {2: m, 3: 4}, "linear", "asymmetric"))


def test_upsampling_options():
    data = noise((1, 4, 5, 2), "float32")
    result = run(topi.nn.upsampling, data, 2, 2, "NHWC", "bicubic", True, (1, 7, 9, 2))
    assert_close(result, reference(data, {1: 7, 2: 9}, "cubic", "align_corners"))
    result = run(topi.nn.upsampling3d, data[None], 2, 0.6, 1.5, method="trilinear")
    assert_close(result, reference(data[None], {2: 8, 3: 3, 4: 3}, "linear", "half_pixel"))


def test_the_stages_have_their_documented_names():
    def stages(method):
        func = function(topi.image.resize2d, noise((1, 1, 4, 4), "float32"), None, (7, 7), method=method)
        assert not any(axis.reduces for block in blocks_in(func.body) for axis in block.axes)
        return [block.name for block in blocks_in(func.body)]

    assert stages("nearest_neighbor") == ["resize"]
    assert stages("cubic")[-2:] == ["resize_w", "resize"]


X = te.placeholder([1, 2, 4, 4], name="x")
BOXES, BOX_INDICES = te.placeholder([3, 4]), te.placeholder([3], "int32")


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("data", lambda: topi.image.resize2d(np.zeros((1, 2, 4, 4)), None, (2, 2))),
        ("size", lambda: topi.image.resize2d(X, None, (2,))),
        ("size", lambda: topi.image.resize2d(X, None, (2, 0))),
        ("size", lambda: topi.image.resize2d(X, None, (2, 2.5))),
        ("size", lambda: topi.image.resize2d(X, None, 2)),
        ("layout", lambda: topi.image.resize2d(X, None, (2, 2), "NCHX")),
        ("layout", lambda: topi.image.resize2d(X, None, (2, 2), "NCHW4c")),
        ("layout", lambda: topi.image.resize2d(X, None, (2, 2), "NDHW")),
        ("method", lambda: topi.image.resize2d(X, None, (2, 2), method="lanczos")),
        ("coordinate_transformation_mode", lambda: topi.image.resize2d(X, None, (2, 2), "NCHW", "linear", "centre")),
        ("rounding_method", lambda: topi.image.resize2d(X, None, (2, 2), rounding_method="up")),
        ("roi", lambda: topi.image.resize2d(X, None, (2, 2), "NCHW", "linear", "tf_crop_and_resize")),
        ("roi", lambda: topi.image.resize2d(X, [0, 0, 1, np.nan], (2, 2), "NCHW", "linear", "tf_crop_and_resize")),
        ("bicubic_alpha", lambda: topi.image.resize2d(X, None, (2, 2), method="cubic", bicubic_alpha=np.inf)),
        ("extrapolation_value", lambda: topi.image.resize2d(X, None, (2, 2), extrapolation_value="0")),
        ("out_dtype", lambda: topi.image.resize2d(X, None, (2, 2), out_dtype="complex64")),
        ("output_shape", lambda: topi.image.resize2d(X, None, (2, 2), output_shape=(1, 3, 2, 2))),
        ("scale_h", lambda: topi.nn.upsampling(X, -1, 2)),
        ("scale_h", lambda: topi.nn.upsampling(X, 0.01, 2)),
        ("scale_w", lambda: topi.nn.upsampling(X, 2, float("nan"))),
        ("scale_w", lambda: topi.nn.upsampling(X, 2, 1e300)),
        ("boxes", lambda: topi.image.crop_and_resize(X, te.placeholder([2, 4]), BOX_INDICES, (2, 2))),
        ("box_indices", lambda: topi.image.crop_and_resize(X, BOXES, te.placeholder([3]), (2, 2))),
        ("crop_size", lambda: topi.image.crop_and_resize(X, BOXES, BOX_INDICES, (2, -2))),
    ],
)
def test_a_bad_argument_is_named(argument, call):
    with pytest.raises(aq.AliquotError, match=f"^{argument}: got "):
        call()
