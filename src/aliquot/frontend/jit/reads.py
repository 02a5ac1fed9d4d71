"""The names that a function's code reads, and what it does with each, found in its bytecode."""

from __future__ import annotations

import dis
import functools
import types
from typing import NamedTuple

from aliquot.frontend.jit.messages import message_offsets

_GENERATORS = ("default_rng", "RandomState", "Random")
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
_SIMPLE_LOADS = ("LOAD_CONST", "LOAD_SMALL_INT", "LOAD_GLOBAL", "LOAD_FAST", "LOAD_FAST_BORROW", "LOAD_DEREF")


class Use(NamedTuple):
    """What is done with a value that has just been loaded."""

    kind: str
    """`.` for an attribute, `[` for an item under a constant string, and `*` for anything else."""
    key: str | None = None
    """None where that attribute or item is only assigned or updated."""


WHOLE = Use("*")


class Reads(NamedTuple):
    """Of some code and of the functions that are defined in it. Each name comes with the first line that reads it."""

    globals: dict[str, int]
    variables: dict[str, int]
    """Parameters, locals and those of the closure."""
    keys: dict[str, int]
    """Attributes, and the strings that may be a dict's keys."""
    uses: dict[str, set[Use]]
    """Of each of those names."""
    owners: dict[str, set[str]]
    """For each key, the names whose attribute it is. The empty name stands for any other expression."""
    imports: dict[str, int]
    unseeded_lines: list[int]
    """Where a generator of random numbers is made with no seed."""
    type_test_lines: list[int]
    """Where `type(x)` is compared with a class of arrays or numbers."""


@functools.lru_cache(maxsize=1024)
def reads_of(code: types.CodeType) -> Reads:
    """An update such as `self.calls += 1` does not count as a read, nor does what goes into a message."""
    reads = Reads({}, {}, {}, {name: set() for name in code.co_varnames}, {}, {}, [], [])
    steps = [
        step
        for each in _with_nested(code)
        for step in dis.get_instructions(each)
        if step.opname not in ("PUSH_NULL", "PRECALL", "EXTENDED_ARG") and step.offset not in message_offsets(each)
    ]
    updated = {(s.argval, _line(s)) for s in steps if s.opname in ("STORE_ATTR", "STORE_GLOBAL", "STORE_DEREF")}
    for position, step in enumerate(steps):
        if (table := _table_for(step, reads)) is None:
            continue
        line, before, following = _line(step), steps[position - 1], steps[position + 1 : position + 8]
        for name in step.argval if isinstance(step.argval, tuple) else (step.argval,):
            if isinstance(name, str):
                reads.uses.setdefault(name, set()).add(_use(before, step, following) if name is step.argval else WHOLE)
                if (name, line) not in updated:
                    table.setdefault(name, line)
                if table is reads.keys:
                    reads.owners.setdefault(name, set()).add(_owner(before, step))
        following = [each for each in following if _line(each) == line]
        if not isinstance(step.argval, str) or not following:
            continue
        if step.argval in _GENERATORS and following[0].opname == "CALL" and not following[0].arg:
            reads.unseeded_lines.append(line)
        if step.argval == "type" and table is reads.globals and _compares_with_a_class(following):
            reads.type_test_lines.append(line)
    return reads


def _with_nested(code: types.CodeType) -> list[types.CodeType]:
    return [code, *(each for inner in code.co_consts if type(inner) is types.CodeType for each in _with_nested(inner))]


def _line(step: dis.Instruction) -> int:
    return (step.positions and step.positions.lineno) or 0


def _table_for(step: dis.Instruction, reads: Reads) -> dict[str, int] | None:
    if step.opname == "LOAD_GLOBAL":
        return reads.globals
    if "LOAD_FAST" in step.opname or step.opname == "LOAD_DEREF":
        return reads.variables
    if step.opname == "IMPORT_NAME":
        return reads.imports
    return reads.keys if step.opname in (*_ATTRIBUTE_LOADS, "LOAD_CONST", "IMPORT_FROM") else None


def _owner(before: dis.Instruction, step: dis.Instruction) -> str:
    """The local variable whose attribute `step` loads, if it is that simple."""
    is_simple = step.opname in _ATTRIBUTE_LOADS and "LOAD_FAST" in before.opname and not step.is_jump_target
    return str(before.argval[-1] if isinstance(before.argval, tuple) else before.argval) if is_simple else ""


def _is_text(step: dis.Instruction) -> bool:
    return step.opname == "LOAD_CONST" and type(step.argval) is str


def _is_subscript(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_SUBSCR" or (step.opname == "BINARY_OP" and step.argrepr == "[]")


def _use(before: dis.Instruction, step: dis.Instruction, following: list[dis.Instruction]) -> Use:
    """What `following` does with the value that `step` names. For a string, that is the item under it."""
    if _is_text(step):
        if not following or not _is_subscript(following[0]):
            return WHOLE
        following = following[1:]
    match [each.opname for each in following]:
        case [load, _, *rest] if load in _ATTRIBUTE_LOADS and following[0].argval == "get" and _is_text(following[1]):
            count = 2 if rest[:1] and rest[0] in _SIMPLE_LOADS else 1  # It may have a default.
            is_call = rest[count - 1 : count] == ["CALL"] and following[count + 1].arg == count
            return Use("[", following[1].argval) if is_call else WHOLE
        case [load, *_] if load in _ATTRIBUTE_LOADS:
            return Use(".", following[0].argval)
        case ["STORE_ATTR", *_] | ["COPY", "LOAD_ATTR", *_]:
            return Use(".")
        case ["LOAD_CONST", "STORE_SUBSCR", *_] | ["LOAD_CONST", "COPY", "COPY", *_]:
            return Use("[")
        case [_, _, *_] if _is_text(following[0]) and _is_subscript(following[1]):
            return Use("[", following[0].argval)
        case ["CONTAINS_OP", *_] if _is_text(before) and not step.is_jump_target:
            return Use("[", before.argval)
    return WHOLE


def _compares_with_a_class(steps: list[dis.Instruction]) -> bool:
    names = {step.argval for step in steps if isinstance(step.argval, str)}
    compares = any(step.opname in ("IS_OP", "COMPARE_OP", "CONTAINS_OP") for step in steps)
    return compares and not names.isdisjoint(("ndarray", "int", "float"))
