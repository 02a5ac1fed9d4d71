"""An accelerated Compose gives torchvision's and timm's results, bit for bit, and draws the same random numbers."""

import copy
import io
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from support.transforms import assert_same, assert_same_draws, noise, seeded
from timm.data import create_transform
from timm.data import transforms as timm_steps
from torch.utils._pytree import tree_leaves
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

import aliquot as aq
from aliquot.models.accelerate.entry import accelerate

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
IMAGES = [noise(37, 52), noise(45, 38, 1)]
both_versions = pytest.mark.parametrize("library", [v1, v2], ids=["v1", "v2"])


def to_floats(library):
    if library is v1:
        return [v1.ToTensor(), v1.Normalize(MEAN, STD)]
    return [v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]


def training(library):
    return library.Compose([library.RandomResizedCrop(24), library.RandomHorizontalFlip(), *to_floats(library)])


def notes(transform, *example):
    return [line.split(maxsplit=1)[1] for line in accelerate(transform).explain(*example).splitlines()]


def check(transform, *inputs, kernels=1):
    """Every step is fused, into so many kernels, and the results are the original's."""
    assert set(notes(transform, *inputs)) == {f"kernel {number + 1}" for number in range(kernels)}
    assert_same_draws(accelerate(transform), transform, *inputs)


@both_versions
def test_a_training_pipeline_is_one_kernel(library):
    for image in IMAGES:
        check(training(library), image)


@pytest.mark.parametrize("crop", [20, 21, (17, 40), (31, 23)])
def test_the_long_side_is_truncated_and_the_centre_is_rounded_to_even(crop):
    for width in range(50, 58):
        check(v1.Compose([v1.Resize(26), v1.CenterCrop(crop), *to_floats(v1)]), noise(37, width))
    check(v1.Compose([v1.Resize(26, max_size=30), v1.CenterCrop(crop), *to_floats(v1)]), IMAGES[0])


@pytest.mark.parametrize("crop_mode", ["center", "squash", "border"])
def test_timm_for_evaluation(crop_mode):
    check(create_transform((3, 20, 24), crop_mode=crop_mode), IMAGES[0])


def test_timm_for_training_with_its_own_steps_in_between():
    transform = create_transform(24, is_training=True, auto_augment="rand-m9", re_prob=0.5, re_mode="pixel")

    assert [note[:8] for note in notes(transform)] == [*["kernel 1"] * 2, "as it is", *["kernel 2"] * 2, "as it is"]
    assert_same_draws(accelerate(transform), transform, IMAGES[0], seeds=range(8))


def moving_step(draw, library):
    size, fill = (draw.randint(1, 60), draw.randint(1, 60)), draw.choice([0, 9])
    padding = draw.choice([2, (1, 3), (0, 1, 5, 2)])
    return draw.choice([
        library.CenterCrop(size), library.RandomCrop(size, draw.choice([None, padding]), True, fill),
        library.Pad(padding, fill), library.RandomHorizontalFlip(), library.RandomVerticalFlip(),
        timm_steps.RandomCropOrPad(size, fill), timm_steps.CenterCropOrPad(size, fill),
    ])  # fmt: skip


@both_versions
def test_any_order_of_crops_pads_and_flips_around_the_arithmetic(library):
    draw = random.Random(0)
    for _ in range(150):
        before, after = ([moving_step(draw, library) for _ in range(draw.randint(0, most))] for most in (4, 1))
        transform = library.Compose([*before, *to_floats(library), *after])
        assert_same_draws(accelerate(transform), transform, IMAGES[0], seeds=range(2))


def test_a_flip_or_a_pad_before_a_resize_is_computed_first():
    for first in (v1.RandomHorizontalFlip(1), v1.Pad(3, (1, 2, 3))):
        check(v1.Compose([first, *training(v1).transforms]), IMAGES[0], kernels=2)


def test_a_mask_and_boxes_follow_the_image():
    mask = tv_tensors.Mask(torch.arange(37 * 52).reshape(37, 52).to(torch.uint8))
    boxes = tv_tensors.BoundingBoxes([[3, 4, 30, 20]], format="XYXY", canvas_size=(37, 52))
    types = v2.ToDtype({tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}, scale=True)
    crop = v2.RandomCrop(40, pad_if_needed=True, fill={tv_tensors.Mask: 255, "others": 7})

    check(training(v2), IMAGES[0], mask)
    check(training(v2), {"label": torch.tensor(3), "image": IMAGES[0], "target": [mask, boxes, "cat"]})
    check(v2.Compose([v2.ToImage(), crop, types, v2.Normalize(MEAN, STD)]), IMAGES[0], mask)


