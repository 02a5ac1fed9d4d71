"""The names that a user of TVM meets first."""

import itertools
import pickle
import warnings

import numpy as np
import pytest
from support.random_schedules import Pipeline, Scheduler
from support.scripts import GATHER, MATMUL, TILED
from support.suites import quick_first
from support.tensors import assert_all_same, assert_same, noise

import aliquot as aq
from aliquot import arith, te, tir, topi
from aliquot.ir.evaluate import evaluate
from aliquot.ir.interpreter import interpret
from aliquot.ir.verify import verify
from aliquot.runtime import timing
from aliquot.script import from_source

A, B = noise((6, 5), "int32"), noise((5, 4), "int32", seed=1)
SYMBOLIC_SEEDS = [1, 3, 4, 7, 13, 14, 16, 18, 21, 25, 28, 32, 36, 39, 41, 43, 45, 47, 49, 51, 55, 57, 59, 60, 66, 67]


@pytest.fixture(scope="module")
def module():
    return aq.IRModule({"plain": from_source(MATMUL), "tiled": from_source(TILED).with_attr("global_symbol", "relu")})


def test_a_module_compiles_to_kernels_by_name(module):
    lib, out = pickle.loads(pickle.dumps(aq.compile(module, target="llvm"))), np.empty((6, 4), np.int32)
    lib["plain"](A, B, out)
    assert_same(out, A @ B)
    assert_same(lib["relu"](A, B), np.maximum(A @ B + 1, 0))
    for lookup in (lambda: lib(A, B), lambda: module["main"]):
        with pytest.raises(KeyError, match="no function 'main'; it has 'plain', 'tiled'") as caught:
            lookup()
        assert isinstance(caught.value, aq.AliquotError)


def test_a_single_function_is_also_main(module):
    lib = aq.compile(module["plain"], {"kind": "llvm"})
    assert lib["main"] is lib["matmul"]
    assert_same(lib(A, B), A @ B)
    assert "x86-64-v2" in repr(aq.compile(module["tiled"], "llvm -mcpu=x86-64-v2")["main"])


def test_what_build_gives_is_a_module_too(module):
    kernel = aq.build(aq.IRModule({"product": module["plain"].with_attr("global_symbol", "main")}), target="llvm")
    assert kernel["product"] is kernel["main"] is kernel
    assert len(kernel.time_evaluator(kernel.entry_name, number=1, repeat=2)(A, B).results) == 2
    with pytest.raises(aq.AliquotError, match="no function 'other'; it has 'product'"):
        kernel["other"]


def test_listed_scalars_go_by_position():
    n, gain = te.var("n"), te.var("gain", "float32")
    a = te.placeholder((n,), "float32", "a")
    func = te.create_prim_func([gain, a, n, te.compute((n,), lambda i: a[i] * gain, "b")])
    assert "def main(gain: T.float32, var_a: T.handle, n: T.int32, var_b: T.handle)" in func.script()
    kernel, data, out = aq.build(from_source(func.script())), noise((3,)), np.empty(3, np.float32)
    assert kernel(2, data, 3, out) is out
    assert_same(out, data * 2)
    assert_same(kernel(data, gain=4), data * 4)
    with pytest.raises(aq.AliquotError, match="with n = 2"):
        kernel(2, data, 2, out)
    with pytest.raises(aq.AliquotError, match="include gain, and its keyword too"):
        kernel(2, data, 3, out, gain=1)


def test_the_first_difference_is_named(module):
    tir.assert_structural_equal(module, from_source(module.script(show_meta=True)))
    with pytest.raises(aq.AliquotError, match=r"the functions differ: .*B"):
        tir.assert_structural_equal(module, {**module, "plain": from_source(MATMUL.replace("+=", "-="))})
    with pytest.raises(aq.AliquotError, match=r"a module of \['plain', 'tiled'\] is not a module of \[\]"):
        tir.assert_structural_equal(module, {})


def test_a_name_need_not_be_valid_unicode():
    n = te.var("n\ud800")
    a = te.placeholder((n,), "int32")
    func = te.create_prim_func([a, te.compute((n,), lambda i: a[tir.min(tir.indexdiv(i * 2, 3) + 1, n - 1)])])
    assert aq.build(func)(np.int32([1, 2, 3])).tolist() == [2, 2, 3]


def test_the_time_evaluator_averages_calls_by_the_clock(module, monkeypatch):
    lib = aq.compile(module["plain"])
    monkeypatch.setattr(timing, "time", type("Clock", (), {"perf_counter": itertools.count(0, 0.25).__next__}))
    result = lib.mod.time_evaluator("main", None, number=3, repeat=2, min_repeat_ms=2000)(A, B)
    assert (result.results, result.mean, result.median, result.std) == ((0.25, 0.25), 0.25, 0.25, 0)
    assert str(result).startswith("mean 250.0000 ms")


