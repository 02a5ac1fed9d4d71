"""rolling_buffer: marks the axis along which a placed block keeps its rows. Lowering makes the ring."""

from __future__ import annotations

from dataclasses import replace

from aliquot.ir.expr import Binary, Expr, Var
from aliquot.ir.ops import constant_value
from aliquot.ir.stmt import Block
from aliquot.schedule.checks import require_sole_writer
from aliquot.schedule.program import Program, RefusalError


def rolling_buffer(program: Program, block: Block, axis: int | None) -> Program:
    if block.region is None:
        raise RefusalError(
            f"'{block.name}' is computed only once, so no rows are shared between iterations",
            "call compute_at on it first, with the consumer's loop over rows",
        )
    if not block.region:
        raise RefusalError(f"'{block.name}' has no axis", "leave it outside the loop")
    require_sole_writer(program, block)
    if axis is None:
        axis = _sliding_axis(program, block, [span.start + span.count for span in block.region])
    if not 0 <= axis < len(block.region):
        raise RefusalError(f"'{block.name}' has no axis {axis}", f"give one from 0 to {len(block.region) - 1}")
    return program.replacing(block, replace(block, rolling_axis=axis))


def _sliding_axis(program: Program, block: Block, ends: list[Expr]) -> int:
    """The axis whose span moves most often: a move along any other empties the ring."""
    for loop in reversed(program.home(block)):
        moving = [dim for dim, end in enumerate(ends) if loop.var in end.variables]
        if moving and constant_value(loop.extent) != 1:
            return min(reversed(moving), key=lambda dim: _period(ends[dim], loop.var))
    return 0


def _period(expr: Expr, var: Var) -> tuple[float, float]:
    """Ranks how long `expr` stays the same as `var` counts, by the divisions that take a fused loop apart."""
    found: dict[Expr, tuple[float, float, bool]] = {var: (0, 1, False)}

    def visit(node: Expr) -> tuple[float, float, bool]:
        """Divisions by sizes, the product of constant divisors, and whether a remainder has ended the digit."""
        if node not in found:
            sizes, steps, ended = min(visit(child) for child in node.children() if var in child.variables)
            if isinstance(node, Binary) and node.op == "//" and not ended:
                divisor = constant_value(node.b)
                sizes, steps = (sizes + 1, steps) if divisor is None else (sizes, steps * divisor)
            found[node] = sizes, steps, ended or (isinstance(node, Binary) and node.op == "%")
        return found[node]

    return visit(expr)[:2]
