"""What one operation costs, for the scheduler's estimates and for those of lowered code alike."""

from __future__ import annotations

from aliquot.ir.dtype import BOOL
from aliquot.ir.expr import Binary, Call, Cast, Compare, Const, Expr, Load, Reduce, Reinterpret, Unary, Var
from aliquot.target import Cycles


def operation_cycles(node: Expr, cycles: Cycles) -> float:
    """For one register of it, apart from its operands. A load counts as nothing: its cost is that of its access."""
    match node:
        case Const() | Var() | Load() | Reduce() | Reinterpret():
            return 0
        case Binary("//" | "%" | "rounddiv", _, Const(divisor)):
            return cycles.simple if int(divisor).bit_count() == 1 else cycles.divide
        case Binary("//" | "%" | "rounddiv"):
            return cycles.divide * 8
        case Binary("/") | Unary("sqrt"):
            return cycles.divide
        case Call("minimum" | "maximum"):
            return 4 * cycles.simple
        case Call(function) if function != "fma":
            return cycles.elementary * (4 if function == "pow" else 1)
        case Binary("*") | Cast() | Call():
            return cycles.multiply
    return cycles.multiply if node.dtype.is_float else cycles.simple


def lane_bytes(node: Expr) -> int:
    """How wide a lane of `node` is. A bool is as wide as what was compared."""
    if isinstance(node, Compare | Cast):
        return max(node.dtype.bytes, next(node.children()).dtype.bytes)
    return 1 if node.dtype is BOOL else node.dtype.bytes
