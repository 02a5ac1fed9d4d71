"""Checks and times Aliquot beside its peers. Markdown goes to standard output, and progress to standard error.

With no suite named it runs the workloads; then, unless something narrows the run, the other suites and the tables of
latency and of serving.
The exit status is 1 if a contender failed or gave a wrong result. A missed target is only reported.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from bench import (
    chart,
    drop_ins,
    everyday,
    first_calls,
    latency,
    machine,
    models,
    regret,
    schedules,
    serving,
    sweep,
    warps,
)
from bench.markdown import milliseconds, threads_text
from bench.measure import Effort
from bench.model import Result, Role, Trial
from bench.processes import run_trials
from bench.record import Record
from bench.workloads import WORKLOADS

WORKLOAD_EFFORT = Effort(rounds=7, turn_seconds=0.05, most_seconds=1.0)
SUITE_EFFORT = Effort(rounds=7, turn_seconds=0.02, most_seconds=0.3)
SWEEP_EFFORT = Effort(rounds=3, turn_seconds=0.01, most_seconds=0.15)
QUICK_EFFORT = Effort(rounds=1, turn_seconds=0.01)
FURTHER_SUITES = {"models": ("Models", models), "warps": ("Warps", warps), "schedules": ("Hand schedules", schedules)}


def main(command_line: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(command_line)
    record = Record.load(options.load) if options.load else _measure(options)
    print(record.markdown())
    if options.json:
        record.save(options.json)
    if options.chart:
        chart.draw(record.workloads, options.chart)
    return int(record.failed)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    names = [workload.name for workload in WORKLOADS]
    add = parser.add_argument
    add("--only", nargs="+", choices=names, metavar="NAME", help=f"some of {', '.join(names)}")
    add("--everyday", nargs="*", metavar="NAME", help="the everyday programs, or those of these names or kinds")
    add("--drop-ins", nargs="*", metavar="NAME", help="the drop-ins, or those of opencv, pillow, torch or a method")
    for option, (title, _) in FURTHER_SUITES.items():
        add(f"--{option}", nargs="*", metavar="NAME", help=f"the {title.lower()}, or those of these names")
    add("--held-out", action="store_true", help="for those suites, the shapes that nothing was tuned on")
    add("--regret", nargs="*", metavar="NAME", help="what aq.tune gains on the everyday programs")
    add(
        "--threads",
        nargs="+",
        type=_positive,
        metavar="N",
        help="thread counts (default: 1, and for the workloads all too)",
    )
    side = parser.add_mutually_exclusive_group()
    side.add_argument("--ours-only", action="store_true", help="Aliquot and the floor")
    side.add_argument("--peers-only", action="store_true", help="everything but Aliquot")
    add("--neighbours", action="store_true", help="also two nearby shapes of each workload")
    add("--quick", action="store_true", help="check everything, but time only briefly")
    add("--latency", action="store_true", help="the latency table, and first calls beside the release's")
    add("--serving", action="store_true", help="a service and a DataLoader, cold and warmed")
    add("--sweep", action="store_true", help="a sample of profiles, filters, dtypes, channels, ratios and sizes")
    add("--cells", type=_positive, default=100, metavar="N", help="the size of that sample (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="its seed (default: %(default)s)")
    add("--json", type=_new_file, metavar="FILE", help="save every figure")
    add("--chart", type=_new_file, metavar="FILE", help="draw the workloads, as .png or .svg")
    add("--load", type=Path, metavar="FILE", help="report and draw what --json saved, and measure nothing")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"got {text!r}, expected a whole number from 1 up")
    return int(text)


def _new_file(text: str) -> Path:
    """Refused now rather than after minutes of measuring."""
    if not Path(text).parent.is_dir():
        raise argparse.ArgumentTypeError(f"got {text!r}, expected a file in a folder that exists")
    return Path(text)


def _measure(options: argparse.Namespace) -> Record:
    record = Record(machine.describe(), options.seed)
    chosen = [workload for workload in WORKLOADS if options.only is None or workload.name in options.only]
    named = [getattr(options, name) for name in ("everyday", "drop_ins", "regret", *FURTHER_SUITES)]
    usual = not (options.latency or options.serving or options.sweep) and all(names is None for names in named)
    if usual:
        trials = [trial for workload in chosen for trial in workload.trials(neighbours=options.neighbours)]
        record.workloads = _run(trials, options, WORKLOAD_EFFORT)
    if options.sweep:
        record.sweep = _run(sweep.as_trials(sweep.sample(options.cells, options.seed)), options, SWEEP_EFFORT)
    narrowed = options.only or options.threads or options.ours_only or options.peers_only or options.quick
    for name, suite in (("everyday", everyday), ("drop_ins", drop_ins)):
        if (names := getattr(options, name)) is not None or (usual and not narrowed):
            trials = suite.trials(names or None, held_out=options.held_out)
            setattr(record, name, _run(trials, options, SUITE_EFFORT, default_threads=(1,)))
    for name, (title, suite) in FURTHER_SUITES.items():
        if (names := getattr(options, name)) is not None or (usual and not narrowed):
            trials = suite.trials(names or None, held_out=options.held_out)
            record.suites[title] = _run(trials, options, SUITE_EFFORT, default_threads=(1,))
    if options.regret is not None:
        for trial in everyday.trials(options.regret or None, held_out=options.held_out)[
            :: 1 if options.held_out else 2
        ]:
            if (gain := regret.measure(trial)) is not None:
                print(f"{trial.workload.name}: {gain:.2f}", file=sys.stderr)
                record.regrets[trial.workload.name] = gain
    if options.latency or (usual and not narrowed and not record.failed):
        for figure in latency.figures([trial for workload in chosen for trial in workload.trials()]):
            print(f"{figure.what}: {figure.value:.3g} {figure.unit}", file=sys.stderr)
            record.latency.append(figure)
        record.first_calls = list(first_calls.measure())
    if options.serving or (usual and not narrowed):
        record.serving = list(serving.measure())
    return record


def _run(
    trials: Sequence[Trial], options: argparse.Namespace, effort: Effort, default_threads: Sequence[int] = ()
) -> list[Result]:
    roles: list[Role] = ["floor"]
    roles += [] if options.peers_only else ["ours", "exact"]
    roles += [] if options.ours_only else ["library", "compiler"]
    results = []
    for threads in dict.fromkeys(options.threads or default_threads or (1, machine.usable_cpus())):
        for result in run_trials(trials, threads, roles, QUICK_EFFORT if options.quick else effort):
            times = [f"{name} {milliseconds(seconds)}" for name, seconds in result.seconds.items()]
            times += [f"{name} FAILED" for name in result.failures]
            print(
                f"{result.workload}, {result.description}, {threads_text(threads)}: {', '.join(times)}", file=sys.stderr
            )
            results.append(result)
    return results


if __name__ == "__main__":
    sys.exit(main())
