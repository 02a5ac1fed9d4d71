"""Threads, forks and other processes: nothing hangs, and nothing is compiled twice."""

import os
import signal
from pathlib import Path

import pytest
from support.processes import output_of, run_python, start_python
from support.suites import quick_first

import aliquot as aq

PRELUDE = """
import faulthandler, os, random, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import aliquot as aq
faulthandler.dump_traceback_later(150, exit=True)

def in_fork(work):
    if (child := os.fork()) == 0:
        import signal
        signal.alarm(100)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


def watched(script, **environment):
    """What a script prints. A watchdog ends it if it hangs, and shows where."""
    return run_python(PRELUDE + script, **environment)


def test_a_fork_goes_ahead_while_another_thread_traces_or_builds():
    script = """
from aliquot.frontend.jit import program
tracing, forked, building = threading.Event(), threading.Event(), threading.Event()
build_recipe = program.build_recipe
program.build_recipe = lambda *args: (building.set(), time.sleep(0.1), build_recipe(*args))[2]

def slow(x):
    tracing.set()
    forked.wait()
    return x + 101

def child():
    assert aq.jit(lambda x: x + 102)(np.ones(3))[0] == 103

with ThreadPoolExecutor() as pool:
    result = pool.submit(aq.jit(slow), np.ones(3))
    tracing.wait(), in_fork(child), forked.set(), building.wait(), in_fork(child)
    print(result.result()[0])
"""
    assert watched(script) == "102.0"


def test_a_trace_may_wait_for_threads_that_call_aliquot():
    script = """
helper = aq.jit(lambda x: x * 103)
constants = [np.full(3, n, np.float32) for n in range(4)]

@aq.jit
def function(x):
    with ThreadPoolExecutor() as pool:
        other = pool.submit(aq.jit(lambda c: c + 104), constants[1]).result()
    out = aq.batch(helper, constants, out=np.empty((4, 3), np.float32))
    return aq.batch(helper, [x, x]).sum(0) + out.sum(0) + other

print(function(np.ones(3, np.float32))[0])
"""
    assert float(watched(script, ALIQUOT_NUM_THREADS=3)) == 2 * 103 + 6 * 103 + 105


@pytest.mark.parametrize("seed", quick_first(0, [0, 1]))
def test_first_calls_nested_traces_batches_threads_and_forks_at_random(seed, tmp_path):
    script = f"""
import logging
logging.basicConfig(level=logging.DEBUG, filename=os.devnull)
sys.setswitchinterval(1e-5)
helpers = [aq.jit(lambda x, n=n: x + n) for n in range(4)]

def act(choose, depth):
    n, x = choose(range(4)), np.arange(choose([3, 4, 5]))
    kind = choose(["call", "batch", "trace", "trace", "threads", "fork"][: 6 if depth else 2])
    again = lambda seed: lambda: act(random.Random(seed).choice, depth - 1)
    first, second = again(choose(range(1000))), again(choose(range(1000)))
    if kind == "call":
        assert (helpers[n](x) == x + n).all()
    elif kind == "batch":
        assert (aq.batch(helpers[n], [x] * 3, out=np.empty((3, len(x)), int)) == x + n).all()
    elif kind == "trace":
        assert (aq.jit(lambda y: (first(), helpers[n](y) * helpers[n](np.arange(1)))[1])(x) == (x + n) * n).all()
    elif kind == "threads":
        with ThreadPoolExecutor() as pool:
            [each.result() for each in [pool.submit(first), pool.submit(second)]]
    else:
        in_fork(lambda: act(random.Random(n).choice, 0))

def work(number):
    choose = random.Random(f"{seed} {{number}}").choice
    for _ in range(8):
        act(choose, 2)

with ThreadPoolExecutor(4) as pool:
    print(len(list(pool.map(work, range(4)))))
"""
    assert watched(script, ALIQUOT_CACHE_DIR=tmp_path, ALIQUOT_NUM_THREADS=3) == "4"


FIRST_CALL = """
assert aq.jit(lambda x: x * 3)(np.ones(5))[0] == 3
print(aq.cache_info().compiles)
"""

STUCK = """
from aliquot.runtime.variants import Variants
Variants.compile = lambda *_: (print("compiling", flush=True), time.sleep(140))
"""

WAITING = """
took = aq.locks._took
aq.locks._took = lambda descriptor: took(descriptor) or print("waiting", flush=True)
"""


def test_workers_that_make_the_same_first_call_compile_it_once(tmp_path):
    script = """
import multiprocessing
context = multiprocessing.get_context("fork")
together = context.Barrier(4)

def work(_):
    together.wait()
    assert aq.jit(lambda x: x * 3)(np.ones(5))[0] == 3
    return aq.cache_info().compiles

with context.Pool(4) as pool:
    print(sorted(pool.map(work, range(4), 1)))
"""
    assert watched(script, ALIQUOT_CACHE_DIR=tmp_path) == "[0, 0, 0, 1]"
    assert {path.suffix for path in tmp_path.iterdir()} == {".kernel"}


@pytest.mark.slow
@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_waiter_outlives_the_process_that_it_waits_for(fate, tmp_path):
    compiler = start_python(PRELUDE + STUCK + FIRST_CALL, ALIQUOT_CACHE_DIR=tmp_path)
    try:
        assert compiler.stdout.readline() == "compiling\n"
        patience = f"aq.locks.MOST_SECONDS_WAITED = {1000 if fate == signal.SIGKILL else 0.3}"
        waiter = start_python(PRELUDE + WAITING + patience + FIRST_CALL, ALIQUOT_CACHE_DIR=tmp_path)
        assert waiter.stdout.readline() == "waiting\n"
        os.kill(compiler.pid, fate)
        assert output_of(waiter).split()[-1] == "1"
    finally:
        compiler.kill()
        compiler.communicate()


def test_no_lock_hides_outside_the_module_that_orders_them():
    package = Path(aq.__file__).parent
    hidden = ("functools.cached_property", "import cached_property\n", "Lock(", "register_at_fork(before")
    sources = {path: path.read_text().replace("locks import cached_property", "") for path in package.rglob("*.py")}
    assert [path.name for path, text in sources.items() if any(each in text for each in hidden)] == ["locks.py"]
