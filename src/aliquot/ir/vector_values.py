"""What each vector node means. The lane is a variable that holds an array, so a node has a value for each lane."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from aliquot.ir.dtype import DType
from aliquot.ir.evaluate import Array, Evaluator
from aliquot.ir.expr import Buffer, Expr
from aliquot.ir.vector import (
    OVERREAD,
    Column,
    Dot,
    Every,
    Gather,
    Offset,
    Packed,
    Permute,
    Prefetching,
    Run,
    Saturated,
    Shuffle,
    Splice,
    Words,
)

_PADDING = 0xA5
"""Each byte past the end of a buffer. Generated code may find anything there."""


class VectorEvaluator(Evaluator):
    """A vector that reaches before its buffer, or more than OVERREAD bytes past it, is an IndexError."""

    def compute(self, expr: Expr) -> Any:
        match expr:
            case Run(buffer, indices, lane):
                return _as(self._elements(buffer, self.offset(buffer, indices) + self(lane), [0]), expr.dtype)
            case Shuffle(buffer, indices, pattern, dtype, lane):
                distances = np.reshape(pattern, (-1, dtype.bytes // buffer.dtype.bytes))[self(lane)]
                return _as(self._elements(buffer, self.offset(buffer, indices), distances), dtype)
            case Splice(buffer, outer, starts, picks, dtype, lane):
                places = np.array([self.offset(buffer, (*outer, starts[n])) + step for n, step in picks])
                by_lane = places.reshape(-1, dtype.bytes // buffer.dtype.bytes)[self(lane)]
                return _as(self._elements(buffer, np.zeros((), np.int64), by_lane), dtype)
            case Gather(buffer, indices, dtype):
                distances = np.arange(dtype.bytes // buffer.dtype.bytes)
                return _as(self._elements(buffer, self.offset(buffer, indices), distances), dtype)
            case Words(buffer, indices, count, place, dtype):
                per_word, start = dtype.bytes // buffer.dtype.bytes, self.offset(buffer, indices)
                row = math.prod(self.contents(buffer).shape[len(indices) - 1 :])
                if (start % row).max() + count * per_word > row:
                    raise IndexError(f"the words of {buffer.name} pass the end of their row")
                return _as(self._elements(buffer, start, place * per_word + np.arange(per_word)), dtype)
            case Offset(buffer, indices):
                return self.offset(buffer, indices).astype(expr.dtype.numpy)
            case Every(condition, lane, width):
                known = {var: self.known[var] for var in expr.variables} | {lane: np.arange(width)}
                return VectorEvaluator.over(known, self.memory)(condition).all()
            case Column(buffer, indices, _, place):
                return _as(self._elements(buffer, self.offset(buffer, indices), [place]), expr.dtype)
            case Permute():
                return self._permute(expr)
            case Packed(parts):
                return _as(np.stack(np.broadcast_arrays(*(_bits(self(part)) for part in parts)), -1), expr.dtype)
            case Dot(total, data, weights, terms):
                signed = f"i{expr.dtype.bytes // terms}"
                factors = _parts(self(weights), signed)[..., :terms]
                products = _parts(self(data), "u1" if signed == "i1" else signed) * factors
                added = np.clip(products.sum(-1), *expr.dtype.limits) if expr.dtype.bits == 16 else products.sum(-1)
                return (self(total) + added).astype(expr.dtype.numpy)
            case Saturated(dtype, value):
                return np.clip(self(value).astype(np.int64), *dtype.limits)
            case Prefetching(value):
                return self(value)
        return super().compute(expr)

    def offset(self, buffer: Buffer, indices: Sequence[Expr]) -> Array:
        """The position in the flattened buffer. The last index runs through all the remaining dimensions."""
        shape = self.contents(buffer).shape
        strides = [math.prod(shape[dim + 1 :]) for dim in range(len(indices) - 1)] + [1]
        return np.asarray(sum(self(index) * stride for index, stride in zip(indices, strides, strict=False)), np.int64)

    def _elements(self, buffer: Buffer, start: Array, distances: Any) -> Array:
        """The bits of the elements at `distances` from `start`, along a last axis."""
        flat, positions = _bits(self.contents(buffer).reshape(-1)), start[..., None] + distances
        if positions.min() < 0 or positions.max() >= flat.size + OVERREAD // flat.itemsize:
            raise IndexError(f"a vector of {buffer.name} spans {positions.min()}..{positions.max()}, of {flat.size}")
        padding = np.full(flat.itemsize, _PADDING, np.uint8).view(flat.dtype)
        return np.where(positions < flat.size, flat[np.minimum(positions, flat.size - 1)], padding)

    def _permute(self, node: Permute) -> Array:
        unit, granule = node.unit, f"u{node.unit.granule}"
        starts = np.array([self.offset(node.buffer, (*node.row, start)) for start in node.starts])
        windows = self._elements(node.buffer, starts, np.arange(node.windows * unit.bytes // node.buffer.dtype.bytes))
        granules, picks = windows.view(granule), _parts(self(node.control), granule)
        is_cleared = (picks >= max(0x80, granules.shape[1])) & unit.clears
        if (picks[~is_cleared] >= granules.shape[1]).any():
            raise IndexError(f"a permute of {node.buffer.name} picks beyond its {node.windows} windows")
        piece = self(node.lane) // (unit.bytes // node.type.bytes)
        picked = granules[piece[..., None], np.where(is_cleared, 0, picks)]
        return _as(np.where(is_cleared, 0, picked).astype(granule), node.type)


def _bits(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def _as(parts: Array, dtype: DType) -> Array:
    """The parts along the last axis, side by side in one value, the first lowest."""
    joined = np.ascontiguousarray(parts).view(f"u{dtype.bytes}")[..., 0]
    return joined != 0 if dtype is DType.BOOL else joined.view(dtype.numpy)


def _parts(values: Array, part: str) -> Array:
    """The inverse of `_as`, in a type that no product of two parts overflows."""
    return np.ascontiguousarray(values[..., None]).view(part).astype(np.int64)
