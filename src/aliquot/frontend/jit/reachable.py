"""The values that a function can read besides its arguments: globals, its closure, and attributes such as `self.gain`.

They are found by following the names in its code through the user's own functions and objects, without running any
of them. That may find too much, which costs a trace at worst.
"""

from __future__ import annotations

import collections
import contextlib
import enum
import functools
import itertools
import numbers
import random
import sys
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aliquot.frontend.jit.operands import Traced
from aliquot.frontend.jit.reads import Reads, reads_of
from aliquot.frontend.jit.scalar import Scalar

_MOST_ITEMS = 1024
_MOST_ITEMS_BOUND = 16
_MOST_VALUES = 8192

_PLAIN = (numbers.Number, str, bytes, type(None), np.generic, np.dtype, enum.Enum, slice, range)

Line: TypeAlias = tuple[str, int]
Path: TypeAlias = tuple[str, ...]
"""The names that lead to a value. A later search finds the same ones, unless something has changed."""

_NOWHERE = "", 0


class Reached(NamedTuple):
    name: str
    """As the user would write it."""
    value: Any
    line: Line
    """One that reads it."""
    getter: Callable[[], Any] | None = None
    """Reads it again, if that is quick."""


class Search:
    """One pass, breadth first, that follows the attributes and items with these `keys`. It may learn of more."""

    def __init__(self, function: Callable[..., Any], objects: Mapping[str, Any], keys: Mapping[str, Line]) -> None:
        self.keys = dict(keys)
        self.reached: dict[Path, Reached] = {}
        self.functions: list[tuple[str, str, Reads]] = []
        """The name and the file of each of the user's, and what it reads."""
        self._home = str(getattr(getattr(function, "func", function), "__module__", "")).partition(".")[0]
        self._variables: dict[str, Line] = {}
        self._seen: set[int] = set()
        self._follow(Reached("self", function, _NOWHERE), ())
        for name, value in objects.items():
            self._follow(Reached(name, value, self._variables.get(name, _NOWHERE)), ("*", name))

    @classmethod
    def complete(cls, function: Callable[..., Any], objects: Mapping[str, Any]) -> Search:
        """All that `function` leads to, with `objects` as arguments."""
        keys = {"__call__": _NOWHERE, "__wrapped__": _NOWHERE}
        while len((search := cls(function, objects, keys)).keys) > len(keys):
            keys = search.keys
        return search

    def _follow(self, root: Reached, path: Path) -> None:
        waiting = collections.deque([(path, root)])
        while waiting and len(self.reached) < _MOST_VALUES:
            path, each = waiting.popleft()
            self.reached[path] = each
            if id(each.value) not in self._seen:
                self._seen.add(id(each.value))
                waiting += (((*path, part.name), part) for part in self._parts(each))

    def _parts(self, whole: Reached) -> Iterator[Reached]:
        name, value, line, _ = whole
        kind = type(value)
        if is_plain(value) or issubclass(kind, np.ndarray | Traced | Scalar) or is_generator(value):
            return
        if kind is types.FunctionType:
            yield from self._read_by(whole)
        elif kind in (types.MethodType, types.BuiltinMethodType):
            if not isinstance(value.__self__, types.ModuleType):
                yield Reached(name.rpartition(".")[0] or name, value.__self__, line)
            if kind is types.MethodType:
                yield Reached(f"{name}()", value.__func__, line)
        elif kind is functools.partial:
            yield Reached(name, value.func, line)
            yield from (_fixed(f"{name}.args[{n}]", each, line) for n, each in enumerate(value.args))
            yield from (_fixed(key, each, line) for key, each in value.keywords.items())
        elif kind in (property, staticmethod, classmethod):
            yield Reached(name, value.fget if kind is property else value.__func__, line)
        elif issubclass(kind, types.ModuleType) and self._is_library(value.__name__):
            yield from self._global_generator(whole)
        else:
            yield from self._items(whole)
            yield from self._attributes(whole)

    def _read_by(self, whole: Reached) -> Iterator[Reached]:
        function, code = whole.value, whole.value.__code__
        if "__wrapped__" in vars(function):
            yield Reached(whole.name, function.__wrapped__, whole.line)
        if self._is_library(function.__globals__.get("__name__")):
            return
        reads, file = reads_of(code), code.co_filename
        self.functions.append((whole.name, file, reads))
        for table, lines in ((self.keys, reads.keys), (self._variables, reads.variables)):
            table.update({name: (file, line) for name, line in lines.items() if name not in table})
        for name, line in reads.globals.items():
            if name in function.__globals__:
                getter = functools.partial(function.__globals__.get, name)
                yield Reached(name, getter(), (file, line), getter)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            getter = functools.partial(getattr, cell, "cell_contents")
            with contextlib.suppress(ValueError, KeyError):  # It has no value yet, or is not read.
                yield Reached(name, getter(), (file, reads.variables[name]), getter)
        defaults = zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
        for name, value in (*defaults, *(function.__kwdefaults__ or {}).items()):
            yield _fixed(name, value, (file, reads.variables.get(name, code.co_firstlineno)))

    def _global_generator(self, whole: Reached) -> Iterator[Reached]:
        """A library is taken to be constant, but for its random numbers. Those repeat anyway if seeded first."""
        name, module, line, _ = whole
        if module is np and "random" in self.keys:
            yield Reached(f"{name}.random", np.random, self.keys["random"])
        elif module.__name__ in ("random", "numpy.random") and "seed" not in self.keys:
            yield Reached(name, module.uniform.__self__, line)
        elif module.__name__ == "torch" and "manual_seed" not in self.keys:
            yield Reached(name, module.default_generator, line)

    def _items(self, whole: Reached) -> Iterator[Reached]:
        """Each is read again through the name of its container, which is thus not kept alive."""
        name, value, line, container = whole
        if issubclass(type(value), list | tuple):
            for place, item in zip(range(_MOST_ITEMS), value, strict=False):
                getter = _item_of(container, place) if len(value) <= _MOST_ITEMS_BOUND else None
                yield Reached(f"{name}[{place}]", item, line, getter)
        elif issubclass(type(value), dict):
            for key, item in list(itertools.islice(dict.items(value), _MOST_ITEMS)):
                is_named = type(key) is str and key in self.keys
                if is_named or is_plain(key):
                    getter = _item_of(container, key) if is_named or len(value) <= _MOST_ITEMS_BOUND else None
                    yield Reached(f"{name}[{key!r}]", item, self.keys[key] if is_named else line, getter)

    def _attributes(self, whole: Reached) -> Iterator[Reached]:
        holder, kind = whole.value, type(whole.value)
        is_class = issubclass(kind, type)
        own = {} if is_class or not kind.__dictoffset__ else object.__getattribute__(holder, "__dict__")
        attributes = collections.ChainMap(own, *map(vars, (holder if is_class else kind).__mro__))  # type: ignore[arg-type]
        reference = weakref.proxy(holder) if kind.__weakrefoffset__ else holder
        for key in sorted({key for table in attributes.maps for key in self.keys.keys() & table.keys()}):
            name, value, getter = (
                f"{whole.name}.{key}",
                attributes[key],
                functools.partial(getattr, reference, key, None),
            )
            if key == "__wrapped__":
                yield Reached(whole.name, value, whole.line)
            elif type(value) is types.MemberDescriptorType and not is_class:  # A slot.
                yield Reached(name, getter(), self.keys[key], getter)
            else:
                is_computed = key not in own and hasattr(type(value), "__get__")
                yield Reached(name, value, self.keys[key], None if is_computed else getter)
        if hasattr(kind, "__getattr__"):  # It may keep attributes in dicts, as torch's modules do.
            for hidden, table in list(own.items()):
                container = functools.partial(getattr, reference, hidden)
                for key in sorted(self.keys.keys() & table.keys()) if issubclass(type(table), dict) else ():
                    yield Reached(f"{whole.name}.{key}", table[key], self.keys[key], _item_of(container, key))

    def _is_library(self, module_name: object) -> bool:
        package = str(module_name).partition(".")[0]
        if package == "aliquot" or package in sys.stdlib_module_names:
            return True
        file = str(getattr(sys.modules.get(package), "__file__", ""))
        return package != self._home and ("site-packages" in file or "dist-packages" in file)


def _fixed(name: str, value: Any, line: Line) -> Reached:
    """A default, or a partial's argument. It is never bound anew, but its contents may change."""
    return Reached(name, value, line, (lambda: value) if issubclass(type(value), list | dict | np.ndarray) else None)


def _item_of(container: Callable[[], Any] | None, key: Any) -> Callable[[], Any] | None:
    return container and (lambda: container()[key])


def is_plain(value: Any) -> bool:
    """Whether it can never change, and leads to nothing that can."""
    if issubclass(type(value), tuple):
        return len(value) <= _MOST_ITEMS and all(map(is_plain, value))
    return issubclass(type(value), _PLAIN)


def is_generator(value: object) -> bool:
    """Whether it makes random numbers from a state that can be read."""
    numpys, torch = sys.modules.get("numpy.random"), sys.modules.get("torch")
    kinds = [random.Random, *(getattr(numpys, name, None) for name in ("Generator", "RandomState"))]
    return type(value) in (*kinds, getattr(torch, "Generator", None))
