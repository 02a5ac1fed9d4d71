"""Tries random cases until the time is up, and prints a command that repeats each failure."""

import argparse
import faulthandler
import os
import random
import sys
import tempfile
import time
from collections import Counter

from fuzz.cases import KINDS
from fuzz.runner import Runner

_SHARES = {"expressions": 0.3, "network": 0.5, "images": 2, "pipeline": 3}
"""Of the time, where it is not 1."""


def fuzz(kinds, first_seed, minutes, most_seconds):
    """Gives the number of failures."""
    print(f"Seeds from {first_seed}, for {minutes} minutes", flush=True)
    runner, counts, seconds, failures = Runner(most_seconds), Counter(), Counter(), 0
    while seconds.total() < 60 * minutes:
        kind = min(kinds, key=lambda each: seconds[each] / _SHARES.get(each, 1))
        seed, start = first_seed + counts[kind], time.monotonic()
        if fault := runner.run(kind, seed):
            failures += 1
            print(f'make fuzz ARGS="--repeat {kind} {seed}"  # {fault}', flush=True)
        counts[kind] += 1
        seconds[kind] += time.monotonic() - start
    runner.stop()
    tally = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    print(f"{failures} of {counts.total()} cases failed in {seconds.total() / 60:.1f} minutes: {tally}")
    return failures


def main():
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6) * 1000, help="the first (default: random)")
    parser.add_argument("--only", nargs="+", choices=KINDS, default=list(KINDS), help="kinds of case")
    parser.add_argument("--most-seconds", type=float, default=60, help="a case that takes longer has failed")
    parser.add_argument("--repeat", nargs=2, metavar=("KIND", "SEED"), help="print one case and run it in this process")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as os.environ["ALIQUOT_CACHE_DIR"]:
        if arguments.repeat:
            faulthandler.enable()
            sys.stdout.reconfigure(line_buffering=True)
            KINDS[arguments.repeat[0]](int(arguments.repeat[1]))
        elif fuzz(arguments.only, arguments.seed, arguments.minutes, arguments.most_seconds):
            sys.exit(1)


if __name__ == "__main__":
    main()