def test_a_schedule_of_several_functions_goes_by_its_handles(module):
    module = aq.IRModule({"a": module["plain"], "b": module["plain"], "c": module["plain"]})
    sch = tir.Schedule(module, debug_mask="all")
    with pytest.raises(tir.ScheduleError, match="give func_name, or call work_on"):
        sch.get_block("C")
    a, b = (sch.get_loops(sch.get_sblock("C", func_name=name)) for name in "ab")
    with pytest.raises(tir.ScheduleError, match="different functions"):
        sch.reorder(a[1], b[0])
    sch.parallel(a[0])
    sch.split(b[0], [2, 3])
    sch.work_on("a")
    assert [sch.get(loop).kind for loop in sch.get_loops("C")] == ["parallel", "serial", "serial"]
    assert len(sch.get_loops(sch.get_block("C", "b"))) == 4
    assert sch.mod["c"] is module["c"]


def test_scalar_expressions():
    i = tir.Var("i", "int32")
    chosen = tir.Select(
        tir.all(i > 1, tir.any(i < 4, i == 6)), tir.IntImm("int64", 2**40), tir.if_then_else(i < 1, 5, i)
    )
    assert evaluate(chosen, {i: np.arange(7)}).tolist() == [5, 1, 2**40, 2**40, 4, 5, 2**40]
    assert [tir.const(each).dtype for each in (True, 3, 2**40, 0.5)] == ["bool", "int32", "int64", "float32"]
    assert tir.structural_equal(i + 1, i + 1) and not tir.structural_equal(i + 1, 1 + i)


