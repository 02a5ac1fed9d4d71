"""Scripts that several tests read, a way to damage them, and a literal reading of a script that proves nothing."""

import ast
import random
import re
from dataclasses import replace

import numpy as np

from aliquot.ir.stepping import step
from aliquot.ir.stmt import For, PrimFunc
from aliquot.ir.visit import blocks_in, map_statements, outputs_of
from aliquot.script.expressions import Word
from aliquot.script.source import Source
from aliquot.script.statements import read_function

MATMUL = """
@T.prim_func
def matmul(A: T.Buffer((6, 5), "int32"), B: T.Buffer((5, 4), "int32"), C: T.Buffer((6, 4), "int32")):
    for i, j, k in T.grid(6, 4, 5):
        with T.sblock("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0
            C[vi, vj] += A[vi, vk] * B[vk, vj]
"""

TILED = """
@T.prim_func
def tiled(A: T.Buffer((6, 5), "int32"), B: T.Buffer((5, 4), "int32"), D: T.Buffer((6, 4), "int32")):
    C = T.alloc_buffer((6, 4), "int32", scope="local")
    for f in T.parallel(4):
        for a, b in T.grid(4, 2):
            with T.sblock("C_init"):
                vi = T.axis.spatial(6, f // 2 * 4 + a)
                vj = T.axis.spatial(4, f % 2 * 2 + b)
                T.where(f // 2 * 4 + a < 6)
                C[vi, vj] = 1
        for k, a in T.grid(5, 4):
            for b in T.vectorized(2):
                with T.sblock("C_update"):
                    vi = T.axis.spatial(6, f // 2 * 4 + a)
                    vj = T.axis.spatial(4, f % 2 * 2 + b)
                    vk = T.axis.reduce(5, k)
                    T.where(f // 2 * 4 + a < 6)
                    C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
        for a, b in T.grid(4, 2):
            with T.sblock("D"):
                vi = T.axis.spatial(6, f // 2 * 4 + a)
                vj = T.axis.spatial(4, f % 2 * 2 + b)
                T.where(f // 2 * 4 + a < 6)
                D[vi, vj] = T.max(C[vi, vj], 0)
"""

WINDOW = """
@T.prim_func
def window(x: T.Buffer((8, 4), "int32"), y: T.Buffer((6, 2, 2), "int32")):
    p = T.alloc_buffer((8, 4), "int32")
    for i in range(3):
        for a, b in T.grid(4, 4):
            with T.sblock("p"):
                vi = T.axis.spatial(8, i * 2 + a)
                vj = T.axis.spatial(4, b)
                T.sblock_attr({"aliquot.rolling_axis": 0})
                p[vi, vj] = x[vi, vj] * 3
        for a in T.unroll(2):
            for b in range(4):
                with T.sblock("y"):
                    vi = T.axis.spatial(6, i * 2 + a)
                    vj = T.axis.spatial(4, b)
                    y[vi, vj // 2, vj % 2] = p[vi, vj] - p[vi + 2, 3 - vj]
"""

GATHER = """
@T.prim_func
def gather(x: T.handle, at: T.Buffer[(4,), "int32"], y: T.handle, gain: T.float32) -> None:
    T.func_attr({"global_symbol": "main", "tir.noalias": True})
    n = T.var("int32")
    X = T.match_buffer(x, [n], dtype="float32")
    Y = T.match_buffer(y, (4, n + 1))
    assert n > 1, "too short"
    for i, j in T.grid(4, n + 1):
        with T.block("Y"):
            vi, vj = T.axis.remap("SS", [i, j])
            T.reads(X[0:n])
            v: T.float32 = T.exp(X[at[vi]], dtype="float32") * gain
            if vj < n and not vi == 2:
                Y[vi, vj] = v + X[vj]
            else:
                Y[vi, vj] = T.cast(vi, "float32") + T.fold([2], [0.0], lambda k, total: [total + X[k]])[0]
"""

IN_PLACE = """
@T.prim_func
def in_place(A: T.Buffer((6, 5), "int32"), B: T.Buffer((5, 4), "int32"), C: T.Buffer((6, 4), "int32")):
    for i, j in T.grid(6, 4):
        for k in range(2):
            with T.sblock("first"):
                vi, vj = T.axis.remap("SS", [i, j])
                vk = T.axis.reduce(5, k)
                with T.init():
                    C[vi, vj] = 1
                C[vi, vj] = C[vi, vj] * 2 + A[vi, vk] * B[vk, vj]
        for k in range(2, 5):
            with T.sblock("rest"):
                vi, vj = T.axis.remap("SS", [i, j])
                vk = T.axis.reduce(5, k)
                with T.init():
                    C[vi, vj] = 1
                C[vi, vj] = C[vi, vj] * 2 + A[vi, vk] * B[vk, vj]
        with T.sblock("relu"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi, vj] = T.max(C[vi, vj], 0)
    for i, j in T.grid(3, 2):
        with T.sblock("corner"):
            vi, vj = T.axis.remap("SS", [i, j])
            C[vi + 1, vj] -= A[vj, vi]
"""