def test_tensors_arrays_and_grey_images():
    check(training(v2), v2.functional.to_image(IMAGES[0]).contiguous())
    check(v1.Compose(to_floats(v1)), np.array(IMAGES[0]))
    check(v1.Compose([v1.ToTensor(), v1.Normalize([0.5], [0.25])]), noise(9, 11, mode="L"))


@pytest.mark.parametrize("moves", [[], [v2.Pad(2)], [v2.CenterCrop(20)]], ids=["none", "pad", "crop"])
def test_noise_falls_on_the_same_pixels_although_it_follows_the_order_in_memory(moves):
    transform = v2.Compose([v2.ToImage(), *moves, v2.ToDtype(torch.float32, scale=True), v2.GaussianNoise()])

    assert_same_draws(accelerate(transform), transform, IMAGES[0])


def test_an_image_too_large_for_one_block_of_memory():
    image = noise(50, 50).resize((2100, 2100), Image.Resampling.NEAREST)
    for crop in (30, 2000):
        transform = v1.Compose([v1.RandomCrop(crop), *to_floats(v1)])
        assert_same_draws(accelerate(transform), transform, image, seeds=[0])


class Upside(v1.Resize):
    def forward(self, image):
        return super().forward(image).rotate(180)


def hooked():
    step = v1.Resize(20)
    step.register_forward_hook(lambda step, inputs, image: image.rotate(90))
    return step


@pytest.mark.parametrize(
    ("step", "image", "reason"),
    [
        (Upside(20), IMAGES[0], "it has no fused form"),
        (hooked(), IMAGES[0], "it has no fused form"),
        (v1.Resize(20), noise(30, 40, mode="P"), "the image has the mode P"),
        (v1.Resize(20), noise(30, 40, mode="RGBA"), "the image has the mode RGBA"),
        (v1.Resize(20), v1.PILToTensor()(IMAGES[0]), "it resizes in floats"),
        (v2.Resize(20), torch.linspace(0, 1, 90).reshape(3, 5, 6), "it is given a tensor of torch.float32[3, 5, 6]"),
        (v2.Resize(20, "nearest"), IMAGES[0], "it resizes a Pillow image by nearest"),
        (v2.ToDtype(torch.float16), v1.PILToTensor()(IMAGES[0]), "it converts to torch.float16"),
        (v1.RandomCrop(9), IMAGES[0], "it only moves pixels"),
    ],
)
def test_what_is_not_known_runs_as_it_is_and_explain_says_why(step, image, reason):
    transform = v1.Compose([step])

    assert notes(transform, image)[0].startswith(f"as it is: {reason}")
    assert_same_draws(accelerate(transform), transform, image)


@both_versions
def test_a_step_that_declines_has_drawn_its_numbers_once(library):
    transform = library.Compose([library.RandomCrop(30, 4, padding_mode="reflect"), *to_floats(library)])

    assert notes(transform)[0] == "as it is: it pads by reflect"
    assert_same_draws(accelerate(transform), transform, IMAGES[0])


@pytest.mark.parametrize(
    "steps",
    [
        [v1.RandomCrop(99), v1.ToTensor()],
        [v1.ToTensor(), v1.ToTensor()],
        [v1.PILToTensor(), v1.Normalize(MEAN, STD)],
        [v1.ToTensor(), v1.Normalize(MEAN, [1, 0, 1])],
        [v1.ToTensor(), v1.Normalize([0, 0], [1, 1])],
        [v2.Resize(20), v2.Normalize(MEAN, STD)],
    ],
)
def test_a_mistake_gets_the_librarys_own_error(steps):
    with pytest.raises((TypeError, ValueError, RuntimeError)) as expected:
        v1.Compose(steps)(IMAGES[0])
    with pytest.raises(expected.type) as actual:
        accelerate(v1.Compose(steps))(IMAGES[0])

    assert str(actual.value) == str(expected.value)


