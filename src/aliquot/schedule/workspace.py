"""What a Schedule keeps: a module's functions as they are now, and the trace. It turns handles into statements."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypeVar

from aliquot.errors import ArgumentTypeError, ArgumentValueError, ScheduleError
from aliquot.ir.expr import Buffer, Expr
from aliquot.ir.module import IRModule
from aliquot.ir.stmt import Block, For, PrimFunc, Seq, Stmt, statements_of, with_fast_math
from aliquot.ir.text import Scripted
from aliquot.ir.verify import verify
from aliquot.schedule import layout
from aliquot.schedule.program import Program, RefusalError
from aliquot.schedule.trace import Step, Trace
from aliquot.schedule.views import BlockHandle, LoopHandle

Result = TypeVar("Result")


class _State(NamedTuple):
    """One function under scheduling."""

    program: Program
    layouts: Mapping[Buffer, layout.Layout]
    renamed: Mapping[str, str]
    """The name that each decomposed block goes by now."""


class Workspace(Scripted):
    def __init__(
        self, func: PrimFunc | Mapping[str, PrimFunc], fast_math: bool = False, *, debug_mask: str | int = "none"
    ) -> None:
        """With a `debug_mask` other than "none" or 0, the function is verified after each primitive."""
        if not isinstance(func, PrimFunc | Mapping) or not func:
            raise ArgumentTypeError(
                f"func: got {type(func).__name__}, expected the result of te.create_prim_func, or a Schedule's .mod"
            )
        if not isinstance(debug_mask, int) and debug_mask not in ("none", "all"):
            raise ArgumentValueError(f'debug_mask: got {debug_mask!r}, expected "none", "all" or an integer')
        module = IRModule({"main": func} if isinstance(func, PrimFunc) else func)
        # Every attribute is replaced and never changed, so a shallow copy of a schedule is independent.
        self._given = {name: with_fast_math(each, fast_math) for name, each in module.items()}
        self._states: Mapping[str, _State] = {}
        """Of the functions that have been looked at. The others are left to the automatic scheduler."""
        self._function = self._default = "main" if "main" in module else next(iter(module))
        self._is_default_chosen = "main" in module or len(module) == 1
        self._verifies = debug_mask not in ("none", 0)
        self._trace = Trace({name: each.scalars for name, each in module.items()})
        if len(module) == 1:
            self._turn_to(self._default)

    @property
    def mod(self) -> IRModule:
        """The functions by name. A single function that was given by itself is "main"."""
        scheduled = {name: layout.with_layouts(each.program.func, each.layouts) for name, each in self._states.items()}
        return IRModule(self._given | scheduled)

    def script(self, *, show_meta: bool = False) -> str:
        """The TVMScript of `mod`."""
        return self.mod.script()

    def show(self, style: str | None = None, black_format: bool | None = None, *, show_meta: bool = False) -> None:
        """Prints the script, and then the trace."""
        print(self.script(), self._trace.script(), sep="\n\n")

    def work_on(self, func_name: str) -> None:
        """Chooses the function in which blocks are looked up by name."""
        with self._asking("work on", func_name, function=func_name):
            self._default, self._is_default_chosen = func_name, True
        self._record("work_on", func_name, result=None)

    @property
    def trace(self) -> Trace:
        """The steps so far. It prints as a script that repeats them on a schedule named `sch`."""
        return self._trace

    def copy(self) -> Self:
        """An independent schedule, in which this one's handles are valid."""
        return copy.copy(self)

    @property
    def _state(self) -> _State:
        return self._states[self._function]

    @property
    def _program(self) -> Program:
        return self._state.program

    @_program.setter
    def _program(self, program: Program) -> None:
        self._update(program=program)

    def _update(self, **changes: Any) -> None:
        self._states = {**self._states, self._function: self._state._replace(**changes)}

    def _turn_to(self, function: str) -> None:
        if not isinstance(function, str) or function not in self._given:
            raise RefusalError(
                f"there is no function {function!r}", f"choose one of {', '.join(map(repr, self._given))}"
            )
        self._function = function
        if function not in self._states:
            opened = _State(Program(replace(self._given[function], scheduled=True)), {}, {})
            self._states = {**self._states, function: opened}

    @contextlib.contextmanager
    def _asking(self, verb: str, *subjects: object, at: object = None, function: str | None = None) -> Iterator[None]:
        """Works on the function of the handles, and turns a refusal into an error that says what was asked."""
        before = self._states
        try:
            owners = {each.function for each in (*subjects, at) if isinstance(each, BlockHandle | LoopHandle)}
            if len(owners) > 1:
                raise RefusalError("they belong to different functions", "take all from one")
            if not owners and function is None and not self._is_default_chosen:
                raise RefusalError("the module has several functions", "give func_name, or call work_on")
            self._turn_to(next(iter(owners), self._default) if function is None else function)
            yield
        except RefusalError as refusal:
            self._states = before
            request = f"cannot {verb} {', '.join(map(_described, subjects))}".strip()
            place = "" if at is None else f" at {_described(at)}"
            raise ScheduleError(request + place, refusal.cause, refusal.remedy) from None

    def _record(self, primitive: str, *arguments: object, result: Result, **keywords: object) -> Result:
        given = {
            name: value for name, value in keywords.items() if isinstance(value, Expr) or value or type(value) is int
        }
        if self._verifies:
            verify(self.mod[self._function], after=primitive)
        self._trace = replace(self._trace, steps=(*self._trace.steps, Step(primitive, arguments, given, result)))
        return result

    def _is_root(self, handle: object) -> bool:
        """Whether it is TVM's name for the function's whole body."""
        name = handle.name if isinstance(handle, BlockHandle) else handle
        return isinstance(name, str) and name == "root" and name not in self._program.blocks

    def _statement(self, handle: object) -> Stmt:
        if self._is_root(handle):
            return Seq(statements_of(self._program.func.body))
        return self._loop(handle) if isinstance(handle, LoopHandle) else self._block(handle)

    def _block(self, handle: object) -> Block:
        name = handle.name if isinstance(handle, BlockHandle) else handle
        if not isinstance(name, str):
            raise RefusalError(f"got {handle!r}, expected a block", "give a block's name, or the result of get_block")
        blocks = self._program.blocks
        block = blocks.get(name) or blocks.get(self._state.renamed.get(name, name))
        if (block := block or next((each for each in blocks.values() if name and each.alias == name), None)) is None:
            cause = "it stands for the whole function" if self._is_root(name) else "the function has no such block"
            raise RefusalError(cause, f"choose one of {', '.join(map(repr, blocks))}")
        return block

    def _loop(self, handle: object) -> For:
        if not isinstance(handle, LoopHandle):
            raise RefusalError(f"got {handle!r}, expected a loop", "give a result of get_loops, split or fuse")
        if (loop := self._program.loops.get(handle.var)) is None:
            raise RefusalError(
                f"loop '{handle.var.name}' is gone: it was split or fused, or its block was moved or inlined",
                "call get_loops again",
            )
        return loop

    def _loops(self, handles: Sequence[object]) -> list[For]:
        if not handles:
            raise RefusalError("no loop was given", "pass the loops as separate arguments")
        return list(map(self._loop, handles))


def _described(handle: object) -> str:
    if isinstance(handle, LoopHandle):
        return f"loop '{handle.var.name}'"
    return repr(handle.name if isinstance(handle, BlockHandle) else handle)
