"""Giving a copy of a library's object our methods, without touching its class or any other object of that class."""

from __future__ import annotations

import copy
import functools
from typing import Any, ClassVar


class Graft:
    """Methods that take the place of those of one of a library's base classes. `super()` reaches the library's."""

    _ahead: ClassVar[tuple[type, ...]] = ()
    """Classes whose methods come before even those of the object's own class."""
    _parts: ClassVar[tuple[Any, ...]]
    """The object's own class, this one, and the library's base class."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        """The class has no name to be imported by, so a pickle holds its parts."""
        return _blank, self._parts, self.__getstate__()


def grafted(original: Any, methods: Any, base: type) -> Any:
    """A shallow copy of `original`, for which `methods` lie between `base` and the classes that derive from it.

    So a model's own method still runs, and reaches ours when it calls `super()`. The class keeps its name, which
    transformers saves in a config.
    """
    result = copy.copy(original)
    result.__class__ = _grafted_class(original.__class__, methods, base)
    return result


@functools.cache
def _grafted_class(original: type, methods: type[Graft], base: type) -> type:
    between = type(methods.__name__, (methods, base), {})
    namespace = {"_parts": (original, methods, base), "__doc__": original.__doc__}
    namespace |= {"__module__": original.__module__, "__qualname__": original.__qualname__}
    bases = (between,) if original is base else (original, between)
    return type(original.__name__, (*methods._ahead, *bases), namespace)


def _blank(original: type, methods: Any, base: type) -> Any:
    return object.__new__(_grafted_class(original, methods, base))
