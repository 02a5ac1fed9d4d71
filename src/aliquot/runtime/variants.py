"""A kernel's variants: finding the one for a call, in memory or on disk, or else compiling it.

The compiler asks yes-or-no questions about the sizes of a call, and what it makes depends on the answers alone.
So the variants are the leaves of a decision tree, and the tree can be walked without the compiler: the first
variant is filed under the function, and each later one under the guards at which it parts from those before it.
"""

from __future__ import annotations

import io
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from aliquot.codegen import llvm
from aliquot.codegen.entry import ADAPTER
from aliquot.compiler.dump import dump_directory
from aliquot.compiler.formulas import Values, compile_formula
from aliquot.compiler.guards import Guards
from aliquot.errors import BoundsError
from aliquot.ir.expr import Expr, Number, Reduce, Var
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import walk
from aliquot.runtime import cache
from aliquot.target import Target

if TYPE_CHECKING:
    from aliquot.schedule.auto.choices import Choices

_MOST_TUNED = 32
"""For how many sizes of one function the disk keeps what `tune` found."""


class Compiled(NamedTuple):
    """What the disk cache holds of a variant."""

    guards: tuple[Expr, ...]
    code: bytes
    check_messages: tuple[str, ...]
    ranks: Mapping[str, int]
    """The scheduler's decisions in which `tune` overruled it."""


@dataclass(eq=False)
class Variant:
    """Loaded code, for every call that passes the guards which `example` left."""

    compiled: Compiled
    example: Values

    def __post_init__(self) -> None:
        self.guards = Guards(self.example, self.compiled.guards)
        self._library = llvm.Library(self.compiled.code, ADAPTER)
        self.address = self._library.addresses[ADAPTER]


class Variants:
    def __init__(self, func: PrimFunc, text: str, target: Target, trace: object = None) -> None:
        self._func, self._text, self._target, self._trace = func, text, target, trace
        self.loaded: list[Variant] = []
        self._tuned: dict[tuple[Number, ...], Variant | Compiled] | None = None
        """By the sizes that they were measured at. They are read from the disk with the first variant."""

    def find(self, values: Values) -> Variant:
        return self._find_tuned(values) or self._find_untuned(values)

    def _sizes(self, values: Values) -> tuple[Number, ...]:
        return tuple(values[var] for var in self._func.scalars if var.kind == "size")

    def _stored_tuned(self) -> dict[tuple[Number, ...], Any]:
        payload = cache.load(cache.key_for(self._target, self._text, "tuned"))
        return {} if payload is None else self._unpickle(payload)

    def _find_tuned(self, values: Values) -> Variant | None:
        if self._tuned is None:
            self._tuned = self._stored_tuned()
        if isinstance(found := self._tuned.get(self._sizes(values)), Compiled):
            cache.counts["hits"] += 1
            found = self._tuned[self._sizes(values)] = Variant(found, values)
        return found if found and found.guards.admit(values) else None

    def tuned_ranks(self, values: Values) -> Mapping[str, int]:
        """The decisions that `tune` has changed for these sizes."""
        return tuned.compiled.ranks if (tuned := self._find_tuned(values)) else {}

    def prefer(self, variant: Variant, *, lasting: bool = False) -> None:
        """Makes `variant` the one for the sizes of its example, in this process or, if `lasting`, in later ones too."""
        sizes = self._sizes(variant.example)
        self._tuned = {**(self._tuned or {}), sizes: variant}
        if lasting:
            stored = [pair for pair in self._stored_tuned().items() if pair[0] != sizes][1 - _MOST_TUNED :]
            cache.store(
                cache.key_for(self._target, self._text, "tuned"),
                self._pickle(dict([*stored, (sizes, variant.compiled)])),
            )

    def _find_untuned(self, values: Values) -> Variant:
        if variant := self._among_loaded(values):
            return variant
        with llvm.COMPILER_LOCK:
            if variant := self._among_loaded(values):  # Another thread may have made it while this one waited.
                return variant
            self.loaded.append(Variant(self._load_or_compile(values), values))
            return self.loaded[-1]

    def _among_loaded(self, values: Values) -> Variant | None:
        return next((variant for variant in self.loaded if variant.guards.admit(values)), None)

    def _load_or_compile(self, values: Values) -> Compiled:
        path: list[int] = []
        while (payload := cache.load(key := cache.key_for(self._target, self._text, str(path)))) is not None:
            compiled: Compiled = self._unpickle(payload)
            failed = Guards(values, compiled.guards).first_failed(values)
            if failed is None and dump_directory() is None:
                cache.counts["hits"] += 1
                return compiled
            # If its writer was asked other questions, replace it rather than go in circles.
            if failed is None or (path and failed <= path[-1]):
                break
            path.append(failed)
        compiled = self.compile(values, {})[0]
        cache.counts["compiles"] += 1
        cache.store(key, self._pickle(compiled))
        return compiled

    def compile(self, values: Values, ranks: Mapping[str, int]) -> tuple[Compiled, Choices]:
        """The variant for a call, and what the scheduler chose from."""
        from aliquot.compiler.driver import Compilation  # A process that finds its kernels on disk needs none of it.

        self._require_valid_sizes(values)
        guards, compilation = Guards(values), Compilation(self._func, self._target, self._trace)
        forms = compilation.lower(guards.holds, ranks)
        code = compilation.object_code(compilation.emit_kernel(forms.lowered, with_adapter=True))
        messages = tuple(check.message for check in forms.lowered.checks)
        return Compiled(tuple(guards.conditions), code, messages, dict(ranks)), forms.choices

    def _require_valid_sizes(self, values: Values) -> None:
        """The compiler takes the checks as facts, and can do nothing with those that no sizes pass."""
        for check in self._func.checks:
            if check.condition.buffers or any(isinstance(node, Reduce) for node in walk(check.condition)):
                return  # It is too slow for Python, and later checks may lean on it.
            if not compile_formula(check.condition)(values):
                raise BoundsError(check.message)

    # On disk a size is its position among the function's, so that it comes back as the reader's own variable.

    def _pickle(self, compiled: object) -> bytes:
        positions = {var: position for position, var in enumerate(self._func.scalars)}

        class Pickler(pickle.Pickler):
            def persistent_id(self, thing: object) -> int | None:
                return positions.get(thing) if isinstance(thing, Var) else None

        file = io.BytesIO()
        Pickler(file, protocol=5).dump(compiled)
        return file.getvalue()

    def _unpickle(self, payload: bytes) -> Any:
        scalars = self._func.scalars

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, position: int) -> Var:
                return scalars[position]

        return Unpickler(io.BytesIO(payload)).load()
