"""All the programs of one function, by what they have made constants of, and when they go out of date."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from aliquot.compiler.formulas import Values
from aliquot.errors import RecompileWarning
from aliquot.frontend.jit.arguments import is_object, kind_of, weakly
from aliquot.frontend.jit.conversions import traceable
from aliquot.frontend.jit.patterns import lasting_name
from aliquot.frontend.jit.program import Program
from aliquot.frontend.jit.program_cache import ProgramCache
from aliquot.frontend.jit.surroundings import Surroundings
from aliquot.frontend.jit.tracer import caution
from aliquot.frontend.jit.trees import Branch, call_with


@dataclass
class Setting:
    """The programs that were traced with the same objects as arguments, such as `self`, in the same surroundings."""

    surroundings: Surroundings
    watches: list[weakref.ref[Any]]
    """They call back when one of the objects is gone."""
    caches: dict[Hashable, ProgramCache] = field(default_factory=dict)
    """By the dtypes, ranks and constants of the arguments."""
    traces: list[object] = field(default_factory=list)
    """An item for each that is under way. What one changes meanwhile is no change by the user."""


class Found(NamedTuple):
    """A program for a call, the call's sizes and scalars, and where the program is kept."""

    program: Program
    values: Values
    setting: Setting
    cache: ProgramCache
    channels: Hashable


class Specialisations:
    def __init__(self, function: Callable[..., Any], name: str, on_drop: Callable[[], None]) -> None:
        self._function, self._name, self._on_drop = function, name, on_drop
        self._settings: dict[Hashable, Setting] = {}
        self._problems: set[str] = set()

    def find(self, structure: Branch | None, leaves: Sequence[Any], names: Sequence[str]) -> Found:
        """The program for a call. It is traced if there is none."""
        kinds = list(map(kind_of, leaves, names))
        common, channels = tuple(kind[:3] for kind in kinds), tuple(kind[3:] for kind in kinds)
        key = structure, *(tuple(map(weakly, kind)) for kind in common)
        objects = {name: leaf for name, leaf in zip(names, leaves, strict=True) if is_object(leaf)}
        setting = self._settings.get(tuple(map(weakly, objects.values())))
        cache = setting.caches.get(key) if setting and setting.surroundings.look_unchanged() else None
        if setting and cache and (known := cache.find(leaves, channels)):
            return Found(*known, setting, cache, channels)

        def run(stand_ins: list[Any]) -> Any:
            return call_with(traceable(self._function), structure, stand_ins)

        arrays = [name for name, leaf in zip(names, leaves, strict=True) if isinstance(leaf, np.ndarray)]
        before = Surroundings(self._function, objects, arrays)
        setting = self._setting_for(list(objects.values()), before)
        if (cache := setting.caches.get(key)) is None:
            name = lasting_name((self._function, tuple(names), common))
            cache = setting.caches.setdefault(key, ProgramCache(self._name, name))
        setting.traces.append(run)
        try:
            program, values = cache.program_for(run, leaves, names, channels)
        finally:
            after = Surroundings(self._function, objects, arrays)
            problems = after.problems_of_trace(before, setting.surroundings)
            setting.surroundings = after
            setting.traces.remove(run)
        for problem, remedy in problems:
            self._warn_once(f"in the jitted {self._name}, {problem}", remedy)
        return Found(program, values, setting, cache, channels)

    def _setting_for(self, objects: Sequence[Any], now: Surroundings) -> Setting:
        """That of these arguments: a new one, if what the function reads has changed since its last trace."""
        key = tuple(map(weakly, objects))
        if (setting := self._settings.get(key)) is None:
            forget = functools.partial(self._forget, key)
            watches = [weakref.ref(each, forget) for each in objects if weakly(each) is not each]
            return self._settings.setdefault(key, Setting(now, watches))
        if setting.traces or (changed := now.first_change_since(setting.surroundings)) is None:
            return setting
        setting = self._settings[key] = Setting(now, setting.watches)
        self._on_drop()
        self._warn_once(
            f"{self._name} is compiled again, as `{changed}` has changed, which it reads as a constant",
            "if that changes often, pass it in as an array or a number",
            RecompileWarning,
        )
        return setting

    def _forget(self, key: Hashable, _: object) -> None:
        self._settings.pop(key, None)
        self._on_drop()

    def _warn_once(self, problem: str, remedy: str, category: type[Warning] = UserWarning) -> None:
        if problem not in self._problems:
            self._problems.add(problem)
            caution(problem, remedy, category)
