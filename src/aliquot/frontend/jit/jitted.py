"""`jit`: a NumPy function as one kernel. This file runs the program for a call; `program` traces one."""

from __future__ import annotations

import functools
import inspect
import sys
import types
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aliquot.compiler.formulas import Values
from aliquot.errors import ArgumentTypeError, ArgumentValueError, RecompileWarning
from aliquot.frontend.jit.arguments import kind_of, names_of, read_leaves, split_call
from aliquot.frontend.jit.conversions import traceable
from aliquot.frontend.jit.patterns import Patterns, lasting_name
from aliquot.frontend.jit.program import Program
from aliquot.frontend.jit.program_cache import ProgramCache
from aliquot.frontend.jit.trees import Branch, unflatten
from aliquot.ir.stmt import PrimFunc
from aliquot.runtime.arrays import as_array, is_torch_tensor, require_writable, to_torch
from aliquot.runtime.kernel import Kernel
from aliquot.runtime.memo import Memo
from aliquot.runtime.rehearsal import rehearsal

if TYPE_CHECKING:
    from aliquot.compiler.explain.report import Report


def jit(function: Callable[..., Any]) -> Jitted:
    """`function`, which works on NumPy arrays, compiled to one kernel when it is first called.

    It is run over stand-ins, so whatever it reads besides its arguments is read once and becomes a constant.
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


class Jitted:
    """A function made by `jit`. It may be called from many threads, and pickles."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._name = function, getattr(function, "__name__", type(function).__name__)
        self._parameters = _positional_parameters(function, self._name)
        self._program_caches: dict[Hashable, ProgramCache] = {}
        self._plans = Memo[_Plan]()
        self._has_warned = False

    def __repr__(self) -> str:
        return f"<jitted {self._name}>"

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, out: Any = None, **keywords: Any) -> Any:
        """Runs the kernel. `out` is an array to fill, or a tuple with one for each array that the function returns."""
        given, structure = split_call(args, keywords)
        leaves, key = read_leaves(given)
        if key is None:  # Called by another jitted function, whose kernel takes this one in.
            if out is not None:
                raise ArgumentValueError("out: got it in a call from another jitted function; leave it out there")
            return traceable(self._function)(*args, **keywords)
        plan = self._plan(structure, leaves, key)
        program = plan.program
        inputs = [leaf for leaf in leaves if type(leaf) is np.ndarray]
        if out is not None or not program.outputs:
            filled = _fill(plan, inputs, () if out is None else out)
        else:
            made = program.kernel(*inputs, **plan.keywords)
            convert = to_torch if leaves is not given and any(map(is_torch_tensor, given)) else _scalar_if_no_axes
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
        if not plan.program.outputs:
            raise ArgumentValueError(f"{self._name} computes no array from these arguments, so it has no kernel")
        return plan

    def _plan(self, structure: Branch | None, leaves: Sequence[Any], key: tuple[Any, ...]) -> _Plan:
        try:
            return self._plans[structure, key]
        except (KeyError, TypeError):  # An argument that cannot be hashed is about to be refused.
            pass

        def run(stand_ins: list[Any]) -> Any:
            args, keywords = (stand_ins, {}) if structure is None else unflatten(structure, iter(stand_ins))
            return traceable(self._function)(*args, **keywords)

        names = names_of(structure, len(leaves), self._parameters)
        kinds = list(map(kind_of, leaves, names))
        common, channels = (structure, *(kind[:3] for kind in kinds)), tuple(kind[3:] for kind in kinds)
        if (programs := self._program_caches.get(common)) is None:
            name = lasting_name((self._function, tuple(names), common[1:]))
            programs = self._program_caches.setdefault(common, ProgramCache(self._name, name))
        program, values = programs.program_for(run, leaves, names, channels)
        self._warn_once(programs, program)
        plan = _Plan(program, values, program.keywords(values), program.output_shapes(values))
        if heard := rehearsal():
            heard.afterwards[programs, channels] = functools.partial(self._keep_to, programs, program.patterns)
            return plan
        return self._plans.keep((structure, key), plan)

    def _keep_to(self, programs: ProgramCache, patterns: Patterns) -> None:
        programs.keep_to(patterns)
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


def _scalar_if_no_axes(array: Any) -> Any:
    return array if array.ndim else array[()]


def _fill(plan: _Plan, inputs: list[Any], out: Any) -> list[Any]:
    given, outputs = list(out) if isinstance(out, (tuple, list)) else [out], plan.program.outputs
    if len(given) != len(outputs):
        raise ArgumentValueError(f"out: got {len(given)} arrays, expected {len(outputs)}, one for each result")
    targets = []
    for position, (each, output, shape) in enumerate(zip(given, outputs, plan.output_shapes, strict=True)):
        name = "out" if each is out else f"out[{position}]"
        target = as_array(each, name)
        if target.dtype != output.dtype.numpy:
            raise ArgumentTypeError(f"{name}: got the dtype {target.dtype}, expected {output.dtype}")
        if target.shape != shape:
            raise ArgumentValueError(f"{name}: got the shape {target.shape}, expected {shape}")
        require_writable(target, name)
        inputs = [array.copy() if np.may_share_memory(array, target) else array for array in inputs]
        targets.append(target)
    if targets:
        plan.program.kernel(*inputs, *targets, **plan.keywords)
    return given
