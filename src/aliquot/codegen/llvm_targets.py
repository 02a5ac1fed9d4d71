"""From a target's name to what that CPU has."""

from __future__ import annotations

import functools
import os
import re
import sys
from pathlib import Path

from aliquot.codegen import llvm
from aliquot.errors import ArgumentTypeError, TargetError
from aliquot.locks import COMPILER_LOCK
from aliquot.target import BASELINES, GENERIC_TARGETS, USEFUL_FEATURES, Architecture, Target

_EXPECTED = f"native, {', '.join(GENERIC_TARGETS)}, or LLVM's name for a 64-bit x86 or Arm CPU"


def resolve_target(name: str | Target = "native") -> Target:
    if isinstance(name, Target):
        return name
    if not isinstance(name, str):
        raise ArgumentTypeError(f"target: got {type(name).__name__} {name!r}, expected a name: {_EXPECTED}")
    argument = "target"
    if name in ("native", "llvm"):  # The latter is TVM's word.
        argument, name = "ALIQUOT_TARGET", os.environ.get("ALIQUOT_TARGET", "").strip() or "native"
    target = host_target() if name == "native" else GENERIC_TARGETS.get(name) or _named_cpu(name)
    if target is None:
        raise TargetError(f"{argument}: got {name!r}, expected {_EXPECTED}")
    return target


@functools.cache
def host_target() -> Target:
    architecture = next((each for each in USEFUL_FEATURES if each == llvm.host_architecture()), None)
    if architecture is None:
        raise TargetError(f"this machine is {llvm.host_triple()}, expected x86-64 or AArch64")
    with COMPILER_LOCK:
        cpu = llvm.binding().get_host_cpu_name()
        try:
            present = {name for name, has in llvm.binding().get_host_cpu_features().items() if has}
        except RuntimeError:  # LLVM cannot ask every operating system.
            present = set()
    return Target(architecture, cpu, BASELINES[architecture].features | USEFUL_FEATURES[architecture] & present)


def why_not_runnable(target: Target) -> str | None:
    host = host_target()
    if target.architecture != host.architecture:
        return f"this CPU is {host.architecture}, not {target.architecture}"
    missing = sorted(target.features - host.features)
    return f"this CPU ({host.cpu}) lacks {', '.join(missing)}" if missing else None


@functools.cache
def _named_cpu(name: str) -> Target | None:
    """Asks in a child process, because LLVM prints warnings or exits on a name that it does not know."""
    import subprocess

    if name == "generic" or not re.fullmatch(r"[a-z0-9][a-z0-9_.-]{0,63}", name):  # Each family has a "generic".
        return None
    script = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m.print_features(sys.argv[1])"
    paths = [str(Path(__file__).parents[2]), *map(str, sys.path)]
    try:
        answer = subprocess.run([sys.executable, "-c", script, name, *paths], capture_output=True, text=True).stdout
    except OSError as error:
        raise TargetError(f"target: cannot ask LLVM about {name!r} ({error}); use a generic target") from error
    for architecture, features in USEFUL_FEATURES.items():
        if architecture in answer.split():
            return Target(architecture, name, features.intersection(answer.split()))
    return None


def print_features(cpu: str) -> None:
    """Prints the CPU's architecture and useful features, or nothing."""
    # In 32-bit mode LLVM survives any x86 name, and grants no feature to one that it does not know.
    probes: list[tuple[Architecture, str]] = [("x86_64", "i686"), ("aarch64", "aarch64")]
    for architecture, mode in probes:
        features = _implied_features(f"{mode}-unknown-linux-gnu", cpu, USEFUL_FEATURES[architecture])
        if features >= BASELINES[architecture].features:
            print(architecture, *features)
            return


def _implied_features(triple: str, cpu: str, candidates: frozenset[str]) -> set[str]:
    """llvmlite cannot list a CPU's features, but LLVM inlines a function only where its features are present."""
    text = "\n".join(
        f'define internal void @"needs {feature}"(ptr %p) "target-cpu"="{cpu}" "target-features"="+{feature}" '
        f"{{ store volatile i8 0, ptr %p ret void }}\n"
        f'define void @"calls {feature}"(ptr %p) "target-cpu"="{cpu}" '
        f'{{ call void @"needs {feature}"(ptr %p) ret void }}'
        for feature in candidates
    )
    module = llvm.binding().parse_assembly(f'target triple = "{triple}"\n{text}')
    machine = llvm.binding().Target.from_triple(triple).create_target_machine()
    builder = llvm.binding().create_pass_builder(machine, llvm.binding().create_pipeline_tuning_options(2))
    builder.getModulePassManager().run(module, builder)
    left = {function.name for function in module.functions}
    return {feature for feature in candidates if f"needs {feature}" not in left}
