"""The statements that only print, log or raise. What they read and format cannot reach a kernel's results.

So a frame's number in an error message is no constant of the function, and a logged shape stays symbolic.
"""

from __future__ import annotations

import dis
import functools
import inspect
import itertools
import types

from aliquot.frontend.jit.trees import call_with

_REPORTERS = ("print", "debug", "info", "warn", "warning", "error", "exception", "critical")


@functools.lru_cache(maxsize=1024)
def message_offsets(code: types.CodeType) -> frozenset[int]:
    """Where the instructions of such statements lie in the bytecode."""
    steps, offsets = list(dis.get_instructions(code)), set[int]()
    ends = [*(step.offset for step in steps[1:]), len(code.co_code)]
    for position, last in enumerate(steps):
        is_call = last.opname in ("CALL", "CALL_KW") and steps[position + 1].opname == "POP_TOP"
        if is_call or last.opname == "RAISE_VARARGS":
            parts = [*itertools.takewhile(functools.partial(_is_part_of, last), steps[position::-1])][::-1]
            has_test = any("JUMP" in part.opname for part in parts)  # As an assert has.
            if parts and (_is_report(parts) if is_call else not has_test):
                offsets.update(range(parts[0].offset, ends[position]))
    return frozenset(offsets)


def _is_part_of(whole: dis.Instruction, part: dis.Instruction) -> bool:
    """By their places in the source. Never, if Python keeps no columns."""
    outer, inner = whole.positions, part.positions
    if not outer or not inner or None in (*outer, *inner):
        return False
    return (outer.lineno, outer.col_offset) <= (inner.lineno, inner.col_offset) and (
        (inner.end_lineno, inner.end_col_offset) <= (outer.end_lineno, outer.end_col_offset)
    )


def _is_report(call: list[dis.Instruction]) -> bool:
    """Whether these instructions call `print`, or a method such as `debug` with some text."""
    starts = [step.positions and step.positions[::2] for step in call]
    names = [
        step.argval
        for step, start in zip(call, starts, strict=True)
        if start == starts[-1] and step.opname in ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_METHOD")
    ]
    has_text = any(step.opname == "LOAD_CONST" and type(step.argval) is str for step in call)
    return names == ["print"] or (has_text and len(names) > 0 and names[-1] in _REPORTERS)


def is_in_message() -> bool:
    """Whether the function that is being traced is inside such a statement, however many calls deep."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code is not call_with.__code__:  # A trace starts there.
        if frame.f_lasti in message_offsets(frame.f_code):
            return True
        frame = frame.f_back
    return False
