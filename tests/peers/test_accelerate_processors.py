"""An accelerated image processor gives the original's BatchFeature, bit for bit, whatever its class and backend."""

import copy
import importlib
import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from support.transforms import assert_same, noise, seeded

import aliquot as aq
from aliquot.models.accelerate.entry import accelerate
from aliquot.models.families import FAMILIES
from aliquot.runtime.kernel import Kernel

IMAGES = [noise(70, 90), noise(96, 64, 1)]
both_backends = pytest.mark.parametrize("ending", ["ImageProcessor", "ImageProcessorPil"], ids=["torchvision", "pil"])


def every_class():
    for path in sorted(Path(transformers.__file__).parent.glob("models/*/image_processing_*.py")):
        module = importlib.import_module(f"transformers.models.{path.parent.name}.{path.stem}")
        for kind in list(vars(module).values()):
            is_own = isinstance(kind, type) and kind.__module__ == module.__name__
            if is_own and issubclass(kind, transformers.BaseImageProcessor):
                yield kind


SETTINGS = {
    "ImageGPT": {"clusters": np.linspace(-1, 1, 24).reshape(8, 3)},
    "LayoutLMv2": {"apply_ocr": False},
    "LayoutLMv3": {"apply_ocr": False},
    "TimmWrapper": {"pretrained_cfg": {"input_size": (3, 24, 24), "interpolation": "bicubic"}},
}
ARGUMENTS = {
    "EfficientLoFTR": {"images": IMAGES},
    "LightGlue": {"images": IMAGES},
    "SuperGlue": {"images": IMAGES},
    "VitMatte": {"trimaps": [noise(70, 90, 2, "L")]},
    "VitPose": {"boxes": [[[5, 5, 40, 50]]]},
}


@pytest.fixture(autouse=True)
def one_thread_for_torch():
    """Its idle threads spin, which would double the time that these tests take."""
    count = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(count)


def kernels_run(call):
    with mock.patch.object(Kernel, "__call__", autospec=True) as run:
        call()
    return run.call_count


def check(original, *images, **keywords):
    assert_same(accelerate(original)(*images, **keywords), original(*images, **keywords))


@pytest.mark.parametrize("kind", list(every_class()), ids=lambda kind: kind.__name__)
def test_every_class(kind):
    family = kind.__name__.partition("ImageProcessor")[0]
    aq.set_num_threads(1)
    original = kind(**SETTINGS.get(family, {}))
    fast = pickle.loads(pickle.dumps(accelerate(original)))
    arguments = {"images": IMAGES[:1], "return_tensors": "pt", **ARGUMENTS.get(family, {})}

    assert_same(seeded(lambda: fast(**arguments), 0), seeded(lambda: original(**arguments), 0))
    assert fast.explain()


@both_backends
@pytest.mark.parametrize("return_tensors", ["pt", "np", None])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"size": 30, "crop_size": {"height": 35, "width": 33}},
        {"size": {"max_height": 31, "max_width": 40}, "crop_size": 21, "image_mean": 0.5, "image_std": 0.25},
        {"size": {"shortest_edge": 30, "longest_edge": 35}, "crop_size": 21},
        {"do_resize": False, "do_normalize": False, "crop_size": 75},
    ],
)
def test_the_settings_of_a_call(ending, return_tensors, settings):
    check(getattr(transformers, f"CLIP{ending}")(), IMAGES, return_tensors=return_tensors, **settings)


