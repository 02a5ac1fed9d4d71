"""Calling an exported function from a C program, on this CPU or under an emulator."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from support.tensors import noise

import aliquot as aq

EXAMPLE = Path(__file__).parents[2] / "examples" / "c"
STRICT = ["-Wall", "-Wextra", "-Werror"]


class Toolchain(NamedTuple):
    target: object = "native"
    prefix: str = ""
    emulator: tuple[str, ...] = ()


HERE = Toolchain()


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=300, **options)
    assert done.returncode == 0, f"{command} gave {done.returncode}\n{done.stderr.decode()}"
    return done.stdout


class CProgram:
    """driver.c, linked with the kernel.o in `folder`, which takes so many arrays and numbers."""

    def __init__(self, folder, arrays, numbers, toolchain=HERE):
        self.folder, self.emulator = folder, toolchain.emulator
        arguments = [f"array[{i}]" for i in range(arrays)] + [f"number({i})" for i in range(numbers)]
        macros = f"-DARRAYS={arrays}", f"-DARGUMENTS={','.join(arguments)}"
        sources = Path(__file__).with_name("driver.c"), folder / "kernel.o"
        run(f"{toolchain.prefix}gcc", *STRICT, *macros, "-I", folder, *sources, "-o", folder / "driver", "-lm")

    def call(self, arrays, numbers=(), threads=3):
        """The function's result, and the arrays after the call. 0 threads is a null runner."""
        files = [self.folder / f"array{i}" for i in range(len(arrays))]
        for array, file in zip(arrays, files, strict=True):
            array.tofile(file)
        printed = run(*self.emulator, self.folder / "driver", threads, *files, *numbers)
        status, self.slots = map(int, printed.split())
        return status, [np.fromfile(file, a.dtype).reshape(a.shape) for a, file in zip(arrays, files, strict=True)]

    def outputs(self, inputs, like, numbers=(), threads=3):
        """The outputs of a call that succeeds. They have the shapes and dtypes of `like`, and start as noise."""
        blank = [noise(each.shape, each.dtype, seed=99) for each in like]
        status, arrays = self.call([*inputs, *blank], numbers, threads)
        assert status == 0
        return arrays[len(inputs) :]


def in_c(func, folder, toolchain=HERE):
    aq.build(func, toolchain.target).export(folder / "kernel")
    return CProgram(folder, len(func.params), len(func.scalars), toolchain)


def check_the_example(folder, toolchain, sizes):
    """examples/c, built by its own Makefile, gives the bytes of Python, which are Pillow's."""
    settings = f"BUILD={folder}", f"TARGET={toolchain.target}", f"CC={toolchain.prefix}gcc"
    run("make", "-C", EXAMPLE, f"ALIQUOT={sys.executable} -m aliquot", *settings)
    processor = aq.ImageProcessor.from_pretrained(EXAMPLE)
    for number, (height, width) in enumerate(sizes):
        image = noise((height, width, 3), "uint8", seed=number)
        Image.fromarray(image).save(folder / "picture.ppm")
        picture = (folder / "picture.ppm").read_bytes()
        printed = run(*toolchain.emulator, folder / "prepare", 1 + number % 3, input=picture)
        assert printed == processor(image, input_data_format="channels_last").pixel_values.tobytes(), (height, width)
