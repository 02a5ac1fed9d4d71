"""A killed writer, and a long life. tests/runtime has the threads, the forks and the idle pool."""

import signal

import pytest
from support.processes import run_python, start_python

BUILD_AND_CHECK = """
        import aliquot as aq
        from support.programs import upsample_add, upsample_add_case

        x, y, right = upsample_add_case((1, 2, 3))
        print((aq.build(upsample_add((1, 2, 3)))(x, y) == right).all(), *aq.cache_info()[:2])
"""


@pytest.mark.slow
def test_a_process_killed_while_it_writes_the_cache(tmp_path):
    dying = """
        import os, pathlib, signal
        from aliquot.runtime import threads

        def write_half(path, content, write=pathlib.Path.write_bytes):
            write(path, content[: len(content) // 2])
            os.kill(os.getpid(), signal.SIGKILL)

        threads.launcher()
        pathlib.Path.write_bytes = write_half
    """
    process = start_python(dying + BUILD_AND_CHECK, ALIQUOT_CACHE_DIR=tmp_path)
    process.communicate(timeout=300)
    assert process.returncode == -signal.SIGKILL
    assert len(list(tmp_path.glob("*.partial"))) == 1
    assert [run_python(BUILD_AND_CHECK, ALIQUOT_CACHE_DIR=tmp_path) for _ in range(2)] == ["True 1 0", "True 0 1"]


@pytest.mark.slow
def test_memory_levels_off_over_100000_calls_and_500_compilations(tmp_path):
    script = """
        import resource, sys
        import numpy as np
        import aliquot as aq
        from aliquot import te, tir

        def peak_after(offsets):
            for offset in offsets:
                x = te.placeholder([3], "int32")
                scratch = te.compute([3], lambda i: x[i] + offset)
                kernel = aq.build(tir.Schedule(te.create_prim_func([x, te.compute([3], lambda i: scratch[2 - i])])))
                for _ in range(200):
                    result = kernel(np.zeros(3, np.int32))
                assert result[0] == offset
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

        print(-peak_after(range(250)) + peak_after(range(250, 500)), aq.cache_info().compiles)
    """
    growth, compiles = map(int, run_python(script, ALIQUOT_CACHE_DIR=tmp_path).split())
    assert compiles == 500
    assert growth < 250 * 10_000
