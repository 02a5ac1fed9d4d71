"""A function under scheduling: where its blocks and loops are, who reads what, and the edits that primitives share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from aliquot.arith.facts import Facts
from aliquot.ir.expr import Buffer, Expr, Load, Var
from aliquot.ir.ops import all_of, conjuncts
from aliquot.ir.stmt import Axis, Block, For, PrimFunc, Seq, Stmt, sequence, statements_of
from aliquot.ir.visit import buffers_read, buffers_written, map_store, own_expressions, reads_of
from aliquot.locks import cached_property


class RefusalError(Exception):
    """Why a primitive does not apply. `Schedule` adds what was asked, which makes it a ScheduleError."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(cause, remedy)
        self.cause, self.remedy = cause, remedy


class _Nest:
    """An index of one top-level statement. A rewrite keeps those of the nests that it leaves alone."""

    def __init__(self, root: Stmt) -> None:
        self.root = root
        self.blocks: dict[str, Block] = {}
        self.loops: dict[Var, For] = {}
        self.around: dict[Stmt, tuple[For, ...]] = {}
        self._index(root, ())

    def _index(self, stmt: Stmt, around: tuple[For, ...]) -> None:
        self.around[stmt] = around
        match stmt:
            case Block(name):
                self.blocks[name] = stmt
            case For(var, _, body):
                self.loops[var] = stmt
                self._index(body, (*around, stmt))
            case Seq(body):
                for each in body:
                    self._index(each, around)

    @cached_property
    def written(self) -> set[Buffer]:
        return buffers_written(self.root)

    @cached_property
    def read_from_others(self) -> set[Buffer]:
        return buffers_read(self.root) - self.written

    @cached_property
    def region_tables(self) -> set[Buffer]:
        statements = (*self.loops.values(), *self.blocks.values())
        return {buffer for stmt in statements for expr in own_expressions(stmt) for buffer in expr.buffers}


class Program:
    """An index of one function, whose body is loops and blocks only."""

    def __init__(self, func: PrimFunc, earlier: Program | None = None) -> None:
        """Indexes `func`. If it is a rewrite of the program `earlier`, what was found about that one is reused."""
        self.func = func
        self.facts: Facts = Facts.of(func) if earlier is None else earlier.facts
        self.doubts: list[Expr] | None = None if earlier is None else earlier.doubts
        """If a list, it gets the conditions on sizes that were taken to hold, which each call must then check."""
        known = {} if earlier is None else earlier._nests
        self._nests: dict[Stmt, _Nest] = {root: known.get(root) or _Nest(root) for root in statements_of(func.body)}
        self.blocks: dict[str, Block] = {}
        """The blocks by name, in program order."""
        self.loops: dict[Var, For] = {}
        self._around: dict[Stmt, tuple[For, ...]] = {func.body: ()}
        for nest in self._nests.values():
            self.blocks |= nest.blocks
            self.loops |= nest.loops
            self._around |= nest.around

    def around(self, stmt: Stmt) -> tuple[For, ...]:
        """The loops that enclose `stmt`, outermost first."""
        return self._around[stmt]

    def down_to(self, loop: For) -> tuple[For, ...]:
        """The loops that enclose the body of `loop`."""
        return (*self._around[loop], loop)

    def common_loops(self, blocks: Iterable[Block]) -> tuple[For, ...]:
        levels = zip(*map(self.around, blocks), strict=False)
        return tuple(level[0] for level in levels if all(loop is level[0] for loop in level))

    def blocks_under(self, loop: For) -> list[Block]:
        return [block for block in self.blocks.values() if loop in self._around[block]]

    def nest_of(self, stmt: Stmt, depth: int = 0) -> Stmt:
        """The statement that holds `stmt` and lies inside `depth` loops."""
        return (*self._around[stmt], stmt)[depth]

    def facts_within(self, loops: Iterable[For]) -> Facts:
        facts = self.facts
        for loop in loops:
            facts = facts.within(loop.var, loop.extent)
        return facts

    def writers(self, buffer: Buffer) -> list[Block]:
        return [block for block in self.blocks.values() if buffer in block.outputs]

    def producers(self, block: Block) -> list[Block]:
        return [each for each in self.blocks.values() if not block.inputs.isdisjoint(each.outputs)]

    def consumers(self, block: Block) -> list[Block]:
        return [each for each in self.blocks.values() if not each.inputs.isdisjoint(block.outputs)]

    def upstream(self, blocks: Iterable[Block]) -> set[Block]:
        """`blocks` and all that they depend on."""
        found, read = set(blocks), set[Buffer]()
        for block in reversed(self.blocks.values()):
            if block in found or not read.isdisjoint(block.outputs):
                found.add(block)
                read.update(block.inputs)
        return found

    def downstream(self, blocks: Iterable[Block]) -> set[Block]:
        """`blocks` and all that depends on them."""
        found, written = set(blocks), set[Buffer]()
        for block in self.blocks.values():
            if block in found or not written.isdisjoint(block.inputs):
                found.add(block)
                written.update(block.outputs)
        return found

    def home(self, block: Block) -> tuple[For, ...]:
        """The loops in each iteration of which `block` computes its region anew. There are none before `compute_at`."""
        if block.region is None:
            return ()
        return self.common_loops([block, *self.consumers(block)])

    def region_condition(self, block: Block) -> Expr:
        """Whether an iteration of the block's `home` computes its region at all."""
        own = [loop.var for loop in self.around(block)[len(self.home(block)) :]]
        return all_of(each for each in conjuncts(block.predicate) if each.variables.isdisjoint(own))

    def region_tables(self) -> set[Buffer]:
        """The tables on which a region depends."""
        return {buffer for nest in self._nests.values() for buffer in nest.region_tables}

    def with_body(self, body: Stmt, buffers: Sequence[Buffer] | None = None) -> Program:
        kept = self.func.buffers if buffers is None else tuple(buffers)
        return Program(replace(self.func, body=body, buffers=kept), self)

    def replacing(self, old: Stmt, new: Stmt | None) -> Program:
        """This program with `new` in the place of `old`. Loops that are left empty go too."""
        for loop in reversed(self._around[old]):
            body = _swapped(loop.body, old, new)
            old, new = loop, replace(loop, body=body) if statements_of(body) else None
        return self.with_body(_swapped(self.func.body, old, new))

    def sorted(self) -> Program:
        """This program with each top-level nest after those that it reads from, and otherwise in the same order."""
        waiting, done = list(self._nests.values()), []
        unwritten = Counter(buffer for nest in waiting for buffer in nest.written)
        while waiting:
            for position, nest in enumerate(waiting):
                # Of two nests that write one buffer, the first initialises it.
                is_first = all(other.written.isdisjoint(nest.written) for other in waiting[:position])
                if is_first and not any(unwritten[buffer] for buffer in nest.read_from_others):
                    done.append(waiting.pop(position).root)
                    unwritten.subtract(nest.written)
                    break
            else:
                names = ", ".join(sorted(buffer.name for nest in waiting for buffer in nest.written))
                raise RefusalError(
                    f"the loop nests that compute {names} would each have to run before another",
                    "move or inline the stages between them first",
                )
        return self.with_body(sequence(done))


