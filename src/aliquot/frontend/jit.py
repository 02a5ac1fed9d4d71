"""`jit`: a NumPy function as one kernel. This file finds the program for a call; `tracing` writes programs."""

from __future__ import annotations

import functools
import inspect
import sys
import types
import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from aliquot.codegen.llvm import COMPILER_LOCK
from aliquot.errors import ArgumentTypeError, ArgumentValueError, RecompileWarning
from aliquot.frontend.resize_options import MOST_IMAGE_CHANNELS
from aliquot.frontend.tracing.operands import has_traced
from aliquot.frontend.tracing.program import Pattern, Program, scalar_type
from aliquot.frontend.tracing.trees import Branch, flatten, leaf_names, unflatten
from aliquot.ir.sizes import concrete_shape
from aliquot.ir.stmt import PrimFunc
from aliquot.runtime.arrays import as_array, is_torch_tensor, require_writable, to_torch
from aliquot.runtime.formulas import Values

if TYPE_CHECKING:
    from aliquot.lower.explain import Report

_MOST_PLANS = 1024


def jit(function: Callable[..., Any]) -> Jitted:
    """`function`, which works on NumPy arrays, compiled to one kernel when it is first called.

    It is run over stand-ins, so whatever it reads besides its arguments is read once and becomes a constant.
    """
    if not callable(function):
        raise ArgumentTypeError(f"jit: got {type(function).__name__}, expected a function")
    return Jitted(function)


class _Plan(NamedTuple):
    """How to run every call that has the same shapes, dtypes and other arguments."""

    program: Program
    values: Values
    keywords: dict[str, Any]
    outputs: tuple[tuple[tuple[int, ...], np.dtype[Any]], ...]


@dataclass
class _Family:
    """The programs for calls that differ only in their lengths and numbers."""

    patterns: list[Pattern]
    """The lengths of each argument that have never varied."""
    programs: list[Program] = field(default_factory=list)


