"""The operator `aliquot::call`, as which torch's tracers record a call of Aliquot. Importing this file registers it.

Its operands are the call's tensors and numbers, and a text for the rest: the function and its constant arguments.
So one operator serves every function, also in a process that has only loaded the graph.
"""

import base64
import enum
import functools
import pickle
import threading
import types
import uuid
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import torch

from aliquot.errors import ArgumentTypeError, ArgumentValueError
from aliquot.frontend.jit.arguments import weakly
from aliquot.frontend.jit.trees import Branch, call_with, flatten, unflatten
from aliquot.runtime.arrays import is_torch_recording

Function = Callable[..., Any]

HALVES = (torch.float16, torch.bfloat16)
_VALUES = (type(None), bool, int, str, bytes, slice, range, type, enum.Enum, np.dtype, types.FunctionType)


class Call(NamedTuple):
    """All of a call but its operands."""

    function: Function
    predict: Function
    """Takes the function, then its arguments with fake tensors. Gives empty results, or None if it cannot tell."""
    structure: Branch | None
    kinds: str
    """For each leaf: t, i or f for an operand, n for a number that is traced as a tensor, c for a constant."""
    constants: tuple[Any, ...]

    def leaves(self, tensors: Sequence[Any], integers: Sequence[Any], floats: Sequence[Any]) -> list[Any]:
        given = iter(tensors)
        sources = {"t": given, "n": given, "i": iter(integers), "f": iter(floats), "c": iter(self.constants)}
        return [next(given).item() if kind == "n" else next(sources[kind]) for kind in self.kinds]


_PROCESS = uuid.uuid4()
_live: dict[str, Call] = {}
"""The calls of users' functions that this process has recorded. They see their globals as an eager call does."""
_last = threading.local()
"""An operator gives a flat list, so it leaves the structure of its results here for `record`."""


def record(
    function: Function, predict: Function, args: Any, keywords: dict[str, Any], obstacle: Function | None = None
) -> Any:
    """The result of `function`, as a node of the graph that torch is recording. `torch.compile` traces this code.

    obstacle: For a user's function. Takes the Call, and says why it cannot be recorded, or gives "".
    """
    if (
        not torch.compiler.is_dynamo_compiling() and not is_torch_recording()
    ):  # torch compiled the caller, but not this.
        return _run_eagerly(function, args, keywords)
    leaves: list[Any] = []
    structure = flatten((args, keywords), leaves)
    kinds = "".join([_kind(leaf) for leaf in leaves])
    tensors = [leaf if isinstance(leaf, torch.Tensor) else torch.as_tensor(leaf) for leaf in _of(leaves, kinds, "tn")]
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        problem = (
            "got a tensor that requires a gradient, and Aliquot computes none; "
            "trace or call under torch.no_grad(), or pass it with .detach()"
        )
    elif not all(tensor.device.type == "cpu" for tensor in tensors):
        problem = "got a tensor on another device, expected one on the CPU"
    elif keywords.get("out") is not None:
        problem = "out: torch cannot record a call that fills an array; use the result instead"
    elif not any(isinstance(leaf, torch.Tensor) for leaf in leaves):
        problem = "torch cannot record a call that has no tensor among its arguments"
    else:
        constants = _of(leaves, kinds, "c")
        addresses = [id(each) for each in (function, *constants) if not isinstance(each, _VALUES)]
        text, problem = _describe(function, predict, obstacle, _as_tuples(structure), kinds, addresses, *constants)
    if not problem:
        floats = [float(each) for each in _of(leaves, kinds, "f")]
        results = torch.ops.aliquot.call(text, tensors, _of(leaves, kinds, "i"), floats)
        result_structure, problem = _outcome()
    if not problem:
        return unflatten(_as_branches(result_structure), iter(results))
    if not torch.compiler.is_dynamo_compiling():
        raise ArgumentTypeError(problem)
    torch._dynamo.graph_break(msg=problem)  # With fullgraph=True, this is the error.
    return _run_eagerly(function, args, keywords)


def _run_eagerly(function: Function, args: Any, keywords: dict[str, Any]) -> Any:
    return torch.compiler.disable(function)(*args, **keywords)  # type: ignore[no-untyped-call, unused-ignore]


def example(number: Any) -> Any:
    """The value that a symbolic integer has in the call being traced. Nothing is recorded of having looked."""
    if not isinstance(number, torch.SymInt):
        return number
    return 2 if number.node.hint is None else int(number.node.hint)  # One that depends on data has no value.


def has_tensor(tree: Any) -> bool:
    leaves: list[Any] = []
    flatten(tree, leaves)
    return any(isinstance(leaf, torch.Tensor) for leaf in leaves)


def _of(leaves: list[Any], kinds: str, wanted: str) -> list[Any]:
    return [leaf for leaf, kind in zip(leaves, kinds, strict=True) if kind in wanted]


def _kind(leaf: Any) -> str:
    if isinstance(leaf, torch.Tensor):
        if not torch._C._get_tracing_state():
            return "t"
        value = torch._C._get_value_trace(leaf)  # type: ignore[attr-defined, unused-ignore]
        return "n" if _is_traced_length(value) else "t"
    if torch.compiler.is_dynamo_compiling() and isinstance(leaf, np.ndarray):  # There it is a tensor in disguise.
        return "t"
    if type(leaf) is int or isinstance(leaf, torch.SymInt):
        return "i"
    return "f" if type(leaf) is float or isinstance(leaf, torch.SymFloat) else "c"


