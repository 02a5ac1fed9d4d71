"""The simplifier. Indices get a canonical form; the arithmetic of data keeps its shape, which lowering matches."""

from __future__ import annotations

import functools

from aliquot.arith.division import divide, divide_to_nearest, recombine, sum_periods
from aliquot.arith.float_to_division import as_division, can_evaluate, sole_argument
from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import Polynomial, is_atom, polynomial_of
from aliquot.arith.range_arithmetic import fits
from aliquot.arith.ranges import range_of, unwrapped_range
from aliquot.ir.dtype import BOOL, INDEX, UINT64
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import FALSE, TRUE, Binary, BinaryOp, Cast, Compare, Const, Expr, Reduce, Select, Unary, Var
from aliquot.ir.ops import cast, const, invert, operate, select
from aliquot.ir.visit import loads_in


def simplified(facts: Knowledge, expr: Expr) -> Expr:
    """`expr`, simplified. `Knowledge.simplify` remembers the result, and is what this calls for the children."""
    match expr:
        case Const() | Var():
            return expr
        case Binary("+" | "-" | "*") if expr.dtype is INDEX and not is_atom(expr):
            return _sum(facts, polynomial_of(expr)).expr
        case Reduce():
            return _fold(facts, expr)
        case Select(condition, if_true, if_false):
            # The arms do not learn the condition: vector code evaluates both, so their clamps are not idle.
            test = facts.simplify(condition)
            if isinstance(test, Const):
                return facts.simplify(if_true if test.value else if_false)
            return select(test, facts.simplify(if_true), facts.simplify(if_false))
    node = expr.map_children(facts.simplify)
    if not node.variables and all(isinstance(child, Const) for child in node.children()) and _is_evaluable(facts, node):
        if isinstance(node, Binary) and node.dtype is INDEX:
            return operate(node.op, node.a, node.b)
        return const(evaluate(node, {}).item(), node.dtype)
    if node.dtype is INDEX:
        return _index(facts, node).expr
    return _condition(facts, node) if node.dtype is BOOL else _data(facts, node)


def _is_evaluable(facts: Knowledge, expr: Expr) -> bool:
    """Whether `expr` can be evaluated now. A read outside a constant table is left for the bounds check to find."""
    places = (pair for load in loads_in(expr) for pair in zip(load.indices, load.buffer.shape, strict=False))
    return can_evaluate(expr) and all(facts.proves((index >= 0) & (index < length)) for index, length in places)


def _sum(facts: Knowledge, polynomial: Polynomial) -> Polynomial:
    values = {atom: facts.simplify(atom) for atom in polynomial.atoms}
    if any(value is not atom for atom, value in values.items()):
        total = Polynomial.number(0)
        for monomial, coefficient in polynomial.terms.items():
            factors = (polynomial_of(values[atom]) for atom in monomial)
            total += functools.reduce(Polynomial.__mul__, factors, Polynomial.number(coefficient))
        polynomial = total
    return recombine(facts, sum_periods(polynomial))


def _index(facts: Knowledge, node: Expr) -> Polynomial:
    """The canonical polynomial of an INDEX node whose children are simplified."""
    match node:
        case Binary("//" | "%" as op, a, b):
            return divide(facts, polynomial_of(a), polynomial_of(b))[op == "%"]
        case Binary("rounddiv", a, b):
            return divide_to_nearest(facts, polynomial_of(a), polynomial_of(b))
        case Binary(">>", a, Const(count)) if 0 <= count < 63:
            return divide(facts, polynomial_of(a), Polynomial.number(1 << int(count)))[0]
        case Binary("<<", a, Const(count)) if 0 <= count < 63:
            return polynomial_of(a) * (1 << int(count))
        case Binary("min" | "max" as op, a, b):
            return polynomial_of(_extreme(facts, op, a, b))
        case Binary(op, a, b):
            return polynomial_of(operate(op, a, b))
        case Unary("abs", a):
            return polynomial_of(_extreme(facts, "max", a, (-polynomial_of(a)).expr))
        case Unary("neg" | "~" as sign, a):
            return -polynomial_of(a) - int(sign == "~")
        case Cast(_, value):
            return widened(facts, value)
    return Polynomial.atom(node)


def _extreme(facts: Knowledge, op: BinaryOp, a: Expr, b: Expr) -> Expr:
    """The minimum or maximum of those operands that can matter. This drops idle clamps."""

    def operands(expr: Expr) -> list[Expr]:
        return operands(expr.a) + operands(expr.b) if isinstance(expr, Binary) and expr.op == op else [expr]

    def beats(winner: Expr, loser: Expr) -> bool:
        lead = polynomial_of(winner) - polynomial_of(loser)
        return facts.is_nonnegative(lead if op == "max" else -lead)

    kept = operands(a)
    for new in operands(b):
        if isinstance(new, Const) and all(beats(new, old) for old in kept):
            kept = [new]
        elif not any(beats(old, new) for old in kept):
            kept = [old for old in kept if not beats(new, old)] + [new]
    kept.sort(key=lambda each: (isinstance(each, Const), each.is_static))
    return functools.reduce(lambda x, y: Binary(op, x, y), kept)


