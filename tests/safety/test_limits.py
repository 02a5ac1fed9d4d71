"""What docs/limits.md says: past a limit comes a quick refusal, and below it compiling stays affordable."""

import re
from pathlib import Path

import numpy as np
import pytest
from support.processes import run_capped
from support.random_programs import RandomProgram
from support.tensors import compiled, noise

import aliquot as aq
from aliquot import te, topi
from aliquot.codegen.abi import MAX_PARAMS
from aliquot.codegen.llvm_targets import resolve_target
from aliquot.ir.depth import MAX_DEPTH
from aliquot.ir.dtype import MAX_RANK, MAX_SIZE
from aliquot.ir.visit import blocks_in
from aliquot.runtime.threads import MAX_THREADS
from aliquot.schedule.auto import auto_schedule
from aliquot.schedule.loops import MOST_COPIES
from aliquot.te.limits import MAX_STAGE_OPERATIONS, MAX_STAGES

PRELUDE = """
import functools, pathlib, tempfile
import numpy as np
import aliquot as aq
from aliquot import te, tir

x, pixels = te.placeholder([64], name="x"), np.zeros((4, 4), np.uint8)

def build(element):
    return aq.build(te.create_prim_func([x, te.compute([1], element, "y")]))

def balanced_sum(first, count):
    half = count // 2
    return balanced_sum(first, half) + balanced_sum(first + half, half) if half else x[0] * first

def unroll_all(shape):
    sch = tir.Schedule(te.create_prim_func([te.compute(shape, lambda *i: i[0], "y")]))
    for loop in sch.get_loops("y"):
        sch.unroll(loop)

def file(name, content):
    path = pathlib.Path(folder, name)
    path.write_bytes(content)
    return path

def config(text):
    return aq.ImageProcessor.from_pretrained(file("config.json", text.encode()))
"""

REFUSALS = {
    "te.placeholder([2**31])": r"every length in 1\.\.2147483647",
    "aq.resize(pixels, (1, 2**31))": "2147483647",
    "aq.resize(pixels, (2**30, 2**30))": "^OutOfMemoryError",
    "aq.resize(pixels, (50000, 50000))": "^OutOfMemoryError",
    "aq.resize(pixels[0], 2**28, 'lanczos')": "^OutOfMemoryError.*scratch",
    "aq.resize(pixels, scale=1e300)": "scale",
    "te.placeholder([1] * 33)": "got 33 axes, expected at most 32",
    "aq.jit(lambda a: a + 1)(np.ones([1] * 40))": "got 40 axes, expected at most 32",
    "build(lambda i: sum(x[i] * k for k in range(10**9)))": "more than 1500 operations deep",
    "build(lambda i: balanced_sum(0, 2**14))": r"y: got a formula of \d+ operations, expected at most 20000",
    "te.create_prim_func([x, *(x + k for k in range(2001))])": "2001 stages",
    "aq.jit(lambda a: functools.reduce(lambda y, _: y + 1, range(10**9), a))(pixels)": "at most 2000",
    "unroll_all([2000])": "2000 copies of 'y', more than 1024",
    "unroll_all([64, 64, 64])": "4096 copies of 'y', more than 1024",
    "aq.set_num_threads(1025)": r"1\.\.1024",
    "aq.onnx.load(file('cut.onnx', b'\\x08\\x0a\\x3a\\xff\\xff\\xff\\xff\\x07'))": r"cut\.onnx: is truncated",
    """config('{"size": {"height": 2')""": r"config\.json: cannot be read as JSON",
    "config('[' * 10**6)": r"config\.json: cannot be read as JSON",
    """config('{"image_processor_type": "ViTImageProcessor", "size": 1e99}')""": "size",
}


