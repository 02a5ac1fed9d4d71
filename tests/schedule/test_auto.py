"""The automatic scheduler: what it fuses, how much memory it needs, and that it changes no value."""

import numpy as np
import pytest
from support import filters
from support.machines import TARGETS, check, check_kernel
from support.tensors import noise

import aliquot as aq
from aliquot import te, topi
from aliquot.codegen.llvm_targets import resolve_target
from aliquot.frontend.resize.tensors import resize_tensor
from aliquot.schedule.auto import auto_schedule
from aliquot.schedule.auto.loops import AutoSchedule


def bilinear(x, size):
    return topi.image.resize2d(x, [0] * 4, size)


def data_stages(report):
    return {name: stage for name, stage in report.stages.items() if not name.startswith("weights")}


def test_a_nearest_resize_is_inlined_into_its_consumer():
    x, y = te.placeholder([1, 8, 16, 16], name="x"), te.placeholder([1, 8, 32, 32], name="y")
    report = aq.explain(te.create_prim_func([x, y, topi.add(topi.nn.upsampling(x, 2, 2), y)]))
    assert report.scratch_bytes == 0


def test_a_chain_of_resizes_keeps_only_rows_and_computes_each_once():
    x = te.placeholder([1, 3, 256, 256], name="x")
    activated = te.compute(x.shape, lambda *i: te.sigmoid(x[i]), "activated")
    func = te.create_prim_func([x, topi.nn.relu(bilinear(bilinear(activated, (384, 384)), (512, 500)))])
    report = aq.explain(func)
    assert report.scratch_bytes < 64 * 500 * 4
    assert all(stage.recompute <= 1 for stage in data_stages(report).values())
    check(func, "native", noise(x.shape))


def test_an_argmax_over_channels_stores_no_resized_plane():
    x = te.placeholder([1, 21, 33, 33], name="x")
    func = te.create_prim_func([x, topi.argmax(bilinear(x, (257, 257)), axis=1)])
    assert aq.explain(func).scratch_bytes <= 21 * 8 * 272 * 4 + 64
    check(func, "native", noise(x.shape))


def test_padding_is_a_fill_and_the_inside_a_plain_load():
    lowered = aq.build(filters.padded("uint8")).get_source("tir", np.zeros((4, 200), np.uint8))
    values = [line.split(") = ")[1] for line in lowered.splitlines() if line.lstrip().startswith("run(y[")]
    assert "7u8" in values
    assert any(value.startswith("run(x[y_1 - 1, ") and "select" not in value for value in values)


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("dtype", "channels", "method", "like"),
    [
        ("float32", (3,), "bilinear", None),
        ("float32", (), "bicubic", "pillow"),
        ("uint8", (4,), "area", None),
        ("uint8", (3,), "nearest", None),
        ("uint8", (), "nearest", None),
        ("uint16", (3,), "bilinear", "opencv"),
    ],
)
def test_long_steps_along_the_rows(dtype, channels, method, like, target):
    x = te.placeholder([te.var("h"), te.var("w"), *channels], dtype, "x")
    func = te.create_prim_func([x, resize_tensor(x, (te.var("oh"), te.var("ow")), method, like=like)])
    kernel = aq.build(func, target)
    for h, w, oh, ow in [(50, 190, 37, 21), (33, 75, 16, 9), (40, 703, 9, 35)]:
        image = noise((h, w, *channels), dtype)
        check_kernel(kernel, func, image, oh=oh, ow=ow)


@pytest.mark.parametrize(
    ("dtype", "method", "like", "has_strip"),
    [
        ("float32", "bicubic", "pillow", True),
        ("uint8", "bilinear", "pillow", True),
        ("uint8", "nearest", None, False),
        ("uint16", "bilinear", "opencv", False),
    ],
)
def test_only_a_filter_that_reads_all_of_its_long_steps_takes_a_strip(dtype, method, like, has_strip):
    x = te.placeholder([te.var("h"), te.var("w"), 3], dtype, "x")
    func = te.create_prim_func([x, resize_tensor(x, (te.var("oh"), te.var("ow")), method, like=like)])
    report = aq.explain(func, "x86-64-v3", h=400, w=2000, oh=300, ow=100)
    assert ("x_strip" in report.stages) == has_strip


def test_the_trace_replays_the_schedule():
    x = te.placeholder([1, 3, 40, 40], name="x")
    func = te.create_prim_func([x, topi.argmax(bilinear(x, (90, 90)), axis=1)])
    reshaped, automatic = auto_schedule(func, resolve_target())
    replayed = AutoSchedule(reshaped)
    exec(str(automatic.trace), {"sch": replayed})
    assert str(replayed.mod["main"]) == str(automatic.mod["main"])
