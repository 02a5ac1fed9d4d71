"""Programs that move elements, or look them up."""

from __future__ import annotations

from functools import partial

import numpy as np

from bench.data import noise, photo
from bench.everyday.program import GREY, RGB, Program, of

F32, U8 = of("float32"), of("uint8")
GAMMA = (255 * np.linspace(0, 1, 256) ** 0.45).astype(np.uint8)
PALETTE = noise((256, 3), "uint8")


def moved(name, shapes, inputs, view, *arguments, **keywords):
    """NumPy's view is made dense, as the others' results are."""
    return Program(name, "transposes", shapes, inputs, lambda x: view(x).copy(), *arguments, **keywords)


def with_table(shape):
    return [photo(shape[1], shape[0], *shape[2:] or [1]).reshape(shape), GAMMA]


TRANSPOSE = partial(
    moved,
    view=lambda x: x.swapaxes(0, 1),
    opencv=lambda cv, x: cv.transpose(x),
    torch=lambda t, x: x.transpose(0, 1).contiguous(),
)
ROTATE = partial(moved, view=np.rot90, opencv=lambda cv, x: cv.rotate(x, cv.ROTATE_90_COUNTERCLOCKWISE))
LOOKUP = partial(Program, kind="lookups", inputs=with_table, opencv=lambda cv, x, table: cv.LUT(x, table))

PROGRAMS = [
    TRANSPOSE("transpose_bytes", GREY, U8),
    TRANSPOSE("transpose", GREY, F32),
    TRANSPOSE("transpose_rgb", RGB, U8),
    TRANSPOSE("transpose_words_symbolic", GREY, of("int16"), symbolic=True),
    ROTATE("rot90_bytes", GREY, U8),
    ROTATE("rot90", GREY, F32),
    ROTATE("rot90_rgb_symbolic", RGB, U8, symbolic=True),
    moved(
        "rot270_rgba",
        [(*each, 4) for each in GREY],
        U8,
        lambda x: np.rot90(x, -1),
        lambda cv, x: cv.rotate(x, cv.ROTATE_90_CLOCKWISE),
    ),
    moved("mirror_rgb", RGB, U8, lambda x: x[:, ::-1], lambda cv, x: cv.flip(x, 1)),
    moved("swap_channels", RGB, U8, lambda x: x[..., ::-1], lambda cv, x: cv.cvtColor(x, cv.COLOR_RGB2BGR)),
    moved("to_planes", RGB, U8, lambda x: x.transpose(2, 0, 1), torch=lambda t, x: x.permute(2, 0, 1).contiguous()),
    moved(
        "channels_last",
        ((64, 112, 112), (256, 57, 75), (96, 100, 152)),
        F32,
        lambda x: x.transpose(1, 2, 0),
        torch=lambda t, x: x.permute(1, 2, 0).contiguous(),
    ),
    LOOKUP("table", shapes=GREY, numpy=lambda x, table: table[x]),
    LOOKUP("table_rgb_symbolic", shapes=RGB, numpy=lambda x, table: np.take(table, x), symbolic=True),
    LOOKUP("table_constant", shapes=RGB, numpy=lambda x, _: np.asarray(GAMMA, like=x)[x]),
    Program(
        "palette",
        "lookups",
        GREY,
        U8,
        lambda x: np.asarray(PALETTE, like=x)[x],
        lambda cv, x: cv.applyColorMap(x, PALETTE[:, None]),
    ),
]
