"""Draws the pictures of docs/pipelines.md. Run `python -m scripts.draw_pipelines`; it needs the `bench` extra."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import skimage.data
from PIL import Image

import aliquot as aq
from bench.references import as_nv12
from examples import pipelines

FOLDER = Path(__file__).parents[1] / "docs" / "images"


def draw(name, panels, **style):
    """Side by side, at one height. `style` is for the panels that have one channel."""
    ratios = [picture.shape[1] / picture.shape[0] for picture in panels.values()]
    figure, row = plt.subplots(
        1, len(panels), figsize=(9, 8.6 / sum(ratios) + 0.45), width_ratios=ratios, layout="constrained"
    )
    for axes, (title, picture) in zip(row, panels.items(), strict=True):
        axes.imshow(picture, **style)
        axes.set_title(title, size=9)
        axes.set_axis_off()
    path = FOLDER / f"{name}.png"
    figure.savefig(path, dpi=90)
    Image.open(path).convert("RGB").quantize(256).save(path, optimize=True)
    print(f"wrote {path}")


@aq.jit
def classifier_input(image):
    return pipelines.vit_input(image, (256, 256))[:, 16:240, 16:240]


def main():
    photo, tall = skimage.data.coffee(), skimage.data.astronaut()[:, 80:360]

    planes = dict(zip(("red", "green", "blue"), classifier_input(photo), strict=True))
    titled = {f"{colour}: float32 [224, 224]": plane for colour, plane in planes.items()}
    draw("classifier-input", {f"uint8 {list(photo.shape)}": photo, **titled}, cmap="gray", vmin=-2.2, vmax=2.7)

    panels = {}
    for name, image in (("wide", photo), ("tall", tall)):
        square = pipelines.letterbox(image[..., ::-1])
        panels |= {str(list(image.shape)): image, f"{name}, {list(square.shape)}": square.transpose(1, 2, 0)}
    draw("letterbox", panels)

    # In place of a model's scores: how near each pixel is to each of a few colours.
    palette = np.array([[40, 15, 10], [150, 40, 15], [170, 100, 55], [215, 155, 105], [240, 225, 205]], np.uint8)
    small = aq.resize(photo, (32, 48)).astype(np.float32)
    logits = -np.linalg.norm(small - palette[:, None, None], axis=-1)[None]
    panels = {
        "the photo": photo,
        "argmax of [5, 32, 48] scores, then enlarged": palette[aq.resize(logits[0].argmax(0), (400, 600), "nearest")],
        "label_map: enlarged, then argmax": palette[pipelines.label_map(logits, (400, 600))[0]],
    }
    draw("label-map", panels)

    frame = as_nv12(photo)
    restored = pipelines.nv12_input(frame, (240, 360)).transpose(1, 2, 0) * pipelines.STD + pipelines.MEAN
    panels = {
        f"NV12: uint8 {list(frame.shape)}": frame,
        "float32 [3, 240, 360], normalisation undone": restored.clip(0, 1),
    }
    draw("nv12", panels, cmap="gray")


if __name__ == "__main__":
    main()
