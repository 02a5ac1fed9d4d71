"""`aliquot resize`."""

from __future__ import annotations

import contextlib
import sys
import time
from argparse import Namespace
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from aliquot import te
from aliquot.cli.jobs import Job, Plan, plan_jobs
from aliquot.cli.scaling import Size, new_size, resized
from aliquot.errors import AliquotError, ArgumentValueError, FileError
from aliquot.frontend.resize.arrays import resize
from aliquot.models.files.picture import Picture, upright
from aliquot.models.files.reading import describe, read_pictures
from aliquot.models.files.writing import write_pictures
from aliquot.runtime.threads import num_threads, working_alone


class _Resized(NamedTuple):
    before: tuple[int, ...]
    after: tuple[int, ...]
    notes: list[str]


def resize_command(arguments: Namespace) -> int:
    if arguments.width is None and arguments.height is None:
        raise ArgumentValueError("give --width, --height or both")
    # Writing the stages for a stand-in refuses a wrong method or option once, and not for each file.
    resize(te.placeholder((4, 4)), (3, 3), **_options(arguments))
    plan = plan_jobs(arguments.source, arguments.destination, arguments.format)
    if arguments.source.is_dir():
        return _resize_folder(plan, arguments)
    (job,) = plan.jobs
    before, after, notes = _resize_file(job, arguments)
    if not arguments.quiet:
        _print_notes(job, notes)
        print(f"{job.source} ({before[1]}x{before[0]}) -> {job.destination} ({after[1]}x{after[0]})")
    return 0


def _resize_folder(plan: Plan, arguments: Namespace) -> int:
    if not plan.jobs and not plan.failures:
        raise FileError(f"{arguments.source}: found no images")
    for failure in plan.failures:
        print(f"skipped {failure}", file=sys.stderr)
    started, done = time.perf_counter(), 0
    # Threads are enough: decoding, resizing and encoding all release the GIL.
    workers = arguments.jobs or num_threads()
    pool = ThreadPoolExecutor(workers)

    def work(job: Job) -> _Resized:
        with working_alone() if min(workers, len(plan.jobs)) >= num_threads() else contextlib.nullcontext():
            return _resize_file(job, arguments)

    try:
        futures = {pool.submit(work, job): job for job in plan.jobs}
        hidden = True if arguments.quiet else None  # None hides the bar unless it is on a terminal.
        for future in tqdm(as_completed(futures), total=len(futures), unit="image", leave=False, disable=hidden):
            try:
                notes = future.result().notes
            except FileError as error:
                tqdm.write(f"skipped {error}", file=sys.stderr)
                continue
            done += 1
            _print_notes(futures[future], [] if arguments.quiet else notes)
    finally:
        pool.shutdown(cancel_futures=True)

    failed = len(plan.failures) + len(plan.jobs) - done
    if not arguments.quiet:
        seconds = time.perf_counter() - started
        parts = [f"Resized {_count(done, 'image')} into {Path(arguments.destination)} in {seconds:.1f} s"]
        parts += [f"skipped {failed}"] if failed else []
        parts += [f"left {_count(plan.others, 'other file')} alone"] if plan.others else []
        print("; ".join(parts) + ".")
    return 1 if failed else 0


def _resize_file(job: Job, arguments: Namespace) -> _Resized:
    with contextlib.closing(read_pictures(job.source, arguments.max_pixels)) as stored:
        frames = _resized_frames(job.source, map(upright, stored), arguments)
        before, first = next(frames)
        others = (picture for _, picture in frames)
        return _Resized(
            before, first.size, write_pictures(first, others, job.source, job.destination, arguments.quality)
        )


def _resized_frames(path: Path, pictures: Iterable[Picture], arguments: Namespace) -> Iterator[tuple[Size, Picture]]:
    """The old size and the result of each."""
    total = 0
    for picture in pictures:
        height, width = new_size(picture.size, arguments.height, arguments.width)
        total += height * width
        if total > arguments.max_pixels:
            raise FileError(
                f"{path}: at {width}x{height} it would have more than {arguments.max_pixels:,} pixels; "
                "raise --max-pixels to write it"
            )
        try:
            result = resized(picture, (height, width), _options(arguments))
        except (AliquotError, MemoryError) as error:
            raise FileError(f"{path}: {describe(error)}") from error
        yield picture.size, result


def _options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("method", "like", "antialias", "align_corners")}


def _print_notes(job: Job, notes: list[str]) -> None:
    for note in notes:
        tqdm.write(f"note: {job.source}: {note}", file=sys.stderr)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
