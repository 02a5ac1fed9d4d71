"""The names that a function's code reads, found in its bytecode."""

from __future__ import annotations

import dis
import functools
import types
from typing import NamedTuple

_GENERATORS = ("default_rng", "RandomState", "Random")


class Reads(NamedTuple):
    """Of some code and of the functions that are defined in it. Each name comes with the first line that reads it."""

    globals: dict[str, int]
    variables: dict[str, int]
    """Parameters, locals and those of the closure."""
    keys: dict[str, int]
    """Attributes, and the strings that may be a dict's keys."""
    unseeded_lines: list[int]
    """Where a generator of random numbers is made with no seed."""
    type_test_lines: list[int]
    """Where `type(x)` is compared with a class of arrays or numbers."""


@functools.lru_cache(maxsize=1024)
def reads_of(code: types.CodeType) -> Reads:
    """An update such as `self.calls += 1` does not count as a read."""
    reads = Reads({}, {}, {}, [], [])
    steps = [
        (step, step.positions.lineno or 0)
        for each in _with_nested(code)
        for step in dis.get_instructions(each)
        if step.positions and step.opname not in ("PUSH_NULL", "PRECALL", "EXTENDED_ARG")
    ]
    updated = {(s.argval, line) for s, line in steps if s.opname in ("STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF")}
    for position, (step, line) in enumerate(steps):
        if step.opname == "LOAD_GLOBAL":
            table = reads.globals
        elif "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF":
            table = reads.variables
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_CONST"):
            table = reads.keys
        else:
            continue
        for name in step.argval if isinstance(step.argval, tuple) else (step.argval,):
            if isinstance(name, str) and (name, line) not in updated:
                table.setdefault(name, line)
        following = [each for each, at in steps[position + 1 : position + 8] if at == line]
        if not isinstance(step.argval, str) or not following:
            continue
        if step.argval in _GENERATORS and following[0].opname == "CALL" and not following[0].arg:
            reads.unseeded_lines.append(line)
        if step.argval == "type" and table is reads.globals and _compares_with_a_class(following):
            reads.type_test_lines.append(line)
    return reads


def _with_nested(code: types.CodeType) -> list[types.CodeType]:
    return [code, *(each for inner in code.co_consts if type(inner) is types.CodeType for each in _with_nested(inner))]


def _compares_with_a_class(steps: list[dis.Instruction]) -> bool:
    names = {step.argval for step in steps if isinstance(step.argval, str)}
    compares = any(step.opname in ("IS_OP", "COMPARE_OP", "CONTAINS_OP") for step in steps)
    return compares and not names.isdisjoint(("ndarray", "int", "float"))
