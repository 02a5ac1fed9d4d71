"""What the logger `aliquot` says of each compilation."""

from __future__ import annotations

import logging
from typing import NamedTuple

from aliquot.compiler.formulas import Values
from aliquot.ir.expr import Expr

_LONGEST_SHOWN = 60
_logger = logging.getLogger("aliquot")


class Origin(NamedTuple):
    """Where a kernel comes from, in its user's words."""

    name: str = "a kernel"
    reason: str = "this is its first call"


def new_variant_reason(failed: Expr) -> str:
    """The guard that a call did not pass is shown only if a reader could make sense of it."""
    condition = f" (the nearest is for `{failed}`)" if len(repr(failed)) <= _LONGEST_SHOWN else ""
    return f"these sizes call for another variant{condition}"


def log_compilation(origin: Origin, signature: object, values: Values | None, why: str, seconds: float) -> None:
    sizes = ", ".join(f"{var.name}={value}" for var, value in (values or {}).items())
    call = "for any sizes" if values is None else f"at {sizes}" if sizes else "at constant sizes"
    message = f"Compiled {origin.name} in {seconds:.2f} s, as {why}: {signature} {call}"
    _logger.info("%s", message.encode(errors="backslashreplace").decode())  # A name need not be valid Unicode.
