"""Resize against a dense matrix of fractions written from the specification, and against onnxruntime."""

import itertools
import math
import random
from fractions import Fraction

import numpy as np
import pytest
from support.onnx_models import in_onnxruntime, interpreted, one_node, parsed
from support.resize_reference import HALF
from support.suites import quick_first

import aliquot as aq

ROUNDINGS = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round_prefer_floor": lambda x: math.ceil(x - HALF),
    "round_prefer_ceil": lambda x: math.floor(x + HALF),
}
PLACINGS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_crop_and_resize",
]


def resize(x, *, roi=None, scales=None, sizes=None, fixed=True, **options):
    """The model, and the arrays to call it with. Unless `fixed`, the operands are run-time inputs."""
    operands = {"x": x, "roi": roi, "scales": scales, "sizes": sizes}
    types = {"x": x.dtype, "roi": np.float32, "scales": np.float32, "sizes": np.int64}
    arrays = {name: None if value is None else np.array(value, types[name]) for name, value in operands.items()}
    model = one_node("Resize", arrays, ["roi", "scales", "sizes"] if fixed else [], **options)
    return model, [x] if fixed else [array for array in arrays.values() if array is not None]


def compiled(x, **arguments):
    model, arrays = resize(x, **arguments)
    return aq.onnx.load(model)(*arrays)[0]


def evaluated(x, **arguments):
    model, arrays = resize(x, **arguments)
    return interpreted(aq.onnx.load(model), *arrays)[0]


def noise(*shape):
    return np.random.default_rng(3).random(shape, np.float32)


@pytest.mark.parametrize("fixed", [True, False])
def test_the_given_scale_sets_the_coordinates(fixed):
    ramp = np.arange(9, dtype=np.float32).reshape(3, 3)
    assert compiled(ramp, scales=[2.5, 2.5], fixed=fixed)[0].tolist() == [0, 0, 0, 1, 1, 2, 2]
    assert evaluated(ramp, sizes=[7, 7], fixed=fixed)[0].tolist() == [0, 0, 1, 1, 1, 2, 2]


@pytest.mark.parametrize("fixed", [True, False])
def test_six_outputs_of_three_inputs_need_not_be_a_doubling(fixed):
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    assert compiled(np.float32([0, 1, 2]), scales=[2.1], fixed=fixed, **options).tolist() == [0, 0, 0, 1, 1, 2]


def test_antialias_widens_the_filter():
    spike = np.float32([0, 0, 0, 32, 0, 0, 0, 0])
    assert compiled(spike, sizes=[2], mode="linear", antialias=1).tolist() == [5, 3]
    assert evaluated(spike, sizes=[2], mode="linear").tolist() == [0, 0]
    with pytest.raises(aq.AliquotError, match="antialias: got 1, but the mode 'nearest'"):
        evaluated(spike, sizes=[2], antialias=1)


def test_a_scale_is_the_simplest_fraction_that_rounds_to_it():
    assert evaluated(noise(10), scales=[0.7]).shape == (7,)
    assert evaluated(noise(706), scales=[224 / 706], fixed=False).shape == (224,)


def test_a_scale_that_is_a_quotient_of_lengths_gives_that_length():
    text = """g (float[n] x, float[m] other) => (float[m] y) {
        n = Shape(x) m = Shape(other) from = Cast<to=1>(n) into = Cast<to=1>(m) scales = Div(into, from)
        y = Resize(x, , scales) }"""
    model = aq.onnx.load(parsed(text))
    for n, m in [(10007, 17389), (9973, 10007), (30011, 20021)]:
        assert interpreted(model, noise(n), noise(m))[0].shape == (m,)


def test_coordinates_are_exact_where_floats_are_not():
    assert evaluated(np.arange(10, dtype=np.float32), sizes=[14], mode="linear")[10] == 7
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    assert evaluated(np.arange(275, dtype=np.int32), sizes=[16775], **options)[16714] == 274


def position(placing, i, n, m, scale, start, stop):
    if placing == "tf_crop_and_resize":
        return (n - 1) * (start + (stop - start) * (Fraction(i, m - 1) if m > 1 else HALF))
    centre = (i + HALF) / scale - HALF
    return {
        "half_pixel": centre,
        "half_pixel_symmetric": centre + n * HALF * (1 - m / (scale * n)),
        "pytorch_half_pixel": centre if m > 1 else 0,
        "align_corners": Fraction(i * (n - 1), max(m - 1, 1)),
        "asymmetric": i / scale,
    }[placing]


