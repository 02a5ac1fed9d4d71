"""A kernel's variants: finding the one for a call, in memory or on disk, or else compiling it.

The compiler asks yes-or-no questions about the sizes of a call, and what it makes depends on the answers alone.
So the variants are the leaves of a decision tree, and the tree can be walked without the compiler: the first
variant is filed under the function, and each later one under the guards at which it parts from those before it.

A kernel that was warmed up compiles no more. A call that has no leaf takes the nearest one that is right for it.
"""

from __future__ import annotations

import contextlib
import gc
import io
import pickle
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from aliquot.codegen import llvm
from aliquot.codegen.entry import ADAPTER
from aliquot.compiler.dump import dump_directory
from aliquot.compiler.formulas import Values, compile_formula
from aliquot.compiler.guards import Guards
from aliquot.errors import BoundsError
from aliquot.ir.expr import FALSE, Expr, Number, Reduce, Var
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.visit import walk
from aliquot.locks import COMPILER_LOCK, cached_property
from aliquot.runtime import cache
from aliquot.runtime.log import Origin, log_compilation, new_variant_reason
from aliquot.runtime.signature import Signature
from aliquot.target import Target

if TYPE_CHECKING:
    from aliquot.schedule.auto.choices import Choices

_MOST_TUNED = 32
"""For how many sizes of one function the disk keeps what `tune` found."""

_WARMING = "it is being warmed up"
_MOST_WARMED = 12
_ENOUGH_CALLS = 8
"""To tell the sizes that never vary in a use of a kernel."""


class Compiled(NamedTuple):
    """What the disk cache holds of a variant."""

    guards: tuple[Expr, ...]
    assumptions: tuple[Expr, ...]
    """It is right for any call that meets these. The other guards only say which calls it was scheduled for."""
    code: bytes
    constants: Mapping[str, bytes]
    check_messages: tuple[str, ...]
    ranks: Mapping[str, int]
    """The scheduler's decisions in which `tune` overruled it."""


class _Warm(NamedTuple):
    """What the disk cache holds of a kernel that was warmed up."""

    uses: tuple[Values, ...] = ()
    """For each use, the sizes that it never changes. `resize` to another size is another use of the same kernel."""
    variants: tuple[Compiled, ...] = ()


@dataclass(eq=False)
class Variant:
    """Loaded code, for every call that passes the guards which `example` left."""

    compiled: Compiled
    example: Values

    def __post_init__(self) -> None:
        self.guards = Guards(self.example, self.compiled.guards)
        self._library = llvm.Library(self.compiled.code, ADAPTER, constants=self.compiled.constants)
        self.address = self._library.addresses[ADAPTER]


