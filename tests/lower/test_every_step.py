"""Whole programs keep their values after every pass. That needs no CPU of the target's kind, so all are tried."""

from dataclasses import replace

import numpy as np
import pytest
from support import filters
from support.machines import ICE_LAKE
from support.passes import check_every_step, first_wrong_step, steps_of
from support.random_programs import RandomNetwork, RandomProgram
from support.sampling import sampler
from support.strategies import STRATEGIES
from support.tensors import like, noise

import aliquot as aq
from aliquot import te
from aliquot.ir import vector
from aliquot.ir.expr import Node
from aliquot.ir.interpreter import interpret
from aliquot.ir.stmt import Store
from aliquot.ir.verify import InvalidFunction
from aliquot.ir.visit import expressions_in, map_statements, walk
from aliquot.lower import pipeline

TARGETS = ["x86-64", "x86-64-v3", ICE_LAKE, "aarch64"]


def resized(dtype, size, method, like_=None):
    source = like(x := noise((5, 24, 3), dtype))
    return te.create_prim_func([source, aq.resize(source, size, method, like=like_)]), [x], {}


PROGRAMS = {
    "interleaved": lambda: (filters.from_planes("uint8"), [noise((3, 2, 70), "uint8")], {}),
    "doubled": lambda: (filters.doubled("int8"), [noise((3, 45), "int8")], {}),
    "padded": lambda: (filters.padded("float32"), [noise((2, 50))], {}),
    "transposed": lambda: (filters.transposed("bool"), [noise((19, 21), "bool")], {}),
    "stretched": lambda: (filters.stretched("int64"), [noise((2, 30, 3), "int64")], {"m": 19}),
    "far apart": lambda: (filters.weighted(1), [noise((1, 200, 3), "uint8")], {"m": 7, "taps": 3}),
    "down the rows": lambda: (filters.weighted(0), [noise((9, 25, 3), "uint8")], {"m": 3, "taps": 5}),
    "pillow": lambda: resized("uint8", (3, 13), "bicubic", "pillow"),
    "turned": lambda: (filters.transposed("int32"), [noise((19, 21), "int32")], {}),
    "palette": lambda: (STRATEGIES["neighbours in one load"](3, 40), [noise((3, 40), "uint16")], {}),
    "warp": lambda: (
        sampler("uint8", "HWC", 3, 2, "fill"),
        [noise((4, 30, 3), "uint8"), np.eye(2, 3, dtype="f4")],
        {"OH": 2, "OW": 45},
    ),
    "floats": lambda: resized("float32", (6, 27), "bilinear"),
}


@pytest.mark.parametrize(
    "target",
    [*TARGETS[1:3], *(pytest.param(each, marks=pytest.mark.slow) for each in TARGETS[::3])],
    ids=lambda each: getattr(each, "name", each),
)
@pytest.mark.parametrize("name", PROGRAMS)
def test_no_pass_changes_a_value(name, target):
    func, inputs, sizes = PROGRAMS[name]()
    check_every_step(func, target, *inputs, **sizes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "seed"), [*((RandomProgram, n) for n in range(24)), *((RandomNetwork, n) for n in (5, 6, 8))]
)
def test_nor_of_a_random_program(kind, seed):
    case = kind(seed)
    func = te.create_prim_func(case.tensors)
    sizes = {var.name: case.sizes[var.name] for var in func.scalars}
    try:
        interpret(func, *case.inputs, **sizes)
    except aq.AliquotError as refusal:
        with pytest.raises(type(refusal)):
            aq.build(func)(*case.inputs, **sizes)
    else:
        check_every_step(func, TARGETS[seed % len(TARGETS)], *case.inputs, **sizes)


def test_those_programs_have_every_vector_node():
    found = set()
    for make in PROGRAMS.values():
        func, inputs, sizes = make()
        *_, lowered = steps_of(func, "x86-64-v3", *inputs, **sizes).values()
        found.update(map(type, walk(*expressions_in(lowered.body))))
    nodes = [each for each in vars(vector).values() if isinstance(each, type) and issubclass(each, Node)]
    assert {each for each in nodes if each.__module__ == vector.__name__} - found == set()


def with_faulty_pass(monkeypatch, change):
    def faulty(func, target):
        def visit(stmt):
            return (
                Store(stmt.targets, tuple(map(change, stmt.values)))
                if isinstance(stmt, Store)
                else map_statements(stmt, visit)
            )

        return replace(func, body=visit(func.body))

    monkeypatch.setattr(pipeline, "PASSES", (*pipeline.PASSES[:-2], faulty, *pipeline.PASSES[-2:]))


def test_the_pass_that_changes_a_value_is_named(monkeypatch):
    with_faulty_pass(monkeypatch, lambda value: value + value)
    func, x = filters.doubled("int8"), noise((3, 45), "int8")
    fault = first_wrong_step(steps_of(func, "x86-64", x), interpret(func, x), x)
    assert fault.startswith("faulty changes a value")


def test_so_is_the_pass_that_breaks_a_rule_of_the_ir(monkeypatch):
    with_faulty_pass(monkeypatch, lambda value: value.astype("float32"))
    with pytest.raises(InvalidFunction, match="after faulty"):
        steps_of(filters.doubled("int8"), "x86-64", noise((3, 45), "int8"))
