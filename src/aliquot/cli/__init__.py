"""The command `aliquot`."""

from __future__ import annotations

import argparse
import io
import sys
from collections.abc import Sequence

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
    from aliquot.cli.identify import identify_command
    from aliquot.cli.pictures import pixel_limit
    from aliquot.cli.resize import resize_command

    with pixel_limit(arguments.max_pixels):
        return resize_command(arguments) if arguments.command == "resize" else identify_command(arguments)
