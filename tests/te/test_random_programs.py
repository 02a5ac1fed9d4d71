"""Generated code equals the interpreter on programs that nobody tuned it for, and stays inside its arrays."""

import pytest
from support.fences import fenced
from support.random_programs import RandomNetwork, RandomProgram
from support.suites import quick_first
from support.tensors import compiled, interpreted

import aliquot as aq
from aliquot import te
from aliquot.codegen.llvm_targets import resolve_target
from aliquot.errors import BoundsError
from aliquot.ir.verify import verify
from aliquot.lower.pipeline import PASSES
from aliquot.schedule.auto import auto_schedule


@pytest.mark.parametrize("seed", quick_first(4, range(20, 36)))
def test_a_random_program(seed):
    program = RandomProgram(seed)
    func = te.create_prim_func(program.tensors)
    sizes = {var.name: program.sizes[var.name] for var in func.scalars}
    inputs = [fenced(array, "start" if seed % 2 else "end") for array in program.inputs]
    try:
        interpreted(program.tensors, *inputs, **sizes)
    except BoundsError:
        with pytest.raises(BoundsError):
            aq.build(func)(*inputs, **sizes)
    else:
        compiled(program.tensors, *inputs, **sizes)


@pytest.mark.parametrize("seed", quick_first(2, range(8)))
def test_a_random_network(seed):
    network = RandomNetwork(seed)
    compiled(network.tensors, *(fenced(array, "end") for array in network.inputs))


@pytest.mark.parametrize("seed", quick_first(2, range(8)))
@pytest.mark.parametrize("kind", [RandomProgram, RandomNetwork])
def test_every_pass_leaves_a_valid_function(kind, seed):
    target = resolve_target("x86-64-v4" if seed % 2 else "x86-64-v3")
    func = auto_schedule(te.create_prim_func(kind(seed).tensors), target).schedule.mod["main"]
    verify(func, after="auto_schedule")
    for run_pass in PASSES:
        func = run_pass(func, target)
        verify(func, after=run_pass.__name__)
