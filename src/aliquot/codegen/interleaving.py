"""Vectors whose elements take turns, as the channels of a pixel do in memory."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from aliquot.codegen.builder import Builder
from aliquot.codegen.values import Value, bytes_of
from aliquot.target import CHUNK_BYTES


def interleave(b: Builder, parts: Sequence[Value], width: int, register_bytes: int) -> Value:
    """The first lane of each part, then the second of each, and so on."""
    size = bytes_of(parts[0].element)
    if size < len(parts) * size <= 4 and 4 * width <= register_bytes:
        return _in_words(b, parts, width)
    has_two_chunks = register_bytes == 2 * CHUNK_BYTES <= width * size
    if len(parts) % 2 == 0 and not has_two_chunks:  # In rounds of two, each one instruction for each register.
        even, odd = (interleave(b, each, width, register_bytes) for each in (parts[::2], parts[1::2]))
        return b.opaque(b.shuffle(even, [lane + side for lane in range(even.lanes) for side in (0, even.lanes)], odd))
    groups = zip(*(b.split(b.spread(part, width), register_bytes) for part in parts), strict=True)
    return b.join([each for group in groups for each in (_by_chunks if has_two_chunks else _by_registers)(b, group)])


def _in_words(b: Builder, parts: Sequence[Value], width: int) -> Value:
    """So few lanes were computed as words, so their parts are joined there and never packed one by one."""
    size = bytes_of(parts[0].element)
    words = (b.op("shl", b.convert("zext", part, "i32"), 8 * size * number) for number, part in enumerate(parts))
    joined = b.opaque(b.spread(functools.reduce(functools.partial(b.op, "or"), words), width))
    kept = [4 // size * lane + number for lane in range(width) for number in range(len(parts))]
    return b.shuffle(b.regroup(joined, parts[0].element), kept)


def _by_registers(b: Builder, parts: Sequence[Value]) -> list[Value]:
    """Each register takes in one part after another. LLVM goes scalar if asked for all at once."""
    lanes, results = parts[0].lanes, []
    for number in range(len(parts)):
        result, places = parts[0], [divmod(number * lanes + position, len(parts)) for position in range(lanes)]
        for turn, part in enumerate(parts[1:], 1):
            kept = [lane for lane, _ in places] if turn == 1 else range(lanes)
            picks = [lanes + lane if owner == turn else old for (lane, owner), old in zip(places, kept, strict=True)]
            result = b.opaque(b.shuffle(result, picks, part))
        results.append(result)
    return results


def _by_chunks(b: Builder, parts: Sequence[Value]) -> list[Value]:
    """AVX2 shuffles cheaply only within a chunk. So the lower chunks and the upper ones meet only at the end."""
    lanes, side, registers = parts[0].lanes, parts[0].lanes // 2, _within_chunks(b, parts)
    chunks = [(each, first) for first in (0, side) for each in registers]
    return [
        b.shuffle(x, [*range(i, i + side), *range(lanes + j, lanes + j + side)], y)
        for (x, i), (y, j) in zip(chunks[::2], chunks[1::2], strict=True)
    ]


def _within_chunks(b: Builder, parts: Sequence[Value]) -> list[Value]:
    count, lanes, element = len(parts), parts[0].lanes, parts[0].element
    side = CHUNK_BYTES // bytes_of(element)
    if count % 2 == 0:
        pairs = zip(_within_chunks(b, parts[::2]), _within_chunks(b, parts[1::2]), strict=True)
        return [b.regroup(b.unpack(*pair, bytes_of(element), half), element) for pair in pairs for half in (0, 1)]
    # With an odd count, an element's place in its chunk tells its part. So each is shuffled once, and then blended.
    inverse, spread, results = pow(count, -1, side), [], []
    for turn, part in enumerate(parts):
        spread.append(b.opaque(b.shuffle(part, [at - at % side + (at - turn) * inverse % side for at in range(lanes)])))
    for number in range(count):
        result, owners = spread[0], [(number * side + at % side) % count for at in range(lanes)]
        for turn, part in enumerate(spread[1:], 1):
            result = b.opaque(b.shuffle(result, [at + lanes * (owners[at] == turn) for at in range(lanes)], part))
        results.append(result)
    return results
