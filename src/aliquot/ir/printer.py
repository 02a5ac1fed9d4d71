"""The IR as text."""

from aliquot.ir.expr import Const, Expr, Var


def format_expr(expr: Expr) -> str:
    if isinstance(expr, Var):
        return expr.name
    return str(expr.value) if isinstance(expr, Const) else f"{type(expr).__name__}{expr.fields}"
