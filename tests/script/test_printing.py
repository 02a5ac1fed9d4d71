"""What is printed as a script reads back as the same function."""

import random
import re

import numpy as np
import pytest
from support.random_schedules import Pipeline, Scheduler
from support.scripts import MATMUL, TILED
from support.suites import quick_first
from support.tensors import assert_all_same, assert_same, noise
from support.threads_in_turn import Run, lowered

import aliquot as aq
from aliquot import te, tir, topi
from aliquot.ir.interpreter import interpret
from aliquot.schedule.equality import first_difference
from aliquot.script import from_source
from aliquot.te.tensor import constant


def read_back(func):
    again = from_source(func.script())
    assert first_difference(func, again) is None
    return again


def test_the_text_of_a_function(capsys):
    from_source(MATMUL).with_attr("note", ["é", 1]).show()
    assert capsys.readouterr().out.splitlines() == [
        "# from aliquot.script import tirx as T",
        "",
        "@T.prim_func(s_tir=True)",
        'def matmul(A: T.Buffer((6, 5), "int32"), B: T.Buffer((5, 4), "int32"), C: T.Buffer((6, 4), "int32")):',
        '    T.func_attr({"note": ["é", 1], "tirx.noalias": True})',
        "    for i, j, k in T.grid(6, 4, 5):",
        '        with T.sblock("C"):',
        '            vi, vj, vk = T.axis.remap("SSR", [i, j, k])',
        "            T.reads(A[vi, vk], B[vk, vj])",
        "            T.writes(C[vi, vj])",
        "            with T.init():",
        "                C[vi, vj] = T.int32(0)",
        "            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]",
    ]


def test_a_schedule_shows_its_module_and_a_trace_that_repeats_it(capsys):
    module = aq.IRModule({"first": from_source(TILED), "second": from_source(MATMUL)})
    sch, again, namespace = tir.Schedule(module, fast_math=True), tir.Schedule(module, fast_math=True), {}
    sch.split(sch.get_loops(sch.get_block("C", func_name="second"))[0], [None, 4])
    sch.show()
    assert capsys.readouterr().out == f"{sch.mod.script()}\n\n{sch.trace.script()}\n"
    exec(sch.trace.script(), namespace)
    namespace["apply_trace"](again)
    assert tir.structural_equal(from_source(sch.script()), again.mod)
    assert from_source(sch.script())["second"].fast_math


LOOKING_BACK = [386, 488, 133, 406, 490, 508, 234, 61]
"""Seeds at which a block reads other iterations of loops that were split or fused after it came there."""
TANGLED = [*LOOKING_BACK, 173, 178, 254, 282, 343, 433, 579, 776, 826, 835, 1195, 1239, 1274, 97, 708]
TANGLED += [1109, 1391, 1502, 2836, 3498]


@pytest.mark.parametrize("seed", quick_first(20, [*range(14), *TANGLED, *range(14, 48)]))
def test_random_pipelines_and_schedules_read_back(seed):
    pipeline = Pipeline(seed)
    expected = interpret(pipeline.func, *pipeline.inputs, **pipeline.sizes)
    plain = read_back(pipeline.func)
    assert not plain.scheduled
    assert_all_same(interpret(plain, *pipeline.inputs, **pipeline.sizes), expected)
    scheduled = read_back(Scheduler(pipeline.func, seed).sch.mod["main"])
    assert_all_same(Run(lowered(tir.Schedule(scheduled)), pipeline.inputs, pipeline.sizes).outputs, expected)


def with_a_number_changed(text, chance):
    """In a loop, a binding or a condition. The blocks then define what they did, and only the loops can be wrong."""
    lines = text.split("\n")
    about_loops = re.compile(r" *for .* in |.*T\.where|.*T\.axis\.(spatial|reduce)\(\w+, ")
    places = [
        (row, number)
        for row, line in enumerate(lines)
        if (start := about_loops.match(line))
        for number in re.compile(r"\b\d+\b").finditer(line, start.end())
    ]
    row, number = chance.choice(places)
    changed = max(int(number[0]) + chance.choice([-1, 1]), 0)
    lines[row] = f"{lines[row][: number.start()]}{changed}{lines[row][number.end() :]}"
    return "\n".join(lines)


