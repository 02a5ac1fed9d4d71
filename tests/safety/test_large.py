"""Extreme sizes give right values, under caps on memory and CPU time."""

import numpy as np
import pytest
from support.processes import run_capped
from support.resize_reference import exact_resize
from support.tensors import noise

import aliquot as aq


@pytest.mark.slow
def test_more_than_two_to_the_31_elements_in_and_out():
    """The input is mostly pages that were never written, which take no memory."""
    script = """
        import numpy as np
        import aliquot as aq
        from aliquot import te
        from support.tensors import assert_same, noise

        x, out = np.zeros((46400, 46400), np.uint8), np.empty((46400, 46400), np.uint8)
        rows = [0, 1, 2**31 // 46400, 2**31 // 46400 + 1, 46399]
        x[rows] = noise((5, 46400), "uint8")

        source = te.placeholder(x.shape, "uint8")
        turned = te.compute(x.shape, lambda i, j: source[i, 46399 - j] ^ source[46399 - i, j])
        aq.build(te.create_prim_func([source, turned]))(x, out)
        assert_same(out[rows], x[rows, ::-1] ^ x[::-1][rows])

        planes, resized = x.reshape(100, 464, 46400), out.reshape(100, 580, 37120)
        aq.resize(planes, (580, 37120), layout="CHW", out=resized)
        for plane in (0, 50, 99):
            assert_same(resized[plane], aq.resize(planes[plane], (580, 37120)))
        print(x.size > 2**31, resized[-1, -1].any())
    """
    assert run_capped(script, gigabytes=5, seconds=120) == "True True"


@pytest.mark.slow
def test_a_row_of_two_to_the_24_and_8():
    """Here float32 no longer tells neighbouring positions apart."""
    script = """
        import numpy as np
        import aliquot as aq
        from aliquot import topi
        from support.tensors import assert_same, like
        from aliquot import te

        n = 2**24 + 8
        positions, m = np.arange(n, dtype=np.int32), n - 3
        assert_same(aq.resize(positions, m, "nearest"), (np.arange(1, 2 * m, 2) * n // (2 * m)).astype(np.int32))

        bytes_ = (positions * 37 % 251).astype(np.uint8)[None, None, None]
        doubled = topi.nn.upsampling(x := like(bytes_), 1, 2)
        assert_same(aq.build(te.create_prim_func([x, doubled]))(bytes_), bytes_.repeat(2, -1))

        row = bytes_.ravel().astype(np.float32)
        means = row.reshape(-1, 8) @ np.full(8, 1 / 8, np.float32)
        print(np.abs(aq.resize(row, n // 8, "area") - means).max() <= 255 * 2**-20)
    """
    assert run_capped(script, gigabytes=2, seconds=60) == "True"


@pytest.mark.slow
def test_one_pixel_to_10000_and_back():
    script = """
        import numpy as np
        import aliquot as aq

        pixel = np.uint8([[77]])
        for like in (None, "opencv"):
            large = aq.resize(pixel, (10000, 10000), like=like)
            print(large.min(), large.max())
        large[:5000] = 201
        print(aq.resize(large, (1, 1)).item())
    """
    assert run_capped(script, gigabytes=1.5, seconds=60).split() == ["77"] * 4 + ["139"]


@pytest.mark.slow
@pytest.mark.parametrize(("layout", "shape", "dims"), [("HWC", (9, 14, 600), (0, 1)), ("CHW", (600, 9, 14), (1, 2))])
def test_600_channels(layout, shape, dims):
    x = noise(shape)
    expected = exact_resize(x, (13, 6), "bicubic", dims)
    np.testing.assert_allclose(aq.resize(x, (13, 6), "bicubic", layout=layout), expected, rtol=0, atol=1e-5)


def test_code_is_loaded_into_an_address_space_that_large_arrays_have_cut_up():
    """Single free pages lie on one side of 3 GB, and all other room on the other."""
    script = """
        import ctypes, mmap
        from aliquot.codegen import llvm
        from aliquot.codegen.llvm_targets import host_target

        code = llvm.compile_object(
            '''
            @table = internal constant [2 x i32] [i32 5, i32 7]
            define i32 @entry(i64 %position) {
              %address = getelementptr i32, ptr @table, i64 %position
              %value = load i32, ptr %address
              ret i32 %value
            }
            ''',
            host_target(),
        )
        libraries = [llvm.Library(code, "entry")]
        mappings = [mmap.mmap(-1, size, prot=0) for size in [4096] * 2000 + [3 << 30] + [4096] * 500]
        for hole in mappings[:16:2]:
            hole.close()
            libraries.append(llvm.Library(code, "entry"))
        print({ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_int64)(each.addresses["entry"])(1) for each in libraries})
    """
    assert run_capped(script, gigabytes=5, seconds=60) == "{7}"
