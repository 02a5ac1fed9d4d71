"""The seam of this package: what its algorithms may ask of the facts.

Simplifying needs proofs, and proving needs simplified terms. Each algorithm reaches the others through this class, so
none imports those after it, and `Facts` ties them together.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from aliquot.arith.polynomial import Polynomial
from aliquot.arith.range_arithmetic import Range
from aliquot.ir.expr import Expr, Var


class Sampler(Protocol):
    """Concrete situations in which the facts hold. See `samples`."""

    @property
    def valid(self) -> NDArray[np.bool_]: ...
    def seen(self, polynomial: Polynomial) -> NDArray[np.float64]: ...
    def refute(self, polynomial: Polynomial) -> bool: ...
    def require(self, fact: Polynomial | Expr) -> None: ...
    def allow_repair(self) -> None: ...


class Knowledge(ABC):
    """The tables of one layer of facts, which include those of its parent. `Facts` describes the questions."""

    samples: Sampler

    def __init__(self, parent: Self | None) -> None:
        self.parent: Self | None = parent
        self.subject: frozenset[Var] | None = None
        """This layer says nothing about an expression that has none of these variables. None: it may."""
        self.bound: Var | None = None
        """The variable that this layer binds."""
        self.extents: dict[Var, Expr] = parent.extents if parent else {}
        self.definitions: dict[Var, Expr] = parent.definitions if parent else {}
        self.depths: dict[Var, int] = parent.depths if parent else {}
        """The bound variables, numbered from 1. A variable's extent and definition use only lower numbers."""
        self.constraints: tuple[Polynomial, ...] = parent.constraints if parent else ()
        """Polynomials that are not negative."""
        self.limits: dict[Expr, Range] = parent.limits if parent else {}
        """Ranges that were assumed."""
        self.truths: dict[Expr, bool] = parent.truths if parent else {}
        """Conditions that were assumed, as they were written."""
        self.known_ranges: dict[Expr, Range] = {}
        self.known_signs: dict[Polynomial, bool] = {}
        self.given_up: dict[Polynomial, int] = {}
        """The steps after which the search for each of these was given up."""

    def about(self, variables: frozenset[Var]) -> Self:
        """The outermost layer that knows as much about `variables` as this one."""
        facts = self
        while facts.parent and facts.subject is not None and facts.subject.isdisjoint(variables):
            facts = facts.parent
        return facts

    @abstractmethod
    def within(self, var: Var, extent: Expr) -> Knowledge: ...
    @abstractmethod
    def assuming(self, condition: Expr) -> Knowledge: ...
    @abstractmethod
    def assuming_nonnegative(self, polynomial: Polynomial) -> Knowledge: ...
    @abstractmethod
    def in_case(self, condition: Expr) -> Knowledge: ...
    @abstractmethod
    def limiting(self, var: Var, limits: Range) -> Knowledge: ...
    @abstractmethod
    def forgetting(self, var: Var) -> Knowledge: ...
    @abstractmethod
    def proves(self, condition: Expr) -> bool: ...
    @abstractmethod
    def is_nonnegative(self, polynomial: Polynomial) -> bool: ...
    @abstractmethod
    def range(self, expr: Expr) -> tuple[float, float]: ...
    @abstractmethod
    def simplify(self, expr: Expr) -> Expr: ...
    @abstractmethod
    def polynomial(self, expr: Expr) -> Polynomial: ...