def test_the_kinds_of_division():
    a, b = te.var("a"), te.var("b")
    tops, bottoms = np.arange(-9, 10)[:, None], np.array([-4, -1, 1, 3])
    results = [
        evaluate(each(a, b), {a: tops, b: bottoms}) for each in (te.indexdiv, te.indexmod, te.truncdiv, te.truncmod)
    ]
    assert np.array_equal(results, [tops // bottoms, tops % bottoms, np.trunc(tops / bottoms), np.fmod(tops, bottoms)])
    analyzer = arith.Analyzer()
    analyzer.bind(a, range(100))
    assert analyzer.simplify(te.truncdiv(a, 3)) is a // 3 and analyzer.simplify(te.truncmod(a, 3)) is a % 3


def test_a_tensor_knows_its_operation():
    a, b = te.placeholder((4,), name="a"), te.placeholder((4,), name="b")
    low, high = te.compute((4,), lambda i: (te.min(b[i], a[i]), te.max(a[i], b[3 - i])), "sorted")
    assert (low.op.name, low.op.input_tensors, low.op.num_outputs) == ("sorted", (b, a), 2)
    assert low.op == high.op != a.op and low.op.output(1) == high != low
    assert (a.op.name, a.op.input_tensors) == ("a", ())
    k = te.reduce_axis((0, 3), "k")
    op = te.compute((2,), lambda i: te.sum(a[i + k], axis=k)).op
    assert [(each.var.name, int(each.dom.extent)) for each in (*op.axis, *op.reduce_axis)] == [("i", 2), ("k", 3)]
    assert a.op.axis == low.op.reduce_axis == ()


def test_blocks_answer_to_tvms_names_and_to_ours():
    a = te.placeholder((8,), name="a")
    sch = tir.Schedule(te.create_prim_func([a, -topi.strided_slice(-a, [1], [5])]))
    pairs = {"T_multiply": "compute", "T_strided_slice": "T_strided_slice_with_axes", "T_multiply_1": "compute_1"}
    assert [sch.get_block(theirs) for theirs in pairs] == [sch.get_block(ours) for ours in pairs.values()]
    sch.compute_inline("T_strided_slice")
    assert sch.get_producers("T_multiply_1") == [sch.get_block("compute")]


def test_the_analyzer_knows_only_what_is_bound():
    x, y, n, analyzer = tir.Var("x"), tir.Var("y"), tir.Var("n"), arith.Analyzer()
    assert not analyzer.can_prove(x >= 0) and analyzer.const_int_bound(x) == (-(2**31), 2**31 - 1)
    analyzer.bind(x, arith.Range(-3, n))
    analyzer.bind(n, range(1, 9))
    analyzer.bind(y, x * 8 + 3)
    assert analyzer.simplify(y // 8) is x and analyzer.simplify(y % 4).value == 3
    assert analyzer.can_prove(x < n) and not analyzer.can_prove(x < 7)
    assert (analyzer.const_int_bound(y).min_value, analyzer.const_int_bound(y).max_value) == (-21, 59)
    analyzer.bind(n, 2, allow_override=True)
    assert analyzer.const_int_bound(x) == (-3, 1)
    analyzer.bind(byte := tir.Var("byte", "uint8"), range(3, 9))
    assert analyzer.const_int_bound(byte + 1) == (4, 9)


x, y = te.var("x"), te.var("y")
IDENTITIES = [
    ((x - x % 9) % 9, "0"),
    ((x - x % 9) // 9, "x // 9"),
    ((x + 1 - (x + 1) % 18 + y) % 9, "y % 9"),
    ((2 * x - 2 * (x % 9) + 4) % 3, "1"),
    (x % 2 + (x + 1) % 2, "1"),
    (x // 2 + (x + 1) // 2, "x"),
    (x % 3 + (x + 1) % 3 + (x - 1) % 3 + y, "y + 3"),
    (x % 3 + (x + 1) % 3, "x % 3 + (x + 1) % 3"),
]


@pytest.mark.parametrize(("expr", "text"), IDENTITIES, ids=[str(expr) for expr, _ in IDENTITIES])
def test_remainders_cancel(expr, text):
    simplified, points = arith.Analyzer().simplify(expr), {x: np.arange(-40, 40)[:, None], y: np.arange(-9, 9)}
    assert str(simplified) == text
    assert (evaluate(simplified, points) == evaluate(expr, points)).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda func: aq.compile(func, "cuda"), "target: got 'cuda'"),
        (lambda func: aq.compile(func, "llvm -mattr=+avx2"), "no option but mcpu"),
        (lambda func: aq.compile([func]), "expected a PrimFunc, an IRModule"),
        (lambda func: aq.compile(func).time_evaluator("main", number=0), "positive integer"),
        (lambda func: aq.build({"a": func, "b": func}), "choose one, or use aq.compile"),
        (lambda func: aq.IRModule({"main": 1}), "names for PrimFuncs"),
        (lambda func: func.with_attr("key", object()), "expected a string, a number"),
        (lambda func: tir.Schedule(func, debug_mask="some"), "debug_mask"),
        (lambda func: tir.Schedule(func).get_block("C", "other"), "no function 'other'"),
        (lambda func: tir.structural_equal(func, "text"), "expected a PrimFunc"),
        (lambda func: tir.IntImm("float32", 1), "an integer type"),
        (lambda func: arith.Analyzer().bind(x, range(0)), "not empty"),
        (lambda func: arith.Analyzer().bind(x, x + 1), "which uses it"),
    ],
)
def test_bad_arguments(call, cause, module):
    with pytest.raises(aq.AliquotError, match=cause):
        call(module["plain"])


def test_tvms_arrays_are_copies_that_a_kernel_fills_in_place():
    source, device = A.copy(), aq.cpu(0)
    a, b, c = aq.runtime.tensor(source, device), aq.nd.array(B.tolist()), aq.nd.empty((6, 4), "int32", device=device)
    source[...] = 0
    lib = aq.compile(aq.s_tir.Schedule(from_source(MATMUL)).mod, target="llvm")
    lib(a, aq.runtime.empty(b.shape, a.dtype).copyfrom(b), c)
    c.numpy()[...] = 0
    assert_same(c.numpy(), A @ B)
    assert_same(np.from_dlpack(c), A @ B)
    assert (c.shape, c.dtype, c.device, str(c)) == ((6, 4), "int32", aq.cpu(), str(A @ B))
    assert lib.mod.time_evaluator("main", device, number=1)(a, aq.nd.array(B), c).mean > 0


def test_numpy_sees_the_elements_of_tvms_arrays():
    a = aq.nd.array(A, aq.device("llvm -mcpu=x86-64", 0))
    np.array(a)[...] = 0
    assert_same(np.asarray(a, np.float64), A.astype(np.float64))
    np.asarray(a)[0] = 0
    assert_same(aq.compile(from_source(MATMUL)).jit()["main"](a, B)[0], np.zeros(4, np.int32))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: aq.runtime.tensor("text"), "expected a NumPy array"),
        (lambda: aq.runtime.tensor([[1], [2, 3]]), "different lengths"),
        (lambda: aq.runtime.tensor(["a"]), "expected booleans, integers or floats"),
        (lambda: aq.runtime.tensor(A, "cuda"), "expected aliquot.cpu"),
        (lambda: aq.device("cuda"), "there is no other device"),
        (lambda: aq.runtime.empty((2, -1)), "integers from 0 up"),
        (lambda: aq.runtime.empty((2.5,)), "integers from 0 up"),
        (lambda: aq.runtime.empty((2**40, 2**40)), "no memory"),
        (lambda: aq.runtime.empty(2, "bfloat16"), "dtype"),
        (lambda: aq.runtime.empty(5, "int32").copyfrom(A), "expected .5."),
        (lambda: from_source(GATHER).specialize([16]), "expected a dict"),
        (lambda: from_source(GATHER).specialize({"m": 16}), "expected one of the sizes and scalars"),
        (lambda: from_source(GATHER).specialize({"n": 0}), "expected a value in 1"),
        (lambda: from_source(GATHER).specialize({"n": 1}), "too short"),
        (lambda: from_source(GATHER).specialize({"n": 2**31 - 1}), "outside 1"),
        (lambda: tir.Schedule(from_source(MATMUL)).annotate("D", "key", 1), "no such block"),
        (lambda: tir.Schedule(from_source(MATMUL)).annotate("C", "key", te.var("n")), "key: got .*, expected a string"),
        (lambda: tir.Schedule(from_source(MATMUL)).compute_inline("root"), "stands for the whole function"),
        (lambda: tir.Schedule(from_source(MATMUL)).unannotate("C", 1), "give a string"),
        (lambda: tir.Schedule(from_source(MATMUL)).trace.apply_to_schedule(None), "expected a Schedule"),
    ],
)
def test_bad_arguments_of_arrays_and_hints(call, cause):
    with pytest.raises(aq.AliquotError, match=cause):
        call()


