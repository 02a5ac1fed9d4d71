"""The table of operators. Each is a function whose signature says what it takes.

After the context come the inputs, in order. Attributes go by keyword, so one that the function does not name cannot
slip through, and one that became an input in a later opset, such as `axes`, is the same parameter either way.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from aliquot.errors import ArgumentValueError
from aliquot.ir.expr import Expr
from aliquot.onnx.context import NodeContext
from aliquot.onnx.folding import ReadsDataError, ShapeFolder
from aliquot.te import Tensor

Items: TypeAlias = Sequence[Expr]
"""The annotation of an input that is folded to its elements, if it has any. As an attribute it holds plain numbers."""
ItemsOrReads: TypeAlias = Sequence[Expr]
"""As `Items`, except that elements which depend on an input array are reads of their tensor."""

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Operator:
    write: Callable[..., Tensor | Sequence[Tensor | None] | None]
    """Returns the outputs. None is a tensor with no elements."""
    parameters: tuple[inspect.Parameter, ...]
    reads_values: bool
    """Whether it reads its input's elements, and not only the shape."""

    @property
    def attributes(self) -> set[str]:
        return {each.name for each in self.parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}

    def _parameter(self, position: int) -> inspect.Parameter:
        positional = [each for each in self.parameters if each.kind is not each.KEYWORD_ONLY]
        return positional[min(position, len(positional) - 1)]

    def folds(self, position: int) -> bool:
        return self._parameter(position).annotation in ("Items", "ItemsOrReads")

    def apply(
        self,
        context: NodeContext,
        folder: ShapeFolder,
        operands: Sequence[Tensor | None],
        attributes: Mapping[str, Any],
    ) -> Sequence[Tensor | None]:
        arguments = [_argument(self._parameter(position), each, folder) for position, each in enumerate(operands)]
        results = self.write(context, *arguments, **attributes)
        return results if isinstance(results, Sequence) else [results]


def _argument(parameter: inspect.Parameter, operand: Tensor | None, folder: ShapeFolder) -> Tensor | Items | None:
    if parameter.annotation == "Tensor" and operand is None:
        raise ArgumentValueError(f"{parameter.name}: got a tensor with no elements, expected at least one")
    if parameter.annotation not in ("Items", "ItemsOrReads"):
        return operand
    if operand is None:
        return ()
    try:
        return folder.items(operand, parameter.name)
    except ReadsDataError:
        if parameter.annotation == "Items" or operand.ndim != 1 or not isinstance(operand.shape[0], int):
            raise
        return [operand[position] for position in range(operand.shape[0])]


OPERATORS: dict[str, Operator] = {}


def operator(name: str, *, reads_values: bool = True) -> Callable[[_Function], _Function]:
    def enter(write: _Function) -> _Function:
        _, *parameters = inspect.signature(write).parameters.values()
        OPERATORS[name] = Operator(write, tuple(parameters), reads_values)
        return write

    return enter
