"""torch's and torchvision's samplers and ours, given the same arguments."""

import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import torchvision
from support.fences import fenced
from support.libraries import FLOAT_TOLERANCE, defaults_of
from support.warps import METHODS, WILD, interpreting, random_inverse, random_sides

import aliquot as aq
from aliquot import warp
from aliquot.compat import torch as ours

PADDINGS = ["zeros", "border", "reflection"]


@pytest.fixture
def interpreted():
    with interpreting():
        yield


def assert_close(actual, expected, tolerance=FLOAT_TOLERANCE):
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance, equal_nan=True, check_stride=True)


def random_grid(rng, size, lengths, dtype):
    """Some points are far outside, and some halfway between two pixels."""
    grid = rng.uniform(-1.2, 1.2, (*size, len(lengths))) * rng.choice([1, 1, 6], (*size, 1))
    halves = np.rint(grid * lengths[::-1]) / lengths[::-1]
    return torch.from_numpy(np.where(rng.integers(2, size=grid.shape), grid, halves).astype(dtype))


def test_the_signatures():
    for original in (F.grid_sample, F.affine_grid, torchvision.ops.roi_align):
        assert defaults_of(getattr(ours, original.__name__)) == defaults_of(original)


SAMPLINGS = [case for case in itertools.product([2, 3], METHODS, PADDINGS, [False, True]) if case[:2] != (3, "bicubic")]


@pytest.mark.parametrize(("axes", "mode", "padding", "aligned"), SAMPLINGS)
def test_grid_sample(axes, mode, padding, aligned, interpreted):
    rng = np.random.default_rng(seed := SAMPLINGS.index((axes, mode, padding, aligned)))
    dtype = "float64" if seed % 5 == 4 else "float32"
    for _ in range(6):
        old, new = ((*random_sides(rng, 6), *random_sides(rng, 90))[-axes:] for _ in range(2))
        x, grid = torch.from_numpy(rng.random((2, 3, *old), dtype)), random_grid(rng, (2, *new), old, dtype)
        x = x.movedim(1, -1).contiguous().movedim(-1, 1) if seed % 4 == 3 else x
        arguments = x, grid, mode, padding, aligned
        tolerance = 0 if mode == "nearest" else 1e-12 if dtype == "float64" else FLOAT_TOLERANCE
        assert_close(ours.grid_sample(*arguments), F.grid_sample(*arguments), tolerance)


@pytest.mark.parametrize(
    ("mode", "padding"),
    list(zip(METHODS, ["zeros", "zeros", "border"], strict=True))
    + [("bilinear", "border"), ("bilinear", "reflection")],
)
def test_a_wild_grid_reads_nothing_outside(mode, padding):
    x = np.random.default_rng(0).random((1, 2, 5, 7), np.float32)
    grid = torch.tensor(list(itertools.product([*WILD, 0.3], repeat=2))).reshape(1, 13, 13, 2)
    expected = F.grid_sample(torch.from_numpy(x), grid, mode, padding, False)
    is_defined = grid.abs().amax(-1)[:, None].expand_as(expected) < (1e5 if padding == "reflection" else np.inf)
    for side in ("start", "end"):
        actual = ours.grid_sample(torch.from_numpy(fenced(x, side)), grid, mode, padding)
        assert_close(actual[is_defined], expected[is_defined])


@pytest.mark.filterwarnings("ignore:Since version 1.3.0")
@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("axes", [2, 3])
def test_affine_grid(axes, aligned, interpreted):
    rng = np.random.default_rng(axes)
    for _ in range(8):
        size = (2, 3, *(*random_sides(rng, 6), *random_sides(rng, 90))[-axes:])
        theta = torch.from_numpy(np.float32(rng.uniform(-1.5, 1.5, (2, axes, axes + 1))))
        assert_close(ours.affine_grid(theta, size, aligned), F.affine_grid(theta, size, aligned), 1e-6)


def test_a_spatial_transformer_is_compiled():
    x, theta = torch.rand(2, 3, 20, 30), torch.tensor([[[0.9, 0.3, 0.1], [-0.2, 1.1, 0]]] * 2)
    grid = ours.affine_grid(theta, x.shape)
    assert_close(grid, F.affine_grid(theta, x.shape, False), 1e-6)
    assert_close(ours.grid_sample(x, grid), F.grid_sample(x, grid, align_corners=False))


def random_boxes(rng, count, sides, scale):
    corners = np.sort(rng.uniform(-0.4, 1.4, (count, 2, 2)), 1) * sides[::-1] / scale
    corners[::4] = corners[::4].round()
    corners[1], corners[2] = corners[1, ::-1].copy(), corners[2] * 9 - 60
    return torch.from_numpy(np.float32(np.c_[rng.integers(2, size=count), corners.reshape(count, 4)]))


