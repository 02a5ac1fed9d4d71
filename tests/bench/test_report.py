"""Verdicts, tables and the sweep's sample, from made-up times."""

from collections import Counter

import pytest

from bench import sweep
from bench.__main__ import main
from bench.latency import Figure
from bench.markdown import milliseconds, ratio
from bench.model import EXACT, FLOOR, OURS, Result
from bench.record import Record

ROLES = {OURS: "ours", EXACT: "exact", FLOOR: "floor", "Halide": "compiler"}


def timed(milliseconds, target=1.5, workload="job", description="a job"):
    result = Result(workload, "Jobs", description, target, threads=1)
    result.seconds = {name: time / 1000 for name, time in milliseconds.items()}
    result.roles = {name: ROLES.get(name, "library") for name in milliseconds}
    return result


def rows(markdown):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in markdown.splitlines() if line.startswith("|")]


@pytest.mark.parametrize(
    ("times", "target", "verdict"),
    [
        ({"torch": 16, "Pillow": 90}, 1.5, "met"),
        ({"torch": 14, "Pillow": 90}, 1.5, "missed"),
        ({"torch": 16, "Halide": 9}, 1.5, "met, but behind Halide"),
        ({"torch": 11, FLOOR: 8.1}, 1.5, "met, at the floor"),
        ({"torch": 11, FLOOR: 7.9}, 1.5, "missed"),
        ({"torch": 9.9, FLOOR: 9}, None, "missed"),
        ({"torch": 11, FLOOR: 9, "Halide": 9.9}, None, "missed"),
        ({"torch": 100, FLOOR: 5}, None, "missed"),
        ({FLOOR: 9}, None, None),
    ],
)
def test_the_verdict_on_ten_milliseconds(times, target, verdict):
    assert timed({OURS: 10, **times}, target).verdict() == verdict


def test_numbers():
    assert [milliseconds(each) for each in (1.2345, 0.012345, 0.0000012345)] == ["1234", "12.3", "0.00123"]
    assert [ratio(each) for each in (1.499, 1.15, 0.0087, None)] == ["1.49x", "1.15x", "0.008x", "-"]


def test_the_tables_of_a_workload_at_two_shapes():
    first = timed({"Pillow": 90, OURS: 2, "torch": 5, FLOOR: 1, EXACT: 1.5, "Halide": 3})
    first.differences = {OURS: 0, "torch": 2, "Halide": 1.1e-7}
    second = timed({OURS: 4, "Pillow": 5}, description="another shape")
    second.failures["torch"] = "WrongResult: off\nat length"

    markdown = Record("A machine.", 0, [first, second]).markdown()

    for row in [
        ["job #2", "another shape"],
        ["job", "2.00", "1.50", "1.00", "torch 5.00", "2.50x", "Halide 3.00", "1.50x", "1.5x", "met"],
        ["job #2", "4.00", "-", "-", "Pillow 5.00", "1.25x", "-", "-", "1.5x", "missed"],
        ["Jobs", OURS, EXACT, "Pillow", "torch", "Halide", FLOOR],
        ["job", "2.00 (0)", "1.50", "90.0", "5.00 (2)", "3.00 (1e-07)", "1.00"],
        ["job #2", "4.00", "-", "5.00", "failed", "-", "-"],
    ]:
        assert row in rows(markdown)
    assert markdown.endswith("- torch on another shape, with 1 thread: WrongResult: off")


def test_the_sweep_names_its_sample_and_its_worst_and_best_cells():
    cells = [
        timed({OURS: 10, "Pillow": pillow, "torch": torch}, workload="Pillow", description=name)
        for name, pillow, torch in [("a", 30, 5), ("b", 8, 20), ("c", 90, 40)]
    ]

    markdown = Record("A machine.", 7, sweep=cells).markdown()

    assert "A sample of 3 of the grid's 12,000 cells, drawn with seed 7" in markdown
    assert ["1", "the library imitated", "0.80x (b)", "3.00x", "9.00x (c)", "1 of 3"] in rows(markdown)
    assert ["1", "the fastest library", "0.50x (a)", "0.80x", "4.00x (c)", "2 of 3"] in rows(markdown)
    assert rows(markdown)[-1] == ["b", "1", "10.0", "8.00", "0.80x"]


def test_the_sample_depends_on_the_seed_alone_and_is_balanced():
    cells = sweep.sample(150, seed=0)

    assert cells == sweep.sample(150, seed=0) != sweep.sample(150, seed=1)
    assert Counter((cell.like, cell.method, cell.dtype) for cell in cells) == dict.fromkeys(sweep.FILTERS, 3)
    assert Counter(cell.channels for cell in cells) == {1: 50, 3: 50, 4: 50}
    assert {cell.ratio for cell in cells} == set(sweep.RATIOS)


def test_a_cell_keeps_its_larger_image_at_the_long_side():
    assert sweep.Cell("pillow", "box", "uint8", 3, 1 / 16, 64, False).sizes() == ((64, 48), (4, 3))
    assert sweep.Cell("pillow", "box", "uint8", 3, 4, 4000, True).sizes() == ((750, 1000), (3000, 4000))


@pytest.mark.parametrize(
    ("part", "name", "reason", "status"),
    [
        ("workloads", "torch", "WrongResult: off", 1),
        ("sweep", "torch", "WrongResult: off", 0),
        ("sweep", "torch", "ImportError: absent", 1),
        ("sweep", OURS, "WrongResult: off", 1),
    ],
)
def test_a_saved_run_reports_the_same_again_and_fails_if_it_did(part, name, reason, status, tmp_path, capsys):
    result = timed({OURS: 1, "torch": 2})
    result.failures[name] = reason
    record = Record("A machine.", 0, latency=[Figure("Importing", 0.2, 0.15, "s")], **{part: [result]})
    record.save(tmp_path / "run.json")

    assert main(["--load", str(tmp_path / "run.json")]) == status
    assert capsys.readouterr().out == record.markdown() + "\n"
    assert ["Importing", "0.20 s", "0.15 s", "missed"] in rows(record.markdown())


@pytest.mark.parametrize("arguments", [["--only", "nothing"], ["--threads", "0"], ["--json", "no/such/folder.json"]])
def test_bad_arguments_are_refused_before_measuring(arguments, capsys):
    with pytest.raises(SystemExit):
        main(arguments)

    assert arguments[1] in capsys.readouterr().err
