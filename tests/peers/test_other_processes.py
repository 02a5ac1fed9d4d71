"""Processors, jitted functions and kernels in a DataLoader's workers and on a Dask cluster."""

import os
from functools import partial

import numpy as np
import pytest
from distributed import Client
from PIL import Image
from support.processors import QUICK, assert_same_inputs, call_each, noise, ours
from torch.utils.data import DataLoader

import aliquot as aq
from aliquot import te
from examples import data_loader, preprocess_folder

IMAGES = [noise(20 + n, 50 - 2 * n, 3) for n in range(12)]
PROCESSOR = ours("Detr", size=16, max_size=30, **QUICK)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for number, image in enumerate(IMAGES):
        Image.fromarray(image).save(folder / f"{number:02}.png")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def calls():
    """One of each kind that pickles. This process has used its pool and its batch threads for each."""
    x = te.placeholder([te.var("H"), te.var("W"), 3], "uint8", "x")
    green = te.compute(x.shape[:2], lambda i, j: x[i, j, 1], "green")
    kernel = aq.build(te.create_prim_func([x, green]))
    offset = np.float32([1, 2, 3])
    jitted = aq.jit(lambda image: aq.resize(image, (8, 9), "nearest") - offset)
    made = partial(call_each, PROCESSOR, jitted, kernel)
    made(IMAGES)
    return made


def assert_made_elsewhere(results, calls):
    for (process, arrays), images in zip(results, (IMAGES[:6], IMAGES[6:]), strict=True):
        assert process != os.getpid()
        for actual, expected in zip(arrays, calls(images)[1], strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_in_a_data_loader(calls, start, monkeypatch):
    monkeypatch.setenv("ALIQUOT_NUM_THREADS", "3")
    workers = 2 if start == "fork" else 1  # A spawned one imports torch.
    loader = DataLoader(IMAGES, 6, collate_fn=calls, num_workers=workers, multiprocessing_context=start, timeout=300)

    assert_made_elsewhere(list(loader), calls)


def test_the_data_loader_example(paths):
    expected = [PROCESSOR(IMAGES[:8]), PROCESSOR(IMAGES[8:])]
    loader = data_loader.make_loader(paths, PROCESSOR, multiprocessing_context="fork", timeout=300)

    for inputs, wanted in zip(loader, expected, strict=True):
        assert_same_inputs({name: tensor.numpy() for name, tensor in inputs.items()}, wanted)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Its workers have an empty disk cache, as on another machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ALIQUOT_CACHE_DIR", str(tmp_path_factory.mktemp("remote_cache")))
        cluster = preprocess_folder.local_cluster(2)
    with cluster, Client(cluster) as connected:
        yield connected


def test_on_a_dask_cluster(calls, client):
    assert_made_elsewhere(client.gather(client.map(calls, [IMAGES[:6], IMAGES[6:]])), calls)
    assert sum(client.run(lambda: aq.cache_info().compiles).values()) >= 3


def test_an_error_comes_back_from_the_cluster(client):
    with pytest.raises(aq.AliquotError, match=r"absent\.png: No such file"):
        client.submit(PROCESSOR, ["absent.png"]).result()


def test_the_dask_example(client, paths, tmp_path):
    assert preprocess_folder.preprocess_folder(client, PROCESSOR, paths[0].parent, tmp_path, batch_size=7) == 12

    for saved, part in zip(sorted(tmp_path.iterdir()), (slice(0, 7), slice(7, 12)), strict=True):
        with np.load(saved) as archive:
            inputs = dict(archive)
        assert inputs.pop("files").tolist() == [path.name for path in paths[part]]
        assert_same_inputs(inputs, PROCESSOR(IMAGES[part]))
