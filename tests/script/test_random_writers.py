"""Random blocks that write and read parts of the same buffers, in shared loops, compute what their loops say."""

import random
from collections import Counter

import pytest
from support.scripts import run_as_written
from support.suites import quick_first
from support.tensors import assert_all_same, noise
from support.threads_in_turn import Run, lowered

from aliquot import AliquotError, tir
from aliquot.script import from_source

HEADER = """@T.prim_func
def f(x: T.Buffer((4, 4), "int32"), y: T.Buffer((4, 4), "int32")):
    t = T.alloc_buffer((4, 4), "int32")"""


def block(chance, name, target, sources, loops):
    """`loops` are the variables around it. It has loops of its own for the others, and may leave out a part."""
    lines, bindings = [], {}
    for var in "ijk":
        if var == "k" and chance.random() < 0.7:
            continue
        if var not in loops:
            start, stop = chance.choice([(0, 4)] * (8 if target in sources else 1000) + [(0, 2), (2, 4), (1, 3)])
            lines.append(f"{' ' * len(lines)}for {var} in range({start}, {stop}):")
        bindings[var] = chance.choice([var] * 60 + [f"3 - {var}"])
    place = chance.choice(["vi, vj"] * 6 + ["vj, vi"])
    read = f"{chance.choice(['x', *sources])}[{chance.choice([place] * 6 + ['vj, vi', '0, vj', 'vi, 3 - vj'])}]"
    body = [f"v{var} = T.axis.{'R' if var == 'k' else 'S'}(4, {value})" for var, value in bindings.items()]
    if "k" in bindings:
        body += [f"with T.init(): {target}[{place}] = {read}"] * (target not in sources or chance.random() < 0.5)
        body.append(f"{target}[{place}] = {target}[{place}] * 3 + x[vk, vj]")
    else:
        body.append(f"{target}[{place}] = {read} * 5 + vi + {name}")
    indent = " " * len(lines)
    return [*lines, f'{indent}with T.sblock("b{name}"):', *(f"{indent} {each}" for each in body)]


def script(seed):
    chance, lines, written = random.Random(seed), [HEADER], []
    for nest in range(chance.randint(1, 3)):
        loops = chance.sample(chance.choice(["ij", "ij", "ijk"]), chance.choice([0, 0, 1, 1, 2]))
        lines += [f"    {' ' * depth}for {var} in range(4):" for depth, var in enumerate(loops)]
        for number in range(chance.randint(1, 3)):
            target = chance.choice("ty") if written else "y"
            lines += [
                f"    {' ' * len(loops)}{each}" for each in block(chance, nest * 3 + number, target, written, loops)
            ]
            written.append(target)
            loops = loops[: chance.randint(min(len(loops), 1), len(loops))]
    return "\n".join(lines)


@pytest.mark.parametrize("first", quick_first(1, range(0, 1500, 150)))
def test_a_script_with_several_writers_is_refused_or_right(first):
    outcomes, x = Counter(), noise((4, 4), "int32")
    for text in map(script, range(first, first + 150)):
        try:
            func = from_source(text)
        except AliquotError as error:
            assert "^" in str(error), text
            outcomes["refused"] += 1
            continue
        try:
            assert_all_same(Run(lowered(tir.Schedule(func)), [x]).outputs, run_as_written(text, [x]))
        except Exception as error:
            error.add_note(text)
            raise
        outcomes["several" if text.count("sblock") > 2 else "few"] += 1
    assert outcomes["refused"] > 10 and outcomes["several"] > 10, outcomes
