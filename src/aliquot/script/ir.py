"""TVMScript's `I`."""

from __future__ import annotations

from typing import Any

from aliquot.script.reader import from_class


def ir_module(mod: object = None, check_well_formed: bool = True, s_tir: bool = False) -> Any:
    """The IRModule of the decorated class's functions. The flags are TVM's, and change nothing."""
    return ir_module if mod is None else from_class(mod)
