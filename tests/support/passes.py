"""Looking between the passes: each one's result is verified, and interpreted."""

import math

import numpy as np
from support.tensors import assert_all_same

from aliquot.codegen.llvm_targets import resolve_target
from aliquot.compiler.driver import Compilation
from aliquot.compiler.guards import Guards
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Reduce
from aliquot.ir.interpreter import interpret
from aliquot.ir.printer import format_function
from aliquot.ir.sizes import solve_sizes
from aliquot.ir.visit import blocks_in, outputs_of, walk
from aliquot.runtime.kernel import function_of


def steps_of(source, target, *inputs, **sizes):
    """The verified function after each step, by that step's name, for the call with these arguments."""
    func, steps = function_of(source), {}
    read = [param for param in func.params if param not in outputs_of(func)]
    values = solve_sizes(func, {param: np.shape(array) for param, array in zip(read, inputs, strict=True)}, sizes)
    Compilation(func, resolve_target(target), observe=steps.__setitem__).lower(Guards(values).holds)
    return steps


def first_wrong_step(steps, expected, *inputs, **sizes):
    """The first step after which the interpreter does not give `expected`, with what is wrong. None if all do."""
    before = None
    for name, func in steps.items():
        if (text := format_function(func)) != before:
            before = text
            try:
                assert_all_same(interpret(func, *inputs, **sizes), expected)
            except (AssertionError, IndexError) as fault:
                return f"{name} changes a value: {fault}"
    return None


def work_of(func, **sizes):
    """About how many operations on elements an unscheduled function takes, and so how long it is to step through."""
    values = {var: sizes[var.name] for var in func.scalars}

    def count(extents):
        return math.prod(int(evaluate(n, values)) if n.is_static else 8 for n in extents)

    total = 0
    for block in blocks_in(func.body):
        nodes = walk(*block.values)
        steps = max((count(node.extents) for node in nodes if isinstance(node, Reduce)), default=1)
        total += count(axis.extent for axis in block.axes) * steps * len(nodes)
    return total


def check_every_step(source, target, *inputs, **sizes):
    """Gives the steps. The target need not be one that this CPU can run."""
    steps = steps_of(source, target, *inputs, **sizes)
    fault = first_wrong_step(steps, interpret(steps["input"], *inputs, **sizes), *inputs, **sizes)
    assert fault is None, fault
    return steps
