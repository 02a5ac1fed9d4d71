"""TVM is the oracle for scripts: we read what it prints, and it reads and runs what we print."""

import contextlib
import random

import numpy as np
import pytest
import tvm
import tvm.script
from support.scripts import run_as_written
from support.tensors import assert_all_same
from support.threads_in_turn import Run, lowered
from tvm import s_tir
from tvm import te as tvm_te
from tvm import topi as tvm_topi

import aliquot as aq
from aliquot import te, tir, topi
from aliquot.ir.interpreter import interpret
from aliquot.ir.sizes import concrete_shape
from aliquot.ir.visit import blocks_in, outputs_of
from aliquot.script import from_source
from aliquot.script import tirx as T
from examples import demo

SIZES = {"n": 5, "m": 7}


def matmul_relu(te, topi):
    a, b, k = (
        te.placeholder((10, 13), "int32", "A"),
        te.placeholder((13, 12), "int32", "B"),
        te.reduce_axis((0, 13), "k"),
    )
    c = te.compute((10, 12), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), "C")
    return [a, b, te.compute(c.shape, lambda i, j: te.max(c[i, j], 0), "D")]


def blur(te, topi):
    x = te.placeholder((11, 10), "int32", "x")
    p = te.compute(x.shape, lambda i, j: x[i, j] * 3, "p")
    rows = te.compute((11, 8), lambda i, j: p[i, j] + p[i, j + 1] + p[i, j + 2], "rows")
    return [x, te.compute((9, 8), lambda i, j: rows[i, j] - rows[i + 2, j], "y")]


def convolution(te, topi):
    x, w = te.placeholder((1, 2, 6, 6), "int32", "x"), te.placeholder((3, 2, 3, 3), "int32", "w")
    return [x, w, topi.nn.conv2d(x, w, 1, 1, 1)]


def upsampling(te, topi):
    x = te.placeholder((1, 2, 6, 6), "float32", "x")
    return [x, topi.nn.upsampling(te.compute(x.shape, lambda *i: x[i] * 2, "doubled"), 1.5, 1.5)]


def reshaping(te, topi):
    x = te.placeholder((6, 4), "int32", "x")
    p = te.compute(x.shape, lambda i, j: x[i, j] + 1, "p")
    return [x, topi.reshape(p, (2, 12))]


