"""Each pass fires on a small program, keeps its values, and does to it what its docstring shows."""

import inspect
import re

import pytest
from support.passes import check_every_step, steps_of
from support.tensors import noise

from aliquot import te, tir
from aliquot.ir.listing import listing
from aliquot.ir.sizes import concrete_shape
from aliquot.lower.pipeline import PASSES
from aliquot.schedule.auto.loops import AutoSchedule

TARGET = "x86-64-v3"


def vectorized(tensors, lanes=8):
    """The last axis of the last tensor is cut into vectors."""
    sch = tir.Schedule(te.create_prim_func(tensors))
    loop = sch.get_loops(tensors[-1].name)[-1]
    sch.vectorize(loop if tensors[-1].shape[-1] == lanes else sch.split(loop, [None, lanes])[1])
    return sch


def fold_constants():
    x, ramp = te.placeholder([4], "int32", "x"), te.compute([4], lambda i: i * i, "ramp")
    return tir.Schedule(te.create_prim_func([x, te.compute([4], lambda i: x[i] + ramp[i], "y")]))


def lower_blocks():
    x = te.placeholder([9], "int32", "x")
    a = te.compute([9], lambda i: x[i] * 2, "a")
    sch = tir.Schedule(te.create_prim_func([x, te.compute([8], lambda i: a[i] + a[i + 1], "y")]))
    sch.compute_at("a", sch.get_loops("y")[0])
    return sch


