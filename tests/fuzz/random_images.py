"""Random arguments for `resize`, and random pipelines around it: every profile, with long and short rows."""

import contextlib
import random

from support.random_programs import RandomNetwork
from support.tensors import noise

import aliquot as aq
from aliquot import te, topi
from aliquot.resample.profiles import profile_named

DTYPES = ["uint8"] * 5 + ["float32"] * 3 + ["int8", "uint16", "int16", "int32", "float16", "float64"]
LIKES = [None, None, None, "pillow", "pillow", "pillow-12.1", "pillow-12.2", "opencv", "opencv", "torch", "torch"]


def random_sides(chance):
    """Height and width. Widths cluster around whole vectors, and a few rows are longer than a page."""
    width = chance.choice(
        [chance.randint(1, 9), chance.randint(1, 130), 16 * chance.randint(1, 9) + chance.randint(-1, 1)]
    )
    if chance.random() < 0.12:
        return chance.choice(
            [(chance.randint(1, 5), chance.randint(300, 5000)), (chance.randint(100, 700), width % 9 + 1)]
        )
    return chance.choice([chance.randint(1, 5), chance.randint(1, 40)]), width


def random_options(chance):
    """Some are refused for some dtypes or sizes."""
    like = chance.choice(LIKES)
    profile = profile_named(like)
    options = {"like": like, "method": chance.choice(profile.methods)}
    extras = {"antialias": chance.random() < 0.5, "align_corners": True, "alpha": "straight"}
    return options | {name: extras[name] for name in extras if name in profile.options and chance.random() < 0.2}


def random_placement(chance, kind, sides):
    """`kind` is "size", "box" or "scale"."""
    if kind == "scale":
        return {"scale": [chance.choice([0.25, 0.5, 1, 1.5, 2, 3, chance.uniform(0.1, 3)]) for _ in sides]}
    related = [chance.choice([n, 2 * n, -(-n // 2), -(-n // 3), n + 1]) for n in sides]
    placement = {"size": tuple(chance.choice([random_sides(chance), random_sides(chance), related]))}
    if kind == "box":
        edges = [sorted(chance.sample(range(4 * n + 1), 2)) for n in sides]
        placement["box"] = [(start / 4, stop / 4) for start, stop in edges]
    return placement


class RandomImagePipeline(RandomNetwork):
    """A RandomNetwork in which half of the steps are `resize`, a stack or a crop."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.layout = chance.choice(["NCHW", "NHWC", "NHWC"])
        lengths = {"N": chance.choice([1, 1, 2]), "C": chance.choice([1, 2, 3, 3, 3, 4, 5, 17])}
        lengths["H"], lengths["W"] = random_sides(chance)
        self.sizes = {letter: lengths[letter] for letter in chance.choice(["", "", "HW", "HW", "W", "NHW"])}
        self.inputs = [noise(self.in_order(lengths), chance.choice(DTYPES), seed)]
        shape = self.in_order(lengths | {letter: te.var(letter) for letter in self.sizes})
        x = y = te.placeholder(shape, self.inputs[0].dtype, "x")
        steps = chance.randint(1, 4)
        while steps:
            with contextlib.suppress(aq.AliquotError):
                before, y = y, chance.choice([self.resize] * 4 + [self.step] * 4 + [self.stack, self.crop])(y)
                steps -= y is not before
        self.tensors = [x, y]

    def resize(self, x):
        sides = [x.shape[self.layout.index(letter)] for letter in "HW"]
        if all(isinstance(n, int) for n in sides):
            placement = random_placement(self.chance, self.chance.choice(["size"] * 4 + ["box", "scale"]), sides)
        else:
            placement = {"size": [self.length(n) for n in random_sides(self.chance)]}
        return aq.resize(x, layout=self.layout, **placement, **random_options(self.chance))

    def length(self, n):
        if self.chance.random() < 0.5:
            return n
        self.sizes[name := f"n{len(self.sizes)}"] = n
        return te.var(name)

    def stack(self, x):
        """New channels, each from one or two of the old ones."""
        axis = self.layout.index("C")
        count = self.chance.randint(2, 4)
        planes = [self.chance.randrange(x.shape[axis]) for _ in range(count + 1)]
        planes = [topi.strided_slice(x, [c], [c + 1], [1], [axis]) for c in planes]
        return topi.concatenate([self.chance.choice([each, each + planes[0]]) for each in planes[1:]], axis)

    def crop(self, x):
        axis = self.layout.index(self.chance.choice("HW"))
        return topi.strided_slice(
            x, [self.chance.randint(0, 2)], [10**6], [self.chance.choice([1, 1, 2, 3, 7])], [axis]
        )
