"""Exported functions, called from C."""

import ctypes
import itertools

import numpy as np
import pytest
from support import programs
from support.c_programs import HERE, CProgram, check_the_example, in_c, run
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot import te, tir
from aliquot.codegen import abi
from aliquot.codegen.exported import Interface
from aliquot.codegen.llvm_targets import resolve_target
from aliquot.compiler.driver import Compilation
from aliquot.runtime.export.choices import MOST_VARIANTS, choose_variants


@pytest.fixture(scope="module")
def upsample_add(tmp_path_factory):
    return in_c(programs.upsample_add(), tmp_path_factory.mktemp("upsample_add"))


def loaded(folder):
    """The object as a shared library, for calls that the driver cannot make."""
    run("gcc", "-shared", folder / "kernel.o", "-o", folder / "kernel.so", "-lm")
    return ctypes.CDLL(str(folder / "kernel.so"))


def pointers(*arrays):
    return [ctypes.c_void_p(array.ctypes.data) for array in arrays]


def words(*numbers):
    return list(map(ctypes.c_int64, numbers))


@pytest.mark.slow
def test_the_example_gives_pythons_bytes(tmp_path):
    sizes = [(480, 640), (224, 224), (1, 1), (37, 301), (1500, 1100), (2900, 23), (225, 4000)]
    check_the_example(tmp_path, HERE, sizes)
    needed = run("nm", "--undefined-only", "--format=just-symbols", tmp_path / "preprocess.o").decode().split()
    assert set(needed) <= {"malloc", "free", "memcpy", "memset", "fma", "floor", "ceil", "trunc", "rint"}
    offered = run("nm", "--defined-only", "--extern-only", "--format=just-symbols", tmp_path / "preprocess.o")
    assert offered.decode().split() == ["preprocess", "preprocess_shape", "preprocess_strided"]


@pytest.mark.parametrize(("threads", "slots"), [(0, 1), (1, 1), (2, 2), (7, 7)])
def test_the_runner_is_optional(upsample_add, threads, slots):
    x, y, expected = programs.upsample_add_case((9, 11, 37))
    assert_same(upsample_add.outputs([x, y], [expected], x.shape, threads)[0], expected)
    assert upsample_add.slots == slots


@pytest.mark.parametrize("sizes", [(0, 2, 2), (2, -1, 2), (2, 2, 2**31), (2, 2, 2**30), (2**31 - 1,) * 3])
def test_bad_sizes_give_a_code_and_touch_nothing(upsample_add, sizes):
    x, y, output = programs.upsample_add_case((2, 2, 2))
    status, (_, _, after) = upsample_add.call([x, y, output + 1], sizes)
    assert status == abi.BAD_SIZE or f" {status}: " in (upsample_add.folder / "kernel.h").read_text()
    assert_same(after, output + 1)


