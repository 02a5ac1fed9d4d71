"""What a script cannot say, or what cannot be proved of it, is refused with its cause, its line and a caret."""

import itertools

import pytest
from support.scripts import GATHER, IN_PLACE, MATMUL, MIXED, PIECES, TILED, WINDOW

from aliquot import AliquotError
from aliquot.script import from_source, ir, tirx
from aliquot.script.vocabulary import FUNCTIONS

UPDATE, INIT = "C[vi, vj] += A[vi, vk] * B[vk, vj]", "            with T.init():\n                C[vi, vj] = 0\n"
SQUARE = PIECES.replace("T.vectorized(4)", "range(3)")

# The cause: the script, a piece of it, what replaces that, and what the caret marks.
REFUSALS = {
    "invalid syntax": (MATMUL, "] += A", "] += = A", "="),
    "the name vm is not defined": (MATMUL, "B[vk, vj]", "B[vk, vm]", "vm"),
    "did you mean T.exp": (GATHER, "T.exp(", "T.expp(", "T.expp"),
    "T.call_extern is not supported": (MATMUL, "A[vi, vk] *", "T.call_extern('f') *", "T.call_extern"),
    "got 1 indices, expected 2": (MATMUL, "A[vi, vk]", "A[vi]", "A[vi]"),
    "a slice is a vector": (MATMUL, "A[vi, vk]", "A[vi, 0:4]", "0:4"),
    "divides integers": (MATMUL, "A[vi, vk] *", "A[vi, vk] /", "A[vi, vk] / B[vk, vj]"),
    "the exponent 387420489 is too large": (MATMUL, "] = 0", "] = 9**9**9", "9**9**9"),
    "expected one of bool": (MATMUL, '5), "int32"', '5), "bfloat16"', 'T.Buffer((6, 5), "bfloat16")'),
    "expected every length in": (MATMUL, "(6, 5)", "(6, 0)", 'T.Buffer((6, 0), "int32")'),
    "strides= is not supported": (
        GATHER,
        "(4, n + 1))\n    a",
        "(4, n + 1), strides=[1, 4])\n    a",
        "T.match_buffer(",
    ),
    "an earlier parameter has this name": (GATHER, "gain: T", "at: T.int32, gain: T", "at: T.int32"),
    "has no T.match_buffer": (GATHER, "gain: T", "z: T.handle, gain: T", "z: T.handle"),
    "expected range, T.grid": (TILED, "T.parallel(4)", "T.thread_binding(4, 'blockIdx.x')", "T.thread_binding("),
    "more than 100 nested loops": (MATMUL, "T.grid(6, 4, 5)", f"T.grid({'1, ' * 101})", "for i"),
    "expected 3 names": (MATMUL, "for i, j, k", "for i, j", "i, j"),
    "no other kind": (WINDOW, "T.axis.spatial(8,", "T.axis.scan(8,", "T.axis.scan"),
    "a store must be inside a block": (WINDOW, "range(3):\n", "range(3):\n        p[0, 0] = 1\n", "p[0, 0] = 1"),
    "C was read outside a block": (
        TILED,
        "        for k, a in",
        "        old = C[0, 0]\n        for k, a in",
        "C[vi, vj]",
    ),
    "a block holds only stores": (MATMUL, UPDATE, f"for m in range(2): {UPDATE}", "for m"),
    "cannot change": (GATHER, "            if vj", "            v = v * 2\n            if vj", "v"),
    "stores one element of C": (MATMUL, UPDATE, f"{UPDATE}; C[0, vj] = 1", "C[0, vj]"),
    "index it as that store does": (
        MATMUL,
        UPDATE,
        f"{UPDATE}; C[vi, vj] = C[vi + 1 - 1, vj] * 2",
        "C[vi + 1 - 1, vj]",
    ),
    "join conditions": (MATMUL, "A[vi, vk] *", "(A[vi, vk] or 5) *", "A[vi, vk] or 5"),
    "uses the loop variable k": (MATMUL, "A[vi, vk]", "A[vi, k]", 'with T.sblock("C")'),
    "nothing starts its totals": (MATMUL, INIT, "", 'with T.sblock("C")'),
    "reads C, which it writes itself": (MATMUL, "A[vi, vk]", "C[0, vj]", 'with T.sblock("C")'),
    "writes C a second time": (TILED, "D[vi, vj] = T.max(C[vi, vj], 0)", "C[5 - vi, vj] = 0", 'with T.sblock("D")'),
    "take the old ones as an input": (WINDOW, "vj % 2] =", "vj % 2] +=", 'with T.sblock("y")'),
    "reads C before it is written": (IN_PLACE, "C[vi, vj] = 1", "C[vi, vj] *= 2", 'with T.sblock("first")'),
    "'corner' reads C, which it": (IN_PLACE, "-= A[vj, vi]", "-= C[vi, vj]", 'with T.sblock("corner")'),
    "before 'fill' does": (SQUARE, "p[vi, vj + 1] = x", "p[vj, vi] = x", 'with T.sblock("inside")'),
    "not known to write a box": (PIECES, "T.axis.spatial(5, j)", "T.axis.spatial(5, j * 2)", 'with T.sblock("left")'),
    "only a part of y": (PIECES, "range(2, 5)", "range(3, 5)", 'with T.sblock("right")'),
    "moves both a spatial and a reducing": (
        MIXED,
        "idle, a, b in T.grid(2, 3, 5):",
        "a in T.parallel(3):\n      for b in range(5):",
        'with T.sblock("E")',
    ),
    "may read an element of 'C'": (MIXED, "vj - 0", "3 - vj", 'with T.sblock("D")'),
    "reads y before 'y' has written it": (WINDOW, "= x[vi, vj]", "= y[0, 0, 0]", 'with T.sblock("p")'),
    "the index `vk + 1` is 5 at": (MATMUL, "A[vi, vk]", "A[vi, vk + 1]", 'with T.sblock("C")'),
    "may not fit 64 bits": (MATMUL, "A[vi, vk]", "A[vi, vk * 2**62 * vi % 5]", 'with T.sblock("C")'),
    "the bytes of p": (WINDOW, "p = T.alloc_buffer((8, 4)", "p = T.alloc_buffer((2**31 - 1, 2**31 - 1)", "def window"),
    "only a part of the output C": (MATMUL, "C: T.Buffer((6, 4)", "C: T.Buffer((7, 4)", 'with T.sblock("C")'),
    "may be outside the shape": (MATMUL, "C: T.Buffer((6, 4)", "C: T.Buffer((5, 4)", 'with T.sblock("C")'),
    "would share a place": (WINDOW, "vj % 2]", "0]", 'with T.sblock("y")'),
    "may be none of them": (
        TILED,
        "T.where(f // 2 * 4 + a < 6)\n                C[vi, vj] = 1",
        "C[vi, vj] = 1",
        "with",
    ),
    "not known to visit each point": (WINDOW, "range(3)", "range(2)", 'with T.sblock("y")'),
    "is not known to start each total": (TILED, "T.grid(5, 4)", "T.grid(4, 4)", 'with T.sblock("C_update")'),
    "may read an element of 'p'": (WINDOW, "T.grid(4, 4)", "T.grid(3, 4)", 'with T.sblock("y")'),
    "do not begin with its first step": (
        MATMUL,
        'vi, vj, vk = T.axis.remap("SSR", [i, j, k])',
        'vi, vj = T.axis.remap("SS", [i, j]); vk = T.axis.reduce(5, 4 - k)',
        'with T.sblock("C")',
    ),
    "loop 'k' cannot be parallel": (
        MATMUL,
        "i, j, k in T.grid(6, 4, 5):",
        "i, j in T.grid(6, 4):\n      for k in T.parallel(5):",
        "k",
    ),
    "whole groups of 4": (WINDOW, 'axis": 0', 'axis": 0, "aliquot.rolling_group": 4', 'with T.sblock("p")'),
    "no other kind of function": (MATMUL, "T.prim_func", "R.function", "R.function"),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_gives_its_cause_and_marks_its_place(cause):
    script, old, new, marked = REFUSALS[cause]
    text = script.replace(old, new, 1)
    with pytest.raises(AliquotError) as caught:
        from_source(text)
    message, line, caret = str(caught.value).split("\n")
    assert cause in message
    assert line.strip() in text.split("\n")[int(message.split(":")[1]) - 1]
    assert line[caret.index("^") :].startswith(marked)


def test_the_caret_counts_characters():
    with pytest.raises(AliquotError) as caught:
        from_source(MATMUL.replace(UPDATE, "é = 'ü'; C[vi, vj] = nothing + 1"))
    assert str(caught.value).split("\n")[1:] == ["    é = 'ü'; C[vi, vj] = nothing + 1", " " * 25 + "^" * 7]


def test_the_limits_on_programs_hold():
    assert (
        from_source(MATMUL.replace("] = 0", f"] = {' + '.join(['A[vi, 0]'] * 400)}")).script().count("A[vi, 0]") >= 400
    )
    for formula, cause in [
        (" + ".join(["A[vi, 0]"] * 1600), "1500 operations deep"),
        ("(" * 300 + ")" * 300, "nested"),
    ]:
        with pytest.raises(AliquotError, match=cause):
            from_source(MATMUL.replace("] = 0", f"] = {formula}"))
    header, nest = MATMUL.split("    for", 1)
    with pytest.raises(AliquotError, match="2001 stages or more"):
        from_source(header + "    with T.sblock('C'): pass\n" * 2001 + f"    for{nest}")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_arguments_of_a_scalar_function_give_a_value_or_an_aliquot_error(name):
    values = ["-1", "1e400", "'int8'", "vi < 1", "T.float16(A[0, 0])"]
    calls = [(), *((each,) for each in values), *itertools.product(values[1:4], values[::2]), ("vi", "'x'", "None")]
    refused = 0
    for arguments in calls:
        try:
            from_source(MATMUL.replace(UPDATE, f"value = T.{name}({', '.join(arguments)}); raise"))
        except AliquotError as error:
            refused += "kind of statement" not in str(error)
    assert refused >= 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: from_source(b""), "expected the text"),
        (lambda: from_source("# nothing"), "has no function"),
        (lambda: from_source(MATMUL + MATMUL), "one function or one class"),
        (lambda: from_source(MATMUL, ["n"]), "expected a dict"),
        (lambda: tirx.prim_func(len), "made by def"),
        (lambda: tirx.prim_func(eval("lambda: 0")), "has not kept the source"),
        (lambda: ir.ir_module(type("Module", (), {"f": lambda: 0})), "Module.f has no @T.prim_func"),
    ],
)
def test_what_is_no_script(call, cause):
    with pytest.raises(AliquotError, match=cause):
        call()
