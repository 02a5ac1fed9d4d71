"""Which vector operations a target has. `codegen.isa` emits them."""

from __future__ import annotations

from dataclasses import dataclass

from aliquot.target import Target

MAX_WINDOWS = 4
"""How many permute units one window may span. Beyond that, permuting costs more than it saves."""

LINE_BYTES = 64
"""Of a cache line."""

CHUNK_BYTES = 16
"""Interleaving instructions work within this many bytes on every target."""


@dataclass(frozen=True)
class PermuteUnit:
    """One variable permute picks any of the granules in `bytes` consecutive bytes."""

    bytes: int
    granule: int

    @property
    def clears(self) -> bool:
        """Whether a pick with its top bit set gives zero."""
        return self.bytes == CHUNK_BYTES


def permute_unit(target: Target, element_bytes: int) -> PermuteUnit | None:
    granule = min(element_bytes, 4)
    if target.vector_bytes == 64 and (granule > 1 or target.has("avx512vbmi")):
        return PermuteUnit(64, granule)
    if target.has("avx2") and granule == 4:
        return PermuteUnit(32, granule)
    if target.has("ssse3") or target.has("neon"):
        return PermuteUnit(CHUNK_BYTES, 1)
    return None


def has_byte_dot(target: Target) -> bool:
    """Four products of unsigned and signed bytes, summed in 32 bits."""
    return target.has("avx512vnni", "avx512vl") or any(map(target.has, ("avxvnni", "i8mm", "dotprod")))


def has_word_dot(target: Target) -> bool:
    """Two products of signed 16-bit words, summed in 32 bits by one instruction. NEON takes three."""
    return target.architecture == "x86_64"