def test_child_blocks_and_annotations_leave_the_function_as_it_is():
    sch = tir.Schedule(from_source(TILED))
    root, before = sch.get_block("root"), sch.script()
    f, k, _, _ = sch.get_loops("C_update")
    names = [[sch.get(each).name_hint for each in sch.get_child_blocks(parent)] for parent in (root, f, k, "D")]
    assert names == [["C_init", "C_update", "D"], ["C_init", "C_update", "D"], ["C_update"], []]
    assert sch.get_loops(root) == []
    sch.annotate(root, "meta_schedule.parallel", 16)
    sch.annotate(block_or_loop=k, ann_key="pragma_auto_unroll_max_step", ann_val=[1, "a"])
    sch.unannotate(k, "pragma_auto_unroll_max_step")
    again = tir.Schedule(from_source(TILED))
    exec(str(sch.trace), {"sch": again})
    assert sch.script() == again.script() == before and str(again.trace) == str(sch.trace)


def test_split_and_fuse_make_serial_loops_of_any_kind():
    sch = tir.Schedule(from_source(MATMUL))
    i, j, _ = sch.get_loops("C")
    sch.parallel(i)
    sch.vectorize(j)
    outer, inner = sch.split(j, [None, 3])
    sch.unroll(outer)
    assert [sch.get(each).kind for each in (sch.fuse(i, outer), inner)] == ["serial", "serial"]
    assert_same(aq.build(sch)(A, B), A @ B)


@pytest.mark.parametrize("seed", quick_first(6, range(40)))
def test_a_trace_applies_to_another_function_of_the_same_blocks(seed):
    first, second = Scheduler(Pipeline(seed).func, seed).sch, tir.Schedule(Pipeline(seed).func)
    with warnings.catch_warnings(action="ignore", category=tir.LooseRegionWarning):
        first.trace.apply_to_schedule(second, remove_postproc=False)
    assert second.script() == first.script()


def test_a_trace_does_not_apply_to_other_loops():
    sch = tir.Schedule(from_source(MATMUL))
    sch.get_loops("C")
    sch.split(sch.get_loops("C")[0], [None, 2])
    with pytest.raises(tir.ScheduleError, match="gives 4 handles, where it gave 3"):
        sch.trace.apply_to_schedule(sch.copy())


@pytest.mark.parametrize("seed", quick_first(3, SYMBOLIC_SEEDS))
def test_a_specialized_function_computes_the_same(seed):
    pipeline = Pipeline(seed)
    expected = interpret(pipeline.func, *pipeline.inputs, **pipeline.sizes)
    for func in (pipeline.func, Scheduler(pipeline.func, seed).sch.mod["main"]):
        (first, *others), sizes = func.scalars, pipeline.sizes
        partly = func.specialize({first: sizes[first.name]})
        rest = {var.name: sizes[var.name] for var in others}
        assert_all_same(interpret(partly, *pipeline.inputs, **rest), expected)
        verify(fixed := partly.specialize(rest))
        assert not fixed.scalars
        assert_all_same(aq.build(fixed)(*pipeline.inputs), expected)


def test_a_specialized_scalar_leaves_the_signature():
    func, x, at = from_source(GATHER), noise((5,)), np.int32([4, 0, 1, 1])
    out = np.empty((4, 6), np.float32)
    aq.build(func.specialize({"gain": tir.const(0.3)}))(x, at, out)
    assert_same(out, interpret(func, x, at, gain=0.3))
    with pytest.raises(aq.AliquotError, match=r"expected .*6"):
        aq.build(func.specialize({"n": 6}))(x, at, gain=0.3)
