"""The time of a first call with an empty cache, beside that of release a4d9389, whose sources git gives.

Run as a module, this times one program with whichever Aliquot is on the path.
"""

from __future__ import annotations

import compileall
import functools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.markdown import significant, table

RELEASE = "a4d9389"
_ROOT = Path(__file__).parents[1]
_ROUNDS = 3


@dataclass(frozen=True)
class FirstCall:
    program: str
    seconds: float
    released_seconds: float


def _resize(dtype: str, size: tuple[int, int], method: str, like: str | None) -> Callable[[], object]:
    import aliquot as aq

    return functools.partial(aq.resize, np.ones((1080, 1920, 3), dtype), size, method, like=like)


def _pyramid() -> Callable[[], object]:
    """A Laplacian pyramid of five levels that is sharpened and collapsed: ten resizes, and eight stages a level."""
    import aliquot as aq

    def blurred(x: Any) -> Any:
        x = np.pad(x, 1, mode="edge")
        x = (x[:-2] + 2 * x[1:-1] + x[2:]) / 4
        return (x[:, :-2] + 2 * x[:, 1:-1] + x[:, 2:]) / 4

    def sharpened(x: Any, levels: int = 5) -> Any:
        if not levels:
            return x
        small = blurred(x)[::2, ::2]
        return aq.resize(sharpened(small, levels - 1), x.shape) + 1.5 * (x - aq.resize(small, x.shape))

    return functools.partial(aq.jit(sharpened), np.ones((1080, 1920), np.float32))


def _resnet() -> Callable[[], object]:
    """ResNet-18 with its batch normalisations folded, as torch exports it."""
    from onnx import TensorProto, helper, numpy_helper

    import aliquot as aq

    nodes, weights, random = [], [], np.random.default_rng(0)

    def node(kind: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(kind, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def weight(*shape: int) -> str:
        weights.append(numpy_helper.from_array(random.normal(0, 0.02, shape).astype(np.float32), f"w{len(weights)}"))
        return weights[-1].name

    def conv(x: str, before: int, after: int, side: int, stride: int) -> str:
        kernel = weight(after, before, side, side)
        return node("Conv", x, kernel, weight(after), strides=[stride] * 2, pads=[side // 2] * 4)

    x, before = node("Relu", conv("x", 3, 64, 7, 2)), 64
    x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for after in (64, 64, 128, 128, 256, 256, 512, 512):
        y = conv(node("Relu", conv(x, before, after, 3, after // before)), after, after, 3, 1)
        x, before = node("Relu", node("Add", y, x if after == before else conv(x, before, after, 1, 2))), after
    y = node("Gemm", node("Flatten", node("GlobalAveragePool", x)), weight(1000, 512), weight(1000), transB=1)
    ends = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
        for name, shape in [("x", [1, 3, 224, 224]), (y, [1, 1000])]
    ]
    model = helper.make_model(
        helper.make_graph(nodes, "resnet", *ends, weights), opset_imports=[helper.make_opsetid("", 17)]
    )
    load = functools.cache(lambda: aq.onnx.load(model))
    return lambda: load()(np.ones((1, 3, 224, 224), np.float32))


PROGRAMS: dict[str, tuple[Callable[[], Callable[[], object]], float]] = {
    "`resize`, exact, bilinear": (functools.partial(_resize, "uint8", (224, 224), "bilinear", None), 1 / 2),
    "`resize`, Pillow's bicubic": (functools.partial(_resize, "uint8", (224, 224), "bicubic", "pillow"), 1 / 2),
    "`resize`, Pillow's Lanczos, enlarging": (
        functools.partial(_resize, "uint8", (1440, 2560), "lanczos", "pillow"),
        1 / 2,
    ),
    "`resize`, OpenCV's linear": (functools.partial(_resize, "uint8", (360, 600), "bilinear", "opencv"), 1 / 2),
    "`resize`, torch's bilinear, floats": (
        functools.partial(_resize, "float32", (512, 512), "bilinear", "torch"),
        1 / 2,
    ),
    "A pyramid of 40 stages": (_pyramid, 1 / 3),
    "ResNet-18 through ONNX": (_resnet, 1 / 3),
}
"""With the share of the release's time that each should take."""


def measure() -> Iterator[FirstCall]:
    """It gives nothing in a checkout that lacks the release."""
    with tempfile.TemporaryDirectory() as released:
        archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=_ROOT, capture_output=True)
        if archive.returncode:
            return
        subprocess.run(["tar", "-xC", released], input=archive.stdout, check=True)
        sources = [_ROOT / "src", Path(released, "src")]
        for source in sources:
            compileall.compile_dir(source, quiet=2)
        for program in PROGRAMS:
            rounds = [[_in_new_process(program, source) for source in sources] for _ in range(_ROUNDS)]
            yield FirstCall(program, *np.median(rounds, axis=0).tolist())


def _in_new_process(program: str, source: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"PYTHONPATH": str(source), "ALIQUOT_CACHE_DIR": cache, "ALIQUOT_NUM_THREADS": "1"}
        command = [sys.executable, "-m", __name__, program]
        return float(subprocess.run(command, cwd=_ROOT, env=variables, stdout=subprocess.PIPE, check=True).stdout)


def _extra_seconds(call: Callable[[], object]) -> float:
    """How much longer its first call takes than its second."""
    times = [time.perf_counter()]
    for _ in range(2):
        call()
        times.append(time.perf_counter())
    return (times[1] - times[0]) - (times[2] - times[1])


def report(measured: Sequence[FirstCall]) -> str:
    rows = []
    for each in measured:
        share, most = each.seconds / each.released_seconds, PROGRAMS[each.program][1]
        seconds = [f"{significant(value, 2)} s" for value in (each.seconds, each.released_seconds)]
        rows.append([each.program, *seconds, f"{share:.2f}", f"{most:.2f}", "met" if share <= most else "missed"])
    return "### First calls\n\n" + table(["Program", "Now", RELEASE, "Share", "At most", "Verdict"], rows)


if __name__ == "__main__":
    print(_extra_seconds(PROGRAMS[sys.argv[1]][0]()))
