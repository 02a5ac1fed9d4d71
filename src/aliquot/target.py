"""What a CPU has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

Architecture: TypeAlias = Literal["x86_64", "aarch64"]


@dataclass(frozen=True)
class Target:
    architecture: Architecture
    cpu: str
    """LLVM's name for the CPU. It tunes the code, but only `features` say which instructions may appear."""
    features: frozenset[str]
    """Every feature that generated code may use, in LLVM's spelling: "avx2", "avx512vbmi", "neon", "dotprod"."""

    @property
    def name(self) -> str:
        return self.architecture if self.cpu == "generic" else self.cpu

    def has(self, *features: str) -> bool:
        return self.features.issuperset(features)

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw", "avx512vl", "avx512dq") else 32 if self.has("avx2") else 16

    @property
    def vector_registers(self) -> int:
        return 32 if self.vector_bytes == 64 or self.architecture == "aarch64" else 16


_V1 = frozenset(["sse2"])
_V2 = _V1 | {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt"}
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe"}
_V4 = _V3 | {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}
_NEON = frozenset(["neon", "fp-armv8"])

USEFUL_FEATURES: dict[Architecture, frozenset[str]] = {
    "x86_64": _V4 | {"avx512vbmi", "avx512vbmi2", "avx512vnni", "avx512bitalg", "avx512vpopcntdq", "avxvnni", "gfni"},
    "aarch64": _NEON | {"dotprod", "i8mm", "fullfp16", "lse", "rdm"},
}
"""Whatever else a CPU has is left unused."""

GENERIC_TARGETS = {
    "x86-64": Target("x86_64", "x86-64", _V1),
    "x86-64-v2": Target("x86_64", "x86-64-v2", _V2),
    "x86-64-v3": Target("x86_64", "x86-64-v3", _V3),
    "x86-64-v4": Target("x86_64", "x86-64-v4", _V4),
    "aarch64": Target("aarch64", "generic", _NEON),
}
"""The names that need no LLVM. `codegen.llvm_targets` resolves the others."""

BASELINES = {"x86_64": GENERIC_TARGETS["x86-64"], "aarch64": GENERIC_TARGETS["aarch64"]}
