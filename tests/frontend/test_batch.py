"""Many images into one array, and the threads that do it."""

import threading
from functools import partial

import numpy as np
import pytest
from PIL import Image
from support.pool_probe import Run
from support.processes import run_python
from support.processors import noise

import aliquot as aq
from aliquot.frontend.batch import across_threads

IMAGES = [noise(20 + 3 * n, 50 - 2 * n, 3) for n in range(11)]
EXPECTED = np.stack([Image.fromarray(image).resize((9, 8), Image.NEAREST) for image in IMAGES])
SHRINK = partial(aq.resize, size=(8, 9), method="nearest", like="pillow")
PATIENCE = 60


@pytest.mark.parametrize("count", [1, 3, 20])
def test_mixed_sizes_fill_one_array(count):
    aq.set_num_threads(count)
    np.testing.assert_array_equal(aq.batch(SHRINK, iter(IMAGES)), EXPECTED, strict=True)


def test_a_jitted_function_even_one_that_gives_a_single_number():
    brightest = aq.jit(lambda image: image[::5, ::7].max())
    np.testing.assert_array_equal(aq.batch(brightest, IMAGES), [image[::5, ::7].max() for image in IMAGES])


def test_refusals():
    with pytest.raises(aq.AliquotError, match=r"^out: got the shape \(8, 9, 3\), expected \(8, 9, 2\)") as caught:
        aq.batch(SHRINK, [*IMAGES[:2], IMAGES[2][..., :2]])
    assert caught.value.__notes__ == ["This was for images[2]."]
    with pytest.raises(aq.AliquotError, match=r"^images: got none"):
        aq.batch(SHRINK, [])
    with pytest.raises(aq.AliquotError, match=r"^function: got list"):
        aq.batch(IMAGES, SHRINK)
    with pytest.raises(aq.AliquotError, match="starts with 11"):
        aq.batch(SHRINK, IMAGES, out=EXPECTED[1:].copy())
    out = EXPECTED[:2].copy()
    with pytest.raises(aq.AliquotError, match=r"overlaps images\[0\]"):
        aq.batch(SHRINK, [out[1], IMAGES[0]], out=out)


def test_every_allowed_thread_takes_images_and_none_uses_the_pool_as_well():
    aq.set_num_threads(4)
    together, seen = threading.Barrier(4), []

    def work(number):
        together.wait(PATIENCE)
        seen.append((number, threading.get_ident(), Run(100).workers))

    across_threads(work, range(12))

    numbers, used, workers = zip(*seen, strict=True)
    assert (sorted(numbers), len(set(used)), set(workers)) == (list(range(12)), 4, {1})
    assert Run(100).workers == 4


def test_a_single_image_uses_the_pool():
    workers = []
    across_threads(lambda _: workers.append(Run(100).workers), range(1))
    assert workers == [3]


def test_a_batch_inside_a_batch_stays_on_its_thread():
    moved = []

    def work(_):
        own = threading.get_ident()
        across_threads(lambda _: moved.append(threading.Event().wait(0.001) or threading.get_ident() != own), range(5))

    across_threads(work, range(4))
    assert moved == [False] * 20


def test_the_first_images_error_is_raised_and_the_rest_are_not_begun():
    together, begun = threading.Barrier(3), []

    def fail(number):
        begun.append(number)
        together.wait(PATIENCE)
        raise KeyError(number)

    with pytest.raises(KeyError, match="0"):
        across_threads(fail, range(100))
    assert sorted(begun) == [0, 1, 2]


def test_threads_work_after_a_fork_and_the_job_is_done_at_exit():
    script = f"""
        import atexit, os, threading
        from aliquot.frontend.batch import across_threads

        def meet():
            together = threading.Barrier(3)
            across_threads(lambda _: together.wait({PATIENCE}), range(3))

        meet()
        if os.fork() == 0:
            meet()
            print("child")
        else:
            assert os.wait()[1] == 0
            atexit.register(across_threads, print, range(2))
    """
    assert run_python(script, ALIQUOT_NUM_THREADS=3).split() == ["child", "0", "1"]
