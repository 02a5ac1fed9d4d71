"""The instructions that make kernels fast do come out, for resizes and for a user's own code alike."""

import re

import numpy as np
import pytest
from support import filters
from support.machines import ICE_LAKE

import aliquot as aq
from aliquot import te, topi
from aliquot.frontend.resize.tensors import resize_tensor

AVX2 = "x86-64-v3"


def instructions(func, target, *arguments, **sizes):
    return set(re.findall(r"^\s+([a-z]\w+)", aq.build(func, target).get_source("asm", *arguments, **sizes), re.M))


def resizing(method, like, target, dtype="uint8"):
    x = te.placeholder([96, 160, 3], dtype, "x")
    return instructions(te.create_prim_func([x, resize_tensor(x, (64, 128), method, like=like)]), target)


def gathers(found):
    return {name for name in found if "gather" in name or name.startswith("vpinsr")}


@pytest.mark.parametrize(("target", "shuffles"), [(ICE_LAKE, {"vpermb"}), (AVX2, {"vpshufb", "vpunpcklbw"})])
def test_doubling_is_a_constant_shuffle(target, shuffles):
    x = te.placeholder([1, 8, 128, 128], "int8", "x")
    found = instructions(te.create_prim_func([x, topi.nn.upsampling(x, 2, 2)]), target)
    assert found & shuffles and not gathers(found)


@pytest.mark.parametrize("target", [ICE_LAKE, AVX2])
def test_a_float_resize_permutes_windows(target):
    x = te.placeholder([1, 4, 100, 152], "float32", "x")
    y = topi.nn.upsampling(x, 2, 2, method="bilinear", align_corners=True)
    found = instructions(te.create_prim_func([x, y]), target)
    assert found & {"vpermps", "vpermd"} and not gathers(found)
    assert any(name.startswith("vfmadd") for name in found)


@pytest.mark.parametrize(
    ("method", "like", "target", "expected"),
    [
        ("bicubic", "pillow", ICE_LAKE, {"vpermb", "vpdpbusd", "vpackuswb"}),
        ("bicubic", "pillow", AVX2, {"vpunpcklbw", "vpmaddwd", "vpmaddubsw", "vpackuswb"}),
        ("bicubic", None, ICE_LAKE, {"vpdpwssd", "vpackssdw"}),
        ("bilinear", "opencv", ICE_LAKE, {"vpmaddwd", "vpmulhw"}),
        ("bilinear", "opencv", AVX2, {"vpshufb", "vpmaddwd", "vpmulhw"}),
    ],
)
def test_bytes_are_filtered_by_dot_products(method, like, target, expected):
    found = resizing(method, like, target)
    assert expected <= found and not gathers(found)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_users_filter_gets_the_same_instructions(axis):
    image = np.zeros((90, 160, 3), np.uint8)
    found = instructions(filters.weighted(axis), ICE_LAKE, image, m=64, taps=9)
    assert {"vpdpbusd", "prefetcht0", "vpunpcklbw"} <= found


@pytest.mark.slow
def test_an_instruction_that_the_target_lacks_is_not_used():
    assert not resizing("bicubic", "pillow", "x86-64-v4") & {"vpermb", "vpdpbusd"}
    assert not any(name.startswith("v") for name in resizing("bicubic", "pillow", "x86-64"))
