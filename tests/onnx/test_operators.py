"""The operators around a resize, against onnxruntime, above all with symbolic sizes."""

import itertools
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from support.onnx_models import in_onnxruntime, interpreted, one_node, parsed

import aliquot as aq
from aliquot.onnx.operators import OPERATORS
from aliquot.onnx.reading import OLDEST_OPSET


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_agrees(proto, *calls):
    model = aq.onnx.load(proto)
    for arrays in calls:
        for actual, expected in zip(interpreted(model, *arrays), in_onnxruntime(proto, *arrays), strict=True):
            np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)


def test_every_attribute_of_every_opset_is_a_parameter_or_refused():
    lacking = {
        (schema.name, attribute)
        for name, opset in itertools.product(OPERATORS, range(OLDEST_OPSET, 30))
        if onnx.defs.has(name, opset)
        for schema in [onnx.defs.get_schema(name, opset)]
        for attribute in schema.attributes
        if attribute not in OPERATORS[name].attributes
    }
    assert lacking == {("Constant", "sparse_value"), ("Constant", "value_string"), ("Constant", "value_strings")}


def test_the_manual_lists_every_operator():
    page = (Path(__file__).parents[2] / "docs/onnx.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| .* \| (.*) \|$", page.split("## Operators")[1], re.MULTILINE)
    assert sorted(", ".join(rows[1:]).split(", ")) == sorted(OPERATORS)


WINDOWS = [
    {"strides": [2, 3], "pads": [1, 0, 2, 1]},
    {"strides": [2, 1], "auto_pad": "SAME_UPPER"},
    {"strides": [2, 2], "auto_pad": "SAME_LOWER"},
    {"strides": [3, 2], "auto_pad": "VALID"},
    {"dilations": [2, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]},
]
IMAGES = [(noise(2, 4, 9, 12),), (noise(2, 4, 10, 7),)]


@pytest.mark.parametrize("window", WINDOWS, ids=str)
@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("MaxPool", {"ceil_mode": 1}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1, "ceil_mode": 1}),
        ("Conv", {"group": 2}),
        ("ConvTranspose", {"group": 2}),
    ],
    ids=str,
)
def test_sliding_windows(operator, options, window):
    inputs = {"x": IMAGES[0][0]} | ({"w": noise(4, 2, 3, 2), "b": noise(4)} if "Conv" in operator else {})
    if "auto_pad" in window:  # The specification gives these lengths that ceil_mode does not change.
        options = {name: value for name, value in options.items() if name != "ceil_mode"}
    assert_agrees(one_node(operator, inputs, "wb", symbolic=(2, 3), kernel_shape=[3, 2], **options, **window), *IMAGES)


