"""The bytes depend neither on the CPU nor on the number of threads."""

import functools

import pytest
from support.machines import TARGETS
from support.spread import KERNELS
from support.suites import quick_only
from support.tensors import as_list

import aliquot as aq


@functools.cache
def bytes_by_thread_count(name, target):
    func, inputs = KERNELS[name]()
    kernel, results = aq.build(func, target), {}
    for threads in (1, 2, 7):
        aq.set_num_threads(threads)
        results[threads] = [output.tobytes() for output in as_list(kernel(*inputs))]
    return results


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", quick_only({0, 10}, KERNELS))
def test_every_target_and_thread_count_gives_the_same_bytes(name, target):
    expected = bytes_by_thread_count(name, "native")[1]
    assert [threads for threads, result in bytes_by_thread_count(name, target).items() if result != expected] == []
