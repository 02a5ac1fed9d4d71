"""The rules that every function obeys, before and after each pass. A broken one is a fault in the compiler."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from aliquot.ir.dtype import BOOL, INDEX
from aliquot.ir.expr import Buffer, Expr, Load, Reduce, Var
from aliquot.ir.stmt import Block, For, If, Let, PrimFunc, Stmt, Store
from aliquot.ir.visit import blocks_in, child_statements, own_expressions, walk


class InvalidFunction(AssertionError):
    """A function breaks a rule of the IR. No user can cause this, so it is not an AliquotError."""


def verify(func: PrimFunc, after: str = "create_prim_func") -> None:
    """Raises InvalidFunction, naming the step that `func` came from, unless it is well formed."""
    try:
        _Verifier(func).function()
    except InvalidFunction as fault:
        raise InvalidFunction(f"after {after}: {fault}, in\n{func}") from None


def _names(things: Iterable[Var | Buffer]) -> str:
    return ", ".join(sorted(thing.name for thing in things))


class _Verifier:
    def __init__(self, func: PrimFunc) -> None:
        self.func = func
        self.arguments = frozenset(func.scalars)
        self.declared = frozenset((*func.params, *func.buffers))

    def function(self) -> None:
        func = self.func
        if len(self.declared) != len(func.params) + len(func.buffers):
            raise InvalidFunction("a buffer is declared twice")
        if stray := (func.private | func.zeroed).difference(func.buffers):
            raise InvalidFunction(f"{_names(stray)} is private or zeroed, but is no intermediate buffer")
        if repeated := [name for name, uses in Counter(each.name for each in blocks_in(func.body)).items() if uses > 1]:
            raise InvalidFunction(f"several blocks are named {repeated[0]}")
        for buffer in (*func.params, *func.buffers):
            self._static(buffer.shape, f"the shape of {buffer.name}")
        self._static(func.assumptions, "an assumption")
        for check in func.checks:
            self._expressions([check.condition], self.arguments)
            if early := {each for each in check.condition.buffers if each.data is None}.difference(func.params):
                raise InvalidFunction(f"a check reads {_names(early)}, which nothing has written by then")
        self._statement(func.body, self.arguments)

    def _static(self, exprs: tuple[Expr, ...], what: str) -> None:
        if not all(expr.is_static for expr in exprs):
            raise InvalidFunction(f"{what} is not static")
        self._expressions(exprs, self.arguments)

    def _statement(self, stmt: Stmt, scope: frozenset[Var]) -> None:
        self._expressions(own_expressions(stmt), scope)
        match stmt:
            case Store():
                self._store(stmt, scope)
            case If(condition) if condition.dtype is not BOOL:
                raise InvalidFunction(f"the condition `{condition}` is {condition.dtype}")
            case Let(var, value):
                scope = self._bind(var, value, scope)
            case For(var, extent):
                scope = self._bind(var, extent, scope)
            case Block():
                scope = self._block(stmt)
        for child in child_statements(stmt):
            self._statement(child, scope)

    def _bind(self, var: Var, like: Expr, scope: frozenset[Var]) -> frozenset[Var]:
        if var in scope:
            raise InvalidFunction(f"{var} is bound again inside its own scope")
        if var.dtype is not like.dtype:
            raise InvalidFunction(f"{var} is {var.dtype}, but `{like}` is {like.dtype}")
        return scope | {var}

    def _block(self, block: Block) -> frozenset[Var]:
        """Checks `block`, and returns the scope of its body, which sees the loops only through its axes."""
        if len(block.axes) != len(block.bindings):
            raise InvalidFunction(f"{block.name} has {len(block.axes)} axes and {len(block.bindings)} bindings")
        if block.init is not None and not any(axis.reduces for axis in block.axes):
            raise InvalidFunction(f"{block.name} has an init, but no reducing axis")
        scope = self.arguments
        for axis, binding in zip(block.axes, block.bindings, strict=True):
            scope = self._bind(axis.var, binding, scope)
        return scope

    def _store(self, store: Store, scope: frozenset[Var]) -> None:
        if len(store.targets) != len(store.values):
            raise InvalidFunction(f"{len(store.values)} values are stored in {len(store.targets)} targets")
        self._expressions(store.targets, scope)
        for target, value in zip(store.targets, store.values, strict=True):
            if target.buffer.data is not None:
                raise InvalidFunction(f"the constant {target.buffer.name} is written")
            if value.dtype is not target.dtype:
                raise InvalidFunction(f"`{target}` is {target.dtype}, but is given a {value.dtype}")

    def _expressions(self, exprs: Iterable[Expr], scope: frozenset[Var]) -> None:
        for expr in exprs:
            if unbound := expr.variables - scope:
                raise InvalidFunction(f"nothing binds {_names(unbound)} in `{expr}`")
            if unknown := [buffer for buffer in expr.buffers - self.declared if buffer.data is None]:
                raise InvalidFunction(f"nothing declares {_names(unknown)} in `{expr}`")
            for node in walk(expr):
                self._node(node)

    def _node(self, node: Expr) -> None:
        # Lowering may merge a buffer's last dimensions, so fewer indices are allowed once the blocks are gone.
        if isinstance(node, Load) and len(node.indices) != len(node.buffer.shape):
            too_many = len(node.indices) > len(node.buffer.shape)
            if too_many or blocks_in(self.func.body):
                raise InvalidFunction(f"`{node}` has {len(node.indices)} indices for {len(node.buffer.shape)} axes")
        if isinstance(node, Reduce):
            types = [[each.dtype for each in part] for part in (node.accumulators, node.inits, node.updates)]
            counters = (*node.axes, *node.extents)
            combines_each = len(node.combiner) in (0, len(node.accumulators))
            if (
                not combines_each
                or not types[0] == types[1] == types[2]
                or any(each.dtype is not INDEX for each in counters)
            ):
                raise InvalidFunction(f"the parts of `{node}` differ in number or type")
