"""Random chains of the steps that image programs are made of, as source text for `jit`."""

import random

import numpy as np
from support.random_numpy import RandomFunction
from support.tensors import noise

import aliquot as aq

_NAMES = {"np": np, "aq": aq, "TABLE": noise([256], "uint8"), "WEIGHTS": noise([16, 16])}


class RandomPipeline(RandomFunction):
    def load(self):
        namespace = dict(_NAMES)
        exec(self.source, namespace)
        return namespace["function"]


def random_pipeline(seed, sides=(3, 17, 33, 40, 64, 70, 129, 200, 300), steps=4):
    """Its two calls have an image of other sides each."""
    choose = random.Random(seed)
    dtype = choose.choice(["uint8", "uint8", "float32", "float32", "int16", "uint16", "int32", "float64", "float16"])
    layout = choose.choice([("h", "w")] * 3 + [("h", "w", 3), ("h", "w", choose.randint(1, 17)), (3, "h", "w")])
    shapes = [[choose.choice(sides) if n in ("h", "w") else n for n in layout] for _ in range(2)]
    calls = [(noise(shape, dtype, seed),) for shape in shapes]
    scopes, names, lines = [{**_NAMES, "x": x} for (x,) in calls], ["x"], []
    for _ in range(choose.randint(1, steps)):
        while True:
            text = _step(choose, names, scopes[0])
            try:
                with np.errstate(all="ignore"):
                    values = [eval(text, scope) for scope in scopes]
            except (TypeError, ValueError, IndexError):
                continue
            if all(
                0 < value.size <= 16 * x.size and value.ndim <= 4 for value, (x,) in zip(values, calls, strict=True)
            ):
                break
        names.append(f"t{len(lines)}")
        lines.append(f"    {names[-1]} = {text}\n")
        for scope, value in zip(scopes, values, strict=True):
            scope[names[-1]] = value
    others = choose.choice(["", "", "", f", {choose.choice(names[1:])} * 3", f", {choose.choice(names)}.max()"])
    return RandomPipeline(f"def function(x):\n{''.join(lines)}    return {names[-1]}{others}\n", calls)


def _step(choose, names, scope):
    a, b = names[-1] if choose.random() < 0.8 else choose.choice(names), choose.choice(names)
    shape = scope[a].shape
    rank, floats = len(shape), f"{a}.astype('float32')"
    if rank == 0:
        return f"{a} + {b}"
    axis = choose.randrange(rank)
    axes = choose.choice([axis, rank - 1, None, tuple(sorted(choose.sample(range(rank), min(rank, 2))))])
    reduction, reach = choose.choice(["sum", "mean", "max", "min"]), choose.randint(1, 3)
    layout = "CHW" if rank == 3 and shape[0] == 3 else "HWC"[:rank]
    widths = [(reach, reach) if each == axis else (0, 0) for each in range(rank)]
    padded, before = f"np.pad({a}, {widths}, '{choose.choice(['edge', 'reflect', 'constant'])}')", ":, " * axis
    ratio, method = choose.choice(["* 2", "// 2 + 1", "* 2 // 3 + 1", "// 7 + 1"]), choose.choice(["bilinear", "area"])
    sides = ", ".join(f"{a}.shape[{layout.find(letter)}] {ratio}" for letter in "HW")
    return choose.choice(
        [
            f"{a} * 3 + {b}",
            f"np.tanh({floats})",
            f"({a} > 1).astype('uint8') + 7",
            f"np.asarray(TABLE, like={a})[{a}]"
            if scope[a].dtype == np.uint8
            else f"np.clip({a}, 0, 100).astype('uint8')",
            f"{a}.transpose({tuple(choose.sample(range(rank), rank))})",
            f"np.rot90({a}, {choose.choice([1, 3])})",
            f"np.flip({a}, {axis})",
            f"{a}.{reduction}({axes})",
            f"{a}.{choose.choice(['argmax', 'argmin'])}({choose.choice([axis, rank - 1, None])})",
            f"{a} - {a}.{reduction}({axes}, keepdims=True)",
            f"sum((k + 2) * {padded}[{before}k : k + {a}.shape[{axis}]] for k in range({2 * reach + 1}))",
            f"np.maximum({a}[{before}:-1:2], {a}[{before}1::2])",
            padded,
            f"np.concatenate([{a}, {b}], {axis})",
            f"np.stack([{a}, {a} * 2, {b}], {choose.choice([0, -1])})",
            f"{a}.repeat({reach + 1}, {axis})",
            f"{a}.reshape({a}.shape[0], -1)",
            f"{floats} @ WEIGHTS[:{shape[-1]}, {choose.choice(['0', ':3', ':'])}]",
            f"{floats} @ {b}.T.astype('float32')",
            f"aq.resize({a}, ({sides}), '{method}', layout='{layout}')",
            f"aq.resize({a}, ({sides}), 'bilinear', layout='{layout}', like='{choose.choice(['pillow', 'opencv'])}')",
        ]
    )
