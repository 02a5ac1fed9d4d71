"""From statements to basic blocks. The body of a parallel loop becomes a function of its own."""

from __future__ import annotations

from dataclasses import replace

from aliquot.codegen.builder import Builder
from aliquot.codegen.expressions import Emitter
from aliquot.codegen.isa import instruction_set
from aliquot.codegen.values import Value, literal, vector_literal
from aliquot.codegen.vector_memory import Lanes
from aliquot.ir.expr import Const, Expr, Var
from aliquot.ir.stmt import For, If, Let, Seq, Stmt, Store
from aliquot.ir.vector import Every, Run, VectorLoop
from aliquot.ir.visit import buffers_read, buffers_written, expressions_in, walk

RUNNER = Value("%runner", "ptr")
_MAX_UNROLLED = 64

Workers = dict[Var, Value]
"""How many threads each parallel loop gets. A loop that is not listed runs on the current one."""


def emit_statement(stmt: Stmt, scope: Emitter, workers: Workers) -> None:
    b, emit = scope.b, scope.binding({})
    if loop := VectorLoop.of(stmt):
        return _vector_store(loop, emit)
    match stmt:
        case Seq(statements):
            for each in statements:
                emit_statement(each, scope, workers)
        case Store(targets, values):
            writes = [
                (emit.to_memory(v), emit.address(t.buffer, t.indices), t) for t, v in zip(targets, values, strict=True)
            ]
            for value, pointer, target in writes:
                b.store(value, pointer, scope.views[target.buffer].tag)
        case If(condition, body, otherwise):
            b.branch(
                emit(condition),
                lambda: emit_statement(body, scope, workers),
                lambda: emit_statement(otherwise or Seq(()), scope, workers),
                likely=isinstance(condition, Every),
            )
        case Let(var, value, body):
            emit_statement(body, scope.binding({var: emit(value)}), workers)
        case For(var, extent, _, "parallel") if var in workers:
            _parallel_loop(stmt, scope, emit(extent), workers[var])
        case For(var, Const(extent), body, "unrolled") if extent <= _MAX_UNROLLED:
            for position in range(int(extent)):
                emit_statement(body, scope.binding({var: literal(position)}), workers)
        case For(_, extent):
            _serial_loop(stmt, scope, literal(0), emit(extent), workers)
        case _:
            raise AssertionError(f"no code for {stmt}")


def static_parts(stmt: Stmt) -> list[Expr]:
    """The largest subexpressions that depend on the arguments alone."""
    roots = expressions_in(stmt)
    candidates = [*roots, *(child for node in walk(*roots) if not node.is_static for child in node.children())]
    return [expr for expr in dict.fromkeys(candidates) if expr.variables and expr.is_static]


def _serial_loop(loop: For, scope: Emitter, first: Value, end: Value, workers: Workers) -> None:
    def step(counter: Value, _: object) -> None:
        emit_statement(loop.body, scope.binding({loop.var: counter}), workers)

    scope.b.loop(first, end, step, writes=_tags_written(loop, scope))


def _tags_written(loop: For, scope: Emitter) -> list[str]:
    return [scope.views[buffer].tag for buffer in buffers_written(loop)]


def _vector_store(loop: VectorLoop, scope: Emitter) -> None:
    lanes = Lanes(scope.b, scope.isa, loop.lane, loop.width, None if loop.is_full else scope(loop.count))
    emit = replace(scope.binding({loop.lane: vector_literal(range(loop.width), "i64")}), lanes=lanes)
    # Storing each value at once frees its registers, but masks are best tested once for all.
    writes, is_eager = [], loop.is_full and buffers_read(loop.store).isdisjoint(buffers_written(loop.store))
    for target, value in zip(loop.store.targets, loop.store.values, strict=True):
        pointer = emit.address(target.buffer, target.indices)
        if not isinstance(target, Run):
            pointer = scope.b.spread(pointer, loop.width)
        writes.append((scope.views[target.buffer], pointer, emit.to_memory(value)))
        if is_eager:
            lanes.write([writes.pop()])
    lanes.write(writes)


def _parallel_loop(loop: For, scope: Emitter, extent: Value, workers: Value) -> None:
    outer, inner = scope.b, Builder(scope.b.module)
    captured: list[Value] = []

    def capture(value: Value) -> Value:
        if not value.text.startswith("%"):
            return value
        captured.append(value)
        return inner.load(inner.offset(Value("%closure", "ptr"), len(captured) - 1, "i64"), value.element)

    used, worker = buffers_read(loop) | buffers_written(loop), inner.convert("zext", Value("%worker", "i32"), "i64")
    views = {buffer: view.map_values(capture) for buffer, view in scope.views.items() if buffer in used}
    for buffer, view in views.items():
        if view.worker_bytes:
            views[buffer] = replace(
                view, pointer=inner.offset(view.pointer, inner.op("mul", worker, view.worker_bytes))
            )
    free = [expr for expr in scope.known if isinstance(expr, Var) and expr.kind == "local"]
    known = {expr: capture(scope(expr)) for expr in [*free, *static_parts(loop.body)]}
    body = Emitter(inner, instruction_set(inner, scope.isa.target), views, known, facts=scope.facts)
    _serial_loop(loop, body, Value("%first", "i64"), Value("%end", "i64"), {})
    inner.line("ret void")
    name = outer.module.fresh_global("loop")
    inner.finish(f"internal void {name}(ptr %closure, i32 %worker, i64 %first, i64 %end) nounwind noinline")

    closure = outer.on_stack(8 * len(captured))
    for position, value in enumerate(captured):
        outer.store(value, outer.offset(closure, position, "i64"))
    outer.call("aq.parallel_for", "void", 0, RUNNER, Value(name, "ptr"), closure, extent, workers)
    outer.overwrite(_tags_written(loop, scope))