class Jitted:
    """A function made by `jit`. It may be called from many threads, and pickles."""

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._name = function, getattr(function, "__name__", type(function).__name__)
        self._positional = _positional_names(function, self._name)
        self._families: dict[Hashable, _Family] = {}
        self._plans: dict[Hashable, _Plan] = {}
        self._has_warned = False

    def __repr__(self) -> str:
        return f"<jitted {self._name}>"

    def __get__(self, instance: object, owner: object = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, out: Any = None, **keywords: Any) -> Any:
        """`out` is an array to fill, or a tuple with one for each array that the function returns."""
        given, structure = _leaves(args, keywords)
        leaves, key = _read(given)
        if key is None:  # Called by another jitted function, whose kernel takes this one in.
            if out is not None:
                raise ArgumentValueError("out: got it in a call from another jitted function; leave it out there")
            return self._function(*args, **keywords)
        plan = self._plan(structure, leaves, key)
        program = plan.program
        inputs = [leaf for leaf in leaves if type(leaf) is np.ndarray]
        if out is not None:
            filled = _fill(plan, inputs, out)
        elif program.kernel is None:
            filled = []
        else:
            made = program.kernel(*inputs, **plan.keywords)
            filled = list(made) if type(made) is tuple else [made]
            if leaves is not given and any(map(is_torch_tensor, given)):
                filled = list(map(to_torch, filled))
            else:
                filled = [array if array.ndim else array[()] for array in filled]
        if program.structure is None and filled:
            return filled[0]
        arrays = iter(filled)
        results = (next(arrays) if result is None else result(plan.values) for result in program.results)
        return unflatten(program.structure, results)

    def prim_func(self, /, *args: Any, **keywords: Any) -> PrimFunc:
        """The function that this call would run: it takes the arrays in order, then the results, and numbers by name."""
        return self._function_for(args, keywords)[0]

    def explain(self, /, *args: Any, **keywords: Any) -> Report:
        """A report on the stages that this call would run. A stage that was inlined has no buffer."""
        from aliquot.frontend.explain import explain

        func, values = self._function_for(args, keywords)
        return explain(func, "native", **{var.name: value for var, value in values.items()})

    def _function_for(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[PrimFunc, Values]:
        given, structure = _leaves(args, keywords)
        leaves, key = _read(given)
        if key is None:
            raise ArgumentTypeError(f"{self._name}: got traced arguments, expected those of a real call")
        plan = self._plan(structure, leaves, key)
        if plan.program.func is None:
            raise ArgumentValueError(f"{self._name} computes no array from these arguments, so it has no kernel")
        return plan.program.func, plan.values

    def _plan(self, structure: Branch | None, leaves: Sequence[Any], key: tuple[Any, ...]) -> _Plan:
        try:
            return self._plans[structure, key]
        except (KeyError, TypeError):  # An argument that cannot be hashed is about to be refused.
            pass
        names = self._names(structure, len(leaves))
        kinds = structure, *map(_kind, leaves, names)
        found = _served(self._families.get(kinds), leaves)
        if found is None:
            with COMPILER_LOCK:  # Threads that start together then share one trace.
                found = _served(self._families.get(kinds), leaves) or self._trace(kinds, structure, leaves, names)
        program, values = found
        by_name = {var.name: value for var, value in values.items()}
        func = program.func
        sizes = {} if func is None else {var: by_name[var.name] for var in func.scalars}
        outputs = () if func is None else func.params[sum(type(leaf) is np.ndarray for leaf in leaves) :]
        described = tuple((concrete_shape(each, sizes), each.dtype.numpy) for each in outputs)
        if len(self._plans) >= _MOST_PLANS:
            self._plans.clear()
        plan = self._plans[structure, key] = _Plan(program, values, program.keywords(values), described)
        return plan

    def _trace(
        self, kinds: Hashable, structure: Branch | None, leaves: Sequence[Any], names: Sequence[str]
    ) -> tuple[Program, Values]:
        def run(stand_ins: list[Any]) -> Any:
            args, keywords = (stand_ins, {}) if structure is None else unflatten(structure, iter(stand_ins))
            return self._function(*args, **keywords)

        shapes = [leaf.shape if isinstance(leaf, np.ndarray) else () for leaf in leaves]
        family = self._families.get(kinds) or _Family(list(shapes))
        patterns = list(map(_generalised, family.patterns, shapes))
        program = Program(run, leaves, names, patterns)
        self._warn_if_pinned(program, family.programs)
        family.patterns, self._families[kinds] = patterns, family
        family.programs.append(program)
        values = program.values_for(leaves)
        assert values is not None, "a call passes the guards of its own trace"
        return program, values

    def _warn_if_pinned(self, program: Program, earlier: Sequence[Program]) -> None:
        """Needing a number is harmless until that number varies."""
        for line, pins in () if self._has_warned else program.pinned.items():
            numbers = [number for _, number in pins]
            is_size = any(var.kind == "size" for formula, _ in pins for var in formula.variables)
            if is_size or any(numbers != [n for _, n in each.pinned.get(line, pins)] for each in earlier):
                self._has_warned = True
                warnings.warn(
                    f"{self._name} is compiled again for each value of `{pins[0][0]}`, as {line} needs a plain number. "
                    "To keep it symbolic, use x.shape[0] for len(x), round() or math.floor() for int(), and "
                    "np.zeros_like(x, shape=...) for np.zeros(...); or compute that part outside and pass it in.",
                    RecompileWarning,
                    stacklevel=5,
                )
                return

    def _names(self, structure: Branch | None, count: int) -> list[str]:
        def positional(position: int) -> str:
            return self._positional[position] if position < len(self._positional) else f"arg{position}"

        if structure is None:
            return list(map(positional, range(count)))
        args, keywords = structure.children
        assert args is not None and keywords is not None
        named = zip((*map(positional, args.keys), *keywords.keys), args.children + keywords.children, strict=True)
        return [each for name, child in named for each in leaf_names(child, name)]

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if another process can import it, and else with its code and the constants that it reads."""
        module, name = getattr(self, "__module__", ""), getattr(self, "__qualname__", "")
        found = functools.reduce(
            lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module)
        )
        if found is self and module != "__main__":
            return name
        import cloudpickle

        return _unpickle, (cloudpickle.dumps(self._function),)


@functools.lru_cache(maxsize=64)
def _unpickle(payload: bytes) -> Jitted:
    """Remembered, as a worker may be sent the same function with every task."""
    import cloudpickle

    return Jitted(cloudpickle.loads(payload))


def _positional_names(function: Callable[..., Any], name: str) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:  # Some built-in functions have no signature.
        return []
    if "out" in parameters and parameters["out"].default is inspect.Parameter.empty:
        raise ArgumentValueError(f"jit: {name} has a parameter `out`, which a jitted call takes for itself; rename it")
    return [
        each.name for each in parameters.values() if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)
    ]


def _leaves(args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Sequence[Any], Branch | None]:
    """The structure is None for the usual call, which has only positional arguments and no containers."""
    for arg in args:
        if type(arg) is not np.ndarray and isinstance(arg, tuple | list | dict):
            break
    else:
        if not keywords:
            return args, None
    leaves: list[Any] = []
    return leaves, flatten((args, keywords), leaves)


def _read(given: Sequence[Any]) -> tuple[Sequence[Any], tuple[Any, ...] | None]:
    """The leaves with every array as NumPy's own, and all that a plan depends on; None if any leaf is traced."""
    leaves = given
    key: list[Any] = []
    for position, leaf in enumerate(given):
        kind = type(leaf)
        if kind is int or (kind is float and leaf):
            key += kind, leaf
            continue
        if kind is not np.ndarray or not leaf.dtype.isnative:
            if has_traced(leaf):
                return given, None
            if not hasattr(leaf, "__dlpack__") or isinstance(leaf, type | np.generic):
                key += kind, repr(leaf) if isinstance(leaf, float | np.floating) else leaf  # 0.0 equals -0.0.
                continue
            array = np.asarray(as_array(leaf, f"argument {position}"))
            leaves = list(leaves)
            leaf = leaves[position] = array.astype(array.dtype.newbyteorder("="), copy=False)
        key += leaf.dtype, leaf.shape
    return leaves, tuple(key)


def _kind(leaf: Any, name: str) -> Hashable:
    """What no program can leave open of an argument."""
    if isinstance(leaf, np.ndarray):
        if not leaf.size:
            raise ArgumentValueError(f"{name}: got the shape {leaf.shape}, expected no empty axis")
        has_channels = leaf.ndim > 2 and leaf.shape[-1] <= MOST_IMAGE_CHANNELS  # They share vector lanes.
        return leaf.dtype, leaf.ndim, leaf.shape[-1] if has_channels else None
    if (dtype := scalar_type(leaf)) is not None:
        return type(leaf), dtype
    try:
        hash(leaf)
    except TypeError:
        remedy = "pass np.asarray(image)" if hasattr(leaf, "getbands") else "or else a constant that can be hashed"
        raise ArgumentTypeError(
            f"{name}: got a {type(leaf).__name__}, expected an array or a number; {remedy}"
        ) from None
    return type(leaf), leaf, None


def _served(family: _Family | None, leaves: Sequence[Any]) -> tuple[Program, Values] | None:
    for program in family.programs if family else ():
        if (values := program.values_for(leaves)) is not None:
            return program, values
    return None


def _generalised(pattern: Pattern, shape: tuple[int, ...]) -> Pattern:
    return tuple(length if length == fixed else None for fixed, length in zip(pattern, shape, strict=True))


def _fill(plan: _Plan, inputs: list[Any], out: Any) -> list[Any]:
    given = list(out) if isinstance(out, tuple | list) else [out]
    if len(given) != len(plan.outputs):
        raise ArgumentValueError(f"out: got {len(given)} arrays, expected {len(plan.outputs)}, one for each result")
    targets = []
    for position, (each, (shape, dtype)) in enumerate(zip(given, plan.outputs, strict=True)):
        name = "out" if each is out else f"out[{position}]"
        target = as_array(each, name)
        if target.dtype != dtype:
            raise ArgumentTypeError(f"{name}: got the dtype {target.dtype}, expected {dtype}")
        if target.shape != shape:
            raise ArgumentValueError(f"{name}: got the shape {target.shape}, expected {shape}")
        require_writable(target, name)
        inputs = [array.copy() if np.may_share_memory(array, target) else array for array in inputs]
        targets.append(target)
    if plan.program.kernel is not None:
        plan.program.kernel(*inputs, *targets, **plan.keywords)
    return given
