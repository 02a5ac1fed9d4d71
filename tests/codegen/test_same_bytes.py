"""The bytes depend neither on the CPU nor on the number of threads."""

import pytest
from support.machines import TARGETS
from support.spread import KERNELS
from support.tensors import as_list

import aliquot as aq


@pytest.mark.parametrize("name", KERNELS)
def test_every_target_and_thread_count_gives_the_same_bytes(name):
    func, inputs = KERNELS[name]()
    results = {}
    for target in TARGETS:
        kernel = aq.build(func, target)
        for threads in (1, 2, 7):
            aq.set_num_threads(threads)
            results[target, threads] = [output.tobytes() for output in as_list(kernel(*inputs))]
    assert [key for key, result in results.items() if result != results["native", 1]] == []
