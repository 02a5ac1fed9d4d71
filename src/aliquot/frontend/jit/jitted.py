"""`jit`: a NumPy function as one kernel. This file runs the program for a call; `program` traces one."""

from __future__ import annotations

import functools
import inspect
import sys
import types
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aliquot.compiler.formulas import Values
from aliquot.errors import ArgumentTypeError, ArgumentValueError, RecompileWarning
from aliquot.frontend.jit.arguments import names_of, read_leaves, split_call
from aliquot.frontend.jit.conversions import traceable
from aliquot.frontend.jit.empty import is_empty, run_plain
from aliquot.frontend.jit.program import Program
from aliquot.frontend.jit.program_cache import ProgramCache
from aliquot.frontend.jit.results import delivered, read_out, scalar_if_no_axes
from aliquot.frontend.jit.specialisations import Setting, Specialisations
from aliquot.frontend.jit.trees import Branch, call_with, unflatten
from aliquot.ir.stmt import PrimFunc
from aliquot.runtime.arrays import UnreadableTensorError, is_torch_compiling, is_torch_tensor, to_torch
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.memo import Memo
from aliquot.runtime.rehearsal import rehearsal

if TYPE_CHECKING:
    from aliquot.compiler.explain.report import Report

_MANY_VALUES = 5
"""A number that is seen to take fewer, such as a remainder, can be warmed up for."""


def jit(function: Callable[..., Any]) -> Jitted:
    """`function`, which works on NumPy arrays, compiled to one kernel when it is first called.

    It is run over stand-ins, so whatever it reads besides its arguments becomes a constant. If that changes,
    the function is compiled again.
    """
    if not callable(function):
        raise ArgumentTypeError(f"jit: got {type(function).__name__}, expected a function")
    return Jitted(function)


class _Plan(NamedTuple):
    """How to run every call that differs only in its arrays' values."""

    program: Program
    values: Values
    keywords: dict[str, Any]
    output_shapes: list[tuple[int, ...]]
    setting: Setting


