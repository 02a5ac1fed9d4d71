import copy
import gc
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.processes import run_python
from support.programs import by_shape, by_shape_case, upsample_add, upsample_add_case

import aliquot as aq
from aliquot import te, tir

SHAPE = (2, 3, 5)


def made():
    return sum(aq.cache_info()[:2])


def test_build_obeys_a_schedule_however_it_is_passed():
    sch = tir.Schedule(upsample_add(SHAPE))
    x, y, right = upsample_add_case(SHAPE)
    for source in (sch, sch.mod, sch.mod["main"]):
        kernel = aq.build(source)
        assert_array_equal(kernel(x, y), right)
    assert "parallel" not in kernel.get_source("tir")
    sch.parallel(sch.get_loops(sch.get_block("out"))[1])
    kernel = aq.build(sch)
    assert "parallel" in kernel.get_source("tir")
    assert_array_equal(kernel(x, y), right)


@pytest.mark.parametrize("thing", [None, "main", {}, te.placeholder((1,)), [te.placeholder((1,))]], ids=repr)
def test_build_refuses_what_is_no_function(thing):
    with pytest.raises(TypeError, match=f"func: got {type(thing).__name__}, expected .*create_prim_func") as caught:
        aq.build(thing)
    assert isinstance(caught.value, aq.AliquotError)


def test_variants_are_made_on_first_use_and_once(monkeypatch):
    monkeypatch.setattr("aliquot.runtime.memo.MOST_ENTRIES", 50)
    before = made()
    kernel = aq.build(by_shape())
    assert made() == before
    for h in range(1, 20):
        for w in range(1, 20):
            x, right = by_shape_case(h, w)
            assert_array_equal(kernel(x), right)
    assert 3 <= made() - before <= 8
    assert len(kernel._plans) <= 50


def test_the_source_of_each_variant():
    kernel = aq.build(by_shape())
    tall, wide = by_shape_case(9, 4)[0], by_shape_case(4, 9)[0]
    assert kernel.get_source("tir").startswith("primfn(")
    for_tall, for_wide = kernel.get_source("tir", tall), kernel.get_source("tir", wide)
    assert for_tall.startswith("# Variant for: W < H")
    assert for_wide.startswith("# Variant for: H <= W; 8 <= W")
    kernel(tall)
    assert kernel.get_source("tir") == for_tall
    kernel(wide)
    assert kernel.get_source("tir") == f"{for_tall}\n{for_wide}"
    assert "@aliquot_kernel(" in kernel.get_source("ll", tall)
    assert "aliquot_kernel:" in kernel.get_source("asm", tall)
    with pytest.raises(aq.AliquotError, match="kind: got 'c', expected one of 'tir', 'll', 'asm'"):
        kernel.get_source("c")


def test_a_hand_schedule_keeps_every_chain():
    kernel = aq.build(tir.Schedule(by_shape()))
    for shape in [(9, 4), (4, 4), (4, 9)]:
        x, right = by_shape_case(*shape)
        assert_array_equal(kernel(x), right)


def test_repr():
    assert repr(aq.build(by_shape(), "aarch64")) == "<Kernel (x: int32[H, W]) -> (out: int32[H, W]) for aarch64>"


def test_a_kernel_pickles_as_its_function_and_compiles_where_it_lands(tmp_path):
    kernel = aq.build(by_shape())
    x, right = by_shape_case(9, 4)
    kernel(x)
    assert_array_equal(copy.deepcopy(kernel)(x), right)
    (tmp_path / "job").write_bytes(pickle.dumps((kernel, x, right)))
    script = f"""
        import pickle, platform, os
        os.environ["ALIQUOT_TARGET"] = baseline = "x86-64" if platform.machine() == "x86_64" else "aarch64"
        kernel, x, right = pickle.load(open({str(tmp_path / "job")!r}, "rb"))
        print((kernel(x) == right).all(), repr(kernel).endswith(f"for {{baseline}}>"))
    """
    assert run_python(script, ALIQUOT_CACHE_DIR=tmp_path / "elsewhere") == "True True"


def test_sixteen_threads_call_and_compile_at_once():
    shared, start, before = aq.build(by_shape()), threading.Barrier(16), made()

    def work(seed):
        start.wait()
        x, y, right = upsample_add_case(SHAPE, offset=seed % 2)
        assert_array_equal(aq.build(upsample_add(SHAPE, offset=seed % 2))(x, y), right)
        gc.collect(0)
        for shape in np.random.default_rng(seed).permutation([(9, 4), (4, 4), (4, 9)] * 30):
            x, right = by_shape_case(*shape)
            assert_array_equal(shared(x), right)

    with ThreadPoolExecutor(16) as callers:
        list(callers.map(work, range(16)))
    assert made() - before == 16 + 3


@pytest.mark.slow
def test_a_fork_during_calls_and_compilations():
    script = """
        import itertools, os, threading, warnings
        import aliquot as aq
        from aliquot.runtime import threads
        from support.programs import upsample_add, upsample_add_case

        warnings.simplefilter("ignore", DeprecationWarning)
        threads.set_least_nanoseconds(0)

        def build_and_check(offset):
            x, y, right = upsample_add_case((2, 3, 5), offset)
            return (aq.build(upsample_add((2, 3, 5), offset))(x, y) == right).all()

        def keep_calling():
            while True:
                kernel(x, y)

        def keep_compiling():
            for offset in itertools.count(1000):
                build_and_check(offset)

        kernel, (x, y, right) = aq.build(upsample_add()), upsample_add_case((4, 60, 60))
        kernel(x, y)
        for job in (keep_calling, keep_compiling):
            threading.Thread(target=job, daemon=True).start()
        for child in range(3):
            if os.fork() == 0:
                os._exit(7 if (kernel(x, y) == right).all() and build_and_check(-1 - child) else 1)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert run_python(script, ALIQUOT_NUM_THREADS=3).split() == ["7"] * 3


def test_scratch_memory_that_cannot_be_had():
    n = te.var("n")
    huge = te.compute((n, n), lambda i, j: (i ^ j).astype("int32"), "huge")
    kernel = aq.build(tir.Schedule(te.create_prim_func([te.compute((2,), lambda i: huge[n - 1, 0], "corner")])))
    out = np.full(2, 77, np.int32)
    with pytest.raises(MemoryError, match="scratch") as caught:
        kernel(out, n=2**28)
    assert isinstance(caught.value, aq.AliquotError)
    assert_array_equal(out, [77, 77])
    assert_array_equal(kernel(out, n=6), [5, 5])


@pytest.mark.slow
def test_memory_levels_off_over_many_calls_and_many_kernels():
    script = """
        import resource, sys
        import aliquot as aq
        from support.programs import upsample_add, upsample_add_case

        def peak_after(rounds):
            for _ in range(rounds):
                kernel = aq.build(func)
                for _ in range(200):
                    kernel(x, y)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

        func, (x, y, _) = upsample_add((2, 3, 5)), upsample_add_case((2, 3, 5))
        print(-peak_after(20) + peak_after(200))
    """
    assert int(run_python(script)) < 200 * 20_000  # A library that is not freed holds over 100 kB.
