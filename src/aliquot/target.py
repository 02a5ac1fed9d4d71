"""What a CPU has: its features, its vector and permute units, its caches, and what things cost on it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from aliquot.locks import cached_property

Architecture: TypeAlias = Literal["x86_64", "aarch64"]


LINE_BYTES = 64
"""The size of a cache line."""
CHUNK_BYTES = 16
"""Interleaving instructions work within this many bytes on every target."""
MAX_LANES = 128
"""The most lanes that one vector loop has, which may take several registers."""
MOST_CHANNELS = 16
"""A last axis up to this long shares its vectors with the axis before it, if its length is a constant."""

MAX_WINDOWS = 4
"""How many permute units one window may span. Beyond that, permuting costs more than it saves."""


@dataclass(frozen=True)
class Cycles:
    """What things cost, for one register unless said otherwise. `python -m bench --regret` tests them."""

    simple: float = 0.3
    """An addition of integers, a comparison, a logical operation."""
    multiply: float = 0.5
    """Also a conversion, and any arithmetic on floats."""
    divide: float = 4.0
    elementary: float = 10.0
    """exp, log and their like."""
    float_latency: float = 4.0
    """From one step of a float reduction to the next."""
    load: float = 0.5
    store: float = 1.0
    partial_store: float = 10.0
    """Of some lanes only, without AVX-512."""
    shuffle: float = 0.5
    lane: float = 1.0
    """Loading or storing one lane by itself, in a gather or otherwise."""
    iteration: float = 1.0
    row: float = 6.0
    """Starting a loop."""
    ring: float = 20.0
    """The bookkeeping of a rolling buffer."""
    first_cache_bytes: int = 32 << 10
    second_cache_bytes: int = 512 << 10
    second_cache_byte: float = 1 / 64
    """Fetching a byte from the second cache, beyond what arithmetic hides."""
    far_byte: float = 1 / 16

    def per_byte(self, footprint: float) -> float:
        """Fetching a byte again, after so many others."""
        if footprint <= self.first_cache_bytes:
            return 0
        return self.second_cache_byte if footprint <= self.second_cache_bytes else self.far_byte


@dataclass(frozen=True)
class PermuteUnit:
    """One variable permute picks any of the granules in `bytes` consecutive bytes."""

    bytes: int
    granule: int

    @property
    def clears(self) -> bool:
        """Whether a pick that has its top bit set, and is beyond the windows, gives zero."""
        return self.bytes == CHUNK_BYTES

    def most_windows(self, loads: float | None) -> int:
        """Up to how many windows permuting beats filling each chunk with so many loads, if that can be done."""
        return MAX_WINDOWS if loads is None or self.bytes == LINE_BYTES else min(round(loads / 2), MAX_WINDOWS)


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

    @cached_property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512bw", "avx512vl", "avx512dq") else 32 if self.has("avx2") else 16

    @property
    def vector_registers(self) -> int:
        return 32 if self.vector_bytes == 64 or self.architecture == "aarch64" else 16

    @cached_property
    def cycles(self) -> Cycles:
        return Cycles(second_cache_bytes=1 << 20) if self.vector_bytes == 64 else Cycles()

    def registers(self, lanes: float, element_bytes: int) -> float:
        """How many registers so many lanes take."""
        return max(1.0, lanes * element_bytes / self.vector_bytes)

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

    def table_bytes(self, element_bytes: int) -> int:
        """The size up to which permuting a whole table is cheaper than gathering from it."""
        unit = self.permute_unit(element_bytes)
        return 0 if unit is None else 256 if element_bytes == 1 else MAX_WINDOWS * unit.bytes

    @property
    def has_fma(self) -> bool:
        return self.has("fma") or self.has("neon")

    def can_gather(self, element_bytes: int) -> bool:
        """Whether one instruction loads such an element for each lane, from anywhere."""
        return self.has("avx2") and element_bytes >= 4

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
