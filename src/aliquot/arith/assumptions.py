"""Fills a new layer of facts. The layer's tables are its parent's, so they are replaced and never changed."""

from __future__ import annotations

from aliquot.arith.atoms import bounds_of, elimination_order, substitute_bound
from aliquot.arith.knowledge import Knowledge
from aliquot.arith.polynomial import Polynomial, polynomial_of
from aliquot.arith.range_arithmetic import Range, intersection
from aliquot.arith.ranges import polynomial_range, range_of
from aliquot.ir.dtype import INDEX, UINT64
from aliquot.ir.expr import Binary, Compare, Expr, Unary, Var
from aliquot.ir.ops import conjuncts, invert


def bind_extent(layer: Knowledge, var: Var, extent: Expr) -> None:
    outer = _parent(layer)
    extent = outer.simplify(extent)
    _bind(layer, var)
    layer.extents = layer.extents | {var: extent}
    last = polynomial_of(extent) - 1
    layer.samples.require(last - Polynomial.atom(var))
    if var in layer.definitions:
        _constrain(layer, polynomial_of(layer.definitions[var]))
        _constrain(layer, last - polynomial_of(layer.definitions[var]))
    elif last.value is None and outer.samples.refute(last):
        # The loop may be empty, but not where its body runs.
        layer.subject = extent.variables | {var}
        _constrain(layer, last)


def bind_value(layer: Knowledge, var: Var, value: Expr) -> None:
    outer = _parent(layer)
    if var.dtype is not INDEX:
        bind_range(layer, var, range_of(outer, value))
        return
    value = outer.simplify(value)
    _bind(layer, var)
    layer.definitions = layer.definitions | {var: value}


def bind_range(layer: Knowledge, var: Var, limits: Range) -> None:
    _bind(layer, var)
    layer.limits = layer.limits | {var: limits}


def assume(layer: Knowledge, condition: Expr) -> None:
    _set_subject(layer, condition.variables)
    _record(layer, condition)
    layer.samples.allow_repair()


def assume_nonnegative(layer: Knowledge, polynomial: Polynomial) -> None:
    _set_subject(layer, polynomial.variables)
    _constrain(layer, polynomial)


def assume_case(layer: Knowledge, condition: Expr) -> None:
    _set_subject(layer, condition.variables)
    layer.samples.require(condition)
    for part in conjuncts(condition):
        layer.truths = layer.truths | {part: True, invert(part): False}
        if isinstance(part, Compare) and part.a.dtype is INDEX:
            excess = polynomial_of(part.b) - polynomial_of(part.a)
            low, high, _ = polynomial_range(_parent(layer), excess)
            if part.op == "<" or (part.op == "!=" and low >= 0):
                _constrain(layer, excess - 1)
            elif part.op != "!=":
                _constrain(layer, excess)
            if part.op == "==" or (part.op == "!=" and high <= 0):
                _constrain(layer, -excess - int(part.op == "!="))


def _parent(layer: Knowledge) -> Knowledge:
    assert layer.parent is not None
    return layer.parent


def _bind(layer: Knowledge, var: Var) -> None:
    layer.bound, layer.subject = var, frozenset([var])
    layer.depths = layer.depths | {var: max(layer.depths.values(), default=0) + 1}


def _set_subject(layer: Knowledge, variables: frozenset[Var]) -> None:
    """Records which variables the layer's condition bears on.

    These are its local variables and those bound in terms of them. A condition on sizes bears on everything.
    """
    subject = {var for var in variables if var.kind == "local"}
    for var in layer.depths:
        for binding in (layer.extents.get(var), layer.definitions.get(var)):
            if binding is not None and not subject.isdisjoint(binding.variables):
                subject.add(var)
    layer.subject = frozenset(subject) or None


def _record(layer: Knowledge, condition: Expr) -> None:
    outer = _parent(layer)
    for form in (condition, outer.simplify(condition)):
        layer.truths = layer.truths | {form: True, invert(form): False}
    match condition:
        case Binary("&", a, b):
            _record(layer, a)
            _record(layer, b)
        case Unary("~", Binary("|", a, b)):
            _record(layer, invert(a))
            _record(layer, invert(b))
        case Binary("|", a, b):
            _record_either(layer, a, b)
        case Unary("~", Binary("&", a, b)):
            _record_either(layer, invert(a), invert(b))
        case Compare(op, a, b) if a.dtype.is_integer and a.dtype is not UINT64:
            excess = outer.polynomial(b) - outer.polynomial(a)
            if op == "!=":
                _record_either(layer, Compare("<", a, b), Compare("<", b, a))
                return
            _constrain_with_consequences(layer, excess - 1 if op == "<" else excess)
            if op == "==":
                _constrain_with_consequences(layer, -excess)


def _record_either(layer: Knowledge, a: Expr, b: Expr) -> None:
    for this, other in ((a, b), (b, a)):
        if _parent(layer).proves(invert(other)):
            _record(layer, this)
            return
    layer.samples.require(a | b)


def _constrain_with_consequences(layer: Knowledge, polynomial: Polynomial) -> None:
    """Records that `polynomial` is not negative, and what that implies for the operands of its atoms.

    From `max(a // b, 2) <= 4` also follow `a // b <= 4` and `a < 5*b`, which is what a proof about `a` needs.
    """
    outer = _parent(layer)
    _constrain(layer, polynomial)
    atom = max(polynomial.atoms, key=lambda each: elimination_order(outer, each), default=None)
    if not isinstance(atom, Binary) or atom.op not in ("//", "rounddiv", "min", "max"):
        return
    coefficient, rest = polynomial.factor_out(atom)
    if (factor := coefficient.value) is not None:
        for bound in bounds_of(outer, atom, outer.is_nonnegative, upper=factor > 0):
            _constrain_with_consequences(layer, substitute_bound(outer, coefficient, rest, bound)[0])


def _constrain(layer: Knowledge, polynomial: Polynomial) -> None:
    outer = _parent(layer)
    if polynomial_range(outer, polynomial).low >= 0:
        return
    layer.samples.require(polynomial)
    if len(polynomial.atoms) != 1 or len(polynomial.terms) > 1 + bool(polynomial.constant):
        layer.constraints += (polynomial,)
    for atom in polynomial.atoms:
        coefficient, rest = polynomial.factor_out(atom)
        most = polynomial_range(outer, rest).high
        if (factor := coefficient.value) is None:
            if len(polynomial.atoms) == 1 and polynomial not in layer.constraints:
                layer.constraints += (polynomial,)
        elif isinstance(most, int):
            known = layer.limits.get(atom) or range_of(outer, atom)
            implied = known._replace(low=-(most // factor)) if factor > 0 else known._replace(high=most // -factor)
            layer.limits = layer.limits | {atom: intersection(known, implied)}
