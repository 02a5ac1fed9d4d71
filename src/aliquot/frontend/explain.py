"""aq.explain: what a function's schedule comes to."""

from __future__ import annotations

import itertools
from collections.abc import Mapping

from aliquot.codegen.llvm_targets import resolve_target
from aliquot.compiler.driver import Compilation
from aliquot.compiler.explain.report import Report, report_on
from aliquot.compiler.guards import Guards
from aliquot.errors import ArgumentValueError
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Number, Var
from aliquot.ir.ops import const
from aliquot.ir.sizes import given_values
from aliquot.ir.stmt import PrimFunc
from aliquot.runtime.kernel import Kernel, function_of
from aliquot.schedule.schedule import Schedule
from aliquot.target import Target

_EXAMPLE_SIZES = ((96, 64), (64, 96), (96,), (3,), (1,))
"""Each is dealt out in turn to the sizes that were not given, until the function accepts them."""


def explain(
    func: PrimFunc | Schedule | Mapping[str, PrimFunc] | Kernel, /, target: str | Target = "native", **sizes: Number
) -> Report:
    """A report on each stage of `func` as `build` would run it, or as a Kernel does. It prints as a table.

    Counting takes a value for each symbolic size. Those not given by name get an example, which the report shows.
    """
    if isinstance(func, Kernel):
        original, resolved, trace = func._func, func._target, func._trace
    else:
        original, resolved, trace = function_of(func), resolve_target(target), getattr(func, "trace", None)
    given = given_values(original, sizes)
    examples = _examples(original, given)
    values = {**given, **examples}
    ranks = func._variants.tuned_ranks(values) if isinstance(func, Kernel) else {}
    forms = Compilation(original, resolved, trace).lower(Guards(values).holds, ranks)
    return report_on(forms, given, examples, resolved)


def _examples(func: PrimFunc, given: Mapping[Var, Number]) -> dict[Var, Number]:
    missing = [var for var in func.scalars if var not in given]
    broken = ""
    for lengths in _EXAMPLE_SIZES:
        dealt = itertools.cycle(lengths)
        examples = {var: next(dealt) if var.kind == "size" else const(1, var.dtype).value for var in missing}
        checks = [(check.condition, check.message) for check in func.checks if check.condition.is_static]
        checks += [(assumption, f"this variant needs `{assumption}`") for assumption in func.assumptions]
        broken = next((message for condition, message in checks if not evaluate(condition, {**given, **examples})), "")
        if not broken:
            return examples
    remedy = f"; pass {', '.join(var.name for var in missing)} by keyword" if missing else ""
    raise ArgumentValueError(f"explain: {broken}{remedy}")
