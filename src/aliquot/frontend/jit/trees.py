"""Arguments and results may be nested in tuples, lists and dicts. A tree is split into its leaves and its structure."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class Branch(NamedTuple):
    """The structure of a container. That of a leaf is None."""

    kind: type[Any]
    keys: tuple[Any, ...]
    children: tuple[Branch | None, ...]


def flatten(tree: Any, leaves: list[Any]) -> Branch | None:
    """Appends the leaves, and gives the structure."""
    kind = type(tree)
    if isinstance(tree, dict):
        return Branch(dict, tuple(tree), tuple([flatten(child, leaves) for child in tree.values()]))
    if isinstance(tree, tuple | list):
        is_named = hasattr(kind, "_fields")
        plain = kind if is_named else tuple if isinstance(tree, tuple) else list
        keys = kind._fields if is_named else tuple(range(len(tree)))
        return Branch(plain, keys, tuple([flatten(child, leaves) for child in tree]))
    leaves.append(tree)
    return None


def unflatten(structure: Branch | None, leaves: Iterator[Any]) -> Any:
    if structure is None:
        return next(leaves)
    kind, keys, children = structure
    items = [unflatten(child, leaves) for child in children]
    if kind is dict:
        return dict(zip(keys, items, strict=True))
    return kind(items) if kind in (tuple, list) else kind(*items)


def call_with(function: Callable[..., Any], structure: Branch | None, leaves: list[Any]) -> Any:
    """`structure` is that of a call's (args, keywords), or None if the leaves are its args."""
    args, keywords = (leaves, {}) if structure is None else unflatten(structure, iter(leaves))
    return function(*args, **keywords)


def leaf_names(structure: Branch | None, name: str) -> list[str]:
    if structure is None:
        return [name]
    pairs = zip(structure.keys, structure.children, strict=True)
    return [each for key, child in pairs for each in leaf_names(child, f"{name}_{key}")]
