"""The command `aliquot`."""

from __future__ import annotations

import argparse
import contextlib
import io
import logging
import sys
import warnings
from collections.abc import Iterator, Sequence

from aliquot.cli.arguments import make_parser
from aliquot.errors import AliquotError, FileError

__all__ = ["main"]

_BAD_USAGE, _INTERRUPTED = 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command. Returns 0, 1 if some file could not be read or written, or 2 for a wrong command."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A file's name need not be text in this locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = make_parser().parse_args(argv)

    try:
        return _run(arguments)
    except AliquotError as error:
        print(f"aliquot {arguments.command}: {error}", file=sys.stderr)
        return 1 if isinstance(error, FileError) else _BAD_USAGE
    except KeyboardInterrupt:
        print(f"aliquot {arguments.command}: interrupted", file=sys.stderr)
        return _INTERRUPTED


def _run(arguments: argparse.Namespace) -> int:
    """Runs the subcommand. It imports late, so that --help and mistakes in the command are answered at once."""
    if arguments.command == "export":
        from aliquot.cli.export import export_command

        return export_command(arguments)
    if arguments.command == "warm":
        from aliquot.cli.warm import warm_command

        return warm_command(arguments)
    from aliquot.cli.identify import identify_command
    from aliquot.cli.resize import resize_command

    with _decoders_within(arguments.max_pixels):
        return resize_command(arguments) if arguments.command == "resize" else identify_command(arguments)


@contextlib.contextmanager
def _decoders_within(max_pixels: int) -> Iterator[None]:
    """Makes Pillow's limit the command's, and the decoders keep quiet about damage that they can read past."""
    from PIL import Image

    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, max_pixels
    logging.root.addHandler(silence := logging.NullHandler())
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = before
        logging.root.removeHandler(silence)
