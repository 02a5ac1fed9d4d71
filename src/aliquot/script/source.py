"""The text of a script, the Python around it, and errors that point into it."""

from __future__ import annotations

import ast
import contextlib
import inspect
import warnings
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import FrameType, FunctionType
from typing import Any

from aliquot.errors import AliquotError, ArgumentValueError
from aliquot.ir.depth import raise_recursion_limit
from aliquot.schedule.program import RefusalError

_WIDTH = 160
"""How much of a long line an error shows."""


class ScriptError(ArgumentValueError):
    """A script that is refused. The message shows the line, and a caret under the cause."""


@dataclass(frozen=True)
class Source:
    name: str
    lines: list[str]
    first_line: int = 1

    @staticmethod
    def of_text(text: str) -> Source:
        return Source("<script>", text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n"))

    @staticmethod
    def of_function(function: FunctionType) -> Source:
        try:
            lines, first_line = inspect.getsourcelines(function)
        except OSError:
            raise ScriptError(
                f"Python has not kept the source of {function.__name__}; "
                "put it in a file, or give its text to aliquot.script.from_source"
            ) from None
        return Source(function.__code__.co_filename, [line.rstrip("\r\n") for line in lines], first_line)

    def parse(self) -> list[ast.stmt]:
        """The statements. They may all be indented, as in a class or in a string inside a function."""
        is_indented = next((line[0] in " \t" for line in self.lines if line.strip()[:1] not in ("", "#")), False)
        # Line 0 makes the indentation legal, which keeps the columns those of the file.
        text = "\n".join(["if True:" if is_indented else "", *self.lines])
        try:
            with warnings.catch_warnings(action="ignore"):
                module = ast.increment_lineno(ast.parse(text), -1)
        except SyntaxError as error:
            raise self._error((error.lineno or 2) - 1, (error.offset or 1) - 1, 1, error.msg) from None
        except (ValueError, RecursionError, MemoryError) as error:
            cause = error if isinstance(error, ValueError) else "it is nested too deeply"
            raise ScriptError(f"{self.name}: Python cannot parse it: {cause}") from None
        self._make_room(module)
        match module.body:
            case [ast.If(_, body), *others] if is_indented:
                return [*body, *others]
        return module.body

    def _make_room(self, module: ast.AST) -> None:
        level, depth = [module], 0
        while level := [child for node in level for child in ast.iter_child_nodes(node)]:
            depth += 1
            with self.at(next((node for node in level if hasattr(node, "lineno")), module)):
                raise_recursion_limit(depth - 1)

    def error(self, node: ast.AST, message: str) -> ScriptError:
        line, start = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        text = self._line(line).encode(errors="replace")  # Columns count bytes.
        end = getattr(node, "end_col_offset", None) if getattr(node, "end_lineno", None) == line else len(text)
        before, marked = (len(part.decode(errors="ignore")) for part in (text[:start], text[start:end]))
        return self._error(line, before, marked, message)

    @contextlib.contextmanager
    def at(self, node: ast.AST) -> Iterator[None]:
        """Blames `node` for any refusal that has no place yet."""
        try:
            yield
        except ScriptError:
            raise
        except RefusalError as refusal:
            raise self.error(node, f"{refusal.cause}; {refusal.remedy}") from None
        except AliquotError as error:
            raise self.error(node, str(error)) from None

    def _line(self, number: int) -> str:
        return self.lines[min(max(number, 1), len(self.lines)) - 1].replace("\t", " ")

    def _error(self, line: int, column: int, length: int, message: str) -> ScriptError:
        text = self._line(line)
        column = max(column, 0)
        skipped = max(min(len(text) - len(text.lstrip()), column), column - _WIDTH // 2)
        shown = text[skipped : skipped + _WIDTH]
        caret = " " * (column - skipped) + "^" * max(min(length, len(shown) - column + skipped), 1)
        return ScriptError(f"{self.name}:{self.first_line + line - 1}: {message}\n    {shown}\n    {caret}")


def enclosing_names(function: FunctionType, frame: FrameType | None) -> Mapping[str, Any]:
    """The Python variables that `function` can see. Its annotations may use some that its closure does not hold."""
    scopes: list[dict[str, Any]] = [{}]
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It has no value yet.
            scopes[0][name] = cell.cell_contents
    code = function.__code__
    while frame is not None:
        if any(constant is code for constant in frame.f_code.co_consts):
            scopes.append(dict(frame.f_locals))
            code = frame.f_code
        frame = frame.f_back
    return ChainMap(*scopes, function.__globals__)
