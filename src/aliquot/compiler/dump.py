"""ALIQUOT_DUMP_DIR: a folder for each compilation, with a numbered file for each step and the time that each took."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from aliquot.errors import FileError

_LONGEST_NAME = 40


def dump_directory() -> Path | None:
    chosen = os.environ.get("ALIQUOT_DUMP_DIR")
    return Path(os.path.expanduser(chosen)) if chosen else None


class Dump:
    """One compilation's folder. Each file is written at once, so a step that crashes leaves all those before it."""

    def __init__(self, directory: Path, name: str) -> None:
        self._folder = directory
        self._numbers = itertools.count()
        self._seconds: list[tuple[str, float]] = []
        plain = re.sub(r"\W", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
        with self._reporting():
            directory.mkdir(parents=True, exist_ok=True)
            for number in itertools.count(len(os.listdir(directory))):
                with contextlib.suppress(FileExistsError):  # Another process took this number.
                    self._folder = directory / f"{number:03}-{plain}"
                    self._folder.mkdir()
                    break

    def write(self, name: str, text: str) -> None:
        self._write(f"{next(self._numbers):02}-{name}", text)

    def add_time(self, step: str, seconds: float) -> None:
        self._seconds.append((step, seconds))
        rows = [*self._seconds, ("total", sum(each for _, each in self._seconds))]
        self._write("timings.txt", "".join(f"{1000 * each:9.1f} ms  {name}\n" for name, each in rows))

    def _write(self, name: str, text: str) -> None:
        with self._reporting():
            (self._folder / name).write_text(text, encoding="utf-8")

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FileError(
                f"{self._folder}: cannot be written: {error.strerror}; change ALIQUOT_DUMP_DIR, or unset it"
            ) from error
