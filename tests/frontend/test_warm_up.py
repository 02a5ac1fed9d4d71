"""What is compiled once is not compiled again: after `warm_up`, and in later processes. Nothing here is timed."""

import functools
import logging
import re

import numpy as np
import pytest
from PIL import Image
from support.processes import run_python
from support.processors import QUICK, ours
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot.errors import RecompileWarning

SIZES = [(1, 1), (2, 700), (700, 4), (16, 16), (17, 12), (32, 24), (24, 32), (333, 251), (1100, 1000), (9000, 7)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A kernel that was warmed up stays so, and other tests count on compilations."""
    monkeypatch.setenv("ALIQUOT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("aliquot.frontend.resize.arrays._kernels", {})
    monkeypatch.setattr("aliquot.frontend.resize.arrays._plans", aq.runtime.memo.Memo())
    monkeypatch.setattr("aliquot.models.pixels._kernels", {})
    return tmp_path


def compiles():
    return aq.cache_info().compiles


def test_a_later_process_starts_with_the_axes_that_varied():
    script = """
        import numpy as np, aliquot as aq
        function = aq.jit(lambda x: x[::-1] * 2)
        for n in {}:
            assert (function(np.ones((n, n + 1, 3), "f4")) == 2).all()
        print(aq.cache_info().compiles)
    """
    assert [run_python(script.format(sizes)) for sizes in ([300], [310], [400, 500, 333])] == ["1", "1", "0"]


def test_what_another_process_saw_never_breaks_a_call():
    def make():
        return aq.jit(lambda x: x + int.to_bytes(x.shape[0], 1, "big")[0])

    for length in (3, 4):
        assert_same(make()(np.zeros(length)), np.full(length, float(length)))


def test_a_jitted_function_is_warmed_for_each_way_that_it_goes():
    def upright(x):
        return (x.T if x.shape[1] > x.shape[0] else x) // 2

    aq.warm_up(jitted := aq.jit(upright), np.zeros((40, 30), np.uint8))
    before = compiles()

    for each in (jitted, aq.jit(upright)):
        for size in SIZES:
            assert_same(each(x := noise(size, "uint8")), upright(x))
    assert compiles() == before


def test_the_examples_may_be_the_arguments_of_one_call():
    def blend(image, mask, mean, gain):
        return (image - mean) * mask[..., None] * gain

    mean = np.float32([1, 2, 3])
    aq.warm_up(jitted := aq.jit(blend), np.zeros((40, 30, 3), np.uint8), np.zeros((40, 30), bool), mean, 1.0)
    before = compiles()

    for size in SIZES:
        arguments = noise((*size, 3), "uint8"), noise(size, "uint8") > 99, mean, 0.25
        assert_same(jitted(*arguments), blend(*arguments))
    assert compiles() == before


@pytest.mark.slow
def test_a_resize_is_warmed_for_a_process_that_cannot_write_to_the_cache(folder):
    aq.warm_up(functools.partial(aq.resize, size=(24, 32), like="pillow"), np.zeros((50, 50, 3), np.uint8))
    script = f"""
        import numpy as np, aliquot as aq
        from PIL import Image
        from aliquot.runtime import cache

        def refuse():
            raise PermissionError
        cache._made_directory = refuse  # No file mode stops root.

        random = np.random.default_rng(0)
        for size in [*{SIZES}, *np.exp(random.uniform(0, 7.5, (60, 2))).astype(int)]:
            x = random.integers(0, 256, (*size, 3), np.uint8)
            for view in (x, x[..., ::-1], np.rot90(x)):
                expected = Image.fromarray(view).resize((32, 24), Image.BILINEAR)
                assert np.array_equal(aq.resize(view, (24, 32), like="pillow"), expected), size
        print(aq.cache_info().compiles)
        aq.resize(np.zeros((9, 9, 3), np.uint8), (2000, 2000), like="pillow", method="nearest")
        print(aq.cache_info().compiles)
    """
    files = sorted(folder.iterdir())
    assert run_python(script).split() == ["0", "1"]
    assert sorted(folder.iterdir()) == files


def test_warming_one_use_of_a_kernel_leaves_others_their_best_variant():
    resize = functools.partial(aq.resize, method="nearest", like="opencv")
    aq.warm_up(functools.partial(resize, size=(8, 8)), np.zeros((50, 50), np.uint8))
    (kernel,) = aq.frontend.resize.arrays._kernels.values()
    sizes = {var.name: var for var in kernel._func.scalars}

    def is_covered(new):
        values = {"H": 90, "W": 90, "OH": new, "OW": new}
        return kernel._variants._among_warm({sizes[name]: value for name, value in values.items()}) is not None

    assert (is_covered(8), is_covered(9)) == (True, False)


@pytest.mark.slow
@pytest.mark.parametrize("example", [np.zeros((40, 30, 3), np.uint8), Image.new("RGB", (30, 40))], ids=type)
def test_a_processor_is_warmed_for_arrays_and_pillow_images_alike(example):
    processor = ours("CLIP", size={"shortest_edge": 20}, crop_size=16, **QUICK)
    aq.warm_up(processor, example)
    before = compiles()

    for size in SIZES:
        x = noise((*size, 3), "uint8")
        from_array = processor(x, input_data_format="channels_last").pixel_values
        assert_same(processor(Image.fromarray(x)).pixel_values, from_array)
    assert compiles() == before


def test_a_function_that_compiles_for_each_height_is_refused_with_its_line():
    with (
        pytest.warns(RecompileWarning, match="len"),
        pytest.raises(ValueError, match=r"for each size.*test_warm_up.py"),
    ):
        aq.warm_up(aq.jit(lambda x: x[: len(x) // 2] + 1), np.zeros((40, 40), np.uint8))


def test_what_a_function_works_out_once_is_right_afterwards():
    tripled = aq.jit(lambda x: x * 3)
    offset, shifted = functools.cache(lambda: tripled(np.ones(1))), aq.jit(lambda x: x + tripled(np.full(1, 2.0)))

    def handler(x):
        return shifted(x) + offset()

    aq.warm_up(handler, np.zeros(5))
    assert_same(handler(np.zeros(7)), np.full(7, 9.0))


def test_a_cache_that_cannot_be_written_is_warned_of_and_a_deleted_one_is_filled_again(folder, monkeypatch):
    def make():
        return aq.jit(lambda x: x - 5)

    (folder / "file").touch()
    monkeypatch.setenv("ALIQUOT_CACHE_DIR", str(folder / "file" / "cache"))
    with pytest.warns(UserWarning, match="only this process is warm"):
        aq.warm_up(jitted := make(), np.zeros(5))
    monkeypatch.setenv("ALIQUOT_CACHE_DIR", str(folder))
    before = compiles()
    aq.warm_up(jitted, np.zeros(5))

    assert_same(make()(np.zeros(777)), np.full(777, -5.0))
    assert compiles() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((3, np.zeros(3)), "function: got int"),
        ((np.sqrt,), "examples: got none"),
        ((aq.resize, "a.png"), "examples: got str"),
        ((lambda x: x, np.zeros(3)), "runs no kernel"),
        ((functools.partial(aq.resize, size=(2, 2), method="best"), np.zeros((3, 3))), "method"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(aq.AliquotError, match=message):
        aq.warm_up(*arguments)


def test_the_log_says_what_is_compiled_and_why(caplog):
    @aq.jit
    def upright(x):
        return (x.T if x.shape[1] > x.shape[0] else x) + 1

    with caplog.at_level(logging.INFO, "aliquot"):
        for shape in [(30, 20), (30, 20), (40, 30), (50, 30), (30, 40)]:
            upright(np.zeros(shape))

    reasons = [r"first call.*float64\[30, 20\]", "a new length.*x_n0=40, x_n1=30", "for calls with `x_n1 <= x_n0`"]
    assert len(caplog.messages) == len(reasons)
    for message, reason in zip(caplog.messages, reasons, strict=True):
        assert re.match(rf"Compiled the jitted upright in \d+\.\d\d s, as .*{reason}", message)