@pytest.mark.parametrize(("ratio", "aligned"), [(-1, False), (0, True), (2, True), (3, False)])
def test_roi_align(ratio, aligned):
    rng = np.random.default_rng(ratio + 1)
    for _ in range(12):
        sides, size, scale = random_sides(rng), random_sides(rng, 9), float(rng.choice([1, 0.25, 0.3]))
        x = torch.from_numpy(rng.random((2, 19, *sides), np.float32))
        x = x.contiguous(memory_format=torch.channels_last) if ratio == 3 else x
        arguments = x, random_boxes(rng, 9, sides, scale), size, scale, ratio, aligned
        assert_close(ours.roi_align(*arguments), torchvision.ops.roi_align(*arguments))


def test_roi_align_takes_a_list_and_no_boxes():
    x, boxes = torch.rand(3, 19, 9, 8), [torch.tensor([[0, 1, 5.5, 7]]), torch.empty(0, 4), torch.rand(2, 4).cumsum(1)]
    assert_close(ours.roi_align(x, boxes, 3), torchvision.ops.roi_align(x, boxes, 3))
    assert ours.roi_align(x, torch.empty(0, 5), (2, 3)).shape == (0, 19, 2, 3)


@pytest.mark.parametrize(("ratio", "aligned"), [(-1, False), (2, True)])
def test_wild_boxes_read_nothing_outside_and_end_soon(ratio, aligned):
    boxes = torch.tensor([(0, a, b, c, a) for a, b, c in itertools.product([*WILD, 2], repeat=3)])
    for side in ("start", "end"):
        x = torch.from_numpy(fenced(np.ones((1, 19, 5, 7), np.float32), side))
        means = ours.roi_align(x, boxes, 2, 1.0, ratio, aligned)
        assert means.min() >= 0 and means.max() <= 1 + 1e-6


@pytest.mark.parametrize(
    ("method", "border", "padding"),
    list(zip(METHODS, ["replicate", "constant", "reflect"], ["border", "zeros", "reflection"], strict=True)),
)
def test_warp_like_torch(method, border, padding, interpreted):
    rng = np.random.default_rng(0)
    x, inverse = torch.from_numpy(rng.random((2, 3, 20, 30), np.float32)), random_inverse(rng, (20, 30), (25, 41))
    points = np.dstack([*np.indices((25, 41))[::-1], np.ones((25, 41))]) @ inverse.T
    grid = torch.from_numpy(np.float32((2 * points + 1) / [30, 20] - 1)).expand(2, -1, -1, -1)
    matrix = torch.from_numpy(np.linalg.inv([*inverse, [0, 0, 1]])[:2])
    actual = warp(x, matrix, (25, 41), method, like="torch", border=border, layout="NCHW")
    assert_close(actual, F.grid_sample(x, grid, method, padding, False))


def test_warp_fills_a_tensor(interpreted):
    x, out = torch.arange(6.0).reshape(2, 3), torch.empty(2, 3)
    assert warp(x, torch.tensor([[1, 0, 1], [0, 1, 0]]), fill=torch.tensor(9), out=out) is out
    assert out.tolist() == [[9, 0, 1], [9, 3, 4]]


X, GRID, BOX = torch.zeros(1, 2, 3, 4), torch.zeros(1, 2, 2, 2), torch.zeros(1, 5)
REFUSALS = {
    "^grid: .*requires a gradient": lambda: ours.grid_sample(X, GRID.clone().requires_grad_()),
    "^grid: got the dtype torch.float64": lambda: ours.grid_sample(X, GRID.double()),
    "^input: got the dtype torch.bfloat16": lambda: ours.grid_sample(X.bfloat16(), GRID),
    r"^grid: got the shape \(2, 2, 2\), expected \(1, H, W, 2\)": lambda: ours.grid_sample(X, GRID[0]),
    "^padding_mode: ": lambda: ours.grid_sample(X, GRID, padding_mode="wrap"),
    "^mode: got 'bicubic'": lambda: ours.grid_sample(X[None], torch.zeros(1, 1, 1, 1, 3), "bicubic"),
    "^theta: got the shape": lambda: ours.affine_grid(torch.zeros(2, 3), X.shape),
    "^theta: got NaN": lambda: ours.affine_grid(torch.full((1, 2, 3), torch.nan), X.shape),
    "^size: ": lambda: ours.affine_grid(torch.zeros(1, 2, 3), (1, 1, 0, 2)),
    "^boxes: got the shapes": lambda: ours.roi_align(X, BOX[:, 1:], 2),
    "^boxes: got one in the image 1, but input has 1": lambda: ours.roi_align(X, BOX + 1, 2),
    "^boxes: got one in the image nan": lambda: ours.roi_align(X, BOX * torch.nan, 2),
    "^output_size: ": lambda: ours.roi_align(X, BOX, 2.5),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_a_refusal_names_its_cause(message):
    with pytest.raises(aq.AliquotError, match=message):
        REFUSALS[message]()
