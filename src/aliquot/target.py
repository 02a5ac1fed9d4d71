"""What a CPU has."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Target:
    architecture: Literal["x86_64", "aarch64"]
    cpu: str
    """LLVM's name for the CPU."""
    features: frozenset[str]
    """Every feature that generated code may use, in LLVM's spelling: "avx2", "avx512vbmi", "neon", "dotprod"."""

    def has(self, *features: str) -> bool:
        return self.features.issuperset(features)

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw", "avx512vl", "avx512dq") else 32 if self.has("avx2") else 16

    @property
    def vector_registers(self) -> int:
        return 32 if self.vector_bytes == 64 or self.architecture == "aarch64" else 16