@both_backends
def test_every_kind_of_image(ending, tmp_path):
    original, pixels = getattr(transformers, f"CLIP{ending}")(), np.array(IMAGES[0])
    IMAGES[0].save(tmp_path / "image.png")
    keyed, translucent = IMAGES[0].copy(), IMAGES[0].copy()
    keyed.info["transparency"] = keyed.getpixel((45, 35))
    translucent.putalpha(noise(70, 90, 3, "L"))
    tensor = torch.from_numpy(pixels).permute(2, 0, 1).contiguous()

    for images in (
        *(pixels, tensor, torch.stack([tensor, ~tensor]), pixels / 255, [[IMAGES[0]], [IMAGES[1]]]),
        *(keyed, translucent, noise(70, 90, mode="L"), noise(70, 90, mode="P")),
        *(str(tmp_path / "image.png"), Image.open(tmp_path / "image.png")),
    ):
        check(original, images, return_tensors="pt")
    check(original, pixels[:3], input_data_format="channels_last")


@both_backends
def test_masks_and_annotations_take_the_models_own_road(ending):
    masks = [noise(70, 90, 4, "L"), noise(96, 64, 5, "L")]
    annotation = {"image_id": 1, "annotations": [{"bbox": [3, 4, 20, 30], "category_id": 2, "area": 600}]}
    detr = getattr(transformers, f"Detr{ending}")()

    check(getattr(transformers, f"Segformer{ending}")(), IMAGES, masks, return_tensors="pt")
    check(detr, IMAGES[0], annotations=annotation, return_tensors="pt")
    check(detr, IMAGES, return_tensors="pt")
    check(detr, IMAGES)


@both_backends
@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.name)
def test_a_fused_family_takes_one_kernel(family, ending):
    fast = accelerate(getattr(transformers, family.name + ending)())
    # LLaVA-NeXT has the image, a canvas and six tiles; Idefics3 two resizes, sixteen tiles and the image.
    calls = {"LlavaNext": 8, "Idefics3": 19, "SmolVLM": 19}.get(family.name, 1)

    assert "one kernel" in fast.explain()
    assert kernels_run(lambda: fast(IMAGES[0], return_tensors="pt")) == calls


@both_backends
def test_any_other_family_gets_kernels_for_its_primitives(ending):
    fast = accelerate(getattr(transformers, f"Pixtral{ending}")())

    assert "its own logic" in fast.explain()
    assert kernels_run(lambda: fast(IMAGES[0])) >= 3


@both_backends
def test_the_lists_of_idefics3_stay_lists(ending):
    original = getattr(transformers, f"Idefics3{ending}")(
        size={"longest_edge": 40}, max_image_size={"longest_edge": 16}
    )
    check(original, [IMAGES, IMAGES[:1]], return_tensors="pt", return_row_col_info=True)


@both_backends
@pytest.mark.parametrize("family", ["CLIP", "Pixtral"])
def test_paths_bytes_and_files(family, ending, tmp_path):
    original, path = getattr(transformers, family + ending)(), tmp_path / "image.jpg"
    IMAGES[0].save(path)
    fast, data = accelerate(original), path.read_bytes()

    with path.open("rb") as file:
        actual = fast([path, str(path), data, file], return_tensors="pt")

    assert_same(actual, original([Image.open(path)] * 4, return_tensors="pt"))
    with pytest.raises(aq.AliquotError, match=r"^images\[1\]: .*truncated"):
        fast([data, data[:-500]])


def test_timms_wrapper_takes_files(tmp_path):
    original = transformers.TimmWrapperImageProcessor(**SETTINGS["TimmWrapper"])
    IMAGES[0].save(path := tmp_path / "image.png")

    assert_same(accelerate(original)([path, path.read_bytes()]), original([IMAGES[0]] * 2))
    assert_same(accelerate(original).preprocess(images=path), original(IMAGES[0]))


def test_the_file_of_a_video_is_left_to_transformers(tmp_path):
    (path := tmp_path / "clip.mp4").write_bytes(b"no image")
    kind, frames = transformers.Qwen2VLVideoProcessor, np.stack([IMAGES[0]] * 2)
    metadata = transformers.video_utils.VideoMetadata(2)

    with mock.patch.object(kind, "fetch_videos", return_value=([frames], [metadata])):
        check(kind(), str(path), do_resize=False, patch_size=5, merge_size=2, return_tensors="pt")


