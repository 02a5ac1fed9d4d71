"""The three ways in: a decorated function, a decorated class, and a text."""

from __future__ import annotations

import ast
from collections import ChainMap
from collections.abc import Mapping
from types import FrameType, FunctionType
from typing import Any

from aliquot.errors import ArgumentTypeError
from aliquot.ir.dtype import INT64
from aliquot.ir.module import IRModule
from aliquot.ir.stmt import PrimFunc
from aliquot.script.assemble import assemble
from aliquot.script.expressions import Evaluator, Word
from aliquot.script.source import ScriptError, Source, enclosing_names
from aliquot.script.statements import read_function

_LANGUAGES = ("tirx", "tir", "ir")


def from_function(function: object, frame: FrameType | None) -> PrimFunc:
    """`frame` is that in which the decorator was applied."""
    if not isinstance(function, FunctionType):
        raise ArgumentTypeError(f"T.prim_func: got {type(function).__name__}, expected a function made by def")
    source = Source.of_function(function)
    match source.parse():
        case [ast.FunctionDef() as node]:
            return _function(source, node, enclosing_names(function, frame))
    raise ScriptError(f"{source.name}:{source.first_line}: T.prim_func takes a plain function made by def")


def from_class(cls: object) -> IRModule:
    """The functions of the class, which have been read already."""
    if not isinstance(cls, type):
        raise ArgumentTypeError(f"I.ir_module: got {type(cls).__name__}, expected a class")
    members = {name: member for name, member in vars(cls).items() if isinstance(member, PrimFunc) or callable(member)}
    for name, member in members.items():
        if not isinstance(member, PrimFunc) and not name.startswith("__"):
            raise ArgumentTypeError(f"{cls.__name__}.{name} has no @T.prim_func, and a module holds nothing else")
    return IRModule({name: member for name, member in members.items() if isinstance(member, PrimFunc)})


def from_source(
    program: str, extra_vars: Mapping[str, Any] | None = None, check_well_formed: bool = True, s_tir: bool = False
) -> PrimFunc | IRModule:
    """The function or the module that a text defines. The text is parsed, and never executed.

    `T` and `I` need no import. `extra_vars` are constants that it may use. The flags are TVM's, and change nothing.
    """
    if not isinstance(program, str):
        raise ArgumentTypeError(f"program: got {type(program).__name__}, expected the text of a script")
    if not isinstance(extra_vars, Mapping | None):
        raise ArgumentTypeError(f"extra_vars: got {type(extra_vars).__name__}, expected a dict")
    source = Source.of_text(program)
    found: PrimFunc | IRModule | None = None
    names = ChainMap({}, dict(extra_vars or {}), dict.fromkeys(("T", "I", *_LANGUAGES), Word("")))
    for node in source.parse():
        match node:
            case ast.ImportFrom(_, aliases):
                names.update((each.asname or each.name, Word("")) for each in aliases if each.name in _LANGUAGES)
            case ast.Import() | ast.Expr(ast.Constant()):
                pass
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("TypeVar"))):
                names[name] = Evaluator(source, names).declare(name, INT64)
            case ast.Assign([ast.Name(name)], value):
                names[name] = Evaluator(source, names)(value)
            case ast.FunctionDef() if found is None:
                found = _decorated(source, node, names)
            case ast.ClassDef() if found is None:
                found = _module(source, node, names)
            case _:
                raise source.error(node, "a script is imports, constants, and one function or one class of functions")
    if found is None:
        raise ScriptError(f"{source.name}: it has no function; write one under @T.prim_func")
    return found


def _module(source: Source, node: ast.ClassDef, names: Mapping[str, Any]) -> IRModule:
    functions = {}
    for each in node.body:
        match each:
            case ast.FunctionDef(name) if name not in functions:
                functions[name] = _decorated(source, each, names)
            case ast.Pass() | ast.Expr(ast.Constant()):
                pass
            case _:
                raise source.error(each, "a module holds only functions under @T.prim_func, each with its own name")
    return IRModule(functions)


def _decorated(source: Source, node: ast.FunctionDef, names: Mapping[str, Any]) -> PrimFunc:
    heads = [each.func if isinstance(each, ast.Call) else each for each in node.decorator_list]
    if len(heads) != 1 or not (isinstance(heads[0], ast.Attribute) and heads[0].attr == "prim_func"):
        raise source.error([*node.decorator_list, node][0], "expected @T.prim_func; no other kind of function is read")
    return _function(source, node, names)


def _function(source: Source, node: ast.FunctionDef, names: Mapping[str, Any]) -> PrimFunc:
    draft = read_function(source, node, names)
    # That arrays do not overlap is checked in each call, whatever the script promises.
    notes = {
        key: value
        for key, value in draft.attrs.items()
        if not key.startswith("aliquot.") and not key.endswith(".noalias")
    }
    func = assemble(draft)
    with draft.at():
        return func.with_attr({"global_symbol": node.name} | notes)
