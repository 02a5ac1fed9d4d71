"""Finding a config, and refusing what is wrong with it."""

import json
import sys

import pytest
from support.processors import ours

import aliquot as aq

CONFIG = {"image_processor_type": "CLIPImageProcessor", "size": 30, "crop_size": 28}
EXPECTED = aq.ImageProcessor(CONFIG)._settings


def settings_in(path, **changes):
    return aq.ImageProcessor.from_pretrained(path, **changes)._settings


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_config_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "preprocessor_config.json"
    path.write_text(json.dumps(CONFIG, indent=2), encoding=encoding, newline=newline)

    assert settings_in(tmp_path) == settings_in(str(path)) == EXPECTED


def test_settings_inside_a_processor_config_come_first(tmp_path):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({**CONFIG, "size": 99}))
    (tmp_path / "processor_config.json").write_text(json.dumps({"image_processor": CONFIG}))
    assert settings_in(tmp_path) == EXPECTED

    (tmp_path / "processor_config.json").write_text(json.dumps({"processor_class": "CLIPProcessor"}))
    assert settings_in(tmp_path).layout.size == {"shortest_edge": 99}


def test_a_config_that_names_no_class(tmp_path):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"size": 30, "crop_size": 28}))
    with pytest.raises(aq.AliquotError, match="image_processor_type: the config has none; pass it"):
        settings_in(tmp_path)
    assert settings_in(tmp_path, image_processor_type="CLIPImageProcessorFast") == EXPECTED

    (tmp_path / "config.json").write_text(json.dumps({"model_type": "clip"}))
    assert settings_in(tmp_path) == EXPECTED


def test_whole_floats_and_an_auto_map_are_accepted():
    auto_map = {"AutoProcessor": "processing.CustomProcessor"}
    for size in 30.0, {"shortest_edge": 30.0}:
        config = {**CONFIG, "size": size, "crop_size": 28.0, "resample": 3.0, "auto_map": auto_map}
        assert repr(aq.ImageProcessor(config)._settings) == repr(EXPECTED)


def test_a_subfolder_on_disk(tmp_path):
    (tmp_path / "vision").mkdir()
    (tmp_path / "vision/preprocessor_config.json").write_text(json.dumps(CONFIG))
    assert settings_in(tmp_path, subfolder="vision", token="unused", local_files_only=True) == EXPECTED
    with pytest.raises(aq.AliquotError, match="text: no such folder"):
        settings_in(tmp_path, subfolder="text")


def test_keywords_override_the_config_and_options_that_are_off_do_no_harm():
    config = {**CONFIG, "size": 99, "use_square_size": False, "size_divisor": None, "processor_class": "CLIPProcessor"}
    assert aq.ImageProcessor(config, size=30)._settings == EXPECTED
    with pytest.raises(aq.AliquotError, match=r"^do_resise: got False"):
        aq.ImageProcessor(config, do_resise=False)


@pytest.mark.parametrize(
    ("family", "name", "value"),
    [
        ("ViT", "do_flip_channel_order", True),
        ("ViT", "size_divisor", 32),
        ("ViT", "crop_pct", 0.9),
        ("ViT", "data_format", "channels_last"),
        ("ViT", "image_processor_type", "DonutImageProcessor"),
        ("ViT", "size", {"longest_edge": 100}),
        ("ViT", "size", {"min_pixels": 100, "max_pixels": 400}),
        ("ViT", "size", None),
        ("ViT", "size", 0),
        ("ViT", "size", 22.5),
        ("ViT", "size", True),
        ("ViT", "resample", 6),
        ("ViT", "resample", "bicubic"),
        ("ViT", "do_resize", "false"),
        ("ViT", "rescale_factor", float("nan")),
        ("ViT", "image_mean", [0.5, 0.5]),
        ("ViT", "image_mean", None),
        ("ViT", "image_std", [1, 0, 1]),
        ("CLIP", "use_square_size", True),
        ("CLIP", "crop_size", {"shortest_edge": 20}),
        ("ConvNext", "size", {"height": 20, "width": 20}),
        ("ConvNext", "do_pad", True),
        ("Detr", "do_center_crop", True),
        ("Detr", "pad_size", [1, 2, 3]),
        ("ViT", "dtype", "int8"),
        ("Sam", "size", 1024),
        ("LlavaNext", "do_pad", False),
        ("LlavaNext", "image_grid_pinpoints", []),
        ("Qwen2VL", "max_pixels", 0),
    ],
    ids=str,
)
def test_a_setting_is_refused_by_name(family, name, value):
    with pytest.raises(aq.AliquotError, match=f"^{name}: got"):
        ours(family, **{name: value})


def test_other_refusals():
    with pytest.raises(aq.AliquotError, match=r"^crop_pct: got 0"):
        ours("ConvNext", size=224, crop_pct=0)
    with pytest.raises(aq.AliquotError, match=r"^like: got 'opencv'"):
        aq.ImageProcessor(CONFIG, like="opencv")
    with pytest.raises(aq.AliquotError, match="use from_pretrained"):
        aq.ImageProcessor("microsoft/resnet-50")


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "has no preprocessor_config.json"), ("{", "cannot be read as JSON"), ("[]", "expected an object")],
)
def test_a_bad_folder(tmp_path, text, message):
    if text is not None:
        (tmp_path / "preprocessor_config.json").write_text(text)
    with pytest.raises(OSError, match=message) as caught:
        settings_in(tmp_path)
    assert isinstance(caught.value, aq.AliquotError)


def test_without_the_hub_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(aq.AliquotError, match=r"pip install 'aliquot\[hub\]'"):
        settings_in("microsoft/resnet-50")
    with pytest.raises(aq.AliquotError, match="no such folder or file"):
        settings_in(str(tmp_path / "absent"))


@pytest.mark.parametrize("name", ["missing.json", "configs/missing.JSON"])
def test_a_missing_json_file_is_not_looked_for_on_the_hub(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(aq.AliquotError, match=f"^{name}: no such folder or file$"):
        settings_in(name)


def test_a_hub_that_cannot_be_reached(monkeypatch):
    import huggingface_hub

    def unreachable(name, file, revision, **options):
        raise huggingface_hub.errors.LocalEntryNotFoundError(f"no connection for {revision}")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    with pytest.raises(aq.AliquotError, match=r"gave no preprocessor_config\.json: no connection for v2"):
        settings_in("microsoft/resnet-50", revision="v2")
