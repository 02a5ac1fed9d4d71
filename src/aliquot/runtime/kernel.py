"""`build`, and the kernels that it returns."""

from __future__ import annotations

import functools
import os
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from aliquot.codegen import abi
from aliquot.codegen.llvm_targets import resolve_target, why_not_runnable
from aliquot.compiler.formulas import Values
from aliquot.compiler.guards import Guards
from aliquot.errors import ArgumentTypeError, ArgumentValueError, BoundsError, OutOfMemoryError, TargetError
from aliquot.ir.evaluate import Array
from aliquot.ir.expr import FALSE, Buffer
from aliquot.ir.module import IRModule
from aliquot.ir.ops import all_of
from aliquot.ir.sizes import concrete_shape
from aliquot.ir.stmt import PrimFunc, with_fast_math
from aliquot.locks import COMPILER_LOCK
from aliquot.runtime import threads
from aliquot.runtime.arrays import as_array, is_torch_tensor, require_apart, require_writable, to_torch
from aliquot.runtime.keepers import Keeper
from aliquot.runtime.layouts import Layout, with_layouts
from aliquot.runtime.log import Origin
from aliquot.runtime.memo import Memo
from aliquot.runtime.rehearsal import Rehearsal, rehearsal
from aliquot.runtime.signature import Binding, Signature
from aliquot.runtime.timing import Timed
from aliquot.runtime.torch_breaks import breaks_graphs
from aliquot.runtime.variants import Variant, Variants
from aliquot.target import Target

if TYPE_CHECKING:
    from aliquot.schedule.schedule import Schedule

_COMMENT_MARKS = {"tir": "#", "ll": ";", "asm": "//"}


def build(
    func: PrimFunc | Schedule | Mapping[str, PrimFunc], target: str | Target = "native", fast_math: bool = False
) -> Kernel:
    """Compiles a function, scheduling it automatically unless a Schedule made it.

    A function with symbolic sizes is compiled when it is called, once for each variant that the calls need.
    `fast_math` lets it fuse float products with their sums, and regroup float reductions. So does a Schedule's.
    """
    kernel = Kernel(with_fast_math(function_of(func), fast_math), target, trace=getattr(func, "trace", None))
    kernel._compile_if_static()
    return kernel


def function_of(source: Any) -> PrimFunc:
    module = getattr(source, "mod", source)
    func = _entry_of(IRModule(module)) if isinstance(module, Mapping) and module else module
    if not isinstance(func, PrimFunc):
        raise ArgumentTypeError(
            f"func: got {type(source).__name__}, expected the result of te.create_prim_func, a Schedule, or its .mod"
        )
    return func


def _entry_of(module: IRModule) -> PrimFunc:
    """The function "main", or the only one, which takes its name in the module unless it has one of its own."""
    if "main" in module:
        return module["main"]
    if len(module) != 1:
        raise ArgumentTypeError(
            f'func: got a module of {list(module)}, expected one function or a "main"; choose one, or use aq.compile'
        )
    ((name, func),) = module.items()
    return func.with_attr("global_symbol", name) if func.name == "main" else func


class _Plan(NamedTuple):
    """How to run every call that has the same shapes, dtypes and keywords."""

    variant: Variant
    layout: bytes
    missing: tuple[tuple[int, tuple[int, ...], np.dtype[Any]], ...]
    keeper: Keeper


