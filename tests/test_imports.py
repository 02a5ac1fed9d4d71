"""The package is a stack of layers, and imports point one way only."""

import ast
import importlib
import re
from pathlib import Path

import pytest

import aliquot

PACKAGE = Path(aliquot.__file__).parent
LAYERS = [
    *("errors", "locks", "target", "ir", "arith", "te", "resample", "topi", "schedule", "script", "lower"),
    *("codegen", "compiler", "runtime", "executable", "frontend", "models", "compat", "onnx", "tir", "nd"),
    *("cli", "__main__", "__init__"),
]
PEERS = {"cv2", "halide", "onnxruntime", "openvino", "scipy", "skimage", "tvm"}


def imports():
    """(file, its layer, a dotted name that it imports), wherever in the file that is."""
    for path in sorted(PACKAGE.rglob("*.py")):
        file = path.relative_to(PACKAGE)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((str(file), Path(file.parts[0]).stem, prefix + alias.name) for alias in node.names)


IMPORTS = list(imports())
INSIDE = [(file, layer, name.split(".")[1]) for file, layer, name in IMPORTS if name.startswith("aliquot.")]


def test_a_layer_imports_only_from_those_before_it():
    allowed = {layer: {*LAYERS[: position + 1], "__version__"} for position, layer in enumerate(LAYERS)}
    assert [(file, used) for file, layer, used in INSIDE if used not in allowed[layer]] == []


SEAMS = [{"ir.expr", "ir.ops"}, {"te.tensor", "te.elementwise"}]
"""Classes whose operators must reach the functions that are built on them."""


def test_no_modules_import_each_other_in_a_circle_but_for_the_seams():
    """Imports inside functions, and those for the type checker, count too."""
    modules = {file: file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file, _, _ in IMPORTS}
    used = {module: set() for module in modules.values()}
    for file, _, name in IMPORTS:
        name = name.removeprefix("aliquot.") if name.startswith("aliquot.") else ""
        if found := next((each for each in (name, name.rpartition(".")[0]) if each in used), None):
            used[modules[file]].add(found)
    reached = {module: set(direct) for module, direct in used.items()}
    for middle in used:
        for others in reached.values():
            others |= reached[middle] if middle in others else set()
    circles = {frozenset(each for each in reached[module] if module in reached[each]) for module in used}
    assert circles - {frozenset()} == set(map(frozenset, SEAMS))


def test_the_compiler_does_not_know_what_a_resize_is():
    compiler = ("schedule", "lower", "codegen", "compiler", "runtime")
    assert [file for file, layer, used in INSIDE if layer in compiler and used in ("resample", "topi")] == []


def test_only_codegen_imports_llvmlite():
    assert {layer for _, layer, name in IMPORTS if name.startswith("llvmlite")} == {"codegen"}


def test_no_peer_library_does_the_work():
    assert [(file, name) for file, _, name in IMPORTS if name.split(".")[0] in PEERS] == []


PUBLIC = [
    "",
    ".arith",
    ".nd",
    ".runtime",
    ".script",
    ".te",
    ".tir",
    ".topi",
    ".topi.image",
    ".topi.nn",
    ".frontend",
    ".onnx",
    ".onnx.backend",
]


@pytest.mark.parametrize("name", PUBLIC)
def test_everything_offered_exists_and_is_in_the_manual(name):
    module = importlib.import_module(f"aliquot{name}")
    assert [each for each in module.__all__ if not hasattr(module, each)] == []
    manual = (Path(__file__).parents[1] / "docs" / "api.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", manual))))
    assert [each for each in module.__all__ if each not in listed] == []
