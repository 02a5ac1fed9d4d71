"""What each primitive makes of a function, and that the result is right."""

import numpy as np
import pytest
from support.tensors import assert_same, noise
from support.threads_in_turn import Run, lowered

import aliquot as aq
from aliquot import te, tir, topi
from aliquot.frontend.resize.tensors import resize_tensor
from aliquot.ir.interpreter import interpret
from aliquot.ir.stmt import For, If
from aliquot.ir.visit import blocks_in, walk_statements


def blur(shape=(10, 6)):
    """`double`, then a window of three rows."""
    x = te.placeholder(shape, "int32", "x")
    double = te.compute(shape, lambda y, i: x[y, i] * 2, "double")
    rows = shape[0] - 2
    out = te.compute((rows, shape[1]), lambda y, i: double[y, i] + double[y + 1, i] * 3 - double[y + 2, i], "blur")
    return te.create_prim_func([x, out])


def matmul(dtype="float32"):
    a, b, k = te.placeholder((5, 7), dtype, "a"), te.placeholder((7, 6), dtype, "b"), te.reduce_axis((0, 7), "k")
    return te.create_prim_func([a, b, te.compute((5, 6), lambda i, j: te.sum(a[i, k] * b[k, j], axis=k), "c")])


def checked(func, sch, *inputs, threads=3, **sizes):
    """A run of `sch`, having checked it against `func`."""
    inputs = inputs or [noise([int(n) for n in each.shape], each.dtype) for each in func.params[:-1]]
    run = Run(lowered(sch), inputs, sizes, threads)
    assert_same(run.outputs[0], interpret(func, *inputs, **sizes))
    return run


def extents(sch, block):
    return [int(sch.get(loop).extent) for loop in sch.get_loops(block)]


def names(sch):
    return [block.name for block in blocks_in(sch.mod["main"].body)]


def shape_of(sch, name):
    (buffer,) = (each for each in lowered(sch).buffers if each.name == name)
    return [int(length) for length in buffer.shape]


@pytest.mark.parametrize(
    ("factors", "expected"), [([None, 3], [3, 3]), ([3, None], [3, 3]), ([2, None, 2], [2, 2, 2]), ([4, 5], [4, 5])]
)
def test_split_need_not_divide(factors, expected):
    sch = tir.Schedule(func := blur())
    sch.split(sch.get_loops("blur")[0], factors)
    assert extents(sch, "blur") == [*expected, 6]
    assert checked(func, sch).stores["blur"] == 8 * 6


