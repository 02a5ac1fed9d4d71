"""Loading and calling a model, and what is refused."""

import json
import pickle
import random
import subprocess
import sys

import numpy as np
import onnx
import pytest
from support.onnx_models import LOW, MERGE, MERGED, SKIP, interpreted, one_node, parsed

import aliquot as aq


@pytest.fixture(scope="module")
def merge():
    return aq.onnx.load(parsed(MERGE))


def as_lists(outputs):
    assert isinstance(outputs, list)
    return [output.tolist() for output in outputs]


def test_inputs_go_in_order_or_by_name(merge):
    assert (merge.input_names, merge.output_names) == (("low", "skip/0"), ("y", "size"))
    assert as_lists(merge(LOW, SKIP)) == MERGED
    assert as_lists(merge(LOW, **{"skip/0": SKIP})) == MERGED
    assert as_lists(merge({"skip/0": SKIP, "low": LOW})) == MERGED


def test_a_pickled_model_runs_in_a_process_that_lacks_the_onnx_package(merge):
    merge(LOW, SKIP)
    script = """
import pickle, sys
sys.modules["onnx"] = None
model, inputs = pickle.load(sys.stdin.buffer)
print([output.tolist() for output in model(*inputs)])"""
    job = pickle.dumps((merge, (LOW, SKIP)))
    finished = subprocess.run([sys.executable, "-c", script], input=job, stdout=subprocess.PIPE, check=True)
    assert json.loads(finished.stdout) == MERGED


def test_the_kernel_is_the_whole_graph_and_stores_no_upsampled_tensor(merge):
    assert [param.name for param in merge.prim_func().params] == ["low", "skip_0", "y", "size"]
    assert as_lists(list(merge.kernel()(LOW, SKIP))) == MERGED
    assert aq.explain(merge.prim_func(), c=8, h=50, w=50, big_h=100, big_w=100).scratch_bytes < 8 * 100 * 100


@pytest.mark.parametrize(
    ("inputs", "named", "message"),
    [
        ((LOW,), {}, r"inputs: got 1 in order, expected \['low', 'skip/0'\]"),
        ((LOW, SKIP), {"low": LOW}, "each once"),
        ((LOW,), {"skip": SKIP}, r"\['skip'\] by name"),
        ((LOW.astype("float64"), SKIP), {}, r"low: got the dtype float64, expected float32\[c, h, w\]"),
        ((LOW[0], SKIP), {}, r"low: got the shape \[1, 2\]"),
        ((LOW, SKIP.repeat(2, 0)), {}, "skip/0: got the shape .* with c = 1"),
        ((LOW[:, :0], SKIP), {}, "expected at least one element"),
        ((LOW.tolist(), SKIP), {}, "low: got list"),
    ],
)
def test_bad_calls_are_refused(merge, inputs, named, message):
    with pytest.raises(aq.AliquotError, match=message):
        merge(*inputs, **named)


def test_outputs_may_be_inputs_constants_or_each_other():
    text = """g (int32[2] x, float[3] unused)
        => (int32[2] x, int32[2] k, int32[2] y, int32[2] z) <int32[2] k = {4, 5}> {
        y = Add(x, k) z = Identity(y) }"""
    outputs = aq.onnx.load(parsed(text))(np.int32([1, 2]), np.ones(3, np.float32))
    assert as_lists(outputs) == [[1, 2], [4, 5], [5, 7], [5, 7]]


def test_an_axis_that_a_call_gives_needs_an_example():
    model = aq.onnx.load(
        parsed("g (float[2, 2] x, int64[1] axes) => (float[2] y) { y = ReduceSum<keepdims=0>(x, axes) }")
    )
    with pytest.raises(aq.AliquotError, match="give example inputs"):
        model.prim_func()
    x = np.float32([[1, 2], [3, 4]])
    sums = [interpreted(model, x, np.int64([axis]))[0].tolist() for axis in (1, 0, -1, 1)]
    assert sums == [[3, 7], [4, 6], [3, 7], [3, 7]]


def test_the_general_kernel_takes_any_scale_and_a_special_one_checks_its_case():
    model = aq.onnx.load(parsed("g (float[n] x, float[1] scales) => (float[m] y) { y = Resize(x, , scales) }"))
    x, doubling = np.float32([1, 2]), {"scale_0_numerator": 2, "scale_0_denominator": 1}
    assert model.kernel()(x, **doubling).tolist() == [1, 1, 2, 2]
    assert model.kernel()(x, scale_0_numerator=1, scale_0_denominator=1).tolist() == [1, 2]
    with pytest.raises(aq.AliquotError, match="this function is for calls with"):
        model.kernel(x, np.float32([1]))(x, **doubling)


def test_a_graph_that_only_some_calls_can_run_is_loaded():
    text = "g (float[n, 2] x) => (float[2] y) { row = Squeeze(x) y = Transpose<perm=[0]>(row) }"
    model = aq.onnx.load(parsed(text))
    assert as_lists(interpreted(model, np.float32([[1, 2]]))) == [[1, 2]]
    with pytest.raises(aq.AliquotError, match="Transpose node 'y'"):
        model(np.ones((3, 2), np.float32))


