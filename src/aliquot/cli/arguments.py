"""The options of the command line."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path

from aliquot import __version__

_MAX_PIXELS = 180_000_000


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="aliquot", description="Resize images exactly, or just as a library would.")
    parser.add_argument("--version", action="version", version=f"aliquot {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    summary = "resize an image, or all the images in a folder"
    _add_resize_options(resize := commands.add_parser("resize", help=summary, description=summary.capitalize() + "."))
    summary = "tell which library and method made a resized image"
    identify = commands.add_parser("identify", help=summary, description=summary.capitalize() + ".")
    identify.add_argument("original", metavar="ORIGINAL", type=Path, help="the image before it was resized")
    identify.add_argument("resized", metavar="RESIZED", type=Path, help="the result, best in a lossless format")
    summary = "compile a model, a processor or a function to an object file and a C header"
    _add_export_options(commands.add_parser("export", help=summary, description=f"C{summary[1:]}."))
    summary = "compile all that a processor or a function can need into the disk cache"
    _add_warm_options(commands.add_parser("warm", help=summary, description=f"C{summary[1:]}."))

    for command in (resize, identify):
        command.add_argument(
            "--max-pixels",
            type=_whole_number(1, 2**40),
            default=_MAX_PIXELS,
            metavar="N",
            help="refuse images with more pixels than this, in all their frames (default: %(default)s)",
        )
    return parser


def _add_resize_options(parser: argparse.ArgumentParser) -> None:
    add, length = parser.add_argument, _whole_number(1, 2**31 - 1)
    add("source", metavar="IN", type=Path, help="an image, or a folder, which is searched with its subfolders")
    add("destination", metavar="OUT", help="a file, whose extension sets the format, or a folder, such as small/")
    add("--width", type=length, metavar="W", help="in pixels; one side alone keeps the aspect")
    add("--height", type=length, metavar="H", help="in pixels")
    add(
        "--method",
        default="bilinear",
        metavar="M",
        help="nearest, bilinear (the default), bicubic, lanczos or area; with --like, one of that library's",
    )
    add("--like", metavar="LIBRARY", help="give the pixels of pillow, pillow-12.2, pillow-12.1, opencv or torch")
    add("--antialias", action=argparse.BooleanOptionalAction, help="whether the filter widens when shrinking")
    add("--align-corners", action="store_true", help="make the centres of the corner pixels meet")
    add("--format", metavar="EXTENSION", help="when OUT is a folder, write this format, such as png")
    add("--quality", type=_whole_number(1, 100), metavar="Q", help="of JPEG, WebP and AVIF (default: 90)")
    add("--jobs", type=_whole_number(1, 1024), metavar="N", help="images at a time (default: one for each CPU)")
    add("--quiet", action="store_true", help="print nothing but failures")


def _add_export_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="an .onnx file; a processor's config, folder or Hub name; or module:function")
    add("destination", metavar="OUT", help="such as build/name, for name.o and name.h with the function `name`")
    add(
        "--target",
        default="native",
        metavar="T",
        help="native (the default), x86-64, x86-64-v2, x86-64-v3, x86-64-v4, aarch64, or LLVM's name for a CPU",
    )
    add(
        "--input",
        action="append",
        default=[],
        metavar="ARGUMENT",
        help="once for each argument of a NumPy function: an array like 'uint8[H,W,3]', or an example of a number",
    )


def _add_warm_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a processor's config, folder or Hub name; or module:function")
    add("--target", default="native", metavar="T", help="native (the default), or a target as for export")
    add(
        "--input",
        action="append",
        default=[],
        metavar="ARGUMENT",
        help="once for each argument of a function that does not take one RGB image, as for export",
    )


def _whole_number(low: int, high: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not text.isdecimal() or not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"got {text!r}, expected a whole number from {low} to {high}")
        return int(text)

    return parse
