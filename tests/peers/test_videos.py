"""Videos equal those of transformers' video processors for Qwen, with the settings that a model's folder has."""

import json
import pickle

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from support.processors import QUICK, noise, ours
from support.transforms import assert_same
from transformers import AutoVideoProcessor, Qwen2VLImageProcessor, Qwen2VLVideoProcessor, Qwen3VLVideoProcessor
from transformers.video_utils import VideoMetadata

import aliquot as aq
from aliquot.models.families import VIDEO_FAMILIES

SMALL = {**QUICK, "size": {"shortest_edge": 1000, "longest_edge": 5000}, "patch_size": 4}
VIDEOS = [noise(3, 37, 52, 3), noise(4, 61, 23, 3), noise(2, 7, 11, 3)]
both_classes = pytest.mark.parametrize("kind", [Qwen2VLVideoProcessor, Qwen3VLVideoProcessor])


def like(reference):
    return ours("Qwen2VL", video_processor=json.loads(reference.to_json_string()))


def check(processor, reference, videos=VIDEOS, **keywords):
    actual = processor(videos=videos, return_tensors="pt", **keywords)
    assert_same(dict(actual), dict(reference(videos, return_tensors="pt", **keywords)))


@both_classes
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_folders_video_config(kind, is_nested, tmp_path):
    images, videos = Qwen2VLImageProcessor(), kind(**SMALL | {"resample": 3}, do_sample_frames=False)
    if is_nested:
        vocabulary = {"<|endoftext|>": 0, "<|image_pad|>": 1, "<|video_pad|>": 2}
        whole = getattr(transformers, kind.__name__.replace("Video", ""))
        whole(images, transformers.Qwen2Tokenizer(vocab=vocabulary, merges=[]), videos).save_pretrained(tmp_path)
        kind(patch_size=2).save_pretrained(tmp_path)  # The entry comes before this file.
    else:
        images.save_pretrained(tmp_path)
        videos.save_pretrained(tmp_path)
    processor = pickle.loads(pickle.dumps(aq.ImageProcessor.from_pretrained(tmp_path)))

    check(processor, AutoVideoProcessor.from_pretrained(tmp_path))
    assert processor._settings == ours("Qwen2VL")._settings


def test_an_older_folder_has_one_config_for_both_and_keywords_change_both(tmp_path):
    config = {"image_processor_type": "Qwen2VLImageProcessor", "min_pixels": 1000, "max_pixels": 1500, **QUICK}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))

    check(*(each.from_pretrained(tmp_path, patch_size=4) for each in (aq.ImageProcessor, AutoVideoProcessor)))


def test_a_keyword_that_only_videos_have(tmp_path):
    (tmp_path / "preprocessor_config.json").write_text(json.dumps({"image_processor_type": "UsersImageProcessor"}))
    Qwen3VLVideoProcessor(**SMALL).save_pretrained(tmp_path)
    named = {"image_processor_type": "Qwen2VLImageProcessor"}

    processor = aq.ImageProcessor.from_pretrained(tmp_path, **named, do_sample_frames=False)

    check(processor, AutoVideoProcessor.from_pretrained(tmp_path, do_sample_frames=False), noise(9, 9, 12, 3))
    with pytest.raises(aq.AliquotError, match="fps: got -1"):
        aq.ImageProcessor.from_pretrained(tmp_path, **named, fps=-1)


@both_classes
def test_a_saved_video_config_as_a_keyword(kind):
    reference, config = kind(**SMALL, do_sample_frames=False), {"image_processor_type": "Qwen2VLImageProcessor"}

    check(aq.ImageProcessor(config, video_processor=json.loads(reference.to_json_string())), reference)
    with pytest.raises(aq.AliquotError, match="do_sample: got False"):
        aq.ImageProcessor(config, video_processor={"do_sample": False})


@pytest.mark.parametrize("family", VIDEO_FAMILIES, ids=lambda family: family.name)
def test_a_silent_config_means_what_transformers_would_save(family):
    name = family.name + family.kind
    silent = ours("Qwen2VL", video_processor={"video_processor_type": name})

    assert silent._video_settings == like(getattr(transformers, name)())._video_settings


@both_classes
@pytest.mark.parametrize(
    "cap", [{}, {"cap_pixels_per_frame": True}, {"cap_pixels_per_frame": True, "max_video_tokens": 300}]
)
@pytest.mark.parametrize("limits", [(4096, 25165824), (131072, 786432)])
def test_sizes_are_rounded_alike(kind, cap, limits, monkeypatch):
    reference = kind(size=dict(zip(("shortest_edge", "longest_edge"), limits, strict=True)), **cap)
    layout = like(reference)._video_settings.layout
    monkeypatch.setattr(transformers.BaseVideoProcessor, "resize", lambda _, image, size, resample: size)
    lengths = np.exp(np.random.default_rng(0).uniform(np.log([2, 15, 15]), np.log([800, 2900, 2900]), (500, 3)))

    for count, height, width in lengths.astype(int).tolist():
        video = torch.empty(1, count, 3, height, width, device="meta")
        size = reference.resize(video, reference.size, 3, layout.block, 2, reference.cap_pixels_per_frame)
        assert layout.of_length(count).plan(height, width).views[0].window.size == (size.height, size.width)


def test_qwen3_samples_frames():
    reference, videos = Qwen3VLVideoProcessor(**SMALL, max_frames=9), [noise(count, 9, 12, 3) for count in (3, 26, 70)]

    for fps in 2.5, 7.5, 29.97:
        metadata = [{"total_num_frames": len(video), "fps": fps} for video in videos]
        check(like(reference), reference, videos, video_metadata=metadata)
    check(like(reference), reference, videos[1], video_metadata=VideoMetadata(26, fps=10))
    with pytest.warns(UserWarning, match="as if there were 24 in a second"):
        check(like(reference), reference, videos)


def test_a_list_of_videos_for_each_sample():
    reference, videos = Qwen3VLVideoProcessor(**SMALL), [noise(count, 9, 12, 3) for count in (3, 26, 14)]
    metadata = [{"total_num_frames": len(video), "fps": fps} for video, fps in zip(videos, (2, 9, 3), strict=True)]
    nested = [metadata[:2], [], metadata[2:]]

    for listed in videos, [list(map(Image.fromarray, video)) for video in videos]:
        check(like(reference), reference, [listed[:2], [], listed[2:]], video_metadata=nested)


@pytest.mark.parametrize("count", [None, 5])
def test_a_null_turns_a_setting_off(count):
    reference = Qwen3VLVideoProcessor(**SMALL, fps=None, num_frames=count, max_frames=6, do_normalize=None)
    check(like(reference), reference, [noise(length, 9, 12, 3) for length in (3, 26)])


def test_frames_of_every_form(tmp_path):
    reference, video = Qwen2VLVideoProcessor(**SMALL), VIDEOS[0]
    frames, paths = [Image.fromarray(frame) for frame in video], [str(tmp_path / f"{n}.png") for n in range(len(video))]
    for frame, path in zip(frames, paths, strict=True):
        frame.save(path)
        frame.info["transparency"] = frame.getpixel((20, 20))

    for videos in video, list(video), frames, torch.from_numpy(video).permute(0, 3, 1, 2), video[..., :1]:
        check(like(reference), reference, videos)
    assert_same(
        dict(like(reference)(videos=paths, return_tensors="pt")), dict(reference([[paths]], return_tensors="pt"))
    )
