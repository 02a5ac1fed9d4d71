"""LLVM, through llvmlite: optimising text, emitting objects or assembly, and loading objects."""

from __future__ import annotations

import contextlib
import functools
import re
import sys
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aliquot.locks import COMPILER_LOCK
from aliquot.target import BASELINES, LINE_BYTES, Architecture, Target


@functools.cache
def binding() -> Any:
    """`llvmlite.binding`, which takes too long to import for `import aliquot` to do it."""
    with COMPILER_LOCK:
        import llvmlite.binding

        llvmlite.binding.initialize_all_targets()
        llvmlite.binding.initialize_all_asmprinters()
        return llvmlite.binding


def version() -> str:
    return f"LLVM {binding().llvm_version_info}, llvmlite {sys.modules['llvmlite'].__version__}"


def host_triple() -> str:
    with COMPILER_LOCK:
        return str(binding().get_process_triple())


def host_architecture() -> str:
    name = host_triple().partition("-")[0]
    return "aarch64" if name == "arm64" else name


def triple_for(architecture: Architecture) -> str:
    return host_triple() if architecture == host_architecture() else f"{architecture}-unknown-linux-gnu"


def compile_object(text: str, target: Target) -> bytes:
    with _optimised(text, target) as (module, machine):
        return bytes(machine.emit_object(module))


def compile_assembly(text: str, target: Target) -> str:
    with _optimised(text, target) as (module, machine):
        return str(machine.emit_assembly(module))


@contextlib.contextmanager
def _optimised(text: str, target: Target) -> Iterator[tuple[Any, Any]]:
    """The verified and optimised module, and the machine to emit it with."""
    llvm = binding()
    # The context must outlive its module.
    with (
        COMPILER_LOCK,
        _machine_for(target) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(_with_tuning(text, target), context) as module,
    ):
        module.triple = machine.triple
        with machine.target_data as layout:
            module.data_layout = str(layout)
        module.verify()
        _run_passes(module, machine)
        yield module, machine


def _machine_for(target: Target) -> Any:
    """The baseline CPU plus the target's features. The CPU's own name would imply features that a VM may hide."""
    family = binding().Target.from_triple(triple_for(target.architecture))
    features = ",".join(f"+{feature}" for feature in sorted(target.features))
    cpu = BASELINES[target.architecture].cpu
    return family.create_target_machine(cpu, features, opt=2, reloc="pic", codemodel="small")


def _with_tuning(text: str, target: Target) -> str:
    """llvmlite cannot set string attributes, so they go into the text of each definition."""
    attributes = f'"tune-cpu"="{target.cpu}" "prefer-vector-width"="{8 * target.vector_bytes}"'
    return re.sub(r"(\ndefine .*)\{(?=\n)", rf"\1{attributes} {{", "\n" + text)


def _run_passes(module: Any, machine: Any) -> None:
    """Peepholes alone. Lowering has vectorised and unrolled, and `flow` has shared and hoisted."""
    llvm = binding()
    with (
        llvm.create_pipeline_tuning_options() as options,
        llvm.create_pass_builder(machine, options) as builder,
        llvm.create_new_module_pass_manager() as passes,
    ):
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)
        if type(passes)._dispose is llvm.ffi.ObjectRef._dispose:
            # This llvmlite's `close` inherits an empty method, and would leak the whole pipeline.
            llvm.newpassmanagers.NewPassManager._dispose(passes)
            passes.detach()


class Library:
    """An object linked into this process. Its addresses are valid while it lives."""

    def __init__(self, code: bytes, *symbols: str, constants: Mapping[str, bytes] | None = None) -> None:
        llvm = binding()
        self._constants = {name: _aligned_copy(data) for name, data in (constants or {}).items()}
        with COMPILER_LOCK, contextlib.ExitStack() as resources:
            while _dropped:
                _dropped.pop().close()
            builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
            for symbol in symbols:
                builder.export_symbol(symbol)
            for name, memory in self._constants.items():
                builder.import_symbol(name, memory.ctypes.data)
            # A shared JIT would keep some memory for each library that it has dropped.
            # JITLink maps an object in one piece. The older linker maps each section by itself, and aborts the process
            # when a large array between them puts the constants over 2 GB from the code.
            jit = resources.enter_context(llvm.create_lljit_compiler(use_jit_link=True))
            tracker = resources.enter_context(builder.link(jit, "library"))
            self.addresses: dict[str, int] = {symbol: tracker[symbol] for symbol in symbols}
            weakref.finalize(self, _dropped.append, resources.pop_all())


def _aligned_copy(data: bytes) -> NDArray[np.uint8]:
    memory = np.empty(len(data) + LINE_BYTES, np.uint8)
    copy = memory[-memory.ctypes.data % LINE_BYTES :][: len(data)]
    copy[:] = np.frombuffer(data, np.uint8)
    return copy


_dropped: list[contextlib.ExitStack] = []
"""Libraries that the next one to be linked will free. A finaliser may run anywhere, so it must wait for no lock."""