GRAPHS = {
    "reshape": """s = Shape<end=2>(x) count = ReduceProd(s) rest = Constant<value_ints=[-1]>()
        to = Concat<axis=0>(count, rest) y = Reshape(x, to)""",
    "reshape by zeros": "to = Constant<value_ints=[0, 2, 2, -1]>() y = Reshape(x, to)",
    "centre crop": """s = Shape<start=2>(x) three = Constant<value_int=3>() from = Div(s, three) to = Sub(s, from)
        axes = Constant<value_ints=[2, 3]>() y = Slice(x, from, to, axes)""",
    "flip": """from = Constant<value_ints=[-1]>() to = Constant<value_ints=[-9223372036854775807]>()
        y = Slice(x, from, to, from, from)""",
    "grid": """s = Shape(x) last = Constant<value_int=-1>() w = Gather(s, last) zero = Constant<value_int=0>()
        one = Constant<value_int=1>() r = Range(zero, w, one) f = CastLike(r, x) y = Add(x, f)""",
    "expand": "axes = Constant<value_ints=[2]>() m = ReduceMean(x, axes) s = Shape(x) y = Expand(m, s)",
    "split": "a, b = Split<axis=2, num_outputs=2>(x) y = Concat<axis=2>(b, a)",
    "reflect": 'pads = Constant<value_ints=[0, 0, 3, -1, 0, 0, 1, 4]>() y = Pad<mode="reflect">(x, pads)',
    "gram": "t = Transpose<perm=[0, 1, 3, 2]>(x) y = MatMul(x, t)",
    "area": "n = Size(x) f = Cast<to=1>(n) y = Div(x, f)",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_shape_arithmetic_stays_symbolic(name):
    proto = parsed(f"g (float[n, 4, h, w] x) => (float[] y) {{ {GRAPHS[name]} }}")
    proto.graph.output[0].type.tensor_type.shape.SetInParent()
    assert_agrees(proto, *IMAGES)
    model = aq.onnx.load(proto)
    assert model.prim_func(*IMAGES[0]) is model.prim_func(*IMAGES[1])


def test_a_symbolic_length_of_one_is_broadcast():
    proto = parsed("g (float[a, b] x, float[c, d] z) => (float[e, f] y) { y = Sub(x, z) }")
    shapes = [((3, 4), (3, 4)), ((1, 4), (3, 1)), ((3, 4), (1, 1)), ((1, 1), (1, 1)), ((2, 5), (2, 5))]
    assert_agrees(proto, *[(noise(*first), noise(*second) + 1) for first, second in shapes])
    with pytest.raises(aq.AliquotError, match=r"Sub node 'y': got the shapes \[a = 3, b = 4\] and \[c = 2, d = 4\]"):
        aq.onnx.load(proto)(noise(3, 4), noise(2, 4))


def test_any_of_three_symbolic_lengths_may_be_one():
    proto = parsed("g (float[a] x, float[b] y, float[c] z) => (float[d] s) { s = Sum(x, y, z) }")
    assert_agrees(proto, *[tuple(map(noise, lengths)) for lengths in itertools.product((5, 1), repeat=3)])


def test_a_short_row_is_expanded():
    proto = parsed("g (float[3] x) => (float[20, 30, 3] y) <int64[3] s = {20, 30, 3}> { y = Expand(x, s) }")
    assert np.array_equal(aq.onnx.load(proto)(noise(3))[0], np.broadcast_to(noise(3), (20, 30, 3)))


def test_quantising_divides_in_the_type_of_the_scale_which_may_have_a_symbolic_length_of_one():
    proto = parsed("g (float[n] x, float16[k] s, int16[k] z) => (int16[n] y) { y = QuantizeLinear(x, s, z) }", 23)
    x, scale = noise(50) * 500, np.float16([0.07])
    expected = np.rint(x.astype(np.float16) / scale).astype(np.int16)
    assert np.array_equal(interpreted(aq.onnx.load(proto), x, scale, np.int16([0]))[0], expected)


def test_softmax_before_opset_13_covers_all_the_later_axes():
    assert_agrees(one_node("Softmax", {"x": IMAGES[0][0]}, opset=11, axis=2), IMAGES[0])


def test_attributes_that_became_inputs():
    text = """g (float[2, 4, 9, 12] x) => (float[4, 12] y) {
        a = Slice<starts=[1, -2], ends=[2, 99], axes=[0, 2]>(x) b = Clip<min=-0.5, max=0.25>(a)
        c = Pad<pads=[0, 0, 1, 0, 0, 0, 0, 0], value=3.0>(b) d = ReduceSum<axes=[2]>(c) y = Squeeze<axes=[0, 2]>(d) }"""
    assert_agrees(parsed(text, opset=9), IMAGES[0])


def test_float16_is_summed_in_float32():
    model = aq.onnx.load(parsed("g (float16[n] x) => (float16[1] y) { y = ReduceSum(x) }"))
    assert interpreted(model, np.ones(5000, np.float16))[0].tolist() == [5000]


def test_an_index_outside_a_table_is_reported():
    model = aq.onnx.load(parsed("g (int64[n] i) => (float[n] y) <float[3] table = {5, 6, 7}> { y = Gather(table, i) }"))
    assert model(np.int64([2, -3, 1]))[0].tolist() == [7, 5, 6]
    for index in (3, -4, 2**62):
        with pytest.raises(aq.AliquotError, match="table"):
            model(np.int64([0, index]))