@pytest.mark.parametrize("seed", quick_first(1, [*LOOKING_BACK, 173, 343, 579, 1109, 1502]))
def test_a_tangled_script_with_a_number_changed_is_refused_or_still_right(seed):
    pipeline, chance, refused = Pipeline(seed), random.Random(seed), 0
    text = Scheduler(pipeline.func, seed).sch.mod["main"].script()
    expected = interpret(pipeline.func, *pipeline.inputs, **pipeline.sizes)
    for _ in range(12):
        try:
            func = from_source(with_a_number_changed(text, chance))
        except aq.AliquotError:
            refused += 1
            continue
        assert_all_same(interpret(func, *pipeline.inputs, **pipeline.sizes), expected)
        assert_all_same(Run(lowered(tir.Schedule(func)), pipeline.inputs, pipeline.sizes).outputs, expected)
    assert refused >= 3


def test_what_holds_for_the_sizes_tried_and_has_no_proof_is_checked_in_each_call():
    text = """
    @T.prim_func
    def copy(x: T.Buffer(("n",), "int32"), y: T.Buffer(("n",), "int32")):
        for i in range(n - T.if_then_else(n == 777, 1, 0)):
            with T.sblock("y"):
                vi = T.axis.spatial(n, i)
                y[vi] = x[vi]
    """
    kernel, data = aq.build(from_source(text)), noise((778,), "int32")
    assert_same(kernel(data), data)
    with pytest.raises(aq.AliquotError, match="do not compute its blocks for these sizes"):
        kernel(data[:777])
    for wrong in ("n == 2", "n > 100000"):
        with pytest.raises(aq.AliquotError, match="not known to visit each point"):
            from_source(text.replace("n == 777", wrong))


def test_symbolic_tiles_of_a_padded_sum_read_back():
    n, m = te.var("n"), te.var("m")
    x, k = te.placeholder((n, m), "int32", "x"), te.reduce_axis((0, 3), "k")
    padded = topi.nn.pad(te.compute(x.shape, lambda i, j: x[i, j] * 2, "doubled"), (1, 0), pad_value=0)
    func = te.create_prim_func([x, te.compute(x.shape, lambda i, j: te.sum(padded[i + k, j], axis=k), "y")])
    sch, data = tir.Schedule(func), noise((6, 5), "int32")
    i, j, step = sch.get_loops("y")
    (rows, row), (columns, column) = sch.split(i, [None, 4]), sch.split(j, [None, 4])
    sch.reorder(rows, columns, step, row, column)
    sch.parallel(sch.fuse(rows, columns))
    sch.compute_at("doubled", row)
    sch.decompose_reduction("y", step)
    assert_all_same(Run(lowered(tir.Schedule(read_back(sch.mod["main"]))), [data]).outputs, interpret(func, data))


def test_a_decomposed_sum_reads_back_though_an_iteration_starts_no_box():
    sch = tir.Schedule(from_source(MATMUL))
    i, j, k = sch.get_loops("C")
    rows, row = sch.split(i, [None, 4])
    sch.reorder(row, k, rows, j)
    sch.decompose_reduction("C", k)
    text = read_back(sch.mod["main"]).script()
    for old, new in [("< 6", "< 5"), ("T.grid(2, 4)", "T.grid(2, 3)"), ("* 4 + i_1)", "* 4 + i_1 // 2)")]:
        assert text.index(old) < text.index("C_update")
        with pytest.raises(aq.AliquotError, match="not known to start each total"):
            from_source(text.replace(old, new, 1))


@pytest.mark.parametrize("name", ["T", "range", "for", "a b", "1", "", "x²", "ﬁ", 'q"\\\n\0', "\U0001f600"])
def test_any_name_stays_a_name(name):
    x = te.placeholder((te.var(name),), "int32", name)
    func = te.create_prim_func([x, te.compute(x.shape, lambda *i: x[i] + 1, name, varargs_names=[name])])
    again = read_back(func.with_attr({"global_symbol": name, name: name}))
    assert tir.Schedule(again).get(name or "block").name_hint == (name or "block")
    assert again.attrs[name] == name
    assert tir.structural_equal(*from_source(aq.IRModule({name: func}).script()).values(), func)


