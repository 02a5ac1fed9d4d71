"""Reading TVMScript. `statements` reads a draft from the syntax tree, and `assemble` proves it to be a function."""

from aliquot.script import ir, tirx
from aliquot.script.ir import ir_module
from aliquot.script.reader import from_source

tir = tirx
"""Its name until TVM renamed it."""

__all__ = ["from_source", "ir", "ir_module", "tir", "tirx"]
