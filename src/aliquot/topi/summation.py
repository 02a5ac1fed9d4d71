"""The one rule for long float sums, which `jit`, ONNX and the operators that are made of means all follow.

Added in order, float32 stops growing at 2^24 ones. So it holds at most 64 terms, and anything longer is float64. The
order is fixed by the shape alone, and is one that vectors and threads can follow. Integers wrap, in any order.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from aliquot import te
from aliquot.ir.dtype import BOOL, FLOAT64, UINT8, DType
from aliquot.ir.expr import ONE, TRUE, ZERO, Expr, Reduce, Var
from aliquot.ir.ops import cast, ceil_div, const, fma, maximum, minimum, product
from aliquot.ir.regrouping import Narrowing, Regrouping
from aliquot.ir.visit import substitute, substituter
from aliquot.te import Tensor
from aliquot.te.sizes import oracle
from aliquot.te.variants import choose
from aliquot.topi.formulas import widened

# These decide the last bits of a sum, so they are the same on every target.
MOST_FLOAT32_TERMS = 64
_LANES = 16
_LEAST_RUN = 64
_ROUNDS = 1024
_BLOCK_ROUNDS = 4
_ROWS = 16

Chain: TypeAlias = Callable[[str], Tensor]


def sum_along(
    shape: Sequence[Expr],
    dims: Sequence[int],
    term: Callable[..., Expr],
    finish: Callable[[Expr], Expr],
    name: str,
    *,
    keepdims: bool = False,
) -> Tensor:
    """`finish` of the sum of `term(*indices)` along `dims` of `shape`. A sum of floats may reach it in a wider type.

    Where the terms lie side by side they are dealt out to 16 partial sums (see `ir.regrouping`), else added in order.
    """
    dims, indices = sorted(dims), [Var(f"k{dim}") for dim in range(len(shape))]
    kept = [dim for dim in range(len(shape)) if dim not in dims]
    value = widened(term(*indices))

    def fold(at: Sequence[Expr], terms: Expr) -> Reduce:
        total, axes = Var("total", terms.dtype), tuple(Var(indices[dim].name) for dim in dims)
        placed = substitute(terms, dict(zip((indices[dim] for dim in (*kept, *dims)), (*at, *axes), strict=True)))
        extents = tuple(shape[dim] for dim in dims)
        return Reduce(axes, extents, (total,), (const(0, total.dtype),), (total + placed,), 0, ("+",))

    def stage(total: Callable[[Sequence[Expr]], Expr], name: str) -> Tensor:
        if keepdims:
            lengths = [length if dim in kept else 1 for dim, length in enumerate(shape)]
            return te.compute(lengths, lambda *at: finish(total([at[dim] for dim in kept])), name)
        return te.compute([shape[dim] for dim in kept], lambda *at: finish(total(at)), name)

    def in_order(terms: Expr) -> Chain:
        return lambda name: stage(
            lambda at: fold(at, terms) if dims else substitute(terms, dict(zip(indices, at, strict=True))), name
        )

    if not value.dtype.is_float or not dims:
        return in_order(value)(name)
    wide, before = cast(value, FLOAT64), sum(dim < dims[-1] for dim in kept)

    narrowing = None if value.dtype is FLOAT64 else Narrowing(value.dtype, _BLOCK_ROUNDS)

    def in_blocks(name: str) -> Tensor:
        def total(at: Sequence[Expr]) -> Expr:
            whole = fold(at, value)
            return whole if value.dtype is FLOAT64 else _in_blocks(whole)

        return stage(total, name)

    def in_parts(run_axes: int, name: str) -> Tensor:
        def regrouping(at: Sequence[Expr]) -> Regrouping:
            return Regrouping(fold(at, wide), run_axes, _LANES, _ROUNDS, _ROWS, narrowing)

        def part(*at: Expr) -> Expr:
            return regrouping((*at[:before], *at[before + 3 :])).part(*at[before : before + 3])[0]

        lengths = [shape[dim] for dim in kept]
        lengths[before:before] = regrouping([ZERO] * len(kept)).shape
        parts = te.compute(lengths, part, f"{name}_parts")
        return stage(lambda at: regrouping(at).merged(lambda *i: [parts[(*at[:before], *i, *at[before:])]])[0], name)

    def by_run(axes: int) -> Chain:
        """A short run takes in the reduced axis before it."""
        run, can_grow = product(shape[dim] for dim in dims[-axes:]), dims[-1] - axes in dims
        shorter = by_run(axes + 1) if can_grow else in_blocks
        return _pick(run >= (_LEAST_RUN if can_grow else _LANES), lambda name: in_parts(axes, name), shorter)

    long = _pick(product(shape[dims[-1] + 1 :]) < _LANES, by_run(1), in_blocks)
    return _pick(product(shape[dim] for dim in dims) <= MOST_FLOAT32_TERMS, in_order(value), long)(name)


def _pick(condition: Expr, if_true: Chain, if_false: Chain) -> Chain:
    def chain(name: str) -> Tensor:
        answer = oracle().decide(condition)
        return choose(condition if answer is None else const(answer, BOOL), if_true, if_false, name)

    return chain


def sum_of_products(factors: Callable[..., tuple[Expr, Expr]], extents: Sequence[Expr]) -> Expr:
    """The sum of the products of the two `factors(*steps)`, as one expression. Of bools, whether any product is true.

    Floats are summed by fused multiply-adds, in order. float32 takes blocks of up to 64, and adds those in float64.
    """
    axes = tuple(Var("k") for _ in extents)
    a, b = map(widened, factors(*axes))
    if a.dtype is BOOL:
        return cast(_fold(axes, extents, UINT8, lambda total: maximum(total, cast(a & b, UINT8)), "max"), BOOL)
    if not a.dtype.is_float:
        return _fold(axes, extents, a.dtype, lambda total: total + a * b)
    if a.dtype is FLOAT64 or (product(extents) <= MOST_FLOAT32_TERMS) is TRUE:
        return _fold(axes, extents, a.dtype, lambda total: fma(a, b, total))
    return _in_blocks(_fold(axes, extents, a.dtype, lambda total: fma(a, b, total)))


def _in_blocks(fold: Reduce) -> Expr:
    """A float32 sum as the float64 sum of blocks, which have as many steps of each axis as fit beside the later."""
    blocks, steps, places = {}, {}, {}
    for dim, (axis, extent) in enumerate(zip(fold.axes, fold.extents, strict=True)):
        size, block = maximum(MOST_FLOAT32_TERMS // product(fold.extents[dim + 1 :]), 1), Var("block")
        if size is ONE:
            blocks[axis] = extent
        elif (extent <= size) is TRUE:
            steps[axis] = extent
        else:
            blocks[block], steps[axis] = ceil_div(extent, size), minimum(extent - block * size, size)
            places[axis] = block * size + axis
    updates = tuple(map(substituter(places), fold.updates))
    partial = fold.replace(axes=tuple(steps), extents=tuple(steps.values()), updates=updates)
    return _fold([*blocks], [*blocks.values()], FLOAT64, lambda total: total + cast(partial, FLOAT64))


def _fold(
    axes: Sequence[Var], extents: Sequence[Expr], dtype: DType, step: Callable[[Expr], Expr], combiner: str = "+"
) -> Reduce:
    total = Var("total", dtype)
    return Reduce(tuple(axes), tuple(extents), (total,), (const(0, dtype),), (step(total),), 0, (combiner,))
