"""The values that a function can read besides its arguments: globals, its closure, and attributes such as `self.gain`.

They are found by following the names in its code through the user's own functions and objects, without running any
of them. What is found and changes costs a trace, so of a dict or an object only the parts that the code uses are taken.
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
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from aliquot.frontend.jit.operands import Traced
from aliquot.frontend.jit.reads import WHOLE, Reads, Use, reads_of
from aliquot.frontend.jit.scalar import Scalar

_MOST_ITEMS = 1024
_MOST_ITEMS_BOUND = 16
_MOST_VALUES = 8192

_PLAIN = (numbers.Number, str, bytes, type(None), np.generic, np.dtype, enum.Enum, slice, range)

Line: TypeAlias = tuple[str, int]
Path: TypeAlias = tuple[str, ...]
"""The names that lead to a value. A later search finds the same ones, unless something has changed."""

_NOWHERE = "", 0
_ABSENT = object()
_ANY_USE = frozenset({WHOLE})
_IMPLICIT = "__call__", "forward", "__getitem__", "__iter__", "__array__"
"""The methods that run without being named, where an object is called, indexed or passed on."""


class Reached(NamedTuple):
    name: str
    """As the user would write it."""
    value: Any
    line: Line
    """One that reads it."""
    getter: Callable[[], Any] | None = None
    """Reads it again, if that is quick."""
    uses: frozenset[Use] = _ANY_USE
    """All that the code does with it."""

    @property
    def keys_read(self) -> list[str] | None:
        """For a dict that is read under constant strings alone, those. Its other items do not matter."""
        kind = type(self.value)
        if not issubclass(kind, dict) or (kind.__getitem__, kind.get) != (dict.__getitem__, dict.get):
            return None
        if hasattr(kind, "__missing__") and kind not in (collections.defaultdict, collections.Counter):
            return None
        if any(use == WHOLE or (use.kind == "." and hasattr(kind, use.key or "")) for use in self.uses):
            return None
        return sorted({use.key for use in self.uses if use.key is not None})


class Search:
    """One pass, breadth first, that follows the keys and uses that an `earlier` one found. It may learn of more."""

    def __init__(
        self, function: Callable[..., Any], objects: Mapping[str, Any], arrays: Collection[str], earlier: Search | None
    ) -> None:
        self.keys: dict[str, Line] = dict(earlier.keys if earlier else {"__wrapped__": _NOWHERE})
        self.uses: dict[str, frozenset[Use]] = dict(earlier.uses if earlier else {})
        self._arrays = set(arrays)
        self.reached: dict[Path, Reached] = {}
        self.functions: list[tuple[str, str, Reads]] = []
        """The name and the file of each of the user's, and what it reads."""
        self._home = _package_of(function)
        self._variables: dict[str, Line] = {}
        self._seen: set[tuple[int, frozenset[Use]]] = set()
        self._follow(Reached("self", function, _NOWHERE), ())
        for name, value in objects.items():
            line = self._variables.get(name, _NOWHERE)
            self._follow(Reached(name, value, line, None, self._uses_of(name)), ("*", name))

    @classmethod
    def complete(cls, function: Callable[..., Any], objects: Mapping[str, Any], arrays: Collection[str]) -> Search:
        """All that `function` leads to, with `objects` as arguments, and arrays under the names `arrays`."""
        earlier = cls(function, objects, arrays, None)
        while True:
            search = cls(function, objects, arrays, earlier)
            if (search.keys, search.uses) == (earlier.keys, earlier.uses):
                return search
            earlier = search

    def _uses_of(self, name: str) -> frozenset[Use]:
        return self.uses.get(name, _ANY_USE)

    def _follow(self, root: Reached, path: Path) -> None:
        waiting = collections.deque([(path, root)])
        while waiting and len(self.reached) < _MOST_VALUES:
            path, each = waiting.popleft()
            self.reached[path] = each
            if (id(each.value), each.uses) not in self._seen:
                self._seen.add((id(each.value), each.uses))
                waiting += (((*path, part.name), part) for part in self._parts(each))

    def _parts(self, whole: Reached) -> Iterator[Reached]:
        name, value, line = whole[:3]
        kind = type(value)
        if is_plain(value) or issubclass(kind, np.ndarray | Traced | Scalar) or is_generator(value):
            return
        if kind is types.FunctionType:
            yield from self._read_by(whole)
        elif kind in (types.MethodType, types.BuiltinMethodType):
            if not isinstance(value.__self__, types.ModuleType):
                uses = self.uses.get("self", frozenset()) if kind is types.MethodType else _ANY_USE
                yield Reached(name.rpartition(".")[0] or name, value.__self__, line, None, uses)
            if kind is types.MethodType:
                yield Reached(f"{name}()", value.__func__, line)
        elif kind is functools.partial:
            yield Reached(name, value.func, line)
            yield from (_fixed(f"{name}.args[{n}]", each, line, _ANY_USE) for n, each in enumerate(value.args))
            yield from (_fixed(key, each, line, self._uses_of(key)) for key, each in value.keywords.items())
        elif kind in (property, staticmethod, classmethod):
            yield Reached(name, value.fget if kind is property else value.__func__, line)
        elif issubclass(kind, types.ModuleType) and self._is_library(value.__name__):
            yield from self._global_generator(whole)
        else:
            yield from self._items(whole)
            yield from self._attributes(whole)
            yield from self._called_by_library(whole)

    def _read_by(self, whole: Reached) -> Iterator[Reached]:
        function, code = whole.value, whole.value.__code__
        if "__wrapped__" in vars(function):
            yield Reached(whole.name, function.__wrapped__, whole.line)
        if self._is_library(function.__globals__.get("__name__")):
            return
        reads, file = reads_of(code), code.co_filename
        self.functions.append((whole.name, file, reads))
        self._learn(reads, file)
        for name, line in reads.imports.items():
            yield Reached(name, sys.modules.get(name), (file, line), None, self._uses_of(name))
        for name, line in reads.globals.items():
            if name in function.__globals__:
                getter = functools.partial(function.__globals__.get, name)
                yield Reached(name, getter(), (file, line), getter, self._uses_of(name))
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            getter = functools.partial(getattr, cell, "cell_contents")
            with contextlib.suppress(ValueError, KeyError):  # It has no value yet, or is not read.
                yield Reached(name, getter(), (file, reads.variables[name]), getter, self._uses_of(name))
        defaults = zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
        for name, value in (*defaults, *(function.__kwdefaults__ or {}).items()):
            yield _fixed(name, value, (file, reads.variables.get(name, code.co_firstlineno)), self._uses_of(name))

    def _learn(self, reads: Reads, file: str) -> None:
        arrays = self._arrays if len(self.functions) == 1 else set()  # A helper's names are its own.
        for name, line in reads.keys.items():
            if not (hasattr(np.ndarray, name) and reads.owners[name] <= arrays):  # `x.shape` is not `self.shape`.
                self.keys.setdefault(name, (file, line))
        for name, line in reads.variables.items():
            self._variables.setdefault(name, (file, line))
        for name, uses in reads.uses.items():
            self.uses[name] = self.uses.get(name, frozenset()) | uses

    def _global_generator(self, whole: Reached) -> Iterator[Reached]:
        """A library is taken to be constant, but for its random numbers. Those repeat anyway if seeded first."""
        name, module, line = whole[:3]
        if module is np and "random" in self.keys:
            yield Reached(f"{name}.random", np.random, self.keys["random"], None, self._uses_of("random"))
        elif module.__name__ in ("random", "numpy.random") and Use(".", "seed") not in whole.uses:
            yield Reached(name, module.uniform.__self__, line)
        elif module.__name__ == "torch" and "manual_seed" not in self.keys:
            yield Reached(name, module.default_generator, line)

    def _items(self, whole: Reached) -> Iterator[Reached]:
        """Each is read again through the name of its container, which is thus not kept alive."""
        name, value, line, container, _ = whole
        getter: Callable[[], Any] | None
        if (keys := whole.keys_read) is not None:
            for key in keys:
                getter = container and functools.partial(_item_or_absent, container, key)
                item = dict.get(value, key, _ABSENT)
                yield Reached(f"{name}[{key!r}]", item, self.keys.get(key, line), getter, self._uses_of(key))
        elif issubclass(type(value), list | tuple | collections.deque):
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
        wanted = self.keys.keys() | self._implicit_methods(whole)
        for key in sorted({key for table in attributes.maps for key in wanted & table.keys()}):
            name, line, uses = f"{whole.name}.{key}", self.keys.get(key, whole.line), self._uses_of(key)
            value, *overridden = (table[key] for table in attributes.maps if key in table)
            getter = _attribute_of(holder, key)
            if key == "__wrapped__":
                yield Reached(whole.name, value, whole.line)
            elif type(value) is types.MemberDescriptorType and not is_class:  # A slot.
                yield Reached(name, getter(), line, getter, uses)
            else:
                is_computed = key not in own and hasattr(type(value), "__get__")
                yield Reached(name, value, line, None if is_computed else getter, uses)
            for number, method in enumerate(overridden if "super" in self.uses else ()):
                yield Reached(f"{'super().' * (number + 1)}{key}", method, line)
        if hasattr(kind, "__getattr__"):  # It may keep attributes in dicts, as torch's modules do.
            for hidden, table in list(own.items()):
                container = _attribute_of(holder, hidden)
                for key in sorted(self.keys.keys() & table.keys()) if issubclass(type(table), dict) else ():
                    yield Reached(f"{whole.name}.{key}", table[key], self.keys[key], _item_of(container, key))

    def _implicit_methods(self, whole: Reached) -> set[str]:
        """Not for an object of which only attributes are named: its `__call__` may well be what calls the kernel."""
        if all(use.kind == "." for use in whole.uses | self.uses.get("self", frozenset())):
            return set()
        return {*_IMPLICIT, "__init__"} if issubclass(type(whole.value), type) and WHOLE in whole.uses else {*_IMPLICIT}

    def _called_by_library(self, whole: Reached) -> Iterator[Reached]:
        """The steps that a library's object holds, as torchvision's `Compose` and torch's `Sequential` do."""
        kind = type(whole.value)
        if WHOLE not in whole.uses or not callable(whole.value) or not kind.__dictoffset__:
            return
        if self._is_installed(str(getattr(kind.__call__, "__module__", ""))):
            for key, held in list(object.__getattribute__(whole.value, "__dict__").items()):
                steps = held.values() if isinstance(held, dict) else held if isinstance(held, list | tuple) else [held]
                if steps and all(map(callable, steps)):
                    yield Reached(f"{whole.name}.{key}", held, whole.line, _attribute_of(whole.value, key))

    def _is_library(self, module_name: object) -> bool:
        package = str(module_name).partition(".")[0]
        return package == "aliquot" or package in sys.stdlib_module_names or self._is_installed(package)

    def _is_installed(self, module_name: str) -> bool:
        package = module_name.partition(".")[0]
        file = str(getattr(sys.modules.get(package), "__file__", ""))
        return package not in (self._home, "aliquot") and ("site-packages" in file or "dist-packages" in file)


def _package_of(function: Any) -> str:
    """The user's own package, which may be installed. An object such as a `Sequential` does not say which that is."""
    function = getattr(function, "func", function)
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return "" if package in ("torch", "torchvision") else package


def _fixed(name: str, value: Any, line: Line, uses: frozenset[Use]) -> Reached:
    """A default, or a partial's argument. It is never bound anew, but its contents may change."""
    getter = (lambda: value) if issubclass(type(value), list | dict | np.ndarray) else None
    return Reached(name, value, line, getter, uses)


def _attribute_of(holder: Any, key: str) -> Callable[[], Any]:
    """Reads it without keeping `holder` alive, if possible."""
    return functools.partial(getattr, weakref.proxy(holder) if type(holder).__weakrefoffset__ else holder, key, None)


def _item_or_absent(container: Callable[[], Any], key: str) -> Any:
    return dict.get(container(), key, _ABSENT)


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