def test_a_factor_may_be_a_formula_in_sizes_and_the_trace_repeats_it():
    rows = te.var("rows")
    sch, again = tir.Schedule(func := blur((rows + 2, 3))), tir.Schedule(func)
    sch.split(sch.get_loops("blur")[0], [None, te.max(rows // 4, 1)])
    checked(func, sch, noise((13, 3), "int32"))
    exec(str(sch.trace), {"sch": again, "te": te})
    assert repr(again.mod) == repr(sch.mod)


def test_a_condition_is_tested_outside_the_loops_that_it_does_not_use():
    sch = tir.Schedule(blur())
    rows, _ = sch.get_loops("blur")
    sch.compute_at("double", sch.split(rows, [None, 3])[1])
    (test,) = (stmt for stmt in walk_statements(lowered(sch).body) if isinstance(stmt, If))
    assert sum(isinstance(stmt, For) for stmt in walk_statements(test)) == 3


def test_handles_survive_rewrites_and_a_copy_is_independent():
    sch = tir.Schedule(func := blur())
    block, (rows, columns) = sch.get_sblock("blur"), sch.get_loops("blur")
    sch.compute_at("double", rows)
    other = sch.copy()
    other.split(columns, [None, 4])
    sch.vectorize(columns)
    assert (sch.get(columns).kind, extents(sch, block), extents(other, block)) == ("vectorized", [8, 6], [8, 2, 4])
    assert (sch.get_producers(block), sch.get_consumers("double")) == ([sch.get_block("double")], [block])
    assert "split" not in str(sch.trace)
    checked(func, tir.Schedule(other.mod))


def test_get_shows_the_box_that_one_point_reads():
    view = tir.Schedule(blur()).get("blur")
    (read,), (write,) = view.reads, view.writes
    assert (read.buffer.name, [int(each.extent) for each in read.region]) == ("double", [3, 1])
    assert read.region[0].min is write.region[0].min


def test_inlining_either_way_leaves_one_block():
    x = te.placeholder((4, 1, 5), "int32", "x")
    first = te.compute(x.shape, lambda i, u, j: x[i, u, j] + j, "first")
    func = te.create_prim_func([x, te.compute((5, 4), lambda j, i: first[i, 0, j] * first[i, 0, j] - i, "second")])
    forward, backward = tir.Schedule(func), tir.Schedule(func)
    forward.compute_inline("first")
    backward.split(backward.get_loops("first")[2], [None, 2])
    backward.reverse_compute_inline("second")
    assert (names(forward), names(backward), extents(backward, "first")) == (["second"], ["first"], [4, 1, 3, 2])
    for sch in (forward, backward):
        assert sch.mod["main"].buffers == ()
        checked(func, sch)


def test_inlining_keeps_two_reductions_over_one_axis_apart():
    x, k = te.placeholder((6,), "int32", "x"), te.reduce_axis((0, 3), "k")
    inner = te.compute((4,), lambda i: te.sum(x[i + k] * (k + 1), axis=k) + 1, "inner")
    func = te.create_prim_func([x, te.compute((2,), lambda i: te.sum(inner[i + k], axis=k) + 1, "outer")])
    sch = tir.Schedule(func)
    sch.compute_inline("inner")
    checked(func, sch)


@pytest.mark.parametrize(("keep", "expected"), [(False, [8, 6, 3]), (True, [8, 6, 3, 1])])
def test_unit_loops_stay_only_on_request(keep, expected):
    sch = tir.Schedule(func := blur())
    sch.compute_at("double", sch.get_loops("blur")[1], preserve_unit_loops=keep)
    assert (extents(sch, "double"), shape_of(sch, "double")) == (expected, [3, 1])
    checked(func, sch)


def test_a_producer_is_placed_again_when_its_consumer_moves():
    x = te.placeholder((1, 1, 7, 3), "float32", "x")
    producer = te.compute(x.shape, lambda *i: x[i] * 2, "producer")
    sch = tir.Schedule(func := te.create_prim_func([x, topi.nn.upsampling(producer, 2, 2, method="bilinear")]))
    sch.compute_at("producer", sch.get_loops("resize_w")[2])
    sch.rolling_buffer("producer", 0)
    rows = sch.get_loops("resize")[2]
    sch.compute_at("resize_w", rows)
    assert sch.get_loops("producer")[2] == rows
    assert checked(func, sch).stores["producer"] == 7 * 3


@pytest.mark.slow
@pytest.mark.parametrize("split_first", [False, True])
def test_aligned_rows_roll_in_whole_groups_under_a_parallel_fused_loop(split_first):
    x = te.placeholder((2, te.var("rows"), 5, 3), "uint8", "x")
    resized = resize_tensor(x, (te.var("out_rows"), 4), "bicubic", like="pillow-12.1", layout="NHWC")
    sch = tir.Schedule(func := te.create_prim_func([x, resized]))
    rows = sch.fuse(*sch.get_loops("resize")[:2])
    sch.parallel(rows)
    sch.compute_at("resize_w", rows, preserve_unit_loops=True, align={1: 4})
    if not split_first:
        sch.rolling_buffer("resize_w", 0)
    *_, y, column, channel = sch.get_loops("resize_w")
    member = sch.split(y, [None, 4])[1]
    vectors, lanes = sch.split(sch.fuse(column, channel), [None, 8])
    sch.reorder(vectors, lanes, member)
    sch.unroll(member)
    sch.vectorize(lanes)
    if split_first:
        sch.rolling_buffer("resize_w", 0)
    data = noise((2, 14, 5, 3), "uint8")
    assert checked(func, sch, data, threads=1, out_rows=5).stores["resize_w"] == 2 * 14 * 4 * 3
    assert_same(aq.build(sch)(data, out_rows=9), checked(func, sch, data, out_rows=9).outputs[0])


def test_a_ring_also_rolls_backwards():
    x = te.placeholder((9, 2), "int32", "x")
    double = te.compute(x.shape, lambda y, i: x[y, i] * 2, "double")
    func = te.create_prim_func([x, te.compute((7, 2), lambda y, i: double[8 - y, i] - double[6 - y, i], "flipped")])
    sch = tir.Schedule(func)
    sch.compute_at("double", sch.get_loops("flipped")[0])
    sch.rolling_buffer("double", 0)
    assert (checked(func, sch).stores["double"], shape_of(sch, "double")) == (9 * 2, [4, 2])


def test_a_ring_lies_along_the_axis_that_moves_most_often():
    sch = tir.Schedule(func := blur())
    rows, columns = sch.get_loops("blur")
    strips, inner = sch.split(columns, [None, 3])
    sch.reorder(strips, rows, inner)
    sch.compute_at("double", sch.fuse(strips, rows))
    sch.rolling_buffer("double", 0)
    assert (checked(func, sch).stores["double"], shape_of(sch, "double")) == (10 * 6, [4, 3])


def test_a_producer_inside_a_rolling_block_is_skipped_with_it_and_may_be_transposed():
    sch = tir.Schedule(func := blur((11, 3)))
    sch.compute_at("double", sch.get_loops("blur")[0], align={0: 4})
    sch.rolling_buffer("double", 0)
    groups, _ = sch.split(sch.get_loops("double")[1], [None, 4])
    cache = sch.cache_read("double", 0, "local")
    sch.compute_at(cache, groups)
    for block in (cache, "double"):
        sch.transform_layout(block, ("write", 0), lambda y, i: (y // 4, i, y % 4))
    assert (shape_of(sch, "x_local"), shape_of(sch, "double")) == ([1, 3, 4], [2, 3, 4])
    assert checked(func, sch).stores["x_local"] == 11 * 3


def test_a_region_that_is_looked_up_is_exact_and_never_read_past_its_table():
    x, rows = te.placeholder((9, 2), "int32", "x"), te.placeholder((5,), "int32", "rows")
    double = te.compute(x.shape, lambda y, i: x[y, i] * 2, "double")
    picked = te.compute((7, 2), lambda y, i: te.if_then_else(y < 5, double[rows[y] % 9, i], 0), "picked")
    sch = tir.Schedule(func := te.create_prim_func([x, rows, picked]))
    sch.compute_at("double", sch.get_loops("picked")[0])
    assert shape_of(sch, "double") == [1, 2]
    checked(func, sch)


def test_a_loose_region_is_right_but_warns_and_explain_says_why():
    x, flow = te.placeholder((20, 3), "int32", "x"), te.placeholder((20, 3), "int32", "flow")
    double = te.compute(x.shape, lambda y, i: x[y, i] * 2, "double")

    def warped(reach):
        out = te.compute(x.shape, lambda y, i: double[te.max(te.min(y + reach(flow[y, i]), 19), 0), i], "warped")
        sch = tir.Schedule(func := te.create_prim_func([x, flow, out]))
        sch.compute_at("double", sch.get_loops("warped")[0])
        checked(func, sch)
        return aq.explain(sch).stages["double"]

    with pytest.warns(tir.LooseRegionWarning, match="'double' along all of axis 0"):
        loose = warped(lambda step: step)
    assert (loose.recompute, "loose along axis 0" in loose.notes[0]) == (20, True)
    assert warped(lambda step: te.max(te.min(step, 1), -1)).buffer_shape == (3, 3)


def test_a_consumer_that_follows_tiles_keeps_only_a_tile_of_its_producer():
    x = te.placeholder((1, 2, 7, 5), "int8", "x")
    producer = te.compute(x.shape, lambda *i: x[i] + x[i], "producer")
    sch = tir.Schedule(func := te.create_prim_func([x, topi.nn.upsampling(producer, 3, 2)]))
    n, c, h, _ = sch.get_loops("producer")
    tiles = sch.fuse(n, c, sch.split(h, [None, 2])[0])
    sch.reverse_compute_at("resize", tiles)
    sch.parallel(tiles)
    assert (checked(func, sch).stores["resize"], shape_of(sch, "producer")) == (2 * 21 * 10, [1, 1, 2, 5])


def test_stages_may_follow_one_by_one_and_only_what_a_window_reads_is_kept():
    x = te.placeholder((1, 2, 5, 3), "float32", "x")
    producer = te.compute(x.shape, lambda *i: x[i] + 1, "producer")
    sch = tir.Schedule(func := te.create_prim_func([x, topi.nn.upsampling(producer, 2, 2, method="bicubic")]))
    _, channels, rows, _ = sch.get_loops("producer")
    sch.reverse_compute_at("resize_w", rows)
    sch.reverse_compute_at("resize", rows)
    sch.parallel(channels)
    assert (shape_of(sch, "producer"), shape_of(sch, "resize_w")) == ([1, 1, 1, 3], [1, 1, 5, 6])
    checked(func, sch)


def test_a_tiled_matmul_accumulates_in_a_cache():
    sch = tir.Schedule(func := matmul())
    block = sch.get_block("c")
    copy = sch.cache_write(block, 0, "local")
    i, j, k = sch.get_loops(block)
    j_outer, j_inner = sch.split(j, [None, 4])
    sch.reorder(i, j_outer, k, j_inner)
    sch.reverse_compute_at(copy, j_outer)
    sch.vectorize(j_inner)
    sch.parallel(i)
    assert shape_of(sch, "c_local") == [1, 4]
    init = sch.decompose_reduction(block, k)
    assert names(sch) == ["c_init", "c_update", "c_local"]
    assert (extents(sch, init), extents(sch, block), shape_of(sch, "c_local")) == ([5, 2, 4], [5, 2, 7, 4], [1, 4])
    inputs = noise((5, 7)), noise((7, 6), seed=1)
    assert_same(aq.build(sch)(*inputs), checked(func, sch, *inputs).outputs[0])


def test_a_folded_reduction_stores_each_total_once():
    sch = tir.Schedule(func := matmul())
    _, j, k = sch.get_loops("c")
    sch.reorder(*sch.split(k, [None, 3]), j)
    sch.fold_reduction("c")
    assert (extents(sch, "c"), checked(func, sch).stores["c"]) == ([5, 6], 5 * 6)


def test_the_steps_of_an_integer_sum_may_be_reordered():
    sch = tir.Schedule(func := matmul("int16"))
    outer, inner = sch.split(sch.get_loops("c")[2], [None, 3])
    sch.reorder(inner, outer)
    checked(func, sch)


def test_the_layout_of_a_parameter_changes_the_signature():
    sch = tir.Schedule(func := blur())
    sch.transform_layout("double", "x", lambda y, i: (y // 4, i, y % 4))
    sch.transform_layout("blur", ("write", 0), lambda y, i: (i, y))
    sch.transform_layout("blur", ("write", 0), lambda i, y: i * 8 + y)
    assert [int(length) for length in sch.get("double").reads[0].buffer.shape] == [3, 6, 4]
    x = noise((12, 6), "int32")
    packed = np.ascontiguousarray(x.reshape(3, 4, 6).transpose(0, 2, 1))
    assert_same(aq.build(sch)(packed), interpret(func, x[:10]).T.ravel())


def test_the_layout_of_a_constant_moves_its_data():
    x, table = te.placeholder((3, 5), "int32", "x"), te.tensor.constant(noise((3, 5), "int32", seed=1))
    sch = tir.Schedule(func := te.create_prim_func([x, te.compute((3, 5), lambda i, j: x[i, j] + table[i, j], "y")]))
    sch.transform_layout("y", ("read", 1), lambda i, j: (j // 2, i, j % 2))
    checked(func, sch)
