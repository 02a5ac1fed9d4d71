"""Running Python in a new process, for what can be seen only there: start-up, forks, exits and crashes."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

_TESTS = Path(__file__).parents[1]


def start_python(script: str, **environment: object) -> subprocess.Popen[str]:
    """The script can import `support`."""
    paths = os.pathsep.join(filter(None, [str(_TESTS), os.environ.get("PYTHONPATH")]))
    variables = {**os.environ, "PYTHONPATH": paths, **{name: str(value) for name, value in environment.items()}}
    command = [sys.executable, "-c", textwrap.dedent(script)]
    return subprocess.Popen(command, env=variables, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def output_of(process: subprocess.Popen[str]) -> str:
    """What it printed. It must end by itself, and succeed."""
    try:
        printed, complaints = process.communicate(timeout=300)
    finally:
        process.kill()
    assert process.returncode == 0, f"exit status {process.returncode}\n{printed}\n{complaints}"
    return printed.strip()


def run_python(script: str, **environment: object) -> str:
    return output_of(start_python(script, **environment))


def run_capped(script: str, *, gigabytes: float, seconds: int) -> str:
    """Under a cap on address space and on CPU time, which a busy machine does not use up."""
    caps = f"""
        import resource
        resource.setrlimit(resource.RLIMIT_AS, ({int(gigabytes * 2**30)},) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, ({seconds},) * 2)
    """
    # Each thread reserves address space, so their number must not depend on the machine.
    return run_python(
        textwrap.dedent(caps) + textwrap.dedent(script),
        ALIQUOT_NUM_THREADS=2,
        OPENBLAS_NUM_THREADS=1,
        MALLOC_ARENA_MAX=1,
    )
