"""Runs a function whose blocks are lowered, in the least convenient order that its loops allow.

The iterations of a parallel loop are shuffled and dealt to threads that have their own private buffers, and lanes run
backwards. An access outside a buffer, or two iterations of a parallel loop that store one shared element, is an error.
"""

import random
from collections import Counter

import numpy as np

from aliquot.ir.sizes import concrete_shape, solve_sizes
from aliquot.ir.stepping import StrictEvaluator, position_in
from aliquot.ir.stmt import For, If, Let, Seq, Store
from aliquot.ir.verify import verify
from aliquot.ir.visit import outputs_of
from aliquot.lower.loops.lower_blocks import lower_blocks
from aliquot.lower.loops.simplify import simplify
from aliquot.target import GENERIC_TARGETS


def lowered(sch):
    verify(sch.mod["main"], after="scheduling")
    func = lower_blocks(sch.mod["main"], GENERIC_TARGETS["x86-64"])
    verify(func, after="lower_blocks")
    return simplify(func, GENERIC_TARGETS["x86-64"])


class Run:
    """`outputs` are the results, and `stores` counts the elements stored in each buffer, by name."""

    def __init__(self, func, inputs, sizes=None, threads=3):
        written = outputs_of(func)
        shared = dict(zip([param for param in func.params if param not in written], inputs, strict=True))
        self.sizes = solve_sizes(func, {buffer: array.shape for buffer, array in shared.items()}, sizes or {})
        self.func, self.chance, self.stores = func, random.Random(0), Counter()
        shared |= self.allocate(each for each in (*written, *func.buffers) if each not in func.private)
        self.memories = [shared | self.allocate(func.private) for _ in range(threads)]
        self.iteration, self.owners = None, {}
        self.step(func.body, self.sizes, self.memories[0])
        self.outputs = [shared[buffer] for buffer in written]

    def allocate(self, buffers):
        return {
            each: np.full(concrete_shape(each, self.sizes), 0 if each in self.func.zeroed else 111, each.dtype.numpy)
            for each in buffers
        }

    def step(self, stmt, variables, memory):
        def values_of(*exprs):
            return StrictEvaluator.run(exprs, variables, memory)

        match stmt:
            case Seq(body):
                for each in body:
                    self.step(each, variables, memory)
            case For(var, extent, body, "parallel") if len(self.memories) > 1:
                count, self.owners = max(int(values_of(extent)[0]), 0), {}
                runs = [range(start, min(start + 3, count)) for start in range(0, count, 3)]
                for run in self.chance.sample(runs, len(runs)):
                    own = self.chance.choice(self.memories)
                    for iteration in run if self.chance.random() < 0.7 else reversed(run):
                        self.iteration = iteration
                        self.step(body, {**variables, var: iteration}, own)
                self.iteration = None
            case For(var, extent, body, kind):
                for position in range(int(values_of(extent)[0]))[:: -1 if kind == "vectorized" else 1]:
                    self.step(body, {**variables, var: position}, memory)
            case If(condition, body, None):
                if values_of(condition)[0]:
                    self.step(body, variables, memory)
            case Let(var, value, body):
                self.step(body, {**variables, var: values_of(value)[0]}, memory)
            case Store(targets, values):
                positions = [position_in(memory[each.buffer], values_of(*each.indices), each) for each in targets]
                for target, position, result in zip(targets, positions, values_of(*values), strict=True):
                    memory[target.buffer][position] = result
                    self.stores[target.buffer.name] += 1
                    if self.iteration is not None and target.buffer not in self.func.private:
                        owner = self.owners.setdefault((target.buffer, *map(int, position)), self.iteration)
                        assert owner == self.iteration, f"two threads store {target}"
            case _:
                raise AssertionError(f"lower_blocks made {stmt}")
