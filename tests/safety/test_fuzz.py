"""A few cases of each kind that `make fuzz` runs, and its report of one that fails."""

import pytest
from fuzz.cases import KINDS
from support.processes import run_python
from support.suites import quick_only


@pytest.mark.parametrize(
    ("kind", "seed"),
    quick_only(
        {0, 6, 10, 11},
        [
            (kind, seed)
            for kind, count in {"images": 6, "stages": 4, "pipeline": 12, "resize": 1}.items()
            for seed in range(count)
        ],
    ),
)
def test_a_random_case(kind, seed):
    KINDS[kind](seed)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "seed"),
    [
        pytest.param("stages", 90048, id="a reduction inside a jammed copy of itself"),
        pytest.param("pipeline", 90068, id="outputs that share a loop inside one of extent 1"),
        pytest.param("images", 90038, id="a consumer that may not be placed"),
    ],
)
def test_a_rare_case(kind, seed):
    KINDS[kind](seed)


@pytest.mark.slow
def test_a_run_outlives_a_crash_a_hang_and_an_error():
    script = """
        import os, signal, time
        from fuzz.cases import KINDS
        from fuzz.runner import Runner

        steps = [lambda: os.kill(os.getpid(), signal.SIGTERM), lambda: 1 / 0, lambda: None, lambda: time.sleep(600)]
        KINDS["faulty"] = lambda seed: steps[seed]()
        for runner, seeds in [(Runner(most_seconds=200), [0, 1, 2]), (Runner(most_seconds=0.1), [3])]:
            print(*(runner.run("faulty", seed) for seed in seeds), sep="\\n")
    """
    assert run_python(script).splitlines() == [
        "killed by SIGTERM",
        "ZeroDivisionError in <lambda>: division by zero",
        "None",
        "no answer in 0.1 s",
    ]
