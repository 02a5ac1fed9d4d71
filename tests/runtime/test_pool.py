import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.pool_probe import Run
from support.processes import run_python

import aliquot as aq
from aliquot.runtime import threads
from aliquot.runtime.cpus import usable_cpus


@pytest.mark.parametrize("count", [1, 2, 7, 40])
def test_every_iteration_runs_exactly_once(count):
    aq.set_num_threads(count)
    for extent in [*range(1, 70), 1000, 4097]:
        run = Run(extent)
        assert run.visits == [1] * extent
        assert run.workers == min(count, extent)
        assert set(run.slots) <= set(range(run.workers))


def test_a_slot_stays_on_one_thread():
    """Scratch memory belongs to a slot."""
    aq.set_num_threads(5)
    for _ in range(50):
        run = Run(3000)
        assert len(set(zip(run.slots, run.threads, strict=True))) == len(set(run.slots))


@pytest.mark.parametrize("count", [2, 7])
def test_that_many_threads_run_at_once_the_caller_among_them(count):
    aq.set_num_threads(count)
    used = set(Run(count, quorum=count).threads)
    assert len(used) == count
    assert threading.get_ident() in used


def test_a_small_job_stays_on_the_callers_thread():
    aq.set_num_threads(8)
    threads.set_least_nanoseconds(100_000)
    assert set(Run(1000, nanoseconds=40_000).threads) == {threading.get_ident()}
    assert Run(1000, nanoseconds=200_000).workers >= 2
    assert Run(1000, nanoseconds=10**12).workers == 8


def test_many_callers_share_the_pool():
    def call(seed):
        extents = random.Random(seed).choices(range(1, 500), k=100)
        return all(Run(extent).visits == [1] * extent for extent in extents)

    with ThreadPoolExecutor(16) as callers:
        assert all(callers.map(call, range(16)))


def test_the_pool_sleeps_wakes_and_survives_a_fork_in_mid_job():
    script = """
        import os, threading, time, warnings
        from support.pool_probe import Run
        from aliquot.runtime import threads

        warnings.simplefilter("ignore", DeprecationWarning)
        threads.set_least_nanoseconds(0)
        print(len(set(Run(3, quorum=3).threads)))

        # An idle pool soon uses no CPU at all. A spinning one would use some in every interval.
        def cpu_while_idle():
            before = time.process_time() - time.thread_time()
            time.sleep(0.05)
            return time.process_time() - time.thread_time() - before

        assert any(cpu_while_idle() < 1e-4 for _ in range(100))
        print(len(set(Run(3, quorum=3).threads)))

        # This job never has its quorum, so it holds the pool through the fork and through the exit.
        caller = threading.Thread(target=Run, args=[3], kwargs={"quorum": 10**9}, daemon=True)
        caller.start()
        time.sleep(0.1)
        assert caller.is_alive(), "it kept the GIL"
        if os.fork() == 0:
            os._exit(len(set(Run(3, quorum=3).threads)))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(script, ALIQUOT_NUM_THREADS=3, OPENBLAS_NUM_THREADS=1).split() == ["3", "3", "3"]


@pytest.mark.parametrize(
    ("n", "error"), [(0, ValueError), (-1, ValueError), (1025, ValueError), (2.0, TypeError), ("2", TypeError)]
)
def test_a_bad_thread_count_is_refused(n, error):
    aq.set_num_threads(np.int64(4))
    with pytest.raises(error, match=f"n: got .*{n}") as caught:
        aq.set_num_threads(n)
    assert isinstance(caught.value, aq.AliquotError)
    assert Run(100).workers == 4


@pytest.mark.parametrize("text", ["0", "-2", "many", "1.5", "99999", "9" * 5000])
def test_a_bad_thread_count_in_the_environment_is_refused(text, monkeypatch):
    monkeypatch.delitem(threads._settings, "threads")
    monkeypatch.setenv("ALIQUOT_NUM_THREADS", text)
    with pytest.raises(aq.AliquotError, match=f"ALIQUOT_NUM_THREADS: got '{text}'"):
        threads.num_threads()


V1 = "sys/fs/cgroup/cpu/box/cpu.cfs_"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 12),
        ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "max 100000\n"}, 12),
        ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "250000 100000\n"}, 3),
        ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "1000 100000\n"}, 1),
        ({"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "6400000 100000\n"}, 12),
        (
            {
                "proc/self/cgroup": "0::/pod/box\n",
                "sys/fs/cgroup/pod/cpu.max": "400000 100000\n",
                "sys/fs/cgroup/pod/box/cpu.max": "800000 100000\n",
            },
            4,
        ),
        ({"proc/self/cgroup": "5:cpuset:/\n4:cpu,cpuacct:/box\n", f"{V1}quota_us": "200", f"{V1}period_us": "100"}, 2),
        ({"proc/self/cgroup": "4:cpu,cpuacct:/box\n", f"{V1}quota_us": "-1", f"{V1}period_us": "100"}, 12),
    ],
)
def test_the_default_obeys_affinity_and_quota(files, expected, tmp_path, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(12)), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path) == expected