PIECES = """
@T.prim_func
def pieces(x: T.Buffer((3, 4), "int32"), y: T.Buffer((3, 5), "int32")):
    p = T.alloc_buffer((3, 6), "int32")
    for i in range(3):
        for j in range(6):
            with T.sblock("fill"):
                vi, vj = T.axis.remap("SS", [i, j])
                p[vi, vj] = 7
        for j in T.vectorized(4):
            with T.sblock("inside"):
                vi, vj = T.axis.remap("SS", [i, j])
                p[vi, vj + 1] = x[vi, vj]
    for i in T.parallel(3):
        with T.sblock("both"):
            for j in range(2):
                with T.sblock("left"):
                    vi = T.axis.spatial(3, i)
                    vj = T.axis.spatial(5, j)
                    y[vi, vj] = p[vi, vj] + p[vi, vj + 1]
            for j in range(2, 5):
                with T.sblock("right"):
                    vi = T.axis.spatial(3, i)
                    vj = T.axis.spatial(5, j)
                    y[vi, vj] = p[vi, vj] - p[2 - vi, vj + 1]
"""

MIXED = """
@T.prim_func
def mixed(A: T.Buffer((3, 5), "int32"), B: T.Buffer((5, 4), "int32"), E: T.Buffer((3,), "int32")):
    C = T.alloc_buffer((3, 4), "int32")
    D = T.alloc_buffer((3, 4), "int32")
    for i, k, j in T.grid(3, 5, 4):
        with T.sblock("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0
            C[vi, vj] += A[vi, vk] * B[vk, vj]
        with T.sblock("D"):
            vi, vj = T.axis.remap("SS", [i, j])
            D[vi, vj] = C[vi, vj - 0] + 1
    for idle, a, b in T.grid(2, 3, 5):
        with T.sblock("E"):
            vi = T.axis.spatial(3, (a * 5 + b) // 4)
            vk = T.axis.reduce(4, (a * 5 + b) % 4)
            T.where(a * 5 + b < 12)
            with T.init():
                E[vi] = 1
            E[vi] = E[vi] * 3 + D[vi, vk]
"""

CORPUS = [MATMUL, TILED, WINDOW, GATHER]
REWRITTEN = [IN_PLACE, PIECES, MIXED]
"""These do not keep their blocks or their loops as they are."""

_TOKEN = re.compile(r'"[^"\n]*"|[A-Za-z_][\w.]*|\d+|//|[^\w\s]')
_ODD = [
    *(
        "-1",
        "0",
        "2**62",
        "9**9**9",
        "1e400",
        "0.5",
        "None",
        "True",
        '""',
        '"x"',
        "()",
        "[1]",
        "{}",
        "...",
        "b''",
        "1j",
    ),
    *(
        "T",
        "T.bool",
        "T.float16",
        "T.uint64",
        "T.Cast",
        "T.min",
        "T.reinterpret",
        "T.pow",
        "T.Select",
        "T.thread_binding",
    ),
    *(
        "T.parallel",
        "T.vectorized",
        '"bool"',
        '"int64"',
        '"uint8"',
        '"float64"',
        '"root"',
        "range",
        "len",
        "open",
        "é",
        "\0",
    ),
]
_OPERATORS = ["+", "-", "*", "//", "%", "<", "<=", ">", "==", "/", "<<", "&", "**", "@"]


def mutated(seed, corpus=CORPUS):
    """One of the scripts with a few tokens or lines changed. Most changes keep it valid Python."""
    chance = random.Random(seed)
    text = chance.choice(corpus)
    for _ in range(chance.choice([1, 1, 1, 2, 3])):
        lines, tokens = text.split("\n"), list(_TOKEN.finditer(text))
        if chance.random() < 0.15:
            a, b = chance.randrange(len(lines)), chance.randrange(len(lines))
            lines[a : a + 1] = chance.choice([[], [lines[a]] * 2, [lines[b]], [lines[a][4:]]])
            text = "\n".join(lines)
            continue
        token = chance.choice([each for each in tokens if each[0] not in "()[],:=" or chance.random() < 0.05])
        if chance.random() < 0.3:
            new = chance.choice(_ODD)
        elif token[0].isdigit():
            new = str(int(token[0]) + chance.choice([-1, 1, 2]))
        elif token[0] in _OPERATORS:
            new = chance.choice(_OPERATORS)
        else:
            alike = [
                each[0]
                for each in tokens
                if (each[0][0], each[0][0].isalpha()) == (token[0][0], True) or len(each[0]) == len(token[0])
            ]
            new = chance.choice([*alike, f"({token[0]} + 1)", f"(1 - {token[0]})"])
        text = text[: token.start()] + new + text[token.end() :]
    return text


def run_as_written(text, inputs):
    """The outputs, from stepping through the script's own loops with whole buffers. Its sizes must be constant."""

    def serial(stmt):
        stmt = map_statements(stmt, serial)
        return replace(stmt, kind="serial") if isinstance(stmt, For) else stmt

    source = Source.of_text(text)
    (node,) = (each for each in source.parse() if isinstance(each, ast.FunctionDef))
    draft = read_function(source, node, {"T": Word("")})
    outputs = outputs_of(PrimFunc(tuple(draft.params), draft.body))
    written = {buffer for block in blocks_in(draft.body) for buffer in block.outputs}
    memory = {each: np.full([int(n) for n in each.shape], 111, each.dtype.numpy) for each in written}
    memory |= zip([each for each in draft.params if each not in outputs], inputs, strict=True)
    step(serial(draft.body), {}, memory)
    return [memory[each] for each in outputs]
