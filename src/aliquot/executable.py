"""TVM's way to compile, call and time the functions of a module. Each is a Kernel, as `build` makes it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from aliquot.errors import ArgumentTypeError, TargetError
from aliquot.ir.module import IRModule
from aliquot.ir.stmt import PrimFunc
from aliquot.runtime.kernel import Kernel, build
from aliquot.runtime.timing import Timed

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


class Executable(Timed):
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

    def jit(self) -> Executable:
        """Itself, as its kernels are loaded already."""
        return self

    def __getitem__(self, name: str) -> Kernel:
        if not isinstance(name, str) or name not in self._kernels:
            self._module.__missing__(name)
        return self._kernels[name]

    def __call__(self, /, *arguments: Any, **keywords: object) -> Any:
        return self["main"](*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<Executable with {', '.join(self._module)}>"
