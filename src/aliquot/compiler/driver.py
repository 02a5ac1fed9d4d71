"""The one driver: specialise, schedule, lower, emit. Kernels, exported objects and `explain` all go through it."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias, TypeVar

from aliquot.codegen import llvm
from aliquot.codegen.entry import emit_adapter
from aliquot.codegen.function import emit_function
from aliquot.compiler.dump import Dump, dump_directory
from aliquot.compiler.specialise import specialise
from aliquot.ir.listing import listing
from aliquot.ir.stmt import PrimFunc
from aliquot.ir.verify import verify
from aliquot.ir.visit import outputs_of
from aliquot.lower import pipeline
from aliquot.schedule.auto import auto_schedule
from aliquot.schedule.auto.choices import Choices
from aliquot.schedule.auto.sizes import Holds
from aliquot.target import Target

SYMBOL = "aliquot_kernel"

Observer: TypeAlias = Callable[[str, PrimFunc], None]
"""Is given the name of each step, and the function that came out of it."""

_Result = TypeVar("_Result")


class Forms(NamedTuple):
    """One variant of a function, after each part of the road."""

    specialised: PrimFunc
    scheduled: PrimFunc
    lowered: PrimFunc
    choices: Choices


class Compilation:
    """The steps that take `func` to machine code. With ALIQUOT_DUMP_DIR set, each is verified, timed and written out.

    trace: That of the Schedule which made `func`, for the dump.
    """

    def __init__(self, func: PrimFunc, target: Target, trace: object = None, observe: Observer | None = None) -> None:
        self._func, self._target, self._trace, self._observe = func, target, trace, observe
        directory = dump_directory()
        self._dump = None if directory is None else Dump(directory, outputs_of(func)[0].name)

    def lower(self, holds: Holds | None, ranks: Mapping[str, int] | None = None) -> Forms:
        """The variant for the calls that `holds` describes. Without it, nothing is known of the sizes.

        `ranks` overrules some of the scheduler's decisions.
        """
        func = specialised = self._show("input", self._func)
        choices = Choices(holds, ranks)
        trace = self._trace or "# The function came scheduled. To see its steps here, build the Schedule itself."
        if not func.scheduled:
            if holds is not None:
                func = specialised = self._show("specialise", self._timed("specialise", specialise, func, holds))
            reshaped, schedule = self._timed("schedule", auto_schedule, func, self._target, choices)
            self._show("reshape", reshaped)
            func, trace = self._show("schedule", schedule.mod["main"]), schedule.trace
        if self._dump:
            self._dump.write("trace.py", f"{trace}\n")
        scheduled = func
        for run_pass in pipeline.PASSES:
            if run_pass in pipeline.FOR_HAND_SCHEDULES and not self._func.scheduled:
                continue
            func = self._show(run_pass.__name__, self._timed(run_pass.__name__, run_pass, func, self._target))
        return Forms(specialised, scheduled, func, choices)

    def emit_kernel(self, lowered: PrimFunc, *, linked: dict[str, bytes] | None = None) -> str:
        """The LLVM text of one variant.

        With `linked` it is for this process: it has the adapter that Python calls, and leaves large constants there.
        """
        adapter = "\n" + emit_adapter(lowered, SYMBOL) if linked is not None else ""
        return self.emit(lambda: emit_function(lowered, self._target, SYMBOL, linked) + adapter)

    def emit(self, write: Callable[[], str]) -> str:
        """The LLVM text that `write` makes of lowered functions."""
        text = self._timed("emit", write)
        if self._dump:
            self._dump.write("module.ll", text)
        return text

    def object_code(self, text: str) -> bytes:
        code = self._timed("llvm", llvm.compile_object, text, self._target)
        if self._dump:
            self.assembly(text)
        return code

    def assembly(self, text: str) -> str:
        assembly = llvm.compile_assembly(text, self._target)
        if self._dump:
            self._dump.write("module.s", assembly)
        return assembly

    def _timed(self, step: str, run: Callable[..., _Result], *arguments: object) -> _Result:
        start = time.perf_counter()
        result = run(*arguments)
        if self._dump:
            self._dump.add_time(step, time.perf_counter() - start)
        return result

    def _show(self, step: str, func: PrimFunc) -> PrimFunc:
        if self._dump:
            self._dump.write(f"{step}.tir", listing(func))
        if self._dump or self._observe:
            verify(func, after=step)
        if self._observe:
            self._observe(step, func)
        return func
