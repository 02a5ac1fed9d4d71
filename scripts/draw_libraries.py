"""Draws docs/images/libraries.png: what each library makes of the same input. Needs matplotlib and scikit-image."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import skimage.data

import aliquot as aq

SIZE = (96, 96)
CALLS = {
    'like="pillow"': {"like": "pillow"},
    'like="pillow-12.1"': {"like": "pillow-12.1"},
    'like="torch",\nantialias=True': {"like": "torch", "antialias": True},
    'like="torch"': {"like": "torch"},
    'like="opencv"': {"like": "opencv"},
}


def main():
    photo = skimage.data.astronaut()[:, 80:360]  # Portrait, so that Pillow's versions order the passes differently.
    results = {title: aq.resize(photo, SIZE, "bicubic", **options) for title, options in CALLS.items()}
    reference = next(iter(results.values())).astype(int)

    figure, (pictures, differences) = plt.subplots(2, len(results), figsize=(11, 5), layout="constrained")
    for (title, result), above, below in zip(results.items(), pictures, differences, strict=True):
        error = abs(result - reference)
        above.imshow(result, interpolation="nearest")
        above.set_title(title, family="monospace", size=9)
        shades = below.imshow(
            error.max(axis=2), cmap="magma_r", norm="symlog", vmin=0, vmax=128, interpolation="nearest"
        )
        below.set_xlabel(f"{np.mean(error > 0):.1%} of values differ,\nby up to {error.max()}", size=9)
        for axes in (above, below):
            axes.set(xticks=[], yticks=[])
    pictures[0].set_ylabel("result")
    differences[0].set_ylabel("difference from Pillow 13")
    differences[0].set_xlabel("")
    figure.colorbar(shades, ax=differences, ticks=[0, 1, 4, 16, 64], format="%d", label="levels", pad=0.01)
    figure.suptitle(f"One {photo.shape[1]}x{photo.shape[0]} photo, bicubic to {SIZE[1]}x{SIZE[0]}")

    path = Path(__file__).parents[1] / "docs" / "images" / "libraries.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
    print(f"wrote {path}")


if __name__ == "__main__":
    main()
