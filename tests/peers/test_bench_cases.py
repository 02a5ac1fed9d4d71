"""Each workload at a small shape, with those of its contenders that the `peers` extra installs."""

import numpy as np
import pytest

from bench import drop_ins, everyday, ratios, sweep
from bench.floor import with_torch
from bench.measure import Effort, measure
from bench.model import EXACT, OURS, Trial
from bench.processes import run_trials
from bench.workloads import WORKLOADS

BY_NAME = {workload.name: workload for workload in WORKLOADS}
SMALL = {
    "upsample_int8": ((1, 2, 5, 7), {"torch", "OpenCV"}),
    "fpn_merge": ((1, 2, 5, 7), {"torch"}),
    "bilinear_f32": (((1, 2, 5, 7), 10, 14), {"torch"}),
    "thumbnail": (((126, 95), (32, 24)), {EXACT, "torch", "Pillow"}),
    "upscale": (((40, 22), (60, 33)), {EXACT, "OpenCV", "torch", "Pillow"}),
    "opencv_linear": (((60, 33), (40, 22)), {EXACT, "OpenCV", "torch"}),
    "mixed_sizes": ((2, 50, 60, (24, 24)), {EXACT, "torch", "Pillow"}),
    "mitchell": (((80, 45), (32, 18)), {EXACT}),
    "vit_input": (((60, 33), (16, 14)), {"torch", "Pillow + NumPy"}),
    "letterbox": (((60, 33), 32), {"OpenCV + NumPy", "cv2.dnn"}),
    "nv12_input": (((60, 32), (20, 12)), {"OpenCV + NumPy", "cv2.dnn"}),
    "vit_processor": (((60, 33), 16), {"transformers"}),
    "clip_batch": ((2, 30, 40, 16), {"transformers"}),
    "label_map": (((1, 5, 6, 7), 21, 33), {"torch"}),
    "label_map_150": (((1, 5, 6, 7), 21, 33), {"torch"}),
    "masks": (((3, 6, 7), 24, 28), {"torch"}),
    "decoder_step": (((1, 3, 4, 5), 2, 4), {"torch"}),
}
INSTALLED = {OURS, EXACT, "OpenCV", "torch", "Pillow", "Pillow + NumPy", "OpenCV + NumPy", "cv2.dnn", "transformers"}
ONCE = Effort(rounds=1, turn_seconds=0)


@pytest.fixture(autouse=True)
def settings_that_peers_change(monkeypatch):
    import cv2
    import torch

    monkeypatch.setenv("ALIQUOT_NUM_THREADS", "1")
    before = cv2.ipp.useIPP(), cv2.getNumThreads(), torch.get_num_threads()
    yield
    cv2.ipp.setUseIPP(before[0])
    cv2.setNumThreads(before[1])
    torch.set_num_threads(before[2])


def checked(trial, names):
    case = trial.make_case()
    result = trial.new_result(case.description, threads=1)
    measure(case, [each for each in case.contenders if each.name in names], ONCE, result)
    return result


@pytest.mark.parametrize("name", BY_NAME)
def test_all_contenders_do_the_same_job(name):
    shape, others = SMALL[name]

    result = checked(Trial(BY_NAME[name], shape), INSTALLED)

    assert result.failures == {}
    assert set(result.seconds) == {OURS, *others}


def test_every_filter_of_the_sweep_runs_in_the_library_it_imitates():
    for like, method, dtype in sweep.FILTERS:
        for ratio in (0.8, 1.5):
            (trial,) = sweep.as_trials([sweep.Cell(like, method, dtype, 3, ratio, 64, portrait=False)])

            result = checked(trial, {trial.workload.name})

            assert (list(result.seconds), result.failures) == ([trial.workload.name], {}), trial.shape


def test_a_child_process_runs_the_trials_and_sends_back_their_results():
    trials = [Trial(BY_NAME[name], SMALL[name][0]) for name in ("upsample_int8", "fpn_merge")]

    results = list(run_trials(trials, 2, ["ours"], ONCE))

    assert [(each.workload, each.threads, list(each.seconds), each.failures) for each in results] == [
        ("upsample_int8", 2, [OURS], {}),
        ("fpn_merge", 2, [OURS], {}),
    ]


@pytest.mark.parametrize("position", [0, 500, 1000])
def test_torchs_floor_reads_every_input_and_writes_the_whole_output(position):
    inputs, output = [np.zeros(77, np.uint8), np.zeros(1001, np.uint8)], np.zeros(333, np.uint8)
    inputs[1][position] = 9

    with_torch([(inputs, output)]).run()

    assert (output == 9).all()


@pytest.mark.parametrize("name", [name for name, each in everyday.PROGRAMS.items() if each.kind != "cliffs"][::6])
def test_a_sample_of_the_everyday_programs_equals_numpy(name):
    (trial,) = everyday.trials([name], held_out=True)

    result = checked(trial, {OURS, "NumPy", "OpenCV", "torch"})

    assert result.failures == {} and ratios.ratio_of(result) > 0
    assert f"({name}, " in ratios.report("Everyday programs", [result])


@pytest.mark.parametrize("method", ["INTER_NEAREST", "NEAREST", "nearest"])
def test_a_drop_in_is_checked_against_its_library(method):
    result = checked(drop_ins.trials([method], held_out=True)[0], INSTALLED)

    assert result.failures == {} and len(result.seconds) == 2
