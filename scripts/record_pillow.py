"""Records what the installed Pillow makes of some small images, for tests/profiles/test_pillow.py.

Run it once for each older version, in an environment of its own:

    python -m venv /tmp/old-pillow && /tmp/old-pillow/bin/pip install numpy pillow==12.1.1
    /tmp/old-pillow/bin/python scripts/record_pillow.py
"""

from pathlib import Path

import numpy as np
import PIL
from PIL import Image

# Heights and widths, before and after, on both sides of each version's rule for the order of the passes.
SIZES = [
    ((40, 15), (11, 12)),
    ((12, 30), (7, 9)),
    ((300, 3), (20, 5)),
    ((301, 3), (20, 5)),
    ((301, 3), (310, 2)),
    ((601, 6), (600, 4)),
]
FILTERS = [("bilinear", "uint8"), ("bicubic", "uint8"), ("lanczos", "float32")]


def main():
    rng, arrays = np.random.default_rng(0), {}
    for method, dtype in FILTERS:
        for old, new in SIZES:
            # Black and white overshoots most, and clipping between the passes is what shows their order.
            x = (255 * rng.integers(2, size=old)).astype(dtype)
            case = f"{method} {old[0]}x{old[1]} to {new[0]}x{new[1]}"
            arrays[f"{case} input"] = x
            arrays[f"{case} output"] = Image.fromarray(x).resize(new[::-1], Image.Resampling[method.upper()])
    path = Path(__file__).parents[1] / "tests" / "profiles" / f"pillow-{PIL.__version__}.npz"
    np.savez_compressed(path, **arrays)
    print(f"wrote {path}")


if __name__ == "__main__":
    main()
