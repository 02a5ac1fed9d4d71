"""What an operator may ask about symbolic sizes, such as whether a length is a 1 to be broadcast.

In plain `te` only what can be proved is known. While `jit` or ONNX traces a call, that call answers.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar

from aliquot.arith.facts import Facts
from aliquot.ir.expr import Const, Expr


class Oracle:
    """Answers questions about sizes. This one knows of no call."""

    def decide(self, condition: Expr) -> bool | None:
        """Whether `condition` holds in every call that the function will serve. None leaves it open."""
        simplified = condition if isinstance(condition, Const) else Facts().simplify(condition)
        return bool(simplified) if isinstance(simplified, Const) else None

    def suppose(self, condition: Expr, usual: bool) -> bool:
        """The answer of `decide`, or `usual` if that leaves it open. The operator then requires what it relies on."""
        answer = self.decide(condition)
        return usual if answer is None else answer

    def show(self, shape: Sequence[Expr]) -> str:
        """A shape, for a message."""
        return str(list(shape))

    @contextlib.contextmanager
    def answering(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)


_current = ContextVar("oracle", default=Oracle())  # noqa: B039  It has no state.
oracle = _current.get
