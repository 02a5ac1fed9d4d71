"""A primitive that would change a result is refused with its cause and a remedy, and changes nothing."""

import pytest

from aliquot import AliquotError, te, tir


def schedule():
    """double -> blur (rows y..y+2) -> total (a float sum over columns), and `flip`, which reads blur upside down."""
    x, k = te.placeholder((10, 6), "float32", "x"), te.reduce_axis((0, 6), "k")
    double = te.compute((10, 6), lambda y, i: x[y, i] * 2, "double")
    blur = te.compute((8, 6), lambda y, i: double[y, i] + double[y + 2, i], "blur")
    total = te.compute((8,), lambda y: te.sum(blur[y, k], axis=k), "total")
    flip = te.compute((8, te.var("n")), lambda y, i: blur[7 - y, i % 6], "flip")
    return tir.Schedule(te.create_prim_func([x, total, flip]))


def loop(sch, block, number=0):
    return sch.get_loops(block)[number]


def nothing(sch):
    pass


def follow(sch):
    sch.reverse_compute_at("blur", loop(sch, "double"))


def place(sch):
    sch.compute_at("double", loop(sch, "blur"))


def split_steps(sch):
    sch.split(loop(sch, "total", 1), [None, 2])


def scramble_rows(sch):
    sch.reorder(*reversed(sch.split(loop(sch, "double"), [None, 2])))


def steps_outermost(sch):
    sch.reorder(*reversed(sch.get_loops("total")))


def swap(block, first, second):
    return lambda s: s.reorder(loop(s, block, second), loop(s, block, first))


def relayout(index_map, block="double"):
    return lambda s: s.transform_layout(block, ("write", 0), index_map)


