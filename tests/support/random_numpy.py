"""Random functions of NumPy arrays, as source text, so that a failure prints something that can be run."""

import contextlib
import random
from dataclasses import dataclass

import numpy as np

DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
DTYPES += ["float16", "float32", "float32", "float64"]

OPERATORS = ["+", "-", "*", "/", "//", "%", "<", "<=", ">", ">=", "==", "!=", "&", "|", "^", "<<", ">>"]
UNARY = [
    "abs",
    "negative",
    "square",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "rint",
    "sign",
    "isnan",
    "logical_not",
    "invert",
]
NUMBERS = ["0", "1", "2", "3", "-1", "7", "255", "300", "0.5", "-2.25", "0.1", "True", "k", "k", "gain", "offset"]
NUMBERS += ["np.float32(1.5)", "np.int16(-3)", "np.uint8(200)", "np.float64(0.3)", "(k * 2 - 3)", "(gain / (k + 1))"]


def samples(shape, dtype, random_state):
    """Small values, so that ties and zeros are common, and a few from the edges of the type."""
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return random_state.random(shape) < 0.5
    if dtype.kind == "f":
        usual = (random_state.integers(-40, 40, shape) / random_state.choice([1, 2, 7], shape)).astype(dtype)
        edges = np.array([np.nan, np.inf, -np.inf, -0.0, 0.0, 1e-3, 1e4], dtype)
    else:
        limits = np.iinfo(dtype)
        usual = random_state.integers(max(limits.min, -20), 20, shape).astype(dtype)
        edges = np.array([limits.min, limits.max, limits.max - 1, limits.max // 2 + 1, 0], dtype)
    return np.where(random_state.random(shape) < 0.1, random_state.choice(edges, shape), usual)


@dataclass
class RandomFunction:
    source: str
    calls: list[tuple]
    """Arguments. The first are known to suit; the others have other lengths and numbers, and may not."""

    def load(self):
        namespace = {"np": np}
        exec(self.source, namespace)
        return namespace["function"]


def _random_calls(choose, random_state):
    """Three calls, and a namespace with the arguments of the first."""
    dtypes, rank = choose.choices(DTYPES, k=2), choose.randint(1, 3)
    kept = [choose.random() < 0.7 for _ in range(choose.randint(0, rank))]

    def arguments():
        shape = [choose.choice([1, 2, 3, 5, 6, 9, 19]) for _ in range(rank)]
        other = [length if keep else 1 for length, keep in zip(shape[rank - len(kept) :], kept, strict=True)]
        arrays = (samples(each, dtype, random_state) for each, dtype in zip((shape, other or [1]), dtypes, strict=True))
        return *arrays, choose.randint(0, 3), choose.choice([0.5, -1.3, 2.0]), np.int16(choose.randint(-2, 2))

    calls = [arguments() for _ in range(3)]
    return calls, {"np": np, **dict(zip(("x", "y", "k", "gain", "offset"), calls[0], strict=True))}


def random_function(seed, steps=5):
    choose = random.Random(seed)
    calls, namespace = _random_calls(choose, np.random.default_rng(seed))
    names, lines = ["y", "x"], []
    while len(lines) < steps:
        name = f"t{len(lines)}"
        text = _step(choose, names, namespace)
        try:
            with np.errstate(all="ignore"):
                value = eval(text, namespace)
        except (TypeError, ValueError, IndexError, OverflowError):
            continue
        if 0 < value.size < 5000 and value.ndim <= 5:
            namespace[name] = value
            names.append(name)
            lines.append(f"    {name} = {text}\n")
    results = f"{names[-1]}, {choose.choice(names)}"
    return RandomFunction(f"def function(x, y, k, gain, offset):\n{''.join(lines)}    return {results}\n", calls)


def _step(choose, names, namespace):
    """Only what is promised bit for bit. `+ 0` gives the least or greatest of 0.0 and -0.0 one sign."""
    a, b = names[-1] if choose.random() < 0.7 else choose.choice(names), choose.choice(names)
    rank, kind = namespace[a].ndim, namespace[a].dtype.kind
    axis = choose.randrange(-rank, rank) if rank else None
    axes = choose.choice([axis, axis, None, tuple(choose.sample(range(rank), choose.randint(0, rank)))])
    keep, operator, dtype = choose.random() < 0.5, choose.choice(OPERATORS), choose.choice(DTYPES)
    number, other = choose.choices(NUMBERS, k=2)
    widths = ", ".join(f"({choose.choice('0012k')}, {choose.choice('0017k')})" for _ in range(rank))
    in_range = f"np.where(abs({a}) < 100, abs({a}), 0)" if kind == "f" and "int" in dtype else a
    exact = f"({a} > 0)" if kind == "f" or namespace[a].itemsize == 8 else a
    return choose.choice(
        [
            *[f"{a} {operator} {b}", f"{a} {operator} {number}", f"{number} {operator} {a}"] * 2,
            *[f"{a}[{_key(choose, rank)}]"] * 5,
            f"{a} {operator} np.arange({namespace[a].shape[-1] if rank else 1}).astype('{dtype}')",
            f"{a} {operator} {a}.shape[{axis}]",
            f"np.{choose.choice(UNARY)}({a})",
            f"np.{choose.choice(['minimum', 'maximum', 'fmin', 'fmax'])}({a}, {choose.choice([b, number])}) + 0",
            f"np.where({b}, {a}, {number})",
            f"{in_range}.astype('{dtype}')",
            f"{a}.clip({number}, {choose.choice([other, None, b])}) + 0",
            f"{a}.round({choose.choice([0, 0, 1]) if kind == 'f' else ''})",
            f"{a} ** 2",
            f"{a}.transpose({tuple(choose.sample(range(rank), rank))})",
            f"{a}.reshape({choose.choice(['-1', '2, -1', '-1, 3', f'{a}.shape[::-1]', f'{a}.shape[0], 1, -1'])})",
            f"np.{choose.choice(['flip', 'expand_dims', 'squeeze'])}({a}, {axis})",
            f"np.moveaxis({a}, {axis}, 0)",
            f"{a}.repeat({choose.choice(['2', '3', 'k + 1'])}, {axis})",
            f"np.tile({a}, (2, 1))",
            f"np.pad({a}, [{widths}], constant_values={choose.choice(['0', '5', 'k', '(1, 2)'])})",
            f"np.pad({a}, [{widths}], '{choose.choice(['edge', 'reflect', 'symmetric', 'wrap'])}')",
            f"np.stack([{a}, {b}, {a}], {axis or 0})",
            f"np.concatenate([{a}, {b}], {axis})",
            f"{exact}.{choose.choice(['sum', 'mean'])}({axes}, keepdims={keep})",
            f"{a}.{choose.choice(['min', 'max', 'any', 'all'])}({axes}, keepdims={keep}) + 0",
            f"{a}.{choose.choice(['argmax', 'argmin'])}({choose.choice([axis, None])}, keepdims={keep})",
        ]
    )


def random_updates(seed, steps=10):
    """A function that takes views and copies of arrays, writes through some, and returns them and tests of types."""
    choose = random.Random(seed)
    calls, namespace = _random_calls(choose, np.random.default_rng(seed))
    lines, names = ["t0 = x.copy()"], ["t0"]
    exec(lines[0], namespace)
    while len(lines) < steps:
        is_update, name = choose.random() < 0.5, f"t{len(names)}"
        line = _update(choose, names, namespace) if is_update else f"{name} = {_alias(choose, names, namespace)}"
        try:
            with np.errstate(all="ignore"):
                exec(line, namespace)
        except (TypeError, ValueError, IndexError, OverflowError):
            continue
        if is_update or (namespace[name].size and namespace[name].ndim <= 5):
            lines.append(line)
            names += [] if is_update else [name]
    lines.append(f"return {', '.join([*names, *(_type_test(choose, names) for _ in range(6))])}")
    return RandomFunction("def function(x, y, k, gain, offset):\n" + "".join(f"    {line}\n" for line in lines), calls)


def _type_test(choose, names):
    a, number = choose.choice(names), choose.choice(NUMBERS)
    value = choose.choice([a, a, a, f"{a}.max()", f"({a} == {a})", f"{a}.size", f"({a}.size / 2)", f"({number} * k)"])
    kind = choose.choice(["np.ndarray", "np.ndarray", "np.generic", "np.floating", "int", "float", "(int, np.integer)"])
    return choose.choice(
        [
            f"isinstance({value}, {kind})",
            f"np.isscalar({value})",
            f"type({value}).__name__",
            f"hasattr({value}, 'ndim')",
        ]
    )


def _alias(choose, names, namespace):
    """Something that shares an array's memory, or looks as if it might."""
    a = choose.choice(names)
    rank = namespace[a].ndim
    axis, corner = choose.randrange(-rank, rank) if rank else None, "0, " * rank
    return choose.choice(
        [
            *[f"{a}[{_key(choose, rank)}]"] * 8,
            *(f"{a}[{corner}...]", f"{a}[({corner})]", f"{a}[np.array(0)]", f"{a}.T", f"{a}.copy()", f"+{a}"),
            f"{a}.transpose({tuple(choose.sample(range(rank), rank))})",
            f"np.flip(m={a}, axis={axis})",
            f"np.{choose.choice(['expand_dims', 'squeeze'])}({a}, {axis})",
            f"np.moveaxis({a}, {axis}, 0)",
            f"np.rot90({a}, {choose.randint(0, 3)})",
            f"np.split({a}, {namespace[a].shape[axis] if rank else 1}, {axis})[-1]",
            f"np.astype({a}, {a}.dtype, copy={choose.random() < 0.3})",
            f"{a}.astype('{choose.choice(['float32', 'float64'])}', copy=False)",
            f"np.{choose.choice(['asarray', 'array'])}({a}, like=x)",
            f"np.broadcast_to({a}, (2, *{a}.shape))",
            f"np.{choose.choice(['round', 'copy', 'zeros_like', 'any'])}({a})",
        ]
    )


def _update(choose, names, namespace):
    a, b = choose.choice(names), choose.choice([*names, "x", "y"])
    number, operator = choose.choice(NUMBERS), choose.choice("+-*")
    part = choose.choice([b, f"{b}[{_filled_key(choose, namespace, b)}]"])
    # A float that an integer cannot hold has no one value in NumPy.
    value = choose.choice([part if np.can_cast(namespace[b].dtype, namespace[a].dtype) else f"({part} > 0)", "k", "7"])
    key = _filled_key(choose, namespace, a)
    return choose.choice(
        [
            f"{a} {operator}= {choose.choice([part, number])}",
            f"{a}[{key}] {operator}= {choose.choice([part, number])}",
            f"{a}[{key}] = {value}",
            f"{a}[{a} > {number}] = {choose.choice('1k')}",
            f"np.subtract({part}, {number}, out={a}[...])",
        ]
    )


def _filled_key(choose, namespace, name):
    """A key without lists that selects something."""
    while True:
        key = _key(choose, namespace[name].ndim, lists=False)
        with contextlib.suppress(IndexError):
            if eval(f"{name}[{key}]", namespace).size:
                return key


def _key(choose, rank, lists=True):
    def item():
        if choose.random() < 0.25:
            return choose.choice(["0", "-1", "1", "k", "offset", *["[1, 0]", "[-1, 0, 0]", "[[0], [-1]]"] * lists])
        start, stop = choose.choices(["", "", "", "1", "2", "-1", "-3", "100", "-100", "k", "k + 2", "offset"], k=2)
        return f"{start}:{stop}:{choose.choice(['', '', '', '2', '3', '-1', '-2'])}"

    items = [item() for _ in range(choose.randint(0, rank))]
    for extra in ("None", "..."):
        if choose.random() < 0.3 or not items:
            items.insert(choose.randint(0, len(items)), extra)
    return ", ".join(items)
