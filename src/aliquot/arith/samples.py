"""A few hundred concrete situations in which the facts hold.

Most questions that the simplifier asks have the answer no, and a search for a proof takes long to give up. One
counterexample ends it at once. Samples only steer: nothing is ever concluded from their agreeing.
"""

from __future__ import annotations

import functools
import zlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import Polynomial, polynomial_of
from aliquot.arith.ranges import range_of
from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.expr import Binary, Cast, Compare, Const, Expr, Select, Unary, Var
from aliquot.ir.ops import COMPARISONS

Values: TypeAlias = NDArray[np.float64]
"""One whole number for each sample. Floats never wrap, and are exact for all but enormous values."""

Mask: TypeAlias = NDArray[np.bool_]

_COUNT = 256
_REPAIR_TRIES = 2
_EVERY = np.ones(_COUNT, bool)
_ZEROS = np.zeros(_COUNT)
_LARGEST = 2048
_HUGE = 2.0**200


class Samples:
    """The samples of one layer of facts. Those that break a fact are repaired if that is easy, or else masked out."""

    def __init__(self, facts: Knowledge, parent: Samples | None) -> None:
        self._facts = facts
        self._parent = parent
        self._outer: tuple[Samples, ...] = (parent, *parent._outer) if parent else ()
        self._seeds: dict[Expr, int] = self._parent._seeds if self._parent else {}
        self._requirements: list[Polynomial | Expr] = []
        self._may_repair = False
        self._moved: dict[Expr, Values] = {}
        """The atoms whose values were changed, here or in an outer layer, to repair samples."""
        self._values: dict[Expr, Values] = {}
        self._valid: Mask | None = None

    def require(self, fact: Polynomial | Expr) -> None:
        """Keeps the samples in which a polynomial is not negative, or a condition holds."""
        self._requirements.append(fact)

    def allow_repair(self) -> None:
        """Lets samples that break a fact be repaired. That takes time, which only a layer of many questions repays."""
        self._may_repair = True

    @property
    def valid(self) -> Mask:
        if self._valid is None:
            before = self._parent.valid if self._parent else _EVERY
            self._moved = self._parent._moved if self._parent else {}
            self._valid = before & self._satisfy(self._requirements)
            if self._may_repair:
                self._repair(enough=0.7 * np.count_nonzero(before))
        return self._valid

    def _satisfy(self, requirements: list[Polynomial | Expr]) -> Mask:
        valid = _EVERY
        for fact in requirements:
            valid = valid & (self._of(fact) >= 0 if isinstance(fact, Polynomial) else self._of_atom(fact) != 0)
        return valid

    def _repair(self, enough: float) -> None:
        """Moves an atom to the nearest value that meets a requirement. Without this, n == m would leave few samples."""
        for fact in self._requirements:
            if isinstance(fact, Polynomial):
                for atom in self._movable(fact)[:_REPAIR_TRIES]:
                    if np.count_nonzero(self.valid) < enough:
                        self._try_moving(atom, fact)

    def _movable(self, fact: Polynomial) -> list[Expr]:
        free = (atom for atom in reversed(fact.atoms) if isinstance(atom, Var | Cast) and (atom,) in fact.terms)
        return [atom for atom in free if atom not in self._facts.definitions]

    def _try_moving(self, atom: Expr, fact: Polynomial) -> None:
        coefficient, old = fact.terms[atom,], self._of_atom(atom)
        steps = np.ceil(np.maximum(-self._of(fact), 0) / abs(coefficient))
        if not steps.any():
            return
        low, high, _ = range_of(self._facts, atom)
        new = np.clip(old + (steps if coefficient > 0 else -steps), float(low), float(high))
        # Everything is then computed afresh, and tested against the requirements of every layer.
        self._moved, self._values, self._parent = self._moved | {atom: new}, {}, None
        self._valid = self._satisfy([fact for samples in (self, *self._outer) for fact in samples._requirements])

    def refute(self, polynomial: Polynomial) -> bool:
        """Whether `polynomial` is negative in some sample."""
        return bool(np.count_nonzero(self.valid & (self._of(polynomial) < 0)))

    def seen(self, polynomial: Polynomial) -> Values:
        """Its values in the valid samples, of which there may be none."""
        valid = self.valid
        values: Values = np.fmax(np.fmin(self._of(polynomial)[valid], _HUGE), -_HUGE)
        return values

    @np.errstate(all="ignore")
    def _of(self, polynomial: Polynomial) -> Values:
        total = _ZEROS
        for monomial, coefficient in polynomial.terms.items():
            term: Any = float(max(min(coefficient, _HUGE), -_HUGE))
            for atom in monomial:
                term = term * self._of_atom(atom)
            total = total + term
        return total

    def _of_atom(self, atom: Expr) -> Values:
        """The values of an INDEX atom, or of a condition as 0 and 1."""
        if (values := self._values.get(atom)) is None:
            parent, own = self._parent, self._facts.bound
            if parent is not None and own not in atom.variables:
                values = parent._of_atom(atom)
            else:
                values = self._moved[atom] if atom in self._moved else self._compute(atom)
            self._values[atom] = values
        return values

    def _compute(self, atom: Expr) -> Values:
        facts = self._facts

        def of(expr: Expr) -> Values:
            return self._of_atom(expr) if expr.dtype is BOOL else self._of(polynomial_of(expr))

        result: Any
        match atom:
            case Const(value):
                result = _ZEROS + value
            case Var() if atom in facts.definitions:
                result = of(facts.definitions[atom])
            case Var() if atom in facts.extents:
                result = np.floor(_fractions(str(facts.depths[atom])) * of(facts.extents[atom]))
            case Binary("//" | "%" | "rounddiv" as op, a, b) if atom.dtype is INDEX:
                dividend, divisor = of(a), of(b)
                ratio = np.divide(dividend, divisor, out=_ZEROS.copy(), where=divisor != 0)
                result = np.rint(ratio) if op == "rounddiv" else np.floor(ratio)
                result = (dividend - result * divisor) * (divisor != 0) if op == "%" else result
            case Binary("min" | "max" as op, a, b) if atom.dtype is INDEX:
                result = (np.minimum if op == "min" else np.maximum)(of(a), of(b))
            case Binary("&", a, b) if atom.dtype is INDEX:
                result = np.bitwise_and(*(np.clip(of(x), -(2**62), 2**62).astype(np.int64) for x in (a, b)))
            case Unary("next_power_of_two", a):
                result = np.exp2(np.ceil(np.log2(np.maximum(of(a), 1))))
            case Select(condition, a, b) if atom.dtype is INDEX:
                result = np.where(of(condition), of(a), of(b))
            case Compare(op, a, b) if a.dtype is INDEX:
                result = COMPARISONS[op](of(a), of(b))
            case Binary("&" | "|" as op, a, b) if atom.dtype is BOOL:
                result = (np.minimum if op == "&" else np.maximum)(of(a), of(b))
            case Unary("~", a) if atom.dtype is BOOL:
                result = 1 - of(a)
            case _:
                result = self._arbitrary(atom)
        return np.asarray(result, np.float64)

    def _arbitrary(self, atom: Expr) -> Values:
        """Values for an atom of which the prover knows only a range. Small ones are as likely as large ones."""
        low, high, _ = range_of(self._facts, atom)
        name = atom.name if isinstance(atom, Var) else f"#{self._seeds.setdefault(atom, len(self._seeds))}"
        magnitudes = np.floor(_LARGEST ** _fractions(name)) - 1
        if low >= 0:
            return np.asarray(np.minimum(magnitudes + float(low), float(high)), np.float64)
        signed = np.where(_fractions(f"-{name}") < 0.25, -magnitudes, magnitudes)
        return np.asarray(np.clip(signed + min(float(high), 0), float(low), float(high)), np.float64)


@functools.lru_cache(maxsize=256)
def _fractions(seed: str) -> Values:
    """Numbers in [0, 1), many of them at either end, and the same in every run."""
    counters = np.arange(_COUNT, dtype=np.uint64) + np.uint64(zlib.crc32(seed.encode(errors="surrogatepass")) << 8)
    state = counters * np.uint64(2**64 // 11 * 7)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # The mixing steps of SplitMix64.
        state = (state ^ (state >> np.uint64(29))) * np.uint64(multiplier)
    return np.asarray(np.clip((state >> np.uint64(11)) / 2.0**53 * 1.3 - 0.15, 0, 1 - 2.0**-40), np.float64)