class Jitted:
    """A function made by `jit`. It may be called from many threads, and pickles."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._name = function, getattr(function, "__name__", type(function).__name__)
        self._parameters = _positional_parameters(function, self._name)
        self._plans = Memo[_Plan]()
        self._specialisations = Specialisations(function, self._name, self._plans.clear)
        self._has_warned = False

    def __repr__(self) -> str:
        return f"<jitted {self._name}>"

    def __get__(self, instance: object, owner: object = None) -> Any:
        if instance is None:
            return self
        # torch.compile cannot trace the making of a method.
        return functools.partial(self, instance) if is_torch_compiling() else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, out: Any = None, **keywords: Any) -> Any:
        """Runs the kernel. `out` is an array to fill, or a tuple with one for each array that the function returns."""
        if is_torch_compiling():
            return _call_in_torch(self, args, keywords, out)
        given, structure = split_call(args, keywords)
        try:
            leaves, key = read_leaves(given)
        except UnreadableTensorError:
            leaves = None
        if leaves is None:
            return _call_in_torch(self, args, keywords, out)
        if key is None:  # Called by another jitted function, whose kernel takes this one in.
            if out is not None:
                raise ArgumentValueError("out: got it in a call from another jitted function; leave it out there")
            return traceable(self._function)(*args, **keywords)
        if (plan := self._plan(structure, leaves, key)) is None:
            result = run_plain(functools.partial(call_with, self._function, structure), leaves, _jitted_operator)
            return delivered(result, out, as_torch=any(map(is_torch_tensor, given)))
        program = plan.program
        inputs = [leaf for leaf in leaves if type(leaf) is np.ndarray]
        if out is not None or not program.outputs:
            filled = _fill(plan, inputs, () if out is None else out)
        else:
            made = program.kernel(*inputs, **plan.keywords)
            convert = to_torch if leaves is not given and any(map(is_torch_tensor, given)) else scalar_if_no_axes
            filled = list(map(convert, made)) if type(made) is tuple else [convert(made)]
        if program.structure is None and filled:
            return filled[0]
        arrays = iter(filled)
        results = (next(arrays) if result is None else result(plan.values) for result in program.results)
        return unflatten(program.structure, results)

    def prim_func(self, /, *args: Any, **keywords: Any) -> PrimFunc:
        """The function that this call would run. It takes the arrays, then the results, and the numbers by name."""
        return self._plan_with_kernel(args, keywords).program.prim_func()

    def explain(self, /, *args: Any, **keywords: Any) -> Report:
        """A report on the stages that this call would run: which were inlined, and where the others are computed."""
        from aliquot.frontend.explain import explain

        kernel, inputs, scalars = self._kernel_call(args, keywords)
        kernel, inputs, passed = kernel._for_layouts(inputs, scalars)
        values = kernel._signature.bind(inputs, passed).values
        return explain(kernel, "native", **{var.name: value for var, value in values.items()})

    def _kernel_call(
        self, args: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[Kernel, Sequence[Any], dict[str, Any]]:
        """The kernel that a call would run, with its inputs and its scalars."""
        plan = self._plan_with_kernel(args, keywords)
        leaves, _ = read_leaves(split_call(args, {name: value for name, value in keywords.items() if name != "out"})[0])
        return plan.program.kernel, [leaf for leaf in leaves if type(leaf) is np.ndarray], plan.keywords

    def _plan_with_kernel(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> _Plan:
        given, structure = split_call(args, {name: value for name, value in keywords.items() if name != "out"})
        leaves, key = read_leaves(given)
        if key is None:
            raise ArgumentTypeError(f"{self._name}: got traced arguments, expected those of a real call")
        plan = self._plan(structure, leaves, key)
        if plan is None:
            raise ArgumentValueError(f"{self._name}: got an empty array, for which there is no kernel")
        if not plan.program.outputs:
            raise ArgumentValueError(f"{self._name} computes no array from these arguments, so it has no kernel")
        return plan

    def _plan(self, structure: Branch | None, leaves: Sequence[Any], key: tuple[Any, ...]) -> _Plan | None:
        """None if an array is empty."""
        try:
            plan = self._plans[structure, key]
        except (KeyError, TypeError):  # An argument that cannot be hashed is about to be refused.
            pass
        else:
            if plan.setting.surroundings.look_unchanged():
                return plan
        if any(map(is_empty, leaves)):
            return None
        names = names_of(structure, len(leaves), self._parameters)
        program, values, setting, programs, channels = self._specialisations.find(structure, leaves, names)
        self._warn_once(programs, program)
        plan = _Plan(program, values, program.keywords(values), program.output_shapes(values), setting)
        if heard := rehearsal():
            heard.afterwards[programs, channels] = functools.partial(self._keep_to, programs, program)
            if place := programs.varying_pin(program, least=_MANY_VALUES):
                heard.obstacle = f"{place.line} needs a plain number"
            return plan
        return self._plans.keep((structure, key), plan)

    def _keep_to(self, programs: ProgramCache, program: Program) -> None:
        programs.keep_to(program)
        self._plans.clear()

    def _warn_once(self, programs: ProgramCache, program: Program) -> None:
        if self._has_warned or (place := programs.varying_pin(program)) is None:
            return
        self._has_warned = True
        warnings.warn(
            f"{self._name} is compiled again for each value of the size or number in `{place.expression or '...'}`, "
            f"as {place.line} needs a plain number. To keep it symbolic, write x.shape[0] for len(x), "
            "np.zeros_like(x, shape=...) for np.zeros(...), and in a method math.trunc() for int(); "
            "or compute that part outside, and pass it in.",
            RecompileWarning,
            stacklevel=4,
        )

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Pickles by name if another process can import it, and else with its code and the constants that it reads."""
        module, name = self.__module__, getattr(self, "__qualname__", "")
        found: object = sys.modules.get(module)
        for part in name.split("."):
            found = getattr(found, part, None)
        if found is self and module != "__main__":
            return name
        import cloudpickle

        return _unpickle, (cloudpickle.dumps(self._function),)


_jitted_operator = functools.cache(Jitted)


def _call_in_torch(jitted: Jitted, args: tuple[Any, ...], keywords: dict[str, Any], out: Any) -> Any:
    from aliquot.frontend.jit.torch_calls import call_in_torch

    return call_in_torch(jitted, args, keywords, out)


@functools.lru_cache(maxsize=64)
def _unpickle(payload: bytes) -> Jitted:
    """The jitted function for a pickled one. It is remembered, as a worker may be sent the same one with every task."""
    import cloudpickle

    return Jitted(cloudpickle.loads(payload))


def _positional_parameters(function: Callable[..., Any], name: str) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # Some built-in functions have no signature.
        return []
    if "out" in parameters and parameters["out"].default is inspect.Parameter.empty:
        raise ArgumentValueError(f"jit: {name} has a parameter `out`, which a jitted call takes for itself; rename it")
    return [each.name for each in parameters.values() if each.kind < each.VAR_POSITIONAL]


def _fill(plan: _Plan, inputs: list[Any], out: Any) -> list[Any]:
    dtypes = [output.dtype.numpy for output in plan.program.outputs]
    given, targets = read_out(out, dtypes, plan.output_shapes)
    for target in targets:
        inputs = [array.copy() if np.may_share_memory(array, target) else array for array in inputs]
    if targets:
        plan.program.kernel(*inputs, *targets, **plan.keywords)
    return given