@pytest.mark.slow
def test_past_each_limit_comes_a_refusal_that_names_it():
    script = f"""{PRELUDE}
with tempfile.TemporaryDirectory() as folder:
    for attempt in {list(REFUSALS)}:
        try:
            print("accepted", eval(attempt))
        except aq.AliquotError as error:
            print(type(error).__name__, *str(error).split())
"""
    answers = run_capped(script, gigabytes=1.5, seconds=60).splitlines()
    for (attempt, expected), answer in zip(REFUSALS.items(), answers, strict=True):
        assert re.search(expected, answer) and not answer.startswith("accepted"), (attempt, answer)


@pytest.mark.parametrize(
    "limit", [MAX_SIZE, MAX_RANK, MAX_DEPTH, MAX_STAGE_OPERATIONS, MAX_STAGES, MAX_PARAMS, MOST_COPIES, MAX_THREADS]
)
def test_the_manual_has_the_limit(limit):
    assert f"| {limit:,} |" in (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")


def test_the_highest_rank():
    array = noise([2, 3] + [1] * (MAX_RANK - 3) + [5])
    x = te.placeholder(array.shape)
    np.testing.assert_array_equal(compiled([x, topi.transpose(x + 1)], array), array.T + 1)


@pytest.mark.slow
def test_long_chains_and_deep_nests_compile():
    """Without their bounds on the work, these take from a minute to a day."""
    script = """
        from aliquot import te
        from support.tensors import compiled, noise
        import aliquot as aq

        def chain(stages, element):
            x = y = te.placeholder([20, 70])
            for _ in range(stages):
                y = te.compute(x.shape, lambda i, j: element(y, i, j))
            compiled([x, y], noise(x.shape))

        chain(300, lambda y, i, j: y[i, j] * 0.99 + 1)
        chain(30, lambda y, i, j: y[i, j] - y[te.min(i + 1, 19), j])

        def nested_sum(i, depth):
            k = te.reduce_axis((0, 2))
            return te.sum(nested_sum(i + k, depth - 1), axis=k) if depth else x[i]

        x = te.placeholder([100])
        aq.build(te.create_prim_func([x, te.compute([70], lambda i: nested_sum(i, 30))]))
    """
    run_capped(script, gigabytes=1.5, seconds=60)


def test_a_chain_of_stencils_is_fused_in_pieces():
    x = y = te.placeholder([2000, 700])
    for _ in range(30):
        y = te.compute(x.shape, lambda i, j: y[i, j] - y[te.min(i + 1, 1999), j])  # noqa: B023
    blocks = blocks_in(auto_schedule(te.create_prim_func([x, y]), resolve_target()).schedule.mod["main"].body)
    pieces = "".join("|" if block.region is None else "r" for block in blocks).split("|")[:-1]
    assert len(pieces) > 1 and max(map(len, pieces)) == 4


@pytest.mark.slow
def test_many_guarded_reads_do_not_multiply_the_code():
    program = RandomProgram(200033)
    kernel = aq.build(te.create_prim_func(program.tensors), "x86-64-v3")
    assert kernel.get_source("ll").count("\n") < 60_000  # It is 145,000 if every select is split.


def test_a_program_that_no_sizes_suit_is_refused_for_its_read():
    x = te.placeholder([3, 7], name="x")
    y = te.placeholder([n := te.var("n"), 7], name="y")
    short, long = te.compute([n, 7], lambda i, j: x[i + 1, j]), te.compute([n, 7], lambda i, j: y[9 - i, j])
    with pytest.raises(IndexError, match="reads outside x"):
        aq.build(te.create_prim_func([x, y, short, long]))(noise((3, 7)), noise((3, 7)))


def test_doubling_shuffled_bytes_does_not_hang_llvm():
    script = """
        import aliquot as aq
        from aliquot import te

        n, h, w = map(te.var, "nhw")
        x = te.placeholder([n, h, w], "int8")

        def element(k, i, j):
            return te.if_then_else(k < h, x[te.min(k + 1, n - 1), k, j // 4], te.const(1, "int8")) * te.const(2, "int8")

        aq.build(te.create_prim_func([x, te.compute(x.shape, element)]), "x86-64-v4").get_source("asm")
    """
    run_capped(script, gigabytes=1.5, seconds=20)
