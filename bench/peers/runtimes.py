"""Tensor libraries. onnxruntime and OpenVINO run the same ONNX graph, with its inputs and output bound beforehand."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from bench.model import Array, Contender, Runner, Shape, aligned_zeros, thread_count


@dataclass(frozen=True)
class Tensors:
    inputs: Sequence[Array]
    output_shape: Shape
    output_dtype: str

    def new_output(self) -> Array:
        return aligned_zeros(self.output_shape, self.output_dtype)


def all_runtimes(tensors: Tensors, onnx_nodes: str, torch_code: Callable[..., object]) -> list[Contender]:
    """`onnx_nodes`, in ONNX's text syntax, makes y from x0, x1...; `torch_code(torch, *inputs, out)` fills out."""
    return [
        Contender("onnxruntime", "library", lambda: _onnxruntime(tensors, _onnx_model(tensors, onnx_nodes))),
        Contender("OpenVINO", "library", lambda: _openvino(tensors, _onnx_model(tensors, onnx_nodes))),
        Contender("torch", "library", lambda: _torch(tensors, torch_code)),
    ]


def onnx_resize(output: str, source: str, shape: Shape, mode: str, coordinates: str) -> str:
    sizes = f"{output}_sizes = Constant<value = int64[{len(shape)}] {{{', '.join(map(str, shape))}}}>()"
    attributes = f'mode = "{mode}", coordinate_transformation_mode = "{coordinates}", nearest_mode = "floor"'
    return f"{sizes} {output} = Resize<{attributes}>({source}, , , {output}_sizes) "


def _onnx_model(tensors: Tensors, nodes: str) -> bytes:
    import onnx.parser

    def declare(name: str, dtype: str, shape: Shape) -> str:
        return f"{dtype.replace('float32', 'float')}{list(shape)} {name}"

    inputs = ", ".join(declare(f"x{i}", x.dtype.name, x.shape) for i, x in enumerate(tensors.inputs))
    output = declare("y", tensors.output_dtype, tensors.output_shape)
    text = f'<ir_version: 8, opset_import: ["" : 13]> workload ({inputs}) => ({output}) {{ {nodes} }}'
    return onnx.parser.parse_model(text).SerializeToString()


def _onnxruntime(tensors: Tensors, model: bytes) -> Runner:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when the library starts.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    binding, output = session.io_binding(), tensors.new_output()
    for i, array in enumerate(tensors.inputs):
        binding.bind_cpu_input(f"x{i}", array)
    binding.bind_output("y", "cpu", 0, output.dtype, output.shape, output.ctypes.data)
    return Runner(lambda: session.run_with_iobinding(binding), lambda: [output])


def _openvino(tensors: Tensors, model: bytes) -> Runner:
    # The package would import its conversion tools, which report each import to Intel. It does without them.
    blocked: Any = None
    sys.modules["openvino.tools.ovc"] = sys.modules["openvino_telemetry"] = blocked
    import openvino

    settings = {
        "INFERENCE_NUM_THREADS": thread_count(),
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",  # The default is bfloat16 where the CPU has it.
        "ENABLE_CPU_PINNING": False,
        "ENABLE_HYPER_THREADING": True,
    }
    core = openvino.Core()
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    output = tensors.new_output()
    for i, array in enumerate(tensors.inputs):
        request.set_input_tensor(i, openvino.Tensor(array, shared_memory=True))
    request.set_output_tensor(openvino.Tensor(output, shared_memory=True))
    return Runner(lambda: request.infer(share_outputs=True), lambda: [output])


def _torch(tensors: Tensors, code: Callable[..., object]) -> Runner:
    import torch

    torch.set_num_threads(thread_count())
    output = tensors.new_output()
    arguments = [torch.from_numpy(array) for array in (*tensors.inputs, output)]
    return Runner(lambda: code(torch, *arguments), lambda: [output])
