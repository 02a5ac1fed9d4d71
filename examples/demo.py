"""A tour: an exact index, what it lets a schedule save, the same on TVM's own output, and a photo beside Pillow.

python examples/demo.py [PHOTO [OUT.png]]
"""

import math
import statistics
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

import aliquot as aq
from aliquot import te, tir, topi
from aliquot.script import from_source

# What TVM 0.27 prints for a producer and topi.nn.upsampling by 1.5.
PRINTED_BY_TVM = Path(__file__).with_name("upsample_from_tvm.txt")


def heading(text):
    print(f"\n{text}\n{'-' * len(text)}")


def show_an_exact_index():
    heading("1. A 2x upsample reads i // 2, with no float and no clamp")
    x = te.placeholder([1, 128, 128, 128], "int8", "x")
    y = topi.nn.upsampling(x, 2, 2)
    print(te.create_prim_func([x, y]))


def show_what_compute_at_saves():
    heading("2. So a producer can be computed just where a resize needs it")
    x = te.placeholder([1, 1, 720, 1280], "float32", "x")
    brightened = te.compute(x.shape, lambda n, c, h, w: x[n, c, h, w] * 1.2, "brightened")
    y = topi.image.resize2d(brightened, None, (1080, 1920), method="cubic")
    sch = tir.Schedule(te.create_prim_func([x, y]))
    print("Brighten 1280x720, then resize it to 1920x1080 with a cubic filter. The brightened image takes:\n")

    def report(step):
        stage = aq.explain(sch).stages["brightened"]
        kibibytes = math.prod(stage.buffer_shape) * 4 / 1024
        print(f"  {step:30}{kibibytes:6.0f} KiB, each pixel computed {stage.recompute:.1f} times")

    report("as written")
    sch.compute_at("brightened", sch.get_loops("resize")[2])
    report("compute_at the row loop")
    sch.rolling_buffer("resize_w", 0)
    sch.rolling_buffer("brightened", 0)
    report("and rolling_buffer")


def show_tvms_own_function():
    heading("3. It works on the script that TVM prints for a 1.5x upsample, with its float index")
    script = PRINTED_BY_TVM.read_text(encoding="utf-8")
    sch = tir.Schedule(from_source(script))
    for reader, text in (("TVM", script), ("Aliquot", sch.script())):
        print(f"  {reader:30}{[line.strip() for line in text.splitlines() if 'T.reads' in line][-1]}")
    before = aq.explain(sch).stages["doubled"].buffer_shape
    sch.compute_at("doubled", sch.get_loops("resize")[2])
    after = aq.explain(sch).stages["doubled"].buffer_shape
    print(f"\nSo compute_at shrinks the producer from {list(before)} to {list(after)}.")


def milliseconds(job):
    """The median of a few runs."""
    times = []
    for _ in range(21):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def resize_a_photo(image, destination):
    pixels = np.asarray(image)
    height, width = max(image.height * 2 // 5, 1), max(image.width * 2 // 5, 1)
    heading(f"4. A photo, from {image.width}x{image.height} to {width}x{height} with Lanczos")

    def by_pillow():
        return image.resize((width, height), Image.Resampling.LANCZOS)

    pillow_time = milliseconds(by_pillow)
    print(f"  {'Pillow':30}{pillow_time:7.2f} ms")
    for name, like in (("Aliquot, exact mode", None), ('Aliquot, like="pillow"', "pillow")):
        ours = milliseconds(lambda like=like: aq.resize(pixels, (height, width), "lanczos", like=like))
        gap = np.abs(aq.resize(pixels, (height, width), "lanczos", like=like) - np.int16(by_pillow())).max()
        likeness = f"at most {gap} from Pillow's bytes" if gap else "Pillow's bytes"
        print(f"  {name:30}{ours:7.2f} ms  {pillow_time / ours:5.1f}x  {likeness}")
    print("\nThe times are medians, so they leave out compiling. Aliquot uses every core, and Pillow one.")
    print("Exact mode differs because Pillow rounds and clips between its two passes.")

    destination.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(aq.resize(pixels, (height, width), "lanczos")).save(destination)
    print(f"\nWrote {destination}")


def sample_photo():
    from skimage import data

    return Image.fromarray(data.hubble_deep_field())


def main(photo=None, destination="build/demo.png"):
    show_an_exact_index()
    show_what_compute_at_saves()
    show_tvms_own_function()
    resize_a_photo(Image.open(photo).convert("RGB") if photo else sample_photo(), Path(destination))


if __name__ == "__main__":
    main(*sys.argv[1:])
