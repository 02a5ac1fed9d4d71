"""Feeds a folder of photos to a training loop through a torch DataLoader, whose workers run the processor.

python examples/data_loader.py FOLDER [MODEL]

It needs torch, and the `hub` extra unless MODEL is a folder.
"""

import sys
from functools import partial
from pathlib import Path

from torch.utils.data import DataLoader

import aliquot as aq


def use_one_thread(worker):
    """The loader's processes share the cores already."""
    aq.set_num_threads(1)


def make_loader(paths, processor, **options):
    """The data set is the list of paths. The processor collates, so it decodes each batch straight into one tensor."""
    collate = partial(processor, return_tensors="pt")
    return DataLoader(paths, batch_size=8, collate_fn=collate, num_workers=2, worker_init_fn=use_one_thread, **options)


def main(folder, model="facebook/detr-resnet-50"):
    paths = sorted(path for path in Path(folder).iterdir() if path.suffix.lower() in (".jpg", ".jpeg", ".png"))
    for inputs in make_loader(paths, aq.ImageProcessor.from_pretrained(model)):
        print(", ".join(f"{name} {list(tensor.shape)}" for name, tensor in inputs.items()))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
