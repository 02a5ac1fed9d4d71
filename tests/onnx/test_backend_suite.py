"""The onnx package's own cases. Those of Resize and Upsample are compiled; the others go through the interpreter."""

import importlib
import pkgutil
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test import BackendTest
from onnx.backend.test.case import node as cases
from support.onnx_models import interpreted
from support.suites import quick_every

import aliquot as aq
from aliquot.onnx import backend
from aliquot.onnx.operators import OPERATORS

SLOW_TO_GENERATE = {"averagepool", "maxpool"}
"""Their expected values take seconds. test_operators.py has pools against onnxruntime."""


def collected():
    """Importing a module of cases generates them. The package's loader imports all, which takes ten seconds."""
    wanted = {name.lower() for name in OPERATORS} - SLOW_TO_GENERATE | {"batchnorm", "instancenorm"}
    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.iter_modules(cases.__path__):
            if module.name.replace("_", "").removesuffix("op") in wanted:
                importlib.import_module(f"{cases.__name__}.{module.name}")
    return {case.name: case for case in cases._NodeTestCases if "expanded" not in case.name}


CASES = collected()
RESIZES = [name for name in CASES if re.match("test_(resize|upsample)", name)]
BY_OPERATOR = {}
for _name, _case in CASES.items():
    if _name not in RESIZES:
        BY_OPERATOR.setdefault(_case.model.graph.node[-1].op_type, []).append(_case)

DOCUMENTED_REFUSALS = "|".join(
    [
        "got the ONNX type",
        "expected a tensor",
        "no elements",
        "expected every length in 1",
        "training_mode",
        "expected one constant whole number",
    ]
)


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def test_no_case_of_resize_or_upsample_is_missed():
    assert len(RESIZES) >= 40


@pytest.mark.parametrize("name", quick_every(14, RESIZES))
def test_resize_and_upsample_pass_through_the_backend(name):
    case = CASES[name]
    prepared = backend.prepare(case.model, "CPU")
    for inputs, outputs in case.data_sets:
        BackendTest.assert_similar_outputs(outputs, prepared.run(inputs), rtol=case.rtol, atol=case.atol)


@pytest.mark.parametrize("operator", quick_every(3, BY_OPERATOR))
def test_a_case_passes_or_is_refused_for_a_documented_reason(operator):
    passed = 0
    for case in BY_OPERATOR[operator]:
        ((inputs, outputs),) = case.data_sets
        proto = onnx.ModelProto.FromString(case.model.SerializeToString())
        proto.opset_import[0].version = max(proto.opset_import[0].version, 7)  # Not has never changed.
        try:
            results = interpreted(aq.onnx.load(proto), *map(as_array, inputs))
        except aq.AliquotError as error:
            assert re.search(DOCUMENTED_REFUSALS, str(error)), case.name
            continue
        for actual, expected in zip(results, map(as_array, outputs), strict=True):
            np.testing.assert_allclose(actual, expected, case.rtol, case.atol, err_msg=case.name, strict=True)
        passed += 1
    assert passed or operator == "CastLike"  # Its cases give the type by a tensor with no elements.


def test_one_node_runs_and_its_outputs_have_names():
    node = onnx.helper.make_node("Resize", ["x", "", "scales"], ["y"])
    outputs = backend.run_node(node, [np.float32([1, 2]), np.float32([2])])
    assert outputs["y"].tolist() == outputs[0].tolist() == [1, 1, 2, 2]


def test_the_backend_says_what_it_can_run():
    model = CASES["test_resize_upsample_scales_nearest"].model
    assert backend.is_compatible(model) and backend.supports_device("CPU")
    assert not backend.is_compatible(model, "CUDA") and not backend.is_compatible(onnx.ModelProto())
