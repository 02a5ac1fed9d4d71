"""What a CPU has: its features, its vector and permute units, and its caches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

Architecture: TypeAlias = Literal["x86_64", "aarch64"]


LINE_BYTES = 64
"""The size of a cache line."""
CHUNK_BYTES = 16
"""Interleaving instructions work within this many bytes on every target."""
MAX_LANES = 128
"""The most lanes that one vector loop has, which may take several registers."""
MAX_WINDOWS = 4
"""How many permute units one window may span. Beyond that, permuting costs more than it saves."""


@dataclass(frozen=True)
class PermuteUnit:
    """One variable permute picks any of the granules in `bytes` consecutive bytes."""

    bytes: int
    granule: int

    @property
    def clears(self) -> bool:
        """Whether a pick with its top bit set gives zero."""
        return self.bytes == CHUNK_BYTES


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

    def permute_unit(self, element_bytes: int) -> PermuteUnit | None:
        """The widest variable permute of such elements, if there is one."""
        granule = min(element_bytes, 4)
        if self.vector_bytes == 64 and (granule > 1 or self.has("avx512vbmi")):
            return PermuteUnit(64, granule)
        if self.has("avx2") and granule == 4:
            return PermuteUnit(32, granule)
        if self.has("ssse3") or self.has("neon"):
            return PermuteUnit(CHUNK_BYTES, 1)
        return None

    @property
    def has_byte_dot(self) -> bool:
        """Whether one instruction sums four products of unsigned and signed bytes in 32 bits."""
        return self.has("avx512vnni", "avx512vl") or any(map(self.has, ("avxvnni", "i8mm", "dotprod")))

    @property
    def has_word_dot(self) -> bool:
        """Whether one instruction sums two products of signed 16-bit words in 32 bits. NEON takes three."""
        return self.architecture == "x86_64"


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
