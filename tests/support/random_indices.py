"""Random index expressions and loop nests, and their values in Python's own unbounded integers."""

from __future__ import annotations

import math
import operator
import random
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from support.properties import Choices

from aliquot.arith.facts import Facts
from aliquot.ir.dtype import INDEX, INT8, INT32, MAX_SIZE
from aliquot.ir.expr import ZERO, Binary, Cast, Compare, Const, Expr, Select, Unary, Var
from aliquot.ir.ops import ceil_div, maximum, minimum

_OPERATIONS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "rounddiv": lambda a, b: round(Fraction(a, b)) if b else 0,
    "min": min,
    "max": max,
    "&": operator.and_,
    "|": operator.or_,
    ">>": operator.rshift,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}
_KINDS = ("+", "-", "*", "//", "min", "max") * 2 + (
    "+",
    "//",
    "%",
    "rounddiv",
    "select",
    "fuse",
    "narrow",
    "abs",
    "bits",
)


def exact_value(expr: Expr, point: Mapping[Var, int]) -> int:
    known: dict[Expr, int] = dict(point.items())

    def value(node: Expr) -> int:
        if node not in known:
            result = int(compute(node))
            known[node] = node.dtype.wrap(result) if node.dtype.is_integer else result
        return known[node]

    def compute(node: Expr) -> int:
        match node:
            case Const(number):
                return number
            case Binary(op, a, b) | Compare(op, a, b):
                return _OPERATIONS[op](value(a), value(b))
            case Unary("~", a):
                return not value(a)
            case Unary("abs", a):
                return abs(value(a))
            case Cast(_, a):
                return value(a)
            case Select(condition, a, b):
                return value(a if value(condition) else b)
        raise AssertionError(f"no value for {node}")

    return value(expr)


def random_index(choices: Choices, leaves: list[Expr], depth: int) -> Expr:
    """Its parts join `leaves`, so that expressions share structure as the ends of a region do."""
    return choices.part(_index, leaves, depth)


def _index(choices: Choices, leaves: list[Expr], depth: int) -> Expr:
    def number() -> Expr:
        return Const(choices.choice((0, 1, 1, 2, 2, -1, -2, 3, 4, 4, 6, -7, 8, 16)), INDEX)

    def part() -> Expr:
        return random_index(choices, leaves, depth - choices.choice((1, 1, 2)))

    def small() -> Expr:
        return choices.choice(leaves[:3]) if choices.chance(0.4) else number()

    # A leaf makes the same choices at any depth, so the shrinker can put a part in the place of the whole.
    kind = choices.choice(("leaf", *_KINDS * 10))
    if kind == "leaf" or depth <= 0:
        return number() if choices.chance(0.2) else choices.choice(leaves)
    if kind == "select":
        result: Expr = Select(random_condition(choices, leaves, depth - 1), part(), part())
    elif kind == "fuse":
        whole, divisor, scale = part(), small(), small()
        result = (Binary("//", whole, divisor) * divisor + Binary("%", whole, divisor)) * scale
    elif kind == "narrow":
        dtype, op = choices.choice((INT32, INT32, INT8)), choices.choice(("+", "-", "*", "//", "%", "min", "max"))
        result = Cast(INDEX, Binary(op, Cast(dtype, part()), Cast(dtype, small())))
    elif kind == "abs":
        result = Unary("abs", part())
    elif kind == "bits":
        result = Binary(choices.choice(("&", ">>")), part(), Const(choices.choice((1, 3, 7)), INDEX))
    else:
        scales = kind in ("*", "//", "%", "rounddiv")
        result = Binary(kind, part(), small() if scales and not choices.chance(0.2) else part())
    if depth <= 2:
        leaves.append(result)
    return result


def random_condition(choices: Choices, leaves: list[Expr], depth: int) -> Expr:
    if choices.chance(0.25) and depth > 1:
        both = Binary(choices.choice("&|"), *(random_condition(choices, leaves, depth - 1) for _ in range(2)))
        return Unary("~", both) if choices.chance(0.3) else both
    sides = (random_index(choices, leaves, depth - choices.choice((0, 1))) for _ in range(2))
    return Compare(choices.choice(("<", "<", "<=", "<=", "<=", "==", "!=")), *sides)


@dataclass
class Nest:
    """Three loops under two sizes, with a defined variable and perhaps some conditions."""

    sizes: list[Var]
    extents: dict[Var, Expr]
    defined: tuple[Var, Expr]
    conditions: list[Expr]
    seed_of_points: int

    @staticmethod
    def random(choices: Choices) -> Nest:
        n, m = Var("n", INDEX, "size"), Var("m", INDEX, "size")
        o, i, k = Var("o"), Var("i"), Var("k")
        a, b = (Const(choices.choice((1, 2, 3, 4, 5, 8, 13)), INDEX) for _ in range(2))
        extents = {
            o: choices.choice((a, b, m, ceil_div(m, a), n * m, m - 2)),
            i: choices.choice((a, a, n, minimum(a, m - o * a), o + 1, maximum(n - m, b))),
            k: choices.choice((b, b, minimum(b, n), n - i)),
        }
        defined = Var("d"), random_index(choices, [n, m, o, i], 1)
        leaves: list[Expr] = [n, m, o, i, k]
        usual = (n <= 2 * m, n.equal(m), o * a + i < m, ceil_div(n, m) <= b, m.not_equal(1), m.equal(a))
        conditions = [
            random_condition(choices, leaves, 2) if choices.chance(0.4) else choices.choice(usual)
            for _ in range(choices.choice((0, 0, 1, 1, 2)))
        ]
        return Nest([n, m], extents, defined, conditions, choices.below(10**4))

    @property
    def leaves(self) -> list[Expr]:
        return [*self.sizes, *self.extents, *self.extents, self.defined[0]]

    @property
    def facts(self) -> Facts:
        facts = Facts()
        for var, extent in self.extents.items():
            facts = facts.within(var, extent)
        for condition in self.conditions:
            facts = facts.assuming(condition)
        return facts.defining(*self.defined)

    @property
    def requirements(self) -> list[Expr]:
        """What the facts say, and the limits of the sizes, as conditions."""
        sizes = (Compare("<", ZERO, size) & Compare("<=", size, Const(MAX_SIZE, INDEX)) for size in self.sizes)
        loops = (Compare("<=", ZERO, var) & Compare("<", var, extent) for var, extent in self.extents.items())
        return [*sizes, *loops, Compare("==", *self.defined), *self.conditions]

    def points(self) -> list[dict[Var, int]]:
        """Places where the facts hold. Sizes are tiny, middling or as long as can be; loops are often at an end."""
        rng, found = random.Random(self.seed_of_points), []
        required = (*self.conditions, *(Compare("<", var, extent) for var, extent in self.extents.items()))
        for _ in range(30):
            point = {}
            for size in self.sizes:
                middling = int(math.exp(rng.uniform(0, math.log(MAX_SIZE))))
                point[size] = rng.choice(
                    (*(rng.randint(1, 9) for _ in range(4)), middling, MAX_SIZE - rng.randrange(2))
                )
            for var, extent in self.extents.items():
                last = max(exact_value(extent, point) - 1, 0)
                point[var] = rng.choice((0, last, rng.randint(0, last)))
            point[self.defined[0]] = exact_value(self.defined[1], point)
            if all(exact_value(condition, point) for condition in required):
                found.append(point)
        return sorted(found, key=lambda point: sum(map(abs, point.values())))  # A failure names the smallest.
