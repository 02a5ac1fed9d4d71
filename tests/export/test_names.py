"""No name that a user chooses can break the header or the object."""

import numpy as np
import pytest
from support import programs
from support.c_programs import STRICT, in_c, run
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot import te
from aliquot.errors import ArgumentTypeError, ArgumentValueError, FileError

AWKWARD = ["int", "a */ b /* c", "line\n#error", 'quote" @%', "ends\\", "tri??/", "größe", "**//", "nul\0", "kernel"]


def test_awkward_tensor_names(tmp_path):
    n, m = te.var("n */"), te.var("EOF")
    inputs = [te.placeholder([n], "int32", name) for name in AWKWARD]
    y = te.compute([m], lambda i: sum(x[i] for x in inputs), "*/ y")  # Its checks quote the names.
    program, arrays = in_c(te.create_prim_func([*inputs, y]), tmp_path), noise((len(AWKWARD), 5), "int32")
    expected = arrays.sum(0, np.int32)
    assert_same(program.outputs(arrays, [expected], [5, 5])[0], expected)
    for language, standard in [("c", "c99"), ("c++", "c++11")]:
        run("gcc", "-x", language, f"-std={standard}", "-pedantic", *STRICT, "-fsyntax-only", tmp_path / "kernel.h")


@pytest.fixture(scope="module")
def kernel():
    return aq.build(programs.upsample_add())


@pytest.mark.parametrize(
    "name",
    ["", "2x", "a-b", "name.o", "é", "a\n", "x" * 201, "int", "class", "main", "_x", "size_t", "malloc", "sin", "NULL"],
)
def test_a_name_that_c_cannot_use_is_refused(kernel, name, tmp_path):
    with pytest.raises(ArgumentValueError, match="path: got the name"):
        kernel.export(f"{tmp_path}/{name}")
    assert not list(tmp_path.iterdir())


def test_a_path_that_cannot_be_written(kernel, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FileError, match=r"name\.o: cannot be written"):
        kernel.export(tmp_path / "file" / "name")
    with pytest.raises(ArgumentTypeError, match="path: got NoneType"):
        kernel.export(None)
