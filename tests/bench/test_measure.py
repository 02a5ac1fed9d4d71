"""A time is reported only for a right result."""

import numpy as np
import pytest

from bench import measure as measure_module
from bench.floor import with_numpy
from bench.measure import Effort, measure
from bench.model import OURS, Case, Contender, Reference, Result, Runner

EXPECTED = np.full((10, 10), 100, np.uint8)


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    monkeypatch.setenv("ALIQUOT_NUM_THREADS", "1")


def returning(output, role="ours", name=OURS, run=lambda: None, reference=None):
    return Contender(name, role, lambda: Runner(run, lambda: [output]), reference)


def measured(*contenders, tolerance=0, effort=None):
    result = Result("workload", "family", "description", 1.0, threads=1)
    case = Case("description", Reference(lambda: [EXPECTED], tolerance), contenders)
    measure(case, contenders, effort or Effort(rounds=1, turn_seconds=0), result)
    return result


def with_one_element(value, dtype=np.uint8):
    output = EXPECTED.astype(dtype)
    output[3, 4] = value
    return output


@pytest.mark.parametrize(
    ("output", "role", "reason"),
    [
        (with_one_element(99), "ours", "off by up to 1, where 0 is allowed"),
        (with_one_element(101), "exact", "off by up to 1, where 0 is allowed"),
        (with_one_element(np.nan, np.float32), "ours", "off by up to nan"),
        (with_one_element(np.nan, np.float32), "library", "off by nan%"),
        (EXPECTED[:1], "ours", "the shape is (1, 10), not (10, 10)"),
        (EXPECTED + 3, "library", "off by 1.2% of full scale"),
        (EXPECTED - 3, "compiler", "off by 1.2% of full scale"),
    ],
)
def test_a_wrong_result_is_not_timed(output, role, reason):
    result = measured(returning(output, role, "wrong"), returning(EXPECTED, name="right"))

    assert list(result.seconds) == ["right"]
    assert reason in result.failures["wrong"]


def test_a_peer_may_round_differently_and_the_difference_is_kept():
    result = measured(returning(with_one_element(93), "library", "peer"))

    assert (list(result.seconds), result.differences, result.failures) == (["peer"], {"peer": 7}, {})


def test_a_contender_with_its_own_reference_is_held_to_that():
    own = Reference(lambda: [EXPECTED + 50.25], tolerance=1)

    result = measured(
        returning(EXPECTED + 50, "exact", "near", reference=own), returning(EXPECTED, "exact", "far", reference=own)
    )

    assert (list(result.seconds), list(result.failures)) == (["near"], ["far"])


def test_a_peer_that_cannot_start_does_not_stop_the_others():
    def prepare():
        raise ImportError("no such peer")

    result = measured(Contender("absent", "library", prepare), returning(EXPECTED))

    assert (list(result.seconds), result.failures) == ([OURS], {"absent": "ImportError: no such peer"})


class Clock:
    """Moves only when a contender says how long it took."""

    def __init__(self):
        self.now = 0

    def perf_counter(self):
        return self.now

    def taking(self, *durations):
        remaining = iter(durations)

        def run():
            self.now += next(remaining, durations[-1])

        return run


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(measure_module, "time", clock := Clock())
    return clock


def test_the_fastest_right_way_of_a_peer_is_reported(clock):
    ways = [(EXPECTED, 5), (EXPECTED, 3), (EXPECTED + 9, 1), (EXPECTED, 4)]

    result = measured(*(returning(output, "library", "peer", clock.taking(time)) for output, time in ways))

    assert result.seconds == {"peer": 3}


def test_the_check_the_first_call_and_an_outlier_do_not_count(clock):
    contender = returning(EXPECTED, run=clock.taking(1000, 30, 2, 40, 2))

    assert measured(contender, effort=Effort(rounds=1, turn_seconds=74)).seconds == {OURS: 2}


def test_a_slow_contender_sits_out_later_rounds(clock):
    measured(returning(EXPECTED, run=clock.taking(4)), effort=Effort(rounds=9, turn_seconds=0, most_seconds=8))

    assert clock.now == 4 + 8


@pytest.mark.parametrize("position", [0, 500, 1000])
def test_the_floor_reads_every_input_and_writes_the_whole_output(position):
    inputs, output = [np.zeros(77, np.uint8), np.zeros(1001, np.uint8)], np.zeros(333, np.uint8)
    inputs[1][position] = 9

    with_numpy([(inputs, output)]).run()

    assert (output == 9).all()
