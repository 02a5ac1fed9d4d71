import dataclasses
import platform

import pytest
from numpy.testing import assert_array_equal
from support.machines import skipped_unless_runnable
from support.programs import upsample_add, upsample_add_case
from support.suites import quick_first

import aliquot as aq
from aliquot.codegen import llvm_targets
from aliquot.codegen.llvm_targets import host_target, resolve_target, why_not_runnable
from aliquot.target import BASELINES, GENERIC_TARGETS

SHAPE = (2, 3, 40)
X, Y, RIGHT = upsample_add_case(SHAPE)


@pytest.mark.parametrize("name", GENERIC_TARGETS)
def test_each_target_uses_its_registers(name):
    register = {"x86-64-v3": "%ymm", "x86-64-v4": "%zmm", "aarch64": ".4s"}.get(name, "%xmm")
    assert register in aq.build(upsample_add(SHAPE), name).get_source("asm")


@pytest.mark.parametrize("name", [skipped_unless_runnable(name) for name in GENERIC_TARGETS])
def test_each_target_gives_the_same_result(name):
    assert_array_equal(aq.build(upsample_add(SHAPE), name)(X, Y), RIGHT)


@pytest.mark.parametrize("name", [name for name, target in GENERIC_TARGETS.items() if why_not_runnable(target)])
def test_a_call_that_this_cpu_cannot_run_is_refused(name):
    kernel = aq.build(upsample_add(SHAPE), name)
    with pytest.raises(aq.AliquotError, match=f"cannot run a kernel built for {name}: this CPU"):
        kernel(X, Y)


def test_a_missing_feature_is_named(monkeypatch):
    haswell = dataclasses.replace(GENERIC_TARGETS["x86-64-v3"], cpu="haswell")
    monkeypatch.setattr(llvm_targets, "host_target", lambda: haswell)
    monkeypatch.setenv("ALIQUOT_TARGET", "x86-64-v4")
    out = RIGHT * 0
    with pytest.raises(aq.AliquotError, match=r"for x86-64-v4: this CPU \(haswell\) lacks avx512bw, .*ALIQUOT_TARGET"):
        aq.build(upsample_add(SHAPE))(X, Y, out)
    assert not out.any()


def test_the_host_is_the_machine_that_python_reports():
    assert host_target().architecture == platform.machine().replace("arm64", "aarch64")
    assert why_not_runnable(BASELINES[host_target().architecture]) is None


@pytest.mark.parametrize(
    ("name", "architecture", "has", "lacks"),
    quick_first(
        1,
        [
            ("skylake-avx512", "x86_64", "avx512bw", "avx512vbmi"),
            ("znver2", "x86_64", "avx2", "avx512f"),
            ("neoverse-n1", "aarch64", "dotprod", "i8mm"),
        ],
    ),
)
def test_a_named_cpu_has_its_features(name, architecture, has, lacks):
    target = resolve_target(name)
    assert (target.architecture, target.has(has), target.has(lacks)) == (architecture, True, False)


@pytest.mark.parametrize("name", ["cuda", "pentium3", "", "llvm -mcpu=x", "-h", None, 3], ids=repr)
def test_an_unknown_target_is_refused(name):
    with pytest.raises(aq.AliquotError, match=f"target: got .*{name!r}, expected .*native, x86-64"):
        aq.build(upsample_add(SHAPE), name)


def test_the_environment_replaces_native_alone(monkeypatch):
    monkeypatch.setenv("ALIQUOT_TARGET", "x86-64-v3")
    assert resolve_target() is GENERIC_TARGETS["x86-64-v3"]
    assert resolve_target("aarch64") is GENERIC_TARGETS["aarch64"]
    monkeypatch.setenv("ALIQUOT_TARGET", "A CPU")
    with pytest.raises(aq.AliquotError, match="ALIQUOT_TARGET: got 'A CPU'"):
        resolve_target()
