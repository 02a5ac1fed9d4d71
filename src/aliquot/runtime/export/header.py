"""The C header of an exported function. It is that function's manual."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from aliquot import __version__
from aliquot.codegen import abi, llvm
from aliquot.codegen.exported import Interface
from aliquot.ir.dtype import BOOL, FLOAT16, FLOAT32, FLOAT64, MAX_SIZE, DType
from aliquot.ir.visit import outputs_of, substitute
from aliquot.runtime.export.names import in_comment
from aliquot.target import Target

_COLUMNS = 114
_LONGEST_FORMULA = 40
_SPECIAL_TYPES = {BOOL: "uint8_t", FLOAT16: "uint16_t", FLOAT32: "float", FLOAT64: "double"}
_NOTES = {BOOL: ", each 0 or 1", FLOAT16: ", as their bits"}

_SHARED = f"""\
#ifndef ALIQUOT_RUNNER_DEFINED
#define ALIQUOT_RUNNER_DEFINED

/* What the functions return. No output is written unless it is ALIQUOT_OK. */
enum {{
    ALIQUOT_OK = {abi.OK},
    ALIQUOT_OUT_OF_MEMORY = {abi.OUT_OF_MEMORY},     /* malloc gave no scratch memory. */
    ALIQUOT_BAD_SIZE = {abi.BAD_SIZE},          /* A size, or the length of an axis, is outside 1..{MAX_SIZE}. */
    ALIQUOT_NULL_POINTER = {abi.NULL_POINTER},
    ALIQUOT_BAD_STRIDES = {abi.BAD_STRIDES},    /* Plus the array's position. Pass a dense copy of it. */
    ALIQUOT_FAILED_CHECK = {abi.FAILED_CHECK}    /* Plus a number that the function's comment lists. */
}};

typedef void (*aliquot_task)(void *closure, int32_t slot);

/* Lends threads to a call. To give `run` some data, make this the first member of a struct of your own. */
typedef struct aliquot_runner {{
    /* Calls task(closure, slot) once for each slot in 0..slots-1, and returns when all have finished.
     * They may run on any threads and in any order, even one after another. */
    void (*run)(const struct aliquot_runner *runner, aliquot_task task, void *closure, int32_t slots);
    int32_t threads;           /* The most slots to ask for. Each has scratch memory of its own. */
    int32_t least_nanoseconds; /* The least work that is worth a slot: about 100000 if threads must wake. */
}} aliquot_runner;

#endif"""


def write_header(name: str, functions: Sequence[Interface], target: Target) -> bytes:
    interface = functions[0]
    params, outputs = interface.func.params, outputs_of(interface.func)
    arrays = [_argument(f"{'const ' * (each not in outputs)}{_c_type(each.dtype)} *", each.name) for each in params]
    strides = [
        _argument("int64_t", f"{each.name}: stride {axis}") for each in params for axis in range(len(each.shape) - 1)
    ]
    scalars = [_argument(_c_type(var.dtype), var.name) for var in interface.scalars]
    runner = _argument("const aliquot_runner *", "runner")
    sections = [
        _comment(_about_the_file(name, target)),
        f"#ifndef ALIQUOT_EXPORTED_{name}\n#define ALIQUOT_EXPORTED_{name}",
        "#include <stdint.h>",
        '#ifdef __cplusplus\nextern "C" {\n#endif',
        _SHARED,
        _declaration(name, [*arrays, *scalars, runner], list(_about_the_function(name, functions))),
        _declaration(
            f"{name}_strided",
            [*arrays, *strides, *scalars, runner],
            [
                "The same for arrays that are not dense. A stride is the distance in elements between neighbours "
                "along an axis, and may be negative. The last axis has none, as it must be contiguous. Short axes "
                "that are read as one row, such as the pixels and channels of an image, must be dense too."
            ],
        ),
        _declaration(
            f"{name}_shape",
            [_argument("int32_t", "position"), *scalars, _argument("int64_t *", "lengths")],
            ["Checks the sizes, and gives the length of each axis of the array at `position` in the list above."],
        ),
        "#ifdef __cplusplus\n}\n#endif",
        "#endif\n",
    ]
    return "\n\n".join(sections).encode("ascii")


def _about_the_file(name: str, target: Target) -> list[str]:
    return [
        f"Written by Aliquot {__version__}. Link with {name}.o and -lm.",
        "",
        f"The object is for {llvm.triple_for(target.architecture)}, tuned for {target.name}. It does not test "
        f"the CPU, which must have: {', '.join(sorted(target.features))}.",
    ]


def _about_the_function(name: str, functions: Sequence[Interface]) -> Iterator[str]:
    func = functions[0].func
    yield "The arrays are dense, in row-major order and aligned to their elements. An output overlaps no other array."
    yield ""
    for position, param in enumerate(func.params):
        role = "output" if param in outputs_of(func) else "input"
        note = _NOTES.get(param.dtype, "")
        yield f"  {position}. {param.name}: {role}, {param.dtype}{_shape(name, functions, position)}{note}"
    yield ""
    yield (
        "With a null runner, all the work is done on the caller's thread. The result is the same either way. The "
        "function keeps no state, so any number of threads may call it at once."
    )
    if func.checks:
        yield ""
        if len(functions) > 1:
            yield f"It was traced {len(functions)} times, for different sizes. If no trace suits a call, it returns:"
        else:
            yield "It returns these if a check fails:"
        yield ""
        yield from (f"  {abi.FAILED_CHECK + number}: {check.message}" for number, check in enumerate(func.checks))


def _shape(name: str, functions: Sequence[Interface], position: int) -> str:
    def describe(axis: int) -> str:
        formula, *others = {repr(substitute(f.func.params[position].shape[axis], f.derived)) for f in functions}
        return f"see {name}_shape" if others or len(formula) > _LONGEST_FORMULA else formula

    return f"[{', '.join(map(describe, range(len(functions[0].func.params[position].shape))))}]"


def _c_type(dtype: DType) -> str:
    return _SPECIAL_TYPES.get(dtype) or f"{dtype.numpy.name}_t"


def _argument(c_type: str, name: str) -> str:
    """A C parameter, named only in a comment so that no keyword or macro of the including program can clash with it."""
    return f"{c_type} /* {in_comment(name)} */"


def _declaration(name: str, arguments: Sequence[str], paragraphs: Sequence[str]) -> str:
    return f"{_comment(paragraphs)}\nint {name}(\n    " + ",\n    ".join(arguments) + ");"


def _comment(paragraphs: Sequence[str]) -> str:
    lines = []
    for text in map(in_comment, paragraphs):
        lines += textwrap.wrap(text, _COLUMNS, subsequent_indent="      " * text.startswith(" ")) or [""]
    return "/*\n" + "".join(f" * {line}".rstrip() + "\n" for line in lines) + " */"
