"""How far the scheduler's own choice is from the best candidate that `aq.tune` finds."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence

from bench.markdown import ratio, table
from bench.model import Trial
from bench.processes import in_new_process

SECONDS = 10
NEAR = 1.25


def measure(trial: Trial) -> float | None:
    """In a process and a cache of its own, so that what is found serves no other measurement."""
    with tempfile.TemporaryDirectory() as cache:
        return in_new_process({"ALIQUOT_CACHE_DIR": cache}, _regret, trial)


def _regret(trial: Trial) -> float | None:
    import aliquot as aq

    run = trial.make_case().contenders[0].prepare().run
    function, arguments = getattr(run, "func", None), getattr(run, "args", ())
    if not (isinstance(function, aq.Kernel) or hasattr(function, "prim_func")):
        return None
    return aq.tune(function, *arguments, seconds=SECONDS).speedup


def report(regrets: dict[str, float]) -> str:
    far: Sequence[str] = sorted(
        (name for name in regrets if regrets[name] > NEAR), key=regrets.__getitem__, reverse=True
    )
    text = (
        f"On {len(regrets) - len(far)} of {len(regrets)} programs the untuned choice is within {NEAR}x of the best "
        f"candidate that {SECONDS} s of tuning find."
    )
    rows = [[name, ratio(regrets[name])] for name in far]
    return "\n\n".join(["### Regret", text, *([table(["Program", "Tuning gains"], rows)] if far else [])])