def kernel(mode, d, a):
    if mode == "linear":
        return max(1 - d, 0)
    return (a + 2) * d**3 - (a + 3) * d**2 + 1 if d <= 1 else a * (d**3 - 5 * d**2 + 8 * d - 4) if d < 2 else 0


def matrix(n, m, scale, crop, options):
    """[m, n] weights. The row of an output that lies outside a crop is NaN."""
    mode, placing, rows = options["mode"], options["coordinate_transformation_mode"], np.zeros((m, n))
    stretch = max(1, 1 / scale) if options["antialias"] else 1
    for i, row in enumerate(rows):
        x = position(placing, i, n, m, scale, *crop)
        if placing == "tf_crop_and_resize" and not 0 <= x <= n - 1:
            row[:] = np.nan
        elif mode == "nearest":
            row[min(max(ROUNDINGS[options["nearest_mode"]](x), 0), n - 1)] = 1
        else:
            for j in range(math.floor(x - 2 * stretch), math.ceil(x + 2 * stretch)):
                if 0 <= j < n or not options["exclude_outside"]:
                    row[min(max(j, 0), n - 1)] += kernel(mode, abs(j - x) / stretch, options["cubic_coeff_a"])
            row /= row.sum()
    return rows


@pytest.mark.parametrize("placing", quick_first(1, PLACINGS))
@pytest.mark.parametrize(("mode", "antialias"), [("nearest", 0), *itertools.product(["linear", "cubic"], [0, 1])])
def test_random_resizes_follow_the_specification(placing, mode, antialias):
    rng = random.Random(f"{placing} {mode} {antialias}")
    for fixed, symbolic in [(True, ()), (True, (0, 2)), (False, ())]:
        x, axes = noise(rng.randint(3, 12), 2, rng.randint(3, 12)), rng.choice([[0, 2], [-1, 0]])
        lengths = [x.shape[axis] for axis in axes]
        options = {
            "mode": mode,
            "antialias": antialias,
            "coordinate_transformation_mode": placing,
            "nearest_mode": rng.choice(list(ROUNDINGS)),
            "exclude_outside": rng.randint(0, 1),
            "cubic_coeff_a": rng.choice([-0.5, -0.75]),
        }
        if policy := rng.choice([None, None, "stretch", "not_larger", "not_smaller"]):
            sizes = [rng.randint(2 - (policy == "stretch"), 16) for _ in axes]
            scales = list(map(Fraction, sizes, lengths))
            scales = {"stretch": scales, "not_larger": [min(scales)] * 2, "not_smaller": [max(scales)] * 2}[policy]
            target, rounding = {"sizes": sizes, "keep_aspect_ratio_policy": policy}, HALF
        else:
            scales = [Fraction(rng.randint(4, 25), 10) for _ in axes]
            target, rounding = {"scales": scales}, 0
        crops = [(Fraction(rng.randint(-1, 9), 8), Fraction(rng.randint(-1, 9), 8)) for _ in axes]

        expected = x.astype(np.float64)
        for axis, n, scale, crop in zip(axes, lengths, scales, crops, strict=True):
            weights = matrix(n, math.floor(n * scale + rounding), scale, crop, options)
            expected = np.moveaxis(np.tensordot(weights, expected, (1, axis)), 0, axis)
        roi = [start for start, _ in crops] + [stop for _, stop in crops]
        actual = evaluated(
            x, roi=roi, axes=axes, extrapolation_value=7.0, fixed=fixed, symbolic=symbolic, **target, **options
        )
        np.testing.assert_allclose(actual, np.nan_to_num(expected, nan=7), 0, 2e-6, err_msg=f"{target} {options}")


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(("operator", "opset"), [("Upsample", 7), ("Upsample", 9), ("Resize", 10)])
def test_the_early_opsets_agree_with_onnxruntime(operator, opset, mode):
    x, scales = noise(1, 2, 5, 9), [1, 1, 2.5, 1.25 if operator == "Upsample" else 0.75]
    if opset == 7:
        model = one_node(operator, {"x": x}, opset=opset, mode=mode, scales=list(map(float, scales)))
    else:
        model = one_node(operator, {"x": x, "scales": np.float32(scales)}, ["scales"], opset=opset, mode=mode)
    np.testing.assert_allclose(interpreted(aq.onnx.load(model), x), in_onnxruntime(model, x), 0, 1e-6, strict=True)