def test_statistics_that_are_learnt_keep_their_gradients():
    mean = torch.zeros(3, requires_grad=True)
    accelerate(v1.Compose([v1.ToTensor(), v1.Normalize(mean, [1, 1, 1])]))(IMAGES[0]).sum().backward()

    assert mean.grad.tolist() == [-37 * 52] * 3


def test_no_library_is_imported_that_the_user_has_not():
    program = """
import sys
from aliquot.models.accelerate.entry import accelerate
try:
    accelerate(print)
except TypeError:
    print(sorted({"torch", "torchvision", "timm", "transformers"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "[]\n"


class Twice(v1.Compose):
    def __call__(self, image):
        return super().__call__(image), super().__call__(image)


@pytest.mark.parametrize("original", [training(v1), training(v2), Twice(training(v1).transforms)])
def test_it_is_an_instance_of_the_class_that_pickles_and_copies(original):
    kind, fast = type(original), accelerate(original)

    assert isinstance(fast, kind)
    assert type(original) is kind
    assert not hasattr(original, "explain")
    assert (repr(fast), fast.transforms) == (repr(original), original.transforms)
    assert accelerate(fast) is fast
    for clone in (pickle.loads(pickle.dumps(fast)), copy.deepcopy(fast)):
        assert type(clone) is type(fast)
        assert_same_draws(clone, original, IMAGES[0])


def test_steps_may_be_nested_and_changed_later():
    crop, flip, *rest = training(v1).transforms
    original = v1.Compose([v2.Compose([crop, flip]), accelerate(v1.Compose(rest))])
    fast = accelerate(original)
    crop.size = (20, 22)

    assert notes(original) == ["kernel 1"] * 4
    assert_same(seeded(fast, 0, IMAGES[0]), seeded(v1.Compose([crop, flip, *rest]), 0, IMAGES[0]))


def test_a_traced_compose_follows_its_input():
    first, second = (v1.PILToTensor()(noise(9, 9, seed)) for seed in range(2))
    original = v2.Compose([v2.ToDtype(torch.float32, scale=True)])

    assert_same(torch.jit.trace(accelerate(original), first, check_trace=False)(second), original(second))


def test_explain_says_when_it_needs_an_example():
    assert "pass explain an example" in notes(v1.Compose([Image.open, v1.ToTensor()]))[1]


@pytest.mark.parametrize(
    ("given", "message"),
    [(v1.Resize(9), "got Resize.*put the steps in a Compose"), (v1.Compose, "the class Compose"), (None, "NoneType")],
)
def test_anything_else_is_refused(given, message):
    with pytest.raises(TypeError, match=message):
        accelerate(given)


def test_random_parameters_compile_nothing_more():
    fast, counts = accelerate(training(v1)), []
    for seed in range(2):
        torch.manual_seed(seed)
        for number in range(300):
            fast(Image.new("RGB", (40 + number % 31, 40 + number % 17)))
        counts.append(aq.cache_info().compiles)

    assert counts[0] == counts[1]


def test_after_warm_up_nothing_compiles_and_no_random_number_is_gone():
    steps = [v1.RandomHorizontalFlip(0.01), timm_steps.RandomResizedCropAndInterpolation(16, interpolation="box")]
    original = v1.Compose([*steps, v1.PILToTensor()])
    fast, example = accelerate(original), noise(30, 30, mode="L")

    assert_same(seeded(lambda: aq.warm_up(fast, example), 0), seeded(lambda: None, 0))
    compiles, steps[0].p = aq.cache_info().compiles, 0.5
    for size in [(16, 16), (17, 16), (3, 90), (700, 20), (333, 555)]:
        assert_same_draws(fast, original, noise(*size, mode="L"))
    steps[1].scale = steps[1].ratio = (1, 1)
    assert_same_draws(fast, original, noise(16, 16, mode="L"))
    assert aq.cache_info().compiles == compiles


def test_the_first_item_of_a_sample_is_decoded():
    compose, file = v2.Compose([v2.CenterCrop(20), v2.PILToTensor()]), io.BytesIO()
    (image := Image.effect_noise((40, 30), 50).convert("RGB")).save(file, "PNG")
    for sample in (lambda x: (x, "cat"), lambda x: {"image": x, "label": 3}):
        got, wanted = (
            tree_leaves(each) for each in (aq.accelerate(compose)(sample(file.getvalue())), compose(sample(image)))
        )
        assert torch.equal(got[0], wanted[0]) and got[1] == wanted[1]
