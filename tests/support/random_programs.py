"""Random programs in te: every type and operation, read through every kind of index. Few of them read outside."""

import operator
import random

import numpy as np
from support.tensors import noise

from aliquot import te, topi
from aliquot.te.tensor import constant

DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
DTYPES += ["float16", "float32", "float64"]
ARITHMETIC = [operator.add, operator.sub, operator.mul, lambda a, b: te.min(a, b), lambda a, b: te.max(a, b)]
ON_INTEGERS = [operator.floordiv, operator.mod, operator.and_, operator.or_, operator.xor]
ON_INTEGERS += [operator.lshift, operator.rshift]
ON_FLOATS = [te.floor, te.ceil, te.round, te.sqrt, te.exp, te.tanh, te.sin]
COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne]


class RandomProgram:
    """`tensors` are the parameters, `inputs` suit them, and `sizes` holds the value of each te.var."""

    def __init__(self, seed):
        self.chance, self.random = random.Random(seed), np.random.default_rng(seed)
        self.symbolic, self.sizes = self.chance.random() < 0.5, {}
        self.dtypes = self.chance.sample(DTYPES, 2)
        self.inputs, self.readable = [], []
        for name in "xy"[: self.chance.randint(1, 2)]:
            shape, dtype = self.shape(), self.chance.choice(self.dtypes)
            self.readable.append(te.placeholder(shape, dtype, name))
            self.inputs.append(self.array([self.sizes.get(getattr(n, "name", None), n) for n in shape], dtype))
        placeholders = list(self.readable)
        for number in range(self.chance.randint(1, 3)):
            shape = self.readable[-1].shape if self.chance.random() < 0.4 else self.shape()
            self.readable.append(te.compute(shape, self.element, f"stage{number}"))
        self.tensors = [*placeholders, *(self.readable[-1:] if self.chance.random() < 0.8 else self.readable[-2:])]
        self.tensors = list(dict.fromkeys(self.tensors))

    def shape(self):
        outer = [self.chance.randint(1, 9) for _ in range(self.chance.randint(0, 2))]
        return [self.length(n) for n in (*outer, self.chance.choice([1, 2, 3, 4, 7, 16, 33, 64, 65, 150]))]

    def length(self, n):
        if not self.symbolic or self.chance.random() < 0.3:
            return n
        name = f"n{len(self.sizes)}"
        self.sizes[name] = n
        return te.var(name)

    def array(self, shape, dtype):
        """Small values, which make good indices, mixed with any bits at all."""
        small = self.random.uniform(0, 9, shape).astype(dtype)
        if dtype == "bool":
            return self.random.random(shape) < 0.5
        wild = np.frombuffer(self.random.bytes(small.nbytes), dtype).reshape(shape)
        return np.where(self.random.random(shape) < 0.3, wild, small)

    def element(self, *axes):
        return self.value(list(axes), self.chance.randint(1, 3))

    def value(self, axes, depth):
        kind = (
            self.chance.choice(["read", "binary", "binary", "unary", "cast", "select", "reduce"]) if depth else "read"
        )
        if kind == "read":
            return self.read(axes, depth)
        if kind == "reduce":
            stop = self.chance.choice([2, 3, 5, 12, axes[-1] % 4, self.readable[0].shape[0]])
            k = te.reduce_axis((0, stop))
            return self.chance.choice([te.sum, te.sum, te.max])(self.value([*axes, k], depth - 1), axis=k)
        a = self.value(axes, depth - 1)
        if kind == "cast":
            return a.astype(self.chance.choice([*self.dtypes, *self.dtypes, *DTYPES]))
        if kind == "unary":
            return self.chance.choice([abs, operator.neg, *(ON_FLOATS if a.dtype.is_float else [operator.invert])])(a)
        b = self.other_operand(a, axes, depth - 1)
        if kind == "select":
            return te.if_then_else(self.chance.choice(COMPARISONS)(a, b), self.value(axes, depth - 1), b)
        own = [operator.truediv] if a.dtype.is_float or b.dtype.is_float else ON_INTEGERS
        return self.chance.choice(ARITHMETIC + own)(a, b)

    def other_operand(self, a, axes, depth):
        kind = self.chance.random()
        if kind < 0.25:
            return te.const(self.chance.choice([0, 1, 2, 3, 7, 100]), a.dtype)
        return self.chance.choice(axes).astype("int32") if kind < 0.35 else self.value(axes, depth)

    def read(self, axes, depth):
        tensor = self.readable[-1] if self.chance.random() < 0.6 else self.chance.choice(self.readable)
        indices, guards = [], []
        for dim, length in enumerate(tensor.shape):
            aligned = axes[max(dim + len(axes) - tensor.ndim, 0)]
            index = self.index(aligned if self.chance.random() < 0.7 else self.chance.choice(axes), axes, depth)
            care = self.chance.choices(["clamp", "wrap", "guard", "none"], [5, 1, 3, 0.3])[0]
            guards += [index >= 0, index < length] if care == "guard" else []
            indices.append({"clamp": te.max(te.min(index + 0, length - 1), 0), "wrap": index % length}.get(care, index))
        return te.if_then_else(te.all(*guards), tensor[indices], te.const(1, tensor.dtype))

    def index(self, i, axes, depth):
        a, b, c = self.chance.randint(1, 5), self.chance.randint(-3, 3), self.chance.randint(2, 5)
        forms = [
            lambda: i.astype("int32"),
            lambda: i + b,
            lambda: i + self.chance.choice(axes) + b,
            lambda: i // c,
            lambda: (a * i + b) // c,
            lambda: a * i + b,
            lambda: 9 - i,
            lambda: te.floor(i.astype("float32") * (a / c) + b / 4).astype("int32"),
            lambda: self.read(axes, depth - 1).astype(self.chance.choice(["int32", "int64"])) if depth > 0 else i + 1,
        ]
        return self.chance.choice(forms)()


