"""What a script may say, and what it then computes. NumPy is the reference."""

import dataclasses
import math
import pickle
import textwrap
from typing import TypeVar

import numpy as np
import pytest
from support.scripts import GATHER, MATMUL, TILED, WINDOW
from support.tensors import assert_all_same, assert_same, noise

import aliquot as aq
from aliquot import te, tir
from aliquot.ir.interpreter import interpret
from aliquot.script import from_source
from aliquot.script import ir as I
from aliquot.script import tir as old
from aliquot.script import tirx as T

A, B = noise((6, 5), "int32"), noise((5, 4), "int32", seed=1)


def test_a_plain_function_is_what_te_makes_and_is_scheduled_automatically():
    a, b, k = te.placeholder((6, 5), "int32"), te.placeholder((5, 4), "int32"), te.reduce_axis((0, 5))
    func = from_source(MATMUL)
    assert tir.structural_equal(
        func, te.create_prim_func([a, b, te.compute((6, 4), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k))])
    )
    assert not func.scheduled and func.name == "matmul"
    assert_same(pickle.loads(pickle.dumps(aq.build(func)))(A, B), A @ B)


def test_scheduled_functions_are_obeyed_and_their_buffers_shrink():
    tiled, window, x = from_source(TILED), from_source(WINDOW), noise((8, 4), "int32")
    assert_same(aq.build(tiled)(A, B), np.maximum(A @ B + 1, 0))
    assert aq.explain(tiled).stages["C_update"].buffer_shape == (4, 2)
    assert_same(aq.build(window)(x), (x[:6] * 3 - x[2:, ::-1] * 3).reshape(6, 2, 2))
    assert (aq.explain(window).stages["p"].buffer_shape, aq.explain(window).stages["p"].recompute) == ((4, 4), 1)


def test_the_spelling_of_2022_with_handles_sizes_a_scalar_and_checks():
    kernel, x, at = aq.build(from_source(GATHER)), np.float32([0, 1, 2]), np.int32([2, 0, 1, 1])
    expected = np.arange(4, dtype=np.float32)[:, None] + np.ones((4, 4), np.float32)
    expected[[0, 1, 3], :3] = (np.exp(x[at])[:, None] * 2 + x)[[0, 1, 3]]
    np.testing.assert_allclose(kernel(x, at, gain=2), expected, rtol=1e-6)
    with pytest.raises(aq.AliquotError, match="too short"):
        kernel(x[:1], at * 0, gain=2)
    with pytest.raises(aq.AliquotError, match="reads outside X"):
        kernel(x, at + 1, gain=2)


@dataclasses.dataclass
class Settings:
    shape: tuple = (2, 3)
    dtype: type = np.float64


OFFSET = np.int64(1)


def test_a_module_takes_constants_from_the_python_around_it():
    def make(settings, negated, rows):
        @I.ir_module
        class Module:
            @T.prim_func(s_tir=True)
            def scaled(x: T.Buffer(settings.shape, settings.dtype), y: T.Buffer((rows, 3), "float64")):
                """A docstring."""
                for i, j in T.grid(*x.shape):
                    with T.sblock("y"):
                        vi, vj = T.axis.remap("SS", [i, j])
                        if negated:
                            y[vi, vj] = -x[vi, vj] * math.pi + OFFSET
                        else:
                            y[vi, vj] = undefined  # noqa: F821

            @old.prim_func
            def ramp(y: old.Buffer[4, "int64"]):  # noqa: F821
                for i in old.serial(2, 6):
                    with old.block():
                        v = old.axis.S((2, 6), i)
                        y[v - 2] = old.int64(2**40) * v

        return Module

    module, x = make(Settings(), True, 2), noise((2, 3), "float64")
    assert isinstance(module, aq.IRModule) and list(module) == ["scaled", "ramp"]
    assert_same(interpret(module["scaled"], x), -x * math.pi + 1)
    assert_same(interpret(module["ramp"]), np.arange(2, 6) * 2**40)


N = TypeVar("N")


