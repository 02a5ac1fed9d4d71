"""The operations of `ir.evaluate`, on scalars and vectors alike. None of them traps or gives poison."""

from __future__ import annotations

import numpy as np

from aliquot.codegen.builder import Builder
from aliquot.codegen.isa import InstructionSet
from aliquot.codegen.values import Value, constant, literal, register_type
from aliquot.ir.dtype import BOOL, FLOAT16, INT32, DType

_PLAIN = {"+": "add", "-": "sub", "*": "mul", "/": "div", "&": "and", "|": "or", "^": "xor"}
_FLOAT_INTRINSICS = {"abs": "fabs", "round": "rint"}


def binary(b: Builder, op: str, x: Value, y: Value, dtype: DType) -> Value:
    if op in _PLAIN:
        return b.op("f" * dtype.is_float + _PLAIN[op], x, y)
    if op in ("<<", ">>"):
        name = "shl" if op == "<<" else "ashr" if dtype.is_signed else "lshr"
        return b.op(name, x, b.op("and", y, dtype.bits - 1))
    if dtype.is_float and y.is_finite_literal:  # Only x can be NaN, so one comparison does.
        return b.select(b.compare("ult" if op == "min" else "ugt", x, y), x, y)
    if dtype.is_float:
        wins = b.compare("olt" if op == "min" else "ogt", x, y)
        return b.select(b.op("or", wins, b.compare("uno", x, x)), x, y)
    return b.intrinsic(("s" if dtype.is_signed else "u") + op, x, y)


def divide(b: Builder, op: str, x: Value, y: Value, dtype: DType, *, positive_divisor: bool) -> Value:
    """`//`, `%` or `rounddiv`."""
    is_zero = b.compare("eq", y, 0)
    if not dtype.is_signed:
        quotient = b.op("udiv", x, b.intrinsic("umax", y, 1))
    elif positive_divisor:
        sign = b.op("ashr", x, dtype.bits - 1)  # For a negative x, x // y is ~(~x // y).
        quotient = b.op("xor", b.op("udiv", b.op("xor", x, sign), y), sign)
    else:
        quotient = _floor_quotient(b, x, y, is_zero)
    remainder = b.op("sub", x, b.op("mul", quotient, y))
    result = remainder if op == "%" else quotient
    if op == "rounddiv":
        below, above = (unary(b, "abs", each, dtype) for each in (remainder, b.op("sub", y, remainder)))
        rounds_up = b.compare("ugt", b.op("add", below, b.op("and", quotient, 1)), above)
        result = b.op("add", quotient, b.convert("zext", rounds_up, x.element))
    return result if positive_divisor else b.select(is_zero, literal(0, x.element), result)


def _floor_quotient(b: Builder, x: Value, y: Value, is_zero: Value) -> Value:
    negates = b.compare("eq", y, -1)  # The least integer over -1 would trap.
    divisor = b.select(b.op("or", is_zero, negates), literal(1, y.element), y)
    truncated = b.op("sdiv", x, divisor)
    left = b.op("sub", x, b.op("mul", truncated, divisor))
    too_high = b.op("and", b.compare("ne", left, 0), b.compare("slt", b.op("xor", left, divisor), 0))
    return b.select(negates, b.op("mul", x, -1), b.op("add", truncated, b.convert("sext", too_high, x.element)))


def compare(b: Builder, op: str, x: Value, y: Value, dtype: DType) -> Value:
    if op == "!=":
        return b.compare("une" if dtype.is_float else "ne", x, y)
    if op == "==":
        return b.compare("oeq" if dtype.is_float else "eq", x, y)
    return b.compare(("o" if dtype.is_float else "s" if dtype.is_signed else "u") + ("lt" if op == "<" else "le"), x, y)


def unary(b: Builder, op: str, x: Value, dtype: DType) -> Value:
    if dtype.is_float:
        if op == "neg":
            return b.emit(f"fneg {x}", x.element, x.lanes, x.order)
        return b.intrinsic(_FLOAT_INTRINSICS.get(op, op), x)
    match op:
        case "~":
            return b.op("xor", x, -1)
        case "neg":
            return b.op("mul", x, -1)
        case "abs" if dtype.is_signed:
            return b.intrinsic("smax", x, b.op("mul", x, -1))
        case "next_power_of_two":
            below = b.op("sub", b.intrinsic("smax", x, 1), 1)
            zeros = b.call(f"llvm.ctlz.{x.suffix}", x.element, x.lanes, below, literal(0, "i1")).in_order(x.order)
            return b.op("shl", literal(1, x.element), b.op("sub", literal(dtype.bits, x.element), zeros))
    return x


def convert(b: Builder, isa: InstructionSet, x: Value, source: DType, dtype: DType) -> Value:
    element = register_type(dtype)
    if source is FLOAT16:
        return b.convert("fpext", b.convert("bitcast", x, "half"), element)
    if dtype is FLOAT16:
        return b.convert("bitcast", b.convert("fptrunc", x, "half"), element)
    if dtype is BOOL:
        return compare(b, "!=", x, literal(0, x.element), source)
    if source.is_float:
        if dtype.is_float:
            return b.convert("fpext" if dtype.bits > source.bits else "fptrunc", x, element)
        return _float_to_integer(b, isa, x, source, dtype)
    if dtype.is_float:
        return b.convert("sitofp" if source.is_signed else "uitofp", x, element)
    narrows = source is not BOOL and dtype.bits < source.bits
    return b.convert("trunc" if narrows else "sext" if source.is_signed else "zext", x, element)


def _float_to_integer(b: Builder, isa: InstructionSet, x: Value, source: DType, dtype: DType) -> Value:
    """LLVM's own saturating conversion is scalar on x86, so this one clamps first."""
    if dtype is INT32 and (quick := isa.to_int32(x)):
        return quick
    low, high = dtype.limits
    top = source.numpy.type(high)
    if exceeds := int(top) > high:
        top = np.nextafter(top, source.numpy.type(0))
    floor, ceiling = constant(float(low), source), constant(float(top), source)
    inside = b.select(b.compare("ord", x, x), x, 0) if low else x
    inside = b.select(b.compare("ogt", inside, floor), inside, floor)
    inside = b.select(b.compare("olt", inside, ceiling), inside, ceiling)
    if dtype.bits < 32:
        words = b.convert("fptosi", inside, "i32")
        packs = words.bytes > isa.target.vector_bytes  # Saturating again is the quickest way to narrow two registers.
        return isa.saturate(words, INT32, dtype) if packs else b.convert("trunc", words, register_type(dtype))
    result = b.convert("fptosi" if dtype.is_signed else "fptoui", inside, register_type(dtype))
    return b.select(b.compare("ogt", x, ceiling), constant(high, dtype), result) if exceeds else result