REFUSALS = {
    "no such block": (nothing, lambda s: s.get_block("resize")),
    "expected a loop": (nothing, lambda s: s.parallel("blur")),
    "expected a block": (nothing, lambda s: s.compute_inline(loop(s, "blur"))),
    "no loop was given": (nothing, lambda s: s.fuse()),
    "at most one factor": (nothing, lambda s: s.split(loop(s, "blur"), [None, None])),
    "may be less than 1": (nothing, lambda s: s.split(loop(s, "blur"), [None, 0])),
    "multiply to 6, and the loop has 8": (nothing, lambda s: s.split(loop(s, "blur"), [2, 3])),
    "the loop has n iterations": (nothing, lambda s: s.split(loop(s, "flip", 1), [64, 64])),
    "more than 2147483647": (nothing, lambda s: s.split(loop(s, "blur"), [None, 2**40])),
    "got 2.5 as a factor": (nothing, lambda s: s.split(loop(s, "blur"), [None, 2.5])),
    "factors is 4": (nothing, lambda s: s.split(loop(s, "blur"), 4)),
    "not the only statement": (place, lambda s: s.fuse(*s.get_loops("blur"))),
    "reduces over some": (nothing, lambda s: s.fuse(*s.get_loops("total"))),
    "listed twice": (nothing, swap("blur", 0, 0)),
    "not nested": (nothing, lambda s: s.reorder(loop(s, "blur"), loop(s, "flip"))),
    "holds other statements": (place, swap("blur", 0, 1)),
    "order of its reduction's steps": (split_steps, swap("total", 1, 2)),
    "reads what earlier iterations stored.*reorder before": (
        lambda s: (follow(s), s.split(loop(s, "double"), [None, 2])),
        swap("double", 0, 1),
    ),
    "write the same elements": (nothing, lambda s: s.parallel(loop(s, "total", 1))),
    "'total' reduces over it": (nothing, lambda s: s.vectorize(loop(s, "total", 1))),
    "earlier iterations stored.*not filtered": (follow, lambda s: s.parallel(loop(s, "double"))),
    "parallel already": (lambda s: s.parallel(loop(s, "blur")), lambda s: s.parallel(loop(s, "blur", 1))),
    "vectorized already": (lambda s: s.vectorize(loop(s, "blur")), lambda s: s.vectorize(loop(s, "blur", 1))),
    "its extent is n": (nothing, lambda s: s.vectorize(loop(s, "flip", 1))),
    "more than 1024": (lambda s: s.split(loop(s, "flip", 1), [None, 2000]), lambda s: s.unroll(loop(s, "flip", 2))),
    "holds 'double' and its consumer": (place, lambda s: s.vectorize(loop(s, "blur"))),
    "its lanes can run only one": (lambda s: s.vectorize(loop(s, "blur")), place),
    "an output of the function": (nothing, lambda s: s.compute_inline("flip")),
    "is a reduction": (lambda s: s.cache_write("total", 0, "local"), lambda s: s.compute_inline("total")),
    "computed inside its loops": (place, lambda s: s.compute_inline("blur")),
    "element for element": (nothing, lambda s: s.reverse_compute_inline("blur")),
    "nothing in it reads 'total'": (nothing, lambda s: s.compute_at("total", loop(s, "double"))),
    "loops of 'blur' itself": (nothing, lambda s: s.compute_at("blur", loop(s, "blur"))),
    "'flip' reads 'blur' outside the loop": (nothing, lambda s: s.compute_at("double", loop(s, "total"))),
    "align has 2: 4": (nothing, lambda s: s.compute_at("double", loop(s, "blur"), align={2: 4})),
    "was moved into the loops": (follow, lambda s: s.compute_inline("double")),
    "place each consumer before": (
        lambda s: (s.cache_write("double", 0, "local"), s.compute_at("double_local", loop(s, "blur"))),
        lambda s: s.reverse_compute_inline("blur"),
    ),
    "inside it already": (nothing, lambda s: s.reverse_compute_at("blur", loop(s, "blur"))),
    "nothing in it is read": (nothing, lambda s: s.reverse_compute_at("flip", loop(s, "total"))),
    "does not rise with one axis": (nothing, lambda s: s.reverse_compute_at("flip", loop(s, "blur"))),
    "not known to be a box": (scramble_rows, follow),
    "not known to be run in order": (scramble_rows, lambda s: s.reverse_compute_at("blur", loop(s, "double", 1))),
    "other iterations of the parallel loop": (lambda s: s.parallel(loop(s, "double")), follow),
    "totals are not finished": (
        lambda s: (steps_outermost(s), s.cache_write("total", 0, "local")),
        lambda s: s.reverse_compute_at("total_local", loop(s, "total", 1)),
    ),
    "computed only once": (nothing, lambda s: s.rolling_buffer("double", 0)),
    "has no axis 2": (place, lambda s: s.rolling_buffer("double", 0, axis=2)),
    "no read buffer 1.*0 for 'double'": (nothing, lambda s: s.cache_read("blur", 1, "local")),
    "no scope 'texture'": (nothing, lambda s: s.cache_read("blur", 0, "texture")),
    "runs in step": (follow, lambda s: s.cache_read("blur", 0, "local")),
    "in the same loop nest": (place, lambda s: s.cache_write("double", 0, "local")),
    "no reducing axes": (nothing, lambda s: s.fold_reduction("blur")),
    "start again at each step": (steps_outermost, lambda s: s.decompose_reduction("total", loop(s, "total", 1))),
    "not one of the loops": (nothing, lambda s: s.decompose_reduction("total", loop(s, "blur"))),
    "one half of a decomposed": (
        lambda s: s.decompose_reduction("total", loop(s, "total")),
        lambda s: s.reverse_compute_at("total", loop(s, "blur")),
    ),
    "not a function of 2 indices": (nothing, relayout(lambda y: y)),
    "differ in index 0": (nothing, relayout(lambda y, i: (y // 2, i))),
    "stride is too small": (nothing, relayout(lambda y, i: y * 5 + i)),
    "a place of its own": (nothing, relayout(lambda y, i: (y - i, i))),
    "the index map failed": (nothing, relayout(lambda y, i: (y / 2, i))),
    "nothing would write them": (nothing, relayout(lambda y: (y // 3, y % 3), "total")),
    "uses no buffer 'y'": (nothing, lambda s: s.transform_layout("blur", "y", lambda y, i: (i, y))),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_gives_its_cause_and_leaves_the_schedule_as_it_was(cause):
    sch, (prepare, attempt) = schedule(), REFUSALS[cause]
    prepare(sch)
    before = repr(sch.mod)
    with pytest.raises(tir.ScheduleError, match=f"^cannot .*{cause}") as raised:
        attempt(sch)
    assert raised.value.remedy
    assert repr(sch.mod) == before


def test_the_handle_of_a_split_loop_says_that_it_is_gone():
    sch = schedule()
    rows = loop(sch, "blur")
    sch.split(rows, [None, 2])
    with pytest.raises(tir.ScheduleError, match=r"cannot apply parallel to loop 'y': .* is gone"):
        sch.parallel(rows)


def test_a_table_cannot_move_once_a_region_is_looked_up_in_it():
    x = te.placeholder((9,), "int32", "x")
    table = te.compute((5,), lambda i: (i * i % 9).astype("int32"), "table")
    double = te.compute((9,), lambda i: x[i] * 2, "double")
    sch = tir.Schedule(te.create_prim_func([x, te.compute((5,), lambda i: double[table[i]], "picked")]))
    sch.compute_at("double", loop(sch, "picked"))
    with pytest.raises(tir.ScheduleError, match="looked up in the result of 'table'"):
        sch.compute_at("table", loop(sch, "picked"))


def test_a_schedule_takes_only_a_function():
    with pytest.raises(AliquotError, match="func: got Tensor"):
        tir.Schedule(te.placeholder((1,)))
