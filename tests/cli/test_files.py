"""What a file means survives being read and written. Each is checked by a library other than the one that wrote it."""

import io
import itertools
import os
import struct
import weakref
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import png
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, ImageSequence
from support.tensors import noise

from aliquot.errors import FileError
from aliquot.models.files.picture import upright
from aliquot.models.files.reading import read_picture, read_pictures, read_rgb
from aliquot.models.files.writing import write_pictures

RGB = noise((12, 20, 3), "uint8")
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
LIMIT = 10**6


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def convert(source, destination):
    """The command without its resize. Returns the notes."""
    pictures = map(upright, read_pictures(Path(source), LIMIT))
    return "; ".join(write_pictures(next(pictures), pictures, Path(source), Path(destination), None))


def in_rgb_order(pixels):
    return pixels if pixels.ndim == 2 else pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]


def by_opencv(name):
    return in_rgb_order(cv2.imread(name, cv2.IMREAD_UNCHANGED))


def load(name):
    return Image.open(io.BytesIO(Path(name).read_bytes()))


def write_png(name, pixels, tags=(), **options):
    height, width, bands = np.atleast_3d(pixels).shape
    plain = io.BytesIO()
    writer = png.Writer(width, height, greyscale=bands < 3, alpha=bands % 2 == 0, **options)
    writer.write(plain, pixels.reshape(height, -1).tolist())
    header, *rest = png.Reader(bytes=plain.getvalue()).chunks()
    with open(name, "wb") as file:
        png.write_chunks(file, [header, *tags, *rest])


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64"])
@pytest.mark.parametrize("bands", [1, 3])
def test_tiffs_of_any_dtype_byte_order_compression_and_layout(dtype, bands):
    pixels = noise((12, 20, bands), dtype).squeeze()
    packings = [{}, {"compression": "zlib"}, {"compression": "lzw", "predictor": True}, {"compression": "packbits"}]
    layouts = [{}, {"tile": (16, 16)}, {"bigtiff": True}, *[{"planarconfig": "separate"}] * (bands > 1)]
    for order, packing, layout in itertools.product("<>", packings, layouts):
        stored = pixels.transpose(2, 0, 1) if "planarconfig" in layout else pixels
        kind = "rgb" if bands == 3 else "minisblack"
        tifffile.imwrite("in.tif", stored, photometric=kind, byteorder=order, **packing, **layout)
        assert convert("in.tif", "out.tif") == ""
        np.testing.assert_array_equal(by_opencv("out.tif"), pixels, str((order, packing, layout)), strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("dtype", "bands"), [("bool", 1), ("uint8", 1), ("uint16", 1), ("uint8", 4)])
def test_a_tiff_is_turned_upright_with_its_dpi(orientation, dtype, bands):
    places = Image.fromarray(np.arange(24, dtype=np.uint8).reshape(4, 6))
    places.getexif()[274] = orientation
    pixels = noise((4, 6, bands), dtype)
    expected = pixels.reshape(24, bands)[np.asarray(ImageOps.exif_transpose(places))].squeeze()
    kind = "rgb" if bands == 4 else "minisblack"
    tags = [(274, "H", 1, orientation)]
    tifffile.imwrite("in.tif", pixels.squeeze(), photometric=kind, resolution=(204, 98), extratags=tags)
    convert("in.tif", "out.png")
    np.testing.assert_array_equal(by_opencv("out.png"), expected * 255 if dtype == "bool" else expected)
    assert load("out.png").info["dpi"] == pytest.approx((98, 204) if orientation > 4 else (204, 98), rel=1e-3)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_white_is_zero(dtype):
    tifffile.imwrite("in.tif", pixels := noise((12, 20), dtype), photometric="miniswhite")
    convert("in.tif", "out.png")
    np.testing.assert_array_equal(by_opencv("out.png"), np.iinfo(dtype).max - pixels)


def test_floats_whose_zero_is_white_stay_so():
    tifffile.imwrite("in.tif", pixels := noise((12, 20), "float32"), photometric="miniswhite")
    convert("in.tif", "out.tif")
    assert load("out.tif").tag_v2[262] == 0
    np.testing.assert_array_equal(tifffile.imread("out.tif"), pixels)


