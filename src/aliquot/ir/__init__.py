"""The intermediate representation: immutable expressions, loops, blocks and buffers, and what they mean."""

from aliquot.ir import printer  # noqa: F401  Importing it gives every node its `repr`.
