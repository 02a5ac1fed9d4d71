"""The intermediate representation: immutable expressions, loops, blocks and buffers, and what they mean."""

from aliquot.ir import printer, script_printer  # noqa: F401  Importing them gives every node its `repr` and `script`.