class Variants:
    def __init__(self, func: PrimFunc, text: str, target: Target, origin: Origin, trace: object = None) -> None:
        self._func, self._text, self._target, self.origin, self._trace = func, text, target, origin, trace
        self.loaded: list[Variant] = []
        self._general: list[Compiled] = []
        self._stand_ins: dict[bytes, Variant] = {}
        """Variants that were loaded for calls which do not pass their guards, by their code."""
        self._tuned: dict[tuple[Number, ...], Variant | Compiled] | None = None
        """By the sizes that they were measured at. They are read from the disk with the first variant."""

    def find(self, values: Values) -> Variant:
        return (
            self._find_tuned(values)
            or self._among_loaded(values)
            or self._among_warm(values)
            or self._load_or_compile(values)
        )

    def _key(self, entry: object) -> str:
        return cache.key_for(self._target, self._text, str(entry))

    def _stored(self, entry: str) -> Any:
        payload = cache.load(self._key(entry))
        return payload and self._unpickle(payload)

    def _sizes(self, values: Values) -> tuple[Number, ...]:
        return tuple(values[var] for var in self._func.scalars if var.kind == "size")

    def _find_tuned(self, values: Values) -> Variant | None:
        if self._tuned is None:
            self._tuned = self._stored("tuned") or {}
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
            stored = [pair for pair in (self._stored("tuned") or {}).items() if pair[0] != sizes][1 - _MOST_TUNED :]
            cache.store(self._key("tuned"), self._pickle(dict([*stored, (sizes, variant.compiled)])))

    def _among_loaded(self, values: Values) -> Variant | None:
        return next((variant for variant in self.loaded if variant.guards.admit(values)), None)

    def _load(self, compiled: Compiled, values: Values) -> Variant:
        with COMPILER_LOCK:
            if (variant := self._among_loaded(values)) is None:
                self.loaded.append(variant := Variant(compiled, values))
                cache.counts["hits"] += 1
            return variant

    def _load_or_compile(self, values: Values, why: str | None = None) -> Variant:
        while not isinstance(found := self._walk(values), Compiled):
            key, failed = found
            with cache.claiming(key), COMPILER_LOCK:
                if variant := self._among_loaded(values):  # Another thread made it while this one waited.
                    return variant
                if isinstance(found := self._walk(values), Compiled) or found[0] != key:  # Or another process.
                    continue
                start = time.perf_counter()
                compiled = self.compile(values, {})[0]
                cache.counts["compiles"] += 1
                cache.store(key, self._pickle(compiled))
                self.loaded.append(variant := Variant(compiled, values))
            self._log(values, why or (self.origin.reason if failed is None else new_variant_reason(failed)), start)
            return variant
        return self._load(found, values)

    def _walk(self, values: Values) -> Compiled | tuple[str, Expr | None]:
        """The call's variant on disk; or the key to file it under, and the guard at which it parts from the rest."""
        path: list[int] = []
        parting = None
        while (payload := cache.load(key := self._key(path))) is not None:
            compiled: Compiled = self._unpickle(payload)
            failed = Guards(values, compiled.guards).first_failed(values)
            if failed is None and dump_directory() is None:
                return compiled
            # If its writer was asked other questions, replace it rather than go in circles.
            if failed is None or (path and failed <= path[-1]):
                break
            path.append(failed)
            parting = compiled.guards[failed]
        return key, parting

    def _log(self, values: Values | None, why: str, start: float) -> None:
        log_compilation(self.origin, Signature(self._func), values, why, time.perf_counter() - start)

    @cached_property
    def _warm(self) -> _Warm:
        return (dump_directory() is None and self._stored("warm")) or _Warm()

    @property
    def is_warm(self) -> bool:
        return bool(self._warm.uses)

    def _among_warm(self, values: Values) -> Variant | None:
        if any(use.items() <= values.items() for use in self._warm.uses):
            return self._nearest(self._warm.variants, values)
        return None

    def _nearest(self, candidates: Iterable[Compiled], values: Values) -> Variant | None:
        """Of the variants that are right for a call, the one that answers the most questions as it does."""
        able = [each for each in candidates if Guards(values, each.assumptions).admit(values)]
        failed = [Guards(values, each.guards).first_failed(values) for each in able]
        if None in failed:
            return self._load(able[failed.index(None)], values)
        if not able:
            return None
        nearest = max(zip(able, failed, strict=True), key=lambda pair: (pair[1], len(pair[0].assumptions)))[0]
        if nearest.code not in self._stand_ins:
            self._stand_ins.setdefault(nearest.code, Variant(nearest, values))
        return self._stand_ins[nearest.code]

    def _known(self) -> list[Compiled]:
        variants = (*self._warm.variants, *(each.compiled for each in self.loaded), *self._general)
        return list({each.code: each for each in variants}.values())

    def warmed_for(self, values: Values, *, is_usual: bool) -> Variant:
        """The variant for a call of a rehearsal. One that is not usual gets none of its own."""
        if variant := self._among_loaded(values):
            return variant
        if not self._func.scalars or (is_usual and len(self.loaded) < _MOST_WARMED):
            return self._load_or_compile(values, _WARMING)
        self._require_valid_sizes(values)
        if not (variant := self._nearest(self._known(), values)):
            self._add_general()
            variant = self._nearest(self._known(), values)
        assert variant
        return variant

    def _add_general(self) -> None:
        """Sees to it that some variant is right for any call."""
        if all(each.assumptions for each in self._known()):
            start, key = time.perf_counter(), self._key("general")
            with cache.claiming(key), COMPILER_LOCK:
                stored = self._stored("general")
                self._general = [stored or self.compile(None, {})[0]]
                if stored:
                    return
                cache.counts["compiles"] += 1
                cache.store(key, self._pickle(self._general[0]))
            self._log(None, _WARMING, start)

    def keep_warm(self, calls: Sequence[Values]) -> None:
        """Ends all compiling for calls like those of a rehearsal, here and wherever the cache goes."""
        sizes = [var for var in self._func.scalars if var.kind == "size" and len(calls) >= _ENOUGH_CALLS]
        use = {var: calls[0][var] for var in sizes if all(values[var] == calls[0][var] for values in calls)}
        self._add_general()
        with cache.claiming(self._key("warm")):
            stored = self._stored("warm") or _Warm()
            uses = [*stored.uses, *(each for each in (*self._warm.uses, use) if each not in stored.uses)]
            variants = {each.code: each for each in (*stored.variants, *self._known())}
            self._warm = _Warm(tuple(uses), tuple(variants.values()))
            if (len(uses), len(variants)) != (len(stored.uses), len(stored.variants)):
                cache.store(self._key("warm"), self._pickle(self._warm))

    def compile(self, values: Values | None, ranks: Mapping[str, int]) -> tuple[Compiled, Choices]:
        """The variant for a call, or one that assumes nothing of the sizes; and what the scheduler chose from."""
        with COMPILER_LOCK, _collector_paused():
            from aliquot.compiler.driver import (
                Compilation,
            )  # A process that finds its kernels on disk needs none of it.

            if values is not None:
                self._require_valid_sizes(values)
            guards, compilation = Guards(values), Compilation(self._func, self._target, self._trace)
            forms = compilation.lower(None if values is None else guards.holds, ranks)
            constants: dict[str, bytes] = {}
            code = compilation.object_code(compilation.emit_kernel(forms.lowered, linked=constants))
        assumptions = tuple(each for each in forms.lowered.assumptions if each not in set(self._func.assumptions))
        messages = tuple(check.message for check in forms.lowered.checks)
        conditions = (FALSE,) if values is None else tuple(guards.conditions)
        return Compiled(conditions, assumptions, code, constants, messages, dict(ranks)), forms.choices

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


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """The compiler's many small objects would make it go through all of the process's, torch's too, again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
