import os
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support.processes import output_of, run_python, start_python
from support.programs import by_shape, by_shape_case, upsample_add, upsample_add_case

import aliquot as aq
from aliquot.resample.exact.profile import EXACT
from aliquot.resample.profiles import PROFILES
from aliquot.runtime import cache, threads
from aliquot.runtime.recipes import build_recipe
from aliquot.target import GENERIC_TARGETS

SHAPE = (1, 2, 3)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    threads.launcher()  # Its code would otherwise be among the files of whichever test runs first.
    monkeypatch.setenv("ALIQUOT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def cost_of(action):
    """How many compilations and how many loads it makes."""
    before = aq.cache_info()
    action()
    after = aq.cache_info()
    return after.compiles - before.compiles, after.hits - before.hits


def build_and_check(shape=SHAPE, offset=0):
    x, y, right = upsample_add_case(shape, offset)
    assert_array_equal(aq.build(upsample_add(shape, offset))(x, y), right)


def test_an_equal_function_is_loaded_and_any_other_is_compiled(folder):
    assert cost_of(build_and_check) == (1, 0)
    assert cost_of(build_and_check) == (0, 1)
    assert cost_of(lambda: build_and_check(offset=1)) == (1, 0)
    assert cost_of(lambda: build_and_check(shape=(1, 3, 2))) == (1, 0)
    assert aq.cache_info().directory == folder


def test_the_key_covers_the_target_and_the_compiler(monkeypatch):
    def keys():
        cache._compiler_identity.cache_clear()
        return {cache.key_for(target, "text") for target in GENERIC_TARGETS.values()}

    ours = keys()
    assert len(ours) == len(GENERIC_TARGETS)
    with monkeypatch.context() as patch:
        patch.setattr("aliquot.codegen.llvm.version", lambda: "another")
        assert ours.isdisjoint(keys())
    assert keys() == ours


def test_the_key_covers_the_compilers_sources(tmp_path, monkeypatch):
    monkeypatch.setattr(aq, "__file__", str(tmp_path / "__init__.py"))
    (tmp_path / "lower").mkdir()
    identities = set()
    for name, text in [("lower/a.py", "1"), ("lower/a.py", "2"), ("pool.ll", "3")]:
        (tmp_path / name).write_text(text)
        identities.add(cache._compiler_identity.__wrapped__())
    assert len(identities) == 3


@pytest.mark.slow
def test_variants_are_found_in_any_order_and_survive_each_others_loss(folder):
    shapes = [(9, 4), (4, 4), (4, 9)]

    def call_all(order):
        kernel = aq.build(by_shape())
        for shape in order:
            x, right = by_shape_case(*shape)
            assert_array_equal(kernel(x), right)

    assert cost_of(lambda: call_all(shapes)) == (3, 0)
    assert cost_of(lambda: call_all(shapes[::-1])) == (0, 3)
    assert cost_of(lambda: call_all(shapes[1:2])) == (0, 1)
    for victim in sorted(folder.iterdir()):
        victim.unlink()
        call_all(shapes[::-1])
        assert cost_of(lambda: call_all(shapes)) == (0, 3)


def test_a_new_process_loads_without_the_compiler():
    script = """
        import sys
        import aliquot as aq
        assert "llvmlite" not in sys.modules
        from support.programs import by_shape, by_shape_case

        kernel = aq.build(by_shape())
        for x, right in (by_shape_case(9, 4), by_shape_case(4, 9)):
            assert (kernel(x) == right).all()
        print(*aq.cache_info()[:2], any(name.startswith(("aliquot.schedule", "aliquot.lower")) for name in sys.modules))
    """
    assert run_python(script, PYTHONHASHSEED=1) == "2 0 True"
    assert run_python(script, PYTHONHASHSEED=2) == "0 2 False"


def test_a_recipe_spares_even_writing_the_function(folder):
    made = []

    def call(recipe, shape):
        x, right = by_shape_case(*shape)
        assert_array_equal(build_recipe(recipe, lambda: made.append(recipe) or by_shape())(x), right)

    assert cost_of(lambda: call("one", (9, 4))) == (1, 0)
    assert cost_of(lambda: call("one", (9, 4))) == (0, 1)
    assert cost_of(lambda: call("one", (4, 9))) == (1, 0)
    assert cost_of(lambda: call("two", (4, 9))) == (0, 1)
    assert made == ["one", "two"]


def test_each_profile_has_recipes_of_its_own():
    profiles = {EXACT, *PROFILES.values()}
    assert len({profile.name for profile in profiles}) == len(profiles)


DAMAGE = {
    "empty": lambda content: b"",
    "truncated": lambda content: content[: len(content) // 2],
    "one bit": lambda content: content[:-300] + bytes([content[-300] ^ 1]) + content[-299:],
    "noise": lambda content: random.Random(0).randbytes(len(content)),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_corrupt_file_costs_one_rebuild(folder, damage):
    build_and_check()
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert cost_of(build_and_check) == (1, 0)
    assert cost_of(build_and_check) == (0, 1)


def test_a_file_under_another_name_is_not_believed(folder):
    cache.store("a" * 64, b"payload")
    (folder / f"{'a' * 64}.kernel").rename(folder / f"{'b' * 64}.kernel")
    assert cache.load("b" * 64) is None


def test_a_cache_that_cannot_be_made_is_done_without(folder):
    folder.write_text("a file in the way")
    assert cost_of(build_and_check) == (1, 0)
    assert folder.read_text() == "a file in the way"


def test_a_read_only_cache_is_still_read(folder, monkeypatch):
    build_and_check()
    before = set(folder.iterdir())

    def refuse(*arguments, **keywords):
        raise OSError(30, "Read-only file system")

    for writer in ("os.utime", "os.replace", "pathlib.Path.write_bytes"):  # Permissions would not stop root.
        monkeypatch.setattr(writer, refuse)
    assert cost_of(build_and_check) == (0, 1)
    assert cost_of(lambda: build_and_check(offset=1)) == (1, 0)
    assert set(folder.iterdir()) == before


def test_a_full_disk_leaves_nothing_behind(folder):
    script = """
        import resource
        from aliquot.runtime import cache

        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        cache.store("a" * 64, bytes(5000))
        print(cache.load("a" * 64))
    """
    assert run_python(script) == "None"
    assert list(folder.iterdir()) == []


@pytest.mark.slow
def test_processes_may_fill_one_cache_at_once(folder):
    script = """
        import os
        import aliquot as aq
        from support.programs import by_shape, by_shape_case

        kernel, shapes = aq.build(by_shape()), [(9, 4), (4, 4), (4, 9)] * 2
        first = int(os.environ["FIRST"])
        print(all((kernel(x) == right).all() for x, right in (by_shape_case(*s) for s in shapes[first : first + 3])))
    """
    processes = [start_python(script, FIRST=first) for first in range(3)]
    assert list(map(output_of, processes)) == ["True"] * 3
    assert {file.suffix for file in folder.iterdir()} == {".kernel"}


def test_a_reader_never_sees_part_of_a_file():
    payloads = [bytes([writer]) * 200_000 for writer in range(4)]
    cache.store("a" * 64, payloads[0])

    def write_and_read(payload):
        cache.store("a" * 64, payload)
        return cache.load("a" * 64)

    with ThreadPoolExecutor(4) as writers:
        assert all(seen in payloads for seen in writers.map(write_and_read, payloads * 25))


def test_the_files_used_longest_ago_go_and_other_peoples_stay(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 3500)
    folder.mkdir()
    abandoned, in_progress = (f"{'f' * 64}.{digit * 16}.partial" for digit in "01")
    for name, size, age in [("notes.kernel", 9000, 10**6), (abandoned, 1, 10**4), (in_progress, 1, 0)]:
        (folder / name).write_bytes(bytes(size))
        os.utime(folder / name, (time.time() - age,) * 2)
    for age, letter in zip((300, 200, 100), "abc", strict=True):
        cache.store(letter * 64, bytes(1000))
        os.utime(folder / f"{letter * 64}.kernel", (time.time() - age,) * 2)
    assert cache.load("a" * 64) == bytes(1000)
    cache.store("d" * 64, bytes(1000))
    kept = {"notes.kernel", in_progress, *(f"{letter * 64}.kernel" for letter in "acd")}
    assert {file.name for file in folder.iterdir()} == kept


def test_large_constants_are_linked_and_come_back_from_disk():
    table = np.random.default_rng(0).integers(0, 256, 100_001, np.uint8)

    def check():
        assert_array_equal(aq.jit(lambda x: x ^ table)(table[::-1].copy()), table[::-1] ^ table)

    assert (cost_of(check), cost_of(check)) == ((1, 0), (0, 1))
