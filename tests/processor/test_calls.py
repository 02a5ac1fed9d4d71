"""What a call takes, returns and refuses."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from support.processors import QUICK, assert_same_inputs, noise, ours

import aliquot as aq
from aliquot.models.files.reading import read_rgb

QWEN3 = {"video_processor": {"video_processor_type": "Qwen3VLVideoProcessor"}}
IMAGES = [noise(20, 31, 3), noise(33, 18, 3)]
SQUARE = ours("ViT", size=12, **QUICK)
PADDED = ours("Detr", size=12, **QUICK)


def test_one_image_is_a_batch_of_one_and_any_iterable_a_batch():
    together = SQUARE(iter(IMAGES)).pixel_values

    assert (together.shape, together.dtype) == ((2, 3, 12, 12), np.float32)
    np.testing.assert_array_equal(SQUARE(IMAGES[1])["pixel_values"], together[1:], strict=True)


def test_an_empty_batch_gives_an_empty_result():
    for nothing in [], iter([]), np.empty((0, 20, 31, 3), np.uint8):
        np.testing.assert_array_equal(SQUARE(nothing).pixel_values, np.empty((0, 3, 12, 12), np.float32), strict=True)
    assert {name: array.shape for name, array in PADDED([]).items()} == {
        "pixel_values": (0, 3, 0, 0),
        "pixel_mask": (0, 0, 0),
    }
    assert PADDED([], return_tensors=None) == {"pixel_values": [], "pixel_mask": []}
    assert SQUARE([], out=(out := np.empty((0, 3, 12, 12), np.float32))).pixel_values is out


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [1, 3, 4])
def test_a_shape_that_reads_both_ways_gets_a_warning_unless_the_format_is_given(rows):
    strip, processor = noise(rows, 20, 3), ours("Siglip", size=[12, 12], **QUICK)
    with pytest.raises(UserWarning, match=rf"images\[0\]: the shape \({rows}, 20, 3\).*input_data_format"):
        processor(strip)
    assert_same_inputs(processor(strip, input_data_format="channels_last"), processor(Image.fromarray(strip)))


def test_a_turned_tiff_by_path(tmp_path):
    grey = np.arange(24, dtype=np.uint8).reshape(4, 6)
    tifffile.imwrite(tmp_path / "turned.tif", grey, extratags=[(274, "H", 1, 8)])
    assert_same_inputs(SQUARE(tmp_path / "turned.tif"), SQUARE(Image.fromarray(np.rot90(grey)).convert("RGB")))


@pytest.mark.parametrize("name", ["deep.png", "deep.tif", "deep.pgm"])
def test_deep_grey_is_clipped_with_a_warning(name, tmp_path):
    cv2.imwrite(tmp_path / name, grey := np.arange(600, dtype=np.uint16).reshape(20, 30))
    expected = SQUARE(Image.fromarray(grey.clip(0, 255).astype(np.uint8)).convert("RGB"))
    with pytest.warns(UserWarning, match=f"{name}: .*clipped.*scale it to uint8"):
        assert_same_inputs(SQUARE(tmp_path / name), expected)
    with pytest.warns(UserWarning, match=r"images\[0\]: .*clipped"):
        assert_same_inputs(ours("ViT", size=12, do_convert_rgb=True, **QUICK)(Image.fromarray(grey)), expected)


@pytest.mark.parametrize("processor", [SQUARE, PADDED], ids=["read one by one", "read first"])
def test_warnings_point_at_the_caller_in_the_order_of_the_images(processor, tmp_path):
    cv2.imwrite(deep := tmp_path / "deep.png", np.zeros((20, 30), np.uint16))
    with pytest.warns(UserWarning, match="clipped|could be CHW") as caught:
        processor([deep, noise(3, 9, 3)] * 8)
    assert {each.filename for each in caught} == {__file__}
    names = [name for number in range(1, 16, 2) for name in (str(deep), f"images[{number}]")]
    assert [str(each.message).partition(": ")[0] for each in caught] == names


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("dtype", "bands", "options"),
    [
        ("uint8", 1, {"photometric": "miniswhite"}),
        ("uint8", 1, {"photometric": "palette", "colormap": noise(3, 256) * np.uint16(257)}),
        ("uint8", 3, {"photometric": "rgb", "compression": "jpeg"}),
        ("uint8", 4, {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        ("uint8", 4, {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        ("uint8", 4, {"photometric": "separated"}),
        ("uint16", 3, {"photometric": "rgb", "compression": "lzw"}),
    ],
)
def test_a_tiff_has_the_pixels_that_pillow_gives_transformers(dtype, bands, options, tmp_path):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (20, 31, bands), dtype).squeeze()
    tifffile.imwrite(path := tmp_path / "in.tif", pixels, extratags=[(274, "H", 1, 6)], **options)
    with path.open("rb") as file:
        np.testing.assert_array_equal(read_rgb(str(path)), ImageOps.exif_transpose(Image.open(file)).convert("RGB"))


def test_only_the_first_page_of_a_tiff_need_be_whole(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "cut.tif") as tiff:
        tiff.write(IMAGES[0])
        second = tiff.filehandle.tell()
        tiff.write(IMAGES[1])
    path.write_bytes(path.read_bytes()[: second + 30])
    np.testing.assert_array_equal(read_rgb(str(path)), IMAGES[0])


def test_float_colour_by_path_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "float.tif", np.zeros((9, 9, 3), np.float32), photometric="rgb")
    with pytest.raises(aq.AliquotError, match=r"float\.tif: it has float32 colour"):
        SQUARE(tmp_path / "float.tif")


def test_new_sizes_compile_nothing():
    PADDED(IMAGES)
    before = aq.cache_info().compiles

    ours("CLIP", size=19, crop_size=17, **QUICK)([noise(20 + n, 60 - n, 3) for n in range(30)])

    assert aq.cache_info().compiles == before


@pytest.mark.parametrize(
    ("images", "keywords", "message"),
    [
        ([IMAGES[0], None], {}, r"images\[1\]: got NoneType"),
        (b"\x89PNG", {}, r"images\[0\]: not an image"),
        (IMAGES[0] / 255, {}, "got the dtype float64, expected uint8"),
        (noise(9, 9, 5), {}, r"got the shape \(9, 9, 5\)"),
        (noise(0, 9, 3), {}, "got an empty image"),
        (noise(9, 9), {}, "got a grey image.*do_convert_rgb=True"),
        (noise(9, 9, 4), {}, "4 channels.*do_convert_rgb=True"),
        (Image.new("P", (9, 9)), {}, "mode P.*do_convert_rgb=True"),
        ("absent.png", {}, "absent.png: No such file"),
        (__file__, {}, "not an image"),
        ("https:///cat.png", {}, "downloads no images"),
        (IMAGES, {"size": 20}, "^size: a call takes only"),
        (IMAGES, {"return_tensors": "tf"}, "^return_tensors: got 'tf'"),
        (IMAGES, {"input_data_format": "HWC"}, "^input_data_format: got 'HWC'"),
        (IMAGES, {"out": np.empty((2, 3, 12, 12))}, "^out: got the dtype float64"),
        (IMAGES, {"out": np.empty((3, 3, 12, 12), np.float32)}, "^out: got the shape"),
        (IMAGES, {"out": np.empty(1), "return_tensors": None}, "^out: got it with return_tensors=None"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_call_names_its_fault(images, keywords, message):
    with pytest.raises(aq.AliquotError, match=message):
        SQUARE(images, **keywords)


def test_sizes_that_cannot_work():
    with pytest.raises(aq.AliquotError, match=r"images\[1\]: its result has the shape.*return_tensors=None"):
        ours("Detr", size=12, do_pad=False, **QUICK)(IMAGES)
    with pytest.raises(aq.AliquotError, match=r"^images\[1\]: .*pad_size=\(12, 20\) has no room"):
        ours("Detr", size=12, pad_size=[12, 20], **QUICK)(IMAGES)
    with pytest.raises(aq.AliquotError, match="less extreme shape"):
        ours("Detr", size=12, max_size=20, **QUICK)(noise(5, 900, 3))


def test_a_truncated_file_is_named(tmp_path):
    path = tmp_path / "cut.png"
    Image.fromarray(noise(50, 50, 3)).save(path)
    path.write_bytes(path.read_bytes()[:2000])

    with pytest.raises(aq.AliquotError, match=r"cut\.png: .*truncated"):
        SQUARE([IMAGES[0], path])
    with Image.open(path) as image, pytest.raises(aq.AliquotError, match=r"^images\[1\]: .*truncated"):
        SQUARE([IMAGES[0], image])


@pytest.mark.slow
def test_one_undecoded_image_many_times(tmp_path):
    pixels = noise(700, 700, 3)
    Image.fromarray(pixels).save(tmp_path / "big.png")

    with Image.open(tmp_path / "big.png") as image:
        assert_same_inputs(SQUARE([image] * 6), SQUARE([pixels] * 6))


@pytest.mark.parametrize(
    ("family", "settings", "call", "message"),
    [
        ("Qwen2VL", {}, {"images": noise(5, 1001, 3)}, r"images\[0\]: .*aspect ratio of at most 200"),
        ("Qwen2VL", {"do_resize": False}, {"images": IMAGES}, r"images\[0\]: .*multiples of 28"),
        ("Siglip2", {"do_resize": False, "patch_size": 1}, {"images": IMAGES}, "620 patches"),
        ("Qwen2VL", {}, {"videos": IMAGES}, r"videos\[0\]: got frames of the shapes"),
        ("Qwen2VL", {}, {"videos": [IMAGES[:1], []]}, r"videos\[1\]: got frames of the shapes \[\]"),
        ("Qwen2VL", {}, {"videos": "film.mp4"}, "expected decoded frames"),
        ("Qwen2VL", {"processor_class": "Qwen3VLProcessor"}, {"videos": IMAGES[:1]}, "pass its video config"),
        ("ViT", {}, {"videos": IMAGES[:1]}, "only for Qwen2-VL and its successors"),
        ("Qwen2VL", {"video_processor": {"video_processor_type": "X"}}, {"videos": IMAGES}, "got 'X', which is not"),
        ("Qwen2VL", {"video_processor": {"do_sample_frames": True}}, {"videos": IMAGES}, "only for Qwen3-VL"),
        ("Qwen2VL", {"video_processor": {"do_pad": True}}, {"videos": IMAGES}, "do_pad: .*Qwen2VLVideoProcessor"),
        ("Qwen2VL", {}, {"videos": noise(2, 9, 9, 4)}, r"videos\[0\]\[0\]: got a frame of 4 channels"),
        ("Qwen2VL", {}, {"videos": [Image.new("P", (9, 9))]}, "mode P, expected RGB or grey"),
        ("Qwen2VL", {}, {"images": IMAGES, "video_metadata": {"fps": 1}}, "without videos"),
        ("Qwen2VL", QWEN3, {"videos": IMAGES[:1], "video_metadata": {"fps": 1}}, "got 1 of the 2 frames"),
        ("Qwen2VL", QWEN3, {"videos": IMAGES[:1], "video_metadata": [{}, {}]}, "one for each of 1 videos"),
        ("Qwen2VL", QWEN3, {"videos": IMAGES[:1], "video_metadata": {"fps": 0}}, "expected a positive number"),
        ("Qwen2VL", QWEN3, {"videos": IMAGES[:1], "video_metadata": 30}, "expected a dict"),
        ("Qwen2VL", QWEN3, {"videos": IMAGES[:1], "video_metadata": {"total_num_frames": 9}}, "sampled already"),
        ("ViT", {"dtype": "bfloat16"}, {"images": IMAGES}, "NumPy has no bfloat16"),
    ],
)
def test_what_a_family_cannot_take(family, settings, call, message):
    with pytest.raises(aq.AliquotError, match=message):
        ours(family, **settings)(**call)


@pytest.mark.parametrize("name", ["film.gif", "film.png", "film.webp", "film.mp4"])
def test_the_file_of_a_video_is_not_taken_for_a_frame(name, tmp_path):
    first, second = map(Image.fromarray, noise(2, 9, 9, 3))
    if (path := tmp_path / name).suffix == ".mp4":
        path.write_bytes(b"\0\0\0\x18ftypmp42" + bytes(99))
    else:
        first.save(path, save_all=True, append_images=[second])

    for video in path, path.read_bytes():
        with pytest.raises(aq.AliquotError, match="decode a video or an animation into its frames"):
            ours("Qwen2VL")(videos=[video, video])


def test_a_photo_with_a_preview_is_a_frame(tmp_path):
    photo, preview = map(Image.fromarray, IMAGES)
    photo.save(path := tmp_path / "photo.jpg", "MPO", save_all=True, append_images=[preview])
    processor = ours("Qwen2VL", patch_size=2, **QUICK)

    assert_same_inputs(processor(videos=[path]), processor(videos=[read_rgb(str(path))]))


@pytest.mark.parametrize("family", ["Sam", "DPT", "Gemma3", "LlavaNext", "Idefics3", "Qwen2VL", "Siglip2"])
def test_no_images_give_every_key_empty(family):
    assert {len(value) for value in ours(family)([]).values()} == {0}


def test_patches_into_an_out_with_gaps():
    processor = ours("Qwen2VL", patch_size=2, **QUICK)
    expected = processor(IMAGES).pixel_values
    out = np.zeros(expected.shape[::-1], np.float32).T
    np.testing.assert_array_equal(processor(IMAGES, out=out).pixel_values, expected)
