"""Settings: the small inputs, such as a Resize's sizes, whose values decide shapes. They reach a kernel as scalars."""

from __future__ import annotations

import math

from aliquot.onnx.folding import MOST_ITEMS
from aliquot.onnx.graph import Graph, Input
from aliquot.onnx.operators import OPERATORS


def settings_of(graph: Graph) -> frozenset[str]:
    """The names of the small inputs whose values flow into an operand that is folded."""
    folded: set[str] = set()
    for node in reversed(graph.nodes):
        operator = OPERATORS[node.operator]
        if operator.reads_values and not folded.isdisjoint(filter(None, node.outputs)):
            folded.update(node.inputs)
        folded.update(name for position, name in enumerate(node.inputs) if operator.folds(position))
    return frozenset(each.name for each in graph.inputs if 0 in each.shape or (each.name in folded and _is_small(each)))


def _is_small(declared: Input) -> bool:
    lengths = [length for length in declared.shape if isinstance(length, int)]
    if len(lengths) < len(declared.shape):
        return len(declared.shape) == 1
    return math.prod(lengths) <= MOST_ITEMS