def _swapped(body: Stmt, old: Stmt, new: Stmt | None) -> Stmt:
    return sequence(new if each is old else each for each in statements_of(body))


def buffers_read_by(block: Block) -> list[Buffer]:
    """The block's `inputs`, in the order in which they are printed and numbered."""
    return list(dict.fromkeys(load.buffer for load in reads_of(block)))


def spatial_axes(block: Block) -> list[Axis]:
    return [axis for axis in block.axes if not axis.reduces]


def spatial_bindings(block: Block) -> list[Expr]:
    return [binding for axis, binding in zip(block.axes, block.bindings, strict=True) if not axis.reduces]


def reducing_bindings(block: Block) -> list[Expr]:
    return [binding for axis, binding in zip(block.axes, block.bindings, strict=True) if axis.reduces]


def is_reduced_over(block: Block, loop: For) -> bool:
    return any(loop.var in binding.variables for binding in reducing_bindings(block))


def redirecting(places: Mapping[Buffer, Callable[[tuple[Expr, ...]], Expr]]) -> Callable[[Expr], Expr]:
    """A function that replaces each element of the given buffers by what `places` makes of its indices."""
    done: dict[Expr, Expr] = {}

    def visit(expr: Expr) -> Expr:
        if expr.buffers.isdisjoint(places):
            return expr
        if expr not in done:
            new = expr.map_children(visit)
            done[expr] = places[new.buffer](new.indices) if isinstance(new, Load) and new.buffer in places else new
        return done[expr]

    return visit


def map_values(block: Block, change: Callable[[Expr], Expr]) -> Block:
    """`block` with `change` applied to its stores."""
    init = None if block.init is None else map_store(block.init, change)
    return replace(block, body=map_store(block.body, change), init=init)


def map_blocks(stmt: Stmt, change: Callable[[Block], Stmt]) -> Stmt:
    match stmt:
        case Block():
            return change(stmt)
        case For():
            return replace(stmt, body=map_blocks(stmt.body, change))
    return sequence(map_blocks(each, change) for each in statements_of(stmt))
