"""Preprocesses a folder of photos on a Dask cluster. Each batch becomes an .npz file of model inputs and file names.

python examples/preprocess_folder.py FOLDER OUT [--model NAME] [--workers N] [--scheduler ADDRESS]

It needs dask[distributed], and the `hub` extra unless the model is a folder.
"""

import argparse
import contextlib
from pathlib import Path

import numpy as np
from distributed import Client, LocalCluster

import aliquot as aq


def save_batch(processor, paths, destination):
    """Runs on a worker. The processor arrives as its settings, and is compiled for that worker's CPU."""
    np.savez(destination, files=[path.name for path in paths], **processor(paths))
    return len(paths)


def preprocess_folder(client, processor, folder, out, batch_size=32):
    """Gives the number of photos. The workers must see both folders."""
    paths = sorted(path for path in folder.resolve().iterdir() if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    out.mkdir(parents=True, exist_ok=True)
    tasks = [
        client.submit(save_batch, processor, paths[first : first + batch_size], out.resolve() / f"{number:05}.npz")
        for number, first in enumerate(range(0, len(paths), batch_size))
    ]
    return sum(client.gather(tasks))


def local_cluster(workers):
    """Processes on this machine that listen on loopback only, with one thread each."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"ALIQUOT_NUM_THREADS": "1"}}
    return LocalCluster(n_workers=workers, threads_per_worker=1, processes=True, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", default="microsoft/resnet-50")
    parser.add_argument("--workers", type=int, default=2, help="how many local processes to start")
    parser.add_argument("--scheduler", help="the address of a running cluster, to use instead")
    given = parser.parse_args()

    processor = aq.ImageProcessor.from_pretrained(given.model)
    cluster = contextlib.nullcontext(given.scheduler) if given.scheduler else local_cluster(given.workers)
    with cluster as address, Client(address) as client:
        print(f"Wrote {preprocess_folder(client, processor, given.folder, given.out)} photos to {given.out}")


if __name__ == "__main__":
    main()
