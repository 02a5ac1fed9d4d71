"""Walking and rewriting. Expressions are graphs with shared nodes, so each node is visited once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from aliquot.ir.expr import Buffer, Expr, Load, Select, Var
from aliquot.ir.stmt import Block, For, If, Let, PrimFunc, Seq, Stmt, Store, sequence


def walk(*roots: Expr) -> list[Expr]:
    """Every distinct node under `roots`, children before parents, from left to right."""
    seen: dict[Expr, None] = {}

    def visit(expr: Expr) -> None:
        for child in expr.children():
            if child not in seen:
                visit(child)
        seen[expr] = None

    for root in roots:
        visit(root)
    return list(seen)


def loads_in(*roots: Expr) -> list[Load]:
    return [node for node in walk(*roots) if isinstance(node, Load)]


def rewriter(rule: Callable[[Expr], Expr | None]) -> Callable[[Expr], Expr]:
    """A function that applies `rule` to each node, children first. `rule` returns None to keep a node."""
    done: dict[Expr, Expr] = {}

    def visit(expr: Expr) -> Expr:
        if (result := done.get(expr)) is None:
            rebuilt = expr.map_children(visit)
            changed = rule(rebuilt)
            result = done[expr] = rebuilt if changed is None else changed
        return result

    return visit


def substituter(values: Mapping[Var, Expr]) -> Callable[[Expr], Expr]:
    """A function that replaces free variables, all at once."""
    done: dict[Expr, Expr] = dict(values.items())

    def visit(expr: Expr) -> Expr:
        if (result := done.get(expr)) is None:
            result = done[expr] = expr if expr.variables.isdisjoint(values) else expr.map_children(visit)
        return result

    return visit


def substitute(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    return substituter(values)(expr)


def child_statements(stmt: Stmt) -> tuple[Stmt, ...]:
    match stmt:
        case Seq(body):
            return body
        case If(_, body, otherwise):
            return (body,) if otherwise is None else (body, otherwise)
        case For() | Let():
            return (stmt.body,)
        case Block():
            return (stmt.body,) if stmt.init is None else (stmt.init, stmt.body)
    return ()


def walk_statements(stmt: Stmt) -> Iterator[Stmt]:
    """`stmt` and every statement under it, in program order, parents first."""
    yield stmt
    for child in child_statements(stmt):
        yield from walk_statements(child)


def map_statements(stmt: Stmt, change: Callable[[Stmt], Stmt]) -> Stmt:
    """`stmt` with `change` applied to the statements directly under it. A Block counts as a leaf."""
    match stmt:
        case Seq(body):
            return sequence(map(change, body))
        case If(condition, body, otherwise):
            return If(condition, change(body), None if otherwise is None else change(otherwise))
        case For() | Let():
            return replace(stmt, body=change(stmt.body))
    return stmt


def own_expressions(stmt: Stmt) -> tuple[Expr, ...]:
    """What `stmt` itself evaluates. Of a Store's targets these are the indices."""
    match stmt:
        case Store(targets, values):
            return (*values, *(index for target in targets for index in target.indices))
        case If(condition):
            return (condition,)
        case Let(_, value):
            return (value,)
        case For(_, extent):
            return (extent,)
        case Block():
            spans = (expr for span in stmt.region or () for expr in (span.start, span.count, span.capacity))
            return (*stmt.bindings, stmt.predicate, *(axis.extent for axis in stmt.axes), *spans)
    return ()


def expressions_in(stmt: Stmt) -> list[Expr]:
    return [expr for each in walk_statements(stmt) for expr in own_expressions(each)]


def map_store(stmt: Store, change: Callable[[Expr], Expr]) -> Store:
    """`stmt` with `change` applied to each value and target. A target is a Load, and must stay one."""
    targets = tuple(target for target in map(change, stmt.targets) if isinstance(target, Load))
    assert len(targets) == len(stmt.targets), "a store's target must stay an element of a buffer"
    return Store(targets, tuple(map(change, stmt.values)))


def map_expressions(stmt: Stmt, change: Callable[[Expr], Expr]) -> Stmt:
    """`stmt` with `change` applied to every whole expression in or under it."""
    return map_own_expressions(map_statements(stmt, lambda child: map_expressions(child, change)), change)


def map_own_expressions(stmt: Stmt, change: Callable[[Expr], Expr]) -> Stmt:
    """`stmt` with `change` applied to what it evaluates itself. A Block counts as a leaf."""
    match stmt:
        case Store():
            return map_store(stmt, change)
        case If(condition):
            return replace(stmt, condition=change(condition))
        case Let(_, value):
            return replace(stmt, value=change(value))
        case For(_, extent):
            return replace(stmt, extent=change(extent))
        case Block():
            return replace(
                stmt,
                axes=tuple(replace(axis, extent=change(axis.extent)) for axis in stmt.axes),
                bindings=tuple(map(change, stmt.bindings)),
                predicate=change(stmt.predicate),
                body=map_store(stmt.body, change),
                init=None if stmt.init is None else map_store(stmt.init, change),
                region=stmt.region and tuple(span.map(change) for span in stmt.region),
            )
    return stmt


def blocks_in(stmt: Stmt) -> list[Block]:
    return [each for each in walk_statements(stmt) if isinstance(each, Block)]


def reads_of(block: Block) -> list[Load]:
    """What `block` reads of other buffers, from left to right, but a value before its indices and its condition."""
    seen: dict[Expr, None] = {}
    pending = list(reversed(block.body.values + (block.init.values if block.init else ())))
    while pending:
        if (expr := pending.pop()) not in seen:
            seen[expr] = None
            children = list(expr.children())
            pending += reversed(children[1:] + children[:1] if isinstance(expr, Select) else children)
    return [node for node in seen if isinstance(node, Load) and node.buffer not in block.outputs]


def buffers_written(stmt: Stmt) -> set[Buffer]:
    return {target.buffer for each in walk_statements(stmt) if isinstance(each, Store) for target in each.targets}


def buffers_read(stmt: Stmt) -> set[Buffer]:
    return {buffer for expr in expressions_in(stmt) for buffer in expr.buffers}


def outputs_of(func: PrimFunc) -> tuple[Buffer, ...]:
    written = buffers_written(func.body)
    return tuple(param for param in func.params if param in written)
