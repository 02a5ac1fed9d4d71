"""Which files to read, and where each result goes."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from aliquot.errors import ArgumentValueError, FileError
from aliquot.models.files.formats import FORMATS
from aliquot.models.files.reading import describe

_EXTENSIONS = ", ".join(extension[1:] for extension in FORMATS)


@dataclass(frozen=True)
class Job:
    source: Path
    destination: Path


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    others: int = 0
    """The number of files in the folder that are not named as images."""


def plan_jobs(source: Path, destination: str, extension: str | None) -> Plan:
    """A job for each image. None writes over an input, whatever links lead to it, nor over another's result."""
    suffix = None if extension is None else "." + extension.lower().removeprefix(".")
    if suffix is not None and suffix not in FORMATS:
        raise ArgumentValueError(f"--format: got {extension!r}, expected one of {_EXTENSIONS}")
    try:
        source.stat()
        if source.is_dir():
            return _plan_folder(source, Path(destination), suffix)
        return _plan_file(
            source, Path(destination), suffix, is_folder=destination.endswith((os.sep, os.sep + os.curdir))
        )
    except OSError as error:
        raise FileError(f"{error.filename}: {describe(error)}") from error


def _plan_file(source: Path, destination: Path, suffix: str | None, *, is_folder: bool) -> Plan:
    if is_folder or destination.is_dir():
        destination /= source.with_suffix(suffix or source.suffix).name
    if destination.suffix.lower() not in FORMATS:
        raise ArgumentValueError(
            f"OUT: got {destination}, expected a name ending in {os.sep} for a folder, or in one of {_EXTENSIONS}"
        )
    if suffix is not None and FORMATS[suffix] != FORMATS[destination.suffix.lower()]:
        raise ArgumentValueError(f"--format: got {suffix[1:]!r}, but OUT is {destination}; leave it out")
    if _identity(destination) == _identity(source):
        raise ArgumentValueError(f"OUT: {destination} is the input, which is never overwritten; choose another name")
    return Plan([Job(source, destination)])


def _plan_folder(source: Path, destination: Path, suffix: str | None) -> Plan:
    if destination.exists() and not destination.is_dir():
        raise ArgumentValueError(f"OUT: {destination} is a file, expected a folder, as IN is one")
    if _identity(destination) == _identity(source):
        raise ArgumentValueError(f"OUT: {destination} is the input, which is never overwritten; choose another folder")
    plan = Plan()
    files = list(_files_under(source, _identity(destination), plan.failures))
    images = [path for path in files if path.suffix.lower() in FORMATS]
    plan.others = len(files) - len(images)
    inputs = set(map(_identity, images)) - {None}
    claimed: dict[tuple[str, str], Path] = {}
    for image in images:
        target = destination / image.relative_to(source).with_suffix(suffix or image.suffix)
        place = os.path.realpath(target.parent), target.name  # A link to a file is replaced, and not followed.
        if _identity(target) in inputs:
            plan.failures.append(f"{image}: its result {target} would overwrite an input")
        elif (rival := claimed.setdefault(place, image)) is not image:
            plan.failures.append(f"{image}: its result {target} would overwrite that of {rival}")
        else:
            plan.jobs.append(Job(image, target))
    return plan


def _files_under(folder: Path, skipped: tuple[int, int] | None, failures: list[str]) -> Iterator[Path]:
    """The files under `folder` by name, without hidden files and folders, nor the one whose identity is `skipped`."""

    def report(error: OSError) -> None:
        failures.append(f"{error.filename}: {describe(error)}")

    for parent, folders, names in os.walk(folder, onerror=report):
        visible = sorted(name for name in folders if not name.startswith("."))
        folders[:] = [name for name in visible if skipped is None or _identity(Path(parent, name)) != skipped]
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _identity(path: Path) -> tuple[int, int] | None:
    """What all the names of one file share, or None if there is no such file."""
    try:
        status = os.stat(os.path.realpath(path))  # `new/../a.png` is `a.png` once the folder `new` has been made.
    except OSError:
        return None
    return status.st_dev, status.st_ino
