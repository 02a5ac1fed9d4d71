"""The operators of neural networks."""

from aliquot.topi.nn.activations import relu, softmax
from aliquot.topi.nn.convolution import conv2d
from aliquot.topi.nn.padding import pad
from aliquot.topi.nn.pooling import pool2d
from aliquot.topi.upsampling import upsampling, upsampling3d

__all__ = ["conv2d", "pad", "pool2d", "relu", "softmax", "upsampling", "upsampling3d"]
