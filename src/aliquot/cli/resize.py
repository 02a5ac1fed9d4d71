"""`aliquot resize`."""

from __future__ import annotations

import contextlib
import sys
import time
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from tqdm import tqdm

from aliquot import te
from aliquot.cli.jobs import Job, Plan, plan_jobs
from aliquot.cli.pictures import describe, read_picture
from aliquot.cli.writing import holds_palette, write_picture
from aliquot.errors import AliquotError, ArgumentValueError, FileError
from aliquot.frontend.resize.arrays import resize
from aliquot.resample.profiles import profile_named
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
        parts = [
            f"Resized {_count(done, 'image')} into {arguments.destination} in {time.perf_counter() - started:.1f} s"
        ]
        parts += [f"skipped {failed}"] if failed else []
        parts += [f"left {_count(plan.others, 'other file')} alone"] if plan.others else []
        print("; ".join(parts) + ".")
    return 1 if failed else 0


def _resize_file(job: Job, arguments: Namespace) -> _Resized:
    copies = arguments.method.startswith("nearest")  # Then a label map keeps its palette and its numbers.
    picture = read_picture(job.source, keep_palette=copies and holds_palette(job.destination))
    before = picture.pixels.shape[:2]
    after = _new_size(before, arguments.height, arguments.width)
    if after[0] * after[1] > arguments.max_pixels:
        raise FileError(
            f"{job.source}: at {after[1]}x{after[0]} it would have more than {arguments.max_pixels:,} pixels; "
            "raise --max-pixels to write it"
        )
    weighs_alpha = picture.has_alpha and not copies and "alpha" in profile_named(arguments.like).options
    try:
        pixels = resize(picture.pixels, after, alpha="straight" if weighs_alpha else None, **_options(arguments))
        return _Resized(
            before, after, write_picture(replace(picture, pixels=pixels), job.destination, arguments.quality)
        )
    except (AliquotError, MemoryError) as error:
        raise FileError(f"{job.source}: {describe(error)}") from error


def _options(arguments: Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("method", "like", "antialias", "align_corners")}


def _new_size(before: tuple[int, ...], height: int | None, width: int | None) -> tuple[int, int]:
    """The height and the width to resize to. A side that is not given keeps the aspect."""
    scale = Fraction(height, before[0]) if height else Fraction(width or before[1], before[1])
    return height or max(round(before[0] * scale), 1), width or max(round(before[1] * scale), 1)


def _print_notes(job: Job, notes: list[str]) -> None:
    for note in notes:
        tqdm.write(f"note: {job.source}: {note}", file=sys.stderr)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
