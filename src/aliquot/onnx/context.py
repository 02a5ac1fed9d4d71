"""What an operator may ask about sizes, and the record of what the answers commit the function to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from aliquot.arith.facts import Facts
from aliquot.compiler.formulas import Values, compile_formula
from aliquot.compiler.guards import Guards
from aliquot.errors import ArgumentValueError
from aliquot.ir.dtype import INDEX, MAX_SIZE, DType
from aliquot.ir.expr import FALSE, TRUE, Binary, Cast, Const, Expr, Number, Var
from aliquot.ir.names import claim_name
from aliquot.ir.ops import as_index, const
from aliquot.ir.stmt import Check
from aliquot.resample.arguments import as_scale
from aliquot.resample.coordinates import Ratio
from aliquot.te.sizes import Oracle


class ExampleNeededError(ArgumentValueError):
    """The function depends on a value that only a call gives."""


@dataclass(frozen=True, eq=False)
class RunTimeScale:
    """A float that only a call gives. The kernel gets its simplest fraction, as two sizes."""

    value: Expr
    numerator: Var
    denominator: Var

    def terms(self, values: Values) -> dict[Var, Number]:
        scale = _as_ratio(const(compile_formula(self.value)(values), self.value.dtype))
        return {self.numerator: int(scale.numerator), self.denominator: int(scale.denominator)}


class Sizes(Guards):
    """The function's variables. It is written for one `example` call, and serves each call that passes the guards."""

    example: dict[Var, Number] | None

    def __init__(self, example: dict[Var, Number] | None) -> None:
        super().__init__(example)
        self.checks: list[Check] = []
        """What the graph itself demands: a call that breaks one is wrong."""
        self.scales: list[RunTimeScale] = []
        self.given: set[Var] = set()
        """The variables that come from an input's values, not from its shape."""
        self.has_guessed = False
        """Whether a question got its usual answer for want of an example."""
        self._names: set[str] = set()

    def variable(self, name: str, dtype: DType = INDEX) -> Var:
        return Var(claim_name(identifier(name), self._names), dtype, "size" if dtype is INDEX else "scalar")

    def holds(self, condition: Expr, usual: bool = False) -> bool:
        """Whether `condition` holds in the example, or with none its `usual` answer.

        What an example's answer relies on is a check too, for whoever calls the function without its model.
        """
        condition = Facts().simplify(condition)
        answer = super().holds(condition, usual)
        if condition.variables and self.example is None:
            self.has_guessed |= not usual
        elif condition.variables and answer:
            self.checks.append(Check(condition, f"this function is for calls with {condition}"))
        return answer

    def decide(self, condition: Expr) -> bool | None:
        """Answers only what is certain, so that one function, with variants inside, serves all the sizes it can."""
        return Oracle().decide(condition)

    def suppose(self, condition: Expr, usual: bool) -> bool:
        return self.holds(condition, usual)

    def show(self, shape: Sequence[Expr]) -> str:
        """A shape for a message, with the names that the graph gives its lengths."""
        known = [f"{n} = {self.value(n)}" if n.variables and self._knows(n) else str(n) for n in shape]
        return f"[{', '.join(known)}]"

    def number(self, item: Expr | Number, argument: str) -> Number:
        """The value of something that shapes the code itself, such as an axis number."""
        if not isinstance(item, Expr):
            return item
        if item.variables and self.example is None:
            raise ExampleNeededError(f"{argument}: is known only in a call, and shapes the code; give example inputs")
        value: Number = self.value(item)
        self.holds(item.equal(const(value, item.dtype)))  # As `pin` does, but with a check.
        return value

    def integers(self, items: Iterable[Expr | int], argument: str) -> list[int]:
        return [int(self.number(item, argument)) for item in items]

    def ratio(self, scale: Expr, name: str) -> Ratio:
        """A float as a fraction. A quotient of lengths stays exact, so that it gives the length that was meant."""
        match scale:
            case Binary("/", a, b) if (top := _whole(a)) is not None and (bottom := _whole(b)) is not None:
                self.require((top >= 1) & (bottom >= 1), f"scales: got {top} / {bottom}, expected a positive factor")
                return Ratio(top, bottom)
            case _ if not scale.variables:
                return _as_ratio(const(self.number(scale, "scales"), scale.dtype))
        late = RunTimeScale(scale, self.variable(f"{name}_numerator"), self.variable(f"{name}_denominator"))
        self.scales.append(late)
        self.given |= {late.numerator, late.denominator}
        if self.example is not None:
            self.example |= late.terms(self.example)
        return Ratio(late.numerator, late.denominator)

    def require(self, condition: Expr, message: str) -> None:
        condition = Facts().simplify(condition)
        if condition is FALSE:
            raise ArgumentValueError(message)
        if condition is not TRUE:
            self.checks.append(Check(condition, message))


@dataclass(frozen=True, eq=False)
class NodeContext:
    """Where an operator is used."""

    sizes: Sizes
    version: int
    input_types: tuple[DType | None, ...]
    output_count: int


def identifier(name: str) -> str:
    """`name` as an identifier. ONNX names may hold any character."""
    return re.sub(r"\W|^(?=\d)|^$", "_", name, flags=re.ASCII)


def _as_ratio(value: Const) -> Ratio:
    scale = as_scale(value, "scales")
    if scale.denominator > MAX_SIZE:
        raise ArgumentValueError(f"scales: got {value}, expected a factor of at least 2**-30")
    return Ratio(as_index(scale.numerator), as_index(scale.denominator))


def _whole(value: Expr) -> Expr | None:
    match value:
        case Cast(_, length) if length.dtype is INDEX:
            return length
        case Const(number) if abs(number) <= MAX_SIZE and number == int(number):
            return as_index(int(number))
    return None
