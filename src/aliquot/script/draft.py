"""A function as a script spells it, before anything about it has been proved."""

from __future__ import annotations

import ast
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from aliquot.ir.expr import Buffer, Expr, Var
from aliquot.ir.stmt import Check, Seq, Stmt
from aliquot.script.source import Source


@dataclass
class Draft:
    source: Source
    node: ast.AST
    params: list[Buffer] = field(default_factory=list)
    scalars: list[Var] = field(default_factory=list)
    positions: dict[str, int] = field(default_factory=dict)
    body: Stmt = field(default_factory=lambda: Seq(()))
    checks: list[Check] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    rings: dict[str, tuple[Var, int]] = field(default_factory=dict)
    """For each rolling block its axis, and how many rows make a group."""
    places: dict[str | Expr, ast.AST] = field(default_factory=dict)
    """Where each block, by its name, each loop, by its variable, and each check, by its message, is written."""

    def at(self, subject: str | Expr | None = None) -> AbstractContextManager[None]:
        """Blames `subject`, or else the function, for any refusal."""
        return self.source.at(self.node if subject is None else self.places.get(subject, self.node))
