import random

from aliquot.compiler.formulas import compile_formula
from aliquot.ir.dtype import FLOAT32, INDEX, INT8
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Binary, Cast, Compare, Const, Select, Unary, Var

SIZES = [Var(name, INDEX, "size") for name in "nm"]


def random_index(chance, depth):
    if depth == 0:
        return chance.choice([*SIZES, Const(chance.randint(-3, 3), INDEX)])
    a, b = random_index(chance, depth - 1), random_index(chance, depth - 1)
    match chance.randrange(8):
        case 0:
            return Select(random_condition(chance, depth - 1), a, b)
        case 1:
            return Cast(INDEX, Cast(INT8, a) * Cast(INT8, b))
        case 2:
            return Cast(INDEX, Cast(FLOAT32, a) / 3)
    return Binary(chance.choice(["+", "-", "*", "//", "%", "rounddiv", "min", "max", "&", "|", "^"]), a, b)


def random_condition(chance, depth):
    test = Compare(chance.choice(["<", "<=", "==", "!="]), random_index(chance, depth), random_index(chance, depth))
    if depth and chance.random() < 0.5:
        return Binary(chance.choice("&|^"), Unary("~", test), random_condition(chance, depth - 1))
    return test


def test_a_formula_equals_the_reference():
    chance = random.Random(0)
    for _ in range(300):
        expr = chance.choice([random_index, random_condition])(chance, chance.randint(1, 3))
        formula = compile_formula(expr)
        for _ in range(5):
            values = {size: chance.randint(1, 60) for size in SIZES}
            assert formula(values) == evaluate(expr, values), (expr, values)