def symbolic(te, topi):
    n, m = te.var("n"), te.var("m", "int64")
    x, k = te.placeholder((n, m), "int32", "x"), te.reduce_axis((2, m), "k")
    total = te.compute((n,), lambda i: te.sum(x[i, k], axis=k), "total")
    return [x, te.compute((n, m * 2), lambda i, j: x[i, j // 2] - total[i], "y")]


def scalar_functions(te, topi):
    x, u = te.placeholder((16,), "float32", "x"), te.placeholder((16,), "uint8", "u")

    def floats(i):
        waves = te.exp(x[i]) + te.sin(x[i]) * te.cos(x[i]) - te.tanh(x[i]) / te.sigmoid(x[i]) + te.erf(-x[i])
        roots = (
            te.sqrt(te.abs(x[i])) + te.log(te.abs(x[i]) + 1) + te.power(te.abs(x[i]), 1.5) + te.rsqrt(x[i] * x[i] + 1)
        )
        return waves + roots + te.floor(x[i]) + te.ceil(x[i]) * te.round(i.astype("float32") * 0.5)

    def integers(i):
        wide = u[i].astype("int32") - 100
        chosen = te.if_then_else(te.any(te.all(i > 3, wide != 0), x[i] <= 0), wide // 7, wide % 5)
        return (chosen << 2 | wide >> 1 & 12) ^ ~i.astype("int32")

    return [x, u, te.compute((16,), floats, "floats"), te.compute((16,), integers, "integers")]


def further_functions(te, topi):
    x, names = te.placeholder((16,), "float32", "x"), ["tan", "exp2", "exp10", "sinh", "cosh", "asinh"]
    math = T if te is not tvm_te else tvm.tirx

    def near_zero(i):
        return math.copysign(math.log1p(x[i] / 4) + math.atanh(x[i] / 4) + math.acosh(x[i] + 5), x[i])

    each = (te.compute((16,), lambda i: getattr(math, name)(x[i]), name) for name in names)  # noqa: B023
    return [x, *each, te.compute((16,), near_zero, "near_zero")]


def of_one_input(operator, shape=(1, 3, 6, 8)):
    def program(te, topi):
        x = te.placeholder(shape, "float32", "x")
        return [x, operator(topi, x)]

    return program


def repeating(te, topi):
    """A long formula that is used twice, with a read that is inside only where the condition holds."""
    x = te.placeholder((8,), "int32", "x")

    def element(i):
        value = x[i - 1]
        for _ in range(6):
            value = te.max(value, 0) - value // 2
        return te.if_then_else(i > 0, value, 0)

    return [x, te.compute((8,), element, "y")]


SCHEDULED = [matmul_relu, blur, convolution, upsampling, reshaping]
PROGRAMS = {each.__name__: each for each in (*SCHEDULED, symbolic, scalar_functions, further_functions, repeating)} | {
    "softmax": of_one_input(lambda topi, x: topi.nn.softmax(x)),
    "argmax": of_one_input(lambda topi, x: topi.argmax(x, 2)),
    "total": of_one_input(lambda topi, x: topi.sum(x)),
    "keepdims": of_one_input(lambda topi, x: topi.max(x, 2, keepdims=True)),
    "pool": of_one_input(lambda topi, x: topi.nn.pool2d(x, (3, 3), (2, 2), (1, 1), (1, 1, 1, 1), "avg")),
    "bilinear": of_one_input(lambda topi, x: topi.image.resize2d(x, [0.0] * 4, (9, 5))),
    "joined": of_one_input(lambda topi, x: topi.concatenate([-x, topi.strided_slice(x, [0, 1], [1, 3])], 1)),
}


def shape_of(func, param):
    return concrete_shape(param, {var: SIZES[var.name] for var in func.scalars})


def inputs_for(func):
    chance = np.random.default_rng(0)
    inputs = [param for param in func.params if param not in outputs_of(func)]
    scales = {"float32": (-3, 3), "int32": (-50, 50), "uint8": (0, 256)}
    return [chance.uniform(*scales[each.dtype], shape_of(func, each)).astype(each.dtype) for each in inputs]


def run_in_tvm(theirs, ours, inputs):
    outputs = [tvm.runtime.tensor(np.full(shape_of(ours, each), 77, each.dtype)) for each in outputs_of(ours)]
    tvm.compile(theirs, "llvm")(*map(tvm.runtime.tensor, inputs), *outputs)
    return [each.numpy() for each in outputs]


def assert_close(actual, expected):
    for one, other in zip(actual if isinstance(actual, tuple | list) else [actual], expected, strict=True):
        tolerance = 2e-5 if other.dtype.kind == "f" else 0  # TVM contracts products, and calls the C library.
        np.testing.assert_allclose(one, other, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("name", PROGRAMS)
def test_what_tvm_prints_computes_here_what_it_does_there(name):
    theirs = tvm_te.create_prim_func(PROGRAMS[name](tvm_te, tvm_topi))
    ours = from_source(theirs.script())
    inputs = inputs_for(ours)
    assert_close(aq.compile(ours, "llvm")(*inputs), run_in_tvm(theirs, ours, inputs))


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name not in ("symbolic", "argmax")])
def test_what_we_print_computes_there_what_it_does_here(name):
    ours = te.create_prim_func(PROGRAMS[name](te, topi))
    inputs = inputs_for(ours)
    assert_close(interpret(ours, *inputs), run_in_tvm(tvm.script.from_source(ours.script()), ours, inputs))


def test_tvm_runs_a_script_of_ours_with_sizes_a_scalar_and_a_check():
    n, gain = te.var("n"), te.var("gain", "float32")
    x = te.placeholder((n,), "float32", "x")
    ours = te.create_prim_func([x, te.compute((n - 1,), lambda i: gain * (x[i + 1] - x[i]), "steps")])
    steps = tvm.runtime.tensor(np.zeros(3, np.float32))
    tvm.compile(tvm.script.from_source(ours.script()), "llvm")(tvm.runtime.tensor(np.float32([1, 2, 4, 8])), steps, 0.5)
    assert steps.numpy().tolist() == [0.5, 1, 2]


@pytest.mark.parametrize("name", ["joined", "upsampling", "convolution"])
def test_each_of_tvms_block_names_is_found(name):
    theirs = from_source(tvm_te.create_prim_func(PROGRAMS[name](tvm_te, tvm_topi)).script())
    sch = tir.Schedule(te.create_prim_func(PROGRAMS[name](te, topi)))
    assert len({sch.get_block(block.name) for block in blocks_in(theirs.body)}) == len(blocks_in(theirs.body))


def test_compute_at_works_through_the_float_index_that_tvm_cannot_bound():
    x = tvm_te.placeholder((1, 3, 60, 60), "float32", "x")
    doubled = tvm_te.compute(x.shape, lambda *i: x[i] * 2, "doubled")
    theirs = tvm_te.create_prim_func([x, tvm_topi.nn.upsampling(doubled, 1.5, 1.5)])
    assert "0:60, 0:60]" in theirs.script()
    assert tir.structural_equal(from_source(theirs.script()), from_source(demo.PRINTED_BY_TVM.read_text("utf-8")))
    sch = tir.Schedule(from_source(theirs.script()))
    assert "i2 * 2 // 3, v_i3 * 2 // 3])" in sch.script()
    sch.compute_at("doubled", sch.get_loops("resize")[2])
    assert aq.explain(sch).stages["doubled"].buffer_shape == (1, 1, 1, 60)
    inputs = inputs_for(sch.mod["main"])
    assert_all_same(aq.build(sch)(*inputs), run_in_tvm(theirs, sch.mod["main"], inputs))


def tiled_gemm(sch):
    block = sch.get_sblock("C")
    i, j, k = sch.get_loops(block)
    (io, ii), (jo, ji), (ko, ki) = sch.split(i, [None, 4]), sch.split(j, [None, 4]), sch.split(k, [None, 4])
    sch.reorder(io, jo, ko, ii, ki, ji)
    sch.compute_at(sch.cache_read(block, 1, "local"), ko)
    sch.compute_at(sch.cache_read(block, 0, "local"), ko, index=0)
    sch.reverse_compute_at("D", jo)
    sch.vectorize(ji)
    sch.unroll(ki)
    sch.parallel(sch.fuse(io, jo))
    sch.decompose_reduction(block, ko)


def factored(sch):
    _, lanes = sch.split(sch.get_loops("C")[2], [None, 4])
    sch.rfactor(lanes, 0)


def padded_output(sch):
    sch.transform_layout("D", ("write", 0), lambda i, j: (i, j // 8, j % 8), pad_value=-1)


def packed_operand(sch):
    sch.transform_layout(sch.cache_read("C", 1, "global"), ("write", 0), lambda k, j: (j // 4, k, j % 4))


def two_blocks_in_a_vector(sch):
    _, lanes = sch.split(sch.get_loops("D")[1], [None, 4])
    sch.compute_at("C", lanes)
    sch.vectorize(lanes)


def sliding(sch):
    rows, _ = sch.split(sch.get_loops("y")[0], [None, 4])
    sch.compute_at("rows", rows)
    sch.compute_at("p", sch.get_loops("rows")[1])
    sch.parallel(rows)


def padding_in_place(sch):
    n, f, y, _, c, ry, rx = sch.get_loops("conv2d_nchw")
    sch.reorder(ry, rx, c)
    sch.compute_at("pad_temp", y)
    sch.split(sch.fuse(n, f), [None, 2])


def inlined_through_a_reshape(sch):
    sch.reverse_compute_inline("T_reshape")


SCHEDULES = [
    *((matmul_relu, each) for each in (tiled_gemm, factored, padded_output, packed_operand)),
    (blur, sliding),
    (convolution, padding_in_place),
    (reshaping, inlined_through_a_reshape),
]


@pytest.mark.parametrize(("program", "steps"), SCHEDULES, ids=lambda each: each.__name__)
def test_a_schedule_crosses_as_a_script_in_both_directions_and_as_a_trace(program, steps):
    plain = tvm_te.create_prim_func(program(tvm_te, tvm_topi))
    theirs = s_tir.Schedule(plain)
    steps(theirs)
    read = from_source(theirs.mod.script())["main"]
    inputs = inputs_for(read)
    expected = run_in_tvm(theirs.mod, read, inputs)
    assert_all_same(aq.build(read)(*inputs), expected)

    ours, namespace = tir.Schedule(from_source(plain.script())), {"s_tir": tir, "T": T}
    exec(str(theirs.trace), namespace)
    namespace["apply_trace"](ours)
    assert_all_same(Run(lowered(ours), inputs).outputs, expected)
    assert_all_same(run_in_tvm(tvm.script.from_source(ours.script()), read, inputs), expected)


def test_a_vector_of_two_blocks_is_read_with_room_for_each_lane():
    """TVM accepts this schedule, and then lets the lanes share one element of C."""
    plain = tvm_te.create_prim_func(matmul_relu(tvm_te, tvm_topi))
    sch = s_tir.Schedule(plain)
    two_blocks_in_a_vector(sch)
    read = from_source(sch.mod.script())["main"]
    inputs = inputs_for(read)
    assert_all_same(aq.build(read)(*inputs), run_in_tvm(plain, read, inputs))


def random_step(sch, names, chance, is_rare):
    block, other = (sch.get_sblock(chance.choice(names)) for _ in range(2))
    loops, place = sch.get_loops(block), chance.choice(sch.get_loops(other))
    some = loops[chance.randrange(len(loops)) :][:3]
    moves = [
        lambda: sch.split(some[0], chance.choice([[None, 2], [None, 3], [None, 4], [2, None]])),
        lambda: sch.fuse(*some[:2]),
        lambda: sch.reorder(*chance.sample(some, len(some))),
        lambda: sch.compute_at(block, place, chance.random() < 0.3),
        lambda: sch.compute_at(block, place),
        lambda: sch.reverse_compute_at(block, place),
        lambda: chance.choice([sch.compute_inline, sch.reverse_compute_inline])(block),
        lambda: names.append(sch.get(chance.choice([sch.cache_read, sch.cache_write])(block, 0, "local")).name_hint),
        lambda: sch.decompose_reduction(block, some[0]),
        lambda: sch.unroll(loops[-1]),
    ]
    # TVM crashes if it partitions a loop of several blocks, or one that holds a partition.
    is_alone = [sch.get(each).name_hint for each in sch.get_child_blocks(some[0])] == [sch.get(block).name_hint]
    others = [
        lambda: is_alone and sch.loop_partition(some[0], chance.choice([[1, None], [2, 1, None]])),
        lambda: sch.decompose_padding(block, some[0]),
        lambda: sch.rfactor(loops[-1], 0),
        lambda: sch.reindex(block, (chance.choice(["read", "write"]), 0)),
        lambda: sch.set_scope(block, 0, "shared"),
        lambda: sch.storage_align(block, 0, 0, 8, 1),
        lambda: sch.add_unit_loop(some[0]),
        lambda: sch.annotate(chance.choice([block, some[0]]), "pragma_auto_unroll_max_step", 16),
        lambda: sch.pad_einsum(block, [4] * len(sch.get(block).iter_vars)),
        lambda: sch.transform_block_layout(block, lambda i, j: (j, i)),
        lambda: sch.reindex_cache_read(block, 0, "local", lambda i, j: (j, i)),
        lambda: sch.reorder_block_iter_var(block, [*range(len(sch.get(block).iter_vars))][::-1]),
        lambda: sch.parallel(loops[0]),
        lambda: sch.vectorize(loops[-1]),
    ]
    chance.choice(moves + others * is_rare)()


def random_schedule(seed, is_rare=False):
    """A function as TVM prints it, before and after random steps. The rare ones are those that we have not."""
    chance = random.Random(seed)
    sch = s_tir.Schedule(tvm_te.create_prim_func(SCHEDULED[seed % len(SCHEDULED)](tvm_te, tvm_topi)))
    plain = from_source(sch.mod.script())["main"]
    names = [block.name for block in blocks_in(plain.body)]
    for _ in range(chance.choice([6, 12, 20])):
        with contextlib.suppress(s_tir.ScheduleError, ValueError, tvm.error.InternalError):
            random_step(sch, names, chance, is_rare)
    return plain, sch.mod["main"].script()


@pytest.mark.parametrize(("is_rare", "least"), [(False, 55), (True, 48)])
def test_tvms_random_schedules_change_no_value_and_most_are_read(is_rare, least):
    """The others read or write what they should not, or store overlapping parts that a later nest reads."""
    read = 0
    for seed in range(60):
        plain, script = random_schedule(seed, is_rare)
        try:
            sch, inputs = tir.Schedule(from_source(script)), inputs_for(plain)
        except aq.AliquotError:
            continue
        # TVM changes the result when it partitions a reducing loop: each part starts the totals again.
        expected = run_as_written(script, inputs) if "_partition" in script else interpret(plain, *inputs)
        assert_all_same(Run(lowered(sch), inputs).outputs, expected)
        read += 1
    assert read >= least


def mixed_loop(sch):
    sch.split(sch.fuse(*sch.get_loops("C")[1:]), [None, 7])


def consumer_in_the_reduction(sch):
    _, j, k = sch.get_loops("C")
    outer, inner = sch.split(k, [None, 4])
    sch.reorder(outer, j, inner)
    sch.reverse_compute_at("D", inner)


def partitioned(block, depth):
    def steps(sch):
        *_, last = sch.loop_partition(sch.get_loops(block)[depth], [2, 3, None])
        if block == "D":
            sch.vectorize(last)

    steps.__name__ = f"partitioned_{block}_{depth}"
    return steps


def padding_apart(sch):
    sch.decompose_padding("pad_temp", sch.get_loops("pad_temp")[2])


def hints(sch):
    sch.set_scope("C", 0, "shared")
    sch.storage_align("C", 0, 0, 8, 1)
    sch.reindex("C", ("read", 1))
    sch.transform_block_layout("D", lambda i, j: (j, i))
    sch.annotate(sch.get_loops("C")[0], "pragma_auto_unroll_max_step", 16)


def padded_product(sch):
    sch.pad_einsum("C", [4, 8, 4])


ONLY_READ = [
    *((matmul_relu, each) for each in (mixed_loop, consumer_in_the_reduction, hints, padded_product)),
    *((matmul_relu, partitioned(*place)) for place in (("C", 0), ("C", 1), ("C", 2), ("D", 1))),
    (convolution, padding_apart),
]


@pytest.mark.parametrize(("program", "steps"), ONLY_READ, ids=lambda each: each.__name__)
def test_what_tvm_prints_after_a_primitive_that_we_lack_is_read(program, steps):
    theirs = s_tir.Schedule(tvm_te.create_prim_func(program(tvm_te, tvm_topi)))
    steps(theirs)
    read = from_source(theirs.mod.script())["main"]
    inputs = inputs_for(read)
    assert_all_same(aq.build(read)(*inputs), run_in_tvm(theirs.mod, read, inputs))
    assert tir.structural_equal(from_source(read.script()), read)


@pytest.mark.parametrize("library", [tvm, aq], ids=["tvm", "aliquot"])
def test_the_same_calling_code_runs_on_both(library):
    a, b = np.arange(130, dtype=np.int32).reshape(10, 13), np.arange(156, dtype=np.int32).reshape(13, 12) - 80
    func = library.te.create_prim_func(matmul_relu(library.te, library.topi))
    first, sch = (library.s_tir.Schedule(library.IRModule({"main": func})) for _ in range(2))
    product, _ = first.get_child_blocks(first.get_sblock("root"))
    i, j, _ = first.get_loops(product)
    first.parallel(i)
    first.annotate(j, "note", 1)
    first.unannotate(j, "note")
    outer, _ = first.split(first.fuse(i, j), [None, 8])
    first.trace.apply_to_schedule(sch, remove_postproc=False)
    assert "T.grid(15, 8, 13)" in sch.mod.script() and int(first.get(outer).extent) == 15

    lib, dev = library.compile(sch.mod, target="llvm"), library.cpu()
    arrays = [library.runtime.tensor(a), library.runtime.tensor(b, dev), library.runtime.empty((10, 12), "int32")]
    lib["main"](*arrays)
    assert_all_same(arrays[2].numpy(), np.maximum(a @ b, 0))
    assert lib.mod.time_evaluator("main", dev, number=1)(*arrays).mean > 0
