"""TVM's way to compile, call and time the functions of a module. Each is a Kernel, as `build` makes it."""

from __future__ import annotations

import math
import operator
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aliquot.errors import ArgumentTypeError, ArgumentValueError, TargetError
from aliquot.ir.module import IRModule
from aliquot.ir.stmt import PrimFunc
from aliquot.runtime.kernel import Kernel, build

if TYPE_CHECKING:
    from aliquot.schedule.schedule import Schedule


def compile(
    mod: PrimFunc | Schedule | Mapping[str, PrimFunc], target: str | Mapping[str, str] = "llvm", fast_math: bool = False
) -> Executable:
    """Builds each function. "llvm" is this CPU, and "llvm -mcpu=NAME" another; `build`'s targets serve too."""
    functions = getattr(mod, "mod", mod)
    if not isinstance(functions, PrimFunc | Mapping):
        raise ArgumentTypeError(f"mod: got {type(mod).__name__}, expected a PrimFunc, an IRModule or a Schedule")
    module = IRModule.from_expr(functions) if isinstance(functions, PrimFunc) else IRModule(functions)
    cpu = _cpu_of(target)
    return Executable(module, {name: build(func, cpu, fast_math) for name, func in module.items()})


def _cpu_of(target: Any) -> Any:
    if isinstance(target, str) and target.split()[:1] == ["llvm"]:
        target = {"kind": "llvm"} | dict(option.lstrip("-").partition("=")[::2] for option in target.split()[1:])
    if not isinstance(target, Mapping):
        return target
    if target.get("kind") != "llvm" or not target.keys() <= {"kind", "mcpu"}:
        raise TargetError(f'target: got {dict(target)}, expected the kind "llvm" with no option but mcpu')
    return target.get("mcpu", "native")


class Executable:
    """The kernels of a module, by name. Calling it calls "main", or the only one."""

    def __init__(self, module: IRModule, kernels: dict[str, Kernel]) -> None:
        self._module = module
        symbols = {func.name: kernels[name] for name, func in module.items() if func.name != "main"}
        only = {"main": next(iter(kernels.values()))} if len(kernels) == 1 else {}
        self._kernels = only | symbols | kernels

    @property
    def mod(self) -> Executable:
        """Itself. In TVM it is what has `time_evaluator`."""
        return self

    def __getitem__(self, name: str) -> Kernel:
        if not isinstance(name, str) or name not in self._kernels:
            self._module.__missing__(name)
        return self._kernels[name]

    def __call__(self, /, *arguments: Any, **keywords: object) -> Any:
        return self["main"](*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<Executable with {', '.join(self._module)}>"

    def time_evaluator(
        self, func_name: str, dev: object = None, number: int = 10, repeat: int = 1, min_repeat_ms: float = 0
    ) -> Callable[..., BenchmarkResult]:
        """A function that times calls on its arguments, after one that is not timed. `dev` is TVM's, and unused.

        Each of `repeat` results is the mean of `number` calls, or of as many more as fill `min_repeat_ms`.
        """
        kernel = self[func_name]
        for argument, count in (("number", number), ("repeat", repeat)):
            if not hasattr(count, "__index__") or operator.index(count) < 1:
                raise ArgumentValueError(f"{argument}: got {count!r}, expected a positive integer")
        if not isinstance(min_repeat_ms, int | float) or not 0 <= min_repeat_ms < math.inf:
            raise ArgumentValueError(f"min_repeat_ms: got {min_repeat_ms!r}, expected a number from 0 up")

        def evaluate(*arguments: Any, **keywords: object) -> BenchmarkResult:
            kernel(*arguments, **keywords)
            results = []
            for _ in range(repeat):
                calls, start, elapsed = 0, time.perf_counter(), 0.0
                while calls < number or elapsed * 1000 < min_repeat_ms:
                    kernel(*arguments, **keywords)
                    calls, elapsed = calls + 1, time.perf_counter() - start
                results.append(elapsed / calls)
            spread = statistics.fmean(results), statistics.median(results), statistics.pstdev(results)
            return BenchmarkResult(tuple(results), *spread, min(results), max(results))

        return evaluate


@dataclass(frozen=True)
class BenchmarkResult:
    """Seconds for each call."""

    results: tuple[float, ...]
    mean: float
    median: float
    std: float
    min: float
    max: float

    def __str__(self) -> str:
        names = ("mean", "median", "max", "min", "std")
        return ", ".join(f"{name} {1000 * getattr(self, name):.4f} ms" for name in names)
