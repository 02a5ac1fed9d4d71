"""Exported Arm objects give this CPU's bytes under qemu. `make test-cross` runs these, and `make test` does not."""

import re

import pytest
from support import filters
from support.c_programs import Toolchain, check_the_example, in_c, run
from support.random_programs import RandomNetwork
from support.spread import KERNELS
from support.strategies import STRATEGIES
from support.tensors import as_list, assert_same, noise

import aliquot as aq
from aliquot import te
from aliquot.codegen.exported import Interface

PREFIX = "aarch64-linux-gnu-"


def arm(target, emulated_cpu):
    """The emulated CPU has no more than it must, so an instruction that the target lacks would end the program."""
    return Toolchain(target, PREFIX, ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", emulated_cpu))


CPUS = {
    "neon": arm("aarch64", "cortex-a53"),
    "dotprod": arm("neoverse-n1", "neoverse-n1"),
    "i8mm": arm("neoverse-v1", "max"),
}
DOTS = {"sdot", "usdot"}
INSTRUCTIONS = {
    ("pillow bicubic", "neon"): {"tbl", "mla", "sqxtn", "sqxtun"},
    ("pillow bicubic", "dotprod"): {"tbl", "sdot", "sqxtun"},
    ("pillow bicubic", "i8mm"): {"tbl", "usdot", "sqxtun"},
    ("pillow thumbnail", "dotprod"): {"sdot"},
    ("pillow thumbnail", "i8mm"): {"usdot"},
    ("opencv bilinear", "neon"): {"tbl", "smull", "smull2", "addp"},
    ("exact bicubic", "neon"): {"tbl", "smull2", "addp", "smlal", "smlal2"},
    ("float lanczos", "neon"): {"tbl", "fmla"},
    ("nearest words", "neon"): {"tbl"},
}


def vector_instructions(folder):
    listing = run(f"{PREFIX}objdump", "--disassemble", "--no-show-raw-insn", folder / "kernel.o").decode()
    return set(re.findall(r":\s+(\w+)\s+v\d+\.", listing))


def check(program, func, inputs, **sizes):
    expected = as_list(aq.build(func)(*inputs, **sizes))
    actual = program.outputs(inputs, expected, [sizes[var.name] for var in Interface(func).scalars])
    for got, wanted in zip(actual, expected, strict=True):
        assert_same(got, wanted)


@pytest.mark.parametrize(("name", "cpu"), dict.fromkeys([*((name, "neon") for name in KERNELS), *INSTRUCTIONS]))
def test_a_spread_of_kernels(name, cpu, tmp_path):
    func, inputs = KERNELS[name]()
    check(in_c(func, tmp_path, CPUS[cpu]), func, inputs)
    found, expected = vector_instructions(tmp_path), INSTRUCTIONS.get((name, cpu), set())
    assert expected <= found and found & DOTS == expected & DOTS


@pytest.mark.parametrize(
    ("cpu", "axis", "weight_bits"),
    [("neon", 1, 22), ("neon", 1, 14), ("neon", 0, 14), ("dotprod", 0, 22), ("dotprod", 1, 7), ("i8mm", 1, 22)],
)
def test_a_users_filter_at_any_size(cpu, axis, weight_bits, tmp_path):
    func = filters.weighted(axis, weight_bits=weight_bits)
    program = in_c(func, tmp_path, CPUS[cpu])
    for h, n, m, taps in [(1, 1, 1, 1), (5, 7, 19, 2), (9, 33, 17, 5), (21, 130, 11, 13), (13, 90, 5, 3)]:
        check(program, func, [noise((h, n, 3), "uint8")], h=h, n=n, m=m, taps=taps)


@pytest.mark.parametrize("name", STRATEGIES)
def test_the_schedulers_strategies(name, tmp_path):
    func = STRATEGIES[name](45, 203)
    x = noise([int(length) for length in func.params[0].shape], func.params[0].dtype.numpy)
    check(in_c(func, tmp_path, CPUS["neon"]), func, [x])


@pytest.mark.parametrize("seed", range(6))
def test_a_random_network(seed, tmp_path):
    network = RandomNetwork(seed)
    func = te.create_prim_func(network.tensors)
    sizes = aq.build(func)._signature.bind(network.inputs, {}).values
    check(in_c(func, tmp_path, CPUS["neon"]), func, network.inputs, **{v.name: n for v, n in sizes.items()})


def test_the_example(tmp_path):
    check_the_example(tmp_path, CPUS["neon"], [(480, 640), (50, 33), (1200, 900)])
