"""No access leaves an array or a scratch buffer, at any width. tests/lower does the same for each vector strategy."""

import functools

import numpy as np
import pytest
from support.fenced_scratch import fenced_scratch
from support.fences import fenced
from support.machines import TARGETS
from support.processes import start_python
from support.suites import quick_first
from support.tensors import assert_same, noise

import aliquot as aq
from aliquot import te
from aliquot.ir.interpreter import interpret


@functools.cache
def at_every_width(dtype, channels, method, like):
    """A resize, images for it, and what the interpreter makes of them."""
    x = te.placeholder([7, te.var("w"), *channels], dtype, "x")
    func = te.create_prim_func([x, aq.resize(x, (10, te.var("m")), method, like=like)])
    widths = np.arange(1, 131).tolist()
    images = [noise((7, w, *channels), dtype, w) for w in widths]
    return func, images, [interpret(func, image, m=m) for image, m in zip(images, widths[::-1], strict=True)]


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("dtype", "channels", "method", "like"),
    [("uint8", (3,), "bicubic", "pillow"), ("uint8", (), "bilinear", "opencv"), ("float32", (), "bilinear", None)],
)
def test_a_resize_from_and_to_every_width(dtype, channels, method, like, target):
    func, images, results = at_every_width(dtype, channels, method, like)
    with fenced_scratch("apart") as heap:
        kernel = aq.build(func, target)
        for image, expected in zip(images, results, strict=True):
            for side in ("start", "end"):
                heap.prepare(side)
                assert_same(kernel(fenced(image, side), fenced(np.zeros_like(expected), side)), expected)
        assert len(heap.blocks) > 1


@pytest.mark.parametrize(
    ("arrangement", "side", "shift"),
    quick_first(1, [("apart", "end", 1), ("apart", "start", -1), ("together", "start", -1)]),
)
def test_the_fences_catch_a_stray_write(arrangement, side, shift):
    """The producer's stores are moved by one element."""
    script = f"""
        import dataclasses, resource
        import numpy as np
        from support.fenced_scratch import fenced_scratch
        import aliquot as aq
        from aliquot import te, tir
        from aliquot.ir.stmt import Store
        from aliquot.ir.visit import map_statements
        from aliquot.lower import pipeline

        def stray(stmt):
            if isinstance(stmt, Store) and (target := stmt.targets[0]).buffer.name == "scratch":
                return Store((target.replace(indices=(target.indices[0] + {shift},)),), stmt.values)
            return map_statements(stmt, stray)

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        pipeline.PASSES += (lambda func, target: dataclasses.replace(func, body=stray(func.body)),)
        x = te.placeholder([48], name="x")
        scratch = te.compute([48], lambda i: x[i] + 1, "scratch")
        with fenced_scratch("{arrangement}") as heap:
            kernel = aq.build(tir.Schedule(te.create_prim_func([x, te.compute([48], lambda i: scratch[47 - i])])))
            heap.prepare("{side}")
            print("built", flush=True)
            kernel(np.ones(48, np.float32))
    """
    process = start_python(script)
    assert process.communicate(timeout=300)[0] == "built\n"
    assert process.returncode < 0