def test_local_functions_are_inlined():
    text = """g (float[2] x) => (float[2] y) { y = other.Twice(x) }
        <domain: "other", opset_import: ["": 19]> Twice (a) => (b) { b = Add(a, a) }"""
    assert as_lists(interpreted(aq.onnx.load(parsed(text)), np.float32([1, 2]))) == [[2, 4]]


def weighted():
    return one_node("Mul", {"x": np.float32([1, 2]), "w": np.float32([3, 4])}, ["w"])


def test_weights_may_lie_in_another_file(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(weighted(), path, save_as_external_data=True, location="weights", size_threshold=0)
    assert as_lists(interpreted(aq.onnx.load(path), np.float32([1, 2]))) == [[3, 8]]
    with pytest.raises(aq.AliquotError, match="'w' lies in another file; pass the model's path"):
        aq.onnx.load(path.read_bytes())
    (tmp_path / "weights").write_bytes(b"1234")
    with pytest.raises(aq.AliquotError, match=r"model\.onnx: is truncated"):
        aq.onnx.load(path)
    (tmp_path / "weights").unlink()
    with pytest.raises(aq.AliquotError, match=r"model\.onnx: .*weights"):
        aq.onnx.load(path)


def test_everything_unsupported_is_listed_in_one_error():
    text = """g (float[2] x) => (float[2] y) {
        a = Cosh(x) b = other.Magic(a) c = Cosh(b) d = Relu<slope=2>(c) y = NonZero(d) }"""
    with pytest.raises(aq.AliquotError, match=r"support: Cosh, NonZero, Relu's attribute slope, other\.Magic$"):
        aq.onnx.load(parsed(text))


@pytest.mark.parametrize(
    ("text", "opset", "message"),
    [
        ("(float[2] x) => (float[2] y) { y = Relu(x) }", 6, "has the opset 6, expected 7"),
        ("(float[2] x) => (float[2] y) { y = GroupNormalization<num_groups=1>(x, x, x) }", 18, "has withdrawn it"),
        ("(float[2] x) => (float[2] y) { y = Relu(x) }", 999, "upgrade the onnx package"),
        ("(bfloat16[2] x) => (bfloat16[2] y) { y = Relu(x) }", 19, "the input 'x': got the ONNX type bfloat16"),
        ("(float[2] x) => (float[2] y) { y = Relu(z) }", 19, "malformed.*'z'"),
        ("(float[2] x) => (float[2] y) { z = Relu(y) y = Relu(z) }", 19, "malformed.*topologically"),
        ("(float[2] x) => (int32[2] y) { y = Relu(x) }", 19, "'y' is declared as int32, but comes to float32"),
        ("(float[2] x, double[2] z) => (float[2] y) { y = Add(x, z) }", 19, "'z' is float64, expected float32"),
        ("(float[2] x, float[3] z) => (float[2] y) { y = Add(x, z) }", 19, r"Add node 'y': got the shapes \[2\] and"),
        ("(float[1, 1, 4] x) => (int64[1, 1, 3] i) { y, i = MaxPool<kernel_shape=[2]>(x) }", 19, "optional output"),
        (
            "(int64[100] x) => (float[n] y) { most = ReduceMax(x) y = ConstantOfShape(most) }",
            19,
            "shape: depends on the elements of the input x",
        ),
    ],
)
def test_a_bad_graph_is_refused_when_it_is_loaded(text, opset, message):
    with pytest.raises(aq.AliquotError, match=message):
        aq.onnx.load(parsed(f"g {text}", opset))


def test_what_is_not_a_model_is_refused_by_name(tmp_path):
    (tmp_path / "page.onnx").write_text("<html>Not found</html>")
    for path, message in [("page.onnx", "is truncated, malformed or not"), ("none.onnx", "cannot"), ("", "cannot")]:
        with pytest.raises(aq.AliquotError, match=f"{path}: {message}"):
            aq.onnx.load(tmp_path / path)
    with pytest.raises(TypeError, match="model: got int, expected a path"):
        aq.onnx.load(3)


SAMPLE = """g (float[1, 2, h, w] x) => (float[1, 2, a, b] y)
    <float[2, 2, 1, 1] k = {1, 2, 3, 4}, int64[2] two = {2, 2}, int64[8] pads = {0, 0, 1, 1, 0, 0, 1, 1}> {
    c = Conv<strides=[1, 1], group=1>(x, k) p = MaxPool<kernel_shape=[2, 2]>(c) s = Shape<start=2>(x) m = Mul(s, two)
    r = Resize<mode="linear", axes=[2, 3], cubic_coeff_a=-0.5>(p, , , m) y = Pad<mode="edge">(r, pads) }"""


def sample_bytes():
    model = parsed(SAMPLE)
    del model.opset_import[1]
    return model.SerializeToString()


def test_every_truncation_is_refused():
    whole = sample_bytes()
    assert aq.onnx.load(whole).output_names == ("y",)
    for length in range(len(whole)):
        with pytest.raises(aq.AliquotError):
            aq.onnx.load(whole[:length])


@pytest.mark.slow
def test_a_damaged_file_is_refused_or_is_still_a_model():
    rng, refused = random.Random(7), 0
    for _ in range(200):
        damaged = bytearray(sample_bytes())
        damaged[rng.randrange(len(damaged))] = rng.choice([0, 1, 3, 127, 255, rng.randrange(256)])
        try:
            aq.onnx.load(bytes(damaged))
        except aq.AliquotError:
            refused += 1
    assert 120 < refused < 200