@pytest.mark.parametrize("rounding", ROUNDINGS)
def test_opset_11_takes_empty_operands_and_has_a_mode_of_its_own(rounding):
    x, options = noise(2, 3, 4, 6), {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": rounding}
    model, _ = resize(x, roi=[], scales=[], sizes=[2, 3, 8, 3], opset=11, symbolic=(2, 3), **options)
    np.testing.assert_array_equal(interpreted(aq.onnx.load(model), x), in_onnxruntime(model, x), strict=True)


def test_a_crop_does_not_change_the_length_that_a_scale_gives():
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
    model, (x,) = resize(noise(6, 8), roi=[0.25, 0, 0.75, 0.5], scales=[2, 0.5], **options)
    np.testing.assert_allclose(interpreted(aq.onnx.load(model), x), in_onnxruntime(model, x), 0, 1e-6, strict=True)


def test_a_roi_may_be_computed_from_data():
    text = """g (float[9] x, float[2, 50] guesses) => (float[3] y) <int64[1] sizes = {3}, int64[1] axes = {1}> {
        roi = ReduceMax<keepdims=0>(guesses, axes)
        y = Resize<mode="linear", coordinate_transformation_mode="tf_crop_and_resize">(x, roi, , sizes) }"""
    guesses = np.float32([np.linspace(0, 0.25, 50), np.linspace(0, 0.5, 50)])
    assert aq.onnx.load(parsed(text))(np.arange(9, dtype=np.float32), guesses)[0].tolist() == [2, 3, 4]


@pytest.mark.parametrize("antialias", [0, 1])
def test_integers_are_rounded_and_saturated(antialias):
    edge = np.uint8([0, 0, 255, 255])
    assert evaluated(edge[1:3], sizes=[4], mode="linear", antialias=antialias).tolist() == [0, 64, 191, 255]
    assert evaluated(edge, sizes=[7], mode="cubic", antialias=antialias)[[1, 5]].tolist() == [0, 255]


def test_symbolic_and_run_time_sizes_give_the_same_bits():
    x, options = noise(2, 17, 23), {"sizes": [2, 5, 23], "mode": "cubic", "antialias": 1}
    expected = evaluated(x, **options)
    np.testing.assert_array_equal(evaluated(x, symbolic=(1, 2), **options), expected)
    np.testing.assert_array_equal(evaluated(x, fixed=False, **options), expected)


def test_run_time_scales_share_a_kernel_that_leaves_the_other_axes_alone():
    proto, (x, _) = resize(noise(2, 3, 8, 8), scales=[1, 1, 2, 2], mode="linear", fixed=False)
    model = aq.onnx.load(proto)
    calls = [(x, np.float32([1, 1, *scales])) for scales in [(2, 2), (1.5, 0.75), (0.3, 3.7)]]
    assert len({model.prim_func(*call) for call in calls}) == 1
    assert {each.name for each in model.prim_func(*calls[0]).buffers} == {"weights_w", "weights_h", "resize_w"}
    for call in calls:
        np.testing.assert_allclose(interpreted(model, *call), in_onnxruntime(proto, *call), 0, 2e-6, strict=True)
    assert interpreted(model, x, np.float32([2, 1, 1, 1]))[0].shape == (4, 3, 8, 8)


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "scales and sizes: got neither"),
        ({"scales": [2], "sizes": [4]}, "scales and sizes: got both"),
        ({"scales": [2, 2]}, "scales: got .*, expected 1 number"),
        ({"scales": [0]}, "scales: got 0.0.*, expected a positive factor"),
        ({"scales": [np.nan]}, "scales: got .*nan.*, expected a finite number"),
        ({"scales": [0.1]}, "scales: the length 4 of axis 0 becomes"),
        ({"sizes": [-3]}, "sizes: the length 4 of axis 0 becomes -3"),
        ({"sizes": [2**40]}, "sizes: the length 4 of axis 0 becomes 1099511627776"),
        ({"sizes": [2], "axes": [1]}, "axes: got 1"),
        ({"sizes": [2], "mode": "area"}, "mode: got 'area'"),
        ({"sizes": [2], "nearest_mode": "round"}, "nearest_mode: got 'round'"),
        ({"sizes": [2], "coordinate_transformation_mode": "tf_crop_and_resize"}, "roi: got .*, expected 2 numbers"),
    ],
)
def test_bad_arguments_are_refused_with_the_node(arguments, message, fixed):
    with pytest.raises(aq.AliquotError, match=f"Resize node 'y': {message}"):
        compiled(noise(4), fixed=fixed, **arguments)
