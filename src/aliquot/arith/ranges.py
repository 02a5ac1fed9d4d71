"""Numbers between which the value of an expression of any type lies."""

from __future__ import annotations

import functools

from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import Polynomial, is_atom, polynomial_of
from aliquot.arith.range_arithmetic import (
    ANY_FLOAT,
    Range,
    comparison,
    conversion,
    float_operation,
    fused_multiply_add,
    hull,
    integer_operation,
    intersection,
    is_finite,
    product_ends,
    unary_operation,
    whole_range,
    wrapped,
)
from aliquot.ir.dtype import BOOL, INDEX, MAX_SIZE
from aliquot.ir.expr import Binary, Buffer, Call, Cast, Compare, Const, Expr, Load, Reduce, Select, Unary, Var

_WIDENING_STEPS = 3


def range_of(facts: Knowledge, expr: Expr) -> Range:
    if (result := facts.known_ranges.get(expr)) is None:
        owner = facts.about(expr.variables)
        if owner is not facts:
            result = range_of(owner, expr)
        elif expr in facts.truths:
            result = Range(int(facts.truths[expr]), int(facts.truths[expr]))
        else:
            result = _compute(facts, expr)
            result = intersection(result, facts.limits[expr]) if expr in facts.limits else result
        facts.known_ranges[expr] = result
    return result


def polynomial_range(facts: Knowledge, polynomial: Polynomial) -> Range:
    least: float = 0
    most: float = 0
    for monomial, coefficient in polynomial.terms.items():
        low: float = coefficient
        high: float = coefficient
        if coefficient.bit_length() > 200:  # It may be too large for a float, such as an infinite end.
            low, high = product_ends(low, high, 1, 1)
        for atom in monomial:
            factor = range_of(facts, atom)
            low, high = product_ends(low, high, factor.low, factor.high)
        least, most = least + low, most + high
    return Range(least, most)


def unwrapped_range(facts: Knowledge, expr: Binary) -> Range:
    """The range that an integer operation would have if it did not wrap."""
    a, b = range_of(facts, expr.a), range_of(facts, expr.b)
    if expr.op in ("<<", ">>"):
        b = b if b.low >= 0 and b.high < expr.dtype.bits else Range(0, expr.dtype.bits - 1)
        powers = Range(1 << int(b.low), 1 << int(b.high))
        return integer_operation("*" if expr.op == "<<" else "//", a, powers)
    return integer_operation(expr.op, a, b)


def _compute(facts: Knowledge, expr: Expr) -> Range:
    dtype = expr.dtype
    match expr:
        case Const(value):
            value = int(value) if dtype is BOOL else value
            return ANY_FLOAT if value != value else Range(value, value)
        case Var():
            return _variable_range(facts, expr)
        case Binary("+" | "-" | "*") if dtype is INDEX and not is_atom(expr):
            return polynomial_range(facts, polynomial_of(expr))
        case Binary(op, a, b) if dtype.is_float:
            return float_operation(op, range_of(facts, a), range_of(facts, b), dtype, same=a is b)
        case Binary():
            return wrapped(unwrapped_range(facts, expr), dtype)
        case Compare(op, a, b):
            return comparison(op, range_of(facts, a), range_of(facts, b))
        case Unary(op, a):
            return unary_operation(op, range_of(facts, a), dtype)
        case Call("fma", (a, b, c)):
            return fused_multiply_add(range_of(facts, a), range_of(facts, b), range_of(facts, c), dtype)
        case Call("minimum" | "maximum" as function, (a, b)):
            return float_operation(function[:3], range_of(facts, a), range_of(facts, b), dtype, same=a is b)
        case Call("libm.sin" | "libm.cos", (argument,)):
            return Range(-1.0, 1.0, not is_finite(range_of(facts, argument)))
        case Cast(_, value):
            return conversion(range_of(facts, value), value.dtype, dtype)
        case Select(condition, if_true, if_false):
            test = range_of(facts, condition)
            arms = [if_true] * (test.high > 0) + [if_false] * (test.low < 1)
            return functools.reduce(hull, (range_of(facts, arm) for arm in arms))
        case Load(buffer):
            return _buffer_range(buffer)
        case Reduce():
            return _fold_range(facts, expr)
    return whole_range(dtype)


def _variable_range(facts: Knowledge, var: Var) -> Range:
    result = Range(1, MAX_SIZE) if var.kind == "size" else whole_range(var.dtype)
    if var in facts.extents:
        result = Range(0, max(range_of(facts, facts.extents[var]).high - 1, 0))
    return intersection(result, range_of(facts, facts.definitions[var])) if var in facts.definitions else result


@functools.lru_cache(maxsize=256)
def _buffer_range(buffer: Buffer) -> Range:
    number = float if buffer.dtype.is_float else int
    if buffer.data is not None and buffer.data.size:
        low, high = number(buffer.data.min()), number(buffer.data.max())
        return ANY_FLOAT if low != low else Range(low, high)
    if buffer.value_range is None or tuple(buffer.value_range) == ANY_FLOAT[:2]:
        return whole_range(buffer.dtype)
    return Range(number(buffer.value_range[0]), number(buffer.value_range[1]))


def _fold_range(facts: Knowledge, fold: Reduce) -> Range:
    accumulator, update = fold.accumulators[fold.pick], fold.updates[fold.pick]
    result, steps = range_of(facts, fold.inits[fold.pick]), Range(1, 1)
    for var in (*fold.axes, *fold.accumulators):
        facts = facts.forgetting(var)
    for axis, extent in zip(fold.axes, fold.extents, strict=True):
        counts = integer_operation("max", range_of(facts, extent), Range(0, 0))
        steps, facts = integer_operation("*", steps, counts), facts.within(axis, extent)
    if isinstance(update, Binary) and update.op == "+" and fold.dtype.is_integer:
        for total, term in ((update.a, update.b), (update.b, update.a)):
            if total is accumulator:
                added = integer_operation("*", steps, range_of(facts, term))
                return wrapped(integer_operation("+", result, added), fold.dtype)
    # Otherwise a range will do that holds the start, and that a step cannot leave.
    for _ in range(_WIDENING_STEPS):
        wider = hull(result, range_of(facts.limiting(accumulator, result), update))
        if wider == result:
            return result
        result = wider
    return whole_range(fold.dtype)