def simplify():
    x = te.placeholder([4], "int32", "x")
    sch = tir.Schedule(te.create_prim_func([x, te.compute([8], lambda i: x[i // 2], "y")]))
    sch.split(sch.get_loops("y")[0], [4, 2])
    return sch


def expand_floats():
    x = te.placeholder([4], "float16", "x")
    return tir.Schedule(te.create_prim_func([x, te.compute([4], lambda i: x[i] * x[i], "y")]))


def multiply_by_reciprocals():
    x = te.placeholder([4], "uint8", "x")
    return tir.Schedule(te.create_prim_func([x, te.compute([4], lambda i: x[i].astype("float32") / 255, "y")]))


def fuse_multiply_adds():
    x, k = te.placeholder([4, 9], "float32", "x"), te.reduce_axis((0, 9), "k")
    y = te.compute([4], lambda i: te.sum(x[i, k] * x[i, k], axis=k), "y")
    return tir.Schedule(te.create_prim_func([x, y]), fast_math=True)


def along_the_row(tensors):
    """The last axis is one long vectorized loop, as the automatic scheduler leaves it."""
    sch = AutoSchedule(te.create_prim_func(tensors))
    sch.vectorize_by(sch.get_loops("y")[-1], 8)
    return sch


def peel_borders():
    x = te.placeholder([40], "int32", "x")
    return along_the_row([x, te.compute([40], lambda i: x[te.max(i - 2, 0)], "y")])


def strip_mine():
    x = te.placeholder([20], "int32", "x")
    return along_the_row([x, te.compute([20], lambda i: x[i] + 1, "y")])


def narrow_integers():
    x = te.placeholder([16], "uint8", "x")
    return vectorized([x, te.compute([16], lambda i: x[i].astype("int32") * 3 + 1, "y")], 16)


def split_selects():
    x = te.placeholder([29], "int32", "x")
    return vectorized([x, te.compute([32], lambda i: te.if_then_else(i >= 3, x[i - 3], 0), "y")])


def guard_loads():
    x = te.placeholder([5], "int32", "x")
    return tir.Schedule(te.create_prim_func([x, te.compute([8], lambda i: te.if_then_else(i < 5, x[i], 0), "y")]))


def form_vectors():
    x = te.placeholder([2, 6], "int32", "x")
    sch = tir.Schedule(te.create_prim_func([x, te.compute([2, 6], lambda r, i: x[r, i] + 1, "y")]))
    rows, columns = sch.get_loops("y")
    sch.reorder(columns, rows)
    sch.unroll(rows)
    sch.vectorize(columns)
    return sch


def form_saturating_casts():
    x = te.placeholder([8], "int32", "x")
    return vectorized([x, te.compute([8], lambda i: te.max(te.min(x[i], 255), 0).astype("uint8"), "y")])


def form_dot_products():
    x, w, k = te.placeholder([4, 8], "int16", "x"), te.placeholder([4], "int16", "w"), te.reduce_axis((0, 4), "k")
    y = te.compute([8], lambda i: te.sum(x[k, i].astype("int32") * w[k].astype("int32"), axis=k), "y")
    sch = tir.Schedule(te.create_prim_func([x, w, y]))
    sch.fold_reduction("y")
    sch.vectorize(*sch.get_loops("y"))
    return sch


def select_loads():
    x = te.placeholder([8], "float32", "x")
    return vectorized([x, te.compute([8], lambda i: x[i] + x[i // 2], "y")])


def tabulate_columns():
    x, m = te.placeholder([3, 20, 8], "float32", "x"), te.var("m")
    return vectorized([x, te.compute([3, m, 8], lambda r, j, c: x[r, j * 20 // m, c], "y")])


def insert_prefetches():
    x, k = te.placeholder([20, 8], "float32", "x"), te.reduce_axis((0, 20), "k")
    sch = tir.Schedule(te.create_prim_func([x, te.compute([8], lambda i: te.sum(x[k, i], axis=k), "y")]))
    sch.fold_reduction("y")
    sch.vectorize(*sch.get_loops("y"))
    return sch


def add_fast_paths():
    x, w = te.placeholder([2, 16], "float32", "x"), te.placeholder([2], "float32", "w")
    return vectorized([x, w, te.compute([2, 16], lambda r, i: te.if_then_else(w[r] != 0, x[r, i] * w[r], 0), "y")])


unswitch_loops = add_fast_paths


def vectorize_plain_loops():
    x = te.placeholder([40], "int32", "x")
    return tir.Schedule(te.create_prim_func([x, te.compute([40], lambda i: x[i] + 1, "y")]))


def decompose_reductions(totals=8):
    x, k = te.placeholder([5, totals], "float32", "x"), te.reduce_axis((0, 5), "k")
    sch = tir.Schedule(te.create_prim_func([x, te.compute([totals], lambda i: te.sum(x[k, i], axis=k), "y")]))
    sch.reorder(*reversed(sch.get_loops("y")))
    return sch


def jam_updates():
    return decompose_reductions(totals=40)


def keep_totals_in_registers():
    sch = decompose_reductions()
    sch.vectorize(sch.get_loops("y")[-1])
    return sch


def compute_places_ahead():
    x, p, q = (
        te.placeholder(shape, dtype, name)
        for name, shape, dtype in [("x", [8, 8], "float32"), ("p", [8], "int32"), ("q", [8], "int32")]
    )
    y = te.compute([8], lambda i: x[te.min(te.max(p[i], 0), 7), q[i] % 8], "y")
    return vectorized([x, p, q, y])


add_inside_paths = compute_places_ahead


def shown(docstring, heading):
    """The lines of the docstring's example under `heading`, but for those that it leaves out."""
    example = re.search(rf"^{heading}:\n\n?((?:    .*\n?)+)", docstring, re.MULTILINE)
    return [line.strip() for line in example[1].splitlines() if line.strip() != "..."]


def has_in_order(func, wanted):
    lines = (line.strip() for line in listing(func).splitlines())
    return all(line in lines for line in wanted)


@pytest.mark.parametrize("run_pass", PASSES, ids=lambda each: each.__name__)
def test_a_pass_does_what_its_docstring_shows(run_pass):
    sch = globals()[run_pass.__name__]()
    func = sch.mod["main"]
    inputs = [noise(concrete_shape(param, {}), param.dtype.numpy) for param in func.params[:-1]]
    # Under fast_math a pass may change the last bits.
    steps = (steps_of if func.fast_math else check_every_step)(
        sch, TARGET, *inputs, **{var.name: 7 for var in func.scalars}
    )
    names = list(steps)
    before, after = steps[names[names.index(run_pass.__name__) - 1]], steps[run_pass.__name__]
    print(listing(before), listing(after), sep="\n")
    docstring = inspect.getdoc(inspect.getmodule(run_pass))
    assert has_in_order(before, shown(docstring, "Before"))
    assert has_in_order(after, shown(docstring, "After"))
    assert not has_in_order(before, shown(docstring, "After"))
