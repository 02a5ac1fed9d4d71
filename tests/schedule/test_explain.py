"""The figures of explain are those of a real run."""

import pytest
from support.random_schedules import Pipeline, Scheduler
from support.suites import quick_first
from support.threads_in_turn import Run, lowered

import aliquot as aq
from aliquot import te, tir, topi
from aliquot.compiler.explain.recompute import elements_computed
from aliquot.schedule.program import Program


def upsampled(rows=8, columns=40):
    x = te.placeholder((1, 2, rows, columns), "float32", "x")
    producer = te.compute(x.shape, lambda *i: te.exp(x[i]), "producer")
    resized = topi.nn.upsampling(producer, 2, 2)
    return te.create_prim_func([x, te.compute(resized.shape, lambda *i: resized[i] + 1, "out")])


@pytest.mark.parametrize("seed", quick_first(5, range(100, 120)))
def test_the_count_of_computed_elements_is_the_count_of_stores(seed):
    pipeline = Pipeline(seed)
    sch = Scheduler(pipeline.func, seed).sch
    program, run = Program(sch.mod["main"]), Run(lowered(sch), pipeline.inputs, pipeline.sizes, threads=1)
    counts = elements_computed(program, run.sizes, run.memories[0])
    once_each = [block for block in program.blocks.values() if not any(axis.reduces for axis in block.axes)]
    for block in once_each:
        if program.writers(block.outputs[0]) == [block]:
            assert counts[block.name] == run.stores[block.outputs[0].name], block.name


def test_a_report_prints_as_a_table():
    sch = tir.Schedule(upsampled())
    sch.compute_inline("resize")
    _, channels, rows, columns = sch.get_loops("out")
    sch.compute_at("producer", rows)
    sch.parallel(channels)
    sch.vectorize(sch.split(columns, [None, 8])[1])
    assert str(aq.explain(sch, "x86-64-v3")).splitlines() == [
        "stage     computed           buffer          recompute  vectorized  cycles  scratch",
        "producer  at i2              [1, 1, 1, 40]   2.00       yes         69%     160",
        "out       once, in parallel  [1, 2, 16, 80]  1.00       yes         31%     0",
        "producer: reads x: contiguous",
        "out: reads producer: constant shuffle",
        "cycles: about 2,600, apart from waiting for memory",
        "scratch: 160 bytes per thread",
    ]


def test_a_function_without_a_schedule_is_explained_as_it_would_be_built():
    report = aq.explain(upsampled())
    assert ("resize" in report.inlined, report.stages["out"].vectorized) == (True, True)


def test_what_a_crop_throws_away_is_not_needed():
    x = te.placeholder((10, 8), "int32", "x")
    double = te.compute(x.shape, lambda y, i: x[y, i] * 2, "double")
    sch = tir.Schedule(te.create_prim_func([x, te.compute((5, 4), lambda y, i: double[y + 2, i + 1], "crop")]))
    assert aq.explain(sch).stages["double"].recompute == 4
    sch.compute_at("double", sch.get_loops("crop")[0])
    assert aq.explain(sch).stages["double"].recompute == 1


def test_sizes_that_are_not_given_stay_symbolic_and_get_an_example():
    rows, columns = te.var("rows"), te.var("columns")
    sch = tir.Schedule(upsampled(rows, columns))
    report = aq.explain(sch, rows=5)
    *known, last = report.stages["producer"].buffer_shape
    assert (known, last is columns, list(report.example_sizes)) == ([1, 2, 5], True, ["columns"])
    assert f"counted with columns={report.example_sizes['columns']}" in str(report)
    with pytest.raises(aq.AliquotError, match="got the keyword 'height'"):
        aq.explain(sch, height=5)


def test_an_init_block_is_not_credited_with_what_its_update_does():
    x, k = te.placeholder((8, 8), "int32", "x"), te.reduce_axis((0, 8), "k")
    sch = tir.Schedule(te.create_prim_func([x, te.compute((8,), lambda j: te.sum(x[k, j], axis=k), "y")]))
    j, step = sch.get_loops("y")
    sch.reorder(step, j)
    sch.decompose_reduction("y", step)
    sch.vectorize(j)
    init, update = aq.explain(sch).stages.values()
    assert (init.vectorized, init.notes) == (False, ())
    assert update.vectorized and "x: " in update.notes[0]