def widened(facts: Knowledge, value: Expr) -> Polynomial:
    """The simplified `value` converted to INDEX. The conversion moves inside integer arithmetic that cannot wrap."""

    def inner(operand: Expr) -> Expr:
        return cast(operand, INDEX)

    def holds_exactly(expr: Expr) -> bool:
        low, high = value.dtype.limits
        exact = facts.polynomial(expr)
        return facts.is_nonnegative(exact - low) and facts.is_nonnegative(-exact + high)

    if value.dtype is INDEX or isinstance(value, Const):
        return polynomial_of(inner(value))
    if value.dtype.is_integer and value.dtype is not UINT64:
        match value:
            case Binary("min" | "max" | "%" as op, a, b):
                return facts.polynomial(Binary(op, inner(a), inner(b)))
            case Binary("+" | "-" | "*" | "//" | "rounddiv" as op, a, b):
                exact = Binary(op, inner(a), inner(b))
                if fits(unwrapped_range(facts, value), value.dtype) or holds_exactly(exact):
                    return facts.polynomial(exact)
            case Binary("<<" | ">>" as op, a, Const(count) as b) if 0 <= count < value.dtype.bits:
                if fits(unwrapped_range(facts, value), value.dtype):
                    return facts.polynomial(Binary(op, inner(a), inner(b)))
            case Select(condition, a, b):
                return facts.polynomial(Select(condition, inner(a), inner(b)))
            case Cast(_, source) if not source.dtype.is_float and source.dtype is not UINT64:
                if holds_exactly(inner(source)):
                    return facts.polynomial(inner(source))
    atom = Cast(INDEX, value)
    return _float_to_division(facts, atom) or Polynomial.atom(atom)


def _float_to_division(facts: Knowledge, formula: Cast) -> Polynomial | None:
    """The integer division that equals a float formula, or a read of a constant table, at every i, if there is one.

    For example, int(floor(0.5*float(i) + 1e-5)) -> i // 2.
    """
    if formula.value.dtype is BOOL or (argument := sole_argument(formula)) is None or not _is_evaluable(facts, formula):
        return None
    low, high, _ = range_of(facts, argument)
    if not (isinstance(low, int) and isinstance(high, int) and (found := as_division(formula, argument, low, high))):
        return None
    numerator = polynomial_of(argument) * found.slope + found.offset
    return divide(facts, numerator, Polynomial.number(found.denominator))[0]


def _condition(facts: Knowledge, node: Expr) -> Expr:
    match node:
        case Binary(op, a, b):
            node = a if a is b and op in ("&", "|") else operate(op, a, b)
        case Unary("~", a):
            node = invert(a)
        case Compare(_, a, _) if a.dtype is INDEX or (a.dtype.is_integer and not node.buffers):
            return TRUE if facts.proves(node) else FALSE if facts.proves(invert(node)) else node
    low, high, _ = range_of(facts, node)
    return const(low, BOOL) if low == high else node


def _data(facts: Knowledge, node: Expr) -> Expr:
    if not isinstance(node, Binary):
        return node.value if isinstance(node, Cast) and node.value.dtype is node.dtype else node
    if node.op in ("min", "max"):
        a, b = range_of(facts, node.a), range_of(facts, node.b)
        a_lead, b_lead = (b.low - a.high, a.low - b.high) if node.op == "min" else (a.low - b.high, b.low - a.high)
        # Of equal floats the second is taken, which tells 0.0 from -0.0. A NaN always wins.
        if (a_lead > 0 and not b.may_be_nan) or (a_lead == 0 and node.dtype.is_integer):
            return node.a
        if b_lead >= 0 and not a.may_be_nan:
            return node.b
    return node if node.dtype.is_float else operate(node.op, node.a, node.b)


def _fold(facts: Knowledge, fold: Reduce) -> Expr:
    inside, extents = facts, []
    own: tuple[Var, ...] = (*fold.axes, *fold.accumulators)
    for var in own:
        inside = inside.forgetting(var)
    for axis, extent in zip(fold.axes, fold.extents, strict=True):
        extents.append(inside.simplify(extent))
        inside = inside.within(axis, extent)
    inits, updates = tuple(map(facts.simplify, fold.inits)), tuple(map(inside.simplify, fold.updates))
    return fold.replace(extents=tuple(extents), inits=inits, updates=updates)
