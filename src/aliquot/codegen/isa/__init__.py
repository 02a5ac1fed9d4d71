"""The operations for which LLVM's generic IR does not find the best instructions: one module per instruction set."""

from __future__ import annotations

from aliquot.codegen.builder import Builder
from aliquot.codegen.isa.arm import Arm
from aliquot.codegen.isa.portable import InstructionSet
from aliquot.codegen.isa.x86 import X86
from aliquot.target import Target

__all__ = ["InstructionSet", "instruction_set"]


def instruction_set(b: Builder, target: Target) -> InstructionSet:
    return (X86 if target.architecture == "x86_64" else Arm)(b, target)