class RandomNetwork:
    """A chain of topi's operators on an image, with the same attributes as a RandomProgram."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.layout, self.sizes = chance.choice(["NCHW", "NHWC"]), {}
        self.lengths = {"N": chance.randint(1, 2), "C": chance.choice([1, 3, 4, 19])}
        self.lengths |= {"H": chance.randint(4, 30), "W": chance.randint(4, 140)}
        self.inputs = [noise(self.in_order(self.lengths), chance.choice(["uint8", "int8", "float32", "float32"]), seed)]
        if chance.random() < 0.4:
            self.sizes = {letter: self.lengths[letter] for letter in "HW"}
        shape = self.in_order(self.lengths | {letter: te.var(letter) for letter in self.sizes})
        x = y = te.placeholder(shape, self.inputs[0].dtype, "x")
        for _ in range(chance.randint(2, 4)):
            y = self.step(y)
        self.tensors = [x, y]

    def in_order(self, by_letter, default=None):
        return [by_letter.get(letter, default) for letter in self.layout]

    def step(self, x):
        chance, layout = self.chance, self.layout
        channel, side = layout.index("C"), layout.index(chance.choice("HW"))
        method = chance.choice(["nearest_neighbor", "linear", "cubic"])
        size = chance.randint(4, 30), chance.randint(4, 140)
        margins = self.in_order({"H": chance.randint(0, 2), "W": chance.randint(0, 9)}, 0)
        weights = constant(noise((2, x.shape[channel], 3, 3), x.dtype))
        steps = [
            lambda: topi.nn.upsampling(x, chance.choice([1, 2]), chance.choice([2, 3]), layout, method),
            lambda: topi.image.resize2d(x, None, size, layout, method, chance.choice(["half_pixel", "align_corners"])),
            lambda: topi.image.resize2d(x, None, size, layout, method) + topi.image.resize2d(x, None, size, layout),
            lambda: topi.nn.relu(x * 0.5 - 1),
            lambda: topi.cast(topi.clip(x, 0, 100), chance.choice(["uint8", "float16", "int16"])),
            lambda: topi.nn.pad(x, margins, pad_value=3),
            lambda: topi.concatenate([x, topi.nn.relu(x)], chance.choice([channel, side])),
            lambda: topi.strided_slice(x, [-1], [-(10**6)], [chance.choice([-1, -2])], [side]),
            lambda: topi.nn.pool2d(x, 3, chance.randint(1, 2), 1, 1, chance.choice(["max", "avg"]), False, layout),
            lambda: topi.nn.conv2d(
                x, weights, chance.randint(1, 2), 1, 1, layout, "OIHW", "int32" if x.dtype.is_integer else None
            ),
            lambda: chance.choice([topi.argmax, topi.sum, topi.max])(x, channel, keepdims=True),
            lambda: topi.nn.softmax(x.astype("float32"), chance.choice([channel, side])),
            lambda: self.other_layout(x),
        ]
        return chance.choice(steps)()

    def other_layout(self, x):
        old, self.layout = self.layout, "NHWC" if self.layout == "NCHW" else "NCHW"
        return topi.transpose(x, [old.index(letter) for letter in self.layout])
