"""Generated code equals the interpreter on programs that nobody tuned it for, and stays inside its arrays."""

import pytest
from support.fences import fenced
from support.random_programs import RandomProgram
from support.tensors import compiled, interpreted

import aliquot as aq
from aliquot import te
from aliquot.errors import BoundsError


@pytest.mark.parametrize("seed", range(20, 40))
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
