"""A function's text is TVM's notation, and is also its cache key: equal functions print alike, and no others do."""

import pickle
import random
from dataclasses import replace

import numpy as np

from aliquot import te, topi
from aliquot.ir.dtype import INT32
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Const, Var
from aliquot.te.tensor import constant

UPSAMPLING = """\
primfn(var_x: handle, var_resize: handle) -> ()
  attr = {"global_symbol": "main", "tir.noalias": True}
  buffers = {x: Buffer(x_1: Pointer(global int8), int8, [1, 128, 128, 128], []),
             resize: Buffer(resize_1: Pointer(global int8), int8, [1, 128, 256, 256], [])}
  buffer_map = {var_x: x, var_resize: resize} {
  block([], "root") {
    tir.reads([])
    tir.writes([])
    for (i0: int32, 0, 1) {
      for (i1: int32, 0, 128) {
        for (i2: int32, 0, 256) {
          for (i3: int32, 0, 256) {
            block([1, 128, 256, 256], "resize") as [i0_1, i1_1, i2_1, i3_1] {
              bind(i0_1, i0)
              bind(i1_1, i1)
              bind(i2_1, i2)
              bind(i3_1, i3)
              tir.reads([x[i0_1, i1_1, i2_1 // 2, i3_1 // 2]])
              tir.writes([resize[i0_1, i1_1, i2_1, i3_1]])
              resize[i0_1, i1_1, i2_1, i3_1] = x[i0_1, i1_1, i2_1 // 2, i3_1 // 2]
            }
          }
        }
      }
    }
  }
}"""


def test_the_example_of_tvm_pull_request_12315():
    x = te.placeholder([1, 128, 128, 128], "int8", "x")
    assert str(te.create_prim_func([x, topi.nn.upsampling(x, 2, 2)])) == UPSAMPLING


def test_a_users_own_float_index_prints_as_a_division():
    x = te.placeholder([128], "int8", "x")

    def source(i):
        return te.max(te.min(te.floor(0.5 * i.astype("float32") + 1e-5).astype("int32"), 127), 0)

    assert "compute[i_1] = x[i_1 // 2]\n" in str(te.create_prim_func([x, te.compute([256], lambda i: x[source(i)])]))


def test_python_reads_an_expression_back():
    """So no parenthesis is missing."""
    chance, variables = random.Random(0), {Var(name): value for name, value in zip("abc", (7, -3, 11), strict=True)}

    def formula(depth):
        if depth == 0 or chance.random() < 0.2:
            return chance.choice(list(variables))
        op = chance.choice(["+", "-", "*", "//", "%", "&", "|", "^", "min", ">>"])
        divides = op in ("//", "%", ">>")
        return Binary(op, formula(depth - 1), abs(formula(depth - 1)) % 9 + 1 if divides else formula(depth - 1))

    for expr in (formula(3) for _ in range(300)):
        assert eval(str(expr), {var.name: value for var, value in variables.items()}) == evaluate(expr, variables)


def function(value=lambda a, b, i: a[i] - b[i], dtype="float32"):
    a, b = (te.placeholder((te.var("n"),), dtype, "same") for _ in range(2))
    return te.create_prim_func([a, b, te.compute(a.shape, lambda i: value(a, b, i))])


def test_equal_functions_print_alike():
    assert str(function()) == str(function()) == str(pickle.loads(pickle.dumps(function())))


def test_different_functions_print_differently():
    plain = function()
    functions = [
        plain,
        function(lambda a, b, i: b[i] - a[i]),
        function(dtype="float64"),
        *(function(lambda a, b, i, c=c: a[i] * c) for c in (0.0, -0.0, 0.1, np.nextafter(np.float32(0.1), 1), np.inf)),
        *(function(lambda a, b, i, c=c: constant(np.float32([1, c]))[i % 2]) for c in (2, 3)),
        replace(plain, scheduled=True),
        replace(plain, checks=()),
        replace(plain, assumptions=(plain.scalars[0] < 9,)),
        replace(plain, body=replace(plain.body, kind="parallel")),
        replace(plain, body=replace(plain.body, ordered=True)),
    ]
    assert len(set(map(str, functions))) == len(functions)


def test_a_shared_node_is_written_once():
    expr = Var("x", INT32)
    for _ in range(100):
        expr = expr * expr + Const(1, INT32)
    assert len(str(expr)) < 10_000
