"""Lanes along the reduced axis: a stage of partial results, for a reduction whose steps may be regrouped."""

from __future__ import annotations

import math
from collections.abc import Iterator

from aliquot.arith.access import dimension_of
from aliquot.ir.combiners import is_exact, split_step
from aliquot.ir.dtype import INT16, INT32, UINT16, UINT32
from aliquot.ir.expr import Expr, Load, Reduce, Var
from aliquot.ir.ops import all_of
from aliquot.ir.regrouping import Narrowing, Regrouping
from aliquot.ir.stmt import Axis, Block
from aliquot.schedule.auto.stages import Graph, Rewrite, Stage
from aliquot.schedule.auto.work import Work
from aliquot.target import MAX_LANES, MOST_CHANNELS, Target

_ROUNDS, _ROWS = 1024, 16
"""The size of a part: large enough that merging is little work, and small enough to share among threads."""

_LEAST_ROUNDS = 4
"""A shorter run takes in the reduced axis before it."""

_LEAST_BLOCK = 16


def regrouping_rewrites(work: Work, target: Target) -> Iterator[Rewrite]:
    stage, graph = work.stage, work.graph
    own = {axis.var for axis in stage.block.axes}
    folds = [fold for fold in stage.reductions if all(var in own or var.kind != "local" for var in fold.variables)]
    folds = [fold for fold in folds if _may_regroup(fold, graph) and _walks_rows(fold, work)]
    if not folds:
        return
    size = min(read.load.dtype.bytes for read in work.reads if read.steps)
    for registers in (1, 2, 4):
        lanes = min(registers * target.vector_bytes // size, MAX_LANES // 2)
        cuts = [cut for fold in folds if (cut := _cut(fold, lanes, work))]
        if cuts and lanes * size == registers * target.vector_bytes:
            yield _regrouped(graph, stage, cuts, f"{lanes} partial results")


def _may_regroup(fold: Reduce, graph: Graph) -> bool:
    is_free = is_exact(fold.combiner, [each.dtype for each in fold.accumulators]) or (
        graph.fast_math and bool(fold.combiner)
    )
    return is_free and all(extent.is_static for extent in fold.extents)


def _walks_rows(fold: Reduce, work: Work) -> bool:
    """Whether its last axis moves along the end of a buffer, or along all but a few channels of it."""
    rests = (
        read.buffer.shape[dim + 1 :]
        for read in work.stage.data_reads
        if (dim := dimension_of(fold.axes[-1], read)) is not None
    )
    return any(math.prod(map(work.graph.sizes, rest)) < MOST_CHANNELS for rest in rests)


def _cut(fold: Reduce, lanes: int, work: Work) -> Regrouping | None:
    lengths = list(map(work.graph.sizes, fold.extents))
    counts = range(1, len(lengths) + 1)
    run_axes = next((count for count in counts if math.prod(lengths[-count:]) >= _LEAST_ROUNDS * lanes), len(lengths))
    if math.prod(lengths[-run_axes:]) < lanes:
        return None
    narrowing, parts_dtype = _narrowing(fold, work), None
    if narrowing and narrowing.dtype.bytes < INT32.bytes < fold.dtype.bytes:
        assert lanes * _ROWS * _ROUNDS // _LEAST_BLOCK <= 1 << 16, "a part has more blocks than 32 bits hold"
        parts_dtype = INT32 if narrowing.dtype.is_signed else UINT32
    return Regrouping(fold, run_axes, lanes, _ROUNDS, _ROWS, narrowing, parts_dtype)


def _narrowing(fold: Reduce, work: Work) -> Narrowing | None:
    """The narrowest type in which a good many terms of a sum of integers fit."""
    if (
        fold.combiner != ("+",)
        or not fold.dtype.is_integer
        or not (step := split_step(*fold.accumulators, *fold.updates))
    ):
        return None
    axes = [*work.stage.block.axes, *map(Axis, fold.axes, fold.extents)]
    low, high = work.graph.facts_in(axes).range(step[1])
    for dtype in (INT16, INT32) if low < 0 else (UINT16, UINT32):
        terms = int(dtype.limits[1] // max(-low, high, 1)) - 1
        if terms >= _LEAST_BLOCK and dtype.bytes < fold.dtype.bytes:
            return Narrowing(dtype, min(terms, _ROUNDS))
    return None


def _regrouped(graph: Graph, stage: Stage, cuts: list[Regrouping], description: str) -> Rewrite:
    blocks, merged = list[Block](), dict[Expr, Expr]()
    needs = all_of(graph.facts.simplify(cut.run >= cut.lanes) for cut in cuts)
    for cut in cuts:
        used = [axis for axis in stage.block.axes if axis.var in cut.fold.variables]
        read = next(read for read in stage.data_reads if cut.fold.axes[-1] in read.variables)
        along = dimension_of(cut.fold.axes[-1], read) or 0
        before = sum((dimension_of(axis.var, read) or 0) <= along for axis in used)
        own = [
            Axis(Var(name), graph.facts.simplify(n))
            for name, n in zip(("group", "segment", "lane"), cut.shape, strict=True)
        ]
        axes = [*used[:before], *own, *used[before:]]
        values = map(graph.facts_in(axes).assuming(needs).simplify, cut.part(*(axis.var for axis in own)))
        parts = graph.new_block(f"{stage.name}_parts{len(blocks) or ''}", axes, list(values))

        def read_part(*place: Expr, parts: Block = parts, before: int = before) -> list[Expr]:
            return [
                Load(each.buffer, (*each.indices[:before], *place, *each.indices[before + 3 :]))
                for each in parts.body.targets
            ]

        blocks.append(parts)
        merged.update((cut.fold.picking(pick), value) for pick, value in enumerate(cut.merged(read_part)))

    def replaced(expr: Expr) -> Expr:
        if expr not in merged:
            merged[expr] = expr.map_children(replaced)
        return merged[expr]

    return Rewrite(
        description, list(map(graph.stage_of, [*blocks, stage.with_values(map(replaced, stage.values))])), needs=needs
    )
