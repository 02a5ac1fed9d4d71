"""Small ONNX models, and three ways to run them: compiled, in the interpreter, and in onnxruntime."""

import os

import numpy as np
import onnx
from onnx import helper, numpy_helper
from support.tensors import as_list

from aliquot.ir.interpreter import interpret

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def parsed(text, opset=19):
    """A model from the text of its graph."""
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "other": 1]> {text}')


def one_node(operator, inputs, constants=None, *, opset=19, symbolic=(), **attributes):
    """`inputs` maps each operand's name to an array like it, in order. None leaves an operand out.

    The operands named in `constants` become initialisers. The first operand's `symbolic` axes get names.
    """
    given = {name: np.asarray(array) for name, array in inputs.items() if array is not None}
    fixed = [numpy_helper.from_array(given[name], name) for name in given if name in (constants or ())]
    declared = []
    for name, array in given.items():
        if name not in (constants or ()):
            shape = [f"n{dim}" if dim in symbolic and not declared else n for dim, n in enumerate(array.shape)]
            declared.append(helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape))
    node = helper.make_node(operator, [name if name in given else "" for name in inputs], ["y"], **attributes)
    result = helper.make_tensor_value_info(
        "y", declared[0].type.tensor_type.elem_type, [None] * len(declared[0].type.tensor_type.shape.dim)
    )
    graph = helper.make_graph([node], "graph", declared, [result], fixed)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def in_onnxruntime(model, *arrays):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(None, {each.name: array for each, array in zip(session.get_inputs(), arrays, strict=True)})


def interpreted(model, *arrays):
    """What the loaded `model` would return, for a tenth of the time that compiling takes."""
    named = dict(zip(model.input_names, arrays, strict=True))
    trace, scalars = model._find_trace(named)
    results = interpret(trace.func, *(array for name, array in named.items() if name not in trace.settings), **scalars)
    return as_list(results)


MERGE = """g (float[c, h, w] low, float[c, big_h, big_w] "skip/0") => (float[c, big_h, big_w] y, int64[3] size) {
    size = Shape("skip/0") up = Resize(low, , , size) sum = Add(up, "skip/0") y = Relu(sum) }"""
LOW, SKIP = np.float32([[[1, -9]]]), np.float32([[[1, 2, 3, 4]]])
MERGED = [[[[2, 3, 0, 0]]], [1, 1, 4]]
"""What MERGE makes of LOW and SKIP."""