@pytest.mark.parametrize(
    ("kind", "extras", "in_png"),
    [
        ("rgb", (0,), [0, 1, 2]),
        ("rgb", (0, 2, 0), [0, 1, 2, 4]),
        ("minisblack", (0,) * 12, 0),
    ],
)
def test_every_band_is_kept_or_noted(kind, extras, in_png):
    pixels = noise((12, 20, len(extras) + (3 if kind == "rgb" else 1)), "uint8")
    tifffile.imwrite("in.tif", pixels, photometric=kind, planarconfig="contig", extrasamples=extras)
    assert convert("in.tif", "out.tif") == ""
    with tifffile.TiffFile("out.tif") as tiff:
        assert tiff.pages[0].extrasamples == extras
    np.testing.assert_array_equal(imagecodecs.tiff_decode(Path("out.tif").read_bytes()), pixels)
    assert f"{extras.count(0)} more are left out" in convert("in.tif", "out.png")
    np.testing.assert_array_equal(by_opencv("out.png"), pixels[..., in_png])


def test_premultiplied_colours_are_divided_by_their_alpha():
    pixels = np.array([[[100, 50, 0, 13107], [0, 0, 0, 0]]], np.uint16)
    tifffile.imwrite("in.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    convert("in.tif", "out.png")
    assert by_opencv("out.png").tolist() == [[[500, 250, 0, 13107], [0, 0, 0, 0]]]


def test_ink_with_alpha():
    pixels = np.array([[[0, 255, 255, 0, 255], [9, 9, 9, 9, 0]]], np.uint8)
    tifffile.imwrite("in.tif", pixels, photometric="separated", planarconfig="contig", extrasamples=["unassalpha"])
    assert "no CMYK" in convert("in.tif", "out.bmp")
    assert by_opencv("out.bmp").tolist() == [[[255, 0, 0], [255, 255, 255]]]


@pytest.mark.parametrize(
    ("mode", "compression", "expected"),
    [
        ("1", "group4", "tiff_adobe_deflate"),
        ("L", "tiff_lzw", "tiff_adobe_deflate"),
        ("RGB", "jpeg", "jpeg"),
        ("RGB", "raw", "raw"),
    ],
)
def test_a_tiff_stays_as_compressed_as_it_was(mode, compression, expected):
    page = Image.new("L", (320, 320), 255)
    page.paste(0, (32, 32, 288, 64))
    page.convert(mode).save("in.tif", compression=compression)
    convert("in.tif", "out.tif")
    assert load("out.tif").info["compression"] == expected
    np.testing.assert_array_equal(cv2.imread("out.tif", cv2.IMREAD_GRAYSCALE), page)


def test_pages_of_any_kind_are_kept_but_for_thumbnails():
    pages = [RGB, noise((7, 5), "uint16"), noise((6, 9), "bool")]
    with tifffile.TiffWriter("in.tif") as tiff:
        tiff.write(pages[0])
        tiff.write(RGB[::2, ::2], subfiletype=1)
        for page in pages[1:]:
            tiff.write(page, photometric="minisblack")
    assert convert("in.tif", "out.tif") == ""
    _, results = cv2.imreadmulti("out.tif", flags=cv2.IMREAD_UNCHANGED)
    for result, page in zip(results, [*pages[:2], pages[2] * 255], strict=True):
        np.testing.assert_array_equal(in_rgb_order(result), page)
    for name in "out.png", "out.ppm":
        assert "only the first frame is kept" in convert("in.tif", name)
        np.testing.assert_array_equal(by_opencv(name), RGB)


def test_pages_are_not_all_held_in_memory():
    tifffile.imwrite("in.tif", noise((9, 12, 20), "uint8"), photometric="minisblack")
    seen, held = [], []

    def watched(picture):
        seen.append(weakref.ref(picture.pixels))
        held.append(sum(page() is not None for page in seen))
        return picture

    pictures = map(watched, read_pictures(Path("in.tif"), LIMIT))
    write_pictures(next(pictures), pictures, Path("in.tif"), Path("out.tif"), None)
    assert len(held) == 9 and max(held) <= 3


@pytest.mark.filterwarnings("ignore:Truncated File Read")
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_a_tiff_that_is_cut_anywhere_is_refused_and_leaves_nothing(compression):
    with tifffile.TiffWriter("in.tif") as tiff:
        for _ in range(3):
            tiff.write(RGB, compression=compression, metadata=None)
    for length in range(os.path.getsize("in.tif") - 20, 0, -61):
        os.truncate("in.tif", length)
        with pytest.raises(FileError, match=r"^in\.tif: "):
            convert("in.tif", "out.tif")
    assert os.listdir() == ["in.tif"]


@pytest.mark.parametrize(
    ("options", "note"),
    [
        ({"extratags": [(34735, "H", 4, (1, 1, 0, 0))]}, "georeferencing"),
        ({"imagej": True}, "ImageJ"),
        ({"imagej": True, "truncate": True}, "only 1 of its 5 planes"),
        ({"ome": True}, "OME"),
        ({"truncate": True}, "only 1 of its 5 planes"),
        ({"extratags": [(42113, "s", 0, "-9999")]}, "no data, -9999"),
    ],
)
def test_what_a_tiff_says_beside_its_pixels_is_noted(options, note):
    tifffile.imwrite("in.tif", noise((5, 12, 20), "uint8"), **options)
    assert note in convert("in.tif", "out.tif")


@pytest.mark.parametrize(
    ("tag", "value", "message"),
    [("ImageWidth", 0, "no pixels"), ("ImageLength", 0, "no pixels"), ("SamplesPerPixel", 65535, "--max-pixels")],
)
def test_a_page_that_claims_no_pixels_or_too_many_bands_is_refused(tag, value, message):
    tifffile.imwrite("in.tif", noise((30, 30), "uint8"))
    with tifffile.TiffFile("in.tif", mode="r+") as tiff:
        tiff.pages[0].tags[tag].overwrite(value)
    with pytest.raises(FileError, match=message):
        convert("in.tif", "out.tif")


@pytest.mark.parametrize("bands", [2, 5])
def test_bands_that_tifffile_saved_as_pages_of_rows_are_bands(bands):
    tifffile.imwrite("in.tif", pixels := noise((12, 20, bands), "uint16"))
    assert "last axis is taken for bands" in convert("in.tif", "out.tif")
    with tifffile.TiffFile("out.tif") as tiff:
        np.testing.assert_array_equal([page.asarray() for page in tiff.pages], [pixels])


def test_a_stack_stays_pages_and_its_further_axes_are_noted():
    tifffile.imwrite("in.tif", noise((12, 20, 5), "uint8"), metadata={"axes": "ZYX"})
    assert convert("in.tif", "out.tif") == "" and load("out.tif").n_frames == 12
    tifffile.imwrite("in.tif", noise((2, 5, 12, 20), "uint8"))
    assert "(2, 5, 12, 20)" in convert("in.tif", "out.tif") and load("out.tif").n_frames == 10


@pytest.mark.parametrize("shape", ['"round"', "5", "[2, 3, 12, 20]"])
def test_a_description_that_is_not_of_this_array_is_passed_over(shape):
    tifffile.imwrite("in.tif", RGB[..., 0], description=f'{{"shape": {shape}}}', metadata=None)
    assert convert("in.tif", "out.tif") == ""


def test_colours_of_12_bits_keep_their_white():
    tifffile.imwrite("in.tif", np.zeros((1, 2, 3), np.uint16), photometric="rgb")
    with tifffile.TiffFile("in.tif", mode="r+") as tiff:
        tiff.pages[0].tags["BitsPerSample"].overwrite((12, 12, 12))
        tiff.pages[0].tags["StripByteCounts"].overwrite(9)
        tiff.filehandle.seek(tiff.pages[0].dataoffsets[0])
        tiff.filehandle.write(bytes.fromhex("fff000555" + "aaafff000"))
    assert convert("in.tif", "out.png") == ""
    assert by_opencv("out.png").tolist() == [[[0xFFFF, 0, 0x5555], [0xAAAA, 0xFFFF, 0]]]
    assert np.asarray(read_rgb("in.tif")).tolist() == [[[0xFF, 0, 0x55], [0xAA, 0xFF, 0]]]


def test_an_animated_webp_of_opaque_rectangles_stays_clear_around_them():
    frames = np.zeros((2, 12, 20, 4), np.uint8)
    frames[0, :6], frames[1, 6:] = 255, 255
    Image.fromarray(frames[0]).save("in.png", save_all=True, append_images=[Image.fromarray(frames[1])], duration=50)
    convert("in.png", "out.webp")
    alphas = [np.asarray(frame.convert("RGBA"))[..., 3] for frame in ImageSequence.Iterator(load("out.webp"))]
    np.testing.assert_array_equal(alphas, frames[..., 3])


def test_a_tiff_whose_colours_cannot_be_told_is_refused_by_name():
    tifffile.imwrite("in.tif", noise((12, 20, 3), "uint16"), photometric="cielab")
    with pytest.raises(FileError, match="CIELAB samples of 16 bits"):
        convert("in.tif", "out.tif")
    tifffile.imwrite("in.tif", RGB, photometric="rgb")
    with tifffile.TiffFile("in.tif", mode="r+") as tiff:
        tiff.pages[0].tags["BitsPerSample"].overwrite((4, 4, 4))
    with pytest.raises(FileError, match="RGB samples of 4 bits"):
        convert("in.tif", "out.tif")


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize("bands", [1, 2, 3, 4])
@pytest.mark.parametrize("depth", [8, 16])
def test_pngs_of_any_depth_and_bands(depth, bands, interlace):
    pixels = noise((12, 20, bands), f"uint{depth}")
    write_png("in.png", pixels, bitdepth=depth, interlace=interlace)
    assert convert("in.png", "between.tif") == convert("between.tif", "out.png") == ""
    expected = pixels[..., [0, 0, 0, 1]] if bands == 2 else pixels.squeeze()
    np.testing.assert_array_equal(by_opencv("out.png"), expected, strict=True)


@pytest.mark.parametrize(("depth", "bands"), [(1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
def test_a_transparent_colour_becomes_an_alpha(depth, bands):
    pixels = np.ones((1, 2, bands), int)
    pixels[0, 1, -1] = 0
    write_png("in.png", pixels, bitdepth=depth, transparent=(1,) * bands)
    convert("in.png", "out.png")
    white = 65535 if depth == 16 else 255
    clear, opaque = by_opencv("out.png")[0].tolist()
    assert (clear, opaque[2:]) == ([white // (2**depth - 1)] * 3 + [0], [0, white])


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize(
    ("tags", "is_srgb"),
    [
        ({b"gAMA": struct.pack(">I", 100000)}, False),
        ({b"cHRM": struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000)}, False),
        ({b"cICP": bytes([9, 16, 0, 1])}, False),
        ({b"gAMA": struct.pack(">I", 45454)}, True),
        ({b"sRGB": b"\0"}, True),
    ],
)
def test_colour_tags_are_kept_or_noted(tags, is_srgb, depth):
    write_png("in.png", RGB, tags.items(), bitdepth=depth)
    assert convert("in.png", "out.png") == ""
    assert tags.items() <= set(png.Reader(bytes=Path("out.png").read_bytes()).chunks())
    assert ("no colour tags" not in convert("in.png", "out.tif")) == is_srgb


@pytest.mark.parametrize("binary", [0, 1])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(("name", "bands"), [("in.pgm", 1), ("in.ppm", 3)])
def test_netpbm_files(name, bands, dtype, binary):
    pixels = noise((12, 20, bands), dtype).squeeze()
    cv2.imwrite(name, in_rgb_order(pixels), [cv2.IMWRITE_PXM_BINARY, binary])
    for output in "out.png", "out.pnm":
        assert convert(name, output) == ""
        np.testing.assert_array_equal(by_opencv(output), pixels, strict=True)


def test_a_ppms_own_white_is_white():
    Path("in.ppm").write_bytes(b"P6\n# ten bits\n1 1\n1023\n" + struct.pack(">3H", 1023, 341, 0))
    convert("in.ppm", "out.png")
    assert by_opencv("out.png").tolist() == [[[65535, 21845, 0]]]


def test_a_pbm_has_only_black_and_white():
    Image.fromarray(RGB[..., 0]).save("in.png")
    assert "only black and white" in convert("in.png", "out.pbm")
    np.testing.assert_array_equal(by_opencv("out.pbm"), (RGB[..., 0] > 127) * 255)


@pytest.mark.parametrize("name", ["out.png", "out.gif", "out.tif", "out.bmp"])
def test_a_palette_keeps_its_numbers(name):
    labels = Image.fromarray(RGB).quantize(7)
    labels.save("in.png")
    assert convert("in.png", name) == ""
    np.testing.assert_array_equal(load(name), labels)
    np.testing.assert_array_equal(cv2.imread(name)[..., ::-1], labels.convert("RGB"))


def test_a_gif_notes_the_colours_and_the_alpha_that_it_lacks():
    Image.fromarray(pixels := noise((40, 40, 4), "uint8")).save("in.png")
    notes = convert("in.png", "out.gif")
    assert "no partial transparency" in notes and "256 colours" in notes
    np.testing.assert_array_equal(by_opencv("out.gif")[..., 3], (pixels[..., 3] > 127) * 255)


def moving_square(background):
    """The first frame is covered, and the last bare."""
    frames = np.full((4, 16, 16, 4), background, np.uint8)
    frames[0], frames[1, :8, :8], frames[2, 4:12, 4:12] = (0, 0, 0, 255), (0, 0, 0, 255), (200, 0, 90, 255)
    return frames


@pytest.mark.parametrize("plays", [0, 1, 3])
@pytest.mark.parametrize("background", [(0, 0, 0, 0), (9, 99, 9, 255)])
@pytest.mark.parametrize(
    "names", [("in.png", "a.gif", "b.png"), ("in.webp", "a.webp"), ("in.webp", "a.png", "b.gif", "c.gif")], ids=str
)
def test_an_animation_keeps_its_frames_timing_and_plays(names, background, plays):
    frames, times = moving_square(background), [40, 120, 500, 70]
    first, *others = map(Image.fromarray, frames if background[3] == 0 else frames[..., :3])
    first.save(names[0], save_all=True, append_images=others, duration=times, loop=plays, lossless=True)
    for source, destination in itertools.pairwise(names):
        assert convert(source, destination) == ""
    _, animation = cv2.imreadanimation(names[-1])
    assert (list(animation.durations), animation.loop_count) == (times, plays)
    for result, frame in zip(map(in_rgb_order, animation.frames), frames, strict=True):
        shown = frame[..., 3] > 0
        np.testing.assert_array_equal(result[shown][:, :3], frame[shown][:, :3])
        assert shown.all() if result.shape[2] == 3 else np.array_equal(result[..., 3], frame[..., 3])


def test_a_gifs_hundredths_of_a_second_add_up_to_the_same_time():
    first, *others = (Image.new("L", (4, 4), 20 * number) for number in range(6))
    first.save("in.png", save_all=True, append_images=others, duration=25)
    convert("in.png", "out.gif")
    assert sum(frame.info["duration"] for frame in ImageSequence.Iterator(load("out.gif"))) == 150
    assert "no timing" in convert("in.png", "out.tif")
    assert "at 100 ms each" in convert("out.tif", "again.webp")
    assert list(cv2.imreadanimation("again.webp")[1].durations) == [100] * 6


def test_the_still_of_an_animated_png_is_no_frame():
    still, *frames = (Image.new("RGB", (4, 4), (grey,) * 3) for grey in (10, 20, 30))
    still.save("in.png", save_all=True, append_images=frames, default_image=True, duration=50)
    convert("in.png", "out.tif")
    assert tifffile.imread("out.tif")[:, 0, 0, 0].tolist() == [20, 30]


def test_an_avif_keeps_its_frames_and_notes_its_depth_and_colour_space():
    first, *others = map(Image.fromarray, moving_square((9, 99, 9, 255)))
    first.save("in.avif", save_all=True, append_images=others, duration=[40, 120, 500, 70])
    assert convert("in.avif", "out.avif") == convert("out.avif", "out.webp") == ""
    assert list(cv2.imreadanimation("out.webp")[1].durations) == [40, 120, 500, 70]

    deep = imagecodecs.avif_encode(RGB.astype(np.uint16) * 4, 90, bitspersample=10, primaries=9, transfer=16)
    Path("deep.avif").write_bytes(deep)
    notes = convert("deep.avif", "out.jpg")
    assert "10 or 12 bits" in notes and "cICP" in notes


def test_the_printed_shape_is_kept_or_noted():
    write_png("in.png", RGB, x_pixels_per_unit=2, y_pixels_per_unit=1)
    assert convert("in.png", "out.jpg") == ""
    assert load("out.jpg").info["dpi"] == (144, 72)
    assert "the printed shape is lost" in convert("in.png", "out.webp")
    Image.fromarray(RGB).save("small.png", dpi=(1.4, 1.6))
    convert("small.png", "out.jpg")
    assert np.divide(*load("out.jpg").info["dpi"]) == pytest.approx(1.4 / 1.6, rel=0.02)


def test_a_jpegs_oblong_pixels_are_found_in_its_exif():
    exif = Image.Exif()
    exif.update({282: 204, 283: 98, 296: 2})
    Image.fromarray(RGB).save("in.jpg", exif=exif)
    convert("in.jpg", "out.tif")
    assert load("out.tif").info["dpi"] == (204, 98)


@pytest.mark.parametrize("name", ["out.png", "out.jpg", "out.bmp"])
def test_a_microscopes_dpi_is_too_high_for_all_but_tiff(name):
    tifffile.imwrite("in.tif", RGB, resolution=(10**8, 10**8), resolutionunit="centimeter")
    assert "no dpi as high as 2.54e+08" in convert("in.tif", name)
    assert convert("in.tif", "out.tif") == ""
    assert load("out.tif").info["dpi"] == (254 * 10**6,) * 2


def test_a_profile_for_grey_is_not_put_on_colour():
    Image.fromarray(RGB[..., 0]).save("in.png", icc_profile=PROFILE)
    assert "profile for grey is left out" in convert("in.png", "out.webp")
    assert not load("out.webp").info.get("icc_profile")


def test_a_file_is_known_by_its_contents():
    tifffile.imwrite("tiff.png", RGB)
    Image.fromarray(RGB).save("png.tif", "PNG")
    for name in "tiff.png", "png.tif":
        np.testing.assert_array_equal(read_picture(Path(name), LIMIT).pixels, RGB)