class FetchingArrays(transformers.ViTImageProcessorPil):
    def fetch_images(self, paths):
        return [np.load(path) if isinstance(path, str) else path for path in paths]


class LoadingArrays(transformers.ViTImageProcessorPil):
    def preprocess(self, paths, **keywords):
        return super().preprocess([np.load(path) for path in paths], **keywords)


@pytest.mark.parametrize("kind", [FetchingArrays, LoadingArrays])
def test_a_users_own_class_may_read_its_files(kind, tmp_path):
    np.save(path := str(tmp_path / "scan.npy"), IMAGES[0])
    check(kind(), [path], return_tensors="np")


class Inverting(transformers.ConvNextImageProcessorPil):
    def resize(self, image, *args, **kwargs):
        return 255 - super().resize(image, *args, **kwargs)


def test_a_users_own_methods_still_run():
    patched = transformers.CLIPImageProcessor()
    patched.normalize = lambda image, *args, **kwargs: -image

    check(Inverting(), IMAGES, return_tensors="np")
    check(patched, IMAGES, return_tensors="pt")


def test_another_device_goes_to_the_original():
    result = accelerate(transformers.CLIPImageProcessor())(IMAGES, device="meta", return_tensors="pt")

    assert (result.pixel_values.device.type, result.pixel_values.shape) == ("meta", (2, 3, 224, 224))


@both_backends
@pytest.mark.parametrize(
    "keywords", [{"images": 3}, {"image_mean": [0.5, 0.5]}, {"size": {"longest_edge": 9}}, {"do_center_crop": False}]
)
def test_a_mistake_gets_the_librarys_own_error(ending, keywords):
    original = getattr(transformers, f"CLIP{ending}")()
    keywords = {"images": IMAGES, "return_tensors": "pt", **keywords}
    with pytest.raises((TypeError, ValueError, RuntimeError)) as expected:
        original(**keywords)
    with pytest.raises(expected.type) as actual:
        accelerate(original)(**keywords)

    assert str(actual.value) == str(expected.value)


@both_backends
def test_it_saves_as_the_original_and_leaves_it_alone(ending, tmp_path):
    kind = getattr(transformers, f"CLIP{ending}")
    original, fast = kind(), copy.deepcopy(accelerate(kind()))
    fast.save_pretrained(tmp_path)

    assert isinstance(fast, kind)
    assert (tmp_path / "preprocessor_config.json").read_text() == original.to_json_string()
    assert kernels_run(lambda: original(IMAGES[0])) == 0
    fast.crop_size = original.crop_size = {"height": 9, "width": 11}
    assert_same(fast(IMAGES), original(IMAGES))


def test_it_takes_the_place_of_a_processors_own():
    tokenizer = transformers.BertTokenizer(vocab={"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "[PAD]": 3, "cat": 4})
    processor = transformers.BlipProcessor(transformers.BlipImageProcessor(), tokenizer)
    expected, saved = processor(images=IMAGES[0], text="cat", return_tensors="pt"), processor.to_json_string()
    with pytest.raises(TypeError, match=r"processor\.image_processor = accelerate"):
        accelerate(processor)

    processor.image_processor = accelerate(processor.image_processor)

    assert_same(processor(images=IMAGES[0], text="cat", return_tensors="pt"), expected)
    assert processor.to_json_string() == saved


def test_after_warm_up_nothing_compiles():
    original = transformers.ViTImageProcessor(size=16, do_normalize=False, do_rescale=False)
    aq.warm_up(accelerate(original), torch.zeros(3, 20, 20, dtype=torch.uint8))
    compiles = aq.cache_info().compiles

    for size in [(16, 16), (5, 300), (431, 77)]:
        check(original, torch.from_numpy(np.array(noise(*size))).permute(2, 0, 1).contiguous())
    assert aq.cache_info().compiles == compiles