def _is_traced_length(value: Any) -> bool:
    """Whether `torch.jit.trace` computed this tensor from lengths alone, so that an eager call has a number for it."""
    if value.node().kind() == "prim::NumToTensor":
        return True
    sources = [each for each in value.node().inputs() if each.node().kind() != "prim::Constant"]
    is_scalar = value.type().kind() == "TensorType" and value.type().dim() == 0
    return is_scalar and bool(sources) and all(map(_is_traced_length, sources))


def _as_tuples(structure: Branch | None, by_name: bool = False) -> Any:
    """Named tuples would lose their items on the way out of the code that `torch.compile` traces."""
    if structure is None:
        return None
    kind = _Containers.name(structure.kind) if by_name else structure.kind
    return kind, structure.keys, tuple([_as_tuples(child, by_name) for child in structure.children])


def _as_branches(structure: Any) -> Branch | None:
    if structure is None:
        return None
    kind, keys, children = structure
    kind = getattr(_Containers, kind) if isinstance(kind, str) else kind
    return Branch(kind, keys, tuple([_as_branches(child) for child in children]))


class _Containers:
    """The types of results' containers, by name. Only so can `torch.compile` be handed a class."""

    @classmethod
    def name(cls, kind: type) -> str:
        setattr(cls, name := f"type_{id(kind)}", kind)
        return name


def _while_tracing(function: Function) -> Function:
    """As `torch.compiler.assume_constant_result`, which would import all of torch's compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@_while_tracing
def _describe(
    function: Function,
    predict: Function,
    obstacle: Function | None,
    structure: Any,
    kinds: str,
    addresses: list[int],
    *constants: Any,
) -> tuple[str, str]:
    """The operator's text, "name:key:pickle"; or else why there is none."""
    copies = tuple(each.copy() if isinstance(each, np.ndarray) else each for each in constants)
    call = Call(function, predict, _as_branches(structure), kinds, copies)
    name = getattr(function, "__name__", "jitted").replace(":", "")
    # For an object that the compiled code has made, torch.compile passes a blank one.
    if addresses != [id(each) for each in (function, *constants) if not isinstance(each, _VALUES)]:
        return "", f"{name}: got an object that is made inside the compiled code; make it outside, or pass numbers"
    if obstacle is None:  # The same text in every process, so torch's caches serve the graph.
        return f"{name}::{_pickled(call)}", ""
    if problem := obstacle(call):
        return "", f"{name}: {problem}"
    if torch.compiler.is_compiling() and not torch.compiler.is_exporting():  # Such a graph is never saved.
        text = f"{name}:{uuid.uuid4().hex}:"
    else:
        try:
            payload = _pickled(call)
            objects = [each for each in constants if weakly(each) is not each]
        except (pickle.PicklingError, RuntimeError, TypeError) as error:
            warnings.warn(f"{name} cannot be pickled ({error}), so this graph runs only in this process", stacklevel=4)
            payload, objects = "", list(copies)
        # The same call gets the same text, as torch.jit.trace traces twice and compares.
        identity = repr((structure, kinds, [id(each) for each in (function, *objects)]))
        text = f"{name}:{uuid.uuid5(_PROCESS, identity).hex}:{payload}"
    _live.setdefault(text, call)
    return text, ""


def _pickled(call: Call) -> str:
    return base64.b64encode(cloudpickle.dumps(call)).decode()


@functools.lru_cache(maxsize=1024)
def _read(text: str) -> Call:
    if text in _live:
        return _live[text]
    name, _, payload = text.split(":")
    if not payload:
        raise ArgumentValueError(
            f"{name} could not be pickled, so it is not in this graph; define it at the top of a module and trace again"
        )
    try:
        call: Call = pickle.loads(base64.b64decode(payload))
    except (AttributeError, ImportError) as error:
        raise ArgumentValueError(
            f"this graph calls {name}, which cannot be loaded ({error}); "
            "install its module, and the version of Aliquot that recorded the graph"
        ) from error
    return call


@_while_tracing
def _outcome() -> tuple[Any, str]:
    """The structure of the results of the call just made, and why it cannot be recorded, if so."""
    return _as_tuples(_last.structure, by_name=True), _last.problem


def _flat_results(text: str, result: Any) -> list[torch.Tensor]:
    leaves: list[Any] = []
    _last.structure, _last.problem = flatten(result, leaves), ""
    if leaves and all(isinstance(leaf, torch.Tensor) for leaf in leaves):
        return leaves
    _last.problem = (
        f"{text.partition(':')[0]}: torch can record only a call whose results are all computed arrays, "
        "with shapes that depend on no tensor's values; compute the rest outside it, and pass lengths as integers"
    )
    return []


def _run(text: str, tensors: list[torch.Tensor], integers: list[int], floats: list[float]) -> list[torch.Tensor]:
    call = _read(text)
    leaves = call.leaves([each.detach() if each.requires_grad else each for each in tensors], integers, floats)
    return _flat_results(text, call_with(call.function, call.structure, leaves))


def _predict(text: str, tensors: list[torch.Tensor], integers: list[int], floats: list[float]) -> list[torch.Tensor]:
    call = _read(text)
    predict = functools.partial(call.predict, call.function)
    return _flat_results(text, call_with(predict, call.structure, call.leaves(tensors, integers, floats)))


_operator = torch.library.custom_op("aliquot::call", _run, mutates_args=(), device_types="cpu")
_operator.register_fake(_predict)
