"""A spread of kernels that between them use each kind of load, dot product, saturation and float arithmetic."""

import numpy as np
from support.tensors import like, noise

import aliquot as aq
from aliquot import te, topi
from aliquot.frontend.resize.tensors import resize_tensor
from examples import pipelines


def _resize(shape, dtype, size, method, **options):
    image = noise(shape, dtype)
    x = like(image)
    return te.create_prim_func([x, resize_tensor(x, size, method, **options)]), [image]


def _traced(function, *arrays, **keywords):
    jitted = aq.jit(lambda *stand_ins: function(*stand_ins, **keywords))
    return jitted.prim_func(*arrays), list(arrays)


def _elementary(x):
    return np.exp(x), np.tanh(x), np.log(abs(x) + 1) / np.sqrt(abs(x) + 2), (x * 90).astype("int8")


def _narrowing(x):
    limits = {"int8": (-128, 127), "uint8": (0, 255), "int16": (-32768, 32767), "uint16": (0, 65535)}
    return [(x >> (21 if "8" in dtype else 14)).clip(*limits[dtype]).astype(dtype) for dtype in limits]


def _half_floats(x):
    return topi.nn.upsampling(x, 2, 2, method="bilinear")


KERNELS = {
    "pillow bicubic": lambda: _resize((61, 83, 3), "uint8", (47, 70), "bicubic", like="pillow"),
    "pillow thumbnail": lambda: _resize((150, 411, 3), "uint8", (19, 23), "lanczos", like="pillow"),
    "opencv bilinear": lambda: _resize((37, 53, 3), "uint8", (50, 91), "bilinear", like="opencv"),
    "exact bicubic": lambda: _resize((37, 53, 3), "uint8", (71, 45), "bicubic"),
    "exact rgba": lambda: _resize((37, 53, 4), "uint8", (23, 45), "bilinear"),
    "float lanczos": lambda: _resize((2, 41, 67), "float32", (29, 101), "lanczos", layout="CHW"),
    "nearest words": lambda: _resize((23, 37), "uint16", (31, 83), "nearest"),
    "vit input": lambda: _traced(pipelines.vit_input, noise((70, 90, 3), "uint8"), size=(33, 45)),
    "label map": lambda: _traced(pipelines.label_map, noise((1, 5, 9, 11)), size=(33, 41)),
    "elementary": lambda: _traced(_elementary, noise((9, 131))),
    "narrowing": lambda: _traced(_narrowing, noise((9, 131), "int32")),
    "half floats": lambda: _traced(_half_floats, noise((1, 3, 9, 21), "float16")),
    "convolution": lambda: _traced(topi.nn.conv2d, noise((1, 3, 11, 37)), noise((4, 3, 3, 3)), **_CONVOLUTION),
}
"""Each gives a function of fixed sizes, and its inputs."""

_CONVOLUTION = {"strides": 1, "padding": 1, "dilation": 1}
