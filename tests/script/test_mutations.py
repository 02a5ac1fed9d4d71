"""A damaged script is refused with an AliquotError, or else computes what its loops say, inside its buffers."""

import math
from collections import Counter

import pytest
from support.scripts import CORPUS, REWRITTEN, mutated, run_as_written
from support.suites import quick_first
from support.tensors import assert_all_same, noise
from support.threads_in_turn import Run, lowered

from aliquot import AliquotError, tir
from aliquot.ir.verify import verify
from aliquot.ir.visit import outputs_of
from aliquot.script import from_source


def outcome_of(text):
    try:
        func = from_source(text)
    except AliquotError as error:
        assert "^" in str(error) or "Python cannot parse" in str(error) or "has no function" in str(error)
        return "refused"
    verify(func)
    assert tir.structural_equal(from_source(func.script()), func)
    shapes = [[int(n) for n in each.shape] for each in func.params if not func.scalars]
    if func.scalars or func.checks or max(map(math.prod, shapes)) > 1000:
        return "read"
    pairs = zip(func.params, shapes, strict=True)
    inputs = [noise(shape, str(each.dtype)) for each, shape in pairs if each not in outputs_of(func)]
    assert_all_same(Run(lowered(tir.Schedule(func)), inputs).outputs, run_as_written(text, inputs))
    return "run"


@pytest.mark.parametrize("text", REWRITTEN, ids=["in place", "pieces", "mixed loops"])
def test_a_script_that_is_rewritten_computes_what_it_says(text):
    assert outcome_of(text) == "run"


@pytest.mark.parametrize("first", quick_first(4, range(0, 1500, 125)))
@pytest.mark.parametrize("corpus", [CORPUS, REWRITTEN], ids=["kept", "rewritten"])
def test_a_mutated_script_is_refused_or_right(corpus, first):
    outcomes = Counter()
    for seed in range(first, first + 125):
        try:
            outcomes[outcome_of(mutated(seed, corpus))] += 1
        except Exception as error:
            error.add_note(f"seed {seed}:{mutated(seed, corpus)}")
            raise
    assert outcomes["refused"] > 50 and outcomes["run"] > 0