class Kernel(Timed):
    """A compiled function, made by `build`. It releases the GIL, may be called from many threads, and pickles."""

    _launch: Callable[..., int]

    def __init__(
        self,
        func: PrimFunc,
        target: str | Target,
        text: str | None = None,
        trace: object = None,
        origin: Origin | None = None,
    ) -> None:
        """`text` is the printed function, if that is at hand, and `trace` that of the Schedule which made it."""
        self._trace = trace
        self._func, self._target_asked, self._target = func, target, resolve_target(target)
        if len(func.params) > abi.MAX_PARAMS:
            raise ArgumentValueError(f"func: got {len(func.params)} tensors, expected at most {abi.MAX_PARAMS}")
        for check in func.checks:
            if check.condition is FALSE:
                raise BoundsError(check.message)
        self._signature = Signature(func)
        self._variants = Variants(func, text or repr(func), self._target, origin or Origin(), trace)
        self._plans, self._first_plans = Memo[_Plan](), Memo[tuple[Variant, Binding, Keeper]]()
        self._by_layouts: dict[Hashable, Kernel] = {}
        self._obstacle = why_not_runnable(self._target)
        if self._obstacle is None:
            self._launch = threads.launcher()

    def _compile_if_static(self) -> None:
        if self._obstacle is None and not self._func.scalars:
            self._variants.find({})

    def __repr__(self) -> str:
        return f"<Kernel {self._signature} for {self._target.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Kernel, (self._func, self._target_asked)  # So "native" means the CPU where it lands.

    def __getitem__(self, name: str) -> Kernel:
        """Itself, as "main" or under its function's name. What TVM builds is a module."""
        if not isinstance(name, str) or name not in (self.entry_name, self._func.name):
            IRModule({self._func.name: self._func}).__missing__(name)
        return self

    @breaks_graphs
    def __call__(self, /, *arguments: Any, **keywords: object) -> Any:
        """Runs the kernel, and returns its output or a tuple of its outputs.

        `arguments` are an array for each parameter, or for each input alone, in which case the outputs are
        allocated. `keywords` are the scalars, and the sizes that no array's shape gives. A call with every array may
        instead pass the scalars that the function lists at their places, as in TVM.
        """
        if self._func.positions:
            arguments, keywords = self._signature.with_scalars_named(arguments, keywords)
        arrays = list(arguments)
        key: list[object] = []
        for position, array in enumerate(arguments):
            if type(array) is not np.ndarray:
                array = arrays[position] = as_array(array, self._signature.params_for(len(arrays))[position].name)
            key += array.dtype, array.shape
        for name, value in keywords.items():
            kind = type(value)  # 1 equals 1.0, 0.0 equals -0.0, and a bad value may not be hashable.
            key += name, kind, value if kind is int or (kind is float and value) else repr(value)
        if (plan := self._plans.get(tuple(key)) or self._make_plan(tuple(key), arrays, keywords)) is None:
            return self._call_otherwise(arguments, arrays, keywords)
        variant, layout, missing, _ = plan
        try:
            for position, shape, dtype in missing:
                arrays.insert(position, np.empty(shape, dtype))
        except (MemoryError, ValueError) as error:
            name = self._func.params[position].name
            raise OutOfMemoryError(f"{name}: no memory for an output of {dtype}{list(shape)}") from error
        if status := self._launch(variant.address, layout, *arrays):
            if abi.BAD_STRIDES <= status < abi.FAILED_CHECK and self._layouts(arrays):
                self._call_otherwise(arrays, arrays, keywords)
            else:
                self._recover(status, variant, layout, arrays)
        results = [(arrays if missing else arguments)[position] for position in self._signature.output_positions]
        if missing and arguments and type(arguments[0]) is not np.ndarray and is_torch_tensor(arguments[0]):
            results = list(map(to_torch, results))
        return results[0] if len(results) == 1 else tuple(results)

    def _repeat(self, key: Hashable, *arrays: Array) -> bool:
        """Runs a call like an earlier one, whose `key` has the dtype and the shape of each parameter's array.

        The caller has compared the dtypes. If this fails, it calls in the usual way.
        """
        plan = self._plans.get(key)
        return plan is not None and not self._launch(plan.variant.address, plan.layout, *arrays)

    def _make_plan(self, key: Hashable, arrays: Sequence[Array], keywords: Mapping[str, object]) -> _Plan | None:
        """None where the call is not this kernel's to run. Only sizes that come twice have their tables kept."""
        if heard := rehearsal():
            if heard.wants == "nothing" or self._obstacle or self._layouts(arrays):
                return None
            binding, keeper = self._bind_in(heard, arrays, keywords), Keeper()
            variant = heard.variant_for(self._variants, binding.values)
            return _Plan(variant, binding.layout + keeper.argument, binding.missing, keeper)
        if first := self._first_plans.pop(key, None):
            variant, binding, keeper = first
            keeper = keeper.with_room(functools.partial(_forget, weakref.ref(self), key))
            return self._plans.keep(key, _Plan(variant, binding.layout + keeper.argument, binding.missing, keeper))
        if self._obstacle is not None:
            remedy = "unset ALIQUOT_TARGET" if self._target_asked == "native" else 'build it for "native"'
            raise TargetError(f"cannot run a kernel built for {self._target.name}: {self._obstacle}; {remedy}")
        binding = self._signature.bind(arrays, keywords)
        if self._layouts(arrays):
            return None
        variant, _, keeper = self._first_plans.keep(key, (self._variants.find(binding.values), binding, Keeper()))
        return _Plan(variant, binding.layout + keeper.argument, binding.missing, keeper)

    def _forget_plans(self) -> None:
        self._plans.clear()
        self._first_plans.clear()

    def _layouts(self, arrays: Sequence[Array]) -> dict[Buffer, Layout]:
        """Those of the inputs that lie in another order, if a kernel for them is to be used in place of a copy.

        A hand-written schedule is for the order that it was given, and a kernel that was warmed up compiles no more.
        """
        pairs = () if self._func.scheduled else zip(self._signature.params_for(len(arrays)), arrays, strict=True)
        layouts = {
            param: layout for param, array in pairs if (layout := Layout.of(array)) and param in self._signature.inputs
        }
        if layouts and self._variants.is_warm and not rehearsal() and not self._kernel_for(layouts)._variants.is_warm:
            return {}
        return layouts

    def _kernel_for(self, layouts: Mapping[Buffer, Layout]) -> Kernel:
        if (kernel := self._by_layouts.get(key := tuple(layouts.items()))) is None:
            origin = self._variants.origin._replace(reason="a large input is flipped, or has its axes in another order")
            with COMPILER_LOCK:
                kernel = Kernel(with_layouts(self._func, layouts), self._target, origin=origin)
                kernel = self._by_layouts.setdefault(key, kernel)
        return kernel

    def _bind_in(self, heard: Rehearsal, arrays: Sequence[Array], keywords: Mapping[str, object]) -> Binding:
        binding = self._signature.bind(arrays, keywords)
        heard.output_shapes += [concrete_shape(output, binding.values) for output in self._signature.outputs]
        return binding

    def _pretend(self, heard: Rehearsal, arrays: list[Array], keywords: Mapping[str, object]) -> tuple[Array, ...]:
        """Gives zeros. Code for another CPU is still compiled, if the rehearsal wants it."""
        binding = self._bind_in(heard, arrays, keywords)
        if heard.wants != "nothing":
            heard.variant_for(self._variants, binding.values)
        outputs = [np.empty(shape, dtype) for _, shape, dtype in binding.missing]
        outputs = outputs or [arrays[position] for position in self._signature.output_positions]
        for output in outputs:
            output.fill(0)
        return tuple(outputs)

    def _call_otherwise(self, arguments: Sequence[Any], arrays: Sequence[Array], keywords: Mapping[str, object]) -> Any:
        """Hands a call to the kernel for its layouts, or pretends to run it."""
        kernel, passed, keywords = self._for_layouts(arrays, keywords)
        heard = rehearsal() if kernel is self else None
        result = self._pretend(heard, passed, keywords) if heard else kernel(*passed, **keywords)
        if len(arrays) == len(self._func.params):
            results = [arguments[position] for position in self._signature.output_positions]
        else:
            results = list(result) if isinstance(result, tuple) else [result]
            results = list(map(to_torch, results)) if is_torch_tensor(arguments[0]) else results
        return results[0] if len(results) == 1 else tuple(results)

    def _for_layouts(
        self, arrays: Sequence[Array], keywords: Mapping[str, object]
    ) -> tuple[Kernel, list[Array], Mapping[str, object]]:
        """The kernel that takes the memory of these arrays as it lies, and its arguments."""
        if not (layouts := self._layouts(arrays)):
            return self, list(arrays), keywords
        kernel = self._kernel_for(layouts)
        pairs = zip(self._signature.params_for(len(arrays)), arrays, strict=True)
        fixed = {var.name for var in self._func.scalars} - {var.name for var in kernel._func.scalars}
        passed = [layouts[param].memory(array) if param in layouts else array for param, array in pairs]
        return kernel, passed, {name: value for name, value in keywords.items() if name not in fixed}

    def _recover(self, status: int, variant: Variant, layout: bytes, arrays: Sequence[Array]) -> None:
        """Calls again with dense copies of the arrays that the code cannot walk, or else says what went wrong."""
        params, outputs = self._func.params, self._signature.output_positions
        for position in outputs:
            require_writable(arrays[position], params[position].name)
            for other, param in enumerate(params):
                if other != position:
                    require_apart(arrays[position], params[position].name, arrays[other], param.name)
        passed = list(arrays)
        while abi.BAD_STRIDES <= status < abi.FAILED_CHECK:
            position = status - abi.BAD_STRIDES
            array = arrays[position]
            assert passed[position] is array, "a dense array of its own was refused"
            try:
                passed[position] = np.empty(array.shape, array.dtype)
            except (MemoryError, ValueError) as error:
                raise OutOfMemoryError(f"{params[position].name}: no memory for a dense copy of it") from error
            if position not in outputs:
                np.copyto(passed[position], array)
            status = self._launch(variant.address, layout, *passed)
        if status >= abi.FAILED_CHECK:
            raise BoundsError(variant.compiled.check_messages[status - abi.FAILED_CHECK])
        if status == abi.OUT_OF_MEMORY:
            raise OutOfMemoryError(f"no memory for the scratch buffers of {self}")
        if status == abi.OTHER_VARIANT:
            raise ArgumentValueError(f"got sizes that break the function's assumption {all_of(self._func.assumptions)}")
        assert status == abi.OK, f"the sizes were checked, yet the kernel returned {status}"
        for position in outputs:
            if passed[position] is not arrays[position]:
                np.copyto(arrays[position], passed[position])

    def export(self, path: str | os.PathLike[str]) -> None:
        """Writes `path`.o and `path`.h, which offer this kernel to C as a function named after the file."""
        from aliquot.codegen.exported import Interface
        from aliquot.runtime.export import export_functions

        export_functions([Interface(self._func)], path, self._target)

    def get_source(self, kind: Literal["tir", "ll", "asm"] = "ll", /, *arguments: Any, **keywords: object) -> str:
        """The lowered function, its LLVM text, or its assembly.

        Given the arguments of a call, it is that call's variant. Otherwise it is each variant that has been called,
        under a comment with its conditions, or before any call the code for unknown sizes.
        """
        if not isinstance(kind, str) or kind not in _COMMENT_MARKS:
            raise ArgumentValueError(f"kind: got {kind!r}, expected one of {', '.join(map(repr, _COMMENT_MARKS))}")
        examples: list[Values | None] = [variant.example for variant in self._variants.loaded]
        if arguments or keywords:
            params = self._signature.params_for(len(arguments))
            arrays = [as_array(argument, param.name) for argument, param in zip(arguments, params, strict=True)]
            examples = [self._signature.bind(arrays, keywords).values]
            if (other := self._for_layouts(arrays, keywords))[0] is not self:
                return other[0].get_source(kind, *other[1], **other[2])
        with COMPILER_LOCK:
            return "\n".join(self._source(kind, values) for values in examples or [None if self._func.scalars else {}])

    def _source(self, kind: str, values: Values | None) -> str:
        from aliquot.compiler.driver import Compilation

        guards, compilation = Guards(values), Compilation(self._func, self._target, self._trace)
        ranks = None if values is None or self._obstacle else self._variants.tuned_ranks(values)
        lowered = compilation.lower(None if values is None else guards.holds, ranks).lowered
        text = repr(lowered) if kind == "tir" else compilation.emit_kernel(lowered)
        if kind == "asm":
            text = compilation.assembly(text)
        conditions = "; ".join(map(repr, guards.conditions))
        return f"{_COMMENT_MARKS[kind]} Variant for: {conditions}\n{text}" if conditions else text


def _forget(reference: weakref.ref[Kernel], key: Hashable) -> None:
    if kernel := reference():
        kernel._plans.pop(key, None)
