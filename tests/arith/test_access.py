"""What each kind of access says, against the elements that the lanes really read."""

import numpy as np
import pytest

from aliquot import te
from aliquot.arith.access import Access, Kind
from aliquot.arith.facts import Facts
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Var
from aliquot.ir.ops import as_index

N, M, ROW, COLUMN, CHANNEL = te.var("n"), te.var("m"), Var("row"), Var("column"), Var("channel")
GREY, RGB = te.placeholder([N, N], "uint8"), te.placeholder([N, N, 3], "uint8")
PLANAR, INTERLEAVED = [(COLUMN, M)], [(COLUMN, M), (CHANNEL, as_index(3))]


@pytest.mark.parametrize(
    ("load", "axes", "kind"),
    [
        (GREY[ROW, 0], PLANAR, Kind.SAME),
        (GREY[ROW, COLUMN + 1], PLANAR, Kind.CONSECUTIVE),
        (RGB[ROW, COLUMN + 1, CHANNEL], INTERLEAVED, Kind.CONSECUTIVE),
        (GREY[ROW, COLUMN // 2], PLANAR, Kind.PATTERN),
        (RGB[ROW, COLUMN, 1], PLANAR, Kind.PATTERN),
        (GREY[ROW, COLUMN * N // M], PLANAR, Kind.WINDOW),
        (RGB[ROW, COLUMN // 2, CHANNEL], INTERLEAVED, Kind.WINDOW),
        (GREY[COLUMN, ROW], PLANAR, Kind.STRIDE),
        (GREY[ROW, GREY[ROW, COLUMN]], PLANAR, Kind.GATHER),
    ],
    ids=repr,
)
def test_kinds(load, axes, kind):
    access = Access.along(load, axes, 16, Facts())
    assert access.kind is kind
    if access.pattern is not None:
        column, channel = divmod(np.arange(48, 64), 3 if axes is INTERLEAVED else 1)
        at = {ROW: 1, COLUMN: column, CHANNEL: channel}
        indices = np.broadcast_arrays(column, *(evaluate(index, at) for index in load.indices))[1:]
        offsets = np.ravel_multi_index(indices, (99, 99, 3)[: len(indices)])
        np.testing.assert_array_equal(offsets - offsets[0], np.subtract(access.pattern, access.pattern[0]))
