"""Users' names in C. Only the function's becomes an identifier; all the others stay inside comments."""

from __future__ import annotations

import ctypes
import re

from aliquot.errors import ArgumentValueError

_KEYWORDS = """
    alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await co_return co_yield
    compl concept const const_cast consteval constexpr constinit continue decltype default delete do double
    dynamic_cast else enum errno explicit export extern false float for friend goto if inline int linux long main
    mutable namespace new noexcept not not_eq nullptr offsetof operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast std struct switch
    template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unix unsigned using
    virtual void volatile while xor xor_eq NULL
"""
"""The keywords of C and C++, and the names that their compilers and plainest headers define."""
_RESERVED = re.compile(r"_.*|.*_t|(U?INT\w*|SIZE|PTRDIFF|SIG_ATOMIC|WCHAR|WINT)_(MIN|MAX|C|WIDTH)|ALIQUOT_.*")
_OWN_TYPES = ("aliquot_runner", "aliquot_task")


def require_function_name(name: str) -> None:
    """Refuses a name that a C program could not declare or link."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", name):
        problem = "a C identifier of at most 200 letters, digits and underscores, with no extension"
    elif name in _KEYWORDS.split() or name in _OWN_TYPES or _RESERVED.fullmatch(name):
        problem = "one that C, C++ and the header do not reserve"
    elif hasattr(ctypes.CDLL(None), name):
        problem = "one that the C library does not define"
    else:
        return
    raise ArgumentValueError(f"path: got the name {name!r} for the function, expected {problem}")


def in_comment(text: str) -> str:
    """`text` without whatever could end a comment, open one, or join two lines (as the trigraph ??/ does)."""
    return re.sub(r"[^ -~]|\\|(?<=\*)/|(?<=/)\*|(?<=\?)\?", "_", text)