def test_checks_constants_and_ragged_reductions_survive():
    x, at = te.placeholder((4,), "float32", "x"), te.placeholder((3,), "int64", "at")
    table = constant(np.float32([0.1, -np.inf, 3]), "table")

    def element(i):
        k = te.reduce_axis((0, i + 1), "k")
        m = te.reduce_axis((0, k + 1), "m")
        return te.sum(x[m], axis=[k, m]) + te.max(x[at[i]], table[i])

    func = te.create_prim_func([x, at, te.compute((3,), element, "y")])
    again, inputs = read_back(func), (noise((4,)), np.int64([3, 0, 1]))
    assert_same(interpret(again, *inputs), interpret(func, *inputs))
    with pytest.raises(aq.AliquotError, match="y reads outside x"):
        interpret(again, inputs[0], inputs[1] + 1)


def doubling(x, i):
    value = x[i]
    for _ in range(60):
        value = te.max(value, 0) - value * 0.5
    return value


def choosing(x, i):
    value = x[i]
    for number in range(300):
        value = te.if_then_else(x[i] > number, x[te.min(i + number, 3)], value)
    return value


@pytest.mark.parametrize("formula", [doubling, lambda x, i: te.if_then_else(i > 0, doubling(x, i - 1), 0), choosing])
def test_shared_and_deep_formulas_stay_short_and_parse(formula):
    x = te.placeholder((4,), "float32", "x")
    func, data = te.create_prim_func([x, te.compute((4,), lambda i: formula(x, i), "y")]), np.float32([3, -1, 70, 2])
    assert len(func.script()) < 100_000
    assert_same(interpret(read_back(func), data), interpret(func, data))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: aq.resize(x, (5, 9), "lanczos", like="pillow", layout="HW"),
        lambda x: (x.astype(np.float32) @ x.T.astype(np.float32)).argmax(1),
        lambda x: np.sin(x / 255).mean(0) + x.max(),
    ],
)
def test_what_jit_traces_reads_back(function):
    x = noise((7, 6), "uint8")
    func = aq.jit(function).prim_func(x)
    assert_all_same(interpret(read_back(func), x), interpret(func, x))


@pytest.mark.parametrize(
    ("old", "new", "is_equal"),
    [
        ("vi", "row", True),
        ('"D"', '"relu"', True),
        ("f % 2 * 2 + b", "b + 2 * (f % 2)", True),
        ("T.max(C[vi, vj], 0)", "T.max(C[vi, vj], 1)", False),
        ("A[vi, vk] * B[vk, vj]", "B[vk, vj] * A[vi, vk]", False),
        ("A[vi, vk]", "A[5 - vi, vk]", False),
        ("C[vi, vj] = 1", "C[vi, vj] = 0", False),
        ("T.parallel", "T.serial", False),
        ("k, a in T.grid(5, 4)", "a, k in T.grid(4, 5)", False),
        ('"local"', '"global"', False),
        ("B: T.Buffer((5, 4)", "B: T.Buffer((5, 5)", False),
    ],
)
def test_structural_equality(old, new, is_equal):
    a, b = from_source(TILED), from_source(TILED.replace(old, new))
    assert tir.structural_equal(a, b) == tir.structural_equal(b, a) == is_equal


@pytest.mark.parametrize("reducer", [te.max, te.min])
def test_partial_extremes_of_int64_read_back(reducer):
    x, k = te.placeholder((3, 5), "int64", "x"), te.reduce_axis((0, 5), "k")
    sch = tir.Schedule(te.create_prim_func([x, te.compute((3,), lambda i: reducer(x[i, k] + x[0, k], axis=k), "y")]))
    sch.rfactor(sch.get_loops("y")[1], 0)
    tir.assert_structural_equal(from_source(sch.mod.script()), sch.mod)
