"""Where a select tests positions, as padding and concatenation do, gives whole vectors on either side their own code.

The inside then loads with no clamp, the outside is a fill, and only a vector across the border tests each lane.

Before:
    for i_1 in lanes(8):
      y[i_0 * 8 + i_1] = select(3 <= i_0 * 8 + i_1, x[i_0 * 8 + i_1 - 3], 0i32)

After:
    if 3 - i_0 * 8 <= 0:
      for i_1 in lanes(8):
        y[i_0 * 8 + i_1] = x[i_0 * 8 + i_1 - 3]
    else:
      for i_1 in lanes(8):
        y[i_0 * 8 + i_1] = select(3 <= i_0 * 8 + i_1, x[i_0 * 8 + i_1 - 3], 0i32)
"""

from __future__ import annotations

from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.arith.statements import Scope
from aliquot.ir.dtype import INDEX
from aliquot.ir.expr import FALSE, TRUE, Binary, Compare, Expr, Select, Unary, Var
from aliquot.ir.ops import invert
from aliquot.ir.stmt import For, PrimFunc, Stmt, Store, branch
from aliquot.ir.visit import expressions_in, loads_in, map_expressions, rewriter, walk, walk_statements
from aliquot.target import Target

_MAX_VERSIONS = 9
_MAX_ADDED_LOADS = 24
"""Later passes copy each load of each version for every jammed row and every length of window."""


def split_selects(func: PrimFunc, target: Target) -> PrimFunc:
    def rule(stmt: Stmt, scope: Scope) -> Stmt | None:
        if isinstance(stmt, For) and stmt.kind == "vectorized":
            return _split_within_budget(stmt, scope.facts, scope.variables)
        return None

    return replace(func, body=Scope.of(func).rewrite(func.body, rule))


def _split_within_budget(loop: For, facts: Facts, known: frozenset[Var]) -> Stmt:
    versions, most_loads = _MAX_VERSIONS, _count_loads(loop) + _MAX_ADDED_LOADS
    while _count_loads(result := _split(loop, facts, known, versions)) > most_loads:
        versions //= 2
    return result


def _count_loads(stmt: Stmt) -> int:
    return sum(len(loads_in(*each.values)) for each in walk_statements(stmt) if isinstance(each, Store))


def _split(loop: For, facts: Facts, known: frozenset[Var], versions: int) -> Stmt:
    """`known` has the variables that are defined around `loop`."""
    inner = {each.var: each.extent for each in walk_statements(loop) if isinstance(each, For)}
    for node in reversed(walk(*expressions_in(loop))) if versions > 1 else ():
        if not isinstance(node, Select) or not node.buffers or (condition := node.condition).buffers:
            continue
        if condition.is_static or not condition.variables <= known | set(inner):
            continue
        always, never = (facts.simplify(_for_all(each, inner, facts)) for each in (condition, invert(condition)))
        if (always is FALSE and never is FALSE) or not always.variables | never.variables <= known:
            continue
        inside, outside = (
            _split(_assuming(loop, condition, outcome), facts, known, versions // 2) for outcome in (TRUE, FALSE)
        )
        is_uniform = condition.variables.isdisjoint(inner)
        return branch(always, inside, outside if is_uniform else branch(never, outside, loop))
    return loop


def _for_all(condition: Expr, over: dict[Var, Expr], facts: Facts) -> Expr:
    """A condition free of `over`, under which `condition` holds for all their values."""
    if condition.variables.isdisjoint(over):
        return condition
    match condition:
        case Binary("&", a, b):
            return _for_all(a, over, facts) & _for_all(b, over, facts)
        case Binary("|", a, b):
            return _for_all(a, over, facts) | _for_all(b, over, facts)
        case Unary("~", Binary("&", a, b)):
            return _for_all(invert(a) | invert(b), over, facts)
        case Unary("~", Binary("|", a, b)):
            return _for_all(invert(a) & invert(b), over, facts)
        case Compare("<" | "<=" as op, a, b) if a.dtype is INDEX:
            most = facts.interval(a - b, over).high
            return FALSE if most is None else most < 0 if op == "<" else most <= 0
    return FALSE


def _assuming(loop: For, condition: Expr, outcome: Expr) -> For:
    def choose(node: Expr) -> Expr | None:
        if isinstance(node, Select) and node.condition is condition:
            return node.if_true if outcome is TRUE else node.if_false
        return None

    return replace(loop, body=map_expressions(loop.body, rewriter(choose)))
