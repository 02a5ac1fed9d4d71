"""What the figures were measured on."""

from __future__ import annotations

import os
import platform
from importlib import metadata
from pathlib import Path

_FEATURES = {"avx2": "AVX2", "avx512bw": "AVX-512", "avx512vbmi": "VBMI", "avx512_vnni": "VNNI", "asimd": "NEON"}
_PACKAGES = (
    *("aliquot", "llvmlite", "numpy", "apache-tvm", "cykooz.resizer", "halide", "onnxruntime"),
    *("opencv-python-headless", "openvino", "pic-scale", "pillow", "torch"),
)


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    flags = facts.get("flags", facts.get("Features", "")).split()
    details = [f"family {facts['cpu family']}, model {facts['model']}"] if "cpu family" in facts else []
    details += [name for flag, name in _FEATURES.items() if flag in flags]
    cpu = facts.get("model name", platform.machine()) + (f" ({', '.join(details)})" if details else "")
    target = f" ALIQUOT_TARGET={os.environ['ALIQUOT_TARGET']}." if "ALIQUOT_TARGET" in os.environ else ""
    versions = [f"{name} {each.version}" for name in _PACKAGES for each in list(metadata.distributions(name=name))[:1]]
    return (
        f"{cpu}, {usable_cpus()} CPUs, {platform.system()}, Python {platform.python_version()}.{target}\n"
        f"{', '.join(versions)}."
    )
