"""The operators of neural networks."""

from aliquot.topi.nn.activations import log_softmax, relu, softmax
from aliquot.topi.nn.convolution import conv2d, group_conv2d_nchw, group_conv2d_nhwc
from aliquot.topi.nn.normalisation import group_norm, instance_norm, layer_norm
from aliquot.topi.nn.padding import pad
from aliquot.topi.nn.pooling import adaptive_pool, global_pool, pool2d
from aliquot.topi.products import dense
from aliquot.topi.upsampling import upsampling, upsampling3d

__all__ = [
    "adaptive_pool",
    "conv2d",
    "dense",
    "global_pool",
    "group_conv2d_nchw",
    "group_conv2d_nhwc",
    "group_norm",
    "instance_norm",
    "layer_norm",
    "log_softmax",
    "pad",
    "pool2d",
    "relu",
    "softmax",
    "upsampling",
    "upsampling3d",
]
