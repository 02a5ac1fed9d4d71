"""Draws the picture of docs/warps.md. Run `python -m scripts.draw_warps`; it needs the `bench` extra."""

import re

from aliquot import warp
from scripts.draw_pipelines import FOLDER, draw


def main():
    page = {}
    for example in re.findall(r"```python\n(.*?)```", (FOLDER.parent / "warps.md").read_text("utf-8"), re.DOTALL):
        exec(example, page)
    photo, receding = page["photo"], [[1.1, 0.6, 0], [0, 1.9, 60], [0, 0.002, 1]]
    panels = {
        "fill=(114, 114, 114)": page["tilted"],
        'border="reflect"': warp(photo, page["tilt"], (600, 600), border="reflect"),
        'a 3x3 matrix, border="wrap"': warp(photo, receding, (600, 600), border="wrap"),
        "align, normalisation undone": (page["face"].transpose(1, 2, 0) + 1) / 2,
    }
    draw("warps", panels)


if __name__ == "__main__":
    main()
