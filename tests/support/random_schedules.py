"""Random pipelines of resizes and their neighbours, and random primitives to apply to them."""

import contextlib
import random
import warnings

import numpy as np

from aliquot import te, tir, topi
from aliquot.frontend.resize.tensors import resize_tensor
from aliquot.ir.evaluate import evaluate
from aliquot.ir.expr import Expr
from aliquot.ir.visit import blocks_in

MODES = ["asymmetric", "half_pixel", "pytorch_half_pixel", "align_corners", "tf_half_pixel_for_nn"]
ROUNDINGS = ["floor", "ceil", "round", "round_prefer_floor", "round_prefer_ceil"]


def clamp(index, low, high):
    return te.max(te.min(index, high), low)


def replaced(indices, axis, index):
    return (*indices[:axis], index, *indices[axis + 1 :])


class Pipeline:
    """A chain of stages over [2 or 1, rows, columns], some of which also read earlier ones."""

    def __init__(self, seed):
        self.chance, self.sizes = random.Random(seed), {}
        self.symbolic = self.chance.random() < 0.4
        shape = [self.chance.randint(1, 2), self.length(), self.length(6)]
        self.stages = [te.placeholder(shape, self.chance.choice(["int32", "float32", "uint8"]), "x")]
        values = np.random.default_rng(seed).uniform(0, 100, [self.concrete(length) for length in shape])
        self.inputs = [values.astype(self.stages[0].dtype)]
        kinds = [self.pointwise, self.stencil, self.pad, self.resize, self.resize, self.library_resize, self.transpose]
        kinds += [self.flip, self.window_sum, self.normalise, self.look_up, self.gather, self.join, self.argmax]
        for number in range(self.chance.randint(2, 4)):
            kind = self.pointwise if number == 0 and self.chance.random() < 0.5 else self.chance.choice(kinds)
            self.stages.append(kind(self.stages[-1], self.chance.choice([1, 1, 2]), f"{kind.__name__}{number}"))
        extra = [self.chance.choice(self.stages[1:-1])] if self.chance.random() < 0.1 else []
        self.func = te.create_prim_func([self.stages[0], *extra, self.stages[-1]])
        self.sizes = {var.name: self.sizes[var.name] for var in self.func.scalars}

    def length(self, most=11):
        length = self.chance.randint(1, most)
        if not self.symbolic or self.chance.random() < 0.3:
            return length
        self.sizes[f"n{len(self.sizes)}"] = length
        return te.var(f"n{len(self.sizes) - 1}")

    def concrete(self, length):
        if not isinstance(length, Expr):
            return length
        return int(evaluate(length, {var: self.sizes[var.name] for var in length.variables}))

    def pointwise(self, x, axis, name):
        return te.compute(x.shape, lambda *i: x[i] * te.const(3, x.dtype) + i[axis].astype(x.dtype), name)

    def stencil(self, x, axis, name):
        before, after = self.chance.randint(0, 2), self.chance.randint(0, 2)

        def element(*i):
            left, right = (x[replaced(i, axis, clamp(i[axis] + k, 0, x.shape[axis] - 1))] for k in (-before, after))
            return left - right * te.const(2, x.dtype)

        return te.compute(x.shape, element, name)

    def pad(self, x, axis, name):
        def element(*i):
            inside = te.all(i[axis] >= 2, i[axis] < x.shape[axis] + 2)
            return te.if_then_else(inside, x[replaced(i, axis, i[axis] - 2)], te.const(7, x.dtype))

        return te.compute(replaced(x.shape, axis, x.shape[axis] + 3), element, name)

    def resize(self, x, axis, name):
        method = self.chance.choice(["nearest_neighbor", "linear", "cubic"])
        rounding = self.chance.choice(ROUNDINGS) if method == "nearest_neighbor" else ""
        size, layout = [self.length()], "NWC" if axis == 1 else "NCW"
        return topi.image.resize1d(x, [0, 0], size, layout, method, self.chance.choice(MODES), rounding)

    def library_resize(self, x, axis, name):
        if x.dtype == "int32":
            x = topi.cast(x, "float32")
        like, method = self.chance.choice([None, "pillow", "opencv"]), self.chance.choice(["nearest", "bilinear"])
        return resize_tensor(x, (self.length(), self.length(6)), method, like=like, layout="CHW")

    def transpose(self, x, axis, name):
        return te.compute((x.shape[0], x.shape[2], x.shape[1]), lambda n, i, j: x[n, j, i], name)

    def flip(self, x, axis, name):
        return te.compute(x.shape, lambda *i: x[replaced(i, axis, x.shape[axis] - 1 - i[axis])], name)

    def window_sum(self, x, axis, name):
        k, m, last = te.reduce_axis((0, 3), "k"), te.reduce_axis((0, 2), "m"), x.shape[axis] - 1
        step = self.chance.randint(1, 3)
        shape = replaced(x.shape, axis, last // step + 1)
        return te.compute(
            shape, lambda *i: te.sum(x[replaced(i, axis, te.min(step * i[axis] + k + m, last))], axis=[k, m]), name
        )

    def normalise(self, x, axis, name):
        k = te.reduce_axis((0, x.shape[axis]), "k")
        top = te.compute(replaced(x.shape, axis, 1), lambda *i: te.max(x[replaced(i, axis, k)], axis=k), f"{name}_top")
        return te.compute(x.shape, lambda *i: top[replaced(i, axis, 0)] - x[i], name)

    def look_up(self, x, axis, name):
        table = te.compute((x.shape[axis],), lambda i: (i + i * i % 3 - 1).astype("int32"), f"{name}_table")

        def element(*i):
            near = clamp(table[i[axis]], i[axis] - 1, i[axis] + 1)
            return x[replaced(i, axis, clamp(near, 0, x.shape[axis] - 1))]

        return te.compute(x.shape, element, name)

    def gather(self, x, axis, name):
        return te.compute(x.shape, lambda *i: x[replaced(i, axis, x[i].astype("int32") % x.shape[axis])], name)

    def join(self, x, axis, name):
        other = self.chance.choice(self.stages)

        def element(*i):
            return x[i] + other[tuple(te.min(j, n - 1) for j, n in zip(i, other.shape, strict=True))].astype(x.dtype)

        return te.compute(x.shape, element, name)

    def argmax(self, x, axis, name):
        def combine(best, new):
            return te.if_then_else(new[1] > best[1], new[0], best[0]), te.max(best[1], new[1])

        argmax = te.comm_reducer(combine, lambda place, value: (te.const(-1, place), te.const(0, value)))
        k = te.reduce_axis((0, x.shape[0]), "k")
        place, top = te.compute(
            x.shape[1:], lambda i, j: argmax((k.astype("int32"), x[k, i, j]), axis=k), f"{name}_top"
        )
        return te.compute(x.shape, lambda n, i, j: top[i, j] - x[n, i, j] + place[i, j].astype(x.dtype), name)


LAYOUTS = [
    lambda *i: i[::-1],
    lambda *i: (*i[:-2], i[-2] // 4, i[-1], i[-2] % 4),
    lambda *i: (*i[:-2], i[-2] // 3, i[-1], i[-2] % 3),
    lambda *i: (*i[:-1], i[-1] % 2, i[-1] // 2),
    lambda *i: (*i[:-2], i[-2] // 2, i[-1] * 2 + i[-2] % 2),
]


class Scheduler:
    """Tries primitives at random. It knows nothing of what is legal: it is for the Schedule to refuse."""

    def __init__(self, func, seed):
        self.chance, self.sch = random.Random(seed), tir.Schedule(func)
        moves = [self.split] * 4 + [self.fuse, self.reorder, self.annotate, self.compute_at, self.compute_at] * 3
        moves += [self.roll, self.reverse_compute_at] * self.chance.choice([1, 4])
        moves += [self.inline, self.cache, self.reduction, self.layout]
        for block in blocks_in(func.body) if seed % 4 == 3 else ():  # It must come before blocks are placed.
            with contextlib.suppress(tir.ScheduleError):
                self.sch.rfactor((self.sch.get_loops(block.name) or [None])[-1], seed % 3 - 1)
        for _ in range(self.chance.choice([6, 12, 25, 40])):
            block = self.chance.choice(blocks_in(self.sch.mod["main"].body)).name
            with contextlib.suppress(tir.ScheduleError), warnings.catch_warnings():
                warnings.simplefilter("ignore", tir.LooseRegionWarning)
                self.chance.choice(moves)(block)

    def some_loops(self, block, count):
        loops = self.sch.get_loops(block)
        start = self.chance.randint(0, max(len(loops) - count, 0))
        return loops[start : start + count] or [None]

    def serial(self, loops):
        """Splitting or fusing makes a loop serial, and too few of the other kinds would be left."""
        return loops if all(loop and self.sch.get(loop).kind == "serial" for loop in loops) else [None]

    def reachable(self, block, neighbours):
        for _ in range(self.chance.randint(1, 3)):
            block = self.chance.choice(neighbours(block) or [block])
        return block

    def split(self, block):
        factors = self.chance.choice([[None, 2], [None, 3], [None, 4], [2, None], [None, 2, 2], [3, 4], [None, 1]])
        self.sch.split(*self.serial(self.some_loops(block, 1)), factors)

    def fuse(self, block):
        self.sch.fuse(*self.serial(self.some_loops(block, self.chance.randint(2, 3))))

    def reorder(self, block):
        loops = self.some_loops(block, self.chance.randint(2, 4))
        self.sch.reorder(*self.chance.sample(loops, len(loops)))

    def annotate(self, block):
        self.chance.choice([self.sch.parallel, self.sch.vectorize, self.sch.unroll])(*self.some_loops(block, 1))

    def compute_at(self, block):
        (loop,) = self.some_loops(self.reachable(block, self.sch.get_consumers), 1)
        align = {self.chance.randint(0, 2): self.chance.randint(2, 4)} if self.chance.random() < 0.3 else {}
        self.sch.compute_at(block, loop, self.chance.random() < 0.5, align=align)
        if self.chance.random() < 0.3:
            self.roll(block)

    def reverse_compute_at(self, block):
        (loop,) = self.some_loops(self.reachable(block, self.sch.get_producers), 1)
        self.sch.reverse_compute_at(block, loop, self.chance.random() < 0.5)

    def roll(self, block):
        self.sch.rolling_buffer(block, 0, axis=self.chance.choice([None, None, 0, 1, 2]))

    def inline(self, block):
        self.chance.choice([self.sch.compute_inline, self.sch.reverse_compute_inline])(block)

    def cache(self, block):
        self.chance.choice([self.sch.cache_read, self.sch.cache_write])(block, self.chance.choice([0, 0, 1]), "local")

    def reduction(self, block):
        block = self.chance.choice([each.name for each in blocks_in(self.sch.mod["main"].body) if each.init] or [block])
        if self.chance.random() < 0.4:
            self.sch.fold_reduction(block)
        else:
            self.sch.decompose_reduction(block, *self.some_loops(block, 1))

    def layout(self, block):
        buffer = self.sch.get(block).writes[0].buffer
        if buffer not in self.sch.mod["main"].params and len(buffer.shape) > 1:
            self.sch.transform_layout(block, ("write", 0), self.chance.choice(LAYOUTS))
