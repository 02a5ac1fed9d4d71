"""Whatever a Schedule accepts computes the same bits as the function that it started from."""

from collections import Counter

import pytest
from support.random_schedules import Pipeline, Scheduler
from support.suites import quick_first
from support.tensors import assert_all_same
from support.threads_in_turn import Run, lowered

import aliquot as aq
from aliquot import te, tir
from aliquot.ir.interpreter import interpret


@pytest.mark.parametrize("seed", quick_first(12, range(50)))
def test_a_random_schedule_changes_no_value_and_stays_inside_its_buffers(seed):
    pipeline = Pipeline(seed)
    sch = Scheduler(pipeline.func, seed).sch
    print(sch.trace)
    actual = Run(lowered(sch), pipeline.inputs, pipeline.sizes).outputs
    assert_all_same(actual, interpret(pipeline.func, *pipeline.inputs, **pipeline.sizes))


@pytest.mark.parametrize("seed", quick_first(5, range(50, 65)))
def test_a_random_schedule_changes_no_value_in_generated_code(seed):
    pipeline = Pipeline(seed)
    sch = Scheduler(pipeline.func, seed).sch
    print(sch.trace)
    actual = aq.build(sch)(*pipeline.inputs, **pipeline.sizes)
    assert_all_same(actual, interpret(pipeline.func, *pipeline.inputs, **pipeline.sizes))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::aliquot.tir.LooseRegionWarning")
def test_a_printed_trace_repeats_its_schedule_and_random_ones_use_every_primitive():
    used = Counter()
    for seed in range(25):
        func = Pipeline(seed).func
        original, sch = Scheduler(func, seed).sch, tir.Schedule(func)
        original.annotate("root", "hint", [seed, "a"])
        original.unannotate("root", "hint")
        exec(str(original.trace), {"sch": sch, "te": te})
        assert repr(sch.mod) == repr(original.mod)
        used.update(step.primitive for step in sch.trace.steps)
    primitives = {name for name in vars(tir.Schedule) if not name.startswith(("_", "get"))} - {"mod", "trace", "copy"}
    assert primitives - used.keys() <= {"reverse_compute_inline"}  # It seldom applies, and has tests of its own.
