"""ALIQUOT_DUMP_DIR."""

import numpy as np
import pytest
from support.programs import upsample_add, upsample_add_case

import aliquot as aq
from aliquot import te, tir
from aliquot.ir.listing import COLUMNS
from aliquot.lower.pipeline import FOR_HAND_SCHEDULES, PASSES

STEPS = ["specialise", "reshape", "schedule", *(each.__name__ for each in PASSES if each not in FOR_HAND_SCHEDULES)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ALIQUOT_DUMP_DIR", str(tmp_path / "dumps"))
    return tmp_path / "dumps"


def files_of(compilation):
    return {path.name.split("-", 1)[-1]: path.read_text(encoding="utf-8") for path in sorted(compilation.iterdir())}


def test_each_step_has_a_file_of_short_lines_and_a_time(folder):
    x = te.placeholder([te.var("h"), te.var("w"), 3], "uint8", "x")
    func = te.create_prim_func([x, aq.resize(x, (30, 40), "bicubic", like="pillow")])
    aq.build(func)(np.zeros((50, 70, 3), np.uint8))
    (files,) = map(files_of, folder.iterdir())
    listings = [name for name in files if name.endswith(".tir")]
    assert listings == [f"{step}.tir" for step in ("input", *STEPS)]
    assert max(len(line) for name in listings for line in files[name].splitlines()) <= COLUMNS
    timed = [line.split()[-1] for line in files["timings.txt"].splitlines()]
    assert timed == [*(step for step in STEPS if step != "reshape"), "emit", "llvm", "total"]
    assert "define " in files["module.ll"] and "aliquot_kernel:" in files["module.s"]
    assert "sch.compute_at(" in files["trace.py"]


def test_a_kernel_that_is_on_disk_is_compiled_again_to_be_seen(folder):
    x, y, right = upsample_add_case((2, 3, 4), offset=811)
    for _ in range(2):
        np.testing.assert_array_equal(aq.build(upsample_add(offset=811))(x, y), right)
    assert sorted(each.name for each in folder.iterdir()) == ["000-out", "001-out"]


def test_export_and_explain_take_the_same_road(folder, tmp_path):
    kernel = aq.build(func := upsample_add((2, 3, 4)))
    kernel.export(tmp_path / "exported")
    aq.explain(func)
    built, exported, explained = map(files_of, sorted(folder.iterdir()))
    assert built[f"{STEPS[-1]}.tir"] == exported[f"{STEPS[-1]}.tir"] == explained[f"{STEPS[-1]}.tir"]
    assert "exported_strided" in exported["module.s"]


def test_a_schedule_by_hand_shows_its_own_trace_and_any_name_is_safe(folder):
    x = te.placeholder([8], name="x")
    sch = tir.Schedule(te.create_prim_func([x, te.compute([8], lambda i: x[i], "../é")]))
    sch.split(sch.get_loops("../é")[0], [2, 4])
    aq.build(sch)
    assert files_of(folder / "000-____")["trace.py"] == f"{sch.trace}\n"


def test_a_folder_that_cannot_be_made_is_named(folder):
    folder.write_text("a file")
    with pytest.raises(aq.AliquotError, match=r"dumps: cannot be written.*ALIQUOT_DUMP_DIR"):
        aq.build(upsample_add((2, 3, 4)))
