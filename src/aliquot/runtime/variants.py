"""A kernel's variants: finding the one for a call, in memory or on disk, or else compiling it.

The compiler asks yes-or-no questions about the sizes of a call, and what it makes depends on the answers alone.
So the variants are the leaves of a decision tree, and the tree can be walked without the compiler: the first
variant is filed under the function, and each later one under the answers that lead away from those before it.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from aliquot.codegen import llvm
from aliquot.codegen.entry import ADAPTER, emit_adapter
from aliquot.compiler.formulas import Values, compile_formula
from aliquot.errors import BoundsError
from aliquot.ir.expr import Expr, Reduce, Var
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import walk
from aliquot.runtime import cache
from aliquot.target import Target

SYMBOL = "aliquot_kernel"

Answers: TypeAlias = tuple[tuple[Expr, bool], ...]
"""Conditions on sizes, in the order in which the compiler asked, and whether each held."""


class Compiled(NamedTuple):
    """What the disk cache holds of a variant."""

    answers: Answers
    code: bytes
    check_messages: tuple[str, ...]


@dataclass(eq=False)
class Variant:
    """Loaded code, for every call that gives the same answers as `example`."""

    compiled: Compiled
    example: Values

    def __post_init__(self) -> None:
        self._tests = [(compile_formula(condition), answer) for condition, answer in self.compiled.answers]
        self._library = llvm.Library(self.compiled.code, ADAPTER)
        self.address = self._library.addresses[ADAPTER]

    def serves(self, values: Values) -> bool:
        return all(test(values) == answer for test, answer in self._tests)


def lower_for(func: PrimFunc, target: Target, holds: Callable[[Expr], bool] | None) -> PrimFunc:
    """`func` scheduled, unless it is already, and lowered. Without `holds`, nothing is known of its sizes."""
    # Imported here, as a process that finds its kernels on disk needs none of it.
    from aliquot.compiler.specialise import specialise
    from aliquot.lower.pipeline import lower
    from aliquot.schedule.auto import auto_schedule

    if not func.scheduled:
        func = auto_schedule(func if holds is None else specialise(func, holds), target, holds).mod["main"]
    return lower(func, target)


def emit(lowered: PrimFunc, target: Target) -> str:
    from aliquot.codegen.function import emit_function

    return emit_function(lowered, target, SYMBOL)


class Questions:
    """Answers the compiler's questions for one call, and keeps a record."""

    def __init__(self, values: Values) -> None:
        self._values = values
        self.answers: dict[Expr, bool] = {}

    def holds(self, condition: Expr) -> bool:
        answer = bool(compile_formula(condition)(self._values))
        if condition.variables:
            self.answers[condition] = answer
        return answer


class Variants:
    def __init__(self, func: PrimFunc, text: str, target: Target) -> None:
        self._func, self._text, self._target = func, text, target
        self.loaded: list[Variant] = []

    def find(self, values: Values) -> Variant:
        if variant := self._among_loaded(values):
            return variant
        with llvm.COMPILER_LOCK:
            if variant := self._among_loaded(values):  # Another thread may have made it while this one waited.
                return variant
            self.loaded.append(Variant(self._load_or_compile(values), values))
            return self.loaded[-1]

    def _among_loaded(self, values: Values) -> Variant | None:
        return next((variant for variant in self.loaded if variant.serves(values)), None)

    def _load_or_compile(self, values: Values) -> Compiled:
        path: list[bool] = []
        while (payload := cache.load(key := cache.key_for(self._target, self._text, str(path)))) is not None:
            compiled = self._unpickle(payload)
            ours = [bool(compile_formula(condition)(values)) for condition, _ in compiled.answers]
            parting = next((n for n, (_, answer) in enumerate(compiled.answers) if answer != ours[n]), None)
            if parting is None:
                cache.counts["hits"] += 1
                return compiled
            if parting < len(path):  # Its writer was asked other questions, so replace it rather than go in circles.
                break
            path = ours[: parting + 1]
        compiled = self._compile(values)
        cache.counts["compiles"] += 1
        cache.store(key, self._pickle(compiled))
        return compiled

    def _compile(self, values: Values) -> Compiled:
        self._require_valid_sizes(values)
        questions = Questions(values)
        lowered = lower_for(self._func, self._target, questions.holds)
        code = llvm.compile_object(emit(lowered, self._target) + "\n" + emit_adapter(lowered, SYMBOL), self._target)
        return Compiled(tuple(questions.answers.items()), code, tuple(check.message for check in lowered.checks))

    def _require_valid_sizes(self, values: Values) -> None:
        """The compiler takes the checks as facts, and can do nothing with those that no sizes pass."""
        for check in self._func.checks:
            if check.condition.buffers or any(isinstance(node, Reduce) for node in walk(check.condition)):
                return  # It is too slow for Python, and later checks may lean on it.
            if not compile_formula(check.condition)(values):
                raise BoundsError(check.message)

    # On disk a size is its position among the function's, so that it comes back as the reader's own variable.

    def _pickle(self, compiled: Compiled) -> bytes:
        positions = {var: position for position, var in enumerate(self._func.scalars)}

        class Pickler(pickle.Pickler):
            def persistent_id(self, thing: object) -> int | None:
                return positions.get(thing) if isinstance(thing, Var) else None

        file = io.BytesIO()
        Pickler(file, protocol=5).dump(compiled)
        return file.getvalue()

    def _unpickle(self, payload: bytes) -> Compiled:
        scalars = self._func.scalars

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, position: int) -> Var:
                return scalars[position]

        compiled: Compiled = Unpickler(io.BytesIO(payload)).load()
        return compiled
