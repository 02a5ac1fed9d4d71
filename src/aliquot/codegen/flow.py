"""The blocks of one LLVM function. Each pure instruction is written once, outside every loop that allows it.

That is value numbering and loop-invariant code motion. They cost next to nothing here, where the loops are known and
properly nested, and they spare LLVM most of its pipeline.
"""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from aliquot.codegen.values import Module, Value, literal

_NAME = re.compile(r"%v\d+")
_MOST_REDUCED_ACCESSES = 32
"""LLVM's strength reduction pays in the tight loop of a reduction. Elsewhere it gains nothing, and can take seconds."""


@dataclass
class _Region:
    """A loop's body, or a branch's arm. Its lines join those of the region around it when it ends."""

    kind: Literal["loop", "arm", "sealed"]
    lines: list[str] = field(default_factory=list)
    names: dict[tuple[str, str], str] = field(default_factory=dict)
    """The instructions that are at hand, by their text and the state of the memory that they read."""
    written: set[str] = field(default_factory=set)
    """The tags of the buffers that it stores to."""


class Flow:
    def __init__(self, module: Module) -> None:
        self.module = module
        self._regions = [_Region("sealed")]
        self._depths: dict[str, int] = {}
        """The region in which each name is defined, counting from the outermost."""
        self._memory: dict[str, str] = {}
        """For each tag, a name that stands for the last store to its buffer."""
        self._allocations: list[str] = []
        self._numbers = itertools.count()
        self._block = "entry"

    def finish(self, header: str) -> None:
        lines = self._allocations + self._regions[0].lines
        body = "\n".join(line if line.endswith(":") else f"  {line}" for line in lines)
        self.module.definitions.append(f"define {header} {{\nentry:\n{body}\n}}\n")

    # Instructions

    def line(self, text: str) -> None:
        self._regions[-1].lines.append(text)

    def in_place(self, text: str) -> str:
        """The name of an instruction that has an effect, and so is neither moved nor shared."""
        name = self._fresh(len(self._regions) - 1)
        self.line(f"{name} = {text}")
        return name

    def pure(self, text: str, reads: str | None = None, *, may_fault: bool = False) -> str:
        """The name of an instruction without effects. A load `reads` a tag, and leaves no arm if it `may_fault`."""
        regions, memory = self._regions, self._memory.get(reads or "", "")
        least = max([self._depths.get(name, 0) for name in (*_NAME.findall(text), memory)])
        for region in regions[least:]:
            if name := region.names.get((text, memory)):
                return name
        depth = len(regions) - 1
        for inner in range(depth, least, -1):
            if regions[inner].kind == "loop":
                depth = inner - 1
            elif may_fault or regions[inner].kind == "sealed":
                break
        name = regions[depth].names[text, memory] = self._fresh(depth)
        regions[depth].lines.append(f"{name} = {text}")
        return name

    def overwrite(self, tags: Collection[str]) -> None:
        """Says that these buffers change here, so that no earlier load stands for a later one."""
        self._regions[-1].written.update(tags)
        self._memory.update(dict.fromkeys(tags, self._fresh(len(self._regions) - 1)))

    def on_stack(self, size: int) -> Value:
        pointer = Value(self._fresh(0), "ptr")
        self._allocations.append(f"{pointer.text} = alloca [{size} x i8], align 64")
        return pointer

    def _fresh(self, depth: int) -> str:
        name = f"%v{next(self._numbers)}"
        self._depths[name] = depth
        return name

    # Control

    def _start(self, label: str) -> None:
        self.line(f"{label}:")
        self._block = label

    @contextlib.contextmanager
    def _region(self, kind: Literal["loop", "arm", "sealed"], lines: list[str]) -> Iterator[None]:
        """What is written inside, and stays inside, is added to `lines`."""
        self._regions.append(region := _Region(kind))
        yield
        lines += self._regions.pop().lines
        self.overwrite(region.written)

    def branch(
        self, condition: Value, then: Callable[[], object], otherwise: Callable[[], object], *, likely: bool = False
    ) -> None:
        number, lines = next(self._numbers), list[str]()
        for label, arm in (("then", then), ("else", otherwise)):
            with self._region("arm", lines):
                self._start(f"{label}{number}")
                arm()
                self.line(f"br label %end{number}")
        weights = ", !prof " + self.module.metadata('!"branch_weights", i32 100, i32 1') if likely else ""
        self._regions[-1].lines += [f"br {condition}, label %then{number}, label %else{number}{weights}", *lines]
        self._start(f"end{number}")

    def return_unless(self, condition: Value, code: int) -> None:
        number = next(self._numbers)
        self.line(f"br {condition}, label %fine{number}, label %refuse{number}")
        self._start(f"refuse{number}")
        self.line(f"ret i32 {code}")
        self._start(f"fine{number}")

    @contextlib.contextmanager
    def returning_if(self, condition: Value) -> Iterator[Callable[[Value], None]]:
        """What is emitted inside runs if `condition` holds, and ends by giving the function's result."""
        number = next(self._numbers)
        self.line(f"br {condition}, label %leave{number}, label %stay{number}")
        with self._region("sealed", self._regions[-1].lines):
            self._start(f"leave{number}")
            yield lambda result: self.line(f"ret {result}")
        self._start(f"stay{number}")

    def loop(
        self,
        first: Value,
        end: Value,
        step: Callable[[Value, list[Value]], Sequence[Value] | None],
        state: Sequence[Value] = (),
        writes: Collection[str] = (),
    ) -> list[Value]:
        """Runs `state = step(counter, state)` for each counter from `first`, which is not negative, up to `end`.

        `writes` has the tags of the buffers that a step both stores and loads.
        """
        count = int(end.text) - int(first.text) if first.is_integer_literal and end.is_integer_literal else None
        if count is not None:
            if count > 1:
                return self._repeat(first, end, step, state, writes)
            return list(step(first, list(state)) or ()) if count == 1 else list(state)
        number, before, lines = next(self._numbers), self._block, list[str]()
        runs = self.pure(f"icmp slt {first}, {end.text}")
        with self._region("arm", lines):
            self._start(f"enter{number}")
            updated = self._repeat(first, end, step, state, writes)
            self.line(f"br label %exit{number}")
        last = self._block
        self._regions[-1].lines += [f"br i1 {runs}, label %enter{number}, label %exit{number}", *lines]
        self._start(f"exit{number}")
        return [
            new.named(self.in_place(f"phi {new.type} [{old.text}, %{before}], [{new.text}, %{last}]"))
            for old, new in zip(state, updated, strict=True)
        ]

    def _repeat(
        self,
        first: Value,
        end: Value,
        step: Callable[[Value, list[Value]], Sequence[Value] | None],
        state: Sequence[Value],
        writes: Collection[str],
    ) -> list[Value]:
        """A loop that runs at least once."""
        number, before, body = next(self._numbers), self._block, list[str]()
        with self._region("loop", body):
            self._block, depth = f"loop{number}", len(self._regions) - 1
            self.overwrite(writes)
            own, counter, *current = (each.named(self._fresh(depth)) for each in (first, first, *state))
            updated = list(step(counter, current) or ())
            following = own.named(self.in_place(f"add nuw nsw {own}, 1"))
            self.line(
                f"br i1 {self.in_place(f'icmp ne {following}, {end.text}')}, label %loop{number}, label %done{number}"
            )
        phis = [
            f"{phi.text} = phi {phi.type} [{start.text}, %{before}], [{after.text}, %{self._block}]"
            for phi, start, after in zip((own, *current), (first, *state), (following, *updated), strict=True)
        ]
        self._regions[-1].lines += [f"br label %loop{number}", f"loop{number}:", *phis]
        seen = f"add {own}, 0" if state and _is_tight(body) else _hidden(own, end)
        self._regions[-1].lines += [f"{counter.text} = {seen}", *body]
        self._start(f"done{number}")
        return updated

    @contextlib.contextmanager
    def dry_run(self) -> Iterator[None]:
        """Discards whatever is emitted inside."""
        allocations, block = len(self._allocations), self._block
        with self._region("sealed", []):
            yield
        del self._allocations[allocations:]
        self._block = block

    @property
    def is_dry_run(self) -> bool:
        return any(region.kind == "sealed" for region in self._regions[1:])


def _is_tight(body: list[str]) -> bool:
    accesses = sum(", align " in line for line in body)
    return accesses <= _MOST_REDUCED_ACCESSES and not any(line.startswith("loop") for line in body)


def _hidden(counter: Value, end: Value) -> str:
    """The counter through empty assembly, which hides from the strength reduction that it is one."""
    limit = end if end.is_integer_literal else literal(1 << 62)
    return f'call range(i64 0, {limit.text}) i64 asm "", "=r,0"({counter}) nounwind memory(none)'
