"""What the logger `aliquot` says of each compilation."""

from __future__ import annotations

import logging
from typing import NamedTuple

from aliquot.compiler.formulas import Values

_logger = logging.getLogger("aliquot")


class Origin(NamedTuple):
    """Where a kernel comes from, in its user's words."""

    name: str = "a kernel"
    reason: str = "this is its first call"


def log_compilation(origin: Origin, signature: object, values: Values | None, why: str, seconds: float) -> None:
    sizes = ", ".join(f"{var.name}={value}" for var, value in (values or {}).items())
    call = "for any sizes" if values is None else f"at {sizes}" if sizes else "at constant sizes"
    _logger.info("Compiled %s in %.2f s, as %s: %s %s", origin.name, seconds, why, signature, call)
