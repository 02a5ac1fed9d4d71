"""Images that are still files: paths, bytes and binary files. Pillow decodes them, and lets other threads run."""

from __future__ import annotations

import contextlib
import io
import os
from collections import Counter
from collections.abc import Callable
from typing import Any

from PIL import Image

from aliquot.errors import ArgumentTypeError, FileError
from aliquot.models.cautions import across_images
from aliquot.models.files.reading import describe, read_rgb
from aliquot.runtime.torch_breaks import breaks_graphs

_PATHS_AND_BYTES = (str, bytes, bytearray, memoryview, os.PathLike)


def is_encoded(source: object) -> bool:
    return isinstance(source, _PATHS_AND_BYTES) or _is_file(source)


def _is_file(source: object) -> bool:
    return hasattr(source, "read")


@breaks_graphs
def decode(source: Any, name: str, *, keeps_keys: bool = False, is_frame: bool = False) -> Image.Image:
    """Upright and RGB. `name` is for errors, as bytes have none.

    Any alpha is dropped. With `keeps_keys` a transparent colour stays in `info`, as in transformers' Pillow backend.
    With `is_frame`, a file that is a whole video is refused.
    """
    if isinstance(source, str | os.PathLike):
        if (path := os.fsdecode(source)).startswith(("http://", "https://")):
            raise FileError(f"{path}: expected a file, as Aliquot downloads no images; fetch it first")
        image = read_rgb(path, is_frame=is_frame)
    else:
        if isinstance(own_name := getattr(source, "name", None), str):
            name = f"{name} ({own_name})"
        image = read_rgb(name, _read(source, name) if _is_file(source) else bytes(source), is_frame=is_frame)
    if not keeps_keys:
        image.info.pop("transparency", None)
    return image


def _read(file: Any, name: str) -> bytes:
    """From its start if it can seek, as Pillow reads it. It is left open."""
    if isinstance(file, io.TextIOBase):
        raise ArgumentTypeError(f"{name}: got a file that is open for text; open it with 'rb'")
    try:
        with contextlib.suppress(AttributeError, io.UnsupportedOperation):
            file.seek(0)
        return bytes(file.read())
    except (OSError, TypeError, ValueError) as error:
        raise FileError(f"{name}: cannot be read: {describe(error)}") from error


def read_shared_files(sources: list[Any]) -> list[Any]:
    """An open file that occurs twice is replaced by its bytes, since two threads must not read it."""
    counts, contents = Counter(map(id, sources)), {}
    for number, source in enumerate(sources):
        if counts[id(source)] > 1 and _is_file(source) and id(source) not in contents:
            contents[id(source)] = _read(source, f"images[{number}]")
    return [contents.get(id(source), source) for source in sources]


def decode_all(images: Any, *, keeps_keys: bool) -> Any:
    """An image, or lists of them, with the files among them decoded on all threads. Any other string stays."""
    leaves: list[Any] = []
    _map_leaves(leaves.append, images)
    is_ours = [os.path.isfile(leaf) if isinstance(leaf, str) else is_encoded(leaf) for leaf in leaves]
    if not any(is_ours):
        return images
    leaves = read_shared_files(leaves)

    def decode_one(number: int) -> None:
        if is_ours[number]:
            leaves[number] = decode(leaves[number], f"images[{number}]", keeps_keys=keeps_keys)

    across_images(decode_one, len(leaves))
    decoded = iter(leaves)
    return _map_leaves(lambda _: next(decoded), images)


def _map_leaves(function: Callable[[Any], Any], images: Any) -> Any:
    return [_map_leaves(function, each) for each in images] if isinstance(images, list | tuple) else function(images)
