"""Warps and samplers with random options, on arguments of which many are wild."""

import numpy as np
from support.tensors import noise
from support.warps import METHODS, PAD_MODES, WILD, random_inverse, random_sides, wild_inverse

from aliquot import te
from aliquot.frontend.warp.options import read_options
from aliquot.resample.opencv.warp import remap
from aliquot.resample.torch.grids import PADDINGS, grid_sample
from aliquot.resample.torch.roi_align import pool_boxes
from aliquot.resample.warp.request import Warp
from aliquot.resample.warp.source import Source

LIBRARIES = {
    None: (list(PAD_MODES), ["uint8", "uint8", "uint16", "int16", "float16", "float32", "float64"]),
    "opencv": (list(PAD_MODES), ["uint8", "uint8", "uint16", "float32"]),
    "pillow": (["constant"], ["uint8", "uint8", "int32", "float32"]),
    "torch": (list(PADDINGS.values()), ["float32", "float64"]),
}
"""The borders and the dtypes of each."""


class RandomWarp:
    """Its `tensors` take `inputs` at `sizes`. Nothing checks the coordinates, so NaN and infinity reach the kernel."""

    def __init__(self, seed):
        self._rng = rng = np.random.default_rng(seed)
        self._old, self._new = random_sides(rng, 60), (random_sides(rng, 12)[0], random_sides(rng, 140)[1])
        self.sizes = dict(zip(["h", "w", "oh", "ow"], self._old + self._new, strict=True))
        self._vars = {name: te.var(name) for name in self.sizes}
        self._size, self._method = (self._vars["oh"], self._vars["ow"]), self._pick(METHODS)
        self.inputs, self.tensors = [], []
        result = [self._by_matrix, self._by_map, self._by_matrix, self._by_grid, self._by_matrix, self._boxes][
            seed % 6
        ]()
        self.tensors.append(result)

    def _pick(self, options):
        return options[self._rng.integers(len(options))]

    def _input(self, name, shape, array):
        self.inputs.append(array)
        self.tensors.append(te.placeholder([self._vars.get(n, n) for n in shape], array.dtype, name))
        return self.tensors[-1]

    def _noise(self, name, shape, dtype):
        return self._input(name, shape, noise([self.sizes.get(n, n) for n in shape], dtype))

    def _with_wild(self, array, share):
        return np.where(self._rng.random(array.shape) < share, self._rng.choice(WILD, array.shape), array)

    def _source(self, like):
        borders, dtypes = LIBRARIES[like]
        layout, dtype = self._pick(["HWC", "HWC", "HW", "CHW"]), self._pick(dtypes)
        is_float_kernel = like == "opencv" and self._method == "bicubic"
        lengths = {"H": "h", "W": "w", "C": self._pick([1, 3, 3, 4] if is_float_kernel else [1, 2, 3, 3, 4, 5])}
        x = self._noise("x", [lengths[letter] for letter in layout], dtype)
        options = read_options(x.shape, self._method, like, self._pick(borders), layout)
        return options.profile, options.source(x, self._noise("fill", [options.channels(x.shape)], dtype))

    def _by_matrix(self):
        rng, (profile, source) = self._rng, self._source(self._pick(list(LIBRARIES)))
        perspective = rng.integers(3) == 0
        if rng.integers(2):
            inverse = random_inverse(rng, self._old, self._new, perspective=perspective)
        else:
            inverse = self._with_wild(wild_inverse(rng, perspective=perspective), 0.1)
        coefficients = self._input("coefficients", inverse.shape, inverse)
        return profile.warp(Warp(source, coefficients, self._size, self._method))

    def _points(self):
        points = np.dstack([*np.indices(self._new)[::-1], np.ones(self._new)])
        return points @ random_inverse(self._rng, self._old, self._new).T

    def _by_map(self):
        _, source = self._source("opencv")
        points = self._input("points", ["oh", "ow", 2], np.float32(self._with_wild(self._points(), 0.03)))
        is_relative = bool(self._rng.integers(2))
        return remap(
            source, self._size, lambda y, x: [points[y, x, 1], points[y, x, 0]], self._method, is_relative=is_relative
        )

    def _by_grid(self):
        x = self._noise("x", [1, self._pick([1, 3, 9]), "h", "w"], "float32")
        points = self._with_wild(2 * self._points() / self._old[::-1] - 1, 0.03)
        grid = self._input("grid", [1, "oh", "ow", 2], np.float32(points)[None])
        source = Source(x, (2, 3), border=self._pick(list(PADDINGS.values())))
        return grid_sample(source, grid, -1, self._method, align_corners=self._pick([False, True]), fused=True)

    def _boxes(self):
        self.sizes |= {"h": self._old[0] % 12 + 1, "w": self._old[1] % 12 + 1, "ow": self._new[1] % 9 + 1}
        x = self._noise("x", [2, self._pick([1, 8, 19]), "h", "w"], "float32")
        boxes = self._input("boxes", [6, 4], np.float32(self._with_wild(self._rng.uniform(-4, 16, (6, 4)), 0.2)))
        ratio, aligned, largest = self._pick([0, 1, 2]), self._pick([False, True]), self._pick([False, False, True])
        scale = te.const(1, "float32")
        return pool_boxes(x, lambda box: box % 2, boxes, self._size, scale, ratio, aligned=aligned, largest=largest)
