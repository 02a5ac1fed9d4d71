"""Whole pipelines, each one kernel. Without `@aq.jit` they are plain NumPy and give the same results."""

import numpy as np

import aliquot as aq
from aliquot import topi

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


@aq.jit
def vit_input(image, size=(224, 224)):
    """An RGB image, HWC uint8, as a vision transformer takes it: Pillow's pixels, normalised, CHW float32."""
    small = aq.resize(image, size, "bilinear", like="pillow")
    return ((small.astype("float32") / 255 - MEAN) / STD).transpose(2, 0, 1)


@aq.jit
def label_map(logits, size=(513, 513), align_corners=False):
    """The best class of each pixel, from NCHW scores at a lower resolution. The large scores are never stored."""
    scores = aq.resize(logits, size, "bilinear", layout="NCHW", align_corners=align_corners)
    return scores.argmax(axis=1)


@aq.jit
def letterbox(frame, side=608):
    """A BGR frame as YOLO takes it: fitted into a grey square by OpenCV's resize, RGB, 0..1, CHW float32."""
    height, width = frame.shape[:2]
    scale = side / max(height, width)
    new_height, new_width = round(height * scale), round(width * scale)
    small = aq.resize(frame, (new_height, new_width), "bilinear", like="opencv")
    top, left = (side - new_height) // 2, (side - new_width) // 2
    borders = (top, side - new_height - top), (left, side - new_width - left), (0, 0)
    square = np.pad(small, borders, constant_values=114)
    return (square[..., ::-1].astype("float32") / 255).transpose(2, 0, 1)


def nv12_to_rgb(frame):
    """OpenCV's COLOR_YUV2RGB_NV12: BT.601 with 20 bits after the point. Below the Y rows, U and V alternate."""
    height = frame.shape[0] * 2 // 3
    chroma = frame[height:].astype("int32") - 128
    u, v = (chroma[:, first::2].repeat(2, axis=0).repeat(2, axis=1) for first in (0, 1))
    y = np.maximum(frame[:height].astype("int32") - 16, 0) * 1220542 + (1 << 19)
    channels = y + 1673527 * v, y - 852492 * v - 409993 * u, y + 2116026 * u
    return np.stack([(channel >> 20).clip(0, 255).astype("uint8") for channel in channels], axis=-1)


@aq.jit
def nv12_input(frame, size=(360, 640)):
    """A video decoder's NV12 frame as a model takes it: RGB, OpenCV's resize, normalised, CHW float32."""
    small = aq.resize(nv12_to_rgb(frame), size, "bilinear", like="opencv")
    return ((small.astype("float32") / 255 - MEAN) / STD).transpose(2, 0, 1)


@aq.jit
def masks(logits, size=(640, 640)):
    """Instance masks, as bools, from a stack of logits at a lower resolution."""
    chances = 1 / (1 + np.exp(-logits))
    return aq.resize(chances, size, "bilinear", layout="CHW") > 0.5


@aq.jit
def decoder_step(deep, skip, weights):
    """A U-Net's step on NCHW features: upsample, concatenate, 3x3 convolution, relu. topi takes no plain arrays."""
    joined = np.concatenate([topi.nn.upsampling(deep, 2, 2), skip], axis=1)
    return topi.nn.relu(topi.nn.conv2d(joined, weights, 1, 1, 1))