def test_strides_shapes_and_null_pointers(upsample_add):
    library = loaded(upsample_add.folder)
    x, y, expected = programs.upsample_add_case((3, 5, 21))
    flipped, canvas = x[:, ::-1].copy()[:, ::-1], np.zeros((3, 12, 50), np.int32)
    arrays = flipped, y, canvas[:, 1:11, 4:46]
    strides = [stride // 4 for array in arrays for stride in array.strides[:-1]]
    assert library.kernel_strided(*pointers(*arrays), *words(*strides, *x.shape), None) == abi.OK
    assert_same(canvas, np.pad(expected, [(0, 0), (1, 1), (4, 4)]))

    lengths = np.zeros(3, np.int64)
    assert library.kernel_shape(2, *words(*x.shape), *pointers(lengths)) == abi.OK
    assert tuple(lengths) == expected.shape
    assert library.kernel_shape(3, *words(*x.shape), *pointers(lengths)) == abi.BAD_SIZE
    assert library.kernel_shape(2, *words(*x.shape), None) == abi.NULL_POINTER
    assert library.kernel(*pointers(x, y), None, *words(*x.shape), None) == abi.NULL_POINTER


def test_a_failed_allocation_gives_a_code(tmp_path):
    n = te.var("n")
    x = te.placeholder([1], "float32", "x")
    huge = te.compute([n, n], lambda i, j: x[0] + i + j, "huge")
    i, j = te.reduce_axis((0, n), "i"), te.reduce_axis((0, n), "j")
    total = te.compute([1], lambda _: te.sum(huge[i, j], axis=[i, j]), "total")
    unfused = tir.Schedule(te.create_prim_func([x, total])).mod["main"]
    program, one = in_c(unfused, tmp_path), np.ones(1, np.float32)
    assert program.outputs([one], [one], [2]) == [8]
    assert program.call([one, one], [2**29]) == (abi.OUT_OF_MEMORY, [one, one])


def test_an_index_from_data_is_checked(tmp_path):
    x, where = te.placeholder([5], "float32", "x"), te.placeholder([3], "int32", "where")
    program = in_c(te.create_prim_func([x, where, te.compute([3], lambda i: x[where[i]], "y")]), tmp_path)
    values, output = noise(5), np.zeros(3, np.float32)
    assert_same(program.outputs([values, np.int32([4, 0, 2])], [output])[0], values[[4, 0, 2]])
    status, (_, _, after) = program.call([values, np.int32([4, 5, 2]), output])
    assert f" {status}: y reads outside x" in (tmp_path / "kernel.h").read_text() and not after.any()


def test_scalars_of_every_kind(tmp_path):
    given = {"bool": 1, "int8": -3, "uint16": 65000, "int32": -70000, "int64": -(2**40), "float32": 0.5, "float64": 0.1}
    scalars = [te.var(f"a_{dtype}", dtype) for dtype in given]
    y = te.compute([2], lambda i: sum(each.astype("float64") * 3**n for n, each in enumerate(scalars)) + i, "y")
    func = te.create_prim_func([y, *scalars])
    numbers = [given[var.name.removeprefix("a_")] for var in func.scalars]
    expected = sum(float(number) * 3**n for n, number in enumerate(given.values())) + np.arange(2)
    assert_same(in_c(func, tmp_path).outputs([], [expected], numbers)[0], expected)


def test_every_variant_is_served_however_unlikely(tmp_path):
    program = in_c(programs.by_shape(), tmp_path)
    for h, w in [(9, 4), (3, 5), (3, 20), (8, 8), (7, 7)]:  # No usual size is below 8.
        x, expected = programs.by_shape_case(h, w)
        assert_same(program.outputs([x], [expected], [h, w])[0], expected)


def test_the_number_of_variants_is_bounded(tmp_path):
    flags = [te.var(f"flag{n}", "bool") for n in range(5)]
    x = y = te.placeholder([4], "int32", "x")
    for n, flag in enumerate(flags):
        more = te.compute([4], lambda i, y=y, n=n: y[i] + (1 << n), f"more{n}")
        y = te.compute([4], lambda i, y=y, more=more, flag=flag: te.if_then_else(flag, more[i], y[i]), f"y{n}")
    func = te.create_prim_func([x, y, *flags])
    assert len(choose_variants(Interface(func), Compilation(func, resolve_target()))) == MOST_VARIANTS
    program, zeros = in_c(func, tmp_path), np.zeros(4, np.int32)
    for bits in itertools.product((0, 1), repeat=5):
        assert_same(program.outputs([zeros], [zeros], bits)[0], zeros + sum(bit << n for n, bit in enumerate(bits)))


def test_two_exports_link_into_one_program(tmp_path):
    for name, target in [("first", "x86-64"), ("second", "native")]:
        aq.build(programs.upsample_add(), target).export(tmp_path / name)
    (tmp_path / "main.cc").write_text(
        '#include "first.h"\n#include "second.h"\n#include "first.h"\n'
        "int main() { int32_t x = 1, y[4] = {}, z[4]; first(&x, y, z, 1, 1, 1, 0); second(&x, z, y, 1, 1, 1, 0);"
        "return y[3] != 2; }"
    )
    run("g++", "main.cc", "first.o", "second.o", "-o", "main", cwd=tmp_path)
    run(tmp_path / "main")


def test_an_export_is_reproducible(upsample_add, tmp_path):
    aq.build(programs.upsample_add()).export(tmp_path / "kernel")
    assert all((tmp_path / f).read_bytes() == (upsample_add.folder / f).read_bytes() for f in ("kernel.o", "kernel.h"))


def test_a_processor_pads_an_image_that_is_smaller_than_its_crop(tmp_path):
    config = {"image_processor_type": "CLIPImageProcessor", "do_resize": False, "crop_size": 8}
    processor = aq.ImageProcessor(config)
    processor.export(tmp_path / "kernel")
    program, image = CProgram(tmp_path, 2, 2), noise((13, 10, 3), "uint8")
    expected = processor(image).pixel_values[0]
    assert_same(program.outputs([image], [expected], [13, 10])[0], expected)
    expected = processor(image[:5]).pixel_values[0]
    assert_same(program.outputs([image[:5]], [expected], [5, 10])[0], expected)
