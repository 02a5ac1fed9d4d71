"""Giving a copy of a library's object our methods, without touching its class or any other object of that class."""

from __future__ import annotations

import copy
import functools
from typing import Any, ClassVar


class Graft:
    """Methods that take the place of those of one of a library's base classes. `super()` reaches the library's."""

    original_class: ClassVar[Any]
    _parts: ClassVar[tuple[type, ...]]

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
    namespace = {"original_class": original, "_parts": (original, methods, base), "__doc__": original.__doc__}
    namespace |= {"__module__": original.__module__, "__qualname__": original.__qualname__}
    return type(original.__name__, (between,) if original is base else (original, between), namespace)


def _blank(original: type, methods: type, base: type) -> Any:
    return object.__new__(_grafted_class(original, methods, base))