def test_sizes_may_be_strings_type_variables_or_te_variables():
    m = te.var("m")

    @T.prim_func
    def outer(x: T.Buffer((N,)), z: T.Buffer((m,)), y: T.Buffer((N, "m * 2")), shift: T.int32):
        for i, j in T.grid(N, m * 2):
            with T.sblock("y"):
                vi, vj = T.axis.remap("SS", [i, j])
                y[vi, vj] = x[vi] * z[vj // 2] + shift

    x, z = noise((3,)), noise((2,))
    assert_same(interpret(outer, x, z, shift=-4), np.outer(x, z.repeat(2)) + np.float32(-4))


def test_the_body_is_never_run(capsys):
    def shout():
        print("run")
        return 1

    with pytest.raises(aq.AliquotError, match=r"test_reading.py:\d+: a script is not executed"):

        @T.prim_func
        def func(y: T.Buffer((), "int32")):
            with T.sblock("y"):
                y[()] = shout()

    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: textwrap.indent(text, "    "),
        lambda text: text.replace("    ", "\t"),
        lambda text: (
            "# é\nimport tvm\nfrom tvm.script import tir as S\nROWS = 2 * 3\n"
            + text.replace("T.", "S.").replace("6", "ROWS")
        ),
    ],
)
def test_a_file_as_people_save_it(saved):
    assert tir.structural_equal(from_source(saved(MATMUL)), from_source(MATMUL))


