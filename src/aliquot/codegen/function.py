"""A lowered function as LLVM text, with the calling convention of `abi`."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from aliquot.codegen import abi
from aliquot.codegen.builder import Builder
from aliquot.codegen.expressions import Emitter
from aliquot.codegen.isa import instruction_set
from aliquot.codegen.kept_tables import KeptTables
from aliquot.codegen.statements import RUNNER, Workers, emit_statement, static_parts
from aliquot.codegen.storage import Storage
from aliquot.codegen.values import Module, Value, literal
from aliquot.codegen.views import View
from aliquot.codegen.workload import nanoseconds
from aliquot.ir.dtype import BOOL, MAX_SIZE
from aliquot.ir.expr import Buffer
from aliquot.ir.stmt import For, PrimFunc, Stmt, statements_of
from aliquot.ir.visit import child_statements
from aliquot.target import Target


def emit_function(func: PrimFunc, target: Target, name: str, linked: dict[str, bytes] | None = None) -> str:
    module = Module(linked)
    define_function(module, func, target, f"i32 @{name}")
    return str(module)


def define_function(module: Module, func: PrimFunc, target: Target, heading: str, attributes: str = "") -> None:
    """`heading` is the linkage, the result type and the name."""
    b = Builder(module)
    *arguments, keeper = [Value(f"%a{number}", each) for number, each in enumerate(abi.argument_types(func)[:-1])]
    first_scalar = len(arguments) - len(func.scalars)
    views: dict[Buffer, View] = {}
    emit = Emitter(b, instruction_set(b, target), views, {})
    for var, value in zip(func.scalars, arguments[first_scalar:], strict=True):
        emit.known[var] = b.compare("ne", value, 0) if var.dtype is BOOL else value
        if var.kind == "size":
            b.return_unless(b.compare("ult", b.op("sub", value, 1), MAX_SIZE), abi.BAD_SIZE)
            b.call("llvm.assume", "void", 0, b.compare("sgt", value, 0))

    storage = Storage(func, emit, views)
    storage.add_constants()
    storage.add_parameters(arguments[: len(func.params)], iter(arguments[len(func.params) : first_scalar]))
    for assumption in func.assumptions:
        b.return_unless(emit(assumption), abi.OTHER_VARIANT)
    for position, check in enumerate(func.checks):
        b.return_unless(emit(check.condition), abi.FAILED_CHECK + position)

    workers: Workers = {}
    most_workers = literal(1)
    for loop in _outermost_parallel_loops(func.body):
        extent = emit(loop.extent) if loop.extent.is_static else literal(MAX_SIZE)
        workers[loop.var] = b.call("aq.workers", "i32", 0, RUNNER, emit(nanoseconds(loop, func, target)), extent)
        most_workers = b.intrinsic("smax", most_workers, b.convert("zext", workers[loop.var], "i64"))
    for expr in static_parts(func.body):  # Computed once, here.
        emit(expr)
    kept = KeptTables(func, b, keeper)
    block = storage.allocate(most_workers, kept)
    for nest in statements_of(func.body):
        run = functools.partial(emit_statement, nest, emit, workers)
        kept.unless_filled(run) if nest in kept.nests else run()
    kept.publish()
    b.call("free", "void", 0, block)
    b.line(f"ret i32 {abi.OK}")
    b.finish(f"{heading}({', '.join(map(str, [*arguments, keeper, RUNNER]))}) nounwind{attributes}")
    if workers:
        module.include("parallel_for")


def _outermost_parallel_loops(stmt: Stmt) -> Iterator[For]:
    if isinstance(stmt, For) and stmt.kind == "parallel":
        yield stmt
    else:
        for child in child_statements(stmt):
            yield from _outermost_parallel_loops(child)
