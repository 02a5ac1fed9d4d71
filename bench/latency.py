"""What a user waits for apart from the work itself. Each figure comes from a new process, with one thread."""

from __future__ import annotations

import compileall
import importlib.util
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.data import photo
from bench.markdown import significant, table
from bench.measure import median_seconds
from bench.model import Trial
from bench.processes import in_new_process

_TIME_IMPORT = "import numpy, time; start = time.perf_counter(); import aliquot; print(time.perf_counter() - start)"
_STATUS = Path("/proc/self/status")
_THUMBNAIL_INTERMEDIATE_MB = 3024 * 1024 * 3 / 1e6


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    limit: float
    unit: str


def figures(trials: Sequence[Trial]) -> Iterator[Figure]:
    package = importlib.util.find_spec("aliquot")
    compileall.compile_dir(Path(package.origin).parent, quiet=2)  # As pip does, except in an editable install.
    yield Figure("`import aliquot`, beyond NumPy", statistics.median(_import_seconds() for _ in range(5)), 0.15, "s")
    for trial in trials:
        with tempfile.TemporaryDirectory() as folder:
            name, cache = trial.workload.name, {"ALIQUOT_CACHE_DIR": folder}
            seconds, compiles = in_new_process(cache, _first_call, trial)
            kernels = f" ({compiles} variants)" if compiles > 1 else ""
            yield Figure(f"Compiling {name}{kernels}, empty cache", seconds, 1, "s")
            yield Figure("The same from the disk cache", in_new_process(cache, _first_call, trial)[0], 0.1, "s")
    with tempfile.TemporaryDirectory() as folder:
        cache = {"ALIQUOT_CACHE_DIR": folder}
        yield Figure("Calling a built kernel on tiny arrays", in_new_process(cache, _kernel_call) * 1e6, 10, "µs")
        for like in (None, "pillow"):
            seconds = in_new_process(cache, _resize_call, like)
            yield Figure(f"`resize` of 16x16 to 12x12, bicubic, `like={like!r}`", seconds * 1e6, 30, "µs")
        yield Figure("The jitted vit_input, 16x16 to 12x12", in_new_process(cache, _jitted_call) * 1e6, 30, "µs")
        yield Figure("Compilations for 1,000 random sizes", in_new_process(cache, _kernels_for_many_sizes), 8, "")
        if _STATUS.exists():
            in_new_process(cache, _thumbnail_megabytes)  # So that no compilation is counted below.
            what = "Memory of thumbnail beyond input and output (the limit is a whole intermediate image)"
            yield Figure(what, in_new_process(cache, _thumbnail_megabytes), _THUMBNAIL_INTERMEDIATE_MB, "MB")
            what = "Memory of label_map_150 beyond input and output (the enlarged scores would take 629 MB)"
            yield Figure(what, in_new_process(cache, _label_map_megabytes), 16, "MB")


def report(measured: Sequence[Figure]) -> str:
    rows = [
        [
            each.what,
            f"{significant(each.value, 2) if each.unit else each.value} {each.unit}".strip(),
            f"{each.limit:.2g} {each.unit}".strip(),
            "met" if each.value <= each.limit else "missed",
        ]
        for each in measured
    ]
    legend = (
        "Each figure is from a new process with one thread. Compiling and loading count everything between "
        "`import aliquot` and the first result, the imports that it puts off too, less the time of a later call."
    )
    return "\n\n".join(["### Latency", legend, table(["What", "Measured", "At most", "Verdict"], rows)])


def _import_seconds() -> float:
    return float(subprocess.run([sys.executable, "-c", _TIME_IMPORT], capture_output=True, check=True).stdout)


def _first_call(trial: Trial) -> tuple[float, int]:
    """How much longer than a later call it takes to define, build and first call the workload; and the compilations."""
    import aliquot as aq

    ours = next(contender for contender in trial.make_case().contenders if contender.role == "ours")
    start = time.perf_counter()
    runner = ours.prepare()
    runner.run()
    first = time.perf_counter() - start
    return first - median_seconds(runner.run, 0), aq.cache_info().compiles


def _kernel_call() -> float:
    import aliquot as aq
    from aliquot import te, topi

    x = te.placeholder([1, 1, 4, 4], "float32", "x")
    kernel = aq.build(te.create_prim_func([x, topi.nn.upsampling(x, 2, 2)]))
    source, output = np.ones((1, 1, 4, 4), np.float32), np.empty((1, 1, 8, 8), np.float32)
    kernel(source, output)
    return median_seconds(lambda: kernel(source, output), 0.2)


def _resize_call(like: str | None) -> float:
    import aliquot as aq

    image = photo(16, 16)
    aq.resize(image, (12, 12), "bicubic", like=like)
    return median_seconds(lambda: aq.resize(image, (12, 12), "bicubic", like=like), 0.2)


def _jitted_call() -> float:
    from examples.pipelines import vit_input

    image = photo(16, 16)
    vit_input(image, (12, 12))
    return median_seconds(lambda: vit_input(image, (12, 12)), 0.2)


def _kernels_for_many_sizes() -> int:
    """A kernel that an earlier figure left in the cache counts too."""
    import aliquot as aq

    image = photo(1000, 1000)
    for height, width, *size in np.random.default_rng(0).integers(16, 1000, (1000, 4)).tolist():
        aq.resize(image[:height, :width], tuple(size), "bicubic", like="pillow")
    return aq.cache_info().compiles + aq.cache_info().hits


def _thumbnail_megabytes() -> float:
    """The growth of the process's peak. A sixteenth of the size loads the kernel first, and needs little scratch."""
    import aliquot as aq

    aq.resize(np.ones((189, 252, 3), np.uint8), (48, 64), "lanczos", like="pillow")
    image, output = np.ones((3024, 4032, 3), np.uint8), np.ones((768, 1024, 3), np.uint8)
    before = _peak_megabytes()
    aq.resize(image, (768, 1024), "lanczos", like="pillow", out=output)
    return _peak_megabytes() - before


def _label_map_megabytes() -> float:
    """The kernel is built first, and the peak then forgotten, so that the compiler's memory is not counted."""
    import aliquot as aq
    from examples.pipelines import label_map

    logits, output = np.ones((1, 150, 128, 128), np.float32), np.ones((1, 1024, 1024), np.int64)
    kernel = aq.build(aq.jit(lambda x: label_map(x, (1024, 1024))).prim_func(logits))
    _STATUS.with_name("clear_refs").write_text("5")
    before = _peak_megabytes()
    kernel(logits, output)
    return _peak_megabytes() - before


def _peak_megabytes() -> float:
    return int(_STATUS.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