X, W = np.float32([-2.5, -0.5, 0, 1.5, 3, np.inf]), np.int32([-7, -6, -1, 0, 5, 7])
FORMULAS = {
    "T.truncdiv(w[v], 3)": np.int32([-2, -2, 0, 0, 1, 2]),
    "T.truncmod(w[v], -3)": np.fmod(W, -3),
    "T.Div(w[v], T.int32(-2)) + T.floormod(w[v], 4) + T.ceildiv(w[v], 2)": np.int32([3, 3, 0, 0, -2, -3])
    + W % 4
    - W // -2,
    "T.Select(1 < v <= 3, w[v] << 1, ~w[v]) ^ 3": np.where([0, 0, 1, 1, 0, 0], W << 1, ~W) ^ 3,
    "w[v] if v % 2 == 0 or w[v] > 6 else min(v, 2)": np.int32([-7, 1, -1, 2, 5, 7]),
    'T.reinterpret(x[v], dtype="int32")': X.view(np.int32),
    'w[v].astype("uint8") + T.uint8(10)': W.astype(np.uint8) + np.uint8(10),
    "T.round(x[v]) + T.trunc(x[v]) * T.fabs(x[v])": np.rint(X) + np.trunc(X) * abs(X),
    'T.min(x[v], T.max_value("float32")) / 2': np.minimum(X, np.finfo(np.float32).max) / 2,
    'T.max(T.float32("-inf"), T.pow(x[v], 2))': X * X,
    "T.isinf(x[v]) or T.isnan(x[v]) or not T.isfinite(x[v])": np.isinf(X),
    "T.float64(x[v]) * 0.1": X.astype(np.float64) * 0.1,
    "T.int64(1 << 33) * v + w[v]": np.arange(6) * 2**33 + W,
    "w[T.Cast('int64', v) // T.int64(2) + T.int64(1)]": W[np.arange(6) // 2 + 1],
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_scalar_functions(formula):
    func = from_source(
        f"""
        @T.prim_func
        def f(x: T.Buffer(6), w: T.Buffer(6, "int32"), y: T.Buffer(6, dtype)):
            for i in range(6):
                with T.sblock("y"):
                    v = T.axis.spatial(6, i)
                    y[v] = {formula}
        """,
        {"dtype": FORMULAS[formula].dtype},
    )
    assert_same(interpret(func, X, W), FORMULAS[formula])
    assert tir.structural_equal(from_source(func.script()), func)


def test_stores_run_in_order_and_axes_may_be_declared_in_any():
    @T.prim_func
    def func(x: T.Buffer((3, 4), "int32"), top: T.Buffer((4, 1), "int32"), trail: T.Buffer((4, 1), "int32")):
        for k, j in T.grid(3, 4):
            with T.sblock("both"):
                vk, vj = T.axis.remap("RS", [k, j])
                with T.init():
                    trail[vj, 0] = 0
                    top[vj, 0] = x[vk, vj]
                before = top[vj, 0]
                if x[vk, vj] > before:
                    top[vj, 0] = x[vk, vj]
                trail[vj, 0] = trail[vj, 0] * 2 + top[vj, 0] - before

    x = noise((3, 4), "int32")
    top, trail = aq.build(func)(x)
    rises = np.diff(np.maximum.accumulate(x), axis=0)
    assert_same(top[:, 0], x.max(0))
    assert_same(trail[:, 0], rises[0] * 2 + rises[1])


STEPS = """
@T.prim_func
def f(x: T.Buffer((2, 3), "int32"), y: T.Buffer((), "int32")):
    for b, a in T.grid(3, 2):
        with T.sblock("y"):
            va, vb = T.axis.remap("RR", [a, b])
            with T.init():
                y[()] = 0
            y[()] = y[()] * 10 + x[va, vb]
"""


def test_the_loops_decide_the_order_of_a_reductions_steps():
    x = np.int32([[1, 2, 3], [4, 5, 6]])
    assert aq.build(from_source(STEPS))(x) == 142536
    sch = tir.Schedule(
        from_source(STEPS.replace("for b, a in T.grid(3, 2):", "for b in T.unroll(3):\n      for a in range(2):"))
    )
    assert interpret(sch.mod["main"], x) == 142536
    with pytest.raises(tir.ScheduleError, match="another order"):
        sch.fold_reduction("y")


def test_stated_regions_are_not_trusted_and_a_float_index_becomes_a_division():
    func = from_source("""
        @T.prim_func
        def f(x: T.Buffer(60), y: T.Buffer(90)):
            for i in range(90):
                with T.sblock("y"):
                    v = T.axis.spatial(90, i)
                    T.reads(x[0:1])
                    source = T.Cast("int32", T.floor(T.float32(60 / 90) * T.Cast("float32", v) + 1e-05))
                    y[v] = x[T.max(T.min(source, 59), 0)]
    """)
    (span,) = tir.Schedule(func).get("y").reads[0].region
    assert (str(span.min), int(span.extent)) == ("v * 2 // 3", 1)


def test_a_scheduled_script_can_be_scheduled_further():
    sch, x = tir.Schedule(from_source(WINDOW)), noise((8, 4), "int32")
    sch.compute_at("p", sch.get_loops("y")[1])
    assert aq.explain(sch).stages["p"].buffer_shape == (3, 4)
    assert_same(interpret(sch.mod["main"], x), interpret(from_source(WINDOW), x))


READ_AT_TWO_DEPTHS = """
@T.prim_func
def f(x: T.Buffer((3, 4), "int32"), near: T.Buffer((3, 4), "int32"), far: T.Buffer((3, 4), "int32")):
    t = T.alloc_buffer((3, 4), "int32")
    for i in range(3):
        for j in range(4):
            with T.sblock("t"):
                vi, vj = T.axis.remap("SS", [i, j])
                t[vi, vj] = x[vi, vj] + 1
            with T.sblock("near"):
                vi, vj = T.axis.remap("SS", [i, j])
                near[vi, vj] = t[vi, vj]
        for j in range(4):
            with T.sblock("far"):
                vi, vj = T.axis.remap("SS", [i, j])
                far[vi, vj] = t[vi, 3 - vj]
"""


def test_a_buffer_is_cached_only_for_a_reader_that_comes_after_its_region():
    sch, x = tir.Schedule(from_source(READ_AT_TWO_DEPTHS)), noise((3, 4), "int32")
    with pytest.raises(tir.ScheduleError, match="'near' runs in step with 't'"):
        sch.cache_read("near", 0, "local")
    sch.cache_read("far", 0, "local")
    assert_all_same(aq.build(sch)(x), [x + 1, x[:, ::-1] + 1])


BETWEEN_TWO_OUTPUTS = """
@T.prim_func
def f(x: T.Buffer((3, 4), "int32"), first: T.Buffer((3, 4), "int32"), last: T.Buffer((3, 4), "int32")):
    t = T.alloc_buffer((3, 4), "int32")
    for i, j in T.grid(3, 4):
        with T.sblock("first"):
            vi, vj = T.axis.remap("SS", [i, j])
            first[vi, vj] = x[vi, vj] + 1
        with T.sblock("t"):
            vi, vj = T.axis.remap("SS", [i, j])
            t[vi, vj] = first[vi, vj] * 2
        with T.sblock("last"):
            vi, vj = T.axis.remap("SS", [i, j])
            last[vi, vj] = t[vi, vj]
"""


def test_a_block_is_not_moved_ahead_of_a_producer_that_stays_in_its_loops():
    sch = tir.Schedule(from_source(BETWEEN_TWO_OUTPUTS))
    with pytest.raises(tir.ScheduleError, match="'t' runs in step with 'first'"):
        sch.compute_at("t", sch.get_loops("last")[0])
