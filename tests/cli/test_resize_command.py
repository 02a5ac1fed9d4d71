"""`aliquot resize`, on files as people have them."""

import io
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import png
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps
from support.suites import quick_every, quick_first
from support.tensors import noise

import aliquot as aq
from aliquot.cli import main

PIXELS = noise((12, 20, 3), "uint8")
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
DOUBLED = "--width", 40, "--method", "nearest"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def resize(*arguments):
    return main(["resize", *map(str, arguments)])


def save(name, image=None, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    (Image.fromarray(PIXELS) if image is None else image).save(name, **options)


def load(name):
    return Image.open(io.BytesIO(Path(name).read_bytes()))


def doubled(pixels):
    return np.asarray(pixels).repeat(2, 0).repeat(2, 1)


def files(folder="."):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


def turned(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


@pytest.mark.parametrize(
    ("sides", "size"),
    quick_first(
        1,
        [
            (["--width", 10], (6, 10)),
            (["--height", 5], (5, 8)),
            (["--width", 1], (1, 1)),
            (["--width=7", "--height=9"], (9, 7)),
        ],
    ),
)
def test_one_side_alone_keeps_the_aspect(sides, size, capsys):
    save("in.png")
    assert resize("in.png", "new/out.png", *sides) == 0
    np.testing.assert_array_equal(load("new/out.png"), aq.resize(PIXELS, size))
    assert capsys.readouterr().out == f"in.png (20x12) -> new/out.png ({size[1]}x{size[0]})\n"


@pytest.mark.slow
def test_like_pillow_gives_its_bytes_with_alpha_too():
    image = Image.fromarray(noise((12, 20, 4), "uint8"))
    save("in.png", image)
    assert resize("in.png", "out.png", "--width", 15, "--like", "pillow", "--method", "bicubic") == 0
    np.testing.assert_array_equal(load("out.png"), image.resize((15, 9), Image.Resampling.BICUBIC))


@pytest.mark.parametrize("name", ["in.jpg", "in.png", "in.tif"])
@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_exif_rotation_is_applied_once(name, orientation):
    save(name, exif=turned(orientation))
    upright = ImageOps.exif_transpose(load(name))
    assert resize(name, "out.png", "--width", 2 * upright.width, "--method", "nearest") == 0
    np.testing.assert_array_equal(ImageOps.exif_transpose(load("out.png")), doubled(upright))


@pytest.mark.parametrize("name", ["out.png", "out.JPG", "out.tif", "out.webp"])
def test_the_colour_profile_is_kept(name):
    save("in.jpg", icc_profile=PROFILE)
    assert resize("in.jpg", name, *DOUBLED) == 0
    assert load(name).info["icc_profile"] == PROFILE


@pytest.mark.parametrize(
    ("name", "image"),
    quick_every(
        3,
        [
            ("grey.png", Image.fromarray(PIXELS[..., 0])),
            ("grey and alpha.png", Image.fromarray(PIXELS[..., :2])),
            ("deep.png", Image.fromarray(noise((12, 20), "uint16"))),
            ("big-endian.tif", Image.fromarray(noise((12, 20), "uint16").astype(">u2"))),
            ("float.tif", Image.fromarray(noise((12, 20), "float32"))),
            ("ink.tif", Image.fromarray(PIXELS).convert("CMYK")),
        ],
    ),
)
def test_channels_and_depth_are_kept(name, image):
    save(name, image)
    assert resize(name, f"out {name}", *DOUBLED) == 0
    assert load(f"out {name}").getbands() == image.getbands()
    np.testing.assert_array_equal(load(f"out {name}"), doubled(image))


@pytest.mark.parametrize("channels", [3, 4])
@pytest.mark.parametrize("source", ["in.png", "in.tif"])
def test_16_bit_colour_keeps_its_low_bytes(source, channels):
    pixels = noise((12, 20, channels), "uint16")
    order = [2, 1, 0, 3][:channels]
    if source == "in.png":
        cv2.imwrite(source, pixels[..., order])
    else:
        tifffile.imwrite(source, pixels, photometric="rgb", compression="zlib", iccprofile=PROFILE)
    assert resize(source, "out.png", *DOUBLED) == resize(source, "out.tif", *DOUBLED) == 0
    np.testing.assert_array_equal(cv2.imread("out.png", cv2.IMREAD_UNCHANGED)[..., order], doubled(pixels))
    np.testing.assert_array_equal(tifffile.imread("out.tif"), doubled(pixels))
    for name in ("out.png", "out.tif"):
        assert load(name).info.get("icc_profile") == load(source).info.get("icc_profile")


def test_16_bit_grey_with_alpha_survives_a_png():
    pixels = noise((12, 20, 2), "uint16")
    png.from_array(pixels.reshape(12, -1).tolist(), "LA;16").save("in.png")
    assert resize("in.png", "out.png", *DOUBLED) == 0
    np.testing.assert_array_equal(cv2.imread("out.png", cv2.IMREAD_UNCHANGED)[..., [0, 3]], doubled(pixels))


@pytest.mark.slow
def test_nearest_keeps_a_palette_and_filters_blend_its_colours():
    image = Image.fromarray(PIXELS).quantize(7)
    save("in.png", image, transparency=3)
    assert resize("in.png", "labels.png", *DOUBLED) == resize("in.png", "smooth.png", "--width", 10) == 0
    labels = load("labels.png")
    assert (labels.getpalette(), labels.info["transparency"]) == (image.getpalette(), 3)
    np.testing.assert_array_equal(labels, doubled(image))
    expected = aq.resize(np.asarray(load("in.png").convert("RGBA")), (6, 10), alpha="straight")
    np.testing.assert_array_equal(load("smooth.png"), expected)


@pytest.mark.parametrize(
    ("name", "image", "output", "colour", "note"),
    [
        ("in.png", Image.new("RGBA", (20, 12), (9, 9, 9, 0)), "out.jpg", (255, 255, 255), "JPEG has no alpha"),
        ("in.tif", Image.new("CMYK", (20, 12), (0, 255, 255, 0)), "out.png", (255, 0, 0), "PNG has no CMYK"),
        ("in.png", Image.new("I;16", (20, 12), 100 * 257), "out.bmp", 100, "BMP has no 16-bit"),
    ],
)
def test_what_a_format_cannot_hold_is_converted_with_a_note(name, image, output, colour, note, capsys):
    save(name, image)
    assert resize(name, output, *DOUBLED) == 0
    assert load(output).getpixel((5, 5)) == colour
    assert note in capsys.readouterr().err


def test_a_folder_is_mirrored_and_its_bad_files_are_named_and_skipped(capsys):
    good = ["SHOUT.PNG", "café au lait.png", "deeper/a.b.jpeg"]
    for name in [*good, ".hidden.png", "cut.png"]:
        save(f"in/{name}")
    save("in/huge.png", Image.new("1", (100, 100)))
    os.truncate("in/cut.png", 300)
    Path("in/empty.jpg").touch()
    Path("in/notes.txt").touch()
    Path("in/gone.png").symlink_to("nowhere")

    assert resize("in", "out", *DOUBLED, "--max-pixels", 9000) == 1
    output = capsys.readouterr()
    assert files("out") == good
    np.testing.assert_array_equal(load("out/café au lait.png"), doubled(PIXELS))
    named = sorted(line.partition(":")[0] for line in output.err.splitlines())
    assert named == [f"skipped in/{name}" for name in ("cut.png", "empty.jpg", "gone.png", "huge.png")]
    assert output.out.startswith("Resized 3 images into out in ")
    assert output.out.endswith("; skipped 4; left 1 other file alone.\n")


def test_results_inside_the_input_folder_are_not_resized_again():
    save("in/a.png")
    assert resize("in", "in/small", *DOUBLED) == resize("in", "in/small", *DOUBLED) == 0
    assert files("in") == ["a.png", "small/a.png"]


@pytest.mark.parametrize("folder", ["small/", "new/small.d/", "small.png/", "small/."])
def test_a_name_that_ends_in_a_slash_is_a_new_folder(folder):
    save("a.png")
    assert resize("a.png", folder, *DOUBLED) == 0
    assert files(folder) == ["a.png"]


def test_every_extension_that_is_read_alone_is_read_in_a_folder(capsys):
    bits = Image.fromarray(PIXELS[..., 0] > 127)
    save("in/a.pbm", bits)
    save("in/b.apng")
    save("in/c.mpo", save_all=True, append_images=[Image.fromarray(PIXELS[::-1])])
    assert resize("in", "out", *DOUBLED) == 0
    assert files("out") == ["a.pbm", "b.apng", "c.mpo"]
    assert Path("out/a.pbm").read_bytes().startswith(b"P4")
    np.testing.assert_array_equal(load("out/a.pbm"), doubled(bits))
    assert capsys.readouterr().err == "note: in/c.mpo: only the first of its views is kept\n"


def test_two_results_do_not_reach_one_file_through_a_link(capsys):
    save("in/a/x.png")
    save("in/b/x.png", Image.new("RGB", (20, 12)))
    Path("out/a").mkdir(parents=True)
    Path("out/b").symlink_to("a")
    assert resize("in", "out", *DOUBLED) == 1
    assert "in/b/x.png: its result out/b/x.png would overwrite that of in/a/x.png" in capsys.readouterr().err
    np.testing.assert_array_equal(load("out/a/x.png"), doubled(PIXELS))


def test_what_a_library_cannot_resize_has_a_remedy_among_the_options(capsys):
    cv2.imwrite("in.png", noise((12, 20, 4), "uint16"))
    assert resize("in.png", "out.png", "--width", 9, "--like", "pillow") == 1
    assert capsys.readouterr().err.endswith("has no bilinear for uint16 pixels with alpha; leave --like out\n")


@pytest.mark.parametrize("name", ["out.tif", "out.png", "out.jpg", "out.bmp"])
@pytest.mark.parametrize("sides", [["--width", 102], ["--height", 40], ["--width", 60, "--height", 60]], ids=str)
def test_a_square_page_of_oblong_pixels_still_prints_square(name, sides):
    save("in.tif", Image.new("L", (204, 98)), dpi=(204, 98))
    assert resize("in.tif", name, *sides, "--method", "nearest") == 0
    assert np.divide(load(name).size, np.array(load(name).info["dpi"], float)) == pytest.approx([1, 1], rel=0.02)


def test_square_pixels_stay_square_though_a_side_is_rounded():
    save("in.png", dpi=(300, 300))
    assert resize("in.png", "out.tif", "--width", 7, "--method", "nearest") == 0
    across, down = map(float, load("out.tif").info["dpi"])
    assert across == down == pytest.approx(105, rel=1e-4)


@pytest.mark.slow
def test_a_gifs_transparent_edge_gets_no_ring():
    square = Image.new("P", (32, 32), 0)
    square.putpalette([0, 0, 0, 255, 0, 0])
    square.paste(1, (8, 8, 24, 24))
    save("in.gif", square, transparency=0)
    assert resize("in.gif", "out.gif", "--width", 20, "--method", "lanczos") == 0
    expected = np.pad(np.full((10, 10), 255), 5)
    np.testing.assert_array_equal(load("out.gif").convert("RGBA").getchannel("A"), expected)


def test_a_lossless_webp_stays_so_unless_a_quality_is_given():
    labels = PIXELS // 100
    save("in.webp", Image.fromarray(labels), lossless=True)
    assert resize("in.webp", "out.webp", *DOUBLED) == resize("in.webp", "small.webp", *DOUBLED, "--quality", 50) == 0
    np.testing.assert_array_equal(cv2.imread("out.webp")[..., ::-1], doubled(labels))
    assert Path("small.webp").read_bytes()[12:16] == b"VP8 "


@pytest.mark.slow
def test_only_the_colours_are_weighted_by_an_alpha_among_other_bands():
    pixels = noise((12, 20, 5), "uint8")
    tifffile.imwrite("in.tif", pixels, photometric="rgb", extrasamples=["unspecified", "unassalpha"])
    assert resize("in.tif", "out.tif", "--width", 10) == 0
    result = tifffile.imread("out.tif")
    np.testing.assert_array_equal(result[..., [0, 4]], aq.resize(pixels[..., [0, 4]], (6, 10), alpha="straight"))
    np.testing.assert_array_equal(result[..., 3], aq.resize(pixels, (6, 10), layout="HWC")[..., 3])


@pytest.mark.parametrize(
    ("dtype", "bands"), quick_first(1, [("float32", 3), ("int8", 1), ("uint32", 1), ("uint16", 13)])
)
def test_any_tiff_is_resized(dtype, bands):
    pixels = noise((12, 20, bands), dtype).squeeze()
    tifffile.imwrite(
        "in.tif", pixels, photometric="minisblack", planarconfig="contig", byteorder=">", compression="zlib"
    )
    assert resize("in.tif", "out.tif", *DOUBLED) == 0
    np.testing.assert_array_equal(tifffile.imread("out.tif"), doubled(pixels), strict=True)


@pytest.mark.parametrize("name", ["in.tif", "in.png"])
def test_every_frame_is_resized_and_counts_towards_the_limit(name, capsys):
    frames = [PIXELS, PIXELS[::-1], PIXELS[:, ::-1]]
    save(name, save_all=True, append_images=list(map(Image.fromarray, frames[1:])))
    assert resize(name, "out.tif", *DOUBLED, "--max-pixels", 3 * 40 * 24) == 0
    np.testing.assert_array_equal(tifffile.imread("out.tif"), list(map(doubled, frames)))
    assert resize(name, "no.tif", *DOUBLED, "--max-pixels", 3 * 40 * 24 - 1) == 1
    assert resize(name, "no.tif", "--width", 10, "--method", "nearest", "--max-pixels", 3 * 20 * 12 - 1) == 1
    too_many_out, too_many_in = capsys.readouterr().err.splitlines()[-2:]
    assert too_many_out.endswith("raise --max-pixels to write it") and too_many_in.endswith("to read it")
    assert files() == [name, "out.tif"]


def test_two_inputs_do_not_share_a_result(capsys):
    save("in/a.bmp")
    save("in/a.jpg")
    assert resize("in", "out", *DOUBLED, "--format", "png") == 1
    assert "in/a.jpg: its result out/a.png would overwrite that of in/a.bmp" in capsys.readouterr().err
    np.testing.assert_array_equal(load("out/a.png"), doubled(PIXELS))


@pytest.mark.parametrize(
    ("source", "destination"),
    [
        ("in/a.png", "in/a.png"),
        ("in/a.png", "in"),
        ("in/a.png", "link/a.png"),
        ("in/a.png", "in/new/../a.png"),
        ("in", "link"),
        ("in", "."),
    ],
)
def test_an_input_is_never_overwritten(source, destination, capsys):
    save("in/a.png")
    save("in/in/a.png")
    Path("link").symlink_to("in")
    assert resize(source, destination, *DOUBLED) != 0
    assert "input" in capsys.readouterr().err
    np.testing.assert_array_equal(load("in/a.png"), PIXELS)


def test_a_write_that_fails_leaves_the_old_file_and_no_other(monkeypatch, capsys):
    def fill_the_disk(file, chunks):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    save("in.png")
    Path("out.png").write_text("old")
    monkeypatch.setattr(png, "write_chunks", fill_the_disk)
    assert resize("in.png", "out.png", *DOUBLED) == 1
    assert "cannot write out.png: No space left on device" in capsys.readouterr().err
    assert (files(), Path("out.png").read_text()) == (["in.png", "out.png"], "old")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("in.png out.png", 2, "--width, --height or both"),
        ("in.png out.png --width 5 --method sharp", 2, "method: got 'sharp'"),
        ("in.png out.png --width 5 --like gimp", 2, "like: got 'gimp'"),
        ("in.png out.png --width 5 --like pillow --align-corners", 2, "align_corners"),
        ("in.png out.xyz --width 5", 2, "OUT: got out.xyz"),
        ("in.png out.png --width 5 --format jpg", 2, "--format"),
        (". in.png --width 5", 2, "expected a folder"),
        ("missing.png out.png --width 5", 1, "missing.png: No such file"),
        ("in.png out.png --width 2000000000", 1, "--max-pixels"),
        ("in.png in.png/out.png --width 40 --method nearest", 1, "cannot write"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(arguments, status, message, capsys):
    save("in.png")
    assert resize(*arguments.split()) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert files() == ["in.png"]


def test_it_runs_as_a_program():
    save("in.png")
    command = [sys.executable, "-m", "aliquot", "resize", "in.png", "out.png", "--method", "nearest", "--width"]
    refused = subprocess.run([*command, "0"], capture_output=True, text=True, check=False)
    assert (refused.returncode, "--width: got '0'" in refused.stderr) == (2, True)
    subprocess.run([*command, "40"], check=True)
    np.testing.assert_array_equal(load("out.png"), doubled(PIXELS))
